//! Settings that come from outside the manifests.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Name, NamespaceName, Time};
use crate::model::Profile;

/// Settings that come from outside the manifests.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Options {
    /// The namespace of objects that have none. The default is `default`.
    pub namespace: Option<String>,
    /// Overrides the ExportMesh's `profile`.
    pub profile: Option<Profile>,
    /// Overrides the ExportMesh's `rootNamespace`.
    pub root_namespace: Option<String>,
    /// Read Pods too. Calls from pods and the filter's role `egress` need them, and other calls use them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pods: bool,
    /// What time it is. Without it, every exception that has an `until` has lapsed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Time>,
}

impl Options {
    pub(crate) fn default_namespace(&self) -> Name {
        self.namespace.as_deref().unwrap_or("default").into()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        for name in self.namespace.iter().chain(&self.root_namespace) {
            NamespaceName::try_from(name.clone()).map_err(Error::new)?;
        }
        Ok(())
    }
}
