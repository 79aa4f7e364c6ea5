//! When a difference is known to be older than `min_age`.

use super::*;

const LAGGING: &str = "min_age: 60s";

#[test]
fn with_no_lag_allowed_a_difference_counts_at_once_unless_its_target_keeps_moving() {
    let moving = Sighting {
        standing: Standing::Moving,
        ..changed(2)
    };
    assert_eq!(
        Bench::new("")
            .run(Scheduled, 0, [changed(1), moving])
            .counts(),
        (1, 1)
    );
}

#[test]
fn an_old_write_that_never_arrived_counts_at_once() {
    let missing = Sighting {
        target_updated: None,
        ..seen(Kind::Missing, 2).updated(10, 0)
    };
    assert_eq!(
        Bench::new(LAGGING)
            .run(Scheduled, 100, [changed(1).updated(10, 5), missing])
            .counts(),
        (2, 0)
    );
}

#[test]
fn an_update_value_that_says_nothing_of_the_write_confirms_nothing() {
    let year_9999 = 253_402_300_799;
    let sightings = [
        changed(1).updated(10, 10),
        changed(2).updated(5, 10),
        changed(3).updated(year_9999, 5),
    ];
    assert_eq!(
        Bench::new(LAGGING).run(Scheduled, 100, sightings).counts(),
        (0, 3)
    );
}

#[test]
fn a_delete_gets_the_same_grace_as_an_update() {
    let mut bench = Bench::new(LAGGING);
    assert_eq!(
        bench.run(Scheduled, 0, [deleted(1), deleted(2)]).counts(),
        (0, 2)
    );
    assert_eq!(bench.run(Scheduled, 59, [deleted(1)]).counts(), (0, 1));
    assert_eq!(
        bench.restart(59).run(Scheduled, 60, [deleted(1)]).counts(),
        (1, 0)
    );
    assert_eq!(bench.state.hard_deletes_detected, 1);
}

#[test]
fn a_slow_run_does_not_age_a_difference() {
    let mut bench = Bench::new(LAGGING);
    let slow = bench
        .run(Scheduled, 0, [deleted(1)])
        .begin(Scheduled, 10, [deleted(1)]);
    assert_eq!(bench.end(slow, 500).counts(), (0, 1));
}

#[test]
fn a_dead_pipeline_cannot_hide_behind_rows_that_stay_young() {
    let mut bench = Bench::new(LAGGING);
    for (second, counts) in [(0, (0, 1)), (30, (0, 1)), (60, (1, 0)), (90, (1, 0))] {
        assert_eq!(
            bench
                .run(Scheduled, second, [changed(1).updated(second, -1).young()])
                .counts(),
            counts
        );
    }
}

#[test]
fn a_busy_row_whose_copy_keeps_up_never_counts() {
    let mut bench = Bench::new(LAGGING);
    for second in (0..600).step_by(30) {
        // Once, both writes fall in the same second.
        let target = if second == 300 { second } else { second - 2 };
        let timed = changed(1)
            .updated(second, target)
            .young()
            .target_version(second);
        assert_eq!(
            bench
                .run(
                    Scheduled,
                    second,
                    [timed, changed(2).target_version(second)]
                )
                .counts(),
            (0, 2)
        );
    }
}

#[test]
fn a_busy_row_that_is_copied_wrongly_counts_and_stays() {
    let mut bench = Bench::new(LAGGING);
    for (second, counts) in [(0, (0, 2)), (30, (0, 2)), (60, (2, 0)), (90, (2, 0))] {
        let busy = |id| {
            changed(id)
                .updated(second, second)
                .young()
                .target_version(second)
        };
        let precise = Some(Timestamp::new(second, 123_000));
        let garbled = Sighting {
            source_updated: precise,
            target_updated: precise,
            ..busy(1)
        };
        assert_eq!(
            bench
                .run(
                    Scheduled,
                    second,
                    [garbled, busy(2).with_a_column_never_copied()]
                )
                .counts(),
            counts
        );
    }
}

#[test]
fn agreement_in_whole_seconds_counts_only_when_it_never_breaks() {
    let mut bench = Bench::new(LAGGING);
    for look in 1..=100 {
        let second = look * 60;
        let busy = |id, behind| {
            changed(id)
                .updated(second, second - behind)
                .young()
                .target_version(second)
        };
        bench.run(
            Scheduled,
            second,
            [busy(1, i64::from(look % 5 == 0)), busy(2, 0)],
        );
        assert_eq!(bench.counts().0, u64::from(look >= 30));
    }
}

#[test]
fn a_busy_row_stays_open_while_a_column_is_not_copied_or_the_source_lacks_it() {
    let mut bench = Bench::new(LAGGING);
    for (second, version) in [(0, 0), (60, 0), (70, 1), (80, 2), (90, 3)] {
        let stuck = changed(1)
            .target_version(version)
            .with_a_column_never_copied();
        bench.run(
            Scheduled,
            second,
            [stuck, deleted(2).target_version(version)],
        );
    }
    assert_eq!(bench.counts(), (2, 0));
}

#[test]
fn a_busy_row_is_in_flight_again_once_its_pipeline_is_back() {
    let mut bench = Bench::new(LAGGING);
    assert_eq!(
        bench
            .run(Scheduled, 0, [changed(1)])
            .run(Scheduled, 60, [changed(1)])
            .counts(),
        (1, 0)
    );
    assert_eq!(
        bench
            .run(Scheduled, 70, [changed(1).target_version(1)])
            .counts(),
        (1, 0),
        "one write shows nothing"
    );
    assert_eq!(
        bench
            .run(Scheduled, 80, [changed(1).target_version(2)])
            .counts(),
        (0, 1)
    );
    assert_eq!(
        bench
            .run(Scheduled, 140, [changed(1).target_version(2)])
            .counts(),
        (1, 0)
    );
}

#[test]
fn deleting_a_row_that_already_differed_is_no_hard_delete_until_the_lag_has_passed() {
    let mut bench = Bench::new(LAGGING);
    bench
        .run(Scheduled, 100, [changed(1).updated(10, 5)])
        .run(Scheduled, 200, [deleted(1)]);
    assert_eq!((bench.counts(), bench.figures().hard_deletes), ((1, 0), 0));
    assert_eq!(
        bench
            .run(Scheduled, 260, [deleted(1)])
            .figures()
            .oldest_hard_delete,
        Some(at(200))
    );
}
