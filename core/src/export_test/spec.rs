//! The `spec` of an ExportTest.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::Deserialize;

use crate::text::joined;
use crate::{Caller, Code, ExportReason, Finding, Mode, Port, Reach, ReachReason, ServiceName};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TestSpec {
    pub files: Vec<String>,
    pub services: Vec<ExpectedService>,
    pub reach: Vec<ExpectedCall>,
    /// If given, exactly these.
    pub errors: Option<Vec<ExpectedError>>,
    /// At least these.
    pub warnings: Vec<Code>,
}

impl TestSpec {
    pub(super) fn expects_nothing(&self) -> bool {
        self.services.is_empty()
            && self.reach.is_empty()
            && self.errors.is_none()
            && self.warnings.is_empty()
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ExpectedService {
    pub service: ServiceName,
    pub export: Option<Mode>,
    pub exported: Option<bool>,
    pub reason: Option<ExportReason>,
    pub export_to: Option<Vec<String>>,
}

/// [`Reach`]'s fields stand here again, since serde cannot both flatten and refuse unknown fields.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ExpectedCall {
    from: Caller,
    to: ServiceName,
    port: Option<Port>,
    from_address: Option<IpAddr>,
    to_address: Option<IpAddr>,
    from_labels: Option<BTreeMap<String, String>>,
    to_labels: Option<BTreeMap<String, String>>,
    pub allowed: Option<bool>,
    pub reason: Option<ReachReason>,
}

impl ExpectedCall {
    pub(super) fn call(&self) -> Reach {
        Reach {
            from: self.from.clone(),
            to: self.to.clone(),
            port: self.port.clone(),
            from_address: self.from_address,
            to_address: self.to_address,
            from_labels: self.from_labels.clone(),
            to_labels: self.to_labels.clone(),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpectedError {
    pub code: Code,
    /// `KIND[/NAMESPACE]/NAME[@CLUSTER]`.
    pub object: String,
}

impl ExpectedError {
    pub(super) fn is(&self, finding: &Finding) -> bool {
        let (object, cluster) = self.object.split_once('@').unzip();
        let path = [&finding.kind, &finding.namespace, &finding.name].into_iter().flatten();
        self.code == finding.code
            && object.unwrap_or(&self.object) == joined(path, "/")
            && cluster.is_none_or(|cluster| finding.cluster.as_deref() == Some(cluster))
    }
}
