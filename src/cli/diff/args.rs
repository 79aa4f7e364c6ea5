//! The arguments of `rowdrift diff`, as typed.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;

use crate::cli::report::Destination;
use crate::config::Share;
use crate::model::{Algorithm, Tolerance, parse_age};

const USAGE: &str = "\
rowdrift diff [OPTIONS] URL1 TABLE1 URL2 TABLE2
       rowdrift diff [OPTIONS] URL TABLE1 TABLE2
       rowdrift diff [OPTIONS] --conf FILE [--run NAME]";

const EXAMPLES: &str = "\
Examples:
  Every row and column, paired by the primary key:
    rowdrift diff postgres://reader@db/shop orders mysql://reader@copy/shop orders
  Two tables in one database, counts only:
    rowdrift diff sqlite://shop.db orders orders_new --stats
  The last day, allowing the pipeline five minutes of lag:
    rowdrift diff $SHOP orders $COPY orders -t updated_at --max-age 1d --min-age 5min
  A copy that renames and rounds:
    rowdrift diff $SHOP orders $COPY orders --rename total=amount --tolerance total=0.01
  A page to share, and the statements that would repair the copy:
    rowdrift diff $SHOP orders $COPY orders --report orders.html --repair-sql repair.sql

Exit status: 0 equal, 1 different, 2 no verdict.";

/// Compare two tables once
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_override_self = true, next_help_heading = None)]
pub(in crate::cli) struct Args {
    /// The source's database and table, then the target's. A URL starts with postgres://, mysql://,
    /// mariadb:// or sqlite://; a table is NAME or SCHEMA.NAME
    #[arg(value_name = "URL|TABLE")]
    pub(super) places: Vec<String>,
    /// Take databases, tables and options from a TOML file in data-diff's format
    #[arg(long, value_name = "FILE")]
    pub(super) conf: Option<PathBuf>,
    /// The [run.NAME] of that file to add to its [run.default]
    #[arg(long, value_name = "NAME", requires = "conf")]
    pub(super) run: Option<String>,
    #[command(flatten)]
    pub(super) options: Options,
}

