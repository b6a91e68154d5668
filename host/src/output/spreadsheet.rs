//! A report as CSV in which no cell is a formula.

use std::io::{self, Write};

use exportgate_core::report::{Exposure, Report};
use exportgate_core::{GuardrailException, printable};

type Column = (&'static str, fn(&Exposure) -> String);

const COLUMNS: &[Column] = &[
    ("cluster", |it| it.cluster.to_string()),
    ("namespace", |it| it.namespace.to_string()),
    ("name", |it| it.name.to_string()),
    ("via", |it| it.via.to_string()),
    ("to", |it| it.to.join(" ")),
    ("intended", |it| it.intended.to_string()),
    ("inEffect", |it| it.in_effect.to_string()),
    ("public", |it| it.public.to_string()),
    ("consumersRestricted", |it| it.consumers_restricted.to_string()),
    ("detail", |it| it.detail.clone()),
    ("limitedBy", |it| it.limited_by.join(" ")),
    ("decidedBy", super::report::decider),
    ("exception", |it| of_exceptions(it, |it| Some(it.guardrail.to_string()))),
    ("exceptionUntil", |it| of_exceptions(it, |it| Some(it.until?.to_string()))),
    ("exceptionApprovedBy", |it| of_exceptions(it, |it| it.approved_by.clone())),
    ("exceptionReason", |it| of_exceptions(it, |it| it.reason.clone())),
    ("approvedBy", |it| it.approval.as_ref().and_then(|it| it.by.clone()).unwrap_or_default()),
    ("reason", |it| it.approval.as_ref().and_then(|it| it.reason.clone()).unwrap_or_default()),
    ("file", |it| it.place.file.to_string()),
    ("line", |it| it.place.line.to_string()),
];

pub(crate) fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(COLUMNS.iter().map(|(heading, _)| heading))?;
    for row in &report.exposures {
        csv.write_record(COLUMNS.iter().map(|(_, cell)| as_text(&cell(row))))?;
    }
    csv.flush()
}

fn of_exceptions(row: &Exposure, field: fn(&GuardrailException) -> Option<String>) -> String {
    let all = row.exception.iter().chain(&row.other_exceptions);
    all.map(|it| field(it).unwrap_or_default()).collect::<Vec<_>>().join(" | ")
}

/// A spreadsheet takes what starts with an apostrophe for text. Where its locale parts cells at
/// semicolons, a cell also starts after each of those.
fn as_text(cell: &str) -> String {
    let part = |text: &str| {
        let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{text}", if is_formula { "'" } else { "" })
    };
    printable(cell).split(';').map(part).collect::<Vec<_>>().join(";")
}
