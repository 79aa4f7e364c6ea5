//! One CSV file as a dataset of untyped text. It is read once, into a spool.

mod cells;
mod layout;
#[cfg(test)]
mod properties;
mod records;
mod settings;
mod text;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use arrow::datatypes::Schema;
use chrono_tz::Tz;
use encoding_rs::Encoding;
use tokio_util::sync::CancellationToken;

use super::dataset::{batch, stopped, unreadable};
use super::spool::{Spool, Spooled};
use super::{BATCH_ROWS, Dataset, Object};
use crate::arrow::untyped_field;
use crate::model::{Error, Result, Timestamp, Value};
use cells::FieldReader;
use layout::CsvLayout;
use records::{Record, Records};
use text::{Text, first_bytes};

pub(super) use settings::{CsvSettings, PARAMETERS};

const SAMPLE_BYTES: usize = 1 << 20;
/// About the most that a batch of long or wide rows should hold.
const BATCH_BYTES: usize = 8 << 20;

/// Reads a whole file; `None` if it has not even a header. It blocks.
pub(super) fn read(
    object: &Object,
    settings: &CsvSettings,
    spool: &Arc<Spool>,
    stop: &CancellationToken,
) -> Result<Option<Spooled>> {
    Text::open(object, settings.encoding)
        .and_then(|text| read_text(text, object.location.to_string(), settings, spool, stop))
        .map_err(|error| error.at(&object.location))
}

fn read_text(
    mut text: Text,
    label: String,
    settings: &CsvSettings,
    spool: &Arc<Spool>,
    stop: &CancellationToken,
) -> Result<Option<Spooled>> {
    let sample = first_bytes(&mut text.input, SAMPLE_BYTES)?;
    if sample.trim_ascii().is_empty() && sample.len() < SAMPLE_BYTES {
        return Ok(None);
    }
    let first_line = sample.split(|byte| *byte == b'\n').next();
    if first_line.is_some_and(|line| line.contains(&0)) {
        return Err(unreadable(
            "the file is neither Parquet nor UTF-8 text; if it is UTF-16, add ?encoding=utf-16le or ?encoding=utf-16be",
        ));
    }
    let layout = CsvLayout::find(&sample, sample.len() < SAMPLE_BYTES, settings)?;
    let input = BufReader::with_capacity(64 << 10, Cursor::new(sample).chain(text.input));
    let table = CsvTable {
        records: Records::new(input, layout.syntax),
        layout,
        settings,
        decoded_from: text.decoded_from,
    };
    table.copy(label, spool, stop)
}

/// The header and rows of a file whose layout is known.
struct CsvTable<'a, R> {
    records: Records<R>,
    layout: CsvLayout,
    settings: &'a CsvSettings,
    decoded_from: Option<&'static Encoding>,
}

