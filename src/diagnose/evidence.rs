//! A sample of the differing rows, in bounded memory.
//!
//! Missing rows, extra rows and each column are sampled apart, so that a million rows of one kind do not crowd
//! out twenty of another. A row's rank decides whether it is kept, so the order of arrival does not matter.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use foldhash::quality::FixedState;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::signs::{self, Sign};
use crate::compare::{RowLayout, RowPair};
use crate::model::{Kind, Row, Sides, Value};

const MOST_BYTES: usize = 16 << 20;
/// Of all columns together, unless that leaves each with fewer than these rows. The cells set the time of a diagnosis.
const MOST_CELLS: usize = 20_000;
const FEWEST_ROWS: usize = 100;
/// The strata of missing and extra rows come before those of the columns.
const LONE: usize = 2;
/// A longer value is kept as its start and a hash.
const LONGEST_VALUE: usize = 200;

/// A row's cells, as far as they are known.
pub(crate) type Context = Vec<Option<Value>>;

/// What a diagnosis is made from.
#[derive(Default)]
pub(crate) struct Evidence {
    /// By rank.
    cases: HashMap<u64, Case>,
    /// Whole rows that are to become cases, in one piece. Most are thinned out by then, and kept one by one
    /// they would hold on to pages that the allocator needs for the stream.
    packed: Vec<u8>,
    /// The missing rows, the extra rows, and then each column.
    strata: Vec<Stratum>,
    bytes: usize,
    /// What the columns' strata keep together, and how often their room was halved for that.
    cells: usize,
    halvings: u32,
    /// The lowest and the highest integer key of each [`Kind`], which a sample would miss.
    ends: [Option<[i64; 2]>; 3],
    pub agreeing: Vec<Context>,
    /// The comparison stopped at its first differences, which says nothing of where they all are.
    pub is_partial: bool,
}

/// It keeps one in 2^`level` of its rows.
#[derive(Clone, Copy, Default)]
struct Stratum {
    level: u32,
    seen: usize,
    kept: usize,
}

/// One differing row.
pub(crate) struct Case {
    pub kind: Kind,
    pub origin: Origin,
    /// The source's cells, key first, or the target's if the row is extra.
    pub(super) row: Context,
    /// Those that differ in a changed row, in order.
    pub(super) cells: Vec<Cell>,
}

/// How a row came to be a case.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// See [`Evidence::rank`].
    pub key_rank: u64,
    /// The other side has its key too, but fewer times.
    pub is_duplicate: bool,
    pub is_unconfirmed: bool,
    /// It was read by its key, so the rows that agree are no measure for it.
    pub is_outside_scan: bool,
}

impl Origin {
    /// Whether its run's report counts it as a difference.
    pub(crate) fn is_reported(self) -> bool {
        !self.is_unconfirmed && !self.is_outside_scan
    }
}

/// Two values that differ.
pub(super) struct Cell {
    pub at: usize,
    pub values: Sides<Value>,
    /// Most cells are thinned out before anything asks for them.
    signs: OnceLock<Vec<Sign>>,
}

impl Cell {
    pub(super) fn new(at: usize, values: Sides<&Value>) -> Self {
        let signs = match values.iter().any(|it| bytes_outside(it) > LONGEST_VALUE) {
            true => signs::between(values.source, values.target).into(),
            false => OnceLock::new(),
        };
        let values = values.map(shortened);
        Self { at, values, signs }
    }

    pub(super) fn signs(&self) -> &[Sign] {
        (self.signs).get_or_init(|| signs::between(&self.values.source, &self.values.target))
    }

    fn weight(&self) -> usize {
        let values = self.values.iter().map(bytes_outside);
        size_of::<Self>() + size_of::<[Sign; 4]>() + values.sum::<usize>()
    }
}

impl Case {
    pub(super) fn cell(&self, at: usize) -> Option<&Cell> {
        let found = self.cells.binary_search_by_key(&at, |cell| cell.at);
        Some(&self.cells[found.ok()?])
    }

