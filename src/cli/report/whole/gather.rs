//! Filling the report from listings and comparisons.

use chrono::Utc;

use super::{Cause, Compared, Gap, Gate, Whole, settings};
use crate::cli::report::{Subject, why_incomplete};
use crate::connect::Database;
use crate::diff::{Diff, Progress};
use crate::discover::{
    Basis, Fate, Found, Inventory, Partners, Scope, TableStructure, Waiver, sequence_flaw,
};
use crate::model::{Error, Outcome, Report, Side, Sides, loosely};

/// About how many differing rows the report of a database holds in all.
const SAMPLES: usize = 20_000;

/// How many differing rows each of this many tables may keep.
pub(in crate::cli) fn samples_for_each(tables: usize) -> usize {
    (SAMPLES / tables.max(1)).clamp(10, 1_000)
}

/// What a comparison has found besides its report. It keeps no plan, of which thousands would fill the memory.
#[derive(Default)]
pub(in crate::cli) struct Examined {
    structure: TableStructure,
    left_out: Vec<String>,
    /// The columns whose names in the target differ, though no setting says so.
    renamed: Vec<Sides<String>>,
    has_key: bool,
    named_columns: Vec<String>,
}

impl Examined {
    /// `progress` is that of a run which has ended well.
    pub async fn of(progress: Progress, with_structure: bool) -> Self {
        let Some(plan) = progress.plan() else {
            return Self::default();
        };
        let compared = plan.layout.columns[..plan.layout.compared_width].iter();
        let is_named =
            |name| (plan.options.rename.iter()).any(|it| loosely(&it.0) == loosely(name));
        let renamed = compared
            .filter(|it| it.source.name != it.target.name && !is_named(&it.source.name))
            .map(|it| Sides::from_fn(|side| it[side].name.clone()));
        Self {
            structure: match with_structure {
                true => TableStructure::of(plan).await,
                false => TableStructure::default(),
            },
            left_out: plan.layout.left_out.clone(),
            renamed: renamed.collect(),
            has_key: !plan.layout.whole_row_key,
            named_columns: plan.options.column_names(),
        }
    }

    /// The columns that its settings name, without those that its tables lack.
    pub fn named_columns(&self) -> Vec<String> {
        self.named_columns.clone()
    }
}

impl Whole {
    /// Takes in all that is not a pair of tables. `prefix` stands before each name.
    pub async fn add_inventory(
        &mut self,
        prefix: &str,
        databases: &Sides<Database>,
        scope: &Scope,
        inventory: &Inventory,
    ) {
        let settings = settings::of_scope(scope).into_iter();
        (self.settings).extend(settings.map(|(label, value)| (format!("{prefix}{label}"), value)));
        for found in &inventory.tables {
            let name = format!("{prefix}{}", found.name);
            match &found.fate {
                Fate::Paired if found.basis == Basis::Guess => {
                    let partner = found.written(Side::Target);
                    let reason = format!(
                        "only its name says that {partner} is its copy; name the target's schema to confirm it"
                    );
                    self.add_gap(name, Cause::Unread, reason);
                }
                Fate::Paired => {}
                Fate::Missing if found.is_view() && self.gate != Gate::Cutover => {
                    self.add_gap(name, Cause::Unpaired, "a view that only the source has");
                }
                Fate::Missing => self.missing.push(name),
                Fate::Extra => self.add_extra(name, "only the target has it".to_owned()),
                Fate::Unclear(doubt) => self.add_gap(name, Cause::Failure, doubt),
                Fate::Excluded(how) => self.add_gap(name, Cause::Excluded, how),
            }
        }
        for (name, doubt) in &inventory.doubts {
            self.add_doubt(format!("{prefix}{name}"), doubt);
        }
        for found in &inventory.other_files {
            let name = format!("{prefix}{}", found.name);
            match &found.fate {
                Fate::Excluded(how) => self.add_gap(name, Cause::Excluded, how),
                _ => self.add_gap(
                    name,
                    Cause::Unread,
                    "a file in no format that rowdrift reads",
                ),
            }
        }
        self.add_sequences(prefix, databases, &inventory.sequences)
            .await;
    }

