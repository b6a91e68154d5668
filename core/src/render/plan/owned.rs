//! The kinds whose objects the controller creates, updates and deletes, a namespace at a time.

use serde_json::Value;

use super::Planner;
use crate::base::Error;
use crate::dataplane::Config;
use crate::index::Rules;
use crate::model::{Kind, KindInfo};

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

pub(crate) fn plans_from(kind: &KindInfo, spec: &Value) -> bool {
    kind == Kind::WasmPlugin.info()
        && spec.pointer("/pluginConfig/role").is_some_and(|it| it == "passthrough")
}

impl Planner<'_> {
    /// The objects of an owned kind that belong in one namespace, or none if it is to stay as it
    /// is. `running` has the JSON of each `spec` there that the kind [plans from](KindInfo::plans_from).
    pub fn desired(
        &self,
        kind: &KindInfo,
        namespace: &str,
        running: &[&str],
    ) -> Result<Option<Vec<Value>>, Error> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            plugin_config: Config,
        }
        if kind != Kind::WasmPlugin.info() {
            return Err(Error::new(format!("exportgate owns no {}", kind.name)));
        }
        let at_gateway = running.iter().find_map(|spec| serde_json::from_str::<Spec>(spec).ok());
        self.wasm_plugins(namespace, at_gateway.as_ref().map(|spec| &spec.plugin_config))
    }
}
