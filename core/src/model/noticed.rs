//! Kinds whose objects are never read. It only matters whether a cluster has any.

use crate::base::{Name, Place};
use crate::model::{Kind, KindInfo, Need, Reviewed};

/// The group of Submariner's own objects, which show that it is the cluster's MCS implementation.
pub(crate) const SUBMARINER: &str = "submariner.io";

const CALICO: &[&str] = &["crd.projectcalico.org", "projectcalico.org"];
const TRAEFIK: &[&str] = &["traefik.io", "traefik.containo.us"];
const ISTIO_EXTENSIONS: &[&str] = &["extensions.istio.io"];

const NAMESPACED: bool = true;
const CLUSTER: bool = false;

/// All but Submariner's bear on traffic, and are not judged.
pub(crate) const NOTICED: &[KindInfo] = &[
    row("ServiceDiscovery", &[SUBMARINER], "servicediscoveries", NAMESPACED),
    row("Submariner", &[SUBMARINER], "submariners", NAMESPACED),
    row("EnvoyFilter", &["networking.istio.io"], "envoyfilters", NAMESPACED),
    row("ProxyConfig", &["networking.istio.io"], "proxyconfigs", NAMESPACED),
    row("WorkloadEntry", &["networking.istio.io"], "workloadentries", NAMESPACED),
    row("RequestAuthentication", &["security.istio.io"], "requestauthentications", NAMESPACED),
    row("WasmPlugin", ISTIO_EXTENSIONS, "wasmplugins", NAMESPACED),
    row("TrafficExtension", ISTIO_EXTENSIONS, "trafficextensions", NAMESPACED),
    row("CiliumNetworkPolicy", &["cilium.io"], "ciliumnetworkpolicies", NAMESPACED),
    row(
        "CiliumClusterwideNetworkPolicy",
        &["cilium.io"],
        "ciliumclusterwidenetworkpolicies",
        CLUSTER,
    ),
    row("CiliumEnvoyConfig", &["cilium.io"], "ciliumenvoyconfigs", NAMESPACED),
    row("CiliumClusterwideEnvoyConfig", &["cilium.io"], "ciliumclusterwideenvoyconfigs", CLUSTER),
    row("CiliumLocalRedirectPolicy", &["cilium.io"], "ciliumlocalredirectpolicies", NAMESPACED),
    row("CiliumEgressGatewayPolicy", &["cilium.io"], "ciliumegressgatewaypolicies", CLUSTER),
    row("NetworkPolicy", CALICO, "networkpolicies", NAMESPACED),
    row("GlobalNetworkPolicy", CALICO, "globalnetworkpolicies", CLUSTER),
    row("NetworkPolicy", &["crd.antrea.io"], "networkpolicies", NAMESPACED),
    row("ClusterNetworkPolicy", &["crd.antrea.io"], "clusternetworkpolicies", CLUSTER),
    row("Server", &["policy.linkerd.io"], "servers", NAMESPACED),
    row("ServerAuthorization", &["policy.linkerd.io"], "serverauthorizations", NAMESPACED),
    row("AuthorizationPolicy", &["policy.linkerd.io"], "authorizationpolicies", NAMESPACED),
    row("MeshTrafficPermission", &["kuma.io"], "meshtrafficpermissions", NAMESPACED),
    row("ServiceIntentions", &["consul.hashicorp.com"], "serviceintentions", NAMESPACED),
    row("EgressFirewall", &["k8s.ovn.org"], "egressfirewalls", NAMESPACED),
    row("FQDNNetworkPolicy", &["networking.gke.io"], "fqdnnetworkpolicies", NAMESPACED),
    row("SecurityGroupPolicy", &["vpcresources.k8s.aws"], "securitygrouppolicies", NAMESPACED),
    row("MultiNetworkPolicy", &["k8s.cni.cncf.io"], "multi-networkpolicies", NAMESPACED),
];

/// Other projects' ways into a cluster, which `limits.routes` does not cover.
pub(crate) const OTHER_ROUTES: &[KindInfo] = &[
    row("Route", &["route.openshift.io"], "routes", NAMESPACED),
    row("IngressRoute", TRAEFIK, "ingressroutes", NAMESPACED),
    row("IngressRouteTCP", TRAEFIK, "ingressroutetcps", NAMESPACED),
    row("IngressRouteUDP", TRAEFIK, "ingressrouteudps", NAMESPACED),
    row("HTTPProxy", &["projectcontour.io"], "httpproxies", NAMESPACED),
    row("Mapping", &["getambassador.io"], "mappings", NAMESPACED),
    row("VirtualServer", &["k8s.nginx.org"], "virtualservers", NAMESPACED),
    row("TransportServer", &["k8s.nginx.org"], "transportservers", NAMESPACED),
    row("TCPIngress", &["configuration.konghq.com"], "tcpingresses", NAMESPACED),
    row("ApisixRoute", &["apisix.apache.org"], "apisixroutes", NAMESPACED),
    row("Service", &["serving.knative.dev"], "services", NAMESPACED),
    row("MultiClusterIngress", &["networking.gke.io"], "multiclusteringresses", NAMESPACED),
    row("TargetGroupBinding", &["elbv2.k8s.aws"], "targetgroupbindings", NAMESPACED),
];

/// One of Istio's objects of which only the identity is kept.
#[derive(Clone, Debug)]
pub(crate) struct UnreadObject {
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    pub place: Place,
}

const fn row(
    name: &'static str,
    groups: &'static [&'static str],
    plural: &'static str,
    is_namespaced: bool,
) -> KindInfo {
    let (need, review) = (Need::Presence, Reviewed::Never);
    KindInfo { name, groups, version: None, plural, is_namespaced, need, review }
}

impl KindInfo {
    /// Its name, with its group where a kind that exportgate judges has the same name.
    pub(crate) fn distinct_name(&self) -> String {
        let namesake = Kind::named(self.name).filter(|kind| kind.info().groups != self.groups);
        match namesake.and(self.groups.last()) {
            Some(group) => format!("{}.{group}", self.name),
            None => self.name.to_owned(),
        }
    }
}
