//! A database with its limits, and a table in it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;

use super::address::{Address, Secrets};
use super::context::Meter;
use super::{Connector, Context, Edits, Engine, Relation, SideOptions, TableInfo, Trial, Usage};
use crate::model::{Error, Result, parse_zone};
use crate::secret::{PasswordCommand, PasswordSource, Scrubber, Secret};

/// A database to read from. It connects when it is first needed.
///
/// Clones share their connections, and the limits on them.
#[derive(Clone)]
pub struct Database {
    connector: Arc<dyn Connector>,
    pub(super) settings: Arc<ConnectionSettings>,
}

/// The settings of a [`Database`] before it is built.
#[derive(Debug)]
#[must_use]
pub struct DatabaseBuilder {
    settings: Result<ConnectionSettings>,
}

/// A table, view or query in a [`Database`]: one side of a comparison.
#[derive(Clone, Debug)]
pub struct Table {
    database: Database,
    pub(crate) relation: Relation,
    pub(crate) options: SideOptions,
}

/// All that an engine is told about a database.
#[derive(Clone, Debug)]
pub(super) struct ConnectionSettings {
    pub address: Address,
    /// What errors call the database: its name, or else its URL without the password.
    pub label: String,
    pub password_source: Option<PasswordSource>,
    pub max_connections: usize,
    pub statement_timeout: Duration,
    pub max_load: f64,
    pub max_replica_lag: Option<Duration>,
    pub zone: Tz,
    /// PostgreSQL's, through which its log is read.
    pub publication: String,
    pub base_dir: PathBuf,
    pub meter: Arc<Meter>,
    /// Knows each secret that a connection was given.
    pub scrubber: Scrubber,
    redacted_url: String,
}

impl ConnectionSettings {
    fn new(address: Address) -> Self {
        Self {
            label: address.redacted(),
            redacted_url: address.redacted(),
            address,
            password_source: None,
            max_connections: 4,
            statement_timeout: Duration::from_secs(15 * 60),
            max_load: 1.0,
            max_replica_lag: None,
            zone: Tz::UTC,
            publication: "rowdrift".to_owned(),
            base_dir: PathBuf::new(),
            meter: Arc::default(),
            scrubber: Scrubber::default(),
        }
    }

    /// The absolute path that the URL names, or `None` for `:memory:`. `if_empty` is the error if it names none.
    pub(super) fn local_path(&self, if_empty: &str) -> Result<Option<PathBuf>> {
        match self.address.place() {
            "" => Err(Error::invalid(if_empty)),
            ":memory:" => Ok(None),
            path => std::path::absolute(self.base_dir.join(path))
                .map(Some)
                .map_err(|error| Error::invalid(format!("{path}: {error}"))),
        }
    }

    /// A file is read and a command run each time, so that a rotated password needs no restart.
    pub(super) async fn password(&self) -> Result<Option<Secret>> {
        let password = match &self.password_source {
            Some(source) => Some(source.read(Duration::ZERO).await?),
            None => self.address.password.clone(),
        };
        self.address.teach(&self.scrubber, password.as_ref());
        Ok(password)
    }
}

impl Database {
    pub(super) fn with(connector: Arc<dyn Connector>, settings: ConnectionSettings) -> Self {
        Self {
            connector,
            settings: Arc::new(settings),
        }
    }

    /// A database with the default limits, at a `postgres://`, `mysql://` or `sqlite://` URL.
    ///
    /// With the feature `lake`, it may also be a folder of Parquet, CSV or JSON Lines files, at a `file://`,
    /// `s3://`, `gs://` or `az://` URL. With `warehouses`, it may be at a `trino://`, `sc://`,
    /// `snowflake://`, `bigquery://`, `clickhouse://`, `duckdb://` or `adbc://` URL.
    pub fn new(url: &str) -> Result<Self> {
        Self::builder(url).build()
    }

    /// Starts on a database with settings of its own.
    pub fn builder(url: &str) -> DatabaseBuilder {
        let settings = Address::parse(url).map(ConnectionSettings::new);
        DatabaseBuilder { settings }
    }

    /// A table or view, as `name` or `schema.name`.
    pub fn table(&self, name: impl Into<String>) -> Table {
        self.side(Relation::Named(name.into()))
    }

    /// The rows of a `SELECT` statement.
    pub fn query(&self, sql: impl Into<String>) -> Table {
        self.side(Relation::Query(sql.into()))
    }

