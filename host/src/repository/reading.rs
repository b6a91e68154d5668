//! From rendered parts to the core's input.

use std::collections::BTreeSet;
use std::path::PathBuf;

use exportgate_core::repository::{Cause, NotRendered, Outline};
use exportgate_core::{Place, Source};
use serde::Serialize;

use super::argo::IN_CLUSTER;
use super::follow::Part;
use super::gap::Gap;
use super::job::Context;
use super::known::Cluster;
use super::memory::Memory;
use super::object::to_source;
use super::roots::Deployment;
use super::survey::{Shape, Unit};

/// What a folder gives to the input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// The files that are read as they stand: their paths within the folder, and their clusters.
    pub files: Vec<(PathBuf, Cluster)>,
    pub sources: Vec<Source>,
    pub account: Account,
}

/// What was done with the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account {
    pub rendered: Vec<Rendered>,
    pub not_rendered: Vec<NotRendered>,
    /// The names of the sources whose objects are judged, and must not be applied.
    pub not_applied: BTreeSet<String>,
    /// Those of them that a user would miss, in words.
    pub not_for_applying: Vec<String>,
    /// The files that findings in rendered objects quote.
    pub quoted: Vec<Source>,
    pub memory: Memory,
    /// The files of rules that are read although nothing deploys them.
    pub undeployed_rules: Vec<String>,
    /// The files that are no manifests.
    pub passed_over: Vec<String>,
}

/// A part that was rendered.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Rendered {
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Cluster,
    /// The folders and charts, in words.
    pub from: Vec<String>,
    pub objects: usize,
    pub services: usize,
    #[serde(flatten)]
    pub place: Place,
}

impl Account {
    pub(crate) fn extend(&mut self, more: Self) {
        self.rendered.extend(more.rendered);
        self.not_rendered.extend(more.not_rendered);
        self.not_applied.extend(more.not_applied);
        self.not_for_applying.extend(more.not_for_applying);
        self.quoted.extend(more.quoted);
        self.memory.extend(more.memory);
        self.undeployed_rules.extend(more.undeployed_rules);
        self.passed_over.extend(more.passed_over);
    }
}

impl Reading {
    pub(super) fn of(
        context: &Context<'_>,
        deployment: Deployment<'_>,
        is_repository: bool,
    ) -> Self {
        let Deployment { roots, used, idle } = deployment;
        let mut reading = Self::default();
        reading.account.memory = Memory::of(&roots);
        let given = context.settings.cluster.map(str::to_owned);
        // Where deployers name other clusters, their own is one among them, and no longer every one.
        let names_others =
            roots.iter().flat_map(|root| &root.parts).any(|part| part.cluster.is_some());
        let mut parts = Vec::new();
        for root in roots {
            let own = given.clone().or(root.cluster.clone());
            let home = own
                .clone()
                .or_else(|| (names_others && root.has_gitops()).then(|| IN_CLUSTER.to_owned()));
            for unit in root
                .units
                .iter()
                .filter(|unit| unit.shape == Shape::File && !used.contains(&unit.file))
            {
                if is_repository && is_no_manifest(unit) {
                    reading.account.passed_over.push(unit.found.name.clone());
                } else {
                    reading.files.push((unit.found.within.clone(), own.clone()));
                }
            }
            // A unit that deploys itself is there as its deployer has it.
            let is_kept = |part: &Part| {
                part.depth > 0
                    || !used.contains(&part.start)
                        && (part.kind != "file" || !part.record.gaps.is_empty())
            };
            parts.extend(
                root.parts
                    .into_iter()
                    .filter(is_kept)
                    .map(|part| Part { cluster: part.cluster.clone().or(home.clone()), ..part }),
            );
        }
        // A cluster that gets nothing but Applications is of no concern.
        let matters = |part: &&Part| {
            part.all_objects().any(|it| it.is_read())
                || !part.record.gaps.is_empty() && part.kind != "ApplicationSet"
        };
        let mut clusters: BTreeSet<_> =
            parts.iter().filter(matters).map(|part| part.cluster.clone()).collect();
        clusters.extend(
            reading.files.iter().map(|(_, cluster)| cluster.clone()).chain([None, given.clone()]),
        );
        for part in parts {
            let is_wanted = clusters.contains(&part.cluster);
            reading.add(part, is_wanted);
        }
        for unit in idle {
            reading.add_idle(context, unit, given.clone());
        }
        reading.files.sort();
        reading
    }

