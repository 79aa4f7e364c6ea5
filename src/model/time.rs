//! Instants, dates and times of day, over the whole range that databases store.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate, Offset, TimeZone, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

const DAY: i64 = 86_400;
const NANOS: i64 = 1_000_000_000;
/// The calendar repeats after 400 years, which brings any date into the range that chrono knows.
const DAYS_IN_400_YEARS: i64 = 146_097;
const DAYS_FROM_YEAR_1_TO_1970: i64 = 719_163;

/// An instant, counted from 1970 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Timestamp {
    seconds: i64,
    nanos: u32,
}

impl Timestamp {
    pub(crate) const INFINITY: Self = Self::new(i64::MAX, 0);
    pub(crate) const MINUS_INFINITY: Self = Self::new(i64::MIN, 0);

    /// The nanoseconds up to 1973, where today lands if it is counted in a coarser unit than its column's.
    pub(crate) const MISCOUNTED: std::ops::Range<i128> = 1..100_000_000_000_000_000;

    /// Samoa once skipped a day.
    #[cfg(feature = "lake")]
    pub(crate) const LONGEST_CLOCK_CHANGE: Duration = Duration::from_hours(24);

    pub(crate) const fn new(seconds: i64, nanos: u32) -> Self {
        Self { seconds, nanos }
    }

    /// What [`Timestamp::new`] takes.
    pub(super) fn parts(self) -> (i64, u32) {
        (self.seconds, self.nanos)
    }

    pub(crate) fn midnight(days_since_1970: i64) -> Self {
        Self::new(days_since_1970 * DAY, 0)
    }

    pub(crate) fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::MINUS_INFINITY
    }

    pub(crate) fn is_midnight(self) -> bool {
        !self.is_finite() || (self.seconds % DAY == 0 && self.nanos == 0)
    }

    pub(crate) fn as_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS) + i128::from(self.nanos)
    }

    /// `None` beyond the range, whose ends are the infinities.
    pub(crate) fn from_nanos(nanos: i128) -> Option<Self> {
        let moment = Self::new(0, 0).shifted(nanos);
        (moment.is_finite() && moment.as_nanos() == nanos).then_some(moment)
    }

    fn shifted(self, nanos: i128) -> Self {
        let (total, second) = (self.as_nanos() + nanos, i128::from(NANOS));
        match i64::try_from(total.div_euclid(second)) {
            Ok(seconds) if self.is_finite() => Self::new(seconds, total.rem_euclid(second) as u32),
            _ => self,
        }
    }

    pub(crate) fn plus(self, time: Duration) -> Self {
        self.shifted(time.as_nanos() as i128)
    }

    pub(crate) fn minus(self, time: Duration) -> Self {
        self.shifted(-(time.as_nanos() as i128))
    }

    /// Cuts the fraction of a second to this many digits.
    pub(crate) fn cut(self, digits: u8) -> Self {
        let unit = 10_u32.pow(9 - u32::from(digits.min(9)));
        Self::new(self.seconds, self.nanos - self.nanos % unit)
    }

    /// Takes this as a clock reading in `zone`, and gives the instant meant.
    ///
    /// Of the two instants in the hour that is repeated in autumn it is the later, as in
    /// PostgreSQL. `None` for a reading that the zone skips in spring.
    pub(crate) fn read_in(self, zone: Tz) -> Option<Self> {
        if zone == Tz::UTC {
            return Some(self);
        }
        let Some(reading) = self.within_zone_rules() else {
            return Some(self);
        };
        let offset = zone
            .offset_from_local_datetime(&reading.naive_utc())
            .latest()?;
        Some(Self::new(
            self.seconds - i64::from(offset.fix().local_minus_utc()),
            self.nanos,
        ))
    }

    /// What a clock in `zone` shows at this instant.
    pub(crate) fn shown_in(self, zone: Tz) -> Self {
        self.within_zone_rules().map_or(self, |instant| {
            let offset = zone.offset_from_utc_datetime(&instant.naive_utc());
            Self::new(
                self.seconds + i64::from(offset.fix().local_minus_utc()),
                self.nanos,
            )
        })
    }

    /// The nearest instant for which a zone has an offset to give.
    fn within_zone_rules(self) -> Option<DateTime<Utc>> {
        const HUNDRED_THOUSAND_YEARS: i64 = 250 * DAYS_IN_400_YEARS * DAY;
        let seconds = self
            .seconds
            .clamp(-HUNDRED_THOUSAND_YEARS, HUNDRED_THOUSAND_YEARS);
        DateTime::from_timestamp(seconds, 0).filter(|_| self.is_finite())
    }

    /// The date and time in UTC; `None` for the infinities.
    pub(crate) fn civil(self) -> Option<Civil> {
        let days = self
            .is_finite()
            .then(|| self.seconds.div_euclid(DAY) + DAYS_FROM_YEAR_1_TO_1970)?;
        let date = NaiveDate::from_num_days_from_ce_opt(days.rem_euclid(DAYS_IN_400_YEARS) as i32)?;
        Some(Civil {
            year: i64::from(date.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS),
            month: date.month(),
            day: date.day(),
            nanos_of_day: self.seconds.rem_euclid(DAY) * NANOS + i64::from(self.nanos),
        })
    }

    /// The date alone, as `2024-02-29`.
    pub(crate) fn date_text(self) -> String {
        self.civil()
            .map_or_else(|| self.to_string(), |civil| civil.date())
    }

    /// Reads just `2024-02-29 03:04:05`, with a fraction of six digits or none, and sooner than [`Timestamp::parse`].
    #[inline]
    pub(crate) fn parse_plain(text: &[u8]) -> Option<Self> {
        let number = |digits: &[u8]| {
            let add = |sum, digit: &u8| {
                digit
                    .is_ascii_digit()
                    .then(|| sum * 10 + u32::from(digit - b'0'))
            };
            digits.iter().try_fold(0, add)
        };
        let (whole, fraction) = text.split_first_chunk::<19>()?;
        let micros = match fraction {
            [] => 0,
            [b'.', digits @ ..] if digits.len() == 6 => number(digits)?,
            _ => return None,
        };
        let [month, day, hour, minute, second] =
            [5, 8, 11, 14, 17].map(|at| number(&whole[at..at + 2]));
        let date = NaiveDate::from_ymd_opt(number(&whole[..4])? as i32, month?, day?)?;
        let seconds = date
            .and_hms_opt(hour?, minute?, second?)?
            .and_utc()
            .timestamp();
        ([4, 7, 10, 13, 16].map(|at| whole[at]) == *b"-- ::")
            .then(|| Self::new(seconds, micros * 1_000))
    }

    /// Reads ISO 8601 as databases write it. Text without an offset is a clock reading in `zone`.
    pub(crate) fn parse(text: &str, zone: Tz) -> Option<Self> {
        match text {
            "infinity" => return Some(Self::INFINITY),
            "-infinity" => return Some(Self::MINUS_INFINITY),
            _ => {}
        }
        let before_christ = text.strip_suffix(" BC");
        let mut cursor = Cursor(before_christ.unwrap_or(text).as_bytes());
        let year = cursor.sign().unwrap_or(1) * cursor.digits(4, 11)?;
        let year = if before_christ.is_some() {
            1 - year
        } else {
            year
        };
        let (month, day) = (cursor.field(b'-')?, cursor.field(b'-')?);
        let date = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month as u32, day as u32)?;
        let days = i64::from(date.num_days_from_ce()) + year.div_euclid(400) * DAYS_IN_400_YEARS;
        let midnight = Self::midnight(days - DAYS_FROM_YEAR_1_TO_1970);
        if cursor.0.is_empty() {
            return midnight.read_in(zone);
        }
        cursor.take(b" Tt")?;
        let time = cursor.time().filter(|time| *time < DAY * NANOS)?;
        let reading = Self::new(midnight.seconds + time / NANOS, (time % NANOS) as u32);
        if cursor.0.is_empty() {
            return reading.read_in(zone);
        }
        Some(Self::new(reading.seconds - cursor.offset()?, reading.nanos))
    }
}

