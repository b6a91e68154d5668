//! A configuration's two large lists: the Services, and the access rules that they share.

use std::collections::BTreeMap;
use std::ptr;

use super::SuspendedRules;
use crate::base::Name;
use crate::dataplane::{AccessRules, Entry, FromRule, LaterRules, Limits, Role};
use crate::index::Cluster;
use crate::model::{Consumers, ExportTo, Guardrail, ObjectHeader, Service};
use crate::policy::{DecidingRule, Resolution, Resolver};

/// The most JSON of access rules that the controller makes for one namespace. Each of many Services
/// can have a large policy in rules of its own, so this does not follow from the namespace's budget.
const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(super) struct Lists {
    pub gates: Vec<AccessRules>,
    pub services: Vec<Entry>,
    /// The namespaces whose rules are too large.
    pub left_out: Vec<Name>,
}

/// Takes Services in the order of their namespaces.
pub(super) struct Table<'a> {
    cluster: &'a Cluster,
    role: Role,
    suspended: Option<&'a SuspendedRules<'a>>,
    lists: Lists,
    /// By their JSON.
    positions: BTreeMap<Vec<u8>, usize>,
    /// By the addresses of what they are made from, which spares making them again.
    known: BTreeMap<Vec<usize>, usize>,
    current: Option<Namespace<'a>>,
}

/// The namespace whose Services are being added.
struct Namespace<'a> {
    resolver: Resolver<'a>,
    /// How many gates and Services there were before it.
    start: (usize, usize),
    bytes: usize,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        cluster: &'a Cluster,
        role: Role,
        suspended: Option<&'a SuspendedRules<'a>>,
    ) -> Self {
        let (lists, positions, known, current) = Default::default();
        Self { cluster, role, suspended, lists, positions, known, current }
    }

    pub(super) fn add(&mut self, service: &'a Service, entry: impl FnOnce() -> Entry) {
        let (role, namespace) = (self.role, service.header.namespace());
        let Some(suspended) = self.suspended.filter(|it| it.suspensions.covers(namespace)) else {
            let resolver = &self.enter(namespace).resolver;
            let resolution = resolver.resolve(service);
            let later = resolver.after_lapses(&resolution);
            let all = [&resolution].into_iter().chain(later.iter().map(|(_, it)| it));
            let sources = all.flat_map(|it| sources(it, role)).collect();
            return self.push(entry(), sources, || {
                let later = later
                    .iter()
                    .map(|(from, it)| LaterRules { from: *from, rules: access_rules(it, role) });
                AccessRules { later: later.collect(), ..access_rules(&resolution, role) }
            });
        };
        if let Some((running, rules)) = suspended.running(service, role) {
            self.add_narrowed(running.cloned().unwrap_or_else(entry), service, rules, suspended);
        }
    }

    /// Adds a Service with `rules`, and with the limits of valid guardrails on top.
    pub(super) fn add_narrowed(
        &mut self,
        entry: Entry,
        service: &'a Service,
        rules: &AccessRules,
        suspended: &SuspendedRules<'_>,
    ) {
        let (role, resolver) = (self.role, &self.enter(service.header.namespace()).resolver);
        let resolution = resolver.resolve(service);
        let keeping_in = resolver.keeping_in(&resolution, suspended.suspensions);
        let sources = [address(Some(rules)), address(keeping_in)].into_iter();
        let sources = sources.chain(resolution.binding().map(|rule| address(Some(rule))));
        self.push(entry, sources.collect(), || {
            narrowed(rules.clone(), &resolution, keeping_in, role)
        });
    }

    /// Adds an entry whose Service is unknown.
    pub(super) fn add_unchanged(&mut self, entry: &'a Entry, rules: &AccessRules) {
        self.enter(&entry.namespace);
        self.push(entry.clone(), vec![address(Some(rules))], || rules.clone());
    }

    pub(super) fn finish(self) -> Lists {
        self.lists
    }

    fn enter(&mut self, name: &'a str) -> &Namespace<'a> {
        self.current.take_if(|current| current.resolver.namespace.name != Some(name));
        self.current.get_or_insert_with(|| Namespace {
            resolver: Resolver::new(self.cluster, name),
            start: (self.lists.gates.len(), self.lists.services.len()),
            bytes: 0,
        })
    }

    fn push(&mut self, entry: Entry, sources: Vec<usize>, rules: impl FnOnce() -> AccessRules) {
        let Self { lists, positions, known, current: Some(current), .. } = self else { return };
        if lists.left_out.last() == Some(&entry.namespace) {
            return;
        }
        let gate = *known.entry(sources).or_insert_with(|| {
            let rules = rules();
            let json = serde_json::to_vec(&rules).unwrap_or_default();
            current.bytes += json.len();
            *positions.entry(json).or_insert_with(|| {
                lists.gates.push(rules);
                lists.gates.len() - 1
            })
        });
        if self.suspended.is_some() && current.bytes > MAX_BYTES {
            lists.gates.truncate(current.start.0);
            lists.services.truncate(current.start.1);
            positions.retain(|_, position| *position < current.start.0);
            known.retain(|_, position| *position < current.start.0);
            lists.left_out.push(entry.namespace);
        } else {
            lists.services.push(Entry { gate, ..entry });
        }
    }
}

