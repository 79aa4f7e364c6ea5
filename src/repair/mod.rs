//! The statements that make the target equal to the source. They are written, never run.

use std::io::{self, BufWriter, Seek, Write};

use chrono_tz::Tz;
use hashbrown::HashMap;
use tempfile::SpooledTempFile;

use crate::compare::RowLayout;
use crate::connect::Rows;
use crate::diff::Finding;
use crate::model::{
    Column, ColumnType, Error, ErrorKind, Family, Normalization, Outcome, Report, Result, Rule,
    Sides, Value,
};

const IN_MEMORY: usize = 1 << 20;

/// Writes one transaction. Give it the settled findings of a repairable run.
pub(crate) struct RepairScript<W> {
    out: W,
    /// Deletes go out first, then updates, then inserts, since each may free a unique value for the next.
    updates: BufWriter<SpooledTempFile>,
    inserts: BufWriter<SpooledTempFile>,
    begun: bool,
    in_transaction: bool,
}

#[derive(Default)]
struct Repair {
    deletes: Vec<String>,
    updates: Vec<String>,
    inserts: Vec<String>,
}

fn cannot_write(error: io::Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("cannot write the repair script: {error}"),
    )
}

/// No line break in a name or value can end the comment.
fn comment(text: &str) -> String {
    format!("-- {}\n", text.replace(char::is_control, " "))
}

impl<W: Write> RepairScript<W> {
    pub(crate) fn new(out: W) -> Self {
        let spool = || BufWriter::new(SpooledTempFile::new(IN_MEMORY));
        Self {
            out,
            updates: spool(),
            inserts: spool(),
            begun: false,
            in_transaction: false,
        }
    }

    pub(crate) fn add(&mut self, finding: &Finding) -> Result<()> {
        self.write(finding).map_err(cannot_write)
    }

    fn write(&mut self, finding: &Finding) -> io::Result<()> {
        if !std::mem::replace(&mut self.begun, true) {
            let target = &finding.plan.readers.target;
            let purpose = format!(
                "Makes {} in {} equal to its source.",
                target.scan.table.label,
                target.database.redacted_url()
            );
            let edits = target.database.edits().map_err(io::Error::other)?;
            self.in_transaction = !edits.begin().is_empty();
            let masked = finding
                .plan
                .layout
                .names(finding.plan.layout.masked.iter().copied());
            let warning = (!masked.is_empty()).then(|| {
                comment(&format!(
                    "This script holds the values of the masked {}.",
                    masked.join(", ")
                ))
            });
            writeln!(
                self.out,
                "{}{}{}",
                comment(&purpose),
                warning.unwrap_or_default(),
                edits.begin()
            )?;
        }
        match repair(finding) {
            Ok(repair) => {
                let write = |out: &mut dyn Write, statements: &[String]| {
                    statements
                        .iter()
                        .try_for_each(|statement| writeln!(out, "{statement};"))
                };
                write(&mut self.out, &repair.deletes)?;
                write(&mut self.updates, &repair.updates)?;
                write(&mut self.inserts, &repair.inserts)
            }
            Err(error) => {
                let key = Vec::from_iter(finding.suspect.key.iter().map(Value::to_string));
                let note = format!("Key ({}) is left as it is: {error}.", key.join(", "));
                self.inserts.write_all(comment(&note).as_bytes())
            }
        }
    }

    pub(crate) fn finish(mut self, report: &Report) -> Result<W> {
        let mut ending = match (self.begun, self.in_transaction) {
            (true, true) => "COMMIT;\n".to_owned(),
            (true, false) => String::new(),
            (false, _) => comment("No row needs repair."),
        };
        if report.outcome == Outcome::Incomplete {
            ending += &comment("The comparison is incomplete, so more rows may differ.");
        }
        for column in &report.absent_columns {
            ending += &comment(&format!(
                "The target lacks the column {column}. Add it, and compare again."
            ));
        }
        let write = || {
            for spool in [self.updates, self.inserts] {
                let mut spool = spool.into_inner()?;
                spool.rewind()?;
                io::copy(&mut spool, &mut self.out)?;
            }
            self.out.write_all(ending.as_bytes())?;
            self.out.flush()?;
            Ok(self.out)
        };
        write().map_err(cannot_write)
    }
}

/// Whether a user's rule has taken something from the values as they are compared.
fn is_edited(columns: &Sides<Column>) -> bool {
    let normalize = columns.target.style.normalize;
    let has_set = columns.iter().any(|column| column.style.is_set);
    (normalize.edits_text() || normalize.unordered && !has_set)
        && columns
            .iter()
            .all(|it| it.kind.is_textual() || it.kind == ColumnType::Json)
}

