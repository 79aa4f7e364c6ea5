//! What is at an output's path before a run: an earlier report, or a file that must not be lost.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::Format;

/// Removes an earlier run's output, unless the path is a slip that names one of the inputs.
pub(in crate::cli) fn remove_stale(path: &Path, conf: Option<&Path>) -> anyhow::Result<()> {
    let Some(file) = replaceable(path, conf.map(|conf| ("--conf", conf)))? else {
        return Ok(());
    };
    fs::remove_file(&file).with_context(|| format!("cannot replace {}", path.display()))
}

/// The file that an output at this path would replace. It must be no database, nor the file of this flag.
pub(in crate::cli) fn replaceable(
    path: &Path,
    settings: Option<(&str, &Path)>,
) -> anyhow::Result<Option<PathBuf>> {
    let file = fs::canonicalize(path).ok();
    let Some(file) = file.filter(|file| file.is_file() && !is_stream(path)) else {
        return Ok(None);
    };
    let mut start = [0; 16];
    let read = File::open(&file).and_then(|mut file| file.read_exact(&mut start));
    let is_database = read.is_ok() && (&start == b"SQLite format 3\0" || is_duckdb(&start));
    let shown = path.display();
    ensure!(!is_database, "{shown} is a database; it was not replaced");
    ensure!(
        !start.starts_with(b"PAR1"),
        "{shown} is a Parquet file; it was not replaced"
    );
    if let Some((flag, settings)) = settings {
        let is_same = fs::canonicalize(settings).is_ok_and(|settings| settings == file);
        ensure!(!is_same, "{shown} is the {flag} file; it was not replaced");
    }
    Ok(Some(file))
}

/// Its mark follows a checksum, and precedes a small number that no text would have there.
fn is_duckdb(start: &[u8; 16]) -> bool {
    &start[8..12] == b"DUCK" && start[15] == 0
}

/// A pipe or a device, which can be written but not replaced. `/dev/stdout` may lead to a plain file.
pub(in crate::cli) fn is_stream(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|found| !found.is_file());
    is_special || path.starts_with("/dev/fd") || path.parent() == Some(Path::new("/dev"))
}

/// Whether a file starts as a report of this format does.
pub(in crate::cli) fn is_report(format: Format, path: &Path) -> bool {
    let start = start_of(path);
    let first_line = start.lines().next().unwrap_or_default();
    let has_verdict = ["Equal: ", "Different: ", "Incomplete: "]
        .iter()
        .any(|word| first_line.contains(word));
    match format {
        Format::Json => start.starts_with("{\n  \"format\": 1,\n  \"outcome\": "),
        Format::Csv => first_line.starts_with("kind,") && first_line.contains(",columns"),
        Format::Markdown | Format::Html => has_verdict,
        Format::Junit => start.contains("<testsuites name=\"rowdrift\""),
    }
}

/// The first lines of a plain file, or nothing. Opening a pipe would wait for a writer.
pub(in crate::cli) fn start_of(path: &Path) -> String {
    let mut start = Vec::new();
    if !is_stream(path) {
        let _ = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start));
    }
    String::from_utf8_lossy(&start).into_owned()
}
