//! From arguments to a comparison that is ready to run.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::args::{Args, Flags};
use super::conf::Conf;
use super::explain;
use crate::cli::binding;
use crate::cli::report::{Format, Subject, is_report, remove_stale, replaceable};
use crate::connect::Database;
use crate::diff::{Diff, Materialize, Purpose};
use crate::discover::{Scope, Waiver};
#[cfg(feature = "lake")]
use crate::lake::takes_in;
use crate::model::{Side, Sides};
use crate::repair::Repair;
use crate::secret::is_connection_string;

const DEFAULT_TABLE_WRITE_LIMIT: u64 = 1000;
/// The table that is all of what a URL of files names.
const WHOLE_FOLDER: &str = ".";

/// Where one side is. The URL may hold a password, so this is not `Debug`.
pub(super) struct Place {
    pub url: String,
    pub table: String,
    pub threads: Option<usize>,
}

impl Place {
    fn query(&self) -> Option<&str> {
        query(&self.table)
    }
}

/// The SQL, if a query in brackets stands in the table's place.
fn query(table: &str) -> Option<&str> {
    let sql = table.trim().strip_prefix('(')?.strip_suffix(')')?;
    sql.contains(char::is_whitespace).then_some(sql)
}

/// What goes to standard output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Print {
    Rows,
    Stats { exclusive_sample: bool },
    Report,
    Plans,
}

/// A comparison and its outputs, checked as far as that can be done without a database.
pub(super) struct Job {
    pub diff: Diff,
    pub databases: Sides<Database>,
    pub subject: Subject,
    /// Set for whole databases. Each pair of tables then takes the place of those in `diff`.
    pub scope: Option<Scope>,
    pub is_cutover: bool,
    pub waivers: Vec<Waiver>,
    pub print: Print,
    pub json: bool,
    pub reports: Vec<(Format, PathBuf)>,
    pub repair_sql: Option<PathBuf>,
    pub repair: Option<Repair>,
    pub exit_zero: bool,
    pub log_level: tracing::Level,
    pub interactive: bool,
}

impl Job {
    /// Also removes what an earlier run wrote to the same paths, as soon as they are known: whatever
    /// fails from here on, no stale report says "equal".
    pub(super) fn prepare(args: Args) -> anyhow::Result<Self> {
        let conf = (args.conf.as_deref()).map(|path| Conf::read(path, args.run.as_deref()));
        #[cfg(feature = "lake")]
        let inputs = input_words(&args.places, conf.iter().flatten().next());
        let conf_path = args.conf.as_deref();
        let clear_outputs = |flags: &Flags| {
            for (path, is_csv) in output_paths(flags) {
                #[cfg(feature = "lake")]
                refuse_input(&path, is_csv, &inputs)?;
                // It may be a table whose name was mistyped, so only a run that ends well replaces it.
                if is_csv && !is_report(Format::Csv, &path) {
                    replaceable(&path, conf_path.map(|conf| ("--conf", conf)))?;
                } else {
                    remove_stale(&path, conf_path)?;
                }
            }
            anyhow::Ok(())
        };
        let mut flags = args.flags;
        clear_outputs(&flags)?;
        let conf = conf.transpose()?;
        if let Some(conf) = &conf {
            flags = flags.or(conf.flags()?);
            clear_outputs(&flags)?;
        }
        let places = match conf {
            Some(conf) if args.places.is_empty() => conf.places()?,
            _ => places(&args.places)?,
        };
        check(&flags)?;
        let (scope, is_cutover) = (args.whole.scope(), args.whole.cutover);
        let scope = match args.places.len() {
            2 => Some(scope),
            _ if scope == Scope::default() => None,
            _ => bail!(
                "--tables, --exclude and the schemas choose among all tables, so give only URL1 URL2"
            ),
        };
        if scope.is_some() || is_cutover {
            check_for_many(&flags, is_cutover)?;
        }
        for side in Side::BOTH {
            // A table's name is sent to the server and logged.
            ensure!(
                places[side].query().is_some() || !is_connection_string(&places[side].table),
                "the {side}'s table is a connection string; give the table's name there"
            );
        }
        let mut job = Self::new(&places, flags)?;
        let options = &mut job.diff.options;
        if scope.is_some() {
            options.optional_columns = options.column_names();
        }
        if is_cutover {
            options.for_cutover();
        }
        Ok(Self {
            scope,
            is_cutover,
            waivers: args.whole.waive,
            ..job
        })
    }

