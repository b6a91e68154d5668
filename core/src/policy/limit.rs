//! What a guardrail takes away from what a Service inherited.

use std::fmt;

use crate::base::{Name, Place, listed};
use crate::index::Directory;
use crate::model::{ExportTo, Field, Guardrail, Mode, PublishingType};
use crate::policy::Resolution;

/// One of a guardrail's limits, compared with one Service.
#[derive(Debug)]
pub(crate) struct Limit {
    pub field: Field,
    pub place: Place,
    /// None where the inherited value is within the limit.
    pub loss: Option<Loss>,
}

#[derive(Debug)]
pub(crate) enum Loss {
    Mode(Mode, Mode),
    /// The namespaces that no longer see the Service, or `*` for all that the limit leaves out.
    Namespaces(Vec<Name>),
    Callers,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mode(from, to) => write!(f, "`{from}` down to `{to}`"),
            Self::Namespaces(names) if names.iter().any(|name| &**name == "*") => {
                f.write_str("every other namespace")
            }
            Self::Namespaces(names) => f.write_str(&listed(names)),
            Self::Callers => f.write_str("every other caller"),
        }
    }
}

impl<'a> Resolution<'a> {
    /// An enforcing guardrail that does not list `published_as`, if there is one.
    pub(crate) fn forbidding(&self, published_as: PublishingType) -> Option<&'a Guardrail> {
        self.enforcing().find(|rule| rule.forbids_publishing(published_as))
    }

    /// An import belongs to the controller that made it, and some replace its annotations, so it gets
    /// no first one. Anyone can label a Service as an import, though, so that lifts no guardrail.
    pub(crate) fn is_left_unannotated(
        &self,
        default: &'a ExportTo,
        directory: &Directory<'a>,
    ) -> bool {
        let (service, home) = (self.service, self.service.header.namespace());
        let mut limits = self.enforcing().flat_map(|rule| &rule.limits.inherited.export_to);
        self.is_import()
            && service.annotation().is_none()
            && limits.all(|limit| directory.beyond(default, &limit.value, home).is_empty())
    }

    /// Each limit that `guardrail` has, whether it enforces or not.
    pub(crate) fn limits(
        &self,
        guardrail: &'a Guardrail,
        directory: &Directory<'a>,
    ) -> impl Iterator<Item = Limit> + use<> {
        let limit =
            |field, span, loss| Limit { field, place: guardrail.header.place_of(span), loss };
        let export = guardrail.limits.inherited.export.as_ref().map(|most| {
            let inherited = self.export.winner().value;
            let loss = (most.value < inherited).then_some(Loss::Mode(inherited, most.value));
            limit(Field::Export, most.span, loss)
        });
        let export_to = guardrail.limits.inherited.export_to.as_ref().map(|most| {
            let home = self.service.header.namespace();
            let lost = directory.beyond(self.export_to.winner().value, &most.value, home);
            limit(Field::ExportTo, most.span, (!lost.is_empty()).then_some(Loss::Namespaces(lost)))
        });
        let consumers = guardrail.limits.inherited.consumers.as_ref().map(|most| {
            let narrows = !self.consumers.winner().value.is_within(&most.value);
            limit(Field::Consumers, most.span, narrows.then_some(Loss::Callers))
        });
        [export, export_to, consumers].into_iter().flatten()
    }
}