    fn add(&mut self, part: Part, is_wanted: bool) {
        let services = part.all_objects().filter(|it| it.is_service()).count();
        let Part { kind, name, place, cluster, objects, derived, record, .. } = part;
        let cluster = cluster.filter(|_| is_wanted);
        let in_cluster =
            |source| cluster.iter().fold(source, |source: Source, name| source.in_cluster(name));
        let [applied, made] =
            ["rendered from", "made by"].map(|how| format!("{how} {kind} {name}"));
        if is_wanted {
            self.sources.extend(
                [to_source(&applied, &objects), to_source(&made, &derived)].map(in_cluster),
            );
            let has_services = derived.iter().any(|it| it.is_service());
            let Account { not_applied, not_for_applying, .. } = &mut self.account;
            not_for_applying.extend(
                has_services
                    .then(|| format!("the Services {made}, which only the controller can mark")),
            );
            not_for_applying.extend(
                record
                    .is_guessed
                    .then(|| format!("the objects {applied}, whose values are not all known")),
            );
            not_applied.extend([made].into_iter().chain(record.is_guessed.then_some(applied)));
            self.account.quoted.extend(record.quoted);
        }
        for Gap { cause, reason, place: exact, fingerprint } in record.gaps {
            let mut gap =
                NotRendered::new(&kind, &name, cause, reason, exact.unwrap_or(place.clone()));
            (gap.cluster, gap.fingerprint) = (cluster.as_deref().map(Into::into), fingerprint);
            self.account.not_rendered.push(gap);
        }
        let objects = objects.len() + derived.len();
        let rendered =
            Rendered { kind, name, cluster, from: record.from, objects, services, place };
        self.account.rendered.extend((objects > 0 && is_wanted).then_some(rendered));
    }

    /// A team may keep its rules for CI alone, and to pass over a guardrail would turn it into an
    /// allow. So a loose file of rules is read, unless a change has just stopped deploying it.
    fn add_idle(&mut self, context: &Context<'_>, unit: &Unit<'_>, cluster: Cluster) {
        let (found, text) = (unit.found, unit.found.text());
        let has_rules = text.contains("exportgate.io/v") && !text.contains("ExportTest");
        let is_left_over = || {
            context
                .settings
                .earlier
                .are_left_over(unit.render(context, true).objects.iter().map(|it| &**it))
        };
        let (kind, name) = unit.title();
        if has_rules && unit.shape == Shape::File && !is_left_over() {
            self.files.push((found.within.clone(), cluster));
            self.account.undeployed_rules.push(found.name.clone());
        } else if unit.may_have_objects(context) {
            let reason = if unit.shape == Shape::Fragment {
                "no kustomization includes it"
            } else {
                "nothing in the repository deploys it"
            };
            self.account.not_rendered.push(NotRendered::new(
                kind,
                &name,
                Cause::NotDeployed,
                reason.to_owned(),
                unit.place(),
            ));
        } else {
            self.account.passed_over.push(found.name.clone());
        }
    }
}

/// A repository has files such as JSON with comments, which do not parse and were never manifests.
fn is_no_manifest(unit: &Unit<'_>) -> bool {
    let is_unreadable =
        |source: &Source| !source.text.contains("apiVersion") && Outline::of(source).is_err();
    unit.found.source.as_ref().is_ok_and(is_unreadable)
}
