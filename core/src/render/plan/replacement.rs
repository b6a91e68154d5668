//! Policies that take the place of hand-written `serviceSettings`.

use serde_json::{Map, Value, json};

use crate::index::Cluster;
use crate::model::{GROUP, Kind, Mode, Service, VERSION};
use crate::policy::{Resolver, Setter};

/// A policy for each written host that no policy or label overrides already.
pub(super) fn policies(cluster: &Cluster) -> Vec<Value> {
    let rules = cluster.rules();
    let suffix = rules.written_hosts.service_suffix();
    let specs = rules.written_hosts.written().filter_map(|(host, is_local)| {
        let (name, namespace) = globs(host, &suffix)?;
        let [some_name, some_namespace] =
            [name, namespace].map(|glob| glob.trim_start_matches('*'));
        let resolver = Resolver::new(cluster, some_namespace);
        let stand_in = Service::hypothetical(some_namespace, some_name);
        let service = resolver.objects.services.get(name).map_or(&stand_in, |service| service);
        let resolution = resolver.resolve(service);
        let winner = resolution.export.winner().setter;
        if !matches!(winner, Setter::Default(_) | Setter::Field(_, "serviceSettings")) {
            return None;
        }
        // No policy of the root namespace reaches the control plane.
        let is_own = resolver.is_control_plane(&service.header);
        let mut spec = Map::new();
        if namespace != "*" && !is_own {
            spec.insert("namespaceSelector".into(), json!({"names": [namespace]}));
        }
        if name != "*" {
            spec.insert("serviceSelector".into(), json!({"names": [name]}));
        }
        // Last among policies, as the MeshConfig was; and a longer host beats a shorter one.
        spec.insert("priority".into(), 1000_usize.saturating_sub(host.len()).into());
        spec.insert("export".into(), json!(if is_local { Mode::Never } else { Mode::Auto }));
        Some((if is_own { namespace } else { &rules.root_namespace }, spec))
    });
    let manifests = specs.zip(1..).map(|((namespace, spec), number): (_, u32)| {
        json!({
            "apiVersion": format!("{GROUP}/{VERSION}"),
            "kind": Kind::ServiceExportPolicy,
            "metadata": {"name": format!("service-settings-{number}"), "namespace": namespace},
            "spec": spec,
        })
    });
    manifests.collect()
}

/// The globs for the names and the namespaces of the Services that `host` covers, if any.
fn globs<'h>(host: &'h str, suffix: &str) -> Option<(&'h str, &'h str)> {
    if host.strip_prefix('*').is_some_and(|rest| suffix.ends_with(rest)) {
        return Some(("*", "*"));
    }
    let labels = host.strip_suffix(suffix)?;
    match labels.split_once('.') {
        Some((_, namespace)) if namespace.contains('.') => None,
        Some(both) => Some(both),
        None => labels.starts_with('*').then_some(("*", labels)),
    }
}
