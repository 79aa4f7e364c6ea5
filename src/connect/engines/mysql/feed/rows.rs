//! The cells of the rows in a binlog's event.

use mysql_common::binlog::events::{RowsEventData, TableMapEvent};
use mysql_common::binlog::value::BinlogValue;
use mysql_common::constants::ColumnType as Logged;
use mysql_common::io::ParseBuf;
use mysql_common::value::Value as Sent;

use super::logged::Place;
use crate::connect::engines::mysql::charset;
use crate::connect::engines::mysql::decode::decode;
use crate::model::{Column, ColumnType, Timestamp, Value};

/// One side of a change. A column is `None` if the image leaves it out, and holds `None` if it is NULL.
pub(super) type Image<'a> = Vec<Option<Option<&'a [u8]>>>;

/// How each column of a table is written.
pub(super) struct Shape<'a>(Vec<(Logged, &'a [u8])>);

impl<'a> Shape<'a> {
    pub(super) fn of(table: &'a TableMapEvent<'a>) -> Option<Self> {
        let column = |at| {
            Some((
                table.get_column_type(at).ok()??,
                table.get_column_metadata(at)?,
            ))
        };
        let columns = (0..table.columns_count() as usize).map(column);
        columns.collect::<Option<_>>().map(Self)
    }

    /// Hands on each row as it was and as it is. `None` if the event does not fit.
    pub(super) fn each_row(
        &self,
        event: &'a RowsEventData<'a>,
        mut take: impl FnMut(Option<&Image<'a>>, Option<&Image<'a>>),
    ) -> Option<()> {
        let present = [event.columns_before_image(), event.columns_after_image()]
            .map(|bits| bits.map(|bits| Vec::from_iter(bits.iter().by_vals().take(self.0.len()))));
        let mut rest = event.rows_data();
        while !rest.is_empty() {
            let (left, mut images) = (rest.len(), [None, None]);
            for (image, present) in images.iter_mut().zip(&present) {
                if let Some(present) = present {
                    *image = Some(self.image(present, &mut rest)?);
                }
            }
            (rest.len() < left).then(|| take(images[0].as_ref(), images[1].as_ref()))?;
        }
        Some(())
    }

    fn image(&self, present: &[bool], rest: &mut &'a [u8]) -> Option<Image<'a>> {
        let count = present.iter().filter(|it| **it).count();
        let nulls = rest.split_off(..count.div_ceil(8))?;
        let mut nulls = (0..count).map(|at| nulls[at / 8] >> (at % 8) & 1 == 1);
        let cell = |(&(kind, details), &is_present): (&(Logged, &'a [u8]), &bool)| {
            if !is_present {
                return Some(None);
            } else if nulls.next()? {
                return Some(Some(None));
            }
            let length = match kind {
                Logged::MYSQL_TYPE_TIME2 => 3 + usize::from(details.first()?.div_ceil(2)),
                _ => {
                    // A document is stored as a blob is, and need not be understood.
                    let is_json = kind == Logged::MYSQL_TYPE_JSON;
                    let kind = if is_json {
                        Logged::MYSQL_TYPE_BLOB
                    } else {
                        kind
                    };
                    let mut after = ParseBuf(rest);
                    after
                        .parse::<BinlogValue<'_>>((kind, details, false, false))
                        .ok()?;
                    rest.len() - after.len()
                }
            };
            Some(Some(Some(rest.split_off(..length)?)))
        };
        self.0.iter().zip(present).map(cell).collect()
    }

    /// A cell as a query would give it.
    pub(super) fn value(&self, column: &Column, place: &Place, cell: &[u8]) -> Option<Value> {
        let &(kind, details) = self.0.get(place.at)?;
        let parsed = ParseBuf(cell).parse((kind, details, place.is_unsigned, false));
        let BinlogValue::Value(sent) = parsed.ok()? else {
            return None;
        };
        let text = match (sent, column.type_name.as_str()) {
            (Sent::Int(number), "mediumint") if !place.is_unsigned => {
                return Some(Value::Int(number << 40 >> 40));
            }
            (Sent::Int(number), _) if column.kind.is_number() => return Some(Value::Int(number)),
            (Sent::UInt(number), _) if column.kind.is_number() => number.to_string().into_bytes(),
            (Sent::Date(year, month, day, ..), "date") => {
                format!("{year:04}-{month:02}-{day:02}").into_bytes()
            }
            (Sent::Date(year, month, day, hour, minute, second, micros), "datetime") => format!(
                "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}"
            )
            .into_bytes(),
            (Sent::Bytes(seconds), "timestamp") => return instant(str::from_utf8(&seconds).ok()?),
            // The log leaves out the zeros at the end.
            (Sent::Bytes(mut bytes), "binary") => {
                bytes.resize(place.bytes, 0);
                bytes
            }
            (Sent::Bytes(mut bytes), "uuid") => {
                bytes.resize(16, 0);
                return bytes.try_into().ok().map(Value::Uuid);
            }
            (Sent::Bytes(bytes), _) if charset::of(column) == Some("latin1") => {
                let (text, _) = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&bytes);
                text.as_bytes().to_vec()
            }
            (Sent::Bytes(bytes), _) => bytes,
            _ => return None,
        };
        decode(column, &text)
    }
}

/// `None` for the zero date, which is no instant.
fn instant(seconds: &str) -> Option<Value> {
    let (whole, micros) = seconds.split_once('.').unwrap_or((seconds, "0"));
    let (whole, micros) = (
        whole.parse::<i64>().ok()? as u32,
        micros.parse::<u32>().ok()?,
    );
    (whole > 0).then(|| Value::Instant(Timestamp::new(whole.into(), micros.saturating_mul(1_000))))
}

/// Whether [`Shape::value`] gives what a query would.
pub(super) fn is_readable(column: &Column) -> bool {
    let sets = ["utf8mb4", "utf8mb3", "utf8", "ascii", "latin1"];
    !["enum", "set", "bit", "year"].contains(&column.type_name.as_str())
        && !column.kind.is_float()
        && !matches!(
            column.kind,
            ColumnType::Json | ColumnType::Other | ColumnType::Time { .. }
        )
        && charset::of(column).is_none_or(|set| sets.contains(&set))
}
