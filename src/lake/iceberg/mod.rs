//! Iceberg tables: their catalogs, their rows, and commits that change only metadata.
//!
//! A [`Table`] is one load of a table's [`Metadata`]. The files of a snapshot are a [`State`], whose
//! rows are a [`Scan`]. The `iceberg` crate reads and writes manifests. Table metadata stays JSON,
//! so that a commit keeps the fields that we do not know.

mod cherry_pick;
mod commit;
mod draft;
mod metadata;
mod parameters;
mod rest;
mod scan;
mod sql;
mod state;
mod table;
mod version;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

pub(crate) use cherry_pick::cherry_pick;
pub(crate) use commit::{Answer, Commit, Retries};
pub(crate) use draft::Draft;
pub(crate) use metadata::{MAIN, Metadata, Snapshot};
pub(crate) use scan::Scan;
pub(crate) use state::State;
pub(crate) use table::Table;

use super::{Catalog, Dataset, Endpoint, Entry, Stores, not_found};
use crate::model::{Error, Match, Result, find_name};
use version::Version;

/// A catalog, not yet connected.
pub(crate) fn open(endpoint: &Endpoint) -> Result<Arc<dyn Catalog>> {
    let url = endpoint.url.strip_prefix("iceberg+");
    let (url, _) = url.map_or(("", ""), |url| url.split_once('?').unwrap_or((url, "")));
    Ok(Arc::new(Iceberg(if url.starts_with("http") {
        Arc::new(rest::Rest::new(url, endpoint)?)
    } else {
        Arc::new(sql::Sql::new(url, endpoint)?)
    })))
}

pub(crate) struct Iceberg(Arc<dyn Registry>);

/// What knows each table's current metadata, and replaces it atomically.
#[async_trait]
trait Registry: Send + Sync {
    async fn tables(&self) -> Result<Vec<Identifier>>;

    /// `None` if no table has exactly this name.
    async fn load(&self, name: &Identifier) -> Result<Option<Loaded>>;

    /// An error means that nothing was changed.
    async fn commit(&self, name: &Identifier, base: &Loaded, commit: &Commit) -> Result<Answer>;
}

#[derive(Clone, Debug)]
struct Identifier {
    namespace: Vec<String>,
    name: String,
}

struct Loaded {
    metadata: Arc<Metadata>,
    /// The metadata as it is stored.
    json: String,
    location: Option<String>,
    stores: Stores,
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace.join("."), self.name)
    }
}

impl Iceberg {
    /// Whether the catalog has no such table. One whose files are out of reach is still there.
    pub(crate) async fn lacks(&self, name: &str) -> Result<bool> {
        let tables = self.0.tables().await?;
        let names = Vec::from_iter(
            tables
                .iter()
                .flat_map(|it| [it.to_string(), it.name.clone()]),
        );
        Ok(matches!(
            find_name(name, names.iter().map(String::as_str)),
            Match::None
        ))
    }

    /// A table by its name, in which the namespace may be left out where that leaves no doubt.
    pub(crate) async fn table(&self, name: &str) -> Result<Table> {
        if let Some((namespace, table)) = name.rsplit_once('.') {
            let exact = Identifier {
                namespace: namespace.split('.').map(str::to_owned).collect(),
                name: table.to_owned(),
            };
            if let Some(loaded) = self.0.load(&exact).await? {
                return Ok(Table::new(Arc::clone(&self.0), exact, loaded));
            }
        }
        let tables = self.0.tables().await?;
        let full = Vec::from_iter(tables.iter().map(Identifier::to_string));
        let found = match find_name(name, full.iter().map(String::as_str)) {
            Match::None => find_name(name, tables.iter().map(|table| table.name.as_str())),
            found => found,
        };
        match found {
            Match::One(at) => Table::load(Arc::clone(&self.0), tables[at].clone()).await,
            Match::Several(all) => Err(Error::invalid(format!(
                "{name} could be any of {}",
                Vec::from_iter(all.iter().map(|at| full[*at].as_str())).join(", ")
            ))),
            Match::None => {
                let message = format!("there is no table {name}");
                Err(not_found(message, name, full.iter().map(String::as_str)))
            }
        }
    }
}

#[async_trait]
impl Catalog for Iceberg {
    async fn tables(&self) -> Result<Vec<Entry>> {
        let entry = |table: Identifier| Entry {
            written: table.to_string(),
            namespace: table.namespace.join("."),
            name: table.name,
            is_table: true,
        };
        Ok(self.0.tables().await?.into_iter().map(entry).collect())
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        let (table, version) = Version::split(name);
        let metadata = self.table(table).await?.metadata;
        let mapping = metadata.property("schema.name-mapping.default");
        let state = (&metadata.table_uuid, version.resolve(&metadata)?, mapping);
        Ok(Some(format!("{state:?}")))
    }

    async fn open(&self, name: &str) -> Result<Arc<dyn Dataset>> {
        let (table, version) = Version::split(name);
        let table = self.table(table).await?;
        let scan = async {
            let (snapshot, schema) = version.resolve(&table.metadata)?;
            let state = State::read(&table, snapshot).await?;
            Scan::new(name, &table, &state, schema).await
        };
        Ok(Arc::new(scan.await.map_err(|error| error.at(&table))?))
    }
}
