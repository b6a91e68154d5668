//! Leader election by a Lease, by the same protocol as Kubernetes's own controllers.
//!
//! No clock is compared with another's: a Lease has run out when it has been seen unchanged for its
//! duration. The holder stops after two thirds of that without a renewal.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::live::cause;

const NAME: &str = "exportgate-controller";

#[derive(Debug)]
pub(super) struct Election {
    leases: Api<Lease>,
    identity: String,
    seconds: u16,
    /// The Lease as it was last seen, and since when it has been so.
    seen: Option<(LeaseSpec, Instant)>,
    /// When the last successful claim was sent.
    claimed: Instant,
}

impl Election {
    pub(super) fn new(leases: Api<Lease>, identity: String, seconds: u16) -> Self {
        Self { leases, identity, seconds, seen: None, claimed: Instant::now() }
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    /// Waits until this process holds the Lease.
    pub(super) async fn win(&mut self) {
        let mut leader = None;
        loop {
            let claim = timeout(self.duration() / 2, self.claim()).await;
            match claim.context("the API server did not answer").flatten() {
                Ok(None) => return,
                Ok(other) if other != leader => {
                    info!(leader = other, "standing by");
                    leader = other;
                }
                Ok(_) => {}
                Err(error) => warn!(lease = NAME, cause = cause(&error), "cannot claim the Lease"),
            }
            sleep(self.duration() / 7).await;
        }
    }

    /// Renews the Lease, and ends when another may be about to take it.
    pub(super) async fn hold(&mut self) {
        loop {
            let deadline = self.claimed + self.duration() * 2 / 3;
            let renewal = async {
                sleep(self.duration() / 7).await;
                self.claim().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(None)) => {}
                Ok(Err(error)) => {
                    warn!(lease = NAME, cause = cause(&error), "cannot renew the Lease");
                }
                Ok(Ok(Some(_))) | Err(_) => return,
            }
        }
    }

    /// Takes or renews the Lease, or else tells who holds it.
    async fn claim(&mut self) -> Result<Option<String>> {
        let sent = Instant::now();
        let found = self.leases.get_opt(NAME).await?;
        let spec = found.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        self.seen.take_if(|(seen, _)| *seen != spec);
        let (_, since) = self.seen.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let lasts =
            Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
        let holder = spec.holder_identity.filter(|holder| !holder.is_empty());
        let is_ours = holder.as_ref() == Some(&self.identity);
        if holder.is_some() && !is_ours && since.elapsed() < lasts {
            return Ok(holder);
        }

        let now = Some(MicroTime(Timestamp::now()));
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.seconds.into()),
            acquire_time: if is_ours { spec.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(
                spec.lease_transitions.map_or(0, |count| count.saturating_add((!is_ours).into())),
            ),
            ..LeaseSpec::default()
        });
        // Either fails if another process has written since the Lease was read.
        let params = PostParams::default();
        if let Some(Lease { metadata, .. }) = found {
            self.leases.replace(NAME, &params, &Lease { metadata, spec }).await?;
        } else {
            let metadata = ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
            self.leases.create(&params, &Lease { metadata, spec }).await?;
        }
        self.claimed = sent;
        Ok(None)
    }

    /// Lets the next process take over at once, if this one holds the Lease.
    pub(super) async fn resign(&self) {
        let release = async {
            let mut lease = self.leases.get(NAME).await?;
            let holder = lease.spec.as_mut().map(|spec| &mut spec.holder_identity);
            if holder.and_then(|holder| holder.take_if(|it| *it == self.identity)).is_some() {
                self.leases.replace(NAME, &PostParams::default(), &lease).await?;
            }
            anyhow::Ok(())
        };
        let released = timeout(self.duration() / 3, release).await;
        if let Err(error) = released.context("the API server did not answer").flatten() {
            warn!(lease = NAME, cause = cause(&error), "cannot give the Lease up");
        }
    }
}
