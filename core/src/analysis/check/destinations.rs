//! `hidden-destination`: a VirtualService that sends a namespace to a host that it cannot see.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::{Code, Finding, MAX_NAME, Spanned, listed, quoted};
use crate::index::{Cluster, Directory};
use crate::model::{ExportTo, Kind, Networking, ObjectHeader};
use crate::policy::Resolver;

/// A Service or a ServiceEntry, and the `exportTo` lists that must all accept a namespace that sees it.
type Provider<'a> = (&'a ObjectHeader, Vec<&'a ExportTo>);

pub(super) fn check<'a>(cluster: &'a Cluster, directory: &Directory<'a>) -> Vec<Finding> {
    let of_kind = |kind: Kind| {
        let objects = cluster.by_namespace.values().flat_map(|objects| objects.networking.values());
        objects.map(|object| &**object).filter(move |object| object.header.id.kind == kind)
    };
    let mut hosts = Hosts { cluster, directory, entries: BTreeMap::new() };
    for entry in of_kind(Kind::ServiceEntry) {
        for host in &entry.hosts {
            hosts.entries.entry(host).or_default().push(entry);
        }
    }
    let mut findings = Vec::new();
    for route in of_kind(Kind::VirtualService) {
        let mut seen = BTreeSet::new();
        let destinations = route.destinations.iter().filter(|host| seen.insert(&host.value));
        findings.extend(destinations.filter_map(|host| hosts.hidden(route, host)));
    }
    findings
}

struct Hosts<'h, 'a> {
    cluster: &'a Cluster,
    directory: &'h Directory<'a>,
    /// ServiceEntries, by each of their hosts.
    entries: BTreeMap<&'a str, Vec<&'a Networking>>,
}

impl<'a> Hosts<'_, 'a> {
    fn hidden(&self, route: &'a Networking, host: &Spanned<String>) -> Option<Finding> {
        let home = route.header.namespace();
        let providers = self.providers(&host.value, home);
        let (nearest, _) = providers.first()?;
        let sees = |namespace: &str| {
            let subject = self.cluster.namespace(namespace);
            let shows = |(header, export_to_lists): &Provider<'_>| {
                export_to_lists
                    .iter()
                    .all(|visible_to| visible_to.accepts(subject, header.namespace()))
            };
            providers.iter().any(shows)
        };
        let blind = match self.directory.names(&[self.cluster.rules().export_to_of(route)], home) {
            Some(names) => listed(names.iter().filter(|name| !sees(name))),
            None if providers.iter().any(|(_, all)| all.iter().all(|each| each.everyone)) => {
                return None;
            }
            None => "every namespace".to_owned(),
        };
        let destination = quoted(&host.value);
        let message = format!(
            "{} is visible to {blind}, but its destination {destination} is not",
            route.header.id
        );
        (!blind.is_empty()).then(|| {
            route.header.finding(Code::HiddenDestination, message)
                .at(host.span)
                .with_related(nearest.place(), "the destination")
                .with_help("calls on this route fail there: narrow its `exportTo`, or widen the destination's")
        })
    }

    /// What defines `host`. As in Istio, only a name without a dot is relative to `home`.
    fn providers(&self, host: &str, home: &str) -> Vec<Provider<'a>> {
        if host.len() > MAX_NAME {
            return Vec::new();
        }
        let full_name = |namespace, name| self.cluster.rules().written_hosts.host(namespace, name);
        let host = if host.contains('.') { host.to_owned() } else { full_name(home, host) };
        let service = match *host.split('.').collect::<Vec<_>>() {
            [name, namespace, ..] if full_name(namespace, name) == host => {
                self.cluster.in_namespace(namespace).services.get(name)
            }
            _ => None,
        };
        let service = service.map(|service| {
            let resolver = Resolver::new(self.cluster, service.header.namespace());
            (&service.header, resolver.resolve(service).export_to_lists())
        });
        let parents = host.match_indices('.').filter_map(|(dot, _)| host.get(dot..));
        let spellings =
            [host.clone()].into_iter().chain(parents.map(|parent| format!("*{parent}")));
        let entries =
            spellings.filter_map(|spelling| self.entries.get(spelling.as_str())).flatten();
        service
            .into_iter()
            .chain(
                entries
                    .map(|entry| (&entry.header, vec![self.cluster.rules().export_to_of(entry)])),
            )
            .collect()
    }
}
