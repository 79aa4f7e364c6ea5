//! Casts where DataFusion's own would refuse what people mean.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, TimeUnit};
use chrono_tz::Tz;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, Operator, TryCast, Volatility, cast, create_udf,
};

use super::instant::instant;
use crate::arrow::Meaning;

/// Exact for any key or amount.
const NUMBER: DataType = DataType::Decimal256(60, 20);

/// Gives untyped text the type of what it meets, reads clock readings in `zone`, and keeps
/// timestamps from being compared in nanoseconds, which end in the year 2262.
pub(super) fn coerce(expression: Expr, schema: &DFSchema, zone: Tz) -> Result<Transformed<Expr>> {
    expression.transform_up(|mut expression| {
        match &mut expression {
            Expr::BinaryExpr(pair) => match pair.op {
                Operator::And | Operator::Or => {
                    as_condition(&mut pair.left, schema);
                    as_condition(&mut pair.right, schema);
                }
                operator if operator.is_numerical_operators() => {
                    as_numbers(&mut [&mut pair.left, &mut pair.right], schema, zone);
                }
                Operator::StringConcat => {}
                Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
                    if is_untyped(&pair.left, schema) && is_untyped(&pair.right, schema) =>
                {
                    return Err(unordered(&pair.left));
                }
                _ => meet(&mut [&mut pair.left, &mut pair.right], schema, zone),
            },
            Expr::Between(range)
                if [&range.expr, &range.low, &range.high]
                    .iter()
                    .all(|operand| is_untyped(operand, schema)) =>
            {
                return Err(unordered(&range.expr));
            }
            Expr::Between(range) => meet(
                &mut [&mut range.expr, &mut range.low, &mut range.high],
                schema,
                zone,
            ),
            Expr::InList(list) => {
                let mut operands =
                    Vec::from_iter([&mut *list.expr].into_iter().chain(&mut list.list));
                meet(&mut operands, schema, zone);
            }
            Expr::Not(inner)
            | Expr::IsTrue(inner)
            | Expr::IsFalse(inner)
            | Expr::IsNotTrue(inner)
            | Expr::IsNotFalse(inner) => {
                as_condition(inner, schema);
            }
            Expr::Cast(Cast { expr: inner, .. }) | Expr::TryCast(TryCast { expr: inner, .. }) => {
                let from = inner
                    .get_type(schema)
                    .ok()
                    .filter(|_| inner.any_column_refs());
                match from.zip(expression.get_type(schema).ok()) {
                    Some((from, into)) if drops_digits(&from, &into) => {
                        expression = opaque(expression, into)
                    }
                    _ => return Ok(Transformed::no(expression)),
                }
            }
            _ => return Ok(Transformed::no(expression)),
        }
        Ok(Transformed::yes(expression))
    })
}

/// Whether a cast cuts off the end of a fraction.
fn drops_digits(from: &DataType, into: &DataType) -> bool {
    let scale = |kind: &DataType| match *kind {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => Some(scale),
        _ => kind.is_integer().then_some(0),
    };
    match (from, into) {
        (DataType::Timestamp(from, _), DataType::Timestamp(into, _)) => from > into,
        _ => scale(from)
            .zip(scale(into))
            .is_some_and(|(from, into)| from > into),
    }
}

/// The same value, which the optimizer cannot look into. It would make `amount = 1.00` of `amount::int = 1`.
fn opaque(value: Expr, kind: DataType) -> Expr {
    let same = Arc::new(|arguments: &[ColumnarValue]| Ok(arguments[0].clone()));
    create_udf(
        "opaque",
        vec![kind.clone()],
        kind,
        Volatility::Immutable,
        same,
    )
    .call(vec![value])
}

/// As text, 9 would come after 100.
fn unordered(column: &Expr) -> DataFusionError {
    DataFusionError::Plan(format!(
        "{column} and the column that it meets have no type to be ordered by; cast both, as in cast({column} as double)"
    ))
}

pub(super) fn as_condition(operand: &mut Expr, schema: &DFSchema) {
    cast_untyped(&mut [operand], schema, &DataType::Boolean);
}

