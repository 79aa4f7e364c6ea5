//! Rows as plain bytes, so that those which are the same on both sides never become values.
//!
//! A row is its length and its cells. A cell starts with a *word*: one byte for its kind and the word's size, and
//! up to eight more. Identical bytes are identical values, and a value that is valid has only one form.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{Row, Timestamp, Value};

const NULL: u8 = 0;
const INT: u8 = 1;
const FLOAT32: u8 = 2;
const FLOAT64: u8 = 3;
const TIME: u8 = 4;
/// From here on, a second word follows.
const DECIMAL: u8 = 5;
const DATE: u8 = 6;
const INSTANT: u8 = 7;
/// From here on, the word counts the bytes that follow.
const TEXT: u8 = 8;
const BYTES: u8 = 9;
const UUID: u8 = 10;
const JSON: u8 = 11;
const LONG_DECIMAL: u8 = 12;

const HEADER: usize = size_of::<u32>();

/// Any number of rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Packed(pub Vec<u8>);

/// One row, or some of its cells.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct PackedRow<'a>(&'a [u8]);

/// Writes the cells of a row, in order.
pub(crate) struct Packer<'a>(&'a mut Vec<u8>);

impl Packed {
    pub(crate) fn weight(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(crate) fn rows(&self) -> impl Iterator<Item = PackedRow<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let row;
            (row, rest) = after.split_at(u32::from_ne_bytes(*length) as usize);
            Some(PackedRow(row))
        })
    }

    /// Adds the row that `write` packs.
    #[inline(always)]
    pub(crate) fn pack<T>(&mut self, write: impl FnOnce(&mut Packer<'_>) -> T) -> T {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; HEADER]);
        let written = write(&mut Packer(&mut self.0));
        let length = (self.0.len() - start - HEADER) as u32;
        self.0[start..start + HEADER].copy_from_slice(&length.to_ne_bytes());
        written
    }

    #[inline]
    pub(crate) fn push(&mut self, row: PackedRow<'_>) {
        self.0
            .extend_from_slice(&(row.0.len() as u32).to_ne_bytes());
        self.0.extend_from_slice(row.0);
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(PackedRow<'_>) -> bool) {
        let all = std::mem::take(self);
        all.rows()
            .filter(|row| keep(*row))
            .for_each(|row| self.push(row));
    }
}

impl<R: AsRef<[Value]>> FromIterator<R> for Packed {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut packed = Self::default();
        for row in rows {
            packed.pack(|cells| row.as_ref().iter().for_each(|it| cells.value(it)));
        }
        packed
    }
}

impl<'a> PackedRow<'a> {
    #[inline]
    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn starts_with(self, cells: Self) -> bool {
        self.0.starts_with(cells.0)
    }

    /// Its first cells.
    #[inline(always)]
    pub(crate) fn first(self, cells: usize) -> Self {
        let mut end = 0;
        for _ in 0..cells {
            end += cell_length(&self.0[end..]);
        }
        Self(&self.0[..end])
    }

    #[inline]
    pub(crate) fn cells(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let length = (!self.is_empty()).then(|| cell_length(self.0))?;
            self.0.split_off(..length).map(Self)
        })
    }

    pub(crate) fn values(self) -> Row {
        let mut row = Vec::with_capacity(self.cells().count());
        row.extend(self.cells().map(Self::value));
        row
    }

    /// The value of its first cell.
    pub(crate) fn value(self) -> Value {
        let (first, rest) = word(self.0);
        let bytes = || &rest[..first as usize];
        let text = || CompactString::from_utf8_lossy(bytes());
        let moment = || Timestamp::new(signed(first), word(rest).0 as u32);
        match self.0[0] >> 4 {
            NULL => Value::Null,
            INT => Value::Int(signed(first)),
            FLOAT32 => Value::Float32(f32::from_bits(first as u32)),
            FLOAT64 => Value::Float64(f64::from_bits(first)),
            TIME => Value::Time(signed(first)),
            DECIMAL => Value::scaled(signed(first), word(rest).0 as i32),
            DATE => Value::Date(moment()),
            INSTANT => Value::Instant(moment()),
            TEXT => Value::text(bytes()),
            UUID if let Ok(uuid) = bytes().try_into() => Value::Uuid(uuid),
            JSON => Value::Json(text()),
            LONG_DECIMAL => Value::Decimal(text()),
            _ => Value::Bytes(bytes().to_vec()),
        }
    }

    #[inline]
    pub(crate) fn weight(self) -> usize {
        self.0.len()
    }
}

