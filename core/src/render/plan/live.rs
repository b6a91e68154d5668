//! The plan for a cluster that changes: one Service at a time, and a survey of them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::desired::DesiredState;
use super::status::Statuses;
use super::{Change, Outcome, RuleStatus};
use crate::analysis::check::{Importers, ObjectChecks, no_clusters, unguarded_gateways};
use crate::base::{Error, Finding};
use crate::dataplane::Config;
use crate::index::{Cluster, Directory, Suspensions};
use crate::load::ObjectKey;
use crate::model::{ControlPlane, Kind};
use crate::policy::{Resolution, Resolver};
use crate::render::filter::{SuspendedRules, pull_secret_note, wasm_plugins_in};

/// Plans for single Services, each at a cost that does not grow with the number of Services.
#[derive(Debug)]
pub struct Planner<'a> {
    cluster: &'a Cluster,
    directory: Directory<'a>,
    suspensions: Suspensions<'a>,
}

/// How a whole cluster stands to its rules.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// How many Services it has.
    pub services: usize,
    /// How many of them are exported by their decision.
    pub exported: usize,
    /// The Services that the plan has changes for.
    pub pending: Vec<Pending>,
    /// Each part of the cluster that is left as it is, and why.
    pub held: Vec<String>,
    /// What the plan cannot bring about.
    pub findings: Vec<Finding>,
    /// What the plan assumes, or leaves to its user, each on one line.
    pub notes: Vec<String>,
    /// Of each policy and guardrail, and of the ExportMesh.
    pub statuses: BTreeMap<ObjectKey, RuleStatus>,
}

