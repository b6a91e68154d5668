//! What is different about a Service's rules, in words.

use std::collections::BTreeMap;

use super::cited;
use crate::base::{Name, joined, printable, quoted};
use crate::model::{Guardrail, ServicePort};
use crate::policy::{Chain, ExportReason, Resolution};

/// The differences between two resolutions of a Service that could be behind a change.
pub(super) fn causes(old: &Resolution<'_>, new: &Resolution<'_>) -> Vec<String> {
    let mut causes = Vec::new();
    let [was, is] = [old, new].map(|side| side.export.winner().value);
    if was != is {
        causes.push(format!("`export` is `{is}` {}; it was `{was}`", setter(&new.export)));
    }
    if old.request.is_some() != new.request.is_some() {
        let when = if new.request.is_some() { "now" } else { "no longer" };
        causes.push(format!("its owner {when} requests the export"));
    }
    let [was, is] = [old, new].map(|side| side.reason);
    let beats_the_mode = |reason| {
        matches!(
            reason,
            ExportReason::ExternalName | ExportReason::Derived | ExportReason::NotDiscovered
        )
    };
    if was != is && (beats_the_mode(was) || beats_the_mode(is)) {
        causes.push(format!("{}; the reason was `{was}`", new.why_exported_or_not()));
    }
    let [was, is] = [old, new].map(|side| side.export_to.winner().value);
    if was != is {
        let [was, is] = [was, is].map(|visible_to| quoted(&visible_to.to_string()));
        causes.push(format!("`exportTo` is {is} {}; it was {was}", setter(&new.export_to)));
    }
    if old.consumers.winner().value != new.consumers.winner().value {
        causes.push(format!("`consumers` has a new value {}", setter(&new.consumers)));
    }

    let [before, after] = [old, new].map(guardrails);
    for name in before.keys().chain(after.keys().filter(|name| !before.contains_key(*name))) {
        let what = match (before.get(name), after.get(name)) {
            (None, _) => "now applies",
            (_, None) if new.covering().any(|rule| rule.header.name() == *name) => "only warns now",
            (_, None) => "no longer applies",
            (Some(was), Some(is))
                if !was.limits.are_within(&is.limits) || !is.limits.are_within(&was.limits) =>
            {
                "has other limits"
            }
            _ => continue,
        };
        causes.push(format!("guardrail {} {what}", cited([name])));
    }

    let [was, is] = [old, new].map(|side| {
        let mut ports: Vec<&ServicePort> = side.service.ports.iter().collect();
        ports.sort();
        if ports.is_empty() { "not listed".to_owned() } else { quoted(&joined(ports, ", ")) }
    });
    if was != is {
        causes.push(format!("its ports are {is}; they were {was}"));
    }
    causes.iter().map(|cause| printable(cause).into_owned()).collect()
}

fn setter<T>(chain: &Chain<'_, T>) -> String {
    chain
        .winner()
        .object()
        .map_or_else(|| "by default".into(), |header| format!("by {}", header.id))
}

fn guardrails<'a>(resolution: &Resolution<'a>) -> BTreeMap<&'a Name, &'a Guardrail> {
    resolution.enforcing().map(|guardrail| (guardrail.header.name(), guardrail)).collect()
}
