//! Keeps passwords on the command line out of the errors and logs that quote it.

use crate::model::is_secret_parameter;
use crate::secret::password_before_host;

/// `message` without any password that this process's arguments hold.
pub(super) fn hide_own_passwords(message: &str) -> String {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    hide_passwords(message, words)
}

/// `message` without any password that `words` hold in a URL or a setting such as `password=`.
///
/// The words need not be valid URLs: a malformed one is the likeliest to be quoted.
fn hide_passwords(message: &str, words: impl IntoIterator<Item = String>) -> String {
    let mut message = message.to_owned();
    // Names are quoted with their `"` and `\` escaped.
    let spellings = |word: String| {
        let quoted = format!("{word:?}");
        [quoted[1..quoted.len() - 1].to_owned(), word]
    };
    for word in words.into_iter().flat_map(spellings) {
        if let Some(password) = password_before_host(&word) {
            message = message.replace(&format!(":{password}@"), ":***@");
        }
        for password in as_settings(&word) {
            message = message.replace(&format!("={password}"), "=***");
        }
    }
    message
}

/// All that follows each secret's name, since its value may hold any character.
fn as_settings(word: &str) -> impl Iterator<Item = &str> {
    word.match_indices('=').filter_map(|(at, _)| {
        let name = word[..at].rsplit(['?', '&', ';', ' ', '/', '=']).next()?;
        Some(&word[at + 1..]).filter(|secret| is_secret_parameter(name) && !secret.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_hidden_however_the_url_is_mangled() {
        for (word, hidden) in [
            ("postgres://u:secret@h/d", "postgres://u:***@h/d"),
            ("mysql://u:s@e/c#r:et@h", "mysql://u:***@h"),
            ("--db=postgres:/u:secret@h", "--db=postgres:/u:***@h"),
            ("u:secret@h/d", "u:***@h/d"),
            ("u:se:/cret@h/d", "u:***@h/d"),
            ("pg://h/d?Password=secret", "pg://h/d?Password=***"),
            ("sc://h/;jwt=secret", "sc://h/;jwt=***"),
            ("host=h password=secret", "host=h password=***"),
            ("s3://b?session_token=a&b=c", "s3://b?session_token=***"),
            (
                "sc://h/;use_ssl=true;token=a",
                "sc://h/;use_ssl=true;token=***",
            ),
            ("postgres://u@h:5432/d", "postgres://u@h:5432/d"),
        ] {
            assert_eq!(hide_passwords(word, [word.to_owned()]), hidden);
        }
    }

    #[test]
    fn a_password_of_any_characters_is_hidden_also_in_quotes() {
        crate::fuzz::texts(&["p@:/#$?x", "a\"b\\c"], |middle| {
            let word = format!("postgres://ann:hunter2{middle}hunter2@db/shop");
            let message = hide_passwords(&format!("{word} or {word:?}"), [word]);
            assert!(!message.contains("hunter2"), "{message}");
        });
    }
}
