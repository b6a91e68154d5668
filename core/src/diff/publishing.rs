//! The ways out of a cluster that no mesh stands in: a Service's own, the gateway, and the registry.

use super::{Access, Aspect, Pair, cited};
use crate::publishing::Way;
use crate::registry::RegistrySpec;
use crate::resolve::Resolution;
use crate::rules::Rules;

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
    ways(open).into_iter().filter_map(gain).collect()
}

/// Why a Service's ways differ, if they do.
pub(super) fn cause([old, new]: [Published<'_, '_>; 2]) -> Option<String> {
    let [was, is] =
        [old, new].map(|(rules, it)| cited(rules.ways_of(it.service).map(|way| way.value)));
    (was != is).then(|| format!("it is published as {is}; it was {was}"))
}

/// What the cluster's gateway and the registry offer under `open` and not under `shut`.
pub(super) fn of_mesh(shut: &Rules, open: &Rules) -> Vec<Access> {
    let [had, has] =
        [shut, open].map(|rules| rules.declared(&rules.cluster)?.gateway.as_ref()?.way());
    let gateway = has.filter(|way| had.is_none_or(|had| !had.includes(*way)));
    let [before, after] = [shut, open]
        .map(|rules| rules.spec().registry.as_ref().map(RegistrySpec::offers).unwrap_or_default());
    let readers = after.difference(&before).map(|who| Access::new(Aspect::Publishing, who));
    gateway.map(|way| access(way, ", at the export gateway")).into_iter().chain(readers).collect()
}

fn access(way: Way, remark: &str) -> Access {
    let who = format!("whoever reaches it as `{way}`{remark}");
    Access { names: vec![way.to_string().into()], ..Access::new(Aspect::Publishing, &who) }
}
