//! All that is remembered of a pair besides its ledger, and how runs, time and reloads change it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::decisions::Decision;
use crate::alert::Firing;
use crate::config::{Pair, Role, RunKind};
use crate::discover::KnownTable;
use crate::model::{Report, Result};
use crate::monitor::follow::{Following, Mode, Reads, Turn};
use crate::monitor::ledger::{Ledger, Sightings, Untracked};
use crate::monitor::schedule::state::ScheduleState;
use crate::monitor::schedule::unfinished::Unfinished;
use crate::monitor::schedule::verified::Verified;
use crate::monitor::slo::budget::Budget;
use crate::monitor::slo::figures::{Differences, Figures, Scope};
use crate::monitor::slo::past::OpenBreach;
use crate::monitor::slo::rebuilding::Rebuilding;
use crate::monitor::{Breach, Time, breaches, unverified};

pub(crate) const TREND_LENGTH: usize = 24;

/// Stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PairState {
    /// A digest of the tables and key that the ledger belongs to.
    identity: String,
    /// The key that the engine used, which it may have found by itself.
    pub key: Vec<String>,
    pub whole_row_key: bool,
    pub(super) keeps_values: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) mask: Vec<String>,
    pub schedules: BTreeMap<RunKind, ScheduleState>,
    /// `None` until a run has succeeded.
    pub figures: Option<Figures>,
    /// The worst ratio after each of the last runs, oldest first; `None` for one that failed.
    pub trend: VecDeque<Option<f32>>,
    /// A copy of the ledger's.
    pub untracked: Untracked,
    pub hard_deletes_detected: u64,
    pub breached_since: Option<Time>,
    /// Set while a breach outlives the ledger that showed it.
    pub rebuilding: Option<Rebuilding>,
    /// The figures have been clean since then, for the first time or after a breach, but rows that were
    /// in flight at that time could still breach. Without this wait, a slow pipeline would alert at every run.
    pub in_doubt_since: Option<Time>,
    pub unverified_since: Option<Time>,
    /// The schedules that a stale alert waits for. Only a success takes one out.
    pub stale_runs: BTreeSet<RunKind>,
    pub budget: Budget,
    pub(super) charged_until: Option<Time>,
    pub firing: Firing,
    pub breach: Option<OpenBreach>,
    /// The silences and acceptances that have not ended, oldest first.
    pub decisions: Vec<Decision>,
    pub is_silenced: bool,
    /// The runs that alerts wait for after a silence, each with the time at which that ended.
    pub(super) awaited_runs: BTreeMap<RunKind, Time>,
    /// What a [`Role::Listing`] has found; `None` until it has succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tables: Option<Vec<KnownTable>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unfinished: BTreeMap<RunKind, Unfinished>,
    pub verified: Verified,
    /// No feed outlasts a restart.
    #[serde(skip)]
    pub following: Option<Following>,
}

/// A run that ended in a report.
pub(crate) struct Observation {
    pub sightings: Sightings,
    pub report: Report,
    pub whole_row_key: bool,
    pub tables: Option<Vec<KnownTable>>,
    /// Set for a followed pair's scheduled run.
    pub turn: Option<Turn>,
}

impl PairState {
    /// Fits the state to a pair's settings. Returns whether its ledger must start afresh.
    pub fn configure(&mut self, pair: &Pair, identity: String, now: Time) -> bool {
        let afresh = self.identity != identity;
        if afresh {
            self.identity = identity;
            self.forget_results();
            self.rebuild();
        }
        self.drop_what_no_run_will_refresh(pair);
        match (
            &pair.role,
            self.figures.as_mut().filter(|it| it.absent_table),
        ) {
            // The breach stands until the table that has come has been compared.
            (Role::Comparing, Some(figures)) => {
                figures.absent_table = false;
                self.rebuild();
            }
            (Role::Awaited | Role::Missing, None) => {
                self.outdate_results();
                (self.schedules.values_mut()).for_each(|it| it.last_error = None);
            }
            _ => {}
        }
        self.configure_schedules(pair, now);
        afresh
    }

    fn drop_what_no_run_will_refresh(&mut self, pair: &Pair) {
        let Some(figures) = &mut self.figures else {
            return;
        };
        // The window's figures leave out what has aged, for as long as there are full ones.
        if pair.comparison.options.max_age.is_none()
            || (!pair.has_sweeps() && figures.full.take().is_some())
        {
            figures.window = None;
        }
        self.figures
            .take_if(|figures| figures.scopes().next().is_none() && !figures.absent_table);
    }

    fn forget_results(&mut self) {
        self.key.clear();
        self.trend.clear();
        self.verified.forget();
        self.figures = None;
    }

