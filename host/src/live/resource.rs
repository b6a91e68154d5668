//! The resources that are watched, and the versions in which a cluster serves them.

use std::fmt;

use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, TypeMeta};

use super::network::ENDPOINT_SLICES;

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

/// Only the one that is Istio's revision tag `default` is ever asked for.
pub(super) const REVISION_TAGS: Resource = Resource::theirs(
    "admissionregistration.k8s.io",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
);

pub(super) const CLUSTER_WIDE: [Resource; 9] = [
    MESHES,
    REVISION_TAGS,
    Resource::ours("ExportGuardrail", "exportguardrails"),
    Resource::ours("ServiceExportPolicy", "serviceexportpolicies"),
    Resource::core("Namespace", "namespaces"),
    Resource::core("Service", "services"),
    Resource::exports("multicluster.x-k8s.io"),
    Resource::exports("net.gke.io"),
    Resource::exports("networking.fleet.azure.com"),
];

pub(super) const ISTIO_OPERATORS: Resource =
    Resource::theirs("install.istio.io", "IstioOperator", "istiooperators");

/// What commands read beside [`CLUSTER_WIDE`], and the controller watches once a rule needs them.
pub(super) const FURTHER: [Resource; 4] = [
    Resource::core("Node", "nodes"),
    Resource::theirs("networking.istio.io", "ServiceEntry", "serviceentries"),
    Resource::theirs("networking.istio.io", "VirtualService", "virtualservices"),
    Resource::theirs("networking.istio.io", "DestinationRule", "destinationrules"),
];

impl Resource {
    const fn ours(kind: &'static str, plural: &'static str) -> Self {
        Self { group: OUR_GROUP, kind, plural, version: Some("v1alpha1") }
    }

    pub(super) const fn core(kind: &'static str, plural: &'static str) -> Self {
        Self { group: "", kind, plural, version: Some("v1") }
    }

    const fn exports(group: &'static str) -> Self {
        Self::theirs(group, "ServiceExport", "serviceexports")
    }

    pub(super) const fn theirs(
        group: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, kind, plural, version: None }
    }

    /// The label selector that its lists and watches have, if any.
    pub(super) fn labels(self) -> Option<String> {
        (self == REVISION_TAGS).then(|| "istio.io/tag=default".to_owned())
    }

    /// What follows if it may not be listed. None for one that there is no doing without.
    pub(super) fn without_it(self) -> Option<&'static str> {
        match self {
            REVISION_TAGS => Some("Istio's revision tag `default` is known only from its Service"),
            ENDPOINT_SLICES => Some("every Service without a selector is taken to have endpoints"),
            _ => None,
        }
    }

    /// Like [`discover`](Self::discover), but our own CRDs may be missing too. A version of them
    /// that we do not know is listed, so that its objects are refused and not overlooked.
    pub(super) async fn discover_installed(
        self,
        client: &Client,
    ) -> kube::Result<Option<ApiResource>> {
        let Some(version) = self.version.filter(|_| self.group == OUR_GROUP) else {
            return self.discover(client).await;
        };
        match client.list_api_group_resources(&format!("{OUR_GROUP}/{version}")).await {
            Ok(listed) if listed.resources.iter().any(|it| it.name == self.plural) => {
                Ok(Some(self.in_version(version)))
            }
            Err(error) if !matches!(&error, kube::Error::Api(status) if status.code == 404) => {
                Err(error)
            }
            _ => Self { version: None, ..self }.discover(client).await,
        }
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

/// The API of `served` in one namespace, or else across the cluster.
pub(crate) fn api(
    client: Client,
    served: &ApiResource,
    namespace: Option<&str>,
) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, served),
        None => Api::all_with(client, served),
    }
}

/// Gives an item of a list the type that it does not say, and drops its largest bookkeeping.
pub(super) fn unlist(object: &mut DynamicObject, served: &ApiResource) {
    let ApiResource { api_version, kind, .. } = served.clone();
    object.types = Some(TypeMeta { api_version, kind });
    object.metadata.managed_fields = None;
}
