//! What the filter asks of Envoy, and where Envoy and Istio keep it.

use std::cell::OnceCell;
use std::net::{IpAddr, SocketAddr};

use super::{Config, Protocol};
use crate::base::Labels;
use crate::base::Time;

/// Where a TCP filter leaves the connection's source address for an HTTP filter behind it.
const SOURCE: &str = "exportgate.source";

/// The fields of Istio's peer metadata that stand for pod labels.
const CLAIMED_LABELS: [(&str, &str); 4] = [
    ("app", "app"),
    ("version", "version"),
    ("service", "service.istio.io/canonical-name"),
    ("revision", "service.istio.io/canonical-revision"),
];

/// The proxy, as one request or connection sees it. These are calls of the proxy-wasm ABI.
pub trait Proxy {
    /// An attribute, as the ABI encodes it. None if it is absent or cannot be read.
    fn property(&self, path: &[&str]) -> Option<Vec<u8>>;

    /// Sets the filter state `wasm.KEY`, which the access log can show.
    fn set_property(&self, key: &str, value: &[u8]);

    /// A request header.
    fn header(&self, name: &str) -> Option<Vec<u8>>;

    /// Adds one to the counter at this position in [`Filter::counters`](super::Filter::counters).
    fn count(&self, counter: usize);

    /// What time it is. Without it, every exception that has an `until` has lapsed.
    fn now(&self) -> Option<Time> {
        None
    }
}

/// What is known of one call. Each question to the proxy costs more than all of the matching, so
/// none is put before its answer is needed, and none twice.
pub(super) struct Facts<'a> {
    pub proxy: &'a dyn Proxy,
    /// Whether Envoy may have taken the source address from a header.
    distrusts_source: bool,
    source: OnceCell<Option<IpAddr>>,
    destination: OnceCell<Option<SocketAddr>>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(proxy: &'a dyn Proxy, config: &Config) -> Self {
        let distrusts_source = config.protocol == Protocol::Http && !config.trust_forwarded_for;
        Self { proxy, distrusts_source, source: OnceCell::new(), destination: OnceCell::new() }
    }

    /// The caller's verified name: its certificate's or, where a tunnel has ended before this
    /// listener, the one that Istio took from the tunnel's.
    pub(super) fn principal(&self) -> Option<String> {
        self.text(&["connection", "uri_san_peer_certificate"])
            .or_else(|| self.text(&["filter_state", "io.istio.peer_principal"]))
    }

    /// Whether a TLS handshake may yet bring a certificate. Some builds of Envoy remember an empty
    /// name if it is read before then, so this does not read it.
    pub(super) fn awaits_certificate(&self) -> bool {
        self.proxy.property(&["connection", "mtls"]).as_deref() != Some(&[1])
            && self.proxy.property(&["connection", "tls_version"]).is_some()
    }

    /// Without `use_remote_address`, as under Istio, Envoy reports what `X-Forwarded-For` says.
    pub(super) fn source(&self) -> Option<IpAddr> {
        *self.source.get_or_init(|| {
            let is_claim = self.distrusts_source && self.proxy.header("x-forwarded-for").is_some();
            let path: &[_] = if is_claim { &[SOURCE] } else { &["source", "address"] };
            Some(self.address(path)?.ip().to_canonical())
        })
    }

    pub(super) fn leave_source(&self) {
        if let Some(address) = self.proxy.property(&["source", "address"]) {
            self.proxy.set_property(SOURCE, &address);
        }
    }

    pub(super) fn destination(&self) -> Option<SocketAddr> {
        *self.destination.get_or_init(|| self.address(&["destination", "address"]))
    }

    pub(super) fn local_port(&self) -> Option<u16> {
        self.destination().map(|address| address.port())
    }

    pub(super) fn upstream_cluster(&self) -> Option<String> {
        self.text(&["xds", "cluster_name"])
    }

    /// The Services that istiod now puts behind a sidecar's inbound port, as `NAME.NAMESPACE`. It
    /// lists only those that have the same Service port as the first.
    pub(super) fn listed_services(&self) -> Vec<String> {
        let path = ["xds", "cluster_metadata", "filter_metadata", "istio", "services"];
        let list = self.proxy.property(&path).unwrap_or_default();
        let key = |(service, _): (&[u8], _)| {
            let fields = decode_map(service)?;
            Some([fields.get("name")?, fields.get("namespace")?].join("."))
        };
        decode_pairs(&list).unwrap_or_default().into_iter().filter_map(key).collect()
    }

    /// The host that the caller asks for, in lower case.
    pub(super) fn host(&self, protocol: Protocol) -> Option<String> {
        let mut host = match protocol {
            Protocol::Http => text(self.proxy.header(":authority"))?,
            Protocol::Tcp => self.text(&["connection", "requested_server_name"])?,
        };
        host.make_ascii_lowercase();
        Some(host)
    }

    pub(super) fn claimed_cluster(&self) -> Option<String> {
        self.claim("cluster")
    }

    /// Some of the calling pod's labels: Istio sends only a few.
    pub(super) fn claimed_labels(&self) -> Labels {
        let listed = self.proxy.property(&["filter_state", "downstream_peer", "labels"]);
        let listed = listed.as_deref().and_then(decode_map).unwrap_or_default();
        let fields = CLAIMED_LABELS.map(|(field, label)| (label, self.claim(field)));
        let fields = fields.iter().filter_map(|(label, value)| Some((*label, value.as_deref()?)));
        fields.chain(listed.iter()).collect()
    }

    fn claim(&self, field: &str) -> Option<String> {
        self.text(&["filter_state", "downstream_peer", field])
    }

    fn address(&self, path: &[&str]) -> Option<SocketAddr> {
        self.text(path)?.parse().ok()
    }

    fn text(&self, path: &[&str]) -> Option<String> {
        text(self.proxy.property(path))
    }
}

