//! One key from look to look, until it is right, confirmed or unverified.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pace::Step;
use super::reading::{Equality, Exact, hash, row_digest};
use super::versions::Versions;
use super::{Moment, Standing};
use crate::model::{Row, Sides, pair_rows};

const FEW_PARTS: usize = 16;

/// The rows under a key, the target's read before the source's.
#[derive(Clone, Copy)]
pub(crate) struct Look<'a> {
    /// A side's are of no account unless the step reads it.
    pub rows: &'a Sides<Vec<Row>>,
    /// Both were read between these two.
    pub during: [Moment; 2],
    pub step: Step,
    pub equality: &'a Equality,
    pub allowance: Duration,
}

/// The default is a key in flight that nobody has begun to watch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Watch {
    standing: Standing,
    /// When the present looks began; `None` once they have led to a verdict.
    began: Option<Moment>,
    stuck: Vec<Stuck>,
    /// The looks since then, or since a restart, and the last one at which either side had changed.
    looks: u32,
    stirred_at: Moment,
    /// The first of those looks.
    looking_since: Moment,
    /// When it was found overdue. What was stuck by then is still followed to its end.
    overdue_at: Option<Moment>,
    arrival: Arrival,
    versions: Versions,
}

/// Where the key is the whole row, each version is a key of its own. One that the source replaces before the target has
/// it is soon on neither side, however wrong the copy is. So it is right only once the target has shown it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Arrival {
    #[default]
    NotNeeded,
    Awaited,
    /// In the looks that began then.
    Missed(Moment),
}

/// A part of the target's row that has stood still, while the source differed from it at every look.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stuck {
    part: Part,
    digest: u64,
    since: Moment,
    looks: u32,
    /// The source cannot have come back to it, so this holds across a time without looks.
    is_outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Part {
    Row,
    RowCount,
    Cell(usize),
}

impl Stuck {
    fn is_busy(&self, stirred_at: Moment) -> bool {
        stirred_at > self.since && !self.is_outdated
    }
}

impl Watch {
    /// One that rests with this verdict.
    pub fn resting(standing: Standing) -> Self {
        Self {
            standing,
            ..Self::default()
        }
    }

    /// For a row without a key that the target lacks.
    pub fn awaiting_arrival() -> Self {
        Self {
            arrival: Arrival::Awaited,
            ..Self::default()
        }
    }

    /// Whether being on neither side proves nothing of this key.
    pub fn needs_arrival(&self) -> bool {
        self.arrival != Arrival::NotNeeded
    }

    /// Whether it left the source, and never came to the target, in looks that began before `moment`.
    pub fn vanished_before(&self, moment: Moment) -> bool {
        matches!(self.arrival, Arrival::Missed(began) if began < moment)
    }

    pub fn standing(&self) -> Standing {
        self.standing
    }

    pub fn wants_looks(&self) -> bool {
        self.began.is_some()
    }

    /// When the present looks began.
    pub fn began(&self) -> Option<Moment> {
        self.began
    }

    /// Whether looks are under way that had begun by then.
    pub fn began_by(&self, moment: Moment) -> bool {
        self.began.is_some_and(|began| began <= moment)
    }

    /// Asks for looks, unless they are under way. The standing stays until they change it.
    pub fn begin(&mut self, now: Moment) {
        if self.began.is_none() {
            self.interrupt();
            (self.began, self.looks) = (Some(now), 0);
            if self.needs_arrival() {
                self.arrival = Arrival::Awaited;
            }
        }
    }

    /// Whether the key was confirmed with this very [`row_digest`], so that more looks can add nothing.
    pub fn stands_on(&self, digest: u64) -> bool {
        self.standing == Standing::Confirmed && self.row().is_some_and(|row| row.digest == digest)
    }

    /// How far behind the target was seen to be, given that the key still differed at `now`.
    pub fn lag(&self, now: Moment) -> Duration {
        let still = self.row().map(|row| now.saturating_sub(row.since));
        still.unwrap_or_default().max(self.versions.lag)
    }

