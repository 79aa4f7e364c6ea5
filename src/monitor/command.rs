//! The shell commands that alerts and pages suggest.

use std::path::Path;

use super::{Breach, Figures, breaches};
use crate::config::Pair;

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

pub(super) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    if text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_in_a_shell() {
        assert_eq!(shell_word("/etc/rowdrift.yaml"), "/etc/rowdrift.yaml");
        assert_eq!(shell_word("/it's $(here)"), r"'/it'\''s $(here)'");
    }
}
