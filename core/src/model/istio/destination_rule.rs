//! The part of a DestinationRule that says whether callers use Istio's mutual TLS.

use crate::base::{Labels, Node, Spanned, syntax};

#[derive(Debug)]
pub(crate) struct DestinationRule {
    pub host: Box<str>,
    pub created: Option<Box<str>>,
    /// The callers that it is for, if it is not for all.
    pub selector: Option<Labels>,
    pub subsets: Vec<Box<str>>,
    /// Of several rules for one host, the first that has one counts.
    pub has_traffic_policy: bool,
    tls: Option<Spanned<ClientTls>>,
    port_tls: Vec<(u16, Spanned<ClientTls>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClientTls {
    IstioMutual,
    /// No TLS, or TLS with other certificates than the mesh's.
    Other,
}

impl DestinationRule {
    pub(super) fn read(manifest: &Node<'_>) -> Self {
        let policy = manifest.get(&["spec", "trafficPolicy"]);
        let ports = policy.iter().flat_map(|policy| policy.list(&["portLevelSettings"]));
        let subsets = manifest.list(&["spec", "subsets"]).iter();
        let selector = manifest.get(&["spec", "workloadSelector"]);
        Self {
            host: manifest.text_at(&["spec", "host"]).unwrap_or_default().into(),
            created: manifest.text_at(&["metadata", "creationTimestamp"]).map(Box::from),
            selector: selector.map(|it| syntax::read_at(it, &["matchLabels"]).unwrap_or_default()),
            subsets: subsets.filter_map(|it| it.text_at(&["name"]).map(Box::from)).collect(),
            has_traffic_policy: policy.is_some(),
            tls: policy.and_then(tls),
            port_tls: ports.filter_map(|it| it.port_at(&["port", "number"]).zip(tls(it))).collect(),
        }
    }

    /// For a port of the Service. None where Istio chooses by itself.
    pub(crate) fn tls(&self, port: Option<u16>) -> Option<&Spanned<ClientTls>> {
        let own = self.port_tls.iter().find(|(number, _)| Some(*number) == port);
        own.map(|(_, tls)| tls).or(self.tls.as_ref())
    }
}

/// A `tls` without a mode is `DISABLE`.
fn tls(policy: &Node<'_>) -> Option<Spanned<ClientTls>> {
    let is_mutual = policy.get(&["tls"])?.text_at(&["mode"]) == Some("ISTIO_MUTUAL");
    let value = if is_mutual { ClientTls::IstioMutual } else { ClientTls::Other };
    Some(Spanned { value, span: policy.span_of(&["tls", "mode"]) })
}
