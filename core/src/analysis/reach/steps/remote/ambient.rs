//! A call between clusters in ambient mode.

use super::{Remote, absent, refused};
use crate::analysis::reach::Stage;
use crate::analysis::reach::path::Crossing;
use crate::analysis::reach::step::Step;
use crate::base::Related;
use crate::model::{Injection, Match, MeshConfig};
use crate::policy::Resolver;
use crate::policy::istio::{DataPlane, Istio, named_waypoint};

/// Only istiod's own environment turns ambient mode on between clusters.
pub(super) fn multi_network(istio: &Istio<'_>) -> Option<Step> {
    let mut istiods = istio.config.network.workloads_in(&istio.rules().root_namespace);
    let switch = format!("`{}=true`", Injection::MULTI_NETWORK);
    match istiods.find_map(|pod| Some((pod, pod.injection.multi_network?))) {
        Some((_, true)) => None,
        Some((pod, false)) => Some(
            refused(
                "the caller's istiod shares nothing between clusters in ambient mode",
                format!("give it {switch}"),
            )
            .because([Related::new(
                pod.header.place(),
                format!("{} turns that off", pod.header.id),
            )]),
        ),
        None => Some(Step::unknown(
            Stage::Import,
            "the input does not show istiod's environment",
            format!("istiod runs with {switch}"),
        )),
    }
}

impl Remote<'_> {
    /// In ambient mode, the caller's own copy must be global too.
    pub(super) fn own_scope(&self) -> Option<Step> {
        let home = self.home();
        let Some(copy) = self.own_copy() else {
            let what = format!("a global copy of {}", self.called.name());
            return Some(absent(
                home.is_live,
                &what,
                home,
                "create the Service there too, and export it",
            ));
        };
        let resolver = Resolver::new(home, copy.header.namespace());
        let is_global = if self.path.question.as_is || !resolver.profile().has_waypoints() {
            let config = resolver.rules.mesh_config.as_deref();
            MeshConfig::is_global(config, resolver.namespace, &copy.labels_as_written())
                != Match::No
        } else {
            resolver.resolve(copy).reason.is_exported()
        };
        (!is_global).then(|| {
            let message = format!(
                "the copy in `{}` is not global, so its callers get only local endpoints",
                home.name
            );
            refused(message, "export that copy too")
                .because([Related::new(copy.header.place(), "that copy")])
        })
    }

    /// The caller's ztunnel goes by its own copy, and so does not speak as the other's waypoint expects.
    pub(super) fn waypoints(&self) -> Option<Step> {
        let (copy, service) = (self.own_copy()?, self.called.service());
        let home = service.header.namespace();
        let own = named_waypoint(self.home(), home, &copy.labels);
        let theirs = named_waypoint(self.called.view.cluster, home, &service.labels);
        let message = "the two copies disagree about their waypoint, which Istio does not support";
        let step = refused(message, "give every copy the same waypoint").because([Related::new(
            copy.header.place(),
            format!("the copy in `{}`", self.home().name),
        )]);
        match (own, theirs) {
            _ if own == theirs => None,
            (None, _) => Some(step),
            (Some(_), _) => Some(step.only_if("Istio copes with copies whose waypoints differ")),
        }
    }

    /// Between networks, ambient mode reaches only the endpoints that take its tunnel.
    pub(super) fn tunnel(&self) -> Option<Step> {
        match self.path.crossing() {
            Crossing::Unbridged => Some(self.unbridged()),
            Crossing::Gateway(_) if self.path.server_plane() == DataPlane::Outside => {
                let message = format!(
                    "only calls with mutual TLS cross networks, and {} is outside the mesh",
                    self.path.server()?.pod.described()
                );
                Some(refused(message, "add it to the ambient mesh"))
            }
            _ if self.path.caller_plane() == DataPlane::Ambient => None,
            _ => Some(Step::unknown(
                Stage::Import,
                "the caller's proxy is no ztunnel",
                "istiod lets such a proxy cross clusters in ambient mode",
            )),
        }
    }
}