    pub(crate) fn side(&self, relation: Relation) -> Table {
        Table {
            database: self.clone(),
            relation,
            options: SideOptions::default(),
        }
    }

    /// The URL without its password.
    pub fn redacted_url(&self) -> &str {
        &self.settings.redacted_url
    }

    /// Waits until the queries of dropped runs are cancelled, and closes idle connections.
    ///
    /// Call it before the program ends. The database stays usable.
    pub async fn close(&self) {
        self.connector.close().await;
    }

    pub(crate) fn engine(&self) -> &'static Engine {
        self.settings.address.engine
    }

    /// Which database the URL names, whatever the account and the other parameters.
    pub(crate) fn identity(&self) -> String {
        (self.engine().identity)(self.redacted_url())
    }

    pub(crate) fn secrets(&self) -> Secrets {
        self.settings.address.secrets()
    }

    /// What all runs have cost this database so far.
    pub(crate) fn usage(&self) -> Usage {
        self.settings.meter.usage()
    }

    pub(crate) fn connector(&self) -> &dyn Connector {
        self.connector.as_ref()
    }

    /// Writes statements that change its tables. Fails if it has no SQL for that.
    pub(crate) fn edits(&self) -> Result<Edits<'_>> {
        let purpose = "a repair script, or a table of differences,";
        self.connector.sql(purpose)?.edits()
    }

    /// Tries what runs rely on. Where rows are read in this process, there is nothing to try.
    pub(crate) async fn probe(&self) -> Vec<Trial> {
        match self.connector.sql("") {
            Ok(sql) if !sql.is_local() => sql.probe().await,
            _ => Vec::new(),
        }
    }

    /// The zone of timestamps that carry none.
    pub(crate) fn zone(&self) -> Tz {
        self.settings.zone
    }

    pub(crate) fn max_connections(&self) -> usize {
        self.settings.max_connections
    }

    pub(crate) fn statement_timeout(&self) -> Duration {
        self.settings.statement_timeout
    }

    pub(crate) fn shares_connections_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.settings, &other.settings)
    }

    /// Whether a name means the same table in both.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.redacted_url() == other.redacted_url()
            && self.settings.base_dir == other.settings.base_dir
            && self.has_account_of(other)
    }

    /// A token alone may say who logs in, and so which rows are seen.
    fn has_account_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.settings, &other.settings);
        !self.connector.is_warehouse()
            || ours.address.has_secrets_of(&theirs.address)
                && ours.password_source == theirs.password_source
    }

    /// Whether the URL names one schema of a server's many.
    pub(crate) fn names_a_schema(&self) -> bool {
        (self.engine().names_a_schema)(&self.settings.address)
    }

    /// The server and database, or the file, whichever account and options lead there.
    pub(crate) fn whereabouts(&self) -> String {
        let (address, url) = (&self.settings.address, self.redacted_url());
        let path = self.settings.base_dir.join(address.place());
        match (url::Url::parse(url), path.canonicalize()) {
            (_, Ok(path)) if self.engine().is_on_disk() => path.display().to_string(),
            (Ok(url), _) if !self.connector.is_local() => {
                let is_place =
                    |name: &str| ["host", "port", "dbname", "socket", "service"].contains(&name);
                let options = Vec::from_iter(url.query_pairs().filter(|(name, _)| is_place(name)));
                let host = url
                    .host_str()
                    .map(|host| host.to_lowercase().replace("127.0.0.1", "localhost"));
                format!("{:?}", (host, url.port(), url.path(), options))
            }
            _ => url.to_owned(),
        }
    }

    /// Whether one query can read a table of each.
    pub(crate) fn can_join(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.settings.address.without_catalog());
        self.is_same_as(other) || (ours.is_some() && ours == theirs && self.has_account_of(other))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database")
            .field(&self.redacted_url())
            .finish()
    }
}

impl DatabaseBuilder {
    fn with(mut self, change: impl FnOnce(&mut ConnectionSettings)) -> Self {
        if let Ok(settings) = &mut self.settings {
            change(settings);
        }
        self
    }

    /// The first fault is the one that is reported.
    fn require(mut self, is_valid: bool, otherwise: &str) -> Self {
        if !is_valid && self.settings.is_ok() {
            self.settings = Err(Error::invalid(otherwise));
        }
        self
    }