    /// Takes in a look, and says whether either side was seen to change.
    pub fn look(&mut self, look: &Look<'_>) -> bool {
        let &Look {
            rows,
            during: [started, ended],
            step,
            equality,
            allowance,
        } = look;
        let versions = &mut self.versions;
        let source_moved = step.reads.source
            && versions.add_source(equality.state(&rows.source), look.during, allowance);
        let target_moved = step.reads.target && versions.add_target(equality.state(&rows.target));
        let differing = step.reads_both().then(|| differing_parts(look));
        let mut is_right = differing.as_ref().is_some_and(Vec::is_empty)
            || step.reads.target && versions.is_right(equality, ended, allowance);
        if self.needs_arrival() && step.reads.target && !rows.target.is_empty() {
            self.arrival = Arrival::NotNeeded;
            is_right |= rows.source.is_empty() && step.reads.source;
        }
        if is_right {
            match (self.needs_arrival(), self.began) {
                (true, Some(began)) if started < began + allowance => self.stuck.clear(),
                (true, Some(began)) if !allowance.is_zero() => {
                    self.rest(Standing::Unverified);
                    self.arrival = Arrival::Missed(began);
                }
                _ => self.rest(Standing::Right),
            }
            return true;
        }

        if self.looks == 0 {
            self.looking_since = ended;
        }
        self.looks = self.looks.saturating_add(1);
        if source_moved || target_moved {
            self.stirred_at = ended;
        }
        match differing {
            Some(differing) => {
                self.follow_stuck(&differing, look);
                self.judge(&differing, look);
            }
            None if step.reads.source => {
                self.keep_stuck(|it| digest(it.part, &rows.source) != Some(it.digest))
            }
            None => self.stuck.retain_mut(|it| {
                // Only looks at the source can show that a busy one never comes back to the target's value.
                it.looks += u32::from(!it.is_busy(self.stirred_at) && it.looks < step.looks_needed);
                !target_moved || digest(it.part, &rows.target) == Some(it.digest)
            }),
        }
        source_moved || target_moved
    }

    fn judge(&mut self, differing: &[(Part, u64)], look: &Look<'_>) {
        let &Look {
            during: [started, ended],
            step,
            equality,
            allowance,
            ..
        } = look;
        // A busy source may have had the target's value between two looks, so it is given longer.
        let is_proof = |stuck: &Stuck| {
            let wait = if stuck.is_busy(self.stirred_at) {
                allowance + allowance / 2
            } else {
                allowance
            };
            started >= stuck.since + wait
                && stuck.looks >= step.looks_needed
                && differing.binary_search(&(stuck.part, stuck.digest)).is_ok()
        };
        let is_stuck = self.stuck.iter().any(is_proof);
        if self.versions.convict(equality, started, allowance) || is_stuck || allowance.is_zero() {
            return self.rest(Standing::Confirmed);
        }
        // After a restart, a key that is overdue still gets its chance to be seen right.
        let has_had_a_chance =
            self.looks >= step.looks_needed / 2 || ended >= self.looking_since + allowance / 2;
        if self.is_overdue(ended, allowance) && has_had_a_chance {
            self.miss(ended, allowance);
            let overdue_at = *self.overdue_at.get_or_insert(ended);
            let may_become_proof = |stuck: &Stuck| {
                stuck.since <= overdue_at
                    && differing.binary_search(&(stuck.part, stuck.digest)).is_ok()
            };
            if !self.stuck.iter().any(may_become_proof) {
                self.rest(Standing::Unverified);
            }
        }
    }

    /// A look could not be made, or decided nothing. That does not stop the clock.
    pub fn miss(&mut self, now: Moment, allowance: Duration) {
        if self.standing == Standing::InFlight && self.is_overdue(now, allowance) {
            self.standing = Standing::Unverified;
        }
    }

    /// There has been a time without looks, in which anything may have happened. The clock runs on.
    pub fn interrupt(&mut self) {
        self.overdue_at = None;
        self.versions.forget_states();
        if self.standing == Standing::Confirmed {
            // It must not lapse for want of looks.
            self.began = None;
        } else {
            self.stuck.retain(|stuck| stuck.is_outdated);
        }
    }

