//! What the looks between runs make of a pair's figures and alerts.

use super::*;
use crate::config::{BREACHED, UNVERIFIED};

const LAGGING: &str = "min_age: 60s, schedule: every 1d";
const NONE: [&str; 0] = [];

impl Bench {
    fn status(&self) -> Status {
        Status {
            has_result: true,
            ..Status::new(self.pair.clone(), self.state.clone())
        }
    }

    /// Until this second, the keys change on both sides at every look, and never agree.
    fn churn(&mut self, second: i64) -> &mut Self {
        while self.ledger.wants_looks() && self.next_look < at(second) {
            let now = self.next_look;
            let version = now.timestamp_micros() + 1;
            self.look([now; 2], |id| seen(id, Some(version), Some(-version)).rows)
                .publish(now);
        }
        self
    }
}

#[test]
fn a_key_is_confirmed_after_one_allowance_without_another_run() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [deleted(1), changed(2), missing(3)]);
    assert_eq!((bench.wait(58).counts(), bench.firing()), ((0, 3), vec![]));
    assert_eq!(
        (bench.wait(64).counts(), bench.firing()),
        ((3, 0), vec![BREACHED])
    );
    assert_eq!(
        (bench.state.hard_deletes_detected, bench.state.trend[0]),
        (1, Some(0.003))
    );
    assert!((60..64).contains(&bench.figures().observed_lag.as_secs()));
    assert!(!bench.ledger.wants_looks());
}

#[test]
fn a_confirmed_key_that_stands_still_costs_no_more_looks() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [changed(1)]);
    bench.run(Scheduled, 100, [changed(1)]).restart(110);
    assert!(!bench.run(Scheduled, 120, [changed(1)]).ledger.wants_looks());
}

#[test]
fn a_slow_run_does_not_age_a_difference() {
    let mut bench = Bench::new(LAGGING);
    let slow = bench.begin(Scheduled, 10, [deleted(1)]);
    assert_eq!(bench.end(slow, 500).wait(550).counts(), (0, 1));
}

#[test]
fn rows_that_never_hold_still_are_unverified_and_a_warning_names_their_columns() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, (0..11).map(changed));
    assert_eq!(bench.churn(119).firing(), NONE);
    assert_eq!(bench.churn(125).firing(), [UNVERIFIED]);
    assert_eq!((bench.counts(), bench.figures().unverified), ((0, 0), 11));
    let alert = bench.state.firing.alerts().next().unwrap();
    assert_eq!(
        alert.summary,
        "orders cannot be verified: 11 of 1,000 rows are unverified (1.1%), more than the 1% allowed"
    );
    assert_eq!(alert.labels["severity"], "warning");
    assert!(
        alert
            .description
            .contains("Columns: amount (11)\nWays out: ")
    );
    assert_eq!(
        bench.run(Scheduled, 200, (0..10).map(changed)).firing(),
        NONE
    );
}

#[test]
fn a_confirmed_key_whose_evidence_lapses_becomes_unverified_and_not_resolved() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, (0..20).map(changed));
    bench.run(Scheduled, 100, (0..20).map(|id| seen(id, Some(3), Some(2))));
    assert_eq!(bench.churn(215).firing(), [BREACHED]);
    assert_eq!(bench.churn(230).firing(), [UNVERIFIED]);
    assert_eq!((bench.counts(), bench.figures().unverified), ((0, 0), 20));
}

#[test]
fn rows_that_cannot_be_looked_at_become_unverified_and_never_confirmed() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [changed(1)]);
    for (second, unverified) in [(119, 0), (120, 1)] {
        bench.ledger.miss_look(&bench.pair, at(second));
        assert_eq!(bench.publish(at(second)).figures().unverified, unverified);
    }
    assert_eq!(bench.counts(), (0, 0));
}

#[test]
fn deleting_a_row_that_already_differed_is_no_hard_delete_until_the_lag_has_passed() {
    let mut bench = Bench::new(LAGGING);
    bench
        .run(Scheduled, 100, [changed(1)])
        .run(Scheduled, 200, [deleted(1)]);
    assert_eq!(
        (bench.wait(255).counts(), bench.figures().hard_deletes),
        ((1, 0), 0)
    );
    assert_eq!(bench.wait(265).figures().oldest_hard_delete, Some(at(200)));
}

#[test]
fn a_pipeline_that_stays_slow_alerts_once_although_each_row_arrives_in_the_end() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [missing(1)]);
    assert_eq!(bench.run(Scheduled, 300, [missing(2)]).counts(), (0, 1));
    assert_eq!(bench.firing(), [BREACHED]);
    assert_eq!(bench.run(Scheduled, 600, [missing(3)]).firing(), [BREACHED]);
    bench.tables.clear();
    assert_eq!(bench.wait(605).firing(), NONE);
}

