//! What a comparison found. Its JSON form is part of the interface.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;

/// The result of one comparison.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON form: 1.
    pub format: u32,
    /// The verdict.
    pub outcome: Outcome,
    /// The key columns, by the source's names.
    pub key: Vec<String>,
    /// How many rows agree and differ. Exact unless the comparison stopped early.
    pub rows: RowCounts,
    /// The differing rows as a share of all compared rows, from 0 to 1.
    pub difference_ratio: f64,
    /// Why the rows differ, the cause of the most rows first.
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// The differing rows that the causes do not wholly explain.
    #[serde(default)]
    pub unexplained_rows: u64,
    /// The compared columns outside the key.
    pub columns: Vec<ColumnCounts>,
    /// The source's columns that the target lacks.
    pub absent_columns: Vec<String>,
    /// The target's columns that the source lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_columns: Vec<String>,
    /// The compared columns whose type changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retyped_columns: Vec<RetypedColumn>,
    /// The age limits that applied.
    pub window: Window,
    /// The first differing rows.
    pub differences: Vec<Difference>,
    /// Whether more rows differ than `differences` holds.
    pub truncated: bool,
    /// What a reader should know about how the answer came about.
    pub notes: Vec<String>,
    /// What the comparison took.
    pub cost: Cost,
}

/// The verdict of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// Every compared row agrees, and no column is absent.
    Equal,
    /// A row differs, or the target lacks a column.
    Different,
    /// There is no verdict: the comparison stopped early, or too few rows were seen to agree.
    #[default]
    Incomplete,
}

/// Rows by what was found for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// Rows compared in the source.
    pub source: u64,
    /// Rows compared in the target.
    pub target: u64,
    /// On both sides, and equal.
    pub unchanged: u64,
    /// On both sides, with another value.
    pub changed: u64,
    /// Only in the source.
    pub missing: u64,
    /// Only in the target.
    pub extra: u64,
    /// Differing, but too young to count; outside the ratio.
    pub in_flight: u64,
    /// Watched, and neither seen to agree nor shown to be wrong; outside the ratio.
    #[serde(default)]
    pub unverified: u64,
}

impl RowCounts {
    /// Changed, missing and extra rows together.
    pub fn different(&self) -> u64 {
        self.changed + self.missing + self.extra
    }

    /// All rows that were paired or found alone, whatever came of it.
    pub(crate) fn examined(&self) -> u64 {
        self.unchanged + self.different() + self.in_flight + self.unverified
    }

    /// The differing rows as a share of all compared rows; 0 for no rows.
    pub fn ratio(&self) -> f64 {
        self.different() as f64 / (self.unchanged + self.different()).max(1) as f64
    }

    pub(crate) fn of(&self, kind: Kind) -> u64 {
        match kind {
            Kind::Changed => self.changed,
            Kind::Missing => self.missing,
            Kind::Extra => self.extra,
        }
    }

    pub(crate) fn count(&mut self, kind: Kind) {
        match kind {
            Kind::Changed => self.changed += 1,
            Kind::Missing => self.missing += 1,
            Kind::Extra => self.extra += 1,
        }
    }
}

/// A reason why rows differ, which has been tested on those rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cause {
    /// What was found.
    pub kind: CauseKind,
    /// The source's name for the column that shows it, if one does.
    pub column: Option<String>,
    /// The differing rows that it fits. A row may have several causes.
    pub rows: u64,
    /// Whether it was tested on a sample of the rows, so that `rows` is an estimate.
    #[serde(default)]
    pub sampled: bool,
    /// The figure and the likely reason, in a sentence.
    pub text: String,
}

