//! Spark's legacy calendar, in which an early date is stored as another day's number.

use arrow::array::{ArrayRef, AsArray, make_array};
use arrow::compute::{cast, min};
use arrow::datatypes::{DataType, Int64Type};
use parquet::file::metadata::ParquetMetaData;

use crate::arrow::nanos_in;
use crate::lake::dataset::unreadable;
use crate::model::{Error, Result};

/// 1582-10-15, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1900-01-01, in seconds since 1970. Before it, the two calendars' zones differ too.
const FIRST_SHARED_SECOND: i64 = -2_208_988_800;

/// Which values of a file are in the legacy calendar.
#[derive(Clone, Copy, Default)]
pub(super) struct Legacy {
    dates: bool,
    pub timestamps: bool,
}

impl Legacy {
    pub(super) fn of(file: &ParquetMetaData) -> Self {
        let marks = file.file_metadata().key_value_metadata();
        let marks = || marks.into_iter().flatten();
        let has = |key| marks().any(|mark| mark.key == key);
        let version = marks().find(|mark| mark.key == "org.apache.spark.version");
        let version = version.and_then(|mark| mark.value.as_deref());
        let is_before = |next| version.is_some_and(|version| version < next);
        let dates = is_before("3.0") || has("org.apache.spark.legacyDateTime");
        Self {
            dates,
            timestamps: dates || is_before("3.1") || has("org.apache.spark.legacyINT96"),
        }
    }

    /// Fails if the column holds a value, at any depth, that Spark would read as another.
    pub(super) fn refuse_early(self, name: &str, values: &ArrayRef) -> Result<()> {
        let first = match values.data_type() {
            _ if !self.timestamps => return Ok(()),
            DataType::Date32 if self.dates => FIRST_GREGORIAN_DAY,
            DataType::Timestamp(unit, _) => FIRST_SHARED_SECOND * (1_000_000_000 / nanos_in(*unit)),
            _ => {
                let data = values.to_data();
                let mut inner = data.child_data().iter().cloned().map(make_array);
                return inner.try_for_each(|values| self.refuse_early(name, &values));
            }
        };
        let counts = cast(values, &DataType::Int64).map_err(unreadable)?;
        if min(counts.as_primitive::<Int64Type>()).is_none_or(|earliest| earliest >= first) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "column {name} has a date before 1582-10-15 or a time before 1900 in Spark's legacy calendar, \
             which is days or minutes off; ignore the column, or add ?calendar=stored if both sides have that calendar"
        )))
    }
}