#[test]
fn rows_in_flight_hold_a_breach_or_a_first_result_only_if_they_could_breach() {
    let mut bench = Bench::new(&format!("{LAGGING}, slo: {{max_difference: 1%}}"));
    bench.run(Scheduled, 0, (0..11).map(missing));
    assert_eq!(bench.state.in_doubt_since, Some(at(0)));
    assert_eq!(bench.wait(70).firing(), [BREACHED]);
    assert_eq!(
        bench.run(Scheduled, 100, (20..30).map(missing)).firing(),
        NONE
    );
    assert_eq!(bench.state.in_doubt_since, None);
}

#[test]
fn a_reload_does_not_make_a_few_old_differences_a_breach() {
    let rows = RowCounts {
        in_flight: 995,
        changed: 5,
        ..RowCounts::default()
    };
    let mut different = Differences::default();
    different.add(Kind::Changed, rows.into(), &[]);
    assert_eq!(Scope::new(rows, different).ratio(), 0.005);
}

#[test]
fn a_hop_is_named_first_only_once_the_one_before_has_a_verdict_from_after_the_breach() {
    let (mut earlier, mut later) = (Bench::new(LAGGING), Bench::new("schedule: every 1d"));
    later.run(Scheduled, 100, [changed(1)]);
    let first =
        |earlier: &Bench| Upstream::of_first_breach(&[&earlier.status(), &later.status()], at(300));
    let unknown = Some((1, Upstream::Unknown("orders".into())));
    assert_eq!(
        first(earlier.run(Scheduled, 50, [])),
        unknown,
        "an older run"
    );
    assert_eq!(
        first(earlier.run(Scheduled, 110, [missing(1)])),
        unknown,
        "a row in flight"
    );
    assert_eq!(
        first(earlier.run(Scheduled, 120, [missing(1), missing(2)])),
        unknown
    );
    earlier.tables.remove(&1);
    assert_eq!(first(earlier.wait(130)), Some((1, Upstream::Clear)));
    assert_eq!(first(earlier.wait(190)), Some((0, Upstream::Clear)));
}

#[test]
fn an_alert_waits_a_little_for_earlier_hops_and_then_says_that_they_are_unknown() {
    let mut bench = Bench::new("");
    Arc::make_mut(&mut bench.pair).pipeline = Some("flow".into());
    bench.upstream = Upstream::Unknown("flow.a.b".into());
    assert_eq!(
        bench.run(Scheduled, 0, [changed(1)]).review(9).firing(),
        NONE
    );
    let alert = bench.review(10).state.firing.alerts().next().unwrap();
    assert!(
        alert
            .description
            .contains("go wrong here or earlier; flow.a.b has no verdict")
    );
}

#[test]
fn a_hop_whose_window_does_not_hold_the_rows_is_not_cleared() {
    let windowed = |age| format!("update_column: at, max_age: {age}, schedule: every 1d");
    for (earlier, later, is_clear) in [
        (windowed("1d"), windowed("1d"), true),
        (windowed("1h"), windowed("1d"), false),
        (windowed("1h"), "schedule: every 1d".to_owned(), false),
    ] {
        let [mut earlier, mut later] = [earlier, later].map(|settings| Bench::new(&settings));
        later.run(Scheduled, 100, [changed(1)]);
        let hops = [earlier.run(Scheduled, 110, []).status(), later.status()];
        let first = Upstream::of_first_breach(&hops.each_ref(), at(120));
        assert_eq!(first == Some((1, Upstream::Clear)), is_clear);
    }
}

#[test]
fn a_quiet_key_that_a_restart_made_overdue_is_still_watched_until_it_is_confirmed() {
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [missing(1)]).wait(30).restart(200);
    assert_eq!(bench.wait(230).figures().unverified, 1);
    assert_eq!(
        (bench.wait(265).counts(), bench.firing()),
        ((1, 0), vec![BREACHED])
    );
}

#[test]
fn more_duplicates_under_a_confirmed_key_get_their_allowance() {
    let copies = |count| Seen {
        rows: Sides::new(vec![missing(1).rows.source.concat(); count], Vec::new()),
        ..missing(1)
    };
    let mut bench = Bench::new(LAGGING);
    bench.run(Scheduled, 0, [copies(1)]);
    assert_eq!(bench.run(Scheduled, 100, [copies(50)]).counts(), (1, 0));
    assert_eq!(bench.run(Scheduled, 160, [copies(70)]).counts(), (50, 0));
}

#[test]
fn versions_of_keyless_rows_that_never_reach_the_target_are_unverified_until_later_ones_do() {
    let mut bench = Bench::new(LAGGING);
    bench.state.whole_row_key = true;
    for second in [0, 30, 200] {
        bench.run(Scheduled, second, (second..second + 20).map(missing));
        bench.tables.clear();
    }
    assert_eq!(
        (bench.figures().unverified, bench.firing()),
        (20, vec![UNVERIFIED])
    );
    assert_eq!(
        (bench.wait(270).figures().unverified, bench.firing()),
        (20, vec![UNVERIFIED])
    );

    // These arrive after the source has moved on.
    bench.run(Scheduled, 300, (300..320).map(missing));
    bench.tables = (300..320).map(|id| (id, deleted(id))).collect();
    assert_eq!(
        (bench.wait(305).figures().unverified, bench.firing()),
        (0, vec![])
    );
}
