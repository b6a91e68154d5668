//! The answer of `reach`, for people.

use std::io::{self, Write};

use exportgate_core::{CallStep, EndpointVerdict, Related, Verdict};

use super::style::{BAD, GOOD, PLACE, PLAIN, paint};
use super::{Cell, Table};

pub(crate) fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    let word = if verdict.allowed {
        paint(GOOD, "allowed")
    } else {
        format!("{} ({})", paint(BAD, "denied"), verdict.reason)
    };
    writeln!(out, "{word}: {}", verdict.message)?;
    let mut table = Table::default();
    if verdict.steps.is_empty() {
        for rule in &verdict.because {
            table.row([Cell::new(PLAIN, &rule.message), Cell::new(PLACE, &rule.place)]);
        }
    }
    for step in &verdict.steps {
        table.row([
            Cell::new(PLAIN, step.stage),
            outcome(step.allowed),
            Cell::new(PLAIN, &step.message),
        ]);
        places(&mut table, step);
    }
    table.write(out, 2)?;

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
