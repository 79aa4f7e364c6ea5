//! What the parameters of a URL say about CSV.

use encoding_rs::Encoding;

use crate::lake::FileOptions;
use crate::model::{Error, Result};

pub(in crate::lake) const PARAMETERS: [&str; 10] = [
    "delimiter",
    "quote",
    "escape",
    "encoding",
    "header",
    "skip",
    "null",
    "empty",
    "blank_rows",
    "decimal",
];

/// What is `None` is found out from each file, or has a default that a note may mention.
pub(in crate::lake) struct CsvSettings {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<u8>,
    pub(super) has_escapes: bool,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) has_header: bool,
    pub(super) is_header_assumed: bool,
    pub(super) skip: Option<u32>,
    pub(super) null: Option<String>,
    pub(super) empty_is_null: Option<bool>,
    pub(super) keeps_blank_rows: Option<bool>,
    pub(super) has_decimal_commas: Option<bool>,
}

impl CsvSettings {
    pub(in crate::lake) fn new(options: &FileOptions) -> Result<Self> {
        let either = |name: &str, yes: &str, no: &str| {
            read(options, name, &format!("{yes} or {no}"), |value| {
                (value == yes || value == no).then_some(value == yes)
            })
        };
        let quote = read(options, "quote", "one character, or none", |value| {
            (value == "none").then_some(None).or(mark(value).map(Some))
        })?;
        let settings = Self {
            delimiter: read(options, "delimiter", "one character, or tab", mark)?,
            quote: quote.unwrap_or(Some(b'"')),
            has_escapes: either("escape", "backslash", "none")?.unwrap_or(false),
            encoding: read(
                options,
                "encoding",
                "a name such as windows-1252 or utf-16le",
                |value| Encoding::for_label_no_replacement(value.as_bytes()),
            )?,
            has_header: either("header", "true", "false")?.unwrap_or(true),
            is_header_assumed: options.parameter("header").is_none(),
            skip: read(options, "skip", "a number of lines", |value| {
                value.parse().ok()
            })?,
            null: options.parameter("null").map(str::to_owned),
            empty_is_null: either("empty", "null", "text")?,
            keeps_blank_rows: either("blank_rows", "keep", "skip")?,
            has_decimal_commas: either("decimal", "comma", "point")?,
        };
        if settings.delimiter.is_some() && settings.delimiter == settings.quote {
            return Err(Error::invalid("the delimiter and the quote must differ"));
        }
        Ok(settings)
    }
}

fn read<T>(
    options: &FileOptions,
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>> {
    let refused = || Error::invalid(format!("the parameter {name} must be {expected}"));
    let value = options.parameter(name);
    value
        .map(|value| parse(value).ok_or_else(refused))
        .transpose()
}

fn mark(value: &str) -> Option<u8> {
    match value.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        [byte] if !b"\r\n".contains(byte) => Some(*byte),
        _ => None,
    }
}
