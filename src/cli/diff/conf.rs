//! data-diff's TOML file: `[database.NAME]`, `[run.default]` and `[run.NAME]`.
//!
//! Errors name keys and never quote the file, whose lines hold passwords.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use toml::{Table, Value};

use super::args::Flags;
use super::job::Place;
use super::load;
use crate::cli::{settings, url_parts};
use crate::config::{decode, expand};
use crate::model::Sides;

/// One run of a file, on top of its `[run.default]`.
pub(super) struct Conf {
    /// `FILE: run.NAME`, for errors.
    origin: String,
    databases: Table,
    run: Table,
}

impl Conf {
    pub(super) fn read(path: &Path, run: Option<&str>) -> anyhow::Result<Self> {
        let file = path.display();
        let content = std::fs::read(path).with_context(|| format!("cannot read {file}"))?;
        let text = decode(&content).map_err(|cause| anyhow!("{file}: {cause}"))?;
        let (databases, settings) = parse(&text, run).with_context(|| file.to_string())?;
        Ok(Self {
            origin: format!("{file}: run.{}", run.unwrap_or("default")),
            databases,
            run: settings,
        })
    }

    pub(super) fn flags(&self) -> anyhow::Result<Flags> {
        let mut settings = (self.run.iter()).filter(|(key, _)| !matches!(key.as_str(), "1" | "2"));
        settings.try_fold(Flags::default(), |flags, (key, value)| {
            let one = settings::read(key, value, expanded);
            Ok(flags.or(one.with_context(|| format!("{}.{key}", self.origin))?))
        })
    }

    pub(super) fn places(&self) -> anyhow::Result<Sides<Place>> {
        let place = |side| (self.place(side)).with_context(|| format!("{}.{side}", self.origin));
        Ok(Sides::new(place("1")?, place("2")?))
    }

    fn place(&self, side: &str) -> anyhow::Result<Place> {
        let Some(Value::Table(settings)) = self.run.get(side) else {
            bail!("set {side}.database and {side}.table, or choose a run with --run");
        };
        refuse_unknown(settings, &["database", "table", "threads"])?;
        let database = required(settings, "database")?;
        let url = if database.contains("://") {
            database
        } else {
            let known = self.databases.get(&database).and_then(Value::as_table);
            let known = known.ok_or_else(|| no_such("database", &self.databases))?;
            url(known).with_context(|| format!("database.{database}"))?
        };
        let threads = optional(settings, "threads")?.map(|text| load::threads(&text));
        Ok(Place {
            url,
            table: required(settings, "table")?,
            threads: threads
                .transpose()
                .map_err(|why| anyhow!("threads: {why}"))?,
        })
    }
}

/// The databases, and the settings of the chosen run.
fn parse(text: &str, run: Option<&str>) -> anyhow::Result<(Table, Table)> {
    let mut file: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().matches('\n').count() + 1;
        anyhow!("line {line}: {}", error.message())
    })?;
    refuse_unknown(&file, &["database", "run"])?;
    let databases = section(&mut file, "database")?;
    let mut runs = section(&mut file, "run")?;
    if let Some(name) = run.filter(|name| !runs.contains_key(*name)) {
        return Err(no_such("run", &runs).context(format!("--run {name}")));
    }
    let mut settings = section(&mut runs, "default")?;
    for (key, value) in section(&mut runs, run.unwrap_or("default"))? {
        match (settings.get_mut(&key), value) {
            (Some(Value::Table(side)), Value::Table(own)) if key == "1" || key == "2" => {
                side.extend(own);
            }
            (_, value) => drop(settings.insert(key, value)),
        }
    }
    Ok((databases, settings))
}

fn section(parent: &mut Table, name: &str) -> anyhow::Result<Table> {
    match parent.remove(name) {
        None => Ok(Table::new()),
        Some(Value::Table(section)) => Ok(section),
        Some(_) => bail!("{name} must be a table, under a heading in single brackets"),
    }
}

fn no_such(what: &str, known: &Table) -> anyhow::Error {
    let names: Vec<_> = known.keys().map(String::as_str).collect();
    match names.as_slice() {
        [] => anyhow!("the file has no [{what}.NAME]"),
        _ => anyhow!("no such {what}; the file has {}", names.join(", ")),
    }
}

fn refuse_unknown(table: &Table, known: &[&str]) -> anyhow::Result<()> {
    match table.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => bail!("unknown key {key}; the keys here are {}", known.join(", ")),
        None => Ok(()),
    }
}

/// The URL that a `[database.NAME]` stands for.
fn url(database: &Table) -> anyhow::Result<String> {
    let parts = (database.keys()).map(|key| Ok((key.clone(), required(database, key)?)));
    url_parts::url(&parts.collect::<anyhow::Result<_>>()?)
}

fn required(table: &Table, key: &str) -> anyhow::Result<String> {
    optional(table, key)?.with_context(|| format!("{key} is missing"))
}

fn optional(table: &Table, key: &str) -> anyhow::Result<Option<String>> {
    let value = table.get(key).map(expanded);
    value.transpose().with_context(|| key.to_owned())
}

fn expanded(value: &Value) -> anyhow::Result<String> {
    expand(&settings::scalar(value)?).map_err(anyhow::Error::msg)
}
