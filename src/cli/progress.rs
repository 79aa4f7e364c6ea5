//! The progress bar on stderr.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::stdout::Stdout;

/// How often the bar is updated, and the longest that a row waits to be printed.
pub(super) const TICK: Duration = Duration::from_millis(200);
/// A run that ends sooner than this shows no bar at all.
const PATIENCE: Duration = Duration::from_millis(300);
const WITH_TOTAL: &str = "{spinner} {bar:24.cyan/dim} {percent:>3}%  {wide_msg} {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {wide_msg} {elapsed}";

/// Shown only if stderr is a terminal, and cleared when dropped.
pub(super) struct Bar {
    bar: ProgressBar,
}

impl Bar {
    pub(super) fn new(wanted: bool) -> Self {
        let target = if wanted {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        let bar = ProgressBar::with_draw_target(None, target).with_style(style(""));
        Self { bar }
    }

    pub(super) fn stdout(&self) -> Stdout {
        Stdout::beside(self.bar.clone())
    }

    pub(super) fn update(&self, done: u64, expected: Option<u64>, message: String) {
        if self.bar.is_hidden() || self.bar.elapsed() < PATIENCE {
            return;
        }
        // The total may be an estimate, and of no use once it is passed.
        match expected.filter(|total| *total >= done.max(1)) {
            Some(total) => {
                self.bar.set_style(style(WITH_TOTAL));
                self.bar.set_length(total);
            }
            None => self.bar.set_style(style(WITHOUT_TOTAL)),
        }
        self.bar.set_position(done);
        self.bar.set_message(message);
        self.bar.tick();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    style.progress_chars("━╸─")
}
