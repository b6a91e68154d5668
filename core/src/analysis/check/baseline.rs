//! Which findings a change adds: a write at admission, or a pull request.

use std::collections::BTreeMap;

use crate::base::{Code, Finding, Severity};
use crate::index::{Earlier, Fleet};
use crate::model::Kind;

/// The findings of an input, told apart by whether an older input has them.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// Those that are new, or that say more than they did.
    pub findings: Vec<Finding>,
    /// Those that the older input has too, on whatever line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub baseline: Vec<Finding>,
}

pub(crate) fn check_against(fleet: &Fleet, baseline: Option<&Fleet>) -> Checked {
    let now = super::check(fleet);
    let Some(baseline) = baseline else { return Checked { findings: now, baseline: Vec::new() } };
    let before = super::check(Earlier::beside(baseline, fleet).fleet());
    let (earlier, current) = (by_object(&before), by_object(&now));
    let is_new = |finding: &&Finding| {
        let [earlier, now] = [&earlier, &current]
            .map(|all| all.get(&object(finding)).map_or(&[][..], Vec::as_slice));
        let is_alike = |other: &&&Finding| other.code == finding.code;
        let is_worded_anew =
            || earlier.iter().filter(is_alike).all(|old| old.message != finding.message);
        let is_one_more =
            || now.iter().filter(is_alike).count() > earlier.iter().filter(is_alike).count();
        hides_others(finding)
            || is_added(finding, earlier, now)
            || is_one_more() && (finding.name.is_none() || is_worded_anew())
    };
    let (findings, baseline): (Vec<_>, Vec<_>) = now.iter().partition(is_new);
    let [findings, baseline] = [findings, baseline].map(|all| all.into_iter().cloned().collect());
    Checked { findings, baseline }
}

/// While a rule is invalid, nobody can tell which objects break it, so no baseline excuses it.
fn hides_others(finding: &Finding) -> bool {
    (finding.code, finding.severity) == (Code::InvalidObject, Severity::Error)
        && finding.kind.as_deref().and_then(Kind::named).is_none_or(Kind::is_rule)
}

/// A finding's cluster, kind, namespace and name.
type Object<'f> = [Option<&'f str>; 4];

fn object(Finding { cluster, kind, namespace, name, .. }: &Finding) -> Object<'_> {
    [cluster, kind, namespace, name].map(Option::as_deref)
}

fn by_object(findings: &[Finding]) -> BTreeMap<Object<'_>, Vec<&Finding>> {
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        objects.entry(object(finding)).or_default().push(finding);
    }
    objects
}

/// Whether `finding`, one of an object's findings `now`, says more than its `earlier` ones did.
pub(crate) fn is_added(finding: &Finding, earlier: &[&Finding], now: &[&Finding]) -> bool {
    let is_alike =
        |other: &&&Finding| (other.code, other.severity) == (finding.code, finding.severity);
    let alike = || earlier.iter().filter(is_alike);
    let is_reworded = || alike().all(|old| old.message != finding.message);
    match finding.code {
        // Fixing one fault can move the others to new positions in their lists.
        Code::InvalidObject => {
            is_reworded() && now.iter().filter(is_alike).count() >= alike().count()
        }
        Code::InvalidMarker | Code::RouteBroken => is_reworded(),
        // An inherited `Never` is reported only once no guardrail says the same.
        Code::ExportForbidden if finding.guardrail.is_none() => {
            !alike().any(|old| old.entries == finding.entries)
        }
        Code::ExportForbidden | Code::RouteForbidden => !alike()
            .any(|old| (&old.guardrail, &old.entries) == (&finding.guardrail, &finding.entries)),
        _ => !alike().any(|old| {
            let reached = |entry| old.entries.iter().any(|old| old == entry || &**old == "*");
            old.guardrail == finding.guardrail && finding.entries.iter().all(reached)
        }),
    }
}
