//! Gathers sources, and sorts their objects into clusters.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::endpoint_slices::EndpointSlices;
use crate::finding::{Code, Finding};
use crate::kinds::Profile;
use crate::manifest::{self, Found, Manifest};
use crate::name::{ClusterName, Name, NamespaceName};
use crate::object::{Head, Object, ObjectId};
use crate::source::{Place, Source};
use crate::syntax::{Fault, Node, Span};
use crate::text::{listed, quoted};
use crate::{Error, Fleet, network};

/// The annotation by which a manifest says which clusters it is in.
pub(crate) const CLUSTERS: &str = "exportgate.io/clusters";
/// The one cluster of an input that names none.
pub const ONLY_CLUSTER: &str = "local";

/// Settings that come from outside the manifests.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The namespace of objects that have none. The default is `default`.
    pub namespace: Option<String>,
    /// Overrides the ExportMesh's `profile`.
    pub profile: Option<Profile>,
    /// Overrides the ExportMesh's `rootNamespace`.
    pub root_namespace: Option<String>,
    /// Read Pods too. Only calls from pods and the filter's role `egress` need them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pods: bool,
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

/// The objects that are given for one cluster, or for all, each with a hash of its manifest.
type Layer = BTreeMap<ObjectId, (Object, u64)>;

/// What is given for one cluster by name.
#[derive(Debug)]
struct Named {
    own: Layer,
    live: Layer,
    /// The place that first named the cluster.
    place: Place,
}

impl Named {
    fn at(place: Place) -> Self {
        Self { own: Layer::new(), live: Layer::new(), place }
    }
}

/// Manifests on their way to a [`Fleet`]. Faults are gathered, so that one run reports them all.
#[derive(Debug)]
pub struct Input {
    options: Options,
    everywhere: Layer,
    clusters: BTreeMap<Name, Named>,
    /// Those that more than Pods and network policies name. These alone make no cluster, since that
    /// would change decisions.
    founded: BTreeSet<Name>,
    endpoint_slices: EndpointSlices,
    findings: Vec<Finding>,
    bytes: u64,
}

impl Input {
    /// The most text that is read, in bytes.
    pub const MAX_BYTES: u64 = 1 << 30;

