//! Gathers sources, and sorts their objects into clusters.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::{
    ClusterName, Code, Error, File, Finding, Name, Place, Source, Span, listed, quoted,
};
use crate::index::{Cause, Cluster, Fleet, NotRendered};
use crate::load::{
    EndpointSlices, Found, Layer, Manifest, NearMisses, Noticed, Placement, kind_along_the_path,
    misspelt_type, recognize_along_the_path, recognize_network, scan,
};
use crate::model::{Invalid, Need, Object, ObjectHeader, ObjectId, Options};

/// The one cluster of an input that names none.
pub const ONLY_CLUSTER: &str = "local";

/// The objects of one layer, each with a hash of its manifest.
type Objects = BTreeMap<ObjectId, (Object, u64)>;

/// Manifests on their way to a [`Fleet`]. Faults are gathered, so that one run reports them all.
#[derive(Debug)]
pub struct Input {
    options: Options,
    /// By layer, and by cluster in the layers that have one.
    layers: BTreeMap<(Layer, Option<Name>), Objects>,
    /// Each cluster, with the place that first named it.
    clusters: BTreeMap<Name, Place>,
    /// Those that an object names which export decisions read. Others alone make no cluster, since
    /// that would change decisions.
    named_by_objects: BTreeSet<Name>,
    live_clusters: BTreeSet<Name>,
    endpoint_slices: EndpointSlices,
    noticed: Noticed,
    near_misses: NearMisses,
    findings: Vec<Finding>,
    not_rendered: Vec<NotRendered>,
    bytes: u64,
}

impl Input {
    /// The most text that is read, in bytes.
    pub const MAX_BYTES: u64 = 1 << 30;

    /// An input with nothing in it yet.
    pub fn new(options: Options) -> Self {
        let (layers, clusters, named_by_objects, live_clusters) = Default::default();
        let (endpoint_slices, noticed, findings, not_rendered, bytes) = Default::default();
        Self {
            options,
            layers,
            clusters,
            named_by_objects,
            live_clusters,
            endpoint_slices,
            noticed,
            near_misses: NearMisses::default(),
            findings,
            not_rendered,
            bytes,
        }
    }

    /// Reads a source. Of two copies of an object at the same scope, the one read later wins.
    ///
    /// Returns whether the source has anything that exportgate reads.
    pub fn read(&mut self, source: &Source) -> bool {
        let start = Place::new(&source.name, Span::default());
        self.bytes = self.bytes.saturating_add(source.text.len() as u64);
        if self.bytes > Self::MAX_BYTES {
            self.findings.push(Finding::new(
                Code::Unreadable,
                start,
                "the input is larger than 1 GiB",
            ));
            return true;
        }
        if let Some(cluster) = &source.cluster {
            match ClusterName::try_from(cluster.to_string()) {
                Ok(ClusterName(name)) => {
                    self.named_by_objects.insert(name.clone());
                    self.live_clusters.extend(source.live.then(|| name.clone()));
                    self.clusters.entry(name).or_insert(start);
                }
                Err(cause) => self.findings.push(Finding::new(Code::Unreadable, start, cause)),
            }
        } else if source.live {
            let message = "a live source must name its cluster";
            self.findings.push(Finding::new(Code::Unreadable, start, message));
        }
        let mut has_anything = false;
        let (default_namespace, file) = (self.options.default_namespace(), File::of(source));
        scan(source, &default_namespace, |found| {
            let found = match found {
                Found::Manifest(_, manifest) => Some(Ok(manifest)),
                Found::Fault(finding) => Some(Err(*finding)),
                Found::List(meta) => return self.endpoint_slices.note_list(meta, source),
                Found::Other(meta, node) => {
                    self.endpoint_slices.note(meta, node, source, &default_namespace);
                    self.noticed.note(meta, node, source, &self.options);
                    recognize_network(meta, node, &file, &self.options)
                        .or_else(|| recognize_along_the_path(meta, node, &file, &default_namespace))
                        .or_else(|| misspelt_type(meta, node, &file).map(Err))
                }
            };
            has_anything |= found.is_some();
            match found {
                Some(Ok(manifest)) => self.place(&manifest, source),
                Some(Err(finding)) => self.findings.push(finding),
                None => {}
            }
        });
        has_anything
    }

    /// Notes a kustomization that was left unbuilt, while the files beside it were read.
    pub fn note_unbuilt_kustomization(&mut self, file: &str) {
        let place = Place::new(&file.into(), Span::default());
        let message =
            "this kustomization was not built, so its files may lack their namespace and patches";
        let finding = Finding::new(Code::UnbuiltKustomization, place, message);
        self.findings.push(finding.with_help(
            "have exportgate read the output of `kustomize build`, or give the command line this folder"));
    }

