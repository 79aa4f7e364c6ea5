//! Spark's connection string, and the channel that it names.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::metadata::{Ascii, MetadataKey, MetadataMap, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use url::Url;

use super::errors::with_causes;
use crate::connect::Address;
use crate::model::{Error, ErrorKind, Result};
use crate::secret::{Scrubber, Secret};

const PARAMETERS: [&str; 7] = [
    "token",
    "use_ssl",
    "user_id",
    "user_agent",
    "sslrootcert",
    "catalog",
    "schema",
];
const DEFAULT_PORT: u16 = 15002;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A server may hang up on a client that pings more often than once a minute.
const PING_INTERVAL: Duration = Duration::from_secs(75);

/// A Spark Connect server, and how to log in to it.
#[derive(Clone, Debug)]
pub(crate) struct Server {
    /// `host:port`.
    authority: String,
    is_loopback: bool,
    use_ssl: Option<bool>,
    root_certificate: Option<PathBuf>,
    token: Option<Secret>,
    /// Parameters named `x-...`, by which a gateway finds the cluster.
    headers: Vec<(String, Secret)>,
    /// A gateway may quote a request's headers in its error.
    pub scrubber: Scrubber,
    pub(super) user: String,
    pub(super) client: String,
    pub(super) catalog: Option<String>,
    pub(super) schema: Option<String>,
}

/// Parameters follow semicolons.
pub(super) fn read_url(address: &mut Address, text: &str) -> Result<()> {
    let (place, parameters) = text.split_once([';', '?']).unwrap_or((text, ""));
    if place.contains('@') {
        return Err(Error::invalid(
            "the URL must be sc://HOST:PORT; an account goes in /;user_id=NAME;token=TOKEN",
        ));
    }
    address.take(place, parameters)
}

/// The server, and the parameters that name the cluster and the schema.
pub(super) fn identity(url: &str) -> String {
    let names = ["sc://", "catalog=", "schema=", "x-"];
    let is_place = |part: &&str| names.iter().any(|name| part.starts_with(name));
    let parts = url.split(';').filter(is_place);
    Vec::from_iter(parts.map(|part| part.trim_end_matches('/'))).join(";")
}

