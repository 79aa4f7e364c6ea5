//! A pair's differences, a page at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, Ledger};
use crate::model::{Difference, Kind};
use crate::monitor::slo::figures::Counts;
use crate::monitor::{Time, after, describe_key};
use crate::text::cell;
use crate::verdict::Standing;

/// What has become of a key that was seen to differ.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shelf {
    #[default]
    Open,
    InFlight,
    Unverified,
    Accepted,
    Resolved,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Filter {
    pub kind: Option<Kind>,
    pub column: Option<String>,
    /// A key as in `7`, `7, eu` or `id=7`, or its digest. A `*` or `…` ends the start of a value.
    pub key: Option<String>,
}

pub(crate) struct Listing {
    pub shelf: Shelf,
    pub filter: Filter,
    /// The [`Listed::next`] of the page before.
    pub after: Option<(Time, String)>,
    pub limit: usize,
}

#[derive(Default)]
pub(crate) struct Listed {
    pub differences: Vec<ListedDifference>,
    /// How many come before the listed ones.
    pub skipped: usize,
    /// The keys that pass the filter. Resolved ones are not counted.
    pub totals: BTreeMap<Shelf, usize>,
    pub next: Option<(Time, String)>,
}

/// Its JSON form is part of the API.
#[derive(Serialize)]
pub(crate) struct ListedDifference {
    /// The digest of its key.
    pub id: String,
    /// Holds no more than may be stored: its key is empty where that would be the whole row.
    #[serde(flatten)]
    pub difference: Difference,
    /// More than one where the key repeats.
    pub rows: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub since: Time,
    pub last_seen: Time,
    /// The earliest time at which a row in flight is confirmed.
    pub counts_from: Option<Time>,
    /// The id of the decision that accepts it.
    pub accepted: Option<String>,
    pub resolved: Option<Time>,
    #[serde(skip)]
    pub revised_at: Option<Time>,
}

impl Listed {
    pub fn total(&self, shelf: Shelf) -> usize {
        self.totals.get(&shelf).copied().unwrap_or(0)
    }
}

impl Filter {
    pub fn lets_through(&self, id: &str, entry: &Entry, key_columns: &[String]) -> bool {
        let has_key = |wanted: &str| {
            wanted.trim() == id
                || is_key(wanted, key_columns, &entry.shown_key().unwrap_or_default())
        };
        self.kind.is_none_or(|kind| kind == entry.kind)
            && self
                .column
                .as_ref()
                .is_none_or(|it| entry.columns.names().contains(&it.as_str()))
            && self.key.as_deref().is_none_or(has_key)
    }
}

/// A value without its column's name stands for that place in the key, or for any if it is the only one.
fn is_key(wanted: &str, columns: &[String], parts: &[Option<String>]) -> bool {
    let is_value = |value: &str, part: &Option<String>| {
        let (shown, start) = (cell(part.as_deref()), value.strip_suffix(['*', '…']));
        let part = part.as_deref().unwrap_or(&shown);
        [part, &shown].contains(&value) || start.is_some_and(|start| part.starts_with(start))
    };
    let fits = |term: &str, may_be_bare: &dyn Fn(usize) -> bool| {
        columns
            .iter()
            .zip(parts)
            .enumerate()
            .any(|(at, (column, part))| {
                let named = term
                    .trim()
                    .strip_prefix(column)
                    .and_then(|it| it.strip_prefix('='));
                named.is_some_and(|value| is_value(value, part))
                    || may_be_bare(at) && is_value(term.trim(), part)
            })
    };
    fits(wanted, &|_| true)
        || wanted
            .split(',')
            .enumerate()
            .all(|(place, term)| fits(term, &|at| at == place))
        || !parts.is_empty() && wanted.trim() == describe_key(columns, parts)
}

impl Entry {
    fn shelf(&self) -> Shelf {
        match self.standing() {
            Standing::Confirmed if self.counts() => Shelf::Open,
            Standing::Confirmed => Shelf::Accepted,
            Standing::Unverified => Shelf::Unverified,
            Standing::InFlight | Standing::Right => Shelf::InFlight,
        }
    }

    pub fn listed(&self, id: &str) -> ListedDifference {
        let values = self.values.as_ref();
        ListedDifference {
            id: id.to_owned(),
            difference: Difference {
                kind: self.kind,
                key: self.shown_key().unwrap_or_default(),
                columns: self
                    .columns
                    .names()
                    .into_iter()
                    .map(str::to_owned)
                    .collect(),
                source: values.and_then(|values| values.source.clone()),
                target: values.and_then(|values| values.target.clone()),
            },
            rows: self.rows.total(),
            counts: self.rows,
            since: self.since(),
            last_seen: self.last_seen,
            counts_from: None,
            accepted: self.accepted.as_ref().map(|it| it.by.clone()),
            resolved: None,
            revised_at: self.revised_at,
        }
    }
}

impl Ledger {
    /// Oldest first. It has none that are resolved.
    pub fn list(&self, listing: &Listing, key_columns: &[String], allowance: Duration) -> Listed {
        let (mut found, mut totals) = (Vec::new(), BTreeMap::new());
        let wanted =
            |(id, entry): &(&str, &Entry)| listing.filter.lets_through(id, entry, key_columns);
        for (id, entry) in self.entries().filter(wanted) {
            *totals.entry(entry.shelf()).or_default() += 1;
            found.extend((entry.shelf() == listing.shelf).then(|| ((entry.since(), id), entry)));
        }
        found.sort_unstable_by_key(|&(place, _)| place);
        let skipped = listing.after.as_ref().map_or(0, |(since, id)| {
            found.partition_point(|&(place, _)| place <= (*since, id.as_str()))
        });
        let (page, rest) = found[skipped..].split_at(listing.limit.min(found.len() - skipped));
        let show = |&((_, id), entry): &((Time, &str), &Entry)| ListedDifference {
            counts_from: (entry
                .watch
                .began()
                .filter(|_| listing.shelf == Shelf::InFlight))
            .map(|began| after(Time::UNIX_EPOCH, began + allowance)),
            ..entry.listed(id)
        };
        Listed {
            differences: page.iter().map(show).collect(),
            next: (page.last().filter(|_| !rest.is_empty()))
                .map(|&((since, id), _)| (since, id.to_owned())),
            skipped,
            totals,
        }
    }
}
