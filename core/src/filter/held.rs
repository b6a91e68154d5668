//! Services whose rules are in doubt keep the terms that the running configuration gives them.

use std::collections::{BTreeMap, BTreeSet};

use super::Config;
use super::config::Terms;
use crate::kinds::Service;

/// A gateway's configuration covers every namespace. To rewrite it without an invalid policy could
/// open what that policy closes, and to leave it alone would let one team stop every withdrawal.
#[derive(Debug, Default)]
pub(crate) struct Held<'a> {
    namespaces: BTreeSet<&'a str>,
    /// By namespace and name.
    terms: BTreeMap<(&'a str, &'a str), &'a Terms>,
}

impl<'a> Held<'a> {
    pub(crate) fn new(namespaces: BTreeSet<&'a str>, running: Option<&'a Config>) -> Self {
        let terms = running.into_iter().flat_map(|config| {
            let held = config.services.iter().filter(|it| namespaces.contains(&*it.namespace));
            held.filter_map(|it| Some(((&*it.namespace, &*it.name), config.gates.get(it.gate)?)))
        });
        Self { terms: terms.collect(), namespaces }
    }

    /// None for a Service that is held and not in the running configuration: it stays out.
    pub(super) fn terms_or(
        &self,
        service: &Service,
        decide: impl FnOnce() -> Terms,
    ) -> Option<Terms> {
        let key @ (namespace, _) = (service.head.namespace(), &**service.head.name());
        if self.namespaces.contains(namespace) {
            self.terms.get(&key).map(|terms| (*terms).clone())
        } else {
            Some(decide())
        }
    }
}
