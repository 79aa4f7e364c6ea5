//! The `connections` section.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::problem::Problem;
use super::text::{self, Reader, blame};
use super::{Share, file};
use crate::connect::Database;
use crate::secret::Secret;

/// A database, not yet connected. Two are equal when their settings are.
#[derive(Clone)]
pub(crate) struct Connection {
    pub database: Database,
    settings: Declared,
}

#[derive(Clone, PartialEq)]
struct Declared {
    url: Secret,
    password: Option<Secret>,
    password_file: Option<PathBuf>,
    max_connections: Option<usize>,
    statement_timeout: Option<Duration>,
    max_load: Option<Share>,
    max_replica_lag: Option<Duration>,
    timezone: Option<chrono_tz::Tz>,
}

impl PartialEq for Connection {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}

pub(super) fn validate_all(
    file: &file::File,
    reader: &Reader,
) -> Result<BTreeMap<String, Connection>, Problem> {
    let mut connections = BTreeMap::new();
    for (name, section) in file.connections.iter().flatten() {
        let name = reader.read(name, text::name)?;
        let connection = validate(&name, section, reader)?;
        connections.insert(name, connection);
    }
    Ok(connections)
}

fn validate(
    name: &str,
    section: &file::Connection,
    reader: &Reader,
) -> Result<Connection, Problem> {
    if let (Some(_), Some(second)) = (&section.password, &section.password_file) {
        return Err(blame(
            second,
            "give either `password` or `password_file`, not both",
        ));
    }
    let settings = Declared {
        url: reader.read(&section.url, text::secret)?,
        password: reader.optional(&section.password, |password| Ok(Secret::from(password)))?,
        password_file: reader
            .optional(&section.password_file, text::non_empty)?
            .map(|path| reader.folder.join(path)),
        max_connections: reader.optional(&section.max_connections, text::positive)?,
        statement_timeout: reader.optional(&section.statement_timeout, text::positive_duration)?,
        max_load: reader.optional(&section.max_load, |text| match text.parse()? {
            Share::NONE => Err("a max_load of 0% would allow no query".into()),
            share => Ok(share),
        })?,
        max_replica_lag: reader.optional(&section.max_replica_lag, text::positive_duration)?,
        timezone: reader.optional(&section.timezone, text::timezone)?,
    };

    let mut builder = Database::builder(settings.url.expose())
        .name(name)
        .base_dir(reader.folder);
    if let Some(count) = settings.max_connections {
        builder = builder.max_connections(count);
    }
    if let Some(password) = &settings.password {
        builder = builder.password(password.expose());
    }
    if let Some(path) = &settings.password_file {
        builder = builder.password_file(path);
    }
    if let Some(timeout) = settings.statement_timeout {
        builder = builder.statement_timeout(timeout);
    }
    if let Some(load) = settings.max_load {
        builder = builder.max_load(load.ratio());
    }
    if let Some(lag) = settings.max_replica_lag {
        builder = builder.max_replica_lag(lag);
    }
    if let Some(zone) = settings.timezone {
        builder = builder.timezone(zone.name());
    }
    let database = builder
        .build()
        .map_err(|error| blame(&section.url, error.to_string()))?;
    Ok(Connection { database, settings })
}
