//! A running mesh whose objects are replaced for each case.

use std::collections::BTreeSet;
use std::ops::Deref;

use anyhow::{Result, ensure};
use exportgate_core::{Fleet, Options, Source};
use exportgate_tests::controller::Controller;
use exportgate_tests::daemon::eventually;
use exportgate_tests::istio::{Member, Mesh};
use serde_json::{Value, json};

pub(crate) struct Stage {
    mesh: Mesh,
    /// For each cluster, what the current case has stored there.
    pub objects: Vec<Vec<Value>>,
}

impl Stage {
    pub(crate) fn start(members: &[Member], environment: &[(&str, &str)]) -> Result<Self> {
        Ok(Self { mesh: Mesh::start(members, environment)?, objects: Vec::new() })
    }

    pub(crate) fn names(&self) -> Vec<&'static str> {
        self.clusters.iter().map(|cluster| cluster.name).collect()
    }

    /// Replaces each cluster's objects with those that `of` gives for its name, and gives the
    /// Services of `namespaces` their endpoints. Namespaces stay, since nothing would finalize them.
    pub(crate) fn set(
        &mut self,
        namespaces: &[&str],
        of: impl FnMut(&'static str) -> Vec<Value>,
    ) -> Result<()> {
        let is_kept = |it: &&Value| it["kind"] == "Namespace" || it["kind"] == "ConfigMap";
        for (cluster, old) in self.mesh.clusters.iter().zip(&self.objects) {
            let mut slices = cluster.server.list("discovery.k8s.io/v1", "EndpointSlice")?;
            slices.retain(|slice| slice["metadata"]["namespace"] != "istio-system");
            let old = old.iter().filter(|it| !is_kept(it)).cloned().chain(slices);
            cluster.server.delete_all(&old.collect::<Vec<_>>())?;
        }
        self.objects = self.names().into_iter().map(of).collect();
        // With its `discoverySelectors` in place first, istiod reads the other objects in order.
        for (cluster, new) in self.mesh.clusters.iter().zip(&self.objects) {
            let (first, rest): (Vec<_>, Vec<_>) = new.iter().cloned().partition(|it| is_kept(&it));
            cluster.server.apply_all(&first)?;
            cluster.await_mesh_config()?;
            cluster.server.apply_all(&rest)?;
        }
        self.start_pods(namespaces)
    }

    /// The controller of the first cluster.
    pub(crate) fn controller(&self) -> Result<Controller> {
        let cluster = &self.clusters[0];
        let name = format!("--cluster={}", cluster.name);
        Controller::start(cluster.server.admin(), &[&name, "--lease-namespace=istio-system"])
    }

    /// Waits until the controller has written all that there is to write, and istiod has read it.
    pub(crate) fn await_controller(&self) -> Result<()> {
        eventually("the controller is done", || {
            let plan = self.exportgate("render --target=kubernetes --plan")?.ok()?;
            ensure!(plan.is_empty(), "this is left:\n{plan}");
            Ok(())
        })?;
        self.settle()
    }

    /// The current case as files, with more objects in every cluster.
    pub(crate) fn as_files(&self, more: &[Value]) -> Result<Fleet> {
        let sources = self.names().into_iter().zip(&self.objects).map(|(name, objects)| {
            let list =
                json!({"apiVersion": "v1", "kind": "List", "items": ([objects, more].concat())});
            Source::new(name, &list.to_string()).in_cluster(name)
        });
        let mut options = Options::default();
        options.pods = true;
        Ok(Fleet::read(&sources.collect::<Vec<_>>(), options)?)
    }

    /// The current case, for the message of a failure.
    pub(crate) fn describe(&self, seed: u64) -> String {
        let objects = self.names().into_iter().zip(&self.objects);
        let lines =
            objects.flat_map(|(name, all)| all.iter().map(move |it| format!("{name}: {it}")));
        format!("seed {seed}:\n{}", lines.collect::<Vec<_>>().join("\n"))
    }
}

impl Deref for Stage {
    type Target = Mesh;

    fn deref(&self) -> &Mesh {
        &self.mesh
    }
}

/// Waits until istiod's answer equals ours, and otherwise says where it does not.
pub(crate) fn agree(
    ours: &BTreeSet<String>,
    istiod: impl Fn() -> Result<BTreeSet<String>>,
) -> Result<()> {
    eventually("istiod agrees", || {
        let sent = istiod()?;
        let [more, less] = [sent.difference(ours), ours.difference(&sent)].map(Vec::from_iter);
        ensure!(sent == *ours, "istiod also sends {more:#?}, and does not send {less:#?}");
        Ok(())
    })
}
