//! Names that may be used only once.

use std::collections::HashMap;

use super::file::Text;
use super::problem::Problem;
use super::text::{self, Reader, blame};

/// The line on which each name was taken.
#[derive(Default)]
pub(super) struct Names(HashMap<String, u64>);

impl Names {
    pub fn read(&mut self, name: &Text, reader: &Reader) -> Result<String, Problem> {
        self.claim(reader.read(name, text::name)?, name)
    }

    /// Keeps every name that starts with this one and a dot for a database's tables.
    pub fn reserve(&self, database: &str, place: &Text) -> Result<(), Problem> {
        let start = format!("{database}.");
        match self
            .0
            .iter()
            .filter(|(name, _)| name.starts_with(&start))
            .min()
        {
            Some((name, line)) => Err(blame(
                place,
                format!(
                    "names that start with {start} are for this database's tables, so {name} on line {line} needs another"
                ),
            )),
            None => Ok(()),
        }
    }

    pub fn claim(&mut self, name: String, place: &Text) -> Result<String, Problem> {
        match self.0.insert(name.clone(), place.defined.line()) {
            Some(line) => Err(blame(
                place,
                format!("the name {name} is already used on line {line}"),
            )),
            None => Ok(name),
        }
    }
}
