//! The rows for what is open without the mesh: load balancers, node ports, Ingresses and routes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Exposure, Via};
use crate::analysis::check::{Routes, coverage_of_leg, resolve_gateway};
use crate::base::{Name, labels, listed};
use crate::index::Cluster;
use crate::model::{
    Field, Gateway, GatewayClass, Kind, Object, ObjectHeader, Parent, PublishingType, Service,
};
use crate::policy::{Inbound, Level, Resolution, RouteLeg};

/// `decider` is the Service itself, or the Gateway for which it is made.
pub(super) fn published(
    cluster: &Cluster,
    resolution: &Resolution<'_>,
    decider: &ObjectHeader,
) -> Vec<Exposure> {
    let service = resolution.service;
    let Some(exposure) = &service.exposure else { return Vec::new() };
    let ports = listed(service.ports.iter().map(|it| format!("{}/{}", it.port, it.protocol)));
    let rows = cluster.rules().publishing_of(service).filter_map(|way| {
        let hosts = exposure.ingress.iter().flat_map(|it| [&it.ip, &it.hostname]);
        let (via, addresses) = match way.value {
            PublishingType::ClusterIP | PublishingType::ExternalName => return None,
            PublishingType::NodePort => (Via::NodePort, String::new()),
            PublishingType::ExternalIPs => (Via::ExternalIPs, listed(&exposure.external_ips.value)),
            PublishingType::InternalLoadBalancer => {
                (Via::InternalLoadBalancer, listed(hosts.filter(|it| !it.is_empty())))
            }
            PublishingType::ExternalLoadBalancer => {
                (Via::ExternalLoadBalancer, listed(hosts.filter(|it| !it.is_empty())))
            }
        };
        let at = if addresses.is_empty() { addresses } else { format!(", at {addresses}") };
        let on = if ports.is_empty() { String::new() } else { format!(", on {ports}") };
        let detail = format!("{}{at}{on}", decider.id);
        let mut row =
            Exposure::new(cluster, &service.header.id, via, decider.place_of(way.span), &detail);
        let is_balancer = matches!(via, Via::InternalLoadBalancer | Via::ExternalLoadBalancer);
        if is_balancer && !exposure.source_ranges.is_empty() {
            row.to = exposure.source_ranges.iter().map(|range| Name::from(range.trim())).collect();
        }
        row.public = via != Via::InternalLoadBalancer;
        let row = row.decided_by(Level::Service, Some(decider));
        Some(row.judged(&resolution.guardrails, Field::Publishing, |it| {
            it.forbids_publishing(way.value)
        }))
    });
    rows.collect()
}

/// The Services that Gateways' controllers make, but for those that the input has as they will be.
pub(super) fn of_gateways(cluster: &Cluster) -> Vec<Exposure> {
    let first_way =
        |service: &Service| cluster.rules().publishing_of(service).map(|it| it.value).next();
    let of_gateway = |gateway: &Gateway| {
        let resolution = resolve_gateway(cluster, gateway)?;
        let mut services = cluster.in_namespace(gateway.header.namespace()).services.values();
        let is_made = services.any(|it| {
            it.labels.get(labels::GATEWAY_NAME) == Some(gateway.header.name())
                && first_way(it) == first_way(resolution.service)
        });
        let mut rows =
            if is_made { Vec::new() } else { published(cluster, &resolution, &gateway.header) };
        for row in rows.iter_mut().filter(|_| gateway.class == GatewayClass::Other) {
            row.detail.push_str(", whose class is taken to make a load balancer");
        }
        Some(rows)
    };
    cluster.traffic.gateways().filter_map(of_gateway).flatten().collect()
}

/// One row for each route, entry point and Service.
pub(super) fn of_routes(cluster: &Cluster) -> Vec<Exposure> {
    let (legs, routes): (Vec<_>, _) = (Inbound(cluster).legs().collect(), Routes::of(cluster));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for leg in &legs {
        groups.entry((&leg.service, &leg.route.id, &leg.entry_point)).or_default().push(leg);
    }
    let row = |legs: Vec<&RouteLeg<'_>>| {
        let leg = *legs.first()?;
        let kind = leg.route.id.kind;
        let hosts: BTreeSet<_> = legs.iter().flat_map(|leg| &leg.hosts).collect();
        let is_for_all = legs.iter().any(|leg| leg.hosts.is_empty()) || hosts.contains(&"*");
        let detail = [
            Some(leg.route.id.to_string()),
            (!is_for_all).then(|| format!(", for {}", listed(hosts))),
            leg.aliases.first().map(|alias| format!(", by way of {}", alias.header.id)),
            cluster
                .service(&leg.service)
                .is_none()
                .then(|| "; the input lacks the Service".to_owned()),
        ];
        let via = if kind == Kind::Ingress { Via::Ingress } else { Via::Route };
        let detail: String = detail.into_iter().flatten().collect();
        let gateway = Inbound(cluster).gateway(kind, &leg.entry_point);
        let row = Exposure {
            to: vec![leg.entry_point.name()],
            in_effect: legs
                .iter()
                .any(|leg| is_attached(cluster, leg, gateway) && routes.may_carry(leg)),
            public: gateway
                .and_then(|it| it.service.as_deref())
                .is_none_or(|it| may_be_public(cluster, it)),
            ..Exposure::new(cluster, &leg.service, via, leg.place(), &detail)
        };
        let row = row.decided_by(Level::Service, Some(leg.route));
        Some(row.judged(&coverage_of_leg(cluster, leg), Field::Routes, |it| {
            it.forbids_entry(&leg.entry_point)
        }))
    };
    groups.into_values().filter_map(row).collect()
}

/// What files lack may exist all the same. What a live cluster lacks does not.
fn is_attached(cluster: &Cluster, leg: &RouteLeg<'_>, gateway: Option<&Gateway>) -> bool {
    let route = leg.root.map_or(leg.route, |root| &root.header);
    let names_gateway = route.id.kind != Kind::Ingress
        && !matches!(cluster.traffic.get(&route.id), Some(Object::Route(it))
            if it.parents.contains(&Parent::PossibleEntry(leg.entry_point.clone())));
    let is_taken = match gateway {
        _ if !names_gateway => true,
        Some(gateway) => gateway.may_take_routes_of(cluster.namespace(route.namespace())),
        None => !cluster.shows_all(Kind::Gateway),
    };
    is_taken && !leg.is_idle && (cluster.service(&leg.service).is_some() || !cluster.is_live)
}

fn may_be_public(cluster: &Cluster, service: &Service) -> bool {
    let mut ways = cluster.rules().publishing_of(service).map(|way| way.value);
    ways.any(|way| way.is_from_outside() && way != PublishingType::InternalLoadBalancer)
}
