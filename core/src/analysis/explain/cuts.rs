//! What each guardrail's limit on one field does to a Service.

use super::{Cut, Effect};
use crate::analysis::exception::GuardrailException;
use crate::base::joined;
use crate::model::{Coverage, Field, Guardrail};
use crate::policy::Resolution;

/// `excess` says in words what the Service has beyond a guardrail's limit, if anything.
pub(super) fn cuts<'a>(
    resolution: &Resolution<'a>,
    field: Field,
    excess: impl Fn(&'a Guardrail) -> Option<String>,
) -> Vec<Cut> {
    let cut = |coverage: &Coverage<'a>| {
        let guardrail = coverage.in_force().unwrap_or(coverage.guardrail);
        let span = guardrail.limits.span(field)?;
        let removes = coverage.in_force().and_then(&excess);
        let can_narrow = !matches!(field, Field::Publishing | Field::Routes);
        let effect = match (&removes, guardrail.enforces, can_narrow) {
            _ if coverage.in_force().is_none() => Effect::Excepted,
            (None, ..) => Effect::Within,
            (_, true, true) => Effect::Narrows,
            (_, false, true) => Effect::WouldNarrow,
            (_, true, false) => Effect::Forbids,
            (_, false, false) => Effect::WouldForbid,
        };
        Some(Cut {
            guardrail: guardrail.header.name().clone(),
            limit: in_words(guardrail, field),
            effect,
            removes,
            message: guardrail.message.clone(),
            place: guardrail.header.place_of(span),
            exception: GuardrailException::on(field, *coverage),
        })
    };
    let mut cuts: Vec<_> = resolution.guardrails.iter().filter_map(cut).collect();
    cuts.dedup();
    cuts
}

fn in_words(Guardrail { limits, .. }: &Guardrail, field: Field) -> Vec<String> {
    let inherited = &limits.inherited;
    match field {
        Field::Export => inherited.export.iter().map(|it| it.value.to_string()).collect(),
        Field::ExportTo => inherited.export_to.iter().map(|it| it.value.to_string()).collect(),
        Field::Consumers => inherited.consumers.iter().flat_map(|it| it.value.describe()).collect(),
        Field::Publishing => {
            limits.publishing.iter().map(|it| joined(it.value.iter(), ", ")).collect()
        }
        Field::Routes => {
            let patterns: Vec<_> =
                limits.routes.iter().flat_map(|it| it.value.patterns()).collect();
            if patterns.is_empty() { vec!["no entry point".to_owned()] } else { patterns }
        }
    }
}
