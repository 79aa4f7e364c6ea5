//! What the engines that speak HTTP share.

use std::error::Error as _;
use std::path::Path;

use reqwest::{Certificate, Client, ClientBuilder, redirect};

use crate::model::{Error, Result};

/// A client that takes credentials to no other server. With `authorities`, a PEM file, it trusts only those.
pub(crate) async fn client(has_tls: bool, authorities: Option<&Path>) -> Result<ClientBuilder> {
    let builder = Client::builder()
        .user_agent(concat!("rowdrift/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .tls_built_in_root_certs(has_tls && authorities.is_none());
    let Some(path) = authorities else {
        return Ok(builder);
    };
    let unusable = |why: &str| Error::invalid(format!("{}: {why}", path.display()));
    let pem = tokio::fs::read(path).await;
    let pem = pem.map_err(|error| unusable(&error.to_string()))?;
    let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
    if roots.is_empty() {
        return Err(unusable("it holds no certificate in PEM"));
    }
    Ok((roots.into_iter()).fold(builder, ClientBuilder::add_root_certificate))
}

/// The first cause of a failed request, which unlike the others says what happened.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let deepest = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    deepest.map_or_else(|| error.to_string(), ToString::to_string)
}
