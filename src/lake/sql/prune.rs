//! Ruling out that any row of a part passes a filter, from the bounds of its columns.
//!
//! DataFusion has this too, but takes every cast to keep the order, which one to a time of day does not.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNullExpr, Literal,
};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::PhysicalExpr;

use super::sql_rows;
use crate::arrow::{cell, column};
use crate::lake::Bounds;
use crate::lake::dataset::batch;
use crate::model::Timestamp;

const LONGEST_CLOCK_CHANGE: i64 = Timestamp::LONGEST_CLOCK_CHANGE.as_nanos() as i64;

type Node = Arc<dyn PhysicalExpr>;

/// `bounds` has an entry for each column of `schema`.
pub(super) fn may_pass(condition: &Node, schema: &SchemaRef, bounds: &[Option<Bounds>]) -> bool {
    Part::new(schema, bounds).is_none_or(|part| part.may_pass(condition))
}

struct Part<'a> {
    bounds: &'a [Option<Bounds>],
    /// Two rows: each column's lower end, and its upper end.
    ends: RecordBatch,
}

impl<'a> Part<'a> {
    fn new(schema: &SchemaRef, bounds: &'a [Option<Bounds>]) -> Option<Self> {
        let ends = bounds
            .iter()
            .zip(schema.fields())
            .map(|(known, field)| match known {
                Some(known) => Arc::clone(&known.ends),
                None => new_null_array(field.data_type(), 2),
            });
        let ends = Vec::from_iter(ends);
        let typed = |types: &mut dyn Iterator<Item = &DataType>| {
            Arc::new(Schema::new(Vec::from_iter(
                types.map(|it| Field::new("", it.clone(), true)),
            )))
        };
        let stored = batch(
            &typed(&mut ends.iter().map(|it| it.data_type())),
            ends.clone(),
            2,
        );
        let wanted = typed(&mut schema.fields().iter().map(|it| it.data_type()));
        let ends = sql_rows(&stored.ok()?, &wanted).ok()?;
        Some(Self { bounds, ends })
    }

    fn may_pass(&self, test: &Node) -> bool {
        let is_constant = |column: &Column| {
            let known = self.bounds[column.index()].as_ref();
            known.is_some_and(|it| it.is_constant() && !it.may_be_null)
        };
        if collect_columns(test).iter().all(is_constant) && !is_volatile(test) {
            let verdicts = self.at_ends(test);
            return verdicts
                .is_none_or(|it| it.as_boolean_opt().is_none_or(|it| it.true_count() > 0));
        }
        if let Some(pair) = test.downcast_ref::<BinaryExpr>() {
            let (left, right) = (pair.left(), pair.right());
            return match pair.op() {
                Operator::And => self.may_pass(left) && self.may_pass(right),
                Operator::Or => self.may_pass(left) || self.may_pass(right),
                operator => {
                    self.may_compare(left, *operator, right)
                        && (operator.swap())
                            .is_none_or(|swapped| self.may_compare(right, swapped, left))
                }
            };
        }
        if let Some(list) = test.downcast_ref::<InListExpr>().filter(|it| !it.negated()) {
            return (list.list().iter())
                .any(|item| self.may_compare(list.expr(), Operator::Eq, item));
        }
        let null_test = test.downcast_ref::<IsNullExpr>();
        let column = null_test.and_then(|it| it.arg().downcast_ref::<Column>());
        (column.and_then(|it| self.bounds[it.index()].as_ref())).is_none_or(|it| it.may_be_null)
    }

    fn may_compare(&self, value: &Node, operator: Operator, literal: &Node) -> bool {
        let orders = || -> Option<[Ordering; 2]> {
            let literal = literal.downcast_ref::<Literal>()?.value();
            let [low, high] = self.limits(value)?;
            let order = |end: ScalarValue| {
                let is_comparable = !end.is_null() && end.data_type() == literal.data_type();
                end.partial_cmp(literal).filter(|_| is_comparable)
            };
            Some([order(low)?, order(high)?])
        };
        orders().is_none_or(|[low, high]| match operator {
            Operator::Lt => low.is_lt(),
            Operator::LtEq => low.is_le(),
            Operator::Gt => high.is_gt(),
            Operator::GtEq => high.is_ge(),
            Operator::Eq => low.is_le() && high.is_ge(),
            _ => true,
        })
    }

