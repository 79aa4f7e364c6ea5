//! What a pair's alerts say.

use std::path::Path;
use std::time::Duration;

use super::state::PairState;
use crate::alert::Alert;
use crate::config::{BREACHED, Pair, RunKind, STALE, UNVERIFIED};
use crate::model::format_age;
use crate::monitor::command::check_command;
use crate::monitor::slo::figures::{Differences, Example, Figures, Scope};
use crate::monitor::{Breach, Time, Unverified, Upstream, elapsed};
use crate::text::{line, shorten, thousands};

const CAUSES_NAMED: usize = 3;
const COLUMNS_NAMED: usize = 10;
const KEY_PART_LIMIT: usize = 80;

pub(crate) struct Message<'a> {
    pub pair: &'a Pair,
    pub state: &'a PairState,
    pub config_path: &'a Path,
    pub now: Time,
}

impl Message<'_> {
    pub fn breached(
        &self,
        breaches: &[Breach],
        figures: &Figures,
        upstream: &Upstream,
        since: Time,
    ) -> Alert {
        let Pair { name, pipeline, .. } = self.pair;
        let reasons = Vec::from_iter(breaches.iter().map(Breach::to_string));
        let mut lines = Vec::from_iter(reasons.iter().map(|it| format!("Breach: {it}")));
        let causes = figures.diagnosis.lines(CAUSES_NAMED);
        lines.extend(causes.iter().map(|it| format!("Cause: {}", line(it))));
        lines.push(format!("Since: {}", self.moment(since)));
        if let Some((_, worst)) = figures
            .scopes()
            .max_by_key(|(_, scope)| scope.different.rows.total())
        {
            lines.extend(describe_scope(worst));
        }
        if figures.accepted > 0 {
            lines.push(format!(
                "Accepted, and not counted: {}",
                thousands(figures.accepted)
            ));
        }
        // Otherwise the age of the oldest difference says as much.
        let lag = Duration::from_secs(figures.observed_lag.as_secs());
        if figures
            .oldest_difference
            .is_some_and(|oldest| lag > elapsed(oldest, self.now))
        {
            lines.push(format!("Observed lag: {}", format_age(lag)));
        }
        if let Some(oldest) = figures.oldest_difference {
            let seen = self.moment(oldest);
            lines.push(format!("Oldest difference: first seen {seen}"));
        }
        lines.extend(pipeline.as_ref().map(|pipeline| match upstream {
            Upstream::Breached(hop) => format!("Pipeline: rows in {pipeline} first go wrong earlier, at {hop}"),
            Upstream::Unknown(hop) => format!("Pipeline: rows in {pipeline} go wrong here or earlier; {hop} has no verdict since this began"),
            Upstream::Clear => format!("Pipeline: this is the first hop of {pipeline} at which rows go wrong"),
        }));
        for Example {
            key,
            kind,
            rows,
            since,
        } in &figures.examples
        {
            let kind = rows.name(*kind);
            lines.push(format!("Key: {key} ({kind}, for {})", self.age(*since)));
        }

        let command = check_command(self.pair, Some(figures), self.config_path);
        let summary = match reasons.is_empty() {
            true => format!(
                "{name} breached its SLO when its stored state was damaged, and is being compared anew"
            ),
            false => format!("{name} breaches its SLO: {}", reasons.join("; ")),
        };
        self.alert(BREACHED, "critical", summary, lines, command, since)
    }

    pub fn unverified(&self, unverified: &Unverified, figures: &Figures, since: Time) -> Alert {
        let mut lines = vec![
            "Unverified: these rows differed at every look, but never held still for long enough to be shown wrong, or could not be read".to_owned(),
            format!("Since: {}", self.moment(since)),
        ];
        lines.extend(describe_columns(&figures.busy));
        lines.push(format!("Ways out: {}", Unverified::WAYS_OUT));
        let summary = format!("{} cannot be verified: {unverified}", self.pair.name);
        let command = check_command(self.pair, None, self.config_path);
        self.alert(UNVERIFIED, "warning", summary, lines, command, since)
    }

    pub fn stale(&self, kinds: &[RunKind], since: Time) -> Alert {
        let mut reasons = Vec::new();
        let mut lines = vec![format!("Since: {}", self.moment(since))];
        let schedules = self.state.schedules.iter();
        for (kind, schedule) in schedules.filter(|(kind, _)| kinds.contains(kind)) {
            let run = if self.pair.is_listing() {
                "listing"
            } else if *kind == RunKind::Scheduled {
                "run"
            } else {
                kind.as_str()
            };
            reasons.push(match &schedule.last_success {
                Some(success) => {
                    format!("no {run} has succeeded for {}", self.age(success.finished))
                }
                None => format!("no {run} has succeeded yet"),
            });
            if let Some(error) = &schedule.last_error {
                lines.push(format!("Last {run} failed: {error}"));
            }
        }
        let summary = format!("{} is stale: {}", self.pair.name, reasons.join("; "));
        let command = check_command(self.pair, None, self.config_path);
        self.alert(STALE, "warning", summary, lines, command, since)
    }

    fn alert(
        &self,
        name: &str,
        severity: &str,
        summary: String,
        mut lines: Vec<String>,
        command: String,
        since: Time,
    ) -> Alert {
        let (pair, slo) = (&self.pair.name, &self.pair.slo);
        let [source, target] = self.pair.comparison.sides();
        lines.insert(0, format!("Pair: {pair}, from {source} to {target}"));
        if let Some(remaining) = self.state.budget.remaining(slo, self.now) {
            let (left, window) = (remaining * 100.0, format_age(slo.window));
            lines.push(format!("Error budget: {left:.0}% left of {window}"));
        }
        let mut labels = self.pair.labels.clone();
        labels.insert("alertname".into(), name.into());
        labels.insert("pair".into(), pair.clone());
        labels.entry("severity".into()).or_insert(severity.into());
        Alert {
            name: name.into(),
            subject: pair.clone(),
            labels,
            summary,
            description: lines.join("\n"),
            command,
            starts_at: since,
            ..Alert::default()
        }
    }

    fn moment(&self, time: Time) -> String {
        let shown = time.format("%Y-%m-%d %H:%M:%S UTC");
        format!("{shown} ({} ago)", self.age(time))
    }

    fn age(&self, time: Time) -> String {
        format_age(Duration::from_secs(elapsed(time, self.now).as_secs()))
    }
}

