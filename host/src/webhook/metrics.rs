//! What `/metrics` tells. No label takes its value from a request, so their number is bounded.

use std::collections::BTreeSet;
use std::time::Duration;

use exportgate_core::kinds::{KindInfo, Reviewed};
use exportgate_core::{AdmissionResponse, Code, Operation, Review};
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::daemon::metrics::Exposition;

type Counters<Value, const LABELS: usize = 1> = Family<[(&'static str, Value); LABELS], Counter>;

/// Why a review got no verdict.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    Busy,
    Deadline,
    Engine,
    Lookup,
    NotReady,
}

impl Cause {
    const ALL: [Self; 5] = [Self::Busy, Self::Deadline, Self::Engine, Self::Lookup, Self::NotReady];

    fn label(self) -> [(&'static str, &'static str); 1] {
        let name = match self {
            Self::Busy => "busy",
            Self::Deadline => "deadline",
            Self::Engine => "engine",
            Self::Lookup => "lookup",
            Self::NotReady => "not-ready",
        };
        [("cause", name)]
    }
}

#[derive(Debug)]
pub(super) struct Metrics {
    exposition: Exposition,
    reviews: Counters<&'static str, 3>,
    durations: Histogram,
    refusals: Counters<String>,
    codes: BTreeSet<String>,
    failures: Counters<&'static str>,
    lookups: Counters<&'static str>,
    bad_requests: Counters<u16>,
    reloads: Counters<&'static str>,
    closed: Counter,
    ready: Gauge,
    confirmations: Counters<&'static str>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("exportgate_webhook");
        macro_rules! metric {
            ($name:literal, $help:literal) => {
                metric!($name, $help, Family::default())
            };
            ($name:literal, $help:literal, $new:expr) => {{
                let metric = $new;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let causes = AdmissionResponse::CAUSES.iter().map(ToString::to_string);
        let codes = Code::ALL.iter().map(ToString::to_string).chain(causes);
        let buckets = exponential_buckets(0.000_025, 4.0, 10);
        let metrics = Self {
            refusals: metric!("refusals", "Writes that were or would be refused"),
            codes: codes.collect(),
            reviews: metric!("reviews", "Reviews that were answered"),
            durations: metric!(
                "review_duration_seconds",
                "From a review to its response",
                Histogram::new(buckets)
            ),
            failures: metric!("failures", "Reviews that got no verdict"),
            lookups: metric!("lookups", "Cache misses for which the API server was asked"),
            bad_requests: metric!("bad_requests", "Requests that were no review"),
            reloads: metric!("certificate_reloads", "Changes to the certificate's files"),
            closed: metric!(
                "closed_connections",
                "Connections that were closed to make room",
                Counter::default()
            ),
            confirmations: metric!("confirmations", "Lists that checked the cached guardrails"),
            ready: metric!("ready", "Whether `/readyz` succeeds", Gauge::default()),
            exposition: Exposition::new(registry),
        };
        // An alert sees no increase in a series that begins at 1.
        for cause in Cause::ALL {
            metrics.failures.get_or_create(&cause.label()).inc_by(0);
        }
        metrics.confirmations.get_or_create(&[("result", "failed")]).inc_by(0);
        metrics
    }

    pub(super) fn count_review(
        &self,
        review: &Review,
        response: &AdmissionResponse,
        time: Duration,
    ) {
        let verdict = response.verdict();
        let mut reviewed = KindInfo::all().filter(|kind| kind.review != Reviewed::Never);
        let kind =
            reviewed.find(|kind| kind.name == review.kind()).map_or("other", |kind| kind.name);
        let operation = match review.operation() {
            Operation::Create => "CREATE",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
            Operation::Connect => "CONNECT",
        };
        self.reviews
            .get_or_create(&[("kind", kind), ("operation", operation), ("verdict", verdict)])
            .inc();
        self.durations.observe(time.as_secs_f64());
        if matches!(verdict, "refused" | "would-refuse") {
            let codes = response.audit_annotations.get("codes").map_or("", String::as_str);
            for code in codes.split(',').filter_map(|code| self.codes.get(code)) {
                self.refusals.get_or_create(&[("code", code.clone())]).inc();
            }
        }
    }

    pub(super) fn count_failure(&self, cause: Cause) {
        self.failures.get_or_create(&cause.label()).inc();
    }

    pub(super) fn count_lookup(&self, has_found: bool) {
        self.lookups.get_or_create(&[("result", if has_found { "found" } else { "absent" })]).inc();
    }

    pub(super) fn count_closed(&self) {
        self.closed.inc();
    }

    pub(super) fn count_confirmation(&self, result: &'static str) {
        self.confirmations.get_or_create(&[("result", result)]).inc();
    }

    pub(super) fn count_bad_request(&self, status: StatusCode) {
        self.bad_requests.get_or_create(&[("status", status.as_u16())]).inc();
    }

    pub(super) fn count_reload(&self, result: &'static str) {
        self.reloads.get_or_create(&[("result", result)]).inc();
    }

    pub(super) fn report(&self, is_ready: bool, watch_failures: Vec<(String, u64)>) -> String {
        self.ready.set(is_ready.into());
        self.exposition.text(watch_failures)
    }
}