fn cast_untyped(operands: &mut [&mut Expr], schema: &DFSchema, into: &DataType) {
    for operand in operands {
        if is_untyped(operand, schema) {
            cast_to(operand, into);
        }
    }
}

fn is_untyped(operand: &Expr, schema: &DFSchema) -> bool {
    let meaning = |(_, field): (_, FieldRef)| Meaning::of(&field);
    matches!(operand, Expr::Column(_))
        && operand.to_field(schema).ok().and_then(meaning) == Some(Meaning::Untyped)
}

fn cast_to(operand: &mut Expr, into: &DataType) {
    *operand = cast(std::mem::take(operand), into.clone());
}

fn types(operands: &[&mut Expr], schema: &DFSchema) -> Vec<DataType> {
    let of = |operand: &&mut Expr| operand.get_type(schema).unwrap_or(DataType::Null);
    operands.iter().map(of).collect()
}

/// Where stored clock readings meet an instant.
fn as_instants(operands: &mut [&mut Expr], schema: &DFSchema, zone: Tz) {
    let types = types(operands, schema);
    let is_instant = |kind: &DataType| matches!(kind, DataType::Timestamp(_, Some(_)));
    if zone == Tz::UTC || !types.iter().any(is_instant) {
        return;
    }
    for (operand, kind) in operands.iter_mut().zip(&types) {
        let is_reading =
            kind.is_string() || matches!(kind, DataType::Timestamp(_, None) | DataType::Date32);
        if is_reading && operand.any_column_refs() {
            **operand = instant(std::mem::take(*operand), kind, zone);
        }
    }
}

fn as_numbers(operands: &mut [&mut Expr], schema: &DFSchema, zone: Tz) {
    as_instants(operands, schema, zone);
    let is_time = types(operands, schema).iter().any(DataType::is_temporal);
    let into = if is_time {
        DataType::Timestamp(TimeUnit::Microsecond, None)
    } else {
        DataType::Decimal256(38, 12)
    };
    cast_untyped(operands, schema, &into);
}

fn meet(operands: &mut [&mut Expr], schema: &DFSchema, zone: Tz) {
    as_instants(operands, schema, zone);
    let types = types(operands, schema);
    let has_nanos = operands.iter().zip(&types).any(|(operand, kind)| {
        operand.any_column_refs() && matches!(kind, DataType::Timestamp(TimeUnit::Nanosecond, _))
    });
    let time = types.iter().filter_map(|kind| match kind {
        DataType::Timestamp(_, zone) if !has_nanos => Some(zone.clone()),
        _ => None,
    });
    if let Some(zone) = time.max() {
        let into = DataType::Timestamp(TimeUnit::Microsecond, zone);
        for (operand, kind) in operands.iter_mut().zip(&types) {
            // `timestamp '9999-12-31'` is a cast to nanoseconds.
            if let (Expr::Cast(typed), DataType::Timestamp(_, own)) = (&**operand, kind)
                && matches!(*typed.expr, Expr::Literal(ScalarValue::Utf8(_), _))
            {
                let micros = DataType::Timestamp(TimeUnit::Microsecond, own.clone());
                **operand = cast(Expr::clone(&typed.expr), micros);
            }
            if *kind != into
                && (kind.is_string() || matches!(kind, DataType::Timestamp(..) | DataType::Date32))
            {
                cast_to(operand, &into);
            }
        }
        return;
    }
    // Only a float can be read from 1e-30 or NaN, and it holds such integers exactly.
    let is_small_or_untyped = |operand: &&mut Expr| match &**operand {
        Expr::Literal(ScalarValue::Int64(Some(number)), _) => number.unsigned_abs() < 1 << 53,
        other => is_untyped(other, schema),
    };
    let into = match types
        .iter()
        .find(|kind| kind.is_numeric() || **kind == DataType::Boolean)
    {
        Some(DataType::Boolean) => DataType::Boolean,
        Some(_) if types.iter().any(DataType::is_floating) => DataType::Float64,
        Some(_) if operands.iter().all(is_small_or_untyped) => DataType::Float64,
        Some(_) => NUMBER,
        None => return,
    };
    cast_untyped(operands, schema, &into);
}
