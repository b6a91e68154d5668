//! The gains that a team lets pass.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::gains::gains;
use super::permissions::{Permissions, Side};
use super::translate::KnownObjects;
use super::{Access, Aspect, Change, Diff, Presence, Resolved, requests};
use crate::base::{Error, alternatives, quoted};
use crate::index::Cluster;
use crate::model::{Kind, ObjectId};
use crate::policy::Resolver;

/// Gains that are listed, and are no reason to refuse a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allowance {
    /// Those of a new Service that gets no more than unchanged policy gives.
    New,
    /// All of one aspect.
    Aspect(Aspect),
}

impl Allowance {
    /// The words that [`FromStr`] takes.
    pub fn names() -> impl Iterator<Item = String> {
        ["new".to_owned()].into_iter().chain(Aspect::ALL.iter().map(ToString::to_string))
    }

    fn covers(self, gain: &Access) -> bool {
        match self {
            Self::New => gain.by_unchanged_policy,
            Self::Aspect(aspect) => gain.aspect == aspect,
        }
    }
}

impl FromStr for Allowance {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let all = [Self::New].into_iter().chain(Aspect::ALL.iter().copied().map(Self::Aspect));
        all.zip(Self::names()).find_map(|(it, name)| (name == word).then_some(it)).ok_or_else(
            || {
                let names: Vec<_> = Self::names().collect();
                let expected = alternatives(names.iter().map(String::as_str));
                Error::new(format!("{} is none of {expected}", quoted(word)))
            },
        )
    }
}

impl Diff {
    /// Marks the gains that one of `allowances` covers as [allowed](Access::allowed).
    pub fn allow(&mut self, allowances: &[Allowance]) {
        for gain in self.changes.iter_mut().flat_map(|change| &mut change.gains) {
            gain.allowed |= allowances.iter().any(|allowance| allowance.covers(gain));
        }
    }
}

impl Change {
    /// Whether it has gains, and all of them are allowed.
    pub fn is_allowed(&self) -> bool {
        self.widens && self.gains.iter().all(|gain| gain.allowed)
    }
}

/// Marks those gains of each new Service that the old rules give to any Service of its name, labels
/// and ports. What its own markers, its ServiceExport or a changed rule add is not among them.
pub(super) fn mark_inherited(changes: &mut [Change], [old, new]: [&Cluster; 2]) {
    let is_new =
        |it: &&mut Change| it.presence == Presence::Added && *it.kind == *Kind::Service.name();
    let added = changes.iter_mut().filter(is_new).filter_map(|change| {
        let service = new.service(&ObjectId::service(&change.namespace, &change.name))?;
        Some((change, (service, service.without_requests())))
    });
    let (changes, services): (Vec<_>, Vec<_>) = added.unzip();
    if changes.is_empty() {
        return;
    }
    let (known, clusters) = (KnownObjects::new(&[old, new]), BTreeSet::new());
    let [before, after] = [old, new].map(|it| Side::new(it, &known, &clusters, &clusters));
    for (change, (service, plain)) in changes.into_iter().zip(&services) {
        let namespace = service.header.namespace();
        let (resolver, inherited) =
            (Resolver::new(new, namespace), Resolver::new(old, namespace).resolve(plain));
        let resolution = resolver.resolve(service);
        let given = Permissions::of_service(&before, &inherited);
        let mut excess = gains(Some(&given), &Permissions::of_service(&after, &resolution));
        excess.extend(requests::gains(
            None,
            Resolved { resolver: &resolver, resolution: &resolution },
        ));
        for gain in &mut change.gains {
            let is_inherited =
                matches!(gain.aspect, Aspect::Export | Aspect::ExportTo | Aspect::Consumers);
            gain.by_unchanged_policy =
                is_inherited && excess.iter().all(|more| more.aspect != gain.aspect);
        }
    }
}
