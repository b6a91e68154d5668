//! Keeps the cluster's entries in the etcd service registry. `docs/registry.md` is the manual.
//!
//! It is a task of its own that shares only the caches with the rest of the controller, so an etcd
//! that is away or slow holds up no ServiceExport. Each round reads the whole registry and plans
//! afresh, so there is nothing to replay after a failure.

mod credentials;
mod etcd;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use exportgate_core::registry::{Addresses, Etcd, Listing, Plan, Registry, Step, Stored};
use exportgate_core::{LiveCluster, printable};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{info, warn};

use super::Controller;
use crate::live::{Confirmer, cause};
use credentials::Credentials;
use etcd::{Refusal, Session};

/// How long a change waits for those that were applied along with it.
const SETTLE: Duration = Duration::from_millis(500);
/// The pause after a round that failed doubles from [`SETTLE`] up to this.
const LONGEST_RETRY: Duration = Duration::from_secs(8);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const LOOKUPS_AT_ONCE: usize = 16;

pub(super) struct Publisher {
    controller: Arc<Controller>,
    /// The registry of the last round, and those that it has replaced and that are still to be left.
    current: Option<Etcd>,
    retired: Vec<Etcd>,
    /// What the log has been told is left out.
    notes: BTreeSet<String>,
}

/// What the cluster asks of the registry. While it stays the same, only the clock starts a round.
#[derive(Debug, PartialEq)]
enum DesiredState {
    /// The whole cluster is suspended, and no registry is known.
    Unknown,
    NoRegistry,
    Registry {
        etcd: Etcd,
        listing: Listing,
        resync: Duration,
    },
}

impl DesiredState {
    fn of(registry: &Registry<'_>) -> Self {
        // Without an address, a Service that has only a host name would have no entries to change.
        let stand_in = |host| (host, [Ipv4Addr::UNSPECIFIED.into()].into());
        Self::Registry {
            etcd: registry.etcd().clone(),
            listing: registry.listing(&registry.hosts().into_iter().map(stand_in).collect()),
            resync: Duration::from_secs(registry.resync_seconds().into()),
        }
    }
}

impl Publisher {
    pub(super) fn new(controller: Arc<Controller>) -> Self {
        let (current, retired, notes) = Default::default();
        Self { controller, current, retired, notes }
    }

    pub(super) async fn run(mut self) {
        let mut changes = self.controller.live.changes();
        let (mut progress, mut retry) = (self.controller.live.progress(), SETTLE);
        loop {
            let mut desired = self.desired();
            let pause = match (self.round(&mut desired).await, &desired) {
                (Err(error), _) => {
                    warn!(cause = &*printable(&cause(&error)), "the registry is behind");
                    self.controller.metrics.set_registry_current(false);
                    retry = LONGEST_RETRY.min(retry * 2);
                    retry
                }
                (Ok(()), DesiredState::Registry { resync, .. }) => {
                    retry = SETTLE;
                    *resync
                }
                (Ok(()), _) => SETTLE * 4,
            };
            let deadline = Instant::now() + pause;
            loop {
                // A listener that has lagged has missed changes, and the senders live as long as we do.
                tokio::select! {
                    () = sleep_until(deadline) => break,
                    _ = changes.recv() => {}
                    _ = progress.changed() => {}
                }
                sleep(SETTLE).await;
                changes = changes.resubscribe();
                if Instant::now() >= deadline || self.desired() != desired {
                    break;
                }
            }
        }
    }

