//! Whether a column keeps a value as it is given. One that it rounds stays wrong, and one that it refuses undoes the script.

use super::target::Target;
use crate::model::{Column, ColumnType, Conversion, Value};

/// `at` is the compared cell. What is not known to fail is left to the database.
pub(super) fn keeps(target: &Target, at: usize, value: &Value) -> bool {
    let (column, rule) = (target.column(at), &target.layout.rules[at]);
    let digits = column
        .kind
        .second_digits()
        .filter(|_| rule.coarser.is_none() && rule.tolerance().is_none());
    match value {
        // The names of a warehouse's types do not tell their limits.
        _ if column.generated || target.reader.connector().is_warehouse() => true,
        Value::Null => column.nullable,
        Value::Text(text) if column.loose => !column.kind.is_number() || survives_as_number(text),
        Value::Decimal(digits) if column.loose => {
            let nearest = digits.parse().map(Value::float64);
            !column.kind.is_number() || nearest.is_ok_and(|it| rule.equal(value, &it))
        }
        _ if column.loose || column.is_bit_string => true,
        _ if !(target.edits.script.can_store)(column, value) => false,
        Value::Text(text) if column.is_document() => matches!(Value::json(text), Value::Json(_)),
        Value::Bytes(bytes) => {
            column.kind.is_text() || column.longest().is_none_or(|it| bytes.len() as f64 <= it)
        }
        Value::Text(text) if column.kind == (ColumnType::Text { padded: true }) => {
            let read = |text: &str| {
                Conversion::convert(rule.conversions.source.as_ref(), Value::Text(text.into()))
            };
            let kept = text.trim_end_matches(' ');
            keeps_text(column, kept) && rule.equal(&read(text), &read(kept))
        }
        Value::Json(_) if column.style.is_set => true,
        _ if column.kind.is_text() && column.style.unit.is_none() => {
            keeps_text(column, &value.to_string())
        }
        Value::Instant(instant) => {
            digits.is_none_or(|it| !instant.is_finite() || instant.cut(it) == *instant)
        }
        Value::Time(nanos) => {
            digits.is_none_or(|it| nanos % 10_i64.pow(9 - u32::from(it.min(9))) == 0)
        }
        Value::Float64(number) if column.kind == ColumnType::Float32 && number.is_finite() => {
            let narrow = *number as f32;
            rule.tolerance().is_some()
                || f64::from(narrow) == *number
                || narrow.to_string().parse() == Ok(*number)
        }
        _ if matches!(column.kind, ColumnType::Integer | ColumnType::Decimal) => {
            let exact = value.shortest_decimal().unwrap_or_else(|| value.clone());
            keeps_number(column, &exact.to_string(), rule.tolerance().is_some())
        }
        _ => true,
    }
}

/// A loose column of numbers stores text that looks like one as that number.
fn survives_as_number(text: &str) -> bool {
    match (text.trim().parse::<i64>(), text.trim().parse::<f64>()) {
        (Ok(whole), _) => whole.to_string() == text,
        (_, Ok(number)) if number.is_finite() => number.to_string() == text,
        _ => true,
    }
}

fn keeps_text(column: &Column, text: &str) -> bool {
    // A catalog may escape a label's characters, or fail to show them.
    let is_plain = |spelt: &str| !spelt.contains(['\\', '?']) && !spelt.contains("''");
    match column.labels().filter(|_| is_plain(column.declaration())) {
        Some(labels) if column.type_name == "set" => text
            .split_terminator(',')
            .all(|part| labels.iter().any(|it| it == part)),
        Some(labels) => labels.iter().any(|it| it == text),
        None => (column.longest()).is_none_or(|it| text.chars().count() as f64 <= it),
    }
}

fn keeps_number(column: &Column, digits: &str, may_round: bool) -> bool {
    let Some(number) = digits.parse::<f64>().ok().filter(|it| it.is_finite()) else {
        return true;
    };
    let arguments = Vec::from_iter(column.declaration().split(['(', ',', ')']).skip(1));
    let scale = match &arguments[..] {
        _ if column.kind == ColumnType::Integer => Some(0),
        [_, _] => Some(0),
        [_, scale, _] => scale.trim().parse().ok(),
        _ => None,
    };
    let fraction = digits.split_once('.').map_or(0, |it| it.1.len());
    // The limits are floats, and may be off in their last digit.
    let near = number * (1.0 - 1e-14);
    (may_round || scale.is_none_or(|it| fraction <= it))
        && column.lowest().is_none_or(|it| it <= near)
        && column.highest().is_none_or(|it| near <= it)
}
