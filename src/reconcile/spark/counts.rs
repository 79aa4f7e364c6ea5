//! All numbers of a report, in one query. They leave out the rows in doubt.

use arrow::array::{Array, AsArray};

use super::pairs::{CHANGED, DIFFERING, EQUAL, EXTRA, IN_DOUBT, MISSING, PairedRows, cell};
use super::session::{Session, count, field, odd};
use crate::model::{Result, RowCounts, Side, Sides};
use crate::reconcile::samples::ColumnFindings;

pub(super) struct Counts {
    pub rows: RowCounts,
    pub in_doubt: u64,
    pub repeated_keys: u64,
    /// For each compared cell.
    pub columns: Vec<ColumnFindings>,
}

/// Rows that Spark has found to differ.
pub(super) fn settled() -> String {
    format!("state IN ({CHANGED}, {MISSING}, {EXTRA})")
}

/// Those among them in which this cell differs.
pub(super) fn mismatch(at: usize) -> String {
    format!("state = {CHANGED} AND v{at} = {CHANGED}")
}

impl Counts {
    pub(super) async fn fetch(session: &mut Session<'_>, pairs: &PairedRows) -> Result<Self> {
        let answer = session.all(&query(pairs)).await?;
        let in_state = |state| count(&answer, &format!("state{state}"));
        let mut columns = Vec::new();
        columns.resize_with(session.plan.layout.compared_width, ColumnFindings::default);
        for (at, criteria) in &pairs.values {
            let nulls = |side| count(&answer, &format!("null_{}", cell(side, *at)));
            let column = &mut columns[*at];
            column.mismatching = count(&answer, &format!("mismatching{at}"))?;
            column.nulls = Sides::new(nulls(Side::Source)?, nulls(Side::Target)?);
            if criteria.gap.is_some() {
                let furthest = field(&answer, &format!("gap{at}"))?.as_struct_opt();
                let furthest = furthest.ok_or_else(|| odd("gap"))?;
                for values in session.pairs(furthest, *at)? {
                    if furthest.is_valid(0) {
                        column.gap.offer(&values.source, &values.target);
                    }
                }
            }
        }
        Ok(Self {
            rows: RowCounts {
                unchanged: in_state(EQUAL)?,
                changed: in_state(CHANGED)?,
                missing: in_state(MISSING)?,
                extra: in_state(EXTRA)?,
                ..RowCounts::default()
            },
            in_doubt: in_state(IN_DOUBT)?,
            repeated_keys: count(&answer, "repeated_keys")?,
            columns,
        })
    }
}

fn query(pairs: &PairedRows) -> String {
    let states = [EQUAL, CHANGED, IN_DOUBT, MISSING, EXTRA];
    let mut parts =
        Vec::from(states.map(|state| {
            format!("coalesce(sum(IF(state = {state}, weight, 0)), 0) AS state{state}")
        }));
    // If any pair of a key differs and is not in doubt, its first does.
    let settled = settled();
    parts.push(format!(
        "count_if({settled} AND repeated AND place = 1) AS repeated_keys"
    ));
    for (at, criteria) in &pairs.values {
        let (mismatch, cells) = (mismatch(*at), Side::BOTH.map(|side| cell(side, *at)));
        let [source, target] = &cells;
        parts.push(format!("count_if({mismatch}) AS mismatching{at}"));
        let nulls = |cell| format!("count_if({mismatch} AND {cell} IS NULL) AS null_{cell}");
        parts.extend(cells.iter().map(nulls));
        parts.extend(criteria.gap.as_ref().map(|gap| {
            format!(
                "max(IF({mismatch} AND {gap} IS NOT NULL, struct({gap} AS gap, {source}, {target}), NULL)) \
                 AS gap{at}"
            )
        }));
    }
    format!("SELECT {} FROM {DIFFERING}", parts.join(", "))
}
