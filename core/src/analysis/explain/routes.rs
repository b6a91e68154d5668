//! Which entry points lead to a Service, and what each guardrail's `limits.routes` says to that.

use std::collections::BTreeSet;

use super::{FieldChain, Step, cuts};
use crate::analysis::decide::Origin;
use crate::base::{joined, printable};
use crate::model::Field;
use crate::policy::{Level, Resolution, RouteLeg};

/// None where no route leads to the Service, and no guardrail has anything to say on that.
pub(super) fn routes_chain(
    resolution: &Resolution<'_>,
    legs: &[RouteLeg<'_>],
) -> Option<FieldChain> {
    let entry_points: BTreeSet<_> = legs.iter().map(|leg| &leg.entry_point).collect();
    let cuts = cuts(resolution, Field::Routes, |guardrail| {
        let forbidden = entry_points.iter().filter(|it| guardrail.forbids_entry(it));
        Some(joined(forbidden, ", ")).filter(|all| !all.is_empty())
    });
    let mut known = BTreeSet::new();
    let distinct = legs.iter().filter(|leg| known.insert((&leg.route.id, &leg.entry_point)));
    let step = |leg: &RouteLeg<'_>| Step {
        origin: Origin::new(Level::Service, Some(leg.route)),
        value: vec![leg.entry_point.to_string()],
        by: printable(&leg.route.id.to_string()).into_owned(),
        place: Some(leg.place()),
        won: true,
        note: leg
            .aliases
            .first()
            .map(|alias| printable(&format!("by way of {}", alias.header.id)).into_owned()),
    };
    (!legs.is_empty() || !cuts.is_empty()).then(|| FieldChain {
        field: Field::Routes,
        steps: distinct.map(step).collect(),
        cuts,
        result: if legs.is_empty() { "none".to_owned() } else { joined(&entry_points, ", ") },
    })
}
