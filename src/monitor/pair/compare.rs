//! What a run reads: from the wait for a slot to its observation.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use chrono::Utc;

use super::observe::{Leftovers, diff_for_run, observe, within_timeout};
use super::state::Observation;
use super::status::{Activity, Status};
use super::{PairMonitor, listing};
use crate::config::{Role, RunKind};
use crate::diff::{Diff, Plan, Progress};
use crate::model::{Error, Outcome, Report, Result, lock};
use crate::monitor::daemon::fleet::Fleet;
use crate::monitor::daemon::slots::Slot;
use crate::monitor::follow::{Mode, Reads, Turn};
use crate::monitor::ledger::Sightings;
use crate::monitor::schedule::unfinished::Unfinished;
use crate::monitor::{Time, after};

/// A run that ends sooner stores no bookmark.
const SAVE_BOOKMARK_AFTER: Duration = Duration::from_millis(500);

impl PairMonitor {
    /// `start` is set to when the run began, by both clocks. One that goes on from a bookmark began before that.
    pub(super) async fn compare(
        &self,
        kind: RunKind,
        start: &mut (Time, Instant),
        fleet: &Fleet,
    ) -> Result<(Observation, Leftovers)> {
        let Status { pair, state, .. } = self.status();
        let mut turn = None;
        if pair.is_followed() && kind == RunKind::Scheduled {
            let begun = within_timeout(pair.timeout, self.begin_turn(&pair, fleet)).await?;
            if begun.0.reads == Reads::Nothing {
                return Ok((self.idle(begun, start.0), Leftovers::default()));
            }
            turn = Some(begun);
        }
        let route = pair.comparison.sides().map(|side| side.connection.clone());
        let slots = fleet.slots(kind);
        let Slot {
            permit: slot,
            spare_turn: _held,
        } = slots.take(route, kind, state.is_failing(kind)).await;

        let earlier = lock(&self.unfinished).get(&kind).cloned();
        let was_cut_short = earlier.is_some();
        let earlier = earlier.filter(|it| it.can_go_on(&pair, kind, Utc::now()));
        if pair.is_followed() && kind == RunKind::Sweep {
            self.begin_sweep(&pair, fleet, earlier.is_some()).await;
        }
        *start = (
            earlier.as_ref().map_or(Utc::now(), |it| it.started),
            Instant::now(),
        );
        let working = self.working.lock().await;
        let status @ Status { pair, state, .. } = &self.status();
        let (mut sightings, watched) = working.ledger.begin_run(pair, kind, start.0);
        drop(working);
        if pair.role != Role::Comparing {
            // It may wait for a listing, which needs a slot too.
            drop(slot);
            return Ok((
                self.list_tables(status, sightings, fleet).await?,
                Leftovers::default(),
            ));
        }

        let mut diff = diff_for_run(pair, kind, &fleet.config(), watched);
        diff.purpose.expected_rate = state.figures.as_ref().map(|it| it.worst_ratio());
        diff.purpose.was_cut_short = was_cut_short;
        if !pair.is_windowed(kind) && kind != RunKind::KeySweep {
            diff.purpose.quiet_runs = Some(Arc::clone(&self.quiet_runs));
        }
        match (earlier.and_then(|it| it.place), &turn) {
            (Some((bookmark, leads)), _) => {
                tracing::info!(pair = pair.name, run = kind.as_str(), started = %start.0, "going on from a bookmark");
                diff.purpose.bookmark = Some(bookmark);
                diff.purpose.changed = sightings.resume(leads).into();
            }
            (None, Some((turn, plan))) => {
                sightings.has_given_keys = true;
                aim(&mut diff, turn, plan);
            }
            (None, None) if pair.is_windowed(kind) => {}
            (None, None) => {
                lock(&self.unfinished).insert(kind, Unfinished::new(pair, start.0));
                self.save_soon();
            }
        }
        let run = diff.start_in(slot);
        let progress = run.progress();
        let suspects = self.show_running(kind, start.0, progress.clone());
        let note_bookmark = |bookmark, leads: &_| {
            if let Some(unfinished) = lock(&self.unfinished).get_mut(&kind) {
                unfinished.advance(bookmark, leads, Utc::now());
            }
            self.save_soon();
        };
        let observed = observe(run, sightings, pair.keep_values, &suspects, note_bookmark);
        let observed = within_timeout(pair.timeout_of(kind), observed).await;
        if pair.is_followed() {
            let plan = progress.plan().filter(|_| observed.is_ok());
            self.follower.lock().await.note_run(plan.map(Arc::as_ref));
        }
        let (mut observation, mut leftovers) = observed?;
        observation.turn = turn.map(|(turn, _)| turn);
        // Causes are weighed against the table, and not against the keys that happened to change.
        if let Some(evidence) = leftovers
            .evidence
            .as_mut()
            .filter(|_| diff.purpose.skips_search)
            && let Some(table) = state.figures.as_ref().and_then(|it| it.full.as_ref())
        {
            let rows = &mut evidence.rows;
            (rows.source, rows.target) = (table.source_rows, table.target_rows);
            rows.unchanged = table
                .total()
                .saturating_sub(rows.different() + rows.in_flight);
        }
        Ok((observation, leftovers))
    }

