//! The shape of the YAML file. Scalars stay text here, since `${NAME}` may stand for any of them.
//!
//! The doc comments on sections and keys are the descriptions in the JSON Schema.

pub(super) mod audit;
mod value;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::schema::{
    self, Algorithm, Boolean, Count, Duration, Percentage, Positive, ReceiverType, Scalar, Schedule,
};

use value::Merge;
pub(super) use value::{Key, List, Lists, Map, Text};

/// A configuration of rowdrift. `${NAME}` and `${NAME:-default}` may stand in any value.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "rowdrift configuration")]
pub(super) struct File {
    /// The address of the pages, the API and the metrics. Default: 127.0.0.1:9757.
    #[schemars(with = "Option<Scalar>")]
    pub listen: Option<Text>,
    /// Where history is kept: sqlite://PATH or postgres://... Default: sqlite://rowdrift.db.
    #[schemars(with = "Option<Scalar>")]
    pub state: Option<Text>,
    /// How long history is kept: runs, breaches, resolved differences and messages. Default: 30d.
    #[schemars(with = "Option<Duration>")]
    pub retention: Option<Text>,
    /// The bearer token for every route but metrics and health.
    #[schemars(with = "Option<Scalar>")]
    pub api_token: Option<Text>,
    /// Where people reach the pages, for the links in alerts. Default: the address that the daemon listens on.
    #[schemars(with = "Option<Scalar>")]
    pub external_url: Option<Text>,
    /// Recurring silences for every pair, besides its own.
    pub maintenance: Option<Vec<Maintenance>>,
    /// Scheduled runs at work at once. Default: 4.
    #[schemars(with = "Option<Positive>")]
    pub max_concurrent_runs: Option<Text>,
    /// Sweeps and key sweeps at work at once. Default: half of max_concurrent_runs.
    #[schemars(with = "Option<Positive>")]
    pub max_concurrent_sweeps: Option<Text>,
    /// The databases, by the names that pairs call them.
    #[schemars(with = "Option<schema::Map<Connection>>")]
    pub connections: Option<IndexMap<Text, Connection>>,
    /// Settings for every pair that does not give its own.
    pub defaults: Option<Settings>,
    /// The tables to compare.
    pub pairs: Option<Vec<Pair>>,
    /// Whole databases to compare. Each table becomes a pair.
    pub databases: Option<Vec<Database>>,
    /// Flows over several tables. Each hop is a pair.
    pub pipelines: Option<Vec<Pipeline>>,
    /// Iceberg tables whose writes are checked before they are published.
    pub audits: Option<Vec<audit::Audit>>,
    /// Where alerts go.
    pub alerts: Option<Vec<Receiver>>,
}

/// A database, and the limits on its use.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Connection {
    /// The URL, such as postgres://reader@host/shop, mysql://reader@host/shop or sqlite://PATH.
    #[schemars(with = "Scalar")]
    pub url: Text,
    /// The password, in place of one in the URL.
    #[schemars(with = "Option<Scalar>")]
    pub password: Option<Text>,
    /// A file that holds the password. It is read at each connect.
    #[schemars(with = "Option<Scalar>")]
    pub password_file: Option<Text>,
    /// A command that prints the password, such as a short-lived token. It is run at each connect, without a shell.
    #[schemars(with = "Option<schema::List>")]
    pub password_command: Option<List>,
    /// The most connections that all pairs together may open. Default: 4.
    #[schemars(with = "Option<Positive>")]
    pub max_connections: Option<Text>,
    /// How long one query may take. Default: 15m.
    #[schemars(with = "Option<Duration>")]
    pub statement_timeout: Option<Text>,
    /// The share of the time in which a connection may be busy. Default: 100%.
    #[schemars(with = "Option<Percentage>")]
    pub max_load: Option<Text>,
    /// Pause while this server lags by more.
    #[schemars(with = "Option<Duration>")]
    pub max_replica_lag: Option<Text>,
    /// The zone of timestamps that carry none. Default: UTC.
    #[schemars(with = "Option<Scalar>")]
    pub timezone: Option<Text>,
    /// PostgreSQL's publication, through which `follow` reads changes. Default: rowdrift.
    #[schemars(with = "Option<Scalar>")]
    pub publication: Option<Text>,
}

/// One side of a pair: a table or a query.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Side {
    /// The name of an entry under `connections`.
    #[schemars(with = "Scalar")]
    pub connection: Text,
    /// A table or view, as name or schema.name.
    #[schemars(with = "Option<Scalar>")]
    pub table: Option<Text>,
    /// A SELECT statement, in place of a table.
    #[schemars(with = "Option<Scalar>")]
    pub query: Option<Text>,
    /// SQL that says which rows exist on this side, such as `not _deleted`.
    #[schemars(with = "Option<Scalar>")]
    pub r#where: Option<Text>,
    /// For a column, the SQL that stands in for it, such as `md5(email)`.
    #[schemars(with = "Option<schema::Map<Scalar>>")]
    pub expressions: Option<Map>,
    /// Makes it a change log: each key's row with the highest values in these columns counts.
    #[schemars(with = "Option<schema::List>")]
    pub latest_by: Option<List>,
}

