//! The `databases` entry of a file that finds its tables by itself.

use std::path::Path;

use super::Unpaired;
use super::capture::Capture;
use super::document::{comments, marks_remark, remarks, side_settings, window};
use super::proposal::Proposal;
use super::yaml::{comment, list, scalar};
use crate::connect::Database;

const UNPAIRED: &str = "These have no pair that runs. Add them to `exclude`, or pair one in `overrides` with `target: {table: NAME}`:";

pub(super) fn write(source: &Database, pairs: &[Proposal], unpaired: &[Unpaired]) -> String {
    // What a tool does to every table, it will do to the next one too.
    let first = pairs.first().and_then(|it| it.capture.as_ref());
    let shared = first.filter(|_| pairs.iter().all(|it| it.capture.as_ref() == first));
    let mut lines = vec!["source: {connection: source}".to_owned()];
    match shared {
        Some(capture) => lines.extend(captured(capture, &["  connection: target"])),
        None => lines.push("target: {connection: target}".to_owned()),
    }
    lines.push("discover: every 10m           # a new table becomes a pair, and one that the target lacks is a breach".to_owned());
    lines.push(
        "exclude: []                   # the tables that are not to be copied; % is a wildcard"
            .to_owned(),
    );
    let overrides = Vec::from_iter(
        pairs
            .iter()
            .flat_map(|it| override_of(it, shared.is_none())),
    );
    lines.extend((!overrides.is_empty()).then(|| "overrides:".to_owned()));
    lines.extend(overrides.iter().map(|line| format!("  {line}")));
    let (name, lines) = (scalar(&name(source)), lines.join("\n    "));
    format!(
        "databases:\n  - name: {name}\n    {lines}\n{}",
        comments(UNPAIRED, unpaired)
    )
}

fn captured(capture: &Capture, first: &[&str]) -> Vec<String> {
    let mut lines = vec![format!("target:  {}", marks_remark(capture))];
    lines.extend(first.iter().map(|line| (*line).to_owned()));
    lines.extend(side_settings(capture));
    lines.push(format!("ignore: {}", list(&capture.marks)));
    lines
}

/// A column that cannot be compared is left for the user to name, or a cut-over would pass without it.
fn override_of(pair: &Proposal, with_capture: bool) -> Vec<String> {
    let capture = pair.capture.iter().filter(|_| with_capture);
    let settings = Vec::from_iter(capture.flat_map(|it| captured(it, &[])).chain(window(pair)));
    let refused = pair.refused.iter().map(|(column, why)| {
        comment(&format!(
            "Its runs fail until `ignore` or `expressions` names {column}, which {why}."
        ))
    });
    let remarks = Vec::from_iter(refused.chain(remarks(pair)));
    let heading = match (settings.is_empty(), remarks.is_empty()) {
        (true, true) => return Vec::new(),
        (true, false) => comment(&format!("{}:", pair.name)),
        (false, _) => format!("{}:", scalar(&pair.name)),
    };
    let lines = settings
        .into_iter()
        .chain(remarks)
        .map(|line| format!("  {line}"));
    [heading].into_iter().chain(lines).collect()
}

/// The source's database or file, if that makes a plain name.
fn name(source: &Database) -> String {
    let url = source.redacted_url().split('?').next().unwrap_or_default();
    let last = url
        .split_once("://")
        .and_then(|(_, place)| Path::new(place.split_once('/')?.1).file_stem()?.to_str());
    let is_plain = |name: &&str| {
        name.len() <= 64
            && name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-".contains(c))
    };
    last.filter(is_plain).unwrap_or("source").to_owned()
}
