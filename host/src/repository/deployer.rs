//! The objects that deploy others.

use super::gap::{Gap, Result};
use super::job::Job;
use super::json::Json;
use super::known::{Cluster, Neighbours};
use super::object::Object;
use super::{argo, flagger, flux};

/// In the order in which they are rendered, when none has all that it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Deployer {
    Kustomization,
    Application,
    ApplicationSet,
    HelmRelease,
    Canary,
    /// One that exportgate does not follow.
    Other,
    /// Meant as one of the above, by the look of it.
    Misspelled,
}

/// Its API group and its name.
type Kind = (&'static str, &'static str, Deployer);

const KINDS: [Kind; 8] = [
    ("kustomize.toolkit.fluxcd.io", "Kustomization", Deployer::Kustomization),
    ("argoproj.io", "Application", Deployer::Application),
    ("argoproj.io", "ApplicationSet", Deployer::ApplicationSet),
    ("helm.toolkit.fluxcd.io", "HelmRelease", Deployer::HelmRelease),
    ("flagger.app", "Canary", Deployer::Canary),
    ("fluxcd.controlplane.io", "ResourceSet", Deployer::Other),
    ("helm.cattle.io", "HelmChart", Deployer::Other),
    ("helm.fluxcd.io", "HelmRelease", Deployer::Other),
];

fn has_one_kind(group: &str) -> bool {
    group.ends_with(".toolkit.fluxcd.io")
}

impl Deployer {
    /// None for an object from a dump of a cluster, which has what it deployed too.
    pub(super) fn of(object: &Object) -> Option<Self> {
        let own = || KINDS.iter().filter(|(group, ..)| object.group() == *group);
        let exact = own().find(|(_, kind, _)| object.kind() == *kind).map(|(.., it)| *it);
        let is_near = |(group, kind, _): &Kind| {
            has_one_kind(group) || object.kind().eq_ignore_ascii_case(kind)
        };
        let deployer = exact.or_else(|| own().any(is_near).then_some(Self::Misspelled));
        deployer.filter(|_| object.at("/metadata/uid").is_null())
    }

    /// Those that a text may have. It is quick, so that a large file need not be parsed twice.
    pub(super) fn mentioned_in(text: &str) -> impl Iterator<Item = Self> {
        let is_there = |(group, kind, _): &&Kind| {
            text.contains(&format!("{group}/v"))
                && (has_one_kind(group)
                    || text.to_ascii_lowercase().contains(&kind.to_ascii_lowercase()))
        };
        KINDS.iter().filter(is_there).map(|(.., deployer)| *deployer)
    }

    /// Whether it says which folders of a repository are deployed.
    pub(super) fn is_gitops(self) -> bool {
        self <= Self::ApplicationSet
    }

    /// A HelmRelease and a Canary come last, when all that they may refer to is there.
    pub(super) fn is_ready(self, object: &Object, around: Neighbours<'_>) -> bool {
        match self {
            Self::Kustomization => flux::kustomization::is_ready(object, around),
            _ => self.is_gitops(),
        }
    }

    pub(super) fn destination(self, object: &Object, around: Neighbours<'_>) -> Cluster {
        let other = match self {
            Self::Kustomization | Self::HelmRelease => flux::destination(object),
            Self::Application => argo::destination(object, around.known),
            _ => None,
        };
        other.or_else(|| around.cluster.clone())
    }

    /// The objects that it applies. Those that it only makes go into the job's record.
    pub(super) fn render(
        self,
        job: &mut Job<'_>,
        object: &Object,
        around: Neighbours<'_>,
    ) -> Result<Vec<Object>> {
        let made = match self {
            Self::Kustomization => return flux::kustomization::render(job, object, around),
            Self::Application => return argo::application::render(job, object),
            Self::HelmRelease => return flux::release::render(job, object, around),
            Self::ApplicationSet => argo::application_set::applications(job, object, around.known),
            Self::Canary => flagger::made_by(object, around),
            Self::Misspelled => {
                return Err(Gap::failed(format!("`{}` has no such kind", object.group())));
            }
            Self::Other => {
                return Err(Gap::unsupported(format!(
                    "exportgate does not follow this kind of `{}`",
                    object.group()
                )));
            }
        };
        job.record.derived.extend(made);
        Ok(Vec::new())
    }
}