    /// The ledger is not to be believed until every schedule has run again.
    pub fn rebuild(&mut self) {
        let has_lost_its_alert = self.has_lost_its_alert();
        self.rebuilding = (self.breached_since).map(|_| Rebuilding::new(has_lost_its_alert));
        self.outdate_results();
    }

    /// Makes every run due.
    fn outdate_results(&mut self) {
        let runs = self
            .schedules
            .values_mut()
            .flat_map(|it| &mut it.last_success);
        runs.for_each(|run| run.settings.clear());
        self.unfinished.clear();
        self.verified.forget();
    }

    pub(super) fn has_lost_its_alert(&self) -> bool {
        (self.rebuilding.as_ref()).is_some_and(|it| it.has_lost_its_alert)
    }

    /// In place of one that is damaged, for a pair whose last run left it breached.
    pub fn breached_and_lost(since: Time) -> Self {
        Self {
            breached_since: Some(since),
            rebuilding: Some(Rebuilding::new(true)),
            ..Self::default()
        }
    }

    /// Whether this run has keys without a verdict that a restart loses.
    pub fn has_unstored_keys(&self, kind: RunKind) -> bool {
        let is_in_flight = self.figures.as_ref().is_some_and(|it| it.in_flight > 0);
        self.untracked.unjudged.contains_key(&kind)
            || kind == RunKind::Scheduled
                && is_in_flight
                && self.whole_row_key
                && !self.keeps_values
    }

    /// Starts afresh if the table's key is no longer the one that the ledger was kept by.
    pub fn adopt_key(&mut self, key: &[String], ledger: &mut Ledger) -> bool {
        let changed = !self.key.is_empty() && self.key != key;
        if changed {
            self.forget_results();
            self.rebuilding = self.breached_since.map(|_| Rebuilding::default());
            *ledger = Ledger::default();
        }
        self.key = key.to_vec();
        changed
    }

    /// [`PairState::follow`] must come next.
    pub fn record_success(
        &mut self,
        pair: &Pair,
        ledger: &mut Ledger,
        seen: Observation,
        now: Time,
    ) -> Result<()> {
        let (kind, started) = (seen.sightings.kind, seen.sightings.started);
        // Books the time up to now while the pair may still be stale.
        self.judge(pair, now);
        match pair.role {
            Role::Missing => self.figures.get_or_insert_default().absent_table = true,
            _ => self.record_rows(pair, ledger, seen, now)?,
        }
        self.note_success(pair, kind, [started, now]);
        self.note_run_after_silence(kind, started);
        self.budget.note_run(now);
        Ok(())
    }

    fn record_rows(
        &mut self,
        pair: &Pair,
        ledger: &mut Ledger,
        seen: Observation,
        now: Time,
    ) -> Result<()> {
        let Observation {
            sightings,
            report,
            whole_row_key,
            tables,
            turn,
        } = seen;
        let (kind, started) = (sightings.kind, sightings.started);
        self.tables = tables;
        (self.whole_row_key, ledger.whole_row_key) = (whole_row_key, whole_row_key);
        ledger.merge(sightings, pair, now)?;
        let is_whole = !pair.is_windowed(kind) && kind != RunKind::KeySweep;
        let vouches = turn
            .as_ref()
            .map_or(is_whole.then_some(started), |it| it.vouches);
        if let Some(time) = vouches {
            self.verified.note_run(pair, ledger, time, now);
        }
        // A few keys are no measure of the table, so its counts stay the last sweep's.
        if let Some(turn) = turn.filter(|it| it.reads != Reads::Window) {
            if let Some(figures) = self.figures.as_mut().filter(|it| it.full.is_some()) {
                figures.window.take_if(|_| turn.mode != Mode::SourceOnly);
                self.extend_trend(Some(0.0));
            }
            return Ok(());
        }
        if self.figures.is_none() {
            self.in_doubt_since = Some(now);
        }
        let figures = self.figures.get_or_insert_default();
        let scope = Some(Scope::new(report.rows, Differences::default()));
        match pair.is_windowed(kind) {
            true => figures.window = scope,
            false => figures.full = scope,
        }
        let reads_columns = |kind: RunKind| kind != RunKind::KeySweep;
        let others = self
            .schedules
            .iter()
            .filter(|(other, _)| **other != kind && reads_columns(**other));
        let is_outdated = others
            .flat_map(|(_, schedule)| &schedule.last_success)
            .any(|run| started < run.started && run.started <= now);
        if reads_columns(kind) && !is_outdated {
            figures.absent_columns = report.absent_columns;
            figures.retyped_columns = report.retyped_columns;
        }
        self.rebuilding.take_if(|it| it.is_done(pair, kind));
        self.extend_trend(Some(0.0));
        Ok(())
    }

