//! Passwords that are kept in files, or were typed in the wrong place.

use std::path::Path;

use secrecy::SecretString;

use crate::model::{Error, ErrorKind, Result};

/// The file's text, without the line break that editors put at its end.
pub(crate) async fn read_password(path: &Path) -> Result<SecretString> {
    match tokio::fs::read_to_string(path).await {
        Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).into()),
        Err(error) => Err(Error::new(
            ErrorKind::Io,
            format!("cannot read the password file {}: {error}", path.display()),
        )),
    }
}

/// What stands between `user:` and `@host`. The text may lack a scheme, or be a malformed URL.
pub(crate) fn password_before_host(text: &str) -> Option<&str> {
    let (account, _) = text.rsplit_once('@')?;
    match account.split_once(':')? {
        (_scheme, rest) if rest.starts_with('/') => Some(rest.split_once(':')?.1),
        (_user, password) => Some(password),
    }
}

/// Whether text that should be a table's name has the form of an address with a password.
pub(crate) fn is_connection_string(text: &str) -> bool {
    let has_scheme = (text.split_once(':')).is_some_and(|(_, rest)| rest.starts_with('/'));
    let host = (text.rsplit_once('@')).and_then(|(_, place)| Some(place.split_once('/')?.0));
    let user = text.split(':').next().unwrap_or_default();
    let is_address = has_scheme || (is_word(user) && host.is_some_and(is_word));
    let has_account = is_address && password_before_host(text).is_some();
    let has_setting = (text.split([' ', ';', '?', '&']).skip(1))
        .any(|setting| setting.to_ascii_lowercase().starts_with("password="));
    has_account || has_setting
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.:".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_table_names_are_not_taken_for_connection_strings() {
        for address in [
            "postgres://ann:a@b.c@db",
            "mysql:/ann:secret@db/shop",
            "ann:secret@db:5432/shop",
            "host=db Password=secret",
            "jdbc:postgresql://db/shop?password=secret",
        ] {
            assert!(is_connection_string(address), "{address}");
        }
        for table in [
            "shop.orders@2024-01-01T10:00:00",
            "shop.orders@release/2",
            "export-12:00@utc.csv",
            "abfss://lake@account/orders",
            "password=set/*.parquet",
        ] {
            assert!(!is_connection_string(table), "{table}");
        }
    }
}
