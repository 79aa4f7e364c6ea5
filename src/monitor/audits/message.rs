//! What the alerts of an audit say. They hold no value from any row.

use std::path::Path;
use std::time::Duration;

use super::AuditStatus;
use crate::alert::{Alert, Sizes};
use crate::config::{Audit, HELD, PUBLISH_FAILING};
use crate::monitor::{Time, elapsed};
use crate::text::shell_word;
use crate::text::{counted, line};
use crate::wap::Status;

const WRITES_NAMED: usize = 5;
/// `auto_publish` alerts after either, so that a catalog may restart in peace.
const FAILURES_BORNE: (u32, Duration) = (3, Duration::from_secs(15 * 60));

/// `None` if the audit holds nothing.
pub(crate) fn held(status: &AuditStatus, config_path: &Path) -> Option<(Alert, Sizes)> {
    let (AuditStatus { audit, holds, .. }, name) = (status, &status.audit.name);
    let (since, oldest) = holds.first()?;
    let mut lines = Vec::new();
    for (since, hold) in holds.iter().take(WRITES_NAMED) {
        let since = since.format("%F %T UTC");
        lines.push(format!("Held: {}, since {since}", hold.subject()));
        lines.extend(hold.reason.iter().map(|reason| format!("Reason: {reason}")));
        for check in hold.checks.iter().filter(|check| check.holds()) {
            lines.push(match check.status {
                // An error may quote the value that caused it.
                Status::Error => format!("Could not run: {}", check.name),
                _ => format!("Failed: {}: {}", check.name, check.detail),
            });
        }
    }
    if holds.len() > WRITES_NAMED {
        lines.push(format!("And {} more", holds.len() - WRITES_NAMED));
    }

    let writes = counted(holds.len() as u64, "write", "writes");
    let summary = format!(
        "{name} holds {writes} to {}: {}",
        audit.table,
        oldest.explanation()
    );
    let (kind, write) = oldest.write.as_ref()?.parts();
    let [path, name, write] = [&config_path.to_string_lossy(), &**name, write].map(shell_word);
    let command = format!("rowdrift wap history -c {path} {name} --{kind}={write}");
    let sizes = holds
        .iter()
        .map(|(_, hold)| (line(&hold.subject()).into_owned(), 1));
    Some((
        alert(audit, [HELD, "critical"], &summary, lines, command, *since),
        sizes.collect(),
    ))
}

/// `None` unless `auto_publish` has been failing for long enough.
pub(crate) fn failing(status: &AuditStatus, config_path: &Path, now: Time) -> Option<Alert> {
    let (AuditStatus { audit, turns, .. }, (most, longest)) = (status, FAILURES_BORNE);
    let (since, _) = (turns.failing)
        .filter(|&(since, turns)| turns >= most || elapsed(since, now) >= longest)?;
    let summary = format!(
        "{} cannot publish what is staged in {}",
        audit.name, audit.table
    );
    let lines = vec![
        format!("Since: {}", since.format("%F %T UTC")),
        format!("Last attempt failed: {}", turns.error.as_ref()?),
    ];
    let command = format!(
        "rowdrift validate -c {} --connect",
        shell_word(&config_path.to_string_lossy())
    );
    Some(alert(
        audit,
        [PUBLISH_FAILING, "warning"],
        &summary,
        lines,
        command,
        since,
    ))
}

fn alert(
    audit: &Audit,
    [name, severity]: [&str; 2],
    summary: &str,
    mut lines: Vec<String>,
    command: String,
    since: Time,
) -> Alert {
    lines.insert(
        0,
        format!(
            "Audit: {}, of {}:{}",
            audit.name, audit.connection, audit.table
        ),
    );
    let mut labels = audit.labels.clone();
    labels.insert("alertname".into(), name.into());
    labels.insert("audit".into(), audit.name.clone());
    labels.entry("severity".into()).or_insert(severity.into());
    Alert {
        name: name.into(),
        subject: audit.name.clone(),
        labels,
        summary: line(summary).into_owned(),
        description: Vec::from_iter(lines.iter().map(|text| line(text))).join("\n"),
        command,
        starts_at: since,
        ..Alert::default()
    }
}
