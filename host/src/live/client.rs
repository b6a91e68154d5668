//! Finds the API server, and words its errors.

use std::path::Path;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// A client for the current context of `kubeconfig`, or else for the pod's own account.
///
/// It never falls back on `~/.kube/config`: a server should not act on whichever cluster its user
/// looked at last.
pub(crate) async fn connect(kubeconfig: Option<&Path>) -> Result<Client> {
    let Some(path) = kubeconfig else {
        let config = Config::incluster()
            .context("this is no pod with a service account, so `--kubeconfig` is needed")?;
        return client(config);
    };
    let connected = connect_to(read_kubeconfig(Some(path))?, None).await;
    connected.with_context(|| format!("cannot use the kubeconfig `{}`", path.display()))
}

/// The file at `path`, or else those that `kubectl` would read.
pub(crate) fn read_kubeconfig(path: Option<&Path>) -> Result<Kubeconfig> {
    let Some(path) = path else {
        return Kubeconfig::read().map_err(once).context("cannot use the kubeconfig");
    };
    let read = Kubeconfig::read_from(path).map_err(once);
    read.with_context(|| format!("cannot use the kubeconfig `{}`", path.display()))
}

/// A client for `context`, or else for the current one.
pub(crate) async fn connect_to(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Client> {
    let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
    client(Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(once)?)
}

fn client(config: Config) -> Result<Client> {
    Client::try_from(config).map_err(once).context("cannot set up a client for the API server")
}

/// These errors have their causes in their own text, so the chain would repeat them.
fn once(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}

/// Why something failed, on one line. Each of the client's layers would repeat the cause.
pub(crate) fn cause(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code == 401 => {
            "the API server does not accept the user's credentials".to_owned()
        }
        Some(kube::Error::Api(status)) => {
            format!("the API server answers {}: {}", status.code, status.message.trim())
        }
        Some(_) => error.root_cause().to_string(),
        None => format!("{error:#}"),
    }
}

pub(super) fn plainly(error: kube::Error) -> anyhow::Error {
    once(cause(&error.into()))
}
