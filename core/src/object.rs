//! The objects that exportgate reads, and their identity.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::finding::Finding;
use crate::istio::{DefaultTag, MeshConfigSource, Networking};
use crate::kinds::{ClusterNode, Guardrail, Mesh, Namespace, Policy, Service, ServiceExport};
use crate::name::Name;
use crate::network;
use crate::source::Place;
use crate::syntax::Span;
use crate::text::{display_variant_names, joined};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) enum Kind {
    ExportMesh,
    ExportGuardrail,
    ServiceExportPolicy,
    ExportTest,
    Namespace,
    Node,
    Service,
    ServiceExport,
    ServiceEntry,
    VirtualService,
    DestinationRule,
    ConfigMap,
    IstioOperator,
    MutatingWebhookConfiguration,
    Pod,
    NetworkPolicy,
    AdminNetworkPolicy,
    BaselineAdminNetworkPolicy,
    ClusterNetworkPolicy,
}

display_variant_names!(Kind);

impl Kind {
    pub(crate) fn is_namespaced(self) -> bool {
        !matches!(self, Self::ExportMesh | Self::ExportGuardrail | Self::Namespace | Self::Node)
            && self != Self::MutatingWebhookConfiguration
            && !self.is_admin_network_policy()
    }

    fn is_admin_network_policy(self) -> bool {
        matches!(
            self,
            Self::AdminNetworkPolicy
                | Self::BaselineAdminNetworkPolicy
                | Self::ClusterNetworkPolicy
        )
    }

    /// Whether only network policy reads objects of this kind.
    pub(crate) fn is_for_network_policy(self) -> bool {
        matches!(self, Self::Pod | Self::NetworkPolicy) || self.is_admin_network_policy()
    }

    /// Whether objects of this kind can change the decisions of other namespaces than their own,
    /// or are compiled along with those that can.
    pub(crate) fn is_rule(self) -> bool {
        matches!(
            self,
            Self::ExportMesh
                | Self::ExportGuardrail
                | Self::ServiceExportPolicy
                | Self::ConfigMap
                | Self::IstioOperator
                | Self::MutatingWebhookConfiguration
        )
    }

    /// Whether an invalid object of this kind leaves export decisions in doubt.
    pub(crate) fn bears_on_decisions(self) -> bool {
        self != Self::Node && !self.is_for_network_policy()
    }
}

/// What makes two manifests the same object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectId {
    pub kind: Kind,
    pub group: &'static str,
    pub namespace: Option<Name>,
    pub name: Name,
}

impl ObjectId {
    /// Whether the object is a Service that also says which revision of Istio is the default.
    pub(crate) fn is_tag_service(&self) -> bool {
        self.kind == Kind::Service && *self.name == *DefaultTag::SERVICE
    }

    /// Whether the object holds a MeshConfig, or says which one holds.
    pub(crate) fn installs_istio(&self) -> bool {
        use Kind::{ConfigMap, IstioOperator, MutatingWebhookConfiguration};
        matches!(self.kind, ConfigMap | IstioOperator | MutatingWebhookConfiguration)
            || self.is_tag_service()
    }

    /// Whether the cluster's rules are compiled from the object.
    pub(crate) fn bears_on_rules(&self) -> bool {
        self.kind.is_rule() || self.is_tag_service()
    }

    /// `KIND/[NAMESPACE/]NAME`.
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.kind, joined(self.namespace.iter().chain([&self.name]), "/"))
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} `{namespace}/{}`", self.kind, self.name),
            None => write!(f, "{} `{}`", self.kind, self.name),
        }
    }
}

/// Which object this is, and where it was read.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub id: ObjectId,
    pub file: Name,
    /// Of its `metadata.name`.
    pub span: Span,
}

impl Head {
    pub(crate) fn name(&self) -> &Name {
        &self.id.name
    }

    /// Empty for a kind that has none.
    pub(crate) fn namespace(&self) -> &str {
        self.id.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn place(&self) -> Place {
        self.place_of(self.span)
    }

    pub(crate) fn place_of(&self, span: Span) -> Place {
        Place::new(&self.file, span)
    }
}

/// A field's value, and where it is written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Written<T> {
    pub value: T,
    pub span: Span,
}

/// An object that has an identity but broke its schema.
#[derive(Debug)]
pub(crate) struct Invalid {
    pub head: Head,
    pub findings: Vec<Finding>,
}

/// A checked object. Clusters that have the same manifest share it.
#[derive(Clone, Debug)]
pub(crate) enum Object {
    Mesh(Arc<Mesh>),
    Guardrail(Arc<Guardrail>),
    Policy(Arc<Policy>),
    MeshConfig(Arc<MeshConfigSource>),
    DefaultTag(Arc<DefaultTag>),
    Namespace(Arc<Namespace>),
    Node(Arc<ClusterNode>),
    Service(Arc<Service>),
    Export(Arc<ServiceExport>),
    Networking(Arc<Networking>),
    Pod(Arc<network::Pod>),
    NetworkPolicy(Arc<network::Policy>),
    Invalid(Arc<Invalid>),
}

impl Object {
    pub(crate) fn head(&self) -> &Head {
        match self {
            Self::Mesh(object) => &object.head,
            Self::Guardrail(object) => &object.head,
            Self::Policy(object) => &object.head,
            Self::MeshConfig(object) => &object.head,
            Self::DefaultTag(object) => &object.head,
            Self::Namespace(object) => &object.head,
            Self::Node(object) => &object.head,
            Self::Service(object) => &object.head,
            Self::Export(object) => &object.head,
            Self::Networking(object) => &object.head,
            Self::Pod(object) => &object.head,
            Self::NetworkPolicy(object) => &object.head,
            Self::Invalid(object) => &object.head,
        }
    }
}
