//! Compares the findings before a write with those after it.

use std::collections::{BTreeMap, BTreeSet};

use super::review::Write;
use super::{escape, suspend};
use crate::analysis::check::is_added;
use crate::analysis::check::{check_clusters, on_object};
use crate::base::{Code, Finding, Name, Severity, listed, printable};
use crate::index::Cluster;
use crate::model::{Coverage, Kind, MANAGED_BY, MarkerKey, Mode, Object, Service, ServiceType};
use crate::policy::Resolver;

/// How much of the mesh a judgement can see.
#[derive(Debug, Default)]
pub(super) struct ReviewScope {
    /// Whether the objects come from a cache, which may lag.
    pub is_live: bool,
    pub is_only_cluster: bool,
    /// Whether the write affects more objects than are at hand.
    pub is_partial: bool,
    /// Why the rules may be incomplete.
    pub why_suspended: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Judgement {
    pub refusals: Vec<Remark>,
    /// Errors that the object had before, and that so do not refuse the write.
    pub tolerated: Vec<Remark>,
    pub warnings: Vec<Remark>,
    /// Who gains what, if the write is admitted.
    pub gains: Vec<String>,
    pub is_provisional: bool,
}

/// One thing that the writer is told.
#[derive(Debug)]
pub(super) struct Remark {
    pub code: String,
    /// On one line.
    pub text: String,
    pub guardrail: Option<Name>,
}

impl Remark {
    pub(super) fn new(code: &str, text: &str) -> Self {
        Self { code: code.into(), text: printable(text).into_owned(), guardrail: None }
    }
}

impl From<&Finding> for Remark {
    fn from(Finding { code, message, help, guardrail, .. }: &Finding) -> Self {
        let text = match help {
            Some(help) => [message, " (help: ", help, ")"].concat(),
            None => message.clone(),
        };
        Self { code: code.to_string(), text, guardrail: guardrail.clone() }
    }
}

/// `view` has the rules, and the objects that are related to `write`.
pub(super) fn judge(view: &mut Cluster, write: &Write<'_>, known: &ReviewScope) -> Judgement {
    let id = write.id();
    let affects_others = id.kind.is_rule() || id.kind == Kind::Namespace;
    let findings = |view: &Cluster, object: Option<&Object>| {
        if affects_others {
            check_clusters(&BTreeMap::from([(view.name.clone(), view.clone())]))
        } else {
            on_object(view, id, object, write.old.is_none())
        }
    };
    // These two go by the rules and the Namespaces as they were.
    if affects_others {
        write.undo(view);
    }
    let mut judgement = Judgement::default();
    judgement.refusals.extend(suspend::check(view, write, known.why_suspended.as_deref()));
    escape::check(view, write, &mut judgement);

    write.apply(view);
    let after = findings(view, Some(&write.new));
    let is_barred = known.is_live && bars_export(view, write);
    if id.kind == Kind::ExportMesh
        && let Err(error) = view.check_declared()
    {
        judgement.warnings.push(Remark::new(&Code::UnknownCluster.to_string(), &error.message));
    }
    // Most writes leave no violation, and then it does not matter how things stood before.
    let mut before = Vec::new();
    let is_grave = |it: &Finding| {
        it.severity == Severity::Error || it.guardrail.is_some() || it.code == Code::RouteBroken
    };
    if is_barred || after.iter().any(is_grave) {
        write.undo(view);
        before = findings(view, write.old.as_ref());
    }

    let (before, mut others) = (by_object(&before), Others::default());
    let opens_namespace = write.opens_namespace();
    let kind = affects_others.then(|| id.kind.to_string());
    for (object, now) in by_object(&after) {
        let earlier = before.get(&object).map_or(&[][..], Vec::as_slice);
        let is_own =
            !affects_others || object == (kind.as_deref(), id.namespace.as_deref(), Some(&id.name));
        for &finding in &now {
            if !is_own && finding.code == Code::RouteBroken {
                judgement.warnings.extend(is_added(finding, earlier, &now).then(|| finding.into()));
            } else if opens_namespace
                && finding.code == Code::ExportForbidden
                && finding.severity == Severity::Error
            {
                judgement.refusals.extend(is_added(finding, earlier, &now).then(|| finding.into()));
            } else if !is_own {
                let is_left = finding.severity != Severity::Error || !is_on_managed(finding, view);
                others.note(object, finding, is_left && is_added(finding, earlier, &now));
            } else if finding.severity == Severity::Warning {
                judgement
                    .warnings
                    .extend(known.can_tell(finding.code, write).then(|| finding.into()));
            } else if is_added(finding, earlier, &now)
                && !is_our_output(finding, write)
                && !is_another_namespaces(finding, write)
                || finding.code == Code::ExportForbidden && write.takes_over_an_export()
            {
                judgement.refusals.push(finding.into());
            } else {
                judgement.tolerated.push(finding.into());
            }
        }
    }
    if let (Some(Object::Export(old)), Object::Export(new)) = (&write.old, &write.new)
        && old.is_managed
        && new.is_managed
    {
        let text = format!(
            "{id} is exportgate's, so it is no request, and goes when the mode is no longer `Auto` \
             (help: to keep it, remove its label `{}`)",
            MANAGED_BY.0
        );
        judgement.warnings.push(Remark::new("managed-export", &text));
    }
    judgement.warnings.splice(..0, others.remarks(known));
    judgement.is_provisional =
        is_barred && judgement.refusals.is_empty() && !bars_export(view, write);
    judgement
}

impl ReviewScope {
    /// Some warnings say that nothing of a kind exists, which takes the whole cluster to know.
    fn can_tell(&self, code: Code, write: &Write<'_>) -> bool {
        // The webhook does not watch all of Istio's objects.
        let is_blind = matches!(&write.new, Object::Guardrail(rule)
            if self.is_live && rule.kinds.iter().any(|kind| *kind != Kind::Service));
        match code {
            Code::UnknownNamespace => self.is_only_cluster,
            Code::PolicyUnused => self.is_only_cluster && !self.is_partial && !is_blind,
            _ => true,
        }
    }
}

/// A finding's kind, namespace and name.
type Subject<'a> = (Option<&'a str>, Option<&'a str>, Option<&'a str>);

