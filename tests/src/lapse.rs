//! Sees an exception lapse by the real clock, however slow the machine is.

use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail, ensure};
use exportgate_core::Time;

use crate::daemon::eventually;

/// `grant` gives an exception a date that is near, and nothing is written after that. `is_open` must
/// then hold before that date, and stop holding at it. If the machine is too slow to show the
/// exception in force, `grant` is called again with a later date.
pub fn sees_it_lapse<T>(
    mut grant: impl FnMut(Time) -> Result<T>,
    mut is_open: impl FnMut(&T) -> Result<bool>,
) -> Result<T> {
    for seconds in [6, 20, 60] {
        let until = SystemTime::now() + Duration::from_secs(seconds);
        let granted = grant(until.into())?;
        let mut was_open = false;
        while SystemTime::now() < until {
            let is_open = is_open(&granted)?;
            ensure!(is_open || !was_open || SystemTime::now() >= until, "it lapsed early");
            was_open |= is_open;
            thread::sleep(Duration::from_millis(100));
        }
        if was_open {
            eventually("the exception lapses", || {
                ensure!(!is_open(&granted)?, "it is still in force");
                Ok(())
            })?;
            return Ok(granted);
        }
    }
    bail!("the exception was never in force")
}
