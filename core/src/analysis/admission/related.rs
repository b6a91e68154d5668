//! The objects that the findings on a write depend on, beside the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::review::Write;
use crate::analysis::check::{Routes, waypoint_of};
use crate::base::Name;
use crate::index::{Cluster, Directory, NamespaceIndex};
use crate::model::{ExportTo, Kind, Namespace, Object, ObjectHeader, ObjectId, Service};
use crate::policy::{Level, Resolver, opens_namespace};

/// A rule can affect a whole cluster, and still its review must end in time. Only the warning
/// about other objects is cut short by this, never a verdict.
pub(super) const MAX_OBJECTS: usize = 10_000;
/// One review asks the API server for no more. The labels of further namespaces stay unknown.
pub(super) const MAX_MISSING: usize = 16;

pub(super) struct RelatedObjects<'a> {
    pub cluster: &'a Cluster,
    pub objects: BTreeMap<ObjectId, Object>,
    /// What the cluster lacks, and might get in the same `kubectl apply` as the write.
    pub missing: Vec<ObjectId>,
    /// The same for all objects of a kind in a namespace. These have no name.
    pub unlisted: BTreeSet<ObjectId>,
    pub is_partial: bool,
}

impl<'a> RelatedObjects<'a> {
    pub(super) fn of(cluster: &'a Cluster, write: &Write<'_>) -> Self {
        let (objects, missing, unlisted, is_partial) = Default::default();
        let mut related = Self { cluster, objects, missing, unlisted, is_partial };
        let (id, home, rules) = (write.id(), write.id().home(), cluster.rules());
        if id.namespace.is_some() {
            related.need_namespace(home);
        }
        let [old, new] = [write.old.as_ref(), Some(&write.new)].map(|object| written(object?));
        for name in new.iter().flat_map(|visible_to| &visible_to.names) {
            if old.is_none_or(|old| !old.names.contains(name)) {
                related.need_namespace(name);
            }
        }
        if let Some(old) = old {
            related.named_by(old);
        }

        match (&write.new, id.kind) {
            (Object::Service(service), _) => related.around_service(service),
            (Object::Export(export), _) => {
                related.exports(cluster.in_namespace(home), &export.service);
                let is_as_before = matches!(&write.old, Some(Object::Export(old)) if old.service == export.service);
                match cluster.in_namespace(home).services.get(&export.service) {
                    Some(service) => related.add(&service.header, Object::Service(service.clone())),
                    // Such an update adds nothing, whatever its Service is like.
                    None if is_as_before => {}
                    None => related.need(ObjectId::service(home, &export.service)),
                }
            }
            (Object::Networking(_), kind) => related.named_by(rules.default_export_to(kind)),
            (Object::Namespace(new), _) => related.around_namespace(write.old.as_ref(), new),
            _ if rules.scope_of(id).is_some() => {
                related.contents(&[cluster.in_namespace(home)], |_| true);
            }
            (_, kind) if kind.is_rule() => {
                related.contents(&cluster.by_namespace.values().collect::<Vec<_>>(), |_| true);
            }
            _ => {}
        }
        related.around_routes(write);
        related.around_entry_points(write);
        related
    }

    /// What shows whether the write breaks a route: one to a Service that it affects, or the written one.
    fn around_routes(&mut self, write: &Write<'_>) {
        let (cluster, id) = (self.cluster, write.id());
        let is_service = |id: &&ObjectId| id.kind == Kind::Service;
        let affected =
            self.objects.keys().filter(|_| id.kind.is_rule() || id.kind == Kind::Namespace);
        let services = affected.chain([id]).filter(is_service);
        let mut ids: BTreeSet<_> =
            services.flat_map(|it| cluster.traffic.naming(it.home(), &it.name)).collect();
        let is_relabelled = matches!((&write.old, &write.new),
            (Some(Object::Namespace(old)), Object::Namespace(new)) if old.labels != new.labels);
        let written = match &write.new {
            Object::Networking(object) if object.virtual_service.is_some() => Some(&**object),
            _ => None,
        };
        let route = if let Object::Route(route) = &write.new { Some(&**route) } else { None };
        if ids.is_empty() && !is_relabelled && written.is_none() && route.is_none() {
            return;
        }
        let routes = Routes::of(cluster);
        if is_relabelled && routes.has_gateway_in(&id.name) {
            ids.extend(routes.all());
        }
        let stored = ids.into_iter().map(|id| routes.context_of(id));
        let written = written.map(|it| routes.context_of_written(it));
        for (objects, namespaces) in
            stored.chain(written).chain(route.map(|it| routes.context_of_route(it)))
        {
            if self.objects.len() + objects.len() > MAX_OBJECTS {
                self.is_partial = true;
                return;
            }
            for name in namespaces {
                self.namespace(&name);
            }
            for object in objects.iter().filter_map(|id| cluster.get(id)) {
                let id = &object.header().id;
                if id.kind == Kind::Service {
                    self.exports(cluster.in_namespace(id.home()), &id.name);
                }
                self.objects.insert(id.clone(), object);
            }
        }
    }

