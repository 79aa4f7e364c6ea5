//! Rows in the text protocol.

use bytes::Buf;
use chrono_tz::Tz;

use super::charset;
use super::sql::is_opaque;
use crate::connect::sql::{unreadable, unreadable_cell};
use crate::model::{Column, ColumnType, Packer, Result, Timestamp, Value, parse_time};

/// Each cell is its length and its text.
#[inline]
pub(super) fn pack(columns: &[&Column], mut row: &[u8], cells: &mut Packer<'_>) -> Result<()> {
    let malformed = || unreadable("a row");
    for column in columns {
        let length = match row.try_get_u8().map_err(|_| malformed())? {
            0xfb => {
                cells.null();
                continue;
            }
            0xfc => row.try_get_uint_le(2),
            0xfd => row.try_get_uint_le(3),
            0xfe => row.try_get_uint_le(8),
            length => Ok(length.into()),
        };
        let bytes = length.ok().and_then(|it| row.split_off(..it as usize));
        let bytes = bytes.ok_or_else(malformed)?;
        match column.kind {
            ColumnType::Boolean | ColumnType::Integer | ColumnType::Decimal
                if cells.short_number(bytes) => {}
            ColumnType::TEXT if charset::stored(column, bytes).is_none() => cells.text(bytes),
            ColumnType::Timestamp { .. }
                if let Some(reading) = Timestamp::parse_plain(bytes)
                    && column.local_zone().is_none_or(|it| it == Tz::UTC) =>
            {
                cells.instant(reading)
            }
            _ => cells.value(&decode(column, bytes).ok_or_else(|| unreadable_cell(column))?),
        }
    }
    row.is_empty().then_some(()).ok_or_else(malformed)
}

#[inline]
pub(super) fn decode(column: &Column, bytes: &[u8]) -> Option<Value> {
    let text = || str::from_utf8(bytes).ok();
    Some(match column.kind {
        ColumnType::Text { .. } | ColumnType::Json
            if let Some(stored) = charset::stored(column, bytes) =>
        {
            Value::Bytes(stored.to_vec())
        }
        ColumnType::Boolean | ColumnType::Integer => text()?
            .parse()
            .ok()
            .map(Value::Int)
            .or_else(|| Value::number(text()?))?,
        ColumnType::Decimal => Value::number(text()?)?,
        ColumnType::Float32 => Value::float32(text()?.parse::<f64>().ok()? as f32),
        ColumnType::Float64 => Value::float64(text()?.parse().ok()?),
        ColumnType::Text { padded: true } => Value::text(
            &bytes[..bytes
                .iter()
                .rposition(|byte| *byte != b' ')
                .map_or(0, |last| last + 1)],
        ),
        ColumnType::Other if is_opaque(column) => {
            Value::Text(format!("0x{}", hex::encode(bytes)).into())
        }
        ColumnType::Text { .. } | ColumnType::Other | ColumnType::Untyped => Value::text(bytes),
        ColumnType::Binary => Value::Bytes(bytes.to_vec()),
        ColumnType::Uuid => Value::uuid(text()?)?,
        ColumnType::Json => text().map_or_else(|| Value::text(bytes), Value::json),
        ColumnType::Time { .. } => Value::Time(parse_time(text()?)?),
        ColumnType::Date | ColumnType::Timestamp { .. } => {
            match (Timestamp::parse(text()?, Tz::UTC), column.kind) {
                (Some(midnight), ColumnType::Date) => Value::Date(midnight),
                (Some(reading), _) => {
                    Value::local_time(reading, column.local_zone().unwrap_or(Tz::UTC))
                }
                // A zero date is a value like any other, but on no calendar.
                (None, _) if bytes.contains(&b'.') => {
                    Value::Text(text()?.trim_end_matches('0').trim_end_matches('.').into())
                }
                (None, _) => Value::text(bytes),
            }
        }
    })
}
