//! The `connections` section.

use std::collections::BTreeMap;
use std::time::Duration;

use super::problem::Problem;
use super::text::{self, Reader, blame};
use super::{Share, file};
use crate::connect::Database;
use crate::secret::{PasswordCommand, PasswordSource, Secret};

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
    password_source: Option<PasswordSource>,
    max_connections: Option<usize>,
    statement_timeout: Option<Duration>,
    max_load: Option<Share>,
    max_replica_lag: Option<Duration>,
    timezone: Option<chrono_tz::Tz>,
    publication: Option<String>,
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
    let settings = Declared {
        url: reader.read(&section.url, text::secret)?,
        password: reader.optional(&section.password, |password| Ok(Secret::from(password)))?,
        password_source: password_source(section, reader)?,
        max_connections: reader.optional(&section.max_connections, text::positive)?,
        statement_timeout: reader.optional(&section.statement_timeout, text::positive_duration)?,
        max_load: reader.optional(&section.max_load, |text| match text.parse()? {
            Share::NONE => Err("a max_load of 0% would allow no query".into()),
            share => Ok(share),
        })?,
        max_replica_lag: reader.optional(&section.max_replica_lag, text::positive_duration)?,
        timezone: reader.optional(&section.timezone, text::timezone)?,
        publication: reader.optional(&section.publication, text::non_empty)?,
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
    if let Some(source) = &settings.password_source {
        builder = builder.password_source(source.clone());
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
    if let Some(name) = &settings.publication {
        builder = builder.publication(name);
    }
    let database = builder
        .build()
        .map_err(|error| blame(&section.url, error.to_string()))?;
    if let Some(name) = &section.publication
        && database.engine().name != "PostgreSQL"
    {
        return Err(blame(name, "only PostgreSQL has publications"));
    }
    Ok(Connection { database, settings })
}

fn password_source(
    section: &file::Connection,
    reader: &Reader,
) -> Result<Option<PasswordSource>, Problem> {
    let command = section.password_command.as_ref().map(|it| it.0.as_slice());
    let given = section.password.iter().chain(&section.password_file);
    if let Some(second) = given.chain(command.and_then(<[_]>::first)).nth(1) {
        return Err(blame(
            second,
            "give only one of `password`, `password_file` and `password_command`",
        ));
    }
    let words = match command {
        None => {
            let path = reader.optional(&section.password_file, text::non_empty)?;
            return Ok(path.map(|path| PasswordSource::File(reader.folder.join(path))));
        }
        Some([]) => return Err(blame(&section.url, "password_command names no program")),
        Some([line]) => words_of(line)?,
        Some(words) => words.to_vec(),
    };
    let words = reader.each(&words, |word| Ok(Secret::from(word)))?;
    let command = PasswordCommand::new(words, reader.folder.to_owned());
    Ok(Some(PasswordSource::Command(command)))
}

/// A line is split before its variables are filled in, so that each value stays one word.
fn words_of(line: &file::Text) -> Result<Vec<file::Text>, Problem> {
    let words = shlex::split(&line.value).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| blame(line, "the command is empty, or has an open quote"))?;
    let needs_shell = |word: &String| ["|", "||", "&&", ";", ">", "<"].contains(&word.as_str());
    if words.iter().any(needs_shell) {
        let cause = "no shell reads the command; for a pipe, write sh -c '...'";
        return Err(blame(line, cause));
    }
    let placed = |value| file::Text {
        value,
        ..line.clone()
    };
    Ok(words.into_iter().map(placed).collect())
}
