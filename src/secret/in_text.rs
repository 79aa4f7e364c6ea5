//! Where secrets hide in URLs and connection strings, which may be malformed.

/// Whether the value of a URL's parameter of this name may be a secret.
pub(crate) fn is_secret_parameter(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    let words = [
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "cookie",
        "signature",
        "x_auth",
        "private_key",
        "secret",
        "token",
        "credential",
        "authorization",
    ];
    ["sig", "pwd", "jwt"].contains(&name.as_str())
        || name.ends_with("_key")
        || words.iter().any(|word| name.contains(word))
}

/// All that follows each secret's name, since its value may hold any character. One of `signs` may come before a name.
pub(super) fn secret_settings<'a>(
    text: &'a str,
    signs: &'a [char],
) -> impl Iterator<Item = &'a str> {
    text.match_indices('=').filter_map(move |(at, _)| {
        let name = text[..at].rsplit(signs).next()?;
        (!name.contains('=') && is_secret_parameter(name)).then(|| &text[at + 1..])
    })
}

/// As in `host/shop;password=x`, where the secret would be shown as part of the database's name.
pub(crate) fn holds_secret_setting(place: &str) -> bool {
    const SIGNS: [char; 6] = [';', '&', '?', '#', ',', ' '];
    (place.split_once(SIGNS))
        .is_some_and(|(_, rest)| secret_settings(rest, &SIGNS).next().is_some())
}

/// The whole value of a secret parameter; of any other, what a URL or connection string in it holds of secrets.
/// The rest of an `adbc://` URL names its ledger, so this must go on finding the same.
pub(crate) fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    const SIGNS: [char; 4] = ['?', '&', ';', ' '];
    if is_secret_parameter(name) {
        return vec![value];
    }
    let settings = secret_settings(value, &SIGNS).filter_map(|rest| rest.split(SIGNS).next());
    let account = value.rsplit_once('@').map(|(account, _)| account);
    let account = account.map(|it| it.split_once("://").map_or(it, |(_, rest)| rest));
    let password = account.and_then(|account| Some(account.split_once(':')?.1));
    settings.chain(password).collect()
}

/// The text before and after each `?` that has a `name=` after it. A name is letters, digits and `signs`.
fn query_starts<'a>(text: &'a str, signs: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let splits = text
        .match_indices('?')
        .map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.filter(move |(_, query)| {
        let name = query.split_once('=').map_or("", |(name, _)| name);
        !name.is_empty() && (name.chars()).all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
    })
}

/// Splits a URL at the first `?name=` that is not inside a password.
pub(crate) fn split_query(url: &str, has_account: bool) -> (&str, &str) {
    let is_after_account = |(front, query): &(&str, &str)| {
        let mut parameters = query.split('&').filter_map(|pair| pair.split_once('='));
        !query.contains('@')
            || parameters.any(|(name, _)| name == "user" || is_secret_parameter(name))
            || front.contains('@') && front.contains('/')
    };
    let found = query_starts(url, "_-.").find(|split| !has_account || is_after_account(split));
    found.unwrap_or((url, ""))
}

/// Splits a path or glob from its parameters. Any other `?` in it is a wildcard.
pub(crate) fn split_parameters(glob: &str) -> (&str, &str) {
    query_starts(glob, "_-").next().unwrap_or((glob, ""))
}

/// What stands between `user:` and `@host`. The text may lack a scheme, or be a malformed URL.
pub(super) fn password_before_host(text: &str) -> Option<&str> {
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
