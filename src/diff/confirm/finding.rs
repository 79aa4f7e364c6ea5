//! One key that differs, with all that is known of it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use crate::compare::RowPair;
use crate::diagnose::{Evidence, Origin};
use crate::diff::plan::Plan;
use crate::diff::suspect::Suspect;
use crate::model::{Difference, Key, Kind, Mismatch, Row, RowCounts, Side, Sides, Value};
use crate::verdict::{Standing, row_digest};

/// A key whose rows differ.
pub(crate) struct Finding {
    pub(crate) plan: Arc<Plan>,
    pub(crate) suspect: Suspect,
    pub(crate) mismatches: Vec<Mismatch>,
    standing: Standing,
    /// The rows with their masked cells hidden, once they are asked for.
    masked: OnceLock<Sides<Vec<Row>>>,
}

impl Finding {
    pub(crate) fn new(
        plan: Arc<Plan>,
        suspect: Suspect,
        mismatches: Vec<Mismatch>,
        standing: Standing,
    ) -> Self {
        Self {
            plan,
            suspect,
            mismatches,
            standing,
            masked: OnceLock::new(),
        }
    }

    pub(crate) fn key(&self) -> Key {
        Key(self.suspect.key.clone())
    }

    pub(crate) fn key_width(&self) -> usize {
        self.suspect.key.len()
    }

    /// `Extra` or `Missing` only if the other side lacks the key; a surplus duplicate is `Changed`.
    pub(crate) fn kind(&self) -> Kind {
        let rows = &self.suspect.rows;
        match (rows.source.is_empty(), rows.target.is_empty()) {
            (true, _) => Kind::Extra,
            (_, true) => Kind::Missing,
            _ => Kind::Changed,
        }
    }

    /// The changed, missing and extra rows under this key.
    pub(crate) fn counts(&self) -> RowCounts {
        let mut counts = RowCounts::default();
        self.mismatches
            .iter()
            .for_each(|mismatch| counts.count(mismatch.kind()));
        counts
    }

    /// The columns that differ in any of its rows.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        let cells = self.mismatches.iter().flat_map(|it| &it.columns);
        (BTreeSet::from_iter(cells).into_iter()).map(|at| self.plan.layout.name(*at))
    }

    /// The differing rows, as they may be shown.
    pub(crate) fn rows(&self) -> impl Iterator<Item = RowPair<'_>> {
        let (layout, rows) = (&self.plan.layout, &self.suspect.rows);
        let mask =
            || Sides::from_fn(|side| rows[side].iter().map(|it| layout.shown_row(it)).collect());
        self.pairs_of(if layout.masked.is_empty() {
            rows
        } else {
            self.masked.get_or_init(mask)
        })
    }

    fn pairs_of<'a>(&'a self, rows: &'a Sides<Vec<Row>>) -> impl Iterator<Item = RowPair<'a>> {
        self.mismatches.iter().map(|mismatch| {
            let row = |side| {
                mismatch.rows[side]
                    .map(|at: usize| &rows[side][at][..self.plan.layout.compared_width])
            };
            RowPair {
                kind: mismatch.kind(),
                source: row(Side::Source),
                target: row(Side::Target),
                differing: &mismatch.columns,
            }
        })
    }

    pub(crate) fn differences(&self) -> impl Iterator<Item = Difference> + '_ {
        self.rows().map(|pair| pair.difference(&self.plan.layout))
    }

    pub(crate) fn add_to(&self, evidence: &mut Evidence, origin: Origin) {
        for (copy, row) in self.pairs_of(&self.suspect.rows).enumerate() {
            let is_duplicate = self.kind() != row.kind;
            evidence.add(
                &self.plan.layout,
                &row,
                copy,
                Origin {
                    is_duplicate,
                    ..origin
                },
            );
        }
    }

    pub(crate) fn standing(&self) -> Standing {
        self.standing
    }

    /// False for a watched key that the search did not bring up. The report does not count those.
    pub(crate) fn in_scan(&self) -> bool {
        self.suspect.in_scan
    }

    /// See [`row_digest`].
    pub(crate) fn row_digest(&self) -> u64 {
        row_digest(&self.suspect.rows, self.plan.layout.compared_width)
    }

    /// A digest of the key and of the cells that differ. It is stored, so its form must stay as it is.
    pub(crate) fn difference_digest(&self) -> String {
        let of_rows = |pair: RowPair<'_>| {
            let rows = pair.source.into_iter().chain(pair.target);
            // A copy too many or too few is known by how it differs from the other side's row.
            let other = &self.suspect.rows[if pair.source.is_some() {
                Side::Target
            } else {
                Side::Source
            }];
            let differs = |row: &[Value], at: usize| match (pair.kind, other.first()) {
                (Kind::Changed, _) => pair.differing.binary_search(&at).is_ok(),
                (_, other) => other.is_some_and(|other| other[at] != row[at]),
            };
            let cells = rows.flat_map(|row| {
                (0..row.len())
                    .filter(move |&at| differs(row, at))
                    .map(|at| row[at].clone())
            });
            let kind = Value::Text(pair.kind.to_string().into());
            Key(self
                .suspect
                .key
                .iter()
                .cloned()
                .chain([kind])
                .chain(cells)
                .collect())
            .digest()
        };
        let mut digests = Vec::from_iter(self.pairs_of(&self.suspect.rows).map(of_rows));
        digests.sort_unstable();
        match &mut digests[..] {
            [only] => std::mem::take(only),
            all => Key(vec![Value::Text(all.concat().into())]).digest(),
        }
    }
}
