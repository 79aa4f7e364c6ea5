//! The `defaults`, `pairs` and `pipelines` sections.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use chrono_tz::Tz;

use super::{Comparison, Labels, Pair, RunKind, Side, Slo, Source};
use crate::config::file::{self, Key, List, Map, Settings, Text};
use crate::config::problem::{Problem, suggestion};
use crate::config::text::{self, Reader, blame};
use crate::config::{Connection, Schedule, Share};

const DEFAULT_SCHEDULE: &str = "every 15m";
const DEFAULT_RECHECK: &str = "10s";
/// Long enough for any healthy run; it is there so that a connection that went silent is given up.
const DEFAULT_TIMEOUT: &str = "12h";
const DEFAULT_MAX_TRACKED_KEYS: usize = 10_000;

/// Labels that alerts, `rowdrift_pair_info` or Prometheus itself already set.
const RESERVED_LABELS: [&str; 9] = [
    "alertname",
    "pair",
    "audit",
    "job",
    "instance",
    "source_connection",
    "source_table",
    "target_connection",
    "target_table",
];

pub(in crate::config) fn validate_all(
    file: &file::File,
    connections: &BTreeMap<String, Connection>,
    reader: &Reader,
) -> Result<Vec<Pair>, Problem> {
    let defaults = file.defaults.as_ref().map(|defaults| defaults.over(None));
    let mut pairs = Pairs::new(reader, connections, defaults);
    for pair in file.pairs.iter().flatten() {
        pairs.add_pair(pair)?;
    }
    for pipeline in file.pipelines.iter().flatten() {
        pairs.add_pipeline(pipeline)?;
    }
    Ok(pairs.valid)
}

pub(in crate::config) struct Pairs<'a> {
    reader: &'a Reader<'a>,
    connections: &'a BTreeMap<String, Connection>,
    defaults: Option<Settings>,
    valid: Vec<Pair>,
    /// The line on which each name was taken.
    lines: HashMap<String, u64>,
}

impl<'a> Pairs<'a> {
    pub fn new(
        reader: &'a Reader<'a>,
        connections: &'a BTreeMap<String, Connection>,
        defaults: Option<Settings>,
    ) -> Self {
        Self {
            reader,
            connections,
            defaults,
            valid: Vec::new(),
            lines: HashMap::new(),
        }
    }

    fn add_pair(&mut self, section: &file::Pair) -> Result<(), Problem> {
        let name = self.claim(self.reader.read(&section.name, text::name)?, &section.name)?;
        let sides = [self.side(&section.source)?, self.side(&section.target)?];
        self.valid.push(self.pair(
            name,
            &section.name,
            sides,
            &section.over(self.defaults.as_ref()),
        )?);
        Ok(())
    }

    fn add_pipeline(&mut self, section: &file::Pipeline) -> Result<(), Problem> {
        let pipeline = self.claim(self.reader.read(&section.name, text::name)?, &section.name)?;
        if section.stages.len() < 2 {
            return Err(blame(
                &section.name,
                format!("the pipeline {pipeline} needs at least two stages"),
            ));
        }
        let first = &section.stages[0];
        if !(Settings {
            r#where: Key::Absent,
            ..first.over(None)
        })
        .is_empty()
        {
            let cause = "a stage's settings apply to the hop that ends at it, so the first stage takes only `where`";
            return Err(blame(&first.name, cause));
        }
        let shared = section.over(self.defaults.as_ref());
        for [from, to] in section.stages.array_windows() {
            let (from_name, to_name) = (
                self.reader.read(&from.name, text::name)?,
                self.reader.read(&to.name, text::name)?,
            );
            let name = text::name(&format!("{pipeline}.{from_name}.{to_name}"))
                .map_err(|cause| blame(&to.name, cause))?;
            let name = self.claim(name, &to.name)?;
            // A stage's `where` is its side's own filter, and leaves the shared one in place.
            let settings = Settings {
                r#where: shared.r#where.clone(),
                ..to.over(Some(&shared))
            };
            let mut hop = self.pair(
                name,
                &to.name,
                [self.stage(from)?, self.stage(to)?],
                &settings,
            )?;
            hop.labels.insert("pipeline".into(), pipeline.clone());
            hop.pipeline = Some(pipeline.clone());
            self.valid.push(hop);
        }
        Ok(())
    }