    /// The clock has been set, so no moment that was noted can be compared with a later one.
    pub fn start_over(&mut self, now: Moment) {
        *self = Self {
            began: self.began.map(|_| now),
            arrival: match self.arrival {
                Arrival::Missed(_) => Arrival::Missed(now),
                other => other,
            },
            ..Self::resting(self.standing)
        };
    }

    /// What may be stored: the digest of a single cell would give its value away.
    pub fn without_values(&self) -> Self {
        Self {
            began: self.began.filter(|_| self.standing != Standing::Confirmed),
            stuck: Vec::from_iter(self.row().cloned()),
            arrival: self.arrival,
            ..Self::resting(self.standing)
        }
    }

    fn row(&self) -> Option<&Stuck> {
        self.stuck.first().filter(|stuck| stuck.part == Part::Row)
    }

    fn is_overdue(&self, now: Moment, allowance: Duration) -> bool {
        self.began.is_some_and(|began| now >= began + allowance * 2)
    }

    fn rest(&mut self, standing: Standing) {
        (self.standing, self.began) = (standing, None);
        if standing == Standing::Confirmed {
            self.arrival = Arrival::NotNeeded;
        }
        self.versions.forget_states();
    }

    fn keep_stuck(&mut self, still_holds: impl Fn(&Stuck) -> bool) {
        self.stuck.retain_mut(|stuck| {
            stuck.looks = stuck.looks.saturating_add(1);
            still_holds(stuck)
        });
    }

    fn follow_stuck(&mut self, differing: &[(Part, u64)], look: &Look<'_>) {
        let rows = look.rows;
        // A wrong cell that a reload removes and brings back has not been right meanwhile.
        let awaits_reload = |stuck: &Stuck| {
            matches!(stuck.part, Part::Cell(_))
                && rows.target.is_empty()
                && digest(stuck.part, &rows.source) != Some(stuck.digest)
        };
        self.keep_stuck(|it| {
            differing.binary_search(&(it.part, it.digest)).is_ok() || awaits_reload(it)
        });
        let is_outdated = self.versions.target_is_outdated(look.equality);
        // While neither side moves, the whole row is proof enough, and the cells of wide rows would fill the memory.
        let is_wide_and_still = differing.len() > FEW_PARTS && self.stirred_at < self.looking_since;
        for &(part, digest) in if is_wide_and_still {
            &differing[..1]
        } else {
            differing
        } {
            if let Err(place) = self.stuck.binary_search_by_key(&part, |stuck| stuck.part) {
                let stuck = Stuck {
                    part,
                    digest,
                    since: look.during[1],
                    looks: 1,
                    is_outdated: is_outdated && part == Part::Row,
                };
                self.stuck.insert(place, stuck);
            }
        }
        if self.versions.go_back() {
            self.stuck.iter_mut().for_each(|it| it.is_outdated = false);
        }
    }
}

/// The parts in which the target differs, in order, each with the target's digest of it.
fn differing_parts(&Look { rows, equality, .. }: &Look<'_>) -> Vec<(Part, u64)> {
    let mismatches = pair_rows(&equality.rules, rows);
    let Some(mismatch) = mismatches.first() else {
        return Vec::new();
    };
    let count = (rows.source.len() != rows.target.len()).then_some(Part::RowCount);
    let cells = mismatch.columns.iter().map(|at| Part::Cell(*at));
    let parts = count.into_iter().chain(cells);
    let parts = parts.filter_map(|part| Some((part, digest(part, &rows.target)?)));
    let row = (Part::Row, row_digest(rows, equality.rules.len()));
    [row].into_iter().chain(parts).collect()
}

/// `None` for the whole row, which only the rules can compare, and for a cell of no row or of several.
fn digest(part: Part, rows: &[Row]) -> Option<u64> {
    match (part, rows) {
        (Part::RowCount, _) => Some(rows.len() as u64),
        (Part::Cell(at), [row]) => row.get(at).map(|cell| hash(Exact(cell))),
        _ => None,
    }
}
