//! The answer of `reach`, for people.

use std::io::{self, Write};

use exportgate_core::{CallStep, EndpointVerdict, Related, Verdict, printable};

use super::style::{BAD, GOOD, PLACE, PLAIN, STRONG, WARNING, paint};
use super::{Cell, Table};

const ENFORCED: &str = "yes, the call fails as the objects stand";
const NOT_ENFORCED: &str =
    "no, nothing that is known stops the call as the objects stand; see `--as-is`";

pub(crate) fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    writeln!(out, "{}: {}", headline(verdict), printable(&verdict.message))?;
    let mut table = Table::default();
    if verdict.steps.is_empty() {
        for rule in &verdict.because {
            table.row([Cell::new(PLAIN, &rule.message), Cell::new(PLACE, &rule.place)]);
        }
    }
    for step in &verdict.steps {
        let outcome =
            if step.certain { outcome(step.allowed) } else { Cell::new(WARNING, "unknown") };
        table.row([Cell::new(PLAIN, step.stage), outcome, Cell::new(PLAIN, &step.message)]);
        places(&mut table, step);
    }
    table.write(out, 2)?;
    write_endpoints(out, verdict)?;

    let enforced =
        verdict.enforced.map(|is_enforced| if is_enforced { ENFORCED } else { NOT_ENFORCED });
    let not_checked = Some(verdict.not_checked.join(", ")).filter(|kinds| !kinds.is_empty());
    let remarks = [
        ("help", verdict.help.as_deref()),
        ("enforced", enforced),
        ("not checked", not_checked.as_deref()),
    ];
    for (label, text) in remarks {
        text.into_iter()
            .try_for_each(|text| writeln!(out, "{}: {}", paint(STRONG, label), printable(text)))?;
    }
    Ok(())
}

/// A plain "allowed" is kept for a call of which everything was judged.
fn headline(verdict: &Verdict) -> String {
    if !verdict.allowed {
        format!("{} ({})", paint(BAD, "denied"), verdict.reason)
    } else if !verdict.certain {
        format!(
            "{} {}",
            paint(WARNING, "allowed if"),
            printable(&verdict.conditions.join(", and if "))
        )
    } else if !verdict.not_checked.is_empty() {
        paint(WARNING, "allowed as far as checked")
    } else {
        paint(GOOD, "allowed")
    }
}

fn write_endpoints(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    // The steps are one endpoint's. They tell all, unless another fares differently.
    if verdict.endpoints.windows(2).all(|pair| matches!(pair, [a, b] if a.refusal == b.refusal)) {
        return Ok(());
    }
    writeln!(out, "endpoints:")?;
    let mut table = Table::default();
    for endpoint in &verdict.endpoints {
        let why = endpoint.refusal.as_ref().map(|step| format!("{}: {}", step.stage, step.message));
        table.row([
            Cell::new(PLAIN, name(endpoint)),
            outcome(endpoint.allowed),
            Cell::new(PLAIN, why.unwrap_or_default()),
        ]);
        endpoint.refusal.iter().for_each(|step| places(&mut table, step));
    }
    table.write(out, 2)
}

fn outcome(allowed: bool) -> Cell {
    if allowed { Cell::new(GOOD, "ok") } else { Cell::new(BAD, "no") }
}

fn places(table: &mut Table, step: &CallStep) {
    for (index, Related { place, message, .. }) in step.because.iter().enumerate() {
        // The step's own message has told of the rule that decided.
        let is_told = index == 0 && step.rule.is_some();
        let line = if is_told { place.to_string() } else { format!("{place}: {message}") };
        table.hanging(2, Cell::new(PLACE, line));
    }
}

fn name(endpoint: &EndpointVerdict) -> String {
    let at =
        endpoint.address.map_or_else(|| endpoint.family.clone(), |address| address.to_string());
    endpoint.pod.iter().fold(at, |at, pod| format!("{pod} ({at})"))
}
