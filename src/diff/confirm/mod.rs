//! From suspects to findings: completing what the search saw only in part, and setting young rows aside.

mod changed;
mod filtered_duplicates;
pub(super) mod finding;
pub(super) mod lookout;
pub(super) mod lookup;
mod partitions;
mod recheck;
mod strays;
pub(super) mod tally;

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::builder::YoungRows;
use super::plan::Plan;
use super::reader::Reader;
use super::suspect::{Examined, Suspect};
use crate::compare::Sorter;
use crate::connect::Between;
use crate::model::{Key, Result, Side, Sides, Value, pair_rows};
use crate::verdict::Standing;
use changed::changed_keys;
use filtered_duplicates::straddling_keys;
use finding::Finding;
use lookup::{Rereader, round_weight, with_whole_values};
use recheck::{Pending, recheck};
use strays::Strays;
use tally::Tally;

/// Suspects that are read again together.
#[derive(Default)]
struct Round {
    suspects: Sorter<Suspect>,
    /// The keys of which the search may not have seen all rows.
    doubted: Sides<Vec<Key>>,
    /// Of all keys.
    weight: usize,
}

impl Round {
    fn add(&mut self, suspect: Suspect, in_doubt: Sides<bool>) -> Result<()> {
        for side in Side::BOTH.into_iter().filter(|side| in_doubt[*side]) {
            self.doubted[side].push(Key(suspect.key.clone()));
        }
        self.weight += Value::weight(&suspect.key);
        self.suspects.push(suspect)
    }
}

/// Decides what each suspect is, and tells the tally.
pub(crate) struct Confirmation<'a> {
    plan: &'a Arc<Plan>,
    tally: &'a mut Tally,
    /// The watched keys that the search has not brought up.
    watched: HashSet<Key>,
    /// The keys with rows on both sides of the filter that the search has not brought up.
    straddling: HashMap<Key, (Side, usize)>,
    pending: Pending,
}

impl<'a> Confirmation<'a> {
    pub(crate) async fn new(plan: &'a Arc<Plan>, tally: &'a mut Tally) -> Result<Self> {
        // A stored key of another width dates from before the table's key was changed.
        let is_current = |key: &&Key| key.0.len() == plan.layout.key_width;
        let mut watched = changed_keys(plan).await?;
        watched.extend(plan.purpose.watched.iter().filter(is_current).cloned());
        Ok(Self {
            plan,
            tally,
            watched,
            straddling: match plan.purpose.skips_search {
                true => HashMap::new(),
                false => straddling_keys(plan).await?,
            },
            pending: Pending::default(),
        })
    }

    pub(crate) fn has_reached_limit(&self) -> bool {
        self.tally.has_reached_limit()
    }

    pub(crate) async fn take(&mut self, examined: Examined) -> Result<()> {
        self.tally.add_unchanged(examined.unchanged);
        (self.tally.agreeing).absorb(examined.agreeing, examined.unchanged);
        let is_unread = self.plan.purpose.keys_only || examined.value_range.is_some();
        (self.complete(examined.suspects, is_unread, examined.value_range)).await?;
        if let Some(end) = &examined.end {
            self.tally.reach(end).await;
        }
        Ok(())
    }

    /// Reads the watched keys, and rechecks. That is mostly waiting, so another run may have the slot.
    pub(crate) async fn finish(mut self) -> Result<()> {
        let mut unread = Sorter::default();
        for (key, hidden) in std::mem::take(&mut self.straddling) {
            self.watched.remove(&key);
            unread.push(Suspect {
                hidden: Some(hidden),
                ..Suspect::new(key.0)
            })?;
        }
        for key in std::mem::take(&mut self.watched) {
            unread.push(Suspect {
                in_scan: self.plan.purpose.skips_search,
                ..Suspect::new(key.0)
            })?;
        }
        self.complete(unread, true, None).await?;
        self.plan.readers.source.context.give_up_slot();
        recheck(self.plan, self.pending, self.tally).await
    }

    async fn complete(
        &mut self,
        suspects: Sorter<Suspect>,
        is_unread: bool,
        value_range: Option<Between>,
    ) -> Result<()> {
        let plan = self.plan;
        let mut rereaders = Sides::from_fn(|side| {
            let reader = plan.readers[side].clone();
            Rereader::new(reader, suspects.len(), plan.layout.unique[side])
        });
        let mut strays = value_range.map(|range| Strays::new(plan, &range, suspects.len()));
        let (mut suspects, mut round) = (suspects.sorted()?, Round::default());
        let round_weight = round_weight(&plan.readers);
        while !self.has_reached_limit()
            && let Some(suspect) = suspects.next()?
        {
            let in_doubt = Sides::from_fn(|side| is_unread || self.is_partial(&suspect, side));
            let is_complete = in_doubt == Sides::new(false, false)
                && !self.target_is_ahead(&suspect)
                && !suspect.needs_whole_values();
            // Findings come in the order of their keys, so it cannot pass one that waits.
            if is_complete && round.suspects.len() == 0 {
                self.decide(suspect).await?;
                continue;
            }
            round.add(suspect, in_doubt)?;
            if round.weight >= round_weight || suspects.peek().is_none() {
                (self.read_again(std::mem::take(&mut round), &mut rereaders, strays.as_mut()))
                    .await?;
            }
        }
        self.tally.publish().await;
        Ok(())
    }