    /// Two values between which all of an expression's lie.
    fn limits(&self, value: &Node) -> Option<[ScalarValue; 2]> {
        let (slack, ends) = (self.disorder(value)?, self.at_ends(value)?);
        let limit = |end: usize, nanos: i64| {
            let end = ScalarValue::try_from_array(&ends, end).ok()?;
            match nanos {
                0 => Some(end),
                _ => end
                    .add_checked(ScalarValue::new_interval_mdn(0, 0, nanos))
                    .ok(),
            }
        };
        Some([limit(0, -slack)?, limit(1, slack)?])
    }

    /// By how many nanoseconds an expression may fall while its one column rises. `None` if there is no telling.
    fn disorder(&self, value: &Node) -> Option<i64> {
        let kind = |value: &Node| value.data_type(self.ends.schema_ref()).ok();
        // In another zone, the clock goes back once a year.
        let is_in_utc = |kind: &DataType| match kind {
            DataType::Timestamp(_, zone) => {
                matches!(zone.as_deref(), None | Some("UTC" | "+00:00"))
            }
            other => *other == DataType::Date32,
        };
        let rises = |time: &Node| {
            self.disorder(time) == Some(0)
                && kind(time).is_some_and(|it| is_in_utc(&it))
                && self.fits_nanos(time)
        };
        if let Some(inner) = value.downcast_ref::<CastExpr>().map(CastExpr::expr) {
            return match (kind(inner)?, kind(value)?) {
                (from, into)
                    if from.is_numeric() && into.is_numeric()
                        || from.is_string() && into.is_string() =>
                {
                    self.disorder(inner)
                }
                (DataType::Timestamp(a, Some(_)), DataType::Timestamp(b, Some(_))) if a == b => {
                    self.disorder(inner)
                }
                (_, into) => (is_in_utc(&into) && rises(inner)).then_some(0),
            };
        }
        match value
            .downcast_ref::<ScalarFunctionExpr>()
            .map(|it| (it.name(), it.args()))
        {
            Some(("date_trunc", [unit, time])) => {
                (unit.downcast_ref::<Literal>()).and(rises(time).then_some(0))
            }
            Some(("instant", [reading])) => rises(reading).then_some(LONGEST_CLOCK_CHANGE),
            _ => value.downcast_ref::<Column>().map(|_| 0),
        }
    }

    /// Arithmetic on times further out, such as the infinities, may wrap around.
    fn fits_nanos(&self, time: &Node) -> bool {
        self.at_ends(time).is_some_and(|ends| {
            let column = column(&Field::new("", ends.data_type().clone(), true), Tz::UTC);
            let nanos = [0, 1].map(|end| cell(&column, &ends, end).nanos());
            nanos
                .iter()
                .all(|it| it.is_some_and(|it| it.abs() < 9_000_000_000_000_000_000))
        })
    }

    fn at_ends(&self, value: &Node) -> Option<ArrayRef> {
        value.evaluate(&self.ends).ok()?.into_array(2).ok()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, Int64Array};
    use arrow::datatypes::TimeUnit;

    use super::*;
    use crate::lake::{Filter, conform};

    const HOUR: i64 = 3_600_000_000;
    const PLAIN: (Tz, fn(i64) -> i64) = (Tz::UTC, |it| it);

