//! Discovery and import: whether the caller's side is sent the Service.

use super::remote;
use crate::analysis::reach::Stage;
use crate::analysis::reach::ends::Workload;
use crate::analysis::reach::path::{Called, End, Path};
use crate::analysis::reach::step::Step;
use crate::base::{Related, listed};
use crate::index::Cluster;
use crate::model::{EXPORT_TO, ExportTo, Kind, Match, Service, ServiceType, Sidecar};
use crate::policy::istio::{DataPlane, Import, Istio, is_shown_as_decided, is_shown_as_written};
use crate::policy::{Level, ReachReason, Resolver, Setter};

pub(in crate::analysis::reach) fn steps(path: &Path<'_>) -> Vec<Step> {
    let plane = path.caller_plane();
    let istio = path.from.view.istio.as_ref().filter(|_| plane != DataPlane::Outside);
    let Some(called) = path.called else {
        return Vec::from_iter(
            istio.filter(|_| plane == DataPlane::Sidecar).and_then(|it| without_service(path, it)),
        );
    };
    let mut checks = if path.is_local() { Vec::new() } else { remote::checks(path, called) };
    checks.extend(where_it_leads(path, called));
    if let Some(istio) = istio {
        checks.extend(istio.missing_primary().map(|primary| {
            let message =
                format!("the input lacks `{primary}`, whose objects configure the caller");
            Step::unknown(Stage::Import, message, format!("`{primary}` has the same Istio objects"))
        }));
        checks.extend(plane.is_envoy().then(|| other_copy(path, called, istio)).flatten());
        checks.extend(
            (plane == DataPlane::Sidecar).then(|| by_sidecar(path, called, istio)).flatten(),
        );
    }
    let discovery = istio.map(|istio| discovery(called, istio));
    discovery.into_iter().chain(Step::all(checks)).collect()
}

/// What the Service's own fields leave open about the endpoint that a call gets.
fn where_it_leads(path: &Path<'_>, called: Called<'_>) -> Option<Step> {
    let service = called.service();
    let is_on_callers_node = |server: &Workload<'_>| {
        server.pod.header.id.kind == Kind::DaemonSet
            || server.pod.node.is_some() && server.pod.node == path.from.pod.node
    };
    let (message, condition) = if service.r#type == ServiceType::ExternalName {
        (
            "it is only another name for a host, and the way there is not judged",
            "a call to its `externalName` goes through",
        )
    } else if service.is_node_local()
        && path.is_local()
        && !path.server().is_some_and(is_on_callers_node)
    {
        ("it has `internalTrafficPolicy: Local`", "an endpoint runs on the caller's Node")
    } else {
        return None;
    };
    Some(
        Step::unknown(Stage::Import, message, condition)
            .because([Related::new(service.header.place(), "the Service")]),
    )
}

/// Each istiod applies its own `discoverySelectors` to every cluster.
fn discovery(called: Called<'_>, istio: &Istio<'_>) -> Step {
    let namespace = called.service().header.namespace();
    let watches = format!("istiod watches namespace `{namespace}`");
    let config = istio.rules().mesh_config.as_ref();
    let Some(config) = config.filter(|it| !it.discovery_selectors.value.is_empty()) else {
        return Step::idle(Stage::Discovery, watches);
    };
    let step = match istio.discovers(called.view.cluster, namespace) {
        Match::Yes => Step::passed(Stage::Discovery, watches),
        Match::Unknown => Step::unknown(
            Stage::Discovery,
            format!("the input lacks the Namespace `{namespace}`"),
            watches,
        ),
        Match::No => Step::failed(
            Stage::Discovery,
            ReachReason::NotDiscovered,
            format!(
                "namespace `{namespace}` matches none of the MeshConfig's `discoverySelectors`"
            ),
            "label the namespace so that one of them matches",
        ),
    };
    let place = config.header.place_of(config.discovery_selectors.span);
    step.because([Related::new(place, format!("{} sets `discoverySelectors`", config.header.id))])
        .about_routing()
}

/// The copies of which the caller's istiod takes one for the Service's `exportTo` and ports: that of
/// its own cluster, or else any.
pub(super) fn followed_copies<'p>(
    path: &Path<'p>,
    called: Called<'p>,
    istio: &Istio<'p>,
) -> Vec<(&'p Cluster, &'p Service)> {
    let header = &called.service().header;
    let copy = |cluster: &'p Cluster| {
        let service = cluster.in_namespace(header.namespace()).services.get(header.name())?;
        (istio.discovers(cluster, header.namespace()) != Match::No).then_some((cluster, &**service))
    };
    let copies = match copy(istio.config) {
        _ if !istio.is_between_clusters() => Vec::new(),
        Some(own) => vec![own],
        None => path.fleet.clusters.values().filter_map(copy).collect(),
    };
    if copies.is_empty() { vec![(called.view.cluster, called.service())] } else { copies }
}

fn is_only(copies: &[(&Cluster, &Service)], called: Called<'_>) -> bool {
    matches!(copies, [(only, _)] if only.name == called.view.cluster.name)
}

