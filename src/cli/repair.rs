//! `--repair-sql`, for any command that compares tables.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::report::Draft;
use super::tell;
use crate::repair::Repair;

pub(super) const LACKS_TABLE: &str = "the target lacks this table; create it, and compare again";

/// A script that appears whole, or not at all.
pub(super) struct ScriptFile {
    path: PathBuf,
    draft: Draft,
    out: BufWriter<File>,
    remarks: Vec<String>,
}

impl ScriptFile {
    /// Called before the comparison, so that a bad path does not waste it.
    pub fn create(path: Option<&Path>) -> anyhow::Result<Option<Self>> {
        let create = |path: &Path| {
            let (draft, out) = Draft::create(path)?;
            Ok(Self {
                path: path.to_owned(),
                draft,
                out,
                remarks: Vec::new(),
            })
        };
        path.map(create).transpose()
    }

    pub async fn write(&mut self, repair: &Repair) -> anyhow::Result<()> {
        let place = || format!("cannot write {}", self.path.display());
        self.remarks = repair.write(&mut self.out).await.with_context(place)?;
        self.out.flush().with_context(place)
    }

    /// Also tells what the script leaves out.
    pub fn publish(self) -> anyhow::Result<()> {
        for remark in self.remarks {
            tell(format!("repair: {remark}"));
        }
        self.draft.publish()
    }
}
