//! Our kinds and Kubernetes's, each reduced to the fields that decisions and findings read.

mod exposure;
mod guardrail;
mod marker;
mod marks;
mod mesh;
mod namespace;
mod node;
mod policy;
mod service;
mod service_export;
mod settings;

pub(crate) use exposure::Exposure;
pub(crate) use guardrail::{Coverage, Guardrail, GuardrailSpec};
pub(crate) use marker::{EXPORT_TO, LAST_APPLIED, Markers};
pub(crate) use marks::{MANAGED, Marks};
pub use mesh::Profile;
pub(crate) use mesh::{ClusterSpec, Filter, Mesh, MeshSpec};
pub(crate) use namespace::Namespace;
pub(crate) use node::ClusterNode;
pub(crate) use policy::{Policy, PolicySpec};
pub(crate) use service::{Service, ServiceType};
pub(crate) use service_export::{MANAGED_BY, MANAGED_RECORD, ServiceExport};
pub(crate) use settings::Settings;
