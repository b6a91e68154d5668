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
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

pub use listing::{Entry, Listing};
pub use plan::{Plan, Step, Stored};
pub(crate) use settings::RegistrySpec;
pub use settings::{Etcd, SecretName};

use crate::cluster::Cluster;
use crate::plan::Holds;
use crate::{Error, Fleet, LiveCluster};

/// What host names resolve to. One that could not be resolved is left out.
pub type Addresses = BTreeMap<String, BTreeSet<IpAddr>>;

/// One cluster's part in the registry that its ExportMesh names.
#[derive(Debug)]
pub struct Registry<'a> {
    cluster: &'a Cluster,
    spec: &'a RegistrySpec,
    holds: Holds<'a>,
    is_live: bool,
}

impl Fleet {
    /// The registry of `cluster`, which may be left out where there is only one.
    pub fn registry(&self, cluster: Option<&str>) -> Result<Registry<'_>, Error> {
        Registry::of(self.one_cluster(cluster)?)?.ok_or_else(|| {
            Error::new("there is no registry")
                .with_help("set `registry.etcd.endpoints` in the ExportMesh")
        })
    }
}

impl LiveCluster {
    /// The registry, if there is one. It is an error while an invalid rule leaves that in doubt.
    pub fn registry(&self) -> Result<Option<Registry<'_>>, Error> {
        Ok(Registry::of(&self.index)?.map(|registry| Registry { is_live: true, ..registry }))
    }
}

impl<'a> Registry<'a> {
    fn of(cluster: &'a Cluster) -> Result<Option<Self>, Error> {
        let holds = Holds::of(cluster);
        if let Some(cause) = &holds.cluster {
            return Err(Error::new(cause));
        }
        let spec = cluster.rules().spec().registry.as_ref();
        Ok(spec.map(|spec| Self { cluster, spec, holds, is_live: false }))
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
