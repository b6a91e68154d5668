//! Whether a workload takes mutual TLS, and what a DestinationRule tells its callers to send.

use super::scope::is_visible;
use super::{Istio, oldest};
use crate::base::{Labels, Related, Spanned};
use crate::model::network::Pod;
use crate::model::{
    ClientTls, DestinationRule, ExportTo, MtlsMode, Networking, PeerAuthentication, Service, host,
};

/// The mode of a workload's port, and the policy that sets it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InboundMode<'c> {
    pub value: MtlsMode,
    pub by: Option<(&'c PeerAuthentication, &'c Spanned<MtlsMode>)>,
}

impl<'c> InboundMode<'c> {
    const DEFAULT: Self = Self { value: MtlsMode::Permissive, by: None };

    fn overridden(
        self,
        policy: &'c PeerAuthentication,
        mode: Option<&'c Spanned<MtlsMode>>,
    ) -> Self {
        let set = mode.filter(|mode| mode.value != MtlsMode::Unset);
        set.map_or(self, |mode| Self { value: mode.value, by: Some((policy, mode)) })
    }

    pub(crate) fn related(self) -> Option<Related> {
        let (PeerAuthentication { header, .. }, mode) = self.by?;
        Some(Related::new(
            header.place_of(mode.span),
            format!("{} sets `{}`", header.id, self.value),
        ))
    }
}

