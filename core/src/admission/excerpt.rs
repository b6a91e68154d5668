//! The objects that the findings on a write depend on, beside the rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::review::Write;
use crate::check::waypoint_of;
use crate::cluster::{Cluster, Space};
use crate::directory::Directory;
use crate::kinds::{Namespace, Service};
use crate::name::Name;
use crate::object::{Head, Kind, Object, ObjectId};
use crate::resolve::{Level, Resolver};
use crate::rule::Audience;

/// A rule can bear on a whole cluster, and still its review must end in time. Only the warning
/// about other objects is cut short by this, never a verdict.
const MAX_OBJECTS: usize = 10_000;
/// One review asks the API server for no more. The labels of further namespaces stay unknown.
const MAX_MISSING: usize = 16;

pub(super) struct Excerpt<'a> {
    cluster: &'a Cluster,
    pub objects: BTreeMap<&'a ObjectId, Object>,
    /// What the cluster lacks, and might get in the same `kubectl apply` as the write.
    pub missing: Vec<ObjectId>,
    pub is_partial: bool,
}

impl<'a> Excerpt<'a> {
    pub(super) fn of(cluster: &'a Cluster, write: &Write<'_>) -> Self {
        let (objects, missing, is_partial) = Default::default();
        let mut excerpt = Self { cluster, objects, missing, is_partial };
        let (id, home, rules) = (write.id(), write.home(), cluster.rules());
        if id.namespace.is_some() {
            excerpt.need_namespace(home);
        }
        let [old, new] = [write.old.as_ref(), Some(&write.new)].map(|object| written(object?));
        for name in new.iter().flat_map(|audience| &audience.names) {
            if old.is_none_or(|old| !old.names.contains(name)) {
                excerpt.need_namespace(name);
            }
        }
        if let Some(old) = old {
            excerpt.named_by(old);
        }

        match (&write.new, id.kind) {
            (Object::Service(service), _) => excerpt.around_service(service),
            (Object::Export(_), _) => match cluster.space(home).services.get(&id.name) {
                Some(service) => excerpt.add(&service.head, Object::Service(service.clone())),
                // An update to a ServiceExport adds nothing, whatever its Service is like.
                None if write.old.is_some() => {}
                None => excerpt.need(ObjectId { kind: Kind::Service, group: "", ..id.clone() }),
            },
            (Object::Networking(_), kind) => excerpt.named_by(rules.default_export_to(kind)),
            (Object::Namespace(new), _) => excerpt.around_namespace(write.old.as_ref(), new),
            _ if rules.scope_of(id).is_some() => {
                excerpt.contents(&[cluster.space(home)], |_| true);
            }
            (_, kind) if kind.is_rule() => {
                excerpt.contents(&cluster.spaces.values().collect::<Vec<_>>(), |_| true);
            }
            _ => {}
        }
        excerpt
    }

    fn around_service(&mut self, service: &Service) {
        let (cluster, head) = (self.cluster, &service.head);
        self.exports(cluster.space(head.namespace()), head.name());
        if let Some((namespace, name)) = waypoint_of(cluster, service)
            && let Some(waypoint) = cluster.space(namespace).services.get(name)
        {
            self.namespace(namespace);
            self.add(&waypoint.head, Object::Service(waypoint.clone()));
        }
        // The warnings on what guardrails cut name the namespaces that an inherited value reaches.
        if service.markers.export_to.is_some() {
            return;
        }
        let resolution = Resolver::new(cluster, head.namespace()).resolve(service);
        let inherited = resolution.export_to.winner();
        let mut limiting = resolution.covering().filter(|rule| rule.limits.export_to.is_some());
        self.named_by(cluster.rules().default_export_to(Kind::Service));
        if limiting.any(|rule| inherited.level >= Level::Namespace || !rule.enforces) {
            let reached = Directory::new(cluster).names(&[inherited.value], head.namespace());
            reached.iter().flatten().take(MAX_OBJECTS).for_each(|name| self.namespace(name));
        }
    }

