//! What `rowdrift check` prints.

use std::collections::HashSet;

use console::style;
use serde::Serialize;

use super::{Checked, PairResult, is_breached};
use crate::cli::report;
use crate::config::{Config, Pair};
use crate::model::{Report, Result, format_age};
use crate::monitor::Unverified;
use crate::text::{self, counted, thousands};

pub(super) fn pair(pair: &Pair, checked: &Checked, samples: usize) -> String {
    let Checked {
        report,
        breaches,
        unverified,
        window,
        ..
    } = checked;
    let shown = &report.differences[..samples.min(report.differences.len())];
    let hidden = report.rows.different().saturating_sub(shown.len() as u64);

    let mut details = Vec::from_iter(report::describe_causes(report));
    details.extend(breaches.iter().map(|breach| format!("breach:  {breach}")));
    if let Some(unverified) = unverified {
        details.push(format!("doubt:   {unverified}"));
        let ways_out = Unverified::WAYS_OUT;
        details.push(format!("advice:  wait longer with --wait, {ways_out}"));
    }
    details.extend(report::describe_columns(report));
    details.extend(
        shown
            .iter()
            .map(|it| report::describe_difference(report, it)),
    );
    if hidden > 0 && samples > 0 {
        let hidden = thousands(hidden);
        details.push(format!("and {hidden} more; --samples N shows them"));
    }

    let verdict = match (breaches.is_empty(), unverified) {
        (false, _) => style("BREACHED").red().bold(),
        (true, Some(_)) => style("UNVERIFIED").yellow().bold(),
        (true, None) => style("ok      ").green(),
    };
    let window = window.map(|age| format!(" (the last {})", format_age(age)));
    let headline = format!(
        "{verdict} {}: {}{}\n",
        style(text::line(&pair.name)).bold(),
        report::describe_counts(report.rows),
        window.unwrap_or_default()
    );
    details.iter().fold(headline, |lines, detail| {
        lines + "  " + &text::line(detail.trim_end()) + "\n"
    })
}

/// The notes, and where each pipeline goes wrong.
pub(super) fn remarks(config: &Config, results: &[PairResult]) -> String {
    let reports = results
        .iter()
        .filter_map(|(pair, it)| Some((pair.name.as_str(), &it.as_ref().ok()?.report)));
    let mut summary = report::grouped_notes(reports, "pairs");
    let mut pipelines = HashSet::new();
    for (hop, _) in results.iter().filter(|(_, result)| is_breached(result)) {
        if let Some(pipeline) = &hop.pipeline
            && pipelines.insert(pipeline)
        {
            let doubt = match earlier_hops_were_compared(hop, config, results) {
                true => "",
                false => ", or before it",
            };
            summary += &format!(
                "pipeline {pipeline}: rows first go wrong at {}{doubt}\n",
                hop.name
            );
        }
    }
    summary
}

pub(super) fn summary(results: &[PairResult]) -> String {
    let within = results.iter().filter(|(_, it)| is_within_slo(it)).count();
    let pairs = counted(results.len() as u64, "pair", "pairs");
    format!("{within} of {pairs} within the SLO\n")
}

fn is_within_slo(result: &Result<Checked>) -> bool {
    (result.as_ref()).is_ok_and(|it| it.breaches.is_empty() && it.unverified.is_none())
}

fn earlier_hops_were_compared(hop: &Pair, config: &Config, results: &[PairResult]) -> bool {
    let was_compared = |earlier: &str| {
        (results.iter()).any(|(pair, result)| pair.name == earlier && is_within_slo(result))
    };
    (config.pairs.iter())
        .filter(|pair| pair.pipeline == hop.pipeline)
        .take_while(|pair| pair.name != hop.name)
        .all(|pair| was_compared(&pair.name))
}

#[derive(Serialize)]
struct PairReport<'a> {
    pair: &'a str,
    /// Null where there is no verdict.
    breached: Option<bool>,
    breaches: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unverified: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(flatten)]
    report: &'a Report,
}

pub(super) fn json(results: &[PairResult]) -> String {
    let incomplete = Report {
        format: 1,
        ..Report::default()
    };
    let reports = results.iter().map(|(pair, result)| {
        let checked = result.as_ref().ok();
        PairReport {
            pair: &pair.name,
            breached: (is_breached(result) || is_within_slo(result)).then(|| is_breached(result)),
            breaches: checked
                .iter()
                .flat_map(|checked| &checked.breaches)
                .map(ToString::to_string)
                .collect(),
            unverified: checked.and_then(|it| it.unverified.as_ref().map(ToString::to_string)),
            error: result.as_ref().err().map(ToString::to_string),
            report: checked.map_or(&incomplete, |checked| &checked.report),
        }
    });
    report::json(&Vec::from_iter(reports))
}
