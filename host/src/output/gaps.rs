//! The one warning about all that was not rendered.

use std::collections::{BTreeMap, BTreeSet};

use exportgate_core::repository::{Cause, NotRendered};

use super::counted;

/// So many names of one cause are enough to see what is missing.
const MAX_NAMES: usize = 30;

/// What any input of this run has left out.
#[derive(Debug, Default)]
pub(crate) struct Gaps {
    /// Each part's title, with a reason.
    parts: BTreeMap<Cause, BTreeMap<String, String>>,
    undeployed_rules: BTreeSet<String>,
}

impl Gaps {
    pub(crate) fn note(&mut self, parts: &[NotRendered], undeployed_rules: &[String]) {
        for part in parts {
            self.parts.entry(part.cause).or_default().insert(part.title(), part.reason.clone());
        }
        self.undeployed_rules.extend(undeployed_rules.iter().map(|file| format!("`{file}`")));
    }

    /// The warning, with a line for each cause. Empty if all was rendered.
    pub(super) fn lines(&self) -> Vec<String> {
        let titles: BTreeSet<_> = self.parts.values().flat_map(BTreeMap::keys).collect();
        let mut lines = Vec::from_iter((!titles.is_empty()).then(|| {
            let count = counted(titles.len(), "part");
            format!("this leaves out {count} of the input; `exportgate inputs` tells more")
        }));
        for (cause, parts) in &self.parts {
            let mut by_reason = BTreeMap::<_, Vec<_>>::new();
            for (title, reason) in parts {
                by_reason
                    .entry(if *cause == Cause::Failed { reason.as_str() } else { "" })
                    .or_default()
                    .push(title);
            }
            for (reason, titles) in by_reason {
                let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
                lines.push(format!("{}: {}{reason}", heading(*cause), listed(titles)));
            }
        }
        lines
    }

    pub(super) fn rules_remark(&self) -> Option<String> {
        let files = listed(self.undeployed_rules.iter().collect());
        (!files.is_empty()).then(|| {
            format!(
                "nothing deploys the rules in {files}, but they are applied to every cluster here"
            )
        })
    }
}

pub(crate) fn heading(cause: Cause) -> &'static str {
    match cause {
        Cause::Failed => "does not build",
        Cause::Elsewhere => "lies elsewhere, and needs `--fetch`",
        Cause::NotDeployed => "nothing deploys it",
        _ => "exportgate cannot render all of it",
    }
}

/// Titles such as "HelmRelease `a`", with a kind said once for all that follow it.
pub(super) fn listed(titles: Vec<&String>) -> String {
    let (more, mut last_kind) = (titles.len().saturating_sub(MAX_NAMES), "");
    let shown = titles.into_iter().take(MAX_NAMES).map(|title| {
        let (kind, name) = title.split_at(title.find('`').unwrap_or_default());
        if std::mem::replace(&mut last_kind, kind) == kind { name } else { title }
    });
    shown.collect::<Vec<_>>().join(", ")
        + &if more == 0 { String::new() } else { format!(" and {more} more") }
}