impl Server {
    /// Reads `sc://HOST:PORT/;NAME=VALUE;...`.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        match Address::parse(url) {
            Ok(address) if address.scheme == "sc" => {
                let scrubber = Scrubber::default();
                address.teach(&scrubber, address.password.as_ref());
                Self::new(&address, Path::new(""), scrubber)
            }
            Err(error) if url.starts_with("sc://") => Err(error),
            _ => Err(Error::invalid(
                "it must be a Spark Connect server, as in sc://HOST:15002",
            )),
        }
    }

    pub(super) fn new(address: &Address, base_dir: &Path, scrubber: Scrubber) -> Result<Self> {
        let mut address = address.clone();
        let is_header = |(name, _): &mut (String, _)| name.starts_with("x-");
        let headers = Vec::from_iter(address.parameters.extract_if(.., is_header));
        address.check_parameters(&PARAMETERS)?;
        let parameter = |name| address.parameter(name).map(Secret::expose);
        let url = Url::parse(&format!("sc://{}", address.place())).ok();
        let url = url.filter(|url| ["", "/"].contains(&url.path()) && url.fragment().is_none());
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
            return Err(Error::invalid(
                "the URL must be sc://HOST:PORT, with any parameters as in sc://HOST:PORT/;use_ssl=true",
            ));
        };
        let root_certificate = parameter("sslrootcert").map(|path| base_dir.join(path));
        let use_ssl = match parameter("use_ssl").map(str::to_lowercase).as_deref() {
            None => root_certificate.as_ref().map(|_| true),
            Some("true") => Some(true),
            Some("false") if root_certificate.is_none() => Some(false),
            Some("false") => return Err(Error::invalid("sslrootcert needs use_ssl=true")),
            Some(_) => return Err(Error::invalid("use_ssl is true or false")),
        };
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let client = concat!("rowdrift/", env!("CARGO_PKG_VERSION"));
        Ok(Self {
            authority: format!("{host}:{}", url.port().unwrap_or(DEFAULT_PORT)),
            is_loopback: host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback()),
            use_ssl,
            root_certificate,
            token: address
                .parameter("token")
                .or(address.password.as_ref())
                .cloned(),
            headers,
            scrubber,
            user: parameter("user_id").unwrap_or("rowdrift").to_owned(),
            client: parameter("user_agent")
                .map_or_else(|| client.to_owned(), |agent| format!("{agent} {client}")),
            catalog: parameter("catalog").map(str::to_owned),
            schema: parameter("schema").map(str::to_owned),
        })
    }

    /// What messages call it.
    pub(crate) fn label(&self) -> String {
        format!("sc://{}", self.authority)
    }

    /// A connection's password is its token.
    pub(super) fn with_password(&self, password: Option<&Secret>) -> Self {
        Self {
            token: password.or(self.token.as_ref()).cloned(),
            ..self.clone()
        }
    }

    fn uses_tls(&self) -> bool {
        (self.use_ssl).unwrap_or(self.token.is_some() && !self.is_loopback)
    }

    pub(super) fn headers(&self) -> Result<MetadataMap> {
        let bearer = (self.token.iter())
            .map(|token| ("authorization", format!("Bearer {}", token.expose())));
        let others =
            (self.headers.iter()).map(|(name, value)| (name.as_str(), value.expose().to_owned()));
        let mut headers = MetadataMap::new();
        for (name, value) in bearer.chain(others) {
            let (Ok(name), Ok(mut value)) = (
                name.parse::<MetadataKey<Ascii>>(),
                value.parse::<MetadataValue<Ascii>>(),
            ) else {
                return Err(Error::invalid(
                    "the token or an x- parameter holds a character that no header can",
                ));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    pub(super) async fn channel(&self) -> Result<Channel> {
        let failed = |error| Error::new(ErrorKind::Connection, with_causes(&error));
        let scheme = if self.uses_tls() { "https" } else { "http" };
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{}", self.authority))
            .map_err(failed)?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(8 << 20);
        if self.uses_tls() {
            let tls = match &self.root_certificate {
                None => ClientTlsConfig::new().with_native_roots(),
                Some(path) => {
                    let pem = (tokio::fs::read(path).await)
                        .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))?;
                    ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))
                }
            };
            endpoint = endpoint.tls_config(tls).map_err(failed)?;
        }
        endpoint.connect().await.map_err(failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_leaves_the_machine_only_under_tls_unless_the_url_says_otherwise() {
        for (url, uses_tls) in [
            ("sc://spark.internal", false),
            ("sc://spark.internal/;token=t", true),
            ("sc://spark.internal/;token=t;use_ssl=false", false),
            ("sc://localhost:1/;token=t", false),
            ("sc://[::1]/;token=t", false),
            ("sc://127.0.0.1/;use_ssl=TRUE", true),
            ("sc://127.0.0.1/;sslrootcert=ca.pem", true),
        ] {
            assert_eq!(Server::parse(url).unwrap().uses_tls(), uses_tls, "{url}");
        }
    }

    #[test]
    fn the_token_and_a_gateways_parameters_become_headers() {
        let server = Server::parse("sc://h/;token=hunter%3B2;x-cluster-id=7").unwrap();
        let headers = server.headers().unwrap();
        assert_eq!(headers.get("authorization").unwrap(), "Bearer hunter;2");
        assert_eq!(headers.get("x-cluster-id").unwrap(), "7");
        assert_eq!(server.label(), "sc://h:15002");
        assert!(!format!("{server:?} {headers:?}").contains("hunter"));
    }

    #[test]
    fn a_malformed_url_is_refused_without_its_token() {
        for (url, cause) in [
            ("sc://h/;token=hunter2;usessl=true", "did you mean use_ssl"),
            ("sc://h/;token=hunter2;use_ssl=yes", "true or false"),
            ("sc://h/token=hunter2", "sc://HOST:PORT"),
            ("sc://h:port/;token=hunter2", "sc://HOST:PORT"),
            ("sc:///;token=hunter2", "sc://HOST:PORT"),
            ("spark://h/;token=hunter2", "Spark Connect"),
        ] {
            let error = Server::parse(url).unwrap_err().to_string();
            assert!(
                error.contains(cause) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
