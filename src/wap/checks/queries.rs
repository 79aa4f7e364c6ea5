//! `sql` and `unique`: queries that must return no row.

use futures::FutureExt;

use super::rows::{batches, count, find_column, shown};
use super::{CheckFinding, Subject};
use crate::lake::{self, Dataset, stoppable};
use crate::model::Result;
use crate::text::counted;

pub(super) async fn sql(sql: &str, subject: &Subject<'_>) -> Result<CheckFinding> {
    offenders(sql, subject, |rows| {
        format!("the query returned {}", counted(rows, "row", "rows"))
    })
    .await
}

/// A row that is NULL in all of the columns has no key. A NULL beside a value is part of one.
pub(super) async fn unique(names: &[String], subject: &Subject<'_>) -> Result<CheckFinding> {
    let scan = subject.tables.staged().await?;
    let all = scan.column_names();
    let quoted = |name: &String| {
        let name = &all[find_column(&scan, name)?];
        Ok(format!("\"{}\"", name.replace('"', "\"\"")))
    };
    let columns = names.iter().map(quoted).collect::<Result<Vec<_>>>()?;
    let (key, has_key) = (columns.join(", "), columns.join(" IS NOT NULL OR "));
    let sql = format!(
        "SELECT {key}, count(*) AS \"(rows)\" FROM staged WHERE {has_key} IS NOT NULL \
         GROUP BY {key} HAVING count(*) > 1 ORDER BY \"(rows)\" DESC, {key}"
    );
    offenders(&sql, subject, |keys| match keys {
        0 => "no key repeats".to_owned(),
        keys => counted(keys, "key repeats", "keys repeat"),
    })
    .await
}

async fn offenders(
    sql: &str,
    subject: &Subject<'_>,
    describe: impl Fn(u64) -> String,
) -> Result<CheckFinding> {
    let (samples, zone) = (subject.audit.samples, subject.zone());
    // Boxed, or the compiler gives up on proving that its callers can be sent between threads.
    let result = lake::query(sql, &*subject.tables, zone).boxed().await?;
    let (total, names) = (count(result.clone()).await?, result.column_names());
    let columns = Vec::from_iter(0..names.len());
    let rows = stoppable(move |stop| {
        let mut rows = Vec::new();
        for part in 0..result.parts() {
            for batch in batches(&*result, part, &columns, stop)? {
                let batch = batch?;
                let wanted = 0..batch.num_rows().min(samples - rows.len());
                rows.extend(wanted.map(|row| shown(&batch, row, zone)));
                if rows.len() == samples {
                    return Ok(rows);
                }
            }
        }
        Ok(rows)
    });
    Ok(CheckFinding::new(total == 0, describe(total)).showing(names, rows.await?))
}