impl<R: BufRead> CsvTable<'_, R> {
    fn copy(
        mut self,
        label: String,
        spool: &Arc<Spool>,
        stop: &CancellationToken,
    ) -> Result<Option<Spooled>> {
        let mut record = Record::default();
        self.records.skip_to(self.layout.first_line)?;
        if !self.records.read(&mut record)? {
            return Ok(None);
        }
        let schema = self.schema(&record)?;
        let width = schema.fields().len();
        let mut copy = Spooled::new(Arc::clone(spool), label, Arc::new(schema));
        let mut columns = Vec::from_iter((0..width).map(|_| StringViewBuilder::new()));
        let mut cells = FieldReader::new(self.settings);
        // `,,` is how a row of NULLs is written, and so is a blank line in a table of one column.
        let keeps_blank_rows = self.settings.keeps_blank_rows.unwrap_or(true);
        let (mut rows, mut bytes, mut has_blank_rows) = (0, 0, false);
        let mut more = !self.settings.has_header || self.records.read(&mut record)?;
        while more {
            if self.layout.is_delimiter_assumed && record.fields.len() > 1 {
                return Err(self.misfit(&record, width));
            }
            let is_blank = record.is_blank(width);
            has_blank_rows |= is_blank && record.fits(width);
            if !is_blank || (keeps_blank_rows && record.fits(width)) {
                if !record.fits(width) {
                    return Err(self.misfit(&record, width));
                }
                for (column, field) in columns.iter_mut().zip(self.fields(&record)?) {
                    let (text, is_quoted) = field?;
                    column.append_option(cells.read(text, is_quoted));
                }
                rows += 1;
                bytes += record.bytes.len() + 16 * width;
            }
            more = self.records.read(&mut record)?;
            if rows == BATCH_ROWS || bytes >= BATCH_BYTES || !more {
                let finish = |column: &mut StringViewBuilder| Arc::new(column.finish()) as ArrayRef;
                let arrays = columns.iter_mut().map(finish).collect();
                copy.push(&batch(&copy.schema(), arrays, rows)?)?;
                (rows, bytes) = (0, 0);
                if stop.is_cancelled() {
                    return Err(stopped());
                }
            }
        }
        copy.notes = self.notes(has_blank_rows);
        copy.notes.extend(cells.notes());
        copy.finish().map(Some)
    }

    fn schema(&self, first: &Record) -> Result<Schema> {
        let mut names = Vec::new();
        if self.settings.has_header {
            for field in self.fields(first)?.take(first.filled()) {
                names.push(field?.0.trim());
            }
        }
        let is_value = |name: &&str| {
            Value::number(name).is_some()
                || Timestamp::parse(name, Tz::UTC).is_some()
                || Value::uuid(name).is_some()
        };
        if self.settings.is_header_assumed && names.first().is_some_and(is_value) {
            return Err(Error::invalid(format!(
                "line {} starts like a row, but every file needs the header; add ?header=false if there is none, or ?header=true if this is it",
                first.line
            )));
        }
        names.resize(names.len().max(self.layout.width), "");
        let column = |(at, name): (usize, &str)| match name {
            "" => untyped_field(&format!("column_{}", at + 1)),
            name => untyped_field(name),
        };
        Ok(Schema::new(Vec::from_iter(
            names.into_iter().enumerate().map(column),
        )))
    }

    /// Each field's text, and whether it was quoted. No byte is replaced, or two could become one.
    fn fields<'r>(
        &self,
        record: &'r Record,
    ) -> Result<impl Iterator<Item = Result<(&'r str, bool)>> + use<'r, R>> {
        let encoding = self.decoded_from;
        let undecodable = move || {
            unreadable(format!(
                "line {} is not {}; name the file's encoding, as in ?encoding=windows-1252",
                record.line,
                encoding.map_or("UTF-8", Encoding::name)
            ))
        };
        let text = str::from_utf8(&record.bytes)
            .ok()
            .filter(|text| encoding.is_none() || !text.contains(char::REPLACEMENT_CHARACTER))
            .ok_or_else(undecodable)?;
        Ok(record.fields.iter().map(move |field| {
            let text = text.get(field.range.clone()).ok_or_else(undecodable)?;
            Ok((text, field.is_quoted))
        }))
    }

    fn misfit(&self, record: &Record, width: usize) -> Error {
        let found = record.fields.len();
        let causes = if found < width {
            "the file is truncated, or the line is no row of the table"
        } else {
            "a field lacks its quotes, or the file needs ?delimiter=, or ?skip= with the number of lines above its header"
        };
        unreadable(format!(
            "line {} has {found} field{}, and line {} has {width}; {causes}",
            record.line,
            if found == 1 { "" } else { "s" },
            self.layout.first_line
        ))
    }

    fn notes(&self, has_blank_rows: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if self.layout.has_title {
            notes.push(format!(
                "line {} is read as the header, and the text above it is left out; ?skip= sets the number of such lines",
                self.layout.first_line
            ));
        }
        if has_blank_rows && self.settings.keeps_blank_rows.is_none() {
            let note = "rows whose fields are all empty are compared; add ?blank_rows=skip to leave them out";
            notes.push(note.to_owned());
        }
        notes
    }
}
