//! Which files a path, folder or glob means.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use percent_encoding::percent_decode_str;

use super::format::Format;
use crate::lake::{Location, Object};
use crate::model::{Error, ErrorKind, Result};

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The names that mark a table whose folder also holds rows that were deleted or replaced.
const TABLE_FORMATS: [(&str, &str); 3] = [
    ("_delta_log", "a Delta"),
    (".hoodie", "a Hudi"),
    (".metadata.json", "an Iceberg"),
];

/// A file, and what the names of its folders say of its rows.
pub(super) struct Listed {
    pub object: Object,
    pub partition: Vec<(String, Option<String>)>,
}

pub(super) struct Listing {
    pub files: Vec<Listed>,
    /// The user named this one file, so it is read whatever it is called.
    pub is_single: bool,
    pub notes: Vec<String>,
}

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// Whether a glob takes in the file at this path.
pub(super) fn matches(pattern: &str, path: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.matches(path))
}

/// Markers, checksums and drafts, by the rule of Hadoop and Spark.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("_$folder$")
        || name.ends_with("._COPYING_")
}

/// The files at `pattern` below `root`. A name that exists is never taken for a glob.
pub(super) async fn list(root: &Location, pattern: &str) -> Result<Listing> {
    let literal = root.join(pattern)?;
    let single = |object| Listing {
        files: vec![Listed {
            object,
            partition: Vec::new(),
        }],
        is_single: true,
        notes: Vec::new(),
    };
    let marker = match literal.object().await {
        Ok(object) if object.size > 0 || literal.path().is_some() => return Ok(single(object)),
        // Some stores keep an empty object for each folder.
        Ok(object) => Some(object),
        // A store may also refuse to say that a key is absent.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Denied) => None,
        Err(error) => return Err(error),
    };
    match (below(&literal, None).await, marker) {
        (Err(error), Some(object)) if error.kind() == ErrorKind::NotFound => Ok(single(object)),
        (Err(error), None) if error.kind() == ErrorKind::NotFound && is_glob(pattern) => {
            let listing = below(root, Some(Glob::new(pattern)?)).await?;
            if listing.files.is_empty() {
                return Err(Error::new(ErrorKind::NotFound, "no file matches").at(literal));
            }
            Ok(listing)
        }
        (outcome, _) => outcome,
    }
}

async fn below(folder: &Location, glob: Option<Glob>) -> Result<Listing> {
    let (glob, seen) = (
        Arc::new(glob),
        Arc::new(std::sync::Mutex::new(Marks::default())),
    );
    let (steps, marks) = (Arc::clone(&glob), Arc::clone(&seen));
    let wanted = move |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_on_the_way = steps
            .as_ref()
            .as_ref()
            .is_none_or(|glob| glob.may_lead_to_match(path));
        // A table's log lies beside the files that a glob picks from it.
        let is_log = ["_delta_log", ".hoodie"].contains(&name);
        if let (true, Ok(mut marks)) = (is_on_the_way || is_log, marks.lock()) {
            marks.see(name);
        }
        is_on_the_way && !is_hidden(name)
    };
    let found = folder.find(Arc::new(wanted)).await?;
    let marks = seen.lock().map(|marks| *marks).unwrap_or_default();
    if let Some(format) = marks.table_format {
        return Err(Error::invalid(format!(
            "{folder} holds {format} table, whose files also hold deleted and replaced rows; only plain folders can be read as files"
        )));
    }
    if !marks.has_entries && glob.is_none() && folder.path().is_none() {
        return Err(Error::new(ErrorKind::NotFound, "there is no such file or folder").at(folder));
    }
    let matches = |path: &str| glob.as_ref().as_ref().is_none_or(|glob| glob.matches(path));
    let files = found.into_iter().filter(|(path, _)| matches(path));
    let unfinished = "_temporary was left out: a job is still writing here, or one failed";
    let hidden = "data files whose names start with _ were left out, as Spark leaves them out";
    let notes = [
        (marks.is_unfinished, unfinished),
        (marks.has_hidden_data, hidden),
    ];
    Ok(Listing {
        files: files
            .map(|(path, object)| Listed {
                partition: partition(&path),
                object,
            })
            .collect(),
        is_single: false,
        notes: Vec::from_iter(
            notes
                .iter()
                .filter(|note| note.0)
                .map(|note| note.1.to_owned()),
        ),
    })
}

/// What the names in a folder give away, the hidden ones too.
#[derive(Clone, Copy, Default)]
struct Marks {
    has_entries: bool,
    is_unfinished: bool,
    has_hidden_data: bool,
    table_format: Option<&'static str>,
}

impl Marks {
    fn see(&mut self, name: &str) {
        self.has_entries = true;
        self.has_hidden_data |=
            name.starts_with('_') && is_hidden(name) && Format::of_name(name).is_some();
        self.is_unfinished |= name == "_temporary";
        let format = TABLE_FORMATS.iter().find(|(mark, _)| name.ends_with(mark));
        self.table_format = self.table_format.or(format.map(|(_, format)| *format));
    }
}

struct Glob {
    whole: GlobMatcher,
    /// One for each part of the path before any `**`.
    steps: Vec<GlobMatcher>,
}

impl Glob {
    fn new(pattern: &str) -> Result<Self> {
        let compile = |pattern: &str| {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            glob.map(|glob| glob.compile_matcher())
        };
        let steps = pattern.split('/').take_while(|step| !step.contains("**"));
        Ok(Self {
            whole: compile(pattern.trim_end_matches('/'))
                .map_err(|error| Error::invalid(error.to_string()))?,
            // Braces may span a slash, and then no later step stands alone.
            steps: steps
                .filter(|step| !step.is_empty())
                .map_while(|step| compile(step).ok())
                .collect(),
        })
    }

    fn may_lead_to_match(&self, path: &str) -> bool {
        self.steps
            .iter()
            .zip(path.split('/'))
            .all(|(step, name)| step.is_match(name))
    }

    /// A folder that matches brings all that is in it.
    fn matches(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.chain([path]).any(|path| self.whole.is_match(path))
    }
}

/// The `name=value` folders on the way to a file.
fn partition(path: &str) -> Vec<(String, Option<String>)> {
    // Bytes that are not text stay escaped, or two values could become one.
    let unescape = |text: &str| {
        percent_decode_str(text)
            .decode_utf8()
            .map_or_else(|_| text.to_owned(), String::from)
    };
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let pairs = folders
        .split('/')
        .filter_map(|folder| folder.split_once('='));
    pairs
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, value)| {
            (
                unescape(name),
                (value != NULL_PARTITION).then(|| unescape(value)),
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partition_values_are_unescaped_and_may_be_null() {
        let found =
            partition("a%20b=x%2Fy%3D+100%/plain/c=__HIVE_DEFAULT_PARTITION__/d=/e=1.parquet");
        let found = Vec::from_iter(
            found
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_deref())),
        );
        assert_eq!(
            found,
            [("a b", Some("x/y=+100%")), ("c", None), ("d", Some(""))]
        );
    }
}
