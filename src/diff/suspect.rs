//! What a search hands on: the keys that it could not call equal, with their rows.

use serde::{Deserialize, Serialize};

use crate::compare::{Keyed, RowLayout, Sorter};
use crate::connect::Between;
use crate::diagnose::Agreeing;
use crate::model::{Error, Key, Result, Row, Side, Sides, Timestamp, Value};

/// The rows under one key are paired up in memory.
const ONE_KEY_MEMORY: usize = if cfg!(test) { 1 << 20 } else { 256 << 20 };

/// Takes the weight of a key's rows, without the first of each side.
pub(super) fn check_weight_of_key(weight: usize) -> Result<()> {
    if weight <= ONE_KEY_MEMORY {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "more than {} MB of rows share one key, which is too many to pair up; choose a key that tells rows apart",
        ONE_KEY_MEMORY >> 20
    )))
}

/// A row that has not found its equal yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct Loose {
    pub side: Side,
    pub row: Row,
    key_width: u32,
}

impl Loose {
    pub(crate) fn new(side: Side, row: Row, key_width: usize) -> Self {
        Self {
            side,
            row,
            key_width: key_width as u32,
        }
    }
}

impl Keyed for Loose {
    fn key(&self) -> &[Value] {
        &self.row[..self.key_width as usize]
    }

    fn weight(&self) -> usize {
        Value::weight(&self.row)
    }
}

/// A key, and every row that each side was last seen to hold under it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub key: Row,
    pub rows: Sides<Vec<Row>>,
    /// False for a watched key that the search did not bring up. It is not counted.
    pub in_scan: bool,
    /// Set if the search found this key's rows equal, but the filter hid so many more on one side.
    pub hidden: Option<(Side, usize)>,
}

impl Suspect {
    pub(crate) fn new(key: Row) -> Self {
        Self {
            key,
            rows: Sides::default(),
            in_scan: true,
            hidden: None,
        }
    }

    pub(crate) fn watched(key: Key) -> Self {
        Self {
            in_scan: false,
            ..Self::new(key.0)
        }
    }

    /// How many of its pairs of rows the search has counted as unchanged already.
    pub(crate) fn counted(&self) -> usize {
        self.hidden.map_or(0, |(side, hidden)| {
            self.rows[side].len().saturating_sub(hidden)
        })
    }

    /// Whether it holds the stand-in of a value that is not the same on both sides.
    pub(crate) fn needs_whole_values(&self) -> bool {
        match (&self.rows.source[..], &self.rows.target[..]) {
            ([source], [target]) => (source.iter().zip(target))
                .any(|(a, b)| (a.is_stand_in() || b.is_stand_in()) && a != b),
            _ => self.rows.iter().flatten().flatten().any(Value::is_stand_in),
        }
    }

    /// The update times of one side's rows.
    pub(crate) fn updates(
        &self,
        layout: &RowLayout,
        side: Side,
    ) -> impl Iterator<Item = Timestamp> {
        let update = layout.update;
        self.rows[side]
            .iter()
            .filter_map(move |row| match row.get(update?)? {
                Value::Instant(updated) => Some(*updated),
                _ => None,
            })
    }
}

impl Keyed for Suspect {
    fn key(&self) -> &[Value] {
        &self.key
    }

    fn weight(&self) -> usize {
        let rows = self.rows.iter().flatten().map(|row| Value::weight(row));
        size_of::<Self>() + Value::weight(&self.key) + rows.sum::<usize>()
    }
}

/// The result of searching a part of the key space.
#[derive(Default)]
pub(crate) struct Examined {
    /// Pairs of rows that are known to be equal. A suspect's rows are never among them.
    pub unchanged: u64,
    pub suspects: Sorter<Suspect>,
    /// Some of the equal rows that were fetched.
    pub agreeing: Agreeing,
    /// The sides were cut in orders of their own, so another part may hold a suspect's other rows. This is the source's.
    pub value_range: Option<Between>,
    /// Where a run that ends after this part could be taken up.
    pub end: Option<Key>,
}

impl Examined {
    /// The equal pairs of rows, and one for each suspect.
    pub(crate) fn rows(&self) -> u64 {
        self.unchanged + self.suspects.len()
    }
}