/// What Istio tells a proxy about its own pod, in the node's metadata.
#[derive(Debug, Default)]
pub(super) struct Pod {
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    /// As they were when the proxy started, and without `pod-template-hash`.
    pub labels: Option<Labels>,
    /// The containers' ports.
    pub ports: Option<Vec<ContainerPort>>,
}

#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ContainerPort {
    #[serde(default)]
    pub name: String,
    pub container_port: u16,
}

impl Pod {
    pub(super) fn of(proxy: &dyn Proxy) -> Self {
        let field = |key| {
            let in_older_envoy = || proxy.property(&["node", "metadata", key]);
            proxy.property(&["xds", "node", "metadata", key]).or_else(in_older_envoy)
        };
        Self {
            cluster: text(field("CLUSTER_ID")),
            namespace: text(field("NAMESPACE")),
            labels: field("LABELS").as_deref().and_then(decode_map),
            ports: field("POD_PORTS").and_then(|json| serde_json::from_slice(&json).ok()),
        }
    }
}

fn text(bytes: Option<Vec<u8>>) -> Option<String> {
    String::from_utf8(bytes?).ok().filter(|text| !text.is_empty())
}

fn decode_map(bytes: &[u8]) -> Option<Labels> {
    let texts = |(key, value)| str::from_utf8(key).ok().zip(str::from_utf8(value).ok());
    decode_pairs(bytes)?.into_iter().map(texts).collect()
}

/// Reads the ABI's form of a map: a count, each pair's two lengths, then each string and a NUL. A
/// list has the same form, with its elements as the keys.
fn decode_pairs(bytes: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let number = |bytes: &[u8; 4]| usize::try_from(u32::from_le_bytes(*bytes)).ok();
    let (count, rest) = bytes.split_first_chunk()?;
    let (lengths, mut rest) = rest.split_at_checked(number(count)?.checked_mul(8)?)?;
    let mut strings = Vec::new();
    for length in lengths.as_chunks().0 {
        let (string, after) = rest.split_at_checked(number(length)?)?;
        strings.push(string);
        rest = after.get(1..)?;
    }
    Some(strings.as_chunks().0.iter().map(|[key, value]| (*key, *value)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_read_whole_or_not_at_all() {
        let map = b"\x01\0\0\0\x03\0\0\0\x04\0\0\0app\0cart\0";
        assert_eq!(decode_map(map), Some([("app", "cart")].into_iter().collect()));
        for end in 0..map.len() {
            assert_eq!(decode_map(&map[..end]), None, "{end}");
        }
        assert_eq!(decode_map(b"\xff\xff\xff\xff"), None);
    }
}
