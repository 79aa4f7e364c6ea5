//! Where a server is, and whom to trust on the way.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Client;
use url::Url;

use super::switch;
use crate::connect::ConnectionSettings;
use crate::connect::address::decode;
use crate::connect::warehouse::https;
use crate::model::{Error, Result};

const PLAIN_PORT: u16 = 8123;
const SECURE_PORT: u16 = 8443;
/// Servers close a connection after as little as three idle seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// A query sends nothing until it has a result, and load balancers drop silent connections.
const PROBE_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Server {
    /// Where queries are posted, with the database if the URL names one.
    pub url: Url,
    pub user: String,
    /// The only authorities to trust, in place of the system's.
    roots: Option<PathBuf>,
}

impl Server {
    pub(super) fn new(settings: &ConnectionSettings) -> Result<Self> {
        let address = &settings.address;
        let given = address.server_url(&["secure", "ca_cert", "final"])?;
        let has_host = !address.place().starts_with('/');
        let Some(host) = given.host_str().filter(|host| has_host && !host.is_empty()) else {
            return Err(Error::invalid(
                "the URL must be clickhouse://USER:PASSWORD@HOST/DATABASE, or clickhouse://FOLDER?driver=chdb",
            ));
        };
        let roots = address.parameter("ca_cert");
        let roots = roots.map(|path| settings.base_dir.join(path.expose()));
        let is_secure = switch(address, "secure")?
            .unwrap_or(roots.is_some() || matches!(given.port(), Some(443 | SECURE_PORT)));
        let (scheme, usual_port) = match is_secure {
            true => ("https", SECURE_PORT),
            false if roots.is_some() => {
                return Err(Error::invalid("ca_cert does not go with secure=false"));
            }
            false => ("http", PLAIN_PORT),
        };
        let port = given.port().unwrap_or(usual_port);
        let mut url = Url::parse(&format!("{scheme}://{host}:{port}/"))
            .map_err(|error| Error::invalid(format!("the clickhouse URL is malformed: {error}")))?;
        let database = decode(given.path().trim_matches('/'));
        if !database.expose().is_empty() {
            (url.query_pairs_mut()).append_pair("database", database.expose());
        }
        let user = match given.username() {
            "" => "default".to_owned(),
            user => decode(user).expose().to_owned(),
        };
        Ok(Self { url, user, roots })
    }

    /// The authorities are read each time, so that new ones need no restart.
    pub(super) async fn client(&self) -> Result<Client> {
        let has_tls = self.url.scheme() == "https";
        let builder = https::client(has_tls, self.roots.as_deref()).await?;
        let builder = builder
            .pool_idle_timeout(KEEP_ALIVE)
            .tcp_keepalive(PROBE_INTERVAL);
        (builder.build()).map_err(|error| Error::invalid(https::cause(error)))
    }
}
