//! `exportgate reach`

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use exportgate_core::{
    Caller, HostName, PodName, PodReach, Port, ServiceName, Transport, WorkloadName, WorkloadReach,
};

use super::Answer;
use crate::input::{InputArgs, NetworkNeed};
use crate::output::{Console, Format, verdict};

/// Ask whether one call may go through, and why
#[derive(Debug, Args)]
#[command(after_help = "\
Each step of the call is `ok`, `no` or `unknown`. What you leave out meets no condition of a
`consumers`. The exit status is 1 for a denial, and 0 otherwise, also where a step is unknown.

Examples:
  exportgate reach --from web --to shop/cart -f gitops/
  exportgate reach --from web/frontend@west --to shop/cart@east --port https -f gitops/
  exportgate reach --from-workload web/front --to shop/cart --as-is --context prod
  exportgate reach --from ops --to shop/cart --from-address 203.0.113.9 -f gitops/
  exportgate reach --from-pod web/front-0 --to-host api.example.com --port 443 -f dump.yaml")]
#[command(group = ArgGroup::new("caller").args(["from", "from_workload", "from_pod"]).required(true))]
#[command(group = ArgGroup::new("destination")
    .args(["to", "to_pod", "to_address", "to_host"]).required(true).multiple(true))]
pub(super) struct Reach {
    /// The workloads of a namespace, or of one account; with no cluster, they may be in any
    #[arg(long, value_name = "NAMESPACE[/ACCOUNT][@CLUSTER]", requires = "to")]
    from: Option<Caller>,

    /// The calling Deployment, StatefulSet, DaemonSet, Job, CronJob, Rollout or Pod
    #[arg(long, value_name = "NAMESPACE/NAME[@CLUSTER]")]
    #[arg(conflicts_with_all = ["from_address", "from_labels", "to_labels"])]
    from_workload: Option<WorkloadName>,

    /// The calling pod, with its own account, labels and addresses
    #[arg(long, value_name = "NAMESPACE/POD[@CLUSTER]")]
    #[arg(conflicts_with_all = ["from_address", "from_labels", "to_labels"])]
    from_pod: Option<PodName>,

    /// The Service; without a cluster, any copy of it
    #[arg(long, value_name = "NAMESPACE/NAME[@CLUSTER]")]
    to: Option<ServiceName>,

    /// A pod that a workload or a pod calls directly
    #[arg(long, value_name = "NAMESPACE/POD[@CLUSTER]")]
    #[arg(conflicts_with_all = ["from", "to", "to_address", "to_host"])]
    to_pod: Option<PodName>,

    /// A host that a workload or a pod calls; --to-address says what it resolves to
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "to"])]
    to_host: Option<HostName>,

    /// The Service's port, or else the destination's, by number or by name
    #[arg(long)]
    port: Option<Port>,

    /// The protocol of a call from a workload or a pod [default: the port's, or TCP]
    #[arg(long, conflicts_with = "from", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["TCP", "UDP", "SCTP"])
        .try_map(|name| name.parse::<Transport>()))]
    protocol: Option<Transport>,

    /// The source address
    #[arg(long, value_name = "IP")]
    from_address: Option<IpAddr>,

    /// The destination address
    #[arg(long, value_name = "IP")]
    to_address: Option<IpAddr>,

    /// All labels of the calling pod
    #[arg(long, value_name = "KEY=VALUE,…", value_parser = labels)]
    from_labels: Option<BTreeMap<String, String>>,

    /// All labels of the serving pod
    #[arg(long, value_name = "KEY=VALUE,…", value_parser = labels)]
    to_labels: Option<BTreeMap<String, String>>,

    /// Judge the objects as they stand, without what policy only prescribes
    #[arg(long)]
    as_is: bool,

    /// The format of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,

    #[command(flatten)]
    input: InputArgs,
}

fn labels(text: &str) -> Result<BTreeMap<String, String>> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
        let (key, value) = pair.split_once('=').context("write each label as KEY=VALUE")?;
        Ok((key.trim().to_owned(), value.trim().to_owned()))
    });
    pairs.collect()
}

impl Reach {
    pub(super) fn run(self, console: &mut Console) -> Result<Answer> {
        let verdict = if let Some(pod) = self.from_pod {
            let mut call = PodReach::new(pod);
            (call.to, call.to_pod) = (self.to, self.to_pod);
            (call.to_address, call.to_host) = (self.to_address, self.to_host);
            (call.port, call.protocol) = (self.port, self.protocol);
            call.as_is = self.as_is;
            self.input.fleet_with(NetworkNeed::CallsOfPods, console)?.reach_from_pod(&call)?
        } else if let Some(workload) = self.from_workload {
            let mut call = WorkloadReach::new(workload);
            (call.to, call.to_pod) = (self.to, self.to_pod);
            (call.to_address, call.to_host) = (self.to_address, self.to_host);
            (call.port, call.protocol, call.as_is) = (self.port, self.protocol, self.as_is);
            self.input.fleet_with(NetworkNeed::Calls, console)?.reach_from_workload(&call)?
        } else {
            let (from, to) = self.from.zip(self.to).context("`--from` needs `--to`")?;
            let mut call = exportgate_core::Reach::new(from, to);
            (call.port, call.as_is) = (self.port, self.as_is);
            (call.from_address, call.to_address) = (self.from_address, self.to_address);
            (call.from_labels, call.to_labels) = (self.from_labels, self.to_labels);
            self.input.fleet_with(NetworkNeed::Calls, console)?.reach(&call)?
        };
        verdict.warnings.iter().for_each(|warning| console.caution(warning));
        console.answer(self.output, &verdict, |out| verdict::write(out, &verdict))?;
        Ok(verdict.allowed.into())
    }
}
