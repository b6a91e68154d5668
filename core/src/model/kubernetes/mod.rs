//! Kubernetes's kinds, each reduced to the fields that decisions and findings read.

pub(super) mod exposure;
mod gateway_service;
mod ingress;
pub(super) mod inline;
pub(super) mod managed;
pub(super) mod marker;
pub(super) mod namespace;
pub(super) mod node;
pub(super) mod provider;
pub(super) mod publishing;
pub(super) mod reference_grant;
pub(super) mod route;
pub(super) mod service;
pub(super) mod service_export;
