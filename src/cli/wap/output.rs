//! Records and staged writes, for people.

use std::iter::once;

use chrono::{DateTime, Utc};
use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

use crate::text::{cell, line};
use crate::wap::{CheckResult, Outcome, Pending, Record, Status};

const CELL_WIDTH: usize = 100;

/// What happened to a write, and then each check.
pub(super) fn record(record: &Record) -> String {
    let outcome = style(record.outcome.as_str().replace('_', " ")).bold();
    let outcome = match record.outcome {
        Outcome::Held | Outcome::Failed => outcome.red(),
        Outcome::Passed | Outcome::Published => outcome.green(),
        _ => outcome,
    };
    let by = record.by.as_deref().unwrap_or("somebody");
    let told = match (record.outcome, &record.new_main, &record.reason) {
        (Outcome::Published, Some(main), _) if record.new_main == record.snapshot => {
            format!(" by fast-forward to snapshot {main}")
        }
        (Outcome::Published, Some(main), _) => format!(" by cherry-pick as snapshot {main}"),
        (Outcome::RolledBack, Some(main), _) => format!(" to snapshot {main}"),
        (Outcome::Approved, _, Some(reason)) => format!(" by {by}: {reason}"),
        (_, _, Some(reason)) => format!(": {reason}"),
        _ => String::new(),
    };
    let subject = format!("{}: {}", record.audit, record.subject());
    let mut text = format!("{} {outcome}{}\n", line(&subject), line(&told));
    let summary = |check: &CheckResult| {
        let verdict = match check.status {
            Status::Passed => style(check.verdict()).green(),
            _ if check.holds() => style(check.verdict()).red(),
            _ => style(check.verdict()).yellow(),
        };
        let [name, detail] = [&check.name, &check.detail].map(|text| line(text).into_owned());
        vec![verdict.to_string(), name, detail]
    };
    let summaries = aligned("  ", record.checks.iter().map(summary));
    for (check, summary) in record.checks.iter().zip(summaries) {
        text += &summary;
        text.extend(offending(check));
    }
    text
}

fn offending(check: &CheckResult) -> Vec<String> {
    if check.rows.is_empty() {
        return Vec::new();
    }
    let short = |text: &str| truncate_str(text, CELL_WIDTH, "…").into_owned();
    let heading = check.columns.iter();
    let heading = heading.map(|name| style(short(&line(name))).dim().to_string());
    let rows = check.rows.iter();
    let rows = rows.map(|row| row.iter().map(|it| short(&cell(it.as_deref()))).collect());
    aligned("      ", once(heading.collect()).chain(rows))
}

pub(super) fn history(records: &[Record], in_detail: bool) -> String {
    if in_detail && !records.is_empty() {
        let dated = |one: &Record| {
            let by = one.by.as_deref().map(|by| format!(", {}", line(by)));
            let by = by.unwrap_or_default();
            format!("{}{by}\n{}", moment(one.time), record(one))
        };
        return Vec::from_iter(records.iter().map(dated)).join("\n");
    }
    let rows = records.iter().map(|record| {
        [
            moment(record.time),
            record.audit.clone(),
            record.subject(),
            record.outcome.as_str().to_owned(),
            record.by.clone().unwrap_or_default(),
            record.explanation(),
        ]
    });
    let heading = ["TIME", "AUDIT", "WRITE", "OUTCOME", "BY", "WHY"];
    table(heading, rows.collect(), "There are no records.")
}

pub(super) fn pending(writes: &[Pending]) -> String {
    let rows = writes.iter().map(|pending| {
        let held = |hold: &Record| format!("held: {}", hold.explanation());
        [
            moment(pending.staged_at),
            pending.audit.clone(),
            pending.write.to_string(),
            pending.snapshot.clone(),
            pending.operation.clone(),
            pending.hold.as_ref().map_or("staged".to_owned(), held),
        ]
    });
    let heading = [
        "STAGED",
        "AUDIT",
        "WRITE",
        "SNAPSHOT",
        "OPERATION",
        "STATUS",
    ];
    table(heading, rows.collect(), "Nothing is staged.")
}

fn moment(time: DateTime<Utc>) -> String {
    time.format("%FT%TZ").to_string()
}

fn table(heading: [&str; 6], rows: Vec<[String; 6]>, if_empty: &str) -> String {
    if rows.is_empty() {
        return format!("{if_empty}\n");
    }
    let heading = heading.map(|name| style(name).bold().to_string());
    let rows = rows.into_iter();
    let rows = rows.map(|row| row.map(|text| line(&text).into_owned()));
    aligned("", once(heading).chain(rows).map(Vec::from)).concat()
}

/// A line for each row, with its cells under those of the others.
fn aligned(indent: &str, rows: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let rows = Vec::from_iter(rows);
    let mut widths = Vec::new();
    for row in &rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let cells = cells.map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None));
        format!("{indent}{}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
