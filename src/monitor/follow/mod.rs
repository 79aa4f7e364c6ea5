//! What a followed pair has yet to look at. No I/O: `pair/turn.rs` brings the news and does the reading.
//!
//! A key stays here until a turn sees it equal, or the ledger has confirmed it. What no key can say is a doubt, and
//! only a sweep that begins later settles that.

mod doubt;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::ledger::Ledger;
use super::pair::state::PairState;
use super::{Time, after};
use crate::changes::{Cover, News, TURNS_OF_KEYS};
use crate::config::Pair;
use crate::connect::{Changes, KeySet, Lack};
use crate::model::{Key, Side, Sides};
use doubt::Doubt;

/// The rows are counted anew once their number has changed by one part in so many.
const DRIFT: u64 = 10;
const COMMIT_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Backlog {
    covers: Option<Sides<Cover>>,
    most_keys: usize,
    keys: KeySet,
    /// To be looked at again from these times on.
    later: VecDeque<(Time, KeySet)>,
    /// Those of the last turn, until it has succeeded.
    taken: Arc<[Key]>,
    doubt: Doubt,
    /// In the source, since the last sweep began.
    added_rows: i64,
    written_keys: u64,
    has_changed: bool,
}

/// How a pair is compared, given what is known of its sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    BothSides,
    /// What happens to the target alone is left to the window and the sweeps.
    SourceOnly,
    Window,
    Sweeps,
}

/// What a turn reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reads {
    Nothing,
    Keys,
    /// And the keys.
    Window,
}

#[derive(Clone)]
pub(crate) struct Turn {
    pub mode: Mode,
    pub reads: Reads,
    pub keys: Arc<[Key]>,
    pub wants_sweep: bool,
    /// Once its rows have their verdicts, every change before this time has been compared.
    pub vouches: Option<Time>,
}

/// What a turn needs to know of the tables.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tables {
    /// It is not read for less than a change, a breach or a request.
    pub is_target_billed: bool,
    /// All of the source's rows, if only some are compared.
    pub unfiltered_rows: Option<u64>,
}

/// For the pages, the metrics and the API.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Following {
    /// `None` until the feeds have been tried.
    pub covers: Option<Sides<Cover>>,
    /// Why a sweep is needed.
    pub doubt: Option<String>,
    pub is_pending: bool,
}

impl Mode {
    pub fn of(pair: &Pair, covers: &Sides<Cover>) -> Self {
        let has_window = pair.comparison.options.max_age.is_some();
        match (covers.source.lack(), covers.target.lack()) {
            (_, Some(Lack::Fault(_))) => Self::Sweeps,
            (None, None) => Self::BothSides,
            (None, Some(_)) => Self::SourceOnly,
            (Some(Lack::Inherent(_)), _) if has_window => Self::Window,
            (Some(_), _) => Self::Sweeps,
        }
    }

    /// What it means for a pair that was to be followed, as part of a sentence.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::BothSides => "each turn compares the keys that changed on either side",
            Self::SourceOnly => "a change in the target alone waits for the window or a sweep",
            Self::Window => "a change outside the window waits for a sweep",
            Self::Sweeps => "each turn falls back to a full pass",
        }
    }
}

impl Backlog {
    pub fn following(&self) -> Following {
        Following {
            covers: self.covers.clone(),
            doubt: self.doubt.reason().map(str::to_owned),
            is_pending: self.doubt.is_pending,
        }
    }

    pub fn take_in(
        &mut self,
        pair: &Pair,
        news: Vec<News>,
        (covers, most_keys): (Sides<Cover>, usize),
        now: Time,
    ) {
        self.most_keys = most_keys.saturating_mul(TURNS_OF_KEYS);
        for news in news {
            match news {
                News::Gap(why) => self.doubt.raise_over_a_gap(why),
                News::Changes(side, changes) => {
                    let again = match &covers[side] {
                        // A row that is gone from both sides may still arrive, and nothing would tell.
                        _ if covers.target.lack().is_some() => Some(pair.comparison.allowance()),
                        Cover::Log { runs_ahead: true } => Some(Duration::ZERO),
                        _ => None,
                    };
                    let due = again.map(|wait| after(now, wait.max(COMMIT_TIME)));
                    self.take_changes(side, changes, due);
                }
            }
        }
        self.covers = Some(covers);
    }

    fn take_changes(&mut self, side: Side, mut changes: Changes, again: Option<Time>) {
        self.has_changed |= !changes.keys.is_empty();
        if side == Side::Source {
            self.added_rows += changes.added_rows;
            self.written_keys += changes.keys.len() as u64;
        }
        if let Some(why) = changes.doubt.take() {
            self.doubt.raise(format!("in the {side}, {why}"));
        }
        let mut later = KeySet::default();
        let fits = changes.keys.take().all(|key| {
            (again.is_none() || later.insert(key.clone(), self.most_keys))
                && self.keys.insert(key, self.most_keys)
        });
        (self.later).extend(again.filter(|_| !later.is_empty()).map(|due| (due, later)));
        if !fits {
            self.overflow();
        }
    }

