//! The WasmPlugin resources that make Istio run the filter.

use serde_json::{Value, json};

use super::table::Table;
use super::{Config, Held, Options, Protocol, Role};
use crate::cluster::Cluster;
use crate::kinds::MANAGED_BY;
use crate::kinds::{Profile, Service};
use crate::name::Name;
use crate::text::quoted;
use crate::{Error, Fleet, LiveCluster};

/// etcd stores objects of up to 1.5 MiB, and the API server adds records of its own to ours.
const MAX_BYTES: usize = 1 << 20;

/// How many `targetRefs` a WasmPlugin may have.
const MAX_TARGETS: usize = 16;

/// Where an east-west gateway offers istiod, which is never exported, to remote clusters.
const ISTIOD_PORTS: [u16; 2] = [15012, 15017];

impl Fleet {
    /// The WasmPlugins of `cluster`, which may be left out if there is only one. Without a role,
    /// those of every role that its profile has a place for, or none unless the ExportMesh has
    /// `filter`.
    pub fn wasm_plugins(
        &self,
        cluster: Option<&str>,
        role: Option<Role>,
        options: &Options,
    ) -> Result<Vec<Value>, Error> {
        if options.protocol.is_some()
            || options.target_port.is_some()
            || !options.services.is_empty()
        {
            return Err(Error::new(
                "WasmPlugins cover every Service, port and protocol, so none can be chosen",
            ));
        }
        if role == Some(Role::Egress) || options.pod.is_some() {
            return Err(Error::new("no WasmPlugin is rendered for the role `egress`")
                .with_help("use `--target filter` or `--target envoy`"));
        }
        let cluster = self.one_cluster(cluster)?;
        if role.is_some() && cluster.rules().spec().filter.is_none() {
            return Err(Error::new("WasmPlugins need `filter.url` in the ExportMesh")
                .with_help("publish what `exportgate module filter` prints, and give its URL"));
        }
        let plugins = Plugins {
            cluster,
            peers: &self.clusters.keys().collect::<Vec<_>>(),
            options,
            held: None,
        };
        let roles = role.map_or_else(|| plugins.usual_roles(), |role| vec![role]);
        let mut namespaces = cluster.namespaces();
        namespaces.insert(east_west_namespace(cluster));
        let mut all = Vec::new();
        for namespace in namespaces {
            all.extend(plugins.of(namespace, &roles)?);
        }
        Ok(all)
    }
}

impl Cluster {
    /// The WasmPlugins that belong in one namespace, as the ExportMesh's `filter` has them.
    pub(crate) fn wasm_plugins(
        &self,
        namespace: &str,
        held: &Held<'_>,
    ) -> Result<Vec<Value>, Error> {
        let (options, held) = (&Options::default(), Some(held));
        let plugins = Plugins { cluster: self, peers: &[&self.name], options, held };
        plugins.of(namespace, &plugins.usual_roles())
    }
}

impl LiveCluster {
    /// The namespace of the east-west gateway: the ExportMesh's choice, or else the root namespace.
    pub fn east_west_namespace(&self) -> &str {
        east_west_namespace(&self.index)
    }
}

fn east_west_namespace(cluster: &Cluster) -> &Name {
    let rules = cluster.rules();
    rules.gateway_namespace().unwrap_or(&rules.root_namespace)
}

struct Plugins<'a> {
    cluster: &'a Cluster,
    /// The clusters that the input names.
    peers: &'a [&'a Name],
    options: &'a Options,
    held: Option<&'a Held<'a>>,
}

impl<'a> Plugins<'a> {
    fn usual_roles(&self) -> Vec<Role> {
        let rules = self.cluster.rules();
        let has_gateway = self.peers.len() > 1
            || rules.spec().clusters.len() > 1
            || rules.gateway_namespace().is_some();
        match rules.profile {
            // The ambient east-west gateway forwards a tunnel, with no SNI to go by.
            Profile::IstioAmbient => vec![Role::Gateway],
            _ if has_gateway => vec![Role::Sidecar, Role::Passthrough],
            _ => vec![Role::Sidecar],
        }
    }

    fn of(&self, namespace: &str, roles: &[Role]) -> Result<Vec<Value>, Error> {
        let mut plugins = Vec::new();
        if self.cluster.rules().spec().filter.is_none() {
            return Ok(plugins);
        }
        let services = self.cluster.space(namespace).services.values().map(|service| &**service);
        let services: Vec<_> = services.collect();
        for &role in roles {
            let mut table =
                Table::new(self.cluster, self.peers.iter().copied(), role, self.options);
            table.held = self.held;
            let placed = match role {
                Role::Sidecar => self.on_sidecars(&table, namespace, &services)?,
                Role::Gateway => on_waypoints(&table, &services)?,
                Role::Passthrough if **east_west_namespace(self.cluster) == *namespace => {
                    vec![self.on_east_west_gateway(&table)?]
                }
                Role::Passthrough | Role::Egress => Vec::new(),
            };
            for placement in placed {
                plugins.push(self.resource(namespace, &placement)?);
            }
        }
        Ok(plugins)
    }

