//! The differences with the lowest keys, gathered as the columns go by so that none is read twice.

use std::collections::BTreeMap;

use super::gap::Gap;
use super::local::join::Place;
use super::plan::Plan;
use crate::model::{Cells, ColumnCounts, Difference, Kind, Row, Side, Sides, Value};

/// How many samples a column has of its own.
pub(super) const COLUMN_SAMPLES: usize = 3;

/// The items with the lowest keys.
pub(super) struct Firsts<T> {
    most: usize,
    pub items: BTreeMap<Row, T>,
}

impl<T> Firsts<T> {
    pub(super) fn new(most: usize) -> Self {
        Self {
            most,
            items: BTreeMap::new(),
        }
    }

    pub(super) fn would_take(&self, key: &Row) -> bool {
        self.items.len() < self.most
            || (self.items.last_key_value()).is_some_and(|(last, _)| key < last)
    }

    pub(super) fn offer(&mut self, items: impl IntoIterator<Item = (Row, T)>) {
        for (key, item) in items {
            if self.would_take(&key) {
                self.items.insert(key, item);
                if self.items.len() > self.most {
                    self.items.pop_last();
                }
            }
        }
    }
}

/// How one column differs.
#[derive(Default)]
pub(super) struct ColumnFindings {
    pub mismatching: u64,
    /// Those in which this side is NULL.
    pub nulls: Sides<u64>,
    pub gap: Gap,
    /// The first few, in the order of their keys.
    pub samples: Vec<(Row, Sides<Value>)>,
}

impl ColumnFindings {
    /// Counts one pair of values that differ.
    pub(super) fn add(&mut self, key: &[Value], values: Sides<&Value>, has_gap: bool) {
        self.mismatching += 1;
        for side in Side::BOTH {
            self.nulls[side] += u64::from(values[side].is_null());
        }
        if has_gap {
            self.gap.offer(values.source, values.target);
        }
        self.add_sample(key, values);
    }

    /// Adds what a report says of the compared cell `at` besides its counts.
    pub(super) fn describe(self, plan: &Plan, at: usize, counts: &mut ColumnCounts) {
        counts.null_in_source = Some(self.nulls.source);
        counts.null_in_target = Some(self.nulls.target);
        counts.largest_gap = self
            .gap
            .shown()
            .filter(|_| !plan.layout.masked.contains(&at));
        let sample = |(key, values): (Row, _)| changed(plan, &key, &[(at, values)]);
        let samples = self.samples.into_iter().take(plan.samples);
        counts.samples = samples.map(sample).collect();
    }

    pub(super) fn add_sample(&mut self, key: &[Value], values: Sides<&Value>) {
        let place = self.samples.partition_point(|(other, _)| other[..] <= *key);
        if place < COLUMN_SAMPLES {
            let sample = (key.to_vec(), values.map(Value::clone));
            self.samples.insert(place, sample);
            self.samples.truncate(COLUMN_SAMPLES);
        }
    }
}

/// The first differing rows among those whose key does not repeat.
pub(super) struct Samples {
    /// The differing cells of each row. A row among the first overall is among the first of each
    /// column in which it differs, so it has them all.
    changed: Firsts<Vec<(usize, Sides<Value>)>>,
    /// The cells outside the key of each missing or extra row.
    lone: Vec<(Row, Place, Cells)>,
}

impl Samples {
    pub(super) fn new(plan: &Plan, lone: Firsts<Place>) -> Self {
        let lone = lone.items.into_iter();
        let mut lone = Vec::from_iter(lone.map(|(key, place)| (key, place, Cells::new())));
        lone.sort_by_key(|(_, place, _)| place.order());
        Self {
            changed: Firsts::new(plan.samples),
            lone,
        }
    }

    /// The places of the missing and extra rows, by partition, side and position.
    pub(super) fn lone_places(&self) -> Vec<Place> {
        self.lone.iter().map(|(_, place, _)| *place).collect()
    }

    /// A cell of the row at this index of [`Samples::lone_places`].
    pub(super) fn add_lone(&mut self, index: usize, plan: &Plan, at: usize, value: &Value) {
        let shown = plan.layout.shown(at, value).shown();
        self.lone[index]
            .2
            .insert(plan.layout.name(at).to_owned(), shown);
    }

    pub(super) fn would_take(&self, key: &Row) -> bool {
        self.changed.would_take(key) || self.changed.items.contains_key(key)
    }

    pub(super) fn add_changed(&mut self, key: Row, column: usize, values: Sides<Value>) {
        match self.changed.items.get_mut(&key) {
            Some(cells) => cells.push((column, values)),
            None => self.changed.offer([(key, vec![(column, values)])]),
        }
    }

    pub(super) fn into_differences(self, plan: &Plan) -> Vec<(Row, Difference)> {
        let changed = self.changed.items.into_iter().map(|(key, mut cells)| {
            cells.sort_by_key(|(column, _)| *column);
            let difference = changed(plan, &key, &cells);
            (key, difference)
        });
        let lone = self.lone.into_iter().map(|(key, place, cells)| {
            let (kind, source, target) = match place.side {
                Side::Source => (Kind::Missing, Some(cells), None),
                Side::Target => (Kind::Extra, None, Some(cells)),
            };
            let difference = Difference {
                kind,
                key: shown_key(plan, &key),
                columns: Vec::new(),
                source,
                target,
            };
            (key, difference)
        });
        changed.chain(lone).collect()
    }
}

fn shown_key(plan: &Plan, key: &[Value]) -> Vec<Option<String>> {
    plan.layout
        .shown_row(key)
        .iter()
        .map(Value::shown)
        .collect()
}

/// A changed row, from the cells in which it differs.
fn changed(plan: &Plan, key: &[Value], cells: &[(usize, Sides<Value>)]) -> Difference {
    let shown = |side: Side| {
        let cell = |(at, values): &(usize, Sides<Value>)| {
            (
                plan.layout.name(*at).to_owned(),
                plan.layout.shown(*at, &values[side]).shown(),
            )
        };
        Some(cells.iter().map(cell).collect())
    };
    Difference {
        kind: Kind::Changed,
        key: shown_key(plan, key),
        columns: plan.layout.names(cells.iter().map(|(at, _)| *at)),
        source: shown(Side::Source),
        target: shown(Side::Target),
    }
}
