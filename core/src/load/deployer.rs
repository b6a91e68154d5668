//! The kinds of object that deploy others.

/// A kind of object that deploys others. Of those that wait for each other, the least is rendered first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Deployer {
    /// Flux's Kustomization.
    Kustomization,
    /// Argo CD's Application.
    Application,
    /// Argo CD's ApplicationSet.
    ApplicationSet,
    /// Flux's HelmRelease.
    HelmRelease,
    /// Flagger's Canary.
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
    /// None for an object with a UID. That is from a dump of a cluster, which has what it deployed too.
    pub fn of(group: &str, kind: &str, has_uid: bool) -> Option<Self> {
        let own = || KINDS.iter().filter(|(known, ..)| group == *known);
        let exact = own().find(|(_, known, _)| kind == *known).map(|(.., it)| *it);
        let is_near =
            |(_, known, _): &Kind| has_one_kind(group) || kind.eq_ignore_ascii_case(known);
        exact.or_else(|| own().any(is_near).then_some(Self::Misspelled)).filter(|_| !has_uid)
    }

    /// Those that a text may have. It is quick, so that a large file need not be parsed twice.
    pub fn mentioned_in(text: &str) -> impl Iterator<Item = Self> {
        let is_there = |(group, kind, _): &&Kind| {
            text.contains(&format!("{group}/v"))
                && (has_one_kind(group)
                    || text.to_ascii_lowercase().contains(&kind.to_ascii_lowercase()))
        };
        KINDS.iter().filter(is_there).map(|(.., deployer)| *deployer)
    }

    /// Whether it says which folders of a repository are deployed.
    pub fn is_gitops(self) -> bool {
        self <= Self::ApplicationSet
    }
}
