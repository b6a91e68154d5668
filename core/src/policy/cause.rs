//! What a decision comes from, in the words that every answer uses for it.

use crate::base::printable;
use crate::model::{EXPORT_TO, Kind, MarkerKey, Mode};
use crate::policy::{ExportReason, Resolution, Setter};

impl Setter<'_> {
    pub(crate) fn describe(&self) -> String {
        match *self {
            Self::Default(why) => why.to_owned(),
            Self::Policy(policy) => policy.header.id.to_string(),
            Self::Field(header, field) => match header.id.kind {
                Kind::Service | Kind::Namespace => {
                    let is_annotation = field == EXPORT_TO
                        || MarkerKey::ALL.contains(&MarkerKey::Annotation(field));
                    let marker = if is_annotation { "annotation" } else { "label" };
                    format!("the {}'s {marker} `{field}`", header.id.kind)
                }
                _ => format!("the MeshConfig's `{field}`"),
            },
        }
    }
}

impl Resolution<'_> {
    /// What the effective mode comes from, in words.
    pub(crate) fn why_mode(&self) -> String {
        let inherited = self.export.winner();
        let cut = self.enforcing().find(|rule| rule.export_limit() == self.mode);
        match (cut.filter(|_| self.mode < inherited.value), inherited.setter) {
            (Some(guardrail), _) => guardrail.export_limit_in_words(),
            (None, Setter::Default(why)) if self.mode != Mode::Manual => {
                format!("`export` is `{}` by default ({why})", self.mode)
            }
            (None, Setter::Default(_)) => "`export` is `Manual` by default".to_owned(),
            (None, setter) => format!("{} sets `export` to `{}`", setter.describe(), self.mode),
        }
    }

    /// The reason for `exported`, in words.
    pub(crate) fn why_exported_or_not(&self) -> String {
        let mode = self.why_mode();
        let words = match self.reason {
            ExportReason::ExternalName => "an ExternalName Service has no endpoints".to_owned(),
            ExportReason::Derived => "it is itself an import from another cluster".to_owned(),
            ExportReason::NotDiscovered => {
                "its namespace matches none of the MeshConfig's `discoverySelectors`".to_owned()
            }
            ExportReason::Never | ExportReason::Auto => mode,
            ExportReason::Requested => format!("{mode}, and its owner requests it"),
            ExportReason::NotRequested => format!("{mode}, and nobody requests it"),
        };
        printable(&words).into_owned()
    }
}
