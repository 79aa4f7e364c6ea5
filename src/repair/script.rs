//! A plan as SQL.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::cycle::Cycle;
use super::plan::{Part, Plan};
use super::step::{Act, Step};
use crate::connect::{Database, Memory};
use crate::model::{Error, ErrorKind, Result, Value};
use crate::text::{counted, line};

/// Each cycle uses this flag in turn. Those after it are for tables.
const CYCLE_FLAG: usize = 1;

pub(super) fn write(
    plan: &Plan,
    database: &Database,
    remarks: &[String],
    out: &mut dyn Write,
) -> Result<()> {
    let mut put = |text: &str| match text {
        "" => Ok(()),
        _ => writeln!(out, "{text}").map_err(|error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot write the repair script: {error}"),
            )
        }),
    };
    let mut tables = BTreeMap::<&str, Vec<&Step>>::new();
    (plan.kept()).for_each(|step| tables.entry(step.target.name).or_default().push(step));
    put(&comment(&match (tables.is_empty(), remarks.is_empty()) {
        (true, true) => "No row needs repair.".to_owned(),
        (true, false) => format!("Repairs nothing in {}.", database.redacted_url()),
        (false, _) => format!(
            "Repairs {}. A row that has changed since the comparison is skipped.",
            database.redacted_url()
        ),
    }))?;
    let summaries = tables.values().flat_map(|steps| summary(steps));
    (summaries.chain(remarks.iter().cloned())).try_for_each(|it| put(&comment(&it)))?;
    if tables.is_empty() {
        return Ok(());
    }

    let script = database.edits()?.script;
    let suspension = script
        .suspend_foreign_keys
        .zip(why_suspend_foreign_keys(plan));
    if let Some(([suspend, _], why)) = suspension {
        put(&format!(
            "\n{}\n{suspend}",
            comment(&format!(
                "{why}, so the statements test foreign keys themselves."
            ))
        ))?;
    }
    put(&format!("\n{}", script.begin))?;
    let preambles = tables.values().filter_map(|steps| {
        let events = BTreeSet::from_iter(steps.iter().map(|it| it.act.statement()));
        let target = steps[0].target;
        // A partition may have keys of its own.
        let may_cascade = steps.iter().any(|it| {
            it.act == Act::Delete
                || it.may_lose_children()
                || it.act != Act::Insert
                    && !target.structure.partitions.is_empty()
                    && !target.ties.hides_tables
        });
        (script.preamble)(
            target.table,
            &target.ties,
            &Vec::from_iter(events),
            may_cascade,
        )
    });
    (BTreeSet::from_iter(preambles).iter()).try_for_each(|it| put(it))?;
    let mut gates = BTreeMap::new();
    for (flag, (name, steps)) in (CYCLE_FLAG + 1..).zip(&tables) {
        if let Some(memory) = script.memory.filter(|_| may_hold_edits(steps)) {
            put(&gate(steps, flag, memory))?;
            gates.insert(*name, (memory.is_agreed)(flag));
        }
    }
    for part in &plan.parts {
        let names = BTreeSet::from_iter(part.steps().iter().map(|at| plan.steps[*at].target.name));
        let gates = names.iter().filter_map(|name| gates.get(name).cloned());
        let is_sound = script.memory.and_then(|it| it.is_sound).map(str::to_owned);
        let flags = Vec::from_iter(gates.chain(is_sound));
        put(&match (part, script.memory) {
            (Part::Together(cycle), Some(memory)) => together(cycle, &plan.steps, memory, flags)?,
            (_, memory) => alone(&plan.steps[part.steps()[0]], memory, flags)?,
        })?;
    }
    // No rollback takes a sequence back, so they come last.
    tables
        .values()
        .flat_map(|steps| advances(steps))
        .try_for_each(|it| put(&it))?;
    if let Some(Memory { count, .. }) = script.memory {
        let all = plan.kept().count();
        put(&format!(
            "\nSELECT {count} AS applied, {all} - {count} AS skipped;"
        ))?;
    }
    put(script.commit)?;
    put(suspension.map_or("", |([_, resume], _)| resume))
}

/// No line break in a name or value can end the comment.
fn comment(text: &str) -> String {
    format!("-- {}", line(text).replace(char::is_control, " "))
}

/// Of one table's steps.
fn summary(steps: &[&Step]) -> Vec<String> {
    let target = steps[0].target;
    let acts = [
        (Act::Insert, "to insert"),
        (Act::Update, "to update"),
        (Act::Delete, "to delete"),
        (Act::Mark, "to mark as deleted"),
        (Act::Revive, "to revive"),
    ];
    let counts = acts.iter().filter_map(|(act, what)| {
        let count = steps.iter().filter(|it| it.act == *act).count() as u64;
        (count > 0).then(|| format!("{} {what}", counted(count, "row", "rows")))
    });
    let masked = target
        .layout
        .names(target.layout.masked.iter().copied())
        .join(", ");
    let lines = [
        Some(Vec::from_iter(counts).join(", ")),
        (!masked.is_empty())
            .then(|| format!("this script holds the values of the masked {masked}")),
        (target.structure.lacks_rollback)
            .then(|| "the table has no transactions, so an error undoes nothing in it".to_owned()),
    ];
    Vec::from_iter(
        lines
            .iter()
            .flatten()
            .map(|it| format!("{}: {it}", target.name)),
    )
}