impl From<DateTime<Utc>> for Timestamp {
    fn from(time: DateTime<Utc>) -> Self {
        Self::new(
            time.timestamp(),
            time.timestamp_subsec_nanos().min(999_999_999),
        )
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.civil() {
            Some(civil) => write!(f, "{}T{}Z", civil.date(), civil.time()),
            None if self.seconds < 0 => f.write_str("-infinity"),
            None => f.write_str("infinity"),
        }
    }
}

/// A date and time on the calendar. Year 0 is 1 BC.
#[derive(Clone, Copy)]
pub(crate) struct Civil {
    pub year: i64,
    month: u32,
    day: u32,
    nanos_of_day: i64,
}

impl Civil {
    pub(crate) fn date(&self) -> String {
        let Self {
            year, month, day, ..
        } = self;
        match year {
            0..=9999 => format!("{year:04}-{month:02}-{day:02}"),
            _ => format!("{year:+05}-{month:02}-{day:02}"),
        }
    }

    pub(crate) fn time(&self) -> String {
        format_time(self.nanos_of_day)
    }

    /// As SQL writes it: `2024-02-29 03:04:05.25`.
    pub(crate) fn date_time(&self) -> String {
        format!("{} {}", self.date(), self.time())
    }
}

/// Reads a time of day as nanoseconds since midnight. MySQL's may be negative or above 24 hours.
pub(crate) fn parse_time(text: &str) -> Option<i64> {
    let mut cursor = Cursor(text.as_bytes());
    let sign = cursor.take(b"-").map_or(1, |_| -1);
    let time = cursor.time()?;
    cursor.0.is_empty().then_some(sign * time)
}

