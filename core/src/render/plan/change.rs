//! The steps from a Service and its ServiceExports, as they stand, to their desired state.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::desired::DesiredState;
use crate::base::{display_variant_names, listed, printable, quoted};
use crate::model::{
    AWS_EXPORT_GROUP, AWS_FEDERATION, EXPORT_TO, MANAGED, MANAGED_BY, MANAGED_RECORD,
    ManagedMetadata, MarkerKey, ObjectHeader, Service, ServiceExport,
};
use crate::policy::{ExportReason, Resolution};

/// One write, on a Service or on the ServiceExport of its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The Service's namespace.
    pub namespace: Arc<str>,
    /// The Service's name.
    pub name: Arc<str>,
    /// What is to be written.
    #[serde(flatten)]
    pub action: Action,
    /// What that means for the Service.
    pub outcome: Outcome,
    /// What happens and why, on one line.
    pub message: String,
    /// Whether it may expose the Service to anyone new.
    #[serde(skip)]
    pub widens: bool,
}

/// A write. It touches nothing but what exportgate manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "action", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Create a managed ServiceExport.
    #[non_exhaustive]
    CreateExport {
        /// Its API group and version.
        api_version: String,
    },
    /// Delete a managed ServiceExport.
    #[non_exhaustive]
    DeleteExport {
        /// Its API group.
        group: &'static str,
    },
    /// Change the Service's managed label and annotations.
    PatchService(Patch),
}

/// A JSON merge patch of a Service's `metadata`. It names every managed key, changed or not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Patch {
    /// Each label with its value, or with none to remove it.
    pub labels: BTreeMap<&'static str, Option<String>>,
    /// Each annotation with its value, or with none to remove it.
    pub annotations: BTreeMap<&'static str, Option<String>>,
    /// Whether the owner has written one of the keys that exportgate writes elsewhere.
    #[serde(skip)]
    pub is_beside_owners_value: bool,
}

/// What a change means for a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub enum Outcome {
    /// Its endpoints now leave the cluster.
    Exported,
    /// exportgate no longer asks for that.
    Withdrawn,
    /// Other namespaces see it than before.
    VisibilityChanged,
    /// Nothing: its owner, or another object, took over from what exportgate wrote.
    Superseded,
}

display_variant_names!(Outcome);

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.action {
            Action::CreateExport { .. } => "create ServiceExport",
            Action::DeleteExport { .. } => "delete ServiceExport",
            Action::PatchService(_) => "patch Service",
        };
        write!(f, "{verb} {}/{}: {}", self.namespace, printable(&self.name), self.message)
    }
}

impl Change {
    pub(super) fn new(
        header: &ObjectHeader,
        action: Action,
        outcome: Outcome,
        message: &str,
    ) -> Self {
        Self {
            namespace: header.namespace().into(),
            name: header.name().clone(),
            widens: matches!(action, Action::CreateExport { .. }),
            action,
            outcome,
            message: printable(message).into_owned(),
        }
    }

    /// Deletes the managed ones of ServiceExports that have no Service.
    pub(crate) fn for_orphans(exports: &[Arc<ServiceExport>]) -> impl Iterator<Item = Self> {
        exports.iter().filter(|export| export.is_managed).map(|export| {
            let action = Action::DeleteExport { group: export.header.id.group };
            Self::new(
                &export.header,
                action,
                Outcome::Withdrawn,
                "withdrawn, since it has no Service",
            )
        })
    }

    /// An owner can fill a Service's annotations up, so that the API server refuses one more. So a
    /// patch that withdraws a marker and writes an annotation comes after one for the marker alone.
    pub(super) fn label_first(self, service: &Service) -> impl Iterator<Item = Self> + use<> {
        let alone = match (&self.action, self.outcome) {
            (Action::PatchService(Patch { annotations, .. }), Outcome::Withdrawn)
                if annotations
                    .get(EXPORT_TO)
                    .is_some_and(|new| new.as_deref() != service.managed.export_to.as_deref()) =>
            {
                let rest = ManagedMetadata { markers: BTreeMap::new(), ..service.managed.clone() };
                let action = Action::PatchService(Patch::between(service, &rest));
                let why = self.message.split("; ").next().unwrap_or_default();
                Some(Self::new(&service.header, action, Outcome::Withdrawn, why))
            }
            _ => None,
        };
        alone.into_iter().chain([self])
    }

    /// The ServiceExport that this change creates, if it creates one. With the `uid` of the
    /// Service, it is owned by that Service and goes when it goes.
    pub fn export_manifest(&self, service_uid: Option<&str>) -> Option<Value> {
        let Action::CreateExport { api_version } = &self.action else { return None };
        let Self { namespace, name, .. } = self;
        let labels = json!({MANAGED_BY.0: MANAGED_BY.1});
        let mut metadata = json!({"name": name, "namespace": namespace, "labels": labels, "annotations": {MANAGED: MANAGED_RECORD}});
        if api_version.starts_with(AWS_EXPORT_GROUP) {
            let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
            annotations.insert(AWS_FEDERATION.0.into(), AWS_FEDERATION.1.into());
        }
        if let Some(uid) = service_uid {
            let owner = json!([{"apiVersion": "v1", "kind": "Service", "name": name, "uid": uid}]);
            metadata.as_object_mut()?.insert("ownerReferences".into(), owner);
        }
        Some(json!({"apiVersion": api_version, "kind": "ServiceExport", "metadata": metadata}))
    }
}

