//! Where production keeps each model.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use serde_json::Value;

use super::args::Args;
use super::manifest::{self, Manifest, Node, Place};
use super::project::Project;
use super::template::render;

pub(super) enum Production {
    /// As it was when production was built.
    State(Manifest),
    /// The project as it is now, for production's target.
    Parsed(Manifest),
    /// Under the same names, as data-diff's settings have it.
    Elsewhere {
        database: Option<String>,
        schema: Option<String>,
        /// For the models that set a schema.
        custom_schema: Option<String>,
    },
}

impl Production {
    /// `target` is the one that reaches production, if the profile has one.
    pub async fn find(
        args: &Args,
        project: &Project,
        target: Option<&str>,
    ) -> anyhow::Result<Self> {
        let is_typed = args.prod_schema.is_some() || args.prod_database.is_some();
        if let Some(file) = args.state_file().filter(|_| !is_typed) {
            return Ok(Self::State(manifest::read(&file).context("--state")?));
        }
        let var = |name: &str| {
            let value = render(&project.settings["vars"]["data_diff"][name], &Value::Null);
            value.with_context(|| format!("vars.data_diff.{name}"))
        };
        let database = args.prod_database.clone().or(var("prod_database")?);
        let schema = args.prod_schema.clone().or(var("prod_schema")?);
        match (database, schema, target) {
            (None, None, Some(target)) => {
                let parsed = project.parse_for(target).await;
                let advice =
                    "production's tables are not known; --state or --prod-schema would name them";
                Ok(Self::Parsed(parsed.context(advice)?))
            }
            (None, None, None) if args.prod_url.is_none() => bail!(
                "the profile has no target prod; say where production is with --prod-target, --state or --prod-schema"
            ),
            (database, schema, _) => Ok(Self::Elsewhere {
                database,
                schema,
                custom_schema: var("prod_custom_schema")?,
            }),
        }
    }

    /// Production's models with their ids, if its own manifest is known.
    pub fn models(&self) -> Option<&BTreeMap<String, Node>> {
        match self {
            Self::State(manifest) => Some(&manifest.nodes),
            _ => None,
        }
    }

    /// None if production's manifest has no table for it.
    pub fn place(&self, id: &str, model: &Node) -> Option<Place> {
        match self {
            Self::State(manifest) | Self::Parsed(manifest) => {
                let model = manifest.nodes.get(id).filter(|it| it.is_stored_model());
                model.map(Node::place)
            }
            Self::Elsewhere {
                database,
                schema,
                custom_schema,
            } => {
                let built = model.place();
                let own = |key: &str| model.config[key].as_str();
                let schema = match (schema, own("schema"), custom_schema) {
                    (None, ..) => built.schema,
                    (Some(_), Some(own), Some(form)) => form.replace("<custom_schema>", own),
                    (Some(schema), Some(own), None) => format!("{schema}_{own}"),
                    (Some(schema), None, _) => schema.clone(),
                };
                Some(Place {
                    database: own("database").map(str::to_owned).or(database.clone()),
                    schema,
                    name: built.name,
                })
            }
        }
    }
}
