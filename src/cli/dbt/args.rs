//! The arguments of `rowdrift dbt`, as typed.

use std::path::PathBuf;

use crate::cli::diff::{CommonFlags, LoadFlags};

const EXAMPLES: &str = "\
Examples:
  What the last dbt run or dbt build made, against the profile's target prod:
    rowdrift dbt > comment.md
  In CI, with production's manifest, and with ten differing rows of each model:
    rowdrift dbt --state prod-artifacts --select state:modified+ --samples 10

The comment shows no values unless --samples asks for them.
Exit status: 0 as in production, 1 changed, 2 no verdict.";

const PRODUCTION: &str = "Production";

/// Compare the dbt models that were just built with production's, and print a comment in Markdown
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true, next_help_heading = None)]
#[command(mut_arg("samples", |it| it.help("How many differing rows to show for each model [default: 0]")))]
pub(in crate::cli) struct Args {
    /// The models to compare, in dbt's syntax [default: those that dbt built last]
    #[arg(short, long, value_name = "SELECTOR", num_args = 1..)]
    pub(super) select: Vec<String>,
    /// The models to leave out, in dbt's syntax
    #[arg(long, value_name = "SELECTOR", num_args = 1..)]
    pub(super) exclude: Vec<String>,
    /// The folder of dbt_project.yml [default: this one, or the nearest above it]
    #[arg(
        long,
        value_name = "FOLDER",
        env = "DBT_PROJECT_DIR",
        alias = "dbt-project-dir"
    )]
    pub(super) project_dir: Option<PathBuf>,
    /// The folder of profiles.yml [default: the one that dbt used]
    #[arg(
        long,
        value_name = "FOLDER",
        env = "DBT_PROFILES_DIR",
        alias = "dbt-profiles-dir"
    )]
    pub(super) profiles_dir: Option<PathBuf>,
    /// The folder of dbt's manifest.json and run_results.json, from the project's [default: target]
    #[arg(long, value_name = "FOLDER", env = "DBT_TARGET_PATH")]
    pub(super) target_path: Option<PathBuf>,
    /// The profile's target in which the models were built [default: the one that dbt used]
    #[arg(short, long, value_name = "NAME")]
    pub(super) target: Option<String>,
    /// The database in which they were built, in place of that target's
    #[arg(long, value_name = "URL")]
    pub(super) url: Option<String>,

    /// The profile's target that reaches production [default: prod or production, else the build's]
    #[arg(long, value_name = "NAME", help_heading = PRODUCTION)]
    pub(super) prod_target: Option<String>,
    /// Production's database, in place of that target's
    #[arg(long, value_name = "URL", help_heading = PRODUCTION)]
    pub(super) prod_url: Option<String>,
    /// Production's manifest.json, or its folder, which names its tables [default: dbt is asked]
    #[arg(long, value_name = "PATH", env = "DBT_STATE", help_heading = PRODUCTION)]
    pub(super) state: Option<PathBuf>,
    /// The schema of production's tables, in place of a manifest
    #[arg(long, value_name = "SCHEMA", help_heading = PRODUCTION)]
    pub(super) prod_schema: Option<String>,
    /// The database of production's tables, in place of a manifest
    #[arg(long, value_name = "DATABASE", help_heading = PRODUCTION)]
    pub(super) prod_database: Option<String>,

    #[command(flatten)]
    pub(super) common: CommonFlags,
    /// Compare the rows that row-level security shows, where it would be an error
    #[arg(long, help_heading = "Rows")]
    pub(super) visible_rows_only: bool,
    #[command(flatten)]
    pub(super) load: LoadFlags,
}