    /// What errors call this database, beside its URL.
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|settings| {
            settings.label = format!("{} ({})", name.into(), settings.redacted_url)
        })
    }

    /// The password, in place of one in the URL.
    pub fn password(self, password: impl Into<String>) -> Self {
        self.with(|settings| settings.address.password = Some(password.into().into()))
    }

    /// A file that holds the password. It is read at each connect.
    pub fn password_file(self, path: impl Into<PathBuf>) -> Self {
        self.password_source(PasswordSource::File(path.into()))
    }

    /// A program and its arguments, which print the password, such as a short-lived token. It is run at each connect.
    pub fn password_command(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let words = Vec::from_iter(words.into_iter().map(|word| Secret::from(word.into())));
        self.require(!words.is_empty(), "password_command names no program")
            .password_source(PasswordSource::Command(PasswordCommand::new(
                words,
                PathBuf::new(),
            )))
    }

    pub(crate) fn password_source(self, source: PasswordSource) -> Self {
        self.with(|settings| settings.password_source = Some(source))
    }

    /// The most connections that all comparisons together may open. The default is 4.
    pub fn max_connections(self, count: usize) -> Self {
        let is_valid = (1..=1000).contains(&count);
        self.require(is_valid, "max_connections must be from 1 to 1000")
            .with(|settings| settings.max_connections = count)
    }

    /// How long one query may take. The default is 15 minutes.
    ///
    /// A chunk of rows that takes longer is split and tried again.
    pub fn statement_timeout(self, limit: Duration) -> Self {
        let is_valid = (1..=24 * 86_400_000).contains(&limit.as_millis());
        self.require(is_valid, "statement_timeout must be from 1ms to 24d")
            .with(|settings| settings.statement_timeout = limit)
    }

    /// The share of the time in which a connection may be busy: above 0, and at most 1, the default.
    pub fn max_load(self, share: f64) -> Self {
        let is_valid = (0.0001..=1.0).contains(&share);
        self.require(is_valid, "max_load must be from 0.01% to 100%")
            .with(|settings| settings.max_load = share)
    }

    /// Pauses while this server, if it is a replica, lags more than this.
    pub fn max_replica_lag(self, lag: Duration) -> Self {
        self.with(|settings| settings.max_replica_lag = Some(lag))
    }

    /// The zone of timestamps that carry none, such as `Europe/Amsterdam`. The default is UTC.
    pub fn timezone(self, name: impl Into<String>) -> Self {
        let settings = self.settings.and_then(|settings| {
            let zone = parse_zone(&name.into())?;
            Ok(ConnectionSettings { zone, ..settings })
        });
        Self { settings }
    }

    pub(crate) fn publication(self, name: &str) -> Self {
        self.with(|settings| settings.publication = name.to_owned())
    }

    /// Where relative paths in the URL start.
    pub(crate) fn base_dir(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.base_dir = folder.into())
    }

    /// Checks the URL and the settings, without connecting.
    pub fn build(self) -> Result<Database> {
        let settings = self.settings?;
        let connector = (settings.address.engine.open)(&settings)?;
        Ok(Database::with(connector, settings))
    }
}

impl Table {
    /// Says which rows exist on this side, as SQL such as `not deleted`.
    #[must_use]
    pub fn filter(mut self, sql: impl Into<String>) -> Self {
        self.options.filter = Some(sql.into());
        self
    }

    /// SQL that stands in for a column, such as `md5(email)`. A name that the table lacks adds a column.
    #[must_use]
    pub fn expression(mut self, column: impl Into<String>, sql: impl Into<String>) -> Self {
        self.options.expressions.push((column.into(), sql.into()));
        self
    }

    /// Reads the table as a change log: each key's row with the highest values in these columns counts, and then
    /// the filter applies.
    #[must_use]
    pub fn latest_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.latest_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// The table as its catalog and its options describe it.
    pub(crate) async fn describe(&self, context: &Context) -> Result<TableInfo> {
        let connector = self.database.connector();
        let mut table = connector.describe(context, &self.relation).await?;
        let computed = match self.options.sql() {
            sql if sql.is_empty() => Vec::new(),
            sql => connector.compute(context, &mut table, &sql).await?,
        };
        table.reshaped(&self.options, computed)
    }

    /// See [`Connector::version`].
    pub(crate) async fn version(&self) -> Result<Option<String>> {
        (self.database.connector().version(self.relation.name())).await
    }

    pub(crate) fn is_query(&self) -> bool {
        matches!(self.relation, Relation::Query(_))
    }

    pub(crate) fn database(&self) -> &Database {
        &self.database
    }
}
