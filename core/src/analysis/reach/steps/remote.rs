//! What it takes for a caller's cluster to get another cluster's endpoints.

use super::import::{followed_copies, written_export_to};
use super::mtls::Sending;
use crate::analysis::reach::Stage;
use crate::analysis::reach::path::{Called, Crossing, Path};
use crate::analysis::reach::step::Step;
use crate::base::{Related, quoted};
use crate::index::Cluster;
use crate::model::network::Transport;
use crate::model::{
    ClusterLocal, ControlPlane, ExportTo, Injection, Kind, Match, MeshConfig, Service,
    TrafficSettings, host,
};
use crate::policy::istio::{
    DataPlane, Istio, is_shown_as_decided, is_shown_as_written, named_waypoint,
};
use crate::policy::{ReachReason, Resolver, mesh_profile, why_unexportable};

/// The checks that have something to say. The call is imported if none of them fails.
pub(super) fn checks(path: &Path<'_>, called: Called<'_>) -> Vec<Step> {
    let (here, there) = (&path.from.view.cluster.name, &called.view.cluster.name);
    let remote = Remote { path, called };
    let profile = mesh_profile(called.view.cluster.rules().profile);
    let mut checks = match &path.from.view.istio {
        _ if !path.from.view.is_known => {
            let message = format!("the input has nothing of the cluster {}", quoted(here));
            let unknown = Step::unknown(
                Stage::Import,
                message,
                format!("{} imports the Service", quoted(here)),
            );
            vec![(!profile.is_istio()).then(|| remote.implementation()).flatten(), Some(unknown)]
        }
        _ if !profile.is_istio() => {
            vec![remote.implementation(), remote.status(), remote.namespace()]
        }
        Some(istio) if path.caller_plane() != DataPlane::Outside => {
            let is_ambient = profile.has_waypoints() || path.caller_plane() == DataPlane::Ambient;
            let mut checks = vec![
                remote.cluster_local(istio),
                remote.node_local(istio),
                remote.unwatched(),
                remote.port(istio),
            ];
            if is_ambient {
                checks.extend([
                    remote.own_scope(),
                    remote.waypoints(),
                    remote.tunnel(),
                    multi_network(istio),
                ]);
            } else {
                checks.extend([remote.east_west_gateway(istio), remote.name(istio)]);
            }
            checks
        }
        _ if path.protocol != Transport::Tcp => {
            vec![Some(refused(
                "Istio carries only TCP between clusters",
                "call a copy in the caller's own cluster",
            ))]
        }
        _ => {
            let message = format!(
                "{} is outside the mesh, so nothing gives it another cluster's endpoints",
                path.from.pod.described()
            );
            vec![Some(refused(message, "give the caller a sidecar, or add it to the ambient mesh"))]
        }
    };
    checks.push(remote.family());
    checks
        .push(Some(Step::idle(Stage::Import, format!("`{here}` gets the endpoints of `{there}`"))));
    checks.into_iter().flatten().collect()
}

fn refused(message: impl AsRef<str>, help: impl AsRef<str>) -> Step {
    Step::failed(Stage::Import, ReachReason::NotImported, message, help)
}

/// What files lack may exist all the same. What a live cluster lacks does not.
fn absent(is_known: bool, what: &str, cluster: &Cluster, help: &str) -> Step {
    let name = &cluster.name;
    if is_known {
        refused(format!("`{name}` lacks {what}"), help)
    } else {
        Step::unknown(
            Stage::Import,
            format!("the files do not show that `{name}` has {what}"),
            format!("`{name}` has {what}"),
        )
    }
}

/// Only istiod's own environment turns ambient mode on between clusters.
fn multi_network(istio: &Istio<'_>) -> Option<Step> {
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

/// A call to a copy in another cluster than the caller's.
struct Remote<'r> {
    path: &'r Path<'r>,
    called: Called<'r>,
}

