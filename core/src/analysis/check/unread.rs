//! Istio's objects that stand where istiod does not look for them.

use super::Routes;
use crate::base::{Code, Finding, listed, quoted};
use crate::index::Cluster;
use crate::model::{DestinationRule, ExportTo, GatewayClass, Match, Networking, Object, host};

pub(super) fn undiscovered(cluster: &Cluster) -> Vec<Finding> {
    let Some(config) = &cluster.rules().mesh_config else { return Vec::new() };
    let is_istios = |object: &&Object| match object {
        Object::Gateway(gateway) => gateway.class != GatewayClass::Other,
        Object::Route(_) | Object::Grant(_) => false,
        _ => true,
    };
    let headers = (cluster.all_networking().map(|object| &object.header))
        .chain(cluster.traffic.all().filter(is_istios).map(Object::header));
    let read = headers.map(|it| (it.id.kind.name(), it.namespace(), &**it.name(), it.place()));
    let unread =
        cluster.unread.iter().map(|it| (&*it.kind, &*it.namespace, &*it.name, it.place.clone()));
    let outside =
        read.chain(unread).filter(|it| config.discovers(cluster.namespace(it.1)) == Match::No);
    let findings = outside.map(|(kind, namespace, name, place)| {
        let object = quoted(&format!("{namespace}/{name}"));
        let message =
            format!("{kind} {object} has no effect: its namespace is outside `discoverySelectors`");
        let [kind, namespace, name] = [kind, namespace, name].map(|text| Some(text.into()));
        Finding { kind, namespace, name, ..Finding::new(Code::UndiscoveredObject, place, message) }
            .with_related(config.header.place(), "the MeshConfig")
            .with_help("move it, or label its Namespace so that istiod selects it")
    });
    findings.collect()
}

pub(super) fn ineffective_rules(routes: &Routes<'_>) -> Vec<Finding> {
    let all = routes.cluster.all_networking();
    all.filter_map(|object| ineffective(routes, object, object.destination_rule.as_deref()?))
        .collect()
}

/// Istio looks for a DestinationRule in the caller's namespace, the host's and the root namespace.
fn ineffective(
    routes: &Routes<'_>,
    object: &Networking,
    rule: &DestinationRule,
) -> Option<Finding> {
    let (rules, home) = (routes.cluster.rules(), object.header.namespace());
    let backends = routes.backends.named(&rule.host, home);
    let mut owners: Vec<_> = backends.iter().map(|backend| backend.header().namespace()).collect();
    owners.extend(host::service(&rule.host, home).map(|(namespace, _)| namespace));
    owners.dedup();
    let is_in_place = owners.is_empty() || owners.contains(&home) || *home == *rules.root_namespace;
    if is_in_place || !leaves(rules.export_to_of(object), home) {
        return None;
    }
    // Without an `exportTo` it is likely meant for its own namespace, unless others need its subsets.
    let route = route_to_subset(routes.cluster, home, rule);
    if object.export_to.is_none() && route.is_none() {
        return None;
    }
    let message = format!(
        "{} is exported, but Istio applies it to calls to {} only from `{home}`",
        object.header.id,
        quoted(&rule.host)
    );
    let help = format!(
        "move it to {} or `{}`, or set its `exportTo` to `.`",
        listed(&owners),
        rules.root_namespace
    );
    let finding = object.header.finding(Code::IneffectiveExportTo, message).with_help(help);
    let finding = object.export_to.iter().fold(finding, |finding, own| finding.at(own.span));
    Some(route.into_iter().fold(finding, |finding, route| {
        finding.with_related(
            route.header.place(),
            "other namespaces get this route, but not its subset",
        )
    }))
}

fn leaves(export_to: &ExportTo, home: &str) -> bool {
    export_to.everyone || export_to.names.iter().any(|name| **name != *home)
}

/// A VirtualService beside `rule` that sends other namespaces to one of its subsets.
fn route_to_subset<'a>(
    cluster: &'a Cluster,
    home: &str,
    rule: &DestinationRule,
) -> Option<&'a Networking> {
    let mut neighbours = cluster.in_namespace(home).networking.values().map(|object| &**object);
    neighbours.find(|route| {
        let mut destinations = route.destinations().iter().filter(|to| *to.host == *rule.host);
        destinations.any(|to| to.subset.as_ref().is_some_and(|it| rule.subsets.contains(it)))
            && leaves(cluster.rules().export_to_of(route), home)
    })
}
