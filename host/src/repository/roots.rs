//! Where deploying starts: the units that nothing else in the folder deploys.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use exportgate_core::layout::cluster_folder;
use exportgate_core::repository::{Cause, Deployer};
use rayon::prelude::*;

use super::Found;
use super::follow::{Part, follow};
use super::job::{Context, Job};
use super::known::{Cluster, Known};
use super::object::Object;
use super::survey::{Shape, Unit};

/// Units that are applied together: those of a `clusters/NAME/`, the loose files of one folder, or
/// one kustomization or chart.
#[derive(Debug)]
pub(super) struct Root<'u> {
    /// From the folder that is read.
    pub folder: PathBuf,
    pub cluster: Cluster,
    pub units: Vec<&'u Unit<'u>>,
    /// The units themselves, and all that they lead to.
    pub parts: Vec<Part>,
}

impl<'u> Root<'u> {
    /// What its deployers deploy.
    fn deployed(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.depth > 0)
    }

    pub(super) fn has_gitops(&self) -> bool {
        self.parts
            .iter()
            .flat_map(Part::all_objects)
            .filter_map(|it| it.deployer())
            .any(Deployer::is_gitops)
    }

    /// Whether it is only files that are applied as they stand.
    pub(super) fn is_loose(&self) -> bool {
        !self.has_gitops() && self.parts.iter().all(|part| part.kind == "file" || part.depth > 0)
    }

    /// Whether one of its own units does not build, so that nobody knows what it deploys.
    fn has_failed(&self) -> bool {
        let mut gaps =
            self.parts.iter().filter(|part| part.depth == 0).flat_map(|it| &it.record.gaps);
        gaps.any(|gap| gap.cause == Cause::Failed)
    }

    /// Whether Flux or Argo CD takes something from this repository.
    fn deploys_from_here(&self) -> bool {
        self.has_gitops() && self.deployed().any(|part| part.record.is_here)
    }

    /// The objects of its units themselves. Those of a loose file are there only if it was parsed.
    pub(super) fn own_objects(&self) -> impl Iterator<Item = &Object> {
        self.parts
            .iter()
            .filter(|part| part.depth == 0)
            .flat_map(|part| &part.objects)
            .map(|it| &**it)
    }

    /// In a folder of nothing but plain manifests, `is_plain`, no file is parsed here.
    fn deploy(&mut self, context: &Context<'_>, known: &Known, is_plain: bool) {
        let is_parsed = |file: &Found| !is_plain && (file.is_small() || !file.deployers.is_empty());
        let starts = self.units.par_iter().map(|unit| unit.render(context, is_parsed(unit.found)));
        self.parts = follow(context, known.clone(), starts.collect());
    }

    /// A `clusters/NAME/` is a group of clusters if two of its folders have the same deployer, as
    /// `clusters/prod/eu` and `clusters/prod/us` do. Then each folder is a root, such as `prod-eu`.
    fn members(&self) -> Option<Vec<Self>> {
        let group = self.cluster.as_ref()?;
        let member = |unit: &Unit<'u>| {
            let name = unit.found.folder().strip_prefix(&self.folder).ok()?.iter().next()?;
            Some(name.to_string_lossy().into_owned())
        };
        let mut homes = BTreeMap::<_, BTreeSet<_>>::new();
        for (unit, part) in self.units.iter().zip(&self.parts) {
            for deployer in
                part.objects.iter().filter(|it| it.deployer().is_some_and(Deployer::is_gitops))
            {
                homes.entry((deployer.kind(), deployer.path())).or_default().extend(member(unit));
            }
        }
        homes.values().find(|members| members.len() > 1)?;
        let names: BTreeSet<_> = self.units.iter().filter_map(|unit| member(unit)).collect();
        let root = |name: String| Self {
            units: self
                .units
                .iter()
                .copied()
                .filter(|unit| member(unit).is_none_or(|it| it == name))
                .collect(),
            folder: self.folder.join(&name),
            cluster: Some(format!("{group}-{name}")),
            parts: Vec::new(),
        };
        Some(names.into_iter().map(root).collect())
    }

    /// Drops the units that something else deploys, with all that they led to.
    fn give_up(&mut self, files: &BTreeSet<PathBuf>) {
        self.units.retain(|unit| !files.contains(&unit.file));
        self.parts.retain(|part| !files.contains(&part.start));
    }
}

#[derive(Debug, Default)]
pub(super) struct Deployment<'u> {
    pub roots: Vec<Root<'u>>,
    /// The files that some deployer takes, on disk.
    pub used: BTreeSet<PathBuf>,
    /// What nothing deploys.
    pub idle: Vec<&'u Unit<'u>>,
}

