//! What dbt's last command built, and whether its tables still stand for the project's code.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::manifest::{Node, strings};
use super::project::{self, Project};

/// The settings that name the folders of a project's code, and their defaults.
const FOLDERS: [(&str, &str); 3] = [
    ("model-paths", "models"),
    ("macro-paths", "macros"),
    ("seed-paths", "seeds"),
];
const PACKAGES: (&str, &str) = ("packages-install-path", "dbt_packages");
const CODE: [&str; 5] = ["sql", "py", "yml", "yaml", "csv"];

/// `run_results.json`.
#[derive(Deserialize)]
pub(super) struct LastRun {
    pub args: Value,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    elapsed_time: f64,
    results: Vec<NodeResult>,
    /// When the file was written.
    #[serde(skip)]
    pub ended: Option<SystemTime>,
}

#[derive(Deserialize)]
pub(super) struct NodeResult {
    pub unique_id: String,
    status: String,
    compiled: Option<bool>,
    relation_name: Option<String>,
    #[serde(default)]
    adapter_response: Value,
}

impl LastRun {
    fn command(&self) -> &str {
        self.args["which"].as_str().unwrap_or("?")
    }

    /// Other commands, such as `dbt compile`, report success for models that they did not build.
    fn is_a_build(&self) -> bool {
        ["run", "build", "retry"].contains(&self.command())
    }

    /// A retry is recorded as the command that it repeats.
    fn is_a_retry(&self) -> bool {
        let typed = self.args["invocation_command"].as_str().unwrap_or_default();
        let mut words = typed.split(' ');
        words
            .find(|it| ["run", "build", "retry"].contains(it))
            .unwrap_or(self.command())
            == "retry"
    }
}

impl Project {
    pub fn results(&self) -> impl Iterator<Item = &NodeResult> {
        let build = self.last_run.iter().filter(|it| it.is_a_build());
        build.flat_map(|it| &it.results)
    }

    /// The ids of the models of the last build. Fails unless it lists all that it was to build.
    pub fn built(&self) -> anyhow::Result<BTreeSet<String>> {
        const ADVICE: &str = "run dbt build, or name the models with --select";
        let Some(run) = &self.last_run else {
            bail!("dbt has left no run_results.json; {ADVICE}");
        };
        let command = run.command();
        ensure!(
            run.is_a_build(),
            "dbt's last command was `{command}`, which builds no model; {ADVICE}"
        );
        ensure!(
            !run.is_a_retry(),
            "`dbt retry` lists only the models that it tried again; {ADVICE}"
        );
        let built = self.results().map(|it| it.unique_id.clone());
        let built = BTreeSet::from_iter(built.filter(|id| id.starts_with("model.")));
        if let Some(failed) = self
            .results()
            .find(|it| built.is_empty() && it.status == "error")
        {
            bail!("dbt failed at {}, and built no model", failed.unique_id);
        }
        Ok(built)
    }

    /// Fails if the build's tables as a whole say nothing of the code.
    pub fn require_current(&self) -> anyhow::Result<()> {
        let Some(run) = &self.last_run else {
            return Ok(());
        };
        if let Some(file) = run.ended.and_then(|ended| self.changed_since(ended)) {
            let file = file.strip_prefix(&self.folder).unwrap_or(&file).display();
            bail!("{file} has changed since dbt ran; build again");
        }
        if !run.is_a_build() {
            return Ok(());
        }
        ensure!(
            !self.was_interrupted(run),
            "dbt was interrupted; build again"
        );
        for flag in ["empty", "sample"] {
            let is_set = !matches!(run.args[flag], Value::Null | Value::Bool(false));
            ensure!(
                !is_set,
                "dbt ran with --{flag}, which leaves rows out; build again without it"
            );
        }
        Ok(())
    }