    /// Takes in what runs and looks have made of the ledger since it was last saved.
    pub fn follow(&mut self, pair: &Pair, ledger: &mut Ledger, now: Time) {
        self.follow_acceptances(ledger, now);
        self.note_decided_runs(pair, ledger);
        self.verified.follow(pair, ledger);
        if let Some(time) = (self.schedules.get(&RunKind::Scheduled)).and_then(|it| it.decided_from)
        {
            ledger.forget_vanished_before(time);
        }
        self.untracked = ledger.untracked().clone();
        self.hard_deletes_detected += ledger.news.hard_deletes;
        let Some(figures) = &mut self.figures else {
            return;
        };
        figures.follow(pair, ledger, &self.key, now);
        if let Some(Some(ratio)) = self.trend.back_mut() {
            *ratio = figures.worst_ratio() as f32;
        }
        let is_clean = breaches(pair, figures).is_empty();
        if !is_clean {
            // Only now, so that one lost row does not hide the lag of all the others for good.
            let lags = ledger
                .entries()
                .filter(|(_, it)| it.counts() || !it.is_open())
                .map(|(_, entry)| entry.lag());
            figures.observed_lag = lags.fold(figures.observed_lag, Duration::max);
        }
        let could_breach = |since: &Time| {
            let wrong = ledger.in_flight_since(pair, *since);
            is_clean
                && self.rebuilding.is_none()
                && !breaches(pair, &figures.assuming(&wrong)).is_empty()
        };
        let since = self.in_doubt_since.or(self.breached_since.map(|_| now));
        self.in_doubt_since = since.filter(could_breach);
    }

    /// A failed run changes no figure.
    pub fn record_failure(&mut self, kind: RunKind, error: &str, now: Time) {
        if let Some(schedule) = self.schedules.get_mut(&kind) {
            schedule.last_error = Some(error.to_owned());
        }
        self.extend_trend(None);
        self.budget.note_run(now);
    }

    fn extend_trend(&mut self, ratio: Option<f32>) {
        let excess = (self.trend.len() + 1).saturating_sub(TREND_LENGTH);
        self.trend.drain(..excess);
        self.trend.push_back(ratio);
    }

    /// Whether a verdict within the SLO waits for rows in flight, or for a followed pair's sweep.
    pub fn is_pending(&self) -> bool {
        self.in_doubt_since.is_some() || self.following.as_ref().is_some_and(|it| it.is_pending)
    }

    /// Empty while there is no result.
    pub fn breaches(&self, pair: &Pair) -> Vec<Breach> {
        Vec::from_iter(self.figures.iter().flat_map(|it| breaches(pair, it)))
    }

    /// Whether differences were counted that the ledger had no room for.
    pub fn has_untracked(&self) -> bool {
        self.untracked.at_least().rows.total() > 0
    }

    /// After the clock was set back, alerts would otherwise wait until it has caught up.
    fn bring_back_to(&mut self, now: Time) {
        let moments = [
            &mut self.breached_since,
            &mut self.in_doubt_since,
            &mut self.unverified_since,
            &mut self.verified.up_to,
        ];
        let mut times = Vec::from_iter(moments.into_iter().flatten());
        times.extend(self.schedules.values_mut().flat_map(ScheduleState::times));
        for time in times.into_iter().chain(self.budget.times()) {
            *time = now.min(*time);
        }
    }

    /// Decides whether the pair is breached, and charges the budget.
    pub fn judge(&mut self, pair: &Pair, now: Time) {
        self.bring_back_to(now);
        if let Some(figures) = &self.figures {
            let stands = self.rebuilding.is_some() || self.in_doubt_since.is_some();
            self.breached_since = match breaches(pair, figures).is_empty() {
                true => self.breached_since.filter(|_| stands),
                false => self.breached_since.or(Some(now)),
            };
            self.unverified_since =
                unverified(pair, figures).and(self.unverified_since.or(Some(now)));
        }
        let stale_since = self.overdue(pair, now).map(|(_, time)| time);
        let bad_since = stale_since.chain(self.breached_since).min();
        self.charge_budget(pair, bad_since, now);
    }

    /// Stops the clocks of a pair that has left the configuration.
    pub fn retire(&mut self, now: Time) {
        self.schedules.clear();
        self.unfinished.clear();
        self.verified.forget();
        self.tables = None;
        self.trend.clear();
        self.figures = None;
        self.untracked = Untracked::default();
        self.breached_since = None;
        self.in_doubt_since = None;
        self.unverified_since = None;
        self.rebuilding = None;
        self.budget.account(None, Duration::MAX, now);
    }
}
