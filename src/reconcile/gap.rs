//! The largest distance between two numbers that differ.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::local::cells::RawCells;
use super::local::codec::{Form, float_of, long_decimal};
use crate::model::{ColumnType, Rule, Sides, Value};

/// Whether a column's differences have a size. Two columns of CSV may well hold numbers.
pub(super) fn has_gap(rule: &Rule) -> bool {
    rule.common == ColumnType::Untyped
        || (rule.common.is_number() && rule.common != ColumnType::Boolean)
}

/// The pair that lies furthest apart. Of pairs that tie, the highest stands, so that the answer
/// does not depend on the order in which they come.
#[derive(Default)]
pub(super) struct Gap(Option<(Size, Sides<Value>)>);

enum Size {
    Whole(u64),
    Float(f64),
    Exact(BigDecimal),
}

impl Gap {
    /// Takes no notice of NULL, NaN, infinities, or text that is not a plain number.
    pub(super) fn offer(&mut self, source: &Value, target: &Value) {
        let Some(size) = Size::between(source, target) else {
            return;
        };
        let is_larger = self.0.as_ref().is_none_or(|(largest, pair)| {
            let tie = || (source, target).cmp(&(&pair.source, &pair.target));
            size.compare(largest).then_with(tie).is_gt()
        });
        if is_larger {
            self.0 = Some((size, Sides::new(source.clone(), target.clone())));
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        if let Some((_, pair)) = other.0 {
            self.offer(&pair.source, &pair.target);
        }
    }

    /// The difference of the two numbers as they are shown: 0.3 and 0.1 lie 0.2 apart.
    pub(super) fn shown(&self) -> Option<String> {
        let (_, pair) = self.0.as_ref()?;
        let gap = (decimal(&pair.source)? - decimal(&pair.target)?).abs();
        let gap = gap.normalized();
        Some(match gap.to_plain_string() {
            plain if plain.len() <= 40 => plain,
            _ => gap.with_prec(17).normalized().to_scientific_notation(),
        })
    }
}

impl Size {
    fn between(source: &Value, target: &Value) -> Option<Self> {
        let float = |value: &Value| match value {
            Value::Float32(number) => Some(f64::from(*number)),
            Value::Float64(number) => Some(*number),
            _ => None,
        };
        match (source, target, float(source).zip(float(target))) {
            (Value::Int(a), Value::Int(b), _) => Some(Self::Whole(a.abs_diff(*b))),
            (_, _, Some((a, b))) => float_gap(a, b).map(Self::Float),
            _ => Some(Self::Exact((decimal(source)? - decimal(target)?).abs())),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let exact = |size: &Self| match size {
            Self::Whole(size) => Some(BigDecimal::from(*size)),
            Self::Float(size) => BigDecimal::try_from(*size).ok(),
            Self::Exact(size) => Some(size.clone()),
        };
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(b),
            (Self::Exact(a), Self::Exact(b)) => a.cmp(b),
            _ => exact(self).cmp(&exact(other)),
        }
    }
}

fn float_gap(a: f64, b: f64) -> Option<f64> {
    (a.is_finite() && b.is_finite()).then(|| (a - b).abs().min(f64::MAX))
}

fn decimal(value: &Value) -> Option<BigDecimal> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::Decimal(digits) => digits.parse().ok(),
        Value::Float32(_) | Value::Float64(_) => value.to_string().parse().ok(),
        Value::Text(text) => decimal(&Value::number(text)?),
        _ => None,
    }
}

/// Which of these pairs of numbers, all in one form and unit, [`Gap`] would keep.
pub(super) fn furthest(form: Form, cells: &Sides<RawCells>) -> Option<usize> {
    let Sides { source, target } = cells;
    let present = (0..source.len()).filter(|at| !source.is_null(*at) && !target.is_null(*at));
    let words = |at: usize| (source.words[at], target.words[at]);
    match form {
        Form::LongDecimal => present.max_by_key(|at| {
            let [a, b] = [source, target].map(|cells| long_decimal(cells.bytes(*at)));
            (a.abs_diff(b), a, b)
        }),
        Form::Float32 | Form::Float64 => present.max_by_key(|at| {
            let (a, b) = words(*at);
            (float_gap(float_of(a), float_of(b)).map(f64::to_bits), a, b)
        }),
        _ => present.max_by_key(|at| {
            let (a, b) = words(*at);
            (a.abs_diff(b), a, b)
        }),
    }
}
