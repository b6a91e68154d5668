//! One way from one caller to one endpoint, and the steps along it.

use std::borrow::Cow;
use std::net::IpAddr;

use super::ends::{ClusterView, Workload};
use super::step::Step;
use super::steps::{as_written, authorization, import, mtls, network, prescribed};
use super::{Question, Stage};
use crate::base::labels;
use crate::index::Fleet;
use crate::model::network::{Party, Transport};
use crate::model::{GatewaySpec, IpFamily, Service, ServicePort};
use crate::policy::istio::{DataPlane, Istio, WaypointTraffic, waypoint_pod};
use crate::policy::{Resolution, mesh_profile};

#[derive(Clone, Debug)]
pub(super) struct Path<'p> {
    pub fleet: &'p Fleet,
    pub question: &'p Question,
    pub from: &'p Workload<'p>,
    pub to: End<'p>,
    /// None for a call that passes no Service.
    pub called: Option<Called<'p>>,
    /// The name by which a host outside the cluster is called.
    pub host: Option<&'p str>,
    pub family: IpFamily,
    pub protocol: Transport,
    /// The endpoint's own.
    pub port: Option<u16>,
}

#[derive(Clone, Debug)]
pub(super) enum End<'p> {
    Workload(&'p Workload<'p>),
    /// No workload of the input, so no rules are known to apply there.
    Other(Party, Option<IpAddr>),
}

/// One cluster's copy of a Service, and the port that is dialled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Called<'p> {
    pub view: &'p ClusterView<'p>,
    pub resolution: &'p Resolution<'p>,
    pub port: Option<&'p ServicePort>,
}

/// How a call gets into the endpoint's cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Crossing<'p> {
    /// From pod to pod.
    Direct,
    /// Through a gateway in this namespace.
    Gateway(&'p str),
    /// The two are on different networks, and the input shows no gateway between them.
    Unbridged,
}

/// The families that all of the ends have. An end with no known address has any.
pub(super) fn families(ends: &[&[IpAddr]]) -> Vec<IpFamily> {
    let known = || ends.iter().filter(|addresses| !addresses.is_empty());
    let Some(first) = known().next().and_then(|addresses| addresses.first()) else {
        return vec![IpFamily::IPv4];
    };
    let mut both = vec![IpFamily::IPv4, IpFamily::IPv6];
    both.sort_by_key(|family| *family != IpFamily::of(*first));
    both.retain(|family| known().all(|end| end.iter().any(|it| IpFamily::of(*it) == *family)));
    both
}

impl<'p> Called<'p> {
    pub(super) fn service(self) -> &'p Service {
        self.resolution.service
    }

    /// `NAMESPACE/NAME`, in backticks.
    pub(super) fn name(self) -> String {
        let header = &self.service().header;
        format!("`{}/{}`", header.namespace(), header.name())
    }
}

impl<'p> Path<'p> {
    /// Every step, in order. Those after one that fails tell what else is in the way.
    pub(super) fn steps(&self) -> Vec<Step> {
        let waypoint = self.waypoint();
        let steps = self.steps_through(waypoint.as_ref());
        let Some(Workload { view, pod, .. }) = &waypoint else { return steps };
        let (namespace, name) =
            (pod.header.namespace(), pod.labels.get(labels::GATEWAY_NAME).unwrap_or_default());
        let Some(istio) = view.istio.as_ref().filter(|it| !it.has_waypoint(namespace, name)) else {
            return steps;
        };
        // Files need not have a waypoint's Gateway. Where they have others, its name may be mistaken.
        let without = self.steps_through(None);
        let (mut steps, condition) = match [&steps, &without].map(|all| all.iter().any(Step::fails))
        {
            [false, true] => (steps, "exists"),
            [true, false] if istio.has_any_waypoint() => (without, "does not exist"),
            _ => return steps,
        };
        let message =
            format!("a label names the waypoint `{namespace}/{name}`, which the input lacks");
        let doubt = Step::unknown(
            Stage::Authorization,
            message,
            format!("the waypoint `{namespace}/{name}` {condition}"),
        );
        let judged = steps.pop_if(|step| step.told.stage == Stage::Authorization);
        steps.extend(Step::all(judged.into_iter().chain([doubt])));
        steps
    }

    fn steps_through(&self, waypoint: Option<&Workload<'_>>) -> Vec<Step> {
        let mut steps = match self.called {
            Some(called) if self.question.as_is => as_written::steps(self, called, waypoint),
            Some(called) => prescribed::steps(self, called),
            None => Vec::new(),
        };
        if !steps.iter().any(|step| step.told.stage == Stage::Export && step.fails()) {
            steps.extend(import::steps(self));
        }
        let is_routed = as_written::pass_through(self, &mut steps);
        let sending = mtls::Sending::of(self, is_routed, waypoint);
        steps.extend(network::steps(self, sending.is_tunnelled, waypoint));
        steps.extend(mtls::step(self, &sending));
        steps.extend(authorization::step(self, &sending, waypoint));
        steps
    }

    pub(super) fn server(&self) -> Option<&'p Workload<'p>> {
        if let End::Workload(server) = self.to { Some(server) } else { None }
    }