    fn changed_since(&self, ended: SystemTime) -> Option<PathBuf> {
        let is_newer = |file: &PathBuf| {
            file.metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at > ended)
        };
        let mut own = Vec::from_iter(FOLDERS.into_iter().flat_map(|it| self.code_in(it)));
        own.push(self.folder.join(project::FILE));
        // In a fresh checkout beside an earlier job's results, only the code itself can tell.
        if own.iter().all(is_newer) {
            return self.edited_macro();
        }
        own.into_iter().chain(self.code_in(PACKAGES)).find(is_newer)
    }

    fn code_in(&self, (setting, usual): (&str, &str)) -> impl Iterator<Item = PathBuf> {
        let folders = match &self.settings[setting] {
            Value::Null => vec![usual.to_owned()],
            named => strings(named),
        };
        // A local package is a link, perhaps to a project in which dbt runs too.
        let walk = |name: String| {
            let all = WalkDir::new(self.folder.join(name))
                .follow_links(true)
                .into_iter();
            all.filter_entry(|it| it.file_name() != "target")
        };
        let files = folders
            .into_iter()
            .flat_map(walk)
            .flatten()
            .map(walkdir::DirEntry::into_path);
        files.filter(|it| {
            it.extension()
                .is_some_and(|end| CODE.iter().any(|it| end == *it))
        })
    }

    fn edited_macro(&self) -> Option<PathBuf> {
        let mut own =
            (self.manifest.macros.values()).filter(|it| self.settings["name"] == it.package_name);
        own.find_map(|it| {
            let file = self.folder.join(&it.original_file_path);
            let is_edited =
                std::fs::read_to_string(&file).is_ok_and(|now| !now.contains(&it.macro_sql));
            is_edited.then_some(file)
        })
    }

    /// dbt then lists only what had ended, and does not write its manifest again with the compiled models.
    fn was_interrupted(&self, run: &LastRun) -> bool {
        let metadata = &self.manifest.metadata;
        let is_known = metadata["invocation_id"] == run.metadata["invocation_id"]
            && metadata["dbt_version"]
                .as_str()
                .is_some_and(|it| it.starts_with("1."));
        let ended = run.results.iter().filter(|it| it.compiled == Some(true));
        let nodes = ended.filter_map(|it| self.manifest.nodes.get(&it.unique_id));
        let is_uncompiled = nodes
            .filter(|it| it.is_stored_model())
            .any(|it| !it.compiled);
        // With nothing to do, it reports no time at all.
        is_known && (is_uncompiled || run.results.is_empty() && run.elapsed_time > 0.0)
    }

    /// Fails if the model's table is an earlier build's.
    pub fn require_built(&self, model: &Node, result: Option<&NodeResult>) -> anyhow::Result<()> {
        if let Some(NodeResult {
            status,
            relation_name,
            ..
        }) = result
        {
            ensure!(
                status == "success",
                "dbt did not build it: its status is {status}"
            );
            if let Some((built, listed)) = relation_name.as_ref().zip(model.relation_name.as_ref())
            {
                ensure!(
                    built == listed,
                    "dbt built {built}, but a later command left a manifest with {listed}; build it again"
                );
            }
        }
        // This also holds where the files' times say nothing.
        let (file, is_own) = (
            &model.original_file_path,
            self.settings["name"] == model.package_name,
        );
        let now = std::fs::read_to_string(self.folder.join(file));
        let was_edited = is_own && now.is_ok_and(|now| !model.has_code(&now));
        ensure!(
            !was_edited,
            "{file} has changed since dbt ran; build it again"
        );
        Ok(())
    }

    /// How many rows the model's code is known to have written, if it may only have added to an older table.
    pub fn increment(&self, model: &Node, result: Option<&NodeResult>) -> Option<u64> {
        if model.config["materialized"] != "incremental" {
            return None;
        }
        let Some(result) = result else { return Some(0) };
        let is_refreshed = model.config["full_refresh"]
            .as_bool()
            .or(self.used("full_refresh").as_bool());
        if is_refreshed == Some(true) {
            return None;
        }
        let path = model.build_path.as_ref().map(|it| self.folder.join(it));
        let ran = path.and_then(|it| std::fs::read_to_string(it).ok());
        let adds = |sql: String| {
            let sql = sql.to_lowercase();
            sql.split_whitespace()
                .any(|it| it == "insert" || it == "merge")
        };
        let written = result.adapter_response["rows_affected"].as_u64();
        ran.is_none_or(adds).then_some(written.unwrap_or(0))
    }
}
