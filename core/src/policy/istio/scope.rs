//! Which Sidecar configures a proxy, and whether that imports a Service.

use super::{Istio, oldest};
use crate::base::Place;
use crate::index::Cluster;
use crate::model::network::Pod;
use crate::model::{
    Destination, EgressListener, Kind, Networking, PortProtocol, Service, ServicePort, Sidecar,
    Subject, host,
};

/// How a sidecar comes to be sent a Service.
#[derive(Debug)]
pub(crate) enum Import<'c> {
    /// By this listener's hosts. Without one, nothing is left out.
    Listed(Option<&'c EgressListener>),
    /// By the hosts of a listener for all ports, while this one takes the HTTP on its port.
    Shadowed(&'c EgressListener),
    /// Only as the destination of this VirtualService.
    Routed(&'c Networking),
    LeftOut,
}

/// The VirtualServices whose hosts and gateways hold for `object`: itself, or those that delegate to it.
pub(crate) fn roots_of<'c>(cluster: &'c Cluster, object: &'c Networking) -> Vec<&'c Networking> {
    if !object.hosts.is_empty() {
        return vec![object];
    }
    let roots =
        cluster.traffic.delegating_to(&object.header.id).filter_map(|id| cluster.networking(id));
    roots.filter(|root| is_visible(cluster, object, root.header.namespace())).collect()
}

/// Whether the `exportTo` of one of Istio's objects accepts a namespace.
pub(crate) fn is_visible(cluster: &Cluster, object: &Networking, namespace: &str) -> bool {
    let export_to = cluster.rules().export_to_of(object);
    export_to.accepts(Subject::namespace(namespace, None), object.header.namespace())
}

impl<'c> Istio<'c> {
    /// The Sidecars of which one configures a pod's proxy, or a single `None`.
    pub(crate) fn sidecars_of(&self, pod: &Pod) -> Vec<Option<&'c Sidecar>> {
        let among = |namespace: &str, fits: &dyn Fn(&Sidecar) -> bool| {
            let all = self.config.traffic.sidecars(namespace).filter(|it| fits(it));
            Some(oldest(all, |it| it.created.as_deref()))
                .filter(|it| !it.is_empty() && self.reads(namespace))
        };
        let selects = |it: &Sidecar| it.selector.as_ref().is_some_and(|it| pod.labels.include(it));
        let is_for_all = |it: &Sidecar| it.selector.is_none();
        (among(pod.header.namespace(), &selects))
            .or_else(|| among(pod.header.namespace(), &is_for_all))
            .or_else(|| among(&self.rules().root_namespace, &is_for_all))
            .map_or(vec![None], |found| found.into_iter().map(Some).collect())
    }

    /// Where it says that a proxy under `sidecar` refuses calls to hosts that it does not know.
    pub(crate) fn registry_only(&self, sidecar: Option<&Sidecar>) -> Option<Place> {
        match sidecar.and_then(|it| Some((&it.header, it.is_registry_only.as_ref()?))) {
            Some((header, mode)) => mode.value.then(|| header.place_of(mode.span)),
            None => Some(
                self.rules().mesh_config.as_ref()?.header.place_of(self.settings().registry_only?),
            ),
        }
    }

    /// For a proxy in `caller`, and a Service that goes by `host`.
    pub(crate) fn import(
        &self,
        sidecar: Option<&'c Sidecar>,
        caller: &str,
        (service, host): (&Service, &str),
        port: Option<&ServicePort>,
    ) -> Import<'c> {
        let listeners = sidecar.map_or(&[][..], |sidecar| &sidecar.egress);
        if listeners.is_empty() {
            return Import::Listed(None);
        }
        let is_dialled = |number| match port {
            Some(port) => port.port == number,
            None => service.ports.is_empty() || service.ports.iter().any(|it| it.port == number),
        };
        let mut fitting = listeners.iter().filter(|it| it.port.is_none_or(is_dialled));
        let Some(listed) = fitting.find(|it| it.imports(caller, service.header.namespace(), host))
        else {
            return self
                .route_to(listeners, caller, service, port)
                .map_or(Import::LeftOut, Import::Routed);
        };
        let http = port.filter(|it| {
            PortProtocol::in_the_mesh(it) != PortProtocol::Other && listed.port.is_none()
        });
        let first = http.and_then(|port| listeners.iter().find(|it| it.port == Some(port.port)));
        first.map_or(Import::Listed(Some(listed)), Import::Shadowed)
    }

    /// A VirtualService for whose sake a proxy with `listeners` is sent `service`. One that takes the
    /// calls to that very Service comes first.
    pub(crate) fn route_to(
        &self,
        listeners: &[EgressListener],
        caller: &str,
        service: &Service,
        port: Option<&ServicePort>,
    ) -> Option<&'c Networking> {
        let port = port.map(|port| port.port);
        let fits = |number: Option<u16>| number.zip(port).is_none_or(|(a, b)| a == b);
        let is_imported = |root: &Networking, to: &Destination| {
            let home = root.header.namespace();
            let imports = |listener: &EgressListener| {
                fits(listener.port.or(to.port))
                    && self.hosts_of(root).any(|host| listener.imports_route(caller, home, &host))
            };
            self.is_for_sidecars_of(root, caller)
                && if listeners.is_empty() { fits(to.port) } else { listeners.iter().any(imports) }
        };
        let own = self.host_of(service);
        let routes = self.virtual_services_naming(service).flat_map(|object| {
            let leading = object.destinations().iter().filter(|to| {
                self.in_full(&to.host, object) == own
                    && to
                        .source_namespaces
                        .as_ref()
                        .is_none_or(|all| all.iter().any(|it| &**it == caller))
            });
            leading.flat_map(|to| {
                roots_of(self.config, object).into_iter().filter(|root| is_imported(root, to))
            })
        });
        routes.min_by_key(|root| !self.takes_calls_to(root, service))
    }

    /// The VirtualServices that have the Service among their hosts or their destinations.
    pub(crate) fn virtual_services_naming(
        &self,
        service: &Service,
    ) -> impl Iterator<Item = &'c Networking> {
        let ids = self.config.traffic.naming(service.header.namespace(), service.header.name());
        ids.filter(|id| self.reads(id.home())).filter_map(|id| self.config.networking(id))
    }

    pub(crate) fn is_for_sidecars_of(&self, route: &Networking, namespace: &str) -> bool {
        route.virtual_service.as_ref().is_some_and(|routing| routing.is_bound_to_mesh())
            && self.reads(route.header.namespace())
            && is_visible(self.config, route, namespace)
    }

    pub(crate) fn takes_calls_to(&self, route: &Networking, service: &Service) -> bool {
        let own = self.host_of(service);
        self.hosts_of(route).any(|pattern| host::covers(&pattern, &own))
    }

    /// A ServiceEntry for `host` that a proxy in `caller` is sent under `sidecar`.
    pub(crate) fn service_entry(
        &self,
        sidecar: Option<&Sidecar>,
        caller: &str,
        (host, port): (&str, Option<u16>),
    ) -> Option<&'c Networking> {
        let listeners = sidecar.map_or(&[][..], |sidecar| &sidecar.egress);
        let mut entries =
            self.config.all_networking().filter(|it| it.header.id.kind == Kind::ServiceEntry);
        entries.find(|entry| {
            let home = entry.header.namespace();
            let is_imported = |own: &str| {
                listeners.is_empty() || listeners.iter().any(|it| it.imports(caller, home, own))
            };
            entry.hosts.iter().any(|own| host::covers(own, host) && is_imported(own))
                && port.is_none_or(|port| entry.ports.contains(&port))
                && self.reads(home)
                && is_visible(self.config, entry, caller)
        })
    }

    pub(crate) fn host_of(&self, service: &Service) -> String {
        self.rules().written_hosts.host(service.header.namespace(), service.header.name())
    }

    pub(super) fn in_full(&self, host: &str, object: &Networking) -> String {
        host::in_full(host, object.header.namespace(), self.rules().spec().domain())
    }

    fn hosts_of(&self, route: &Networking) -> impl Iterator<Item = String> {
        route.hosts.iter().map(|host| self.in_full(host, route))
    }
}
