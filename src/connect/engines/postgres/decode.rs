//! Rows from `COPY ... (FORMAT binary)`, which costs the server less than text.

use bytes::Buf;
use chrono_tz::Tz;

use crate::connect::sql::{unreadable, unreadable_cell};
use crate::model::{Column, ColumnType, Error, Packer, Result, Timestamp, Value};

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

    /// The cells in a message; `None` for the end marker.
    #[inline]
    pub(super) fn cells_of<'m>(&mut self, mut message: &'m [u8]) -> Result<Option<&'m [u8]>> {
        if !std::mem::replace(&mut self.started, true) {
            message = message
                .strip_prefix(SIGNATURE)
                .and_then(|rest| rest.strip_prefix(&[0; 8]))
                .ok_or_else(malformed)?;
        }
        match message.try_get_i16().map_err(|_| malformed())? {
            -1 => {
                self.ended = true;
                Ok(None)
            }
            width if usize::try_from(width) == Ok(self.columns.len()) => Ok(Some(message)),
            _ => Err(malformed()),
        }
    }

    #[inline]
    pub(super) fn pack(&mut self, mut row: &[u8], cells: &mut Packer<'_>) -> Result<()> {
        for column in self.columns {
            let length = usize::try_from(row.try_get_i32().map_err(|_| malformed())?).ok();
            let bytes = length.map(|length| row.split_off(..length).ok_or_else(malformed));
            self.pack_cell(column, bytes.transpose()?, cells)?;
        }
        row.is_empty().then_some(()).ok_or_else(malformed)
    }

    /// A binary cell, which may also have come without `COPY`.
    #[inline(always)]
    pub(super) fn pack_cell(
        &mut self,
        column: &Column,
        bytes: Option<&[u8]>,
        cells: &mut Packer<'_>,
    ) -> Result<()> {
        let Some(bytes) = bytes else {
            cells.null();
            return Ok(());
        };
        (self.write(column, bytes, cells)).ok_or_else(|| unreadable_cell(column))
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.ended {
            Ok(())
        } else {
            Err(unreadable("a whole result"))
        }
    }

    #[inline(always)]
    fn write(&mut self, column: &Column, bytes: &[u8], cells: &mut Packer<'_>) -> Option<()> {
        match column.kind {
            ColumnType::Boolean | ColumnType::Integer => cells.int(integer(bytes)?),
            ColumnType::Decimal => match short_numeric(bytes) {
                Some((unscaled, scale)) => cells.decimal(unscaled, scale),
                None => cells.value(&self.numeric(bytes)?),
            },
            ColumnType::Float32 => {
                cells.value(&Value::float32(f32::from_be_bytes(bytes.try_into().ok()?)))
            }
            ColumnType::Float64 => {
                cells.value(&Value::float64(f64::from_be_bytes(bytes.try_into().ok()?)))
            }
            ColumnType::Text { .. } | ColumnType::Other | ColumnType::Untyped => cells.text(bytes),
            ColumnType::Binary => cells.bytes(bytes),
            ColumnType::Uuid => cells.value(&Value::Uuid(bytes.try_into().ok()?)),
            ColumnType::Json => match str::from_utf8(bytes) {
                Ok(text) => cells.value(&Value::json(text)),
                Err(_) => cells.text(bytes),
            },
            ColumnType::Date => cells.value(&Value::Date(
                match i32::from_be_bytes(bytes.try_into().ok()?) {
                    i32::MAX => Timestamp::INFINITY,
                    i32::MIN => Timestamp::MINUS_INFINITY,
                    days => Timestamp::midnight(i64::from(days) + DAYS_FROM_1970_TO_2000),
                },
            )),
            ColumnType::Timestamp { zoned, .. } if zoned || column.zone == Tz::UTC => {
                cells.instant(moment(bytes)?)
            }
            ColumnType::Timestamp { .. } => {
                cells.value(&Value::local_time(moment(bytes)?, column.zone))
            }
            ColumnType::Time { .. } => {
                cells.value(&Value::Time(
                    i64::from_be_bytes(bytes.try_into().ok()?).checked_mul(1_000)?,
                ));
            }
        }
        Some(())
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

#[cold]
fn malformed() -> Error {
    unreadable("a row")
}

/// A numeric whose digits fit a word, and its scale.
#[inline]
fn short_numeric(bytes: &[u8]) -> Option<(i64, u32)> {
    let ([count, weight, sign @ [0 | 0x40, 0], _, groups @ ..], []) = bytes.as_chunks() else {
        return None;
    };
    if groups.len() > 4 || groups.len() != usize::from(u16::from_be_bytes(*count)) {
        return None;
    }
    let mut size = 0_i64;
    for group in groups.iter().map(|group| u16::from_be_bytes(*group)) {
        size = size * 10_000 + i64::from(Some(group).filter(|it| *it < 10_000)?);
    }
    let unscaled = if sign[0] == 0 { size } else { -size };
    match 4 * (groups.len() as i32 - 1 - i32::from(i16::from_be_bytes(*weight))) {
        scale @ 0.. => Some((unscaled, scale as u32)),
        zeros => Some((
            unscaled.checked_mul(10_i64.checked_pow(zeros.unsigned_abs())?)?,
            0,
        )),
    }
}

#[inline]
fn moment(bytes: &[u8]) -> Option<Timestamp> {
    Some(match i64::from_be_bytes(bytes.try_into().ok()?) {
        i64::MAX => Timestamp::INFINITY,
        i64::MIN => Timestamp::MINUS_INFINITY,
        micros => Timestamp::new(
            micros.div_euclid(1_000_000) + DAYS_FROM_1970_TO_2000 * 86_400,
            micros.rem_euclid(1_000_000) as u32 * 1_000,
        ),
    })
}

#[inline]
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
    use crate::model::{Packed, PackedRow, Row};
    use crate::properties::{check, damaged};

    impl Decoder<'_> {
        fn row(&mut self, message: &[u8]) -> Result<Option<Row>> {
            let mut packed = Packed::default();
            if let Some(row) = self.cells_of(message)? {
                packed.pack(|cells| self.pack(row, cells))?;
            }
            Ok(packed.rows().next().map(PackedRow::values))
        }
    }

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

    #[test]
    fn a_damaged_row_is_refused_or_has_every_cell_and_nothing_after() {
        let time = ColumnType::Time { digits: None };
        let local = ColumnType::Timestamp {
            digits: None,
            zoned: false,
        };
        let cells: [(ColumnType, &[u8]); 11] = [
            (ColumnType::Integer, &[0, 0, 0, 7]),
            (
                ColumnType::Decimal,
                &[0, 2, 0, 0, 0x40, 0, 0, 2, 0, 19, 0x26, 0xac],
            ),
            (ColumnType::Float32, &1.5_f32.to_be_bytes()),
            (ColumnType::TEXT, "é".as_bytes()),
            (ColumnType::Binary, &[0xff, 0]),
            (ColumnType::Uuid, &[7; 16]),
            (ColumnType::Json, br#"{"a": [1e3]}"#),
            (ColumnType::Date, &(i32::MAX - 1).to_be_bytes()),
            (ColumnType::INSTANT, &(i64::MIN + 1).to_be_bytes()),
            (local, &(i64::MAX - 1).to_be_bytes()),
            (time, &86_400_000_000_i64.to_be_bytes()),
        ];
        let columns = cells.map(|(kind, _)| Column {
            zone: chrono_tz::Tz::Europe__Amsterdam,
            ..Column::new("c", kind, "t")
        });
        let columns = columns.each_ref();
        let mut sample = [SIGNATURE, &[0; 8], &[0, 11]].concat();
        for (_, bytes) in cells {
            sample.extend((bytes.len() as u32).to_be_bytes());
            sample.extend(bytes);
        }
        assert!(Decoder::new(&columns).row(&sample).unwrap().is_some());
        check(damaged(&[sample]), |message| {
            let message = &message[..];
            if let Ok(Some(row)) = Decoder::new(&columns).row(message) {
                assert_eq!(row.iter().map(Value::shown).collect::<Vec<_>>().len(), 11);
                for other in [&message[..message.len() - 1], &[message, &[0]].concat()] {
                    assert!(Decoder::new(&columns).row(other).is_err());
                }
            }
        });
    }

    #[test]
    fn a_numeric_is_the_sum_of_its_groups() {
        use bigdecimal::BigDecimal;
        use proptest::{collection::vec, prelude::*};
        let group = prop_oneof![Just(0), Just(1), Just(9_999), 0..10_000_i16];
        check(
            (vec(group, 0..6), -9..9_i16, any::<bool>()),
            |(groups, weight, is_negative)| {
                let count = groups.len() as i16;
                let mut words = vec![count, weight, if is_negative { 0x4000 } else { 0 }, 0];
                let mut sum = BigDecimal::from(0);
                for (at, group) in (0..).zip(groups) {
                    words.push(group);
                    sum += BigDecimal::new(group.into(), i64::from(4 * (at - weight)));
                }
                let sum = if is_negative { -sum } else { sum };
                let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_be_bytes()));
                let read = Decoder::new(&[]).numeric(&bytes).unwrap();
                assert_eq!(read.to_string(), sum.normalized().to_plain_string());
                let (mut packed, column) = (
                    Packed::default(),
                    Column::new("n", ColumnType::Decimal, "numeric"),
                );
                packed
                    .pack(|cells| Decoder::new(&[]).write(&column, &bytes, cells))
                    .unwrap();
                assert_eq!(packed, Packed::from_iter([[read]]));
            },
        );
    }
}
