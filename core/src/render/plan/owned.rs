//! The kinds whose objects the controller creates, updates and deletes, a namespace at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::{Failure, Planner};
use crate::base::Error;
use crate::dataplane::Config;
use crate::index::Rules;
use crate::model::{Kind, KindInfo};
use crate::render::filter::{LivePlugins, Running};

/// What the desired objects of an owned kind depend on, beside the rules and their own namespace.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OwnedKind<'a> {
    /// The namespace whose objects depend on every Service of the cluster.
    pub mesh_namespace: Option<&'a str>,
    /// Whether they depend on the Nodes.
    pub reads_nodes: bool,
}

/// None if the ExportMesh asks for no objects of this kind.
pub(crate) fn owned<'a>(rules: &'a Rules, kind: &KindInfo) -> Option<OwnedKind<'a>> {
    let mesh_namespace = Some(&**rules.east_west_namespace());
    (kind == Kind::WasmPlugin.info() && rules.spec().filter.is_some())
        .then_some(OwnedKind { mesh_namespace, reads_nodes: true })
}

/// Whether an object of this name can be one that the controller has made.
pub(crate) fn plans_from(kind: &KindInfo, name: &str) -> bool {
    kind == Kind::WasmPlugin.info() && name.starts_with("exportgate-")
}

/// The objects of an owned kind that belong in one namespace.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Desired {
    /// Their manifests. One that is to stay as it is may have only its name.
    pub objects: Vec<Value>,
    /// Unless they widen nothing: the namespaces whose objects must be current before these are
    /// written, beside the rules for the whole cluster.
    pub widens_in: Option<BTreeSet<Arc<str>>>,
    /// Where they fall short of the decisions.
    pub failures: Vec<Failure>,
}

impl Planner<'_> {
    /// The objects of an owned kind that belong in one namespace, or none if it is to stay as it
    /// is. `running` has the name and the `spec`, as JSON, of each there that the kind
    /// [plans from](KindInfo::plans_from).
    pub fn desired(
        &self,
        kind: &KindInfo,
        namespace: &str,
        running: &[(&str, &str)],
    ) -> Option<Desired> {
        if kind != Kind::WasmPlugin.info() || self.shares_wasm_plugins() {
            return None;
        }
        let running: Vec<_> = running.iter().map(|(name, spec)| Running::new(name, spec)).collect();
        let made = LivePlugins::new(self.cluster, &self.suspensions, namespace).desired(&running);
        let failures = made.shortfalls.into_iter().map(|(namespace, cause)| {
            Failure::new(namespace.as_deref(), None, "PluginFailed", cause)
        });
        Some(Desired {
            objects: made.objects,
            widens_in: made.widens_in,
            failures: failures.collect(),
        })
    }

    /// The WasmPlugins that belong in one namespace, or none if it is in the scope of an invalid
    /// object. [`desired`](Self::desired) also narrows those.
    ///
    /// They depend on the rules, that namespace's Services, and the labels of namespaces and Nodes.
    /// Those of [the gateway's namespace](crate::LiveCluster::east_west_namespace) depend on every
    /// Service. For one in the scope of an invalid object, they keep what valid guardrails leave of
    /// `at_gateway`, the configuration that the gateway has now.
    pub fn wasm_plugins(
        &self,
        namespace: &str,
        at_gateway: Option<&Config>,
    ) -> Result<Option<Vec<Value>>, Error> {
        if self.suspensions.covers(namespace) || self.shares_wasm_plugins() {
            return Ok(None);
        }
        let running = Vec::from_iter(at_gateway.map(Running::of_gateway));
        let made = LivePlugins::new(self.cluster, &self.suspensions, namespace).anew(&running)?;
        Ok(Some(made.objects))
    }
}
