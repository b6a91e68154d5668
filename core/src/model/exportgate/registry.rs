//! The ExportMesh's `registry`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv6Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{DomainName, NamespaceName, is_dns_subdomain, is_label_key, quoted};
use crate::model::NonEmpty;

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RegistrySpec {
    /// The etcd that keeps it.
    pub etcd: Etcd,
    /// The annotations that become a service's metadata: `KEY`, `PREFIX/*`, `*/NAME` or `*/*`.
    #[serde(default)]
    pub annotations: Vec<KeyPattern>,
    /// The registry's name for a Kubernetes namespace, where it is not the same.
    #[serde(default)]
    pub namespaces: BTreeMap<NamespaceName, NamespaceName>,
    /// How often the registry is read again, and host names are resolved again. The default is 30.
    pub resync_seconds: Option<Seconds>,
}

impl RegistrySpec {
    /// Who learns what from it, in words.
    pub(crate) fn disclosures(&self) -> BTreeSet<String> {
        let root = self.etcd.root();
        let places = self.etcd.endpoints().map(|url| format!("readers of `{root}` at `{url}`"));
        let annotations = (self.annotations.iter())
            .map(|pattern| format!("the registry's readers, of the annotations `{}`", pattern.0));
        places.chain(annotations).collect()
    }
}

/// Where a registry is kept.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Etcd {
    /// The client URLs of its members, such as `https://etcd.example:2379`.
    endpoints: NonEmpty<Url>,
    /// What every key starts with. The default is `/service-registry`.
    prefix: Option<Prefix>,
    /// The Secret with any of `ca.crt`, `tls.crt` and `tls.key`, and `username` and `password`.
    secret: Option<SecretName>,
}

impl Etcd {
    /// The members' URLs, each with a scheme and a port and nothing after that.
    pub fn endpoints(&self) -> impl Iterator<Item = &str> {
        self.endpoints.iter().map(|url| url.0.as_str())
    }

    /// What the key of each entry starts with. It ends in a slash.
    pub fn root(&self) -> String {
        match self.prefix.as_ref().map_or("service-registry", |prefix| prefix.0.trim_matches('/')) {
            "" => "/namespaces/".to_owned(),
            prefix => format!("/{prefix}/namespaces/"),
        }
    }

    /// The Secret with what it takes to connect.
    pub fn secret(&self) -> Option<&SecretName> {
        self.secret.as_ref()
    }
}

/// Names a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretName {
    /// Its namespace.
    namespace: NamespaceName,
    /// Its name.
    name: DomainName,
}

impl SecretName {
    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace.0
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
struct Url(String);

impl TryFrom<String> for Url {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains('@') {
            return Err("an endpoint has credentials in it; put them in the Secret".to_owned());
        }
        let url = text.strip_suffix('/').unwrap_or(&text);
        let authority = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"));
        let is_host = |host: &str| match host.strip_prefix('[').and_then(|it| it.strip_suffix(']'))
        {
            Some(address) => address.parse::<Ipv6Addr>().is_ok(),
            None => is_dns_subdomain(host),
        };
        let is_port = |port: &str| !port.starts_with(['+', '0']) && port.parse::<u16>().is_ok();
        match authority.and_then(|authority| authority.rsplit_once(':')) {
            Some((host, port)) if is_host(host) && is_port(port) => Ok(Self(url.to_owned())),
            _ => Err(format!(
                "{} is no endpoint; write `https://HOST:PORT` or `http://HOST:PORT`",
                quoted(&text)
            )),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
struct Prefix(String);

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self(text));
        }
        Err(format!("{} is no prefix; use printable ASCII, without spaces", quoted(&text)))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "u16")]
pub(crate) struct Seconds(pub u16);

impl TryFrom<u16> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: u16) -> Result<Self, Self::Error> {
        if seconds == 0 { Err("the least is 1 second") } else { Ok(Self(seconds)) }
    }
}

/// An annotation's key, in which `*` may stand for the whole prefix or the whole name.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct KeyPattern(String);

impl KeyPattern {
    pub(crate) fn matches(&self, key: &str) -> bool {
        match (self.0.split_once('/'), key.split_once('/')) {
            (Some(("*", "*")), _) => true,
            (Some(("*", wanted)), Some((_, found))) | (Some((wanted, "*")), Some((found, _))) => {
                wanted == found
            }
            _ => self.0 == key,
        }
    }
}

impl TryFrom<String> for KeyPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let example = match text.split_once('/') {
            Some(parts) => {
                <[_; 2]>::from(parts).map(|it| if it == "*" { "a" } else { it }).join("/")
            }
            None => text.clone(),
        };
        if is_label_key(&example.to_ascii_lowercase()) {
            return Ok(Self(text));
        }
        let text = quoted(&text);
        Err(format!("{text} matches no annotation; write `KEY`, `PREFIX/*`, `*/NAME` or `*/*`"))
    }
}
