//! The arguments of `rowdrift diff`, as typed.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;

use super::common::{CommonFlags, OUTPUT, ROWS, merge, names};
use super::load::{LOAD, LoadFlags};
use crate::compare::Options;
use crate::config::Share;
use crate::discover::{Scope, Waiver};
use crate::model::{Algorithm, Sides, parse_age};

const USAGE: &str = "\
rowdrift diff [OPTIONS] URL1 TABLE1 URL2 TABLE2
       rowdrift diff [OPTIONS] URL TABLE1 TABLE2
       rowdrift diff [OPTIONS] URL1 URL2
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
  Every table and the structure, before switching over:
    rowdrift diff $OLD $NEW --cutover --exclude 'tmp_%' --report cutover.html
  A page to share, and the statements that would repair the copy:
    rowdrift diff $SHOP orders $COPY orders --report orders.html --repair-sql repair.sql

Exit status: 0 equal, 1 different, 2 no verdict.";

/// Compare two tables, or two whole databases, once
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_override_self = true, next_help_heading = None)]
pub(in crate::cli) struct Args {
    /// The source's database and table, then the target's. A URL starts with postgres://, mysql://,
    /// mariadb:// or sqlite://, and a table is NAME, SCHEMA.NAME or "(select ...)". After file://FOLDER or
    /// s3://BUCKET/FOLDER, a table is a Parquet, CSV or JSON Lines file, a folder of them, or a glob. Two URLs
    /// alone compare all tables
    #[arg(value_name = "URL|TABLE")]
    pub(super) places: Vec<String>,
    /// Take databases, tables and options from a TOML file in data-diff's format
    #[arg(long, value_name = "FILE")]
    pub(super) conf: Option<PathBuf>,
    /// The [run.NAME] of that file to add to its [run.default]
    #[arg(long, value_name = "NAME", requires = "conf")]
    pub(super) run: Option<String>,
    #[command(flatten)]
    pub(super) flags: Flags,
    #[command(flatten)]
    pub(super) whole: WholeFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Whole databases")]
pub(super) struct WholeFlags {
    /// Compare only these tables; % is a wildcard [default: all]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    tables: Vec<String>,
    /// Leave these tables out; % is a wildcard
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// The schema of the source's tables [default: all that the URL names]
    #[arg(long, value_name = "SCHEMA")]
    source_schema: Option<String>,
    /// The schema of the target's tables [default: all that the URL names]
    #[arg(long, value_name = "SCHEMA")]
    target_schema: Option<String>,
    /// Say "go" only if every table and column is equal or was excluded by name, and the structure holds
    #[arg(long)]
    pub cutover: bool,
    /// Let one kind of finding about a table's structure pass, such as orders:foreign_key; % is a wildcard
    #[arg(
        long,
        value_name = "TABLE:KIND",
        value_delimiter = ',',
        requires = "cutover"
    )]
    pub waive: Vec<Waiver>,
}

impl WholeFlags {
    pub(super) fn scope(&self) -> Scope {
        Scope {
            schemas: Sides::new(self.source_schema.clone(), self.target_schema.clone()),
            tables: names(&self.tables),
            exclude: names(&self.exclude),
            ..Scope::default()
        }
    }
}

/// What may be set on the command line and in a TOML run alike.
#[derive(clap::Args, Default)]
pub(super) struct Flags {
    #[command(flatten)]
    pub common: CommonFlags,

    /// The column that says when a row last changed
    #[arg(short = 't', long, value_name = "COL", help_heading = ROWS)]
    pub update_column: Option<String>,
    /// The lag to allow: a write younger than this may be in flight. Such as 90s or 5min
    #[arg(long, value_name = "AGE", value_parser = parse_age, help_heading = ROWS)]
    pub min_age: Option<Duration>,
    /// Skip rows older than this on both sides. Such as 1d12h, 2w, 1mon or 1y
    #[arg(long, value_name = "AGE", value_parser = parse_age, help_heading = ROWS)]
    pub max_age: Option<Duration>,
    /// Watch differing rows, and count those that stay wrong for this long
    #[arg(long, value_name = "DURATION", value_parser = parse_age, help_heading = ROWS)]
    pub recheck: Option<Duration>,
    /// The share of rows that --recheck may leave unverified [default: 1%]
    #[arg(long, value_name = "PERCENT", value_parser = Share::from_str, help_heading = ROWS)]
    pub max_unverified: Option<Share>,
    /// Compare the rows that row-level security shows, where it would be an error
    #[arg(long, help_heading = ROWS)]
    pub visible_rows_only: bool,
    /// Stop after this many differing rows
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = ROWS)]
    pub limit: Option<u64>,

    /// Print counts in place of rows
    #[arg(short, long, help_heading = OUTPUT)]
    pub stats: bool,
    /// Print JSON, a line for each row
    #[arg(long, help_heading = OUTPUT)]
    pub json: bool,
    /// Write, and never run, the statements that make the target equal
    #[arg(long, value_name = "PATH", help_heading = OUTPUT)]
    pub repair_sql: Option<PathBuf>,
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
    #[command(flatten)]
    pub load: LoadFlags,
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

const JOINDIFF: &str = "Within one database";

impl Flags {
    pub(super) fn options(&self) -> Options {
        Options {
            update_column: self.update_column.clone(),
            min_age: self.min_age,
            max_age: self.max_age,
            recheck: self.recheck.unwrap_or_default(),
            max_unverified: self.max_unverified.map(Share::ratio),
            visible_rows_only: self.visible_rows_only,
            limit: self.limit,
            algorithm: self.algorithm,
            bisection_factor: self.bisection_factor,
            bisection_threshold: self.bisection_threshold,
            ..self.common.options()
        }
    }

    /// These flags, with those that are not set taken from `other`.
    pub(super) fn or(self, other: Self) -> Self {
        merge! {
            self, other, common: self.common.or(other.common), load: self.load.or(other.load);
            update_column min_age max_age recheck max_unverified visible_rows_only limit stats json repair_sql debug
            algorithm bisection_factor bisection_threshold explain interactive
            materialize_to_table materialize_all_rows table_write_limit sample_exclusive_rows
            assume_unique_key skip_sort_results allow_empty_tables no_tracking
        }
    }
}

fn algorithm() -> impl TypedValueParser<Value = Algorithm> {
    let names = ["auto", "hashdiff", "stream", "joindiff"].map(PossibleValue::new);
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}
