//! Telling Parquet from CSV, and both from the other files in a folder.

use super::FileOptions;
use super::listing::Listing;
use crate::lake::Object;
use crate::model::{Error, ErrorKind, Result};

const PACKINGS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];
const CODECS: [&str; 6] = ["snappy", "gz", "gzip", "zstd", "lz4", "br"];
/// What people keep beside data. A file of any other name is data, so that a damaged one is noticed.
const ASIDES: [&str; 12] = [
    "md", "json", "yaml", "yml", "crc", "md5", "sha256", "log", "sql", "py", "sh", "html",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Parquet,
    Csv,
}

/// The name before its extensions, and the last of those that is not about compression.
fn split(name: &str) -> (&str, String) {
    let without = |name, endings: &[&str]| match str::rsplit_once(name, '.') {
        Some((stem, ending)) if endings.contains(&ending.to_ascii_lowercase().as_str()) => stem,
        _ => name,
    };
    let name = without(name, &PACKINGS);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    (without(stem, &CODECS), extension.to_ascii_lowercase())
}

impl Format {
    /// The format that a file's name shows, and the name without it.
    pub(super) fn of_name(name: &str) -> Option<(Self, &str)> {
        let (stem, extension) = split(name);
        match extension.as_str() {
            "parquet" | "parq" | "pq" => Some((Self::Parquet, stem)),
            "csv" | "tsv" | "psv" => Some((Self::Csv, stem)),
            _ => None,
        }
    }

    pub(super) fn asked(options: &FileOptions) -> Result<Option<Self>> {
        match options.parameter("format") {
            None => Ok(None),
            Some("parquet") => Ok(Some(Self::Parquet)),
            Some("csv") => Ok(Some(Self::Csv)),
            Some(_) => Err(Error::invalid("format must be parquet or csv")),
        }
    }

    fn of_file_name(file: &Object) -> Option<Self> {
        Self::of_name(file.location.name()).map(|(format, _)| format)
    }

    fn of_content(file: &Object) -> Result<Self> {
        let start = file
            .read(0..file.size.min(4))
            .map_err(|error| error.at(&file.location))?;
        Ok(if &start[..] == b"PAR1" {
            Self::Parquet
        } else {
            Self::Csv
        })
    }
}

/// Fails if JSON or text is named as a part, or like the data files but for its number, as `day2.json` is beside
/// `day1.csv`. What only describes a data file starts with that file's name.
fn refuse_other_parts(listing: &Listing) -> Result<()> {
    let filled = || listing.objects().filter(|file| file.size > 0);
    let names = || filled().map(|file| &file.location);
    let stems = Vec::from_iter(names().filter_map(|file| Some(Format::of_name(file.name())?.1)));
    let series = |name: &str| {
        name.find(|c: char| c.is_ascii_digit())
            .map(|at| name[..at].to_owned())
    };
    let is_part = |name: &str| {
        ["json", "txt"].contains(&split(name).1.as_str())
            && series(name).is_some_and(|own| {
                own.starts_with("part")
                    || stems.iter().any(|stem| series(stem).as_ref() == Some(&own))
            })
            && !stems.iter().any(|stem| {
                name.strip_prefix(stem)
                    .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
            })
    };
    match names().find(|file| is_part(file.name())) {
        None => Ok(()),
        Some(file) => Err(Error::invalid(format!(
            "{file} is named like a part of the table, but is neither Parquet nor CSV; \
             if it holds no rows, choose the files with a glob, or with ?format=parquet or ?format=csv"
        ))),
    }
}

/// The format of the data files. The others are taken out of the listing, with a note. It blocks.
pub(super) fn settle(listing: &mut Listing, label: &str, options: &FileOptions) -> Result<Format> {
    let asked = Format::asked(options)?;
    let example = |format| {
        listing
            .objects()
            .find(|file| Format::of_file_name(file) == Some(format))
    };
    let known = match (asked, example(Format::Parquet), example(Format::Csv)) {
        (Some(format), ..) => Some(format),
        (None, Some(parquet), Some(csv)) => {
            return Err(Error::invalid(format!(
                "{label} holds both Parquet ({}) and CSV ({}); choose with a glob, or with ?format=parquet or ?format=csv",
                parquet.location, csv.location
            )));
        }
        (None, Some(_), None) => Some(Format::Parquet),
        (None, None, csv) => csv.filter(|_| !listing.is_single).map(|_| Format::Csv),
    };
    if !listing.is_single {
        if asked.is_none() {
            refuse_other_parts(listing)?;
        }
        keep_data_files(listing, known);
    }
    match (listing.files.first(), known) {
        (None, _) => Err(Error::new(
            ErrorKind::NotFound,
            format!("{label} holds no Parquet or CSV file, so its columns are not known"),
        )),
        (_, Some(format)) => Ok(format),
        (Some(first), None) => Format::of_content(&first.object),
    }
}

fn keep_data_files(listing: &mut Listing, known: Option<Format>) {
    let has_named = listing
        .objects()
        .any(|it| Format::of_file_name(it).is_some());
    let mut left_out = Vec::new();
    listing.files.retain(|file| {
        let (file, name) = (&file.object, file.object.location.name());
        let extension = split(name).1;
        let is_aside = match Format::of_file_name(file) {
            Some(format) => Some(format) != known,
            // Stores mark folders with empty objects, and Hive leaves empty files.
            None if file.size == 0 => return false,
            None => {
                ASIDES.contains(&extension.as_str())
                    || (has_named && extension == "txt")
                    || name == "manifest"
            }
        };
        left_out.extend(is_aside.then(|| name.to_owned()));
        !is_aside
    });
    listing.notes.push(match &left_out[..] {
        [] => return,
        [name] => format!("{name} is not a data file and was left out"),
        [name, more @ ..] => format!(
            "{name} and {} more are not data files and were left out",
            more.len()
        ),
    });
}