/// Writes nanoseconds since midnight as `06:30:00.25`.
pub(crate) fn format_time(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let (seconds, fraction) = ((nanos / NANOS).abs(), (nanos % NANOS).abs());
    let clock = format!(
        "{sign}{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    );
    match fraction {
        0 => clock,
        _ => format!("{clock}.{fraction:09}")
            .trim_end_matches('0')
            .to_owned(),
    }
}

/// The unread rest of a date or time.
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let (first, rest) = self
            .0
            .split_first()
            .filter(|(first, _)| any_of.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn sign(&mut self) -> Option<i64> {
        self.take(b"+-")
            .map(|sign| if sign == b'-' { -1 } else { 1 })
    }

    fn digits(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let count = self
            .0
            .iter()
            .take(most)
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        (count >= fewest).then(|| {
            digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
        })
    }

    /// Two digits below 60, after a separator.
    fn field(&mut self, separator: u8) -> Option<i64> {
        self.take(&[separator])?;
        self.digits(2, 2).filter(|number| *number < 60)
    }

    fn time(&mut self) -> Option<i64> {
        let minutes = self.digits(1, 3)? * 60 + self.field(b':')?;
        if self.0.first() != Some(&b':') {
            return Some(minutes * 60 * NANOS);
        }
        let whole = (minutes * 60 + self.field(b':')?) * NANOS;
        if self.take(b".").is_none() {
            return Some(whole);
        }
        let before = self.0.len();
        let fraction = self.digits(1, 9)?;
        Some(whole + fraction * 10_i64.pow(9 - (before - self.0.len()) as u32))
    }

    /// Seconds east of UTC, which must be all that is left.
    fn offset(&mut self) -> Option<i64> {
        self.take(b" ");
        if matches!(self.0, b"Z" | b"z" | b"UTC") {
            return Some(0);
        }
        let sign = self.sign()?;
        let mut seconds = self.digits(2, 2).filter(|hours| *hours < 24)? * 3600;
        for unit in [60, 1] {
            if !self.0.is_empty() {
                self.take(b":");
                seconds += self.digits(2, 2).filter(|number| *number < 60)? * unit;
            }
        }
        self.0.is_empty().then_some(sign * seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, zone: Tz) -> Option<String> {
        Timestamp::parse(text, zone).map(|instant| instant.to_string())
    }

    #[test]
    fn the_short_way_to_read_a_time_agrees_with_the_long_one() {
        let samples =
            ["2024-02-29 23:59:59.999999", "0000-01-01 00:00:00"].map(|it| it.as_bytes().to_vec());
        assert!(
            samples
                .iter()
                .all(|it| Timestamp::parse_plain(it).is_some())
        );
        crate::properties::check(crate::properties::damaged(&samples), |text| {
            let long = || Timestamp::parse(str::from_utf8(&text).unwrap(), Tz::UTC);
            assert!(Timestamp::parse_plain(&text).is_none_or(|short| long() == Some(short)));
        });
    }

    #[test]
    fn instants_are_read_as_databases_write_them() {
        for (text, instant) in [
            ("2024-02-29", "2024-02-29T00:00:00Z"),
            ("2024-02-29 03:04", "2024-02-29T03:04:00Z"),
            ("2024-02-29T03:04:05.250Z", "2024-02-29T03:04:05.25Z"),
            ("2024-03-01 09:00:00+09", "2024-03-01T00:00:00Z"),
            ("2024-03-01 00:00:00 -0530", "2024-03-01T05:30:00Z"),
            ("1969-12-31 23:59:59.000001", "1969-12-31T23:59:59.000001Z"),
            ("0044-03-15 00:00:00 BC", "-0043-03-15T00:00:00Z"),
            ("294276-12-31 23:59:59", "+294276-12-31T23:59:59Z"),
            ("-infinity", "-infinity"),
        ] {
            assert_eq!(read(text, Tz::UTC).as_deref(), Some(instant));
            assert_eq!(read(instant, Tz::Asia__Tokyo).as_deref(), Some(instant));
        }
    }

    #[test]
    fn what_is_no_instant_is_refused() {
        for text in [
            "",
            "2023-02-29",
            "0000-00-00",
            "24-01-01",
            "2024-01-01 24:00",
            "2024-01-01 10:00x",
            "2024-01-01 00:00:00.0000000001",
        ] {
            assert_eq!(read(text, Tz::UTC), None, "{text}");
        }
    }

    #[test]
    fn a_zone_decides_the_repeated_hour_and_has_no_skipped_one() {
        let zone = Tz::Europe__Amsterdam;
        assert_eq!(
            read("2024-10-27 02:30", zone).unwrap(),
            "2024-10-27T01:30:00Z"
        );
        assert_eq!(read("2024-03-31 02:30", zone), None);
    }

    #[test]
    fn times_of_day_keep_their_sign_and_size() {
        for text in [
            "00:00:00",
            "24:00:00",
            "-838:59:59",
            "-00:00:00.5",
            "06:30:00.000001",
        ] {
            assert_eq!(format_time(parse_time(text).unwrap()), text);
        }
    }
}