    fn strata(&self) -> impl Iterator<Item = usize> {
        strata(self.kind, self.cells.iter().map(|cell| cell.at))
    }

    fn weight(&self) -> usize {
        let cells = self.cells.iter().map(Cell::weight).sum::<usize>();
        size_of::<Self>() + weight(&self.row) + cells
    }
}

fn strata(kind: Kind, columns: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    let lone = [Kind::Missing, Kind::Extra]
        .into_iter()
        .position(|it| it == kind);
    lone.into_iter().chain(columns.map(|at| at + LONE))
}

impl Evidence {
    /// Of one stratum. Counts are exact up to here.
    pub(crate) const MOST_ROWS: usize = 10_000;

    /// The same in every run.
    #[inline]
    pub(crate) fn rank(key: impl Hash) -> u64 {
        FixedState::default().hash_one(key)
    }

    pub(crate) fn cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values()
    }

    /// How many rows a case stands for.
    pub(crate) fn stands_for(&self, case: &Case) -> f64 {
        f64::from(self.level(case.strata())).exp2()
    }

    pub(super) fn ends(&self, kind: Kind) -> Option<[i64; 2]> {
        self.ends[kind as usize]
    }

    fn level(&self, strata: impl Iterator<Item = usize>) -> u32 {
        let level = |at: usize| self.strata.get(at).map_or(0, |it| it.level);
        strata.map(level).min().unwrap_or(0)
    }

    /// How many rows a stratum may keep.
    fn room(&self, at: usize) -> usize {
        Self::MOST_ROWS >> if at < LONE { 0 } else { self.halvings }
    }

    /// Counts a case in a stratum, or takes it out, if its rank belongs there.
    fn tally(&mut self, rank: u64, at: usize, change: isize) {
        let stratum = self.stratum(at);
        if rank.leading_zeros() >= stratum.level {
            stratum.kept = stratum.kept.saturating_add_signed(change);
            if at >= LONE {
                self.cells = self.cells.saturating_add_signed(change);
            }
        }
    }

    fn stratum(&mut self, at: usize) -> &mut Stratum {
        if self.strata.len() <= at {
            self.strata.resize(at + 1, Stratum::default());
        }
        &mut self.strata[at]
    }

    pub(crate) fn note_key(&mut self, kind: Kind, key: &[Value]) {
        let [key] = key else { return };
        if let Value::Int(key) = *signs::typed(key) {
            let [lowest, highest] = self.ends[kind as usize].unwrap_or([key; 2]);
            self.ends[kind as usize] = Some([key.min(lowest), key.max(highest)]);
        }
    }

    /// Takes a whole row, which is number `copy` among the differing rows of its key. [`Evidence::settle`] must follow.
    pub(crate) fn add(
        &mut self,
        layout: &RowLayout,
        row: &RowPair<'_>,
        copy: usize,
        origin: Origin,
    ) {
        let key = row.key(layout.key_width);
        self.note_key(row.kind, key);
        let key_rank = Self::rank(key);
        let rank = if copy == 0 {
            key_rank
        } else {
            Self::rank((key_rank, copy))
        };
        let strata = || strata(row.kind, row.differing.iter().copied());
        let mut is_raised = false;
        for at in strata() {
            let (room, stratum) = (self.room(at), self.stratum(at));
            stratum.seen += 1;
            if stratum.seen >> stratum.level > room {
                stratum.level += 1;
                is_raised = true;
            }
        }
        if is_raised {
            self.thin();
        }
        if rank.leading_zeros() >= self.level(strata()) {
            let origin = Origin { key_rank, ..origin };
            let row = (
                rank,
                row.kind,
                origin,
                row.differing,
                row.source,
                row.target,
            );
            self.packed
                .extend(postcard::to_stdvec(&row).unwrap_or_default());
        }
        if self.packed.len() > MOST_BYTES / 2 {
            self.settle();
        }
    }

    /// Makes cases of the rows that were added.
    pub(crate) fn settle(&mut self) {
        type Packed = (u64, Kind, Origin, Vec<usize>, Option<Row>, Option<Row>);
        let packed = std::mem::take(&mut self.packed);
        let mut rest = &packed[..];
        while let Ok((row, after)) = postcard::take_from_bytes::<Packed>(rest) {
            let (rank, kind, origin, differing, source, target) = row;
            rest = after;
            if rank.leading_zeros() < self.level(strata(kind, differing.iter().copied())) {
                continue;
            }
            let cell = |&at: &usize| {
                Some(Cell::new(
                    at,
                    Sides::new(&source.as_ref()?[at], &target.as_ref()?[at]),
                ))
            };
            let cells = differing.iter().filter_map(cell).collect();
            let row = context(&source.or(target).unwrap_or_default());
            self.insert(
                rank,
                Case {
                    kind,
                    origin,
                    row,
                    cells,
                },
            );
        }
    }

    /// Drops the first case of a key that has been read again.
    pub(crate) fn forget(&mut self, key: &[Value]) -> Option<Origin> {
        let rank = Self::rank(key);
        let case = self.cases.remove(&rank)?;
        self.bytes -= case.weight();
        for at in case.strata() {
            self.stratum(at).seen -= 1;
            self.tally(rank, at, -1);
        }
        Some(case.origin)
    }

    fn insert(&mut self, rank: u64, case: Case) {
        let (strata, bytes) = (Vec::from_iter(case.strata()), case.weight());
        self.cases.insert(rank, case);
        self.count(rank, &strata, bytes);
    }

    /// Notes what a case has gained, and makes room.
    fn count(&mut self, rank: u64, strata: &[usize], bytes: usize) {
        strata.iter().for_each(|at| self.tally(rank, *at, 1));
        self.bytes += bytes;
        let is_crowded = self.cells > MOST_CELLS && self.room(LONE) / 2 >= FEWEST_ROWS;
        self.halvings += u32::from(is_crowded);
        let is_full = strata
            .iter()
            .any(|at| self.strata[*at].kept > self.room(*at));
        if is_crowded || is_full || self.bytes > MOST_BYTES {
            let fullest = self.strata.iter().map(|it| it.kept).max().unwrap_or(0);
            let most = if is_crowded || is_full {
                usize::MAX
            } else {
                fullest / 2
            };
            for at in 0..self.strata.len() {
                self.strata[at].level += u32::from(self.strata[at].kept > self.room(at).min(most));
            }
            self.thin();
        }
    }

    fn thin(&mut self) {
        let mut cases = std::mem::take(&mut self.cases);
        cases.retain(|rank, case| rank.leading_zeros() >= self.level(case.strata()));
        self.strata.iter_mut().for_each(|it| it.kept = 0);
        self.cells = 0;
        for (rank, case) in &cases {
            case.strata().for_each(|at| self.tally(*rank, at, 1));
        }
        self.bytes = cases.values().map(Case::weight).sum();
        self.cases = cases;
    }
}

