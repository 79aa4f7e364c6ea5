//! Keeps passwords on the command line out of the errors that quote it.

/// `message` without any password that `words` hold in a URL or a `password=` setting.
///
/// The words need not be valid URLs: a malformed one is the likeliest to be quoted.
pub(super) fn hide_passwords(message: &str, words: impl IntoIterator<Item = String>) -> String {
    let mut message = message.to_owned();
    for word in words {
        if let Some(password) = before_host(&word) {
            message = message.replace(&format!(":{password}@"), ":***@");
        }
        if let Some(password) = as_setting(&word) {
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

fn as_setting(word: &str) -> Option<&str> {
    const NAME: &str = "password=";
    let start = word.to_ascii_lowercase().find(NAME)? + NAME.len();
    Some(&word[start..]).filter(|password| !password.is_empty())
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
            ("postgres://u@h:5432/d", "postgres://u@h:5432/d"),
        ] {
            assert_eq!(hide_passwords(word, [word.to_owned()]), hidden);
        }
    }
}
