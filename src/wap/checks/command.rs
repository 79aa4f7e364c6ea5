//! `command`: any other tool, which is told what to read through its environment.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{CheckFinding, Subject};
use crate::model::{Error, ErrorKind, Result};
use crate::wap::process::{Process, failure};

/// How much of the end of its output is searched for lines to keep.
const TAIL_BYTES: u64 = 64 << 10;

/// A path starts at the configuration's folder, and a bare name is looked up in `PATH`.
fn program(words: &[String], subject: &Subject<'_>) -> PathBuf {
    match Path::new(&words[0]) {
        bare if bare.components().count() == 1 => bare.to_owned(),
        path => subject.auditor.config.folder().join(path),
    }
}

pub(super) fn inspect(words: &[String], subject: &Subject<'_>) -> Result<()> {
    match program(words, subject) {
        path if path.is_absolute() && !path.is_file() => {
            let message = format!("there is no program {}", path.display());
            Err(Error::new(ErrorKind::NotFound, message))
        }
        _ => Ok(()),
    }
}

pub(super) async fn check(words: &[String], subject: &Subject<'_>) -> Result<CheckFinding> {
    let candidate = subject.candidate;
    let table = candidate
        .show(subject.auditor, &subject.tables.table)
        .await?;
    let main = candidate.basis.main.map(|id| id.to_string());
    // Not a pipe, which a process that it leaves behind could keep open.
    let mut output = tempfile::tempfile().map_err(failure)?;
    let mut command = Command::new(program(words, subject));
    command
        .args(&words[1..])
        .current_dir(subject.auditor.config.folder())
        .env("ROWDRIFT_AUDIT", &subject.audit.name)
        .env("ROWDRIFT_TABLE", table.to_string())
        .env("ROWDRIFT_SNAPSHOT_ID", candidate.snapshot().to_string())
        .env("ROWDRIFT_PUBLISHED_SNAPSHOT_ID", main.unwrap_or_default())
        .env(
            "ROWDRIFT_METADATA_LOCATION",
            table.metadata_location().unwrap_or_default(),
        )
        .stdin(Stdio::null())
        .stdout(output.try_clone().map_err(failure)?)
        .stderr(output.try_clone().map_err(failure)?);
    let status = Process::start(&mut command, subject.write)?.end().await?;
    let Some(code) = status.code() else {
        let message = format!("it was ended by {status}");
        return Err(Error::new(ErrorKind::Interrupted, message));
    };
    let tail = tail(&mut output).map_err(failure)?;
    let lines = Vec::from_iter(tail.lines().filter(|line| !line.trim().is_empty()));
    let last = &lines[lines.len().saturating_sub(subject.audit.samples)..];
    let rows = last.iter().map(|line| vec![Some(line.trim().to_owned())]);
    let finding = CheckFinding::new(code == 0, format!("it exited with {code}"));
    // All that is known of how badly it failed is what it says.
    let finding = if code == 0 {
        finding
    } else {
        finding.missing(&format!("{code} {tail}"), 1)
    };
    Ok(finding.showing(vec!["(output)".to_owned()], rows.collect()))
}

fn tail(output: &mut File) -> io::Result<String> {
    let start = output.metadata()?.len().saturating_sub(TAIL_BYTES);
    output.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    output.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
