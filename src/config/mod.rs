//! From YAML to validated settings.
//!
//! `file` mirrors the YAML and keeps every scalar as text with its place. The other modules turn that
//! into the types that the daemon uses, so that each complaint can name a line and a column.

pub(crate) mod audit;
mod comparison;
mod connection;
mod database;
mod digests;
mod file;
mod labels;
mod maintenance;
mod names;
mod pair;
mod problem;
mod receiver;
mod schedule;
mod schema;
mod share;
mod state;
#[cfg(test)]
mod tests;
mod text;
mod typing;
mod variables;
mod warnings;
mod yaml;

use std::collections::BTreeMap;
use std::io::Read;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

pub(crate) use audit::Audit;
pub(crate) use comparison::{Comparison, NamedSide};
pub(crate) use connection::Connection;
pub(crate) use database::DatabasePair;
pub(crate) use digests::digest;
pub(crate) use labels::Labels;
pub(crate) use maintenance::Maintenance;
pub(crate) use pair::{Pair, Role, RunKind, Slo};
pub(crate) use problem::{ConfigError, suggestion};
pub(crate) use receiver::{
    BREACHED, Destination, HELD, PUBLISH_FAILING, Receiver, STALE, UNVERIFIED,
};
pub(crate) use schedule::Schedule;
pub(crate) use schema::json_schema;
pub(crate) use share::Share;
pub(crate) use state::StateLocation;
pub(crate) use text::{LONGEST_DURATION, positive_duration};
pub(crate) use variables::expand;
pub(crate) use yaml::{decode, foreign_yaml};

use crate::secret::Secret;
use problem::Problem;
use text::Reader;
use variables::Environment;

const DEFAULT_LISTEN: &str = "127.0.0.1:9757";
const DEFAULT_STATE: &str = "sqlite://rowdrift.db";

/// A configuration that has passed every check that needs no database.
#[derive(Clone)]
pub(crate) struct Config {
    /// The file, as an absolute path whose symbolic links are left alone.
    pub path: PathBuf,
    pub listen: SocketAddr,
    pub state: StateLocation,
    pub retention: Duration,
    pub api_token: Option<Secret>,
    /// Without a `/` at its end.
    pub external_url: Option<String>,
    pub max_concurrent_runs: usize,
    pub max_concurrent_sweeps: usize,
    pub connections: BTreeMap<String, Connection>,
    /// The pairs in the file's order, then the hops of each pipeline, and then any that were found in `databases`.
    pub pairs: Vec<Arc<Pair>>,
    pub databases: Vec<Arc<DatabasePair>>,
    pub audits: Vec<Arc<Audit>>,
    pub receivers: Vec<Receiver>,
    misread_secrets: Vec<String>,
}

impl Config {
    /// Reads and validates a file.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &Self::read(path)?)
    }

    /// The bytes that [`Config::parse`] takes.
    pub fn read(path: &Path) -> Result<Vec<u8>, ConfigError> {
        let mut content = Vec::new();
        // One byte more than is allowed, for `parse` to refuse.
        std::fs::File::open(path)
            .and_then(|file| (file.take(yaml::LARGEST_FILE as u64 + 1)).read_to_end(&mut content))
            .map_err(|error| Problem::anywhere(format!("cannot be read: {error}")).in_file(path))?;
        Ok(content)
    }

    /// Validates the content of the file at `path`, with the process's environment.
    pub fn parse(path: &Path, content: &[u8]) -> Result<Self, ConfigError> {
        Self::parse_with(path, content, &variables::process_environment)
    }

    fn parse_with(
        path: &Path,
        content: &[u8],
        environment: Environment,
    ) -> Result<Self, ConfigError> {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let reader = Reader::new(environment, absolute.parent().unwrap_or(Path::new("/")));
        yaml::decode(content)
            .map_err(Problem::anywhere)
            .and_then(|text| Self::validate(&text, &absolute, &reader))
            .map_err(|problem| problem.in_file(path))
    }

    fn validate(text: &str, path: &Path, reader: &Reader) -> Result<Self, Problem> {
        let file = &yaml::parse(text)?;
        let connections = connection::validate_all(file, reader)?;
        let (pairs, databases) = pair::validate_all(file, &connections, reader)?;
        let audits = file.audits.as_deref().unwrap_or_default();
        let audits = audit::validate_all(audits, &connections, reader)?;
        if pairs.is_empty() && databases.is_empty() && audits.is_empty() {
            return Err(Problem::anywhere(
                "has no `pairs`, `databases`, `pipelines` or `audits`, so there is nothing to compare",
            ));
        }
        let max_concurrent_runs =
            reader.or_default(&file.max_concurrent_runs, "4", text::positive)?;
        let state = |text: &str| StateLocation::parse(text, reader.folder);
        Ok(Self {
            path: path.to_owned(),
            listen: reader.or_default(&file.listen, DEFAULT_LISTEN, listen_address)?,
            state: reader.or_default(&file.state, DEFAULT_STATE, state)?,
            retention: reader.or_default(&file.retention, "30d", text::positive_duration)?,
            api_token: reader.optional(&file.api_token, text::secret)?,
            external_url: reader.optional(&file.external_url, external_url)?,
            max_concurrent_runs,
            max_concurrent_sweeps: reader
                .optional(&file.max_concurrent_sweeps, text::positive)?
                .unwrap_or(max_concurrent_runs.div_ceil(2)),
            connections,
            pairs: pairs.into_iter().map(Arc::new).collect(),
            databases: databases.into_iter().map(Arc::new).collect(),
            audits: audits.into_iter().map(Arc::new).collect(),
            receivers: receiver::validate_all(file, reader)?,
            misread_secrets: typing::misread_secrets(text),
        })
    }

    /// Where relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// Closes every connection, waiting for cancelled queries to end.
    pub async fn close(&self) {
        let connections = self.connections.values();
        join_all(connections.map(|it| it.database.close())).await;
    }
}

/// It goes into every alert, so a password has no place in it.
fn external_url(text: &str) -> Result<String, String> {
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    let url = url::Url::parse(text.trim()).ok().filter(is_plain);
    url.map(|url| url.as_str().trim_end_matches('/').to_owned())
        .ok_or_else(|| {
            "write a URL such as https://drift.example.com/prefix, without a user, a `?` or a `#`"
                .into()
        })
}

/// Parses `host:port`, or `:port` for every interface.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let full = if text.starts_with(':') {
        format!("0.0.0.0{text}")
    } else {
        text.to_owned()
    };
    let addresses = full.to_socket_addrs().ok();
    addresses
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6))
        .ok_or_else(|| format!("`{text}` is not an address and port, such as {DEFAULT_LISTEN}"))
}
