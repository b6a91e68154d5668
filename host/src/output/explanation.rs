//! An explanation as people read it: for each field, its way from the default down to the result.

use std::io::{self, Write};

use anstyle::Style;
use exportgate_core::{Cut, Effect, Explanation, FieldChain, GuardrailException, Place, Step};

use super::style::{BAD, FAINT, GOOD, PLACE, PLAIN, STRONG, WARNING, paint};
use super::{Cell, Diagnostics, Table};

pub(crate) fn write(
    out: &mut dyn Write,
    explanation: &Explanation,
    diagnostics: &Diagnostics,
) -> io::Result<()> {
    let Explanation { decision, settings, summary, source, .. } = explanation;
    let service = format!("{}/{}@{}", decision.namespace, decision.name, decision.cluster);
    let verdict =
        if decision.exported { paint(GOOD, "exported") } else { paint(BAD, "not exported") };
    writeln!(out, "{} is {verdict}: {summary}", paint(STRONG, service))?;
    let profile = format!("profile {}, since {}", settings.profile, settings.profile_reason);
    writeln!(out, "{}  {}", paint(PLACE, source), paint(FAINT, profile))?;

    let mut table = Table::default();
    for chain in &explanation.fields {
        add_chain(&mut table, chain);
    }
    table.write(out, 2)?;

    if !explanation.notes.is_empty() {
        writeln!(out)?;
    }
    for note in &explanation.notes {
        writeln!(
            out,
            "{} {}  {}",
            paint(STRONG, "note:"),
            note.message,
            paint(PLACE, &note.place)
        )?;
    }
    if !explanation.findings.is_empty() {
        writeln!(out)?;
    }
    diagnostics.write_findings(out, &explanation.findings)
}

fn add_chain(table: &mut Table, chain: &FieldChain) {
    table.line("");
    table.line(format!("{} = {}", paint(STRONG, chain.field), paint(STRONG, &chain.result)));
    for step in &chain.steps {
        Link::of_step(step).add_to(table);
    }
    for cut in &chain.cuts {
        Link::of_cut(cut).add_to(table);
    }
}

/// None where the remark that the limit is lifted says all that there is to say.
fn exception(exception: &GuardrailException, effect: Effect) -> Option<String> {
    let terms = super::report::terms(exception);
    match (effect, terms.is_empty()) {
        (Effect::Excepted, true) => None,
        (Effect::Excepted, false) => Some(terms),
        (_, true) => Some("an exception sets this limit".to_owned()),
        (_, false) => Some(format!("an exception sets this limit: {terms}")),
    }
}

/// A step or a cut.
struct Link<'a> {
    /// What it did, in a word, and the style of that word.
    mark: (&'static str, Style),
    level: String,
    value: &'a [String],
    by: String,
    place: Option<&'a Place>,
    remarks: Vec<String>,
}

impl<'a> Link<'a> {
    fn of_step(step: &'a Step) -> Self {
        Self {
            mark: if step.won { ("wins", GOOD) } else { ("", FAINT) },
            level: step.origin.level.to_string(),
            value: &step.value,
            by: step.by.clone(),
            place: step.place.as_ref(),
            remarks: Vec::from_iter(step.note.clone()),
        }
    }

    fn of_cut(cut: &'a Cut) -> Self {
        let removes = cut.removes.as_deref().unwrap_or_default();
        let (mark, effect) = match cut.effect {
            Effect::Narrows => (("cuts", BAD), format!("cuts {removes}")),
            Effect::WouldNarrow => (("warns", WARNING), format!("would cut {removes}")),
            Effect::Forbids => (("bars", BAD), format!("forbids {removes}")),
            Effect::WouldForbid => (("warns", WARNING), format!("would forbid {removes}")),
            Effect::Excepted => (("", FAINT), "has an exception for this Service".to_owned()),
            _ => (("", FAINT), "has nothing to cut".to_owned()),
        };
        let message = cut.message.iter().filter(|_| cut.removes.is_some());
        Self {
            mark,
            level: "guardrail".to_owned(),
            value: &cut.limit,
            by: format!("ExportGuardrail `{}`", cut.guardrail),
            place: Some(&cut.place),
            remarks: [effect]
                .into_iter()
                .chain(cut.exception.as_ref().and_then(|it| exception(it, cut.effect)))
                .chain(message.map(|text| format!("\"{text}\"")))
                .collect(),
        }
    }

    fn add_to(self, table: &mut Table) {
        let (mark, mark_style) = self.mark;
        let style = if mark.is_empty() { FAINT } else { PLAIN };
        // A long value would push the other columns off the screen, so it goes below them.
        let (short, long) = match self.value {
            [only] if only.chars().count() <= 32 => (only.as_str(), &[][..]),
            lines => ("(below)", lines),
        };
        table.row([
            Cell::new(mark_style, mark),
            Cell::new(style, self.level),
            Cell::new(if mark.is_empty() { FAINT } else { STRONG }, short),
            Cell::new(style, self.by),
            self.place.map(|place| Cell::new(PLACE, place)).unwrap_or_default(),
        ]);
        let values = long.iter().map(|line| format!("- {line}"));
        for line in values.chain(self.remarks) {
            table.hanging(2, Cell::new(style, line));
        }
    }
}
