//! The resources that are watched, and the versions in which a cluster serves them.

use std::fmt;

use kube::Client;
use kube::api::{ApiResource, GroupVersionKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Resource {
    pub group: &'static str,
    pub kind: &'static str,
    plural: &'static str,
    /// None for another project's CRD, which a cluster may have in any version or not at all.
    version: Option<&'static str>,
}

pub(super) const OUR_GROUP: &str = "exportgate.io";
pub(super) const MESHES: Resource = Resource::ours("ExportMesh", "exportmeshes");
pub(super) const CONFIG_MAPS: Resource = Resource::core("ConfigMap", "configmaps");

pub(super) const CLUSTER_WIDE: [Resource; 8] = [
    MESHES,
    Resource::ours("ExportGuardrail", "exportguardrails"),
    Resource::ours("ServiceExportPolicy", "serviceexportpolicies"),
    Resource::core("Namespace", "namespaces"),
    Resource::core("Service", "services"),
    Resource::exports("multicluster.x-k8s.io"),
    Resource::exports("net.gke.io"),
    Resource::exports("networking.fleet.azure.com"),
];

impl Resource {
    const fn ours(kind: &'static str, plural: &'static str) -> Self {
        Self { group: OUR_GROUP, kind, plural, version: Some("v1alpha1") }
    }

    const fn core(kind: &'static str, plural: &'static str) -> Self {
        Self { group: "", kind, plural, version: Some("v1") }
    }

    const fn exports(group: &'static str) -> Self {
        Self { group, kind: "ServiceExport", plural: "serviceexports", version: None }
    }

    /// How the cluster serves the resource, if it does.
    pub(super) async fn discover(self, client: &Client) -> kube::Result<Option<ApiResource>> {
        if let Some(version) = self.version {
            return Ok(Some(self.in_version(version)));
        }
        // A group's versions come best first, but not each of them has each of its kinds.
        let groups = client.list_api_groups().await?.groups;
        for served in groups.iter().filter(|g| g.name == self.group).flat_map(|g| &g.versions) {
            let listed = client.list_api_group_resources(&served.group_version).await?;
            if listed.resources.iter().any(|resource| resource.name == self.plural) {
                return Ok(Some(self.in_version(&served.version)));
            }
        }
        Ok(None)
    }

    fn in_version(self, version: &str) -> ApiResource {
        let kind = GroupVersionKind::gvk(self.group, version, self.kind);
        ApiResource::from_gvk_with_plural(&kind, self.plural)
    }
}

impl fmt::Display for Resource {
    /// As `kubectl get` takes it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.plural, self.group)
    }
}
