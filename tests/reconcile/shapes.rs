//! The types in which a random column can be stored.
//!
//! A cell is a number. Each family maps numbers to values that are distinct and in the same order,
//! and that its types all hold.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, ListArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Signed,
    Unsigned,
    Text,
    Binary,
    Day,
    List,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub family: Family,
    /// The type on each side.
    pub types: [DataType; 2],
}

impl Shape {
    pub const INTEGER: Self = Self {
        family: Family::Unsigned,
        types: [DataType::Int64, DataType::Int64],
    };

    pub fn random(rng: &mut Rng, may_retype: bool) -> Self {
        use {DataType as T, Family::*};
        let family = rng
            .choice([
                Signed, Signed, Signed, Unsigned, Text, Text, Binary, Day, List,
            ])
            .unwrap();
        let list = |item| T::new_list(item, true);
        let types = match family {
            Signed => vec![
                T::Int32,
                T::Int64,
                T::Float32,
                T::Float64,
                T::Decimal128(9, 2),
                T::Decimal128(30, 2),
                T::Decimal128(20, 0),
            ],
            Unsigned => vec![T::UInt32, T::UInt64, T::Int64],
            Text => vec![T::Utf8, T::LargeUtf8, T::Utf8View],
            Binary => vec![T::Binary, T::LargeBinary],
            Day => vec![
                T::Date32,
                T::Timestamp(TimeUnit::Millisecond, None),
                T::Timestamp(TimeUnit::Microsecond, None),
                T::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                T::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
            ],
            List => vec![list(T::Int32), list(T::Int64)],
        };
        let first = rng.choice(&types).unwrap().clone();
        let second = match rng.u8(..8) {
            _ if !may_retype => first.clone(),
            0 if matches!(family, Signed | Unsigned | Day) => T::Utf8,
            0..5 => rng.choice(&types).unwrap().clone(),
            _ => first.clone(),
        };
        let mut types = [first, second];
        rng.shuffle(&mut types);
        Self { family, types }
    }

    /// Whether two values lie as far apart as their cells.
    pub fn is_number(&self) -> bool {
        matches!(self.family, Family::Signed | Family::Unsigned)
    }

    pub fn array(&self, side: usize, cells: impl Iterator<Item = Option<i32>>) -> ArrayRef {
        let plain: ArrayRef = match self.family {
            Family::Signed | Family::Unsigned => Arc::new(Int64Array::from_iter(
                cells.map(|cell| Some(self.number(cell?))),
            )),
            Family::Text | Family::Binary => {
                Arc::new(StringArray::from_iter(cells.map(|cell| Some(text(cell?)))))
            }
            Family::Day => Arc::new(Date32Array::from_iter(cells.map(|cell| Some(cell? - 3)))),
            Family::List => Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(
                cells.map(|cell| Some([None, Some(cell? + 1_000_000)])),
            )),
        };
        cast(&plain, &self.types[side]).unwrap()
    }

    fn number(&self, cell: i32) -> i64 {
        i64::from(cell) - if self.family == Family::Signed { 3 } else { 0 }
    }
}

/// Empty text, zero bytes and long values are the ones that a key or a block could get wrong.
fn text(cell: i32) -> String {
    match cell {
        0..3 => "\0".repeat(cell as usize),
        _ if cell % 4 == 0 => format!("é{cell:06}{}", "long".repeat(60)),
        _ => format!("é{cell:06}"),
    }
}