    /// Each filter must be ruled out for some parts if it `prunes`, and never for one with a row that passes.
    fn check(kind: DataType, (zone, value): (Tz, fn(i64) -> i64), prunes: bool, filters: &[&str]) {
        let schema = Arc::new(Schema::new(vec![Field::new("c", kind.clone(), true)]));
        let typed = |numbers: Vec<Option<i64>>| {
            conform(&(Arc::new(Int64Array::from(numbers)) as ArrayRef), &kind).unwrap()
        };
        for sql in filters {
            let (filter, mut pruned) = (Filter::new(sql, &schema, zone).unwrap(), 0);
            for (low, length) in (0..60).flat_map(|low| [0, 1, 9, 30].map(|length| (low, length))) {
                let nulls = (low % 4 == 0).then_some(None);
                let values = typed(
                    (low..=low + length)
                        .map(|it| Some(value(it)))
                        .chain(nulls)
                        .collect(),
                );
                let sorted = arrow::compute::sort(&values, None).unwrap();
                let ends = [sorted.null_count(), sorted.len() - 1].map(|at| sorted.slice(at, 1));
                let ends = arrow::compute::concat(&[&ends[0], &ends[1]]).unwrap();
                if !filter.may_pass(|_| Bounds::new(&ends, &kind, nulls.is_some())) {
                    let rows = batch(&schema, vec![Arc::clone(&values)], values.len()).unwrap();
                    assert_eq!(
                        filter.test(&rows).unwrap().true_count(),
                        0,
                        "{sql} from {low}"
                    );
                    pruned += usize::from(length > 0);
                }
            }
            assert_eq!(pruned > 0, prunes, "{sql}");
        }
    }

    #[test]
    fn a_part_is_ruled_out_only_if_none_of_its_rows_passes() {
        check(
            DataType::Decimal128(12, 2),
            PLAIN,
            true,
            &["c = 20", "c > 20.555"],
        );
        let comparisons = [
            "c = 20",
            "c < 20",
            "20 >= c",
            "c > 20.5",
            "c between 20 and 22",
            "not c >= 20",
        ];
        check(DataType::Int32, PLAIN, true, &comparisons);
        check(
            DataType::Int64,
            PLAIN,
            true,
            &[
                "c in (3, 20, 21, 50, 77)",
                "c < 5 or c > 50",
                "c > 50 or c is null",
            ],
        );
        let others = [
            "c <> 20",
            "c % 2 = 0",
            "c not in (3, 20, 21, 50, 77)",
            "cast(c as text) >= '5'",
            "c is distinct from 20",
        ];
        check(DataType::Int64, PLAIN, false, &others);
        check(DataType::Utf8View, PLAIN, true, &["c = '20'", "c >= '5'"]);
        check(
            DataType::Utf8View,
            PLAIN,
            false,
            &["cast(c as int) = 9", "reverse(c) = '02'"],
        );
        check(
            DataType::Date32,
            PLAIN,
            true,
            &["c = '1970-01-20'", "c >= timestamp '1970-01-20 12:00:00'"],
        );
        let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        let hours: (Tz, fn(i64) -> i64) = (Tz::UTC, |it| it * HOUR);
        let days = [
            "c >= '1970-01-02'",
            "c::date = '1970-01-02'",
            "date_trunc('day', c) = '1970-01-02'",
        ];
        check(time.clone(), hours, true, &days);
        check(
            time,
            hours,
            false,
            &["c::time = time '01:00'", "extract(hour from c) = 1"],
        );
    }

    #[test]
    fn times_that_do_not_keep_their_order_hide_no_row() {
        let reading = DataType::Timestamp(TimeUnit::Microsecond, None);
        let from_infinity = |it| if it % 20 == 0 { -i64::MAX } else { it * HOUR };
        check(
            reading.clone(),
            (Tz::UTC, from_infinity),
            true,
            &["date_trunc('day', c) = '1970-01-02'"],
        );
        // The fortieth is 02:00 on 29 March 2026, which Berlin skips. Only those around it are close together.
        let spring = |it: i64| {
            1_774_749_600_000_000 + (it - 40) * if it < 20 { 24 * HOUR } else { HOUR / 4 }
        };
        check(
            reading,
            (Tz::Europe__Berlin, spring),
            true,
            &["c >= timestamptz '2026-03-29 01:20:00Z'"],
        );
    }
}
