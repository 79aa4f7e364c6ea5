//! Looks at given keys, for a watch on them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::finding::Finding;
use super::lookup::{Rereader, TARGET_FIRST, round_weight, with_whole_values};
use crate::compare::{RowLayout, Sorted, Sorter};
use crate::diff::Diff;
use crate::diff::log::latest_rows;
use crate::diff::plan::Plan;
use crate::diff::reader::Reader;
use crate::diff::suspect::Suspect;
use crate::model::{Column, Error, ErrorKind, Key, Result, Row, Side, Sides, Value, pair_rows};
use crate::verdict::{Equality, Standing};

/// A scan that takes longer is not repeated dozens of times.
const QUICK_SCAN: Duration = Duration::from_millis(250);

/// Where looks at two tables are made from.
pub(crate) struct Lookout {
    plan: Arc<Plan>,
    pub equality: Equality,
    /// The quickest look at each side so far.
    quickest: Sides<Option<Duration>>,
}

/// One look. Its keys may come in rounds, in ascending order.
pub(crate) struct Lookups {
    rereaders: Sides<Option<Rereader>>,
    took: Sides<Option<Duration>>,
    /// How much the keys that are read together may weigh.
    pub(super) round_weight: usize,
}

impl Lookout {
    pub(crate) fn new(plan: Arc<Plan>) -> Self {
        Self {
            equality: equality(&plan.layout),
            quickest: Sides::default(),
            plan,
        }
    }

    pub(crate) async fn open(diff: Diff) -> Result<Self> {
        Ok(Self::new(Arc::new(Plan::new(diff).await?)))
    }

    /// This one, knowing what looks from an earlier one have cost.
    pub(crate) fn replacing(self, earlier: Option<Self>) -> Self {
        let quickest = earlier.map_or(self.quickest, |earlier| earlier.quickest);
        Self { quickest, ..self }
    }

    pub(crate) fn key_columns(&self) -> Vec<String> {
        self.plan.layout.names(0..self.plan.layout.key_width)
    }

    /// The compared columns, key first.
    pub(crate) fn columns(&self) -> Vec<String> {
        self.plan.layout.names(0..self.plan.layout.compared_width)
    }

    pub(crate) fn absent_columns(&self) -> &[String] {
        &self.plan.layout.absent
    }

    /// Whether a look at each side is a slow or billed scan.
    pub(crate) fn costly(&self) -> Sides<bool> {
        Sides::from_fn(|side| {
            let reader = &self.plan.readers[side];
            let is_slow = self.quickest[side] > Some(QUICK_SCAN) && !reader.has_indexed_key();
            is_slow || reader.connector().is_warehouse() || reader.scan.table.opened.is_some()
        })
    }

    pub(crate) async fn begin(&self, reads: Sides<bool>, keys: u64) -> Result<Lookups> {
        let mut rereaders = Sides::new(None, None);
        for side in TARGET_FIRST.into_iter().filter(|side| reads[*side]) {
            let (reader, is_unique) = (self.reader(side).await?, self.plan.layout.unique[side]);
            rereaders[side] = Some(Rereader::new(reader, keys, is_unique));
        }
        Ok(Lookups {
            rereaders,
            took: Sides::default(),
            round_weight: round_weight(&self.plan.readers),
        })
    }

    pub(crate) fn end(&mut self, Lookups { took, .. }: Lookups) {
        self.quickest =
            Sides::from_fn(|side| self.quickest[side].into_iter().chain(took[side]).min());
    }

    /// How the rows of a look differ.
    pub(crate) fn finding(&self, key: Key, rows: Sides<Vec<Row>>) -> Finding {
        let mismatches = pair_rows(&self.equality.rules, &rows);
        let suspect = Suspect {
            rows,
            ..Suspect::watched(key)
        };
        let plan = Arc::clone(&self.plan);
        Finding::new(plan, suspect, mismatches, Standing::InFlight)
    }

    /// Files and snapshots stand still once they are opened, so each look opens them anew.
    async fn reader(&self, side: Side) -> Result<Reader> {
        let mut reader = self.plan.readers[side].clone();
        if reader.scan.table.opened.is_none() {
            return Ok(reader);
        }
        let table = reader.placed(self.plan.tables[side].describe(&reader.context).await)?;
        let is_kept = |it: &Column| {
            table
                .column(&it.name)
                .is_some_and(|now| now.type_name == it.type_name)
        };
        if !(reader.scan.fields.iter()).all(|field| is_kept(&field.column)) {
            let cause = "its columns changed during the comparison";
            return reader.placed(Err(Error::new(ErrorKind::Query, cause)));
        }
        let table = reader.placed(latest_rows(Arc::new(table), reader.scan.key()).await)?;
        Arc::make_mut(&mut reader.scan).table = table;
        Ok(reader)
    }
}

impl Lookups {
    /// Takes the first of these keys, as many as are read together.
    pub(crate) fn next_round<'a>(&self, keys: &mut &'a [Key]) -> Option<&'a [Key]> {
        let mut weight = 0;
        let has_room = |key: &&Key| {
            let before = weight;
            weight += Value::weight(&key.0);
            before < self.round_weight
        };
        let length = keys.iter().take_while(has_room).count();
        keys.split_off(..length).filter(|round| !round.is_empty())
    }

    /// Each key with its rows, in order. A side that is not read has none.
    pub(crate) async fn rows_of(&mut self, keys: &[Key]) -> Result<Sorted<Suspect>> {
        let mut found = Sorter::default();
        (keys.iter()).try_for_each(|key| found.push(Suspect::watched(key.clone())))?;
        for side in TARGET_FIRST {
            let Some(rereader) = &mut self.rereaders[side] else {
                continue;
            };
            let started = Instant::now();
            found = rereader.refresh(found, keys).await?;
            *self.took[side].get_or_insert_default() += started.elapsed();
        }
        match Sides::from_fn(|side| self.rereaders[side].as_ref()).both() {
            Some(rereaders) => with_whole_values(rereaders, found).await?.sorted(),
            None => found.sorted(),
        }
    }
}

fn equality(layout: &RowLayout) -> Equality {
    let compared = 0..layout.compared_width;
    let is_lenient = |at: &usize| {
        let columns = &layout.columns[*at];
        let is_one_kind =
            columns.source.kind == columns.target.kind && columns.iter().all(|it| !it.loose);
        !layout.rules[*at].is_identity()
            || !is_one_kind && columns.iter().any(|it| it.kind.is_float())
    };
    // An ignored update column may be the target's own, set by another clock.
    let is_copied =
        |update: &usize| (compared.clone()).any(|at| layout.name(at) == layout.name(*update));
    Equality {
        rules: layout.compared_rules().to_vec(),
        lenient: compared.clone().filter(is_lenient).collect(),
        update: (layout.update.filter(is_copied)).map(|at| (at, layout.rules[at].clone())),
    }
}