impl<'r> Remote<'r> {
    fn home(&self) -> &'r Cluster {
        self.path.from.view.cluster
    }

    /// The caller's cluster's copy.
    fn own_copy(&self) -> Option<&'r Service> {
        let header = &self.called.service().header;
        self.home().in_namespace(header.namespace()).services.get(header.name()).map(|it| &**it)
    }

    fn implementation(&self) -> Option<Step> {
        let (cluster, service) = (self.called.view.cluster, self.called.service());
        let exports =
            cluster.in_namespace(service.header.namespace()).exports_of(service.header.name());
        let mut groups: Vec<_> = exports.iter().map(|export| export.header.id.group).collect();
        groups.extend(exports.is_empty().then(|| cluster.rules().spec().export_group()));
        let causes: Option<Vec<_>> =
            groups.into_iter().map(|it| why_unexportable(cluster, it, service)).collect();
        let help = "export a plain ClusterIP Service with the same selector in its place";
        let step = refused(causes?.first()?, help)
            .because([Related::new(service.header.place(), "the Service")]);
        // For an export that is exportgate's own to write, `check` only warns too.
        let is_owners = exports.iter().any(|export| !export.is_managed);
        Some(if is_owners {
            step
        } else {
            step.only_if("the implementation exports it all the same")
        })
    }

    /// A status may be older than the files that are laid over it.
    fn status(&self) -> Option<Step> {
        let header = &self.called.service().header;
        let exports =
            self.called.view.cluster.in_namespace(header.namespace()).exports_of(header.name());
        let export = exports.first().filter(|_| exports.iter().all(|it| it.rejection.is_some()))?;
        let (rejection, id) = (export.rejection.as_ref()?, &export.header.id);
        let step = refused(
            format!("{id} is not valid, says its status: {}", quoted(&rejection.value)),
            "mend what the status names",
        )
        .because([Related::new(export.header.place_of(rejection.span), "the status")]);
        Some(if self.path.question.as_is {
            step
        } else {
            step.only_if(format!("{id} becomes valid"))
        })
    }

    /// MCS imports a Service only where its namespace exists. An export gateway is simply dialled.
    fn namespace(&self) -> Option<Step> {
        let (home, name) = (self.home(), self.called.service().header.namespace());
        let exists = home.in_namespace(name).has_objects()
            || home.network.workloads_in(name).next().is_some()
            || name == self.path.from.namespace();
        (!exists && self.called.view.cluster.rules().gateway().is_none()).then(|| {
            absent(
                home.is_live,
                &format!("the Namespace `{name}`"),
                home,
                "create it there: MCS imports a Service only into its own namespace",
            )
        })
    }

    /// Only an Envoy goes by `clusterLocal`, and not for a headless Service.
    fn cluster_local(&self, istio: &Istio<'r>) -> Option<Step> {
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

    fn node_local(&self, istio: &Istio<'r>) -> Option<Step> {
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
    fn unwatched(&self) -> Option<Step> {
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

    /// A gateway may change a call's IP family.
    fn family(&self) -> Option<Step> {
        let (own, theirs) = (self.own_copy()?.only_family?, self.called.service().only_family?);
        let message = format!(
            "the copy in `{}` has only {own}, and this one only {theirs}",
            self.home().name
        );
        (own != theirs && self.path.crossing() == Crossing::Direct).then(|| {
            Step::unknown(
                Stage::Import,
                message,
                format!("the caller can make calls over {theirs}"),
            )
        })
    }

    fn is_headless(&self, istio: &Istio<'r>) -> bool {
        followed_copies(self.path, self.called, istio).iter().all(|(_, copy)| copy.is_headless)
    }

    /// istiod takes the ports from one copy, and finds their endpoints in the others by name.
    fn port(&self, istio: &Istio<'r>) -> Option<Step> {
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
    fn name(&self, istio: &Istio<'r>) -> Option<Step> {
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

    fn unbridged(&self) -> Step {
        let (here, there) = (&self.home().name, &self.called.view.cluster.name);
        let message = format!(
            "`{here}` and `{there}` are on different networks, and the input shows no east-west gateway"
        );
        Step::unknown(
            Stage::Import,
            message,
            format!("`{here}` has a way to the pods of `{there}`"),
        )
    }

    /// Between networks, a sidecar is sent the gateway in place of the endpoints that take mutual TLS.
    fn east_west_gateway(&self, istio: &Istio<'r>) -> Option<Step> {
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

    /// In ambient mode, the caller's own copy must be global too.
    fn own_scope(&self) -> Option<Step> {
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
    fn waypoints(&self) -> Option<Step> {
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
    fn tunnel(&self) -> Option<Step> {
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
