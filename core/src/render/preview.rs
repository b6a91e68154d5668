//! What the controller would set up for other clusters, in short: the export gateway and the registries' entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::registry::{Addresses, registries};
use crate::base::{Error, Name};
use crate::index::{Cluster, Fleet};

/// What one cluster offers to others besides its mesh.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Preview {
    cluster: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<GatewayPreview>,
    /// No host name is resolved, so a load balancer that has only one gets no endpoint here.
    entries: Vec<RegistryEntry>,
    /// What is exported and yet left out of a registry, and why.
    notes: Vec<String>,
}

/// The Service of an export gateway.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct GatewayPreview {
    namespace: String,
    r#type: String,
    annotations: BTreeMap<String, String>,
    /// Their names.
    ports: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RegistryEntry {
    registry: String,
    key: String,
    value: String,
}

/// One for each cluster that has a gateway or a registry.
pub(crate) fn previews(fleet: &Fleet) -> Result<Vec<Preview>, Error> {
    let mut previews = Vec::new();
    for cluster in fleet.valid_clusters(None)? {
        let (gateway, mut entries, mut notes) = (gateway(cluster), Vec::new(), Vec::new());
        let has_registry = cluster.rules().spec().registry.is_some();
        let all = has_registry.then(|| registries(fleet, Some(&cluster.name))).transpose()?;
        for listing in all.iter().flatten().map(|registry| registry.listing(&Addresses::new())) {
            entries.extend(listing.entries.into_iter().map(|entry| RegistryEntry {
                registry: entry.registry.to_string(),
                key: entry.key,
                value: entry.value,
            }));
            notes.extend(listing.notes);
        }
        if has_registry || gateway.is_some() {
            previews.push(Preview { cluster: cluster.name.clone(), gateway, entries, notes });
        }
    }
    Ok(previews)
}

fn gateway(cluster: &Cluster) -> Option<GatewayPreview> {
    let spec = cluster.rules().gateway()?;
    let service = spec.service(spec.home(), cluster.rules().load_balancer_provider());
    let annotations = service.pointer("/metadata/annotations");
    Some(GatewayPreview {
        namespace: spec.home().to_owned(),
        r#type: service.pointer("/spec/type")?.as_str()?.to_owned(),
        annotations: annotations
            .and_then(|it| Deserialize::deserialize(it).ok())
            .unwrap_or_default(),
        ports: spec.ports().into_iter().map(|(name, _)| name.to_string()).collect(),
    })
}
