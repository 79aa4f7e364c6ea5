//! Taking known secrets out of text that others wrote, such as a server's error.

use std::sync::{Arc, Mutex};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Secret;
use super::in_text::{password_before_host, secret_settings};
use crate::model::{Error, lock};

/// Passwords that were rotated out longer ago are forgotten.
const MOST_SECRETS: usize = 64;
/// A shorter start of a secret gives nothing away, and may be any word's end.
const SHORTEST_START: usize = 4;

/// Replaces secrets by `***`. Clones know the same secrets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scrubber(Arc<Mutex<Vec<Known>>>);

/// A secret, and the text that must stand before and after it.
type Known = (&'static str, Secret, &'static str);

impl Scrubber {
    /// For a command line, whose words are quoted back whole. Their secrets are hidden only where they stand as
    /// typed, since `***` in place of a common word would give that password away.
    pub fn of_words(words: impl IntoIterator<Item = String>) -> Self {
        let mut known = Vec::new();
        for word in words {
            known.extend(password_before_host(&word).map(|it| (":", it.into(), "@")));
            let settings = secret_settings(&word, &['?', '&', ';', ' ', '/', '=']);
            known.extend(settings.map(|it| ("=", it.into(), "")));
        }
        Self(Arc::new(known.into()))
    }

    /// Has this hidden wherever it stands.
    pub fn add(&self, secret: &str) {
        let mut known = lock(&self.0);
        known.retain(|(_, known, _)| known.expose() != secret);
        known.insert(0, ("", secret.into(), ""));
        known.truncate(MOST_SECRETS);
    }

    pub fn scrub(&self, text: &str) -> String {
        let known = lock(&self.0);
        let mut forms = Vec::from_iter(known.iter().flat_map(|(before, secret, after)| {
            spellings(secret.expose()).map(|spelling| (*before, spelling, *after))
        }));
        forms.retain(|(_, spelling, _)| !spelling.is_empty());
        // One secret may be part of another.
        forms.sort_by_key(|(_, spelling, _)| std::cmp::Reverse(spelling.len()));
        let mut text = text.to_owned();
        for (before, spelling, after) in &forms {
            text = text.replace(
                &format!("{before}{spelling}{after}"),
                &format!("{before}***{after}"),
            );
        }
        // Text that was shortened may end inside a secret.
        if let Some(kept) = text.strip_suffix('…') {
            let starts = forms.iter().flat_map(|(_, spelling, _)| {
                (spelling.char_indices().skip(SHORTEST_START)).map(|(at, _)| &spelling[..at])
            });
            if let Some(kept) = starts
                .filter_map(|it| kept.strip_suffix(it))
                .min_by_key(|it| it.len())
            {
                return format!("{kept}***…");
            }
        }
        text
    }

    pub fn scrub_error(&self, error: Error) -> Error {
        error.reworded(|message| self.scrub(message))
    }
}

/// As it is, as in a URL or a form, on one line, and in quotes.
/// SQL with `***` for each string that holds a password, such as a connection string.
pub(crate) fn without_secret_strings(sql: &str) -> String {
    // A doubled quote is part of its string.
    let sql = sql.replace("''", "\0");
    let parts = sql.split('\'').enumerate().map(|(at, part)| {
        let tight = Vec::from_iter(part.split('=').map(str::trim)).join("=");
        let is_secret = at % 2 == 1 && Scrubber::of_words([tight.clone()]).scrub(&tight) != tight;
        if is_secret { "***" } else { part }
    });
    Vec::from_iter(parts).join("'").replace('\0', "''")
}

fn spellings(secret: &str) -> [String; 6] {
    let quoted = format!("{secret:?}");
    [
        secret.to_owned(),
        percent_decode_str(secret).decode_utf8_lossy().into_owned(),
        utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string(),
        url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        Vec::from_iter(secret.split_whitespace()).join(" "),
        quoted[1..quoted.len() - 1].to_owned(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::secrets_in;
    use crate::text::shorten;

    #[test]
    fn sql_keeps_all_but_its_connection_strings() {
        for secret in [
            "host=a password = x",
            "password=''x y''",
            "pg://a:x@b/c",
            "Uid=a;Pwd=x",
        ] {
            let sql =
                |string| format!("select '', 'it''s' from dblink('{string}') where token = 1");
            assert_eq!(without_secret_strings(&sql(secret)), sql("***"));
        }
    }

    #[test]
    fn a_secret_is_hidden_however_a_driver_spells_it() {
        for (name, value, said) in [
            ("password", "p@ss w", "p@ss w"),
            ("password", "p@ss w", "p%40ss%20w"),
            ("password", "p@ss w", "p%40ss+w"),
            ("private_key", "BEGIN\nabc\n", "BEGIN abc"),
            ("uri", "postgresql://me:p%40ss@db/shop", "p@ss"),
            ("uri", "me:hunter2@account/db", "hunter2"),
            ("uri", "host=db password=hunter2 port=1", "hunter2"),
            ("uri", "Server=db;PWD=hunter2;", "hunter2"),
            ("uri", "grpc://db?token=hunter2&x=1", "hunter2"),
        ] {
            let scrubber = Scrubber::default();
            (secrets_in(name, value).iter()).for_each(|secret| scrubber.add(secret));
            assert_eq!(scrubber.scrub(&format!("no {said}!")), "no ***!");
        }
    }

    #[test]
    fn a_message_that_was_cut_inside_a_secret_shows_none_of_it() {
        let scrubber = Scrubber::default();
        scrubber.add("hunter2-hunter3");
        for limit in 10..18 {
            assert_eq!(
                scrubber.scrub(&shorten("no hunter2-hunter3", limit)),
                "no ***…"
            );
        }
        assert_eq!(scrubber.scrub("a long h…"), "a long h…");
    }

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
            assert_eq!(Scrubber::of_words([word.to_owned()]).scrub(word), hidden);
        }
    }

    #[test]
    fn a_password_of_any_characters_is_hidden_also_in_quotes() {
        crate::properties::check_texts(&["p@:/#$?x", "a\"b\\c"], |middle| {
            let word = format!("postgres://ann:hunter2{middle}hunter2@db/shop");
            let message = Scrubber::of_words([word.clone()]).scrub(&format!("{word} or {word:?}"));
            assert!(!message.contains("hunter2"), "{message}");
        });
    }
}
