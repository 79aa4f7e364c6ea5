//! The causes of changed rows: what was done to a column, and rows that are out of date.

use hashbrown::HashMap;

use super::chance::{CERTAIN, surprise};
use super::evidence::Case;
use super::signs::{Sign, times, typed};
use super::stretch::FEWEST;
use super::values::{Clue, explain};
use super::{Count, Inquiry};
use crate::model::{CauseKind, Kind, Side, Value};

/// A believed sign in a column, and the leads that show it.
struct Found {
    at: usize,
    sign: Sign,
    leads: Vec<usize>,
    text: String,
    count: Count,
}

impl Inquiry<'_> {
    pub(super) fn explain_columns(&mut self) {
        let mut found = self.signs_by_column();
        if self.set_old_versions_aside(&found) {
            found = self.signs_by_column();
        }
        for Found {
            at,
            sign,
            leads,
            text,
            count,
        } in &found
        {
            let is_everywhere =
                self.usual(*at).next().is_some() && self.usual(*at).all(|it| sign.spares(it));
            for lead in leads {
                self.leads[*lead].open.retain(|it| it != at);
                self.leads[*lead].needs_place &= !is_everywhere;
            }
            // A swap is said once, of its first column.
            let partner = found
                .iter()
                .find(|it| *sign == Sign::ValueOf(it.at) && it.sign == Sign::ValueOf(*at));
            match partner {
                Some(partner) if partner.at < *at => {}
                Some(partner) => {
                    let [name, other] = [*at, partner.at].map(|it| self.layout.name(it));
                    let text =
                        format!("{name} and {other} are swapped in {count}: a load by position?");
                    self.claim(sign.kind(), Some(*at), *count, text);
                }
                None => self.claim(sign.kind(), Some(*at), *count, text.clone()),
            }
        }
        self.explain_notations();
        for lead in self
            .leads
            .iter_mut()
            .filter(|it| it.case.kind == Kind::Changed)
        {
            lead.is_explained |= lead.open.is_empty();
        }
    }

    fn signs_by_column(&self) -> Vec<Found> {
        let mut columns = Vec::from_iter((0..self.layout.compared_width).map(|_| Vec::new()));
        for (lead, it) in self
            .leads
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_explained)
        {
            for (cell, more) in it.case.cells.iter().zip(values_of_other_columns(it.case)) {
                columns[cell.at].push(Clue { lead, cell, more });
            }
        }
        let differing = columns.iter().filter(|it| !it.is_empty()).count();
        let mut found = Vec::new();
        for (at, clues) in columns
            .into_iter()
            .enumerate()
            .filter(|(_, it)| !it.is_empty())
        {
            for (sign, clues) in
                explain(clues, self.usual(at).collect(), self.is_flag(at), differing)
            {
                let leads = Vec::from_iter(clues.iter().map(|it| it.lead));
                let count = self.count_in_column(&leads, at);
                let text = self.describe(at, &sign, &clues, count);
                found.push(Found {
                    at,
                    sign,
                    leads,
                    text,
                    count,
                });
            }
        }
        found
    }

    /// Dates in another order, a decimal comma and the like are found for a column as a whole.
    fn explain_notations(&mut self) {
        let mut open = vec![Vec::new(); self.layout.compared_width];
        for (lead, it) in self
            .leads
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_explained)
        {
            it.open.iter().for_each(|at| open[*at].push(lead));
        }
        for (at, leads) in open.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            let setting = |leads: &[usize]| {
                let cells = leads.iter().filter_map(|it| self.leads[*it].case.cell(at));
                self.layout.spelling_setting(at, cells.map(|it| &it.values))
            };
            // A few cells rule out most columns.
            if let Some(setting) =
                setting(&leads[..leads.len().min(20)]).and_then(|_| setting(leads))
            {
                let (name, count) = (self.layout.name(at), self.count_in_column(leads, at));
                let text = format!(
                    "{name} is only spelt otherwise in {count}: two exporters? To accept that, add {setting}"
                );
                self.claim(CauseKind::Spelling, Some(at), count, text);
                leads
                    .iter()
                    .for_each(|lead| self.leads[*lead].open.retain(|it| *it != at));
            }
        }
    }

    /// An old version of a row differs in all that was written since, and that says nothing about its columns.
    fn set_old_versions_aside(&mut self, found: &[Found]) -> bool {
        let Some(at) = self.update_column() else {
            return false;
        };
        let is_older = |case: &Case| {
            let values = &case.cell(at)?.values;
            let [source, target] = Side::BOTH.map(|side| typed(&values[side]));
            let are_alike = std::mem::discriminant(&*source) == std::mem::discriminant(&*target);
            // No row was written on the first day of 1970, so that is a placeholder.
            let is_unset = times::nanos(&target).is_some_and(|it| it <= times::DAY);
            (are_alike && !is_unset && !matches!(*source, Value::Text(_))).then(|| target < source)
        };
        let mut mangled_cells = vec![0; self.leads.len()];
        let is_placeholder = |it: &Sign| matches!(it, Sign::Constant(_) | Sign::Nulled);
        for lead in found
            .iter()
            .filter(|it| !is_placeholder(&it.sign))
            .flat_map(|it| &it.leads)
        {
            mangled_cells[*lead] += 1;
        }
        // Rows that are all a day old have one offset too. But their other cells differ in no such way.
        let is_real = |it: &&Found| {
            let only_mangled = it
                .leads
                .iter()
                .filter(|it| mangled_cells[**it] == self.leads[**it].case.cells.len());
            !matches!(it.sign, Sign::Shifted(_) | Sign::Constant(_))
                || only_mangled.count() * 2 > it.leads.len()
                || it.count.rows * 10 > self.totals.rows.source * 9
                || matches!(it.sign, Sign::Constant(_))
                    && it
                        .leads
                        .iter()
                        .all(|it| self.leads[*it].case.cells.len() == 1)
        };
        let mut ages = Vec::from_iter(self.leads.iter().map(|it| is_older(it.case)));
        for lead in found
            .iter()
            .filter(|it| it.at == at)
            .filter(is_real)
            .flat_map(|it| &it.leads)
        {
            ages[*lead] = None;
        }
        let mut older = Vec::from_iter((0..ages.len()).filter(|lead| ages[*lead] == Some(true)));
        // Noise in the column itself goes both ways, and seldom comes with another changed cell.
        if surprise(older.len(), ages.iter().flatten().count(), 0.5) < CERTAIN {
            let has_more = |lead: &usize| self.leads[*lead].case.cells.len() > 1;
            let with_more = (0..ages.len())
                .filter(|it| ages[*it].is_some() && has_more(it))
                .count();
            older.retain(has_more);
            let is_all =
                older.len() == ages.iter().flatten().count() && self.layout.update.is_some();
            if !is_all && surprise(older.len(), with_more, 0.5) < CERTAIN {
                return false;
            }
        }
        if older.is_empty() {
            return false;
        }
        let (name, count) = (self.layout.name(at), self.count_in_column(&older, at));
        let text = format!(
            "the target has an older version of {count}, by {name}: lost updates, or a copy that is behind?"
        );
        self.claim(CauseKind::Stale, Some(at), count, text);
        self.mark_explained(&older);
        true
    }

    /// Changes that nothing else explains, where the update column shows no write.
    pub(super) fn explain_silent_writes(&mut self) {
        let Some(at) = self.named_update_column() else {
            return;
        };
        let silent = self.leads_where(|it| {
            it.case.kind == Kind::Changed && !it.is_explained && it.case.cell(at).is_none()
        });
        // Fewer may only be too few to show their real cause.
        if silent.len() >= FEWEST {
            let (name, count) = (self.layout.name(at), self.count(&silent, Kind::Changed));
            let text = format!(
                "{name} is the same in {count} whose other values differ: a write that does not set it?"
            );
            self.claim(CauseKind::Stale, Some(at), count, text);
            self.mark_explained(&silent);
        }
    }

    /// Its compared cell. An age window may read it a second time, as an instant.
    pub(super) fn named_update_column(&self) -> Option<usize> {
        let name = self.layout.name(self.layout.update?);
        (self.layout.key_width..self.layout.compared_width).find(|at| self.layout.name(*at) == name)
    }

    /// The one that the user named, or else a time whose name says that it is one.
    pub(super) fn update_column(&self) -> Option<usize> {
        let is_named_so = |at: &usize| says_updated(self.layout.name(*at)) && self.is_time(*at);
        let mut compared = self.layout.key_width..self.layout.compared_width;
        (self.named_update_column()).or_else(|| compared.find(is_named_so))
    }
}

pub(super) fn says_updated(name: &str) -> bool {
    let name = name.to_lowercase();
    (["updated", "update_", "_update", "modified"].iter()).any(|it| name.contains(it))
}

/// For each differing cell, the other one whose source value its target holds.
fn values_of_other_columns(case: &Case) -> impl Iterator<Item = Vec<Sign>> {
    let sources = case
        .cells
        .iter()
        .filter(|it| case.cells.len() > 1 && !it.values.source.is_null());
    let sources: HashMap<&Value, usize> = sources.map(|it| (&it.values.source, it.at)).collect();
    (case.cells.iter())
        .map(move |it| Vec::from_iter(sources.get(&it.values.target).map(|at| Sign::ValueOf(*at))))
}
