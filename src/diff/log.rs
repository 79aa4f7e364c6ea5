//! Making sure that a change log is ranked as its keys and its order mean it.

use std::sync::Arc;

use super::reader::Reader;
use super::suspect::Loose;
use crate::compare::Sorter;
use crate::connect::{Field, HashFunction, Scan, Selection, TableInfo, restarting};
use crate::model::{Column, ColumnType, Error, LogOrder, Result, Row, Value};

impl Reader {
    /// Refuses a log that its server would rank wrongly.
    pub(super) async fn check_log(&self) -> Result<()> {
        let table = &self.scan.table;
        if !table.is_log() || table.opened.is_some() {
            return Ok(());
        }
        let is_doubtful = |it: &&Column| it.may_order_by_text() || it.kind == ColumnType::Binary;
        for column in table.latest_by.iter().filter(is_doubtful) {
            if !restarting(|| self.sorts_by(column)).await? {
                return self.placed(Err(LogOrder::refusal(column)));
            }
        }
        match self.scan.key().iter().find(|field| field.has_unsure_spellings()) {
            Some(field) if restarting(|| self.ranks_a_key_twice()).await? => {
                self.placed(Err(Error::invalid(format!(
                    "latest_by: the log spells one value of the key column {:?} in several ways, which its server \
                     ranks apart; give the column an expression that makes them one",
                    field.column.name
                ))))
            }
            _ => Ok(()),
        }
    }

    /// Whether all entries of the keys in the window, deletes included, have one form that sorts.
    async fn sorts_by(&self, column: &Column) -> Result<bool> {
        let entries = TableInfo {
            latest_by: Vec::new(),
            ..TableInfo::clone(&self.scan.table)
        };
        let alone = Scan::of(entries, vec![Field::plain(column.clone())]);
        // The engines that can checksum are those whose regular expressions we know.
        let can_match = !column.loose
            && column.kind != ColumnType::Binary
            && self.connector().can_hash(&alone, HashFunction::Md5);
        let reader = self.reading(Scan {
            fields: [self.scan.key(), &alone.fields].concat(),
            key_width: self.scan.key_width,
            compared_width: self.scan.key_width + 1,
            updated_since: self.scan.updated_since.clone(),
            ..alone
        });
        let (mut order, selections) = (LogOrder::default(), reader.entries_of_recent_keys());
        for mut selection in selections.iter().copied() {
            if can_match {
                (selection.unlike, selection.limit) = (Some("^$"), Some(1));
            }
            let see = |row: Row| {
                row.last().into_iter().for_each(|it| order.see(column, it));
                Ok(())
            };
            reader.each_row(&selection, see).await?;
            // One text says which forms to ask the server about.
            if can_match && order.forms().is_some() {
                break;
            }
        }
        let Some(forms) = order.forms() else {
            return Ok(!order.has_uneven_bytes());
        };
        'forms: for form in forms {
            for mut selection in selections.iter().copied().filter(|_| can_match) {
                selection.unlike = Some(form);
                if reader.count(&selection).await? > 0 {
                    continue 'forms;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// The window, its keys' older entries, and those with a NULL in the key, which no server finds by key.
    fn entries_of_recent_keys(&self) -> Vec<Selection<'static>> {
        let window = Selection::default();
        let older = self.scan.is_narrowed().then_some(Selection {
            left_out: true,
            ..window
        });
        let has_nulls = self.scan.key().iter().any(|it| it.column.nullable);
        let with_nulls = older.filter(|_| has_nulls).map(|_| Selection {
            null_keys: true,
            unnarrowed: true,
            ..window
        });
        Vec::from_iter([Some(window), older, with_nulls].into_iter().flatten())
    }

    /// If it does, the filter could drop a key's delete and keep an older entry.
    async fn ranks_a_key_twice(&self) -> Result<bool> {
        let (table, key) = (&self.scan.table, self.scan.key());
        let order = table.latest_by.iter().cloned().map(Field::plain);
        let reader = self.reading(Scan {
            key_width: key.len(),
            ..Scan::of(
                TableInfo::clone(table),
                key.iter().cloned().chain(order).collect(),
            )
        });
        let mut ranked = Sorter::default();
        // The whole row sorts: its key, and then the values that order that key's latest entry.
        let keep = |row| ranked.push(Loose::new(self.context.side, row, reader.scan.fields.len()));
        reader.each_row(&Selection::default(), keep).await?;
        let mut ranked = ranked.sorted()?;
        while let Some(Loose { row, .. }) = ranked.next()? {
            let is_rival = |next: &[Value]| next[..key.len()] == row[..key.len()] && next != row;
            if ranked.peek().is_some_and(is_rival) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reading(&self, scan: Scan) -> Self {
        Self::unestimated(self.database.clone(), scan, self.context.clone())
    }
}

/// A log without a server is ranked here, once for all reads of it.
#[cfg_attr(not(feature = "lake"), expect(unused_variables))]
pub(super) async fn latest_rows(table: Arc<TableInfo>, key: &[Field]) -> Result<Arc<TableInfo>> {
    #[cfg(feature = "lake")]
    if table.is_log() {
        let (mut table, key) = (Arc::unwrap_or_clone(table), key.to_vec());
        let rank = move |stop: &_| {
            crate::compare::Latest::apply(&mut table, &key, None, stop).map(|()| table)
        };
        return crate::lake::stoppable(rank).await.map(Arc::new);
    }
    Ok(table)
}
