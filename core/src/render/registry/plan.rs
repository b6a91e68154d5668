//! The steps from what etcd has to what a cluster wants, which change only that cluster's entries.
//!
//! Clusters share a registry, and with it the entries of namespaces and services of one name. Such
//! an entry is owned by the cluster that made it. When that one withdraws, it hands the entry to a
//! cluster that still has entries under it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included};

use super::listing::why_gone_while_suspended;
use super::record::Record;
use super::{Addresses, Entry, Listing, Registry};
use crate::base::{printable, quoted};
use crate::index::{LiveCluster, Suspensions};
use crate::model::Etcd;

/// A key as etcd has it.
#[derive(Clone, Debug)]
pub struct Stored {
    key: String,
    revision: i64,
    record: Option<Record>,
}

impl Stored {
    /// `revision` is that of its last change. The key and the value may be anything at all.
    pub fn new(key: &[u8], value: &[u8], revision: i64) -> Self {
        Self { key: String::from_utf8_lossy(key).into(), revision, record: Record::parse(value) }
    }

    /// The cluster that owns it, and its value. A value that was copied to another key has no owner.
    fn owned(&self, root: &str) -> Option<(&str, &Record)> {
        let record = self.record.as_ref().filter(|record| record.key(root) == self.key)?;
        Some((record.cluster()?, record))
    }
}

/// What brings the registry up to date.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// In the order to take them in: readers need a service's entry before and after its endpoints'.
    pub steps: Vec<Step>,
    /// What is exported and yet left out, and why.
    pub notes: Vec<String>,
}

/// A change of one key, and what must still hold when it is made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The key.
    pub key: String,
    /// Its new value. Without one it is deleted, provided that no key lies under it.
    pub value: Option<String>,
    /// The revision of the key's last change must be this. It is 0 for a key that must not exist.
    pub revision: i64,
    /// A key that must exist.
    pub parent: Option<String>,
    /// Why the cluster withdraws the entry, if it does.
    pub reason: Option<String>,
    /// The namespace of the Service that the entry is for, if it is for one.
    pub namespace: Option<String>,
}

impl Registry<'_> {
    /// `stored` is all that lies under [`Etcd::root`]. A host name that is not `resolved` keeps the
    /// addresses that it has there, so that a failure of DNS withdraws nothing.
    pub fn plan(&self, stored: &[Stored], resolved: &Addresses) -> Plan {
        let (root, cluster) = (self.etcd().root(), &*self.cluster.name);
        let mut addresses = resolved.clone();
        for (_, record) in own(cluster, &root, stored) {
            if let Some(host) = record.host().filter(|host| !resolved.contains_key(*host)) {
                addresses.entry(host.to_owned()).or_default().extend(record.address);
            }
        }
        let Listing { entries, notes } = self.listing(&addresses);
        let wanted: BTreeSet<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
        // Withdrawals come first, as they take access away.
        let steps = withdrawals(cluster, &root, stored, |record| {
            if wanted.contains(record.key(&root).as_str()) { None } else { self.why_gone(record) }
        });
        let mut plan = Plan { steps, notes };
        let by_key: BTreeMap<_, _> = stored.iter().map(|it| (&it.key, it)).collect();
        for entry in &entries {
            plan.publish(cluster, &root, entry, by_key.get(&entry.key).copied());
        }
        plan
    }
}

impl Plan {
    /// Withdraws all that `cluster` has in a registry which its ExportMesh no longer names.
    pub fn withdrawal(cluster: &LiveCluster, etcd: &Etcd, stored: &[Stored]) -> Self {
        let why_gone = |_: &Record| Some("the ExportMesh no longer names this registry".to_owned());
        let steps = withdrawals(&cluster.index.name, &etcd.root(), stored, why_gone);
        Self { steps, notes: Vec::new() }
    }

    /// Withdraws what valid guardrails forbid, while [`LiveCluster::registry`] is an error.
    pub fn narrowing(cluster: &LiveCluster, etcd: &Etcd, stored: &[Stored]) -> Self {
        let (index, suspensions) = (&cluster.index, Suspensions::of(cluster));
        let why_gone = |record: &Record| why_gone_while_suspended(index, &suspensions, record);
        Self { steps: withdrawals(&index.name, &etcd.root(), stored, why_gone), notes: Vec::new() }
    }

    fn publish(&mut self, cluster: &str, root: &str, entry: &Entry, stored: Option<&Stored>) {
        let Entry { key, value, record } = entry;
        match stored.map(|stored| stored.owned(root)) {
            Some(Some((_, found))) if found == record => {}
            Some(other) if other.is_none_or(|(owner, _)| owner != cluster) => {
                // To share a namespace, or a service with the same metadata, is no conflict.
                let is_same = other.is_some_and(|(_, found)| {
                    found.annotations().eq(record.annotations()) && !record.is_endpoint()
                });
                let owner = other.map_or("another writer".to_owned(), |(owner, _)| {
                    format!("cluster {}", quoted(owner))
                });
                let note = format!("`{key}` belongs to {owner}, and is left as it is");
                self.notes.extend((record.source().is_some() && !is_same).then_some(note));
            }
            _ => self.steps.push(Step {
                key: key.clone(),
                value: Some(value.clone()),
                revision: stored.map_or(0, |stored| stored.revision),
                parent: record.parent_key(root),
                reason: None,
                namespace: record.source().map(|(namespace, _)| namespace.to_owned()),
            }),
        }
    }
}

/// Withdraws each of the cluster's entries for which there is a reason, from the endpoints up.
fn withdrawals(
    cluster: &str,
    root: &str,
    stored: &[Stored],
    why_gone: impl Fn(&Record) -> Option<String>,
) -> Vec<Step> {
    // Who owns each key once the steps so far are taken.
    let mut owners: BTreeMap<_, _> =
        stored.iter().map(|it| (it.key.as_str(), it.owned(root).map(|(owner, _)| owner))).collect();
    let own: BTreeMap<_, _> =
        own(cluster, root, stored).map(|it| (it.0.key.as_str(), it)).collect();
    let mut steps = Vec::new();
    for (key, (stored, record)) in own.into_iter().rev() {
        let Some(mut reason) = why_gone(record) else { continue };
        let (first, end) = (format!("{key}/"), format!("{key}0"));
        let below: Vec<_> =
            owners.range::<str, _>((Included(&*first), Excluded(&*end))).map(|it| *it.1).collect();
        let remains = match below.iter().copied().flatten().next() {
            _ if below.contains(&Some(cluster)) => continue,
            Some(heir) => {
                reason = format!("{reason}; cluster {} takes the entry over", quoted(heir));
                owners.insert(key, Some(heir));
                Some(record.handed_to(heir))
            }
            None if below.is_empty() => {
                owners.remove(key);
                None
            }
            None => {
                reason.push_str("; the entry stays, bare, since others' entries lie under it");
                Some(record.without_annotations())
            }
        };
        steps.extend((remains.as_ref() != Some(record)).then(|| Step {
            key: key.to_owned(),
            value: remains.map(|record| record.to_string()),
            revision: stored.revision,
            parent: None,
            reason: Some(printable(&reason).into_owned()),
            namespace: record.source().map(|(namespace, _)| namespace.to_owned()),
        }));
    }
    steps
}

fn own<'s>(
    cluster: &str,
    root: &str,
    stored: &'s [Stored],
) -> impl Iterator<Item = (&'s Stored, &'s Record)> {
    stored.iter().filter_map(move |it| Some((it, it.owned(root).filter(|it| it.0 == cluster)?.1)))
}
