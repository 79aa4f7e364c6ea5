//! The flags that spare a database.

use std::str::FromStr;
use std::time::Duration;

use super::common::merge;
use crate::config::Share;
use crate::connect::Database;
use crate::model::{Result, parse_age};

pub(super) const LOAD: &str = "Speed and load";

#[derive(clap::Args, Default)]
pub(in crate::cli) struct LoadFlags {
    /// Connections per side; serial is 1 [default: up to 4]
    #[arg(short = 'j', long, value_name = "N|serial", value_parser = threads, help_heading = LOAD)]
    pub threads: Option<usize>,
    /// The longest that one query may take [default: 15min]
    #[arg(long, value_name = "DURATION", value_parser = timeout, help_heading = LOAD)]
    statement_timeout: Option<Duration>,
    /// The share of the time in which a connection may be busy, such as 25%
    #[arg(long, value_name = "PERCENT", value_parser = Share::from_str, help_heading = LOAD)]
    max_load: Option<Share>,
    /// Pause while a server that is a replica lags more than this
    #[arg(long, value_name = "DURATION", value_parser = parse_age, help_heading = LOAD)]
    max_replica_lag: Option<Duration>,
}

impl LoadFlags {
    pub(super) fn or(self, other: Self) -> Self {
        merge! { self, other; threads statement_timeout max_load max_replica_lag }
    }

    pub fn open(
        &self,
        url: &str,
        zone: &Option<String>,
        connections: Option<usize>,
    ) -> Result<Database> {
        let mut builder = Database::builder(url);
        if let Some(count) = connections {
            builder = builder.max_connections(count);
        }
        if let Some(zone) = zone {
            builder = builder.timezone(zone);
        }
        if let Some(limit) = self.statement_timeout {
            builder = builder.statement_timeout(limit);
        }
        if let Some(share) = self.max_load {
            builder = builder.max_load(share.ratio());
        }
        if let Some(lag) = self.max_replica_lag {
            builder = builder.max_replica_lag(lag);
        }
        builder.build()
    }
}

pub(in crate::cli) fn threads(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        Ok(count @ 1..=256) => Ok(count),
        _ if text.eq_ignore_ascii_case("serial") => Ok(1),
        _ => Err("write a number from 1 to 256, or serial"),
    }
}

fn timeout(text: &str) -> anyhow::Result<Duration> {
    let limit = parse_age(text)?;
    anyhow::ensure!(limit.as_millis() > 0, "no query can end that soon");
    Ok(limit)
}
