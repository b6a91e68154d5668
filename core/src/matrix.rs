//! Who reaches what: each namespace of each cluster, put to the gates of each other's Services.
//!
//! The whole matrix grows with the square of the fleet, so only a window of it is worked out.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::gate::{Gate, ReachReason, Rule};
use crate::name::Name;
use crate::reach::{Reach, Verdict};
use crate::resolve::Resolver;
use crate::rule::{AddressBook, Call};
use crate::target::{Caller, ServiceName};
use crate::text::printable;
use crate::{Error, Fleet};

/// The most rows, and the most columns, of one answer.
const MAX_SIDE: usize = 1000;

/// The part of the matrix to work out.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MatrixWindow {
    from: Side,
    to: Side,
}

/// A run of the rows, or of the columns.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Side {
    /// Words that `NAMESPACE@CLUSTER` must all contain.
    search: String,
    skip: usize,
    take: usize,
}

impl Default for Side {
    fn default() -> Self {
        Self { search: String::new(), skip: 0, take: MAX_SIDE }
    }
}

/// One cell of the matrix.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MatrixCell {
    from: Site,
    to: Site,
}

/// A namespace in a cluster.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Site {
    cluster: Arc<str>,
    namespace: Arc<str>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Matrix {
    from: Axis,
    to: Axis,
    /// A row for each site of `from`, with a cell for each of `to`.
    cells: Vec<Vec<Tally>>,
}

#[derive(Debug, Serialize)]
struct Axis {
    sites: Vec<Site>,
    /// How many sites the search finds, within the window or not.
    total: usize,
}

/// How many of a namespace's Services give a caller each kind of access.
#[derive(Debug, Default, Serialize)]
struct Tally {
    open: usize,
    conditional: usize,
    closed: usize,
}

/// What a Service lets through of the calls from one namespace of one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum Access {
    /// All of them.
    Open,
    /// Those that meet conditions on something else, such as the account or the port.
    Conditional,
    /// None.
    Closed,
}

#[derive(Debug, Serialize)]
pub(crate) struct ServiceAccess {
    name: Name,
    access: Access,
    /// For each `consumers` that the call is in doubt with, the entries of which it must meet one.
    conditions: Vec<Vec<String>>,
    /// On a call of which only the namespace and the cluster are known.
    verdict: Verdict,
}

impl Fleet {
    pub(crate) fn matrix(&self, window: &MatrixWindow) -> Result<Matrix, Error> {
        let clusters = self.valid_clusters(None)?;
        let sites = || {
            let each = clusters.iter();
            each.flat_map(|&cluster| cluster.namespaces().into_iter().map(move |n| (cluster, n)))
        };
        let serving = sites().filter(|(cluster, name)| !cluster.space(name).services.is_empty());
        let (from, _) = window.from.select(sites())?;
        let (to, homes) = window.to.select(serving)?;

        let mut cells: Vec<Vec<Tally>> = from.sites.iter().map(|_| Vec::new()).collect();
        for (target, cluster) in to.sites.iter().zip(homes) {
            let resolver = Resolver::new(cluster, &target.namespace);
            let book = &resolver.rules.spec().named_addresses;
            let gates: Vec<_> = resolver.resolve_all().map(|service| service.gate()).collect();
            for (caller, row) in from.sites.iter().zip(&mut cells) {
                let call = caller.calling(cluster);
                row.push(gates.iter().map(|gate| access(gate, &call, book)).collect());
            }
        }
        Ok(Matrix { from, to, cells })
    }

    /// What is behind one cell, Service by Service.
    pub(crate) fn matrix_cell(&self, wanted: &MatrixCell) -> Result<Vec<ServiceAccess>, Error> {
        let MatrixCell { from, to } = wanted;
        let caller: Caller = format!("{}@{}", from.namespace, from.cluster).parse()?;
        let mut services = Vec::new();
        for cluster in self.valid_clusters(Some(&to.cluster))? {
            let (resolver, call) = (Resolver::new(cluster, &to.namespace), from.calling(cluster));
            let book = &resolver.rules.spec().named_addresses;
            for resolution in resolver.resolve_all() {
                let (name, gate) = (resolution.service.head.name().clone(), resolution.gate());
                let access = access(&gate, &call, book);
                let in_doubt = gate.consumer_lists().filter(|list| {
                    access == Access::Conditional
                        && list.position(&call, gate.ports, book).is_none()
                });
                let conditions = in_doubt.map(|list| {
                    list.open_to(&call).map(|entry| printable(&entry.to_string()).into()).collect()
                });
                let service = ServiceName {
                    namespace: to.namespace.to_string(),
                    name: name.to_string(),
                    cluster: Some(to.cluster.to_string()),
                };
                let verdict = self.reach(&Reach::new(caller.clone(), service))?;
                let conditions = conditions.collect();
                services.push(ServiceAccess { name, access, conditions, verdict });
            }
        }
        Ok(services)
    }
}

impl Side {
    /// The sites within the window, and the cluster of each.
    fn select<'a>(
        &self,
        sites: impl Iterator<Item = (&'a Cluster, &'a Name)>,
    ) -> Result<(Axis, Vec<&'a Cluster>), Error> {
        if self.take > MAX_SIDE {
            return Err(Error::new(format!("`take` is {}; the most is {MAX_SIDE}", self.take)));
        }
        let search = self.search.to_lowercase();
        let found = sites.filter(|(cluster, namespace)| {
            let label = format!("{namespace}@{}", cluster.name).to_lowercase();
            search.split_whitespace().all(|word| label.contains(word))
        });
        let found: Vec<_> = found.collect();
        let (sites, clusters) = (found.iter().skip(self.skip).take(self.take))
            .map(|&(cluster, namespace)| {
                (Site { cluster: cluster.name.clone(), namespace: namespace.clone() }, cluster)
            })
            .unzip();
        Ok((Axis { sites, total: found.len() }, clusters))
    }
}

impl Site {
    /// A call from here to a Service of `cluster`.
    fn calling<'a>(&'a self, cluster: &'a Cluster) -> Call<'a> {
        Call {
            is_local: self.cluster == cluster.name,
            cluster: cluster.rules().cluster_named(&self.cluster),
            namespace: cluster.namespace(&self.namespace),
            ..Call::default()
        }
    }
}

/// No condition is met by what is unknown, so if the bare call goes through, every call does.
fn access(gate: &Gate<'_, Rule<'_>>, call: &Call<'_>, book: &AddressBook) -> Access {
    match gate.judge(call, book).0 {
        ReachReason::Allowed => Access::Open,
        ReachReason::NoConsumerMatch | ReachReason::Guardrail
            if gate.consumer_lists().all(|list| list.open_to(call).next().is_some()) =>
        {
            Access::Conditional
        }
        _ => Access::Closed,
    }
}

impl FromIterator<Access> for Tally {
    fn from_iter<I: IntoIterator<Item = Access>>(services: I) -> Self {
        let mut tally = Self::default();
        for access in services {
            match access {
                Access::Open => tally.open += 1,
                Access::Conditional => tally.conditional += 1,
                Access::Closed => tally.closed += 1,
            }
        }
        tally
    }
}
