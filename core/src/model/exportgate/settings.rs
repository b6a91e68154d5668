//! The three fields that a policy sets and that a guardrail limits.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{Fault, Node, Span, Spanned, display_variant_names};
use crate::model::{Consumers, ExportTo, ExportToField, Mode, NonEmpty, Selector};

/// One of the things that a guardrail can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Field {
    /// May the Service's endpoints leave the cluster?
    Export,
    /// Which namespaces see it?
    ExportTo,
    /// Which callers may use it?
    Consumers,
    /// How is it reached without the mesh? This is not inherited.
    Publishing,
    /// Which entry points lead to it? Nor is this.
    Routes,
}

impl Field {
    pub(crate) const ALL: [Self; 5] =
        [Self::Export, Self::ExportTo, Self::Consumers, Self::Publishing, Self::Routes];
}

display_variant_names!(Field);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub export: Option<Spanned<Mode>>,
    /// `exportTo` and `exportToSelectors` are one field: their union.
    pub export_to: Option<Spanned<Arc<ExportTo>>>,
    pub consumers: Option<Spanned<Arc<Consumers>>>,
}

impl Settings {
    /// Gathers the fields that were read from the map `node`.
    pub(super) fn gather(
        node: Option<&Node<'_>>,
        export: Option<Mode>,
        (export_to, selectors): (Option<ExportToField>, Option<NonEmpty<Selector>>),
        consumers: Option<Consumers>,
    ) -> Result<Self, Vec<Fault>> {
        let span = |key| node.map(|node| node.span_of(&[key])).unwrap_or_default();
        let export_to_span =
            span(if export_to.is_some() { "exportTo" } else { "exportToSelectors" });
        let visible_to = ExportTo::from_fields(export_to, selectors)
            .map_err(|fault| vec![fault.at(span("exportToSelectors"))])?;
        Ok(Self {
            export: export.map(|value| Spanned { value, span: span("export") }),
            export_to: visible_to
                .map(|value| Spanned { value: value.into(), span: export_to_span }),
            consumers: consumers
                .map(|value| Spanned { value: value.into(), span: span("consumers") }),
        })
    }

    /// The fields that both set, to different values, each with where the two write it.
    pub(crate) fn disagreements(&self, other: &Self) -> impl Iterator<Item = (Field, [Span; 2])> {
        fn differ<T: PartialEq>(
            a: Option<&Spanned<T>>,
            b: Option<&Spanned<T>>,
        ) -> Option<[Span; 2]> {
            a.zip(b).filter(|(a, b)| a.value != b.value).map(|(a, b)| [a.span, b.span])
        }
        [
            (Field::Export, differ(self.export.as_ref(), other.export.as_ref())),
            (Field::ExportTo, differ(self.export_to.as_ref(), other.export_to.as_ref())),
            (Field::Consumers, differ(self.consumers.as_ref(), other.consumers.as_ref())),
        ]
        .into_iter()
        .filter_map(|(field, spans)| Some((field, spans?)))
    }
}
