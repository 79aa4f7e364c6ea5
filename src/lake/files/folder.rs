//! A folder as a catalog: each file or folder in it is a table.

use std::sync::Arc;

use async_trait::async_trait;

use super::format::{Format, table_stem};
use super::glob::is_glob;
use super::listing::{Found, is_hidden, list};
use super::options::{check_format_names, check_name};
use super::partition::Trusted;
use super::{FileOptions, open_found};
use crate::lake::{Catalog, Dataset, Endpoint, Entry, Location, csv_file, delta, not_found};
use crate::model::{Error, ErrorKind, Match, Result, find_name};
use crate::secret::split_parameters;

/// The table that is all of what the URL names.
const ITSELF: &str = ".";
/// What writers keep beside their tables.
const WRITERS_FOLDERS: [&str; 4] = ["_temporary", "_spark_metadata", "_delta_log", "_checkpoint"];

struct Folder {
    endpoint: Endpoint,
    options: FileOptions,
}

/// The catalog at a `file://` URL, or at one of an object store. Nothing is requested.
pub(crate) fn folder(endpoint: &Endpoint) -> Result<Arc<dyn Catalog>> {
    for name in endpoint.parameters.keys() {
        check_name(name)?;
    }
    let options = FileOptions {
        base_dir: endpoint.base_dir.clone(),
        properties: endpoint.parameters.clone(),
    };
    Format::asked(&options)?;
    Trusted::asked(&options)?;
    csv_file::CsvSettings::new(&options)?;
    Ok(Arc::new(Folder {
        endpoint: endpoint.clone(),
        options,
    }))
}

impl Folder {
    /// The password is the store's secret key. Its file is read each time, for rotation.
    async fn root(&self) -> Result<(Location, FileOptions)> {
        let mut options = self.options.clone();
        if let Some(password) = self.endpoint.current_password().await? {
            for name in ["secret_access_key", "account_key"] {
                options.properties.insert(name.to_owned(), password.clone());
            }
        }
        let root = options.locate(split_parameters(&self.endpoint.url).0)?;
        Ok((root, options))
    }

    /// What a name means, what messages call it, and the options with the name's parameters.
    async fn find(&self, name: &str) -> Result<(Found, String, FileOptions)> {
        check_format_names(name)?;
        let (root, options) = self.root().await?;
        let (name, options) = options.with_parameters_of(name)?;
        if name.is_empty() {
            return Err(Error::invalid("the table's name is empty"));
        }
        let find = async |path: &str| {
            let label = root.join(path)?.to_string();
            Result::<_>::Ok((list(&root, path).await?, label, options.clone()))
        };
        let versioned = delta::split_version(name);
        let is_itself = versioned.map_or(name, |(table, _)| table) == ITSELF;
        match find(if is_itself {
            &name[ITSELF.len()..]
        } else {
            name
        })
        .await
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if is_itself || name.contains('/') || is_glob(name) {
                    return Err(error);
                }
                let (entries, _) = entries(&root).await?;
                match (resolve(name, &entries, &root), versioned) {
                    (Err(_), Some((table, version))) => {
                        find(&format!("{}@{version}", resolve(table, &entries, &root)?)).await
                    }
                    (path, _) => find(&path?).await,
                }
            }
            outcome => outcome,
        }
    }
}

/// A table's name, and its path below the root.
type Named = (String, String);

/// The tables, and the other files. A table goes by its name without extensions, unless that would mean another too.
async fn entries(root: &Location) -> Result<(Vec<Named>, Vec<String>)> {
    let stem = |name: &str| table_stem(name).map(str::to_owned);
    if root.object().await.is_ok_and(|file| file.size > 0) {
        let name = stem(root.name()).unwrap_or_else(|| root.name().to_owned());
        return Ok((vec![(name, String::new())], Vec::new()));
    }
    if delta::Table::at(root).await?.is_some() {
        let name = Some(root.name()).filter(|name| !name.is_empty());
        return Ok((
            vec![(name.unwrap_or(ITSELF).to_owned(), String::new())],
            Vec::new(),
        ));
    }
    let (mut entries, mut others) = (Vec::new(), Vec::new());
    for (name, is_folder) in root.entries().await? {
        // A table's name may start with an underscore, as `_migrations` does.
        let is_data =
            Format::of_name(&name).is_some() || is_folder && !WRITERS_FOLDERS.contains(&&*name);
        match stem(&name).or_else(|| is_folder.then(|| name.clone())) {
            _ if is_hidden(if is_data {
                name.trim_start_matches('_')
            } else {
                &name
            }) => {}
            Some(table) => entries.push((table, name)),
            None => others.push(name),
        }
    }
    // Beside a table of the same name, JSON is its description or a report on it.
    let is_json = |path: &str| Format::of_name(path).is_none() && table_stem(path).is_some();
    entries.sort_by_key(|(table, path)| (table.clone(), is_json(path), path.clone()));
    entries.dedup_by(|next, first| next.0 == first.0 && is_json(&next.1) && !is_json(&first.1));
    for same in entries.chunk_by_mut(|a, b| a.0 == b.0) {
        if same.len() > 1 {
            same.iter_mut().for_each(|entry| entry.0 = entry.1.clone());
        }
    }
    Ok((entries, others))
}

/// The path of the table that a name means, given that no file or folder is called that.
fn resolve(name: &str, entries: &[Named], root: &Location) -> Result<String> {
    let paths = || entries.iter().map(|(_, path)| path.as_str());
    let tables = || entries.iter().map(|(table, _)| table.as_str());
    let stems = tables().map(|table| table_stem(table).unwrap_or(table));
    let found = match find_name(name, stems) {
        Match::None if name == root.name() => find_name("", paths()),
        Match::None => find_name(name, paths()),
        found => found,
    };
    match found {
        Match::One(at) => Ok(entries[at].1.clone()),
        Match::Several(all) => Err(Error::invalid(format!(
            "{name:?} could be {} in {root}; write the whole name",
            Vec::from_iter(all.iter().map(|at| entries[*at].1.as_str())).join(" or ")
        ))),
        Match::None => {
            let message = format!("there is no table {name:?} in {root}");
            Err(not_found(message, name, tables()))
        }
    }
}

#[async_trait]
impl Catalog for Folder {
    async fn tables(&self) -> Result<Vec<Entry>> {
        let entry = |(name, path): Named, is_table| Entry {
            namespace: String::new(),
            written: if path.is_empty() { name.clone() } else { path },
            name,
            is_table,
        };
        let (tables, others) = entries(&self.root().await?.0).await?;
        let others = others
            .into_iter()
            .map(|name| entry((name, String::new()), false));
        Ok(tables
            .into_iter()
            .map(|it| entry(it, true))
            .chain(others)
            .collect())
    }

    async fn version(&self, name: &str) -> Result<Option<String>> {
        self.find(name).await?.0.version().await
    }

    async fn open(&self, name: &str) -> Result<Arc<dyn Dataset>> {
        let (found, label, options) = self.find(name).await?;
        open_found(found, label, options).await
    }
}