/// Also returns what follows it.
#[inline]
fn word(bytes: &[u8]) -> (u64, &[u8]) {
    let (word, rest) = bytes[1..].split_at(usize::from(bytes[0] & 15));
    let word = (word.iter().rev()).fold(0, |word, byte| word << 8 | u64::from(*byte));
    (word, rest)
}

#[inline(always)]
fn cell_length(bytes: &[u8]) -> usize {
    let first = 1 + usize::from(bytes[0] & 15);
    match bytes[0] >> 4 {
        ..DECIMAL => first,
        DECIMAL..TEXT => first + 1 + usize::from(bytes[first] & 15),
        TEXT.. => first + word(bytes).0 as usize,
    }
}

/// The sign goes into the lowest bit, so that a small number is short whatever its sign.
#[inline(always)]
fn unsigned(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

fn signed(word: u64) -> i64 {
    (word >> 1) as i64 ^ -((word & 1) as i64)
}

impl Packer<'_> {
    /// The bytes of all rows so far.
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        self.0.len()
    }

    /// Writing all eight bytes and taking some back is quicker than a copy of varying length.
    #[inline(always)]
    fn word(&mut self, kind: u8, word: u64) {
        let unused = word.leading_zeros() as usize / 8;
        let mut bytes = [kind << 4 | (8 - unused) as u8; 9];
        bytes[1..].copy_from_slice(&word.to_le_bytes());
        self.0.extend_from_slice(&bytes);
        self.0.truncate(self.0.len() - unused);
    }

    #[inline(always)]
    fn counted(&mut self, kind: u8, bytes: &[u8]) {
        self.word(kind, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn moment(&mut self, kind: u8, moment: Timestamp) {
        let (seconds, nanos) = moment.parts();
        self.word(kind, unsigned(seconds));
        self.word(NULL, nanos.into());
    }

    #[inline(always)]
    pub(crate) fn null(&mut self) {
        self.0.push(NULL);
    }

    #[inline(always)]
    pub(crate) fn int(&mut self, number: i64) {
        self.word(INT, unsigned(number));
    }

    #[inline(always)]
    pub(crate) fn instant(&mut self, instant: Timestamp) {
        self.moment(INSTANT, instant);
    }

    /// See [`Value::text`].
    #[inline(always)]
    pub(crate) fn text(&mut self, bytes: &[u8]) {
        self.counted(TEXT, bytes);
    }

    #[inline(always)]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.counted(BYTES, bytes);
    }

    /// See [`Value::scaled`].
    #[inline(always)]
    pub(crate) fn decimal(&mut self, mut unscaled: i64, mut scale: u32) {
        while scale > 0 && unscaled % 10 == 0 {
            (unscaled, scale) = (unscaled / 10, scale - 1);
        }
        if scale == 0 {
            return self.int(unscaled);
        }
        self.word(DECIMAL, unsigned(unscaled));
        self.word(NULL, scale.into());
    }

    /// Takes what [`Value::number`] does, if its digits fit a word. Says whether it did.
    #[inline(always)]
    pub(crate) fn short_number(&mut self, text: &[u8]) -> bool {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let (mut size, mut point) = (0_u64, None);
        for (at, byte) in digits.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ ..10 if size < 10_u64.pow(18) => size = size * 10 + u64::from(digit),
                _ if *byte == b'.' && point.is_none() => point = Some(at),
                _ => return false,
            }
        }
        let unscaled = match digits.len() < text.len() {
            true => 0_i64.checked_sub_unsigned(size),
            false => size.try_into().ok(),
        };
        let has_digits = digits.len() > usize::from(point.is_some());
        let scale = point.map_or(0, |point| digits.len() - point - 1);
        let Some(unscaled) = unscaled.filter(|_| has_digits) else {
            return false;
        };
        self.decimal(unscaled, scale as u32);
        true
    }

    #[inline]
    pub(crate) fn copy(&mut self, cell: PackedRow<'_>) {
        self.0.extend_from_slice(cell.0);
    }

    pub(crate) fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.null(),
            Value::Int(number) => self.int(*number),
            Value::Decimal(digits) if self.short_number(digits.as_bytes()) => {}
            Value::Decimal(digits) => self.counted(LONG_DECIMAL, digits.as_bytes()),
            Value::Float32(number) => self.word(FLOAT32, number.to_bits().into()),
            Value::Float64(number) => self.word(FLOAT64, number.to_bits()),
            Value::Text(text) => self.text(text.as_bytes()),
            Value::Bytes(bytes) => self.bytes(bytes),
            Value::Uuid(bytes) => self.counted(UUID, bytes),
            Value::Json(document) => self.counted(JSON, document.as_bytes()),
            Value::Date(midnight) => self.moment(DATE, *midnight),
            Value::Instant(instant) => self.instant(*instant),
            Value::Time(nanos) => self.word(TIME, unsigned(*nanos)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::properties::check;

    fn number() -> impl Strategy<Value = String> {
        let digits = || {
            vec(
                prop_oneof![Just('0'), Just('9'), proptest::char::range('0', '9')],
                0..22,
            )
        };
        let edge = prop_oneof![Just(i128::from(i64::MIN)), Just(i128::from(i64::MAX))];
        prop_oneof![
            (any::<bool>(), digits(), any::<bool>(), digits()).prop_map(
                |(minus, whole, point, fraction)| {
                    let marks = [minus.then_some('-'), point.then_some('.')];
                    String::from_iter(
                        marks[0]
                            .into_iter()
                            .chain(whole)
                            .chain(marks[1])
                            .chain(fraction),
                    )
                }
            ),
            (edge, -2..3_i128, 0..3).prop_map(|(edge, off, scale)| Value::scaled(
                edge + off,
                scale
            )
            .to_string()),
        ]
    }

    fn value() -> impl Strategy<Value = Value> {
        let moment = || {
            (any::<i64>(), 0..64, 0..1_000_000_000_u32)
                .prop_map(|(it, shift, nanos)| Timestamp::new(it >> shift, nanos))
        };
        let text = || vec(any::<char>(), 0..300).prop_map(CompactString::from_iter);
        prop_oneof![
            number().prop_map(|it| Value::number(&it).unwrap_or(Value::Null)),
            any::<f32>().prop_map(Value::float32),
            any::<f64>().prop_map(Value::float64),
            text().prop_map(Value::Text),
            text().prop_map(Value::Json),
            vec(any::<u8>(), 0..20).prop_map(Value::Bytes),
            any::<[u8; 16]>().prop_map(Value::Uuid),
            moment().prop_map(Value::Date),
            moment().prop_map(Value::Instant),
            any::<i64>().prop_map(Value::Time),
        ]
    }

    #[test]
    fn rows_come_back_as_they_went_in_and_split_between_their_cells() {
        check(vec(vec(value(), 1..6), 0..4), |rows| {
            let packed = Packed::from_iter(&rows);
            let unpacked = Vec::from_iter(packed.rows().map(PackedRow::values));
            assert_eq!(format!("{unpacked:?}"), format!("{rows:?}"));
            for (packed, row) in packed.rows().zip(&rows) {
                let half = row.len() / 2;
                assert_eq!(packed.first(half).values(), row[..half]);
            }
        });
    }

    #[test]
    fn a_number_has_one_form_however_it_is_packed() {
        check(number(), |text| {
            let (mut short, value) = (Packed::default(), Value::number(&text));
            if short.pack(|cells| cells.short_number(text.as_bytes())) {
                assert_eq!(short, Packed::from_iter([[value.clone().unwrap()]]));
            }
            if let (Some(value), Ok(unscaled)) = (value, text.replace('.', "").parse()) {
                let scale = text.split_once('.').map_or(0, |(_, it)| it.len());
                let mut scaled = Packed::default();
                scaled.pack(|cells| cells.decimal(unscaled, scale as u32));
                assert_eq!(scaled, Packed::from_iter([[value]]));
            }
        });
    }
}
