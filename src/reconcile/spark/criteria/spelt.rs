//! Text against a typed column. Spark reads the usual spellings, and leaves the others in doubt.

use arrow::datatypes::{DataType, TimeUnit};

use super::{Operand, numbers, times};
use crate::connect::engines::spark::text;
use crate::model::{ColumnType, Sides};
use crate::reconcile::spark::types::Digits;

const DATE: &str = r"[1-9]\d{3}-\d\d-\d\d";
const TIME: &str = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?";

pub(super) struct Spelt {
    /// The text is spelt so that Spark and the model read the same value.
    pub is_usual: String,
    /// The two cells in one type.
    pub forms: Sides<String>,
}

impl Spelt {
    /// One of the cells is text. `None` if Spark reads no spelling of the other's type.
    pub(super) fn new(cells: &Sides<Operand<'_>>) -> Option<Self> {
        let (spelt, typed) = match (&cells.source, &cells.target) {
            (a, b) if a.is_text() => (&a.sql, b),
            (a, b) => (&b.sql, a),
        };
        let matches =
            |pattern: &str| format!("{spelt} RLIKE {}", text(&format!(r"^({pattern})\z")));
        let cast = |name: &str| format!("try_cast({spelt} AS {name})");
        let mut own = typed.sql.clone();
        let (is_usual, read) = match typed.kind {
            ColumnType::Boolean => (matches("true|false"), cast("boolean")),
            ColumnType::Integer | ColumnType::Decimal => {
                let (whole, scale) = (Digits::MOST, Digits::of(typed.stored)?.scale);
                let name = Digits { whole, scale }.name();
                own = format!("CAST({own} AS {name})");
                let pattern = match scale {
                    0 => r"0|-?[1-9]\d{0,30}".to_owned(),
                    _ => format!(r"-?(0|[1-9]\d{{0,30}})(\.\d{{1,{scale}}})?"),
                };
                (matches(&pattern), cast(&name))
            }
            ColumnType::Float32 | ColumnType::Float64 => {
                let is_plain = matches(r"-?(0|[1-9]\d{0,30})(\.\d{1,30})?");
                let is_short = numbers::is_short(spelt, typed);
                let read = cast(numbers::float_type(typed));
                (format!("{is_plain} AND {is_short}"), read)
            }
            ColumnType::Date => (matches(DATE), cast("date")),
            ColumnType::Timestamp { .. } => {
                own = times::nanos(&own, typed.stored)?;
                let micros = DataType::Timestamp(TimeUnit::Microsecond, None);
                let read = times::nanos(&cast("timestamp"), &micros)?;
                (matches(&format!("{DATE}[ T]{TIME}Z?")), read)
            }
            ColumnType::Uuid => (
                matches(r"\p{XDigit}{8}(-\p{XDigit}{4}){3}-\p{XDigit}{12}|\p{XDigit}{32}"),
                format!("try_to_binary(replace({spelt}, '-', ''), 'hex')"),
            ),
            _ => return None,
        };
        Some(Self {
            is_usual: format!("({is_usual} AND {read} IS NOT NULL)"),
            forms: Sides::from_fn(|side| {
                if cells[side].is_text() {
                    read.clone()
                } else {
                    own.clone()
                }
            }),
        })
    }
}
