//! The plan for Istio with sidecars: `serviceSettings` that keep the unexported Services local.
//!
//! Each level is written only where it differs from the level above: the mesh, a namespace, a
//! Service. So a Service that does not exist yet falls under the wildcard that policy would give it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::replacement;
use crate::cluster::Cluster;
use crate::istio::ClusterLocal;
use crate::kinds::{Profile, Service};
use crate::labels::Labels;
use crate::object::{Kind, Object};
use crate::resolve::Resolver;
use crate::rule::Subject;
use crate::{Error, Fleet, Source, syntax};

const KUBE_SYSTEM: &str = "kube-system";

/// What a cluster's MeshConfig needs for Istio to act on the decisions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServiceSettings {
    /// Nothing: under the cluster's profile, exports are not made by `serviceSettings`.
    NotUsed,
    /// The ExportMesh does not set `manageServiceSettings`, so the written ones are still input.
    #[non_exhaustive]
    Unmanaged {
        /// ServiceExportPolicy manifests that say what the written `serviceSettings` say.
        replacements: Vec<Value>,
    },
    /// These `serviceSettings`.
    #[non_exhaustive]
    Managed {
        /// The value of the field.
        settings: Value,
        /// The whole MeshConfig with that value in it.
        mesh_config: Value,
        /// The ConfigMap or the IstioOperator that holds the MeshConfig, as the input has it.
        holder: Option<Value>,
    },
}

impl Fleet {
    /// The `serviceSettings` of a cluster. `sources` are those that the fleet was read from.
    pub fn service_settings<'s>(
        &self,
        cluster: Option<&str>,
        sources: impl IntoIterator<Item = &'s Source>,
    ) -> Result<ServiceSettings, Error> {
        let cluster = self.one_cluster(cluster)?;
        let rules = cluster.rules();
        if rules.profile != Profile::Istio {
            return Ok(ServiceSettings::NotUsed);
        }
        if !rules.spec().manage_service_settings {
            return Ok(ServiceSettings::Unmanaged { replacements: replacement::policies(cluster) });
        }
        let settings = entries(&hosts(cluster));

        let id = rules.mesh_config.as_ref().map(|config| &config.head.id);
        let holds_it = |object: &Object| Some(&object.head().id) == id;
        let (documents, _) = self.documents(cluster).read(sources)?;
        let holder = documents.into_iter().find(|each| each.object.as_ref().is_some_and(holds_it));
        let holder = holder.map(|document| document.json);
        let written = holder.as_ref().and_then(|holder| match id?.kind {
            Kind::ConfigMap => {
                Some(syntax::parse_one(holder.pointer("/data/mesh")?.as_str()?).ok()?.to_json())
            }
            _ => holder.pointer("/spec/meshConfig").cloned(),
        });
        let mut config = written.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
        config.shift_remove("service_settings");
        config.insert("serviceSettings".into(), settings.clone());
        Ok(ServiceSettings::Managed { settings, mesh_config: config.into(), holder })
    }
}

/// Each host, with whether it is cluster-local.
fn hosts(cluster: &Cluster) -> Vec<(String, bool)> {
    let rules = cluster.rules();
    let known = rules.local_hosts();
    // Written entries for the hosts of ServiceEntries are none of our business, so they stay.
    let mut hosts = rules.written_hosts.beyond_services();
    let suffix = known.service_suffix();
    let is_covered = |(host, _): &(String, bool)| {
        host.strip_prefix('*').is_some_and(|rest| suffix.ends_with(rest))
    };

    let no_labels = Labels::default();
    let new_namespace = Subject::namespace("", Some(&no_labels));
    let mesh_is_local = keeps_newcomers(cluster, "", new_namespace);
    if mesh_is_local || hosts.iter().any(is_covered) {
        hosts.push((format!("*{suffix}"), mesh_is_local));
    }

    let namespaces = cluster.namespaces().into_iter().map(|name| &**name);
    for namespace in namespaces.chain([KUBE_SYSTEM]).collect::<BTreeSet<_>>() {
        let is_local = keeps_newcomers(cluster, namespace, cluster.namespace(namespace));
        let resolver = Resolver::new(cluster, namespace);
        let exceptions = resolver.resolve_all().filter_map(|resolution| {
            let (name, is_exported) =
                (resolution.service.head.name(), resolution.reason.is_exported());
            let needs_release = known.get(namespace, name) == Some(ClusterLocal::BuiltIn);
            let differs = if is_exported { is_local || needs_release } else { !is_local };
            differs.then(|| (known.host(namespace, name), !is_exported))
        });
        let exceptions: Vec<_> = exceptions.collect();
        // Istio keeps `kube-system` local by itself, until any one host there is released.
        let needs_wildcard = match namespace {
            KUBE_SYSTEM => !is_local || !exceptions.is_empty(),
            _ => is_local != mesh_is_local,
        };
        hosts.extend(needs_wildcard.then(|| (known.host(namespace, "*"), is_local)));
        hosts.extend(exceptions);
    }
    hosts
}

/// Whether a new Service, which no rule singles out, would stay in the cluster.
fn keeps_newcomers(cluster: &Cluster, name: &str, namespace: Subject<'_>) -> bool {
    let newcomer = Service::hypothetical(name, "");
    !Resolver::assuming(cluster, name, namespace).resolve(&newcomer).reason.is_exported()
}

fn entries(hosts: &[(String, bool)]) -> Value {
    let entry = |local: bool| {
        let hosts: Vec<_> =
            hosts.iter().filter(|host| host.1 == local).map(|host| &host.0).collect();
        (!hosts.is_empty()).then(|| json!({"settings": {"clusterLocal": local}, "hosts": hosts}))
    };
    [true, false].into_iter().filter_map(entry).collect()
}
