//! Whether the caller's istiod sends it another cluster's endpoints, and whether it can name them.

use super::{Remote, absent, refused};
use crate::analysis::reach::Stage;
use crate::analysis::reach::step::Step;
use crate::analysis::reach::steps::import::followed_copies;
use crate::base::Related;
use crate::index::Cluster;
use crate::model::{ClusterLocal, ControlPlane, ExportTo, Service, TrafficSettings};
use crate::policy::Resolver;
use crate::policy::istio::{DataPlane, Istio};

impl<'r> Remote<'r> {
    /// Only an Envoy goes by `clusterLocal`, and not for a headless Service.
    pub(super) fn cluster_local(&self, istio: &Istio<'r>) -> Option<Step> {
        let (rules, header) = (istio.rules(), &self.called.service().header);
        if !self.path.caller_plane().is_envoy() || self.is_headless(istio) {
            return None;
        }
        let is_ours = rules.spec().manage_service_settings && !self.path.question.as_is;
        if is_ours {
            return self.kept_local_for_another_copy();
        }
        let local = rules.written_hosts.get(header.namespace(), header.name())?;
        let because = rules.mesh_config.as_ref().map(|config| match local {
            ClusterLocal::Written(span) => {
                Related::new(config.header.place_of(span), "this entry keeps it local")
            }
            ClusterLocal::BuiltIn => Related::new(
                config.header.place(),
                "Istio keeps it local unless it is released here",
            ),
        });
        let message = format!(
            "the MeshConfig of `{}` keeps `{}` cluster-local",
            self.home().name,
            istio.host_of(self.called.service())
        );
        let help = "release the host in its `serviceSettings`, or apply what `exportgate render --target istio` prints";
        Some(refused(message, help).because(because))
    }

    /// The settings that exportgate renders keep a host local if any other cluster's copy is unexported.
    fn kept_local_for_another_copy(&self) -> Option<Step> {
        let (home, header) = (self.home(), &self.called.service().header);
        let plane = ControlPlane::of(&home.name, home.rules().spec());
        self.path.fleet.clusters.values().filter(|it| plane.imports_from(&it.name)).find_map(|cluster| {
            let resolver = Resolver::new(cluster, header.namespace());
            let copy = resolver.objects.services.get(header.name()).filter(|it| cluster.can_have_endpoints(it))?;
            (!resolver.resolve(copy).reason.is_exported()).then(|| {
                let message = format!("`{}` must keep the host cluster-local, since `{}` does not export its copy", home.name, cluster.name);
                refused(message, "export all copies or none, or give one another name")
                    .because([Related::new(copy.header.place(), "that copy")])
            })
        })
    }

    pub(super) fn node_local(&self, istio: &Istio<'r>) -> Option<Step> {
        let copies = followed_copies(self.path, self.called, istio);
        let (cluster, copy) =
            copies.iter().find(|_| copies.iter().all(|(_, it)| it.is_node_local()))?;
        let message = format!(
            "the copy in `{}` has `internalTrafficPolicy: Local`, so callers get only their own Node's endpoints",
            cluster.name
        );
        Some(
            refused(message, "remove that field")
                .because([Related::new(copy.header.place(), "that copy")]),
        )
    }

    /// istiod stops following the endpoints of a copy that is exported to nobody, and keeps those it has.
    pub(super) fn unwatched(&self) -> Option<Step> {
        let service = self.called.service();
        let annotation = service
            .annotation()
            .filter(|it| self.path.question.as_is && *it.value == ExportTo::default())?;
        let message = "istiod does not follow the endpoints of a copy that no namespace sees";
        let because = Related::new(service.header.place_of(annotation.span), "its `exportTo`");
        Some(
            Step::unknown(Stage::Import, message, "istiod still has the endpoints from before")
                .because([because]),
        )
    }

    pub(super) fn is_headless(&self, istio: &Istio<'r>) -> bool {
        followed_copies(self.path, self.called, istio).iter().all(|(_, copy)| copy.is_headless)
    }

    /// istiod takes the ports from one copy, and finds their endpoints in the others by name.
    pub(super) fn port(&self, istio: &Istio<'r>) -> Option<Step> {
        let wanted = self.called.port?;
        let case = |(cluster, copy): (&Cluster, &Service)| {
            let follows = format!("the caller's istiod goes by the copy in `{}`", cluster.name);
            let step = if copy
                .ports
                .iter()
                .any(|own| (own.port, &own.name) == (wanted.port, &wanted.name))
            {
                Step::idle(Stage::Import, &follows)
            } else {
                refused(
                    format!("{follows}, which has no port `{wanted}`"),
                    "give the copies the same port numbers and names",
                )
                .because([Related::new(copy.header.place(), "that copy")])
            };
            (follows, step)
        };
        Step::either(followed_copies(self.path, self.called, istio).into_iter().map(case))
    }

    /// A pod dials a name, which only its own cluster's DNS or its sidecar's can resolve.
    pub(super) fn name(&self, istio: &Istio<'r>) -> Option<Step> {
        let captures = istio.settings().captures_dns || self.path.from.pod.injection.captures_dns;
        if captures || self.path.caller_plane() == DataPlane::Gateway {
            return None;
        }
        let what = if self.is_headless(istio) {
            "Istio's DNS proxy, without which a headless Service has only local addresses"
                .to_owned()
        } else {
            self.own_copy().is_none().then(|| {
                format!(
                    "a Service {} or Istio's DNS proxy, to resolve its name",
                    self.called.name()
                )
            })?
        };
        let is_known = self.home().is_live
            && self.home().noticed.iter().all(|kind| kind.name != "ProxyConfig");
        let help = format!(
            "set `{}: \"true\"` in the MeshConfig's `defaultConfig.proxyMetadata`, or add a ClusterIP copy there",
            TrafficSettings::DNS_CAPTURE
        );
        Some(absent(is_known, &what, self.home(), &help))
    }
}