/// For a comparison that sees one column at a time, and ranks the rows itself.
#[cfg(feature = "lake")]
impl Evidence {
    /// The highest rank that is kept of about so many `rows`: those of a lone `kind`, or those that differ in a column.
    pub(crate) fn highest_rank(&mut self, kind: Kind, column: Option<usize>, rows: usize) -> u64 {
        for at in strata(kind, column.into_iter()) {
            // They may be fewer than it seems, and then all count.
            let needed = (rows * 3 / 4)
                .div_ceil(self.room(at))
                .next_power_of_two()
                .ilog2();
            let stratum = self.stratum(at);
            if stratum.level < needed {
                stratum.level = needed;
                if stratum.kept > 0 {
                    self.thin();
                }
            }
        }
        let level = self.level(strata(kind, column.into_iter()));
        u64::MAX.checked_shr(level).unwrap_or(0)
    }

    pub(crate) fn has(&self, rank: u64) -> bool {
        self.cases.contains_key(&rank)
    }

    /// Takes a lone row's key, or a changed row's key with one of its differing cells.
    pub(crate) fn add_part(
        &mut self,
        (rank, kind): (u64, Kind),
        key: &[Value],
        cell: Option<(usize, Sides<&Value>)>,
    ) {
        let cell = cell.map(|(at, values)| Cell::new(at, values));
        match (self.cases.get_mut(&rank), cell) {
            (Some(case), Some(cell)) => {
                let (stratum, bytes) = (cell.at + LONE, cell.weight());
                case.cells.push(cell);
                self.count(rank, &[stratum], bytes);
            }
            (_, cell) => {
                let case = Case {
                    kind,
                    origin: Origin::default(),
                    row: context(key),
                    cells: Vec::from_iter(cell),
                };
                self.insert(rank, case);
            }
        }
    }

