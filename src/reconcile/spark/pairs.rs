//! The SQL that pairs the rows of both sides and judges each pair.
//!
//! The compared cell 3 is `s3` in the source and `t3` in the target. If it is part of the key, its
//! common form is `k3`, and otherwise its verdict is `v3`.

use uuid::Uuid;

use super::criteria::{self, Criteria, Operand};
use super::types;
use crate::connect::engines::spark::quote;
use crate::model::{Error, Result, Side, Sides};
use crate::reconcile::plan::Plan;

/// The pairs that are not equal, and one row whose `weight` counts the others.
pub(super) const DIFFERING: &str = "differing";

/// A cell's verdict is one of the first three. A pair's `state` is the highest of its verdicts.
pub(super) const EQUAL: u8 = 0;
pub(super) const CHANGED: u8 = 1;
pub(super) const IN_DOUBT: u8 = 2;
pub(super) const MISSING: u8 = 3;
pub(super) const EXTRA: u8 = 4;

pub(super) fn view(side: Side) -> &'static str {
    Sides::new("old_rows", "new_rows")[side]
}

pub(super) fn cell(side: Side, at: usize) -> String {
    format!("{}{at}", Sides::new('s', 't')[side])
}

/// The rows of one key, in the order in which the local comparison lists them.
pub(super) fn order(plan: &Plan) -> String {
    let key = (0..plan.layout.key_width).map(|at| format!("k{at}"));
    list(key.chain(["place".to_owned()]))
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

pub(super) struct PairedRows {
    /// Each side's compared cells, and whether the row `passes` the shared filter.
    rows: Sides<String>,
    key: Vec<Sides<String>>,
    /// For each compared cell outside the key.
    pub values: Vec<(usize, Criteria)>,
    /// The cells that hold maps. Spark turns a map's NULL into 0 when it groups by one.
    maps: Vec<String>,
    /// A filter may let in other rows by the time that they are compared, as one on `now()` does.
    has_own_filter: bool,
}

impl PairedRows {
    pub(super) fn new(plan: &Plan, own: Sides<Option<&str>>, shared: Option<&str>) -> Result<Self> {
        let (layout, mut key, mut values) = (&plan.layout, Vec::new(), Vec::new());
        let (mut cells, mut maps) = (Sides::<Vec<String>>::default(), Vec::new());
        for (at, rule) in layout.compared_rules().iter().enumerate() {
            let columns = &layout.columns[at];
            let operands = Sides::from_fn(|side| Operand {
                sql: cell(side, at),
                kind: columns[side].kind,
                stored: &plan.readers[side].codecs[at].data_type,
            });
            for side in Side::BOTH {
                let read = match operands[side].stored.is_null() {
                    true => "CAST(NULL AS string)".to_owned(),
                    false => quote(&columns[side].name),
                };
                cells[side].push(format!("{read} AS {}", cell(side, at)));
                maps.extend(types::holds_map(operands[side].stored).then(|| cell(side, at)));
            }
            let refused = |what, advice| {
                Error::invalid(format!(
                    "column {:?} is {} in the source and {} in the target, which Spark cannot {what} as \
                     rowdrift does; {advice}, or leave out --engine",
                    columns.source.name, columns.source.type_name, columns.target.type_name
                ))
            };
            if at < layout.key_width {
                let forms = criteria::key(layout.name(at), rule, &operands);
                key.push(forms.ok_or_else(|| refused("pair rows by", "choose another key"))?);
            } else {
                let criteria = Criteria::new(rule, &operands);
                let advice = "leave it out with --ignore";
                values.push((at, criteria.ok_or_else(|| refused("compare", advice))?));
            }
        }
        // The line break ends a comment.
        let condition = |sql: Option<&str>| match sql.filter(|sql| !sql.trim().is_empty()) {
            Some(sql) => format!("coalesce(({sql}\n), false)"),
            None => "true".to_owned(),
        };
        let rows = Sides::from_fn(|side| {
            let (cells, view) = (cells[side].join(", "), view(side));
            let (passes, exists) = (condition(shared), condition(own[side]));
            format!("SELECT {cells}, {passes} AS passes FROM {view} WHERE {exists}")
        });
        Ok(Self {
            rows,
            key,
            values,
            maps,
            has_own_filter: own.iter().any(Option::is_some),
        })
    }

    /// The rows in each [`view`], and the keys that are `repeated`. It reads only keys and filters.
    pub(super) fn key_counts(&self) -> String {
        let [old, new] =
            Side::BOTH.map(|side| format!("(SELECT count(*) FROM {0}) AS {0}", view(side)));
        let [source, target] = Side::BOTH.map(|side| {
            let key = list(self.key.iter().map(|it| it[side].clone()));
            let rows = &self.rows[side];
            format!("SELECT 1 FROM ({rows}) GROUP BY {key} HAVING count(*) > 1")
        });
        format!("SELECT {old}, {new}, count(*) AS repeated FROM (({source}) UNION ALL ({target}))")
    }

    /// The query of [`DIFFERING`]. One pass gives every count, so a filter on `now()` cannot skew them.
    pub(super) fn differing(&self, keys_repeat: bool) -> String {
        let pairs = if keys_repeat || self.has_own_filter {
            self.by_place()
        } else {
            self.by_key()
        };
        let verdicts = self.values.iter().map(|(at, criteria)| {
            let (source, target) = (cell(Side::Source, *at), cell(Side::Target, *at));
            let Criteria { same, apart, .. } = criteria;
            format!(
                "CASE WHEN {source} IS NULL AND {target} IS NULL THEN {EQUAL} \
                 WHEN {source} IS NULL OR {target} IS NULL THEN {CHANGED} \
                 WHEN {same} THEN {EQUAL} WHEN {apart} THEN {CHANGED} ELSE {IN_DOUBT} END AS v{at}"
            )
        });
        let judged = list(["*".to_owned()].into_iter().chain(verdicts));
        let verdicts = Vec::from_iter(self.values.iter().map(|(at, _)| format!("v{at}")));
        // `greatest` needs two arguments, and there may be no verdict.
        let least = [EQUAL; 2].map(|it| it.to_string());
        let worst = list(least.into_iter().chain(verdicts.clone()));
        let state = format!(
            "CASE WHEN unpaired THEN {IN_DOUBT} WHEN NOT in_target THEN {MISSING} \
             WHEN NOT in_source THEN {EXTRA} ELSE greatest({worst}) END"
        );
        let marks = ["place", "repeated", "in_source", "in_target"].map(str::to_owned);
        let kept = self.key_names().chain(self.cells());
        let kept = Vec::from_iter(kept.chain(verdicts).chain(marks));
        let blanked = |name| format!("IF(state = {EQUAL}, NULL, {name}) AS {name}");
        let grouped = |name: &String| match self.maps.contains(name) {
            true => format!("first({name}) AS {name}"),
            false => name.clone(),
        };
        let blanked = list(kept.iter().map(blanked));
        let grouped = list(kept.iter().map(grouped));
        // Spark's cache is shared, and would answer for files that have been rewritten since.
        let run = Uuid::new_v4();
        format!(
            "SELECT '{run}' AS run, state, {grouped}, count(*) AS weight FROM (SELECT state, {blanked} \
             FROM (SELECT *, {state} AS state FROM (SELECT {judged} FROM ({pairs})))) GROUP BY ALL"
        )
    }

    fn key_names(&self) -> impl Iterator<Item = String> {
        (0..self.key.len()).map(|at| format!("k{at}"))
    }

    fn cells_of(&self, side: Side) -> impl Iterator<Item = String> + use<> {
        (0..self.key.len() + self.values.len()).map(move |at| cell(side, at))
    }

    fn cells(&self) -> impl Iterator<Item = String> + use<> {
        self.cells_of(Side::Source)
            .chain(self.cells_of(Side::Target))
    }

    fn key_forms(&self, side: Side) -> String {
        let forms = self.key.iter().zip(self.key_names());
        list(forms.map(|(form, name)| format!("{} AS {name}", form[side])))
    }

    /// Where no key repeats, pairing is a join.
    fn by_key(&self) -> String {
        let [source, target] = Side::BOTH.map(|side| {
            let (forms, rows) = (self.key_forms(side), &self.rows[side]);
            format!("SELECT *, {forms} FROM ({rows})")
        });
        let key = list(
            self.key_names()
                .map(|k| format!("coalesce(a.{k}, b.{k}) AS {k}")),
        );
        let on = Vec::from_iter(self.key_names().map(|k| format!("a.{k} <=> b.{k}"))).join(" AND ");
        format!(
            "SELECT {key}, {}, 1 AS place, false AS repeated, false AS unpaired, \
             a.passes IS NOT NULL AS in_source, b.passes IS NOT NULL AS in_target \
             FROM ({source}) a FULL JOIN ({target}) b ON {on} WHERE a.passes OR b.passes",
            list(self.cells())
        )
    }

    /// Under each key, identical rows are twins, and the others pair by their `place` in sorted
    /// order. Where SQL might pair those otherwise than the model, they are marked `unpaired`.
    fn by_place(&self) -> String {
        let identities = self
            .values
            .iter()
            .map(|(_, criteria)| criteria.identity.as_ref());
        let identities: Option<Vec<_>> = identities.collect();
        let (has_twins, identities) = (identities.is_some(), identities.unwrap_or_default());
        let names = || (0..identities.len()).map(|at| format!("i{at}"));
        let [source, target] = Side::BOTH.map(|side| {
            let forms = identities.iter().zip(names());
            let forms = forms.map(|(form, name)| format!("{} AS {name}", form[side]));
            let cells = Side::BOTH.into_iter().flat_map(|of| {
                let cell = move |name| {
                    if of == side {
                        name
                    } else {
                        format!("NULL AS {name}")
                    }
                };
                self.cells_of(of).map(cell)
            });
            format!(
                "SELECT {} AS is_source, passes, {}, {} FROM ({})",
                side == Side::Source,
                self.key_forms(side),
                list(forms.chain(cells)),
                self.rows[side]
            )
        });
        let key = list(self.key_names());
        let whole = list(self.key_names().chain(names()));
        let [in_source, in_target] =
            ["is_source", "NOT is_source"].map(|it| format!("count_if({it})"));
        let keyed = format!(
            "SELECT *, max(passes) OVER w AS counts, greatest({in_source} OVER w, {in_target} OVER w) > 1 \
             AS repeated FROM ({source} UNION ALL {target}) WINDOW w AS (PARTITION BY {key})"
        );
        let twinned = format!(
            "SELECT *, {has_twins} AND row_number() OVER (PARTITION BY {whole}, is_source ORDER BY is_source) \
             <= least({in_source} OVER w, {in_target} OVER w) AS twin \
             FROM ({keyed}) WHERE counts WINDOW w AS (PARTITION BY {whole})"
        );
        let placed = format!(
            "SELECT *, row_number() OVER (PARTITION BY {key}, twin, is_source ORDER BY {whole}) AS place \
             FROM ({twinned})"
        );
        let cells = list(
            self.cells()
                .map(|name| format!("first({name}, true) AS {name}")),
        );
        let paired = format!(
            "SELECT {key}, twin, place, repeated, max(is_source) AS in_source, \
             NOT min(is_source) AS in_target, {cells} FROM ({placed}) GROUP BY {key}, twin, place, repeated"
        );
        let unpaired = match self.values.iter().all(|(_, criteria)| criteria.is_plain) {
            true => "false".to_owned(),
            false => format!("NOT twin AND max(place) OVER (PARTITION BY {key}, twin) > 1"),
        };
        format!("SELECT *, {unpaired} AS unpaired FROM ({paired})")
    }
}