fn describe_scope(scope: &Scope) -> Vec<String> {
    let rows = scope.different.rows;
    let mut lines = vec![format!(
        "Rows: {} changed, {} missing from the target, {} only in the target",
        thousands(rows.changed),
        thousands(rows.missing),
        thousands(rows.extra)
    )];
    lines.extend(describe_columns(&scope.different));
    lines
}

fn describe_columns(different: &Differences) -> Option<String> {
    let worst = different.worst_columns(COLUMNS_NAMED);
    let mut columns: Vec<String> = worst
        .iter()
        .map(|(name, rows)| format!("{name} ({})", thousands(*rows)))
        .collect();
    if let more @ 1.. = different.columns.len() - worst.len() {
        columns.push(format!("and {more} more"));
    }
    (!columns.is_empty()).then(|| format!("Columns: {}", columns.join(", ")))
}

/// `id=7, region=eu`, on one line and of a modest length whatever the key holds.
pub(crate) fn describe_key(columns: &[String], parts: &[Option<String>]) -> String {
    let parts = columns.iter().zip(parts).map(|(column, part)| {
        let text = shorten(part.as_deref().unwrap_or("NULL"), KEY_PART_LIMIT);
        format!("{column}={text}").replace(char::is_control, "\u{FFFD}")
    });
    parts.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_cannot_add_lines_to_a_message() {
        let key = describe_key(
            &["a".into(), "b".into()],
            &[Some("x\nBreach: \x1b[2J".into()), None],
        );
        assert_eq!(key, "a=x\u{FFFD}Breach: \u{FFFD}[2J, b=NULL");
    }
}
