//! The table of kinds. The loader, the CRDs, the watches, the metrics and the chart all follow it.

use std::sync::Arc;

use serde::Serialize;

use crate::base::Node;
use crate::model::{
    ClusterNode, DefaultTag, FromManifest, Guardrail, Invalid, KindInfo, Mesh, MeshConfigSource,
    Namespace, Need, Networking, ObjectHeader, Policy, Reviewed, Service, ServiceExport, kinds,
    network,
};

pub(crate) const GROUP: &str = "exportgate.io";
pub(crate) const VERSION: &str = "v1alpha1";

pub(crate) const SERVICE_EXPORT_GROUPS: &[&str] =
    &["multicluster.x-k8s.io", "net.gke.io", "networking.fleet.azure.com"];

/// A kind's groups, and its version if only one is read.
type Api = (&'static [&'static str], Option<&'static str>);
const OURS: Api = (&[GROUP], Some(VERSION));
const CORE: Api = (&[""], Some("v1"));
const MCS: Api = (SERVICE_EXPORT_GROUPS, None);
const ISTIO: Api = (&["networking.istio.io"], None);
const ISTIO_INSTALL: Api = (&["install.istio.io"], None);
const ISTIO_EXTENSIONS: Api = (&["extensions.istio.io"], Some("v1alpha1"));
const ADMISSION: Api = (&["admissionregistration.k8s.io"], None);
const DISCOVERY: Api = (&["discovery.k8s.io"], None);
const NETWORKING: Api = (&["networking.k8s.io"], Some("v1"));
const ADMIN_1: Api = (&["policy.networking.k8s.io"], Some("v1alpha1"));
const ADMIN_2: Api = (ADMIN_1.0, Some("v1alpha2"));

const NAMESPACED: bool = true;
const CLUSTER: bool = false;

// Each block is one variant of `Object` with its reader, and has the kinds that are read into it.
// A row has the API, the plural, the scope, who needs the kind, and how the webhook reviews it.
kinds! {
    Mesh(Mesh) { ExportMesh: OURS, "exportmeshes", CLUSTER, Always, FailOpen; }
    Guardrail(Guardrail) { ExportGuardrail: OURS, "exportguardrails", CLUSTER, Always, FailOpen; }
    Policy(Policy) {
        ServiceExportPolicy: OURS, "serviceexportpolicies", NAMESPACED, Always, Guarded;
    }
    Namespace(Namespace) { Namespace: CORE, "namespaces", CLUSTER, Always, Guarded; }
    Node(ClusterNode) { Node: CORE, "nodes", CLUSTER, ByRules, Never; }
    Service(Service) { Service: CORE, "services", NAMESPACED, Always, Guarded; }
    Export(ServiceExport) { ServiceExport: MCS, "serviceexports", NAMESPACED, Always, Guarded; }
    Networking(Networking) {
        ServiceEntry: ISTIO, "serviceentries", NAMESPACED, ByRules, Guarded;
        VirtualService: ISTIO, "virtualservices", NAMESPACED, ByRules, Guarded;
        DestinationRule: ISTIO, "destinationrules", NAMESPACED, ByRules, Guarded;
    }
    MeshConfig(MeshConfigSource) {
        ConfigMap: CORE, "configmaps", NAMESPACED, MeshConfig, Never;
        IstioOperator: ISTIO_INSTALL, "istiooperators", NAMESPACED, MeshConfig, Never;
    }
    DefaultTag(DefaultTag) {
        MutatingWebhookConfiguration: ADMISSION, "mutatingwebhookconfigurations", CLUSTER, Always, Never;
    }
    Pod(network::Pod) { Pod: CORE, "pods", NAMESPACED, Pods, Never; }
    NetworkPolicy(network::Policy) {
        NetworkPolicy: NETWORKING, "networkpolicies", NAMESPACED, NetworkPolicies, Never;
        AdminNetworkPolicy: ADMIN_1, "adminnetworkpolicies", CLUSTER, NetworkPolicies, Never;
        BaselineAdminNetworkPolicy: ADMIN_1, "baselineadminnetworkpolicies", CLUSTER, NetworkPolicies, Never;
        ClusterNetworkPolicy: ADMIN_2, "clusternetworkpolicies", CLUSTER, NetworkPolicies, Never;
    }
    // These are never stored in the index.
    _ {
        ExportTest: OURS, "exporttests", NAMESPACED, Files, Never;
        EndpointSlice: DISCOVERY, "endpointslices", NAMESPACED, Endpoints, Never;
        WasmPlugin: ISTIO_EXTENSIONS, "wasmplugins", NAMESPACED, Owned, Never;
    }
}
