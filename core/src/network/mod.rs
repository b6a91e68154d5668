//! Network policy: may this packet leave that pod, and may it enter this one?
//!
//! ```text
//! four kinds → Policy ┐
//!                     ├→ judge → Ruling
//! Pods, Nodes → Flow ─┘
//! ```
//!
//! AdminNetworkPolicy, BaselineAdminNetworkPolicy, ClusterNetworkPolicy and NetworkPolicy are read
//! into one [`Policy`]. A [`Flow`](party::Flow) is what one end's policies can see of a connection.
//! Whatever the input does not tell is unknown, and a flow passes only if it would whatever the
//! truth is.
//!
//! This module reads the cluster's index, and no export decision reads this module.

mod atlas;
mod call;
mod check;
mod compare;
mod egress;
mod judge;
mod lookup;
mod party;
mod peer;
mod pod;
mod policy;
mod port;
mod read;
mod recognize;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use call::{CallStep, EndpointVerdict, HostName, PodReach, Stage};
pub(crate) use check::check;
pub(crate) use compare::may_admit_more;
pub(crate) use egress::{Egress, EgressGuard};
pub(crate) use pod::Pod;
pub(crate) use policy::Policy;
pub use policy::Tier;
pub use port::Transport;
pub(crate) use recognize::{concerns_network, recognize};

use crate::name::Name;
use crate::object::ObjectId;

/// One cluster's Pods and network policies. They stand apart from its other objects, so that they
/// make no namespace known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    /// By namespace, and then by name.
    pods: BTreeMap<Name, BTreeMap<Name, Arc<Pod>>>,
    /// In the order in which they are tried.
    policies: Vec<Arc<Policy>>,
}

impl Index {
    pub(crate) fn add_pod(&mut self, pod: Arc<Pod>) {
        let id = &pod.head.id;
        let namespace = self.pods.entry(id.namespace.clone().unwrap_or_default()).or_default();
        namespace.insert(id.name.clone(), pod);
    }

    pub(crate) fn add_policy(&mut self, policy: Arc<Policy>) {
        let earlier =
            |other: &Arc<Policy>| (other.rank, &other.head.id) < (policy.rank, &policy.head.id);
        self.policies.insert(self.policies.partition_point(earlier), policy);
    }

    pub(crate) fn by_id(&self) -> BTreeMap<&ObjectId, &Policy> {
        self.policies.iter().map(|policy| (&policy.head.id, &**policy)).collect()
    }

    fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        self.pods.get(namespace)?.get(name).map(|pod| &**pod)
    }

    fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &Pod> {
        self.pods.get(namespace).into_iter().flat_map(BTreeMap::values).map(|pod| &**pod)
    }

    fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().flat_map(BTreeMap::values).map(|pod| &**pod)
    }
}
