//! One way from a pod to one endpoint, and what the policies at its two ends say.

use std::net::IpAddr;

use super::tell::tell;
use crate::analysis::reach::{CallStep, Stage};
use crate::model::network::{Flow, Party, Target, Transport, address_ranges};
use crate::model::{GatewaySpec, IpFamily};
use crate::policy::network::{PodRef, judge};

#[derive(Clone, Debug)]
pub(super) enum End<'c> {
    Pod(PodRef<'c>),
    /// No pod of the input, so no ingress rules are known to apply.
    Other(Party, Option<IpAddr>),
}

#[derive(Clone, Debug)]
pub(super) struct Route<'c> {
    pub from: PodRef<'c>,
    pub to: End<'c>,
    pub host: Option<&'c str>,
    pub family: IpFamily,
    pub protocol: Transport,
    /// The endpoint's own.
    pub port: Option<u16>,
    pub is_through_service: bool,
}

/// The families that all of the ends have. An end with no known address has any.
pub(super) fn families(ends: &[&[IpAddr]]) -> Vec<IpFamily> {
    let known = || ends.iter().filter(|addresses| !addresses.is_empty());
    let Some(first) = known().next() else { return vec![IpFamily::IPv4] };
    let shared = |family: &_| known().all(|end| end.iter().any(|it| IpFamily::of(*it) == *family));
    let mut families: Vec<_> = first.iter().copied().map(IpFamily::of).filter(shared).collect();
    families.dedup();
    families
}

impl Route<'_> {
    pub(super) fn address(&self) -> Option<IpAddr> {
        match &self.to {
            End::Pod(to) => to.pod.address(self.family),
            End::Other(_, address) => *address,
        }
    }

    /// Egress and, at a pod, ingress. Neither depends on the other.
    pub(super) fn steps(&self) -> Vec<CallStep> {
        match &self.to {
            End::Other(party, address) => {
                vec![self.egress(party, &address_ranges(*address, self.family))]
            }
            End::Pod(to) if self.is_loopback(*to) => [Stage::Egress, Stage::Ingress]
                .map(|stage| CallStep::new(stage, true, "the call never leaves the pod"))
                .into(),
            End::Pod(to) => self.between_pods(*to).into(),
        }
    }

    fn is_loopback(&self, to: PodRef<'_>) -> bool {
        !self.is_through_service
            && self.from.shares_cluster_with(to)
            && self.from.pod.header.id == to.pod.header.id
    }

    /// To a cluster's policies, another cluster's pod is an address and no more. Through a gateway,
    /// it is not even that: the caller dials the gateway, and the gateway's pod calls the endpoint.
    fn between_pods(&self, to: PodRef<'_>) -> [CallStep; 2] {
        let (from, family) = (self.from, self.family);
        let is_local = from.shares_cluster_with(to);
        let seen = |end: PodRef<'_>| {
            let party = if is_local { end.view.party(end.pod) } else { Party::Outside };
            (party, end.view.locate(end.pod, family))
        };
        let is_flat = [from, to].iter().all(|end| end.view.flat_ranges().next().is_some());
        let gateway = to.view.0.rules().gateway().map(GatewaySpec::home);
        if let Some(namespace) =
            gateway.filter(|_| !is_local && !is_flat && self.is_through_service)
        {
            let dialled = Self { port: None, ..self.clone() };
            let gateway = Party::Pod(to.view.some_pod_in(namespace));
            return [
                dialled.egress(&Party::Outside, &address_ranges(None, family)),
                self.ingress(to, &gateway, &to.view.anywhere(family)),
            ];
        }
        let ((server, server_at), (client, client_at)) = (seen(to), seen(from));
        [self.egress(&server, &server_at), self.ingress(to, &client, &client_at)]
    }

    fn egress(&self, peer: &Party, within: &[ipnet::IpNet]) -> CallStep {
        let PodRef { view, pod } = self.from;
        let target = Target { protocol: self.protocol, port: self.port, names: peer.named_ports() };
        let flow = Flow { peer, within, host: self.host, is_own_node: false, target };
        let subject = view.party(pod);
        let policies = view.applied(&subject, |policy| policy.egress.clone());
        tell(Stage::Egress, &judge(&policies, &flow), pod, &subject, &flow)
    }

    fn ingress(&self, to: PodRef<'_>, peer: &Party, within: &[ipnet::IpNet]) -> CallStep {
        let subject = to.view.party(to.pod);
        let target =
            Target { protocol: self.protocol, port: self.port, names: subject.named_ports() };
        let is_own_node = matches!(peer, Party::Node(_))
            && to.pod.node.is_some()
            && to.pod.node == self.from.pod.node;
        let flow = Flow { peer, within, host: None, is_own_node, target };
        let policies = to.view.applied(&subject, |policy| policy.ingress.clone());
        tell(Stage::Ingress, &judge(&policies, &flow), to.pod, &subject, &flow)
    }
}