    pub async fn add_sequences(
        &mut self,
        prefix: &str,
        databases: &Sides<Database>,
        sequences: &[Found],
    ) {
        for found in sequences {
            let name = format!("{prefix}{}", found.name);
            match &found.fate {
                Fate::Excluded(how) => self.add_gap(name, Cause::Excluded, how),
                _ => match sequence_flaw(databases, found).await {
                    Ok(flaw) => self.flaws.extend(flaw.map(|flaw| (name, flaw))),
                    Err(error) => self.add_gap(name, Cause::Unread, error.to_string()),
                },
            }
        }
    }

    pub fn add_doubt(&mut self, table: String, reason: impl Into<String>) {
        self.add_gap(table, Cause::Doubt, reason);
    }

    /// A table that no pair compares.
    pub fn add_unnamed(&mut self, table: String) {
        let reason =
            "no pair compares it; add one, or use `databases`, where `exclude` can name it";
        self.add_gap(table, Cause::Unpaired, reason);
    }

    pub fn add_excluded(&mut self, table: String, how: &str) {
        self.add_gap(table, Cause::Excluded, how);
    }

    pub fn add_extra(&mut self, table: String, text: String) {
        self.extra.push((table, text));
    }

    pub fn add_remark(&mut self, table: String, remark: &str) {
        self.add_gap(table, Cause::Remark, remark);
    }

    /// A model for which there is no pair of tables to compare.
    pub fn add_unfit(&mut self, model: String, reason: String, is_from_database: bool) {
        self.add_gap(
            model,
            if is_from_database {
                Cause::Failure
            } else {
                Cause::Unfit
            },
            reason,
        );
    }

    /// Leaves a table unverified if its target may have more than this many rows.
    pub fn doubt_beyond(&mut self, table: &str, rows: u64, reason: &str) {
        let compared = self.tables.iter_mut().find(|it| it.name == table);
        let is_filtered = |it: &Compared| it.settings.iter().any(|it| it.0.ends_with("where"));
        if let Some(compared) =
            compared.filter(|it| it.report.rows.target > rows || is_filtered(it))
        {
            compared.is_in_doubt = true;
            compared.reasons.push(reason.to_owned());
        }
    }

    fn add_gap(&mut self, table: String, cause: Cause, reason: impl Into<String>) {
        self.gaps.push(Gap {
            table,
            column: None,
            reason: reason.into(),
            cause,
        });
    }

    pub fn add_failure(&mut self, name: String, diff: &Diff, error: &Error) {
        self.add_gap(name.clone(), Cause::Failure, error.to_string());
        let report = Report {
            format: 1,
            ..Report::default()
        };
        self.tables.push(Compared {
            error: Some(error.to_string()),
            settings: settings::of_comparison(diff),
            ..Compared::new(name, Subject::of(diff), report)
        });
    }

    /// With an SLO, `judged` holds the breaches and what is unverified. Without, the report's own outcome counts.
    pub fn add_table(
        &mut self,
        name: String,
        diff: &Diff,
        report: Report,
        examined: Examined,
        judged: Option<(Vec<String>, Option<String>)>,
    ) {
        let absent = report
            .absent_columns
            .iter()
            .map(|it| (it, Cause::Unpaired, "the target lacks it"));
        let added = report
            .added_columns
            .iter()
            .map(|it| (it, Cause::Unpaired, "only the target has it"));
        let left_out = examined
            .left_out
            .iter()
            .map(|it| (it, Cause::Excluded, "left out by a setting"));
        self.gaps.extend(
            absent
                .chain(added)
                .chain(left_out)
                .map(|(column, cause, reason)| Gap {
                    table: name.clone(),
                    column: Some(column.clone()),
                    reason: reason.to_owned(),
                    cause,
                }),
        );
        let options = &diff.options;
        let filter = options.filter.as_ref().filter(|sql| !sql.trim().is_empty());
        let unread = (examined.structure.unread.iter().map(Error::to_string))
            .chain(filter.map(|_| "the rows that `where` leaves out".to_owned()))
            .chain(
                options
                    .visible_rows_only
                    .then(|| "any rows that row-level security hides".to_owned()),
            );
        let is_filtered = diff.tables.iter().all(|it| it.options.filter().is_some());
        let unread = unread.chain(
            is_filtered.then(|| "the rows that a `where` on each side leaves out".to_owned()),
        );
        for reason in Vec::from_iter(unread) {
            self.add_gap(name.clone(), Cause::Unread, reason);
        }
        self.structures.push((name.clone(), examined.structure));

        let mut compared = Compared::new(name, Subject::of(diff), report);
        if let Some((breaches, doubt)) = judged {
            (compared.is_wrong, compared.is_in_doubt) = (!breaches.is_empty(), doubt.is_some());
            compared.reasons = breaches.into_iter().chain(doubt).collect();
        }
        if self.gate == Gate::Unchanged {
            let changes = changed_columns(&compared.report, &examined.renamed);
            compared.is_wrong |= !changes.is_empty();
            compared.reasons = changes;
        }
        compared.has_key = examined.has_key;
        compared.settings = settings::of_comparison(diff);
        self.tables.push(compared);
    }

