//! Tells the core what time it is, so that exceptions lapse with no write by anyone.

use std::time::{Duration, SystemTime};

use exportgate_core::Time;

use super::Live;

/// To look often costs less than to follow every guardrail, and survives a clock that is set.
const TICK: Duration = Duration::from_millis(250);

/// The system's clock, or one that stands still at the time that `--now` gives.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clock(pub Option<Time>);

impl Clock {
    pub(crate) fn now(self) -> Time {
        self.0.unwrap_or_else(|| SystemTime::now().into())
    }
}

impl Live {
    /// Lets the exceptions lapse whose time has come, and tells all listeners of that.
    pub(crate) fn keep_time(&self) {
        let now = self.0.clock.now();
        if self.state().cluster.has_lapse_by(now) {
            self.update(|state| state.cluster.set_time(now));
            tracing::info!(%now, "an exception to a guardrail has lapsed");
        }
    }
}

pub(super) async fn tick(live: Live) {
    loop {
        tokio::time::sleep(TICK).await;
        live.keep_time();
    }
}