fn why_suspend_foreign_keys(plan: &Plan) -> Option<&'static str> {
    if (plan.kept()).any(|it| it.target.ties.hides_schemas && it.may_lose_children()) {
        return Some("Nothing may cascade into a schema that the comparison could not see");
    }
    let breaks = |part: &Part| matches!(part, Part::Together(cycle) if cycle.breaks_foreign_keys);
    plan.parts
        .iter()
        .any(breaks)
        .then_some("Some rows wait for each other")
}

/// Without a key, an edit is a delete and an insert, and nothing says which two belong together.
fn may_hold_edits(steps: &[&Step]) -> bool {
    steps[0].target.layout.whole_row_key
        && steps.iter().any(|it| it.act <= Act::Mark)
        && steps.iter().any(|it| it.act >= Act::Revive)
}

/// Sets a flag for all of a table's steps, so that none does half of an edit.
fn gate(steps: &[&Step], flag: usize, memory: Memory) -> String {
    let (target, edits) = (steps[0].target, steps[0].target.edits);
    let why = format!(
        "{} has no key, so its rows change only if none is known to be skipped.",
        target.name
    );
    let mut lines = vec![format!("\n{}", comment(&why)), (memory.agree)(flag)];
    for step in steps {
        let as_read = [std::slice::from_ref(&step.place), &step.guards].concat();
        let is_there =
            (step.act <= Act::Mark).then(|| edits.exists(&target.table.reference, &as_read));
        let unaided = step.needs.iter().filter(|it| it.met_by.is_empty());
        let tests = is_there
            .into_iter()
            .chain(unaided.filter_map(|it| step.test(it.tie, &[])));
        lines.extend(tests.map(|it| (memory.require)(flag, &it)));
    }
    lines.join("\n")
}

fn alone(step: &Step, memory: Option<Memory>, flags: Vec<String>) -> Result<String> {
    let needs = step
        .needs
        .iter()
        .filter_map(|need| step.test(need.tie, &[]));
    let conditions = step.guards.iter().cloned().chain(needs).chain(flags);
    let statement = step.statement(&Vec::from_iter(conditions))?;
    Ok(match memory {
        Some(memory) => format!("\n{}", (memory.counted)(&[statement])),
        None => format!("{statement};"),
    })
}

fn together(cycle: &Cycle, steps: &[Step], memory: Memory, flags: Vec<String>) -> Result<String> {
    let rows = counted(cycle.steps.len() as u64, "row changes", "rows change");
    let mut lines = vec![
        format!(
            "\n{}",
            comment(&format!("The next {rows} in one go, or not at all."))
        ),
        (memory.agree)(CYCLE_FLAG),
    ];
    lines.extend(
        cycle
            .conditions
            .iter()
            .map(|it| (memory.require)(CYCLE_FLAG, it)),
    );
    let may_go = [vec![(memory.is_agreed)(CYCLE_FLAG)], flags]
        .concat()
        .join(" AND ");
    for (at, cells) in &cycle.parked {
        let condition = format!("{} AND {may_go}", steps[*at].place);
        let parking = steps[*at].update(cells.clone(), &condition);
        lines.push(format!("{parking};{}", memory.watch));
    }
    let statements =
        (cycle.steps.iter()).map(|at| steps[*at].statement(std::slice::from_ref(&may_go)));
    lines.push((memory.counted)(&statements.collect::<Result<Vec<_>>>()?));
    Ok(lines.join("\n"))
}

/// The statements that move a table's sequences past the numbers that its steps write.
fn advances(steps: &[&Step]) -> Vec<String> {
    let (target, edits) = (steps[0].target, steps[0].target.edits);
    let advances = target.structure.counters.iter().filter_map(|counter| {
        let (sequence, column) = (
            edits.dotted(counter.sequence.as_ref()?),
            target.position(&counter.column)?,
        );
        let written = steps
            .iter()
            .flat_map(|it| &it.new)
            .filter(|(at, _)| *at == column);
        let numbers = written.filter_map(|(_, term)| {
            term.value
                .as_ref()
                .map(Value::to_string)?
                .parse::<i128>()
                .ok()
        });
        let ends = [numbers.clone().min()?, numbers.max()?];
        (edits.script.advance)(target.table, &counter.column, &sequence, ends)
    });
    advances.map(|it| format!("\n{it}")).collect()
}
