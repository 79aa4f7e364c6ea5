//! Watching suspects within a run, until each has a verdict. They wait on disk, so there may be any number.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::lookout::Lookout;
use super::tally::Tally;
use crate::compare::{Keyed, Sorter};
use crate::diff::builder::YoungRows;
use crate::diff::plan::Plan;
use crate::diff::suspect::Suspect;
use crate::model::{Key, Result, Row, Sides, Value, pair_rows};
use crate::verdict::{Look, Moment, Pace, Standing, Step, Watch, hash, is_sampled};

/// About what a watch remembers of a busy row.
const WATCH_WEIGHT: usize = 256;

#[derive(Serialize, Deserialize)]
struct Watched {
    suspect: Suspect,
    watch: Watch,
    /// It is allowed the minimum age, where the others are allowed only the recheck.
    is_young: bool,
    /// It is watched only while there is time to wait.
    ends_at_deadline: bool,
}

impl Keyed for Watched {
    fn key(&self) -> &[Value] {
        &self.suspect.key
    }

    fn weight(&self) -> usize {
        self.suspect.weight() + WATCH_WEIGHT
    }
}

/// The suspects that have no verdict yet.
#[derive(Default)]
pub(crate) struct Pending {
    sample: Sorter<Watched>,
    others: Sorter<Watched>,
    /// How many of the sample, and of the others, are young.
    young: [u64; 2],
}

impl Pending {
    pub(crate) fn add(&mut self, plan: &Plan, suspect: Suspect, is_young: bool) -> Result<()> {
        let watch = match plan.layout.whole_row_key && suspect.rows.target.is_empty() {
            true => Watch::awaiting_arrival(),
            false => Watch::default(),
        };
        let watched = Watched {
            suspect,
            watch,
            is_young,
            ends_at_deadline: is_young,
        };
        self.keep(watched, false)
    }

    fn keep(&mut self, watched: Watched, is_sampled: bool) -> Result<()> {
        self.young[usize::from(!is_sampled)] += u64::from(watched.is_young);
        match is_sampled {
            true => self.sample.push(watched),
            false => self.others.push(watched),
        }
    }

    fn len(&self) -> u64 {
        self.sample.len() + self.others.len()
    }

    fn young(&self) -> u64 {
        self.young.iter().sum()
    }
}

/// Hands each suspect to the tally once it has a verdict. Waiting holds no connection.
pub(crate) async fn recheck(plan: &Arc<Plan>, pending: Pending, tally: &mut Tally) -> Result<()> {
    if pending.len() == 0 {
        return Ok(());
    }
    tracing::info!(suspects = pending.len(), "watching the suspects");
    let mut recheck = Recheck {
        lookout: Lookout::new(Arc::clone(plan)),
        pace: Pace::default(),
        start: Instant::now(),
        deadline: match plan.purpose.young_rows {
            YoungRows::Watched { at_most } => at_most,
            _ => Duration::ZERO,
        },
        plan,
        pending,
        tally,
    };
    while !recheck.tally.has_reached_limit() {
        recheck.tally.progress.set_watched(recheck.pending.len());
        let pause = recheck.look().await?;
        if recheck.pending.len() == 0 {
            break;
        }
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

struct Recheck<'a> {
    plan: &'a Arc<Plan>,
    lookout: Lookout,
    pace: Pace,
    pending: Pending,
    tally: &'a mut Tally,
    start: Instant,
    /// Until then, a key without a verdict is watched on. After it, only the recheck is seen through.
    deadline: Moment,
}

impl Recheck<'_> {
    fn allowance(&self, is_young: bool) -> Duration {
        let options = &self.plan.options;
        let min_age = options.min_age.filter(|_| is_young);
        options.recheck.max(min_age.unwrap_or_default())
    }

    /// Returns how long to wait before the next.
    async fn look(&mut self) -> Result<Duration> {
        let (started, keys) = (self.start.elapsed(), self.pending.len());
        if self.pending.sample.len() == 0 || started >= self.deadline && self.pending.young() > 0 {
            self.pace.hurry();
        }
        let step = self.pace.step(keys, self.lookout.costly(), started);
        let taken = match step.takes_all {
            true => keys,
            false => self.pending.sample.len(),
        };
        let mut queue = std::mem::take(&mut self.pending.sample).sorted()?;
        self.pending.young[0] = 0;
        if step.takes_all {
            queue.merge(std::mem::take(&mut self.pending).others.sorted()?);
        }
        let mut lookups = self.lookout.begin(step.reads, taken).await?;
        while !self.tally.has_reached_limit() && queue.peek().is_some() {
            let (mut round, mut round_keys, mut weight) = (Sorter::default(), Vec::new(), 0);
            while weight < lookups.round_weight
                && let Some(watched) = queue.next()?
            {
                weight += Value::weight(watched.key());
                round_keys.push(Key(watched.suspect.key.clone()));
                round.push(watched)?;
            }
            let (mut round, mut found) = (round.sorted()?, lookups.rows_of(&round_keys).await?);
            let during = [started, self.start.elapsed()];
            while let Some((mut watched, now)) = round.next()?.zip(found.next()?) {
                match self.judge(&mut watched, now.rows, step, during) {
                    Some(verdict) => self.count(watched.suspect, verdict).await,
                    None => {
                        let is_sampled = !step.takes_all || is_sampled(hash(watched.key()), keys);
                        self.pending.keep(watched, is_sampled)?;
                    }
                }
            }
            self.tally.publish().await;
        }
        self.lookout.end(lookups);

        let now = self.start.elapsed();
        let allowance = self.allowance(self.pending.young() == self.pending.len());
        let pause = (self.pace).pause(step, [started, now], self.lookout.costly(), allowance);
        Ok(match self.pending.young() {
            0 => pause,
            _ => pause.min(self.deadline.saturating_sub(now)),
        })
    }

    fn judge(
        &mut self,
        watched: &mut Watched,
        rows: Sides<Vec<Row>>,
        step: Step,
        during: [Moment; 2],
    ) -> Option<Standing> {
        let watch = &mut watched.watch;
        watch.begin(during[0]);
        let stirred = watch.look(&Look {
            rows: &rows,
            during,
            step,
            equality: &self.lookout.equality,
            allowance: self.allowance(watched.is_young),
        });
        let verdict = (!watch.wants_looks()).then(|| watch.standing());
        self.pace.note(stirred, verdict);
        // It counts as what both sides last showed, unless it has vanished without being right.
        let has_vanished = rows.iter().all(Vec::is_empty) && verdict != Some(Standing::Right);
        if step.reads_both() && !has_vanished {
            watched.suspect.rows = rows;
        }
        let is_late = during[0] >= self.deadline;
        match verdict {
            // Another round can do nothing for a row that has left both sides.
            Some(Standing::Unverified) if !is_late && !watch.needs_arrival() => {
                watched.ends_at_deadline = true;
                None
            }
            None if is_late && watched.ends_at_deadline => Some(Standing::Unverified),
            verdict => verdict,
        }
    }

    async fn count(&mut self, suspect: Suspect, verdict: Standing) {
        let mismatches = match verdict {
            Standing::Right => Vec::new(),
            _ => pair_rows(self.plan.layout.compared_rules(), &suspect.rows),
        };
        let finding = Finding::new(Arc::clone(self.plan), suspect, mismatches, verdict);
        self.tally.add(finding).await;
    }
}
