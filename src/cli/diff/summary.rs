//! What is printed after the rows, or in their place.

use console::style;
use serde_json::json;

use crate::cli::report::{self, Subject};
use crate::model::{Kind, Outcome, Report, Side};
use crate::text;

const EXCLUSIVE_SAMPLE_ROWS: usize = 10;
const WORST_COLUMNS: usize = 10;

/// The seven lines of `--stats`.
pub(in crate::cli) fn stats(report: &Report) -> String {
    let rows = report.rows;
    let most = rows.source.max(rows.target);
    let score = 100.0 * most.saturating_sub(rows.unchanged) as f64 / most.max(1) as f64;
    format!(
        "{} rows in table A\n\
         {} rows in table B\n\
         {} rows exclusive to table A (not present in B)\n\
         {} rows exclusive to table B (not present in A)\n\
         {} rows updated\n\
         {} rows unchanged\n\
         {score:.2}% difference score\n",
        rows.source, rows.target, rows.missing, rows.extra, rows.changed, rows.unchanged,
    )
}

/// The one line of `--stats --json`.
pub(in crate::cli) fn stats_json(report: &Report, exclusive_sample: bool) -> String {
    let rows = report.rows;
    let diff_counts: serde_json::Map<_, _> = (report.columns.iter())
        .map(|column| (column.name.clone(), column.mismatching.into()))
        .collect();
    let mut stats = json!({
        "rows_downloaded": report.cost.rows_fetched,
        "diff_counts": diff_counts,
        "in_flight": rows.in_flight,
        "unverified": rows.unverified,
        "absent_columns": report.absent_columns,
    });
    if report.cost.bytes_billed > 0 {
        stats["bytes_billed"] = json!(report.cost.bytes_billed);
    }
    if exclusive_sample {
        let exclusive = (report.differences.iter()).filter(|row| row.kind != Kind::Changed);
        stats["exclusive_count"] = json!(rows.missing + rows.extra);
        stats["exclusive_sample"] = json!(Vec::from_iter(exclusive.take(EXCLUSIVE_SAMPLE_ROWS)));
    }
    let line = format!(
        r#"{{"rows_A": {}, "rows_B": {}, "exclusive_A": {}, "exclusive_B": {}, "updated": {}, "unchanged": {}, "total": {}, "stats": {stats}}}"#,
        rows.source,
        rows.target,
        rows.missing,
        rows.extra,
        rows.changed,
        rows.unchanged,
        rows.different(),
    );
    format!("{}\n", text::json(&line))
}

/// The report's own samples, and then its verdict.
pub(in crate::cli) fn with_rows(subject: &Subject, report: &Report) -> String {
    let rows = report.differences.iter().map(|row| {
        let line = report::describe_difference(report, row);
        format!("{}\n", text::line(line.trim_end()))
    });
    String::from_iter(rows) + &terminal(subject, report)
}

/// The verdict and what is behind it, for a terminal.
pub(super) fn terminal(subject: &Subject, report: &Report) -> String {
    let side = |side| report::describe_side(subject, report, side);
    let mut facts = Vec::from_iter(report::causes(report).map(|cause| ("cause", cause)));
    facts.extend([
        ("- source", side(Side::Source)),
        ("+ target", side(Side::Target)),
        ("key", report.key.join(", ")),
    ]);
    let rows = report.rows;
    if rows.examined() > rows.unchanged {
        let counts = report::row_counts(report).filter(|(_, count)| *count > 0);
        let counts = counts.map(|(label, count)| text::counted(count, label, label));
        facts.push(("rows", Vec::from_iter(counts).join(", ")));
    }
    let columns = report::differing_columns(report);
    if !columns.is_empty() {
        let mut worst: Vec<_> = (columns.iter().take(WORST_COLUMNS))
            .map(|column| {
                let rows = text::counted(column.mismatching, "row", "rows");
                format!("{} ({rows})", column.name)
            })
            .collect();
        if let more @ 1.. = columns.len() - worst.len() {
            worst.push(format!("and {more} more"));
        }
        facts.push(("columns", worst.join(", ")));
    }
    facts.extend(report::describe_window(report).map(|window| ("window", window)));
    facts.push(("cost", report::describe_cost(report)));
    facts.extend(report::remarks(report).map(|remark| ("note", remark)));

    let gap = if rows.different() > 0 { "\n" } else { "" };
    format!("{gap}{}", verdict_with(report, &facts))
}

/// The verdict in its colour, and below it these facts by their labels.
pub(in crate::cli) fn verdict_with(report: &Report, facts: &[(&str, String)]) -> String {
    let headline = style(report::headline(report)).bold();
    let headline = match report.outcome {
        Outcome::Equal => headline.green(),
        Outcome::Different => headline.red(),
        Outcome::Incomplete => headline.yellow(),
    };
    let mut out = format!("{headline}\n");
    for (label, fact) in facts {
        out += &format!("{:>9}  {}\n", style(label).dim(), text::line(fact));
    }
    out
}
