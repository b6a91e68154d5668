//! `make try-webhook`: a local API server with the webhook, to point `kubectl` at.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::{ApiServer, tool};
use exportgate_tests::webhook::Webhook;

const SETTINGS: &str = "target/try-webhook.env";
const EXAMPLES: &str = "tests/examples/try-webhook";

fn main() -> Result<()> {
    eprintln!("starting etcd, kube-apiserver and the webhook, all on loopback");
    let cluster = ApiServer::start()?;
    let admin = cluster.admin();
    cluster.install_crds()?;
    cluster.install_foreign_crd("ServiceExport", "multicluster.x-k8s.io", &["v1alpha1"])?;
    admin.apply(include_str!("cluster.yaml"))?.ok()?;
    let webhook = Webhook::install(&cluster, &["webhook.mode=enforce"])?.ready()?;
    eventually("the API server calls the webhook", || {
        let apply = ["apply", "--dry-run=server", "--filename=-"];
        admin.kubectl_with(&apply, include_str!("forbidden.yaml"))?.refused()
    })?;

    let kubectl = tool("kubectl")?;
    let tools = Path::new(kubectl.get_program()).parent().context("kubectl has no folder")?;
    let settings = format!(
        "export KUBECONFIG={} PATH={}:\"$PATH\"\n",
        quoted(&admin.kubeconfig),
        quoted(tools)
    );
    let file = exportgate_tests::checkout().join(SETTINGS);
    fs::create_dir_all(file.with_file_name(""))?;
    fs::write(file, settings)?;
    println!(
        "
The cluster is ready. In another terminal, in this folder:

  . {SETTINGS}
  kubectl get exportgate -A
  kubectl apply -f {EXAMPLES}/allowed.yaml
  kubectl apply -f {EXAMPLES}/forbidden.yaml
  kubectl -n payments annotate service ledger networking.istio.io/exportTo='*' --overwrite
  kubectl label namespace shop pci=true
  kubectl --as dev label namespace payments pci-

The webhook logs to {}. Ctrl-C ends it all.",
        webhook.file("log").display()
    );
    loop {
        std::thread::park();
    }
}

/// A path as one word of the shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
