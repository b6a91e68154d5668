//! The answers of `decide`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::Error;
use crate::index::{Cluster, Directory, Fleet};
use crate::model::{Consumers, Mode, ObjectHeader, Profile};
use crate::policy::{Candidate, ExportReason, Level, Resolution, Resolver};

/// Narrows [`Fleet::decide`](crate::Fleet::decide) to some Services. The default takes all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Selection {
    /// Only those of this cluster.
    pub cluster: Option<String>,
    /// Only those of this namespace.
    pub namespace: Option<String>,
    /// Only those that are exported.
    pub exported: bool,
}

/// What policy prescribes for the Services of a fleet.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Decisions {
    /// Sorted by name.
    pub clusters: Vec<ClusterSettings>,
    /// Sorted by cluster, namespace and name.
    pub services: Vec<Decision>,
}

/// The settings under which a cluster's Services were decided.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ClusterSettings {
    /// The cluster's name.
    pub name: Arc<str>,
    /// The system that acts on its decisions.
    pub profile: Profile,
    /// Why it is that profile, in words.
    pub profile_reason: String,
    /// The namespace whose policies cover the mesh.
    pub root_namespace: Arc<str>,
}

/// What policy prescribes for one Service in one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Decision {
    /// The Service's cluster.
    pub cluster: Arc<str>,
    /// The Service's namespace.
    pub namespace: Arc<str>,
    /// The Service's name.
    pub name: Arc<str>,
    /// The effective mode: what it inherited, cut by the guardrails.
    pub export: Mode,
    /// Whether its endpoints leave the cluster.
    pub exported: bool,
    /// Why they do, or do not.
    pub reason: ExportReason,
    /// The namespaces that see it: `["*"]`, `["~"]` or sorted names.
    pub export_to: Arc<[Arc<str>]>,
    /// Whether `consumers`, inherited or a guardrail's, keep any caller out.
    pub consumers_restricted: bool,
    /// Where each field was inherited from.
    pub decided_by: DecidedBy,
    /// The names of the guardrails that narrowed it.
    pub limited_by: Vec<Arc<str>>,
}

/// Where each field of a decision was inherited from.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DecidedBy {
    /// Of `export`.
    pub export: Origin,
    /// Of `exportTo`.
    pub export_to: Origin,
    /// Of `consumers`.
    pub consumers: Origin,
}

/// The level and the object that set a value. A default has no object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin {
    /// Where in the hierarchy it was set.
    pub level: Level,
    /// The object's kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Arc<str>>,
    /// The object's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Arc<str>>,
    /// The object's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
}

impl<T> From<&Candidate<'_, T>> for Origin {
    fn from(candidate: &Candidate<'_, T>) -> Self {
        Self::new(candidate.level, candidate.object())
    }
}

impl Origin {
    pub(crate) fn new(level: Level, object: Option<&ObjectHeader>) -> Self {
        let id = object.map(|header| &header.id);
        Self {
            level,
            kind: id.map(|id| id.kind.to_string().into()),
            namespace: id.and_then(|id| id.namespace.clone()),
            name: id.map(|id| id.name.clone()),
        }
    }
}

impl Decision {
    pub(crate) fn new<'a>(
        cluster: &Cluster,
        resolution: &Resolution<'a>,
        directory: &Directory<'a>,
    ) -> Self {
        let header = &resolution.service.header;
        let narrowing = resolution.enforcing().filter(|guardrail| {
            resolution.limits(guardrail, directory).any(|limit| limit.loss.is_some())
        });
        let mut limited_by: Vec<_> = narrowing.map(|it| it.header.name().clone()).collect();
        limited_by.dedup();
        Self {
            cluster: cluster.name.clone(),
            namespace: header.id.namespace.clone().unwrap_or_default(),
            name: header.name().clone(),
            export: resolution.mode,
            exported: resolution.reason.is_exported(),
            reason: resolution.reason,
            export_to: directory.list(&resolution.export_to_lists(), header.namespace()),
            consumers_restricted: !resolution
                .access_policy()
                .consumer_lists()
                .all(Consumers::is_everyone),
            decided_by: DecidedBy {
                export: resolution.export.winner().into(),
                export_to: resolution.export_to.winner().into(),
                consumers: resolution.consumers.winner().into(),
            },
            limited_by,
        }
    }
}

pub(crate) fn decide(fleet: &Fleet, selection: &Selection) -> Result<Decisions, Error> {
    let clusters = fleet.valid_clusters(selection.cluster.as_deref())?;
    let mut services = Vec::new();
    for cluster in &clusters {
        decide_in(cluster, selection, &mut services);
    }
    Ok(Decisions { clusters: clusters.into_iter().map(cluster_settings).collect(), services })
}

pub(super) fn cluster_settings(cluster: &Cluster) -> ClusterSettings {
    let rules = cluster.rules();
    ClusterSettings {
        name: cluster.name.clone(),
        profile: rules.profile,
        profile_reason: rules.profile_reason.to_owned(),
        root_namespace: rules.root_namespace.clone(),
    }
}

fn decide_in(cluster: &Cluster, selection: &Selection, decisions: &mut Vec<Decision>) {
    let directory = Directory::new(cluster);
    let wanted = |name: &str| selection.namespace.as_ref().is_none_or(|only| only == name);
    for namespace in cluster.by_namespace.keys().filter(|name| wanted(name)) {
        let resolver = Resolver::new(cluster, namespace);
        let resolutions = resolver.resolve_all();
        let wanted = resolutions.filter(|each| !selection.exported || each.reason.is_exported());
        decisions.extend(wanted.map(|resolution| Decision::new(cluster, &resolution, &directory)));
    }
}