impl<'a> DesiredState<'a> {
    /// The changes in an order that may be broken off anywhere: a Service is narrowed before it is
    /// exported, withdrawn before it is widened, and never without an export that it is to keep.
    pub(crate) fn changes(
        &self,
        resolution: &Resolution<'a>,
        exports: &[Arc<ServiceExport>],
    ) -> Vec<Change> {
        let header = &resolution.service.header;
        let is_wanted = |export: &ServiceExport| {
            let group = self.export.and_then(|api_version| api_version.split('/').next());
            group == Some(export.header.id.group)
        };
        let managed = || exports.iter().filter(|export| export.is_managed);
        let deletions = managed().filter(|export| !is_wanted(export)).map(|export| {
            let (outcome, message) = self.why_deleted(resolution);
            Change::new(
                header,
                Action::DeleteExport { group: export.header.id.group },
                outcome,
                &message,
            )
        });
        let patch = self.patch(resolution);
        let Some(api_version) = self.export else { return deletions.chain(patch).collect() };
        let creation = (!managed().any(|export| is_wanted(export))).then(|| {
            let action = Action::CreateExport { api_version: api_version.to_owned() };
            Change::new(header, action, Outcome::Exported, &exported(resolution))
        });
        patch.into_iter().chain(creation).chain(deletions).collect()
    }

    fn why_deleted(&self, resolution: &Resolution<'a>) -> (Outcome, String) {
        match self.export {
            Some(api_version) => {
                (Outcome::Superseded, format!("replaced by one of `{api_version}`"))
            }
            None => why_dropped(resolution, "a managed ServiceExport"),
        }
    }

    fn patch(&self, resolution: &Resolution<'a>) -> Option<Change> {
        let service = resolution.service;
        let (now, then) = (&service.managed, &self.managed);
        if now == then && !service.has_stale_record {
            return None;
        }
        let is_marked = then.markers.iter().any(|(key, value)| now.markers.get(key) != Some(value));
        let dropped = now.markers.keys().find(|key| !then.markers.contains_key(key));
        let of_label = (is_marked.then(|| (Outcome::Exported, exported(resolution))))
            .or_else(|| Some(why_dropped(resolution, &format!("the managed {}", dropped?))));
        let of_annotation = (now.export_to != then.export_to)
            .then(|| (Outcome::VisibilityChanged, visibility(resolution, then)));
        let (outcome, message) = (of_label.into_iter().chain(of_annotation))
            .reduce(|(outcome, first), (_, second)| (outcome, format!("{first}; {second}")))
            .unwrap_or_else(|| (Outcome::Superseded, "its owner took a managed value over".into()));
        let action = Action::PatchService(Patch::between(service, then));
        let change = Change::new(&service.header, action, outcome, &message);
        Some(Change { widens: self.widens(resolution), ..change })
    }
}

impl Patch {
    pub(super) fn between(service: &Service, desired: &ManagedMetadata) -> Self {
        let now = &service.managed;
        let (mut labels, mut annotations) = (BTreeMap::new(), BTreeMap::new());
        for key in now.markers.keys().chain(desired.markers.keys()) {
            let entries = if key.is_label() { &mut labels } else { &mut annotations };
            entries.insert(key.name(), desired.markers.get(key).map(ToString::to_string));
        }
        if now.export_to.is_some() || desired.export_to.is_some() {
            annotations.insert(EXPORT_TO, desired.export_to.as_deref().map(String::from));
        }
        annotations.insert(MANAGED, desired.record());
        let is_beside_owners_value = service.inline.export_to.is_some()
            || MarkerKey::MANAGED.into_iter().any(|key| service.owners_marker(key).is_some());
        Self { labels, annotations, is_beside_owners_value }
    }

    /// Whether it only sets values.
    pub fn removes_nothing(&self) -> bool {
        self.labels.values().chain(self.annotations.values()).all(Option::is_some)
    }
}

fn exported(resolution: &Resolution<'_>) -> String {
    format!("exported, since {}", resolution.why_exported_or_not())
}

/// Why `what`, by which exportgate asked for the export, has to go.
fn why_dropped(resolution: &Resolution<'_>, what: &str) -> (Outcome, String) {
    match (resolution.reason, resolution.request) {
        (ExportReason::Auto | ExportReason::Requested, Some(_)) => (
            Outcome::Superseded,
            format!("its owner requests the export, so it needs {what} no more"),
        ),
        (ExportReason::Auto, None) => {
            (Outcome::Superseded, format!("the cluster's profile has no use for {what}"))
        }
        _ => (Outcome::Withdrawn, format!("withdrawn, since {}", resolution.why_exported_or_not())),
    }
}

fn visibility(resolution: &Resolution<'_>, desired: &ManagedMetadata) -> String {
    let Some(whom) = desired.export_to.as_deref().map(in_words) else {
        return "visible as the mesh's default says".to_owned();
    };
    let setter = resolution
        .export_to
        .winner()
        .object()
        .map(|_| format!(", by {}", resolution.export_to.winner().setter.describe()));
    let limits =
        resolution.enforcing().filter(|guardrail| guardrail.limits.inherited.export_to.is_some());
    let limits = limits.map(|rule| format!(", within guardrail {}", quoted(rule.header.name())));
    [format!("visible to {whom}")].into_iter().chain(setter).chain(limits).collect()
}

/// The namespaces that a managed annotation names.
pub(super) fn in_words(export_to: &str) -> String {
    match export_to {
        "*" => "every namespace".to_owned(),
        "~" => "no namespace".to_owned(),
        names => listed(names.split(',')),
    }
}
