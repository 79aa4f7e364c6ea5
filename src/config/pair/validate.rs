//! The `defaults`, `pairs` and `pipelines` sections.

use std::collections::BTreeMap;

use chrono_tz::Tz;

use super::{Pair, Role, RunKind, Slo};
use crate::compare::Options;
use crate::config::file::{self, Key, Settings, Text};
use crate::config::names::Names;
use crate::config::problem::Problem;
use crate::config::text::{self, Reader, blame};
use crate::config::{
    Comparison, Connection, DatabasePair, NamedSide, Schedule, Share, labels, maintenance,
};

const DEFAULT_SCHEDULE: &str = "every 15m";
const FOLLOWED_SCHEDULE: &str = "every 30s";
const FOLLOWED_SWEEP: &str = "every 1d";
/// Long enough for any healthy run; it is there so that a connection that went silent is given up.
const DEFAULT_TIMEOUT: &str = "12h";
const DEFAULT_MAX_TRACKED_KEYS: usize = 10_000;

pub(in crate::config) fn validate_all(
    file: &file::File,
    connections: &BTreeMap<String, Connection>,
    reader: &Reader,
) -> Result<(Vec<Pair>, Vec<DatabasePair>), Problem> {
    let defaults = file.defaults.as_ref().map(|defaults| defaults.over(None));
    let mut pairs = PairReader {
        reader,
        connections,
        defaults,
        maintenance: file.maintenance.as_deref().unwrap_or_default(),
        valid: Vec::new(),
        names: Names::default(),
    };
    for pair in file.pairs.iter().flatten() {
        pairs.add_pair(pair)?;
    }
    for pipeline in file.pipelines.iter().flatten() {
        pairs.add_pipeline(pipeline)?;
    }
    let databases = file.databases.iter().flatten();
    let valid = Result::<Vec<_>, _>::from_iter(databases.clone().map(|it| pairs.database(it)))?;
    for (section, database) in databases.zip(&valid) {
        pairs.names.reserve(&database.name, &section.name)?;
    }
    Ok((pairs.valid, valid))
}

pub(super) struct PairReader<'a> {
    pub reader: &'a Reader<'a>,
    connections: &'a BTreeMap<String, Connection>,
    pub defaults: Option<Settings>,
    maintenance: &'a [file::Maintenance],
    valid: Vec<Pair>,
    pub names: Names,
}