/// One side of two databases. What it says of a table, it says of each.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DatabaseSide {
    /// The name of an entry under `connections`.
    #[schemars(with = "Scalar")]
    pub connection: Text,
    /// The schema that holds the tables. Default: all that the URL names.
    #[schemars(with = "Option<Scalar>")]
    pub schema: Option<Text>,
    /// How the target names a table, such as `shop_{table}`.
    #[schemars(with = "Option<Scalar>")]
    pub table: Option<Text>,
    /// SQL that says which rows exist on this side, such as `not _deleted`.
    #[schemars(with = "Option<Scalar>")]
    pub r#where: Option<Text>,
    /// For a column, the SQL that stands in for it, such as `md5(email)`.
    #[schemars(with = "Option<schema::Map<Scalar>>")]
    pub expressions: Option<Map>,
    /// Makes it a change log: each key's row with the highest values in these columns counts.
    #[schemars(with = "Option<schema::List>")]
    pub latest_by: Option<List>,
}

/// What is different on one side of one table.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SideOverride {
    /// The table's name in the target.
    #[schemars(with = "Option<Scalar>")]
    pub table: Option<Text>,
    /// SQL that says which rows exist on this side, such as `not _deleted`.
    #[schemars(with = "Option<Scalar>")]
    pub r#where: Key<Text>,
    /// For a column, the SQL that stands in for it, such as `md5(email)`.
    #[schemars(with = "Option<schema::Map<Scalar>>")]
    pub expressions: Key<Map>,
    /// Makes it a change log: each key's row with the highest values in these columns counts.
    #[schemars(with = "Option<schema::List>")]
    pub latest_by: Key<List>,
}

/// A place that alerts go to.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Receiver {
    /// What is at the address.
    #[schemars(with = "ReceiverType")]
    pub r#type: Text,
    /// What logs and metrics call it. Default: its type.
    #[schemars(with = "Option<Scalar>")]
    pub name: Option<Text>,
    /// The address. PagerDuty needs none.
    #[schemars(with = "Option<Scalar>")]
    pub url: Option<Text>,
    /// Several addresses, such as the peers of an Alertmanager cluster.
    #[schemars(with = "Option<schema::List>")]
    pub urls: Option<List>,
    /// PagerDuty's integration key.
    #[schemars(with = "Option<Scalar>")]
    pub routing_key: Option<Text>,
    /// HTTP headers for each request.
    #[schemars(with = "Option<schema::Map<Scalar>>")]
    pub headers: Option<Map>,
    /// Send only the alerts that have, for each label, one of these values.
    #[schemars(with = "Option<schema::Map<schema::List>>")]
    pub r#match: Option<IndexMap<Text, List>>,
}

/// A recurring time in which a pair sends no alert and spends no error budget.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Maintenance {
    /// When it starts: five or six cron fields, or a name such as @daily.
    #[schemars(with = "Schedule")]
    pub schedule: Text,
    /// How long it lasts.
    #[schemars(with = "Duration")]
    pub r#for: Text,
    /// The zone of the schedule. Default: the pair's timezone.
    #[schemars(with = "Option<Scalar>")]
    pub timezone: Option<Text>,
    /// Who answers for it.
    #[schemars(with = "Option<Scalar>")]
    pub by: Option<Text>,
    /// What happens in it.
    #[schemars(with = "Option<Scalar>")]
    pub reason: Option<Text>,
}

/// How much may differ, and for how long.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Slo {
    /// The share of rows that may differ. Default: 0%.
    #[schemars(with = "Option<Percentage>")]
    pub max_difference: Key<Text>,
    /// The most rows that may be gone from the source and still be in the target.
    #[schemars(with = "Option<Count>")]
    pub max_hard_deletes: Key<Text>,
    /// The share of rows that may be neither seen right nor shown to be wrong. Default: 1%.
    #[schemars(with = "Option<Percentage>")]
    pub max_unverified: Key<Text>,
    /// Fewer rows never breach max_difference. Default: 1.
    #[schemars(with = "Option<Count>")]
    pub min_different_rows: Key<Text>,
    /// A source with fewer rows is a breach. Default: 0.
    #[schemars(with = "Option<Count>")]
    pub min_rows: Key<Text>,
    /// How long a breach lasts before it alerts. Default: 0s.
    #[schemars(with = "Option<Duration>")]
    pub r#for: Key<Text>,
    /// How old the last result may be. Default: three turns and a run.
    #[schemars(with = "Option<Duration>")]
    pub stale_after: Key<Text>,
    /// The share of the time in which the pair must be within its SLO. Default: 99.9%.
    #[schemars(with = "Option<Percentage>")]
    pub objective: Key<Text>,
    /// The period of the error budget. Default: 30d.
    #[schemars(with = "Option<Duration>")]
    pub window: Key<Text>,
}