    async fn read_again(
        &mut self,
        Round {
            suspects,
            mut doubted,
            ..
        }: Round,
        rereaders: &mut Sides<Rereader>,
        strays: Option<&mut Strays>,
    ) -> Result<()> {
        let strays = match strays {
            Some(strays) => strays.among(&suspects).await?,
            None => HashSet::new(),
        };
        Side::BOTH
            .into_iter()
            .for_each(|side| doubted[side].retain(|key| !strays.contains(key)));
        let mut suspects = rereaders.target.refresh(suspects, &doubted.target).await?;
        // The source may have been read just before a write that the target already shows.
        let is_doubted = |it: &Suspect| {
            doubted
                .source
                .binary_search_by(|key| key.0.cmp(&it.key))
                .is_ok()
        };
        let keys = suspects.keys_where(|it| is_doubted(it) || self.target_is_ahead(it))?;
        suspects = rereaders.source.refresh(suspects, &keys).await?;
        let rereaders = Sides::from_fn(|side| &rereaders[side]);
        let mut suspects = with_whole_values(rereaders, suspects).await?.sorted()?;
        while let Some(suspect) = suspects.next()? {
            if strays.is_empty() || !strays.contains(&Key(suspect.key.clone())) {
                self.decide(suspect).await?;
            }
        }
        Ok(())
    }

    /// Whether the search may have seen only some of a suspect's rows on one side.
    fn is_partial(&self, suspect: &Suspect, side: Side) -> bool {
        let reader = &self.plan.readers[side];
        let seen = Sides::from_fn(|side| suspect.rows[side].len());
        // An event that was delivered twice, with its key in two spellings, may be matched once and be left over once.
        if seen.source != seen.target && self.plan.readers.iter().any(|it| it.scan.scatters_keys())
        {
            true
        } else if self.plan.layout.unique[side] {
            // A row that the other side showed twice has used up its partner here.
            seen[side] != 1 && self.plan.readers.iter().any(Reader::may_miscount)
        } else {
            reader.scan.is_narrowed() || (seen.source != seen.target && reader.may_miscount())
        }
    }

    fn is_young(&self, suspect: &Suspect, side: Side) -> bool {
        let mut updates = suspect.updates(&self.plan.layout, side);
        updates.any(|updated| self.plan.window.is_young(updated))
    }

    fn target_is_ahead(&self, suspect: &Suspect) -> bool {
        self.is_young(suspect, Side::Target) && !self.is_young(suspect, Side::Source)
    }

    /// Whether a recent write explains the difference.
    fn may_be_late(&self, suspect: &Suspect) -> bool {
        let (layout, rows) = (&self.plan.layout, &suspect.rows);
        let young_rows = self.plan.purpose.young_rows;
        if rows.source.is_empty() {
            return young_rows != YoungRows::NeverCopied && self.is_young(suspect, Side::Target);
        }
        let newest = Sides::from_fn(|side| suspect.updates(layout, side).max()).both();
        let is_one_version = (newest.zip(layout.update)).is_some_and(|(newest, at)| {
            layout.rules[at].is_same_moment(newest.source, newest.target)
        });
        self.is_young(suspect, Side::Source)
            && match young_rows {
                YoungRows::Excused => !is_one_version,
                // The watch will tell, also where one update value stands for several writes.
                YoungRows::Watched { .. } => true,
                YoungRows::NeverCopied => {
                    let is_older =
                        newest.is_some_and(|it| it.target < it.source) && !is_one_version;
                    rows.target.is_empty() || is_older && rows.target.len() <= rows.source.len()
                }
            }
    }

    async fn decide(&mut self, suspect: Suspect) -> Result<()> {
        let options = &self.plan.options;
        if !self.watched.is_empty() || !self.straddling.is_empty() {
            let key = Key(suspect.key.clone());
            self.watched.remove(&key);
            self.straddling.remove(&key);
        }
        let mismatches = pair_rows(self.plan.layout.compared_rules(), &suspect.rows);
        let standing = match (self.may_be_late(&suspect), self.plan.purpose.young_rows) {
            _ if mismatches.is_empty() => Standing::Right,
            (true, YoungRows::Watched { .. }) => return self.pending.add(self.plan, suspect, true),
            (true, _) => Standing::InFlight,
            _ if options.recheck.is_zero() => Standing::Confirmed,
            _ => return self.pending.add(self.plan, suspect, false),
        };
        let plan = Arc::clone(self.plan);
        (self.tally)
            .add(Finding::new(plan, suspect, mismatches, standing))
            .await;
        Ok(())
    }
}
