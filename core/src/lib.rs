//! Decides which Kubernetes Services leave a cluster, which namespaces see them, and who may call
//! them, and says why.
//!
//! This crate has no I/O, clock or threads, so it gives the same answers natively and in
//! WebAssembly. `docs/architecture.md` shows its layers.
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

#![cfg_attr(
    all(feature = "filter-only", target_arch = "wasm32"),
    allow(dead_code, unused_imports, unreachable_pub, reason = "what is left out uses these")
)]

#[cfg(not(all(feature = "filter-only", target_arch = "wasm32")))]
mod analysis;
#[cfg(not(all(feature = "filter-only", target_arch = "wasm32")))]
pub mod api;
mod base;
mod dataplane;
mod index;
mod load;
mod model;
mod policy;
#[cfg(not(all(feature = "filter-only", target_arch = "wasm32")))]
mod render;

pub use base::{
    Caller, Code, Error, Finding, Place, PodName, Related, ServiceName, Severity, Source, Time,
    Warnings, WorkloadName, printable,
};
#[cfg(not(all(feature = "filter-only", target_arch = "wasm32")))]
pub use beyond_the_filter::*;

/// The Envoy filter, and its configuration. `docs/reference/filter.md` is the manual.
pub mod filter {
    pub use crate::dataplane::{
        Config, Event, Filter, Options, Protocol, Proxy, Role, Step, Upstream,
    };
    pub use crate::model::UnknownCluster;
}

#[cfg(not(all(feature = "filter-only", target_arch = "wasm32")))]
mod beyond_the_filter {
    pub use crate::analysis::admission::{
        Admit, Operation, Response as AdmissionResponse, Review, ReviewResponse,
    };
    pub use crate::analysis::check::Checked;
    pub use crate::analysis::decide::{
        ClusterSettings, DecidedBy, Decision, Decisions, Origin, Selection,
    };
    pub use crate::analysis::exception::GuardrailException;
    pub use crate::analysis::explain::{Cut, Effect, Explanation, FieldChain, Step};
    pub use crate::analysis::export_test::{ExportTest, TestReport};
    pub use crate::analysis::reach::{
        CallStep, EndpointVerdict, HostName, PodReach, Reach, Stage, Verdict, WorkloadReach,
    };
    pub use crate::index::{Budget, Fleet, Input, LiveCluster, ONLY_CLUSTER};
    pub use crate::load::{LiveObject, ObjectKey};
    pub use crate::model::network::{Tier, Transport};
    pub use crate::model::{Field, Mode, Options, Port, Profile};
    pub use crate::policy::{ExportReason, Level, ReachReason};
    pub use crate::render::crd::crds;
    pub use crate::render::plan::{
        Action, Change, Condition, Failure, Outcome, Patch, Pending, Planner, RenderedChange,
        Rendering, RuleStatus, ServiceSettings, Survey, Violation,
    };
    pub use crate::render::schema::json_schema;

    /// What a change of the input does: who gains access, and who loses it.
    pub mod diff {
        pub use crate::analysis::diff::{
            Access, Allowance, Aspect, Change, Diff, ExampleCall, Presence,
        };
    }

    /// What is open beyond its namespace, and on whose word. `docs/reference/report.md` is the manual.
    pub mod report {
        pub use crate::analysis::report::{Exposure, Report, Selection, Via};
        pub use crate::model::Approval;
    }

    /// The calls that Istio's metrics show, and the policies that follow. `docs/reference/traffic.md` is the manual.
    pub mod traffic {
        pub use crate::analysis::suggest::{Options, Suggested, Suggestion};
        pub use crate::analysis::traffic::{BrokenCall, Traffic};
    }

    /// The export gateway, by which other clusters reach a cluster that has no Istio.
    pub mod gateway {
        pub use crate::render::gateway::{DesiredGateway, Gateway, Listener, Wanted};
    }

    /// The table of the kinds that exportgate reads or writes.
    pub mod kinds {
        pub use crate::load::used_fields;
        pub use crate::model::{KindInfo, LAST_APPLIED, MANAGED_BY, Need, Reviewed};
        pub use crate::render::plan::{Desired, OwnedKind};
    }

    /// What the path of a file within a folder of manifests says about the file.
    pub mod layout {
        pub use crate::load::{FileRole, KUSTOMIZATIONS, cluster_folder};
    }

    /// For programs that render a repository. `docs/reference/repositories.md` is the manual.
    pub mod repository {
        pub use crate::analysis::inputs::ClusterInput;
        pub use crate::index::{Cause, NotRendered};
        pub use crate::load::{Deployer, Outline};
    }

    /// Service registries. `docs/reference/registry.md` is the manual.
    pub mod registry {
        pub use crate::model::registry::{
            Backend, BackendKind, CloudMap, Etcd, SecretName, ServiceDirectory,
        };
        pub use crate::render::registry::{
            Addresses, Content, Entry, Listing, Plan, Registry, Step, Stored,
        };
    }
}
