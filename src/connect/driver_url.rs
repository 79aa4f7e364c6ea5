//! A PostgreSQL URL as people type it, for code that hands one straight to the driver.

use url::Url;

use super::address::Address;
use crate::model::{Error, Result};

/// The same URL with its password as an escaped parameter, whatever characters that holds.
pub(crate) fn driver_url(typed: &str) -> Result<Url> {
    let address = Address::parse(typed)?;
    let mut url = Url::parse(&address.redacted().replacen("@/", "@localhost/", 1))
        .map_err(|error| Error::invalid(format!("the URL is malformed: {error}")))?;
    if let Some(password) = &address.password {
        url.query_pairs_mut()
            .append_pair("password", password.expose());
    }
    Ok(url)
}
