//! While a namespace has an invalid policy, the gateway keeps its old rules for that namespace.

use std::collections::{BTreeMap, BTreeSet};

use crate::dataplane::{AccessRules, Config};
use crate::model::Service;

/// A gateway's configuration covers every namespace. To rewrite it without an invalid policy could
/// open what that policy closes, and to leave it alone would let one team stop every withdrawal.
#[derive(Debug, Default)]
pub(crate) struct SuspendedRules<'a> {
    namespaces: BTreeSet<&'a str>,
    /// By namespace and name.
    access_rules: BTreeMap<(&'a str, &'a str), &'a AccessRules>,
}

impl<'a> SuspendedRules<'a> {
    pub(crate) fn new(namespaces: BTreeSet<&'a str>, running: Option<&'a Config>) -> Self {
        let access_rules = running.into_iter().flat_map(|config| {
            let suspended = config.services.iter().filter(|it| namespaces.contains(&*it.namespace));
            suspended
                .filter_map(|it| Some(((&*it.namespace, &*it.name), config.gates.get(it.gate)?)))
        });
        Self { access_rules: access_rules.collect(), namespaces }
    }

    /// None for a Service that is suspended and not in the running configuration: it stays out.
    pub(super) fn access_rules_or(
        &self,
        service: &Service,
        decide: impl FnOnce() -> AccessRules,
    ) -> Option<AccessRules> {
        let key @ (namespace, _) = (service.header.namespace(), &**service.header.name());
        if self.namespaces.contains(namespace) {
            self.access_rules.get(&key).map(|access_rules| (*access_rules).clone())
        } else {
            Some(decide())
        }
    }
}
