//! From a model to the comparison of its two tables.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::args::Args;
use super::connections::Connections;
use super::keys::Tests;
use super::last_run::NodeResult;
use super::manifest::{Node, Place, quoted};
use super::production::Production;
use super::project::Project;
use crate::cli::diff::CommonFlags;
use crate::cli::settings;
use crate::connect::{self, Database, Relation, TableInfo};
use crate::diff::Diff;
use crate::model::{ErrorKind, Match, Side, Sides, find_name};

/// data-diff's settings for a model, and our names for them.
const DATA_DIFF: [(&str, &str); 3] = [
    ("filter", "where"),
    ("include_columns", "columns"),
    ("exclude_columns", "ignore"),
];

pub(super) struct Pairing<'a> {
    pub args: &'a Args,
    pub project: &'a Project,
    pub results: HashMap<&'a str, &'a NodeResult>,
    pub tests: Tests<'a>,
    pub production: Production,
    pub connections: &'a Connections<'a>,
}

pub(super) enum Paired {
    Tables(Box<Diff>),
    /// With the reason to think so.
    New(String),
}

impl Pairing<'_> {
    pub async fn pair(&self, id: &str) -> anyhow::Result<Paired> {
        let model = (self.project.manifest.nodes.get(id)).context("dbt has not built it")?;
        self.project
            .require_built(model, self.results.get(id).copied())?;
        ensure!(
            model.config["materialized"] != "external",
            "it is a view of a file, which production may share; compare the files with rowdrift diff"
        );
        let absent = |place: &Place| format!("there is no {}.{}", place.schema, place.name);

        let built = self
            .locate(Side::Target, &model.place())
            .await
            .context("the build")?;
        let built = built.with_context(|| format!("{} in the build", absent(&model.place())))?;
        let Some(place) = self.production.place(id, model) else {
            return Ok(Paired::New(
                "production's manifest has no table for it".into(),
            ));
        };
        let Some(live) = self
            .locate(Side::Source, &place)
            .await
            .context("production")?
        else {
            return Ok(Paired::New(format!("{} in production", absent(&place))));
        };
        let (databases, tables) = (Sides::new(live.0, built.0), Sides::new(live.1, built.1));
        let homes = Sides::from_fn(|side| (databases[side].whereabouts(), &tables[side].place));
        ensure!(
            homes.source != homes.target,
            "{}.{} would be compared with itself; build in another target, or name production's tables with --state",
            place.schema,
            place.name
        );

        let diff = self.comparison(id, model, &databases, &tables)?;
        Ok(Paired::Tables(Box::new(diff)))
    }

    fn comparison(
        &self,
        id: &str,
        model: &Node,
        databases: &Sides<Database>,
        tables: &Sides<TableInfo>,
    ) -> anyhow::Result<Diff> {
        let own = own_flags(&model.config["meta"])?;
        let named_for_one = own.options().column_names();
        let flags = own.with_defaults(&self.args.common);
        let mut options = flags.options();
        options.optional_columns = options.column_names();
        options
            .optional_columns
            .retain(|it| !named_for_one.contains(it));
        (options.exact_times, options.needs_declared_key) = (true, true);
        // A comment on a pull request has more readers than production's rows.
        options.samples = flags.samples.or(Some(0));
        options.visible_rows_only = self.args.visible_rows_only;
        options.threads = self.args.load.threads;
        let has = |side: Side, name: &str| {
            let names = tables[side].columns.iter().map(|it| it.name.as_str());
            matches!(find_name(name, names), Match::One(_))
        };
        let is_usable = |name: &String| {
            let is_ignored = options
                .ignore
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name));
            !is_ignored && Side::BOTH.into_iter().all(|side| has(side, name))
        };
        let typed = Some(options.key.clone()).filter(|key| !key.is_empty());
        let mut keys = typed.into_iter().chain(self.tests.keys(id, model));
        if !options.key.iter().any(|it| named_for_one.contains(it)) {
            options.key = keys
                .find(|key| key.iter().all(is_usable))
                .unwrap_or_default();
        }
        let tables = Sides::from_fn(|side| {
            let [schema, name] = &tables[side].place;
            let mut table = databases[side].side(Relation::Listed(quoted(schema, name)));
            table.options = flags.side_options(side);
            table
        });
        Ok(Diff::with_options(tables, options))
    }

    /// Whether any model at all is where production is said to be.
    pub async fn finds_production(&self) -> anyhow::Result<bool> {
        let models = self
            .project
            .manifest
            .nodes
            .iter()
            .filter(|(_, it)| it.is_stored_model());
        for place in models.filter_map(|(id, model)| self.production.place(id, model)) {
            if self.locate(Side::Source, &place).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// None if there is no such table. Only the case of its name may differ, as engines fold that.
    async fn locate(
        &self,
        side: Side,
        place: &Place,
    ) -> anyhow::Result<Option<(Database, TableInfo)>> {
        let database = self.connections.open(side, place.database.as_deref())?;
        let mut context = connect::Context::new(side, None);
        // The comparison itself refuses hidden rows.
        context.visible_rows_only = true;
        let table = match database.side(place.relation()).describe(&context).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            table => table?,
        };
        let mut names = table.place.iter().zip([&place.schema, &place.name]);
        let is_meant = names.all(|(found, meant)| found.to_lowercase() == meant.to_lowercase());
        Ok(is_meant.then_some((database, table)))
    }
}

/// The flags that a model sets for itself.
fn own_flags(meta: &Value) -> anyhow::Result<CommonFlags> {
    let theirs = DATA_DIFF.map(|(theirs, ours)| (ours, &meta["datafold"]["datadiff"][theirs]));
    let ours = &meta["rowdrift"];
    ensure!(
        ours.is_null() || ours.is_object(),
        "meta.rowdrift must hold keys and values"
    );
    let ours = ours.as_object().into_iter().flatten();
    let all = ours.map(|(key, value)| (key.as_str(), value)).chain(theirs);
    all.filter(|(_, value)| !value.is_null()).try_fold(
        CommonFlags::default(),
        |flags, (key, value)| {
            let read = || {
                let one: CommonFlags =
                    settings::read(key, &toml::Value::try_from(value)?, settings::scalar)?;
                ensure!(!one.shapes_output(), "this is a flag of the whole run");
                Ok(one)
            };
            Ok(flags.with_defaults(&read().with_context(|| format!("meta.rowdrift.{key}"))?))
        },
    )
}
