//! The filter that runs inside Envoy, and its stored configuration.
//!
//! ```text
//! cluster index → Config → JSON ┊ JSON → Filter → pass or refuse
//!                    exportgate ┊ Envoy
//! ```
//!
//! A [`Config`] holds, for each Service, the values that its access policy is made of, with inheritance and
//! guardrails already resolved. A [`Filter`] reads one, asks its [`Proxy`] who calls what, and puts
//! the call to the same access policy as `reach` does.
//!
//! May use: `base`, `model`, `policy`.

mod caller;
mod config;
mod connections;
mod egress;
mod egress_rules;
mod enforce;
mod host;
mod options;
mod origin;
mod packed;
mod proxy;
mod served;
mod workload;

pub(crate) use config::{
    AccessRules, Entry, EntryPort, Forwarding, FromRule, Labelled, LaterRules, Limits, MeshCluster,
    VERSION,
};
pub use config::{Config, Upstream};
pub(crate) use egress_rules::{
    Egress, EgressGuard, Endpoint, Group, SelectingPolicy, ServiceAddress,
};
pub use enforce::{Event, Filter, Step};
pub use options::{Options, Protocol, Role};
pub(crate) use origin::CallerClusters;
pub(crate) use packed::compressed;
pub use proxy::Proxy;

/// A name that lies in the map itself. In a large mesh, each pointer costs a miss of the cache.
type Key = smallvec::SmallVec<[u8; 32]>;

/// Its keys come from the configuration, so no caller can make them collide.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
