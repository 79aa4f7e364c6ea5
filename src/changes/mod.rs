//! Following: which keys of a pair were written, as each side's log or files tell.
//!
//! It only says where to look, and whatever it cannot vouch for is a doubt.

mod feeds;
mod files;
mod restless;
mod tracker;

use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};

use crate::connect::Changes;
use crate::diff::{Diff, Plan, Rereader};
use crate::model::{Result, Side, Sides};
use tracker::Tracker;

pub(crate) use feeds::Feeds;
pub(crate) use tracker::Cover;

/// Looking up a key costs about as much as scanning so many rows.
const ROWS_PER_KEY: u64 = 100;
/// So few keys cost little in any table.
const FEW_KEYS: u64 = 2_000;
/// Beside its new keys, a turn has those of earlier ones that still differ or are looked at again.
pub(crate) const TURNS_OF_KEYS: usize = 3;

/// Both sides of one pair.
#[derive(Default)]
pub(crate) struct Follower {
    /// The tables as they were last seen.
    plan: Option<Arc<Plan>>,
    trackers: Sides<Tracker>,
    /// It stays here until it is taken, so that a turn which is cancelled loses nothing.
    news: Vec<News>,
}

pub(crate) enum News {
    Changes(Side, Changes),
    /// Changes may have gone unseen, for this reason.
    Gap(String),
}

/// How far both sides have been heard.
#[derive(Clone)]
pub(crate) struct Heard {
    pub plan: Arc<Plan>,
    pub covers: Sides<Cover>,
    /// Every change of a followed side before this time has been handed over.
    pub through: DateTime<Utc>,
}

impl Follower {
    /// Reads the feeds to where they stood at `asked` or later, and opens those that are not open. One that nobody
    /// has set up is tried again only if `is_thorough`.
    pub(crate) async fn listen(
        &mut self,
        diff: Diff,
        feeds: &Feeds,
        asked: Instant,
        is_thorough: bool,
    ) -> Result<Heard> {
        let Sides { source, target } = &mut self.trackers;
        let (source, target) = futures::join!(source.catch_up(asked), target.catch_up(asked));
        let (mut through, most) = (Utc::now(), self.plan.as_deref().map(most_keys));
        for (side, caught_up) in Side::BOTH.into_iter().zip([source, target]) {
            match self.trackers[side].take(caught_up, most).await {
                Ok(Some((changes, time))) => {
                    if changes.is_altered {
                        (self.plan, self.trackers[side]) = (None, Tracker::Unopened);
                    }
                    through = through.min(time);
                    self.news.push(News::Changes(side, changes));
                }
                Ok(None) => {}
                Err(error) => {
                    self.trackers[side] = Tracker::Unopened;
                    (self.news).push(News::Gap(format!("the {side}'s feed was lost: {error}")));
                }
            }
        }
        let plan = match self.plan.clone() {
            Some(plan) => plan,
            None => Arc::clone(self.plan.insert(Arc::new(Plan::new(diff).await?))),
        };
        for side in Side::BOTH {
            let tracker = &mut self.trackers[side];
            // A feed's keys are of no use once the pair reads them in another way.
            if !tracker.fits(&plan) {
                *tracker = Tracker::Unopened;
            }
            if tracker.is_worth_opening(side, is_thorough) && tracker.open(&plan, side, feeds).await
            {
                (self.news).push(News::Gap(format!("the {side}'s feed was opened")));
            }
        }
        Ok(Heard {
            covers: Sides::from_fn(|side| self.trackers[side].cover()),
            plan,
            through,
        })
    }

    pub(crate) fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// Takes the tables as a run has found them. After one that failed, they are planned anew.
    pub(crate) fn note_run(&mut self, plan: Option<&Plan>) {
        let Some((known, plan)) = self.plan.take().zip(plan) else {
            return;
        };
        let [before, now] = [&known.layout, &plan.layout].map(|it| (&it.columns, &it.absent));
        match before == now {
            true => self.plan = Some(Arc::new(plan.for_lookups())),
            false => (self.news).push(News::Gap("the tables' columns have changed".to_owned())),
        }
    }

    /// Opens both sides' feeds, as a run would, and says what came of it.
    pub(crate) async fn try_out(mut diff: Diff, feeds: &Feeds) -> Result<Sides<Cover>> {
        diff.purpose.reads_no_rows = true;
        let mut follower = Self::default();
        let heard = follower.listen(diff, feeds, Instant::now(), true).await?;
        Ok(heard.covers)
    }
}

/// With more changed keys than this, a scan is cheaper.
pub(crate) fn most_keys(plan: &Plan) -> usize {
    let rows = plan
        .readers
        .iter()
        .flat_map(|it| it.estimate)
        .map(|it| it.total);
    let most = (rows.max().unwrap_or(0) / ROWS_PER_KEY).max(FEW_KEYS);
    match plan.readers.iter().all(|it| it.has_indexed_key()) {
        true => most as usize,
        false => most.min(Rereader::MOST_FILTERED_KEYS / TURNS_OF_KEYS as u64) as usize,
    }
}
