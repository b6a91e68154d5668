//! Whether a call matches one rule, at each kind of proxy.

use ipnet::IpNet;

use super::Identity;
use crate::model::authorization::{Action, Attribute, Condition, Rule, Values};
use crate::model::network::Cidr;
use crate::model::{AuthorizationPolicy, Match};
use crate::policy::istio::Istio;

/// What applies the policies. Each is given only the conditions that it can test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Enforcer {
    /// An Envoy that reads the call as HTTP.
    Http,
    /// An Envoy that does not.
    Tcp,
    Ztunnel,
}

/// What is known of a call where it is judged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'r> {
    pub enforcer: Enforcer,
    /// None without mutual TLS.
    pub identity: Option<Identity<'r>>,
    /// Each address lies in one of its ranges.
    pub source: &'r [IpNet],
    pub destination: &'r [IpNet],
    pub port: Option<u16>,
}

impl Enforcer {
    /// An `ALLOW` rule with such a condition matches nothing. Other rules only lose the condition.
    pub(crate) fn cannot_test(self, condition: &Condition) -> bool {
        match (self, condition.attribute) {
            (Self::Http, _) => false,
            (_, Attribute::RequestLine | Attribute::RequestDetail)
            | (Self::Ztunnel, Attribute::RemoteAddress | Attribute::ConnectionDetail) => true,
            (Self::Ztunnel, Attribute::ServiceAccount | Attribute::TrustDomain) => {
                condition.is_keyed
            }
            _ => false,
        }
    }

    /// ztunnel is not sent `trustDomains` either, though istiod does not count it as unsupported.
    fn is_sent(self, condition: &Condition) -> bool {
        !self.cannot_test(condition)
            && (self, condition.attribute) != (Self::Ztunnel, Attribute::TrustDomain)
    }
}

impl Request<'_> {
    /// Whether the call matches, and the conditions that leave that unknown.
    pub(super) fn matches<'c>(
        &self,
        policy: &AuthorizationPolicy,
        rule: &'c Rule,
        istio: &Istio<'_>,
    ) -> (Match, Vec<&'c Condition>) {
        if policy.action == Action::Allow
            && rule.conditions().any(|it| self.enforcer.cannot_test(it))
        {
            return (Match::No, Vec::new());
        }
        let alternative = |conditions: &'c Vec<Condition>| {
            let sent = conditions.iter().filter(|it| self.enforcer.is_sent(it));
            let tested: Vec<_> = sent.map(|it| (it, self.meets(it, policy, istio))).collect();
            // With no condition left, Envoy matches every call and ztunnel none.
            let is_void = tested.is_empty() && self.enforcer == Enforcer::Ztunnel;
            let matches =
                if is_void { Match::No } else { Match::all(tested.iter().map(|it| it.1)) };
            let unknown = tested.into_iter().filter(|it| it.1 == Match::Unknown).map(|it| it.0);
            (matches, unknown.collect::<Vec<_>>())
        };
        let clauses = rule
            .clauses
            .iter()
            .filter_map(|it| it.iter().rev().map(alternative).max_by_key(|it| it.0));
        let (matches, unknown): (Vec<_>, Vec<_>) = clauses.unzip();
        (Match::all(matches), unknown.concat())
    }

    fn meets(
        &self,
        condition: &Condition,
        policy: &AuthorizationPolicy,
        istio: &Istio<'_>,
    ) -> Match {
        let listed = match (&condition.values, condition.attribute) {
            (Values::Ports(ports), _) => Match::of(self.port.map(|port| ports.contains(&port))),
            (Values::Ranges(_), Attribute::RemoteAddress) if self.enforcer == Enforcer::Http => {
                Match::Unknown
            }
            (Values::Ranges(ranges), attribute) => {
                let is_source = attribute != Attribute::DestinationAddress;
                let within = if is_source { self.source } else { self.destination };
                let is_held =
                    |own| Match::any(ranges.iter().map(|it| Cidr((*it).into()).holds(own)));
                Match::agreed(within.iter().map(is_held))
            }
            (Values::Patterns(patterns), Attribute::RequestLine)
                if patterns.iter().any(|it| it == "*") =>
            {
                Match::Yes
            }
            (
                _,
                Attribute::RequestLine | Attribute::RequestDetail | Attribute::ConnectionDetail,
            ) => Match::Unknown,
            (Values::Patterns(patterns), attribute) => {
                self.identity.map_or(Match::No, |identity| {
                    let envoy = (self.enforcer != Enforcer::Ztunnel).then_some(istio);
                    let home = policy.header.namespace();
                    Match::any(
                        patterns
                            .iter()
                            .map(|pattern| identity.matches(attribute, pattern, home, envoy)),
                    )
                })
            }
        };
        if condition.is_negated { listed.negated() } else { listed }
    }
}
