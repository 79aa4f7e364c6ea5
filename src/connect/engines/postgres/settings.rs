//! The settings that each query brings along.

use std::time::Duration;

use super::learned::WHICH_SERVER;
use super::transaction::Watch;
use Purpose::{Buckets, EveryQuery, Trial};

/// Without these, values would be read wrongly. A server that refuses one cannot be compared.
pub(super) const NEEDED: [&str; 5] = [
    "timezone = 'UTC'",
    "datestyle = 'ISO'",
    "intervalstyle = 'postgres'",
    "extra_float_digits = 3",
    "bytea_output = 'hex'",
];

/// Ends a query whose client was killed. Servers on some systems refuse the setting, and this returns no row.
const END_WITH_THE_CLIENT: &str = "SELECT WHERE CASE WHEN version() LIKE 'PostgreSQL %linux%' \
    THEN set_config('client_connection_check_interval', '1s', true) IS NULL END; ";

pub(super) const SHA256: &str = "sha256";

/// A statement that a query can do without.
pub(super) struct Optional {
    pub name: &'static str,
    pub statement: String,
    pub purpose: Purpose,
}

pub(super) enum Purpose {
    EveryQuery,
    /// Queries that sort rows into buckets.
    Buckets,
    /// It only shows whether the server takes it.
    Trial,
}

pub(super) fn needed() -> String {
    NEEDED
        .map(|setting| format!("SET LOCAL {setting}; "))
        .concat()
}

pub(super) fn optional(statement_timeout: Duration, version: Option<u32>) -> Vec<Optional> {
    let set = |name, value: &str, purpose| Optional {
        name,
        statement: format!("SET LOCAL {name} = {value}; "),
        purpose,
    };
    let mut settings = vec![
        // Without it the pool still cancels a query, a little later.
        set(
            "statement_timeout",
            &statement_timeout.as_millis().to_string(),
            EveryQuery,
        ),
        set("idle_in_transaction_session_timeout", "'1min'", EveryQuery),
        // Compiling a checksum takes longer than it saves on a chunk.
        set("jit", "off", EveryQuery),
        // One connection is one core, or `max_connections` and `max_load` would mean little.
        set("max_parallel_workers_per_gather", "0", EveryQuery),
        // The planner would rather sort every row.
        set("enable_sort", "off", Buckets),
        set("work_mem", "'16MB'", Buckets),
        Optional {
            name: SHA256,
            statement: "SELECT WHERE encode(sha256(''), 'hex') = ''; ".to_owned(),
            purpose: Trial,
        },
        Optional {
            name: "pg_postmaster_start_time",
            statement: WHICH_SERVER.to_owned(),
            purpose: EveryQuery,
        },
    ];
    settings.extend(Watch::BEST_FIRST.map(|watch| Optional {
        name: watch.needs(),
        statement: format!("{}; CLOSE rowdrift_watch; ", watch.start()),
        purpose: Trial,
    }));
    if version >= Some(140_000) {
        settings.push(Optional {
            name: "client_connection_check_interval",
            statement: END_WITH_THE_CLIENT.to_owned(),
            purpose: EveryQuery,
        });
    }
    settings
}
