//! Percentages held exactly, so that a threshold can be compared in integers.

use std::fmt;
use std::str::FromStr;

const DECIMALS: usize = 12;
const PARTS_PER_PERCENT: u64 = 10_u64.pow(DECIMALS as u32);
const PARTS_PER_WHOLE: u64 = 100 * PARTS_PER_PERCENT;

/// A share from 0% to 100%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Share {
    parts: u64,
}

impl Share {
    pub const NONE: Self = Self { parts: 0 };
    pub const ALL: Self = Self {
        parts: PARTS_PER_WHOLE,
    };

    /// Whether `some` out of `total` is above this share. Exactly at it is not.
    pub fn is_exceeded_by(self, some: u64, total: u64) -> bool {
        u128::from(some) * u128::from(PARTS_PER_WHOLE) > u128::from(self.parts) * u128::from(total)
    }

    /// The most that can be taken out of `total` without exceeding this share.
    pub fn of(self, total: u64) -> u64 {
        (u128::from(self.parts) * u128::from(total) / u128::from(PARTS_PER_WHOLE)) as u64
    }

    pub fn complement(self) -> Self {
        Self {
            parts: PARTS_PER_WHOLE - self.parts,
        }
    }

    /// From 0 to 1.
    pub fn ratio(self) -> f64 {
        self.parts as f64 / PARTS_PER_WHOLE as f64
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || format!("`{text}` is not a percentage from 0% to 100%, such as 0.01%");
        let (number, has_sign) = match text.trim().strip_suffix('%') {
            Some(number) => (number.trim_end(), true),
            None => (text.trim(), false),
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        if fraction.len() > DECIMALS {
            return Err(format!("`{text}` has more than {DECIMALS} decimals"));
        }
        match format!("{whole}{fraction:0<DECIMALS$}").parse() {
            Ok(0) => Ok(Self::NONE),
            // 0.01 might mean 1% or 0.01%, and the two are a hundredfold apart.
            Ok(_) if !has_sign => Err(format!("`{text}` needs a percent sign, as in {number}%")),
            Ok(parts) if parts <= PARTS_PER_WHOLE => Ok(Self { parts }),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (whole, fraction) = (
            self.parts / PARTS_PER_PERCENT,
            self.parts % PARTS_PER_PERCENT,
        );
        let number = format!("{whole}.{fraction:0DECIMALS$}");
        write!(
            formatter,
            "{}%",
            number.trim_end_matches('0').trim_end_matches('.')
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_at_the_threshold_is_within_it() {
        for (text, allowed) in [
            ("0.01%", 100),
            ("0.07%", 700),
            ("0.29%", 2_900),
            ("0", 0),
            ("100%", 1_000_000),
        ] {
            let share: Share = text.parse().unwrap();
            assert!(!share.is_exceeded_by(allowed, 1_000_000), "{text}");
            assert!(share.is_exceeded_by(allowed + 1, 1_000_000), "{text}");
            assert_eq!(share.of(1_000_000), allowed);
        }
    }

    #[test]
    fn a_share_prints_without_padding() {
        for (text, printed) in [
            ("0.010 %", "0.01%"),
            ("100%", "100%"),
            (".5%", "0.5%"),
            ("0", "0%"),
        ] {
            assert_eq!(text.parse::<Share>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn anything_but_a_percentage_is_refused() {
        for text in [
            "0.01",
            "-1%",
            "101%",
            "%",
            "1e-2%",
            "0,5%",
            "1.2.3%",
            "99999999999999999999%",
        ] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
    }
}
