//! What only some commands list of a live cluster: its endpoints, network policies and Pods.

use kube::api::DynamicObject;
use serde_json::Value;

use super::resource::Resource;

const ADMIN_GROUP: &str = "policy.networking.k8s.io";

pub(super) const PODS: Resource = Resource::core("Pod", "pods");

pub(super) const ENDPOINT_SLICES: Resource =
    Resource::theirs("discovery.k8s.io", "EndpointSlice", "endpointslices");

const ALL: [Resource; 6] = [
    ENDPOINT_SLICES,
    Resource::theirs("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
    Resource::theirs(ADMIN_GROUP, "AdminNetworkPolicy", "adminnetworkpolicies"),
    Resource::theirs(ADMIN_GROUP, "BaselineAdminNetworkPolicy", "baselineadminnetworkpolicies"),
    Resource::theirs(ADMIN_GROUP, "ClusterNetworkPolicy", "clusternetworkpolicies"),
    PODS,
];

/// How much a command needs to know of the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NetworkNeed {
    Nothing,
    /// Which Services have EndpointSlices. Each of the following includes this.
    Endpoints,
    Policies,
    PoliciesAndPods,
}

impl NetworkNeed {
    pub(super) fn resources(self) -> Vec<Resource> {
        let least = |resource| match resource {
            ENDPOINT_SLICES => Self::Endpoints,
            PODS => Self::PoliciesAndPods,
            _ => Self::Policies,
        };
        ALL.into_iter().filter(|resource| self >= least(*resource)).collect()
    }
}

/// Cuts a Pod down to what is read. The rest is most of its bytes, and may hold secrets.
pub(super) fn shed_pod(pod: &mut DynamicObject) {
    let keep = |value: Option<&mut Value>, keys: &[&str]| {
        if let Some(fields) = value.and_then(Value::as_object_mut) {
            fields.retain(|key, _| keys.contains(&key.as_str()));
        }
    };
    pod.metadata.annotations = None;
    keep(pod.data.get_mut("status"), &["phase", "podIP", "podIPs"]);
    let spec = ["serviceAccountName", "nodeName", "hostNetwork", "containers", "initContainers"];
    keep(pod.data.get_mut("spec"), &spec);
    for path in ["/spec/containers", "/spec/initContainers"] {
        for container in
            pod.data.pointer_mut(path).and_then(Value::as_array_mut).into_iter().flatten()
        {
            keep(Some(container), &["name", "ports", "restartPolicy"]);
        }
    }
}