    /// Puts the worst tables first, and says once what holds for them all.
    pub fn finish(&mut self, waivers: &[Waiver]) {
        let structures = std::mem::take(&mut self.structures);
        let partners = Partners::among(structures.iter().map(|(_, structure)| structure));
        for (table, structure) in &structures {
            let flaws = structure.flaws(&partners).into_iter();
            self.flaws.extend(flaws.map(|flaw| (table.clone(), flaw)));
        }
        for (table, flaw) in &mut self.flaws {
            flaw.waived = flaw.counts() && waivers.iter().any(|it| it.covers(table, flaw));
        }
        self.settings.extend(settings::of_waivers(waivers));
        (self.flaws).sort_by(|(a, one), (b, other)| (one.kind, a).cmp(&(other.kind, b)));
        self.gaps.sort_by(|a, b| a.table.cmp(&b.table));
        self.tables.sort_by(|a, b| {
            let by_ratio = b
                .report
                .difference_ratio
                .total_cmp(&a.report.difference_ratio);
            a.status()
                .cmp(&b.status())
                .then(by_ratio)
                .then(a.name.cmp(&b.name))
        });
        let mut common = self
            .tables
            .first()
            .map_or_else(Vec::new, |it| it.settings.clone());
        common.retain(|setting| self.tables.iter().all(|it| it.settings.contains(setting)));
        for table in &mut self.tables {
            table.settings.retain(|setting| !common.contains(setting));
        }
        self.settings.extend(common);
        if self.tables.is_empty() && self.missing.is_empty() && self.gate != Gate::Unchanged {
            self.add_gap(
                "%".to_owned(),
                Cause::Failure,
                "no table is left to compare",
            );
        }
        self.during[1] = Utc::now();
    }
}

fn changed_columns(report: &Report, renamed: &[Sides<String>]) -> Vec<String> {
    let removed = (report.absent_columns.iter()).map(|it| format!("the column {it} was removed"));
    let added = (report.added_columns.iter()).map(|it| format!("the column {it} was added"));
    let renamed = (renamed.iter())
        .map(|Sides { source, target }| format!("the column {source} is now called {target}"));
    let retyped = (report.retyped_columns.iter()).map(|it| {
        format!(
            "the column {} was {}, and is now {}",
            it.name, it.source, it.target
        )
    });
    removed.chain(added).chain(renamed).chain(retyped).collect()
}

impl Compared {
    /// Judged by the report's own outcome.
    pub(super) fn new(name: String, subject: Subject, report: Report) -> Self {
        let absent = report
            .absent_columns
            .iter()
            .map(|it| format!("the target lacks the column {it}"));
        let doubt = (report.outcome == Outcome::Incomplete).then(|| why_incomplete(&report));
        Self {
            name,
            subject,
            settings: Vec::new(),
            error: None,
            is_wrong: report.outcome == Outcome::Different || report.rows.different() > 0,
            is_in_doubt: doubt.is_some(),
            has_key: false,
            reasons: absent.chain(doubt).collect(),
            report,
        }
    }
}
