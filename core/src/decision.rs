//! The answers of `decide`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::directory::Directory;
use crate::kinds::Profile;
use crate::object::Head;
use crate::resolve::{ExportReason, Level, Offer, Resolution, Resolver};
use crate::rule::{Consumers, Mode};

/// Narrows [`Fleet::decide`](crate::Fleet::decide) to some Services. The default takes all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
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

impl<T> From<&Offer<'_, T>> for Origin {
    fn from(offer: &Offer<'_, T>) -> Self {
        Self::new(offer.level, offer.object())
    }
}

impl Origin {
    pub(crate) fn new(level: Level, object: Option<&Head>) -> Self {
        let id = object.map(|head| &head.id);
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
        let head = &resolution.service.head;
        let narrowing = resolution.enforcing().filter(|guardrail| {
            resolution.limits(guardrail, directory).any(|limit| limit.loss.is_some())
        });
        Self {
            cluster: cluster.name.clone(),
            namespace: head.id.namespace.clone().unwrap_or_default(),
            name: head.name().clone(),
            export: resolution.mode,
            exported: resolution.reason.is_exported(),
            reason: resolution.reason,
            export_to: directory.list(&resolution.audiences(), head.namespace()),
            consumers_restricted: !resolution.gate().consumer_lists().all(Consumers::is_everyone),
            decided_by: DecidedBy {
                export: resolution.export.winner().into(),
                export_to: resolution.export_to.winner().into(),
                consumers: resolution.consumers.winner().into(),
            },
            limited_by: narrowing.map(|guardrail| guardrail.head.name().clone()).collect(),
        }
    }
}

impl Cluster {
    pub(crate) fn settings(&self) -> ClusterSettings {
        let rules = self.rules();
        ClusterSettings {
            name: self.name.clone(),
            profile: rules.profile,
            profile_reason: rules.profile_reason.to_owned(),
            root_namespace: rules.root_namespace.clone(),
        }
    }

    pub(crate) fn decide(&self, selection: &Selection, decisions: &mut Vec<Decision>) {
        let directory = Directory::new(self);
        let wanted = |name: &str| selection.namespace.as_ref().is_none_or(|only| only == name);
        for namespace in self.spaces.keys().filter(|name| wanted(name)) {
            let resolver = Resolver::new(self, namespace);
            let resolutions = resolver.resolve_all();
            let wanted =
                resolutions.filter(|each| !selection.exported || each.reason.is_exported());
            decisions.extend(wanted.map(|resolution| Decision::new(self, &resolution, &directory)));
        }
    }
}
