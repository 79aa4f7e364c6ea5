//! The progress bar on stderr.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::cli::stdout::Stdout;
use crate::cli::text;
use crate::diff::Progress;

/// A run that ends sooner than this shows no bar at all.
const PATIENCE: Duration = Duration::from_millis(300);
const WITH_TOTAL: &str = "{spinner} {bar:24.cyan/dim} {percent:>3}%  {wide_msg} {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {wide_msg} {elapsed}";

/// Shown only if stderr is a terminal, and cleared when dropped.
pub(super) struct Bar {
    bar: ProgressBar,
    progress: Progress,
}

impl Bar {
    pub(super) fn new(progress: Progress, wanted: bool) -> Self {
        let target = if wanted {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        let bar = ProgressBar::with_draw_target(None, target).with_style(style(""));
        Self { bar, progress }
    }

    pub(super) fn stdout(&self) -> Stdout {
        Stdout::beside(self.bar.clone())
    }

    pub(super) fn update(&self) {
        if self.bar.is_hidden() || self.bar.elapsed() < PATIENCE {
            return;
        }
        let compared = self.progress.rows_compared();
        // The total is the engines' estimate, and of no use once it is passed.
        match (self.progress.rows_expected()).filter(|total| *total >= compared.max(1)) {
            Some(total) => {
                self.bar.set_style(style(WITH_TOTAL));
                self.bar.set_length(total);
            }
            None => self.bar.set_style(style(WITHOUT_TOTAL)),
        }
        self.bar.set_position(compared);
        self.bar.set_message(format!(
            "{} compared, {}",
            text::counted(compared, "row", "rows"),
            text::counted(self.progress.differences(), "differs", "differ"),
        ));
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
