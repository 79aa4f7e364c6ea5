//! INT96 holds nanoseconds of any year. Arrow holds either microseconds, or the years 1678 to 2261.

use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::serialized_reader::SerializedPageReader;

use super::byte_range;
use super::footer::Footer;
use super::pages::Pages;
use crate::lake::dataset::unreadable;
use crate::lake::{BATCH_ROWS, Object};
use crate::model::Result;

/// The leaves that must be read in nanoseconds. Spark has none, and other files are read to see.
pub(super) fn leaves_with_nanoseconds(object: &Object, footer: &Footer) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    for (at, leaf) in footer.leaves.iter().enumerate() {
        if leaf.physical_type() != Physical::INT96 || footer.is_by_spark() {
            continue;
        }
        let (mut is_fine, mut is_far) = (false, false);
        let groups = footer.metadata.row_groups();
        for group in groups.iter().filter(|group| group.num_rows() > 0) {
            let (chunk, rows) = (group.column(at), group.num_rows() as usize);
            let pages = Pages::new(object, vec![byte_range(chunk)?])?;
            let failed = |error| pages.failure(error);
            let reader = SerializedPageReader::new(pages.clone().into(), chunk, rows, None);
            let reader = Box::new(reader.map_err(failed)?);
            let mut reader = ColumnReaderImpl::<Int96Type>::new(leaf.clone(), reader);
            loop {
                let (mut depths, mut repeats, mut values) = (Vec::new(), Vec::new(), Vec::new());
                let read = reader.read_records(
                    BATCH_ROWS,
                    Some(&mut depths),
                    Some(&mut repeats),
                    &mut values,
                );
                if read.map_err(failed)?.0 == 0 {
                    break;
                }
                for value in values {
                    is_fine |= value.to_nanos() != value.to_micros().wrapping_mul(1000);
                    is_far |= value.to_seconds().unsigned_abs() >= i64::MAX as u64 / 1_000_000_000;
                }
            }
        }
        if is_fine && is_far {
            return Err(unreadable(format!(
                "column {} has INT96 timestamps with nanoseconds, and others outside the years 1678 to 2261; no type holds both",
                leaf.path().string()
            )));
        }
        found.extend(is_fine.then_some(at));
    }
    Ok(found)
}
