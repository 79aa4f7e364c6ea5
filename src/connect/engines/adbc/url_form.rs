//! The URL: a driver and its options, whose values may be URLs or connection strings themselves.

use url::{Position, Url};

use crate::connect::address::{Address, decode};
use crate::model::{Error, Result};
use crate::secret::{is_secret_parameter, secrets_in};

/// Reads what follows `adbc://`.
pub(super) fn read(address: &mut Address, text: &str) -> Result<()> {
    let (driver, query) = text.split_once('?').unwrap_or((text, ""));
    let malformed = || {
        Error::invalid(
            "the URL must be adbc://DRIVER?OPTION=VALUE&..., with an account among the options and any other & as %26",
        )
    };
    if driver.contains(['@', '=']) {
        return Err(malformed());
    }
    let is_name = |name: &str| {
        !name.is_empty() && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let mut shown = Vec::new();
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = (option.split_once('='))
            .filter(|(name, _)| is_name(name))
            .ok_or_else(malformed)?;
        let value = decode(value);
        if name.eq_ignore_ascii_case("password") {
            address.password = Some(value);
            continue;
        }
        if secrets_in(name, value.expose()).is_empty() {
            shown.push(option.to_owned());
        } else {
            let place = place(value.expose()).filter(|_| !is_secret_parameter(name));
            shown.extend(place.map(|place| format!("{name}={place}")));
            address.withheld.push(name.to_owned());
        }
        address.parameters.push((name.to_owned(), value));
    }
    address.rest = driver.to_owned();
    if !shown.is_empty() {
        address.rest = format!("{driver}?{}", shown.join("&"));
    }
    Ok(())
}

/// A URL without its account and parameters, if it is plain where those end.
fn place(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(Url::has_host)?;
    let place = &url[Position::BeforeHost..Position::AfterPath];
    let is_plain = !url[Position::BeforeHost..].contains('@') && !place.contains('=');
    is_plain.then(|| format!("{}://{place}", url.scheme()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_shown_as_far_as_it_holds_no_secret() {
        let address = |typed| Address::parse(&format!("adbc://{typed}"));
        for (typed, shown) in [
            ("d?uri=pg://me@db/shop&a.b=c", "d?uri=pg://me@db/shop&a.b=c"),
            ("d?uri=pg://me:hunter2@db:1/shop", "d?uri=pg://db:1/shop"),
            ("d?uri=pg://db/shop?password=hunter2", "d?uri=pg://db/shop"),
            ("d?uri=pg://me:1/hunter2@db/shop", "d"),
            ("d?uri=me:hunter2@account/db", "d"),
            ("d?uri=me:/hunter2@account/db", "d"),
            ("d?uri=jdbc:pg://me@db/shop", "d?uri=jdbc:pg://me@db/shop"),
            ("d?uri=host=db password='a hunter2'", "d"),
            ("d?uri=sqlserver://db;Pwd=hunter2", "d"),
            ("d?password=hunter2&username=me", "d?username=me"),
            ("d?jwt_private_key_pkcs8_value=hunter2", "d"),
        ] {
            assert_eq!(address(typed).unwrap().rest, shown);
        }
        for typed in ["me:hunter2@d", "d?uri=pg://me:a&hunter2@db/shop"] {
            assert!(!address(typed).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
