//! When a pair's turns come.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};

use super::text;

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    text: String,
    rule: Recurrence,
}

#[derive(Clone, Debug)]
enum Recurrence {
    /// Counted from the previous turn, so pairs that started apart stay apart.
    Every(Duration),
    Cron(Box<Cron>, Tz),
}

impl Schedule {
    /// Takes five or six cron fields, a name such as `@hourly`, or `every 30s`.
    pub fn parse(text: &str, timezone: Tz) -> Result<Self, String> {
        let text = text.trim();
        let rule = match text.trim_start_matches('@').split_once(' ') {
            Some((word, period)) if word.eq_ignore_ascii_case("every") => {
                match text::duration(period.trim())? {
                    period if period.is_zero() || period.subsec_nanos() != 0 => {
                        return Err("a schedule counts in whole seconds, from `every 1s`".into());
                    }
                    period => Recurrence::Every(period),
                }
            }
            _ => Recurrence::Cron(Box::new(parse_cron(text)?), timezone),
        };
        let schedule = Self {
            text: text.to_owned(),
            rule,
        };
        if schedule.turn_after(DateTime::UNIX_EPOCH) == DateTime::<Utc>::MAX_UTC {
            return Err(format!("`{text}` names a date that never comes"));
        }
        Ok(schedule)
    }

    /// Refuses an interval, which names no time of day.
    pub fn by_the_clock(text: &str, timezone: Tz) -> Result<Self, String> {
        let schedule = Some(Self::parse(text, timezone)?).filter(|it| it.timezone().is_some());
        schedule.ok_or_else(|| {
            format!("`{text}` does not say when to start; write cron fields, such as `0 2 * * 0`")
        })
    }

    /// The turn that follows one taken at `time`.
    pub fn turn_after(&self, time: DateTime<Utc>) -> DateTime<Utc> {
        let time = time.trunc_subsecs(0);
        let turn = match &self.rule {
            Recurrence::Every(period) => TimeDelta::from_std(*period)
                .ok()
                .and_then(|period| time.checked_add_signed(period)),
            Recurrence::Cron(cron, zone) => cron
                .find_next_occurrence(&time.with_timezone(zone), false)
                .ok()
                .map(|turn| turn.to_utc()),
        };
        turn.unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    /// An interval has its turns wherever they were begun.
    pub fn has_turn_at(&self, time: DateTime<Utc>) -> bool {
        matches!(self.rule, Recurrence::Every(_))
            || self.turn_after(time - TimeDelta::seconds(1)) == time
    }

    /// The time between the next two turns.
    pub fn period(&self, now: DateTime<Utc>) -> Duration {
        let turn = self.turn_after(now);
        (self.turn_after(turn) - turn).to_std().unwrap_or_default()
    }

    fn timezone(&self) -> Option<Tz> {
        match self.rule {
            Recurrence::Every(_) => None,
            Recurrence::Cron(_, zone) => Some(zone),
        }
    }
}

fn parse_cron(text: &str) -> Result<Cron, String> {
    if !text.starts_with('@') && !matches!(text.split_whitespace().count(), 5 | 6) {
        return Err(format!(
            "`{text}` is not a schedule; write 5 or 6 cron fields, `@hourly` or `every 5m`"
        ));
    }
    CronParser::builder()
        .seconds(Seconds::Optional)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        // As in Vixie cron, `30 2,14 * * *` runs once when the clocks skip or repeat 02:30.
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build()
        .parse(text)
        .map_err(|error| format!("`{text}` is not a valid cron schedule: {error}"))
}

impl PartialEq for Schedule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.timezone() == other.timezone()
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.timezone() {
            None | Some(Tz::UTC) => formatter.write_str(&self.text),
            Some(zone) => write!(formatter, "{} ({zone})", self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next three turns in Amsterdam, as UTC.
    fn turns(schedule: &str, from: &str) -> String {
        let schedule = Schedule::parse(schedule, Tz::Europe__Amsterdam).unwrap();
        let turns =
            std::iter::successors(from.parse().ok(), |&time| Some(schedule.turn_after(time)));
        turns
            .skip(1)
            .take(3)
            .map(|turn| turn.format("%d %H:%M:%S").to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn a_daily_run_keeps_its_local_hour_when_the_clocks_change() {
        assert_eq!(
            turns("0 9 * * *", "2026-03-28T00:00:00Z"),
            "28 08:00:00, 29 07:00:00, 30 07:00:00"
        );
    }

    #[test]
    fn a_time_that_the_clocks_skip_runs_right_after_the_gap() {
        assert_eq!(
            turns("30 2 * * *", "2026-03-28T00:00:00Z"),
            "28 01:30:00, 29 01:00:00, 30 00:30:00"
        );
        assert_eq!(
            turns("30 2,14 * * *", "2026-03-29T00:00:00Z"),
            "29 01:00:00, 29 12:30:00, 30 00:30:00"
        );
    }

    #[test]
    fn a_time_that_the_clocks_repeat_runs_once() {
        assert_eq!(
            turns("30 2 * * *", "2026-10-24T00:00:00Z"),
            "24 00:30:00, 25 00:30:00, 26 01:30:00"
        );
    }

    #[test]
    fn a_frequent_schedule_keeps_its_pace_through_the_repeated_hour() {
        assert_eq!(
            turns("*/30 * * * *", "2026-10-25T00:10:00Z"),
            "25 00:30:00, 25 01:00:00, 25 01:30:00"
        );
    }

    #[test]
    fn either_the_day_of_the_month_or_the_day_of_the_week_is_enough() {
        assert_eq!(
            turns("0 12 1 * FRI", "2026-11-26T00:00:00Z"),
            "27 11:00:00, 01 11:00:00, 04 11:00:00"
        );
    }

    #[test]
    fn seconds_names_and_intervals_are_schedules_too() {
        let from = "2026-01-05T10:00:07.5Z";
        assert_eq!(
            turns("*/20 * * * * *", from),
            "05 10:00:20, 05 10:00:40, 05 10:01:00"
        );
        assert_eq!(
            turns("@hourly", from),
            "05 11:00:00, 05 12:00:00, 05 13:00:00"
        );
        assert_eq!(
            turns("every 90s", from),
            "05 10:01:37, 05 10:03:07, 05 10:04:37"
        );
    }

    #[test]
    fn a_start_up_run_between_two_cron_times_is_not_one_of_the_turns() {
        let minutely = Schedule::parse("* * * * *", Tz::UTC).unwrap();
        let has_turn_at = |time: &str| minutely.has_turn_at(time.parse().unwrap());
        assert!(has_turn_at("2026-01-05T10:00:00Z"));
        assert!(!has_turn_at("2026-01-05T10:00:00.1Z") && !has_turn_at("2026-01-05T10:00:55Z"));
    }

    #[test]
    fn a_schedule_that_would_never_run_is_refused() {
        for text in [
            "0 0 30 2 *",
            "every 0s",
            "5m",
            "61 * * * *",
            "@reboot",
            "every",
            "",
        ] {
            assert!(Schedule::parse(text, Tz::UTC).is_err(), "{text}");
        }
    }
}
