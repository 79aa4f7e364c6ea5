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
        is_secret_parameter(name).then(|| &text[at + 1..])
    })
}

/// As in `host/shop;password=x`, where the secret would be shown as part of the database's name.
pub(crate) fn holds_secret_setting(place: &str) -> bool {
    const SIGNS: [char; 6] = [';', '&', '?', '#', ',', ' '];
    (place.split_once(SIGNS))
        .is_some_and(|(_, rest)| secret_settings(rest, &SIGNS).next().is_some())
}

/// The whole value of a secret parameter; of any other, what a URL or connection string in it holds of secrets.
pub(crate) fn secrets_in<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    const SIGNS: [char; 4] = ['?', '&', ';', ' '];
    if is_secret_parameter(name) {
        return vec![value];
    }
    let settings = secret_settings(value, &SIGNS).filter_map(|rest| rest.split(SIGNS).next());
    settings.chain(password_before_host(value)).collect()
}

/// Splits at the first `?name=` that is not inside a password. In a path, any other `?` is a wildcard.
pub(crate) fn split_query(rest: &str, has_account: bool) -> (&str, &str) {
    let starts_query = |at: &usize| {
        let (front, query) = (&rest[..*at], &rest[at + 1..]);
        let name = query.split_once('=').map_or("", |(name, _)| name);
        let named = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let names_account = query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .any(|(name, _)| name == "user" || is_secret_parameter(name));
        named
            && (!has_account
                || !query.contains('@')
                || names_account
                || front.contains('@') && front.contains('/'))
    };
    let at = rest.match_indices('?').map(|(at, _)| at).find(starts_query);
    at.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]))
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
