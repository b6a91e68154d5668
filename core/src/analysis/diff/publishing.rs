//! The ways out of a cluster that no mesh stands in: a Service's own, the gateway, and the registry.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{Access, Aspect, Pair, cited, zip};
use crate::analysis::check::resolve_gateway;
use crate::base::quoted;
use crate::index::{Cluster, Rules};
use crate::model::{GatewaySpec, Object, PublishingType, RegistrySpec, Service, ServiceType};
use crate::policy::Resolution;

/// A Service on one side of a change.
pub(super) type Published<'s, 'a> = (&'s Rules, &'s Resolution<'a>);

/// The ways in which a Service is published on the second side and not on the first. A provider acts
/// on a Service whatever a guardrail says, so one that a guardrail forbids is a gain all the same.
pub(super) fn of_service([shut, open]: Pair<Published<'_, '_>>) -> Vec<Access> {
    let publishing_types = |side: Option<Published<'_, '_>>| -> Vec<_> {
        side.iter()
            .flat_map(|(rules, it)| rules.publishing_of(it.service))
            .map(|published_as| published_as.value)
            .collect()
    };
    let forbids = |side: Option<Published<'_, '_>>, published_as| {
        side.is_some_and(|(_, it)| it.forbidding(published_as).is_some())
    };
    let before = publishing_types(shut);
    let gain =
        |published_as: PublishingType| match before.iter().find(|had| had.includes(published_as)) {
            _ if published_as == PublishingType::ClusterIP => None,
            None => Some(access(published_as, "")),
            Some(&had)
                if had == published_as
                    && forbids(shut, published_as)
                    && !forbids(open, published_as) =>
            {
                Some(access(published_as, ", which a guardrail forbids on the other side"))
            }
            Some(_) => None,
        };
    let after = publishing_types(open);
    let mut gains: Vec<_> = after.iter().copied().filter_map(gain).collect();
    if let Some(((_, shut), (_, open))) = shut.zip(open)
        && [&before, &after]
            .iter()
            .all(|publishing_types| publishing_types.iter().any(|way| way.is_from_outside()))
    {
        let whom = further(shut.service, open.service);
        gains.extend(whom.iter().map(|who| Access::new(Aspect::Publishing, who)));
    }
    gains
}

/// The same for the Service that a Gateway's controller makes.
pub(super) fn of_gateway(clusters: Pair<&Cluster>, objects: Pair<&Object>) -> Vec<Access> {
    let resolved = zip(clusters, objects, |cluster, object| match object {
        Object::Gateway(gateway) => Some((&**cluster.rules(), resolve_gateway(cluster, gateway)?)),
        _ => None,
    });
    let resolved = resolved.map(Option::flatten);
    of_service(resolved.each_ref().map(|side| side.as_ref().map(|(rules, it)| (*rules, it))))
}

/// What a Service that is published on both sides offers on the second alone. No rule of the mesh
/// stands in the way of these callers.
fn further(shut: &Service, open: &Service) -> Vec<String> {
    let [before, after] = [shut, open].map(|service| {
        let ports = service.ports.iter().map(|it| format!("port `{}/{}`", it.port, it.protocol));
        ports.collect::<BTreeSet<_>>()
    });
    let ports = after.difference(&before);
    let mut whom: Vec<_> =
        ports.map(|port| format!("whoever reaches its {port} from outside")).collect();

    let [before, after] =
        [shut, open].map(|it| it.exposure.as_ref().map_or(&[][..], |it| &it.source_ranges));
    if before.is_empty() || open.r#type != ServiceType::LoadBalancer {
        return whom;
    }
    let parse = |range: &str| range.trim().parse::<IpNet>().ok();
    let covers = |old: &str, new: &str| {
        old == new || parse(old).zip(parse(new)).is_some_and(|(old, new)| old.contains(&new))
    };
    let wider = after.iter().filter(|new| !before.iter().any(|old| covers(old, new)));
    whom.extend(wider.map(|range| format!("network {}, at its load balancer", quoted(range))));
    whom.extend(after.is_empty().then(|| "every network, at its load balancer".to_owned()));
    whom
}

/// Why a Service's ways differ, if they do.
pub(super) fn cause([old, new]: [Published<'_, '_>; 2]) -> Option<String> {
    let [was, is] = [old, new].map(|(rules, it)| {
        cited(rules.publishing_of(it.service).map(|published_as| published_as.value))
    });
    (was != is).then(|| format!("it is published as {is}; it was {was}"))
}

/// What the cluster's gateway and the registry offer under `open` and not under `shut`.
pub(super) fn of_mesh(shut: &Rules, open: &Rules) -> Vec<Access> {
    let [had, has] = [shut, open].map(|rules| rules.gateway().filter(|it| it.is_export_gateway()));
    let published_as = has
        .map(GatewaySpec::published_as)
        .filter(|published_as| had.is_none_or(|it| !it.published_as().includes(*published_as)));
    let protocols = had.zip(has).map(|(had, has)| &has.protocols() - &had.protocols());
    let callers = protocols.into_iter().flatten().map(|protocol| {
        Access::new(Aspect::Publishing, &format!("callers in {protocol}, at the export gateway"))
    });
    let [before, after] = [shut, open].map(|rules| {
        rules.spec().registry.as_ref().map(RegistrySpec::disclosures).unwrap_or_default()
    });
    let readers = after.difference(&before).map(|who| Access::new(Aspect::Publishing, who));
    published_as
        .map(|published_as| access(published_as, ", at the export gateway"))
        .into_iter()
        .chain(callers)
        .chain(readers)
        .collect()
}

fn access(published_as: PublishingType, remark: &str) -> Access {
    let who = format!("whoever reaches it as `{published_as}`{remark}");
    Access { names: vec![published_as.to_string().into()], ..Access::new(Aspect::Publishing, &who) }
}
