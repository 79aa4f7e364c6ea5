//! Runs under the faults that seeds choose.
//!
//! `ROWDRIFT_TEST_SEED` names the first seed, and `ROWDRIFT_TEST_ROUNDS` how many runs must meet a fault.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::fault::{Fault, Phase};
use super::proxy::Trap;
use super::scenario::{Blow, Scenario};
use super::server::{Kind, Server};
use super::site::{Site, assert_right};
use super::{PATIENCE, after};
use crate::model::ErrorKind;

/// A change that waits for a lock cannot be made while the connection that holds it stands still.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// After so many requests a database has answered. Until then a fault rightly ends the run at once.
const FIRST_REQUESTS: usize = 2;
/// In so many runs, each fault must have struck at each phase.
const THOROUGH: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Right,
    ErrorBeforeTheFirstAnswer,
    ErrorAfterTheTableChanged,
}

pub async fn every_answer_is_right_or_an_error(servers: &[Arc<Server>; 3]) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let first = setting("ROWDRIFT_TEST_SEED", 0);
    let rounds = setting("ROWDRIFT_TEST_ROUNDS", 12);
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    let _shown = tracing::subscriber::set_default(warnings.with_test_writer().finish());
    let mut ends = BTreeMap::<End, u64>::new();
    let mut strikes = Fault::ALL.map(|_| Phase::ALL.map(|_| 0));
    for seed in first.. {
        let met = ends.values().sum::<u64>();
        if met == rounds {
            break;
        }
        assert!(seed - first < 2 * met + 10, "the faults miss their runs");
        let (struck, end) = run(seed, servers).await;
        *ends.entry(end).or_default() += u64::from(!struck.is_empty());
        for blow in struck {
            strikes[blow.fault as usize][blow.phase as usize] += 1;
        }
    }
    println!("{rounds} runs met a fault: {ends:?}");
    println!("{:20}{:?}", "", Phase::ALL);
    for (fault, by_phase) in Fault::ALL.into_iter().zip(strikes) {
        println!("{:20}{by_phase:?}", format!("{fault:?}"));
    }
    let conflicts = (servers[Kind::Standby as usize].log())
        .matches("conflict with recovery")
        .count();
    println!("the standby logged {conflicts} recovery conflicts");
    for (fault, phase) in Fault::ALL
        .iter()
        .flat_map(|it| Phase::ALL.map(|at| (*it, at)))
    {
        let is_due = rounds >= THOROUGH && fault.can_strike_at(phase);
        let count = strikes[fault as usize][phase as usize];
        assert!(!is_due || count > 0, "no {fault:?} at {phase:?}");
    }
}

/// Returns the blows that struck before the run was over, and how it ended.
async fn run(seed: u64, servers: &[Arc<Server>; 3]) -> (Vec<Blow>, End) {
    let scenario = Scenario::of(seed);
    // A failure follows this line in the test's output.
    eprintln!("seed {seed}: {scenario:?}");
    let (sender, mut sprung) = mpsc::unbounded_channel();
    let mut sites = Vec::new();
    for (side, blow) in scenario.blows.into_iter().enumerate() {
        let site = Site::new(&servers[blow.server as usize], scenario.key, side == 1).await;
        let (sender, (done, is_done)) = (sender.clone(), oneshot::channel());
        site.proxy.set(Trap {
            is_for: after(blow.skipped, blow.phase),
            after_bytes: blow.bytes,
            spring: async move {
                sender.send((side, done)).ok();
                timeout(LONGEST_HOLD, is_done).await.ok();
                blow.fault.fate()
            }
            .boxed(),
        });
        sites.push(site);
    }
    drop(sender);

    let is_over = Cell::new(false);
    let comparing = async {
        let diff = scenario.diff(sites[0].table(), sites[1].table());
        let outcome = timeout(PATIENCE, diff.samples(300).run()).await;
        is_over.set(true);
        sites.iter().for_each(|site| site.proxy.disarm());
        outcome
    };
    let (mut struck, mut excuse) = (Vec::new(), None);
    // One at a time, since one fault may take away the server that the next needs.
    let striking = async {
        while let Some((side, done)) = sprung.recv().await {
            let (blow, account) = (scenario.blows[side], &sites[side].account);
            let reaches = |other: usize| {
                other == side
                    || blow.fault == Fault::Restart && scenario.blows[other].server == blow.server
            };
            if !blow.fault.passes() {
                excuse = Some(End::ErrorAfterTheTableChanged);
            } else if (0..2).any(|at| reaches(at) && sites[at].proxy.requests() <= FIRST_REQUESTS) {
                excuse = excuse.or(Some(End::ErrorBeforeTheFirstAnswer));
            }
            // The run may end with the first half of the harm.
            let was_running = !is_over.get();
            blow.fault.strike(account).await;
            let was_held = done.send(()).is_ok();
            if was_running && was_held || !is_over.get() {
                struck.push(blow);
            }
            blow.fault.mend(account).await;
        }
    };
    let (outcome, ()) = tokio::join!(comparing, striking);

    let end = match outcome.unwrap_or_else(|_| panic!("seed {seed} hangs")) {
        Ok(report) => {
            assert_right(&report);
            End::Right
        }
        Err(error) => {
            eprintln!("    {error}");
            let is_altered = struck.iter().any(|blow| blow.fault == Fault::AlteredColumn);
            let must_name_it = is_altered && error.kind() == ErrorKind::Query;
            assert!(!must_name_it || error.to_string().contains("\"v\" was altered"));
            assert!(
                !error.to_string().contains("\"id\" was dropped"),
                "the table was"
            );
            excuse.unwrap_or_else(|| panic!("seed {seed} did not outlast {struck:?}: {error}"))
        }
    };
    for site in sites {
        site.leave().await;
    }
    (struck, end)
}
