//! The role `egress`, which knows no Services' access policies, and only network policy.

use super::proxy::Facts;
use super::served::Ruling;
use super::{Config, EgressGuard, Protocol, Role};
use crate::base::Error;
use crate::policy::ReachReason;

/// Takes the rules out of a configuration, if its role is `egress`.
pub(super) fn guard(config: &mut Config) -> Result<Option<EgressGuard>, Error> {
    if (config.role == Role::Egress) != config.egress.is_some() {
        return Err(Error::new(
            "the role `egress` needs the field `egress`, and no other role has it",
        ));
    }
    Ok(config.egress.take().map(EgressGuard::new))
}

pub(super) fn judge<'a>(
    guard: &'a EgressGuard,
    facts: &Facts<'_>,
    protocol: Protocol,
) -> Ruling<'a> {
    match guard.judge(facts.destination(), || facts.host(protocol)) {
        Ok(()) => (ReachReason::Allowed, None),
        Err(rule) => (ReachReason::NetworkPolicy, Some(rule)),
    }
}
