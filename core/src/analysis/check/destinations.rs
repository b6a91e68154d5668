//! `hidden-destination`: a VirtualService that sends a namespace to a host that it cannot see.

use std::collections::BTreeSet;

use super::Routes;
use crate::base::{Code, Finding, listed, quoted};
use crate::index::Directory;
use crate::model::{Destination, Networking};

pub(super) fn check<'a>(routes: &Routes<'a>, directory: &Directory<'a>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for route in routes.cluster.all_networking() {
        let mut seen = BTreeSet::new();
        let destinations = route.destinations().iter();
        let open = destinations
            .filter(|to| routes.binding(route, to).may_be_anyone && seen.insert(&to.host));
        findings.extend(open.filter_map(|to| hidden(routes, directory, route, to)));
    }
    findings
}

fn hidden<'a>(
    Routes { cluster, backends, .. }: &Routes<'a>,
    directory: &Directory<'a>,
    route: &'a Networking,
    to: &Destination,
) -> Option<Finding> {
    let home = route.header.namespace();
    let backends = backends.named(&to.host, home).into_iter();
    let backends: Vec<_> = backends.map(|it| (it.header(), it.export_to_lists(cluster))).collect();
    let (nearest, _) = backends.first()?;
    let sees = |namespace: &str| {
        let subject = cluster.namespace(namespace);
        backends
            .iter()
            .any(|(header, all)| all.iter().all(|it| it.accepts(subject, header.namespace())))
    };
    let blind = match directory.names(&[cluster.rules().export_to_of(route)], home) {
        Some(names) => listed(names.iter().filter(|name| !sees(name))),
        None if backends.iter().any(|(_, all)| all.iter().all(|each| each.everyone)) => {
            return None;
        }
        None => "every namespace".to_owned(),
    };
    let destination = quoted(&to.host);
    let message = format!(
        "{} is visible to {blind}, but its destination {destination} is not",
        route.header.id
    );
    let help = "calls on this route fail there: narrow its `exportTo`, or widen the destination's";
    (!blind.is_empty()).then(|| {
        let finding = route.header.finding(Code::HiddenDestination, message).at(to.span);
        finding.with_related(nearest.place(), "the destination").with_help(help)
    })
}
