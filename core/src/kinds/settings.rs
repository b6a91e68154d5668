//! The three fields that a policy sets and that a guardrail limits.

use std::sync::Arc;

use crate::limit::Field;
use crate::object::Written;
use crate::rule::{Audience, Consumers, ExportTo, Mode, NonEmpty, Selector};
use crate::syntax::{Fault, Node, Span};

#[derive(Debug)]
pub(crate) struct Settings {
    pub export: Option<Written<Mode>>,
    /// `exportTo` and `exportToSelectors` are one field: their union.
    pub export_to: Option<Written<Arc<Audience>>>,
    pub consumers: Option<Written<Arc<Consumers>>>,
}

impl Settings {
    /// Gathers the fields that were read from the map `node`.
    pub(super) fn gather(
        node: Option<&Node<'_>>,
        export: Option<Mode>,
        (export_to, selectors): (Option<ExportTo>, Option<NonEmpty<Selector>>),
        consumers: Option<Consumers>,
    ) -> Result<Self, Vec<Fault>> {
        let span = |key| node.map(|node| node.span_of(&[key])).unwrap_or_default();
        let audience_span =
            span(if export_to.is_some() { "exportTo" } else { "exportToSelectors" });
        let audience = Audience::from_fields(export_to, selectors)
            .map_err(|fault| vec![fault.at(span("exportToSelectors"))])?;
        Ok(Self {
            export: export.map(|value| Written { value, span: span("export") }),
            export_to: audience.map(|value| Written { value: value.into(), span: audience_span }),
            consumers: consumers
                .map(|value| Written { value: value.into(), span: span("consumers") }),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.export.is_none() && self.export_to.is_none() && self.consumers.is_none()
    }

    /// The fields that both set, to different values, each with where the two write it.
    pub(crate) fn disagreements(&self, other: &Self) -> impl Iterator<Item = (Field, [Span; 2])> {
        fn differ<T: PartialEq>(
            a: Option<&Written<T>>,
            b: Option<&Written<T>>,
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
