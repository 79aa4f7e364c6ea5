//! What a user can set about a comparison. The flags, TOML, YAML and the library all fill this one type.

use std::time::Duration;

use crate::connect::SideOptions;
use crate::model::{Algorithm, Normalization, Tolerance};

/// [`crate::Diff`]'s methods say what each option means.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Options {
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub ignore: Vec<String>,
    pub rename: Vec<(String, String)>,
    pub tolerance: Vec<(String, Tolerance)>,
    pub normalize: Vec<(String, Normalization)>,
    pub mask: Vec<String>,
    pub case_sensitive: bool,
    pub filter: Option<String>,
    pub visible_rows_only: bool,
    pub update_column: Option<String>,
    pub min_age: Option<Duration>,
    pub max_age: Option<Duration>,
    pub recheck: Duration,
    pub max_unverified: Option<f64>,
    pub algorithm: Option<Algorithm>,
    pub bisection_factor: Option<u32>,
    pub bisection_threshold: Option<u64>,
    pub threads: Option<usize>,
    pub limit: Option<u64>,
    pub samples: Option<usize>,
    /// Of the columns that are named above, those that a table may lack.
    pub optional_columns: Vec<String>,
    /// A time that a coarser clock has cut or rounded differs, unless its column has a tolerance.
    pub exact_times: bool,
    /// A column is not taken for the key merely because it is called `id`.
    pub needs_declared_key: bool,
}

/// An option that makes no sense for any tables.
pub(crate) struct Conflict {
    pub option: &'static str,
    /// Options are named as in YAML and the library.
    pub message: String,
}

impl Options {
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm.unwrap_or_default()
    }

    pub fn max_unverified(&self) -> f64 {
        self.max_unverified.unwrap_or(0.01)
    }

    /// How many differing rows a report holds.
    pub fn samples(&self) -> usize {
        self.samples.unwrap_or(1000)
    }

    /// Whether an error of this side could quote a masked value, as a failed cast in a user's SQL does.
    pub fn hides_errors(&self, side: &SideOptions, is_query: bool) -> bool {
        let has_sql =
            self.filter.is_some() || side.filter.is_some() || !side.expressions.is_empty();
        (has_sql || is_query) && !self.mask.is_empty()
    }

    /// At a cut-over nothing is in flight, and every row counts as it is.
    pub fn for_cutover(&mut self) {
        (self.min_age, self.max_age, self.recheck) = (None, None, Duration::ZERO);
        (self.max_unverified, self.exact_times) = (Some(0.0), true);
    }

    pub fn check(&self) -> Result<(), Conflict> {
        let is_ageless = self.max_age.is_some() && self.update_column.is_none();
        refuse(is_ageless, "max_age", NEEDS_UPDATE_COLUMN)?;
        if self.max_age.is_some() && self.min_age >= self.max_age {
            return Err(Conflict {
                option: "max_age",
                message: "min_age must be shorter than max_age".to_owned(),
            });
        }
        let is_share = (0.0..=1.0).contains(&self.max_unverified());
        refuse(!is_share, "max_unverified", "must be from 0 to 1")?;
        let splits = self.bisection_factor.is_none_or(|parts| parts >= 2);
        refuse(!splits, "bisection_factor", "must be at least 2")?;
        let counts = [
            ("bisection_threshold", self.bisection_threshold),
            ("threads", self.threads.map(|count| count as u64)),
            ("limit", self.limit),
        ];
        (counts.into_iter())
            .try_for_each(|(option, count)| refuse(count == Some(0), option, "must be at least 1"))
    }

    /// For a comparison whose rows no ledger watches, so that only the update column can tell their age.
    pub fn check_without_ledger(&self) -> Result<(), Conflict> {
        let is_ageless = self.min_age.is_some() && self.update_column.is_none();
        refuse(is_ageless, "min_age", NEEDS_UPDATE_COLUMN)?;
        self.check()
    }
}

const NEEDS_UPDATE_COLUMN: &str = "needs an update_column that says when a row last changed";

fn refuse(is_wrong: bool, option: &'static str, rule: &str) -> Result<(), Conflict> {
    if is_wrong {
        let message = format!("{option} {rule}");
        Err(Conflict { option, message })
    } else {
        Ok(())
    }
}

impl Conflict {
    /// The message, with each option named as its flag.
    pub fn message_for_flags(&self) -> String {
        let spell = |word: &str| match word.contains('_') || word == self.option {
            true => format!("--{}", word.replace('_', "-")),
            false => word.to_owned(),
        };
        Vec::from_iter(self.message.split(' ').map(spell)).join(" ")
    }
}
