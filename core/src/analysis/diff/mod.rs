//! What a change of the input does: who gains access, and who loses it.
//!
//! Text is not compared, since the same rule means something else once a label, a named address or
//! a port's name has changed, and different rules may mean the same. Each side's rules become a
//! formula for the calls that they allow, and a search looks for a call that
//! only one side allows. A gain is reported unless the search proves that there is no such call.

mod causes;
mod change;
mod example;
mod filter;
mod formula;
mod gains;
mod permissions;
mod publishing;
mod search;
mod siblings;
mod spelling;
mod translate;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

pub use change::{Access, Aspect, Change, Diff, Presence};
pub use example::ExampleCall;

use crate::analysis::check::Routes;
use crate::analysis::decide::Decision;
use crate::base::{Error, Finding, Name, joined};
use crate::index::{Cluster, Fleet};
use crate::model::network::{self, may_admit_more};
use crate::model::{Kind, ObjectId};
use crate::policy::{Resolution, Resolver};
use gains::gains;
use permissions::{Permissions, Side};
use translate::KnownObjects;

/// Something of the old input and of the new one, either of which may lack it.
type Pair<T> = [Option<T>; 2];

pub(crate) fn diff(fleet: &Fleet, new: &Fleet) -> Result<Diff, Error> {
    fleet.validate()?;
    new.validate()?;
    let (mut changes, mut findings) = (Vec::new(), Vec::new());
    for (name, [before, after]) in paired([Some(&fleet.clusters), Some(&new.clusters)]) {
        findings.extend(newly_broken_routes([before, after]));
        let known = KnownObjects::new(&before.into_iter().chain(after).collect::<Vec<_>>());
        let before = before.map(|cluster| Side::new(cluster, &known, fleet, new));
        let after = after.map(|cluster| Side::new(cluster, &known, new, fleet));
        let review = Review { cluster: name, sides: [before.as_ref(), after.as_ref()] };
        changes.extend(review.changes());
    }
    Ok(Diff { widens: changes.iter().any(|change| change.widens), changes, findings })
}

fn newly_broken_routes(clusters: Pair<&Cluster>) -> Vec<Finding> {
    let [old, mut new] = clusters.map(|cluster| {
        let Some(cluster) = cluster else { return Vec::new() };
        let routes = Routes::of(cluster);
        let findings = routes.all().flat_map(|route| routes.broken(route, None));
        findings.map(|finding| finding.in_cluster(&cluster.name)).collect()
    });
    let known: BTreeSet<_> = old.iter().map(|finding| &finding.message).collect();
    new.retain(|finding| !known.contains(&finding.message));
    new
}

/// One cluster, before and after.
struct Review<'s, 'a> {
    cluster: &'s Name,
    sides: Pair<&'s Side<'a>>,
}

impl<'s, 'a> Review<'s, 'a> {
    fn changes(&self) -> Vec<Change> {
        let mut changes = Vec::from_iter(self.mesh());
        changes.extend(self.network_policies());
        let clusters: Pair<&'a Cluster> = self.sides.map(|side| Some(side?.cluster));
        for (namespace, by_namespace) in
            paired(clusters.map(|cluster| Some(&cluster?.by_namespace)))
        {
            let resolvers = clusters.map(|cluster| Some(Resolver::new(cluster?, namespace)));
            for (_, services) in paired(by_namespace.map(|objects| Some(&objects?.services))) {
                let resolvers = resolvers.each_ref().map(Option::as_ref);
                let resolved = zip(resolvers, services, |it, service| it.resolve(service));
                changes.extend(self.service(resolved.each_ref().map(Option::as_ref)));
            }
            for (_, objects @ [old, new]) in
                paired(by_namespace.map(|objects| Some(&objects?.networking)))
            {
                let permissions =
                    zip(self.sides, objects, |side, it| Permissions::of_networking(side, it));
                let change =
                    old.or(new).map(|object| self.compare(&object.header.id, &permissions));
                changes.extend(change.filter(Change::moves_access));
            }
        }
        changes.sort_by(|a, b| {
            (&a.namespace, &a.name, &a.kind).cmp(&(&b.namespace, &b.name, &b.kind))
        });
        changes
    }

