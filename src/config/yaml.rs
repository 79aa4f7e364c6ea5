//! The only place that calls the YAML parser.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};

use super::file::File;
use super::problem::{Problem, suggestion};
use super::typing::hint;

pub(super) const LARGEST_FILE: usize = 64 << 20;
/// Keys, values, lists and mappings, with each alias counted as what it stands for.
const MOST_NODES: usize = 1_000_000;
const DEEPEST: usize = 64;

pub(super) fn parse(text: &str) -> Result<File, Problem> {
    // The parser's other limits are lifted to where one of ours comes first.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: MOST_NODES,
            max_depth: DEEPEST,
            max_total_scalar_bytes: LARGEST_FILE,
            max_events: 4 * MOST_NODES,
            max_aliases: MOST_NODES,
            max_anchors: MOST_NODES,
            max_merge_keys: MOST_NODES,
            max_recorded_anchor_events: 2 * MOST_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 2 * MOST_NODES, },
    };
    match serde_saphyr::from_str_with_options::<Option<File>>(text, options) {
        Ok(Some(file)) => Ok(file),
        Ok(None) => Err(Problem::anywhere(
            "is empty; it needs `connections` and `pairs`",
        )),
        Err(error) => Err(explain(&error, text)),
    }
}

/// Another program's file, which Python reads: the last of two equal keys wins. No error quotes it.
pub(crate) fn foreign_yaml(text: &str) -> Result<serde_json::Value, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let line = error.location().unwrap_or(Location::UNKNOWN).line();
        format!("line {line} is not valid YAML")
    })
}

/// UTF-8, or the UTF-16 with a byte order mark that PowerShell's `>` writes.
pub(crate) fn decode(content: &[u8]) -> Result<String, String> {
    if content.len() > LARGEST_FILE {
        return Err(format!("is larger than {} MiB", LARGEST_FILE >> 20));
    }
    let mut decoded = Vec::new();
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(content)
        .read_to_end(&mut decoded)
        .map_err(|error| error.to_string())?;
    String::from_utf8(decoded).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        format!("line {line} is not valid UTF-8; save the file as UTF-8")
    })
}

fn explain(error: &Error, text: &str) -> Problem {
    let cause = error.original_error();
    let location = cause
        .location()
        .or(error.location())
        .unwrap_or(Location::UNKNOWN);
    let line = (text.lines())
        .nth((location.line() as usize).saturating_sub(1))
        .unwrap_or("");
    let message = match cause {
        Error::SerdeUnknownField { field, .. } if field.starts_with("x-") && line.starts_with("x-") => {
            "keys that start with `x-` are not skipped; put shared settings under `defaults`, or the anchor on the first entry that uses it".into()
        }
        Error::SerdeUnknownField {
            field, expected, ..
        } if is_a_key(field, line) => {
            format!("unknown key `{field}`{}", suggestion(field, expected))
        }
        Error::SerdeUnknownField { .. } => {
            "unknown key; put a space after each colon, and quote a value that holds a comma".into()
        }
        Error::SerdeMissingField { field, .. } => format!("`{field}` is missing"),
        Error::MultipleDocuments { .. } => "the file holds more than one YAML document".into(),
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        }
        | Error::AliasReplayStackDepthExceeded { .. } => {
            format!("this is nested more than {DEEPEST} levels deep")
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => format!(
            "with its aliases written out, the file has more than {MOST_NODES} keys and values, or {} MiB",
            LARGEST_FILE >> 20
        ),
        _ => format!("{}{}", parser_message(cause), hint(line)),
    };
    Problem::at(location, message)
}

/// To YAML, the URL in `{url:postgres://user:password@host}` is a key, and so is the `b` of `{password: a,b}`.
fn is_a_key(text: &str, line: &str) -> bool {
    let is_plain = |character: char| character.is_alphanumeric() || "_-. ".contains(character);
    let has_value = |rest: &str| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':');
    text.chars().all(is_plain) && line.split(text).skip(1).any(has_value)
}

fn parser_message(error: &Error) -> String {
    UserMessageFormatter
        .format_message(error)
        .replace("unexpected event: ", "")
        .replace("null is not allowed here", "a value is missing here")
        .replace("mapping start", "keys and values")
        .replace("sequence start", "a list")
        .replace("string scalar", "a single value")
}
