//! The webhook, its CRDs and its chart, against a real API server.

#![cfg(feature = "e2e")]

mod crds;