/// ztunnel reads no `exportTo`, and neither does a caller without a proxy.
pub(super) fn visibility_as_written(path: &Path<'_>, called: Called<'_>) -> Step {
    let Some(istio) = path.from.view.istio.as_ref().filter(|_| path.caller_plane().is_envoy())
    else {
        return Step::idle(Stage::Visibility, "no proxy of the caller's goes by `exportTo`");
    };
    if !is_only(&followed_copies(path, called, istio), called) {
        return Step::idle(Stage::Visibility, "the caller's istiod goes by another cluster's copy");
    }
    let (service, namespace) = (called.service(), path.from.namespace());
    let step = if is_sent_as_written(path, called, service, istio) {
        let seen = Step::passed(Stage::Visibility, format!("namespace `{namespace}` sees it"));
        // A route may bring a Service that no namespace sees, but istiod does not follow its endpoints.
        let is_unwatched = service.annotation().is_some_and(|it| *it.value == ExportTo::default());
        if is_unwatched { seen.only_if("istiod still has the endpoints from before") } else { seen }
    } else {
        let message = format!("{} is hidden from namespace `{namespace}`", called.name());
        let help = format!("add `{namespace}` to the Service's `exportTo`, and have that applied");
        Step::failed(Stage::Visibility, ReachReason::NotVisible, message, help)
    };
    step.because(written_export_to(service, istio)).about_routing()
}

/// A route brings a sidecar even a hidden Service, if that is of the sidecar's own namespace.
fn is_sent_as_written(
    path: &Path<'_>,
    called: Called<'_>,
    copy: &Service,
    istio: &Istio<'_>,
) -> bool {
    let namespace = path.from.namespace();
    let is_routed = |sidecar: Option<&Sidecar>| {
        let listeners = sidecar.map_or(&[][..], |sidecar| &sidecar.egress);
        istio.route_to(listeners, namespace, copy, called.port).is_some()
    };
    is_shown_as_written(istio.rules(), copy, namespace)
        || path.caller_plane() == DataPlane::Sidecar
            && namespace == copy.header.namespace()
            && istio.sidecars_of(&path.from.pod).into_iter().any(is_routed)
}

pub(super) fn written_export_to(service: &Service, istio: &Istio<'_>) -> Option<Related> {
    if let Some(annotation) = service.annotation() {
        let place = service.header.place_of(annotation.span);
        return Some(Related::new(place, format!("{} sets `{EXPORT_TO}`", service.header.id)));
    }
    let config = istio.rules().mesh_config.as_ref()?;
    let place = config.header.place_of(config.default_export_to(Kind::Service)?.span);
    Some(Related::new(place, format!("{} sets `defaultServiceExportTo`", config.header.id)))
}

/// Whether the caller sees the Service by the copy, and by the default, that its own istiod follows.
fn other_copy(path: &Path<'_>, called: Called<'_>, istio: &Istio<'_>) -> Option<Step> {
    let (copies, namespace) = (followed_copies(path, called, istio), path.from.namespace());
    if is_only(&copies, called) && (path.question.as_is || path.is_local()) {
        return None;
    }
    let case = |&(cluster, copy): &(&Cluster, &Service)| {
        let resolution = Resolver::new(cluster, copy.header.namespace()).resolve(copy);
        let inherited = resolution.export_to.winner();
        // Nothing is written on a Service that has its own cluster's default.
        let takes_default = resolution.export_to_lists().len() == 1
            && (inherited.level == Level::Default
                || matches!(inherited.setter, Setter::Field(_, "defaultServiceExportTo")));
        let (is_shown, because) = if path.question.as_is {
            (is_sent_as_written(path, called, copy, istio), written_export_to(copy, istio))
        } else if takes_default && copy.annotation().is_none() {
            (is_shown_as_written(istio.rules(), copy, namespace), written_export_to(copy, istio))
        } else {
            let because = Related::new(
                inherited.place().unwrap_or(copy.header.place()),
                format!("the `exportTo` in `{}`", cluster.name),
            );
            (is_shown_as_decided(cluster, &resolution, namespace), Some(because))
        };
        let follows = format!("the caller's istiod goes by the copy in `{}`", cluster.name);
        let step = if is_shown {
            Step::idle(Stage::Import, format!("{follows}, which `{namespace}` sees"))
        } else {
            let help = format!("add `{namespace}` to the `exportTo` of that copy");
            Step::failed(
                Stage::Import,
                ReachReason::NotImported,
                format!("{follows}, and hides that from `{namespace}`"),
                help,
            )
            .because(because)
        };
        (follows, step.about_routing())
    };
    Step::either(copies.iter().map(case))
}

/// What it takes for `sidecar` to be the one of several that istiod follows.
pub(super) fn is_followed(sidecar: Option<&Sidecar>) -> String {
    sidecar.map(|it| format!("{} is the oldest of its rivals", it.header.id)).unwrap_or_default()
}