impl<'c> Istio<'c> {
    /// The modes of which one holds for a namespace, before any workload's own policy.
    pub(crate) fn namespace_modes(&self, namespace: &str) -> Vec<InboundMode<'c>> {
        let levels = [&*self.rules().root_namespace, namespace];
        levels.into_iter().fold(vec![InboundMode::DEFAULT], |wider, level| {
            let policies = self.peer_authentications(level, Labels::is_empty);
            refined(wider, &policies, |mode, policy| {
                vec![mode.overridden(policy, Some(&policy.mode))]
            })
        })
    }

    /// The modes of which one holds on a port of a pod.
    pub(crate) fn inbound_modes(&self, pod: &Pod, port: Option<u16>) -> Vec<InboundMode<'c>> {
        let own = |wider: InboundMode<'c>, policy: &'c PeerAuthentication| {
            let mode = wider.overridden(policy, Some(&policy.mode));
            match port {
                Some(port) => vec![mode.overridden(policy, policy.ports.get(&port))],
                None => policy
                    .ports
                    .values()
                    .map(|it| mode.overridden(policy, Some(it)))
                    .chain([mode])
                    .collect(),
            }
        };
        refined(self.namespace_modes(pod.header.namespace()), &self.workload_policies(pod), own)
    }

    /// Whether istiod may give ztunnel another mode than a sidecar. It does for some policies that
    /// set a port's mode below a wider `STRICT`, and are not `STRICT` themselves.
    pub(crate) fn may_differ_at_ztunnel(&self, pod: &Pod, port: Option<u16>) -> bool {
        let namespace = pod.header.namespace();
        let inherits = self.peer_authentications(namespace, Labels::is_empty);
        let inherits = inherits.iter().any(|policy| policy.mode.value == MtlsMode::Unset);
        let is_odd = |policy: &&PeerAuthentication| {
            let own = port.and_then(|port| policy.ports.get(&port)).map(|mode| mode.value);
            match (policy.mode.value, own) {
                (MtlsMode::Strict, _) => false,
                (MtlsMode::Unset, own) => {
                    own == Some(MtlsMode::Disable) || inherits && !policy.ports.is_empty()
                }
                (_, own) => own == Some(MtlsMode::Strict),
            }
        };
        self.workload_policies(pod).iter().any(is_odd)
            && self.namespace_modes(namespace).iter().any(|mode| mode.value == MtlsMode::Strict)
    }

    /// One in the root namespace selects no workload.
    fn workload_policies(&self, pod: &Pod) -> Vec<&'c PeerAuthentication> {
        let namespace = pod.header.namespace();
        let is_root = *namespace == *self.rules().root_namespace;
        self.peer_authentications(namespace, |it| {
            !is_root && !it.is_empty() && pod.labels.include(it)
        })
    }

    fn peer_authentications(
        &self,
        namespace: &str,
        fits: impl Fn(&Labels) -> bool,
    ) -> Vec<&'c PeerAuthentication> {
        let all = self.config.traffic.peer_authentications(namespace);
        oldest(all.filter(|it| fits(&it.selector) && self.reads(namespace)), |it| {
            it.created.as_deref()
        })
    }

    /// What the DestinationRules tell `caller` to send to a port of a Service, as the cases of which
    /// one holds. In a case that is `None`, Istio chooses by itself.
    pub(crate) fn client_tls(
        &self,
        caller: &Pod,
        service: &Service,
        port: Option<u16>,
    ) -> Vec<Option<(ClientTls, Related)>> {
        let rules = self.destination_rules(caller.header.namespace(), service);
        let with = |fits: &dyn Fn(&DestinationRule) -> bool| {
            let fitting = rules.iter().filter(|(_, rule)| rule.has_traffic_policy && fits(rule));
            Some(oldest(fitting, |(_, rule)| rule.created.as_deref())).filter(|it| !it.is_empty())
        };
        let told = |(object, rule): &(&Networking, &DestinationRule)| {
            let (tls, header) = (rule.tls(port)?, &object.header);
            Some((
                tls.value,
                Related::new(header.place_of(tls.span), format!("{} sets `tls`", header.id)),
            ))
        };
        with(&|rule| rule.selector.as_ref().is_some_and(|it| caller.labels.include(it)))
            .or_else(|| with(&|rule| rule.selector.is_none()))
            .map_or(vec![None], |found| found.into_iter().map(told).collect())
    }

    /// Istio looks in the caller's namespace, the Service's and the root namespace. In the first that
    /// has any rule for the Service, it takes those with the most specific host.
    fn destination_rules(
        &self,
        caller: &str,
        service: &Service,
    ) -> Vec<(&'c Networking, &'c DestinationRule)> {
        let (own, root) = (self.host_of(service), &*self.rules().root_namespace);
        let places = [(caller, caller == root), (service.header.namespace(), false), (root, false)];
        let found = places.into_iter().filter(|(home, _)| self.reads(home)).find_map(
            |(home, only_private)| {
                let objects = self.config.in_namespace(home).networking.values();
                let rules = objects.filter_map(|object| {
                    let rule = object.destination_rule.as_deref()?;
                    let (host, export_to) =
                        (self.in_full(&rule.host, object), self.rules().export_to_of(object));
                    let fits = host::covers(&host, &own)
                        && is_visible(self.config, object, caller)
                        && (!only_private || export_to == ExportTo::private());
                    fits.then(|| ((host == own, host.len()), (&**object, rule)))
                });
                let rules: Vec<_> = rules.collect();
                let most = rules.iter().map(|(specificity, _)| *specificity).max()?;
                Some(rules.into_iter().filter(|it| it.0 == most).map(|it| it.1).collect())
            },
        );
        found.unwrap_or_default()
    }
}

/// Each mode that results from one of `wider` under one of `policies`, once.
fn refined<'c>(
    wider: Vec<InboundMode<'c>>,
    policies: &[&'c PeerAuthentication],
    apply: impl Fn(InboundMode<'c>, &'c PeerAuthentication) -> Vec<InboundMode<'c>>,
) -> Vec<InboundMode<'c>> {
    let mut modes = Vec::<InboundMode<'c>>::new();
    for mode in policies.iter().flat_map(|policy| wider.iter().flat_map(|it| apply(*it, policy))) {
        if modes.iter().all(|known| known.value != mode.value) {
            modes.push(mode);
        }
    }
    if modes.is_empty() { wider } else { modes }
}
