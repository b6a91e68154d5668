//! The ways out of a cluster that no mesh stands in: a Service's own, the gateway, and the registry.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::{Access, Aspect, Pair, cited};
use crate::gateway::GatewaySpec;
use crate::kinds::{Service, ServiceType};
use crate::publishing::Way;
use crate::registry::RegistrySpec;
use crate::resolve::Resolution;
use crate::rules::Rules;
use crate::text::quoted;

/// A Service on one side of a change.
pub(super) type Published<'s, 'a> = (&'s Rules, &'s Resolution<'a>);

/// The ways in which a Service is published on the second side and not on the first. A provider acts
/// on a Service whatever a guardrail says, so one that a guardrail forbids is a gain all the same.
pub(super) fn of_service([shut, open]: Pair<Published<'_, '_>>) -> Vec<Access> {
    let ways = |side: Option<Published<'_, '_>>| -> Vec<_> {
        side.iter().flat_map(|(rules, it)| rules.ways_of(it.service)).map(|way| way.value).collect()
    };
    let forbids = |side: Option<Published<'_, '_>>, way| {
        side.is_some_and(|(_, it)| it.forbidding(way).is_some())
    };
    let before = ways(shut);
    let gain = |way: Way| match before.iter().find(|had| had.includes(way)) {
        _ if way == Way::ClusterIP => None,
        None => Some(access(way, "")),
        Some(&had) if had == way && forbids(shut, way) && !forbids(open, way) => {
            Some(access(way, ", which a guardrail forbids on the other side"))
        }
        Some(_) => None,
    };
    let after = ways(open);
    let mut gains: Vec<_> = after.iter().copied().filter_map(gain).collect();
    let is_outside = |way: &Way| !matches!(way, Way::ClusterIP | Way::ExternalName);
    if let Some(((_, shut), (_, open))) = shut.zip(open)
        && [&before, &after].iter().all(|ways| ways.iter().any(is_outside))
    {
        let whom = further(shut.service, open.service);
        gains.extend(whom.iter().map(|who| Access::new(Aspect::Publishing, who)));
    }
    gains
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
    let [was, is] =
        [old, new].map(|(rules, it)| cited(rules.ways_of(it.service).map(|way| way.value)));
    (was != is).then(|| format!("it is published as {is}; it was {was}"))
}

/// What the cluster's gateway and the registry offer under `open` and not under `shut`.
pub(super) fn of_mesh(shut: &Rules, open: &Rules) -> Vec<Access> {
    let [had, has] = [shut, open].map(|rules| rules.gateway().filter(|it| it.is_export_gateway()));
    let way = has.map(GatewaySpec::way).filter(|way| had.is_none_or(|it| !it.way().includes(*way)));
    let entrances = had.zip(has).map(|(had, has)| &has.entrances() - &had.entrances());
    let callers = entrances.into_iter().flatten().map(|speech| {
        Access::new(Aspect::Publishing, &format!("callers in {speech}, at the export gateway"))
    });
    let [before, after] = [shut, open]
        .map(|rules| rules.spec().registry.as_ref().map(RegistrySpec::offers).unwrap_or_default());
    let readers = after.difference(&before).map(|who| Access::new(Aspect::Publishing, who));
    way.map(|way| access(way, ", at the export gateway"))
        .into_iter()
        .chain(callers)
        .chain(readers)
        .collect()
}

fn access(way: Way, remark: &str) -> Access {
    let who = format!("whoever reaches it as `{way}`{remark}");
    Access { names: vec![way.to_string().into()], ..Access::new(Aspect::Publishing, &who) }
}
