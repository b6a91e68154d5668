//! One field of an AuthorizationPolicy's `source` or `operation`, or one key of its `when`.

use std::fmt;

use crate::base::{Fault, joined, quoted};
use crate::model::Network;

/// What a condition asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Attribute {
    Principal,
    Namespace,
    ServiceAccount,
    TrustDomain,
    SourceAddress,
    /// The client's address as `X-Forwarded-For` gives it.
    RemoteAddress,
    DestinationAddress,
    Port,
    /// A request's host, method or path. Every request has one.
    RequestLine,
    /// A request's header, or a claim of its token.
    RequestDetail,
    /// The SNI, or a filter's metadata.
    ConnectionDetail,
}

use Attribute::{
    ConnectionDetail, DestinationAddress, Namespace, Port, Principal, RemoteAddress, RequestDetail,
    RequestLine, ServiceAccount, SourceAddress, TrustDomain,
};

/// A field, its negation and their attribute.
type Fields = [(&'static str, &'static str, Attribute)];

const SOURCE: &Fields = &[
    ("principals", "notPrincipals", Principal),
    ("namespaces", "notNamespaces", Namespace),
    ("serviceAccounts", "notServiceAccounts", ServiceAccount),
    ("trustDomains", "notTrustDomains", TrustDomain),
    ("ipBlocks", "notIpBlocks", SourceAddress),
    ("remoteIpBlocks", "notRemoteIpBlocks", RemoteAddress),
    ("requestPrincipals", "notRequestPrincipals", RequestDetail),
];

const OPERATION: &Fields = &[
    ("ports", "notPorts", Port),
    ("hosts", "notHosts", RequestLine),
    ("methods", "notMethods", RequestLine),
    ("paths", "notPaths", RequestLine),
];

/// Those that end in `[` or `.` begin a key.
const KEYS: [(&str, Attribute); 15] = [
    ("source.principal", Principal),
    ("source.namespace", Namespace),
    ("source.serviceAccount", ServiceAccount),
    ("source.trustDomain", TrustDomain),
    ("source.ip", SourceAddress),
    ("remote.ip", RemoteAddress),
    ("destination.ip", DestinationAddress),
    ("destination.port", Port),
    ("connection.sni", ConnectionDetail),
    ("experimental.envoy.filters.", ConnectionDetail),
    ("request.headers[", RequestDetail),
    ("request.auth.principal", RequestDetail),
    ("request.auth.audiences", RequestDetail),
    ("request.auth.presenter", RequestDetail),
    ("request.auth.claims[", RequestDetail),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Condition {
    pub attribute: Attribute,
    /// Whether the call must match none of the values.
    pub is_negated: bool,
    /// Whether it stands under `when`.
    pub is_keyed: bool,
    pub values: Values,
    /// Much as it is written.
    text: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Values {
    Patterns(Vec<String>),
    Ranges(Vec<Network>),
    Ports(Vec<u16>),
}

impl Values {
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Patterns(values) => values.is_empty(),
            Self::Ranges(values) => values.is_empty(),
            Self::Ports(values) => values.is_empty(),
        }
    }
}

impl Condition {
    pub(super) fn of_source(field: &str, values: Vec<String>) -> Result<Self, Fault> {
        Self::of_field(SOURCE, field, values)
    }

    pub(super) fn of_operation(field: &str, values: Vec<String>) -> Result<Self, Fault> {
        Self::of_field(OPERATION, field, values)
    }

    fn of_field(known: &Fields, field: &str, values: Vec<String>) -> Result<Self, Fault> {
        let found = known.iter().find(|(plain, negated, _)| [*plain, *negated].contains(&field));
        let Some(&(_, negated, attribute)) = found else {
            let names: Vec<_> = known.iter().flat_map(|&(plain, not, _)| [plain, not]).collect();
            return Err(Fault::unknown("field", field, &names));
        };
        let (text, is_negated) =
            (format!("{field}: [{}]", joined(&values, ", ")), field == negated);
        Ok(Self { attribute, is_negated, is_keyed: false, values: parse(attribute, values)?, text })
    }

    pub(super) fn of_key(key: &str, values: Vec<String>, is_negated: bool) -> Result<Self, Fault> {
        let fits =
            |known: &str| key == known || known.ends_with(['[', '.']) && key.starts_with(known);
        let found = KEYS.into_iter().find(|(known, _)| fits(known));
        let (_, attribute) =
            found.ok_or_else(|| Fault::unknown("key", key, &KEYS.map(|it| it.0)))?;
        let relation = if is_negated { "not in" } else { "in" };
        let text = format!("{key} {relation} [{}]", joined(&values, ", "));
        Ok(Self { attribute, is_negated, is_keyed: true, values: parse(attribute, values)?, text })
    }
}

fn parse(attribute: Attribute, values: Vec<String>) -> Result<Values, Fault> {
    let port = |text: String| {
        text.parse().map_err(|_| format!("{} is not a port's number", quoted(&text)))
    };
    let parsed = match attribute {
        SourceAddress | RemoteAddress | DestinationAddress => {
            values.into_iter().map(Network::try_from).collect::<Result<_, _>>().map(Values::Ranges)
        }
        Port => values.into_iter().map(port).collect::<Result<_, _>>().map(Values::Ports),
        _ => Ok(Values::Patterns(values)),
    };
    parsed.map_err(Fault::new)
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.text))
    }
}
