//! What is on record of a column's values in one part, so that the part need not be read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, Decimal128Array, Int64Array};
use arrow::compute::concat;
use arrow::datatypes::DataType;

use super::conform;

#[derive(Clone)]
pub(crate) struct Bounds {
    /// Two values of the column's type, which no other passes.
    pub ends: ArrayRef,
    pub may_be_null: bool,
}

impl Bounds {
    /// `None` unless both ends are values of that type.
    pub(super) fn new(ends: &ArrayRef, into: &DataType, may_be_null: bool) -> Option<Self> {
        let ends = conform(ends, into).ok()?;
        (ends.logical_null_count() == 0).then_some(Self { ends, may_be_null })
    }

    /// For a column that has the same value throughout, given as an array of one.
    pub(super) fn of_constant(value: &ArrayRef, into: &DataType) -> Option<Self> {
        Self::new(&concat(&[value, value]).ok()?, into, false)
    }

    /// For integers, and for decimals, dates and timestamps in their own unit. Writers disagree on how other numbers sort.
    pub(super) fn of_counts(ends: [i64; 2], into: &DataType, may_be_null: bool) -> Option<Self> {
        if let DataType::Decimal128(..) = into {
            let unscaled = Decimal128Array::from(ends.map(i128::from).to_vec());
            return Self::new(
                &(Arc::new(unscaled.with_data_type(into.clone())) as _),
                into,
                may_be_null,
            );
        }
        let is_count =
            into.is_signed_integer() || matches!(into, DataType::Date32 | DataType::Timestamp(..));
        let ends: ArrayRef = Arc::new(Int64Array::from(ends.to_vec()));
        is_count.then(|| Self::new(&ends, into, may_be_null))?
    }

    /// For text and UUIDs, which sort by their bytes.
    pub(super) fn of_bytes(ends: [&[u8]; 2], into: &DataType, may_be_null: bool) -> Option<Self> {
        let is_bytes = into.is_string() || *into == DataType::FixedSizeBinary(16);
        let ends: ArrayRef = Arc::new(BinaryArray::from(ends.to_vec()));
        is_bytes.then(|| Self::new(&ends, into, may_be_null))?
    }

    /// Whether all values are one, NULL aside.
    pub(crate) fn is_constant(&self) -> bool {
        self.ends.slice(0, 1) == self.ends.slice(1, 1)
    }
}
