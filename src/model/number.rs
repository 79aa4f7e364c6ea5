//! Exact numbers of any size, and how floats relate to them.

use std::cmp::Ordering;
use std::fmt::{Display, LowerExp, Write};
use std::str::FromStr;

use bigdecimal::BigDecimal;
use compact_str::CompactString;

use super::Value;

/// PostgreSQL's numeric is the widest type that we read. Past it, a number would only cost memory,
/// and time that grows with the square of its length.
const MOST_DIGITS: u64 = 150_000;

/// `None` also for a number that is too long, or whose exponent could overflow.
pub(super) fn parse_big(text: &str) -> Option<BigDecimal> {
    let number: BigDecimal = (text.len() as u64 <= MOST_DIGITS).then(|| text.parse().ok())??;
    (number.fractional_digit_count().unsigned_abs() < 1 << 62).then_some(number)
}

impl Value {
    /// Reads digits with an optional minus sign and point, as a database prints them.
    pub(crate) fn number(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let point = digits.bytes().position(|byte| !byte.is_ascii_digit());
        let (whole, rest) = digits.split_at(point.unwrap_or(digits.len()));
        let fraction = if rest.is_empty() {
            rest
        } else {
            rest.strip_prefix('.')?
        };
        if whole.len() + fraction.len() == 0 || !fraction.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let sign = &text[..text.len() - digits.len()];
        if whole.is_empty() || (whole.len() > 1 && whole.starts_with('0')) {
            let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty());
            return Self::number(&format!("{sign}{}{rest}", whole.unwrap_or("0")));
        }
        let whole_end = sign.len() + whole.len();
        Some(match fraction.bytes().rposition(|digit| digit != b'0') {
            Some(last) => Self::Decimal(text[..whole_end + last + 2].into()),
            None => text[..whole_end]
                .parse()
                .map_or_else(|_| Self::Decimal(text[..whole_end].into()), Self::Int),
        })
    }

    /// An integer whose last `scale` digits are a fraction.
    pub(crate) fn scaled(unscaled: impl Display, scale: i32) -> Self {
        let (mut text, digits) = (CompactString::default(), scale.unsigned_abs() as usize);
        let _ = write!(text, "{unscaled}");
        if scale < 0 {
            text.push_str(&"0".repeat(digits));
        } else {
            let sign = usize::from(text.starts_with('-'));
            text.insert_str(
                sign,
                &"0".repeat((digits + sign + 1).saturating_sub(text.len())),
            );
            text.insert(text.len() - digits, '.');
        }
        Self::number(&text).unwrap_or(Self::Text(text))
    }

    /// Reads text as a number if nothing is lost by that: `007` and ` 7` are not numbers.
    pub(crate) fn spelt_number(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        match unsigned.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'0'..=b'9' | b'.', ..] if !text.contains('_') => {
                Self::number(text).or_else(|| Self::from_big(&parse_big(text)?))
            }
            _ => match unsigned.to_ascii_lowercase().as_str() {
                "nan" | "inf" | "infinity" => text.parse().ok().map(Self::float64),
                _ => None,
            },
        }
    }

    pub(crate) fn from_big(number: &BigDecimal) -> Option<Self> {
        let fits = number.fractional_digit_count().unsigned_abs() <= MOST_DIGITS;
        fits.then(|| Self::number(&number.to_plain_string()))?
    }

    /// A finite number as a decimal; a float as the shortest decimal that reads back as it.
    pub(crate) fn to_big(&self) -> Option<BigDecimal> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Decimal(digits) => parse_big(digits),
            Self::Float32(number) if number.is_finite() => format!("{number:e}").parse().ok(),
            Self::Float64(number) if number.is_finite() => format!("{number:e}").parse().ok(),
            _ => None,
        }
    }

    /// A finite float as its shortest decimal.
    pub(crate) fn shortest_decimal(&self) -> Option<Self> {
        Self::from_big(&self.to_big()?)
    }

    /// The double whose shortest decimal this is.
    pub(super) fn as_shortest_double(&self) -> Option<Self> {
        let double = Self::float64(self.to_string().parse().ok()?);
        (double.shortest_decimal().as_ref() == Some(self)).then_some(double)
    }

    pub(super) fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float32(number) => Some(f64::from(*number)),
            Self::Float64(number) => Some(*number),
            _ => None,
        }
    }
}

