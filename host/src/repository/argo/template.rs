//! Puts an ApplicationSet's parameters into its templates.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::repository::gap::{Gap, Result};
use crate::repository::json::{Json, parse, printed, rewrite};
use crate::repository::program::HELM;
use crate::repository::stage::Stage;

/// Helm has Go's templates with the Sprig functions, as Argo CD has. Only `normalize` is Argo CD's own.
const CHART: &str = r#"
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- $all := list }}
{{- range $parameters := .Values.parameters }}
  {{- $filled := dict }}
  {{- range $text, $template := $.Values.templates }}{{ $_ := set $filled $text (tpl $template $parameters) }}{{ end }}
  {{- $all = append $all $filled }}
{{- end }}
filled: {{ toJson $all }}
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// `{{path.basename}}`
    Plain,
    /// `{{ .path.basename }}`, with `goTemplate`.
    Go,
}

impl Syntax {
    /// `template`, once for each set of parameters.
    pub(super) fn fill(self, template: &Value, all: &[Value]) -> Result<Vec<Value>> {
        let mut texts = BTreeMap::new();
        rewrite(&mut template.clone(), &mut |text| {
            texts.extend(text.contains("{{").then(|| (text.to_owned(), with_own_functions(text))));
            Ok(text.into())
        })?;
        let filled: Vec<Value> = match self {
            Self::Go if !texts.is_empty() && !all.is_empty() => by_helm(&texts, all)?,
            _ => all
                .iter()
                .map(flattened)
                .map(|flat| texts.keys().map(|it| (it, replaced(it, &flat))).collect())
                .collect(),
        };
        let fill = |texts: Value| {
            let mut copy = template.clone();
            rewrite(&mut copy, &mut |text| {
                Ok(texts.get(text).cloned().unwrap_or_else(|| text.into()))
            })?;
            Ok(copy)
        };
        filled.into_iter().map(fill).collect()
    }
}

/// Each value by the keys that lead to it, with dots between them.
pub(super) fn flattened(parameters: &Value) -> BTreeMap<String, String> {
    let elements =
        parameters.list("").iter().enumerate().map(|(index, it)| (index.to_string(), it));
    let entries = parameters.entries("").into_iter().map(|(key, it)| (key.clone(), it));
    let mut flat = BTreeMap::new();
    for (key, value) in elements.chain(entries) {
        if value.is_array() || value.is_object() {
            flat.extend(
                flattened(value).into_iter().map(|(inner, text)| (format!("{key}.{inner}"), text)),
            );
        } else {
            flat.insert(key, printed(value));
        }
    }
    flat
}

/// An unknown parameter stays as it is written.
fn replaced(text: &str, parameters: &BTreeMap<String, String>) -> String {
    let mut pieces = text.split("{{");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |result, piece| {
        let known = piece
            .split_once("}}")
            .and_then(|(name, rest)| Some((parameters.get(name.trim())?, rest)));
        known.map_or_else(
            || format!("{result}{{{{{piece}"),
            |(value, rest)| format!("{result}{value}{rest}"),
        )
    })
}

fn with_own_functions(text: &str) -> String {
    let call = |text: String, before| {
        text.replace(&format!("{before}normalize"), &format!("{before}include \"normalize\""))
    };
    ["{{", "{{ ", "{{- ", "|", "| ", "("].into_iter().fold(text.to_owned(), call)
}

fn by_helm(templates: &BTreeMap<String, String>, parameters: &[Value]) -> Result<Vec<Value>> {
    let stage = Stage::new()?;
    stage.write("Chart.yaml", "{apiVersion: v2, name: applications, version: 0.0.0}")?;
    stage.write(
        "values.yaml",
        json!({"templates": templates, "parameters": parameters}).to_string(),
    )?;
    stage.write("templates/fill.yaml", CHART)?;
    let printed = stage.run(&HELM, Path::new(""), &["template", "."]).map_err(|gap| {
        let cause = gap.reason.rsplit("error calling tpl: ").next().unwrap_or_default();
        Gap::failed(format!("its `goTemplate` cannot be filled in: {cause}"))
    })?;
    Ok(parse(&printed, "the filled template")?.list("/filled").to_vec())
}
