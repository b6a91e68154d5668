//! Which entry points lead to which Services, by Ingresses, routes of the Gateway API and
//! VirtualServices that are bound to a gateway.
//!
//! A route counts for what it asks, whether or not its gateway takes it today. Only a backend in
//! another namespace needs that namespace's consent, where the Gateway API asks for that.

use std::collections::BTreeSet;

use crate::base::{Place, Span};
use crate::index::Cluster;
use crate::model::{
    EntryPoint, GATEWAY_API_GROUP, Gateway, GatewayClass, ISTIO_GROUP, Kind, Networking, Object,
    ObjectHeader, ObjectId, ReferenceGrant, Route, Service, VirtualService, host,
};
use crate::policy::istio::roots_of;

/// No resolver follows a longer chain of aliases.
const MAX_ALIASES: usize = 16;

/// One way from an entry point to a Service.
#[derive(Clone, Debug)]
pub(crate) struct RouteLeg<'a> {
    /// The object that names the backend, and where.
    pub route: &'a ObjectHeader,
    pub span: Span,
    /// The VirtualService that is bound to the gateway, which may delegate to `route`.
    pub root: Option<&'a Networking>,
    pub entry_point: EntryPoint,
    /// Without any, it takes the calls to every host.
    pub hosts: Vec<&'a str>,
    /// The consent that it needs.
    pub grant: Option<&'a ReferenceGrant>,
    /// The ExternalName Services that it passes.
    pub aliases: Vec<&'a Service>,
    /// It need not be in the cluster.
    pub service: ObjectId,
    /// Whether its weight is 0.
    pub is_idle: bool,
}

impl RouteLeg<'_> {
    pub(crate) fn place(&self) -> Place {
        self.route.place_of(self.span)
    }

    pub(crate) fn touches(&self, service: &ObjectId) -> bool {
        self.service == *service || self.aliases.iter().any(|alias| alias.header.id == *service)
    }
}

/// The ways into one cluster.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inbound<'a>(pub &'a Cluster);

