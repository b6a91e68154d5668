//! The parts of a repository that were not rendered, and that are not the same on both sides.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Aspect, Change, Pair, Presence, paired};
use crate::base::{Name, printable};
use crate::index::{Fleet, NotRendered};

/// Nobody knows what such a part holds, so whatever happens to it may widen.
pub(super) fn changes(cluster: &Name, fleets: Pair<&Fleet>) -> Vec<Change> {
    let parts = fleets.map(|fleet| {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for part in fleet?.not_rendered.iter().filter(|part| part.is_for(cluster)) {
            parts.entry((&part.kind, &part.name)).or_default().push(part);
        }
        Some(parts)
    });
    let change = |(&(kind, name), sides): (&(&Name, &Name), Pair<&Vec<&NotRendered>>)| {
        let [old, new] = sides.map(|side| {
            side.into_iter().flatten().map(|part| part.fingerprint).collect::<BTreeSet<_>>()
        });
        let all = sides.into_iter().rev().flatten().flatten();
        let is_different = |part: &&&NotRendered| {
            old.contains(&part.fingerprint) != new.contains(&part.fingerprint)
        };
        let part = all.into_iter().find(is_different)?;
        Some(Change {
            cluster: cluster.clone(),
            kind: kind.clone(),
            namespace: Name::default(),
            name: name.clone(),
            presence: Presence::of(&sides),
            widens: true,
            gains: vec![Access::possible(
                Aspect::NotRendered,
                "anyone, by objects that were not rendered",
            )],
            losses: Vec::new(),
            causes: vec![printable(&part.reason).into_owned()],
            old: None,
            new: None,
        })
    };
    paired(parts.each_ref().map(Option::as_ref)).filter_map(change).collect()
}

/// The titles of the parts that are not among `changes`.
pub(super) fn unchanged(new: &Fleet, changes: &[Change]) -> Vec<String> {
    let listed: BTreeSet<_> = changes.iter().map(|change| (&change.kind, &change.name)).collect();
    let parts = new.not_rendered.iter().filter(|part| part.is_deployed());
    let parts = parts.filter(|part| !listed.contains(&(&part.kind, &part.name)));
    Vec::from_iter(parts.map(NotRendered::title).collect::<BTreeSet<_>>())
}
