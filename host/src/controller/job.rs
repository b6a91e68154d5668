//! Makes a task's writes in their order, and tells of them in the log, the metrics and Events.

use std::sync::Arc;

use exportgate_core::printable;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ObjectMeta, PostParams};
use tracing::{debug, info, warn};

use super::Controller;
use super::queue::{JobResult, Task};
use super::write::{self, TIMEOUT, Write};
use crate::live::{self, Checks};

/// The API server's limit on an Event's note, in bytes.
const MAX_NOTE: usize = 1024;

pub(super) struct Job {
    pub task: Task,
    pub writes: Vec<Write>,
    /// What must be current before the first write that widens.
    pub checks: Checks,
    /// The Service that Events are about.
    pub service: Option<ObjectReference>,
    /// Whether its owner has been told of a failure already.
    pub is_retry: bool,
}

impl Job {
    pub(super) async fn run(mut self, controller: Arc<Controller>) -> (Task, JobResult) {
        let mut result = JobResult::default();
        let (mut event, mut checks) = (Vec::new(), Some(std::mem::take(&mut self.checks)));
        for write in &self.writes {
            let count =
                |result| controller.metrics.count_write(&write.kind, write.action(), result);
            if controller.is_dry_run {
                info!("would {}", write.summary);
                count("dry-run");
                result.idle.push(write.fingerprint());
                continue;
            }
            if let Some(checks) = checks.take_if(|_| write.widens)
                && let Err(unconfirmed) = checks.all().await
            {
                debug!(cause = unconfirmed.error, "too early to {}", write.summary);
                count("unconfirmed");
                result.unconfirmed = Some(unconfirmed);
                break;
            }
            match write.send().await {
                Ok(has_changed) => {
                    info!("{}", write.summary);
                    count("ok");
                    let list = if has_changed { &mut result.made } else { &mut result.idle };
                    list.push(write.fingerprint());
                    result.intent = result.intent.or(write.intent().filter(|_| has_changed));
                    event.extend(&write.event);
                }
                Err(error) => {
                    let cause = printable(&live::cause(&error)).into_owned();
                    // A conflict that lasts is no race, but an object in the way.
                    if write::is_outdated(write, &error) && !self.is_retry {
                        debug!(cause, "too late to {}", write.summary);
                        count("conflict");
                    } else {
                        warn!(cause, "cannot {}", write.summary);
                        count("error");
                        result.error =
                            Some(format!("cannot {} a {}: {cause}", write.action(), write.kind));
                    }
                    result.failed = Some(write.fingerprint());
                    break;
                }
            }
        }

        // One Event tells all, under the weightiest of the outcomes.
        event.sort();
        if let Some((outcome, _)) = event.first() {
            let messages: Vec<_> = event.iter().map(|(_, message)| message.as_str()).collect();
            self.announce(&controller, "Normal", outcome.to_string(), messages.join("; ")).await;
        }
        if let Some(note) = result.error.clone().filter(|_| !self.is_retry) {
            self.announce(&controller, "Warning", "WriteFailed".to_owned(), note).await;
        }
        (self.task, result)
    }

    /// An Event that is lost is not worth a retry. kube's recorder is not used, since it keeps
    /// every Event for minutes and goes through them all for each new one.
    async fn announce(
        &self,
        controller: &Controller,
        r#type: &str,
        reason: String,
        mut note: String,
    ) {
        let Some(service) = &self.service else { return };
        note.truncate(note.floor_char_boundary(MAX_NOTE));
        let now = Timestamp::now();
        let name = service.name.as_ref().map(|name| format!("{name}.{:x}", now.as_nanosecond()));
        let event = Event {
            metadata: ObjectMeta { name, ..ObjectMeta::default() },
            type_: Some(r#type.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(reason),
            note: Some(note),
            regarding: Some(service.clone()),
            event_time: Some(MicroTime(now)),
            reporting_controller: Some("exportgate.io/controller".to_owned()),
            reporting_instance: Some(controller.identity.clone()),
            ..Event::default()
        };
        let namespace = service.namespace.as_deref().unwrap_or_default();
        let events = Api::namespaced(controller.client.clone(), namespace);
        let created =
            tokio::time::timeout(TIMEOUT, events.create(&PostParams::default(), &event)).await;
        let error = created.map_err(anyhow::Error::from).and_then(|it| Ok(it?)).err();
        controller.metrics.count_write(
            "Event",
            "create",
            if error.is_some() { "error" } else { "ok" },
        );
        if let Some(error) = error {
            warn!(namespace, cause = live::cause(&error), "cannot create an Event");
        }
    }
}
