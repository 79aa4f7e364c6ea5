//! The flags that `diff` and `reconcile` have in common.

use std::path::PathBuf;

use crate::cli::report::{Destination, Format};
use crate::compare::Options;
use crate::connect::SideOptions;
use crate::model::{Normalization, Side, Sides, Tolerance};

const COLUMNS: &str = "Columns";
pub(super) const ROWS: &str = "Rows";
pub(in crate::cli) const OUTPUT: &str = "Output";

#[derive(clap::Args, Clone, Default)]
pub(in crate::cli) struct CommonFlags {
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
    /// Apply rules to both sides: trim, lower, empty_as_null, unordered, number, instant, json, base64,
    /// epoch_s, epoch_ms, epoch_us, epoch_ns or epoch_days
    #[arg(long, value_name = "COL=RULE,...", value_parser = normalize, help_heading = COLUMNS)]
    pub normalize: Vec<(String, Vec<Normalization>)>,
    /// SQL that stands in for a column of the source, such as "email=md5(email)"
    #[arg(long, value_name = "COL=SQL", value_parser = expression, help_heading = COLUMNS)]
    pub source_expression: Vec<(String, String)>,
    /// SQL that stands in for a column of the target
    #[arg(long, value_name = "COL=SQL", value_parser = expression, help_heading = COLUMNS)]
    pub target_expression: Vec<(String, String)>,
    /// Compare these columns, but never show their values; % is a wildcard
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = COLUMNS)]
    pub mask: Vec<String>,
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
    /// The source is a change log: each key's row with the highest value here counts
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = ROWS)]
    pub source_latest_by: Vec<String>,
    /// The target is a change log. Its --target-where applies to the latest rows
    #[arg(long, value_name = "COL", value_delimiter = ',', help_heading = ROWS)]
    pub target_latest_by: Vec<String>,

    /// Write a report as .json, .csv, .md, .html or .xml (JUnit); - prints JSON alone. Repeatable
    #[arg(long, value_name = "PATH", value_parser = Destination::parser(), help_heading = OUTPUT)]
    pub report: Vec<Destination>,
    /// How many differing rows a JSON, Markdown or HTML report holds [default: 1000]
    #[arg(long, value_name = "N", help_heading = OUTPUT)]
    pub samples: Option<usize>,
    /// Exit with 0 when there are differences; errors still exit with 2
    #[arg(long, help_heading = OUTPUT)]
    pub exit_zero: bool,
    /// Log the steps to stderr
    #[arg(short, long, help_heading = OUTPUT)]
    pub verbose: bool,
}

/// Takes each listed field from `$first` if it is set there, and otherwise from `$second`.
macro_rules! merge {
    ($first:ident, $second:ident $(, $own:ident: $value:expr)*; $($field:ident)*) => {{
        fn first_set<T: Default + PartialEq>(first: T, second: T) -> T {
            if first == T::default() { second } else { first }
        }
        Self { $($own: $value,)* $($field: first_set($first.$field, $second.$field)),* }
    }};
}
pub(super) use merge;

impl CommonFlags {
    pub(super) fn or(self, other: Self) -> Self {
        merge! {
            self, other;
            key_columns columns ignore rename tolerance case_sensitive source_timezone target_timezone
            normalize source_expression target_expression mask source_latest_by target_latest_by
            filter source_where target_where report samples exit_zero verbose
        }
    }

    /// These flags on top of those for many tables. Lists that qualify columns add up, so that no mask is lost.
    pub fn with_defaults(mut self, defaults: &Self) -> Self {
        macro_rules! add_up {
            ($($list:ident)*) => { $(self.$list.splice(..0, defaults.$list.iter().cloned());)* };
        }
        add_up!(ignore rename tolerance normalize mask source_expression target_expression);
        self.or(defaults.clone())
    }

    pub fn shapes_output(&self) -> bool {
        !self.report.is_empty() || self.samples.is_some() || self.exit_zero || self.verbose
    }

    pub fn timezones(&self) -> Sides<&Option<String>> {
        Sides::new(&self.source_timezone, &self.target_timezone)
    }

    pub fn reports_to_stdout(&self) -> bool {
        self.report.contains(&Destination::Stdout)
    }

    pub fn report_files(&self) -> Vec<(Format, PathBuf)> {
        let files = self.report.iter().filter_map(|report| match report {
            Destination::Stdout => None,
            Destination::File(format, path) => Some((*format, path.clone())),
        });
        files.collect()
    }

    pub fn side_options(&self, side: Side) -> SideOptions {
        SideOptions {
            filter: Sides::new(&self.source_where, &self.target_where)[side].clone(),
            expressions: Sides::new(&self.source_expression, &self.target_expression)[side].clone(),
            latest_by: names(Sides::new(&self.source_latest_by, &self.target_latest_by)[side]),
        }
    }

    /// All that these flags say of both sides alike.
    pub fn options(&self) -> Options {
        let rules = self.normalize.iter();
        let rules =
            rules.flat_map(|(column, rules)| rules.iter().map(|rule| (column.clone(), *rule)));
        Options {
            key: names(&self.key_columns),
            columns: names(&self.columns),
            ignore: names(&self.ignore),
            rename: self.rename.clone(),
            tolerance: self.tolerance.clone(),
            normalize: rules.collect(),
            mask: names(&self.mask),
            case_sensitive: self.case_sensitive,
            filter: self.filter.clone(),
            samples: self.samples,
            ..Options::default()
        }
    }
}

/// People put a space after the comma in `-k "tenant, id"`.
pub(super) fn names(list: &[String]) -> Vec<String> {
    list.iter().map(|name| name.trim_start().into()).collect()
}

fn expression(text: &str) -> Result<(String, String), &'static str> {
    let parts = text
        .split_once('=')
        .map(|(column, sql)| (column.trim(), sql.trim()));
    let parts = parts.filter(|(column, sql)| !column.is_empty() && !sql.is_empty());
    let (column, sql) = parts.ok_or("write a column and its SQL, such as email=md5(email)")?;
    Ok((column.to_owned(), sql.to_owned()))
}

fn normalize(text: &str) -> anyhow::Result<(String, Vec<Normalization>)> {
    let Some((column, rules)) = assignment(text) else {
        anyhow::bail!("write a column and its rules, such as name=trim,lower");
    };
    Ok((
        column.to_owned(),
        rules.split(',').map(str::parse).collect::<Result<_, _>>()?,
    ))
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