    fn around_namespace(&mut self, old: Option<&Object>, new: &Namespace) {
        let (cluster, name) = (self.cluster, new.head.name());
        let is_relabelled =
            !matches!(old, Some(Object::Namespace(old)) if old.labels == new.labels);
        if !is_relabelled {
            return;
        }
        self.contents(&[cluster.space(name)], |_| true);
        // Its labels also settle whether a guardrail lets other namespaces' objects be seen there.
        let mut limits = cluster.rules().guardrails.iter().flat_map(|rule| &rule.limits.export_to);
        if old.is_some() && limits.any(|limit| !limit.value.selectors.is_empty()) {
            let names_it =
                |audience: Option<&Audience>| audience.is_some_and(|a| a.names.contains(name));
            self.contents(&cluster.spaces.values().collect::<Vec<_>>(), names_it);
        }
    }

    /// The objects of `spaces` whose own `exportTo` is `wanted`, each with what its findings need.
    /// Those that ask for something come first, in case there is no room for all.
    fn contents(&mut self, spaces: &[&'a Space], wanted: impl Fn(Option<&Audience>) -> bool) {
        let asks = |space: &Space, service: &Service| {
            service.annotation().is_some()
                || service.global.is_some()
                || space.exports.contains_key(service.head.name())
        };
        let services = |asking: bool| {
            spaces.iter().flat_map(move |&space| {
                let some = space.services.values().filter(move |one| asks(space, one) == asking);
                some.map(|service| (&service.head, Object::Service(service.clone())))
            })
        };
        let others = spaces.iter().flat_map(|space| {
            let alone =
                space.exports.iter().filter(|(name, _)| !space.services.contains_key(*name));
            let exports = alone.flat_map(|(_, exports)| exports);
            let networking = space.networking.values();
            (exports.map(|export| (&export.head, Object::Export(export.clone()))))
                .chain(networking.map(|object| (&object.head, Object::Networking(object.clone()))))
        });
        let all = others.chain(services(true)).chain(services(false));
        for (head, object) in all.filter(|(_, object)| wanted(written(object))) {
            if self.objects.len() >= MAX_OBJECTS {
                self.is_partial = true;
                return;
            }
            self.namespace(head.namespace());
            self.named_by(
                written(&object).unwrap_or(self.cluster.rules().default_export_to(head.id.kind)),
            );
            self.exports(self.cluster.space(head.namespace()), head.name());
            self.add(head, object);
        }
    }

    fn exports(&mut self, space: &'a Space, name: &str) {
        for export in space.exports_of(name) {
            self.add(&export.head, Object::Export(export.clone()));
        }
    }

    fn named_by(&mut self, audience: &Audience) {
        audience.names.iter().for_each(|name| self.namespace(name));
    }

    /// Its Namespace, or else something that shows that it exists.
    fn namespace(&mut self, name: &str) {
        let space = self.cluster.space(name);
        if let Some(namespace) = &space.namespace {
            self.add(&namespace.head, Object::Namespace(Arc::clone(namespace)));
        } else if let Some(service) = space.services.values().next() {
            self.add(&service.head, Object::Service(service.clone()));
        }
    }

    fn need_namespace(&mut self, name: &Name) {
        self.namespace(name);
        if self.cluster.space(name).namespace.is_none() {
            self.need(ObjectId {
                kind: Kind::Namespace,
                group: "",
                namespace: None,
                name: name.clone(),
            });
        }
    }

    fn need(&mut self, id: ObjectId) {
        if self.missing.len() < MAX_MISSING && !self.missing.contains(&id) {
            self.missing.push(id);
        }
    }

    fn add(&mut self, head: &'a Head, object: Object) {
        self.objects.insert(&head.id, object);
    }
}

/// The `exportTo` that an object has itself.
pub(super) fn written(object: &Object) -> Option<&Audience> {
    let written = match object {
        Object::Service(service) => service.annotation(),
        Object::Namespace(namespace) => namespace.markers.export_to.as_ref(),
        Object::Networking(object) => object.export_to.as_ref(),
        Object::Policy(policy) => policy.settings.export_to.as_ref(),
        Object::Guardrail(guardrail) => guardrail.limits.export_to.as_ref(),
        _ => None,
    };
    written.map(|written| &*written.value)
}
