//! A manifest to the object of its kind.

use std::sync::Arc;

use super::Manifest;
use crate::finding::Finding;
use crate::istio::{DefaultTag, MeshConfigSource, Networking};
use crate::kinds::{ClusterNode, Guardrail, Mesh, Namespace, Policy, Service, ServiceExport};
use crate::network;
use crate::object::{Head, Invalid, Kind, Object};
use crate::syntax::Fault;

impl Manifest<'_, '_> {
    /// Checks the manifest. None if it turns out to be of no concern to decisions.
    pub(crate) fn to_object(&self) -> Option<Object> {
        let (head, node) = (self.head.clone(), self.node);
        let read = match head.id.kind {
            Kind::ExportTest => return None,
            Kind::ExportMesh => Mesh::read(head, node).map(Arc::new).map(Object::Mesh),
            Kind::ExportGuardrail => {
                Guardrail::read(head, node).map(Arc::new).map(Object::Guardrail)
            }
            Kind::ServiceExportPolicy => Policy::read(head, node).map(Arc::new).map(Object::Policy),
            Kind::Namespace => Namespace::read(head, node).map(Arc::new).map(Object::Namespace),
            Kind::Node => ClusterNode::read(head, node).map(Arc::new).map(Object::Node),
            Kind::Service => Service::read(head, node).map(Arc::new).map(Object::Service),
            Kind::ServiceExport => {
                ServiceExport::read(head, node).map(Arc::new).map(Object::Export)
            }
            Kind::ServiceEntry | Kind::VirtualService | Kind::DestinationRule => {
                Networking::read(head, node).map(Arc::new).map(Object::Networking)
            }
            Kind::Pod => network::Pod::read(head, node).map(Arc::new).map(Object::Pod),
            Kind::NetworkPolicy
            | Kind::AdminNetworkPolicy
            | Kind::BaselineAdminNetworkPolicy
            | Kind::ClusterNetworkPolicy => {
                network::Policy::read(head, node).map(Arc::new).map(Object::NetworkPolicy)
            }
            Kind::ConfigMap | Kind::IstioOperator => {
                Ok(Object::MeshConfig(Arc::new(MeshConfigSource::read(head, node))))
            }
            Kind::MutatingWebhookConfiguration => {
                Ok(Object::DefaultTag(Arc::new(DefaultTag::read(head, node))))
            }
        };
        Some(read.unwrap_or_else(|faults| self.invalid(&faults)))
    }

    pub(crate) fn invalid(&self, faults: &[Fault]) -> Object {
        Object::Invalid(Arc::new(Invalid::new(&self.head, faults)))
    }
}

impl Invalid {
    pub(crate) fn new(head: &Head, faults: &[Fault]) -> Self {
        let findings = faults.iter().map(|fault| Finding::invalid(head, fault)).collect();
        Self { head: head.clone(), findings }
    }
}
