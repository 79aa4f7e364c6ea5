//! One key on a made-up clock. The simulation in `monitor` tries the same rules on whole histories.

use super::*;
use crate::model::{Column, ColumnType, Row, Rule, Sides, Timestamp, Value};

const ALLOWANCE: Duration = Duration::from_secs(60);

impl Equality {
    /// For rows of integers, whose last cell is the update value.
    pub(crate) fn of_numbers_and_an_update_value(width: usize) -> Self {
        let rule_for =
            |kind| Rule::exact(&Sides::from_fn(|_| Column::new("", kind, "")), kind, false);
        let mut rules = vec![rule_for(ColumnType::Integer); width - 1];
        rules.push(rule_for(ColumnType::Timestamp {
            digits: Some(6),
            zoned: true,
        }));
        Self {
            update: Some((width - 1, rules[width - 1].clone())),
            lenient: vec![width - 1],
            rules,
        }
    }
}

fn row(amount: i64, note: i64, updated_millis: Option<i64>) -> Vec<Row> {
    let instant = |millis: i64| {
        Value::Instant(Timestamp::new(
            millis / 1_000,
            (millis % 1_000) as u32 * 1_000_000,
        ))
    };
    vec![vec![
        Value::Int(amount),
        Value::Int(note),
        updated_millis.map_or(Value::Null, instant),
    ]]
}

/// The verdict, the second in which it came, and the lag in seconds. `rows` takes the millisecond, from a late start.
fn check(rows: impl Fn(i64) -> [Vec<Row>; 2]) -> (Standing, u64, u64) {
    let start = Duration::from_secs(100_000);
    let (mut watch, mut pace, mut now) = (Watch::default(), Pace::seeded(1), start);
    let width = rows(0).concat().first().map_or(3, Vec::len);
    let equality = Equality::of_numbers_and_an_update_value(width);
    watch.begin(now);
    pace.welcome(now);
    loop {
        let [source, target] = rows(now.as_millis() as i64);
        let step = pace.step(1, Sides::default(), now);
        let stirred = watch.look(&Look {
            rows: &Sides::new(source, target),
            during: [now; 2],
            step,
            equality: &equality,
            allowance: ALLOWANCE,
        });
        if !watch.wants_looks() {
            return (
                watch.standing(),
                (now - start).as_secs(),
                watch.lag(now).as_secs(),
            );
        }
        pace.note(stirred, None);
        now += pace.pause(step, [now; 2], Sides::default(), ALLOWANCE);
    }
}

#[test]
fn a_row_that_stands_still_is_confirmed_after_one_allowance() {
    for target in [
        row(0, 0, None),
        Vec::new(),
        [row(1, 0, None), row(1, 0, None)].concat(),
    ] {
        let verdict = check(|_| [row(1, 0, None), target.clone()]);
        assert!(
            matches!(verdict, (Standing::Confirmed, 60..=63, 60..=63)),
            "{verdict:?}"
        );
    }
}

#[test]
fn a_wrong_column_is_confirmed_although_the_rest_of_its_row_keeps_moving() {
    let verdict = check(|now| [row(now, 0, None), row(now, 666, None)]);
    assert!(
        matches!(verdict, (Standing::Confirmed, 90..=93, _)),
        "{verdict:?}"
    );
}

#[test]
fn a_busy_row_far_behind_is_confirmed_by_its_update_values_and_unverified_without() {
    let behind = |now: i64| now - 6 * 3_600_000;
    let verdict = check(|now| [now, behind(now)].map(|time| row(time, 0, Some(time))));
    assert!(
        matches!(verdict, (Standing::Confirmed, 60..=70, 21_600)),
        "{verdict:?}"
    );
    let verdict = check(|now| [now, behind(now)].map(|time| row(time, 0, None)));
    assert!(
        matches!(verdict, (Standing::Unverified, 120..=126, _)),
        "{verdict:?}"
    );
}

#[test]
fn a_busy_row_within_the_allowance_is_seen_right_without_ever_being_read_equal() {
    let verdict = check(|now| [now, now - 50_000].map(|time| row(time / 1_000, 0, None)));
    assert!(
        matches!(verdict, (Standing::Right, 50..=55, _)),
        "{verdict:?}"
    );
}

#[test]
fn one_version_with_two_contents_is_confirmed_unless_whole_seconds_could_explain_it() {
    let garbled = |now, updated| [row(now, 0, Some(updated)), row(-now, 0, Some(updated))];
    assert_eq!(
        check(|now| garbled(now, now * 2 + 1)).0,
        Standing::Confirmed
    );
    assert_eq!(
        check(|now| garbled(now, now / 1_000 * 1_000)).0,
        Standing::Unverified
    );
}

#[test]
fn an_old_update_value_confirms_nothing_while_the_target_is_reloaded() {
    let old = || row(1, 0, Some(1));
    let verdict = check(|now| [old(), if now < 100_055_000 { Vec::new() } else { old() }]);
    assert_eq!(verdict.0, Standing::Right);
}

#[test]
fn duplicates_that_agree_only_within_a_tolerance_match_an_earlier_state_too() {
    let mut equality = Equality::of_numbers_and_an_update_value(3);
    equality.rules[2]
        .set_tolerance(&"2s".parse().unwrap())
        .unwrap();
    let state = |amount, late| {
        equality.state(&[row(amount, 0, Some(late)), row(0, 0, Some(9_000 + late))].concat())
    };
    assert!(equality.agree(&state(1, 0), &state(1, 1_500)));
    assert!(!equality.agree(&state(1, 0), &state(1, 2_500)));
    assert!(!equality.agree(&state(1, 0), &state(2, 0)));
}

#[test]
fn a_tolerance_on_the_update_column_does_not_make_two_versions_one() {
    let mut equality = Equality::of_numbers_and_an_update_value(3);
    equality.rules[2]
        .set_tolerance(&"2s".parse().unwrap())
        .unwrap();
    equality.update = Some((2, equality.rules[2].clone()));
    let [earlier, later] = [1, 2].map(|second| Timestamp::new(second, 5_000));
    assert!(equality.is_one_version(later, later) && !equality.is_one_version(later, earlier));
}

#[test]
fn one_cell_that_stands_still_is_found_among_hundreds_that_keep_changing() {
    for stuck in [0, 298] {
        let wide = |value: i64, wrong: i64| {
            let cells = (0..299).map(|at| Value::Int(if at == stuck { wrong } else { value }));
            vec![cells.chain([Value::Null]).collect()]
        };
        for (source_period, target_period) in [(1, 1), (40, 40_000), (50_000, 50_000)] {
            let rows = |now: i64| [wide(now / source_period, 1), wide(-now / target_period, 2)];
            assert_eq!(
                check(rows).0,
                Standing::Confirmed,
                "{stuck} {target_period}"
            );
        }
    }
}
