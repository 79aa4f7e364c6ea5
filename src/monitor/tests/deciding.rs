//! Silences, and accepted differences.

use super::*;
use crate::config::{BREACHED, STALE};

impl Bench {
    fn decide(
        &mut self,
        kind: DecisionKind,
        second: i64,
        length: &str,
        daily: Option<&str>,
    ) -> &mut Self {
        let terms = Terms {
            by: "on-call".into(),
            reason: "known".into(),
            length: length.into(),
            schedule: daily.map(Into::into),
            until: daily.map(|_| "2d".into()),
        };
        let decision = terms.decision(kind, at(second)).unwrap();
        if kind == DecisionKind::Acceptance {
            (self.ledger.accept(
                &Choice::default(),
                &self.state.key,
                at(second),
                &decision.id,
            ))
            .unwrap();
        }
        self.state.decisions.push(decision);
        self.review(second)
    }

    fn accept(&mut self, second: i64) -> &mut Self {
        self.decide(DecisionKind::Acceptance, second, "1h", None)
    }

    /// Counted rows, and accepted ones.
    fn split(&self) -> (u64, u64) {
        (self.counts().0, self.figures().accepted)
    }

    /// The seconds of the error budget that are spent.
    fn spent(&self, second: i64) -> i64 {
        let slo = &self.pair.slo;
        let rate = self
            .state
            .budget
            .burn_rate(slo, slo.window, at(second))
            .unwrap();
        (rate * slo.objective.complement().ratio() * slo.window.as_secs_f64()).round() as i64
    }
}

fn with_notes(mut seen: Seen, source: i64, target: i64) -> Seen {
    (seen.rows.source[0][2], seen.rows.target[0][2]) = (Value::Int(source), Value::Int(target));
    seen
}

#[test]
fn an_accepted_row_counts_again_only_when_it_differs_in_another_way() {
    let mut doubled = changed(1);
    doubled.rows.target.push(doubled.rows.target[0].clone());
    for (later, counts) in [
        (changed(1), false),
        (with_notes(changed(1), 5, 5), false),
        (with_notes(changed(1), 5, 6), true),
        (seen(1, Some(1), Some(7)), true),
        (seen(1, Some(7), Some(0)), true),
        (missing(1), true),
        (deleted(1), true),
        (doubled, true),
    ] {
        for settings in ["", "min_age: 1m"] {
            let mut bench = Bench::new(settings);
            bench.run(Scheduled, 0, [changed(1)]).wait(200).accept(200);
            assert_eq!((bench.split(), bench.firing()), ((0, 1), vec![]));
            bench
                .restart(300)
                .run(Scheduled, 400, [later.clone()])
                .wait(600);
            let case = format!("{:?} {settings}", later.rows);
            assert_eq!(
                (bench.split().0 > 0, bench.split().1),
                (counts, u64::from(!counts)),
                "{case}"
            );
            assert_eq!(bench.firing().contains(&BREACHED), counts, "{case}");
        }
    }
}

#[test]
fn an_update_in_flight_to_an_accepted_row_raises_no_alarm() {
    let mut bench = Bench::new("min_age: 1m");
    bench.run(Scheduled, 0, [changed(1)]).wait(200).accept(200);
    bench
        .run(Scheduled, 300, [with_notes(changed(1), 5, 0)])
        .wait(330);
    assert_eq!((bench.counts(), bench.firing()), ((0, 1), vec![]));
    bench.tables.insert(1, with_notes(changed(1), 5, 5));
    assert_eq!(bench.wait(500).split(), (0, 1));
    let renewal = Choice {
        keys: Some(vec![vec![Some("1".into())]]),
        ..Choice::default()
    };
    (bench.ledger.accept(
        &renewal,
        &bench.state.key,
        at(500),
        &bench.state.decisions[0].id,
    ))
    .unwrap();
    assert_eq!(
        bench
            .run(Scheduled, 600, [with_notes(changed(1), 5, 5)])
            .wait(900)
            .split(),
        (0, 1)
    );
}

#[test]
fn an_acceptance_ends_with_its_time_or_with_a_repair() {
    let mut bench = Bench::new("slo: {max_hard_deletes: 0}");
    bench.run(Scheduled, 0, [changed(1), deleted(2)]).accept(10);
    assert_eq!((bench.figures().hard_deletes, bench.firing()), (0, vec![]));
    bench
        .run(Scheduled, 20, [deleted(2)])
        .run(Scheduled, 30, [changed(1), deleted(2)]);
    assert_eq!(bench.split(), (1, 1));
    assert_eq!(bench.review(3_609).split(), (1, 1));
    assert_eq!(bench.review(3_610).split(), (2, 0));
    assert_eq!(bench.state.decisions, []);
}