    fn on_sidecars(
        &self,
        table: &Table<'a>,
        namespace: &str,
        services: &[&'a Service],
    ) -> Result<Vec<Placement>, Error> {
        let selecting = || services.iter().copied().filter(|service| service.selects_pods());
        // A plugin in the root namespace would run in every namespace, whatever its selector.
        if selecting().next().is_none() || *namespace == *self.cluster.rules().root_namespace {
            return Ok(Vec::new());
        }
        Ok(for_both_protocols("sidecar", &json!({}), &table.of(selecting())?).into())
    }

    fn on_east_west_gateway(&self, table: &Table<'a>) -> Result<Placement, Error> {
        let mut config = table.of(self.cluster.services())?;
        config.exempt_ports.extend(ISTIOD_PORTS);
        let target = json!({"selector": {"matchLabels": {"istio": "eastwestgateway"}}});
        Ok(Placement { name: "exportgate-passthrough".to_owned(), target, config })
    }

    fn resource(&self, namespace: &str, placement: &Placement) -> Result<Value, Error> {
        let Placement { name, target, config } = placement;
        let filter = self.cluster.rules().spec().filter.as_ref();
        let fields = [
            ("selector", json!(target.get("selector"))),
            ("targetRefs", json!(target.get("targetRefs"))),
            ("url", json!(filter.map(|filter| &filter.url))),
            ("sha256", json!(filter.map(|filter| &filter.sha256))),
            ("imagePullSecret", json!(filter.map(|filter| &filter.image_pull_secret))),
            ("type", json!(if config.protocol == Protocol::Http { "HTTP" } else { "NETWORK" })),
            ("phase", json!("AUTHZ")),
            // To Istio, every gateway but a waypoint is a client.
            (
                "match",
                json!([{"mode": if config.role == Role::Passthrough { "CLIENT" } else { "SERVER" }}]),
            ),
            ("failStrategy", json!(if config.audit { "FAIL_OPEN" } else { "FAIL_CLOSE" })),
            ("pluginConfig", json!(config)),
        ];
        let resource = json!({
            "apiVersion": "extensions.istio.io/v1alpha1",
            "kind": "WasmPlugin",
            "metadata": {
                "name": name,
                "namespace": namespace,
                "labels": {MANAGED_BY.0: MANAGED_BY.1},
            },
            "spec": fields.into_iter().filter(|(_, value)| !value.is_null()).collect::<Value>(),
        });
        let size = resource.to_string().len();
        if size > MAX_BYTES {
            return Err(Error::new(format!(
                "WasmPlugin {} would take {} KiB for {} Services, and a Kubernetes object should \
                 stay within {} KiB",
                quoted(&format!("{namespace}/{name}")),
                size.div_ceil(1024),
                config.services.len(),
                MAX_BYTES / 1024,
            ))
            .with_help(
                "leave this role out with `--role`, and give its proxies the output of \
                 `render --target filter` some other way",
            ));
        }
        Ok(resource)
    }
}

/// A configuration, and the proxies that it is for.
struct Placement {
    name: String,
    /// A `selector` or `targetRefs`, or neither for all sidecars of the namespace.
    target: Value,
    config: Config,
}

/// Waypoints ignore selectors, and run the plugins that name a Service on its traffic alone.
fn on_waypoints<'a>(table: &Table<'a>, services: &[&'a Service]) -> Result<Vec<Placement>, Error> {
    if services.is_empty() {
        return Ok(Vec::new());
    }
    // A route may lead from one Service to another, so each plugin has the whole namespace.
    let config = table.of(services.iter().copied())?;
    let place = |(group, number): (&[&Service], usize)| {
        let names = group.iter().map(|service| service.head.name());
        let refs: Value =
            names.map(|name| json!({"group": "", "kind": "Service", "name": name})).collect();
        for_both_protocols(&format!("waypoint-{number}"), &json!({"targetRefs": refs}), &config)
    };
    Ok(services.chunks(MAX_TARGETS).zip(1..).flat_map(place).collect())
}

fn for_both_protocols(name: &str, target: &Value, config: &Config) -> [Placement; 2] {
    [Protocol::Http, Protocol::Tcp].map(|protocol| Placement {
        name: format!("exportgate-{name}-{protocol}"),
        target: target.clone(),
        config: Config {
            protocol,
            // On a sidecar, but not on a waypoint, Istio puts network filters before HTTP too.
            before_http: (config.role, protocol) == (Role::Sidecar, Protocol::Tcp),
            ..config.clone()
        },
    })
}
