//! Steps that wait for each other, such as two rows that swap a unique value. They apply together, or not at all.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::needs::{Need, Tie};
use super::order;
use super::step::{Act, Step};
use crate::connect::{Cell, Key};
use crate::model::{Column, ColumnType, Value};

pub(super) struct Cycle<'a> {
    /// In the order of their statements.
    pub steps: Vec<usize>,
    /// All that must be true beforehand for every step to succeed.
    pub conditions: Vec<String>,
    /// The steps whose rows first make way, each with the values that it holds meanwhile.
    pub parked: BTreeMap<usize, Vec<Cell<'a>>>,
    pub breaks_foreign_keys: bool,
}

impl<'a> Cycle<'a> {
    /// `members` are in ascending order. The error says why they are left out.
    pub fn new(members: &[usize], steps: &[Step<'a>]) -> Result<Self, String> {
        let mut cycle = Self {
            steps: members.to_vec(),
            conditions: Vec::new(),
            parked: BTreeMap::new(),
            breaks_foreign_keys: false,
        };
        let needs = || members.iter().flat_map(|at| &steps[*at].needs);
        let folded = |is: fn(&Tie) -> bool| -> HashSet<u64> {
            let tokens = needs().filter(|it| is(&it.tie)).filter_map(|it| it.token);
            tokens.map(|it| it.folded).collect()
        };
        // A cascade would take a new child for one of the old parent's.
        let removed = folded(|it| matches!(it, Tie::Children(_)));
        if !folded(|it| matches!(it, Tie::Parent(_))).is_disjoint(&removed) {
            return Err("it swaps a value that other rows refer to".to_owned());
        }
        // Unique values are checked row by row, so a row that cannot make way must go before the one that follows it.
        let mut waits_for = vec![Vec::new(); members.len()];
        for (taker, step) in members.iter().map(|at| &steps[*at]).enumerate() {
            cycle.require(step, steps)?;
            for need in &step.needs {
                let Tie::Unique(key) = need.tie else { continue };
                let givers = need
                    .met_by
                    .iter()
                    .filter_map(|at| members.binary_search(at).ok());
                waits_for[taker].extend(
                    givers.filter(|giver| !cycle.park(&steps[members[*giver]], *giver, key)),
                );
            }
        }
        let order = order::groups(&waits_for);
        if order.len() < members.len() {
            return Err(
                "it swaps a unique value, and no other is sure to serve meanwhile".to_owned(),
            );
        }
        cycle.steps = order.concat().into_iter().map(|at| members[at]).collect();
        Ok(cycle)
    }

    fn members_meeting(&self, need: &Need) -> impl Iterator<Item = usize> {
        (need.met_by.iter().copied()).filter(|at| self.steps.binary_search(at).is_ok())
    }

    fn require(&mut self, step: &Step, steps: &[Step]) -> Result<(), String> {
        let (target, edits) = (step.target, step.target.edits);
        let has_one_row =
            target.layout.unique.target || step.finding.suspect.rows.target.len() <= 1;
        if edits.script.memory.is_none() || target.structure.lacks_rollback || !has_one_row {
            return Err(
                "it must change together with other rows, which cannot be ensured in this table"
                    .to_owned(),
            );
        }
        let mut conditions = match step.act {
            Act::Insert => step.guards.clone(),
            _ => {
                let as_read = [std::slice::from_ref(&step.place), &step.guards].concat();
                vec![edits.counts(&target.table.reference, &as_read, "=", 1)]
            }
        };
        for need in &step.needs {
            let others = Vec::from_iter(self.members_meeting(need).map(|at| &steps[at]));
            self.breaks_foreign_keys |= !others.is_empty() && !matches!(need.tie, Tie::Unique(_));
            if others.is_empty() || !need.is_sure || !matches!(need.tie, Tie::Parent(_)) {
                conditions.extend(step.test(need.tie, &others));
            }
        }
        self.conditions
            .extend((!conditions.is_empty()).then(|| conditions.join("\n    AND ")));
        Ok(())
    }

    /// Takes the row of the member with this number out of the way in a key, if that can be done.
    fn park(&mut self, step: &Step<'a>, number: usize, key: &Key) -> bool {
        let (target, edits) = (step.target, step.target.edits);
        let positions = key.columns.iter().filter_map(|name| target.position(name));
        let movable = positions.filter(|at| {
            step.act != Act::Delete && step.changes(*at) && !target.filter.columns.contains(at)
        });
        for column in movable.map(|at| &target.table.columns[at]) {
            let mut parked = self.parked.get(&self.steps[number]).into_iter().flatten();
            if parked.any(|it| it.0.name == column.name) {
                return true;
            }
            let Some(value) = spare_value(step, column, number) else {
                continue;
            };
            let is_it = |name: &String| name.eq_ignore_ascii_case(&column.name);
            let mut outgoing = target.ties.outgoing.iter().map(|it| &it.columns);
            let loses_parent =
                outgoing.any(|it| it.iter().any(is_it) && (!value.is_null() || it.len() > 1));
            let loses_children = step.needs.iter().any(|need| {
                matches!(need.tie, Tie::Children(it) if it.parent_columns.iter().any(is_it))
                    && self.members_meeting(need).next().is_some()
            });
            let breaks = loses_parent || loses_children;
            if let Ok(sql) = edits.literal(column, &value)
                && (!breaks || edits.script.suspend_foreign_keys.is_some())
            {
                let is_taken = edits.exists(&target.table.reference, &[edits.equals(column, &sql)]);
                self.conditions
                    .extend((!value.is_null()).then(|| format!("NOT {is_taken}")));
                self.breaks_foreign_keys |= breaks;
                let cells = self.parked.entry(self.steps[number]).or_default();
                cells.push((column, sql));
                return true;
            }
        }
        false
    }
}

/// A value that the column's constraints allow, and that no row is likely to have. Each `number` gives another.
fn spare_value(step: &Step, column: &Column, number: usize) -> Option<Value> {
    let (target, structure) = (step.target, &step.target.structure);
    let mut checks = Vec::from_iter(
        structure
            .checks
            .iter()
            .filter(|it| it.columns().contains(&column.name)),
    );
    let counts_nulls = |key: &Key| key.has_one_null || key.expressions.is_some();
    let takes_null = column.nullable
        && !target
            .unique_keys()
            .any(|it| counts_nulls(it) && it.columns.contains(&column.name));
    if takes_null {
        // A check passes a NULL, unless it looks for one.
        checks.retain(|it| {
            it.columns().len() > 1
                || it.sql.to_lowercase().contains("null")
                || it.sql.to_lowercase().contains("coalesce")
        });
    }
    let follows_into_a_link =
        |it: &Column| target.ties.derives(&it.name, &column.name) && target.is_linked(it);
    let text = format!("~{number}");
    let fits = column.longest().is_some_and(|it| it >= text.len() as f64);
    let highest = column.highest().filter(|it| *it >= 100.0 + number as f64);
    Some(match column.kind {
        // A counter would go on from the spare value.
        _ if !checks.is_empty()
            || target.table.columns.iter().any(follows_into_a_link)
            || column.generated
            || structure.counters.iter().any(|it| it.column == column.name) =>
        {
            return None;
        }
        _ if takes_null => Value::Null,
        ColumnType::Binary if fits => Value::Bytes(text.into_bytes()),
        ColumnType::Uuid => Value::uuid(&format!("ffffffff-ffff-4fff-bfff-{number:012x}"))?,
        _ if fits || column.kind == ColumnType::Untyped => Value::Text(text.into()),
        _ => Value::Int(highest?.min(1e15) as i64 - number as i64),
    })
}
