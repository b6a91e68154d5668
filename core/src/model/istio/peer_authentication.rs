//! PeerAuthentication: whether a workload takes mutual TLS, plain text or both.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{Fault, Labels, Node, Spanned, display_variant_names, quoted, syntax};
use crate::model::{FromManifest, ObjectHeader};

#[derive(Debug)]
pub(crate) struct PeerAuthentication {
    pub header: ObjectHeader,
    pub created: Option<Box<str>>,
    /// Empty for the policy of a namespace, or of the mesh.
    pub selector: Labels,
    pub mode: Spanned<MtlsMode>,
    /// By the workload's own port.
    pub ports: BTreeMap<u16, Spanned<MtlsMode>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum MtlsMode {
    /// That of the next wider policy holds.
    #[default]
    Unset,
    Disable,
    Permissive,
    Strict,
}

display_variant_names!(MtlsMode);

impl FromManifest for PeerAuthentication {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let spec: Spec = syntax::read_at(node, &["spec"])?;
        let ports = spec.port_level_mtls.into_iter().map(|(port, Mtls { mode })| {
            let span = node.span_of(&["spec", "portLevelMtls", &port]);
            let fault = || Fault::new(format!("{} is not a port's number", quoted(&port)));
            let number = port.parse().map_err(|_| vec![fault().at(span)])?;
            Ok((number, Spanned { value: mode, span }))
        });
        Ok(Self {
            header,
            created: node.text_at(&["metadata", "creationTimestamp"]).map(Box::from),
            selector: spec.selector.match_labels,
            mode: Spanned { value: spec.mtls.mode, span: node.span_of(&["spec", "mtls", "mode"]) },
            ports: ports.collect::<Result<_, Vec<Fault>>>()?,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    selector: WorkloadSelector,
    mtls: Mtls,
    port_level_mtls: BTreeMap<String, Mtls>,
}

/// The `selector` of Istio's security policies.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WorkloadSelector {
    pub match_labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mtls {
    mode: MtlsMode,
}