impl<'a> Inbound<'a> {
    pub(crate) fn legs(self) -> impl Iterator<Item = RouteLeg<'a>> {
        let routes = self.0.traffic.routes().flat_map(move |route| self.of_route(route));
        routes.chain(self.0.all_networking().flat_map(move |it| self.of_virtual_service(it)))
    }

    /// The legs whose backends this object names.
    pub(crate) fn legs_of(self, route: &ObjectId) -> Vec<RouteLeg<'a>> {
        match (self.0.traffic.get(route), self.0.networking(route)) {
            (Some(Object::Route(route)), _) => self.of_route(route),
            (_, Some(object)) => self.of_virtual_service(object),
            _ => Vec::new(),
        }
    }

    /// The legs that end at a Service, or pass it.
    pub(crate) fn legs_touching(self, service: &ObjectId) -> Vec<RouteLeg<'a>> {
        let legs = self.routes_naming(service).into_iter().flat_map(|route| self.legs_of(route));
        legs.filter(|leg| leg.touches(service)).collect()
    }

    /// The routes that name a Service, or one of its aliases.
    pub(crate) fn routes_naming(self, service: &ObjectId) -> BTreeSet<&'a ObjectId> {
        let names = [service].into_iter().chain(self.aliases_of(service));
        names.flat_map(|id| self.0.traffic.naming(id.home(), &id.name)).collect()
    }

    /// The ExternalName Services that may stand for a Service, also by way of each other.
    pub(crate) fn aliases_of(self, service: &ObjectId) -> BTreeSet<&'a ObjectId> {
        let (mut found, mut next) =
            (BTreeSet::new(), self.0.traffic.aliases_of(service).collect::<Vec<_>>());
        while let Some(alias) = next.pop() {
            if found.insert(alias) {
                next.extend(self.0.traffic.aliases_of(alias));
            }
        }
        found
    }

    /// The Gateway that a route of this kind means by an entry point, if the cluster has it.
    pub(crate) fn gateway(self, kind: Kind, entry_point: &EntryPoint) -> Option<&'a Gateway> {
        let EntryPoint::Gateway(namespace, name) = entry_point else { return None };
        let group = if kind == Kind::VirtualService { ISTIO_GROUP } else { GATEWAY_API_GROUP };
        self.0.traffic.gateway(group, namespace, name)
    }

    /// The Service that an ExternalName Service stands for, if that is one of this cluster's.
    pub(crate) fn target_of(self, alias: &Service) -> Option<ObjectId> {
        let host = alias.external_name.as_ref()?.value.trim_end_matches('.');
        let (namespace, name) = host::resolved(host)?;
        let is_ours = match host.split_once(".svc.") {
            Some((_, domain)) => self.is_own_domain(domain),
            // Such a name may as well be a domain on the internet.
            None if host.split('.').count() == 2 => self.0.in_namespace(namespace).has_objects(),
            None => true,
        };
        is_ours.then(|| ObjectId::service(namespace, name))
    }

    /// The Service that a VirtualService of the namespace `home` means by a host.
    pub(crate) fn service_at(self, host: &str, home: &str) -> Option<ObjectId> {
        let (namespace, name) = host::service(host, home)?;
        let domain = host.split_once(".svc.").map(|(_, domain)| domain);
        domain
            .map_or(!host.contains('.'), |it| self.is_own_domain(it))
            .then(|| ObjectId::service(namespace, name))
    }

    fn is_own_domain(self, domain: &str) -> bool {
        [self.0.rules().spec().domain(), "clusterset.local"].contains(&domain)
    }

    fn of_route(self, route: &'a Route) -> Vec<RouteLeg<'a>> {
        let id = &route.header.id;
        // A waypoint takes only the mesh's own calls.
        let is_waypoint = |entry_point| {
            self.gateway(id.kind, entry_point).is_some_and(|it| it.class == GatewayClass::Waypoint)
        };
        let entry_points: BTreeSet<_> =
            route.entry_points().filter(|it| !is_waypoint(it)).collect();
        let mut legs = Vec::new();
        for backend in &route.backends {
            let service = ObjectId::service(&backend.namespace, &backend.name);
            let is_at_home = backend.namespace == *id.home();
            let mut grants = self.0.traffic.grants(&backend.namespace);
            let grant = (!is_at_home).then(|| grants.find(|it| it.permits(id, backend))).flatten();
            if !is_at_home && grant.is_none()
                || backend.is_action && self.0.service(&service).is_none()
            {
                continue;
            }
            for &entry_point in &entry_points {
                let leg = RouteLeg {
                    route: &route.header,
                    span: backend.span,
                    root: None,
                    entry_point: entry_point.clone(),
                    hosts: backend.hosts.iter().map(|host| &**host).collect(),
                    grant,
                    aliases: Vec::new(),
                    service: service.clone(),
                    is_idle: backend.is_idle,
                };
                self.add_with_aliases(leg, &mut legs);
            }
        }
        legs
    }

    fn of_virtual_service(self, object: &'a Networking) -> Vec<RouteLeg<'a>> {
        let (home, mut legs) = (object.header.namespace(), Vec::new());
        let roots =
            if object.destinations().is_empty() { Vec::new() } else { roots_of(self.0, object) };
        for root in roots {
            let bound = root.virtual_service.iter().flat_map(|routing| &routing.gateways);
            let gateways: BTreeSet<_> = bound
                .filter_map(|it| VirtualService::gateway(it, root.header.namespace()))
                .collect();
            let mut known = BTreeSet::new();
            for to in object.destinations().iter().filter(|_| !gateways.is_empty()) {
                let Some(service) = self.service_at(&to.host, home) else { continue };
                let is_idle = !to.takes_calls && !to.is_mirror;
                let matched = gateways.iter().filter(|gateway| to.is_for(Some(**gateway), home));
                for &(namespace, name) in
                    matched.filter(|it| known.insert((**it, &to.host, is_idle)))
                {
                    let leg = RouteLeg {
                        route: &object.header,
                        span: to.span,
                        root: Some(root),
                        entry_point: EntryPoint::Gateway(namespace.into(), name.into()),
                        hosts: root.hosts.iter().map(String::as_str).collect(),
                        grant: None,
                        aliases: Vec::new(),
                        service: service.clone(),
                        is_idle,
                    };
                    self.add_with_aliases(leg, &mut legs);
                }
            }
        }
        legs
    }

    /// A leg to an ExternalName Service leads on to the Service that it stands for.
    fn add_with_aliases(self, first: RouteLeg<'a>, legs: &mut Vec<RouteLeg<'a>>) {
        let onward = |leg: &RouteLeg<'a>| {
            let alias = self.0.service(&leg.service)?;
            let service = self.target_of(alias).filter(|target| !leg.touches(target))?;
            let aliases = leg.aliases.iter().copied().chain([alias]).collect();
            Some(RouteLeg { aliases, service, ..leg.clone() })
        };
        legs.extend(std::iter::successors(Some(first), onward).take(MAX_ALIASES + 1));
    }
}