#[test]
fn a_row_accepted_right_after_a_restart_is_held_to_its_values_too() {
    for (later, split) in [(changed(1), (0, 1)), (seen(1, Some(1), Some(7)), (1, 0))] {
        let mut bench = Bench::new("");
        bench.run(Scheduled, 0, [changed(1)]).restart(10).accept(20);
        assert_eq!(bench.run(Scheduled, 30, [later]).wait(40).split(), split);
    }
}

#[test]
fn a_silence_spends_no_budget_and_its_alerts_wait_for_a_run_after_it() {
    let mut bench = Bench::new("");
    bench
        .run(Scheduled, 0, [changed(1)])
        .decide(DecisionKind::Silence, 100, "10m", None);
    assert!(!bench.run(Scheduled, 400, [changed(1)]).state.may_alert());
    assert_eq!(bench.restart(500).spent(500), 100);
    assert!(!bench.review(700).state.may_alert() && !bench.state.is_silenced);
    assert!(bench.run(Scheduled, 710, [changed(1)]).state.may_alert());
    assert_eq!(bench.spent(750), 150);

    bench
        .decide(DecisionKind::Silence, 800, "10s", None)
        .review(810);
    assert!(!bench.review(1_109).state.may_alert() && bench.review(1_110).state.may_alert());
}

#[test]
fn maintenance_that_passes_while_the_daemon_is_down_is_not_charged() {
    const DAY: i64 = 86_400;
    let mut configured = Bench::new("maintenance: [{schedule: '0 2 * * *', for: 1h}]");
    let mut decided = Bench::new("");
    decided.decide(DecisionKind::Silence, 0, "1h", Some("0 2 * * *"));
    for (bench, windows) in [(&mut configured, 3), (&mut decided, 2)] {
        bench.run(Scheduled, 0, [changed(1)]);
        assert_eq!(bench.state.silenced_until(&bench.pair, at(7_199)), None);
        assert_eq!(
            bench.state.silenced_until(&bench.pair, at(7_200)),
            Some(at(10_800))
        );
        assert_eq!(
            bench.restart(3 * DAY).spent(3 * DAY),
            3 * DAY - windows * 3_600
        );
    }
}

#[test]
fn a_database_that_was_down_only_for_its_maintenance_alerts_nobody() {
    let mut bench =
        Bench::new("schedule: every 1m, maintenance: [{schedule: '5 0 * * *', for: 1h}]");
    bench.run(Scheduled, 290, []).fail(350).fail(3_890);
    assert_eq!(
        (bench.firing(), bench.state.may_alert()),
        (vec![STALE], false)
    );
    assert!(!bench.review(3_900).state.may_alert());
    assert_eq!(bench.run(Scheduled, 3_901, []).firing(), [""; 0]);
    assert_eq!(bench.spent(4_000), 1);
}

#[test]
fn a_busy_row_stays_accepted_while_its_copy_keeps_up_and_no_longer() {
    for (lag, split) in [(5, (0, 1)), (1_000, (1, 0))] {
        let mut bench = Bench::new("min_age: 1m");
        bench.run(Scheduled, 0, [changed(1)]).wait(200).accept(200);
        let busy = |second: i64| with_notes(changed(1), second / 4, (second - lag).max(0) / 4);
        for second in 300..900 {
            if second % 200 == 100 {
                bench.run(Scheduled, second, [busy(second)]);
            }
            bench.tables.insert(1, busy(second));
            bench.wait(second);
            assert!(lag > 60 || bench.split().0 == 0, "at {second}");
        }
        bench
            .run(Scheduled, 900, [with_notes(changed(1), 0, lag / 60)])
            .wait(1_100);
        assert_eq!(bench.split(), split);
    }
}

#[test]
fn what_changed_after_it_was_seen_is_not_accepted_even_across_a_restart() {
    let mut bench = Bench::new("");
    bench
        .run(Scheduled, 0, [changed(1)])
        .restart(10)
        .run(Scheduled, 20, [seen(1, Some(1), Some(7))])
        .restart(30);
    let accepted = [15, 25].map(|seen| {
        bench
            .ledger
            .accept(&Choice::default(), &[], at(seen), "id")
            .is_ok()
    });
    assert_eq!(accepted, [false, true]);
}
