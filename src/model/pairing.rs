//! Pairing up the rows that the two sides hold under one key.

use std::cmp::Ordering;

use super::{Kind, Row, Rule, Sides, Value};

/// Rows that agree without being identical are searched for among at most this many pairs.
pub(crate) const MOST_PAIRS_TRIED: usize = 1_000_000;

/// A row that differs, by its position among the key's rows on each side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mismatch {
    pub rows: Sides<Option<usize>>,
    /// The cells that disagree, if both sides have the row.
    pub columns: Vec<usize>,
}

impl Mismatch {
    pub(crate) fn kind(&self) -> Kind {
        match (self.rows.source, self.rows.target) {
            (Some(_), Some(_)) => Kind::Changed,
            (Some(_), None) => Kind::Missing,
            (None, _) => Kind::Extra,
        }
    }
}

/// Whether two rows agree in every cell that has a rule.
#[inline]
pub(crate) fn rows_equal(rules: &[Rule], source: &[Value], target: &[Value]) -> bool {
    rules
        .iter()
        .zip(source)
        .zip(target)
        .all(|((rule, a), b)| rule.equal(a, b))
}

/// Equal rows cancel one for one, the rest pair up in sorted order, and the surplus stands alone.
pub(crate) fn pair_rows(rules: &[Rule], rows: &Sides<Vec<Row>>) -> Vec<Mismatch> {
    let mismatch = |source: Option<usize>, target: Option<usize>| {
        let columns = source
            .zip(target)
            .map_or_else(Vec::new, |(source, target)| {
                let differs = |at: &usize| {
                    !rules[*at].equal(&rows.source[source][*at], &rows.target[target][*at])
                };
                (0..rules.len()).filter(differs).collect()
            });
        (source.is_none() || target.is_none() || !columns.is_empty()).then_some(Mismatch {
            rows: Sides::new(source, target),
            columns,
        })
    };
    if let ([_], [_]) = (&rows.source[..], &rows.target[..]) {
        return Vec::from_iter(mismatch(Some(0), Some(0)));
    }
    let Sides {
        mut source,
        mut target,
    } = without_identical(rules.len(), rows);
    if source.len().saturating_mul(target.len()) <= MOST_PAIRS_TRIED {
        source.retain(|&a| {
            let equal = target
                .iter()
                .position(|&b| rows_equal(rules, &rows.source[a], &rows.target[b]));
            equal.map(|at| target.remove(at)).is_none()
        });
    }
    (0..source.len().max(target.len()))
        .filter_map(|at| mismatch(source.get(at).copied(), target.get(at).copied()))
        .collect()
}

/// The positions of the rows that have no identical twin, in the rows' sorted order.
fn without_identical(width: usize, rows: &Sides<Vec<Row>>) -> Sides<Vec<usize>> {
    let Sides {
        mut source,
        mut target,
    } = Sides::from_fn(|side| {
        let mut positions = Vec::from_iter(0..rows[side].len());
        positions.sort_by_key(|&at| &rows[side][at][..width]);
        positions.into_iter().peekable()
    });
    let mut left = Sides::<Vec<usize>>::default();
    while let (Some(&a), Some(&b)) = (source.peek(), target.peek()) {
        match rows.source[a][..width].cmp(&rows.target[b][..width]) {
            Ordering::Less => left.source.extend(source.next()),
            Ordering::Greater => left.target.extend(target.next()),
            Ordering::Equal => _ = (source.next(), target.next()),
        }
    }
    left.source.extend(source);
    left.target.extend(target);
    left
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Column, ColumnType};

    #[test]
    fn twins_cancel_and_the_rest_pair_in_sorted_order() {
        let columns = Sides::from_fn(|_| Column::new("v", ColumnType::Integer, "int"));
        let rules = [Rule::for_values(&columns, true).unwrap()];
        let rows = Sides::new(vec![9, 5, 5, 1, 7], vec![5, 8, 2]).map(|cells| {
            cells
                .into_iter()
                .map(|cell| vec![Value::Int(cell)])
                .collect::<Vec<_>>()
        });
        let found: Vec<_> = pair_rows(&rules, &rows)
            .iter()
            .map(|row| (row.rows.source, row.rows.target))
            .collect();
        assert_eq!(
            found,
            [
                (Some(3), Some(2)),
                (Some(2), Some(1)),
                (Some(4), None),
                (Some(0), None)
            ]
        );
    }
}
