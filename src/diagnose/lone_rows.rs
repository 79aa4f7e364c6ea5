//! The causes of rows that only one side has.

use hashbrown::HashMap;

use super::chance::{CERTAIN, surprise};
use super::evidence::{Cell, Context, Evidence};
use super::values::{Clue, explain};
use super::{Count, Inquiry};
use crate::model::{CauseKind, Kind, Sides};
use crate::text::thousands;

/// Extra rows are hard deletes anyway, so less is asked of their surplus than of other signs.
const LIKELY: f64 = CERTAIN / 2.0;
/// Without a key, each column is tried as the one that differs, up to so many.
const MOST_COLUMNS_TRIED: usize = 100;

impl Inquiry<'_> {
    pub(super) fn explain_duplicates(&mut self) {
        for (kind, what) in [
            (
                Kind::Extra,
                "the target has COUNT too many under keys that it repeats: a load that ran twice?",
            ),
            (
                Kind::Missing,
                "the target lacks COUNT under keys that the source repeats: a load that drops duplicates?",
            ),
        ] {
            let copies = self.leads_where(|it| it.case.kind == kind && it.case.origin.is_duplicate);
            if !copies.is_empty() {
                let count = self.count(&copies, kind);
                self.claim(
                    CauseKind::Duplicates,
                    None,
                    count,
                    what.replace("COUNT", &count.to_string()),
                );
                self.mark_explained(&copies);
            }
        }
    }

    /// A missing and an extra row that are alike but for the key. Without a key, that is any one column.
    pub(super) fn explain_twins(&mut self) {
        let (layout, rows) = (self.layout, self.totals.rows);
        if rows.missing == 0 || rows.extra == 0 {
            return;
        }
        if !layout.whole_row_key {
            return self.explain_changed_keys();
        }
        for at in 0..layout.compared_width.min(MOST_COLUMNS_TRIED) {
            let twins = self.twins(at..at + 1);
            let cells = self.cells_of(&twins, at);
            for (sign, clues) in
                explain(clues(&cells), self.usual(at).collect(), self.is_flag(at), 1)
            {
                let count =
                    self.explain_pairs(&Vec::from_iter(clues.iter().map(|it| twins[it.lead])));
                let text = self.describe(at, &sign, &clues, count);
                self.claim(sign.kind(), Some(at), count.times(2), text);
            }
        }
    }

    fn explain_changed_keys(&mut self) {
        let width = self.layout.key_width;
        let twins = self.twins(0..width);
        if twins.is_empty() {
            return;
        }
        let count = self.explain_pairs(&twins);
        let parts = Vec::from_iter(
            (0..width)
                .map(|at| (at, self.cells_of(&twins, at)))
                .filter(|(_, it)| !it.is_empty()),
        );
        let names = self
            .layout
            .names(parts.iter().map(|(at, _)| *at))
            .join(", ");
        let how = parts.iter().find_map(|(at, cells)| {
            let (sign, clues) = explain(clues(cells), Vec::new(), false, 1)
                .into_iter()
                .next()?;
            (clues.len() == twins.len()).then(|| self.describe(*at, &sign, &clues, count))
        });
        let text = match how {
            Some(how) => {
                format!("missing and extra rows are the same but for the key, since {how}")
            }
            None => format!(
                "the target has {count} under another {names}, so each is both missing and extra: a changed key?"
            ),
        };
        let column = (parts.len() == 1).then(|| parts[0].0);
        self.claim(CauseKind::KeyChanged, column, count.times(2), text);
    }

    /// The leads that are alike in all cells but the `free` ones, if there are more than by chance.
    fn twins(&self, free: std::ops::Range<usize>) -> Vec<Sides<usize>> {
        // Changing a key is a write.
        let update = self.update_column();
        let likeness = |row: &Context| {
            let cells = row
                .iter()
                .enumerate()
                .filter(|(at, _)| !free.contains(at) && Some(*at) != update);
            cells.fold(0, |hash, cell| Evidence::rank((hash, cell)))
        };
        let mut groups = HashMap::<u64, (Sides<Vec<usize>>, usize)>::new();
        let mut lone = Sides::<usize>::default();
        for (lead, it) in self
            .leads
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_explained)
        {
            if let Some(side) = it.side() {
                groups.entry(likeness(&it.case.row)).or_default().0[side].push(lead);
                lone[side] += 1;
            }
        }
        // A search of the keys alone knows no more of them.
        let agreeing = Vec::from_iter(
            self.evidence
                .agreeing
                .iter()
                .filter(|it| it.len() == self.layout.compared_width),
        );
        for row in &agreeing {
            groups.entry(likeness(row)).or_default().1 += 1;
        }
        // How often rows of one side are alike says how often those of both would be.
        let pairs = |rows: usize| (rows * rows.saturating_sub(1) / 2) as f64;
        let alike = groups
            .values()
            .map(|(it, agreeing)| pairs(it.source.len() + agreeing))
            .sum::<f64>();
        let chance = (alike + 1.0) / (pairs(lone.source + agreeing.len()) + 1.0);
        let twins =
            groups
                .values()
                .filter_map(|(leads, _)| match (&leads.source[..], &leads.target[..]) {
                    ([source], [target]) => Some(Sides::new(*source, *target)),
                    _ => None,
                });
        let mut twins = Vec::from_iter(twins);
        twins.sort_unstable_by_key(|it| it.source);
        let (fewer, more) = (lone.source.min(lone.target), lone.source.max(lone.target));
        twins.retain({
            let is_beyond_chance = surprise(twins.len(), fewer, chance * more as f64) >= CERTAIN;
            move |_| is_beyond_chance
        });
        twins
    }

    /// The twins' cells in this column where they differ, each with its place among the twins.
    fn cells_of(&self, twins: &[Sides<usize>], at: usize) -> Vec<(usize, Cell)> {
        let cell = |(index, twin): (usize, &Sides<usize>)| {
            let values = twin.map(|lead| self.leads[lead].value(at)).both()?;
            (values.source != values.target).then(|| (index, Cell::new(at, values)))
        };
        twins.iter().enumerate().filter_map(cell).collect()
    }

    /// Counts pairs of twins, and marks them. A sample holds both rows of only some, which stand for the others.
    fn explain_pairs(&mut self, twins: &[Sides<usize>]) -> Count {
        let rows = self.totals.rows;
        let weight =
            |kind| rows.of(kind) as f64 / self.leads_where(|it| it.case.kind == kind).len() as f64;
        let estimate = twins.len() as f64 * weight(Kind::Missing) * weight(Kind::Extra);
        let most = rows.missing.min(rows.extra) as f64;
        let is_sampled = estimate > twins.len() as f64;
        let margin = if is_sampled {
            3.0 * estimate / (twins.len() as f64).sqrt()
        } else {
            0.0
        };
        let pairs = if estimate + margin >= most {
            most
        } else {
            estimate
        };
        self.mark_explained(&Vec::from_iter(
            twins.iter().flat_map(|it| [it.source, it.target]),
        ));
        for (kind, all) in [(Kind::Missing, rows.missing), (Kind::Extra, rows.extra)] {
            let (kept, open) = (
                self.leads_where(|it| it.case.kind == kind),
                self.leads_where(|it| it.case.kind == kind && !it.is_explained),
            );
            let unseen = ((pairs / all as f64 * kept.len() as f64).round() as usize)
                .saturating_sub(twins.len());
            // Spread evenly, so that those that are left form no stretch.
            let is_unseen = |at: &usize| (at + 1) * unseen / open.len() > at * unseen / open.len();
            self.mark_explained(&Vec::from_iter(
                (0..open.len()).filter(is_unseen).map(|at| open[at]),
            ));
        }
        Count {
            rows: pairs as u64,
            is_sampled,
        }
    }

    /// Returns the extra rows if they are a cause. As many missing rows beside them are just as likely noise.
    pub(super) fn explain_hard_deletes(&mut self) -> Vec<usize> {
        let open = |kind| self.leads_where(|it| it.case.kind == kind && !it.is_explained);
        let extra = open(Kind::Extra);
        let (count, missing) = (
            self.count(&extra, Kind::Extra),
            self.count(&open(Kind::Missing), Kind::Missing),
        );
        let is_all = count.rows == self.totals.rows.different();
        let lone = (count.rows + missing.rows) as usize;
        if extra.is_empty() || !is_all && surprise(count.rows as usize, lone, 0.5) < LIKELY {
            return Vec::new();
        }
        let text =
            format!("only the target has {count}: deletes in the source that were not carried?");
        self.claim(CauseKind::HardDeletes, None, count, text);
        self.mark_explained(&extra);
        extra
    }

    /// True if that is all there is to say.
    pub(super) fn explain_empty_target(&mut self) -> bool {
        let rows = self.totals.rows;
        let is_empty =
            rows.target == 0 && rows.different() == rows.source && !self.evidence.is_partial;
        if is_empty {
            let text = format!(
                "every row that was compared is missing, {} in all: a load that has not run, or has stopped?",
                thousands(rows.missing)
            );
            self.claim(
                CauseKind::KeyRange,
                None,
                Count {
                    rows: rows.missing,
                    is_sampled: false,
                },
                text,
            );
            self.leads.iter_mut().for_each(|it| it.is_explained = true);
        }
        is_empty
    }
}

fn clues(cells: &[(usize, Cell)]) -> Vec<Clue<'_>> {
    let clue = |(lead, cell): (usize, _)| Clue {
        lead,
        cell,
        more: Vec::new(),
    };
    cells
        .iter()
        .map(|(lead, cell)| clue((*lead, cell)))
        .collect()
}
