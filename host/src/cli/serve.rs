//! `exportgate serve`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use exportgate_core::LiveCluster;
use tokio::net::TcpListener;

use super::Answer;
use super::budget::BudgetArgs;
use super::sandbox::{SandboxArgs, seconds};
use crate::daemon::{self, LogArgs};
use crate::input::{Location, ReadingArgs};
use crate::live::{self, Live};
use crate::output::Console;
use crate::webhook::{self, CertificateFiles, Pool, Reviewer, Subject};

/// Run the validating admission webhook
#[derive(Debug, Args)]
#[command(after_help = "\
It answers POST /validate, and /healthz, /readyz and /metrics. Without -f it watches the cluster of
--kubeconfig, or else the one that it runs in.

Examples:
  exportgate serve --kubeconfig ~/.kube/config --cluster east --tls-cert tls.crt --tls-key tls.key
  exportgate serve -f gitops/ --cluster east --audit")]
pub(super) struct Serve {
    /// Where to listen
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,

    /// The certificate chain, as PEM, which is read again when it changes; without it, plain HTTP
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// This cluster's name in the ExportMesh
    #[arg(long)]
    cluster: Option<String>,

    /// Watch the cluster of this file's current context
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    kubeconfig: Option<PathBuf>,

    /// Warn, and never refuse
    #[arg(long)]
    audit: bool,

    /// The controller's user. Where its write gets no verdict, the webhook's failure policy decides
    #[arg(long, value_name = "USER")]
    controller_user: Option<String>,

    /// How long to go on serving after SIGTERM, while the API server learns that this pod is going
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    drain: Duration,

    #[command(flatten)]
    budget: BudgetArgs,

    #[command(flatten)]
    log: LogArgs,

    #[command(flatten)]
    sandbox: SandboxArgs,

    /// How many reviews are judged at once, each by an engine instance of its own
    #[arg(long, value_name = "COUNT", default_value_t = 4, help_heading = "Engine",
        value_parser = clap::value_parser!(u16).range(1..=256))]
    concurrency: u16,

    /// Judge against these files or folders, which are read once, in place of a live cluster
    #[arg(short = 'f', long = "filename", value_name = "[CLUSTER=]PATH", help_heading = "Input")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    reading: ReadingArgs,
}

impl Serve {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let files = (!self.files.is_empty()).then(|| self.read_files(console)).transpose()?;
        daemon::run(&self.log, console, async {
            let subject = match files {
                Some(files) => files,
                None => self.watch().await?,
            };
            let pool = Pool::new(self.sandbox.compile()?, self.sandbox.limits(), self.concurrency)?;
            let listener = TcpListener::bind(self.listen).await;
            let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
            let certificate = (self.tls_cert.clone().zip(self.tls_key.clone()))
                .map(|(chain, key)| CertificateFiles { chain, key });
            let reviewer = Reviewer::new(
                subject,
                pool,
                self.reading.clock(),
                self.audit,
                self.controller_user.clone(),
            );
            webhook::serve(listener, certificate, reviewer, self.drain).await
        })?;
        Ok(Answer::Yes)
    }

    fn read_files(&self, console: &mut Console) -> Result<Subject> {
        let locations: Vec<_> =
            self.files.iter().map(|path| Location::from_argument(path)).collect();
        let manifests = self.reading.read(&locations, console)?;
        let (load, is_dated) = (manifests.load_request().into(), manifests.may_be_dated());
        let fleet = manifests.into_fleet(console)?;
        fleet.check_built()?;
        fleet.check_servable(self.cluster.as_deref())?;
        console.tell_gaps();
        Ok(Subject::Files { load, cluster: self.cluster.clone(), is_dated })
    }

    async fn watch(&self) -> Result<Subject> {
        let name = self.cluster.as_deref().unwrap_or(exportgate_core::ONLY_CLUSTER);
        let mut cluster = LiveCluster::new(name, self.reading.options())?;
        cluster.set_budget(self.budget.budget());
        let live = Live::watch(
            live::connect(self.kubeconfig.as_deref()).await?,
            cluster,
            self.reading.clock(),
        );
        live.watch_routes();
        Ok(Subject::Live(live))
    }
}
