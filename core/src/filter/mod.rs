//! Enforcing decisions on traffic, inside Envoy.
//!
//! ```text
//! cluster index → Config → JSON ┊ JSON → Filter → pass or refuse
//!                    exportgate ┊ Envoy
//! ```
//!
//! A [`Config`] holds, for each Service, the values that its gate is made of, with inheritance and
//! guardrails already resolved. A [`Filter`] reads one, asks its [`Proxy`] who calls what, and puts
//! the call to the same gate as `reach` does. `docs/filter.md` is the manual.

mod caller;
mod config;
mod egress;
mod enforce;
mod held;
mod host;
mod options;
mod plugin;
mod proxy;
mod served;
mod table;
mod warnings;
mod workload;

pub use config::{Config, Upstream};
pub use enforce::{Event, Filter, Step};
pub(crate) use held::Held;
pub use options::{Options, Protocol, Role, UnknownCluster};
pub use proxy::Proxy;
pub(crate) use table::Table;
pub(crate) use warnings::pull_secret_note;

/// A name that lies in the map itself. In a large mesh, each pointer costs a miss of the cache.
type Key = smallvec::SmallVec<[u8; 32]>;

/// Its keys come from the configuration, so no caller can make them collide.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
