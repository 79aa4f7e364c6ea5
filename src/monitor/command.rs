//! The shell commands that alerts and pages suggest.

use std::path::Path;

use super::{Breach, Figures, breaches};
use crate::config::Pair;
use crate::text::shell_word;

/// The command that compares a pair once, and shows the rows behind `figures`.
pub(crate) fn check_command(pair: &Pair, figures: Option<&Figures>, config_path: &Path) -> String {
    let mut options = String::new();
    if let Some(figures) = figures {
        let breaches = breaches(pair, figures);
        let in_window =
            |it: &Breach| matches!(it, Breach::Difference { in_window, .. } if *in_window);
        // Without full figures, those of the window hold rows that have aged out of it.
        if figures.full.is_some() && !breaches.is_empty() && breaches.iter().all(in_window) {
            options.push_str(" --window");
        }
        // `check` has no memory, and would first watch the young rows for all of `min_age`.
        if pair.comparison.options.min_age.is_some()
            && pair.comparison.options.update_column.is_some()
        {
            options.push_str(" --min-age 0s");
        }
    }
    let path = shell_word(&config_path.to_string_lossy());
    let name = shell_word(&pair.name);
    format!("rowdrift check -c {path}{options} {name}")
}
