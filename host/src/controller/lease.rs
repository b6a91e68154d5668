//! Leader election by a Lease, by the same protocol as Kubernetes's own controllers.
//!
//! No clock is compared with another's: a Lease has run out when it has been seen unchanged for its
//! duration. The holder stops well before that if it cannot renew.
//!
//! A Lease that is missing, or was emptied by hand, says nothing of its last holder, who may still
//! lead. Whoever takes such a Lease keeps it until that holder must have stopped, and only then leads.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ApiResource, ObjectMeta, PostParams};
use kube::{Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::live::{self, Live, Stored, cause};

const NAME: &str = "exportgate-controller";
/// The annotation in which a leader leaves its successor the default of a MeshConfig that may be
/// unreadable by then.
const DEFAULT_EXPORT_TO: &str = "exportgate.io/default-service-export-to";
/// However long its Lease lasts, a leader stops after so long without a renewal.
const LONGEST_LEAD: Duration = Duration::from_secs(10);
/// The duration of a Lease that its leader has given up, as in Kubernetes's own controllers.
const RELEASED_SECONDS: u32 = 1;

/// Its times are never read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    holder_identity: String,
    lease_duration_seconds: u32,
    acquire_time: Value,
    renew_time: Value,
    lease_transitions: i32,
}

pub(super) struct Election {
    live: Live,
    leases: Api<Stored>,
    identity: String,
    seconds: u16,
    /// The Lease as it was last seen, and since when it has been so.
    seen: Option<(Spec, Instant)>,
    /// When the last successful claim was sent.
    claimed: Instant,
    /// From when on no earlier holder can still be leading.
    leads_from: Instant,
}

impl Election {
    pub(super) fn new(
        live: Live,
        client: &Client,
        namespace: &str,
        identity: String,
        seconds: u16,
    ) -> Self {
        let leases = live::api(client.clone(), &ApiResource::erase::<Lease>(&()), Some(namespace));
        let now = Instant::now();
        Self { live, leases, identity, seconds, seen: None, claimed: now, leads_from: now }
    }

    /// How long a leader goes on after its last renewal.
    fn lead(&self) -> Duration {
        LONGEST_LEAD.min(Duration::from_secs(self.seconds.into()) * 2 / 3)
    }

    fn interval(&self) -> Duration {
        self.lead() / 5
    }

    /// Waits until this process holds the Lease, and may lead.
    pub(super) async fn win(&mut self) {
        let mut leader = None;
        loop {
            let claim = timeout(self.lead(), self.claim(false)).await;
            match claim.context("the API server did not answer").flatten() {
                Ok(None) if self.leads_from <= self.claimed => return,
                Ok(other) if other.is_some() && other != leader => {
                    info!(leader = other, "standing by");
                    leader = other;
                }
                Ok(_) => {}
                Err(error) => warn!(lease = NAME, cause = cause(&error), "cannot claim the Lease"),
            }
            sleep(self.interval()).await;
        }
    }

    /// Renews the Lease, and ends when another may be about to take it.
    pub(super) async fn hold(&mut self) {
        loop {
            let deadline = self.claimed + self.lead();
            let renewal = async {
                sleep(self.interval()).await;
                self.claim(true).await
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
    async fn claim(&mut self, is_leading: bool) -> Result<Option<String>> {
        let sent = Instant::now();
        let found = self.leases.get_opt(NAME).await?;
        let left_behind = found.as_ref().and_then(|it| it.annotations().get(DEFAULT_EXPORT_TO));
        if let Some(entries) = left_behind.filter(|_| !is_leading) {
            self.live.recall_default_export_to(entries);
        }
        let spec: Spec = found.as_ref().and_then(|lease| lease.field("spec")).unwrap_or_default();
        self.seen.take_if(|(seen, _)| *seen != spec);
        let (_, since) = *self.seen.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let lasts = Duration::from_secs(spec.lease_duration_seconds.into()).max(self.lead());
        let (is_ours, is_free) =
            (spec.holder_identity == self.identity, spec.holder_identity.is_empty());
        if !is_free && !is_ours && since.elapsed() < lasts {
            return Ok(Some(spec.holder_identity));
        }
        if is_free && !is_leading && spec.lease_duration_seconds != RELEASED_SECONDS {
            // The write below has ended by then, or has timed out.
            self.leads_from = sent + self.lead() * 2;
        }

        let now = json!(MicroTime(Timestamp::now()));
        let claim = Spec {
            holder_identity: self.identity.clone(),
            lease_duration_seconds: self.seconds.into(),
            acquire_time: if is_ours { spec.acquire_time } else { now.clone() },
            renew_time: now,
            lease_transitions: spec
                .lease_transitions
                .saturating_add((!is_ours && found.is_some()).into()),
        };
        self.write(found, &claim).await?;
        self.leads_from = self.leads_from.min(Instant::now() + self.lead());
        self.claimed = sent;
        Ok(None)
    }

    /// It fails if another process has written since `found` was read.
    async fn write(&self, found: Option<Stored>, spec: &Spec) -> Result<()> {
        let (params, exists) = (PostParams::default(), found.is_some());
        let named = || ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
        let mut metadata = found.map_or_else(named, |lease| lease.metadata);
        let default = self.live.last_default_export_to();
        metadata
            .annotations
            .get_or_insert_default()
            .extend(default.map(|it| (DEFAULT_EXPORT_TO.to_owned(), it)));
        let lease = Stored::new(
            &json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
        )?;
        if exists {
            self.leases.replace(NAME, &params, &lease).await?;
        } else {
            self.leases.create(&params, &lease).await?;
        }
        Ok(())
    }

    /// Lets the next process take over at once, if this one holds the Lease and may lead.
    pub(super) async fn resign(&self) {
        let release = async {
            let Some(lease) = self.leases.get_opt(NAME).await? else { return Ok(()) };
            let spec: Spec = lease.field("spec").unwrap_or_default();
            if spec.holder_identity != self.identity || self.leads_from > self.claimed {
                return Ok(());
            }
            let released = Spec {
                holder_identity: String::new(),
                lease_duration_seconds: RELEASED_SECONDS,
                ..spec
            };
            self.write(Some(lease), &released).await
        };
        let released = timeout(self.lead() / 2, release).await;
        if let Err(error) = released.context("the API server did not answer").flatten() {
            warn!(lease = NAME, cause = cause(&error), "cannot give the Lease up");
        }
    }
}
