//! One cluster, listed once, for the commands that answer a question and end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use exportgate_core::Source;
use exportgate_core::kinds::{LAST_APPLIED, Need, used_fields};
use futures::future::join_all;
use kube::Client;
use kube::api::ApiResource;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::plainly;
use super::need::NetworkNeed;
use super::readiness::await_ready;
use super::resource::Resource;
use super::state::Place;
use super::{Feed, Stored};

const PAGE_SIZE: u32 = 500;
/// How long the API server may take over one request.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(1);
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
    /// Why it may be incomplete, each with what follows from that.
    pub warnings: BTreeSet<String>,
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
        let is_ready = in_time(await_ready(&client)).await?.map_err(plainly)?;
        let (sources, missing, warnings, mesh_configs, network) = Default::default();
        let mut snapshot =
            Self { cluster, client, sources, missing, warnings, mesh_configs, network };
        if !is_ready {
            snapshot
                .warnings
                .insert("is not ready, so its API server may have left kinds out".into());
        }
        let resources = [Need::Always, Need::ByRules].into_iter().flat_map(Resource::needed_for);
        snapshot.sources = snapshot.list_all(resources.collect(), None).await?;
        Ok(snapshot)
    }

    /// The ExportMesh, if the cluster has one.
    pub(crate) fn meshes(&self) -> impl Iterator<Item = &Source> {
        let prefix = format!("{}:exportmeshes.", self.cluster);
        self.sources.iter().filter(move |source| source.name.starts_with(&prefix))
    }

    /// The objects at `place` that may hold the MeshConfig. No other ConfigMap is ever asked for.
    pub(crate) async fn mesh_configs(&mut self, place: Place) -> Result<&[Source]> {
        if !self.mesh_configs.contains_key(&place) {
            let is_wanted = |it: &Resource| place.1.is_none() || it.is("ConfigMap");
            let resources = Resource::needed_for(Need::MeshConfig).filter(is_wanted);
            let sources = self.list_all(resources.collect(), Some(&place)).await?;
            self.mesh_configs.insert(place.clone(), sources);
        }
        Ok(self.mesh_configs.get(&place).map_or(&[], Vec::as_slice))
    }

    /// What bears on calls, as far as it is needed.
    pub(crate) async fn network(&mut self, need: NetworkNeed) -> Result<&[Source]> {
        if !self.network.contains_key(&need) {
            let [required, optional] = [need.required(), need.optional()]
                .map(|needs| needs.iter().copied().flat_map(Resource::needed_for).collect());
            let mut sources = self.list_all(required, None).await?;
            sources.extend(self.list_permitted(optional, need).await?);
            self.network.insert(need, sources);
        }
        Ok(self.network.get(&need).map_or(&[], Vec::as_slice))
    }

    /// Tells the core of each kind that is left out, so that a verdict can name it. A command whose
    /// answer has no place for that warns.
    async fn list_permitted(
        &mut self,
        resources: Vec<Resource>,
        need: NetworkNeed,
    ) -> Result<Vec<Source>> {
        let listings = join_all(resources.iter().map(|resource| self.list(*resource, None))).await;
        let (mut sources, mut forbidden) = (Vec::new(), Vec::new());
        for (resource, listing) in resources.into_iter().zip(listings) {
            match (listing, resource.kind.need) {
                (Ok(Listing::Objects(objects)), _) => sources.extend(objects),
                (Ok(Listing::NotInstalled), Need::Presence | Need::NetworkPolicies) => {}
                (Ok(Listing::NotInstalled), _) if need == NetworkNeed::Exposure => {}
                (Ok(Listing::NotInstalled), _) | (_, Need::Presence) => {
                    sources.push(self.unlisted(resource));
                }
                (Ok(Listing::Forbidden), _) => {
                    forbidden.push(format!("`{resource}`"));
                    sources.push(self.unlisted(resource));
                }
                (Err(error), _) => return Err(error.context(format!("cannot list `{resource}`"))),
            }
        }
        if matches!(need, NetworkNeed::Routes | NetworkNeed::Policies) && !forbidden.is_empty() {
            self.warnings
                .insert(format!("may not list {}, so they are not checked", forbidden.join(", ")));
        }
        Ok(sources)
    }

    fn unlisted(&self, resource: Resource) -> Source {
        let details = json!({"group": resource.group, "kind": resource.kind.plural});
        let status = json!({"apiVersion": "v1", "kind": "Status", "details": details});
        Source::new(&format!("{}:{resource}", self.cluster), &status.to_string())
            .live_in(&self.cluster)
    }

    /// Names every missing permission at once, so that one visit to an admin is enough.
    async fn list_all(
        &mut self,
        resources: Vec<Resource>,
        place: Option<&Place>,
    ) -> Result<Vec<Source>> {
        let listings = join_all(resources.iter().map(|resource| self.list(*resource, place))).await;
        let (mut sources, mut forbidden) = (Vec::new(), Vec::new());
        for (resource, listing) in resources.iter().zip(listings) {
            match listing.with_context(|| format!("cannot list `{resource}`"))? {
                Listing::Objects(objects) if resource.kind.need == Need::Endpoints => {
                    sources.push(self.as_one_list(*resource, &objects)?);
                }
                Listing::Objects(objects) => sources.extend(objects),
                Listing::Forbidden if let Some(consequence) = resource.without_it() => {
                    self.warnings.insert(format!("may not list `{resource}`, so {consequence}"));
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
        let (namespace, name) = (place.map(|it| &*it.0), place.and_then(|it| it.1.as_deref()));
        let Feed { api, params } = resource.feed(&self.client, &served, namespace, name);
        let is_one_enough = resource.kind.need == Need::Presence;
        let mut params = params.limit(if is_one_enough { 1 } else { PAGE_SIZE });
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
            if params.continue_token.is_none() || is_one_enough && !sources.is_empty() {
                return Ok(Listing::Objects(sources));
            }
        }
    }

    /// Only a whole list shows the core that a Service has no EndpointSlice.
    fn as_one_list(&self, resource: Resource, slices: &[Source]) -> Result<Source> {
        let items = slices.iter().map(|slice| serde_json::from_str::<&RawValue>(&slice.text));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        let list = json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSliceList", "items": items});
        let name = format!("{}:{resource}", self.cluster);
        Ok(Source::new(&name, &list.to_string()).live_in(&self.cluster))
    }

    fn source(
        &self,
        resource: Resource,
        served: &ApiResource,
        object: Stored,
    ) -> Result<Option<Source>> {
        let path = object.metadata.namespace.iter().chain(&object.metadata.name);
        let name =
            path.fold(format!("{}:{resource}", self.cluster), |name, part| name + "/" + part);
        let json = object.into_json(served)?;
        // The core says what is wrong with an object that is nested too deeply, and where.
        let Ok(mut object) = serde_json::from_str::<Value>(&json) else {
            return Ok(Some(Source::new(&name, &json).live_in(&self.cluster)));
        };
        if resource.is("ConfigMap") && object.pointer("/data/mesh").is_none() {
            return Ok(None);
        }
        drop_bookkeeping(&mut object);
        if let (Need::Endpoints | Need::Presence, Value::Object(fields)) =
            (resource.kind.need, &mut object)
        {
            fields.retain(|field, _| ["apiVersion", "kind", "metadata"].contains(&field.as_str()));
        }
        let mut text = serde_json::to_string_pretty(&object)?;
        // The other fields of a workload are most of its bytes, and may hold secrets.
        let is_workload = matches!(resource.kind.need, Need::Pods | Need::Workloads);
        if let Some(used) = is_workload.then(|| used_fields(&text)).flatten() {
            text = serde_json::to_string_pretty(&used)?;
        }
        Ok(Some(Source::new(&name, &text).live_in(&self.cluster)))
    }
}

/// Drops what takes most of an object's bytes and says nothing of its own.
fn drop_bookkeeping(object: &mut Value) {
    for (parent, field) in [("/metadata/annotations", LAST_APPLIED), ("/status", "images")] {
        if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
            fields.shift_remove(field);
        }
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|_, value| *value != json!({}));
    }
}

async fn in_time<T>(request: impl Future<Output = T>) -> Result<T> {
    let late = |_| anyhow!("the API server did not answer within {} s", REQUEST_TIMEOUT.as_secs());
    tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(late)
}
