//! Who is calling: the namespace and account from a SPIFFE ID, and the cluster from what is left.

use super::proxy::Facts;
use super::{Config, Key, Map, MeshCluster, Role};
use crate::base::{Labels, Name, is_dns_label, is_dns_subdomain, split_at};
use crate::model::{Call, Subject, UnknownCluster};

/// A SPIFFE ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Identity<'a> {
    trust_domain: &'a str,
    /// The namespace and the service account, if the path is `ns/NAMESPACE/sa/ACCOUNT`.
    account: Option<(&'a str, &'a str)>,
}

impl<'a> Identity<'a> {
    fn parse(uri: &'a str) -> Option<Self> {
        let rest = uri.strip_prefix("spiffe://")?;
        let (trust_domain, path) = split_at(rest, b'/').unwrap_or((rest, ""));
        let account = path.strip_prefix("ns/").and_then(|path| {
            let (namespace, path) = split_at(path, b'/')?;
            let account = path.strip_prefix("sa/")?;
            (is_dns_label(namespace) && is_dns_subdomain(account)).then_some((namespace, account))
        });
        Some(Self { trust_domain, account })
    }
}

/// What the proxy says of a caller, for a [`Call`] to borrow from.
#[derive(Debug, Default)]
pub(super) struct Credentials {
    principal: Option<String>,
    claimed_cluster: Option<String>,
    claimed_labels: Option<Labels>,
}

impl Credentials {
    pub(super) fn read(facts: &Facts<'_>, config: &Config) -> Self {
        if config.role == Role::Passthrough {
            return Self::default();
        }
        let trusts = config.trust_peer_metadata;
        Self {
            principal: facts.principal(),
            claimed_cluster: trusts.then(|| facts.claimed_cluster()).flatten(),
            claimed_labels: trusts.then(|| facts.claimed_labels()),
        }
    }
}

/// The clusters and namespaces that callers come from.
#[derive(Debug)]
pub(super) struct Callers {
    /// The positions, in the configuration, of the clusters that declare each trust domain.
    domains: Map<Name, Vec<usize>>,
    namespaces: Map<Key, Labels>,
}

impl Callers {
    pub(super) fn new(config: &Config) -> Self {
        let mut domains = Map::<_, Vec<_>>::default();
        for (position, member) in config.clusters.iter().enumerate() {
            for domain in &member.trust_domains {
                let members = domains.entry(domain.clone()).or_default();
                members.extend(Some(position).filter(|_| members.last() != Some(&position)));
            }
        }
        let namespaces = config.namespaces.iter();
        let namespaces =
            namespaces.map(|each| (each.name.as_bytes().into(), each.labels.clone())).collect();
        Self { domains, namespaces }
    }

    /// A call of which only the caller is filled in.
    pub(super) fn call<'a>(
        &'a self,
        credentials: &'a Credentials,
        facts: &Facts<'_>,
        config: &'a Config,
    ) -> Call<'a> {
        let identity = credentials.principal.as_deref().and_then(Identity::parse);
        let declaring = identity.map(|identity| self.domains.get(identity.trust_domain));
        let is_stranger = declaring == Some(None) && !self.domains.is_empty();
        if is_stranger || config.role == Role::Passthrough {
            return Call::default();
        }
        let declaring = declaring.flatten().map(Vec::as_slice);
        let (cluster, is_local) = origin(declaring, credentials, facts, config);
        let account = identity.and_then(|identity| identity.account);
        let namespace = |(name, _): (&'a str, _)| {
            Subject::namespace(name, self.namespaces.get(name.as_bytes()))
        };
        Call {
            is_local,
            cluster,
            namespace: account.map(namespace).unwrap_or_default(),
            service_account: account.map(|(_, account)| account),
            pod: Subject::partial(credentials.claimed_labels.as_ref()),
            ..Call::default()
        }
    }
}

/// The caller's cluster, and whether it counts as this one.
///
/// The trust domain, the source address and the caller's claim each narrow the choice in turn, so
/// a weaker sign never overrules a stronger one.
fn origin<'a>(
    declaring: Option<&[usize]>,
    credentials: &'a Credentials,
    facts: &Facts<'_>,
    config: &'a Config,
) -> (Subject<'a>, bool) {
    let known = |member: &'a MeshCluster| {
        (Subject::named(&member.name, member.labels.as_ref()), member.name == config.cluster)
    };
    let mut possible: Vec<_> = match declaring {
        Some([only]) => return config.clusters.get(*only).map(known).unwrap_or_default(),
        Some(positions) => positions.iter().filter_map(|at| config.clusters.get(*at)).collect(),
        None => config.clusters.iter().collect(),
    };
    let mut is_hiding = false;
    if possible.len() > 1 && possible.iter().any(|member| !member.networks.is_empty()) {
        let source = facts.source();
        let has_source = |member: &&MeshCluster| {
            source.is_some_and(|source| member.networks.iter().any(|each| each.contains(source)))
        };
        if possible.iter().any(has_source) {
            possible.retain(has_source);
        }
        // Or else a remote caller could become a local one by hiding its address.
        is_hiding = source.is_none();
    }
    match (possible.as_slice(), credentials.claimed_cluster.as_deref()) {
        ([only], _) => known(only),
        (_, Some(claim)) => {
            let claimed = possible.iter().copied().find(|member| *member.name == *claim);
            claimed.map(known).unwrap_or_default()
        }
        (_, None) => {
            let may_be_local = possible.iter().any(|member| member.name == config.cluster);
            let is_local = config.unknown_cluster == UnknownCluster::Local;
            (Subject::default(), is_local && may_be_local && !is_hiding)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_istios_form_of_a_spiffe_id_names_an_account() {
        let parse = |uri| Identity::parse(uri).map(|id| (id.trust_domain, id.account));
        let whole = parse("spiffe://east.example/ns/web/sa/front.end");
        assert_eq!(whole, Some(("east.example", Some(("web", "front.end")))));
        for uri in [
            "spiffe://east.example",
            "spiffe://east.example/ns/web",
            "spiffe://east.example/ns/web/sa/",
            "spiffe://east.example/ns//sa/front",
            "spiffe://east.example/ns/web/sa/front/more",
            "spiffe://east.example/more/ns/web/sa/front",
            "spiffe://east.example/ns/Web/sa/front",
            "spiffe://east.example/ns/web/sa/front,spiffe://east.example/ns/shop/sa/cart",
        ] {
            assert_eq!(parse(uri), Some(("east.example", None)), "{uri}");
        }
        assert_eq!(parse("https://east.example/ns/web/sa/front"), None);
    }
}