    /// The columns that could say where the changed rows are: the first times, and those with few values in these `rows`.
    pub(crate) fn telling_columns(&self, layout: &RowLayout, rows: &[Context]) -> Vec<usize> {
        use super::{columns::says_updated, places::TIMES_TRIED};
        let changed = self.cases().filter(|it| it.kind == Kind::Changed).count();
        let mut times = 0;
        let is_telling = |at: &usize| {
            let values = Vec::from_iter(rows.iter().filter_map(|row| row.get(*at)?.as_ref()));
            let is_time = values
                .iter()
                .find(|it| !it.is_null())
                .is_some_and(|it| signs::is_time(it));
            let distinct = hashbrown::HashSet::<&Value>::from_iter(values.iter().copied());
            times += usize::from(is_time);
            let is_tried = times <= TIMES_TRIED || says_updated(layout.name(*at));
            is_time && is_tried
                || distinct.len() * 2 < values.len() && !layout.rules[*at].common.is_float()
        };
        let columns = layout.key_width..layout.compared_width;
        (columns
            .filter(|_| changed >= super::stretch::FEWEST)
            .filter(is_telling))
        .collect()
    }

    /// Takes one more cell of a case's row.
    pub(crate) fn fill(&mut self, rank: u64, at: usize, value: &Value) {
        if let Some(case) = self.cases.get_mut(&rank) {
            let bytes = fill(&mut case.row, at, value);
            self.count(rank, &[], bytes);
        }
    }
}

/// Sets a cell, and returns by how many bytes the row has grown.
#[cfg(feature = "lake")]
pub(crate) fn fill(row: &mut Context, at: usize, value: &Value) -> usize {
    let added = (at + 1).saturating_sub(row.len());
    row.resize(row.len() + added, None);
    added * size_of::<Value>() + bytes_outside(row[at].insert(shortened(value)))
}

/// Of a large value, only its stand-in may have been read. So none shows how it starts.
pub(super) fn context(row: &[Value]) -> Context {
    let cell = |value: &Value| match value.large_digest() {
        Some(digest) => Value::Text(format!("(a large value, {digest:.16})").into()),
        None => shortened(value),
    };
    row.iter().map(|value| Some(cell(value))).collect()
}

fn weight(row: &Context) -> usize {
    size_of_val(&row[..]) + row.iter().flatten().map(bytes_outside).sum::<usize>()
}

fn bytes_outside(value: &Value) -> usize {
    Value::weight(std::slice::from_ref(value)) - size_of::<Row>() - size_of::<Value>()
}

/// A part of a key, as it sorts: in a text file 999 comes before 1000 too.
pub(super) fn place(value: &Value) -> Value {
    signs::typed(&shortened(value)).into_owned()
}

/// A value of modest size, which equals another only if the two did before.
pub(super) fn shortened(value: &Value) -> Value {
    let (start, rank) = match value {
        _ if bytes_outside(value) <= LONGEST_VALUE => return value.clone(),
        Value::Text(text) | Value::Json(text) => (
            &text[..text.floor_char_boundary(LONGEST_VALUE / 2)],
            Evidence::rank(text),
        ),
        _ => ("", Evidence::rank(value)),
    };
    Value::Text(format!("{start}… {rank:x}").into())
}