    /// Notes a Helm chart, by its `Chart.yaml`, whose templates were left out.
    pub(crate) fn note_unrendered_chart(&mut self, file: &str) {
        let folder = file.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let reason = "only the command line renders charts, so add the output of `helm template`";
        let place = Place::new(&file.into(), Span::default());
        let chart = NotRendered::new("chart", folder, Cause::Unsupported, reason.into(), place);
        self.note_not_rendered(chart);
    }

    /// Notes the objects of a source that deploy others, which only the command line follows.
    pub(crate) fn note_deployers_in(&mut self, source: &Source) {
        let reason = "only the command line follows it, so add the objects that it deploys";
        self.not_rendered.extend(NotRendered::deployers_in(source, reason));
    }

    /// Notes a part of a repository whose objects no source has.
    pub fn note_not_rendered(&mut self, part: NotRendered) {
        self.not_rendered.push(part);
    }

    /// Notes the faults that kept a source from being made, to report them along with all others.
    pub fn note_unreadable(&mut self, error: Error) {
        self.findings.extend(error.findings);
    }

    fn place(&mut self, manifest: &Manifest<'_, '_>, source: &Source) {
        let Some(mut object) = manifest.to_object() else { return };
        if !matches!(object, Object::Invalid(_)) {
            self.findings.extend(self.near_misses.find(manifest));
        }
        let Placement { layer, clusters, span } = Placement::of(manifest.node, source)
            .unwrap_or_else(|fault| {
                object = Object::Invalid(Invalid::new(&manifest.header, &[fault]).into());
                Placement {
                    layer: Layer::Everywhere,
                    clusters: BTreeSet::new(),
                    span: Span::default(),
                }
            });
        let copy = (object, manifest.node.fingerprint());
        if layer == Layer::Everywhere {
            self.findings
                .extend(insert(self.layers.entry((layer, None)).or_default(), copy.clone()));
        }
        if !manifest.header.id.kind.is_for_calls() {
            self.named_by_objects.extend(clusters.iter().cloned());
        }
        for cluster in clusters {
            self.clusters.entry(cluster.clone()).or_insert_with(|| manifest.header.place_of(span));
            let objects = self.layers.entry((layer, Some(cluster.clone()))).or_default();
            self.findings.extend(insert(objects, copy.clone()).map(|it| it.in_cluster(&cluster)));
        }
    }

    /// By what has been read so far: the namespace in which a cluster's MeshConfig is looked for,
    /// and the ConfigMap's name if the ExportMesh gives one.
    pub fn mesh_config_place(&self, cluster: &str) -> (String, Option<String>) {
        let settings = self.settings_of(cluster);
        let (namespace, name) = settings.mesh_config_place();
        (namespace.to_owned(), name.map(str::to_owned))
    }

    /// Fails if the ExportMesh that has been read so far declares clusters, and this is none of them.
    pub fn check_declared(&self, cluster: &str) -> Result<(), Error> {
        self.settings_of(cluster).check_declared()
    }

    /// The cluster with nothing in it but its ExportMesh.
    fn settings_of(&self, name: &str) -> Cluster {
        let meshes =
            self.objects_of(name).into_iter().filter(|object| matches!(object, Object::Mesh(_)));
        Cluster::new(name.into(), self.options.clone().into(), meshes.cloned())
    }

    /// Each object of a cluster, from the highest layer that has it.
    fn objects_of(&self, cluster: &str) -> Vec<&Object> {
        let layers =
            self.layers.iter().filter(|((_, of), _)| of.as_deref().is_none_or(|of| of == cluster));
        let mut winners = Vec::<&Object>::new();
        for (_, objects) in layers {
            winners.retain(|lower| !objects.contains_key(&lower.header().id));
            winners.extend(objects.values().map(|(object, _)| object));
        }
        winners
    }