fn address<T>(value: Option<&T>) -> usize {
    value.map_or(0, |value| ptr::from_ref(value).addr())
}

/// All that [`access_rules`] reads.
fn sources(resolution: &Resolution<'_>, role: Role) -> Vec<usize> {
    let export_to = Some(resolution.export_to.winner().value).filter(|_| role != Role::Passthrough);
    let own = [
        resolution.reason.is_exported().into(),
        resolution.request.is_some().into(),
        address(resolution.export.winner().object()),
        address(export_to),
        address(Some(resolution.consumers.winner().value)),
    ];
    let dated = resolution.guardrails.iter().filter_map(|it| it.exception?.until.as_ref());
    let guardrails = resolution.enforcing().map(|rule| address(Some(rule)));
    own.into_iter().chain(guardrails).chain(dated.map(|until| address(Some(until)))).collect()
}

fn access_rules(resolution: &Resolution<'_>, role: Role) -> AccessRules {
    let access = resolution.access_policy();
    let name = |rule, inherited| match rule {
        DecidingRule::Inherited => rule_name(inherited),
        DecidingRule::Guardrail(guardrail) => rule_name(Some(&guardrail.header)),
    };
    let consumers = |(rule, value): (_, &Consumers)| FromRule {
        rule: name(rule, resolution.consumers.winner().object()),
        value: as_seen_by(role, value),
    };
    let export_to_lists = access.export_to_lists.iter().filter(|_| role != Role::Passthrough);
    let mut export_to_lists = export_to_lists.map(|&(rule, value)| FromRule {
        rule: name(rule, resolution.export_to.winner().object()),
        value: value.clone(),
    });
    AccessRules {
        exported: FromRule {
            rule: rule_name(resolution.export.winner().object()),
            value: access.exported,
        },
        export_to: export_to_lists
            .next()
            .unwrap_or_else(|| by_default(ExportTo::everyone().clone())),
        consumers: consumers(access.consumers),
        limits: Limits {
            export: access.export_limit.map(|rule| name(rule, None)),
            export_to: export_to_lists.collect(),
            consumers: access.consumer_limits.iter().copied().map(consumers).collect(),
        },
        later: Vec::new(),
    }
}

/// A guardrail's earlier limit stays beside its new one, which may be wider.
fn narrowed(
    mut rules: AccessRules,
    resolution: &Resolution<'_>,
    keeping_in: Option<&Guardrail>,
    role: Role,
) -> AccessRules {
    fn add<T: PartialEq>(limits: &mut Vec<FromRule<T>>, guardrail: &Guardrail, value: Option<T>) {
        let limit = value.map(|value| FromRule { rule: rule_name(Some(&guardrail.header)), value });
        limits.extend(limit.filter(|limit| !limits.contains(limit)));
    }
    let later = std::mem::take(&mut rules.later).into_iter();
    let later = later
        .map(|it| LaterRules { rules: narrowed(it.rules, resolution, keeping_in, role), ..it });
    rules.later = later.collect();
    if let Some(guardrail) = keeping_in {
        rules.exported.value = false;
        rules.limits.export.get_or_insert_with(|| rule_name(Some(&guardrail.header)));
    }
    for guardrail in resolution.binding() {
        let export_to =
            guardrail.limits.inherited.export_to.as_ref().filter(|_| role != Role::Passthrough);
        add(&mut rules.limits.export_to, guardrail, export_to.map(|it| ExportTo::clone(&it.value)));
        let consumers = guardrail.limits.inherited.consumers.as_ref();
        add(
            &mut rules.limits.consumers,
            guardrail,
            consumers.map(|it| as_seen_by(role, &it.value)),
        );
    }
    rules
}

/// A gateway that sees no identity leaves the conditions on it to the proxy that does.
fn as_seen_by(role: Role, consumers: &Consumers) -> Consumers {
    if role == Role::Passthrough { consumers.at_layer_4() } else { consumers.clone() }
}

pub(super) fn by_default<T>(value: T) -> FromRule<T> {
    FromRule { rule: rule_name(None), value }
}

fn rule_name(object: Option<&ObjectHeader>) -> Name {
    object.map_or_else(|| "default".into(), |header| header.id.path().into())
}
