//! What the alert for held writes says. It holds no value from any row.

use std::path::Path;

use super::AuditStatus;
use crate::alert::Alert;
use crate::config::HELD;
use crate::monitor::command::shell_word;
use crate::text::{counted, line};
use crate::wap::Status;

const WRITES_NAMED: usize = 5;

/// `None` if the audit holds nothing.
pub(crate) fn held(status: &AuditStatus, config_path: &Path) -> Option<Alert> {
    let (AuditStatus { audit, holds, .. }, name) = (status, &status.audit.name);
    let (since, oldest) = holds.first()?;
    let mut lines = vec![format!(
        "Audit: {name}, of {}:{}",
        audit.connection, audit.table
    )];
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

    let mut labels = audit.labels.clone();
    labels.insert("alertname".into(), HELD.into());
    labels.insert("audit".into(), name.clone());
    labels.entry("severity".into()).or_insert("critical".into());
    let writes = counted(holds.len() as u64, "write", "writes");
    let summary = format!(
        "{name} holds {writes} to {}: {}",
        audit.table,
        oldest.explanation()
    );
    let (kind, write) = oldest.write.as_ref()?.parts();
    let [path, name, write] = [&config_path.to_string_lossy(), &**name, write].map(shell_word);
    Some(Alert {
        name: HELD.into(),
        subject: audit.name.clone(),
        labels,
        summary: line(&summary).into_owned(),
        description: Vec::from_iter(lines.iter().map(|text| line(text))).join("\n"),
        command: format!("rowdrift wap history -c {path} {name} --{kind}={write}"),
        starts_at: *since,
        resolution: None,
    })
}