/// The kinds of [`Cause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// Times are off by one offset, or by a zone's.
    TimeShift,
    /// Numbers or epochs are off by one factor.
    Scaled,
    /// Numbers or times are rounded or cut.
    Rounded,
    /// Numbers are the nearest float.
    FloatPrecision,
    /// Numbers have overflowed a type, or stop at its limit.
    Wrapped,
    /// Values are cut at one length.
    Truncated,
    /// Texts differ only in white space.
    Whitespace,
    /// Texts differ only in upper and lower case.
    Case,
    /// Texts have lost one class of characters.
    CharactersRemoved,
    /// Values are in another character set, or in Base64 or hexadecimal.
    Encoding,
    /// The same values are in another notation.
    Spelling,
    /// NULL has become one value.
    NullReplaced,
    /// Values have become NULL.
    Nulled,
    /// Values have become one placeholder.
    Constant,
    /// A column holds another's values.
    ColumnsSwapped,
    /// The target has older versions of rows.
    Stale,
    /// Rows are only in the target.
    HardDeletes,
    /// One side repeats keys.
    Duplicates,
    /// Missing and extra rows are alike but for the key.
    KeyChanged,
    /// The rows fill a stretch of the key.
    KeyRange,
    /// The rows fill a stretch of time.
    TimeRange,
    /// The rows share a value that is rare among the rest.
    Segment,
}

/// How one column fared among the rows that both sides have. Only `reconcile` gives more than the
/// two counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnCounts {
    /// The source's name for the column.
    pub name: String,
    /// Rows in which it agrees.
    pub matching: u64,
    /// Rows in which it does not.
    pub mismatching: u64,
    /// Mismatching rows in which the source's value is NULL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub null_in_source: Option<u64>,
    /// Mismatching rows in which the target's value is NULL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub null_in_target: Option<u64>,
    /// The largest distance between two finite numbers that mismatch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_gap: Option<String>,
    /// The first few mismatching rows, each with this column alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<Difference>,
}

/// A column that the two sides store in different types. Its values are compared all the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RetypedColumn {
    /// The source's name for the column.
    pub name: String,
    /// Its type in the source.
    pub source: String,
    /// Its type in the target.
    pub target: String,
}

/// The cut-offs of an age window, as RFC 3339 in UTC.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// A differing row updated after this is in flight.
    pub min_age_cutoff: Option<String>,
    /// A row last updated before this on both sides was not compared.
    pub max_age_cutoff: Option<String>,
}

/// Values by the source's column names; `None` is NULL.
pub type Cells = BTreeMap<String, Option<String>>;

/// One differing row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// How it differs.
    pub kind: Kind,
    /// The parts of its key; `None` is NULL.
    pub key: Vec<Option<String>>,
    /// The columns that differ in a changed row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The source's values: those that differ, or all outside the key for a missing row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Cells>,
    /// The target's values: those that differ, or all outside the key for an extra row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Cells>,
}

/// How a row differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Both sides have the key, with different values.
    Changed,
    /// Only the source has the row.
    Missing,
    /// Only the target has the row.
    Extra,
}

/// What a comparison took.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// Time from start to end.
    pub seconds: f64,
    /// Queries sent to both sides.
    pub queries: u64,
    /// Table rows read out of both sides.
    pub rows_fetched: u64,
    /// Bytes of rows and checksums read out of both sides.
    pub bytes_fetched: u64,
    /// Bytes that BigQuery has billed for the queries of both sides. The JSON form leaves out a zero.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub bytes_billed: u64,
    /// The algorithm that did most of the work; never `auto`.
    pub algorithm: Algorithm,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// How differences are searched for. Every algorithm gives the same answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Algorithm {
    /// Measure, and take the cheapest.
    #[default]
    Auto,
    /// Compare checksums, and fetch only the rows of segments whose checksums differ.
    Hashdiff,
    /// Fetch every row.
    Stream,
    /// Join the two tables inside the one database that holds both.
    Joindiff,
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        [Self::Auto, Self::Hashdiff, Self::Stream, Self::Joindiff]
            .into_iter()
            .find(|algorithm| algorithm.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{text:?} is not an algorithm; choose auto, hashdiff, stream or joindiff"
                ))
            })
    }
}

/// These enums display as the word that their JSON form uses.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}

display_as_serialized!(Algorithm, CauseKind, Kind, Outcome);