    fn service(&self, resolutions @ [old, new]: Pair<&Resolution<'a>>) -> Option<Change> {
        let permissions = zip(self.sides, resolutions, Permissions::of_service);
        let mut change = self.compare(&old.or(new)?.service.header.id, &permissions);
        let [before, after] =
            zip(self.sides, resolutions, |side, it| (&**side.cluster.rules(), it));
        change.gains.extend(publishing::of_service([before, after]));
        change.losses.extend(publishing::of_service([after, before]));
        let [was, is] = self.sides.map(|side| Some(side?.cluster));
        change.gains.extend(old.zip(is).and_then(|(old, is)| siblings::released(old, is, new)));
        change.losses.extend(new.zip(was).and_then(|(new, was)| siblings::released(new, was, old)));
        change.widens = !change.gains.is_empty();
        let export = |side: Option<&Resolution<'_>>| side.map(|it| (it.mode, it.reason));
        if !change.moves_access() && export(old) == export(new) {
            return None;
        }
        if let (Some(old), Some(new)) = (old, new) {
            change.causes = causes::causes(old, new);
            change.causes.extend(before.zip(after).and_then(|both| publishing::cause(both.into())));
            let mut all = change.gains.iter().chain(&change.losses);
            if change.causes.is_empty() && all.any(|access| access.aspect != Aspect::Export) {
                let cause = "the labels or the addresses that its rules refer to have changed";
                change.causes.push(cause.to_owned());
            }
        }
        [change.old, change.new] = zip(self.sides, resolutions, |side, it| {
            Decision::new(side.cluster, it, &side.directory)
        });
        Some(change)
    }

    fn mesh(&self) -> Option<Change> {
        let [old, new] = self.sides;
        let (old, new) = old.zip(new)?;
        let id =
            ObjectId { kind: Kind::ExportMesh, group: "", namespace: None, name: "default".into() };
        let [gains, losses] = [(old, new), (new, old)].map(|(shut, open)| {
            let published = publishing::of_mesh(shut.cluster.rules(), open.cluster.rules());
            [filter::gains(shut, open), published].concat()
        });
        let change = self.change(&id, gains, losses);
        change.moves_access().then_some(change)
    }

    /// A cluster that comes or goes has no pods on the other side, whose calls could differ.
    fn network_policies(&self) -> Vec<Change> {
        let [Some(old), Some(new)] = self.sides.map(|side| Some(side?.cluster.network.by_id()))
        else {
            return Vec::new();
        };
        let who = "some calls that network policy decides";
        let change = |(id, policies @ [old, new]): (&&ObjectId, Pair<&&network::Policy>)| {
            let [gains, losses] = [(old, new), (new, old)].map(|(shut, open)| {
                let may_gain = may_admit_more(shut.copied(), open.copied());
                Vec::from_iter(may_gain.then(|| Access::possible(Aspect::NetworkPolicy, who)))
            });
            Change { presence: Presence::of(&policies), ..self.change(id, gains, losses) }
        };
        paired([Some(&old), Some(&new)]).map(change).filter(Change::moves_access).collect()
    }

    fn compare(&self, id: &ObjectId, [old, new]: &Pair<Permissions<'s, 'a>>) -> Change {
        let (old, new) = (old.as_ref(), new.as_ref());
        let gained = new.map(|new| gains(old, new)).unwrap_or_default();
        let lost = old.map(|old| gains(new, old)).unwrap_or_default();
        Change { presence: Presence::of(&[old, new]), ..self.change(id, gained, lost) }
    }

    fn change(&self, id: &ObjectId, gains: Vec<Access>, losses: Vec<Access>) -> Change {
        Change {
            cluster: self.cluster.clone(),
            kind: id.kind.to_string().into(),
            namespace: id.namespace.clone().unwrap_or_default(),
            name: id.name.clone(),
            presence: Presence::Kept,
            widens: !gains.is_empty(),
            gains,
            losses,
            causes: Vec::new(),
            old: None,
            new: None,
        }
    }
}

impl Change {
    fn moves_access(&self) -> bool {
        self.widens || !self.losses.is_empty()
    }
}

/// Every key of either map in order, with its value in each.
fn paired<K: Ord, V>(maps: Pair<&BTreeMap<K, V>>) -> impl Iterator<Item = (&K, Pair<&V>)> {
    let keys: BTreeSet<_> = maps.into_iter().flatten().flat_map(BTreeMap::keys).collect();
    keys.into_iter().map(move |key| (key, maps.map(|map| map?.get(key))))
}

fn zip<A, B, C>([a, b]: Pair<A>, [c, d]: Pair<B>, join: impl Fn(A, B) -> C) -> Pair<C> {
    [a.zip(c), b.zip(d)].map(|both| both.map(|(first, second)| join(first, second)))
}

/// "`a`, `b`", in full: a reviewer must see all that is gained.
fn cited(values: impl IntoIterator<Item = impl Display>) -> String {
    joined(values.into_iter().map(|value| format!("`{value}`")), ", ")
}
