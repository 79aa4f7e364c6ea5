//! Integers, decimals, floats and booleans.

use arrow::datatypes::DataType;
use bigdecimal::{BigDecimal, RoundingMode};

use super::{Criteria, Operand};
use crate::model::{Amount, ColumnType, Rule, Sides};
use crate::reconcile::gap::has_gap;
use crate::reconcile::spark::types::Digits;

/// Holds each decimal of 15 significant digits from a thousandth up to 1e15.
const SHORT_FLOAT: Digits = Digits {
    whole: 15,
    scale: 18,
};

pub(super) fn criteria(rule: &Rule, cells: &Sides<Operand<'_>>) -> Option<Criteria> {
    let (a, b) = (&cells.source, &cells.target);
    let digits = digits(a)?.with(digits(b)?);
    let decimals = Sides::from_fn(|side| decimal(&cells[side], digits));
    // `abs` and the minus sign round to 34 digits.
    let distance = format!(
        "IF({0} > {1}, try_subtract({0}, {1}), try_subtract({1}, {0}))",
        decimals.source, decimals.target
    );
    let not_finite = not_finite(cells);
    let (mut criteria, gap) = match (a.kind.is_float(), b.kind.is_float()) {
        (true, true) => {
            let size = format!("least(abs({} - {}), {:e}D)", double(a), double(b), f64::MAX);
            let gap = format!(
                "IF({} IS NULL OR {} IS NULL OR {not_finite}, NULL, {size})",
                a.sql, b.sql
            );
            (floats(cells), gap)
        }
        (false, false) => (exact(cells, digits, decimals, &distance), distance.clone()),
        (is_source_float, _) => {
            let (float, exact) = if is_source_float { (a, b) } else { (b, a) };
            let printed = format!("CAST({} AS string)", decimal(exact, self::digits(exact)?));
            let rounds_to = format!(
                "try_cast({printed} AS {}) = {}",
                float_type(float),
                float.sql
            );
            let same = format!("{rounds_to} AND {}", is_short(&printed, float));
            let apart = format!("{not_finite} OR (NOT {rounds_to} AND {distance} IS NOT NULL)");
            (Criteria::loose(same, apart), distance.clone())
        }
    };
    criteria.gap = has_gap(rule).then_some(gap);
    Some(match rule.tolerance() {
        Some(Amount::Absolute(most)) => {
            let floor = most.with_scale_round(digits.scale.into(), RoundingMode::Down);
            let floor = format!(
                "try_cast('{}' AS decimal(38, {}))",
                floor.to_plain_string(),
                digits.scale
            );
            let roughly = roughly_within(cells, &literal(most));
            criteria.allowing(&format!("coalesce({roughly}, {distance} <= {floor})"))
        }
        Some(Amount::Percent(most)) => {
            let limit = format!("abs({}) / 100 * {}", double(a), literal(most));
            criteria.allowing(&roughly_within(cells, &limit))
        }
        _ => criteria,
    })
}

fn exact(
    cells: &Sides<Operand<'_>>,
    digits: Digits,
    decimals: Sides<String>,
    distance: &str,
) -> Criteria {
    let is_long =
        |cell: &Operand<'_>| cell.kind != ColumnType::Decimal && *cell.stored != DataType::UInt64;
    if cells.iter().all(is_long) {
        return Criteria::identical(Sides::from_fn(|side| {
            format!("CAST({} AS bigint)", cells[side].sql)
        }));
    }
    let criteria = Criteria::identical(decimals);
    let has_distance = format!("{distance} IS NOT NULL");
    match digits.precision() {
        ..Digits::MOST => criteria,
        Digits::MOST => criteria.apart_if(has_distance),
        // The common type does not hold every value.
        _ => Criteria::loose(criteria.same, has_distance),
    }
}

