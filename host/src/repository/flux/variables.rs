//! `postBuild`: the variables that Flux puts into what kustomize has built.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::repository::gap::{Gap, Result, hash};
use crate::repository::json::{Json, parse, printed, rewrite};
use crate::repository::known::{Neighbours, data_of};
use crate::repository::object::Object;

#[derive(Debug, Default)]
pub(super) struct Variables {
    values: BTreeMap<String, String>,
    /// The ConfigMaps and Secrets that may hold more, and that are absent or encrypted.
    unread: Vec<String>,
    /// A hash of what the encrypted ones hold.
    ciphertext: u64,
    /// The variables that were needed, and may be in those.
    unknown: BTreeSet<String>,
    /// Whether an object that exportgate does not read has needed one too.
    has_guessed: bool,
}

impl Variables {
    pub(super) fn of(kustomization: &Object, around: Neighbours<'_>) -> Self {
        let mut variables = Self::default();
        for (index, reference) in
            kustomization.list("/spec/postBuild/substituteFrom").iter().enumerate()
        {
            let holder = around
                .referred_to(kustomization, &format!("/spec/postBuild/substituteFrom/{index}"));
            let data = holder.and_then(data_of);
            let encrypted =
                holder.filter(|_| data.is_none()).map(|it| [it.at("/data"), it.at("/stringData")]);
            variables.ciphertext = hash((variables.ciphertext, encrypted));
            match data {
                Some(data) => variables.values.extend(data),
                None => variables.unread.push(format!(
                    "{} `{}`",
                    printed(reference.at("/kind")),
                    printed(reference.at("/name"))
                )),
            }
        }
        let own = kustomization.entries("/spec/postBuild/substitute").into_iter();
        variables.values.extend(own.map(|(name, value)| (name.clone(), printed(value))));
        variables.values.values_mut().for_each(|value| value.retain(|character| character != '\n'));
        variables
    }

    /// Flux leaves the text alone where there are no variables at all, or the object says so.
    pub(super) fn substitute(&mut self, object: &mut Object) -> Result<()> {
        let marker = |field| {
            object.at(&format!("/metadata/{field}/kustomize.toolkit.fluxcd.io~1substitute"))
                == "disabled"
        };
        if self.values.is_empty() && self.unread.is_empty()
            || marker("labels")
            || marker("annotations")
        {
            return Ok(());
        }
        let (before, place) = (self.unknown.clone(), object.place());
        let typed = rewrite(&mut object.json, &mut |text| {
            let result = self.expand(text);
            // Flux works on YAML, where such a text has no quotes: its value may be a number or a list.
            let is_bare = text.starts_with("${") && !text.contains('\n') && !text.contains(": ");
            if is_bare {
                parse(&result, &format!("`{text}` with its value"))
            } else {
                Ok(Value::String(result))
            }
        });
        if !object.is_read() && !object.group().ends_with("fluxcd.io") {
            self.has_guessed |= self.unknown != before;
            self.unknown = before;
            return Ok(());
        }
        typed.map_err(|gap| gap.at(place))
    }

    /// Whether any object has a default or a stand-in in place of a value that cannot be read.
    pub(super) fn has_guessed(&self) -> bool {
        self.has_guessed || !self.unknown.is_empty()
    }

    /// Tells of the variables that objects have needed and got no value for.
    pub(super) fn into_gap(self) -> Option<Gap> {
        let names: Vec<_> = self.unknown.iter().map(|name| format!("`{name}`")).collect();
        let (names, holders) = (names.join(", "), self.unread.join(" or "));
        let reason = format!(
            "{names} may be set in {holders}, which exportgate cannot read, so the objects have the default or a stand-in"
        );
        (!names.is_empty()).then(|| Gap::unsupported(reason).decided_by((names, self.ciphertext)))
    }

    fn expand(&mut self, text: &str) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            result.push_str(before);
            rest = if let Some(escaped) = after.strip_prefix('$') {
                result.push('$');
                escaped
            } else if let Some((expression, rest)) = braced(after) {
                result.push_str(
                    &self.evaluate(expression).unwrap_or_else(|| format!("${{{expression}}}")),
                );
                rest
            } else {
                result.push('$');
                after
            };
        }
        result + rest
    }

    /// None for the operators that only shell scripts use.
    fn evaluate(&mut self, expression: &str) -> Option<String> {
        let end = expression
            .find(|it: char| !it.is_ascii_alphanumeric() && it != '_')
            .unwrap_or(expression.len());
        let (name, operation) =
            Some(expression.split_at(end)).filter(|(name, _)| !name.is_empty())?;
        let is_unknown = !self.values.contains_key(name) && !self.unread.is_empty();
        self.unknown.extend(is_unknown.then(|| name.to_owned()));
        let value = self.values.get(name).cloned().unwrap_or_default();
        if let Some(default) = [":=", ":-", "="].iter().find_map(|it| operation.strip_prefix(it)) {
            return Some(if value.is_empty() { self.expand(default) } else { value });
        } else if is_unknown {
            return Some(format!(
                "unknown-{}",
                name.to_lowercase().replace('_', "-").trim_matches('-')
            ));
        }
        let after = |operator| operation.strip_prefix(operator);
        let pair = |text: &'_ str| {
            text.split_once('/')
                .map_or((text.to_owned(), String::new()), |(a, b)| (a.to_owned(), b.to_owned()))
        };
        Some(match operation {
            "" => value,
            "^^" => value.to_uppercase(),
            ",," => value.to_lowercase(),
            _ if let Some((old, new)) = after("//").map(pair) => value.replace(&old, &new),
            _ if let Some((old, new)) = after("/").map(pair) => value.replacen(&old, &new, 1),
            _ if let Some(prefix) = after("#") => {
                value.strip_prefix(prefix).unwrap_or(&value).to_owned()
            }
            _ if let Some(suffix) = after("%") => {
                value.strip_suffix(suffix).unwrap_or(&value).to_owned()
            }
            _ => {
                let mut numbers = after(":")?.split(':').map(str::parse::<usize>);
                let (start, length) =
                    (numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(usize::MAX)).ok()?);
                value.chars().skip(start).take(length).collect()
            }
        })
    }
}

/// What stands between the braces at the start of `text`, and what follows them.
fn braced(text: &str) -> Option<(&str, &str)> {
    let (inner, mut depth) = (text.strip_prefix('{')?, 1);
    let end = inner.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0 || depth > 8
    })?;
    let (expression, rest) = inner.split_at(end);
    Some((expression, rest.strip_prefix('}')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_expanded_as_flux_documents_it() {
        let values = [("env", "prod-eu"), ("empty", "")].map(|(a, b)| (a.to_owned(), b.to_owned()));
        let mut variables = Variables { values: values.into(), ..Variables::default() };
        for (text, expanded) in [
            ("a-${env}-${unset}.", "a-prod-eu-."),
            ("${unset:=dev} ${empty:-dev} ${env:=dev} ${unset:=${env}}", "dev dev prod-eu prod-eu"),
            ("${env:5} ${env:0:4} ${env/-/_} ${env^^} ${env%-eu}", "eu prod prod_eu PROD-EU prod"),
            ("$env $${env} ${env $ ${}", "$env ${env} ${env $ ${}"),
        ] {
            assert_eq!(variables.expand(text), expanded);
        }
        assert!(variables.into_gap().is_none());
    }
}