    fn around_service(&mut self, service: &Service) {
        let (cluster, header) = (self.cluster, &service.header);
        self.exports(cluster.in_namespace(header.namespace()), header.name());
        if let Some((namespace, name)) = waypoint_of(cluster, service)
            && let Some(waypoint) = cluster.in_namespace(namespace).services.get(name)
        {
            self.namespace(namespace);
            self.add(&waypoint.header, Object::Service(waypoint.clone()));
        }
        // The warnings on what guardrails cut name the namespaces that an inherited value reaches.
        if service.inline.export_to.is_some() {
            return;
        }
        let resolution = Resolver::new(cluster, header.namespace()).resolve(service);
        let inherited = resolution.export_to.winner();
        let mut limiting =
            resolution.covering().filter(|rule| rule.limits.inherited.export_to.is_some());
        self.named_by(cluster.rules().default_export_to(Kind::Service));
        if limiting.any(|rule| inherited.level >= Level::Namespace || !rule.enforces) {
            let reached = Directory::new(cluster).names(&[inherited.value], header.namespace());
            reached.iter().flatten().take(MAX_OBJECTS).for_each(|name| self.namespace(name));
        }
    }

    fn around_namespace(&mut self, old: Option<&Object>, new: &Namespace) {
        let (cluster, name) = (self.cluster, new.header.name());
        let is_relabelled =
            !matches!(old, Some(Object::Namespace(old)) if old.labels == new.labels);
        let is_reannotated = matches!(old, Some(old @ Object::Namespace(was))
            if written(old) != new.inline.export_to.as_ref().map(|it| &*it.value) || opens_namespace(was, new));
        if is_relabelled || is_reannotated {
            self.contents(&[cluster.in_namespace(name)], |_| true);
        }
        // Its labels also settle whether a guardrail lets other namespaces' objects be seen there.
        let limits = cluster.rules().guardrails.iter().flat_map(|rule| rule.all_limits());
        let mut limits = limits.flat_map(|limits| &limits.inherited.export_to);
        if is_relabelled && old.is_some() && limits.any(|limit| !limit.value.selectors.is_empty()) {
            let names_it =
                |visible_to: Option<&ExportTo>| visible_to.is_some_and(|a| a.names.contains(name));
            self.contents(&cluster.by_namespace.values().collect::<Vec<_>>(), names_it);
        }
    }

    /// The objects of `by_namespace` whose own `exportTo` is `wanted`, each with what its findings need.
    /// Those that ask for something come first, in case there is no room for all.
    fn contents(
        &mut self,
        by_namespace: &[&'a NamespaceIndex],
        wanted: impl Fn(Option<&ExportTo>) -> bool,
    ) {
        let asks = |objects: &NamespaceIndex, service: &Service| {
            service.annotation().is_some()
                || !service.markers.is_empty()
                || objects.exports.contains_key(service.header.name())
        };
        let services = |asking: bool| {
            by_namespace.iter().flat_map(move |&objects| {
                let some =
                    objects.services.values().filter(move |one| asks(objects, one) == asking);
                some.map(|service| (&service.header, Object::Service(service.clone())))
            })
        };
        let others = by_namespace.iter().flat_map(|objects| {
            let alone =
                objects.exports.iter().filter(|(name, _)| !objects.services.contains_key(*name));
            let exports = alone.flat_map(|(_, exports)| exports);
            let networking = objects.networking.values();
            (exports.map(|export| (&export.header, Object::Export(export.clone())))).chain(
                networking.map(|object| (&object.header, Object::Networking(object.clone()))),
            )
        });
        let all = others.chain(services(true)).chain(services(false));
        for (header, object) in all.filter(|(_, object)| wanted(written(object))) {
            if self.objects.len() >= MAX_OBJECTS {
                self.is_partial = true;
                return;
            }
            self.namespace(header.namespace());
            self.named_by(
                written(&object).unwrap_or(self.cluster.rules().default_export_to(header.id.kind)),
            );
            self.exports(self.cluster.in_namespace(header.namespace()), header.name());
            self.add(header, object);
        }
    }

    fn exports(&mut self, objects: &'a NamespaceIndex, name: &str) {
        for export in objects.exports_of(name) {
            self.add(&export.header, Object::Export(export.clone()));
        }
    }

    fn named_by(&mut self, visible_to: &ExportTo) {
        visible_to.names.iter().for_each(|name| self.namespace(name));
    }

    /// Its Namespace, or else something that shows that it exists.
    pub(super) fn namespace(&mut self, name: &str) {
        let objects = self.cluster.in_namespace(name);
        if let Some(namespace) = &objects.namespace {
            self.add(&namespace.header, Object::Namespace(Arc::clone(namespace)));
        } else if let Some(service) = objects.services.values().next() {
            self.add(&service.header, Object::Service(service.clone()));
        }
    }

    pub(super) fn need_namespace(&mut self, name: &Name) {
        self.namespace(name);
        if self.cluster.in_namespace(name).namespace.is_none() {
            self.need(ObjectId {
                kind: Kind::Namespace,
                group: "",
                namespace: None,
                name: name.clone(),
            });
        }
    }

    pub(super) fn need(&mut self, id: ObjectId) {
        if self.missing.len() < MAX_MISSING && !self.missing.contains(&id) {
            self.missing.push(id);
        }
    }

    fn add(&mut self, header: &'a ObjectHeader, object: Object) {
        self.objects.insert(header.id.clone(), object);
    }
}

/// The `exportTo` that an object has itself.
pub(super) fn written(object: &Object) -> Option<&ExportTo> {
    let written = match object {
        Object::Service(service) => service.annotation(),
        Object::Namespace(namespace) => namespace.inline.export_to.as_ref(),
        Object::Networking(object) => object.export_to.as_ref(),
        Object::Policy(policy) => policy.settings.export_to.as_ref(),
        Object::Guardrail(guardrail) => guardrail.limits.inherited.export_to.as_ref(),
        _ => None,
    };
    written.map(|written| &*written.value)
}