impl<'u> Deployment<'u> {
    pub(super) fn of(context: &Context<'_>, units: &'u [Unit<'u>], found: &[Found]) -> Self {
        let (known, mut deployment) = (sources(context, found), Self::default());
        let is_plain =
            units.iter().all(|it| it.shape == Shape::File && it.found.deployers.is_empty());
        let (mut entries, mut others): (Vec<_>, Vec<_>) = grouped(units)
            .into_iter()
            .partition(|root| root.units.iter().any(|unit| unit.may_be_gitops));
        // The likeliest start comes first, since it spares the work for those that it deploys.
        entries.sort_by_key(|root| {
            (
                root.cluster.is_none(),
                !root.folder.ends_with("flux-system"),
                root.folder.iter().count(),
            )
        });
        for mut root in entries {
            root.give_up(&deployment.used);
            root.deploy(context, &known, is_plain);
            let Some(members) = root.members() else {
                deployment.add(root);
                continue;
            };
            for mut member in members {
                member.deploy(context, &known, is_plain);
                deployment.add(member);
            }
        }
        let deploys_clusters =
            deployment.roots.iter().any(|root| root.cluster.is_some() && root.deploys_from_here());
        let is_governed = deployment.roots.iter().any(Root::deploys_from_here);
        let is_idle = |root: &mut Root<'_>| {
            // Beside the clusters' own folders, a Flux Kustomization that none of them reaches is in no cluster.
            let is_stray = deploys_clusters
                && root
                    .deployed()
                    .all(|part| part.cluster.is_none() && !part.kind.starts_with("Application"));
            is_governed
                && root.cluster.is_none()
                && !root.has_failed()
                && (is_stray || !root.has_gitops())
        };
        let mut idle: Vec<_> = deployment.roots.extract_if(.., is_idle).collect();
        idle.extend(others.extract_if(.., is_idle));

        // A chart waits, since a HelmRelease may yet take it.
        for charts in [false, true] {
            let is_due = |root: &mut Root<'_>| {
                root.units.iter().all(|unit| unit.shape == Shape::Chart) == charts
            };
            let mut due: Vec<_> = others.extract_if(.., is_due).collect();
            due.par_iter_mut().for_each(|root| {
                root.give_up(&deployment.used);
                root.deploy(context, &known, is_plain);
            });
            for root in due {
                deployment.add(root);
            }
        }
        let is_left_over = |root: &mut Root<'_>| {
            root.cluster.is_none()
                && root.deployed().next().is_none()
                && context.settings.earlier.are_left_over(root.own_objects())
        };
        idle.extend(deployment.roots.extract_if(.., is_left_over));
        let fragments = units.iter().filter(|unit| unit.shape == Shape::Fragment);
        deployment.idle = idle.into_iter().flat_map(|root| root.units).chain(fragments).collect();
        deployment.idle.retain(|unit| !deployment.used.contains(&unit.file));
        deployment.roots.retain(|root| !root.parts.is_empty());
        deployment.roots.sort_by(|a, b| a.folder.cmp(&b.folder));
        deployment
    }

    fn add(&mut self, root: Root<'u>) {
        let used: BTreeSet<_> =
            root.deployed().flat_map(|part| &part.record.used).cloned().collect();
        if !used.is_empty() {
            self.roots.iter_mut().for_each(|earlier| earlier.give_up(&used));
        }
        self.used.extend(used);
        self.roots.push(root);
    }
}

fn grouped<'u>(units: &'u [Unit<'u>]) -> Vec<Root<'u>> {
    let mut roots = BTreeMap::<(PathBuf, Option<&Path>), Root<'u>>::new();
    for unit in units.iter().filter(|unit| unit.shape != Shape::Fragment) {
        let own = cluster_folder(&unit.found.within);
        let cluster = own.as_ref().map(|(name, _)| (*name).to_owned());
        let folder = own.map_or_else(|| unit.found.folder().to_owned(), |(_, folder)| folder);
        let apart = (cluster.is_none() && unit.shape != Shape::File).then_some(&*unit.found.within);
        let new = || Root { folder: folder.clone(), cluster, units: Vec::new(), parts: Vec::new() };
        roots.entry((folder.clone(), apart)).or_insert_with(new).units.push(unit);
    }
    roots.into_values().collect()
}

/// Flux's sources and Argo CD's clusters, wherever they stand: someone may have applied them by hand.
fn sources(context: &Context<'_>, found: &[Found]) -> Known {
    let is_wanted = |it: &&Found| {
        ["source.toolkit.fluxcd.io/v", "argocd.argoproj.io/secret-type"]
            .iter()
            .any(|word| it.text().contains(word))
    };
    let mut known = Known::default();
    for source in found
        .iter()
        .filter(|it| it.is_small())
        .filter(is_wanted)
        .filter_map(|it| it.source.as_ref().ok())
    {
        let objects = Job::new(context, exportgate_core::Place::start_of(&source.name))
            .parse(source)
            .unwrap_or_default();
        let is_source = |kind: &str| kind.ends_with("Repository") || kind == "Secret";
        objects
            .into_iter()
            .filter(|it| is_source(it.kind()))
            .for_each(|it| known.add_loose(&Arc::new(it)));
    }
    known
}
