//! The objects that show where a write lets an entry point lead.
//!
//! A way in can be made of several objects: a route, a delegate, a ReferenceGrant, an ExternalName
//! Service and the Service itself. Whichever is written last completes it, so each brings the others.

use std::collections::BTreeSet;

use super::related::{MAX_MISSING, MAX_OBJECTS, RelatedObjects};
use super::review::Write;
use crate::index::Cluster;
use crate::model::{
    EntryPoint, Field, GATEWAY_API_GROUP, ISTIO_GROUP, Kind, Networking, Object, ObjectId,
    ReferenceGrant, Route, Service, VirtualService,
};
use crate::policy::Inbound;

impl RelatedObjects<'_> {
    pub(super) fn around_entry_points(&mut self, write: &Write<'_>) {
        let (cluster, id) = (self.cluster, write.id());
        if id.kind.is_rule() || id.kind == Kind::Namespace {
            // These writes only get a warning, so they may do with fewer objects.
            let services = self.objects.keys().filter(|id| id.kind == Kind::Service);
            for service in services.cloned().collect::<Vec<_>>() {
                self.routes_to(&service, false);
            }
        }
        for object in write.old.iter().chain([&write.new]) {
            match object {
                Object::Service(service) => self.around_alias_or_service(write, service),
                Object::Route(route) => self.ends_of_route(route),
                Object::Networking(object) if object.virtual_service.is_some() => {
                    self.around_virtual_service(object);
                }
                Object::Grant(grant) => self.around_grant(grant),
                // As a waypoint it is no entry point, and its class can change.
                Object::Gateway(_) if id.group == GATEWAY_API_GROUP => {
                    let entry_point = EntryPoint::Gateway(id.home().clone(), id.name.clone());
                    let routes = cluster.traffic.routes();
                    for route in routes.filter(|it| it.entry_points().any(|it| *it == entry_point))
                    {
                        self.include(&route.header.id);
                        self.ends_of_route(route);
                    }
                }
                _ => {}
            }
        }
    }

    fn around_alias_or_service(&mut self, write: &Write<'_>, service: &Service) {
        let is_alias = service.external_name.is_some();
        let is_unchanged = matches!((&write.old, &write.new),
            (Some(Object::Service(old)), Object::Service(new)) if old.labels == new.labels);
        if is_alias || !is_unchanged && self.cluster.rules().limits(Field::Routes) {
            self.routes_to(write.id(), is_alias);
            Inbound(self.cluster).target_of(service).into_iter().for_each(|it| self.backend(it));
        }
    }

    /// Other namespaces' routes stop at the limit on objects, unless `needs_all`.
    fn routes_to(&mut self, service: &ObjectId, needs_all: bool) {
        let inbound = Inbound(self.cluster);
        for id in inbound.aliases_of(service).into_iter().chain(inbound.routes_naming(service)) {
            if self.objects.len() >= MAX_OBJECTS && !needs_all && id.home() != service.home() {
                self.is_partial = true;
                continue;
            }
            self.include(id);
            self.namespace(id.home());
            self.include_all(self.cluster.traffic.delegating_to(id));
            match self.cluster.traffic.get(id) {
                Some(Object::Route(route)) => self.gateways_of(route),
                _ if id.kind == Kind::Service => self.grants_in(id.home()),
                _ => {}
            }
            self.grants_in(service.home());
        }
    }

    fn ends_of_route(&mut self, route: &Route) {
        let id = &route.header.id;
        self.gateways_of(route);
        for backend in route.backends.iter().filter(|_| route.entry_points().next().is_some()) {
            self.backend(ObjectId::service(&backend.namespace, &backend.name));
            if backend.namespace != *id.home() {
                self.grants_in(&backend.namespace);
                if !self
                    .cluster
                    .traffic
                    .grants(&backend.namespace)
                    .any(|it| it.permits(id, backend))
                {
                    self.list(Kind::ReferenceGrant, GATEWAY_API_GROUP, &backend.namespace);
                }
            }
        }
    }

    fn around_virtual_service(&mut self, object: &Networking) {
        let (cluster, home) = (self.cluster, object.header.namespace());
        let Some(routing) = &object.virtual_service else { return };
        if object.hosts.is_empty() {
            self.include_all(cluster.traffic.delegating_to(&object.header.id));
            self.list(Kind::VirtualService, ISTIO_GROUP, home);
        } else if gateways(object).is_empty() {
            return;
        }
        self.destinations(object);
        for (namespace, name) in &routing.delegates {
            let (namespace, name) = (Some(namespace.clone()), name.clone());
            let id = ObjectId { namespace, name, ..object.header.id.clone() };
            self.include(&id);
            match cluster.networking(&id) {
                Some(delegate) => self.destinations(delegate),
                None => self.list(Kind::VirtualService, ISTIO_GROUP, id.home()),
            }
        }
    }

    fn around_grant(&mut self, grant: &ReferenceGrant) {
        let (cluster, home) = (self.cluster, grant.header.namespace());
        self.grants_in(home);
        for (kind, namespace) in grant.sources().collect::<BTreeSet<_>>() {
            self.list(kind, GATEWAY_API_GROUP, namespace);
            let routes =
                cluster.traffic.routes_in(namespace).filter(|it| it.header.id.kind == kind);
            for route in routes.filter(|it| it.backends.iter().any(|it| *it.namespace == *home)) {
                self.include(&route.header.id);
                self.ends_of_route(route);
            }
        }
        // A route that the cache has not seen yet may name any of them.
        let services = cluster.in_namespace(home).services.values();
        for service in services.filter(|_| cluster.rules().limits(Field::Routes)).take(MAX_OBJECTS)
        {
            self.backend(service.header.id.clone());
        }
    }

    fn destinations(&mut self, object: &Networking) {
        let (inbound, home) = (Inbound(self.cluster), object.header.namespace());
        for service in
            object.destinations().iter().filter_map(|to| inbound.service_at(&to.host, home))
        {
            self.backend(service);
        }
    }

    /// A Service and its Namespace, and those that it stands for.
    fn backend(&mut self, service: ObjectId) {
        let (cluster, mut seen, mut next) = (self.cluster, BTreeSet::new(), Some(service));
        while let Some(id) = next.take().filter(|id| seen.insert(id.clone())) {
            self.namespace(id.home());
            self.include(&id);
            match cluster.service(&id) {
                Some(service) => next = Inbound(cluster).target_of(service),
                None if cluster.rules().limits(Field::Routes) => {
                    self.need_namespace(id.home());
                    self.need(id);
                }
                None => {}
            }
        }
    }

    fn gateways_of(&mut self, route: &Route) {
        let inbound = Inbound(self.cluster);
        let gateways =
            route.entry_points().filter_map(|it| inbound.gateway(route.header.id.kind, it));
        self.include_all(gateways.map(|gateway| &gateway.header.id));
    }

    fn grants_in(&mut self, namespace: &str) {
        self.include_all(self.cluster.traffic.grants(namespace).map(|grant| &grant.header.id));
    }

    fn include_all<'i>(&mut self, ids: impl Iterator<Item = &'i ObjectId>) {
        ids.for_each(|id| self.include(id));
    }

    fn include(&mut self, id: &ObjectId) {
        self.objects.extend(self.cluster.get(id).map(|object| (id.clone(), object)));
    }

    /// Asks for a fresh list, since one `kubectl apply` writes faster than a watch tells.
    fn list(&mut self, kind: Kind, group: &'static str, namespace: &str) {
        let id = ObjectId { kind, group, namespace: Some(namespace.into()), name: "".into() };
        if self.cluster.rules().limits(Field::Routes) && self.unlisted.len() < MAX_MISSING {
            self.unlisted.insert(id);
        }
    }
}

