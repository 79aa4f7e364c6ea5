//! Clock readings as instants in SQL. A cast would not do: the optimizer removes it, and its zone with it.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono_tz::Tz;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};

use crate::arrow::nanos_in;
use crate::model::Timestamp;

const NANOS_IN_A_SECOND: i128 = 1_000_000_000;

/// Text, a date or a timestamp without a zone, of the type `stored`, as it is read in `zone`.
pub(super) fn instant(operand: Expr, stored: &DataType, zone: Tz) -> Expr {
    let unit = match stored {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => TimeUnit::Nanosecond,
        _ => TimeUnit::Microsecond,
    };
    let into = DataType::Timestamp(unit, Some(zone.name().into()));
    let result = into.clone();
    let convert = move |arguments: &[ColumnarValue]| {
        let counts = counts(&ColumnarValue::values_to_arrays(arguments)?[0], unit, zone)?;
        Ok(ColumnarValue::Array(cast(&counts, &result)?))
    };
    let (types, convert) = (vec![stored.clone()], Arc::new(convert));
    create_udf("instant", types, into, Volatility::Immutable, convert).call(vec![operand])
}

/// So many units since 1970 in UTC.
fn counts(values: &ArrayRef, unit: TimeUnit, zone: Tz) -> Result<Int64Array> {
    let nanos = i128::from(nanos_in(unit));
    let count = |instant: Timestamp| {
        let count = instant.as_nanos().div_euclid(nanos);
        count.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    };
    // The hour that spring skips is read as if the clock had not been moved yet.
    let read = |reading: Timestamp| {
        let later = || reading.plus(Duration::from_hours(1)).read_in(zone);
        reading.read_in(zone).or_else(later).unwrap_or(reading)
    };
    if values.data_type().is_string() {
        let parse = |text: &str| {
            let instant =
                Timestamp::parse(text, zone).or_else(|| Timestamp::parse(text, Tz::UTC).map(read));
            let unfit = || DataFusionError::Execution(format!("{text:?} is not a timestamp"));
            instant.map(count).ok_or_else(unfit)
        };
        let texts = cast(values, &DataType::Utf8View)?;
        let texts = texts.as_string_view().iter();
        return texts.map(|text| text.map(parse).transpose()).collect();
    }
    let readings = cast(values, &DataType::Timestamp(unit, None))?;
    let readings = cast(&readings, &DataType::Int64)?;
    Ok(readings.as_primitive::<Int64Type>().unary(|reading| {
        let total = i128::from(reading) * nanos;
        let seconds = total.div_euclid(NANOS_IN_A_SECOND);
        let rest = total.rem_euclid(NANOS_IN_A_SECOND);
        count(read(Timestamp::new(seconds as i64, rest as u32)))
    }))
}
