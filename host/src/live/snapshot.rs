//! One cluster, listed once, for the commands that answer a question and end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use exportgate_core::Source;
use futures::future::join_all;
use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::network::{ENDPOINT_SLICES, NetworkNeed, PODS, shed_pod};
use super::resource::{CLUSTER_WIDE, CONFIG_MAPS, FURTHER, ISTIO_OPERATORS, MESHES, Resource};
use super::state::Place;

const PAGE_SIZE: u32 = 500;
/// How long the API server may take over one request.
const PATIENCE: Duration = Duration::from_mins(1);
/// How often a list is begun again when the API server has forgotten where it had got to.
const MAX_RESTARTS: usize = 3;

/// A cluster's objects as text, one source each, so that a message can name and quote an object.
pub(crate) struct Snapshot {
    pub cluster: String,
    client: Client,
    /// All but those that may hold the MeshConfig.
    pub sources: Vec<Source>,
    /// The resources whose CRDs the cluster lacks.
    pub missing: Vec<String>,
    /// What could be done without, and may not be listed: each with what follows from that.
    pub denied: BTreeSet<String>,
    mesh_configs: BTreeMap<Place, Vec<Source>>,
    network: BTreeMap<NetworkNeed, Vec<Source>>,
}

enum Listing {
    Objects(Vec<Source>),
    NotInstalled,
    Forbidden,
}

impl Snapshot {
    pub(crate) async fn take(cluster: String, client: Client) -> Result<Self> {
        let (sources, missing, denied, mesh_configs, network) = Default::default();
        let mut snapshot =
            Self { cluster, client, sources, missing, denied, mesh_configs, network };
        snapshot.sources = snapshot.list_all(&[&CLUSTER_WIDE[..], &FURTHER].concat(), None).await?;
        Ok(snapshot)
    }

    /// The ExportMesh, if the cluster has one.
    pub(crate) fn meshes(&self) -> impl Iterator<Item = &Source> {
        let prefix = format!("{}:{MESHES}/", self.cluster);
        self.sources.iter().filter(move |source| source.name.starts_with(&prefix))
    }

    /// The objects at `place` that may hold the MeshConfig. No other ConfigMap is ever asked for.
    pub(crate) async fn mesh_configs(&mut self, place: Place) -> Result<&[Source]> {
        if !self.mesh_configs.contains_key(&place) {
            let is_named = place.1.is_some();
            let resources =
                if is_named { &[CONFIG_MAPS][..] } else { &[CONFIG_MAPS, ISTIO_OPERATORS] };
            let sources = self.list_all(resources, Some(&place)).await?;
            self.mesh_configs.insert(place.clone(), sources);
        }
        Ok(self.mesh_configs.get(&place).map_or(&[], Vec::as_slice))
    }

    /// The network policies, and the Pods, as far as they are needed.
    pub(crate) async fn network(&mut self, need: NetworkNeed) -> Result<&[Source]> {
        if !self.network.contains_key(&need) {
            let sources = self.list_all(&need.resources(), None).await?;
            self.network.insert(need, sources);
        }
        Ok(self.network.get(&need).map_or(&[], Vec::as_slice))
    }

    /// Names every missing permission at once, so that one visit to an admin is enough.
    async fn list_all(
        &mut self,
        resources: &[Resource],
        place: Option<&Place>,
    ) -> Result<Vec<Source>> {
        let listings = join_all(resources.iter().map(|resource| self.list(*resource, place))).await;
        let (mut sources, mut forbidden) = (Vec::new(), Vec::new());
        for (resource, listing) in resources.iter().zip(listings) {
            match listing.with_context(|| format!("cannot list `{resource}`"))? {
                Listing::Objects(objects) if *resource == ENDPOINT_SLICES => {
                    sources.push(self.as_one_list(&objects)?);
                }
                Listing::Objects(objects) => sources.extend(objects),
                Listing::Forbidden if let Some(consequence) = resource.without_it() => {
                    self.denied.insert(format!("may not list `{resource}`, so {consequence}"));
                }
                Listing::NotInstalled => self.missing.push(resource.to_string()),
                Listing::Forbidden => forbidden.push(format!("`{resource}`")),
            }
        }
        let scope = match place {
            _ if forbidden.is_empty() => return Ok(sources),
            None => "across the cluster".to_owned(),
            Some((namespace, None)) => format!("in namespace `{namespace}`"),
            Some((namespace, Some(name))) => format!("named `{name}` in namespace `{namespace}`"),
        };
        bail!("its user lacks the permission to `list` {} {scope}", forbidden.join(", "))
    }

