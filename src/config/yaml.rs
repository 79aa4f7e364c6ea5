//! The only place that calls the YAML parser.

use serde_saphyr::{Error, Location, UserMessageFormatter};

use super::file::File;
use super::problem::{Problem, suggestion};

pub(super) fn parse(content: &[u8]) -> Result<File, Problem> {
    let text = decode(content)?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        // Thousands of pairs that all merge one anchor are an ordinary file here.
        budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_nodes: 1_000_000, },
    };
    match serde_saphyr::from_str_with_options::<Option<File>>(&text, options) {
        Ok(Some(file)) => Ok(file),
        Ok(None) => Err(Problem::anywhere(
            "is empty; it needs `connections` and `pairs`",
        )),
        Err(error) => Err(explain(&error, &text)),
    }
}

/// UTF-8, or the UTF-16 with a byte order mark that PowerShell's `>` writes.
fn decode(content: &[u8]) -> Result<String, Problem> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .map_err(|_| Problem::anywhere("is not valid UTF-16; save it as UTF-8"))
    };
    match content {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => str::from_utf8(content).map(str::to_owned).map_err(|error| {
            let line = 1 + content[..error.valid_up_to()]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            Problem::anywhere(format!(
                "line {line} is not valid UTF-8; save the file as UTF-8"
            ))
        }),
    }
}

fn explain(error: &Error, text: &str) -> Problem {
    let cause = error.original_error();
    let location = cause
        .location()
        .or(error.location())
        .unwrap_or(Location::UNKNOWN);
    let message = match cause {
        Error::SerdeUnknownField {
            field, expected, ..
        } if looks_like_a_key(field) => {
            format!("unknown key `{field}`{}", suggestion(field, expected))
        }
        // In `{url:postgres://user:password@host}` the whole URL is the key.
        Error::SerdeUnknownField { .. } => {
            "unknown key; put a space after each colon, and quote a value that holds a comma".into()
        }
        Error::SerdeMissingField { field, .. } => format!("`{field}` is missing"),
        Error::MultipleDocuments { .. } => "the file holds more than one YAML document".into(),
        _ => {
            let line = text
                .lines()
                .nth((location.line() as usize).saturating_sub(1))
                .unwrap_or("");
            format!("{}{}", parser_message(cause), hint(line))
        }
    };
    Problem::at(location, message)
}

fn looks_like_a_key(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_alphanumeric() || "_-. ".contains(character))
}

fn parser_message(error: &Error) -> String {
    use serde_saphyr::MessageFormatter;
    UserMessageFormatter
        .format_message(error)
        .replace("unexpected event: ", "")
        .replace("null is not allowed here", "a value is missing here")
        .replace("mapping start", "keys and values")
        .replace("sequence start", "a list")
        .replace("string scalar", "a single value")
}

/// The usual causes of a syntax error: cron fields and `${NAME}` mean something else in YAML.
fn hint(line: &str) -> &'static str {
    if line.contains('\u{a0}') {
        "; this line has a no-break space where YAML needs a plain one"
    } else if line.starts_with("```") {
        "; remove the Markdown fence"
    } else if line.contains(": */") || line.contains(": * ") || line.contains(": @") {
        "; put the schedule in quotes"
    } else if line.contains(": ${") && (line.contains(": {") || line.contains("- {")) {
        "; inside { }, put ${NAME} in quotes"
    } else {
        ""
    }
}
