//! Every differing row as one line of CSV, written as it is found.

use crate::text::inert;
use std::io::Write;

use crate::compare::RowPair;
use crate::model::{Outcome, Report, Value};

/// The columns are `kind`, the key, `columns`, then `source.NAME` and `target.NAME` for the rest.
pub(super) struct CsvReport<W: Write> {
    out: csv::Writer<W>,
    has_header: bool,
}

impl<W: Write> CsvReport<W> {
    pub(super) fn new(out: W) -> Self {
        Self {
            out: csv::Writer::from_writer(out),
            has_header: false,
        }
    }

    pub(super) fn add(
        &mut self,
        columns: &[String],
        key_width: usize,
        row: &RowPair<'_>,
    ) -> csv::Result<()> {
        self.header(columns, key_width)?;
        self.text(&row.kind.to_string())?;
        for index in 0..key_width {
            self.cell(row.source.or(row.target), index)?;
        }
        let differing = row.differing.iter().map(|&index| columns[index].as_str());
        self.text(&Vec::from_iter(differing).join(", "))?;
        for index in key_width..columns.len() {
            self.cell(row.source, index)?;
            self.cell(row.target, index)?;
        }
        self.end_line()
    }

    /// Adds lines for what no row shows, so that a header alone always means "equal".
    pub(super) fn finish(mut self, columns: &[String], report: &Report) -> csv::Result<W> {
        let key_width = report.key.len();
        self.header(columns, key_width)?;
        let absent = (report.absent_columns.iter()).map(|name| ("absent", name.as_str()));
        let incomplete = (report.outcome == Outcome::Incomplete).then_some(("incomplete", ""));
        for (kind, column) in absent.chain(incomplete) {
            let mut fields = vec![""; 2 + 2 * columns.len() - key_width];
            (fields[0], fields[key_width + 1]) = (kind, column);
            fields.iter().try_for_each(|field| self.text(field))?;
            self.end_line()?;
        }
        Ok(self.out.into_inner().map_err(|error| error.into_error())?)
    }

    fn header(&mut self, columns: &[String], key_width: usize) -> csv::Result<()> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        let (key, others) = columns.split_at(key_width);
        self.text("kind")?;
        key.iter().try_for_each(|name| self.text(name))?;
        self.text("columns")?;
        for name in others {
            self.text(&format!("source.{name}"))?;
            self.text(&format!("target.{name}"))?;
        }
        self.end_line()
    }

    fn cell(&mut self, row: Option<&[Value]>, index: usize) -> csv::Result<()> {
        match row.map(|cells| cells[index].shown()) {
            None => self.out.write_field(""),
            Some(None) => self.out.write_field(NULL),
            Some(Some(text)) => self.text(&text),
        }
    }

    fn text(&mut self, text: &str) -> csv::Result<()> {
        self.out.write_field(inert(text).as_bytes())
    }

    fn end_line(&mut self) -> csv::Result<()> {
        self.out.write_record(None::<&[u8]>)
    }
}

const NULL: &str = "NULL";
