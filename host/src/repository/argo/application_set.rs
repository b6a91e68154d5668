//! An Argo CD ApplicationSet.

use serde_json::{Value, json};

use super::generators::{Generators, parts};
use super::template::Syntax;
use crate::repository::gap::{Gap, Result};
use crate::repository::job::Job;
use crate::repository::json::{Json, merge, parse, printed, without_blanks};
use crate::repository::known::Known;
use crate::repository::object::Object;

/// Its Applications. A generator that cannot be run leaves a gap, and the others go on.
pub(in crate::repository) fn applications(
    job: &mut Job<'_>,
    set: &Object,
    known: &Known,
) -> Vec<Object> {
    let mut all = Vec::new();
    for generator in set.list("/spec/generators") {
        match of_generator(job, set, generator, known) {
            Ok(more) => all.extend(more),
            Err(gap) => job.record.gaps.push(gap.decided_by((generator, set.at("/spec/template")))),
        }
    }
    all
}

fn of_generator(
    job: &mut Job<'_>,
    set: &Object,
    generator: &Value,
    known: &Known,
) -> Result<Vec<Object>> {
    let syntax = if set.is_true("/spec/goTemplate") { Syntax::Go } else { Syntax::Plain };
    let parameters = Generators { job, known, syntax }.run(generator, &Value::Null)?;
    let mut template = set.at("/spec/template").clone();
    parts(generator).1.get("template").inspect(|own| merge(&mut template, &pruned(own)));
    let template = json!({"application": template, "patch": set.at("/spec/templatePatch")});
    let application = |filled: &Value| {
        let mut application = json!({"apiVersion": set.at("/apiVersion"), "kind": "Application"});
        let patch = parse(&printed(filled.at("/patch")), "`templatePatch`")?;
        let own = json!({"metadata": {"namespace": set.namespace()}});
        [filled.at("/application"), &patch, &own]
            .into_iter()
            .filter(|it| it.is_object())
            .for_each(|it| merge(&mut application, it));
        let names = [
            "/metadata/name",
            "/spec/source/path",
            "/spec/destination/name",
            "/spec/destination/namespace",
        ];
        match names.iter().filter_map(|it| application.text(it)).find(|it| it.contains("{{")) {
            Some(text) => {
                Err(Gap::unsupported(format!("exportgate does not know the parameter in `{text}`")))
            }
            None => Ok(set.makes(application)),
        }
    };
    syntax.fill(&template, &parameters)?.iter().map(application).collect()
}

/// A generator's own template must have every required field, and leaves those blank that it does not set.
fn pruned(template: &Value) -> Value {
    let Value::Object(entries) = template else { return template.clone() };
    without_blanks(entries.iter().map(|(key, value)| (key, pruned(value))).collect())
}
