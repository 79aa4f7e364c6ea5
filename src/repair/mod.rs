//! The statements that make the target equal to the source. They are written, never run.
//!
//! Each differing row of a [`target`] becomes a [`step`]. Its [`needs`] are what its constraints ask of other rows. They
//! put the steps in [`order`], and are tested again by each statement, so that a [`script`] is safe whatever it skips.

mod cycle;
mod filter;
mod fit;
mod form;
mod needs;
mod omissions;
mod order;
mod plan;
mod script;
mod step;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Mutex;

use crate::compare::Keyed;
use crate::connect::Database;
use crate::diff::Finding;
use crate::model::{Error, Outcome, Report, Result, lock};
use omissions::Omissions;
use plan::Plan;
use target::Target;

/// About how much memory a plan may take. Any part of a plan is safe, so further rows are left out.
const MOST_WEIGHT: usize = 512 << 20;

/// Collects the differences of any number of comparisons, for one script.
pub(crate) struct Repair {
    database: Database,
    collected: Mutex<Collected>,
}

#[derive(Default)]
struct Collected {
    findings: BTreeMap<String, Vec<Finding>>,
    /// The tables with differing rows that are not among the findings.
    unsettled: BTreeSet<String>,
    weight: usize,
    omissions: Omissions,
}

fn is_only_in_target(finding: &Finding) -> bool {
    finding.suspect.rows.source.is_empty()
}

impl Repair {
    /// Takes the name and the target of each comparison. Those that can be repaired must share a database.
    pub(crate) fn new<'a>(
        targets: impl IntoIterator<Item = (&'a str, &'a Database)>,
    ) -> Result<Self> {
        let mut refusal = Error::invalid("there is no table to repair");
        let mut chosen: Option<(&str, &Database)> = None;
        for (name, database) in targets {
            match (database.edits(), chosen) {
                (Err(error), _) => refusal = error,
                (_, None) => chosen = Some((name, database)),
                (_, Some((_, first))) if first.whereabouts() == database.whereabouts() => {}
                (_, Some((first, _))) => {
                    return Err(Error::invalid(format!(
                        "a repair script is for one database, and the targets of {first} and {name} are in two; name the pairs of one"
                    )));
                }
            }
        }
        Ok(Self {
            database: chosen.ok_or(refusal)?.1.clone(),
            collected: Mutex::default(),
        })
    }

    /// Takes a confirmed finding of a repairable run.
    pub(crate) fn add(&self, table: &str, finding: Finding) {
        let collected = &mut *lock(&self.collected);
        let is_full = collected.weight >= MOST_WEIGHT;
        let full = "the script is full; apply it, and compare again";
        let may_be_hidden =
            finding.plan.readers.source.context.visible_rows_only && is_only_in_target(&finding);
        let hidden = "row-level security may hide it in the source; compare with an account that sees all rows";
        collected
            .unsettled
            .extend(is_full.then(|| table.to_owned()));
        let reason = target::why_unwritable(&finding.plan).or(may_be_hidden.then_some(hidden));
        match reason.or(is_full.then_some(full)) {
            Some(reason) => collected.omissions.leave_all(table, &finding, reason),
            None => {
                // A step holds its cells again, as values and as SQL.
                collected.weight += 4 * finding.suspect.weight() + 1024 * finding.mismatches.len();
                let findings = collected.findings.entry(table.to_owned()).or_default();
                findings.push(finding);
            }
        }
    }

    /// Takes the end of a table's comparison. Nothing counts of one that failed.
    pub(crate) fn end(&self, table: &str, report: Option<&Report>) {
        let Some(report) = report else {
            lock(&self.collected).findings.remove(table);
            return self.note(table, "it could not be compared, so it is not repaired");
        };
        if report.outcome == Outcome::Incomplete {
            self.note(
                table,
                "the comparison is incomplete, so more rows may differ",
            );
        }
        if report.outcome == Outcome::Incomplete
            || report.rows.in_flight + report.rows.unverified > 0
        {
            self.note_unsettled(table);
        }
        self.note_absent(table, &report.absent_columns);
    }

    /// More of the table's rows may differ than were added.
    pub(crate) fn note_unsettled(&self, table: &str) {
        lock(&self.collected).unsettled.insert(table.to_owned());
    }

    pub(crate) fn note_absent(&self, table: &str, columns: &[String]) {
        for column in columns {
            let lack = format!("the target lacks the column {column}; add it, and compare again");
            self.note(table, &lack);
        }
    }

    /// Names something that the script does not mend.
    pub(crate) fn note(&self, table: &str, text: &str) {
        lock(&self.collected).omissions.note(table, text);
    }

    /// Writes the script. Returns what its top says of the rows and columns that it leaves out.
    pub(crate) async fn write(&self, out: &mut (dyn Write + Send)) -> Result<Vec<String>> {
        let Collected {
            findings,
            unsettled,
            mut omissions,
            ..
        } = std::mem::take(&mut *lock(&self.collected));
        let mut tables = Vec::new();
        for (name, findings) in &findings {
            let plan = &findings[0].plan;
            let source = &plan.readers.source.scan;
            let is_partial =
                unsettled.contains(name) || source.is_narrowed() || source.own_filter.is_some();
            // Without a key an edit is a delete and an insert, and the comparison may have seen only one of the two.
            if plan.layout.whole_row_key && is_partial {
                if findings.iter().any(is_only_in_target) {
                    let reason = "the table has no key, and a filter, a window or a row in flight may hide half of an edit; name a key, or compare all rows at rest";
                    (findings.iter()).for_each(|it| omissions.leave_all(name, it, reason));
                    continue;
                }
                omissions.note(name, "it has no key and was compared in part, so the old version of an inserted row may stay");
            }
            match Target::open(name, findings).await {
                Ok(target) => tables.push((target, &findings[..])),
                Err(error) => {
                    let reason = format!("its constraints and forms cannot be read: {error}");
                    (findings.iter()).for_each(|it| omissions.leave_all(name, it, &reason));
                }
            }
        }
        let plan = Plan::new(&tables, &mut omissions).await?;
        let remarks = omissions.lines();
        script::write(&plan, &self.database, &remarks, out)?;
        Ok(remarks)
    }
}
