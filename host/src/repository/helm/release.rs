//! What a chart is installed with: a name, a namespace and values.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::repository::gap::Result;
use crate::repository::job::Job;
use crate::repository::json::{merge, nested, parse};
use crate::repository::tree::Tree;
use crate::repository::written::Written;

#[derive(Debug)]
pub(in crate::repository) struct Release {
    pub name: String,
    pub namespace: String,
    /// They take the place of the chart's `values.yaml`.
    pub defaults: Option<Value>,
    pub values: Value,
    /// `--set` and its kin, which Helm applies last.
    pub flags: Vec<(&'static str, String)>,
    /// Where the values are written.
    pub writings: Vec<Arc<Written>>,
}

impl Release {
    pub(in crate::repository) fn new(name: &str, namespace: &str) -> Self {
        let (defaults, flags, writings) = Default::default();
        let (name, namespace) = (name.to_owned(), namespace.to_owned());
        Self { name, namespace, defaults, values: json!({}), flags, writings }
    }

    /// Lays `values` over those before.
    pub(in crate::repository) fn add_values(&mut self, values: &Value) {
        merge(&mut self.values, values);
    }

    pub(in crate::repository) fn add_file(
        &mut self,
        job: &mut Job<'_>,
        tree: &Tree,
        file: &Path,
    ) -> Result<()> {
        let (values, writings) = job.settings(tree, file)?;
        self.add_values(&values);
        self.writings.extend(writings);
        Ok(())
    }

    /// The values with the flags in them, for a chart that Helm does not get to see. A position in
    /// a list is not understood.
    pub(super) fn all_values(&self) -> Value {
        let mut values = self.values.clone();
        for (flag, (path, text)) in
            self.flags.iter().filter_map(|(flag, it)| Some((flag, it.split_once('=')?)))
        {
            let typed = match text.strip_prefix('{').and_then(|list| list.strip_suffix('}')) {
                Some(list) => Some(list.split(',').collect()),
                None => parse(text, path)
                    .ok()
                    .filter(|it| *flag == "--set" && (it.is_boolean() || it.is_i64())),
            };
            merge(&mut values, &nested(path.split('.'), typed.unwrap_or_else(|| text.into())));
        }
        values
    }
}
