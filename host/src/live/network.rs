//! What network policy needs of a live cluster, which only some commands list.

use kube::api::DynamicObject;
use serde_json::Value;

use super::resource::Resource;

const ADMIN_GROUP: &str = "policy.networking.k8s.io";

pub(super) const PODS: Resource = Resource::core("Pod", "pods");

const ALL: [Resource; 5] = [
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
    Policies,
    PoliciesAndPods,
}

impl NetworkNeed {
    pub(super) fn resources(self) -> Vec<Resource> {
        let least =
            |resource| if resource == PODS { Self::PoliciesAndPods } else { Self::Policies };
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
