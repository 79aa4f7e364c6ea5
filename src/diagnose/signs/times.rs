//! The signs of two times.

use chrono_tz::{America, Australia, Europe, TZ_VARIANTS, Tz};

use super::{Place, Rounding, Sign};
use crate::model::{Timestamp, Value};

pub(in crate::diagnose) const SECOND: i128 = 1_000_000_000;
pub(in crate::diagnose) const MINUTE: i128 = 60 * SECOND;
pub(in crate::diagnose) const HOUR: i128 = 60 * MINUTE;
pub(in crate::diagnose) const DAY: i128 = 24 * HOUR;
pub(in crate::diagnose) const UNITS: [(i128, &str); 6] = [
    (DAY, "days"),
    (HOUR, "hours"),
    (MINUTE, "minutes"),
    (SECOND, "seconds"),
    (1_000_000, "milliseconds"),
    (1_000, "microseconds"),
];
/// Of the many zones with the same rules, these are named.
const WELL_KNOWN: [Tz; 8] = [
    Europe::Berlin,
    Europe::London,
    Europe::Helsinki,
    America::New_York,
    America::Chicago,
    America::Denver,
    America::Los_Angeles,
    Australia::Sydney,
];

pub(in crate::diagnose) fn nanos(value: &Value) -> Option<i128> {
    match value {
        Value::Instant(time) | Value::Date(time) => time.is_finite().then(|| time.as_nanos()),
        Value::Time(nanos) => Some((*nanos).into()),
        _ => None,
    }
}

pub(super) fn signs(source: &Value, target: &Value, signs: &mut Vec<Sign>) {
    let Some((a, b)) = nanos(source).zip(nanos(target)) else {
        return signs.extend(zone_between_counts(source, target).map(Sign::Shifted));
    };
    let is_time_of_day = matches!(source, Value::Time(_));
    let offset = match is_time_of_day {
        true => (b - a + DAY / 2 - 1).rem_euclid(DAY) - (DAY / 2 - 1),
        false => b - a,
    };
    signs.push(Sign::Shifted(without_lost_fraction(offset)));
    for (at, (unit, _)) in UNITS.into_iter().enumerate() {
        if (b - a).abs() < unit && b % unit == 0 {
            signs.extend((b < a).then_some(Sign::Rounded(Place::TimeUnit(at), Rounding::Cut)));
            signs.extend(
                ((b - a).abs() <= unit / 2)
                    .then_some(Sign::Rounded(Place::TimeUnit(at), Rounding::Nearest)),
            );
        }
    }
    // The time near 1970 may have lost its fraction of a second, but not all that it had.
    let (small, large, direction) = if a < b { (a, b, 1) } else { (b, a, -1) };
    for power in [3_i8, 6, 9] {
        if !is_time_of_day
            && small >= SECOND
            && (large / 10_i128.pow(power as u32) - small).abs() < SECOND
        {
            signs.push(Sign::Miscounted(power * direction));
        }
    }
}

/// A zone's offset between two integers that look like counts since 1970, from 2001 to 2065.
fn zone_between_counts(source: &Value, target: &Value) -> Option<i128> {
    let (&Value::Int(a), &Value::Int(b)) = (source, target) else {
        return None;
    };
    let (a, b) = (i128::from(a), i128::from(b));
    let unit = [SECOND, 1_000_000, 1_000, 1]
        .into_iter()
        .find(|unit| (SECOND * SECOND..3 * SECOND * SECOND).contains(&(a * unit)))?;
    Some((b - a) * unit).filter(|it| is_offset_of_a_zone(*it))
}

pub(in crate::diagnose) fn is_offset_of_a_zone(offset: i128) -> bool {
    offset % (15 * MINUTE) == 0 && offset.abs() <= 14 * HOUR
}

/// A side that keeps whole seconds makes every row's offset a little different.
fn without_lost_fraction(offset: i128) -> i128 {
    let minutes = (offset + MINUTE / 2).div_euclid(MINUTE) * MINUTE;
    if minutes != 0 && (offset - minutes).abs() < SECOND {
        minutes
    } else {
        offset
    }
}

/// Whether a zone's clock makes the one time of the other.
pub(in crate::diagnose) fn is_zoned(
    (source, target): (Timestamp, Timestamp),
    is_target: bool,
    zone: Tz,
) -> bool {
    let (instant, clock) = if is_target {
        (source, target)
    } else {
        (target, source)
    };
    (instant.shown_in(zone).as_nanos() - clock.as_nanos()).abs() < SECOND
}

/// The zone that explains all but a few of each of two groups of times, and whether the target shows its clock.
pub(in crate::diagnose) fn zone_of(
    groups: &[Vec<(Timestamp, Timestamp)>; 2],
) -> Option<(bool, Tz)> {
    let zones = WELL_KNOWN.into_iter().chain(TZ_VARIANTS);
    let mut choices = zones.flat_map(|zone| [(true, zone), (false, zone)]);
    choices.find(|&(is_target, zone)| {
        groups.iter().all(|times| {
            let mut misfits = times.iter().filter(|it| !is_zoned(**it, is_target, zone));
            misfits.nth(times.len() / 50).is_none()
        })
    })
}
