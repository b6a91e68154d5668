//! What defines the host that a route leads to, and which namespaces see it.

use std::collections::BTreeMap;

use crate::base::MAX_NAME;
use crate::index::Cluster;
use crate::model::{ExportTo, Kind, Networking, ObjectHeader, Service};
use crate::policy::Resolver;
use crate::policy::istio::is_shown_as_decided;

#[derive(Clone, Copy)]
pub(super) enum Backend<'a> {
    Service(&'a Service),
    Entry(&'a Networking),
}

impl<'a> Backend<'a> {
    pub(super) fn header(self) -> &'a ObjectHeader {
        match self {
            Self::Service(service) => &service.header,
            Self::Entry(entry) => &entry.header,
        }
    }

    /// The `exportTo` lists that must all accept a namespace that sees it.
    pub(super) fn export_to_lists(self, cluster: &'a Cluster) -> Vec<&'a ExportTo> {
        match self {
            Self::Service(service) => Resolver::new(cluster, service.header.namespace())
                .resolve(service)
                .export_to_lists(),
            Self::Entry(entry) => vec![cluster.rules().export_to_of(entry)],
        }
    }

    /// Whether the proxies of `namespace` see it, once the decisions are applied.
    pub(super) fn is_shown_to(self, cluster: &'a Cluster, namespace: &str) -> bool {
        let home = self.header().namespace();
        match self {
            Self::Service(service) => is_shown_as_decided(
                cluster,
                &Resolver::new(cluster, home).resolve(service),
                namespace,
            ),
            Self::Entry(entry) => {
                cluster.rules().export_to_of(entry).accepts(cluster.namespace(namespace), home)
            }
        }
    }
}

pub(super) struct Backends<'a> {
    cluster: &'a Cluster,
    /// ServiceEntries, by each of their hosts.
    entries: BTreeMap<&'a str, Vec<&'a Networking>>,
}

impl<'a> Backends<'a> {
    pub(super) fn of(cluster: &'a Cluster) -> Self {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for entry in cluster.all_networking().filter(|it| it.header.id.kind == Kind::ServiceEntry) {
            for host in &entry.hosts {
                entries.entry(&**host).or_default().push(entry);
            }
        }
        Self { cluster, entries }
    }

    /// What defines `host`. As in Istio, only a name without a dot is relative to `home`.
    pub(super) fn named(&self, host: &str, home: &str) -> Vec<Backend<'a>> {
        if host.len() > MAX_NAME {
            return Vec::new();
        }
        let host = if host.contains('.') { host.to_owned() } else { self.host_of(home, host) };
        let service = match *host.split('.').collect::<Vec<_>>() {
            [name, namespace, ..] if self.host_of(namespace, name) == host => {
                self.cluster.in_namespace(namespace).services.get(name)
            }
            _ => None,
        };
        let parents = host.match_indices('.').filter_map(|(dot, _)| host.get(dot..));
        let spellings =
            [host.clone()].into_iter().chain(parents.map(|parent| format!("*{parent}")));
        let entries =
            spellings.filter_map(|spelling| self.entries.get(spelling.as_str())).flatten();
        let service = service.map(|service| Backend::Service(service));
        service.into_iter().chain(entries.map(|entry| Backend::Entry(entry))).collect()
    }

    pub(super) fn host_of(&self, namespace: &str, name: &str) -> String {
        self.cluster.rules().written_hosts.host(namespace, name)
    }
}
