//! Giving a comparison's studies the values that they want.

use std::sync::Arc;

use super::reader::Reader;
use crate::compare::{Options, Studies};
use crate::connect::{Context, Field, Scan, Table, TableInfo};
use crate::model::{Column, Result, Row, Side, Study, Timestamp};

/// One side, before its readers exist.
pub(super) struct Subject<'a> {
    pub table: &'a Table,
    pub described: &'a TableInfo,
    pub context: &'a Context,
    pub options: &'a Options,
    pub update_column: Option<&'a String>,
}

impl Subject<'_> {
    pub(super) async fn inform(&self, mut studies: Studies) -> Result<Studies> {
        let side = self.context.side;
        #[cfg(feature = "lake")]
        if let Some(dataset) = self.described.dataset() {
            let read = move |stop: &_| {
                studies
                    .read_dataset(side, &*dataset, stop)
                    .map(|()| studies)
            };
            return crate::lake::stoppable(read)
                .await
                .map_err(|error| error.screened(self.context.hides_errors).at(side));
        }
        let mut open = studies.open(side);
        if open.is_empty() || self.sample(&mut open, side, false).await? < Study::SAMPLE {
            return Ok(studies);
        }
        // Only a column whose first rows are all NULL or zero is worth a search.
        for study in open.into_iter().filter(|study| !study.has_seen(side)) {
            self.sample(&mut [study], side, true).await?;
        }
        Ok(studies)
    }

    /// Returns how many rows there were.
    async fn sample(&self, studies: &mut [&mut Study], side: Side, filled: bool) -> Result<usize> {
        let columns = studies.iter().map(|study| study.columns[side].clone());
        let rows = self.rows(columns.collect(), filled).await?;
        let count = rows.len();
        for row in rows {
            studies
                .iter_mut()
                .zip(row)
                .for_each(|(study, value)| study.add(side, value));
        }
        Ok(count)
    }

    async fn rows(&self, columns: Vec<Column>, filled: bool) -> Result<Vec<Row>> {
        // Any entry of a log will do, so none is ranked.
        let table = TableInfo {
            latest_by: Vec::new(),
            ..self.described.clone()
        };
        let fields = columns.into_iter().map(Field::plain).collect();
        let scan = Scan {
            own_filter: self.table.options.filter(),
            ..Scan::of(table, fields)
        };
        if let Some(narrowed) = self.in_compared_partitions(&scan) {
            let rows = self.read(narrowed, filled).await?;
            if rows.len() == Study::SAMPLE {
                return Ok(rows);
            }
        }
        self.read(scan, filled).await
    }

    /// A limit does not lower the bill, but a filter does. The server judges whether it is the one that it requires.
    fn in_compared_partitions(&self, scan: &Scan) -> Option<Scan> {
        let (options, column) = (self.options, &scan.table.partitioning.as_ref()?.column);
        let is_aged = self.update_column == Some(&column.name) && column.kind.is_point_in_time();
        let age = options.max_age.filter(|_| is_aged);
        let now = Timestamp::from(chrono::Utc::now());
        let narrowed = Scan {
            table: Arc::new(TableInfo {
                partitioning: None,
                ..TableInfo::clone(&scan.table)
            }),
            shared_filter: options.filter.clone().filter(|sql| !sql.trim().is_empty()),
            updated_since: age.map(|age| (column.clone(), now.minus(age))),
            ..scan.clone()
        };
        (narrowed.is_narrowed() || scan.table.partition_test().is_some()).then_some(narrowed)
    }

    async fn read(&self, scan: Scan, filled: bool) -> Result<Vec<Row>> {
        let reader = Reader::unestimated(self.table.database().clone(), scan, self.context.clone());
        reader.first_rows(Study::SAMPLE as u64, filled).await
    }
}
