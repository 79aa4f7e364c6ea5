//! The causes that say which rows differ: a stretch of the key or of time, or a segment.

use hashbrown::{HashMap, HashSet};

use super::chance::{CERTAIN, surprise};
use super::evidence::{Context, Evidence, place};
use super::signs::times::MINUTE;
use super::signs::typed;
use super::stretch::{self, FEWEST, Point};
use super::wording::{key_text, length_of_time};
use super::{Agreeing, Disclosure, Inquiry};
use crate::model::{CauseKind, ColumnType, Kind, Row, Timestamp, Value};

/// Of one kind of cause in one group of rows.
const MOST_NAMED: usize = 5;
const SEGMENT_REASON: &str = "one tenant, shard or partition";
/// So many columns of times are tried besides the update column.
pub(super) const TIMES_TRIED: usize = 3;

/// Leads of one kind, and the rows that they are measured against.
struct Group<'a> {
    kind: Kind,
    leads: Vec<usize>,
    /// Each with how many rows it stands for.
    others: Vec<(&'a Context, f64)>,
    in_stretches: HashSet<usize>,
}

impl Group<'_> {
    fn other_rows(&self) -> f64 {
        self.others.iter().map(|(_, rows)| rows).sum()
    }
}

/// Leads that lie side by side.
struct Stretch<'a> {
    leads: Vec<usize>,
    ends: [Row; 2],
    /// What nearly all of them share, unlike the other rows between those ends.
    segment: Option<Segment<'a>>,
}

/// The value that rows share in a column.
struct Segment<'a> {
    at: usize,
    value: &'a Value,
    leads: Vec<usize>,
    surprise: f64,
}

impl<'a> Inquiry<'a> {
    /// The leads are of one kind, and in order.
    pub(super) fn locate(&mut self, mut leads: Vec<usize>) {
        leads.retain(|lead| {
            let lead = &self.leads[*lead];
            !lead.case.origin.is_outside_scan && (lead.needs_place || !lead.is_explained)
        });
        if leads.len() < FEWEST || self.evidence.is_partial {
            return;
        }
        let mut group = Group {
            kind: self.leads[leads[0]].case.kind,
            others: self.others_than(&leads),
            in_stretches: HashSet::new(),
            leads,
        };
        if !self.layout.whole_row_key {
            self.key_ranges(&mut group);
        }
        let named = self.named_update_column();
        if let Some(at) = named.filter(|at| self.is_time(*at)) {
            self.time_ranges(&mut group, at);
        }
        // If most rows have changed, the rest are those that the fault could not show in.
        if group.kind != Kind::Changed
            || self.count(&group.leads, group.kind).rows as f64 <= group.other_rows()
        {
            self.segments(&mut group);
        }
        let update = self.update_column();
        let values =
            (self.layout.key_width..self.layout.compared_width).filter(|at| Some(*at) != update);
        let times = update
            .into_iter()
            .chain(values)
            .filter(|at| Some(*at) != named && self.is_time(*at));
        for at in Vec::from_iter(times.take(TIMES_TRIED)) {
            // A time that merely grows with the key says nothing new.
            group.leads.retain(|it| !group.in_stretches.contains(it));
            self.time_ranges(&mut group, at);
        }
    }

    /// The rows that agree. Where a known cause has changed most rows, those are the rest of the table too.
    fn others_than(&self, group: &[usize]) -> Vec<(&'a Context, f64)> {
        let (unchanged, agreeing) = (self.totals.rows.unchanged as f64, &self.evidence.agreeing);
        let mut others = Vec::from_iter(
            agreeing
                .iter()
                .map(|row| (row, unchanged / agreeing.len() as f64)),
        );
        let mut changed = self.leads_where(|it| {
            it.case.kind == Kind::Changed && it.open.is_empty() && !it.case.origin.is_outside_scan
        });
        changed.retain(|lead| group.binary_search(lead).is_err());
        let rows = self.count(&changed, Kind::Changed).rows as f64;
        if rows > unchanged {
            changed.sort_by_cached_key(|lead| Evidence::rank(lead));
            changed.truncate(Agreeing::MOST_ROWS);
            others.extend(
                changed
                    .iter()
                    .map(|lead| (&self.leads[*lead].case.row, rows / changed.len() as f64)),
            );
        }
        others
    }

    fn key_ranges(&mut self, group: &mut Group<'a>) {
        let width = self.layout.key_width;
        let key = |row: &Context| {
            row.get(..width)?
                .iter()
                .map(|it| it.as_ref().map(place))
                .collect()
        };
        for stretch in self.stretches(group, key) {
            let names = self.layout.names(0..width).join(", ");
            let [first, last] = self
                .exact_ends(stretch.ends.clone(), &stretch.leads, group.kind)
                .map(|it| key_text(&it));
            let what = match (0..width).any(|at| !self.may_show(at, Disclosure::Keys)) {
                true => format!("lie in one stretch of {names}"),
                false if width > 1 => format!("have ({names}) from {first} to {last}"),
                false => format!("have {names} {first} to {last}"),
            };
            let reason = match group.kind {
                Kind::Missing => "a lost batch",
                Kind::Extra => "a purge that was not carried",
                Kind::Changed => "one batch, or one stage of the load",
            };
            let axis = (CauseKind::KeyRange, (width == 1).then_some(0));
            self.claim_stretch(group, stretch, axis, [&what, reason]);
        }
    }

