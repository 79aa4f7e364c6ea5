//! Rows from `COPY ... (FORMAT binary)`, which costs the server less than text.

use bytes::Buf;

use crate::connect::sql::unreadable;
use crate::model::{Column, ColumnType, Result, Row, Timestamp, Value};

const SIGNATURE: &[u8] = b"PGCOPY\n\xff\r\n\0";
const DAYS_FROM_1970_TO_2000: i64 = 10_957;

/// Reads the messages of one `COPY`. Each holds one row; the first also holds the header.
pub(super) struct Decoder<'a> {
    columns: &'a [&'a Column],
    started: bool,
    ended: bool,
    digits: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(columns: &'a [&'a Column]) -> Self {
        Self {
            columns,
            started: false,
            ended: false,
            digits: Vec::new(),
        }
    }

    /// `None` for the end marker.
    pub(super) fn row(&mut self, mut message: &[u8]) -> Result<Option<Row>> {
        let malformed = || unreadable("a row");
        if !std::mem::replace(&mut self.started, true) {
            message = message
                .strip_prefix(SIGNATURE)
                .and_then(|rest| rest.strip_prefix(&[0; 8]))
                .ok_or_else(malformed)?;
        }
        match message.try_get_i16().map_err(|_| malformed())? {
            -1 => {
                self.ended = true;
                return Ok(None);
            }
            width if usize::try_from(width) == Ok(self.columns.len()) => {}
            _ => return Err(malformed()),
        }
        let mut row = Vec::with_capacity(self.columns.len());
        for column in self.columns {
            let Ok(length) = usize::try_from(message.try_get_i32().map_err(|_| malformed())?)
            else {
                row.push(Value::Null);
                continue;
            };
            let bytes = message.split_off(..length).ok_or_else(malformed)?;
            match self.value(column, bytes) {
                Some(value) => row.push(value),
                None => {
                    return Err(unreadable(format!(
                        "{} in column {:?}",
                        column.type_name, column.name
                    )));
                }
            }
        }
        if message.is_empty() {
            Ok(Some(row))
        } else {
            Err(malformed())
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.ended {
            Ok(())
        } else {
            Err(unreadable("a whole result"))
        }
    }

    #[inline]
    fn value(&mut self, column: &Column, bytes: &[u8]) -> Option<Value> {
        Some(match column.kind {
            ColumnType::Boolean | ColumnType::Integer => Value::Int(integer(bytes)?),
            ColumnType::Decimal => self.numeric(bytes)?,
            ColumnType::Float32 => Value::float32(f32::from_be_bytes(bytes.try_into().ok()?)),
            ColumnType::Float64 => Value::float64(f64::from_be_bytes(bytes.try_into().ok()?)),
            ColumnType::Text { .. } | ColumnType::Other | ColumnType::Untyped => Value::text(bytes),
            ColumnType::Binary => Value::Bytes(bytes.to_vec()),
            ColumnType::Uuid => Value::Uuid(bytes.try_into().ok()?),
            ColumnType::Json => Value::json(str::from_utf8(bytes).ok()?),
            ColumnType::Date => Value::Date(match i32::from_be_bytes(bytes.try_into().ok()?) {
                i32::MAX => Timestamp::INFINITY,
                i32::MIN => Timestamp::MINUS_INFINITY,
                days => Timestamp::midnight(i64::from(days) + DAYS_FROM_1970_TO_2000),
            }),
            ColumnType::Timestamp { zoned, .. } => {
                let reading = match i64::from_be_bytes(bytes.try_into().ok()?) {
                    i64::MAX => Timestamp::INFINITY,
                    i64::MIN => Timestamp::MINUS_INFINITY,
                    micros => Timestamp::new(
                        micros.div_euclid(1_000_000) + DAYS_FROM_1970_TO_2000 * 86_400,
                        micros.rem_euclid(1_000_000) as u32 * 1_000,
                    ),
                };
                if zoned {
                    Value::Instant(reading)
                } else {
                    Value::local_time(reading, column.zone)
                }
            }
            ColumnType::Time { .. } => {
                Value::Time(i64::from_be_bytes(bytes.try_into().ok()?).checked_mul(1_000)?)
            }
        })
    }

    /// A numeric is a count, a weight, a sign and a scale, and then digits in base 10,000.
    fn numeric(&mut self, mut bytes: &[u8]) -> Option<Value> {
        let count = i32::from(bytes.try_get_u16().ok()?);
        let weight = i32::from(bytes.try_get_i16().ok()?);
        let sign: &[u8] = match bytes.try_get_u16().ok()? {
            0x0000 => b"",
            0x4000 => b"-",
            0xC000 => return Some(Value::float64(f64::NAN)),
            0xD000 => return Some(Value::float64(f64::INFINITY)),
            0xF000 => return Some(Value::float64(f64::NEG_INFINITY)),
            _ => return None,
        };
        bytes.try_get_u16().ok()?;
        let digits = &mut self.digits;
        digits.clear();
        digits.extend_from_slice(sign);
        for power in ((weight + 1 - count).min(0)..=weight.max(0)).rev() {
            if power == -1 {
                digits.push(b'.');
            }
            let stored = (0..count).contains(&(weight - power));
            let group = if stored {
                bytes.try_get_u16().ok().filter(|group| *group < 10_000)?
            } else {
                0
            };
            let four = [group / 1000, group / 100 % 10, group / 10 % 10, group % 10]
                .map(|digit| b'0' + digit as u8);
            let padding = if digits.len() == sign.len() {
                3 - group.max(1).ilog10() as usize
            } else {
                0
            };
            digits.extend_from_slice(&four[padding..]);
        }
        Value::number(str::from_utf8(digits).ok()?).filter(|_| bytes.is_empty())
    }
}

fn integer(bytes: &[u8]) -> Option<i64> {
    Some(match *bytes {
        [boolean] => boolean.into(),
        [a, b] => i16::from_be_bytes([a, b]).into(),
        [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
        _ => i64::from_be_bytes(bytes.try_into().ok()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numerics_are_read_whatever_their_weight() {
        let cases: [(&[i16], &str); 5] = [
            (&[0, 0, 0, 2], "0"),
            (&[2, 0, 0x4000, 2, 19, 9900], "-19.99"),
            (&[1, 2, 0, 0, 5], "500000000"),
            (&[1, -3, 0, 12, 7], "0.000000000007"),
            (&[3, 1, 0, 4, 1, 0, 1], "10000.0001"),
        ];
        for (words, number) in cases {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
            assert_eq!(
                Decoder::new(&[]).numeric(&bytes).unwrap().to_string(),
                number
            );
        }
    }

    #[test]
    fn a_result_that_is_cut_short_is_an_error() {
        let column = Column::new("id", ColumnType::Integer, "int4");
        let columns = [&column];
        let whole = [SIGNATURE, &[0; 8], &[0, 1, 0, 0, 0, 4, 0, 0, 0, 7]].concat();
        for length in 0..whole.len() {
            assert!(
                Decoder::new(&columns).row(&whole[..length]).is_err(),
                "{length}"
            );
        }
        let mut decoder = Decoder::new(&columns);
        assert_eq!(decoder.row(&whole).unwrap(), Some(vec![Value::Int(7)]));
        assert!(decoder.finish().is_err());
    }
}
