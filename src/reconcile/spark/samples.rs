//! The first differing rows, and the first of each column.

use super::counts::{Counts, mismatch, settled};
use super::listing::judge;
use super::pairs::{CHANGED, DIFFERING, EXTRA, MISSING, cell, list, order};
use super::session::{Session, listed, places};
use crate::diagnose::{Evidence, Origin};
use crate::model::{Difference, Result, Row, RowCounts, Side, Sides};
use crate::reconcile::samples::COLUMN_SAMPLES;

/// About as many differing `rows` of each kind as the report has samples, but at random. No row that agrees leaves the cluster.
pub(super) async fn evidence(session: &mut Session<'_>, rows: RowCounts) -> Result<Evidence> {
    let (plan, mut evidence, mut copy) = (session.plan, Evidence::default(), 0);
    if plan.samples == 0 || rows.different() == 0 {
        return Ok(evidence);
    }
    let kinds = [
        (CHANGED, rows.changed),
        (MISSING, rows.missing),
        (EXTRA, rows.extra),
    ];
    let drawn = kinds.map(|(state, rows)| {
        let share = plan.samples.min(Evidence::MOST_ROWS) as f64 / rows.max(1) as f64;
        format!("state = {state} AND rand(1) < {share:e}")
    });
    let drawn = drawn.join(" OR ");
    let each = session.each_pair(&drawn, None, |fetched| {
        judge(plan, &fetched, |pair| {
            let origin = Origin {
                is_duplicate: fetched.is_repeated,
                ..Origin::default()
            };
            copy += 1;
            evidence.add(&plan.layout, pair, copy, origin);
            Ok(())
        })
    });
    each.await?;
    Ok(evidence)
}

/// Also gives the columns their samples.
pub(super) async fn fetch(
    session: &mut Session<'_>,
    counts: &mut Counts,
) -> Result<Vec<(Row, Difference)>> {
    let (plan, mut differences) = (session.plan, Vec::new());
    if plan.samples == 0 || counts.rows.different() == 0 {
        return Ok(differences);
    }
    let (layout, columns, settled) = (&plan.layout, &mut counts.columns, settled());
    let first = session.each_pair(&settled, Some(plan.samples), |fetched| {
        judge(plan, &fetched, |pair| {
            let key = pair.key(layout.key_width);
            differences.push((key.to_vec(), pair.difference(layout)));
            if let Some((source, target)) = pair.source.zip(pair.target) {
                for &at in pair.differing {
                    columns[at].add_sample(key, Sides::new(&source[at], &target[at]));
                }
            }
            Ok(())
        })
    });
    first.await?;

    let wanted = plan.samples.min(COLUMN_SAMPLES) as u64;
    let is_short =
        |at: &usize| (columns[*at].samples.len() as u64) < columns[*at].mismatching.min(wanted);
    let short = Vec::from_iter(plan.values().filter(is_short));
    if short.is_empty() {
        return Ok(differences);
    }
    let key = list((0..layout.key_width).map(|at| cell(Side::Source, at)));
    let firsts = list(short.iter().map(|&at| {
        let [source, target] = Side::BOTH.map(|side| cell(side, at));
        format!(
            "(SELECT collect_list(struct(*)) FROM (SELECT place, {key}, {source}, {target} \
             FROM {DIFFERING} WHERE {} ORDER BY {} LIMIT {wanted})) AS first{at}",
            mismatch(at),
            order(plan)
        )
    }));
    let answer = session.all(&format!("SELECT {firsts}")).await?;
    for at in short {
        let rows = listed(&answer, &format!("first{at}"))?;
        let keys = session.rows(&rows, Side::Source, layout.key_width)?;
        let ranks = keys.into_iter().zip(places(&rows)?);
        let mut samples = Vec::from_iter(ranks.zip(session.pairs(&rows, at)?));
        samples.sort_by(|(a, _), (b, _)| a.cmp(b));
        let samples = samples.into_iter().map(|((key, _), values)| (key, values));
        columns[at].samples = samples.collect();
    }
    Ok(differences)
}