    /// An end that stands in for workloads that the input lacks.
    pub(super) fn made_up_end(&self) -> Option<&'p Workload<'p>> {
        [Some(self.from), self.server()].into_iter().flatten().find(|end| end.pod.is_made_up())
    }

    pub(super) fn address(&self) -> Option<IpAddr> {
        match &self.to {
            End::Workload(server) => server.pod.address(self.family),
            End::Other(_, address) => *address,
        }
    }

    /// The cluster that the call goes to. An outside host counts as in the caller's.
    pub(super) fn destination(&self) -> &'p ClusterView<'p> {
        let of_server = self.server().map(|server| server.view);
        self.called.map(|called| called.view).or(of_server).unwrap_or(self.from.view)
    }

    pub(super) fn is_local(&self) -> bool {
        self.from.view.cluster.name == self.destination().cluster.name
    }

    pub(super) fn is_loopback(&self) -> bool {
        let is_itself = |server: &Workload<'_>| server.pod.header.id == self.from.pod.header.id;
        self.called.is_none()
            && self.question.is_from_pod()
            && self.is_local()
            && self.server().is_some_and(is_itself)
    }

    /// What carries this call out of the caller. Istio leaves all but TCP alone.
    pub(super) fn caller_plane(&self) -> DataPlane {
        let dialled = self.called.map_or(self.port, |called| called.port.map(|it| it.port));
        self.plane(self.from, &self.from.pod.injection.excluded_outbound_ports, dialled)
    }

    /// What takes this call in at the endpoint.
    pub(super) fn server_plane(&self) -> DataPlane {
        let of = |server: &Workload<'_>| {
            self.plane(server, &server.pod.injection.excluded_inbound_ports, self.port)
        };
        self.server().map_or(DataPlane::Outside, of)
    }

    fn plane(&self, end: &Workload<'_>, excluded: &[u16], port: Option<u16>) -> DataPlane {
        let is_excluded =
            end.plane == DataPlane::Sidecar && port.is_some_and(|it| excluded.contains(&it));
        if is_excluded || self.protocol != Transport::Tcp || self.is_loopback() {
            DataPlane::Outside
        } else {
            end.plane
        }
    }

    /// Istio's labels for networks decide where there are any, and else the ExportMesh does.
    pub(super) fn crossing(&self) -> Crossing<'p> {
        if self.is_local() || self.called.is_none() {
            return Crossing::Direct;
        }
        let to = self.destination();
        let network = |view: &'p ClusterView<'p>, end: Option<&'p Workload<'p>>| {
            let istio = view.istio.as_ref()?;
            end.and_then(|end| end.pod.labels.get(labels::NETWORK)).or(istio.network)
        };
        let gateway = match &to.istio {
            Some(istio) if istio.is_between_clusters() => istio.east_west_namespace,
            _ => to.cluster.rules().gateway().map(GatewaySpec::home),
        };
        let is_flat =
            || [self.from.view, to].iter().all(|it| it.network().flat_ranges().next().is_some());
        match (network(self.from.view, Some(self.from)), network(to, self.server()), gateway) {
            (Some(here), Some(there), _) if here == there => Crossing::Direct,
            (_, None, _) if is_flat() => Crossing::Direct,
            (.., Some(namespace)) => Crossing::Gateway(namespace),
            (Some(_), Some(_), None) => Crossing::Unbridged,
            _ => Crossing::Direct,
        }
    }

    /// The pod of Istio's east-west gateway, if the call passes one that hands its TLS through.
    pub(super) fn east_west_gateway(&self) -> Option<Workload<'p>> {
        let (view, Crossing::Gateway(namespace)) = (self.destination(), self.crossing()) else {
            return None;
        };
        let passes_tls = |it: &&Istio<'_>| {
            it.is_between_clusters() && !mesh_profile(it.rules().profile).has_waypoints()
        };
        let pod = view.istio.as_ref().filter(passes_tls)?.east_west_pod(namespace);
        Some(Workload { view, pod, plane: DataPlane::Gateway })
    }

    /// The waypoint that the call passes. Between clusters, it is the caller's cluster's if that has
    /// one, and the exporter's is then skipped.
    fn waypoint(&self) -> Option<Workload<'p>> {
        let of = |view: &'p ClusterView<'p>| {
            let istio = view.istio.as_ref()?;
            let (home, labels, traffic) = match (self.called, self.server()) {
                (Some(called), _) => {
                    let header = &called.service().header;
                    let copy = view
                        .cluster
                        .in_namespace(header.namespace())
                        .services
                        .get(header.name())?;
                    (header.namespace(), &copy.labels, WaypointTraffic::Service)
                }
                (None, server) => {
                    (server?.namespace(), &server?.pod.labels, WaypointTraffic::Workload)
                }
            };
            let (namespace, name) = istio.waypoint(home, labels, traffic, self.caller_plane())?;
            let pod = Cow::Owned(waypoint_pod(view.cluster, namespace, name));
            Some(Workload { view, pod, plane: DataPlane::Gateway })
        };
        let is_itself = |waypoint: &Workload<'_>| waypoint.pod.header.id == self.from.pod.header.id;
        of(self.from.view).or_else(|| of(self.destination())).filter(|it| !is_itself(it))
    }
}
