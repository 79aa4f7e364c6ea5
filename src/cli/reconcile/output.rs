//! `--output`: the counts in the layout of the Spark Data Reconciler.

use std::path::Path;
use std::sync::Arc;

use anyhow::{bail, ensure};
use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;

use crate::cli::report::Subject;
use crate::lake::{self, Dataset, FileOptions, Location, ParquetFile};
use crate::model::{ErrorKind, Report};
use crate::text::inert;

const HEADER: [&str; 4] = [
    "field_name",
    "matching_record_count",
    "mismatch_record_count",
    "matching_record_percentage",
];
/// The files in a folder, named as Spark's readers expect.
const PART: &str = "part-00000.parquet";
const MARKER: &str = "_SUCCESS";

pub(super) struct Output {
    pub file: Location,
    is_csv: bool,
    /// Set if the path names a folder, which is what Spark writes.
    folder: Option<Location>,
}

struct Line {
    name: String,
    matching: u64,
    mismatching: u64,
    percentage: Option<f64>,
}

impl Output {
    pub(super) fn new(text: &str) -> anyhow::Result<Self> {
        ensure!(
            !["", "-"].contains(&text),
            "it needs the path of a file or folder"
        );
        let place = lake::locate(text, &FileOptions::default())?;
        let is_folder = text.ends_with('/') || place.path().is_some_and(Path::is_dir);
        let extension = Path::new(place.name()).extension().filter(|_| !is_folder);
        let (file, is_csv, folder) =
            match extension.unwrap_or_default().to_ascii_lowercase().to_str() {
                Some("csv") => (place, true, None),
                Some("parquet") => (place, false, None),
                Some("json" | "md" | "html") => {
                    bail!("it writes Parquet or CSV; use --report for {place}")
                }
                _ => (place.join(PART)?, false, Some(place)),
            };
        Ok(Self {
            file,
            is_csv,
            folder,
        })
    }

    /// Whether the file is there, and is a table of this layout.
    pub(super) async fn holds_an_answer(&self) -> bool {
        let (Ok(object), is_csv) = (self.file.object().await, self.is_csv) else {
            return false;
        };
        let has_header = lake::blocking(move || {
            if is_csv {
                let header = HEADER.join(",");
                return Ok(object.read(0..object.size.min(header.len() as u64))? == header);
            }
            let schema = ParquetFile::open(object)?.schema();
            Ok(schema.fields().iter().map(|field| field.name()).eq(HEADER))
        });
        has_header.await.unwrap_or(false)
    }

    /// Removes an earlier run's table, and fails now if this run's could not be written.
    pub(super) async fn clear(&self) -> anyhow::Result<()> {
        if let Some(folder) = &self.folder {
            let entries = match folder.entries().await {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                entries => entries?,
            };
            let own = self.holds_an_answer().await.then_some(PART);
            let is_foreign =
                |name: &&String| own != Some(name.as_str()) && !name.starts_with(['.', '_']);
            if let Some(name) = entries.iter().map(|(name, _)| name).find(is_foreign) {
                bail!(
                    "{folder} already holds {name}; name an empty folder, or a .parquet or .csv file"
                );
            }
            folder.join(MARKER)?.delete().await?;
        }
        self.file.put(Bytes::new()).await?;
        Ok(self.file.delete().await?)
    }

    pub(super) async fn write(self, subject: &Subject, report: &Report) -> anyhow::Result<()> {
        let lines = lines(subject, report);
        let content = if self.is_csv {
            as_csv(&lines)?
        } else {
            as_parquet(&lines)?
        };
        self.file.put(content.into()).await?;
        if let Some(folder) = self.folder {
            folder.join(MARKER)?.put(Bytes::new()).await?;
        }
        Ok(())
    }
}

fn lines(subject: &Subject, report: &Report) -> Vec<Line> {
    let rows = report.rows;
    let paired = rows.unchanged + rows.changed;
    let line = |name: &str, matching, mismatching, percentage| Line {
        name: name.to_owned(),
        matching,
        mismatching,
        percentage,
    };
    let share =
        |name, matching, all| line(name, matching, all - matching, percentage(matching, all));
    let lone = |name, count, all| line(name, count, 0, percentage(count, all));
    let compared =
        (report.columns.iter()).map(|column| share(&column.name, column.matching, paired));
    // Left out, a column that was removed would pass for one that matches.
    let removed = (report.absent_columns.iter()).map(|name| share(name, 0, paired));
    let totals = [
        share("matching_record_count", paired, rows.source),
        lone("dropped_records", rows.missing, rows.source),
        lone("new_records", rows.extra, rows.target),
        line(&subject.tables.source, rows.source, 0, Some(0.0)),
        line(&subject.tables.target, rows.target, 0, Some(0.0)),
    ];
    compared.chain(removed).chain(totals).collect()
}

/// Rounded half up to three decimals.
fn percentage(part: u64, all: u64) -> Option<f64> {
    let (part, all) = (u128::from(part), u128::from(all));
    Some((part * 200_000 + all).checked_div(2 * all)? as f64 / 1000.0)
}

fn as_csv(lines: &[Line]) -> anyhow::Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record(HEADER)?;
    for line in lines {
        out.write_record([
            inert(&line.name).into_owned(),
            line.matching.to_string(),
            line.mismatching.to_string(),
            (line.percentage).map_or_else(String::new, |share| format!("{share:.3}")),
        ])?;
    }
    Ok(out.into_inner()?)
}

fn as_parquet(lines: &[Line]) -> anyhow::Result<Vec<u8>> {
    let names = StringArray::from_iter_values(lines.iter().map(|line| &line.name));
    let matching = Int64Array::from_iter_values(lines.iter().map(|line| line.matching as i64));
    let mismatching = Int64Array::from_iter_values(lines.iter().map(|it| it.mismatching as i64));
    let percentages = Float64Array::from_iter(lines.iter().map(|line| line.percentage));
    let columns: [ArrayRef; 4] = [
        Arc::new(names),
        Arc::new(matching),
        Arc::new(mismatching),
        Arc::new(percentages),
    ];
    let columns = HEADER
        .into_iter()
        .zip(columns)
        .map(|(name, array)| (name, array, true));
    let rows = RecordBatch::try_from_iter_with_nullable(columns)?;
    let mut out = ArrowWriter::try_new(Vec::new(), rows.schema(), None)?;
    out.write(&rows)?;
    Ok(out.into_inner()?)
}
