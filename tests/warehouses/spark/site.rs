//! A folder of datasets, reconciled here and on Spark.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Ran, rowdrift};
use crate::hosts::Python;

static WRITER: LazyLock<Python> =
    LazyLock::new(|| Python::start("python", include_str!("datasets.py")));

pub struct Site {
    pub folder: TempDir,
    /// The columns of a pair that crosses types.
    pub columns: Vec<String>,
}

impl Site {
    /// With what a function of `datasets.py` writes.
    pub fn new(call: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let columns = WRITER.call(&[&[folder.path().to_str().unwrap()], call].concat());
        let columns = serde_json::from_value(columns.unwrap()).unwrap_or_default();
        Self { folder, columns }
    }

    pub fn reconcile(&self, arguments: &[&str]) -> Command {
        let mut command = rowdrift();
        command.current_dir(self.folder.path());
        command.arg("reconcile").args(arguments);
        command
    }

    /// Checks that the exit status, the report and the list of rows are the local ones, and
    /// returns the report with Spark's cost.
    #[track_caller]
    pub fn agrees(&self, url: &str, flags: &[&str]) -> Value {
        let [local, spark] = [&[][..], &["--engine", url]].map(|engine| {
            let ran =
                Ran::of(&mut self.reconcile(&[&["old", "new", "--json"], engine, flags].concat()));
            let rows = std::fs::read_to_string(self.folder.path().join("rows.csv")).ok();
            (ran.json(), ran.status, rows)
        });
        assert_same("report", &local.0, &spark.0, flags);
        assert_eq!(local.1, spark.1, "{flags:?}");
        assert!(local.2 == spark.2, "the lists of rows differ: {flags:?}");
        spark.0
    }
}

/// Names the first place at which two long reports part.
#[track_caller]
fn assert_same(place: &str, local: &Value, spark: &Value, flags: &[&str]) {
    match (local, spark) {
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            let name = ours.get("name").and_then(Value::as_str).unwrap_or_default();
            // The cluster sends fewer rows to find causes in.
            let may_differ = ["cost", "causes", "unexplained_rows"];
            for (key, value) in ours
                .iter()
                .filter(|(key, _)| !may_differ.contains(&key.as_str()))
            {
                assert_same(&format!("{place}{name}.{key}"), value, &theirs[key], flags);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (at, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                assert_same(&format!("{place}[{at}]"), ours, theirs, flags);
            }
        }
        _ => assert!(
            local == spark,
            "{place} is {local} here, but {spark} on Spark: {flags:?}"
        ),
    }
}