fn by_object(findings: &[Finding]) -> BTreeMap<Subject<'_>, Vec<&Finding>> {
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        let Finding { kind, namespace, name, .. } = finding;
        let object = (kind.as_deref(), namespace.as_deref(), name.as_deref());
        objects.entry(object).or_default().push(finding);
    }
    objects
}

/// Whether the finding is on a managed value that the write leaves as it was.
fn is_our_output(finding: &Finding, write: &Write<'_>) -> bool {
    let (Some(Object::Service(old)), Object::Service(new)) = (&write.old, &write.new) else {
        return false;
    };
    let [old, new] = [old, new].map(|service| managed_value(finding, service));
    new.is_some() && old == new
}

/// Any namespace can write a VirtualService for a Service, and must not keep its owner from
/// writing that Service. An alias is different: the write itself says where the route leads.
fn is_another_namespaces(finding: &Finding, write: &Write<'_>) -> bool {
    matches!(&write.new, Object::Service(service) if service.external_name.is_none())
        && finding.kind.as_deref() == Some(Kind::VirtualService.name())
        && finding.namespace != write.id().namespace
}

/// Whether the finding is on something that exportgate wrote, and so is about to withdraw or narrow.
fn is_on_managed(finding: &Finding, cluster: &Cluster) -> bool {
    let Finding { kind: Some(kind), namespace: Some(namespace), name: Some(name), .. } = finding
    else {
        return false;
    };
    let objects = cluster.in_namespace(namespace);
    match Kind::named(kind) {
        Some(Kind::ServiceExport) => objects.owners_exports(name).next().is_none(),
        _ => objects.services.get(name).is_some_and(|it| managed_value(finding, it).is_some()),
    }
}

/// The managed label or annotation of `service` that the finding is on, if it is on one.
fn managed_value<'s>(finding: &Finding, service: &'s Service) -> Option<&'s str> {
    match finding.code {
        _ if finding.kind.as_deref() != Some(Kind::Service.name()) => None,
        Code::ExportToForbidden => service.managed.export_to.as_deref(),
        Code::ExportForbidden => {
            let mut markers = service.managed.markers.iter();
            let is_it =
                |key: &MarkerKey| finding.entries.iter().any(|entry| **entry == *key.name());
            markers.find(|(key, _)| is_it(key)).map(|(_, value)| &**value)
        }
        _ => None,
    }
}

/// Whether the write is to a Service that has no request, and that a request would be an error on.
fn bars_export(view: &Cluster, write: &Write<'_>) -> bool {
    let (name, objects) = (&write.id().name, view.in_namespace(write.id().home()));
    if write.id().kind != Kind::Service || objects.owners_exports(name).next().is_some() {
        return false;
    }
    let resolver = Resolver::new(view, write.id().home());
    match objects.services.get(name) {
        Some(service) => {
            service.r#type == ServiceType::ExternalName
                || resolver.resolve(service).mode == Mode::Never
        }
        None => (resolver.coverage_of_service(name).into_iter().filter_map(Coverage::in_force))
            .any(|guardrail| guardrail.enforces && guardrail.export_limit() == Mode::Never),
    }
}

/// The objects, other than the written one, that a write puts in violation.
#[derive(Default)]
struct Others<'a> {
    violating: BTreeSet<Subject<'a>>,
    /// Of a guardrail that only warns.
    on_trial: BTreeSet<Subject<'a>>,
}

impl<'a> Others<'a> {
    fn note(&mut self, object: Subject<'a>, finding: &Finding, is_added: bool) {
        match finding.severity {
            Severity::Error if is_added => self.violating.extend([object]),
            Severity::Warning if finding.code == Code::NotApplied => {}
            Severity::Warning if is_added && finding.guardrail.is_some() => {
                self.on_trial.extend([object]);
            }
            _ => {}
        }
    }

    fn remarks(&self, known: &ReviewScope) -> impl Iterator<Item = Remark> {
        let at_least = if known.is_partial { "at least " } else { "" };
        let remark = move |verb: &str, objects: &BTreeSet<Subject<'_>>| {
            let names = objects.iter().map(|(kind, namespace, name)| {
                [kind, namespace, name].into_iter().flatten().copied().collect::<Vec<_>>().join("/")
            });
            let (count, plural) = (objects.len(), if objects.len() == 1 { "" } else { "s" });
            let text = format!(
                "{verb} {at_least}{count} other object{plural} in violation: {}",
                listed(names)
            );
            (count > 0).then(|| Remark::new("affects-others", &text))
        };
        let unchecked = (known.is_partial && self.violating.is_empty()).then(|| {
            let text =
                "this affects too many objects to check them all here; run `exportgate check`";
            Remark::new("affects-others", text)
        });
        let on_trial = remark("if enforced, this would put", &self.on_trial);
        [remark("this puts", &self.violating), on_trial, unchecked].into_iter().flatten()
    }
}
