//! The parts of dbt's `manifest.json` that a comparison needs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::connect::Relation;

#[derive(Deserialize)]
pub(super) struct Manifest {
    #[serde(default)]
    pub metadata: Value,
    pub nodes: BTreeMap<String, Node>,
    #[serde(default)]
    pub macros: BTreeMap<String, Macro>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Macro {
    pub package_name: String,
    pub original_file_path: String,
    pub macro_sql: String,
}

/// A model, a test or another of dbt's resources. What packages and users may shape freely stays JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub resource_type: String,
    pub package_name: String,
    pub original_file_path: String,
    pub raw_code: Option<String>,
    pub compiled: bool,
    pub build_path: Option<String>,
    pub database: Option<String>,
    pub schema: Option<String>,
    pub alias: Option<String>,
    pub relation_name: Option<String>,
    pub config: Value,
    pub columns: indexmap::IndexMap<String, Column>,
    pub constraints: Vec<Constraint>,
    pub attached_node: Option<String>,
    pub test_metadata: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Column {
    pub constraints: Vec<Constraint>,
    pub tags: Vec<String>,
    pub meta: Value,
    pub config: Value,
}

#[derive(Deserialize)]
pub(super) struct Constraint {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub columns: Value,
}

/// A model's table or view.
#[derive(Clone)]
pub(super) struct Place {
    /// None for the connection's own.
    pub database: Option<String>,
    pub schema: String,
    pub name: String,
}

impl Node {
    /// An ephemeral model is only a part of other models' queries.
    pub fn is_stored_model(&self) -> bool {
        self.resource_type == "model" && self.config["materialized"] != "ephemeral"
    }

    /// White space aside.
    pub fn has_code(&self, code: &str) -> bool {
        (self.raw_code.as_ref())
            .is_none_or(|own| own.split_whitespace().eq(code.split_whitespace()))
    }

    pub fn place(&self) -> Place {
        Place {
            database: self.database.clone().filter(|it| !it.is_empty()),
            schema: self.schema.clone().unwrap_or_default(),
            name: self.alias.clone().unwrap_or_default(),
        }
    }
}

impl Place {
    pub fn relation(&self) -> Relation {
        Relation::Named(quoted(&self.schema, &self.name))
    }
}

pub(super) fn quoted(schema: &str, name: &str) -> String {
    let quote = |part: &str| match part.chars().all(|it| it.is_alphanumeric() || it == '_') {
        true => part.to_owned(),
        false => format!("\"{}\"", part.replace('"', "\"\"")),
    };
    format!("{}.{}", quote(schema), quote(name))
}

/// A string, or each string of a list.
pub(super) fn strings(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    Vec::from_iter(items.iter().filter_map(Value::as_str).map(str::to_owned))
}

pub(super) fn read<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let shown = path.display();
    let content = std::fs::read(path).with_context(|| format!("cannot read {shown}"))?;
    serde_json::from_slice(&content).map_err(|it| anyhow!("{shown} is not as dbt writes it: {it}"))
}