    fn claim_stretch(
        &mut self,
        group: &mut Group<'a>,
        Stretch { leads, segment, .. }: Stretch<'a>,
        (kind, column): (CauseKind, Option<usize>),
        [what, reason]: [&str; 2],
    ) {
        let leads = segment.as_ref().map_or(leads, |it| it.leads.clone());
        let count = self.count(&leads, group.kind);
        let is_told = leads.iter().all(|it| group.in_stretches.contains(it));
        let rows = format!(
            "{}{}",
            if is_told { "the same " } else { "" },
            count.of(group.kind)
        );
        match segment {
            Some(segment) => {
                let shared = self.shared(&segment);
                let text = format!("{rows} {shared}, and {what}: {SEGMENT_REASON} that stopped?");
                self.claim(CauseKind::Segment, Some(segment.at), count, text);
                // Its rows just beyond those ends are no stretch of their own.
                let is_of_it =
                    |it: &&usize| self.leads[**it].value(segment.at) == Some(segment.value);
                group
                    .in_stretches
                    .extend(group.leads.iter().filter(is_of_it));
            }
            None => self.claim(kind, column, count, format!("{rows} {what}: {reason}?")),
        }
        self.mark_explained(&leads);
        group.in_stretches.extend(leads);
    }

    fn shared(&self, segment: &Segment<'_>) -> String {
        let name = self.layout.name(segment.at);
        match self.shown(segment.at, segment.value) {
            Some(value) => format!("have {name} = {value}"),
            None => format!("share one value of {name}"),
        }
    }

    /// A sample misses the true ends of a stretch. They are those of all such rows, if these are near.
    fn exact_ends(&self, ends: [Row; 2], leads: &[usize], kind: Kind) -> [Row; 2] {
        let ([[Value::Int(first)], [Value::Int(last)]], Some([lowest, highest])) =
            (ends.each_ref().map(|it| &it[..]), self.evidence.ends(kind))
        else {
            return ends;
        };
        let gaps = if self.leads[leads[0]].weight > 1.0 {
            15
        } else {
            0
        };
        let reach = (last.abs_diff(*first) / leads.len() as u64).saturating_mul(gaps);
        let end = |(seen, exact): (i64, i64)| {
            if seen.abs_diff(exact) <= reach {
                exact
            } else {
                seen
            }
        };
        [(*first, lowest), (*last, highest)].map(|it| vec![Value::Int(end(it))])
    }

    fn time_ranges(&mut self, group: &mut Group<'a>, at: usize) {
        let time = |row: &Context| match *typed(row.get(at)?.as_ref()?) {
            Value::Instant(time) | Value::Date(time) if time.is_finite() => {
                Some(vec![Value::Instant(time)])
            }
            _ => None,
        };
        let is_write_time = self.named_update_column() == Some(at);
        for stretch in self.stretches(group, time) {
            let [first, last] = &stretch.ends;
            let ([Value::Instant(first)], [Value::Instant(last)]) = (&first[..], &last[..]) else {
                continue;
            };
            // When rows were written, to the minute, is no row's value.
            let [before, after] = [first.as_nanos() - 1, last.as_nanos() + MINUTE]
                .map(|it| it - it.rem_euclid(MINUTE));
            let what = match [before, after].map(Timestamp::from_nanos) {
                _ if self.may_show(at, Disclosure::Values) => {
                    let is_dates = self.layout.rules[at].common == ColumnType::Date;
                    let [first, last] = [first, last].map(|it| {
                        if is_dates {
                            it.date_text()
                        } else {
                            it.to_string()
                        }
                    });
                    format!("from {first} to {last}")
                }
                [Some(before), Some(after)]
                    if is_write_time && self.may_show(at, Disclosure::Keys) =>
                {
                    format!("between {before} and {after}")
                }
                _ => format!("within {} of one another", length_of_time(after - before)),
            };
            let what = format!("have {} {what}", self.layout.name(at));
            let reason = "an outage, or a cursor that skipped late commits";
            self.claim_stretch(
                group,
                stretch,
                (CauseKind::TimeRange, Some(at)),
                [&what, reason],
            );
        }
    }