    /// Asks the registry of the cluster as it is now, unless its state is unknown.
    fn ask<T>(&self, question: impl FnOnce(Option<&Registry<'_>>) -> T) -> Option<T> {
        let state = self.controller.live.state();
        Some(question(state.cluster.registry().ok()?.as_ref()))
    }

    fn desired(&self) -> DesiredState {
        self.ask(|registry| registry.map_or(DesiredState::NoRegistry, DesiredState::of))
            .unwrap_or(DesiredState::Unknown)
    }

    /// Leaves in `desired` what was planned for, which may be newer.
    async fn round(&mut self, desired: &mut DesiredState) -> Result<()> {
        let etcd = match desired {
            DesiredState::Unknown => {
                self.controller.metrics.set_registry_current(false);
                let Some(last_known) = &self.current else { return Ok(()) };
                return self.withdraw(last_known, Plan::narrowing).await;
            }
            DesiredState::NoRegistry => None,
            DesiredState::Registry { etcd, .. } => Some(etcd.clone()),
        };
        // Other endpoints may be other members of the same etcd, so only the prefix tells.
        self.retired.extend(std::mem::replace(&mut self.current, etcd.clone()));
        self.retired.retain(|old| etcd.as_ref().is_none_or(|new| new.root() != old.root()));
        let mut outcome = match etcd {
            Some(etcd) => self.publish(&etcd, desired).await,
            None => Ok(()),
        };
        // While nothing can be added to a new registry, the old one keeps what guardrails permit.
        let is_suspended = self.controller.live.state().cluster.planner().is_suspended();
        for old in std::mem::take(&mut self.retired) {
            let plan = if is_suspended { Plan::narrowing } else { Plan::withdrawal };
            let withdrawn = self.withdraw(&old, plan).await;
            self.retired.extend((is_suspended || withdrawn.is_err()).then_some(old));
            outcome = outcome.and(withdrawn);
        }
        self.controller.metrics.set_registry_current(outcome.is_ok() && !is_suspended);
        outcome
    }

    async fn publish(&mut self, etcd: &Etcd, desired: &mut DesiredState) -> Result<()> {
        let hosts = self.ask(|registry| registry.map(Registry::hosts)).flatten();
        let addresses = resolve(hosts.unwrap_or_default()).await;
        let session = self.open(etcd).await?;
        let stored = session.read(&etcd.root()).await?;
        let (plan, checks) = {
            let (live, state) = (&self.controller.live, self.controller.live.state());
            let registry = state.cluster.registry().ok().flatten().filter(|it| it.etcd() == etcd);
            let registry = registry.context("its settings have changed, or are no longer known")?;
            *desired = DesiredState::of(&registry);
            let (plan, mut confirmer) =
                (registry.plan(&stored, &addresses), Confirmer::new(live, &state));
            let mut checks = BTreeMap::new();
            for step in plan.steps.iter().filter(|step| step.reason.is_none()) {
                checks.entry(step.namespace.clone()).or_insert_with(|| {
                    confirmer.cluster();
                    if let Some(name) = &step.namespace {
                        confirmer.namespace(name).services(name, None);
                    }
                    confirmer.take()
                });
            }
            (plan, checks)
        };
        let notes = BTreeSet::from_iter(plan.notes);
        notes.difference(&self.notes).for_each(|note| warn!(note, "not in the registry"));
        self.notes = notes;

        let (withdrawals, mut additions): (Vec<_>, Vec<_>) =
            plan.steps.into_iter().partition(|step| step.reason.is_some());
        let withdrawn = self.take(&session, &withdrawals).await;
        let mut postponed = Ok(());
        for (namespace, checks) in checks {
            if let Err(unconfirmed) = checks.all().await {
                postponed =
                    Err(anyhow!("the API server has not confirmed that the rules are current"));
                additions.retain(|step| !unconfirmed.is_of_cluster && step.namespace != namespace);
            }
            if additions.is_empty() {
                break;
            }
        }
        self.take(&session, &additions).await.and(withdrawn).and(postponed)
    }

    async fn withdraw(
        &self,
        etcd: &Etcd,
        plan: fn(&LiveCluster, &Etcd, &[Stored]) -> Plan,
    ) -> Result<()> {
        let session = self.open(etcd).await?;
        let stored = session.read(&etcd.root()).await?;
        let plan = plan(&self.controller.live.state().cluster, etcd, &stored);
        self.take(&session, &plan.steps).await
    }

    /// The Secret is read each time, so a new one needs no restart.
    async fn open(&self, etcd: &Etcd) -> Result<Session> {
        Session::open(etcd, &Credentials::fetch(&self.controller.client, etcd).await?).await
    }

    /// A step that etcd turns down does not keep the others from being taken.
    async fn take(&self, session: &Session, steps: &[Step]) -> Result<()> {
        let mut missed = 0;
        for step @ Step { key, reason, .. } in steps {
            let action = match (&step.value, step.revision) {
                (None, _) => "delete",
                (_, 0) => "create",
                _ => "update",
            };
            let count =
                |result| self.controller.metrics.count_write("RegistryEntry", action, result);
            if self.controller.is_dry_run {
                info!(key, reason, "would {action} a registry entry");
                count("dry-run");
                continue;
            }
            let taken = session.take(step).await;
            missed += usize::from(!matches!(taken, Ok(true)));
            count(
                taken
                    .as_ref()
                    .map_or("error", |&is_taken| if is_taken { "ok" } else { "conflict" }),
            );
            match taken {
                Ok(true) => info!(key, reason, "{action}d a registry entry"),
                Ok(false) => {}
                Err(error) if error.is::<Refusal>() => {
                    warn!(
                        key,
                        cause = &*printable(&cause(&error)),
                        "cannot {action} a registry entry"
                    );
                }
                Err(error) => return Err(error),
            }
        }
        ensure!(missed == 0, "{missed} of {} changes were refused, or came too late", steps.len());
        Ok(())
    }
}

async fn resolve(hosts: BTreeSet<String>) -> Addresses {
    let lookups = hosts.into_iter().map(|host| async move {
        let found = timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((host.clone(), 0))).await;
        match found.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(found) => Some((host, found.map(|address| address.ip()).collect())),
            Err(error) => {
                warn!(host, %error, "cannot resolve a load balancer; it keeps the addresses it has");
                None
            }
        }
    });
    let found: Vec<_> = stream::iter(lookups).buffer_unordered(LOOKUPS_AT_ONCE).collect().await;
    found.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use exportgate_core::{Fleet, Options, Source};

    use super::DesiredState;

    #[test]
    fn a_change_to_a_service_with_only_a_host_name_changes_the_desired_state() {
        let desired = |port: u16| {
            let text = format!(
                "--- {{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {{name: default}},
  spec: {{registry: {{etcd: {{endpoints: ['http://etcd.example:2379']}}}}}}}}
--- {{apiVersion: v1, kind: Namespace, metadata: {{name: default, labels: {{exportgate.io/export: auto}}}}}}
--- {{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {{type: LoadBalancer, ports: [{{port: {port}}}]}},
  status: {{loadBalancer: {{ingress: [{{hostname: lb.example}}]}}}}}}"
            );
            let fleet = Fleet::read([&Source::new("a.yaml", &text)], Options::default()).unwrap();
            DesiredState::of(&fleet.registry(None).unwrap())
        };
        assert_ne!(desired(80), desired(443));
    }
}
