//! One cell of an Arrow array as a [`Value`].

use std::fmt::Display;

use arrow::array::{Array, AsArray, downcast_dictionary_array, downcast_run_array};
use arrow::datatypes::{self as arrow_types, DataType, IntervalUnit, TimeUnit};
use chrono_tz::Tz;

use super::{nanos_in, nested};
use crate::model::{Column, ColumnType, Interval, Timestamp, Unit, Value};

/// The value in a row of an array that belongs to this column.
#[inline]
pub(crate) fn cell(column: &Column, array: &dyn Array, row: usize) -> Value {
    match (column.kind, stored(array, row, column.zone)) {
        (ColumnType::Json, Value::Text(text)) => Value::json(&text),
        // JSON Lines keeps its numbers as text, and all values of a key whose kinds are mixed.
        (ColumnType::Decimal, Value::Text(text)) if column.type_name == "JSON number" => {
            Value::number(&text)
                .or_else(|| text.parse().ok().map(Value::float64))
                .unwrap_or(Value::Text(text))
        }
        (ColumnType::Untyped, Value::Text(text)) if column.loose => match Value::json(&text) {
            Value::Json(document) => (serde_json::from_str(&document).ok().map(Value::Text))
                .or_else(|| Value::number(&document))
                .unwrap_or(Value::Json(document)),
            text => text,
        },
        (ColumnType::Uuid, Value::Text(text)) => Value::uuid(&text).unwrap_or(Value::Text(text)),
        (ColumnType::Uuid, Value::Bytes(bytes)) => {
            bytes.try_into().map_or_else(Value::Bytes, Value::Uuid)
        }
        (ColumnType::Other, Value::Bytes(bytes)) => parquet_interval(&bytes),
        (_, value) => value,
    }
}

/// The value that the Arrow type alone makes of a cell. A nested one is JSON text.
pub(super) fn stored(array: &dyn Array, row: usize, zone: Tz) -> Value {
    macro_rules! at {
        ($type:ident) => {
            array.as_primitive::<arrow_types::$type>().value(row)
        };
    }
    if array.is_null(row) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Int(array.as_boolean().value(row).into()),
        DataType::Int8 => Value::Int(at!(Int8Type).into()),
        DataType::Int16 => Value::Int(at!(Int16Type).into()),
        DataType::Int32 => Value::Int(at!(Int32Type).into()),
        DataType::Int64 => Value::Int(at!(Int64Type)),
        DataType::UInt8 => Value::Int(at!(UInt8Type).into()),
        DataType::UInt16 => Value::Int(at!(UInt16Type).into()),
        DataType::UInt32 => Value::Int(at!(UInt32Type).into()),
        DataType::UInt64 => at!(UInt64Type)
            .try_into()
            .map_or_else(|_| decimal(at!(UInt64Type), 0), Value::Int),
        DataType::Float16 => Value::float32(at!(Float16Type).to_f32()),
        DataType::Float32 => Value::float32(at!(Float32Type)),
        DataType::Float64 => Value::float64(at!(Float64Type)),
        DataType::Decimal32(_, scale) => decimal(at!(Decimal32Type), *scale),
        DataType::Decimal64(_, scale) => decimal(at!(Decimal64Type), *scale),
        DataType::Decimal128(_, scale) => decimal(at!(Decimal128Type), *scale),
        DataType::Decimal256(_, scale) => decimal(at!(Decimal256Type), *scale),
        DataType::Utf8 => Value::Text(array.as_string::<i32>().value(row).into()),
        DataType::LargeUtf8 => Value::Text(array.as_string::<i64>().value(row).into()),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).into()),
        DataType::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
        DataType::LargeBinary => Value::Bytes(array.as_binary::<i64>().value(row).into()),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).into()),
        DataType::FixedSizeBinary(_) => {
            Value::Bytes(array.as_fixed_size_binary().value(row).into())
        }
        // The ends of the range are how DuckDB writes the infinities.
        DataType::Date32 => Value::Date(match at!(Date32Type) {
            i32::MAX => Timestamp::INFINITY,
            days if days == -i32::MAX => Timestamp::MINUS_INFINITY,
            days => Timestamp::midnight(days.into()),
        }),
        DataType::Date64 => {
            Value::Date(Timestamp::midnight(at!(Date64Type).div_euclid(86_400_000)))
        }
        DataType::Timestamp(unit, own_zone) => {
            let count = match unit {
                TimeUnit::Second => at!(TimestampSecondType),
                TimeUnit::Millisecond => at!(TimestampMillisecondType),
                TimeUnit::Microsecond => at!(TimestampMicrosecondType),
                TimeUnit::Nanosecond => at!(TimestampNanosecondType),
            };
            match own_zone {
                Some(_) => Value::Instant(instant(count, *unit)),
                None => Value::local_time(instant(count, *unit), zone),
            }
        }
        DataType::Time32(TimeUnit::Second) => {
            Value::Time(i64::from(at!(Time32SecondType)) * 1_000_000_000)
        }
        DataType::Time32(_) => Value::Time(i64::from(at!(Time32MillisecondType)) * 1_000_000),
        DataType::Time64(TimeUnit::Nanosecond) => Value::Time(at!(Time64NanosecondType)),
        DataType::Time64(_) => match at!(Time64MicrosecondType).checked_mul(1_000) {
            Some(nanos) => Value::Time(nanos),
            None => seconds(i128::from(at!(Time64MicrosecondType)) * 1_000),
        },
        DataType::Duration(unit) => {
            let count = match unit {
                TimeUnit::Second => at!(DurationSecondType),
                TimeUnit::Millisecond => at!(DurationMillisecondType),
                TimeUnit::Microsecond => at!(DurationMicrosecondType),
                TimeUnit::Nanosecond => at!(DurationNanosecondType),
            };
            seconds(i128::from(count) * i128::from(nanos_in(*unit)))
        }
        DataType::Interval(IntervalUnit::YearMonth) => interval(at!(IntervalYearMonthType), 0, 0),
        DataType::Interval(IntervalUnit::DayTime) => {
            let value = at!(IntervalDayTimeType);
            interval(0, value.days, i128::from(value.milliseconds) * 1_000_000)
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let value = at!(IntervalMonthDayNanoType);
            interval(value.months, value.days, value.nanoseconds.into())
        }
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
            let (values, row) = decoded(array, row);
            stored(values, row, zone)
        }
        _ => Value::Text(nested::json(array, row).into()),
    }
}

