//! In a suspended namespace, a filter keeps its old rules, with the valid guardrails on top.
//!
//! To rewrite a configuration without an invalid policy could open what that policy closes, and to
//! leave it alone would let one team hold up a withdrawal.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::table::by_default;
use crate::dataplane::{AccessRules, Config, Entry, Limits, Role};
use crate::index::Suspensions;
use crate::model::{Consumers, ExportTo, Service};

/// What a proxy without a filter does.
static OPEN: LazyLock<AccessRules> = LazyLock::new(|| AccessRules {
    exported: by_default(true),
    export_to: by_default(ExportTo::everyone().clone()),
    consumers: by_default(Consumers::everyone().clone()),
    limits: Limits::default(),
    later: Vec::new(),
});

#[derive(Debug)]
pub(crate) struct SuspendedRules<'a> {
    pub(super) suspensions: &'a Suspensions<'a>,
    /// The configuration that the proxies have now.
    config: Option<&'a Config>,
    /// Its suspended Services, by namespace and name.
    entries: BTreeMap<(&'a str, &'a str), &'a Entry>,
}

impl<'a> SuspendedRules<'a> {
    pub(super) fn new(suspensions: &'a Suspensions<'a>, config: Option<&'a Config>) -> Self {
        let entries = config.iter().flat_map(|config| &config.services);
        let entries = entries.filter(|entry| suspensions.covers(&entry.namespace));
        let entries = entries.map(|entry| ((&*entry.namespace, &*entry.name), entry)).collect();
        Self { suspensions, config, entries }
    }

    /// The running configuration, if any of its rules stay.
    pub(super) fn kept(&self) -> Option<&'a Config> {
        self.config.filter(|_| !self.entries.is_empty())
    }

    /// A suspended Service's running entry, if there is a filter, and the rules that it has now.
    /// None for one that is refused now, and stays out.
    pub(super) fn running(
        &self,
        service: &Service,
        role: Role,
    ) -> Option<(Option<&'a Entry>, &'a AccessRules)> {
        let Some(config) = self.config else {
            // A gateway that gets its first filter for the other namespaces stays closed to this one.
            let stays_out = role == Role::Passthrough && self.suspensions.cluster.is_none();
            return (!stays_out).then_some((None, &OPEN));
        };
        let entry = self.entries.get(&(service.header.namespace(), &**service.header.name()))?;
        Some((Some(entry), config.gates.get(entry.gate)?))
    }
}