    fn save_soon(&self) {
        let mut status = lock(&self.status);
        status.next_review = (status.next_review).min(after(Utc::now(), SAVE_BOOKMARK_AFTER));
    }

    /// Returns where the run counts its suspects.
    fn show_running(&self, kind: RunKind, started: Time, progress: Progress) -> Arc<AtomicU64> {
        let suspects = Arc::<AtomicU64>::default();
        let activity = Activity::Running {
            started,
            progress,
            suspects: Arc::clone(&suspects),
        };
        lock(&self.status).active.insert(kind, activity);
        suspects
    }

    /// A turn that has nothing to read, or whose sweep has read it all.
    fn idle(&self, (turn, plan): (Turn, Arc<Plan>), started: Time) -> Observation {
        self.show_running(RunKind::Scheduled, started, Progress::default());
        let inspection = plan.inspection();
        Observation {
            sightings: Sightings::new(RunKind::Scheduled, started, 0),
            report: Report {
                format: 1,
                outcome: Outcome::Equal,
                key: inspection.key,
                notes: [inspection.notes, inspection.warnings].concat(),
                ..Report::default()
            },
            whole_row_key: inspection.whole_row_key,
            tables: None,
            turn: Some(turn),
        }
    }

    /// The run of a pair that compares no rows.
    async fn list_tables(
        &self,
        status: &Status,
        sightings: Sightings,
        fleet: &Fleet,
    ) -> Result<Observation> {
        let (Status { pair, state, .. }, started) = (status, sightings.started);
        self.show_running(sightings.kind, started, Progress::default());
        let (report, tables) = match &pair.role {
            Role::Listing(database) => {
                let (config, known) = (fleet.config(), state.tables.as_deref().unwrap_or_default());
                within_timeout(
                    pair.timeout,
                    listing::list(database, &config, known, started),
                )
                .await?
            }
            Role::Unclear(doubt) => return Err(Error::invalid(doubt)),
            _ => (
                listing::of_missing_table(status, fleet, started).await,
                None,
            ),
        };
        Ok(Observation {
            sightings,
            report,
            whole_row_key: state.whole_row_key,
            tables,
            turn: None,
        })
    }
}

fn aim(diff: &mut Diff, turn: &Turn, plan: &Arc<Plan>) {
    diff.purpose.changed = Arc::clone(&turn.keys);
    if turn.reads == Reads::Keys {
        (diff.purpose.skips_search, diff.options.max_age) = (true, None);
        // A feed tells of DDL. Files stand still once they are opened, so they are planned anew.
        let has_logs = plan.readers.iter().all(|it| it.scan.table.opened.is_none());
        diff.purpose.known_plan =
            (turn.mode == Mode::BothSides && has_logs).then(|| Arc::clone(plan));
    }
}
