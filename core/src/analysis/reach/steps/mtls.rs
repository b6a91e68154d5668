//! Mutual TLS: whether the caller sends it, and whether the endpoint takes or demands it.

use super::import::headless_service;
use crate::analysis::reach::Stage;
use crate::analysis::reach::ends::Workload;
use crate::analysis::reach::path::Path;
use crate::analysis::reach::step::Step;
use crate::base::Related;
use crate::model::{ClientTls, Match, MtlsMode, Service};
use crate::policy::ReachReason;
use crate::policy::istio::{DataPlane, InboundMode, Istio};

/// How a call arrives at its endpoint.
#[derive(Clone, Debug)]
pub(in crate::analysis::reach) struct Sending {
    pub uses_mtls: Match,
    /// Whether it comes through ambient mode's tunnel.
    pub is_tunnelled: bool,
    /// Why it has no mutual TLS, or may have none, and what would give it that.
    pub cause: String,
    pub help: &'static str,
    pub because: Option<Related>,
}

const JOIN: &str = "give the end that is outside the mesh a sidecar, or add it to the ambient mesh";

impl Sending {
    pub(super) const CONDITION: &str = "the caller's proxy uses mutual TLS";

    fn mutual(because: Option<Related>) -> Self {
        Self { uses_mtls: Match::Yes, ..Self::plain(String::new(), "", because) }
    }

    fn plain(cause: impl Into<String>, help: &'static str, because: Option<Related>) -> Self {
        Self { uses_mtls: Match::No, is_tunnelled: false, cause: cause.into(), help, because }
    }

    fn outside(end: &Workload<'_>) -> Self {
        let because = (!end.pod.is_made_up())
            .then(|| Related::new(end.pod.header.place(), "no proxy takes this call there"));
        Self::plain(format!("{} is outside the mesh", end.pod.described()), JOIN, because)
    }

    /// `is_routed` says whether the caller's proxy knows the Service.
    pub(in crate::analysis::reach) fn of(
        path: &Path<'_>,
        is_routed: Match,
        waypoint: Option<&Workload<'_>>,
    ) -> Self {
        let (caller, taker) = (path.caller_plane(), path.server_plane());
        let Some(server) = path.server().filter(|_| caller != DataPlane::Outside) else {
            return Self::outside(path.from);
        };
        let service =
            path.called.map(|called| called.resolution.service).or_else(|| headless_service(path));
        let unrouted = || {
            let help = "have the caller call a Service that its proxy is sent";
            Self::plain(
                "the caller's proxy has no route for it, and so sends plain TCP",
                help,
                None,
            )
        };
        let is_ambient = waypoint.is_some() || [caller, taker].contains(&DataPlane::Ambient);
        let routed = match (service, &path.from.view.istio) {
            (None, _) if caller.is_envoy() => unrouted(),
            _ if is_ambient && taker == DataPlane::Outside => Self::outside(server),
            _ if is_ambient => Self { is_tunnelled: true, ..Self::mutual(None) },
            (Some(service), Some(istio)) => Self::from_envoy(path, istio, service, server),
            _ if server.plane == DataPlane::Outside => Self::outside(server),
            _ => Self::mutual(None),
        };
        match is_routed {
            Match::No => unrouted(),
            Match::Unknown if routed.uses_mtls != Match::No => {
                Self { uses_mtls: Match::Unknown, ..unrouted() }
            }
            _ => routed,
        }
    }

    /// The caller's own istiod chooses, by the policies that it has for the endpoint.
    fn from_envoy(
        path: &Path<'_>,
        istio: &Istio<'_>,
        service: &Service,
        server: &Workload<'_>,
    ) -> Self {
        let automatic = || {
            if server.plane != DataPlane::Sidecar {
                return vec![Self::outside(server)];
            } else if let Some((span, config)) =
                istio.settings().no_auto_mtls.zip(istio.rules().mesh_config.as_ref())
            {
                let because =
                    Related::new(config.header.place_of(span), "`enableAutoMtls` is false");
                let help = "add a DestinationRule with `ISTIO_MUTUAL`";
                return vec![Self::plain(
                    "the MeshConfig turns automatic mutual TLS off",
                    help,
                    Some(because),
                )];
            }
            let by = |mode: InboundMode<'_>| match mode.value {
                MtlsMode::Disable => {
                    let cause =
                        "a PeerAuthentication with `DISABLE` tells the caller to send plain text";
                    Self::plain(cause, "make that PeerAuthentication `PERMISSIVE`", mode.related())
                }
                _ => Self::mutual(None),
            };
            // A namespace's `DISABLE` holds for callers even where a workload's own policy overrides it.
            let own = || {
                if service.is_headless {
                    vec![Self::mutual(None)]
                } else {
                    istio.inbound_modes(&server.pod, path.port).into_iter().map(by).collect()
                }
            };
            let wide = istio.namespace_modes(server.namespace()).into_iter();
            wide.flat_map(
                |mode| if mode.value == MtlsMode::Disable { vec![by(mode)] } else { own() },
            )
            .collect()
        };
        let dialled = path.called.map_or(path.port, |called| called.port.map(|it| it.port));
        let cases = istio.client_tls(&path.from.pod, service, dialled).into_iter().flat_map(|told| match told {
            Some((ClientTls::IstioMutual, rule)) => vec![Self::mutual(Some(rule))],
            Some((ClientTls::Other, rule)) => {
                let help = "set that DestinationRule's `tls.mode` to `ISTIO_MUTUAL`, or remove its `tls`";
                vec![Self::plain("a DestinationRule turns Istio's mutual TLS off", help, Some(rule))]
            }
            None => automatic(),
        });
        let cases: Vec<_> = cases.collect();
        let uses_mtls = Match::agreed(cases.iter().map(|case| case.uses_mtls));
        let worst = cases.into_iter().min_by_key(|case| case.uses_mtls);
        Self { uses_mtls, ..worst.unwrap_or(Self::mutual(None)) }
    }

    /// Whether the call has mutual TLS in each case that may hold, with what it takes to be that case.
    pub(super) fn cases(&self) -> Vec<(&'static str, bool)> {
        let both = [(Self::CONDITION, true), ("the caller's proxy sends plain text", false)];
        both.into_iter()
            .filter(|(_, is_mutual)| self.uses_mtls != Match::of(Some(!is_mutual)))
            .collect()
    }
}