/// What may be set on the command line and in a TOML run alike.
#[derive(clap::Args, Default)]
pub(super) struct Options {
    /// Columns that pair rows up [default: the primary key, a unique index, id, else the whole row]
    #[arg(short, long, value_name = "COL", value_delimiter = ',', help_heading = COLUMNS)]
    pub key_columns: Vec<String>,
    /// Compare only these columns; % is a wildcard [default: every column of the source]
    #[arg(short, long, visible_alias = "column", value_name = "COL", value_delimiter = ',', help_heading = COLUMNS)]
    pub columns: Vec<String>,
    /// Leave these columns out; % is a wildcard
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = COLUMNS)]
    pub ignore: Vec<String>,
    /// Pair two columns that have different names
    #[arg(long, value_name = "SOURCE=TARGET", value_parser = rename, help_heading = COLUMNS)]
    pub rename: Vec<(String, String)>,
    /// Let a column be off by an amount such as 0.01, 0.1% or 2s
    #[arg(long, value_name = "COL=AMOUNT", value_parser = tolerance, help_heading = COLUMNS)]
    pub tolerance: Vec<(String, Tolerance)>,
    /// Match column names exactly, not ignoring case and underscores
    #[arg(long, help_heading = COLUMNS)]
    pub case_sensitive: bool,
    /// The zone of the source's timestamps that carry none [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = COLUMNS)]
    pub source_timezone: Option<String>,
    /// The zone of the target's timestamps that carry none [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = COLUMNS)]
    pub target_timezone: Option<String>,

    /// Compare the keys that meet this condition on either side
    #[arg(short = 'w', long = "where", value_name = "SQL", help_heading = ROWS)]
    pub filter: Option<String>,
    /// Which rows of the source exist at all
    #[arg(long, value_name = "SQL", help_heading = ROWS)]
    pub source_where: Option<String>,
    /// Which rows of the target exist at all, such as "not _deleted"
    #[arg(long, value_name = "SQL", help_heading = ROWS)]
    pub target_where: Option<String>,
    /// The column that says when a row last changed
    #[arg(short = 't', long, value_name = "COL", help_heading = ROWS)]
    pub update_column: Option<String>,
    /// The lag to allow: a differing row younger than this is in flight. Such as 90s or 5min
    #[arg(long, value_name = "AGE", value_parser = parse_age, help_heading = ROWS)]
    pub min_age: Option<Duration>,
    /// Skip rows older than this on both sides. Such as 1d12h, 2w, 1mon or 1y
    #[arg(long, value_name = "AGE", value_parser = parse_age, help_heading = ROWS)]
    pub max_age: Option<Duration>,
    /// Read differing rows again after this wait, and keep those that still differ
    #[arg(long, value_name = "DURATION", value_parser = parse_age, help_heading = ROWS)]
    pub recheck: Option<Duration>,
    /// Stop after this many differing rows
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = ROWS)]
    pub limit: Option<u64>,

    /// Print counts in place of rows
    #[arg(short, long, help_heading = OUTPUT)]
    pub stats: bool,
    /// Print JSON, a line for each row
    #[arg(long, help_heading = OUTPUT)]
    pub json: bool,
    /// Write a report as .json, .csv, .md or .html; - prints JSON in place of the rows. Repeatable
    #[arg(long, value_name = "PATH", value_parser = Destination::parser(), help_heading = OUTPUT)]
    pub report: Vec<Destination>,
    /// How many differing rows a JSON, Markdown or HTML report holds [default: 1000]
    #[arg(long, value_name = "N", help_heading = OUTPUT)]
    pub samples: Option<usize>,
    /// Write, and never run, the statements that make the target equal
    #[arg(long, value_name = "PATH", help_heading = OUTPUT)]
    pub repair_sql: Option<PathBuf>,
    /// Exit with 0 when the tables differ; errors still exit with 2
    #[arg(long, help_heading = OUTPUT)]
    pub exit_zero: bool,
    /// Log the steps to stderr
    #[arg(short, long, help_heading = OUTPUT)]
    pub verbose: bool,
    /// Log every query too
    #[arg(short, long, help_heading = OUTPUT)]
    pub debug: bool,

    /// How to search; every algorithm gives the same answer [default: auto]
    #[arg(short, long, value_parser = algorithm(), ignore_case = true, help_heading = LOAD)]
    pub algorithm: Option<Algorithm>,
    /// Parts into which a differing segment is split [default: adaptive]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..), help_heading = LOAD)]
    pub bisection_factor: Option<u32>,
    /// Rows at which a differing segment is fetched [default: adaptive]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = LOAD)]
    pub bisection_threshold: Option<u64>,
    /// Connections per side; serial is 1 [default: up to 4]
    #[arg(short = 'j', long, value_name = "N|serial", value_parser = threads, help_heading = LOAD)]
    pub threads: Option<usize>,
    /// The longest that one query may take [default: 15min]
    #[arg(long, value_name = "DURATION", value_parser = timeout, help_heading = LOAD)]
    pub statement_timeout: Option<Duration>,
    /// The share of the time in which a connection may be busy, such as 25%
    #[arg(long, value_name = "PERCENT", value_parser = Share::from_str, help_heading = LOAD)]
    pub max_load: Option<Share>,
    /// Pause while a server that is a replica lags more than this
    #[arg(long, value_name = "DURATION", value_parser = parse_age, help_heading = LOAD)]
    pub max_replica_lag: Option<Duration>,
    /// Print the first queries with the engines' plans, and stop
    #[arg(long, help_heading = LOAD)]
    pub explain: bool,
    /// Show each query with its plan, and ask before running it
    #[arg(short, long, help_heading = LOAD)]
    pub interactive: bool,

    /// Write the differing rows to this new table in the compared database; %t becomes the time
    #[arg(short, long, value_name = "TABLE", help_heading = JOINDIFF)]
    pub materialize_to_table: Option<String>,
    /// Write the equal rows there too
    #[arg(long, help_heading = JOINDIFF)]
    pub materialize_all_rows: bool,
    /// Write at most this many rows there [default: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = JOINDIFF)]
    pub table_write_limit: Option<u64>,
    /// Add some rows that only one side has to --stats --json
    #[arg(long, help_heading = JOINDIFF)]
    pub sample_exclusive_rows: bool,

    // Accepted for the sake of data-diff's command lines; there is nothing for them to change.
    #[arg(long, hide = true)]
    assume_unique_key: bool,
    #[arg(long, hide = true)]
    skip_sort_results: bool,
    #[arg(long, hide = true)]
    allow_empty_tables: bool,
    #[arg(long, hide = true)]
    no_tracking: bool,
}

const COLUMNS: &str = "Columns";
const ROWS: &str = "Rows";
const OUTPUT: &str = "Output";
const LOAD: &str = "Speed and load";
const JOINDIFF: &str = "Within one database";

impl Options {
    /// These options, with those that are not set taken from `other`.
    pub(super) fn or(self, other: Self) -> Self {
        fn first_set<T: Default + PartialEq>(first: T, second: T) -> T {
            if first == T::default() { second } else { first }
        }
        macro_rules! merge {
            ($($field:ident)*) => { Self { $($field: first_set(self.$field, other.$field)),* } };
        }
        merge! {
            key_columns columns ignore rename tolerance case_sensitive source_timezone target_timezone
            filter source_where target_where update_column min_age max_age recheck limit
            stats json report samples repair_sql exit_zero verbose debug
            algorithm bisection_factor bisection_threshold threads statement_timeout max_load
            max_replica_lag explain interactive
            materialize_to_table materialize_all_rows table_write_limit sample_exclusive_rows
            assume_unique_key skip_sort_results allow_empty_tables no_tracking
        }
    }
}

fn algorithm() -> impl TypedValueParser<Value = Algorithm> {
    let names = ["auto", "hashdiff", "stream", "joindiff"].map(PossibleValue::new);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

fn assignment(text: &str) -> Option<(&str, &str)> {
    let (left, right) = text.rsplit_once('=')?;
    Some((left.trim(), right.trim())).filter(|(left, right)| !left.is_empty() && !right.is_empty())
}

fn rename(text: &str) -> Result<(String, String), &'static str> {
    let (source, target) = assignment(text).ok_or("write both names, such as total=amount")?;
    Ok((source.to_owned(), target.to_owned()))
}

fn tolerance(text: &str) -> anyhow::Result<(String, Tolerance)> {
    let Some((column, amount)) = assignment(text) else {
        anyhow::bail!("write a column and an amount, such as total=0.01");
    };
    Ok((column.to_owned(), amount.parse()?))
}

pub(super) fn threads(text: &str) -> Result<usize, &'static str> {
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
