//! The one matcher for calls: may this call to this Service go through?

use serde::{Deserialize, Serialize};

use crate::resolve::Resolution;
use crate::rule::{AddressBook, Audience, Call, Consumers, ServicePort};

/// Why a call is allowed or refused. The variants are in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[non_exhaustive]
pub enum ReachReason {
    /// The cluster has no such Service.
    NoService,
    /// The Service has ports, but not that one.
    NoPort,
    /// The caller is in another or an unknown cluster, and the Service is not exported.
    NotExported,
    /// The caller's namespace does not see the Service.
    NotVisible,
    /// No entry of the Service's inherited `consumers` matches.
    NoConsumerMatch,
    /// No entry of an enforcing guardrail's `consumers` matches.
    Guardrail,
    /// Nothing stands in the way.
    Allowed,
}

crate::text::display_variant_names!(ReachReason);

/// All that decides calls to one Service. `R` names the rule that a value came from.
#[derive(Debug)]
pub(crate) struct Gate<'a, R> {
    pub namespace: &'a str,
    pub ports: &'a [ServicePort],
    pub exported: bool,
    /// Each must accept the caller's namespace: the inherited one, then the guardrails'.
    pub audiences: Vec<(R, &'a Audience)>,
    pub consumers: (R, &'a Consumers),
    pub consumer_limits: Vec<(R, &'a Consumers)>,
}

impl<R: Copy> Gate<'_, R> {
    /// The first reason that fits, and the rule behind it if there is one.
    pub(crate) fn judge(&self, call: &Call<'_>, book: &AddressBook) -> (ReachReason, Option<R>) {
        let has_port =
            |port| self.ports.is_empty() || self.ports.iter().any(|own| own.port == port);
        let hides = |audience: &Audience| !audience.accepts(call.namespace, self.namespace);
        let refuses = |consumers: &Consumers| consumers.position(call, self.ports, book).is_none();

        if !call.port.is_none_or(has_port) {
            (ReachReason::NoPort, None)
        } else if !call.is_local && !self.exported {
            (ReachReason::NotExported, None)
        } else if let Some((rule, _)) = self.audiences.iter().find(|(_, each)| hides(each)) {
            (ReachReason::NotVisible, Some(*rule))
        } else if refuses(self.consumers.1) {
            (ReachReason::NoConsumerMatch, Some(self.consumers.0))
        } else if let Some((rule, _)) = self.consumer_limits.iter().find(|(_, each)| refuses(each))
        {
            (ReachReason::Guardrail, Some(*rule))
        } else {
            (ReachReason::Allowed, None)
        }
    }
}

/// The rule behind one of a gate's values.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule<'a> {
    Inherited,
    Guardrail(&'a crate::kinds::Guardrail),
}

impl<'a> Resolution<'a> {
    pub(crate) fn gate(&self) -> Gate<'a, Rule<'a>> {
        let mut audiences = vec![(Rule::Inherited, self.export_to.winner().value)];
        let mut consumer_limits = Vec::new();
        for guardrail in self.enforcing() {
            let (rule, limits) = (Rule::Guardrail(guardrail), &guardrail.limits);
            audiences.extend(limits.export_to.iter().map(|limit| (rule, &*limit.value)));
            consumer_limits.extend(limits.consumers.iter().map(|limit| (rule, &*limit.value)));
        }
        Gate {
            namespace: self.service.head.namespace(),
            ports: &self.service.ports,
            exported: self.reason.is_exported(),
            audiences,
            consumers: (Rule::Inherited, self.consumers.winner().value),
            consumer_limits,
        }
    }
}