pub(in crate::analysis::reach) fn step(path: &Path<'_>, sending: &Sending) -> Option<Step> {
    let (server, plane) = (path.server()?, path.server_plane());
    let istio = server.view.istio.as_ref()?;
    let modes = match plane {
        DataPlane::Sidecar | DataPlane::Ambient => istio.inbound_modes(&server.pod, path.port),
        DataPlane::Gateway => {
            return Some(Step::idle(Stage::Mtls, "a gateway takes what its Gateway says"));
        }
        DataPlane::Outside => {
            let cases = sending.cases().into_iter();
            return Step::either(cases.map(|(case, is_mutual)| {
                (case.to_owned(), without_proxy(server, sending, is_mutual))
            }));
        }
    };
    let under = |mode: InboundMode<'_>| {
        let cases = sending.cases().into_iter();
        let step =
            Step::either(cases.map(|(case, is_mutual)| {
                (case.to_owned(), meets(server, mode, sending, is_mutual))
            }))?;
        Some((format!("the mode of this port is `{}`", mode.value), step))
    };
    let mut step = Step::either(modes.into_iter().filter_map(under))?;
    if plane == DataPlane::Ambient
        && sending.uses_mtls != Match::Yes
        && istio.may_differ_at_ztunnel(&server.pod, path.port)
    {
        step = step.only_if("ztunnel takes plain text on this port, whose mode istiod may give it otherwise than written");
    }
    let limits = [
        (path.from, path.from.pod.injection.outbound_limit),
        (server, server.pod.injection.inbound_limit),
    ];
    let limits = limits.into_iter().filter(|(end, _)| end.plane == DataPlane::Sidecar).filter_map(
        |(end, limit)| {
            let message = format!("{} has the annotation `{}`", end.pod.described(), limit?);
            Some(Step::unknown(Stage::Mtls, message, "both sidecars capture the call"))
        },
    );
    Step::all([step].into_iter().chain(limits).chain(trust(path, istio, sending)))
}

fn failed(message: impl AsRef<str>, help: impl AsRef<str>) -> Step {
    Step::failed(Stage::Mtls, ReachReason::PeerAuthentication, message, help)
}

fn without_proxy(server: &Workload<'_>, sending: &Sending, is_mutual: bool) -> Step {
    let server = server.pod.described();
    if !is_mutual {
        return Step::idle(
            Stage::Mtls,
            format!("no proxy takes the call at {server}, so it is plain text"),
        );
    }
    let help = "have the caller send plain text: by a DestinationRule, or a PeerAuthentication that disables this port";
    failed(format!("the caller sends mutual TLS, and no proxy takes that at {server}"), help)
        .because(sending.because.clone())
}

fn meets(server: &Workload<'_>, mode: InboundMode<'_>, sending: &Sending, is_mutual: bool) -> Step {
    let name = server.pod.described();
    let step = match (mode.value, is_mutual) {
        (MtlsMode::Strict, false) => {
            let message =
                format!("{name} is `STRICT`, and the call has no identity: {}", sending.cause);
            let help = format!("{}; or make this port `PERMISSIVE`", sending.help);
            return failed(message, help).because(mode.related()).because(sending.because.clone());
        }
        (MtlsMode::Disable, true) if !sending.is_tunnelled => {
            let message = format!("the caller sends mutual TLS, which {name} has disabled");
            return failed(message, "make this port `PERMISSIVE`")
                .because(mode.related())
                .because(sending.because.clone());
        }
        (_, true) => Step::passed(Stage::Mtls, "the call has mutual TLS"),
        (_, false) => {
            Step::passed(Stage::Mtls, format!("{name} takes plain text, and {}", sending.cause))
        }
    };
    Step { is_idle: mode.by.is_none(), ..step }.because(mode.related())
}

/// A sidecar refuses a certificate of a trust domain that its MeshConfig does not list.
fn trust(path: &Path<'_>, theirs: &Istio<'_>, sending: &Sending) -> Option<Step> {
    let own =
        path.from.view.istio.as_ref().filter(|_| sending.uses_mtls != Match::No)?.trust_domain();
    let (config, settings) = (theirs.rules().mesh_config.as_ref()?, theirs.settings());
    let mut trusted = settings.trust_domain_aliases.iter().chain(&settings.trusted_domains);
    (own != theirs.trust_domain() && !trusted.any(|domain| **domain == *own)).then(|| {
        let message = format!(
            "the MeshConfig of `{}` does not list the caller's trust domain, `{own}`",
            theirs.cluster.name
        );
        Step::unknown(
            Stage::Mtls,
            message,
            "its istiod runs with `PILOT_SKIP_VALIDATE_TRUST_DOMAIN=true`",
        )
        .because([Related::new(config.header.place(), "add it to `trustDomainAliases`")])
    })
}