    fn keep(&mut self, keys: impl IntoIterator<Item = Key>) {
        if !(keys.into_iter()).all(|key| self.keys.insert(key, self.most_keys)) {
            self.overflow();
        }
    }

    fn overflow(&mut self) {
        self.drop_keys();
        self.doubt.raise(Changes::TOO_MANY.to_owned());
    }

    fn drop_keys(&mut self) {
        (self.keys, self.later) = Default::default();
    }

    /// `through` is how far the feeds have been heard.
    pub fn begin_turn(
        &mut self,
        (pair, state, ledger): (&Pair, &PairState, &Ledger),
        tables: Tables,
        [through, now]: [Time; 2],
    ) -> Turn {
        let unfinished = std::mem::take(&mut self.taken);
        self.keep(unfinished.iter().cloned());
        while let Some((_, mut keys)) = self.later.pop_front_if(|(due, _)| *due <= now) {
            self.keep(keys.take());
        }
        let mode = (self.covers.as_ref()).map_or(Mode::Sweeps, |it| Mode::of(pair, it));
        if mode == Mode::Sweeps {
            self.drop_keys();
        }
        self.taken = self.keys.take().collect();

        // Nothing tells of a repair in a target without a feed.
        let seeks_repairs =
            mode != Mode::BothSides && (!tables.is_target_billed || state.breached_since.is_some());
        let has_work = !self.taken.is_empty()
            || ledger
                .entries()
                .any(|(_, it)| seeks_repairs || !it.is_open());
        let has_window = pair.comparison.options.max_age.is_some();
        let reads = match mode {
            Mode::Sweeps => Reads::Nothing,
            Mode::Window => Reads::Window,
            Mode::SourceOnly if has_window && (has_work || !tables.is_target_billed) => {
                Reads::Window
            }
            _ if has_work => Reads::Keys,
            _ => Reads::Nothing,
        };
        // Beyond its cap the ledger does not know which keys it has counted, so only a sweep can count them again.
        let is_beyond_the_cap = ledger.untracked().counts_any();
        let is_sure =
            mode == Mode::BothSides && self.doubt.reason().is_none() && !is_beyond_the_cap;
        Turn {
            mode,
            reads,
            keys: Arc::clone(&self.taken),
            wants_sweep: self.doubt.awaits_a_sweep()
                || is_beyond_the_cap && self.has_changed
                || self.has_drifted((pair, state, ledger), tables),
            vouches: is_sure.then_some(through),
        }
    }

    /// Whether the last sweep's count no longer serves for the ratio, or for `min_rows`.
    fn has_drifted(
        &self,
        (pair, state, ledger): (&Pair, &PairState, &Ledger),
        tables: Tables,
    ) -> bool {
        let Some(counted) = state.figures.as_ref().and_then(|it| it.full.as_ref()) else {
            return false;
        };
        let (then, least) = (counted.source_rows, pair.slo.min_rows);
        // Any write may move a row across a filter.
        let drifts = match tables.unfiltered_rows {
            Some(_) => [1, -1].map(|sign| sign * self.written_keys as i64),
            None => [self.added_rows; 2],
        };
        // A pass costs by all rows, and a ratio of zero needs no exact count.
        let is_clean = !ledger.entries().any(|(_, it)| it.is_open());
        let rows = tables.unfiltered_rows.filter(|_| is_clean).unwrap_or(0);
        drifts.into_iter().any(|drift| {
            drift.unsigned_abs() > rows.max(then) / DRIFT
                || (then < least) != (then.saturating_add_signed(drift) < least)
        })
    }

    /// The ledger has taken in a turn, in which these keys differed.
    pub fn end_turn(&mut self, differing: Vec<Key>, ledger: &Ledger) {
        self.taken = Arc::default();
        self.doubt.end_turn();
        self.keep(differing.into_iter().filter(|key| !ledger.has_settled(key)));
    }

    /// A sweep begins at the first key.
    pub fn begin_sweep(&mut self) {
        self.doubt.begin_sweep();
        (self.added_rows, self.written_keys, self.has_changed) = Default::default();
    }

    /// The ledger lets a key go once the target shows a recent state, and a still later one may never arrive.
    pub fn end_sweep(&mut self, ledger: &Ledger) {
        self.doubt.end_sweep();
        let watched = ledger.entries().filter(|(_, it)| it.watch.wants_looks());
        self.keep(watched.filter_map(|(_, it)| it.key.clone()));
    }

    pub fn abandon_sweep(&mut self) {
        self.doubt.abandon_sweep();
    }
}
