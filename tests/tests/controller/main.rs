//! The controller against real API servers, under the chart's RBAC and beside the webhook.

#![cfg(feature = "e2e")]
#![expect(clippy::indexing_slicing, reason = "helpers of tests may panic")]

mod exports;
mod faults;
mod install;
mod istio;
mod registry;
mod render;
mod rig;
