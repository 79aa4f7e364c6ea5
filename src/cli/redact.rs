//! Keeps passwords on the command line out of the errors that quote it.

use crate::model::is_secret_parameter;

/// `message` without any password that `words` hold in a URL or a setting such as `password=`.
///
/// The words need not be valid URLs: a malformed one is the likeliest to be quoted.
pub(super) fn hide_passwords(message: &str, words: impl IntoIterator<Item = String>) -> String {
    let mut message = message.to_owned();
    for word in words {
        if let Some(password) = before_host(&word) {
            message = message.replace(&format!(":{password}@"), ":***@");
        }
        for password in as_settings(&word) {
            message = message.replace(&format!("={password}"), "=***");
        }
    }
    message
}

fn before_host(word: &str) -> Option<&str> {
    let (account, _) = word.rsplit_once('@')?;
    let account = account.split_once(":/").map_or(account, |(_, rest)| rest);
    Some(account.split_once(':')?.1)
}

/// All that follows each secret's name, since its value may hold any character.
fn as_settings(word: &str) -> impl Iterator<Item = &str> {
    word.match_indices('=').filter_map(|(at, _)| {
        let name = word[..at].rsplit(['?', '&', ' ', '/', '=']).next()?;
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
            ("pg://h/d?Password=secret", "pg://h/d?Password=***"),
            ("host=h password=secret", "host=h password=***"),
            ("s3://b?session_token=a&b=c", "s3://b?session_token=***"),
            ("postgres://u@h:5432/d", "postgres://u@h:5432/d"),
        ] {
            assert_eq!(hide_passwords(word, [word.to_owned()]), hidden);
        }
    }
}
