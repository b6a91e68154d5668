//! The part of a cluster's index that only network policy reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::Name;
use crate::model::network::{Pod, Policy};
use crate::model::{Kind, ObjectId};

/// One cluster's Pods and network policies. They stand apart from its other objects, so that they
/// make no namespace known.
#[derive(Clone, Debug, Default)]
pub(crate) struct NetworkIndex {
    /// By namespace, and then by name.
    pods: BTreeMap<Name, BTreeMap<Name, Arc<Pod>>>,
    /// In the order in which they are tried.
    pub policies: Vec<Arc<Policy>>,
}

impl NetworkIndex {
    pub(crate) fn add_pod(&mut self, pod: Arc<Pod>) {
        let id = &pod.header.id;
        let namespace = self.pods.entry(id.namespace.clone().unwrap_or_default()).or_default();
        namespace.insert(id.name.clone(), pod);
    }

    pub(crate) fn add_policy(&mut self, policy: Arc<Policy>) {
        let earlier =
            |other: &Arc<Policy>| (other.rank, &other.header.id) < (policy.rank, &policy.header.id);
        self.policies.insert(self.policies.partition_point(earlier), policy);
    }

    pub(crate) fn remove(&mut self, id: &ObjectId) {
        if id.kind != Kind::Pod {
            self.policies.retain(|policy| policy.header.id != *id);
        } else if let Some(pods) = id.namespace.as_ref().and_then(|name| self.pods.get_mut(name)) {
            pods.remove(&id.name);
        }
    }

    pub(crate) fn by_id(&self) -> BTreeMap<&ObjectId, &Policy> {
        self.policies.iter().map(|policy| (&policy.header.id, &**policy)).collect()
    }

    pub(crate) fn pod(&self, namespace: &str, name: &str) -> Option<&Arc<Pod>> {
        self.pods.get(namespace)?.get(name)
    }

    pub(crate) fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &Pod> {
        self.pods.get(namespace).into_iter().flat_map(BTreeMap::values).map(|pod| &**pod)
    }

    pub(crate) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().flat_map(BTreeMap::values).map(|pod| &**pod)
    }
}
