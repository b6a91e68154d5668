//! The role `egress`, which knows no Services' gates, and only network policy.

use super::proxy::Facts;
use super::served::Ruling;
use super::table::Table;
use super::{Config, Options, Protocol, Role, UnknownCluster};
use crate::cluster::Cluster;
use crate::network::EgressGuard;
use crate::{Error, Fleet, ReachReason};

impl Fleet {
    pub(super) fn egress_config(
        &self,
        cluster: &Cluster,
        role: Role,
        options: &Options,
    ) -> Result<Config, Error> {
        let (Role::Egress, Some(pod)) = (role, &options.pod) else {
            return Err(Error::new("the role `egress` needs `--pod`, and no other role takes it"));
        };
        if !options.services.is_empty()
            || options.unknown_cluster.is_some()
            || options.trust_peer_metadata
        {
            return Err(Error::new(
                "the role `egress` has no Services and no callers to tell apart",
            )
            .with_help("leave out `--service`, `--unknown-cluster` and `--trust-peer-metadata`"));
        }
        let options = &Options { unknown_cluster: Some(UnknownCluster::Remote), ..options.clone() };
        let config = Table::new(cluster, self.clusters.keys(), role, options).of([].into_iter())?;
        Ok(Config { egress: Some(self.egress(cluster, pod)?), ..config })
    }
}

/// Takes the rules out of a configuration, if its role is `egress`.
pub(super) fn guard(config: &mut Config) -> Result<Option<EgressGuard>, Error> {
    if (config.role == Role::Egress) != config.egress.is_some() {
        return Err(Error::new(
            "the role `egress` needs the field `egress`, and no other role has it",
        ));
    }
    Ok(config.egress.take().map(EgressGuard::new))
}

pub(super) fn judge<'a>(
    guard: &'a EgressGuard,
    facts: &Facts<'_>,
    protocol: Protocol,
) -> Ruling<'a> {
    match guard.judge(facts.destination(), || facts.host(protocol)) {
        Ok(()) => (ReachReason::Allowed, None),
        Err(rule) => (ReachReason::NetworkPolicy, Some(rule)),
    }
}
