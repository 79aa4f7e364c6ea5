//! The files that `check` writes its reports to.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, bail};

use crate::cli::report::{Format, is_stream, replaceable, start_of};

/// Called first, so that a bad path does not waste a comparison, nor an old report pass for a new one.
pub(super) fn create(path: &Path, configuration: &Path) -> anyhow::Result<(Format, File)> {
    let (shown, format) = (path.display(), Format::of(path));
    if format == Some(Format::Csv) {
        bail!("`check` writes .json, .html, .md or .xml, so {shown} needs another ending");
    }
    replaceable(path, Some(("--config", configuration)))?;
    // It could be a compared file, or hold a password.
    let start = start_of(path);
    let is_report = ["[\n", "{\n  \"format\": 1,"]
        .iter()
        .any(|it| start.starts_with(it));
    if format.is_none() && !start.is_empty() && !is_report {
        bail!("{shown} is no report of `check`; it was not replaced");
    }
    let file = match is_stream(path) {
        true => File::options().append(true).open(path),
        false => File::create(path),
    };
    let file = file.with_context(|| format!("cannot write {shown}"))?;
    Ok((format.unwrap_or(Format::Json), file))
}