/// Where the value of a row that is not NULL is kept, in a dictionary or a run.
pub(super) fn decoded(array: &dyn Array, row: usize) -> (&dyn Array, usize) {
    downcast_dictionary_array!(
        array => (array.values().as_ref(), array.key(row).unwrap_or_default()),
        _ => downcast_run_array!(
            array => (array.values().as_ref(), array.get_physical_index(row)),
            _ => (array, row),
        ),
    )
}

#[inline(always)]
pub(super) fn instant(count: i64, unit: TimeUnit) -> Timestamp {
    let per_second = 1_000_000_000 / nanos_in(unit);
    // In nanoseconds the ends of the range are dates, which pandas uses as its limits.
    let is_end = count.unsigned_abs() == i64::MAX.unsigned_abs() && unit != TimeUnit::Nanosecond;
    match count {
        1.. if is_end => Timestamp::INFINITY,
        _ if is_end => Timestamp::MINUS_INFINITY,
        _ => Timestamp::new(
            count.div_euclid(per_second),
            (count.rem_euclid(per_second) * nanos_in(unit)) as u32,
        ),
    }
}

/// Arrow's own formatter cuts off the digits of a value that is wider than its declared precision.
fn decimal(unscaled: impl Display, scale: i8) -> Value {
    Value::scaled(unscaled, scale.into())
}

fn seconds(nanos: i128) -> Value {
    interval(0, 0, nanos)
}

fn interval(months: i32, days: i32, nanos: i128) -> Value {
    let (months, nanos) = (months.into(), nanos + i128::from(days) * Unit::Days.nanos());
    Value::Text(Interval { months, nanos }.to_string().into())
}

pub(super) fn parquet_interval(bytes: &[u8]) -> Value {
    match bytes.as_chunks() {
        ([months, days, millis], []) => interval(
            i32::from_le_bytes(*months),
            i32::from_le_bytes(*days),
            i128::from(u32::from_le_bytes(*millis)) * 1_000_000,
        ),
        _ => Value::Bytes(bytes.to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_keeps_every_digit_at_any_scale() {
        for (unscaled, scale, shown) in [
            (-5, 3, "-0.005"),
            (1500, 2, "15"),
            (7, -2, "700"),
            (0, 4, "0"),
            (-12, 0, "-12"),
        ] {
            assert_eq!(decimal(unscaled, scale).to_string(), shown);
        }
        assert_eq!(decimal(1500, 2), Value::Int(15));
    }

    #[test]
    fn an_instant_before_1970_keeps_its_fraction() {
        assert_eq!(
            instant(-1, TimeUnit::Millisecond).to_string(),
            "1969-12-31T23:59:59.999Z"
        );
    }
}