/// Whether a float and a number of another type are the same number.
///
/// The other must be the float's exact value or its shortest decimal. Being merely near enough
/// to round to the float is not enough: that is a copy which lost digits.
pub(crate) fn float_equals(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Float32(narrow), Value::Float64(wide))
        | (Value::Float64(wide), Value::Float32(narrow)) => {
            f64::from(*narrow) == *wide
                || (narrow.is_nan() && wide.is_nan())
                || format!("{narrow:e}").parse() == Ok(*wide)
        }
        (float, exact @ (Value::Int(_) | Value::Decimal(_)))
        | (exact @ (Value::Int(_) | Value::Decimal(_)), float) => {
            let (Some(wide), Some(exact)) = (float.as_float(), exact.to_big()) else {
                return false;
            };
            float.to_big().is_some_and(|shortest| shortest == exact)
                || BigDecimal::try_from(wide).is_ok_and(|value| value == exact)
        }
        _ => false,
    }
}

/// The float that prints as `number`, to however many digits `number` has.
pub(super) fn float_printed_as<F: FromStr + LowerExp>(number: &Value) -> Option<F> {
    let decimal = number.to_big()?.normalized();
    let float: F = decimal.to_scientific_notation().parse().ok()?;
    let decimals = usize::try_from(decimal.digits()).ok()?.clamp(1, 800) - 1;
    let printed: BigDecimal = format!("{float:.decimals$e}").parse().ok()?;
    (printed == decimal).then_some(float)
}

/// Orders two numbers that are written without padding zeros.
pub(super) fn compare_digits(a: &str, b: &str) -> Ordering {
    fn magnitude(digits: &str) -> (usize, &str) {
        (digits.find('.').unwrap_or(digits.len()), digits)
    }
    match (a.strip_prefix('-'), b.strip_prefix('-')) {
        (None, None) => magnitude(a).cmp(&magnitude(b)),
        (Some(a), Some(b)) => magnitude(b).cmp(&magnitude(a)),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Value {
        Value::number(text).unwrap()
    }

    #[test]
    fn a_number_has_one_spelling() {
        assert_eq!(number("0042.000"), Value::Int(42));
        assert_eq!(number("-0.00"), Value::Int(0));
        assert_eq!(number("-.50").to_string(), "-0.5");
        assert_eq!(
            number("18446744073709551615").to_string(),
            "18446744073709551615"
        );
        assert_eq!(Value::spelt_number("1.5e3"), Some(Value::Int(1500)));
    }

    #[test]
    fn text_that_would_lose_something_is_no_number() {
        for text in [
            "007",
            " 7",
            "7 ",
            "+7",
            "",
            "-",
            ".",
            "1_000",
            "1e999999999",
            "0x10",
            "1,5",
        ] {
            assert_eq!(Value::spelt_number(text), None, "{text}");
        }
    }

    #[test]
    fn numbers_sort_by_size() {
        let sorted = [
            "-10.5",
            "-10",
            "-9.75",
            "-0.5",
            "0",
            "0.25",
            "2",
            "10",
            "10.5",
            "99999999999999999999",
        ];
        assert!(sorted.map(number).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn a_float_equals_its_exact_and_its_shortest_decimal_only() {
        let float = Value::float32(1_234_567.9);
        assert!(float_equals(&float, &number("1234567.9")));
        assert!(float_equals(&number("1234567.875"), &float));
        assert!(!float_equals(&float, &number("1234567.89")));
        assert!(float_equals(&Value::float32(0.99), &Value::float64(0.99)));
        assert!(!float_equals(
            &Value::float32(0.99),
            &Value::float64(0.990_000_01)
        ));
        assert!(!float_equals(
            &Value::float64(9_007_199_254_740_992.0),
            &number("9007199254740993")
        ));
    }

    #[test]
    fn a_number_past_the_limit_is_kept_whole_but_not_calculated_with() {
        let digits = "7".repeat(10_000_000);
        assert_eq!(number(&digits).to_string(), digits);
        assert_eq!(number(&digits).to_big(), None);
        assert_eq!(Value::spelt_number(&format!("{digits}e1")), None);
    }
}
