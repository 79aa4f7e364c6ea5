//! `not_null`. It reads only the files that the manifests leave in doubt.

use arrow::array::Array;
use indicatif::HumanCount;

use super::rows::{batches, find_column, shown};
use super::{CheckFinding, Offenders, Subject};
use crate::lake::{Dataset, stoppable};
use crate::model::Result;

/// A file with more stands for its rows, which are then not read.
const MOST_NULLS_READ: u64 = 1_000;

pub(super) async fn not_null(
    names: &[String],
    subject: &Subject<'_>,
    mut offenders: Offenders,
) -> Result<CheckFinding> {
    let scan = subject.tables.staged().await?;
    let (samples, zone) = (subject.audit.samples, subject.zone());
    let columns = names.iter().map(|name| find_column(&scan, name));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    stoppable(move |stop| {
        let names = scan.column_names();
        let (mut nulls, every_column) = (vec![0; columns.len()], Vec::from_iter(0..names.len()));
        for part in 0..scan.parts() {
            if columns.iter().all(|at| scan.has_no_null(part, *at)) {
                continue;
            }
            let before: u64 = nulls.iter().sum();
            for batch in batches(&scan, part, &columns, stop)? {
                for (count, array) in nulls.iter_mut().zip(batch?.columns()) {
                    *count += array.null_count() as u64;
                }
            }
            let in_file = nulls.iter().sum::<u64>() - before;
            let wanted = if in_file > MOST_NULLS_READ {
                samples
            } else {
                in_file as usize
            };
            let mut rows = Vec::new();
            let mut all = batches(&scan, part, &every_column, stop)?;
            while rows.len() < wanted
                && let Some(batch) = all.next().transpose()?
            {
                let offends =
                    |row: &usize| columns.iter().any(|at| batch.column(*at).is_null(*row));
                let offending = (0..batch.num_rows())
                    .filter(offends)
                    .take(wanted - rows.len());
                rows.extend(offending.map(|row| shown(&batch, row, zone)));
            }
            match in_file > MOST_NULLS_READ {
                true => offenders.add(scan.path(part), in_file, rows),
                false => rows.into_iter().for_each(|row| offenders.add_row(row)),
            }
        }
        let found = columns.iter().zip(nulls).filter(|(_, count)| *count > 0);
        let found =
            found.map(|(at, count)| format!("{} NULL in {}", HumanCount(count), names[*at]));
        Ok(match Vec::from_iter(found).join(", ") {
            found if found.is_empty() => CheckFinding::new(true, "no NULL"),
            found => offenders.finding(false, found, names),
        })
    })
    .await
}