    /// Builds the clusters. Invalid objects are no error yet, since `check` reports them.
    pub fn finish(mut self) -> Result<Fleet, Error> {
        self.options.check()?;
        let mut findings = std::mem::take(&mut self.findings);
        let mut ids = self.layers.values().flat_map(BTreeMap::keys);
        let is_aside = |it: &Finding| {
            matches!(it.code, Code::UnbuiltKustomization | Code::NearMiss)
                || kind_along_the_path(it).is_some()
        };
        if ids.all(|id| id.kind.info().need == Need::Workloads)
            && findings.iter().all(is_aside)
            && !self.not_rendered.iter().any(NotRendered::is_deployed)
        {
            let error = Error::new("the input has nothing that exportgate reads").with_help(
                "give it Services, Namespaces, ServiceExports, Istio objects or exportgate's own kinds",
            );
            findings.retain(|finding| finding.code == Code::NearMiss);
            return Err(Error { findings, ..error });
        }

        // A live ExportMesh brings no clusters: one that was not read is unknown, and not empty.
        let mut names = self.named_by_objects.clone();
        let files = self.layers.iter().filter(|((layer, _), _)| *layer != Layer::Live);
        for (object, _) in files.flat_map(|(_, objects)| objects.values()) {
            if let Object::Mesh(mesh) = object {
                names.extend(mesh.spec.clusters.iter().map(|cluster| cluster.name.0.clone()));
            }
        }
        if names.is_empty() {
            names.insert(ONLY_CLUSTER.into());
        }

        let options = Arc::new(self.options.clone());
        let build = |name: Name| {
            let mut cluster = Cluster::new(
                name.clone(),
                options.clone(),
                self.objects_of(&name).into_iter().cloned(),
            );
            let empty = cluster.services().filter(|it| self.endpoint_slices.are_absent(&name, it));
            cluster.without_endpoints = empty.map(|service| service.header.id.clone()).collect();
            cluster.noticed = self.noticed.in_cluster(&name);
            cluster.unread = self.noticed.unread_in(&name);
            cluster.is_live = self.live_clusters.contains(&name);
            let given = self.clusters.remove(&name);
            findings.extend(given.and_then(|place| undeclared(&cluster, place)));
            (name, cluster)
        };
        let mut indexed = names.into_iter().map(build).collect();
        share_mesh_configs(&mut indexed);
        for name in self.clusters.keys() {
            let own = self.layers.remove(&(Layer::Own, Some(name.clone()))).unwrap_or_default();
            findings.extend(own.values().map(|(object, _)| stray(object.header(), name)));
        }
        let everywhere = self.layers.remove(&(Layer::Everywhere, None)).unwrap_or_default();
        let mut fleet = Fleet::new(indexed, findings)?;
        fleet.everywhere = everywhere.into_values().map(|(object, _)| object).collect();
        (fleet.named, fleet.not_rendered) = (self.named_by_objects, self.not_rendered);
        Ok(fleet)
    }
}

/// A remote's proxies are configured by its primary's istiod, and so by that one's MeshConfig.
fn share_mesh_configs(clusters: &mut BTreeMap<Name, Cluster>) {
    let primary = |remote: &Cluster| {
        let primary = clusters.get(remote.rules().spec().primary_of(&remote.name)?)?;
        Some(primary.rules_alone())
    };
    let primaries: Vec<_> = clusters.values().map(primary).collect();
    for (remote, primary) in clusters.values_mut().zip(primaries) {
        primary.inspect(|primary| remote.take_mesh_config_of(primary));
    }
}

/// Adds a copy of an object to a layer, and reports a different one that it replaces.
fn insert(layer: &mut Objects, copy: (Object, u64)) -> Option<Finding> {
    let mut slot = match layer.entry(copy.0.header().id.clone()) {
        Entry::Occupied(slot) => slot,
        Entry::Vacant(slot) => {
            slot.insert(copy);
            return None;
        }
    };
    let (earlier, earlier_hash) = slot.insert(copy);
    let (winner, winner_hash) = slot.get();
    (earlier_hash != *winner_hash).then(|| {
        let message = format!("{} is given twice, and this copy wins", winner.header().id);
        winner
            .header()
            .finding(Code::DuplicateObject, message)
            .with_related(earlier.header().place(), "this copy is ignored")
    })
}

/// An object that bears only on calls is given for a cluster that nothing else names.
fn stray(header: &ObjectHeader, cluster: &str) -> Finding {
    let message =
        format!("{} is for the cluster {}, which the input lacks", header.id, quoted(cluster));
    header.finding(Code::UnknownCluster, message).with_help("declare the cluster in the ExportMesh")
}

fn undeclared(cluster: &Cluster, named_at: Place) -> Option<Finding> {
    let rules = cluster.rules();
    let mesh = rules.mesh.as_ref().filter(|_| rules.is_undeclared())?;
    let declared = listed(mesh.spec.clusters.iter().map(|cluster| &cluster.name.0));
    let message = format!("the ExportMesh does not declare the cluster {}", quoted(&cluster.name));
    let finding = Finding::new(Code::UnknownCluster, named_at, message)
        .with_related(mesh.header.place_of(mesh.clusters_span), format!("it declares {declared}"))
        .with_help("its labels are unknown, so it gets every guardrail that selects by them");
    Some(finding.in_cluster(&cluster.name))
}