    /// The stretches that a group forms along the axis that `place` gives, each with its ends.
    fn stretches(
        &self,
        group: &Group<'a>,
        place: impl Fn(&Context) -> Option<Row>,
    ) -> Vec<Stretch<'a>> {
        let leads = &group.leads;
        let own = leads.iter().map(|lead| {
            (
                &self.leads[*lead].case.row,
                Some(*lead),
                self.leads[*lead].weight,
            )
        });
        let rows = own.chain(
            group
                .others
                .iter()
                .map(|(row, weight)| (*row, None, *weight)),
        );
        let rows = Vec::from_iter(
            rows.filter_map(|(row, lead, weight)| Some((place(row)?, lead, weight))),
        );
        let mut points = Vec::from_iter(rows.iter().map(|(place, lead, weight)| Point {
            place,
            lead: *lead,
            weight: *weight,
        }));
        points.sort_by_key(|it| it.place);
        let own = self.count(leads, group.kind).rows as f64;
        let rate = own / (own + group.other_rows().max(self.totals.rows.unchanged as f64));
        let next = || {
            let stretch = stretch::fullest(&points, rate)?;
            let [first, last] = [stretch[0].place, stretch[stretch.len() - 1].place];
            points.retain(|it| it.lead.is_none() || !(first..=last).contains(&it.place));
            let is_inside = |row| place(row).is_some_and(|it| (first..=last).contains(&&it[..]));
            let inside = Group {
                kind: group.kind,
                leads: stretch.iter().filter_map(|it| it.lead).collect(),
                others: (group.others.iter().copied())
                    .filter(|it| is_inside(it.0))
                    .collect(),
                in_stretches: HashSet::new(),
            };
            Some(Stretch {
                // Among changed rows, the others may be those that the fault could not show in.
                segment: (group.kind != Kind::Changed)
                    .then(|| self.best_segment(&inside))
                    .flatten()
                    .filter(|it| it.leads.len() * 10 >= inside.leads.len() * 9),
                ends: [first, last].map(<[Value]>::to_vec),
                leads: inside.leads,
            })
        };
        std::iter::from_fn(next).take(MOST_NAMED).collect()
    }

    fn segments(&mut self, group: &mut Group<'a>) {
        for _ in 0..MOST_NAMED {
            let Some(best) = self.best_segment(group) else {
                return;
            };
            let count = self.count(&best.leads, group.kind);
            let (rows, what) = (count.of(group.kind), self.shared(&best));
            let text = format!("{rows} {what}, which is rare among the rest: {SEGMENT_REASON}?");
            self.claim(CauseKind::Segment, Some(best.at), count, text);
            self.mark_explained(&best.leads);
            group
                .leads
                .retain(|lead| best.leads.binary_search(lead).is_err());
        }
    }

    fn best_segment(&self, group: &Group<'a>) -> Option<Segment<'a>> {
        let segments = (0..self.layout.compared_width).filter_map(|at| self.segment(group, at));
        segments.max_by(|a, b| a.surprise.total_cmp(&b.surprise))
    }

    /// The value of this column that most sets the group apart from the other rows.
    fn segment(&self, group: &Group<'a>, at: usize) -> Option<Segment<'a>> {
        // That the changed values themselves were alike says nothing of where they are.
        let value = |lead: usize| {
            self.leads[lead]
                .value(at)
                .filter(|_| self.leads[lead].case.cell(at).is_none())
        };
        let mut counts = HashMap::<&Value, (usize, usize)>::new();
        for own in group.leads.iter().filter_map(|lead| value(*lead)) {
            counts.entry(own).or_default().0 += 1;
        }
        let own = counts.values().map(|it| it.0).sum::<usize>();
        let needed = CERTAIN + ((counts.len() * self.layout.compared_width) as f64).ln();
        counts.retain(|_, (hits, _)| *hits >= FEWEST);
        let mut others = 0;
        for other in group
            .others
            .iter()
            .filter_map(|(row, _)| row.get(at)?.as_ref())
        {
            others += 1;
            counts.entry(other).and_modify(|it| it.1 += 1);
        }
        let surprises = counts.into_iter().filter_map(|(shared, (hits, usual))| {
            let (share, usual_share) = (hits as f64 / own as f64, usual as f64 / others as f64);
            let is_rare = share >= 10.0 * usual_share;
            let surprise = surprise(hits, hits + usual, own as f64 / (own + others) as f64);
            (is_rare && surprise >= needed).then_some((surprise, shared, usual))
        });
        let (surprise, shared, usual) =
            surprises.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))?;
        let leads = Vec::from_iter(
            group
                .leads
                .iter()
                .copied()
                .filter(|lead| value(*lead) == Some(shared)),
        );
        // Neighbours share many values. That adds something only if the stretch is just this segment.
        let is_new = leads
            .iter()
            .filter(|lead| group.in_stretches.contains(*lead))
            .count()
            * 2
            < leads.len();
        let is_the_stretch = usual == 0 && leads.len() * 10 >= group.in_stretches.len() * 9;
        (is_new || is_the_stretch).then_some(Segment {
            at,
            value: shared,
            leads,
            surprise,
        })
    }
}
