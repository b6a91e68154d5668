//! Overlays that define the same objects cannot be in one cluster, so each folder is a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use super::deployer::Deployer;
use super::object::Object;
use super::roots::Root;

/// Gives a cluster to each root that is an alternative to another. `top` is the name of the folder
/// that is read.
pub(super) fn name_clusters(roots: &mut [Root<'_>], top: &str) {
    let is_open = |root: &&mut Root<'_>| {
        root.cluster.is_none()
            && (root.has_gitops() || root.parts.iter().any(|it| it.kind != "file"))
    };
    let mut roots: Vec<_> = roots.iter_mut().filter(is_open).collect();
    for group in groups(&roots).into_iter().filter(|group| group.len() > 1) {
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
    let following: Vec<_> =
        roots.iter().map(|root| root.cluster.is_none() && follows(root)).collect();
    for (root, _) in roots.iter_mut().zip(following).filter(|(_, follows)| *follows) {
        root.cluster = Some(own_name(&root.folder, top));
    }
}

/// Overlays of one base, in one folder.
fn are_siblings(one: &Root<'_>, other: &Root<'_>) -> bool {
    one.folder.parent() == other.folder.parent()
        && one.units.iter().any(|unit| other.units.iter().any(|it| unit.shares_a_base_with(it)))
}

/// The positions of the roots, with those together that share an object.
fn groups(roots: &[&mut Root<'_>]) -> Vec<BTreeSet<usize>> {
    // Apps that live side by side often both bring their Namespace.
    let counts =
        |it: &&Object| it.is_read() && it.kind() != "Namespace" || Deployer::of(it).is_some();
    let mut sharing = BTreeMap::<_, BTreeSet<usize>>::new();
    let mut links = Vec::new();
    for (at, root) in roots.iter().enumerate() {
        let own = || root.parts.iter().filter(|part| part.depth == 0);
        for object in own().flat_map(|part| &part.objects).map(|it| &**it).filter(counts) {
            sharing.entry((object.kind(), object.path())).or_default().insert(at);
        }
        // One that does not build has no objects to tell by.
        if own().all(|part| part.objects.is_empty() && !part.record.gaps.is_empty()) {
            links.push(
                (0..)
                    .zip(roots)
                    .filter(|(_, other)| are_siblings(root, other))
                    .map(|(at, _)| at)
                    .collect(),
            );
        }
    }
    let mut groups = Vec::<BTreeSet<usize>>::new();
    for mut link in sharing.into_values().chain(links).filter(|link| link.len() > 1) {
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