    async fn list(&self, resource: Resource, place: Option<&Place>) -> Result<Listing> {
        let Some(served) =
            in_time(resource.discover_installed(&self.client)).await?.map_err(plainly)?
        else {
            return Ok(Listing::NotInstalled);
        };
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params.label_selector = resource.labels();
        let name = place.and_then(|(_, name)| name.as_ref());
        params.field_selector = name.map(|name| format!("metadata.name={name}"));
        let api =
            super::api(self.client.clone(), &served, place.map(|(namespace, _)| &**namespace));
        let (mut sources, mut restarts) = (Vec::new(), 0);
        loop {
            let page = match in_time(api.list(&params)).await? {
                Ok(page) => page,
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    return Ok(Listing::Forbidden);
                }
                Err(kube::Error::Api(status)) if status.code == 410 && restarts < MAX_RESTARTS => {
                    (sources, params.continue_token, restarts) = (Vec::new(), None, restarts + 1);
                    continue;
                }
                Err(error) => return Err(plainly(error)),
            };
            for object in page.items {
                sources.extend(self.source(resource, &served, object)?);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Listing::Objects(sources));
            }
        }
    }

    /// Only a whole list shows the core that a Service has no EndpointSlice.
    fn as_one_list(&self, slices: &[Source]) -> Result<Source> {
        let items = slices.iter().map(|slice| serde_json::from_str::<&RawValue>(&slice.text));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        let list = json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSliceList", "items": items});
        let name = format!("{}:{ENDPOINT_SLICES}", self.cluster);
        Ok(Source::new(&name, &list.to_string()).live_in(&self.cluster))
    }

    fn source(
        &self,
        resource: Resource,
        served: &ApiResource,
        mut object: DynamicObject,
    ) -> Result<Option<Source>> {
        if resource == CONFIG_MAPS && object.data.pointer("/data/mesh").is_none() {
            return Ok(None);
        }
        super::resource::unlist(&mut object, served);
        shed_bulk(&mut object);
        match resource {
            PODS => shed_pod(&mut object),
            ENDPOINT_SLICES => object.data = json!({}),
            _ => {}
        }
        let path = object.metadata.namespace.iter().chain(&object.metadata.name);
        let name =
            path.fold(format!("{}:{resource}", self.cluster), |name, part| name + "/" + part);
        let text = serde_json::to_string_pretty(&object)?;
        Ok(Some(Source::new(&name, &text).live_in(&self.cluster)))
    }
}

/// Drops what takes most of an object's bytes and says nothing of its own.
fn shed_bulk(object: &mut DynamicObject) {
    if let Some(annotations) = &mut object.metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    object.metadata.annotations.take_if(|annotations| annotations.is_empty());
    if let Some(Value::Object(status)) = object.data.get_mut("status") {
        status.shift_remove("images");
    }
}

async fn in_time<T>(request: impl Future<Output = T>) -> Result<T> {
    let late = |_| anyhow!("the API server did not answer within {} s", PATIENCE.as_secs());
    tokio::time::timeout(PATIENCE, request).await.map_err(late)
}

/// The cause alone, which each of the client's layers would say once more.
fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 401 => {
            anyhow!("the API server does not accept the user's credentials")
        }
        kube::Error::Api(status) => {
            anyhow!("the API server answers {}: {}", status.code, status.message)
        }
        error => anyhow!("{}", anyhow::Error::from(error).root_cause()),
    }
}