    pub fn claim(&mut self, name: String, place: &Text) -> Result<String, Problem> {
        match self.lines.insert(name.clone(), place.defined.line()) {
            Some(line) => Err(blame(
                place,
                format!("the name {name} is already used on line {line}"),
            )),
            None => Ok(name),
        }
    }

    fn stage(&self, stage: &file::Stage) -> Result<Side, Problem> {
        self.side(&file::Side {
            connection: stage.connection.clone(),
            table: stage.table.clone(),
            query: stage.query.clone(),
            r#where: stage.r#where.get().cloned(),
        })
    }

    pub fn side(&self, side: &file::Side) -> Result<Side, Problem> {
        let connection = self.reader.read(&side.connection, |name| {
            match self.connections.contains_key(name) {
                true => Ok(name.to_owned()),
                false if name.contains("://") => {
                    Err("give the name of an entry under `connections`, not a URL".into())
                }
                false => {
                    let known: Vec<&str> = self.connections.keys().map(String::as_str).collect();
                    Err(format!(
                        "unknown connection `{name}`{}",
                        suggestion(name, &known)
                    ))
                }
            }
        })?;
        let source = match (&side.table, &side.query) {
            (Some(table), None) => Source::Table(self.reader.read(table, text::non_empty)?),
            (None, Some(query)) => Source::Query(self.reader.read(query, text::non_empty)?),
            (Some(_), Some(query)) => {
                return Err(blame(query, "give either `table` or `query`, not both"));
            }
            (None, None) => {
                return Err(blame(
                    &side.connection,
                    "this side needs a `table` or a `query`",
                ));
            }
        };
        Ok(Side {
            connection,
            source,
            filter: self.reader.optional(&side.r#where, text::non_empty)?,
        })
    }

    fn pair(
        &self,
        name: String,
        place: &Text,
        sides: [Side; 2],
        settings: &Settings,
    ) -> Result<Pair, Problem> {
        if sides[0] == sides[1] {
            return Err(blame(place, format!("{name} compares a table with itself")));
        }
        let reader = self.reader;
        let timeout = reader.or_default(
            settings.timeout.get(),
            DEFAULT_TIMEOUT,
            text::positive_duration,
        )?;
        Ok(Pair {
            comparison: self.comparison(&name, sides, settings)?,
            schedules: self.schedules(settings)?,
            timeout,
            sweep_timeout: reader
                .optional(settings.sweep_timeout.get(), text::positive_duration)?
                .unwrap_or(timeout),
            keep_values: reader
                .optional(settings.keep_values.get(), text::boolean)?
                .unwrap_or(false),
            max_tracked_keys: reader
                .optional(settings.max_tracked_keys.get(), text::positive)?
                .unwrap_or(DEFAULT_MAX_TRACKED_KEYS),
            labels: self.labels(&settings.labels)?,
            slo: self.slo(&settings.slo.get().cloned().unwrap_or_default())?,
            pipeline: None,
            name,
        })
    }

    pub fn comparison(
        &self,
        name: &str,
        [source, target]: [Side; 2],
        settings: &Settings,
    ) -> Result<Comparison, Problem> {
        let reader = self.reader;
        let update_column = reader.optional(settings.update_column.get(), text::non_empty)?;
        let min_age = reader
            .optional(settings.min_age.get(), text::duration)?
            .unwrap_or(Duration::ZERO);
        let max_age = reader.optional(
            settings.max_age.get(),
            |text| match text::positive_duration(text)? {
                _ if update_column.is_none() => Err(format!(
                    "max_age needs an update_column, and {name} has none"
                )),
                age if age <= min_age => {
                    Err(format!("max_age must be longer than the min_age of {name}"))
                }
                age => Ok(age),
            },
        )?;
        Ok(Comparison {
            source,
            target,
            key: self.names(&settings.key)?,
            columns: self.names(&settings.columns)?,
            ignore: self.names(&settings.ignore)?,
            rename: self.by_column(&settings.rename, text::non_empty)?,
            tolerance: self.by_column(&settings.tolerance, text::parsed)?,
            filter: reader.optional(settings.r#where.get(), text::non_empty)?,
            update_column,
            min_age,
            max_age,
            recheck: reader.or_default(settings.recheck.get(), DEFAULT_RECHECK, text::duration)?,
            algorithm: reader.optional(settings.algorithm.get(), text::parsed)?,
            bisection_factor: reader.optional(settings.bisection_factor.get(), |text| {
                match text::positive(text)? {
                    1 => Err("a segment is split into at least 2 parts".into()),
                    factor => Ok(factor),
                }
            })?,
            bisection_threshold: reader
                .optional(settings.bisection_threshold.get(), text::positive)?,
            threads: reader.optional(settings.threads.get(), text::positive)?,
        })
    }

    fn schedules(&self, settings: &Settings) -> Result<BTreeMap<RunKind, Schedule>, Problem> {
        let timezone = self
            .reader
            .optional(settings.timezone.get(), text::timezone)?
            .unwrap_or(Tz::UTC);
        let parse = |text: &str| Schedule::parse(text, timezone);
        let main = self
            .reader
            .or_default(settings.schedule.get(), DEFAULT_SCHEDULE, parse)?;
        let mut schedules = BTreeMap::from([(RunKind::Scheduled, main)]);
        for (kind, setting) in [
            (RunKind::KeySweep, &settings.key_sweep),
            (RunKind::Sweep, &settings.sweep),
        ] {
            schedules.extend(
                self.reader
                    .optional(setting.get(), parse)?
                    .map(|schedule| (kind, schedule)),
            );
        }
        Ok(schedules)
    }

    fn slo(&self, slo: &file::Slo) -> Result<Slo, Problem> {
        let reader = self.reader;
        Ok(Slo {
            max_difference: reader.or_default(slo.max_difference.get(), "0%", str::parse)?,
            max_hard_deletes: reader.optional(slo.max_hard_deletes.get(), text::count)?,
            min_different_rows: reader.or_default(
                slo.min_different_rows.get(),
                "1",
                text::count,
            )?,
            min_rows: reader.or_default(slo.min_rows.get(), "0", text::count)?,
            alert_after: reader.or_default(slo.r#for.get(), "0s", text::duration)?,
            stale_after: reader.optional(slo.stale_after.get(), text::positive_duration)?,
            objective: reader.or_default(slo.objective.get(), "99.9%", |text| {
                match text.parse()? {
                    Share::ALL => {
                        Err("the objective must be below 100%, or there is no error budget".into())
                    }
                    share => Ok(share),
                }
            })?,
            window: reader.or_default(slo.window.get(), "30d", text::positive_duration)?,
        })
    }

    pub fn labels(&self, labels: &Key<Map>) -> Result<Labels, Problem> {
        let name = |name: &str| match name {
            _ if RESERVED_LABELS.contains(&name) => Err(format!("the label `{name}` is reserved")),
            _ if text::is_identifier(name) && !name.starts_with("__") => Ok(name.to_owned()),
            _ => Err(format!(
                "`{name}` is not a valid label name; use letters, digits and `_`"
            )),
        };
        let entries = labels.get().into_iter().flatten();
        entries
            .map(|(key, value)| {
                Ok((
                    self.reader.read(key, name)?,
                    self.reader.read(value, text::non_empty)?,
                ))
            })
            .collect()
    }

    fn names(&self, list: &Key<List>) -> Result<Vec<String>, Problem> {
        list.get()
            .iter()
            .flat_map(|list| &list.0)
            .map(|name| self.reader.read(name, text::non_empty))
            .collect()
    }

    fn by_column<T>(
        &self,
        map: &Key<Map>,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Vec<(String, T)>, Problem> {
        let entries = map.get().into_iter().flatten();
        entries
            .map(|(column, value)| Ok((column.value.clone(), self.reader.read(value, parse)?)))
            .collect()
    }
}
