//! Decides which Kubernetes Services leave a cluster, which namespaces see them, and who may call
//! them, and says why.
//!
//! This crate has no I/O, clock or threads, so it gives the same answers natively and in
//! WebAssembly. Data flows one way:
//!
//! ```text
//! text → objects → cluster index → resolution → decision | explanation | verdict | findings
//! ```
//!
//! ```
//! use exportgate_core::{Fleet, Options, Selection, Source};
//!
//! let manifests = Source::new("shop.yaml", r#"
//! apiVersion: exportgate.io/v1alpha1
//! kind: ServiceExportPolicy
//! metadata: {name: default, namespace: shop}
//! spec: {export: Auto, exportTo: [".", web]}
//! ---
//! apiVersion: v1
//! kind: Service
//! metadata: {name: cart, namespace: shop}
//! "#);
//! let fleet = Fleet::read([&manifests], Options::default())?;
//! let cart = &fleet.decide(&Selection::default())?.services[0];
//! assert!(cart.exported);
//! assert_eq!(cart.export_to.join(","), "shop,web");
//! # Ok::<(), exportgate_core::Error>(())
//! ```

mod admission;
pub mod api;
mod cause;
mod check;
mod cluster;
mod crd;
mod decision;
pub mod diff;
mod directory;
mod endpoint_slices;
mod error;
mod explain;
mod export_test;
pub mod filter;
mod finding;
mod fleet;
mod gate;
pub mod gateway;
mod input;
mod istio;
mod kinds;
mod labels;
pub mod layout;
mod limit;
mod live;
mod manifest;
mod matrix;
mod name;
mod network;
mod object;
mod peers;
mod plan;
mod publishing;
mod reach;
pub mod registry;
mod resolve;
mod rule;
mod rules;
mod source;
mod syntax;
mod target;
mod text;

pub use admission::{Admit, Operation, Response as AdmissionResponse, Review, ReviewResponse};
pub use crd::crds;
pub use decision::{ClusterSettings, DecidedBy, Decision, Decisions, Origin, Selection};
pub use error::Error;
pub use explain::{Cut, Effect, Explanation, FieldChain, Step};
pub use export_test::{ExportTest, TestReport};
pub use finding::{Code, Finding, Related, Severity, Warnings};
pub use fleet::Fleet;
pub use gate::ReachReason;
pub use input::{Input, ONLY_CLUSTER, Options};
pub use kinds::Profile;
pub use limit::Field;
pub use live::{LiveCluster, LiveObject, ObjectKey};
pub use network::{CallStep, EndpointVerdict, HostName, PodReach, Stage, Tier, Transport};
pub use plan::{
    Action, Change, Condition, Outcome, Patch, Pending, Planner, RenderedChange, Rendering,
    RuleStatus, ServiceSettings, Survey, Violation,
};
pub use reach::{Reach, Verdict};
pub use resolve::{ExportReason, Level};
pub use rule::{Mode, Port};
pub use source::{Place, Source};
pub use target::{Caller, PodName, ServiceName};
pub use text::printable;
