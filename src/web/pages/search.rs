//! The words by which the overview is filtered.

use maud::{Markup, html};

use super::view::{View, query, with_query};
use crate::config::{Labels, Pair};
use crate::text::line;

/// Each word must be in the pair's name, tables or labels. But `label=value` must be a whole label, unless it ends in `*` or `=`.
pub(super) fn matches(search: &str, pair: &Pair) -> bool {
    let [source, target] = pair.comparison.sides();
    let names = format!("{} {source} {target}", pair.name).to_lowercase();
    let labels = Vec::from_iter(
        pair.labels
            .iter()
            .map(|(name, value)| format!("{name}={}", value.replace('"', "")).to_lowercase()),
    );
    words(&search.to_lowercase()).iter().all(|word| {
        let fits = |label: &String| match word.strip_suffix('*') {
            Some(start) => label.starts_with(start),
            None if word.ends_with('=') => label.starts_with(word),
            None if word.contains('=') => label == word,
            None => label.contains(word),
        };
        names.contains(word) || labels.iter().any(fits)
    })
}

/// Double quotes keep spaces in a word.
fn words(search: &str) -> Vec<String> {
    let mut is_quoted = false;
    let ends_word = |character: char| {
        is_quoted ^= character == '"';
        character.is_whitespace() && !is_quoted
    };
    search
        .split(ends_word)
        .map(|word| word.replace('"', ""))
        .collect()
}

/// Each leads to the pairs that have it.
pub(super) fn labels(labels: &Labels, view: &View) -> Markup {
    html! {
        @for (name, value) in labels {
            " " a.chip href=(link(name, value, view)) data-key=(name) { (name) "=" (line(value)) }
        }
    }
}

/// To the pairs that have this label.
pub(super) fn link(name: &str, value: &str, view: &View) -> String {
    let quote = if value.contains(char::is_whitespace) {
        "\""
    } else {
        ""
    };
    let search = format!("{name}={quote}{}{quote}", value.replace('"', ""));
    with_query(&view.root, &query([("q", &*search)]))
}
