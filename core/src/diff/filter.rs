//! The ExportMesh's settings that change what the filter lets through while every rule stays.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Aspect, cited};
use crate::kinds::MeshSpec;
use crate::name::Name;

/// What the filter accepts under `open` and not under `shut`.
pub(super) fn gains(shut: &MeshSpec, open: &MeshSpec) -> Vec<Access> {
    let mut whom = Vec::new();
    if shut.filter.is_some() && open.filter.is_none() {
        whom.push("the callers that only the filter keeps out".to_owned());
    }
    let [before, after] = [shut, open].map(trust_domains);
    if after.is_empty() && !before.is_empty() {
        whom.push("callers of any trust domain".to_owned());
    }
    for (domain, clusters) in &after {
        let (had, domain) = (before.get(domain), cited([domain]));
        if clusters.len() == 1 && had != Some(clusters) {
            whom.push(format!("trust domain {domain}, as cluster {}", cited(clusters)));
        } else if had.is_none() && !before.is_empty() {
            whom.push(format!("trust domain {domain}"));
        }
    }
    let [before, after] = [shut, open].map(networks);
    whom.extend(after.difference(&before).map(|(network, cluster)| {
        format!("network {}, as cluster {}", cited([network]), cited([cluster]))
    }));
    whom.iter().map(|who| Access::new(Aspect::Filter, who)).collect()
}

/// Each with the clusters that declare it. It tells a caller's cluster only where that is one.
fn trust_domains(mesh: &MeshSpec) -> BTreeMap<&Name, BTreeSet<&Name>> {
    let mut domains = BTreeMap::<_, BTreeSet<_>>::new();
    for cluster in &mesh.clusters {
        for domain in &cluster.trust_domains {
            domains.entry(&domain.0).or_default().insert(&cluster.name.0);
        }
    }
    domains
}

fn networks(mesh: &MeshSpec) -> BTreeSet<(String, &Name)> {
    let of_clusters = mesh.clusters.iter().flat_map(|cluster| {
        cluster.networks.iter().map(|network| (String::from(*network), &cluster.name.0))
    });
    of_clusters.collect()
}