fn floats(cells: &Sides<Operand<'_>>) -> Criteria {
    let (narrow, wide) = match (&cells.source, &cells.target) {
        (a, b) if a.kind == b.kind => {
            return Criteria::identical(Sides::new(a.sql.clone(), b.sql.clone()));
        }
        (a, b) if a.kind == ColumnType::Float32 => (a, b),
        (a, b) => (b, a),
    };
    let (widened, wide) = (double(narrow), &wide.sql);
    let printed = format!("CAST({} AS string)", narrow.sql);
    let same = format!(
        "{widened} = {wide} OR (abs({widened}) > 1e-37 AND {} AND try_cast({printed} AS double) = {wide})",
        is_short(&printed, narrow)
    );
    let apart = format!(
        "{} OR abs({widened} - {wide}) > 1e-6 * abs({wide}) + 1e-37",
        not_finite(cells)
    );
    Criteria::loose(same, apart)
}

/// Whether two numbers lie within `limit`, and NULL where rounding could tip the answer.
fn roughly_within(cells: &Sides<Operand<'_>>, limit: &str) -> String {
    let (a, b) = (double(&cells.source), double(&cells.target));
    let is_narrow = cells.iter().any(|cell| cell.kind == ColumnType::Float32);
    let (share, least) = if is_narrow {
        ("1e-6", "1e-37")
    } else {
        ("1e-14", "1e-300")
    };
    let slack = format!("((abs({a}) + abs({b}) + {limit}) * {share} + {least} * (1 + {limit}))");
    format!(
        "CASE WHEN {} THEN false WHEN abs({a} - {b}) + {slack} < {limit} THEN true \
         WHEN abs({a} - {b}) > {limit} + {slack} THEN false END",
        not_finite(cells)
    )
}

fn not_finite(cells: &Sides<Operand<'_>>) -> String {
    // NaN is above all other numbers.
    let floats = cells.iter().filter(|cell| cell.kind.is_float());
    let tests = floats.map(|cell| format!("abs({}) > {:e}D", double(cell), f64::MAX));
    let tests = Vec::from_iter(tests.chain(["false".to_owned()]));
    format!("({})", tests.join(" OR "))
}

fn digits(cell: &Operand<'_>) -> Option<Digits> {
    Digits::of(cell.stored).or(cell.kind.is_float().then_some(SHORT_FLOAT))
}

/// A number's exact value, or a float's shortest decimal; NULL if that is unsure or does not fit.
fn decimal(cell: &Operand<'_>, digits: Digits) -> String {
    let (sql, name) = (&cell.sql, digits.name());
    if !cell.kind.is_float() {
        return format!("try_cast({sql} AS {name})");
    }
    let printed = format!("CAST({sql} AS string)");
    format!(
        "IF(({sql} = 0 OR abs({sql}) BETWEEN 1e-3 AND 9e14) AND {}, try_cast({printed} AS {name}), NULL)",
        is_short(&printed, cell)
    )
}

/// Whether a number has so few digits that no other as short gives the same float.
/// Java does not always print the shortest decimal, but one this short is it.
pub(super) fn is_short(printed: &str, float: &Operand<'_>) -> String {
    let most = if float.kind == ColumnType::Float32 {
        6
    } else {
        15
    };
    format!(
        "length(trim(BOTH '0' FROM translate(substring_index({printed}, 'E', 1), '-.', ''))) <= {most}"
    )
}

pub(super) fn float_type(float: &Operand<'_>) -> &'static str {
    if float.kind == ColumnType::Float32 {
        "float"
    } else {
        "double"
    }
}

pub(super) fn double(cell: &Operand<'_>) -> String {
    format!("CAST({} AS double)", cell.sql)
}

/// One too large for a double would make a product with zero NaN, so it leaves all in doubt.
fn literal(number: &BigDecimal) -> String {
    match number.to_scientific_notation().parse::<f64>() {
        Ok(number) if number < 1e30 => format!("{number:e}D"),
        _ => "CAST(NULL AS double)".to_owned(),
    }
}