/// A Service, or a ServiceExport without one, that has yet to reach its desired state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pending {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// Whether an export is to be withdrawn.
    pub withdraws: bool,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, directory: Directory::new(cluster), suspensions: Suspensions::of(cluster) }
    }

    /// The changes for a Service and the ServiceExports of its name, in the order to make them in.
    /// There are none in the scope of an invalid object.
    pub fn changes(&self, namespace: &str, name: &str) -> Vec<Change> {
        let Some((namespace, _)) = self.cluster.by_namespace.get_key_value(namespace) else {
            return Vec::new();
        };
        let resolver = Resolver::new(self.cluster, namespace);
        let service = resolver.objects.services.get(name);
        self.changes_for(&resolver, name, service.map(|service| resolver.resolve(service)).as_ref())
    }

    fn changes_for(
        &self,
        resolver: &Resolver<'a>,
        name: &str,
        resolution: Option<&Resolution<'a>>,
    ) -> Vec<Change> {
        if !self.may_change(resolver.namespace.name.unwrap_or_default()) {
            return Vec::new();
        }
        let exports = resolver.objects.exports_of(name);
        match resolution {
            Some(it) => DesiredState::of(resolver, it, &self.directory).changes(it, exports),
            None => Change::for_orphans(exports).collect(),
        }
    }

    /// In a live cluster every namespace has a Namespace. One that is missing is still on its way,
    /// and may have a marker.
    fn may_change(&self, namespace: &str) -> bool {
        self.suspensions.on(namespace).is_none()
            && self.cluster.in_namespace(namespace).namespace.is_some()
    }

    /// The WasmPlugins that belong in one namespace, or none if it is to stay as it is.
    ///
    /// They depend on the rules, that namespace's Services, and the labels of namespaces and Nodes.
    /// Those of [the gateway's namespace](LiveCluster::east_west_namespace) depend on every Service,
    /// and for one in the scope of an invalid object they keep what `at_gateway`, the configuration
    /// that the gateway has now, says of it.
    pub fn wasm_plugins(
        &self,
        namespace: &str,
        at_gateway: Option<&Config>,
    ) -> Result<Option<Vec<Value>>, Error> {
        let suspended = SuspendedRules::new(self.suspensions.namespaces().collect(), at_gateway);
        let is_ours = self.may_change(namespace) && !self.shares_wasm_plugins();
        is_ours.then(|| wasm_plugins_in(self.cluster, namespace, &suspended)).transpose()
    }

    /// A primary's WasmPlugins also run in its remotes. Plugins made from one cluster's Services
    /// would refuse every call to the others'.
    fn shares_wasm_plugins(&self) -> bool {
        let spec = self.cluster.rules().spec();
        spec.filter.is_some() && !ControlPlane::of(&self.cluster.name, spec).remotes.is_empty()
    }

    fn notes(&self) -> Vec<String> {
        let rules = self.cluster.rules();
        let plugins = if self.shares_wasm_plugins() {
            let note = "the WasmPlugins are left as they are, since a primary and its remotes share \
                        them: apply what `exportgate render --target istio` prints for all of these";
            Some(note.to_owned())
        } else {
            rules.spec().filter.as_ref().and_then(pull_secret_note)
        };
        let primary =
            rules.spec().primary_of(&rules.cluster).filter(|_| rules.mesh_config.is_none());
        let config = primary.map(|primary| {
            format!(
                "the MeshConfig is in the primary `{primary}`, so Istio's defaults are assumed; a \
                 copy of its ConfigMap in this cluster would be read"
            )
        });
        plugins.into_iter().chain(config).collect()
    }

    /// Every namespace that has an object.
    pub fn namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.cluster.by_namespace.keys()
    }

    /// The kinds beside the usual ones that the rules now read: `Node` for a filter, and the Istio
    /// kinds that guardrails list.
    pub fn further_kinds(&self) -> Vec<String> {
        let rules = self.cluster.rules();
        let guarded = rules.guardrails.iter().flat_map(|guardrail| guardrail.kinds.iter().copied());
        let kinds = guarded.chain(rules.spec().filter.is_some().then_some(Kind::Node));
        kinds.filter(|kind| *kind != Kind::Service).map(|kind| kind.to_string()).collect()
    }

    /// Goes through the whole cluster.
    pub fn survey(&self) -> Survey {
        let rules = self.cluster.rules();
        let mut survey = Survey {
            held: self.suspensions.causes().collect(),
            notes: self.notes(),
            ..Survey::default()
        };
        survey.findings.extend(no_clusters(rules));
        survey.findings.extend(unguarded_gateways(self.cluster));
        survey.findings.extend(rules.revision_warnings.iter().cloned());
        let importers = Importers::unseen(rules);
        let mut statuses = Statuses::new(self.cluster, &self.suspensions);
        for (namespace, objects) in &self.cluster.by_namespace {
            let resolver = Resolver::new(self.cluster, namespace);
            let checks = ObjectChecks::new(&resolver, &self.directory, &importers);
            let mut note = |name: &Arc<str>, changes: Vec<Change>| {
                let withdraws = changes.iter().any(|change| change.outcome == Outcome::Withdrawn);
                let entry =
                    || Pending { namespace: namespace.clone(), name: name.clone(), withdraws };
                survey.pending.extend((!changes.is_empty()).then(entry));
            };
            for resolution in resolver.resolve_all() {
                let name = resolution.service.header.name();
                note(name, self.changes_for(&resolver, name, Some(&resolution)));
                survey.services += 1;
                survey.exported += usize::from(resolution.reason.is_exported());
                survey.findings.extend(resolver.profile().cannot_export(&resolver, &resolution));
                statuses.note_service(&checks, &resolution);
            }
            for (name, exports) in
                objects.exports.iter().filter(|it| !objects.services.contains_key(it.0))
            {
                statuses.note_findings(
                    exports.iter().flat_map(|it| checks.export(it, None)).collect(),
                    None,
                );
                note(name, self.changes_for(&resolver, name, None));
            }
            for object in objects.networking.values() {
                statuses.note_findings(checks.networking(object), None);
            }
        }
        Survey { statuses: statuses.finish(), ..survey }
    }
}
