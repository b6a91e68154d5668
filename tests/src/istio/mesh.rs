//! Clusters on one flat network, each of whose istiods reads all of them.

use std::fs;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::{ISTIO_SYSTEM, Istiod, Proxy, Resource, tool};
use crate::daemon::eventually;
use crate::kubernetes::ApiServer;

/// A cluster to start.
#[derive(Clone, Copy, Debug)]
pub enum Member {
    /// One of this name, with an istiod of its own.
    Primary(&'static str),
    /// One of this name, whose proxies the first cluster's istiod serves.
    Remote(&'static str),
}

/// One cluster of a [`Mesh`].
#[derive(Debug)]
pub struct Cluster {
    /// Its name, to Istio and to exportgate.
    pub name: &'static str,
    /// None in a remote.
    pub istiod: Option<Istiod>,
    /// It has Istio's CRDs and exportgate's, and the namespace `istio-system`.
    pub server: ApiServer,
}

/// Running clusters.
#[derive(Debug)]
pub struct Mesh {
    /// In the order in which they were given.
    pub clusters: Vec<Cluster>,
}

impl Mesh {
    /// Starts the clusters, with more variables in each istiod's environment, and joins them.
    pub fn start(members: &[Member], environment: &[(&str, &str)]) -> Result<Self> {
        let clusters = thread::scope(|scope| {
            let start = |member: &Member| {
                let member = *member;
                scope.spawn(move || Cluster::start(member, environment))
            };
            let starting: Vec<_> = members.iter().map(start).collect();
            let started =
                starting.into_iter().map(|it| it.join().map_err(|_| anyhow!("it panicked"))?);
            started.collect::<Result<Vec<_>>>()
        })?;
        for cluster in &clusters {
            cluster.join(&clusters)?;
        }
        Ok(Self { clusters })
    }

    /// The cluster of this name.
    pub fn cluster(&self, name: &str) -> Result<&Cluster> {
        self.clusters
            .iter()
            .find(|cluster| cluster.name == name)
            .context("there is no such cluster")
    }

    /// The istiod that serves a cluster's proxies.
    pub fn istiod(&self, cluster: &str) -> Result<&Istiod> {
        let own = self.cluster(cluster)?.istiod.as_ref();
        own.or_else(|| self.clusters.first()?.istiod.as_ref()).context("there is no primary")
    }

    /// `--kubeconfig` and a `--context` for each cluster, as the admin.
    pub fn context_flags(&self) -> Result<Vec<String>> {
        let servers: Vec<_> = self.clusters.iter().map(|it| (it.name, &it.server)).collect();
        let file =
            self.clusters.first().context("there is no cluster")?.server.folder().join("all");
        fs::write(&file, ApiServer::kubeconfig(&servers)?.to_string())?;
        let contexts = self.clusters.iter().map(|cluster| format!("--context={}", cluster.name));
        Ok(contexts.chain([format!("--kubeconfig={}", file.display())]).collect())
    }

    /// Waits until each istiod acts on its MeshConfig, and on every Service and EndpointSlice, as
    /// they are stored now.
    ///
    /// A watch brings its objects in order, so this stores a new Service in each cluster and waits
    /// until proxies are sent its endpoint. `istio-system` must be discovered.
    pub fn settle(&self) -> Result<()> {
        static COUNT: AtomicU16 = AtomicU16::new(1);
        let port = COUNT.fetch_add(1, Ordering::Relaxed);
        for cluster in &self.clusters {
            cluster.await_mesh_config()?;
            cluster.server.apply_all(&marker(cluster.name, port))?;
        }
        for server in self.clusters.iter().filter_map(|cluster| cluster.istiod.as_ref()) {
            // The marker may be cluster-local, so a proxy of its own cluster asks.
            let requests = self.clusters.iter().map(|Cluster { name, .. }| {
                let marker =
                    format!("outbound|{port}||marker-{name}.{ISTIO_SYSTEM}.svc.cluster.local");
                Proxy::sidecar(name, ISTIO_SYSTEM).request(Resource::Endpoints, &[marker])
            });
            let requests: Vec<_> = requests.collect();
            eventually("istiod has read every cluster", || {
                let sent = server.ask_all(&requests)?;
                let has_marker =
                    |it: &Vec<Value>| json!(it).to_string().contains(&marker_address(port));
                ensure!(sent.iter().all(has_marker), "it sends {}", json!(sent));
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Cluster {
    fn start(member: Member, environment: &[(&str, &str)]) -> Result<Self> {
        let server = ApiServer::start()?;
        server.install_crds()?;
        let metadata = json!({"name": ISTIO_SYSTEM});
        server
            .apply_all(&[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})])?;
        let name = match member {
            Member::Remote(name) => return Ok(Self { name, istiod: None, server }),
            Member::Primary(name) => name,
        };
        server.install(&fs::read_to_string(tool("charts/base/files/crd-all.gen.yaml")?)?)?;
        if environment.contains(&("PILOT_ENABLE_AMBIENT", "true")) {
            server.install(&fs::read_to_string(tool("gateway-api-crd.yaml")?)?)?;
        }
        Ok(Self { name, istiod: Some(Istiod::start(&server, name, environment)?), server })
    }

    /// Gives its istiod the Secrets that `istioctl create-remote-secret` would make.
    fn join(&self, all: &[Self]) -> Result<()> {
        let others = all.iter().filter(|other| self.istiod.is_some() && other.name != self.name);
        for Self { name, server, .. } in others {
            let labels = json!({"istio/multiCluster": "true"});
            self.server.apply_all(&[json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": ISTIO_SYSTEM, "name": format!("remote-{name}"), "labels": labels},
                "stringData": {*name: ApiServer::kubeconfig(&[(name, server)])?.to_string()},
            })])?;
        }
        Ok(())
    }

    /// Waits until its istiod has read the ConfigMap `istio`, if there is one. For that, this gives
    /// the MeshConfig a new value in a field that bears on nothing here.
    pub fn await_mesh_config(&self) -> Result<()> {
        static COUNT: AtomicU16 = AtomicU16::new(1);
        let stored = self.server.list("v1", "ConfigMap")?.into_iter().find(|it| {
            let field = |key: &str| it.pointer(&format!("/metadata/{key}")).and_then(Value::as_str);
            (field("namespace"), field("name")) == (Some(ISTIO_SYSTEM), Some("istio"))
        });
        let (Some(istiod), Some(mut config_map)) = (&self.istiod, stored) else { return Ok(()) };
        let text = config_map.pointer_mut("/data/mesh").context("it has no MeshConfig")?;
        let mut mesh: serde_json::Map<_, _> =
            serde_saphyr::from_str(text.as_str().unwrap_or("{}"))?;
        let class = Value::from(format!("marker-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        mesh.insert("ingressClass".to_owned(), class.clone());
        *text = json!(mesh).to_string().into();
        self.server.replace(&config_map)?;
        eventually("istiod has read its MeshConfig", || {
            let found = istiod.debug("mesh")?;
            ensure!(found.get("ingressClass") == Some(&class), "{}", istiod.process.log());
            Ok(())
        })
    }
}

fn marker_address(port: u16) -> String {
    let [high, low] = port.to_be_bytes();
    format!("10.255.{high}.{low}")
}

/// A Service that every namespace sees, with one endpoint.
fn marker(cluster: &str, port: u16) -> [Value; 2] {
    let name = format!("marker-{cluster}");
    let annotations = json!({"networking.istio.io/exportTo": "*"});
    let labels = json!({"kubernetes.io/service-name": name});
    [
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": ISTIO_SYSTEM, "name": name, "annotations": annotations},
            "spec": {"ports": [{"name": "tcp", "port": port}]},
        }),
        json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": ISTIO_SYSTEM, "name": name, "labels": labels},
            "addressType": "IPv4",
            "ports": [{"name": "tcp", "port": port}],
            "endpoints": [{"addresses": [marker_address(port)]}],
        }),
    ]
}