/// False where the target stores a value in a form that only the pipeline knows how to write.
fn is_writable(layout: &RowLayout, at: usize) -> bool {
    let (columns, rule) = (&layout.columns[at], &layout.rules[at]);
    let target = &columns.target;
    let is_member_converted = |(members, _): &(&Sides<Column>, &Rule)| {
        let member = &members.target;
        member.style.unit.is_some()
            || member.kind.is_point_in_time()
                && member.local_zone().is_some_and(|zone| zone != Tz::UTC)
    };
    let is_shape = matches!(target.family(), Some(Family::Geometry { .. }));
    !(target.expression.is_some()
        || target.kind.is_textual() && target.style.normalize.holds == Some(Normalization::Base64)
        || rule.common == ColumnType::Binary && target.style.has_literals
        || is_shape && rule.conversions.target.is_some()
        || is_edited(columns)
            && (columns.source.style.has_literals || columns.iter().any(|it| it.style.is_set))
        || rule.of_members().iter().any(is_member_converted))
}

/// Touches only the rows that differ, so that the others keep the columns that were not compared.
fn repair(finding: &Finding) -> Result<Repair> {
    let (layout, target) = (&finding.plan.layout, &finding.plan.readers.target);
    let rows = &finding.suspect.rows;
    let (edits, table) = (target.database.edits()?, &target.scan.table);
    let column = |at: usize| &layout.columns[at].target;
    let writable = (0..layout.compared_width).filter(|at| !column(*at).generated);
    let is_alone = rows.target.len() == 1 || layout.unique.target;
    let width = match is_alone {
        true => layout.key_width,
        false => layout.compared_width,
    };
    let stored = layout.stored..layout.stored + width;
    let mut copies = HashMap::<&[Value], usize>::new();
    for row in &rows.target {
        *copies.entry(&row[stored.clone()]).or_default() += 1;
    }
    let place = |old: usize| {
        let cells = &rows.target[old][stored.clone()];
        Rows {
            table,
            filter: target.scan.own_filter.as_deref(),
            cells: (0..width).map(column).zip(cells).collect(),
            only_one: copies.get(cells) > Some(&1),
        }
    };
    // Text that is compared with a binary column goes by its UTF-8, which is not how every column stores it.
    let to_write = |row: &[Value], at: usize| match &row[at] {
        _ if is_edited(&layout.columns[at]) => row[layout.stored + at].clone(),
        Value::Bytes(bytes)
            if layout.rules[at].common == ColumnType::Binary && column(at).kind.is_text() =>
        {
            Value::text(bytes)
        }
        cell => cell.clone(),
    };
    let mut repair = Repair::default();
    for mismatch in &finding.mismatches {
        let new = (mismatch.rows.source).map(|new| {
            Vec::from_iter((0..layout.compared_width).map(|at| to_write(&rows.source[new], at)))
        });
        let is_needed = |at: &usize| {
            new.is_some() && (mismatch.rows.target.is_none() || mismatch.columns.contains(at))
        };
        if let Some(at) = (0..layout.compared_width)
            .filter(is_needed)
            .find(|at| !is_writable(layout, *at))
        {
            return Err(Error::invalid(format!(
                "what {:?} should store is not known",
                column(at).name
            )));
        }
        match (&new, mismatch.rows.target) {
            (Some(_), Some(_)) if !writable.clone().any(|at| mismatch.columns.contains(&at)) => {
                return Err(Error::invalid("only generated columns differ"));
            }
            (Some(new), Some(old)) => {
                let cell = |at: usize| match column(at).kind {
                    _ if mismatch.columns.contains(&at) => Some((column(at), &new[at])),
                    // Set to what it is, so that MySQL's ON UPDATE CURRENT_TIMESTAMP does not move it.
                    ColumnType::Timestamp { .. }
                        if !column(at).loose && column(at).expression.is_none() =>
                    {
                        Some((column(at), &rows.target[old][at]))
                    }
                    _ => None,
                };
                let cells = Vec::from_iter(writable.clone().filter_map(cell));
                repair.updates.push(edits.update(&place(old), &cells)?);
            }
            (Some(new), None) => {
                let cells = Vec::from_iter(writable.clone().map(|at| (column(at), &new[at])));
                repair.inserts.push(edits.insert(&table.reference, &cells)?);
            }
            (None, Some(old)) => repair.deletes.push(edits.delete(&place(old))?),
            (None, None) => {}
        }
    }
    Ok(repair)
}