fn by_sidecar(path: &Path<'_>, called: Called<'_>, istio: &Istio<'_>) -> Option<Step> {
    let (service, namespace) = (called.service(), path.from.namespace());
    let (own, home) = (istio.host_of(service), service.header.namespace());
    let of_cluster_set = format!("{}.{home}.svc.clusterset.local", service.header.name());
    let case = |sidecar: Option<&Sidecar>| {
        let Some(object) = sidecar else {
            return Step::idle(Stage::Import, "no Sidecar limits what the caller is sent");
        };
        let (header, id) = (&object.header, &object.header.id);
        let import = match istio.import(sidecar, namespace, (service, &own), called.port) {
            Import::LeftOut if !path.is_local() && !istio.is_between_clusters() => {
                istio.import(sidecar, namespace, (service, &of_cluster_set), called.port)
            }
            import => import,
        };
        let hosts = |span| [Related::new(header.place_of(span), format!("the hosts of {id}"))];
        match import {
            Import::Listed(None) => Step::passed(Stage::Import, format!("{id} leaves no host out"))
                .because([Related::new(header.place(), "it has no `egress`")]),
            Import::Listed(Some(listener)) => {
                Step::passed(Stage::Import, format!("{id} imports it"))
                    .because(hosts(listener.span))
            }
            Import::Shadowed(listener) => {
                let message =
                    format!("{id} imports it, but not on the listener that takes this port's HTTP");
                Step::unknown(Stage::Import, message, "the call is not routed as HTTP")
                    .because(hosts(listener.span))
            }
            Import::Routed(route) => {
                let message = format!("{id} imports it as the destination of {}", route.header.id);
                let step = Step::passed(Stage::Import, message)
                    .because([Related::new(route.header.place(), "the route")]);
                let is_direct = istio.takes_calls_to(route, service);
                if is_direct {
                    step
                } else {
                    step.only_if(format!("the call is made to {}", listed(&route.hosts)))
                }
            }
            Import::LeftOut => {
                let help = format!("add `{home}/{own}` or `{home}/*` to its `egress` hosts");
                Step::failed(
                    Stage::Import,
                    ReachReason::NotImported,
                    format!("{id} leaves {} out", called.name()),
                    help,
                )
                .because(object.egress.iter().flat_map(|listener| hosts(listener.span)))
            }
        }
    };
    let sidecars = istio.sidecars_of(&path.from.pod).into_iter();
    Step::either(sidecars.map(|sidecar| (is_followed(sidecar), case(sidecar).about_routing())))
}

/// Under `REGISTRY_ONLY`, a sidecar refuses a call to a pod, a host or an address that it is not sent.
fn without_service(path: &Path<'_>, istio: &Istio<'_>) -> Option<Step> {
    let case = |sidecar| {
        let Some(place) = istio.registry_only(sidecar) else {
            return Step::idle(
                Stage::Import,
                "the caller's sidecar lets calls to unknown hosts out",
            );
        };
        let refused = |message: String, help| {
            Step::failed(Stage::Import, ReachReason::NotImported, message, help)
        };
        let step = match (path.host, &path.to) {
            (Some(host), _) => {
                match istio.service_entry(sidecar, path.from.namespace(), (host, path.port)) {
                    Some(entry) => {
                        return Step::passed(
                            Stage::Import,
                            format!("{} has the host", entry.header.id),
                        )
                        .because([Related::new(entry.header.place(), "the ServiceEntry")]);
                    }
                    None => refused(
                        format!("the caller is sent no ServiceEntry for `{host}` with this port"),
                        "add a ServiceEntry that its namespace sees",
                    ),
                }
            }
            (None, End::Workload(_)) if headless_service(path).is_some() => {
                return Step::idle(Stage::Import, "a headless Service leads to the pod");
            }
            (None, End::Workload(_)) => refused(
                "the caller's sidecar knows no pod by its address".to_owned(),
                "call its Service",
            ),
            (None, End::Other(..)) => {
                let message = "the caller's sidecar refuses addresses that it is not sent";
                Step::unknown(Stage::Import, message, "a ServiceEntry has the address")
            }
        };
        step.because([Related::new(place, "`REGISTRY_ONLY` refuses calls to unknown hosts")])
    };
    Step::either(
        istio.sidecars_of(&path.from.pod).into_iter().map(|it| (is_followed(it), case(it))),
    )
}

/// The Service by which a sidecar knows the pod that it calls directly.
pub(super) fn headless_service<'p>(path: &Path<'p>) -> Option<&'p Service> {
    let server = path.server().filter(|_| path.is_local())?;
    let mut services = server.view.cluster.in_namespace(server.namespace()).services.values();
    let leads_there = |service: &Service| {
        service.is_headless
            && service.selects_pods()
            && server.pod.labels.include(&service.selector)
            && service.ports.iter().any(|own| path.port.is_none_or(|port| port == own.port))
    };
    services.find(|service| leads_there(service)).map(|service| &**service)
}
