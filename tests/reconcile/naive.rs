//! The rules of docs/values.md, on rows of plain numbers.

use std::collections::BTreeMap;

use rowdrift::Kind;

pub type Row = Vec<Option<i32>>;

/// How a row differs, and the row on each side.
pub type Found<'a> = (Kind, [Option<&'a Row>; 2]);

pub struct Rules {
    pub key_width: usize,
    /// For each column.
    pub tolerances: Vec<i32>,
    /// The last column must be at least this, on one side or the other.
    pub shared_floor: Option<i32>,
    /// A side has only the rows whose last column is NULL or not this.
    pub deleted: [Option<i32>; 2],
}

impl Rules {
    pub fn agree(&self, column: usize, source: &Row, target: &Row) -> bool {
        match (source[column], target[column]) {
            (Some(a), Some(b)) => (a - b).abs() <= self.tolerances[column],
            (a, b) => a == b,
        }
    }

    /// The number of unchanged rows, and the others in the order of their keys.
    pub fn compare<'a>(&self, sides: &'a [Vec<Row>; 2]) -> (u64, Vec<Found<'a>>) {
        let last = |row: &Row| row[row.len() - 1];
        let mut keys = BTreeMap::<_, [Vec<&Row>; 2]>::new();
        for (side, rows) in sides.iter().enumerate() {
            let exists =
                |row: &&Row| self.deleted[side].is_none() || last(row) != self.deleted[side];
            for row in rows.iter().filter(exists) {
                keys.entry(&row[..self.key_width]).or_default()[side].push(row);
            }
        }
        keys.retain(|_, rows| {
            rows.iter()
                .flatten()
                .any(|row| last(row) >= self.shared_floor)
        });
        let (mut unchanged, mut found) = (0, Vec::new());
        for [mut source, mut target] in keys.into_values() {
            source.sort();
            target.sort();
            let before = source.len();
            cancel(&mut source, &mut target, |a, b| a == b);
            cancel(&mut source, &mut target, |a, b| {
                (0..a.len()).all(|at| self.agree(at, a, b))
            });
            unchanged += (before - source.len()) as u64;
            for at in 0..source.len().max(target.len()) {
                let rows = [source.get(at).copied(), target.get(at).copied()];
                let kind = match rows {
                    [Some(_), Some(_)] => Kind::Changed,
                    [Some(_), None] => Kind::Missing,
                    [None, _] => Kind::Extra,
                };
                found.push((kind, rows));
            }
        }
        (unchanged, found)
    }
}

fn cancel(source: &mut Vec<&Row>, target: &mut Vec<&Row>, equal: impl Fn(&Row, &Row) -> bool) {
    source.retain(|row| {
        let twin = target.iter().position(|other| equal(row, other));
        twin.map(|at| target.remove(at)).is_none()
    });
}
