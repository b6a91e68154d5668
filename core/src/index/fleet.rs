//! The clusters of an input, and the questions that can be put to them.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{
    Code, Error, Finding, Name, ServiceName, Severity, Source, listed, nearest, quoted,
};
use crate::index::{Cause, Cluster, Input, NotRendered};
use crate::load::concerns_network;
use crate::model::{Object, Options};

/// One or more clusters, each with its objects indexed.
///
/// While an object is invalid, only [`check`](Self::check) answers: to skip a broken guardrail would
/// turn an error into an allow.
#[derive(Clone, Debug)]
pub struct Fleet {
    pub(crate) clusters: BTreeMap<Name, Cluster>,
    /// What was found while the input was read.
    pub(crate) notes: Vec<Finding>,
    /// What keeps decisions from being made.
    faults: Vec<Finding>,
    pub(crate) not_rendered: Vec<NotRendered>,
    /// The clusters that the input names other than in its ExportMesh.
    pub(super) named: BTreeSet<Name>,
    /// What the files would give to any further cluster.
    pub(super) everywhere: Vec<Object>,
}

impl Fleet {
    /// Reads `sources` in order. [`Input`] does the same one source at a time.
    pub fn read<'s>(
        sources: impl IntoIterator<Item = &'s Source>,
        options: Options,
    ) -> Result<Self, Error> {
        let mut input = Input::new(options);
        for source in sources {
            input.read(source);
        }
        input.finish()
    }

    pub(crate) fn new(
        clusters: BTreeMap<Name, Cluster>,
        notes: Vec<Finding>,
    ) -> Result<Self, Error> {
        let is_fault = |note: &&Finding| {
            matches!(note.code, Code::Unreadable | Code::InvalidObject)
                && note.severity == Severity::Error
                && !concerns_network(note)
        };
        let mut faults: Vec<_> = notes.iter().filter(is_fault).cloned().collect();
        for cluster in clusters.values() {
            let invalid =
                cluster.invalid().filter(|object| object.header.id.kind.affects_decisions());
            faults.extend(invalid.flat_map(|object| cluster.findings_of(object)));
        }
        if faults.iter().any(|fault| fault.code == Code::Unreadable) {
            return Err(Error::from_findings(faults));
        }
        let (not_rendered, named, everywhere) = Default::default();
        Ok(Self { clusters, notes, faults, not_rendered, named, everywhere })
    }

    /// Fails, as every question but [`check`](Self::check) would, while an object is invalid.
    pub fn validate(&self) -> Result<(), Error> {
        if self.faults.is_empty() { Ok(()) } else { Err(Error::from_findings(self.faults.clone())) }
    }

    /// Fails if a part of the input [did not build](Cause::Failed). Whoever acts on the absence of
    /// an object must ask this first.
    pub fn check_built(&self) -> Result<(), Error> {
        let failed = self.not_rendered.iter().filter(|part| part.cause == Cause::Failed);
        let grave = |part: &NotRendered| Finding { severity: Severity::Error, ..part.finding() };
        let mut findings: Vec<_> = failed.map(grave).collect();
        if findings.is_empty() {
            return Ok(());
        }
        findings.sort_by(Finding::by_place);
        let error =
            Error::new("a part of the input does not build, and must not pass for an empty one");
        Err(Error {
            findings,
            ..error.with_help("mend it, or leave its folder out with `--exclude`")
        })
    }

    /// The cluster `only`, or all of them, provided that the input is fit to decide on.
    pub(crate) fn valid_clusters(&self, only: Option<&str>) -> Result<Vec<&Cluster>, Error> {
        self.validate()?;
        let Some(name) = only else { return Ok(self.clusters.values().collect()) };
        Ok(vec![self.clusters.get(name).ok_or_else(|| self.no_such_cluster(name))?])
    }

    pub(crate) fn no_such_cluster(&self, name: &str) -> Error {
        Error::new(format!("there is no cluster {}", quoted(name)))
            .with_help(format!("the input has {}", listed(self.clusters.keys())))
    }

    /// The cluster `name`, or else the only one, provided that the input is fit to decide on.
    pub(crate) fn one_cluster(&self, name: Option<&str>) -> Result<&Cluster, Error> {
        match self.valid_clusters(name)?.as_slice() {
            [only] => Ok(only),
            _ => Err(Error::new(format!(
                "the input has the clusters {}",
                listed(self.clusters.keys())
            ))
            .with_help("name one of them; on the command line, with `--cluster`")),
        }
    }

    /// The cluster that `typed` is a misspelling of. An input with one cluster does not say which others
    /// there are, and a name that is like none of them may stand for a stranger.
    pub(crate) fn cluster_meant_by(&self, typed: &str) -> Option<&str> {
        let is_unknown = self.clusters.len() > 1 && !self.clusters.contains_key(typed);
        nearest(typed, self.clusters.keys().map(|name| &**name)).filter(|_| is_unknown)
    }

    pub(crate) fn no_such_service(&self, wanted: &ServiceName) -> Error {
        let error = Error::new(format!("there is no Service {}", quoted(&wanted.to_string())));
        let by_namespace = || self.clusters.values().flat_map(|cluster| &cluster.by_namespace);
        let has_it = |cluster: &&Cluster| {
            cluster.in_namespace(&wanted.namespace).services.contains_key(&*wanted.name)
        };
        let homes = listed(self.clusters.values().filter(has_it).map(|cluster| &cluster.name));
        if !homes.is_empty() {
            return error.with_help(format!("it is only in {homes}"));
        }
        // Searching only one's own namespace, and one's own name elsewhere, stays quick in any fleet.
        let candidates: Vec<_> = by_namespace()
            .flat_map(|(namespace, objects)| {
                objects.services.keys().map(move |name| (namespace, name))
            })
            .filter(|(namespace, name)| ***namespace == wanted.namespace || ***name == wanted.name)
            .map(|(namespace, name)| format!("{namespace}/{name}"))
            .collect();
        let same_name =
            || candidates.iter().find(|other| other.ends_with(&format!("/{}", wanted.name)));
        let typed = format!("{}/{}", wanted.namespace, wanted.name);
        match nearest(&typed, candidates.iter().map(String::as_str)).or_else(|| Some(same_name()?))
        {
            Some(near) => error.with_help(format!("did you mean {}?", quoted(near))),
            None => error,
        }
    }
}
