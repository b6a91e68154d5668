//! The clusters of an input, and the questions that can be put to them.

use std::collections::BTreeMap;

use crate::check::Importers;
use crate::cluster::Cluster;
use crate::decision::{Decisions, Selection};
use crate::explain::Explanation;
use crate::finding::{Code, Finding, Severity};
use crate::gate::ReachReason;
use crate::name::Name;
use crate::reach::{Reach, Verdict};
use crate::target::ServiceName;
use crate::text::{listed, nearest, quoted};
use crate::{Error, Input, Options, Source, check, network};

/// One or more clusters, each with its objects indexed.
///
/// While an object is invalid, only [`check`](Self::check) answers: to skip a broken guardrail would
/// turn an error into an allow.
#[derive(Debug)]
pub struct Fleet {
    pub(crate) clusters: BTreeMap<Name, Cluster>,
    /// What was found while the input was read.
    pub(crate) notes: Vec<Finding>,
    /// What keeps decisions from being made.
    faults: Vec<Finding>,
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
                && !network::concerns_network(note)
        };
        let mut faults: Vec<_> = notes.iter().filter(is_fault).cloned().collect();
        for cluster in clusters.values() {
            let invalid =
                cluster.invalid().filter(|object| object.head.id.kind.bears_on_decisions());
            faults.extend(invalid.flat_map(|object| cluster.findings_of(object)));
        }
        if faults.iter().any(|fault| fault.code == Code::Unreadable) {
            return Err(Error::from_findings(faults));
        }
        Ok(Self { clusters, notes, faults })
    }

    /// Decides each selected Service in each cluster.
    pub fn decide(&self, selection: &Selection) -> Result<Decisions, Error> {
        let clusters = self.valid_clusters(selection.cluster.as_deref())?;
        let mut services = Vec::new();
        for cluster in &clusters {
            cluster.decide(selection, &mut services);
        }
        Ok(Decisions { clusters: clusters.into_iter().map(Cluster::settings).collect(), services })
    }

    /// Explains each copy of a Service, by cluster. It is an error if there is none.
    pub fn explain(&self, service: &ServiceName) -> Result<Vec<Explanation>, Error> {
        let clusters = self.valid_clusters(service.cluster.as_deref())?;
        let copies = clusters.iter().filter_map(|each| {
            let importers = Importers::of(each.rules(), &self.clusters);
            each.explain(&service.namespace, &service.name, &importers)
        });
        let explanations: Vec<_> = copies.collect();
        if explanations.is_empty() { Err(self.no_such_service(service)) } else { Ok(explanations) }
    }

    /// Judges one call. Of several copies of the Service, the one that it gets furthest with answers.
    pub fn reach(&self, call: &Reach) -> Result<Verdict, Error> {
        let clusters = self.valid_clusters(call.to.cluster.as_deref())?;
        let only = self.clusters.keys().next().filter(|_| self.clusters.len() == 1);
        let from = call.from.cluster.as_deref().or(only.map(|name| &**name));
        let verdicts = clusters.iter().rev().filter_map(|cluster| cluster.reach(call, from));
        let best =
            verdicts.max_by_key(|verdict| (verdict.reason, verdict.cluster.as_deref() == from));
        Ok(best.unwrap_or_else(|| self.no_service(&call.to)))
    }

    pub(crate) fn no_service(&self, wanted: &ServiceName) -> Verdict {
        let Error { message, help, .. } = self.no_such_service(wanted);
        let help = help.map(|help| format!("; {help}")).unwrap_or_default();
        Verdict::new(ReachReason::NoService, &format!("{message}{help}"))
    }

    /// Every finding, sorted by file and line.
    pub fn check(&self) -> Vec<Finding> {
        let mut findings = check::check(&self.clusters);
        findings.extend(self.notes.iter().cloned());
        findings.sort_by(Finding::by_place);
        findings
    }

    /// What [`check`](Self::check) had to assume, each on one line. It may have missed a finding
    /// where an assumption is wrong.
    pub fn assumptions(&self) -> Vec<String> {
        let importers = self.clusters.values().map(|it| Importers::of(it.rules(), &self.clusters));
        importers.flat_map(|it| [it.assumption(), it.stand_in()]).flatten().collect()
    }

    /// Fails, as every question but [`check`](Self::check) would, while an object is invalid.
    pub fn validate(&self) -> Result<(), Error> {
        if self.faults.is_empty() { Ok(()) } else { Err(Error::from_findings(self.faults.clone())) }
    }

    /// The warnings which say that the input may not be what its author meant, as when one copy of
    /// an object replaced another. They put every answer in doubt, and need no full check.
    pub fn caveats(&self) -> Vec<Finding> {
        let missing =
            self.clusters.values().filter_map(|it| check::missing_mesh_config(it.rules()));
        let notes = self.notes.iter().filter(|note| note.severity == Severity::Warning);
        notes.cloned().chain(missing).collect()
    }

    /// The cluster `only`, or all of them, provided that the input is fit to decide on.
    pub(crate) fn valid_clusters(&self, only: Option<&str>) -> Result<Vec<&Cluster>, Error> {
        self.validate()?;
        let Some(name) = only else { return Ok(self.clusters.values().collect()) };
        let cluster = self.clusters.get(name).ok_or_else(|| {
            Error::new(format!("there is no cluster {}", quoted(name)))
                .with_help(format!("the input has {}", listed(self.clusters.keys())))
        })?;
        Ok(vec![cluster])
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

    pub(crate) fn no_such_service(&self, wanted: &ServiceName) -> Error {
        let error = Error::new(format!("there is no Service {}", quoted(&wanted.to_string())));
        let spaces = || self.clusters.values().flat_map(|cluster| &cluster.spaces);
        let has_it = |cluster: &&Cluster| {
            cluster.space(&wanted.namespace).services.contains_key(&*wanted.name)
        };
        let homes = listed(self.clusters.values().filter(has_it).map(|cluster| &cluster.name));
        if !homes.is_empty() {
            return error.with_help(format!("it is only in {homes}"));
        }
        // Searching only one's own namespace, and one's own name elsewhere, stays quick in any fleet.
        let candidates: Vec<_> = spaces()
            .flat_map(|(namespace, space)| space.services.keys().map(move |name| (namespace, name)))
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
