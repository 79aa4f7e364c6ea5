//! `sql` and `unique`: queries that must return no row.

use futures::FutureExt;

use super::rows::{batches, find_column, shown};
use super::{CheckFinding, Offenders, Row, Subject};
use crate::lake::{self, Dataset, stoppable};
use crate::model::Result;
use crate::text::counted;

pub(super) async fn sql(
    sql: &str,
    subject: &Subject<'_>,
    offenders: Offenders,
) -> Result<CheckFinding> {
    let describe = |rows| format!("the query returned {}", counted(rows, "row", "rows"));
    find(sql, subject, offenders, Offenders::add_row, describe).await
}

/// A row that is NULL in all of the columns has no key. A NULL beside a value is part of one.
pub(super) async fn unique(
    names: &[String],
    subject: &Subject<'_>,
    offenders: Offenders,
) -> Result<CheckFinding> {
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
    let add = |offenders: &mut Offenders, row: Row| {
        let (key, copies) = row.split_at(row.len() - 1);
        let copies = copies[0]
            .as_ref()
            .and_then(|it| it.parse().ok())
            .unwrap_or(1);
        offenders.add(&serde_json::json!(key).to_string(), copies, [row]);
    };
    let describe = |keys| match keys {
        0 => "no key repeats".to_owned(),
        keys => counted(keys, "key repeats", "keys repeat"),
    };
    find(&sql, subject, offenders, add, describe).await
}

async fn find(
    sql: &str,
    subject: &Subject<'_>,
    mut offenders: Offenders,
    add: fn(&mut Offenders, Row),
    describe: fn(u64) -> String,
) -> Result<CheckFinding> {
    let zone = subject.zone();
    // Boxed, or the compiler gives up on proving that its callers can be sent between threads.
    let result = lake::query(sql, &*subject.tables, zone).boxed().await?;
    stoppable(move |stop| {
        let (mut total, names) = (0, result.column_names());
        for part in 0..result.parts() {
            for batch in batches(&*result, part, &Vec::from_iter(0..names.len()), stop)? {
                let batch = batch?;
                (0..batch.num_rows()).for_each(|row| add(&mut offenders, shown(&batch, row, zone)));
                total += batch.num_rows() as u64;
            }
        }
        Ok(offenders.finding(total == 0, describe(total), names))
    })
    .await
}
