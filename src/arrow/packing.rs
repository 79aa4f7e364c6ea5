//! The cells of an Arrow array as packed cells. The commonest types skip the way through a value.

use arrow::array::{Array, AsArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Decimal128Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use chrono_tz::Tz;

use super::cell::{cell, instant};
use crate::model::{Column, Conversion, Packed, Packer};

/// Packs what [`cell`] reads, converted.
pub(crate) struct Packing<'a> {
    column: &'a Column,
    array: &'a dyn Array,
    nulls: Option<&'a NullBuffer>,
    conversion: Option<&'a Conversion>,
    natives: Natives<'a>,
}

enum Natives<'a> {
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Decimal(&'a [i128], u32),
    Micros(&'a [i64]),
    Text(&'a StringViewArray),
    /// With the last text and what became of it, since a partition's text is the same in every row.
    ConvertedText(&'a StringViewArray, Option<(u128, Packed)>),
    Other,
}

impl<'a> Packing<'a> {
    pub(crate) fn new(
        column: &'a Column,
        conversion: Option<&'a Conversion>,
        array: &'a dyn Array,
    ) -> Self {
        let natives = match array.data_type() {
            DataType::Utf8View if conversion.is_some() => {
                Natives::ConvertedText(array.as_string_view(), None)
            }
            _ if conversion.is_some() => Natives::Other,
            DataType::Int32 => Natives::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Natives::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Decimal128(_, scale @ 0..) => Natives::Decimal(
                array.as_primitive::<Decimal128Type>().values(),
                *scale as u32,
            ),
            DataType::Timestamp(TimeUnit::Microsecond, zone)
                if zone.is_some() || column.zone == Tz::UTC =>
            {
                Natives::Micros(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Utf8View if column.kind.is_textual() && !column.loose => {
                Natives::Text(array.as_string_view())
            }
            _ => Natives::Other,
        };
        Self {
            column,
            array,
            nulls: array.nulls().filter(|nulls| nulls.null_count() > 0),
            conversion,
            natives,
        }
    }

    #[inline(always)]
    pub(crate) fn pack(&mut self, row: usize, cells: &mut Packer<'_>) {
        let value = || Conversion::convert(self.conversion, cell(self.column, self.array, row));
        match self.natives {
            _ if self.nulls.is_some_and(|nulls| nulls.is_null(row)) => cells.null(),
            Natives::Int32(all) => cells.int(all[row].into()),
            Natives::Int64(all) => cells.int(all[row]),
            Natives::Decimal(all, scale) if let Ok(short) = all[row].try_into() => {
                cells.decimal(short, scale)
            }
            Natives::Micros(all) => cells.instant(instant(all[row], TimeUnit::Microsecond)),
            Natives::Text(all) => cells.text(all.value(row).as_bytes()),
            Natives::ConvertedText(all, ref mut last) => {
                let view = all.views()[row];
                match last {
                    Some((known, packed)) if *known == view => {
                        packed.rows().for_each(|it| cells.copy(it))
                    }
                    _ => {
                        let (value, (known, packed)) = (value(), last.get_or_insert_default());
                        *known = view;
                        packed.0.clear();
                        packed.pack(|it| it.value(&value));
                        cells.value(&value);
                    }
                }
            }
            _ => cells.value(&value()),
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Int64Array};
    use arrow::compute::cast;
    use arrow::datatypes::Field;

    use super::*;
    use crate::arrow::{Meaning, column};
    use crate::model::ColumnType;

    #[test]
    fn every_short_cut_packs_what_the_cell_reads() {
        let edges = [
            i64::MIN,
            10,
            10,
            -i64::MAX,
            -1_200,
            -1,
            0,
            10,
            1_711_852_200_000_000,
            i64::MAX,
        ];
        let numbers = Int64Array::from_iter(edges.map(Some).into_iter().chain([None]));
        let micros =
            |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
        let types = [
            DataType::Int32,
            DataType::Int64,
            DataType::Utf8View,
            micros(None),
            micros(Some("UTC")),
        ];
        let mut arrays = Vec::from_iter(types.map(|it| cast(&numbers, &it).unwrap()));
        for scale in [-2, 0, 2, 30] {
            let long = edges
                .into_iter()
                .flat_map(|it| [1, 1000].map(|times| i128::from(it) * times));
            let long = Decimal128Array::from_iter_values(long).with_precision_and_scale(38, scale);
            arrays.push(std::sync::Arc::new(long.unwrap()));
        }
        for array in arrays {
            let (plain, array) = (
                Field::new("c", array.data_type().clone(), true),
                array.slice(1, array.len() - 1),
            );
            let fields = [
                Meaning::Json.mark(plain.clone()),
                Meaning::Untyped.mark(plain.clone()),
                plain,
            ];
            for column in fields
                .iter()
                .flat_map(|it| [Tz::UTC, Tz::CET].map(|zone| column(it, zone)))
            {
                for conversion in [None, Conversion::new(&column, ColumnType::INSTANT, false)] {
                    let (mut packed, conversion) = (Packed::default(), conversion.as_ref());
                    let mut packing = Packing::new(&column, conversion, &array);
                    (0..array.len()).for_each(|row| packed.pack(|cells| packing.pack(row, cells)));
                    let read = (0..array.len())
                        .map(|row| [Conversion::convert(conversion, cell(&column, &array, row))]);
                    assert_eq!(packed, Packed::from_iter(read), "{column:?}");
                }
            }
        }
    }
}
