//! The filter's logic, with a map in place of Envoy. `tests/tests/filter` runs it in a real one.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers of tests may panic")]

mod callers;
mod config;
mod connections;
mod gateway;
mod live;
mod plugins;
mod proxy;
mod releases;
mod sidecar;