impl PairReader<'_> {
    fn add_pair(&mut self, section: &file::Pair) -> Result<(), Problem> {
        let name = self.names.read(&section.name, self.reader)?;
        let sides = [self.side(&section.source)?, self.side(&section.target)?];
        let settings = section.over(self.defaults.as_ref());
        let pair = self.pair(name, &section.name, sides, &settings)?;
        self.valid.push(pair);
        Ok(())
    }

    fn add_pipeline(&mut self, section: &file::Pipeline) -> Result<(), Problem> {
        let pipeline = self.names.read(&section.name, self.reader)?;
        if section.stages.len() < 2 {
            return Err(blame(
                &section.name,
                format!("the pipeline {pipeline} needs at least two stages"),
            ));
        }
        let first = &section.stages[0];
        let mut own = first.over(None);
        own.r#where = Key::Absent;
        if !own.is_empty() {
            let cause = "a stage's settings apply to the hop that ends at it, so the first stage takes only `where`";
            return Err(blame(&first.name, cause));
        }
        let shared = section.over(self.defaults.as_ref());
        for [from, to] in section.stages.array_windows() {
            let from_name = self.reader.read(&from.name, text::name)?;
            let to_name = self.reader.read(&to.name, text::name)?;
            let name = text::name(&format!("{pipeline}.{from_name}.{to_name}"))
                .map_err(|cause| blame(&to.name, cause))?;
            let name = self.names.claim(name, &to.name)?;
            // A stage's `where` is its side's own filter, and leaves the shared one in place.
            let settings = Settings {
                r#where: shared.r#where.clone(),
                ..to.over(Some(&shared))
            };
            let sides = [self.stage(from)?, self.stage(to)?];
            let mut hop = self.pair(name, &to.name, sides, &settings)?;
            hop.labels.insert("pipeline".into(), pipeline.clone());
            hop.pipeline = Some(pipeline.clone());
            hop.stages = [from_name, to_name];
            self.valid.push(hop);
        }
        Ok(())
    }

    pub fn side(&self, side: &file::Side) -> Result<NamedSide, Problem> {
        NamedSide::validate(side, self.connections, self.reader)
    }

    fn stage(&self, stage: &file::Stage) -> Result<NamedSide, Problem> {
        self.side(&file::Side {
            connection: stage.connection.clone(),
            table: stage.table.clone(),
            query: stage.query.clone(),
            expressions: stage.expressions.clone(),
            latest_by: stage.latest_by.clone(),
            r#where: stage.r#where.get().cloned(),
        })
    }

    pub fn pair(
        &self,
        name: String,
        place: &Text,
        sides: [NamedSide; 2],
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
        let timezone = reader.or_default(settings.timezone.get(), "UTC", text::timezone)?;
        let windows = self
            .maintenance
            .iter()
            .chain(settings.maintenance.get().into_iter().flatten());
        let windows = windows.map(|section| maintenance::validate(section, timezone, reader));
        let follows = reader.or_default(settings.follow.get(), "false", text::boolean)?;
        Ok(Pair {
            follows,
            comparison: Comparison::validate(&name, sides, settings, Options::check, reader)?,
            schedules: self.schedules(settings, follows, timezone)?,
            maintenance: windows.collect::<Result<_, _>>()?,
            timezone,
            timeout,
            sweep_timeout: reader
                .optional(settings.sweep_timeout.get(), text::positive_duration)?
                .unwrap_or(timeout),
            keep_values: reader.or_default(settings.keep_values.get(), "false", text::boolean)?,
            max_tracked_keys: reader
                .optional(settings.max_tracked_keys.get(), text::positive)?
                .unwrap_or(DEFAULT_MAX_TRACKED_KEYS),
            labels: labels::validate(&settings.labels, reader)?,
            slo: self.slo(&settings.slo.get().cloned().unwrap_or_default())?,
            pipeline: None,
            stages: Default::default(),
            database: None,
            role: Role::Comparing,
            name,
        })
    }

    fn schedules(
        &self,
        settings: &Settings,
        follows: bool,
        timezone: Tz,
    ) -> Result<BTreeMap<RunKind, Schedule>, Problem> {
        let reader = self.reader;
        let parse = |text: &str| Schedule::parse(text, timezone);
        let default = if follows {
            FOLLOWED_SCHEDULE
        } else {
            DEFAULT_SCHEDULE
        };
        let main = reader.or_default(settings.schedule.get(), default, parse)?;
        let mut schedules = BTreeMap::from([(RunKind::Scheduled, main)]);
        for (kind, setting) in [
            (RunKind::KeySweep, &settings.key_sweep),
            (RunKind::Sweep, &settings.sweep),
        ] {
            if let Some(schedule) = reader.optional(setting.get(), parse)? {
                schedules.insert(kind, schedule);
            }
        }
        // No log shows corruption, and any doubt is settled by a sweep.
        if follows {
            let sweep = reader.or_default(settings.sweep.get(), FOLLOWED_SWEEP, parse)?;
            schedules.insert(RunKind::Sweep, sweep);
        }
        Ok(schedules)
    }

    fn slo(&self, slo: &file::Slo) -> Result<Slo, Problem> {
        let reader = self.reader;
        Ok(Slo {
            max_difference: reader.or_default(slo.max_difference.get(), "0%", str::parse)?,
            max_hard_deletes: reader.optional(slo.max_hard_deletes.get(), text::count)?,
            max_unverified: reader.or_default(slo.max_unverified.get(), "1%", str::parse)?,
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
}
