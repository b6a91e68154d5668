//! Finds the API server.

use std::path::Path;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// A client for the current context of `kubeconfig`, or else for the pod's own account.
///
/// It never falls back on `~/.kube/config`: a server should not act on whichever cluster its user
/// looked at last.
pub(crate) async fn connect(kubeconfig: Option<&Path>) -> Result<Client> {
    let config = match kubeconfig {
        Some(path) => {
            let unfit = || format!("cannot use the kubeconfig `{}`", path.display());
            let file = Kubeconfig::read_from(path).with_context(unfit)?;
            let current = KubeConfigOptions::default();
            Config::from_custom_kubeconfig(file, &current).await.with_context(unfit)?
        }
        None => Config::incluster()
            .context("this is no pod with a service account, so `--kubeconfig` is needed")?,
    };
    Client::try_from(config).context("cannot set up a client for the API server")
}