    /// An input with nothing in it yet.
    pub fn new(options: Options) -> Self {
        let (everywhere, clusters, founded, endpoint_slices, findings) = Default::default();
        Self { options, everywhere, clusters, founded, endpoint_slices, findings, bytes: 0 }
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
                    self.founded.insert(name.clone());
                    self.clusters.entry(name).or_insert(Named::at(start));
                }
                Err(cause) => self.findings.push(Finding::new(Code::Unreadable, start, cause)),
            }
        } else if source.live {
            let message = "a live source must name its cluster";
            self.findings.push(Finding::new(Code::Unreadable, start, message));
        }
        let mut has_anything = false;
        let default_namespace = self.options.default_namespace();
        manifest::scan(source, &default_namespace, |found| {
            let found = match found {
                Found::Manifest(_, manifest) => Some(Ok(manifest)),
                Found::Fault(finding) => Some(Err(*finding)),
                Found::List(meta) => return self.endpoint_slices.note_list(meta, source),
                Found::Other(meta, node) => {
                    self.endpoint_slices.note(meta, node, source, &default_namespace);
                    network::recognize(meta, node, &source.name, &self.options)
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
        self.findings.push(finding.with_help("to have it built, give its own folder to `-f`"));
    }

    /// Notes the faults that kept a source from being made, to report them along with all others.
    pub fn note_unreadable(&mut self, error: Error) {
        self.findings.extend(error.findings);
    }

    fn place(&mut self, manifest: &Manifest<'_, '_>, source: &Source) {
        let Some(mut object) = manifest.to_object() else { return };
        let annotation = ["metadata", "annotations", CLUSTERS];
        let span = manifest.node.span_of(&annotation);
        let clusters = match (&source.cluster, manifest.node.entry(&annotation)) {
            (Some(cluster), _) => BTreeSet::from([cluster.clone()]),
            (None, None) => BTreeSet::new(),
            (None, Some(entry)) => named_clusters(&entry.node).unwrap_or_else(|fault| {
                object = manifest.invalid(&[fault.at(span)]);
                BTreeSet::new()
            }),
        };
        let copy = (object, manifest.node.fingerprint());
        if clusters.is_empty() {
            self.findings.extend(insert(&mut self.everywhere, copy.clone()));
        }
        if !manifest.head.id.kind.is_for_network_policy() {
            self.founded.extend(clusters.iter().cloned());
        }
        for cluster in clusters {
            let named_here = || Named::at(manifest.head.place_of(span));
            let named = self.clusters.entry(cluster.clone()).or_insert_with(named_here);
            let layer = if source.live { &mut named.live } else { &mut named.own };
            self.findings
                .extend(insert(layer, copy.clone()).map(|found| found.in_cluster(&cluster)));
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
        let meshes = self.objects_of(name).filter(|object| matches!(object, Object::Mesh(_)));
        Cluster::new(name.into(), self.options.clone().into(), meshes.cloned())
    }

    /// A cluster's own copy of an object beats the one for all, which beats the live one.
    fn objects_of(&self, cluster: &str) -> impl Iterator<Item = &Object> {
        static NOTHING: Layer = Layer::new();
        let named = self.clusters.get(cluster);
        let (own, live) = named.map_or((&NOTHING, &NOTHING), |named| (&named.own, &named.live));
        let live = live.iter().filter(|(id, _)| !self.everywhere.contains_key(id));
        let beneath = live.chain(&self.everywhere).filter(|(id, _)| !own.contains_key(id));
        beneath.chain(own).map(|(_, (object, _))| object)
    }

    /// Builds the clusters. Invalid objects are no error yet, since `check` reports them.
    pub fn finish(mut self) -> Result<Fleet, Error> {
        self.options.check()?;
        let mut findings = std::mem::take(&mut self.findings);
        let files = || self.clusters.values().map(|named| &named.own).chain([&self.everywhere]);
        if files().chain(self.clusters.values().map(|named| &named.live)).all(Layer::is_empty)
            && findings.iter().all(|f| f.code == Code::UnbuiltKustomization)
        {
            return Err(Error::new("the input has nothing that exportgate reads").with_help(
                "give it Services, Namespaces, ServiceExports, Istio objects or exportgate's own kinds",
            ));
        }

        // A live ExportMesh brings no clusters: one that was not read is unknown, and not empty.
        let mut names = self.founded.clone();
        for (object, _) in files().flat_map(Layer::values) {
            if let Object::Mesh(mesh) = object {
                names.extend(mesh.spec.clusters.iter().map(|cluster| cluster.name.0.clone()));
            }
        }
        if names.is_empty() {
            names.insert(ONLY_CLUSTER.into());
        }

        let options = Arc::new(self.options.clone());
        let build = |name: Name| {
            let mut cluster =
                Cluster::new(name.clone(), options.clone(), self.objects_of(&name).cloned());
            let empty = cluster.services().filter(|it| self.endpoint_slices.are_absent(&name, it));
            cluster.without_endpoints = empty.map(|service| service.head.id.clone()).collect();
            let given = self.clusters.remove(&name);
            findings.extend(given.and_then(|given| undeclared(&cluster, given.place)));
            (name, cluster)
        };
        let mut indexed = names.into_iter().map(build).collect();
        share_mesh_configs(&mut indexed);
        for (name, Named { own, .. }) in &self.clusters {
            findings.extend(own.values().map(|(object, _)| stray(object.head(), name)));
        }
        Fleet::new(indexed, findings)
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

pub(crate) fn named_clusters(annotation: &Node<'_>) -> Result<BTreeSet<Name>, Fault> {
    let names = annotation.text().unwrap_or_default().split(',').map(str::trim);
    let names = names.filter(|name| !name.is_empty()).map(|name| {
        ClusterName::try_from(name.to_owned()).map(|name| name.0).map_err(serde::de::Error::custom)
    });
    let names = names.collect::<Result<BTreeSet<_>, Fault>>()?;
    if names.is_empty() {
        let fault = Fault::new(format!("annotation `{CLUSTERS}` names no cluster"));
        return Err(fault.help("write the names as text, between commas: \"east,west\""));
    }
    Ok(names)
}

/// Adds a copy of an object to a layer, and reports a different one that it replaces.
fn insert(layer: &mut Layer, copy: (Object, u64)) -> Option<Finding> {
    let mut slot = match layer.entry(copy.0.head().id.clone()) {
        Entry::Occupied(slot) => slot,
        Entry::Vacant(slot) => {
            slot.insert(copy);
            return None;
        }
    };
    let (earlier, earlier_hash) = slot.insert(copy);
    let (winner, winner_hash) = slot.get();
    (earlier_hash != *winner_hash).then(|| {
        let message = format!("{} is given twice, and this copy wins", winner.head().id);
        Finding::on(winner.head(), Code::DuplicateObject, message)
            .with_related(earlier.head().place(), "this copy is ignored")
    })
}

/// A Pod or a network policy is given for a cluster that nothing else names.
fn stray(head: &Head, cluster: &str) -> Finding {
    let message =
        format!("{} is for the cluster {}, which the input lacks", head.id, quoted(cluster));
    Finding::on(head, Code::UnknownCluster, message)
        .with_help("declare the cluster in the ExportMesh")
}

fn undeclared(cluster: &Cluster, named_at: Place) -> Option<Finding> {
    let rules = cluster.rules();
    let mesh = rules.mesh.as_ref().filter(|_| rules.is_undeclared())?;
    let declared = listed(mesh.spec.clusters.iter().map(|cluster| &cluster.name.0));
    let message = format!("the ExportMesh does not declare the cluster {}", quoted(&cluster.name));
    let finding = Finding::new(Code::UnknownCluster, named_at, message)
        .with_related(mesh.head.place_of(mesh.clusters_span), format!("it declares {declared}"))
        .with_help("its labels are unknown, so it gets every guardrail that selects by them");
    Some(finding.in_cluster(&cluster.name))
}
