//! How each of a pair's schedules has fared: when it is due, when it is stale, and how far its runs are decided.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::config::{Pair, Role, RunKind, STALE, digest};
use crate::monitor::ledger::Ledger;
use crate::monitor::pair::state::PairState;
use crate::monitor::{Time, after, elapsed};

const TURNS_UNTIL_STALE: usize = 3;
/// Raise it when rows are judged by other rules, so that every pair runs once after the upgrade.
const RULES_VERSION: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScheduleState {
    /// The schedule as written, and since when it has been that one.
    schedule: String,
    scheduled_since: Time,
    pub last_success: Option<Success>,
    pub last_error: Option<String>,
    /// A daemon has started while this run was due, and it has not succeeded since.
    #[serde(default)]
    was_due_at_start: bool,
    /// The start of the last run whose rows all have their verdict, and the start and end of a later one.
    #[serde(default)]
    pub decided_from: Option<Time>,
    #[serde(default)]
    deciding: Option<[Time; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Success {
    pub started: Time,
    pub finished: Time,
    /// A digest of the settings that the result holds for.
    pub settings: String,
}

impl ScheduleState {
    pub fn times(&mut self) -> impl Iterator<Item = &mut Time> {
        let last = self
            .last_success
            .iter_mut()
            .flat_map(|run| [&mut run.started, &mut run.finished]);
        let decisions = self
            .deciding
            .iter_mut()
            .flatten()
            .chain(&mut self.decided_from);
        last.chain(decisions).chain([&mut self.scheduled_since])
    }
}

impl PairState {
    pub fn configure_schedules(&mut self, pair: &Pair, now: Time) {
        self.schedules
            .retain(|kind, _| pair.schedules.contains_key(kind));
        (self.unfinished)
            .retain(|kind, _| pair.schedules.contains_key(kind) && !pair.is_windowed(*kind));
        self.verified.configure(settings_digest(pair));
        self.stale_runs
            .retain(|kind| pair.schedules.contains_key(kind));
        for (&kind, schedule) in &pair.schedules {
            let stale_after = pair.slo.stale_after.filter(|_| kind == RunKind::Scheduled);
            let schedule = match pair.role {
                Role::Awaited => String::new(),
                _ => format!("{schedule} {}", stale_after.unwrap_or_default().as_secs()),
            };
            let new = ScheduleState {
                schedule: schedule.clone(),
                scheduled_since: now,
                last_success: None,
                last_error: None,
                was_due_at_start: false,
                decided_from: None,
                deciding: None,
            };
            let state = self.schedules.entry(kind).or_insert(new);
            // A faster schedule must not make the past stale, and an edit must not end a stale alert.
            if state.schedule != schedule && !self.firing.contains(STALE) {
                state.scheduled_since = now;
            }
            state.schedule = schedule;
        }
    }

    pub fn note_success(&mut self, pair: &Pair, kind: RunKind, [started, now]: [Time; 2]) {
        self.stale_runs.remove(&kind);
        if let Some(state) = self.schedules.get_mut(&kind) {
            state.last_success = Some(Success {
                started,
                finished: now,
                settings: settings_digest(pair),
            });
            (state.last_error, state.was_due_at_start) = (None, false);
        }
    }

    /// Notes which runs are due, so that the next start can tell that they have had a chance.
    pub fn note_due_runs(&mut self, pair: &Pair, now: Time) {
        for &kind in pair.schedules.keys() {
            let is_due = self.next_turn(pair, kind).is_none_or(|turn| turn <= now);
            (self.schedules.entry(kind)).and_modify(|it| it.was_due_at_start |= is_due);
        }
    }

    /// These count as tried at a start. Otherwise a run that every restart ends would get its chance for ever.
    pub fn runs_cut_short(&self) -> BTreeSet<RunKind> {
        let due = self.schedules.iter().filter(|(_, it)| it.was_due_at_start);
        due.map(|(kind, _)| *kind).collect()
    }

    pub fn note_decided_runs(&mut self, pair: &Pair, ledger: &Ledger) {
        let is_decided =
            |[_, ended]: &mut [Time; 2]| ledger.in_flight_since(pair, *ended).rows.total() == 0;
        for state in self.schedules.values_mut() {
            let mut last = state
                .last_success
                .as_ref()
                .map(|run| [run.started, run.finished]);
            let decided = last
                .take_if(is_decided)
                .or_else(|| state.deciding.take_if(is_decided));
            state.deciding = last.map(|last| state.deciding.unwrap_or(last));
            state.decided_from = decided.map(|[started, _]| started).or(state.decided_from);
        }
    }

    pub fn is_failing(&self, kind: RunKind) -> bool {
        self.schedules
            .get(&kind)
            .is_some_and(|state| state.last_error.is_some())
    }

    /// The schedules that are stale, and since when.
    pub fn overdue(&self, pair: &Pair, now: Time) -> impl Iterator<Item = (RunKind, Time)> {
        let times = self.stale_times(pair, Time::MIN_UTC);
        times.filter(move |&(_, time)| time <= now)
    }

    /// When each schedule goes stale without another success, counting from `not_before` at the earliest.
    pub fn stale_times(
        &self,
        pair: &Pair,
        not_before: Time,
    ) -> impl Iterator<Item = (RunKind, Time)> {
        let due = self.schedules.iter().filter(|_| pair.role != Role::Awaited);
        due.filter_map(move |(&kind, state)| {
            let (schedule, success) = (pair.schedules.get(&kind)?, state.last_success.as_ref());
            let from = success
                .map_or(not_before, |run| run.finished.max(not_before))
                .max(state.scheduled_since);
            let time = match pair.slo.stale_after {
                Some(stale_after) if kind == RunKind::Scheduled => after(from, stale_after),
                _ => {
                    let last_turn =
                        (0..TURNS_UNTIL_STALE).fold(from, |turn, _| schedule.turn_after(turn));
                    let took = success.map(|run| elapsed(run.started, run.finished));
                    // A run only seems longer than its timeout if the clock jumped.
                    after(
                        last_turn,
                        took.unwrap_or_default().min(pair.timeout_of(kind)),
                    )
                }
            };
            Some((kind, time))
        })
    }

    /// The turn that follows the stored result, if that result holds for today's settings.
    pub fn next_turn(&self, pair: &Pair, kind: RunKind) -> Option<Time> {
        let state = self
            .schedules
            .get(&kind)
            .filter(|state| state.last_error.is_none())?;
        let success = state
            .last_success
            .as_ref()
            .filter(|run| run.settings == settings_digest(pair))?;
        self.figures.as_ref()?;
        Some(pair.schedules.get(&kind)?.turn_after(success.started))
    }
}

pub(super) fn settings_digest(pair: &Pair) -> String {
    let settings = pair.comparison.stored_form();
    digest(&format!("{RULES_VERSION} {settings}"), 12)
}
