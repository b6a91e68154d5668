//! A sidecar's call to another network, through the east-west gateway.

use super::{Remote, absent, refused};
use crate::analysis::reach::path::Crossing;
use crate::analysis::reach::step::Step;
use crate::analysis::reach::steps::import::written_export_to;
use crate::analysis::reach::steps::mtls::Sending;
use crate::base::Related;
use crate::model::{Kind, Match, host};
use crate::policy::istio::{Istio, is_shown_as_decided, is_shown_as_written};

impl<'r> Remote<'r> {
    /// Between networks, a sidecar is sent the gateway in place of the endpoints that take mutual TLS.
    pub(super) fn east_west_gateway(&self, istio: &Istio<'r>) -> Option<Step> {
        let namespace = match self.path.crossing() {
            Crossing::Direct => return None,
            _ if self.is_headless(istio) => {
                return Some(refused(
                    "a headless Service cannot be called across networks",
                    "call it through a ClusterIP Service",
                ));
            }
            Crossing::Unbridged => return Some(self.unbridged()),
            Crossing::Gateway(namespace) => namespace,
        };
        let sending = Sending::of(self.path, Match::Yes, None);
        let message = format!("only calls with mutual TLS cross networks, and {}", sending.cause);
        let plain = refused(message, sending.help).because(sending.because);
        let mtls = match sending.uses_mtls {
            Match::Yes => None,
            Match::Unknown => Some(plain.only_if(Sending::CONDITION)),
            Match::No => Some(plain),
        };
        let theirs = self.called.view.istio.as_ref()?;
        Step::all(
            [mtls, self.seen_by_gateway(theirs, namespace), self.served(theirs)]
                .into_iter()
                .flatten(),
        )
    }

    fn seen_by_gateway(&self, theirs: &Istio<'r>, namespace: &str) -> Option<Step> {
        let (cluster, service) = (self.called.view.cluster, self.called.service());
        let is_seen = if self.path.question.as_is {
            is_shown_as_written(cluster.rules(), service, namespace)
        } else {
            is_shown_as_decided(cluster, self.called.resolution, namespace)
        };
        if theirs.discovers(cluster, service.header.namespace()) == Match::No {
            return Some(refused(
                "the east-west gateway's istiod does not watch its namespace",
                "give the clusters the same `discoverySelectors`",
            ));
        }
        (!is_seen).then(|| {
            let inherited = self.called.resolution.export_to.winner().place().filter(|_| !self.path.question.as_is);
            let because = inherited.map(|place| Related::new(place, "its `exportTo`"));
            let message = format!("the east-west gateway, in `{namespace}`, does not see {}", self.called.name());
            let help = format!("add `{namespace}` to the Service's `exportTo`; exportgate does where it writes that, once the ExportMesh has `gateway.namespace`");
            refused(message, help).because(because.or_else(|| written_export_to(service, theirs)))
        })
    }

    /// The gateway forwards only the hosts of a Gateway that passes TLS through.
    fn served(&self, theirs: &Istio<'r>) -> Option<Step> {
        let (service, config) = (self.called.service(), theirs.config);
        let (own, home) = (theirs.host_of(service), service.header.namespace());
        let gateways: Vec<_> =
            config.traffic.gateways().filter(|it| !it.passthrough_hosts.is_empty()).collect();
        let Some(first) = gateways.first() else {
            let is_known = config.shows_all(Kind::Gateway);
            let help = "add a Gateway with `AUTO_PASSTHROUGH` on port 15443 for `*.local`";
            let is_vouched_for = !is_known && theirs.rules().gateway().is_some();
            return (!is_vouched_for)
                .then(|| absent(is_known, "a Gateway that passes TLS through", config, help));
        };
        let serves = |entry: &str, gateway: &str| {
            let (namespace, pattern) = entry.split_once('/').unwrap_or(("*", entry));
            (["*", home].contains(&namespace) || namespace == "." && gateway == home)
                && host::covers(pattern, &own)
        };
        let mut serving = gateways.iter().filter(|it| {
            it.passthrough_hosts.iter().any(|entry| serves(entry, it.header.namespace()))
        });
        let (gateway, message, help) = match serving.clone().next() {
            _ if serving.any(|it| theirs.reads(it.header.namespace())) => return None,
            Some(unread) => (
                unread,
                "lies outside `discoverySelectors`".to_owned(),
                "label its namespace so that one of them matches",
            ),
            None => {
                (first, format!("does not pass `{own}` through"), "add the host to its `hosts`")
            }
        };
        let because = Related::new(gateway.header.place(), "the east-west gateway's configuration");
        Some(refused(format!("{} {message}", gateway.header.id), help).because([because]))
    }
}