/// Declares the sections that take pair settings. `#[serde(flatten)]` would do it without a macro, but
/// loses both the places of values and the refusal of unknown keys.
macro_rules! sections {
    (settings $shared:tt $($(#[$doc:meta])* $name:ident $own:tt)*) => {
        $(sections!(@one $(#[$doc])* $name $own $shared);)*
        sections!(@is_empty $shared);
    };
    (@is_empty { $($(#[$about:meta])* $key:ident: $type:ty,)* }) => {
        impl Settings {
            pub fn is_empty(&self) -> bool {
                $(self.$key.get().is_none())&&*
            }
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($key: Key::Absent,)* }
            }
        }
    };
    (
        @one $(#[$doc:meta])* $name:ident
        { $($(#[$about_own:meta])* $own:ident: $own_type:ty,)* }
        { $($(#[$about:meta])* $key:ident: $type:ty,)* }
    ) => {
        $(#[$doc])*
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $($(#[$about_own])* pub $own: $own_type,)*
            $($(#[$about])* #[serde(default)] pub $key: Key<$type>,)*
        }

        impl $name {
            /// This section's settings, with the gaps filled from `inherited`.
            pub fn over(&self, inherited: Option<&Settings>) -> Settings {
                let Some(inherited) = inherited else {
                    return Settings { $($key: self.$key.clone(),)* };
                };
                Settings { $($key: self.$key.inherit(&inherited.$key),)* }
            }
        }
    };
}

sections! {
    settings {
        /// The columns that identify a row. Default: the primary key, a unique index, `id`, or else the whole row.
        #[schemars(with = "Option<schema::List>")]
        key: List,
        /// The columns to compare; % is a wildcard. Default: every column of the source.
        #[schemars(with = "Option<schema::List>")]
        columns: List,
        /// The columns to leave out; % is a wildcard.
        #[schemars(with = "Option<schema::List>")]
        ignore: List,
        /// For a column of the source, its name in the target.
        #[schemars(with = "Option<schema::Map<Scalar>>")]
        rename: Map,
        /// For a column, how far apart its values may be: 0.01, 0.1% or 2s.
        #[schemars(with = "Option<schema::Map<Scalar>>")]
        tolerance: Map,
        /// For a column, the rules that apply to both sides, such as trim and lower; % is a wildcard.
        #[schemars(with = "Option<schema::Map<schema::List>>")]
        normalize: Lists,
        /// The columns that are compared, but never shown or stored; % is a wildcard.
        #[schemars(with = "Option<schema::List>")]
        mask: List,
        /// SQL that limits both sides. On a stage, it says which rows exist there.
        #[schemars(with = "Option<Scalar>")]
        r#where: Text,
        /// Compare the rows that row-level security shows, where it would be an error. Default: false.
        #[schemars(with = "Option<Boolean>")]
        visible_rows_only: Text,
        /// The column that holds the time of a row's last change.
        #[schemars(with = "Option<Scalar>")]
        update_column: Text,
        /// The lag that the pipeline is allowed. Default: 0s.
        #[schemars(with = "Option<Duration>")]
        min_age: Text,
        /// Scheduled runs skip older rows. It needs update_column.
        #[schemars(with = "Option<Duration>")]
        max_age: Text,
        /// Read a difference again after this wait; 0s is off. Default: 10s.
        #[schemars(with = "Option<Duration>")]
        recheck: Text,
        /// How differences are searched for. Default: auto.
        #[schemars(with = "Option<Algorithm>")]
        algorithm: Text,
        /// The parts into which a segment is split. Default: adaptive.
        #[schemars(with = "Option<Positive>")]
        bisection_factor: Text,
        /// The rows at which a segment is fetched. Default: adaptive.
        #[schemars(with = "Option<Positive>")]
        bisection_threshold: Text,
        /// The most connections that one run uses on each side.
        #[schemars(with = "Option<Positive>")]
        threads: Text,
        /// Compare only the keys that each side's log shows to have changed. Default: false.
        #[schemars(with = "Option<Boolean>")]
        follow: Text,
        /// Five or six cron fields, @hourly, or an interval. Default: every 15m, or every 30s with follow.
        #[schemars(with = "Option<Schedule>")]
        schedule: Text,
        /// When to compare all keys, whatever their age. It finds old hard deletes.
        #[schemars(with = "Option<Schedule>")]
        key_sweep: Text,
        /// When to compare all rows and columns. Default: never, or every 1d with follow.
        #[schemars(with = "Option<Schedule>")]
        sweep: Text,
        /// Recurring silences, such as for a nightly reload.
        #[schemars(with = "Option<Vec<Maintenance>>")]
        maintenance: Vec<Maintenance>,
        /// The zone of the schedules. Default: UTC.
        #[schemars(with = "Option<Scalar>")]
        timezone: Text,
        /// How long a run may take. Default: 12h.
        #[schemars(with = "Option<Duration>")]
        timeout: Text,
        /// How long either kind of sweep may take. Default: timeout.
        #[schemars(with = "Option<Duration>")]
        sweep_timeout: Text,
        /// Store the differing values, and not only keys and column names. Default: false.
        #[schemars(with = "Option<Boolean>")]
        keep_values: Text,
        /// The most differing keys that are followed from run to run. Default: 10000.
        #[schemars(with = "Option<Positive>")]
        max_tracked_keys: Text,
        /// Added to alerts and to rowdrift_pair_info.
        #[schemars(with = "Option<schema::Map<Scalar>>")]
        labels: Map,
        /// How much may differ, and for how long.
        #[schemars(with = "Option<Slo>")]
        slo: Slo,
    }
    /// Settings that pairs inherit.
    Settings {}
    /// Two tables that should agree.
    Pair {
        /// What metrics, alerts and pages call the pair.
        #[schemars(with = "Scalar")]
        name: Text,
        /// The table that is right.
        source: Side,
        /// Its copy.
        target: Side,
    }
    /// Two databases that should agree. A setting that names a column applies to the tables that have it.
    Database {
        /// The first part of each pair's name.
        #[schemars(with = "Scalar")]
        name: Text,
        /// The database that is right.
        source: DatabaseSide,
        /// Its copy.
        target: DatabaseSide,
        /// The tables to compare; % is a wildcard. Default: all.
        #[schemars(with = "Option<schema::List>")]
        tables: Option<List>,
        /// The tables to leave out; % is a wildcard.
        #[schemars(with = "Option<schema::List>")]
        exclude: Option<List>,
        /// When to look for new and dropped tables. Default: every 10m.
        #[schemars(with = "Option<Schedule>")]
        discover: Option<Text>,
        /// Settings for single tables, by the source's names.
        #[schemars(with = "Option<schema::Map<Override>>")]
        overrides: Option<IndexMap<Text, Override>>,
    }
    /// Settings for one table of a database.
    Override {
        /// What is different in the source.
        source: Option<SideOverride>,
        /// What is different in the target.
        target: Option<SideOverride>,
    }
    /// One flow over several tables. Its settings apply to every hop.
    Pipeline {
        /// The first part of each hop's name.
        #[schemars(with = "Scalar")]
        name: Text,
        /// At least two tables, in the order in which rows reach them.
        stages: Vec<Stage>,
    }
    /// A table in a pipeline. Its settings apply to the hop that ends at it.
    Stage {
        /// A part of the name of each hop that starts or ends here.
        #[schemars(with = "Scalar")]
        name: Text,
        /// The name of an entry under `connections`.
        #[schemars(with = "Scalar")]
        connection: Text,
        /// A table or view, as name or schema.name.
        #[schemars(with = "Option<Scalar>")]
        table: Option<Text>,
        /// A SELECT statement, in place of a table.
        #[schemars(with = "Option<Scalar>")]
        query: Option<Text>,
        /// For a column, the SQL that stands in for it, such as `md5(email)`.
        #[schemars(with = "Option<schema::Map<Scalar>>")]
        expressions: Option<Map>,
        /// Makes it a change log: each key's row with the highest values in these columns counts.
        #[schemars(with = "Option<schema::List>")]
        latest_by: Option<List>,
    }
}

impl Merge for Vec<Maintenance> {}

impl Merge for Slo {
    fn merge(&self, inherited: &Self) -> Self {
        Self {
            max_difference: self.max_difference.or(&inherited.max_difference),
            max_hard_deletes: self.max_hard_deletes.or(&inherited.max_hard_deletes),
            max_unverified: self.max_unverified.or(&inherited.max_unverified),
            min_different_rows: self.min_different_rows.or(&inherited.min_different_rows),
            min_rows: self.min_rows.or(&inherited.min_rows),
            r#for: self.r#for.or(&inherited.r#for),
            stale_after: self.stale_after.or(&inherited.stale_after),
            objective: self.objective.or(&inherited.objective),
            window: self.window.or(&inherited.window),
        }
    }
}
