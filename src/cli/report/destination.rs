//! Where a report goes, and in which format.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cli) enum Format {
    Json,
    Csv,
    Markdown,
    Html,
}

/// The value of `--report`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::cli) enum Destination {
    Stdout,
    File(Format, PathBuf),
}

impl Destination {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            let format = match extension.to_str() {
                _ if path.as_os_str() == "-" => return Ok(Self::Stdout),
                Some("json") => Format::Json,
                Some("csv") => Format::Csv,
                Some("md" | "markdown") => Format::Markdown,
                Some("html" | "htm") => Format::Html,
                _ => return Err("end the path in .json, .csv, .md or .html, or write -"),
            };
            Ok(Self::File(format, path))
        })
    }
}
