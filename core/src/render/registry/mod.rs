//! A service registry in etcd, in the format that CN-WAN's operator v0.7.0 writes.
//!
//! ```text
//! cluster index + addresses of host names → Listing ┐
//!                              what etcd has: Stored ┴→ Plan
//! ```
//!
//! The registry follows export decisions, and none of them depends on it. The caller does the I/O:
//! it resolves [`Registry::hosts`], reads the keys under [`Etcd::root`], and takes each [`Step`] in
//! a transaction. `docs/registry.md` is the manual.

mod listing;
mod plan;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

pub use listing::{Entry, Listing};
pub use plan::{Plan, Step, Stored};

use crate::base::Error;
use crate::index::{Cluster, Fleet, Suspensions};
use crate::model::{Etcd, RegistrySpec};

/// What host names resolve to. One that could not be resolved is left out.
pub type Addresses = BTreeMap<String, BTreeSet<IpAddr>>;

/// One cluster's part in the registry that its ExportMesh names.
#[derive(Debug)]
pub struct Registry<'a> {
    cluster: &'a Cluster,
    spec: &'a RegistrySpec,
    suspensions: Suspensions<'a>,
    is_live: bool,
}

pub(crate) fn registry<'a>(fleet: &'a Fleet, cluster: Option<&str>) -> Result<Registry<'a>, Error> {
    Registry::of(fleet.one_cluster(cluster)?, false)?.ok_or_else(|| {
        Error::new("there is no registry")
            .with_help("set `registry.etcd.endpoints` in the ExportMesh")
    })
}

impl<'a> Registry<'a> {
    pub(crate) fn of(cluster: &'a Cluster, is_live: bool) -> Result<Option<Self>, Error> {
        let suspensions = Suspensions::of(cluster);
        if let Some(cause) = &suspensions.cluster {
            return Err(Error::new(cause));
        }
        let spec = cluster.rules().spec().registry.as_ref();
        Ok(spec.map(|spec| Self { cluster, spec, suspensions, is_live }))
    }

    /// Where it is kept.
    pub fn etcd(&self) -> &'a Etcd {
        &self.spec.etcd
    }

    /// How often it is to be read again, and host names resolved again, when nothing has changed.
    pub fn resync_seconds(&self) -> u16 {
        self.spec.resync_seconds.map_or(30, |seconds| seconds.0)
    }
}
