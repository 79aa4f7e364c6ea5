//! What a watch keeps of the rows that it has read: digests, so that its memory does not grow with the values.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::model::{Packed, Row, Rule, Sides, Timestamp, Value};

/// How the rows of two tables are compared.
#[derive(Clone)]
pub(crate) struct Equality {
    /// One for each compared cell.
    pub rules: Vec<Rule>,
    /// The cells that can agree without being identical, in order. No digest can stand for those.
    pub lenient: Vec<usize>,
    /// The cell that holds the update value, if the target is meant to copy it.
    pub update: Option<(usize, Rule)>,
}

/// What one side held under a key. Having no row is a state too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    digest: u64,
    lenient: Packed,
    pub rows: usize,
    pub updated: Option<Timestamp>,
}

impl Equality {
    pub(super) fn state(&self, rows: &[Row]) -> State {
        let width = self.rules.len();
        let split = |row: &Row| {
            let mut hasher = DefaultHasher::new();
            let exact = (0..width).filter(|at| self.lenient.binary_search(at).is_err());
            exact.for_each(|at| Exact(&row[at]).hash(&mut hasher));
            let lenient = self.lenient.iter().map(|at| row[*at].clone());
            (hasher.finish(), Vec::from_iter(lenient))
        };
        let mut parts = Vec::from_iter(rows.iter().map(split));
        parts.sort_unstable();
        let digest = (parts.iter()).fold(0_u64, |sum, (digest, _)| sum.wrapping_add(*digest));
        let mut lenient = Packed::from_iter(parts.into_iter().map(|(_, cells)| cells));
        lenient.0.shrink_to_fit();
        let updated = |row: &Row| match row[self.update.as_ref()?.0] {
            Value::Instant(time) => Some(time),
            _ => None,
        };
        State {
            digest,
            lenient,
            rows: rows.len(),
            updated: rows.iter().filter_map(updated).max(),
        }
    }

    pub(super) fn agree(&self, source: &State, target: &State) -> bool {
        let [ours, theirs] =
            [source, target].map(|it| it.lenient.rows().flat_map(|row| row.cells()));
        let mut cells = ours.zip(theirs).zip(self.lenient.iter().cycle());
        (source.rows, source.digest) == (target.rows, target.digest)
            && cells.all(|((source, target), at)| {
                self.rules[*at].equal(&source.value(), &target.value())
            })
    }

    pub(super) fn is_one_version(&self, source: Timestamp, target: Timestamp) -> bool {
        (self.update.as_ref()).is_some_and(|(_, rule)| rule.is_same_moment(source, target))
    }

    /// Like [`Equality::is_one_version`], but within the column's tolerance.
    pub(super) fn may_be_one_version(&self, source: Timestamp, target: Timestamp) -> bool {
        (self.update.as_ref())
            .is_some_and(|(_, rule)| rule.equal(&Value::Instant(source), &Value::Instant(target)))
    }
}

/// Changes when the target's rows do, or when the source gains or loses the key.
pub(crate) fn row_digest(rows: &Sides<Vec<Row>>, width: usize) -> u64 {
    let target =
        (rows.target.iter()).map(|row| hash(Vec::from_iter(row[..width].iter().map(Exact))));
    let target = target.fold(0, u64::wrapping_add);
    hash((target, rows.source.is_empty()))
}

/// A cell to be hashed. A large value may have been read whole in one look, and as its stand-in in the next.
pub(super) struct Exact<'a>(pub &'a Value);

impl Hash for Exact<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self.0.large_digest() {
            Some(digest) => (Value::LONGEST_WHOLE, digest).hash(hasher),
            None => self.0.hash(hasher),
        }
    }
}

/// The same in every process. Should a later version hash otherwise, stored evidence is merely gathered again.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
