//! Follows deployers to what they deploy, and that in turn, rendering side by side what is ready.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use exportgate_core::Place;
use exportgate_core::repository::Deployer;
use rayon::prelude::*;

use super::deployer;
use super::gap::{Gap, Result, hash};
use super::job::{Context, Job, MAX_DEPTH, Record};
use super::json::Json;
use super::known::{Cluster, Known, Neighbours};
use super::object::Object;

/// What one deployer, kustomization, chart or file gives to one cluster.
#[derive(Debug)]
pub(super) struct Part {
    pub kind: String,
    pub name: String,
    pub place: Place,
    pub cluster: Cluster,
    pub objects: Vec<Arc<Object>>,
    /// What controllers will make.
    pub derived: Vec<Arc<Object>>,
    pub record: Record,
    /// The file, the kustomization or the `Chart.yaml` that it descends from, on disk.
    pub start: PathBuf,
    /// How many deployers lie between that and this part.
    pub depth: usize,
}

impl Part {
    pub(super) fn new(
        kind: &str,
        name: String,
        start: PathBuf,
        job: Job<'_>,
        objects: Result<Vec<Object>>,
    ) -> Self {
        let Job { place, mut record, .. } = job;
        let objects = objects.unwrap_or_else(|gap| {
            record.gaps.push(gap);
            Vec::new()
        });
        let [objects, derived] = [objects, std::mem::take(&mut record.derived)]
            .map(|all| all.into_iter().map(Arc::new).collect());
        Self {
            kind: kind.to_owned(),
            name,
            place,
            cluster: None,
            objects,
            derived,
            record,
            start,
            depth: 0,
        }
    }

    pub(super) fn all_objects(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.iter().chain(&self.derived)
    }

    fn deployers(&self) -> impl Iterator<Item = Task> {
        self.all_objects().filter_map(|object| {
            let (cluster, start) = (self.cluster.clone(), self.start.clone());
            Some(Task {
                deployer: object.deployer()?,
                object: object.clone(),
                cluster,
                start,
                depth: self.depth + 1,
            })
        })
    }
}

#[derive(Debug)]
struct Task {
    deployer: Deployer,
    object: Arc<Object>,
    /// Where the deployer itself is.
    cluster: Cluster,
    start: PathBuf,
    depth: usize,
}

impl Task {
    /// Of two different copies of a deployer either may win, so both are followed.
    fn id(&self) -> (Cluster, String, String, u64) {
        let Self { cluster, object, .. } = self;
        (cluster.clone(), object.kind().to_owned(), object.path(), hash(object.at("/spec")))
    }

    fn around<'k>(&'k self, known: &'k Known) -> Neighbours<'k> {
        Neighbours { known, cluster: &self.cluster }
    }

    fn run(&self, context: &Context<'_>, known: &Known) -> Part {
        let (object, around) = (&*self.object, self.around(known));
        let mut job = Job::new(context, object.place());
        let objects = match self.depth {
            ..=MAX_DEPTH => deployer::render(self.deployer, &mut job, object, around),
            _ => Err(Gap::failed("it deploys ever new copies of itself")),
        };
        let objects = objects.map_err(|gap| gap.decided_by(object.lasting_spec()));
        let part = Part::new(object.kind(), object.path(), self.start.clone(), job, objects);
        Part {
            cluster: deployer::destination(self.deployer, object, around),
            depth: self.depth,
            ..part
        }
    }

    /// A cluster's folder often deploys itself, and may patch its own deployers on the way. Then
    /// the patched one counts, and not the file as it stands.
    fn is_replaced_by(&self, other: &Self, part: &Part) -> bool {
        let is_unchanged = |copy: Self| copy.id() == self.id();
        self.depth == 1
            && other.start != self.start
            && part.record.used.contains(&self.start)
            && !part.deployers().any(is_unchanged)
    }
}

/// `starts`, and all that they lead to.
pub(super) fn follow(context: &Context<'_>, mut known: Known, starts: Vec<Part>) -> Vec<Part> {
    let (mut parts, mut waiting, mut seen) = (Vec::new(), Vec::<Task>::new(), BTreeSet::new());
    let mut fresh = starts;
    loop {
        for part in fresh {
            part.all_objects().for_each(|object| known.add(&part.cluster, object));
            waiting.extend(part.deployers().filter(|task| seen.insert(task.id())));
            parts.push(part);
        }
        let is_ready =
            |task: &Task| deployer::is_ready(task.deployer, &task.object, task.around(&known));
        let (has_ready, first) =
            (waiting.iter().any(is_ready), waiting.iter().map(|task| task.deployer).min());
        let is_next =
            |task: &mut Task| if has_ready { is_ready(task) } else { Some(task.deployer) == first };
        let tasks: Vec<_> = waiting.extract_if(.., is_next).collect();
        if tasks.is_empty() {
            return parts;
        }
        let rendered: Vec<_> = tasks.par_iter().map(|task| task.run(context, &known)).collect();
        let mut stays = |task: &Task| {
            let is_replaced =
                tasks.iter().zip(&rendered).any(|(other, part)| task.is_replaced_by(other, part));
            !(is_replaced && seen.remove(&task.id()))
        };
        waiting.retain(&mut stays);
        let kept: Vec<_> = tasks.iter().map(stays).collect();
        fresh = rendered
            .into_iter()
            .zip(kept)
            .filter_map(|(part, is_kept)| is_kept.then_some(part))
            .collect();
    }
}
