//! Patterns over the paths below a folder.

use globset::{GlobBuilder, GlobMatcher};

use crate::model::{Error, Result};

pub(super) fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

#[derive(Clone)]
pub(super) struct Glob {
    whole: GlobMatcher,
    /// One for each part of the path before any `**`.
    steps: Vec<GlobMatcher>,
}

impl Glob {
    pub(super) fn new(pattern: &str) -> Result<Self> {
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

    pub(super) fn may_lead_to_match(&self, path: &str) -> bool {
        self.steps
            .iter()
            .zip(path.split('/'))
            .all(|(step, name)| step.is_match(name))
    }

    /// A folder that matches brings all that is in it.
    pub(super) fn matches(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        folders.chain([path]).any(|path| self.whole.is_match(path))
    }
}
