//! The filter module that the binary carries, in a real Envoy, with real mTLS callers.

#![cfg(feature = "e2e")]
#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "helpers of tests may panic"
)]

mod addresses;
mod agreement;
mod bootstrap;
mod egress;
mod gateway;
mod http;
mod istio;
#[path = "../../../core/tests/laws/mesh.rs"]
mod mesh;
mod rig;
mod tcp;
mod update;
