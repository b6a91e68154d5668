//! The two ways in which the admin APIs write ports.

use std::num::NonZeroU16;

use serde::Deserialize;

use crate::model::network::{Ports, Transport};

/// An entry of `ports`, in `v1alpha1`.
#[derive(Deserialize)]
#[serde(try_from = "V1")]
pub(crate) struct PortV1(pub Ports);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct V1 {
    port_number: Option<PortNumber>,
    port_range: Option<PortRange>,
    named_port: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PortNumber {
    #[serde(default)]
    protocol: Transport,
    port: NonZeroU16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PortRange {
    #[serde(default)]
    protocol: Transport,
    start: NonZeroU16,
    end: NonZeroU16,
}

impl TryFrom<V1> for PortV1 {
    type Error = String;

    fn try_from(entry: V1) -> Result<Self, String> {
        let given = [
            entry.port_number.map(|it| Ok(Ports::one(it.protocol, it.port))),
            entry.port_range.map(|it| Ports::range(it.protocol, it.start, it.end)),
            entry.named_port.map(|name| Ok(Ports::named(name))),
        ];
        exactly_one(given, "`portNumber`, `portRange` and `namedPort`").map(Self)
    }
}

/// An entry of `protocols`, in `v1alpha2`.
#[derive(Deserialize)]
#[serde(try_from = "V2")]
pub(crate) struct PortV2(pub Ports);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct V2 {
    tcp: Option<Attributes>,
    udp: Option<Attributes>,
    sctp: Option<Attributes>,
    destination_named_port: Option<Box<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Attributes {
    destination_port: DestinationPort,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DestinationPort {
    number: Option<NonZeroU16>,
    range: Option<Range>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    start: NonZeroU16,
    end: NonZeroU16,
}

impl Attributes {
    fn ports(self, protocol: Transport) -> Result<Ports, String> {
        let DestinationPort { number, range } = self.destination_port;
        let given = [
            number.map(|port| Ok(Ports::one(protocol, port))),
            range.map(|it| Ports::range(protocol, it.start, it.end)),
        ];
        exactly_one(given, "`number` and `range`")
    }
}

impl TryFrom<V2> for PortV2 {
    type Error = String;

    fn try_from(entry: V2) -> Result<Self, String> {
        let given = [
            entry.tcp.map(|it| it.ports(Transport::Tcp)),
            entry.udp.map(|it| it.ports(Transport::Udp)),
            entry.sctp.map(|it| it.ports(Transport::Sctp)),
            entry.destination_named_port.map(|name| Ok(Ports::named(name))),
        ];
        exactly_one(given, "`tcp`, `udp`, `sctp` and `destinationNamedPort`").map(Self)
    }
}

fn exactly_one<const N: usize>(
    fields: [Option<Result<Ports, String>>; N],
    names: &str,
) -> Result<Ports, String> {
    let mut given = fields.into_iter().flatten();
    match (given.next(), given.next()) {
        (Some(only), None) => only,
        _ => Err(format!("exactly one of {names} must be given")),
    }
}