/// Whether the write may make a new way from an entry point to a Service, by its own text.
pub(super) fn may_lead_further(before: &Cluster, write: &Write<'_>) -> bool {
    match (&write.old, &write.new) {
        (Some(Object::Grant(old)), Object::Grant(new)) => !old.says_the_same_as(new),
        (_, Object::Grant(_)) => true,
        (old, Object::Service(new)) => {
            let target = |service| Inbound(before).target_of(service);
            let had = if let Some(Object::Service(old)) = old { target(old) } else { None };
            target(new).is_some_and(|target| Some(target) != had)
        }
        (old, new) => {
            let [entries, backends] = ends(new);
            let [had_entries, had_backends] = old.as_ref().map(ends).unwrap_or_default();
            let is_known = entries.is_subset(&had_entries) && backends.is_subset(&had_backends);
            !(entries.is_empty() || backends.is_empty() || is_known)
        }
    }
}

/// Where a route takes calls, and where it sends them. A delegate may take them anywhere.
fn ends(object: &Object) -> [BTreeSet<String>; 2] {
    match object {
        Object::Route(route) => [
            route.entry_points().map(|it| it.name().to_string()).collect(),
            route.backends.iter().map(|it| format!("{}/{}", it.namespace, it.name)).collect(),
        ],
        Object::Networking(object) => {
            let delegates = object.virtual_service.iter().flat_map(|routing| &routing.delegates);
            let delegates = delegates.map(|(namespace, name)| format!("{namespace}/{name}"));
            let mut entries = gateways(object);
            entries.extend(object.hosts.is_empty().then(String::new));
            [
                entries,
                object.destinations().iter().map(|to| to.host.clone()).chain(delegates).collect(),
            ]
        }
        _ => Default::default(),
    }
}

fn gateways(object: &Networking) -> BTreeSet<String> {
    let all = object.virtual_service.iter().flat_map(|routing| &routing.gateways);
    all.filter(|name| ***name != *VirtualService::MESH).map(ToString::to_string).collect()
}