    fn new(places: &Sides<Place>, flags: Flags) -> anyhow::Result<Self> {
        let threads = Sides::from_fn(|side| flags.load.threads.or(places[side].threads));
        let databases = databases(places, threads, &flags)?;
        let tables = Sides::from_fn(|side| {
            let mut table = match places[side].query() {
                Some(sql) => databases[side].query(sql),
                None => databases[side].table(&places[side].table),
            };
            table.options = flags.common.side_options(side);
            table
        });
        let mut diff = Diff::with_options(tables, flags.options());
        diff.options.threads = threads.source.max(threads.target);
        diff.purpose = purpose(&flags);
        if flags.interactive {
            diff = diff.approve(explain::prompt());
        }
        let print = if flags.explain {
            Print::Plans
        } else if flags.common.reports_to_stdout() {
            Print::Report
        } else if flags.stats {
            let exclusive_sample = flags.sample_exclusive_rows;
            Print::Stats { exclusive_sample }
        } else {
            Print::Rows
        };
        let reports = flags.common.report_files();
        diff.purpose.shows_whole_rows =
            print == Print::Rows || reports.iter().any(|(format, _)| *format == Format::Csv);
        let repair = (flags.repair_sql.as_ref()).map(|_| Repair::new([("", &databases.target)]));
        Ok(Self {
            repair: repair.transpose().context(Side::Target)?,
            subject: Subject::of(&diff),
            diff,
            scope: None,
            is_cutover: false,
            waivers: Vec::new(),
            databases,
            print,
            json: flags.json,
            reports,
            repair_sql: flags.repair_sql,
            exit_zero: flags.common.exit_zero,
            log_level: match (flags.debug, flags.common.verbose) {
                (true, _) => tracing::Level::DEBUG,
                (_, true) => tracing::Level::INFO,
                _ => tracing::Level::WARN,
            },
            interactive: flags.interactive,
        })
    }
}

/// Each with whether it is CSV.
fn output_paths(flags: &Flags) -> impl Iterator<Item = (PathBuf, bool)> {
    let reports = flags.common.report_files().into_iter();
    let reports = reports.map(|(format, path)| (path, format == Format::Csv));
    reports.chain(flags.repair_sql.iter().map(|path| (path.clone(), false)))
}

/// Every URL and table that was named, even if the command turns out to be malformed.
#[cfg(feature = "lake")]
fn input_words(typed: &[String], conf: Option<&Conf>) -> Vec<String> {
    let configured = conf.and_then(|conf| conf.places().ok());
    let places = configured.iter().flat_map(Sides::iter);
    let words = places.flat_map(|place| [&place.url, &place.table]);
    let all_tables = (typed.len() == 2).then(|| WHOLE_FOLDER.to_owned());
    words.chain(typed).cloned().chain(all_tables).collect()
}

#[cfg(feature = "lake")]
fn refuse_input(path: &std::path::Path, is_csv: bool, words: &[String]) -> anyhow::Result<()> {
    // A new CSV file in a table's folder would be read as its rows from then on.
    let folder = path.with_file_name(".");
    let is_new_data = is_csv && !path.exists();
    let place = if is_new_data { &folder } else { path };
    let is_in = |url: &String| words.iter().any(|table| takes_in(url, table, place));
    ensure!(
        !words.iter().any(is_in),
        "{} is, or would be, among the files to compare; it was not replaced",
        path.display()
    );
    Ok(())
}

fn places(words: &[String]) -> anyhow::Result<Sides<Place>> {
    const FORMS: &str = "write URL1 TABLE1 URL2 TABLE2, URL TABLE1 TABLE2 for one database, or URL1 URL2 for all tables";
    let all = &WHOLE_FOLDER.to_owned();
    let pairs = match words {
        [url1, url2] if url2.contains("://") => Sides::new((url1, all), (url2, all)),
        [url1, table1, url2, table2] => Sides::new((url1, table1), (url2, table2)),
        [url, table1, table2] => Sides::new((url, table1), (url, table2)),
        _ => bail!("{FORMS}; a flag takes one value, so repeat it or use commas for more"),
    };
    for side in Side::BOTH {
        let (_, table) = pairs[side];
        ensure!(
            query(table).is_some() || !table.contains("://"),
            "the {side}'s table is a URL; {FORMS}"
        );
    }
    Ok(pairs.map(|(url, table)| Place {
        url: url.clone(),
        table: table.clone(),
        threads: None,
    }))
}

