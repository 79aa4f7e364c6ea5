//! The signs of two numbers.

use std::fmt;

use super::{Place, Rounding, Sign};
use crate::model::Value;

const INTEGER_BITS: [u8; 5] = [8, 16, 24, 32, 64];

/// `digits` times 10 to the `exponent`, without trailing zeros in the digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::diagnose) struct Number {
    pub digits: i128,
    pub exponent: i32,
}

/// Where a type ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::diagnose) enum Limit {
    Bits(u8),
    /// A decimal of so many digits.
    Digits(u32),
    Zero,
}

impl Number {
    pub(super) fn new(mut digits: i128, mut exponent: i32) -> Self {
        while digits != 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        let exponent = if digits == 0 { 0 } else { exponent };
        Self { digits, exponent }
    }

    /// A float is its shortest decimal. `None` also beyond 38 digits.
    pub(super) fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Int(number) => Some(Self::new((*number).into(), 0)),
            Value::Decimal(text) => Self::parse(text),
            Value::Float32(number) => Self::parse(&format!("{number:e}")),
            Value::Float64(number) => Self::parse(&format!("{number:e}")),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = [whole, fraction].concat().parse().ok()?;
        Some(Self::new(
            digits,
            exponent.parse::<i32>().ok()? - fraction.len() as i32,
        ))
    }

    /// How many times it holds 10 to this power, which must not be above its own.
    fn in_units(self, exponent: i32) -> Option<i128> {
        match self.digits {
            0 => Some(0),
            digits => digits
                .checked_mul(10_i128.checked_pow((self.exponent - exponent).try_into().ok()?)?),
        }
    }

    fn length(self) -> u32 {
        self.digits
            .unsigned_abs()
            .checked_ilog10()
            .map_or(0, |it| it + 1)
    }

    fn float(self) -> f64 {
        self.digits as f64 * 10_f64.powi(self.exponent)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let float = format!("{}e{}", self.digits, self.exponent).parse();
        Value::float64(float.unwrap_or(f64::NAN)).fmt(f)
    }
}

pub(super) fn signs(source: &Value, target: &Value, signs: &mut Vec<Sign>) {
    let Some((a, b)) = Number::of(source).zip(Number::of(target)) else {
        return;
    };
    if (b.float() / a.float() - 1.0).abs() < 1e-6 {
        signs.extend(float_bits(source, target).map(Sign::Float));
    }
    rounded(a, b, signs);
    scaled(a, b, signs);
    if b.float().abs() < a.float().abs()
        && b.length() > 2
        && b.exponent <= 0
        && 10_u128.checked_pow(b.length()) == Some(b.digits.unsigned_abs() + 1)
    {
        signs.push(Sign::Clamped(Limit::Digits(b.length())));
    }
    if let Some((a, b)) = a.in_units(0).zip(b.in_units(0)) {
        overflowed(a, b, signs);
        signs.extend((b == 1 && a != 0).then_some(Sign::MadeTrue));
    }
}

/// The width of the float that the target is, if that is the nearest to the source.
fn float_bits(source: &Value, target: &Value) -> Option<u8> {
    let source = source.to_string();
    let is_target = |float: Value| float == *target || crate::model::float_equals(&float, target);
    if is_target(Value::float32(source.parse().ok()?)) {
        return Some(32);
    }
    is_target(Value::float64(source.parse().ok()?)).then_some(64)
}

fn rounded(a: Number, b: Number, signs: &mut Vec<Sign>) -> Option<()> {
    let top = a.exponent + a.length() as i32;
    // Zero is what any number becomes if it is cut coarsely enough.
    let coarsest = if b.digits == 0 { 0 } else { b.exponent };
    let (source, target) = (a.in_units(a.exponent)?, b.in_units(a.exponent)?);
    let gap = source.abs_diff(target);
    for exponent in (a.exponent + 1..=coarsest).rev().take(6) {
        let Some(unit) = 10_u128.checked_pow((exponent - a.exponent) as u32) else {
            continue;
        };
        let is_cut = gap < unit && target.unsigned_abs() < source.unsigned_abs();
        for (rounding, fits) in [
            (Rounding::Cut, is_cut),
            (Rounding::Nearest, gap <= unit / 2),
        ] {
            if fits {
                let place = if exponent > 0 {
                    Place::PowerOfTen
                } else {
                    Place::Decimals
                };
                signs.push(Sign::Rounded(place(exponent.unsigned_abs()), rounding));
                let digits = u32::try_from(top - exponent).ok().filter(|it| *it > 0);
                signs
                    .extend(digits.map(|it| Sign::Rounded(Place::SignificantDigits(it), rounding)));
            }
        }
    }
    Some(())
}

/// The factors of up to four digits that give the target, up to its last digit.
fn scaled(a: Number, b: Number, signs: &mut Vec<Sign>) {
    let (source, target) = (a.float(), b.float());
    let ratio = target / source;
    if !ratio.is_normal() {
        return;
    }
    // Between small or near numbers, the last digit would make many factors fit.
    let unit = 10_f64.powi(b.exponent.min(0));
    let is_coarse = target.abs().min((target - source).abs()) < 20.0 * unit;
    let slack = if is_coarse { 0.0 } else { unit * 0.999 };
    let (magnitude, mut last) = (ratio.abs().log10().floor() as i32, Number::new(1, 0));
    for exponent in (magnitude - 3..=magnitude).rev() {
        let factor = Number::new((ratio / 10_f64.powi(exponent)).round() as i128, exponent);
        let fits = (source * factor.float() - target).abs() <= slack.max(target.abs() * 1e-12);
        if fits && factor == Number::new(1, 0) {
            return;
        }
        signs.extend((fits && factor != last).then_some(Sign::Scaled(factor)));
        last = factor;
    }
}

pub(super) fn is_scaled(source: &Value, target: &Value, factor: Number) -> bool {
    let numbers = Number::of(source).zip(Number::of(target));
    numbers.is_some_and(|(a, b)| {
        (a.float() * factor.float() - b.float()).abs() < 10_f64.powi(b.exponent.min(0))
    })
}

fn overflowed(a: i128, b: i128, signs: &mut Vec<Sign>) {
    signs.extend((b == 0 && a < 0).then_some(Sign::Clamped(Limit::Zero)));
    for bits in INTEGER_BITS {
        let (all, half) = (1_i128 << bits, 1_i128 << (bits - 1));
        if (-half..all).contains(&b) && a.abs_diff(b).trailing_zeros() >= bits.into() {
            signs.push(Sign::Wrapped(bits));
        }
        if a > b && (b == half - 1 || b == all - 1) || a < b && b == -half {
            signs.push(Sign::Clamped(Limit::Bits(bits)));
        }
    }
}
