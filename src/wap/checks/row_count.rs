//! `row_count`. It opens no manifest but the write's own, unless the table has delete files.

use std::sync::Arc;

use indicatif::HumanCount;

use super::rows::count;
use super::{CheckFinding, Subject};
use crate::config::audit::RowCount;
use crate::model::Result;
use crate::text::{counted, percent};
use crate::wap::offence::Offence;

pub(super) async fn check(limits: &RowCount, subject: &Subject<'_>) -> Result<CheckFinding> {
    let (candidate, tables) = (subject.candidate, &subject.tables);
    let rows = match candidate.state.listed_rows() {
        Some(rows) => rows,
        None => count(Arc::new(tables.staged().await?)).await?,
    };
    let (mut facts, mut offence) = (vec![counted(rows, "row", "rows")], Offence::default());
    let mut miss = |facts: &mut Vec<String>, limit: String, by: u64| {
        offence.add(&limit, by, &[]);
        facts.push(limit);
    };
    if let Some(min) = limits.min.filter(|min| rows < *min) {
        miss(
            &mut facts,
            format!("below the min of {}", HumanCount(min)),
            min - rows,
        );
    }
    if let Some(max) = limits.max.filter(|max| rows > *max) {
        miss(
            &mut facts,
            format!("above the max of {}", HumanCount(max)),
            rows - max,
        );
    }
    if let Some(min) = limits.min_added {
        let added = (candidate.state).rows_beyond(&candidate.published, &tables.table);
        let added = added.await?;
        facts.push(format!("{} added", HumanCount(added)));
        if added < min {
            let limit = format!("below the min_added of {}", HumanCount(min));
            miss(&mut facts, limit, min - added);
        }
    }
    if let Some(max) = limits.max_change {
        let before = match candidate.published.listed_rows() {
            Some(rows) => rows,
            None => count(Arc::new(tables.published().await?)).await?,
        };
        // The first write to a table has nothing to be measured against.
        if before > 0 {
            let change = rows.abs_diff(before);
            let share = percent(change as f64 / before as f64);
            facts.push(format!("a change of {share} from {}", HumanCount(before)));
            if max.is_exceeded_by(change, before) {
                facts.push(format!("above the max_change of {max}"));
                offence.add_share("max_change", change, before);
            }
        }
    }
    let finding = CheckFinding::new(offence.is_empty(), facts.join(", "));
    Ok(CheckFinding { offence, ..finding })
}
