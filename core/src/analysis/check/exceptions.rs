//! Warnings on exceptions that have lapsed, or soon will.

use crate::base::{Code, Finding, Time};
use crate::index::Cluster;
use crate::model::{Exception, Guardrail};

const NOTICE_DAYS: i64 = 14;

pub(super) fn check(cluster: &Cluster) -> impl Iterator<Item = Finding> {
    cluster.rules().guardrails.iter().flat_map(|guardrail| {
        guardrail.except.iter().filter_map(|it| warning(guardrail, it, cluster.options.now))
    })
}

fn warning(guardrail: &Guardrail, exception: &Exception, now: Option<Time>) -> Option<Finding> {
    let until = exception.until.as_ref()?;
    let (code, fate, help) = match now {
        None => (
            Code::ExceptionExpired,
            "counts as lapsed",
            "give the option `now`, which says what time it is",
        ),
        Some(_) if exception.has_lapsed(now) => {
            (Code::ExceptionExpired, "has lapsed", "remove it, or have a later `until` approved")
        }
        Some(now) if until.value.is_within_days_of(now, NOTICE_DAYS) => (
            Code::ExceptionExpiring,
            "lapses within 14 days",
            "have a later `until` approved, or see what closes then with `exportgate report --now TIME`",
        ),
        Some(_) => return None,
    };
    let message =
        format!("{} has an exception{}, which {fate}", guardrail.header.id, exception.terms());
    Some(guardrail.header.finding(code, message).at(until.span).with_help(help))
}
