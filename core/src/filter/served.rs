//! One Service of a running filter.

use std::sync::Arc;

use super::config::{Entry, EntryPort, Ruled, Terms};
use super::{Map, Protocol, host};
use crate::Error;
use crate::gate::{Gate, ReachReason};
use crate::rule::{self, AddressBook, Call, Consumers, ServicePort};

/// A reason, and the rule behind it if there is one.
pub(super) type Ruling<'a> = (ReachReason, Option<&'a str>);

/// Most Services have one of a few lists of ports, so each is kept once, by its numbers and names.
pub(super) type SharedPorts = Map<Vec<(u16, Box<str>)>, Arc<[ServicePort]>>;

#[derive(Debug)]
pub(super) struct Served {
    pub entry: Entry,
    /// Whether the proxy has to be asked for the call's addresses.
    pub reads_addresses: bool,
    ports: Arc<[ServicePort]>,
    terms: Arc<Terms>,
}

impl Served {
    pub(super) fn new(
        entry: Entry,
        gates: &[Arc<Terms>],
        shared: &mut SharedPorts,
    ) -> Result<Self, Error> {
        let Entry { namespace, name, gate, ports, .. } = &entry;
        let terms = gates.get(*gate).cloned().ok_or_else(|| {
            Error::new(format!("`gates` has no entry {gate}, which `{namespace}/{name}` needs"))
        })?;
        let port = |EntryPort { port, name, .. }: &EntryPort| ServicePort {
            port: *port,
            name: name.clone(),
            protocol: rule::Protocol::Tcp,
            app_protocol: None,
        };
        let reads_addresses = terms.all_consumers().any(Consumers::reads_addresses);
        let shared = shared.entry(ports.iter().map(|it| (it.port, it.name.clone())).collect());
        let ports = shared.or_insert_with(|| ports.iter().map(port).collect()).clone();
        Ok(Self { entry, reads_addresses, ports, terms })
    }

    pub(super) fn gate(&self) -> Gate<'_, &str> {
        let terms = &*self.terms;
        Gate {
            namespace: &self.entry.namespace,
            ports: &self.ports,
            exported: terms.exported.value,
            export_limit: terms.limits.export.as_deref(),
            audiences: terms.audiences().map(Ruled::as_pair).collect(),
            consumers: terms.consumers.as_pair(),
            consumer_limits: terms.limits.consumers.iter().map(Ruled::as_pair).collect(),
        }
    }

    pub(super) fn judge(&self, call: &Call<'_>, book: &AddressBook) -> Ruling<'_> {
        match self.gate().judge(call, book) {
            (reason @ ReachReason::NotExported, None) => (reason, Some(&self.terms.exported.rule)),
            ruling => ruling,
        }
    }

    /// The Service port that a host means. The port that the proxy itself listens on says nothing,
    /// since clients write it whichever Service they want.
    pub(super) fn port_meant(
        &self,
        written: Option<u16>,
        protocol: Protocol,
        local_port: impl Fn() -> Option<u16>,
    ) -> Option<u16> {
        let numbers = self.ports.iter().map(|port| port.port);
        match (written, &*self.ports) {
            (Some(port), _) if numbers.clone().any(|own| own == port) => written,
            (Some(_), _) if written != local_port() => written,
            (_, []) => local_port(),
            (_, [only]) => Some(only.port),
            _ => host::implied_port(&numbers, local_port(), protocol),
        }
    }
}
