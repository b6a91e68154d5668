//! Where the gateways run that a route is bound to.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::base::Labels;
use crate::index::Cluster;
use crate::model::{
    EntryPoint, GATEWAY_API_GROUP, Gateway, GatewayClass, ISTIO_GROUP, ObjectHeader, ObjectId,
    Parent,
};
use crate::policy::istio::traffic_settings;

/// The label of the gateway that Istio installs in its own namespace.
const DEFAULT_GATEWAY: (&str, &str) = ("istio", "ingressgateway");

/// A namespace in which a gateway's pods run.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub namespace: &'a str,
    /// None for Istio's ingress gateway, which needs no Gateway to serve an Ingress.
    pub gateway: Option<&'a ObjectHeader>,
    /// What shows that they run there. Without it, they are assumed to run where Istio puts them.
    pub shown_by: Option<&'a ObjectHeader>,
}

/// By namespace, a workload or a Service that shows pods there.
type Pods<'a> = BTreeMap<&'a str, &'a ObjectHeader>;

pub(super) struct Gateways<'a> {
    cluster: &'a Cluster,
    /// The pods that each of Istio's Gateways selects, and under `None` those of its ingress gateway.
    pods: OnceCell<BTreeMap<Option<&'a ObjectId>, Pods<'a>>>,
}

impl<'a> Gateways<'a> {
    pub(super) fn of(cluster: &'a Cluster) -> Self {
        Self { cluster, pods: OnceCell::new() }
    }

    /// For an entry of a VirtualService's `gateways`. There is none where the input does not tell.
    pub(super) fn named(&self, (namespace, name): (&str, &str)) -> Vec<Site<'a>> {
        self.cluster
            .traffic
            .gateway(ISTIO_GROUP, namespace, name)
            .map_or_else(Vec::new, |it| self.sites(it))
    }

    pub(super) fn of_parent(&self, parent: &Parent) -> Vec<Site<'a>> {
        match parent {
            Parent::Entry(EntryPoint::Gateway(namespace, name)) => self
                .cluster
                .traffic
                .gateway(GATEWAY_API_GROUP, namespace, name)
                .map_or_else(Vec::new, |it| self.sites(it)),
            Parent::Entry(EntryPoint::IngressClass(class)) if self.serves(class) => {
                self.for_ingresses()
            }
            Parent::Entry(_) | Parent::PossibleEntry(_) | Parent::Service(..) => Vec::new(),
        }
    }

    pub(super) fn run_in(&self, namespace: &str) -> bool {
        let sites = self.cluster.traffic.gateways().flat_map(|gateway| self.sites(gateway));
        sites.chain(self.for_ingresses()).any(|site| site.namespace == namespace)
    }

    fn serves(&self, class: &str) -> bool {
        let ingress = &traffic_settings(self.cluster.rules()).ingress;
        class == "istio"
            || ingress.class.as_deref() == Some(class)
            || class.is_empty() && ingress.takes_classless
    }

    fn for_ingresses(&self) -> Vec<Site<'a>> {
        let ingress = &traffic_settings(self.cluster.rules()).ingress;
        ingress
            .class
            .iter()
            .flat_map(|_| self.selected(None, *ingress.selector == *DEFAULT_GATEWAY.1))
            .collect()
    }

    fn sites(&self, Gateway { header, class, .. }: &'a Gateway) -> Vec<Site<'a>> {
        match class {
            GatewayClass::Istio => {
                vec![Site {
                    namespace: header.namespace(),
                    gateway: Some(header),
                    shown_by: Some(header),
                }]
            }
            GatewayClass::Selected(selector) => {
                self.selected(Some(header), selector.iter().eq([DEFAULT_GATEWAY]))
            }
            GatewayClass::Waypoint | GatewayClass::EastWest | GatewayClass::Other => Vec::new(),
        }
    }

    fn selected(&self, gateway: Option<&'a ObjectHeader>, is_default: bool) -> Vec<Site<'a>> {
        let site = |namespace, shown_by| Site { namespace, gateway, shown_by };
        let all = self.pods.get_or_init(|| selected_pods(self.cluster));
        match all.get(&gateway.map(|header| &header.id)) {
            Some(pods) => pods.iter().map(|(namespace, by)| site(namespace, Some(by))).collect(),
            None if is_default => vec![site(&self.cluster.rules().root_namespace, None)],
            None => Vec::new(),
        }
    }
}

/// Looks at each workload and each Service once, however many Gateways there are.
fn selected_pods(cluster: &Cluster) -> BTreeMap<Option<&ObjectId>, Pods<'_>> {
    let mut by_first_label = BTreeMap::<_, Vec<Option<(&ObjectId, &Labels)>>>::new();
    by_first_label.insert(
        (DEFAULT_GATEWAY.0, &*traffic_settings(cluster.rules()).ingress.selector),
        vec![None],
    );
    for gateway in cluster.traffic.gateways() {
        if let GatewayClass::Selected(selector) = &gateway.class
            && let Some(first) = selector.iter().next()
        {
            by_first_label.entry(first).or_default().push(Some((&gateway.header.id, selector)));
        }
    }
    let workloads = cluster.network.workloads().map(|pod| (&pod.header, &pod.labels));
    let services = cluster.services().map(|service| (&service.header, &service.selector));
    let mut found = BTreeMap::<_, Pods<'_>>::new();
    for (header, labels) in workloads.chain(services) {
        let candidates = labels.iter().filter_map(|label| by_first_label.get(&label)).flatten();
        for gateway in
            candidates.filter(|it| it.is_none_or(|(_, selector)| labels.include(selector)))
        {
            let pods = found.entry(gateway.map(|(id, _)| id)).or_default();
            pods.entry(header.namespace()).or_insert(header);
        }
    }
    found
}
