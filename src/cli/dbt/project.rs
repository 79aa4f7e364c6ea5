//! A dbt project on disk, and dbt itself.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::args::Args;
use super::last_run::LastRun;
use super::manifest::{self, Manifest};
use super::template::render;
use crate::config::{decode, foreign_yaml};

pub(super) const FILE: &str = "dbt_project.yml";
/// Of dbt's output, in an error.
const LINES_QUOTED: usize = 12;

pub(super) struct Project {
    pub folder: PathBuf,
    /// `dbt_project.yml`.
    pub settings: Value,
    pub manifest: Manifest,
    pub last_run: Option<LastRun>,
    pub profiles_folder: PathBuf,
    /// The build's target, unless it is the profile's default.
    pub target: Option<String>,
}

pub(super) fn read_yaml(path: &Path) -> anyhow::Result<Value> {
    let shown = path.display();
    let content = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    (decode(&content).and_then(|text| foreign_yaml(&text))).map_err(|why| anyhow!("{shown}: {why}"))
}

impl Project {
    pub fn open(args: &Args) -> anyhow::Result<Self> {
        let here = env::current_dir()?;
        let above = here.ancestors().find(|it| it.join(FILE).is_file());
        let folder = (args.project_dir.as_deref().or(above)).with_context(|| {
            format!("there is no {FILE} in this folder or above it; use --project-dir")
        })?;
        let settings = read_yaml(&folder.join(FILE))?;
        let named = render(&settings["target-path"], &Value::Null).context("target-path")?;
        let artifacts = args.target_path.clone().or(named.map(PathBuf::from));
        let artifacts = folder.join(artifacts.unwrap_or("target".into()));
        let (manifest, results) = (
            artifacts.join("manifest.json"),
            artifacts.join("run_results.json"),
        );
        ensure!(
            manifest.exists(),
            "there is no {}; run dbt build first",
            manifest.display()
        );
        let mut last_run = (results
            .exists()
            .then(|| manifest::read::<LastRun>(&results)))
        .transpose()?;
        if let Some(run) = &mut last_run {
            run.ended = results.metadata()?.modified().ok();
        }

        let used = |name: &str| last_run.as_ref()?.args[name].as_str().map(str::to_owned);
        let home = env::home_dir().unwrap_or_default().join(".dbt");
        let usual = (used("profiles_dir").map(PathBuf::from).into_iter())
            .chain([folder.to_owned(), here.clone()])
            .find(|it| it.join("profiles.yml").is_file());
        let target = match &last_run {
            Some(_) => used("target"),
            None => env::var("DBT_TARGET").ok(),
        };
        Ok(Self {
            folder: folder.to_owned(),
            settings,
            manifest: manifest::read(&manifest)?,
            profiles_folder: args.profiles_dir.clone().or(usual).unwrap_or(home),
            target: args.target.clone().or(target),
            last_run,
        })
    }

    /// An argument of dbt's last command, or null.
    pub fn used(&self, name: &str) -> &Value {
        self.last_run
            .as_ref()
            .map_or(&Value::Null, |it| &it.args[name])
    }

    /// The ids of the models to compare.
    pub async fn choose(&self, args: &Args) -> anyhow::Result<BTreeSet<String>> {
        if args.select.is_empty() {
            let built = self.built()?;
            return Ok(match args.exclude.is_empty() {
                true => built,
                false => &built & &self.list(args).await?,
            });
        }
        let selected = self.list(args).await?;
        // A name that matches nothing is a slip, but a change may well modify no model.
        let mut selectors = args.select.iter().flat_map(|it| it.split_whitespace());
        let may_be_empty = selectors.all(|it| it.contains("state:"));
        ensure!(
            !selected.is_empty() || may_be_empty,
            "--select matches no model"
        );
        Ok(selected)
    }

    /// Only dbt knows all that a selector may mean.
    async fn list(&self, args: &Args) -> anyhow::Result<BTreeSet<String>> {
        let mut dbt = self.dbt("ls", self.target.as_deref());
        dbt.args([
            "--no-write-json",
            "--resource-type=model",
            "--output=json",
            "--output-keys=unique_id",
        ]);
        for (flag, selectors) in [("--select", &args.select), ("--exclude", &args.exclude)] {
            dbt.args((!selectors.is_empty()).then(|| format!("{flag}={}", selectors.join(" "))));
        }
        let vars = self.used("vars");
        dbt.args(vars.is_object().then(|| format!("--vars={vars}")));
        if let Some(file) = args.state_file() {
            dbt.arg("--state")
                .arg(std::path::absolute(file)?.with_file_name(""));
        }
        let listing = output(dbt).await?;
        let lines = listing.lines().flat_map(serde_json::from_str::<Value>);
        Ok(lines
            .filter_map(|it| Some(it["unique_id"].as_str()?.to_owned()))
            .collect())
    }

    /// The project as it is for another target, whose macros may name tables in any way. No database is asked.
    pub async fn parse_for(&self, target: &str) -> anyhow::Result<Manifest> {
        let folder = tempfile::tempdir()?;
        let mut dbt = self.dbt("parse", Some(target));
        dbt.arg("--write-json")
            .arg("--target-path")
            .arg(folder.path());
        output(dbt).await?;
        manifest::read(&folder.path().join("manifest.json"))
    }

    fn dbt(&self, command: &str, target: Option<&str>) -> Command {
        let mut dbt = Command::new("dbt");
        // It may be in the environment that holds this program, which need not be activated.
        let beside = env::current_exe().map(|it| it.with_file_name(""));
        let path = env::var_os("PATH").unwrap_or_default();
        dbt.envs(env::join_paths(env::split_paths(&path).chain(beside)).map(|it| ("PATH", it)));
        dbt.args([command, "--quiet", "--no-use-colors", "--log-format=text"]);
        dbt.arg("--project-dir").arg(&self.folder);
        dbt.arg("--profiles-dir").arg(&self.profiles_folder);
        dbt.args(target.map(|it| format!("--target={it}")));
        dbt.args(
            self.used("profile")
                .as_str()
                .map(|it| format!("--profile={it}")),
        );
        dbt.stdin(Stdio::null()).kill_on_drop(true);
        dbt
    }
}

impl Args {
    pub(super) fn state_file(&self) -> Option<PathBuf> {
        let state = self.state.as_ref()?;
        Some(if state.is_dir() {
            state.join("manifest.json")
        } else {
            state.clone()
        })
    }
}

async fn output(mut dbt: Command) -> anyhow::Result<String> {
    let command = dbt
        .as_std()
        .get_args()
        .next()
        .unwrap_or_default()
        .display()
        .to_string();
    let ended = dbt
        .output()
        .await
        .context("cannot run dbt, which must be on the PATH")?;
    let [stdout, stderr] = [&ended.stdout, &ended.stderr].map(|it| String::from_utf8_lossy(it));
    let said = Vec::from_iter(stderr.lines().chain(stdout.lines()));
    let last = &said[said.len().saturating_sub(LINES_QUOTED)..];
    ensure!(
        ended.status.success(),
        "dbt {command} failed:\n{}",
        last.join("\n")
    );
    Ok(stdout.into_owned())
}
