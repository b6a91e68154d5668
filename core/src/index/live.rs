//! A cluster that changes while it is asked about, as a watch on its API server shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::base::{ClusterName, Error, Time, listed, quoted};
use crate::index::{Budget, Cluster, Spending};
use crate::load::{LiveObject, ObjectKey};
use crate::model::{ExportTo, Kind, KindInfo, ObjectId, Options};

/// The index of one cluster, kept up to date one object at a time.
///
/// Unlike a [`Fleet`](crate::Fleet) it goes on answering while an object is invalid, since a
/// cluster has to be fixed while it runs.
#[derive(Debug)]
pub struct LiveCluster {
    pub(crate) index: Cluster,
    pub(crate) manifests: BTreeMap<ObjectId, Box<RawValue>>,
    pub(crate) spending: Spending,
    /// The kinds whose objects may have changed without this index knowing.
    pub(super) behind: Vec<&'static KindInfo>,
    /// Istio's default `exportTo` for Services, as it was when it was last known.
    pub(super) last_default_export_to: Option<ExportTo>,
    rules_version: u64,
}

impl LiveCluster {
    /// A cluster with no objects yet.
    pub fn new(name: &str, options: Options) -> Result<Self, Error> {
        options.check()?;
        let ClusterName(name) = name.to_owned().try_into().map_err(Error::new)?;
        let index = Cluster::new(name, Arc::new(options), []);
        let (manifests, mut spending, behind, last_default_export_to): (_, Spending, _, _) =
            Default::default();
        spending.root_namespace.clone_from(&index.rules().root_namespace);
        Ok(Self { index, manifests, spending, behind, last_default_export_to, rules_version: 0 })
    }

    /// Limits the policies that are inserted from now on. At first there is no limit.
    pub fn set_budget(&mut self, budget: Budget) {
        self.spending.limit = Some(budget);
    }

    /// The policies that were over their namespace's budget, and would fit if they were inserted again.
    pub fn fitting_again(&self) -> Vec<ObjectKey> {
        self.spending.fitting_again().cloned().map(ObjectKey).collect()
    }

    /// Says what time it is. If an exception has lapsed since, the rules count as changed.
    pub fn set_time(&mut self, now: Time) {
        self.rules_version += u64::from(self.has_lapse_by(now));
        self.index.set_time(now);
    }

    /// Whether an exception lapses by `now` that held at the time which it was last told.
    pub fn has_lapse_by(&self, now: Time) -> bool {
        let mut lapses =
            self.index.guardrails().flat_map(|it| it.lapses_after(self.index.options.now));
        lapses.any(|lapse| lapse <= now)
    }

    /// Says of which kinds the watches are behind. While any is, plans widen nothing.
    pub fn set_behind(&mut self, kinds: Vec<&'static KindInfo>) {
        self.behind = kinds;
        self.remember_default();
    }

    /// Adds or replaces an object. Returns whether anything that exportgate reads has changed.
    pub fn insert(&mut self, read: LiveObject) -> bool {
        let key = read.key();
        let spent = (key.0.kind == Kind::ServiceExportPolicy).then(|| {
            self.spending.spend(&key.0, Budget::taken_by(&read.object, read.manifest.get().len()))
        });
        let LiveObject { object, manifest } = match spent {
            Some(Err(cause)) => LiveObject::placeholder(&key, read.manifest.get(), &cause),
            _ => read,
        };
        if self.manifests.get(&key.0).is_some_and(|known| known.get() == manifest.get()) {
            return false;
        }
        self.change(&key.0, |index| index.replace(object));
        self.manifests.insert(key.0, manifest);
        true
    }

    /// Returns whether the object was there.
    pub fn remove(&mut self, ObjectKey(id): &ObjectKey) -> bool {
        if self.manifests.remove(id).is_none() {
            return false;
        }
        self.spending.release(id);
        self.change(id, |index| index.remove(id));
        true
    }

    fn change(&mut self, id: &ObjectId, change: impl FnOnce(&mut Cluster)) {
        // Only admins write these, so no tenant makes the rules compile at every change.
        let sets_up_mesh = id.kind == Kind::ExportMesh || id.kind.is_rule() && id.installs_istio();
        if sets_up_mesh {
            self.remember_default();
        }
        change(&mut self.index);
        if sets_up_mesh {
            self.spending.root_namespace.clone_from(&self.index.rules().root_namespace);
        }
        self.rules_version += u64::from(id.affects_rules());
    }

    /// The entries of Istio's default `exportTo` for Services, as it was when it was last known.
    pub fn last_default_export_to(&self) -> Option<String> {
        self.default_export_to().or(self.last_default_export_to.as_ref()).map(ToString::to_string)
    }

    /// Takes over what [`last_default_export_to`](Self::last_default_export_to) gave another
    /// process, unless this one has known the default itself.
    pub fn recall_default_export_to(&mut self, entries: &str) {
        let entries: Vec<_> = entries.split(", ").collect();
        self.last_default_export_to.get_or_insert_with(|| ExportTo::as_istio_reads(&entries));
    }

    fn remember_default(&mut self) {
        if let Some(known) = self.default_export_to() {
            self.last_default_export_to = Some(known.clone());
        }
    }

    /// Istio's default `exportTo` for Services, unless the MeshConfig in force is unknown.
    pub(super) fn default_export_to(&self) -> Option<&ExportTo> {
        let rules = self.index.rules();
        let is_unlisted = rules.mesh_config.is_none() && self.is_behind(Kind::ConfigMap);
        (!is_unlisted && rules.missing_mesh_config().is_none() && !rules.has_invalid_setup())
            .then(|| rules.default_export_to(Kind::Service))
    }

    pub(super) fn is_behind(&self, kind: Kind) -> bool {
        self.behind.contains(&kind.info())
    }

    /// Grows whenever a policy, a guardrail, the ExportMesh, a MeshConfig or Istio's default
    /// revision changes, and when an exception lapses.
    pub fn rules_version(&self) -> u64 {
        self.rules_version
    }

    /// The namespace in which the MeshConfig is looked for, and the ConfigMap's name if the
    /// ExportMesh gives one.
    pub fn mesh_config_place(&self) -> (&str, Option<&str>) {
        self.index.mesh_config_place()
    }

    /// The namespace whose policies are the whole mesh's.
    pub fn root_namespace(&self) -> &str {
        &self.spending.root_namespace
    }

    /// Whether the ExportMesh has `filter`.
    pub fn has_filter(&self) -> bool {
        self.index.rules().spec().filter.is_some()
    }

    /// The namespace of the east-west gateway: the ExportMesh's choice, or else the root namespace.
    pub fn east_west_namespace(&self) -> &str {
        self.index.rules().east_west_namespace()
    }

    /// Fails if the ExportMesh declares clusters, and this is none of them.
    pub fn check_declared(&self) -> Result<(), Error> {
        self.index.check_declared()
    }
}

impl Cluster {
    /// Why the rules of a live cluster are incomplete, though none is invalid.
    pub(crate) fn why_suspended(&self) -> Option<String> {
        let missing = || Some(self.rules().missing_mesh_config()?.message);
        self.check_declared().err().map(|error| error.message).or_else(missing)
    }

    pub(crate) fn check_declared(&self) -> Result<(), Error> {
        let rules = self.rules();
        if !rules.is_undeclared() {
            return Ok(());
        }
        let declared = listed(rules.spec().clusters.iter().map(|cluster| &cluster.name.0));
        let message = format!("the ExportMesh does not declare the cluster {}", quoted(&self.name));
        Err(Error::new(message).with_help(format!("it declares {declared}")))
    }
}
