//! The entry points, and the hosts there, that lead to a Service on one side alone.

use std::collections::{BTreeMap, BTreeSet};

use super::permissions::Side;
use super::{Access, Aspect, Pair};
use crate::analysis::check::coverage_of_leg;
use crate::base::listed;
use crate::model::{Coverage, EntryPoint, ObjectId, host};
use crate::policy::RouteLeg;

/// A gateway acts on a route whatever a guardrail says, so one that is forbidden is a gain all the same.
pub(super) fn gains(service: &ObjectId, [shut, open]: Pair<&Side<'_>>) -> Vec<Access> {
    let Some((open, after)) = open.and_then(|side| Some((side, side.legs.get(service)?))) else {
        return Vec::new();
    };
    let before = shut.and_then(|side| side.legs.get(service)).map_or(&[][..], Vec::as_slice);
    let mut served = BTreeMap::<&EntryPoint, BTreeSet<&str>>::new();
    for leg in before {
        served.entry(&leg.entry_point).or_default().extend(hosts(leg));
    }
    let mut gains = Vec::new();
    for leg in after {
        let had = served.entry(&leg.entry_point).or_default();
        let is_new =
            |host: &&str| !had.contains(host) && !had.iter().any(|it| host::covers(it, host));
        let new: Vec<_> = hosts(leg).filter(is_new).collect();
        let remark = match *new {
            [] if shut.is_some_and(|shut| is_forbidden(shut, leg)) && !is_forbidden(open, leg) => {
                ", which a guardrail forbids on the other side".to_owned()
            }
            [] => continue,
            ["*"] => String::new(),
            _ => format!(", for {}", listed(&new)),
        };
        had.extend(new);
        let who = format!("whoever reaches {}, by {}{remark}", leg.entry_point, leg.route.id);
        gains.push(Access {
            names: vec![leg.entry_point.name()],
            ..Access::new(Aspect::Route, &who)
        });
    }
    gains.dedup();
    gains
}

fn hosts<'l>(leg: &'l RouteLeg<'_>) -> impl Iterator<Item = &'l str> {
    leg.hosts.iter().copied().chain(leg.hosts.is_empty().then_some("*"))
}

fn is_forbidden(side: &Side<'_>, leg: &RouteLeg<'_>) -> bool {
    let mut guardrails =
        coverage_of_leg(side.cluster, leg).into_iter().filter_map(Coverage::in_force);
    guardrails.any(|guardrail| guardrail.enforces && guardrail.forbids_entry(&leg.entry_point))
}
