//! The namespaces, or the whole cluster, in which nothing is widened, because something that the
//! plan depends on is invalid or may be out of date.
//!
//! To plan without a broken guardrail could export what it forbids, and to plan without a broken
//! policy could withdraw what it grants. So such a scope stays as it is, but for what the valid
//! guardrails take away.

use std::collections::BTreeMap;

use crate::base::{Name, listed};
use crate::index::{LiveCluster, Rules};
use crate::model::{ExportTo, Invalid, Kind, ObjectId};

/// It names no policy, so that no status changes when one of many is deleted.
const OVER_BUDGET: &str = "the namespace's policies are over its budget";

/// Each with its cause, in words.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suspensions<'a> {
    pub cluster: Option<String>,
    namespaces: BTreeMap<Name, String>,
    /// Whether the profile and the ExportMesh's settings may be other than they seem.
    pub is_setup_unknown: bool,
    /// Whether a Service may have a ServiceExport that is not in the index.
    pub may_miss_requests: bool,
    /// Istio's default for Services, or else the last that was known, if any.
    pub default_export_to: Option<&'a ExportTo>,
    /// Whether the MeshConfig that the ExportMesh names is not there. If it was deleted, istiod has
    /// gone back to `*`. If its name is misspelt, istiod has not.
    pub is_mesh_config_missing: bool,
    /// The gateway's namespace, even where the ExportMesh that names it is invalid.
    pub gateway_namespace: Option<&'a Name>,
    live: Option<&'a LiveCluster>,
}

impl<'a> Suspensions<'a> {
    pub(crate) fn of(live: &'a LiveCluster) -> Self {
        let (cluster, rules) = (&live.index, live.index.rules());
        let behind = (!live.behind.is_empty()).then(|| {
            format!("the watch of {} is behind", listed(live.behind.iter().map(|it| it.plural)))
        });
        let lacking = cluster.why_suspended();
        // A filter that is made anew has only the Services in the index.
        let setup =
            [Kind::ExportMesh, Kind::ConfigMap, Kind::MutatingWebhookConfiguration, Kind::Service];
        let mut suspensions = Self {
            is_setup_unknown: lacking.is_some()
                || rules.has_invalid_setup()
                || setup.into_iter().any(|kind| live.is_behind(kind)),
            cluster: behind.or(lacking),
            is_mesh_config_missing: rules.missing_mesh_config().is_some()
                && !live.is_behind(Kind::ConfigMap),
            namespaces: BTreeMap::new(),
            may_miss_requests: live.is_behind(Kind::ServiceExport),
            default_export_to: live.default_export_to().or(live.last_default_export_to.as_ref()),
            gateway_namespace: rules.gateway_namespace().or_else(|| gateway_of_invalid_mesh(rules)),
            live: Some(live),
        };
        for Invalid { header, .. } in cluster.invalid() {
            let cause = || format!("{} is invalid", header.id);
            let cause = || {
                if live.spending.is_left_out(&header.id) { OVER_BUDGET.to_owned() } else { cause() }
            };
            let scope = match header.id.kind {
                Kind::Service | Kind::ServiceExport | Kind::Namespace => Some(header.id.home()),
                kind if kind.is_rule() => rules.scope_of(&header.id),
                _ => continue,
            };
            match scope {
                Some(name) => suspensions.namespaces.entry(name.clone()).or_insert_with(cause),
                None => suspensions.cluster.get_or_insert_with(cause),
            };
        }
        suspensions
    }

    /// Adds a namespace, or else the cluster, whose objects may be out of date.
    pub(crate) fn add(&mut self, namespace: Option<&str>) {
        let cause = || "the API server has not confirmed that its rules are current".to_owned();
        self.is_setup_unknown |= namespace.is_none();
        match namespace {
            Some(name) => self.namespaces.entry(name.into()).or_insert_with(cause),
            None => self.cluster.get_or_insert_with(cause),
        };
    }

    /// Why nothing is to be widened in a namespace, if that is so.
    pub(crate) fn on(&self, namespace: &str) -> Option<&str> {
        self.cluster.as_ref().or(self.namespaces.get(namespace)).map(String::as_str)
    }

    /// Whether nothing is to be widened in a namespace. In a live cluster, a Namespace that is
    /// missing is on its way and may have a marker, which is not worth telling of.
    pub(crate) fn covers(&self, namespace: &str) -> bool {
        self.on(namespace).is_some()
            || self.live.is_some_and(|it| it.index.in_namespace(namespace).namespace.is_none())
    }

    /// Why a policy is not followed, if it is over the budget. Such a policy may be a megabyte large,
    /// so its status keeps this cause whatever else is suspended, and is written only once.
    pub(crate) fn of_left_out(&self, policy: &ObjectId) -> Option<&'static str> {
        self.live?.spending.is_left_out(policy).then_some(OVER_BUDGET)
    }

    /// The cause for the cluster, or else for some namespace.
    pub(crate) fn any(&self) -> Option<&str> {
        self.cluster.as_ref().or(self.namespaces.values().next()).map(String::as_str)
    }

    pub(crate) fn causes(&self) -> impl Iterator<Item = String> {
        let of_cluster = self.cluster.iter().map(|cause| format!("the cluster, since {cause}"));
        let of_namespaces = (self.namespaces.iter())
            .map(|(namespace, cause)| format!("namespace `{namespace}`, since {cause}"));
        of_cluster.chain(of_namespaces)
    }
}

fn gateway_of_invalid_mesh(rules: &Rules) -> Option<&Name> {
    let own = rules.readable_part_of_mesh()?.declared(&rules.cluster)?;
    Some(&own.gateway.as_ref()?.namespace.as_ref()?.0)
}
