//! A Service that leaves a guardrail, or gets an exception. Its owner can then widen it alone.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Aspect, Resolved};
use crate::base::{Name, Time, quoted};
use crate::policy::Resolution;

/// It compares the two sides now and after each lapse, so that a later `until` is a gain too.
pub(super) fn gains<'a>(shut: Resolved<'_, 'a>, open: Resolved<'_, 'a>) -> Vec<Access> {
    if shut.resolution.guardrails.is_empty() {
        return Vec::new();
    }
    let [shut_later, open_later] = [shut, open].map(|it| it.resolver.after_lapses(it.resolution));
    let lapses = shut_later.iter().chain(&open_later).map(|(time, _)| Some(*time));
    let mut freed = BTreeMap::new();
    for time in lapses.chain([None]).collect::<BTreeSet<_>>() {
        let (was, is) =
            (at(time, shut.resolution, &shut_later), at(time, open.resolution, &open_later));
        for held in was.enforcing() {
            let name = held.header.name();
            let coverage = is.guardrails.iter().find(|it| it.guardrail.header.name() == name);
            let how = match coverage.filter(|it| it.guardrail.enforces).map(|it| it.exception) {
                _ if is.enforcing().any(|it| it.limits.are_within(&held.limits)) => continue,
                // What other limits let through is compared call by call.
                Some(None) => continue,
                Some(Some(exception)) => {
                    format!("an exception to guardrail {}{}", quoted(name), exception.terms())
                }
                None => format!("freedom from guardrail {}", quoted(name)),
            };
            freed.entry(name).or_insert(how);
        }
    }
    let gain = |(name, how): (&Name, String)| Access {
        names: vec![name.clone()],
        ..Access::new(Aspect::Guardrail, &how)
    };
    freed.into_iter().map(gain).collect()
}

/// The resolution that holds from a lapse on, or else now.
fn at<'r, 'a>(
    time: Option<Time>,
    now: &'r Resolution<'a>,
    later: &'r [(Time, Resolution<'a>)],
) -> &'r Resolution<'a> {
    later.iter().rfind(|(from, _)| Some(*from) <= time).map_or(now, |(_, resolution)| resolution)
}
