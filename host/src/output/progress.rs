//! A line on a terminal's standard error that says what a long run is doing.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};

/// A run that ends sooner than this shows nothing.
const REQUEST_TIMEOUT: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub(crate) struct Progress(ProgressBar);

impl Default for Progress {
    fn default() -> Self {
        Self(ProgressBar::new_spinner())
    }
}

impl Progress {
    pub(crate) fn phase(&self, what: &'static str) {
        self.show(what, String::new());
    }

    pub(crate) fn step(&self, what: &'static str, done: usize, of: usize) {
        self.show(what, format!(" file {} of {of}", done + 1));
    }

    fn show(&self, what: &'static str, detail: String) {
        if self.0.is_hidden() {
            return;
        }
        let line = move |state: &ProgressState, out: &mut dyn Write| {
            if state.elapsed() > REQUEST_TIMEOUT {
                write!(out, "{what}{detail}… {:.1} s", state.elapsed().as_secs_f32())
                    .unwrap_or_default();
            }
        };
        if let Ok(style) = ProgressStyle::with_template("{line}") {
            self.0.set_style(style.with_key("line", line));
            self.0.enable_steady_tick(Duration::from_millis(100));
        }
    }

    pub(crate) fn clear(&self) {
        self.0.finish_and_clear();
    }
}
