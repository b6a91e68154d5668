//! The resources that are watched, and the versions in which a cluster serves them.

use std::fmt;

use exportgate_core::kinds::{KindInfo, MANAGED_BY, Need};
use kube::Client;
use kube::api::{Api, ApiResource, GroupVersionKind, ListParams};

use super::{Feed, Stored};

/// A kind of the core's table, in one of its API groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Resource {
    pub group: &'static str,
    pub kind: &'static KindInfo,
}

pub(super) const OUR_GROUP: &str = "exportgate.io";

impl Resource {
    pub(crate) fn needed_for(need: Need) -> impl Iterator<Item = Self> {
        let kinds = KindInfo::all().filter(move |kind| kind.need == need);
        kinds.flat_map(|kind| kind.groups.iter().map(move |group| Self { group, kind }))
    }

    /// The ConfigMaps. An IstioOperator is never watched, since istiod does not read it.
    pub(super) fn watched_for_mesh_config() -> impl Iterator<Item = Self> {
        Self::needed_for(Need::MeshConfig).filter(|resource| resource.is("ConfigMap"))
    }

    /// The VirtualServices, the routes, the Gateways and the ReferenceGrants.
    pub(super) fn of_routes() -> impl Iterator<Item = Self> {
        let virtual_services = Self::needed_for(Need::ByRules).filter(|it| it.is("VirtualService"));
        virtual_services.chain(Self::needed_for(Need::Routes))
    }

    pub(super) fn is(self, kind: &str) -> bool {
        self.kind.name == kind
    }

    /// Its objects, or those of one namespace or of one name.
    pub(crate) fn feed(
        self,
        client: &Client,
        served: &ApiResource,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Feed {
        let is_owned = self.kind.need == Need::Owned;
        let label_selector = if is_owned {
            Some(format!("{}={}", MANAGED_BY.0, MANAGED_BY.1))
        } else if self.kind.need == Need::Presence && self.is("WasmPlugin") {
            Some(format!("{}!={}", MANAGED_BY.0, MANAGED_BY.1))
        } else {
            self.is("MutatingWebhookConfiguration").then(|| "istio.io/tag=default".to_owned())
        };
        // A page is in memory whole, and tenants can make each of these a megabyte large.
        let limit = Some(if is_owned || self.is("ServiceExportPolicy") { 25 } else { 200 });
        let field_selector = name.map(|name| format!("metadata.name={name}"));
        let params = ListParams { label_selector, field_selector, limit, ..ListParams::default() };
        Feed { api: api(client.clone(), served, namespace), params }
    }

    /// What follows if it may not be listed. None for one that there is no doing without.
    pub(super) fn without_it(self) -> Option<&'static str> {
        match self.kind.name {
            "MutatingWebhookConfiguration" => {
                Some("Istio's revision tag `default` is known only from its Service")
            }
            // Roles that were written for release 0.1.0 lack this group.
            "ServiceExport" if self.group == "application-networking.k8s.aws" => {
                Some("its requests for exports are not seen")
            }
            "EndpointSlice" => Some("every Service without a selector is taken to have endpoints"),
            _ => None,
        }
    }

    /// Like [`discover`](Self::discover), but our own CRDs may be missing too. A version of them
    /// that we do not know is listed, so that its objects are refused and not overlooked.
    pub(super) async fn discover_installed(
        self,
        client: &Client,
    ) -> kube::Result<Option<ApiResource>> {
        let Some(version) = self.kind.version.filter(|_| self.group == OUR_GROUP) else {
            return self.discover(client).await;
        };
        match client.list_api_group_resources(&format!("{OUR_GROUP}/{version}")).await {
            Ok(listed) if listed.resources.iter().any(|it| it.name == self.kind.plural) => {
                Ok(Some(self.in_version(version)))
            }
            Err(error) if !matches!(&error, kube::Error::Api(status) if status.code == 404) => {
                Err(error)
            }
            _ => self.discover_any_version(client).await,
        }
    }

    /// How the cluster serves the resource, if it does.
    pub(super) async fn discover(self, client: &Client) -> kube::Result<Option<ApiResource>> {
        match self.kind.version.filter(|_| matches!(self.group, "" | OUR_GROUP)) {
            Some(version) => Ok(Some(self.in_version(version))),
            // A cluster may have another project's CRD in any version, or not at all.
            None => self.discover_any_version(client).await,
        }
    }

    async fn discover_any_version(self, client: &Client) -> kube::Result<Option<ApiResource>> {
        // A group's versions come best first, but not each of them has each of its kinds.
        let groups = client.list_api_groups().await?.groups;
        for served in groups.iter().filter(|g| g.name == self.group).flat_map(|g| &g.versions) {
            let listed = client.list_api_group_resources(&served.group_version).await?;
            if listed.resources.iter().any(|resource| resource.name == self.kind.plural) {
                return Ok(Some(self.in_version(&served.version)));
            }
        }
        Ok(None)
    }

    pub(crate) fn in_version(self, version: &str) -> ApiResource {
        let kind = GroupVersionKind::gvk(self.group, version, self.kind.name);
        ApiResource::from_gvk_with_plural(&kind, self.kind.plural)
    }
}

impl fmt::Display for Resource {
    /// As `kubectl get` takes it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.kind.plural, self.group)
    }
}

/// The API of `served` in one namespace, or else across the cluster.
pub(crate) fn api(client: Client, served: &ApiResource, namespace: Option<&str>) -> Api<Stored> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, served),
        None => Api::all_with(client, served),
    }
}
