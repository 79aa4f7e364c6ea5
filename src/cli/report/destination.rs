//! Where a report goes, and in which format.

use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cli) enum Format {
    Json,
    Csv,
    Markdown,
    Html,
    Junit,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Self::Json,
            "csv" => Self::Csv,
            "md" | "markdown" => Self::Markdown,
            "html" | "htm" => Self::Html,
            "xml" => Self::Junit,
            _ => return None,
        })
    }
}

/// The value of `--report`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::cli) enum Destination {
    Stdout,
    File(Format, PathBuf),
}

impl Destination {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| match Format::of(&path) {
            Some(format) => Ok(Self::File(format, path)),
            None if path.as_os_str() == "-" => Ok(Self::Stdout),
            None => Err("end the path in .json, .csv, .md, .html or .xml, or write -"),
        })
    }
}
