//! The Parquet files, which DuckDB writes with its defaults. They are kept for the next run, in
//! `ROWDRIFT_BENCH_DATA` or else under `target/tmp`.

use std::path::PathBuf;

use anyhow::Result;

use crate::measure::run_duckdb;

/// The columns after the key take these in turn. `H` is a hash of the row and the column.
const VALUES: [&str; 5] = [
    "(H % 1000000)::bigint",
    "(H % 10000)::double / 8",
    "case when H % 20 > 0 then 'customer-' || H % 5000 end",
    "date '2015-01-01' + (H % 3650)::int",
    "((H % 20000) * 0.01)::decimal(12, 2)",
];

#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: u64,
    /// The key is one of them.
    pub columns: usize,
}

/// In how many rows the new side's first column after the key differs.
#[derive(Clone, Copy)]
pub enum Edit {
    Few,
    WholeColumn,
}

impl Edit {
    /// One row in so many.
    pub fn every(self) -> u64 {
        match self {
            Self::Few => 10_000,
            Self::WholeColumn => 1,
        }
    }
}

pub fn folder() -> PathBuf {
    let default = || PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("reconcile");
    std::env::var_os("ROWDRIFT_BENCH_DATA").map_or_else(default, PathBuf::from)
}

impl Shape {
    pub const fn new(rows: u64, columns: usize) -> Self {
        Self { rows, columns }
    }

    /// The name in [`folder`] of the old side, or with an edit of the new side.
    pub fn file(self, edit: Option<Edit>) -> String {
        let side = edit.map_or("old".to_owned(), |edit| format!("new-{}", edit.every()));
        format!("{}x{}-{side}.parquet", self.rows, self.columns)
    }

    /// The old side is in the order of its key, and the new side is shuffled.
    pub fn generate(self, with_whole_column: bool) -> Result<()> {
        std::fs::create_dir_all(folder())?;
        let edits = [None, Some(Edit::Few), Some(Edit::WholeColumn)];
        for edit in edits.into_iter().take(2 + usize::from(with_whole_column)) {
            let file = folder().join(self.file(edit));
            if file.exists() {
                continue;
            }
            let column = |at: usize| {
                let value = VALUES[(at - 1) % VALUES.len()]
                    .replace('H', &format!("hash(id + {})", at as u64 * self.rows));
                match edit {
                    Some(edit) if at == 1 => {
                        format!("{value} + (id % {} = 0)::int as c1", edit.every())
                    }
                    _ => format!("{value} as c{at}"),
                }
            };
            let columns = Vec::from_iter((1..self.columns).map(column)).join(", ");
            let order = if edit.is_some() {
                "order by hash(id)"
            } else {
                ""
            };
            let sql = format!(
                "create table ids as from range({}) t(id) {order};
                 copy (select id, {columns} from ids) to 'draft.parquet'",
                self.rows
            );
            run_duckdb(&sql, None)?;
            std::fs::rename(folder().join("draft.parquet"), file)?;
        }
        Ok(())
    }
}
