//! The questions that can be put to a [`LiveCluster`]. Each only delegates.

use super::Request;
use crate::base::Error;
use crate::index::LiveCluster;
use crate::model::{KindInfo, Options};
use crate::render;
use crate::render::plan::{OwnedKind, Planner};
use crate::render::registry::Registry;

impl LiveCluster {
    /// The request that gives an engine this cluster's rules.
    pub fn rules(&self) -> Request {
        let rules = self.index.rule_ids().filter_map(|id| self.manifests.get(id));
        Request::Rules {
            cluster: self.index.name.to_string(),
            options: Options::clone(&self.index.options),
            objects: rules.cloned().collect(),
        }
    }

    /// Plans for the cluster as it is now.
    pub fn planner(&self) -> Planner<'_> {
        Planner::new(&self.index)
    }

    /// What the objects of an owned kind depend on. None if the ExportMesh asks for none.
    pub fn owned(&self, kind: &KindInfo) -> Option<OwnedKind<'_>> {
        render::plan::owned(self.index.rules(), kind)
    }

    /// The registry, if there is one. It is an error while a rule for the whole cluster is invalid.
    pub fn registry(&self) -> Result<Option<Registry<'_>>, Error> {
        Registry::of(&self.index, true)
    }
}

impl KindInfo {
    /// Whether [`Planner::desired`] reads this `spec` of an owned object, which must then be kept.
    pub fn plans_from(&self, spec: &serde_json::Value) -> bool {
        render::plan::plans_from(self, spec)
    }
}
