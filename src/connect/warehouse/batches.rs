//! Answers in Arrow's format, or in text, as the model's values.

use arrow::array::{Array, RecordBatch};
use chrono_tz::Tz;

use crate::arrow::{cell, column};
use crate::connect::RowSink;
use crate::connect::sql::{TextRow, Texts, unreadable};
use crate::model::{Column, ColumnType, Conversion, Result, Style, Value};

/// Adds a batch's rows to a small result. Booleans become `0` and `1`.
pub(crate) fn add_texts(batch: &RecordBatch, texts: &mut Texts) {
    let fields = batch.schema_ref().fields().iter();
    let columns = Vec::from_iter(fields.map(|field| column(field, Tz::UTC)));
    texts.extend((0..batch.num_rows()).map(|row| {
        let cells = columns.iter().zip(batch.columns());
        let cells = cells.map(|(column, array)| match cell(column, array, row) {
            Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
            value => value.shown(),
        });
        TextRow(cells.collect())
    }));
}

/// Sends a batch that holds these columns. Each may come in its own type, or as text.
pub(crate) async fn send(
    batch: &RecordBatch,
    columns: &[&Column],
    sink: &mut RowSink,
) -> Result<()> {
    if batch.num_columns() != columns.len() {
        return Err(unreadable(format_args!("{} columns", columns.len())));
    }
    let decoders = Vec::from_iter(columns.iter().map(|column| Decoder::new(column)));
    let sizes = batch.columns().iter().map(|array| {
        let sliced = array.to_data().get_slice_memory_size();
        sliced.unwrap_or_else(|_| array.get_array_memory_size())
    });
    let row_bytes = sizes.sum::<usize>() / batch.num_rows().max(1);
    for row in 0..batch.num_rows() {
        let cells = decoders.iter().zip(batch.columns());
        let cells = cells.map(|(decoder, array)| decoder.cell(array, row));
        if sink.push(cells.collect(), row_bytes)? {
            sink.flush().await?;
        }
    }
    Ok(())
}

/// Makes a column's values of what a server sent for it.
pub(crate) struct Decoder {
    column: Column,
    from_text: Option<Conversion>,
}

impl Decoder {
    pub(crate) fn new(column: &Column) -> Self {
        // An instant that comes without its zone is in UTC.
        let column = Column {
            zone: column.local_zone().unwrap_or(Tz::UTC),
            ..column.clone()
        };
        let as_text = Column {
            kind: ColumnType::TEXT,
            style: Style::default(),
            ..column.clone()
        };
        Self {
            from_text: Conversion::new(&as_text, column.kind, false),
            column,
        }
    }

    /// Text that is no value of the column's type stays text.
    pub(crate) fn text(&self, text: &str) -> Value {
        match (self.column.kind, &self.from_text) {
            (ColumnType::Text { padded: true }, _) => {
                Value::Text(text.trim_end_matches(' ').into())
            }
            // A server prints as many digits as it takes to read the float back, and maybe more.
            (ColumnType::Float32, _) if let Ok(number) = text.parse() => Value::float32(number),
            (ColumnType::Float64, _) if let Ok(number) = text.parse() => Value::float64(number),
            (_, Some(conversion)) => conversion.apply(Value::Text(text.into())),
            (_, None) => Value::Text(text.into()),
        }
    }

    fn cell(&self, array: &dyn Array, row: usize) -> Value {
        match (cell(&self.column, array, row), self.column.kind) {
            (Value::Bytes(bytes), ColumnType::Text { .. }) => match str::from_utf8(&bytes) {
                Ok(text) => self.text(text),
                Err(_) => Value::text(&bytes),
            },
            (text @ Value::Text(_), ColumnType::Text { padded: false } | ColumnType::Other) => text,
            (Value::Text(text), _) => self.text(&text),
            (value, _) => value,
        }
    }
}
