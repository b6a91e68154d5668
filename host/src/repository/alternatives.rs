//! Overlays that define the same objects cannot be in one cluster, so each folder is a cluster.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use super::json::Json;
use super::object::Object;
use super::roots::Root;

/// Gives a cluster to each root that is an alternative to another. `top` is the name of the folder
/// that is read, and `namespace` that of objects which have none.
pub(super) fn name_clusters(roots: &mut [Root<'_>], top: &str, namespace: &str) {
    // Loose rules are meant for all that is beside them.
    let has_rules = |root: &Root<'_>| root.own_objects().any(Object::is_rule);
    let is_open =
        |root: &&mut Root<'_>| root.cluster.is_none() && !(root.is_loose() && has_rules(root));
    let mut roots: Vec<_> = roots.iter_mut().filter(is_open).collect();
    for group in groups(&roots, namespace) {
        let folders: Vec<_> =
            group.iter().filter_map(|at| Some(roots.get(*at)?.folder.clone())).collect();
        let names = names(&folders.iter().map(AsRef::as_ref).collect::<Vec<_>>(), top);
        for (at, name) in group.into_iter().zip(names) {
            roots.get_mut(at).into_iter().for_each(|root| root.cluster = Some(name.clone()));
        }
    }
    // Another app's overlay of the same name is for the same cluster, even if its objects differ
    // from its siblings' by a namespace or a prefix. Then those siblings are clusters too.
    let clusters: BTreeSet<_> = roots.iter().filter_map(|root| root.cluster.clone()).collect();
    let is_cluster = |root: &Root<'_>| clusters.contains(&own_name(&root.folder, top));
    let follows = |root: &Root<'_>| {
        is_cluster(root) || roots.iter().any(|other| is_cluster(other) && are_siblings(root, other))
    };
    let following: Vec<_> = roots
        .iter()
        .map(|root| root.cluster.is_none() && !root.is_loose() && follows(root))
        .collect();
    for (root, _) in roots.iter_mut().zip(following).filter(|(_, follows)| *follows) {
        root.cluster = Some(own_name(&root.folder, top));
    }
}

/// Overlays of one base, in one folder.
fn are_siblings(one: &Root<'_>, other: &Root<'_>) -> bool {
    one.folder.parent() == other.folder.parent()
        && one.units.iter().any(|unit| other.units.iter().any(|it| unit.shares_a_base_with(it)))
}

/// What a root is about: its Services and its deployers, or else whatever else exportgate reads.
fn subjects<'r>(root: &'r Root<'_>, namespace: &'r str) -> BTreeSet<[&'r str; 3]> {
    let is_main = |it: &&Object| it.is_service() || it.deployer().is_some();
    let has_main = root.own_objects().any(|it| is_main(&it));
    // Apps that live side by side often both bring their Namespace.
    let is_other = |it: &&Object| it.is_read() && it.kind() != "Namespace" && !root.is_loose();
    let objects = root.own_objects().filter(|it| if has_main { is_main(it) } else { is_other(it) });
    objects
        .map(|it| [it.kind(), it.text("/metadata/namespace").unwrap_or(namespace), it.name()])
        .collect()
}

/// The positions of the roots that are alternatives, group by group. Two are if they share most of
/// the smaller one's subjects; two apps may well share a database.
fn groups(roots: &[&mut Root<'_>], namespace: &str) -> Vec<BTreeSet<usize>> {
    let all: Vec<_> = roots
        .iter()
        .map(|root| (subjects(root, namespace), root.is_loose(), root))
        .enumerate()
        .collect();
    // One that does not build has no objects to tell by.
    let is_unbuilt = |root: &Root<'_>| {
        root.own_objects().next().is_none()
            && root.parts.iter().any(|it| !it.record.gaps.is_empty())
    };
    let mut links = Vec::new();
    for (at, (own, _, root)) in all.iter().filter(|(_, (_, is_loose, _))| !is_loose) {
        let alike = all.iter().filter(|(_, (others, _, other))| {
            2 * own.intersection(others).count() > own.len().min(others.len())
                || is_unbuilt(root) && are_siblings(root, other)
        });
        links.push(alike.map(|(other, _)| *other).chain([*at]).collect::<BTreeSet<_>>());
    }
    let mut groups = Vec::<BTreeSet<usize>>::new();
    for mut link in links.into_iter().filter(|link| link.len() > 1) {
        let joined: Vec<_> = groups.extract_if(.., |group| !group.is_disjoint(&link)).collect();
        link.extend(joined.into_iter().flatten());
        groups.push(link);
    }
    groups
}

/// The folders' own names. Where those are the same, what differs in their paths.
fn names(folders: &[&Path], top: &str) -> Vec<String> {
    let own: Vec<_> = folders.iter().map(|folder| own_name(folder, top)).collect();
    if own.iter().collect::<BTreeSet<_>>().len() == own.len() {
        return own;
    }
    let is_common = |step: &OsStr| folders.iter().all(|folder| folder.iter().any(|it| it == step));
    let name = |folder: &&Path| {
        let steps: Vec<_> =
            folder.iter().filter(|step| !is_common(step)).map(OsStr::to_string_lossy).collect();
        if steps.is_empty() {
            own_name(folder, top)
        } else {
            own_name(Path::new(&steps.join("-")), top)
        }
    };
    folders.iter().map(name).collect()
}

fn own_name(folder: &Path, top: &str) -> String {
    let name = folder.file_name().map_or(top.into(), OsStr::to_string_lossy);
    name.replace(|it: char| it.is_whitespace() || ",*?".contains(it), "-")
}