/// Refuses flags that contradict each other. clap cannot, because some come from a file.
fn check(flags: &Flags) -> anyhow::Result<()> {
    // A TOML run may set them too.
    ensure!(
        !(binding::is_on() && (flags.common.exit_zero || flags.explain || flags.interactive)),
        "exit_zero, explain and interactive are only for the command line"
    );
    if let Err(conflict) = flags.options().check_without_ledger() {
        bail!(conflict.message_for_flags());
    }
    ensure!(
        !(flags.stats && flags.limit.is_some()),
        "--stats counts every row, so it cannot be used with --limit"
    );
    ensure!(
        !(flags.stats && flags.common.reports_to_stdout()),
        "--stats and --report - both print to standard output; give the report a path"
    );
    let writes = !flags.common.report.is_empty() || flags.repair_sql.is_some();
    ensure!(
        !(flags.explain && writes),
        "--explain compares nothing, so it has no --report or --repair-sql to write"
    );
    ensure!(
        flags.materialize_to_table.is_some() || !flags.materialize_all_rows,
        "--materialize-all-rows needs --materialize-to-table"
    );
    let paths: Vec<_> = output_paths(flags).map(|(path, _)| path).collect();
    for (index, path) in paths.iter().enumerate() {
        ensure!(path.as_os_str() != "-", "--repair-sql needs a file's path");
        let shown = path.display();
        ensure!(!paths[..index].contains(path), "two outputs go to {shown}");
    }
    Ok(())
}

/// Refuses what only one pair of tables can have, and at a cut-over what would leave a row unchecked.
fn check_for_many(flags: &Flags, is_cutover: bool) -> anyhow::Result<()> {
    let has_csv = output_paths(flags).any(|(_, is_csv)| is_csv);
    let for_one = [
        (
            "--materialize-to-table",
            flags.materialize_to_table.is_some(),
        ),
        ("--explain", flags.explain),
        ("--interactive", flags.interactive),
        ("a CSV report", has_csv),
    ];
    if let Some((what, _)) = for_one.into_iter().find(|(_, is_set)| *is_set) {
        bail!("{what} is for one pair of tables, and without --cutover");
    }
    ensure!(
        !(is_cutover && flags.common.exit_zero),
        "--cutover exits with 0 only for a go, so it cannot be used with --exit-zero"
    );
    let is_set = |age: Option<Duration>| age.is_some_and(|it| !it.is_zero());
    let lenient = [
        ("--min-age", is_set(flags.min_age)),
        ("--max-age", flags.max_age.is_some()),
        ("--recheck", is_set(flags.recheck)),
    ];
    if let Some((flag, _)) = lenient
        .into_iter()
        .find(|(_, is_set)| is_cutover && *is_set)
    {
        bail!("--cutover compares every row and allows no lag, so it cannot be used with {flag}");
    }
    Ok(())
}

fn databases(
    places: &Sides<Place>,
    threads: Sides<Option<usize>>,
    flags: &Flags,
) -> anyhow::Result<Sides<Database>> {
    let zones = flags.common.timezones();
    let build = |side: Side, connections| {
        (flags.load.open(&places[side].url, zones[side], connections)).context(side)
    };
    if places.source.url == places.target.url && zones.source == zones.target {
        let most = threads.source.max(threads.target);
        let shared = build(Side::Source, most.map(|count| count * 2))?;
        return Ok(Sides::new(shared.clone(), shared));
    }
    Ok(Sides::new(
        build(Side::Source, threads.source)?,
        build(Side::Target, threads.target)?,
    ))
}

fn purpose(flags: &Flags) -> Purpose {
    let materialize = |table: &String| Materialize {
        table: table.clone(),
        all_rows: flags.materialize_all_rows,
        limit: (flags.table_write_limit).unwrap_or(DEFAULT_TABLE_WRITE_LIMIT),
    };
    Purpose {
        repairable: flags.repair_sql.is_some(),
        materialize: flags.materialize_to_table.as_ref().map(materialize),
        ..Purpose::default()
    }
}
