//! Iceberg's REST catalog protocol.

mod client;
mod credentials;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use url::Url;

use super::parameters::Parameters;
use super::{Answer, Commit, Identifier, Loaded, Metadata, Registry};
use crate::lake::{Endpoint, Properties, Stores};
use crate::model::{Error, Result, lock};
use client::Client;

const PARAMETERS: [&str; 3] = ["warehouse", "prefix", "vended_credentials"];

type CatalogSettings = BTreeMap<String, String>;

pub(super) struct Rest {
    root: Url,
    parameters: Parameters,
    client: Client,
    service: OnceCell<Service>,
    /// The last stores, with the server's settings for them. New ones would need new connections.
    stores: Mutex<Option<(CatalogSettings, Stores)>>,
}

/// What the server's `config` route says.
struct Service {
    /// Up to and including the prefix.
    base: Url,
    separator: String,
    settings: CatalogSettings,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<CatalogSettings>,
    overrides: Option<CatalogSettings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Named>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadResult {
    metadata_location: Option<String>,
    metadata: Box<RawValue>,
    config: Option<CatalogSettings>,
    storage_credentials: Option<Vec<Vended>>,
}

#[derive(Deserialize)]
struct Vended {
    prefix: String,
    config: CatalogSettings,
}

fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

impl Rest {
    /// `url` has neither `iceberg+` nor parameters.
    pub(super) fn new(url: &str, endpoint: &Endpoint) -> Result<Self> {
        let known = [&PARAMETERS[..], &credentials::PARAMETERS].concat();
        let parameters = Parameters::new(endpoint, &known)?;
        let mut root = Url::parse(url)
            .map_err(|error| Error::invalid(format!("the catalog's URL is malformed: {error}")))?;
        let user = percent_decode_str(root.username()).decode_utf8_lossy();
        let user = Some(user.into_owned()).filter(|user| !user.is_empty());
        root.set_username("").ok();
        let credentials = credentials::Credentials::new(&root, user, &parameters, endpoint)?;
        let has_own_key = parameters.get("access_key_id").is_some();
        let wants_vended = parameters.flag("vended_credentials")?;
        Ok(Self {
            client: Client::new(credentials, wants_vended.unwrap_or(!has_own_key), endpoint),
            root,
            parameters,
            service: OnceCell::new(),
            stores: Mutex::default(),
        })
    }

    async fn service(&self) -> Result<&Service> {
        let ask = async || {
            let mut url = below(&self.root, ["v1", "config"]);
            if let Some(warehouse) = self.parameters.get("warehouse") {
                url.query_pairs_mut().append_pair("warehouse", warehouse);
            }
            let config: Config = self.client.get(url).await?.json()?;
            let mut settings = config.defaults.unwrap_or_default();
            settings.extend(config.overrides.unwrap_or_default());
            let offered = |name| settings.get(name).map(String::as_str);
            let prefix = self.parameters.get("prefix").or(offered("prefix"));
            // A prefix is a piece of a path as it stands, slashes and escapes included.
            let mut base = self.root.clone();
            let root = self.root.path().trim_end_matches('/');
            let prefix = prefix.unwrap_or_default().trim_matches('/');
            base.set_path(&format!("{root}/v1/{prefix}"));
            let separator = percent_decode_str(offered("namespace-separator").unwrap_or("%1F"));
            Ok(Service {
                base,
                separator: separator.decode_utf8_lossy().into_owned(),
                settings,
            })
        };
        self.service.get_or_try_init(ask).await
    }

    async fn url_of(&self, table: &Identifier) -> Result<Url> {
        let service = self.service().await?;
        let namespace = table.namespace.join(&service.separator);
        let path = ["namespaces", &namespace, "tables", &table.name];
        Ok(below(&service.base, path))
    }

    async fn pages(&self, url: Url) -> Result<Vec<Page>> {
        let (mut pages, mut next) = (Vec::<Page>::new(), url.clone());
        loop {
            let page: Page = self.client.get(next).await?.json()?;
            let is_new = |token: &String| {
                let seen = |page: &Page| page.next_page_token.as_ref() == Some(token);
                !token.is_empty() && !pages.iter().any(seen)
            };
            let token = page.next_page_token.clone().filter(is_new);
            pages.push(page);
            let Some(token) = token else {
                return Ok(pages);
            };
            next = url.clone();
            next.query_pairs_mut().append_pair("pageToken", &token);
        }
    }

    /// The URL's own settings win over the server's, and its own key over all of a vended one.
    fn stores(&self, mut offered: CatalogSettings) -> Stores {
        if self.parameters.get("access_key_id").is_some() {
            offered.remove("s3.session-token");
        }
        let mut last = lock(&self.stores);
        if let Some((_, stores)) = last.as_ref().filter(|(before, _)| *before == offered) {
            return stores.clone();
        }
        let theirs = offered.iter();
        let theirs = theirs.map(|(name, value)| (name.clone(), value.as_str().into()));
        let properties = Properties::from_iter(theirs.chain(self.parameters.0.clone()));
        last.insert((offered, Stores::new(properties))).1.clone()
    }
}

#[async_trait]
impl Registry for Rest {
    async fn tables(&self) -> Result<Vec<Identifier>> {
        let service = self.service().await?;
        let (mut tables, mut parents) = (Vec::new(), vec![Vec::<String>::new()]);
        while let Some(parent) = parents.pop() {
            let joined = parent.join(&service.separator);
            let mut url = below(&service.base, ["namespaces"]);
            if !parent.is_empty() {
                url.query_pairs_mut().append_pair("parent", &joined);
                let listing = below(&service.base, ["namespaces", &joined, "tables"]);
                let pages = self.pages(listing).await?.into_iter();
                let names = pages.flat_map(|page| page.identifiers).flatten();
                tables.extend(names.map(|Named { name }| Identifier {
                    namespace: parent.clone(),
                    name,
                }));
            }
            let pages = match self.pages(url).await {
                // Servers whose namespaces do not nest refuse `parent`, or ignore it.
                Err(error) if !parent.is_empty() && client::is_refusal(&error) => Vec::new(),
                pages => pages?,
            };
            let children = pages.into_iter().flat_map(|page| page.namespaces).flatten();
            parents.extend(
                children.filter(|child| child.len() > parent.len() && child.starts_with(&parent)),
            );
        }
        Ok(tables)
    }

    async fn load(&self, table: &Identifier) -> Result<Option<Loaded>> {
        let reply = self.client.get(self.url_of(table).await?).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let result: LoadResult = reply.json()?;
        let metadata = Metadata::parse(result.metadata.get()).map_err(|error| error.at(table))?;
        let mut offered = self.service().await?.settings.clone();
        offered.extend(result.config.unwrap_or_default());
        let place = metadata.place_for("");
        let vended = result.storage_credentials.into_iter().flatten();
        let fitting = vended.filter(|vended| place.starts_with(&vended.prefix));
        if let Some(closest) = fitting.max_by_key(|vended| vended.prefix.len()) {
            offered.extend(closest.config);
        }
        Ok(Some(Loaded {
            metadata: Arc::new(metadata),
            json: result.metadata.get().to_owned(),
            location: result.metadata_location,
            stores: self.stores(offered),
        }))
    }

    async fn commit(&self, table: &Identifier, base: &Loaded, commit: &Commit) -> Result<Answer> {
        let mut body = commit.request(&base.metadata);
        body["identifier"] = json!({"namespace": table.namespace, "name": table.name});
        let reply = match self.client.post(self.url_of(table).await?, &body).await {
            Ok(reply) => reply,
            Err(error) if client::is_refusal(&error) => return Err(error),
            Err(error) => return Ok(Answer::Unknown(error)),
        };
        match reply.status.as_u16() {
            200..=299 => Ok(Answer::Committed),
            409 => Ok(Answer::Conflict),
            408 | 429 | 500.. => Ok(Answer::Unknown(reply.failure())),
            _ => Err(reply.failure()),
        }
    }
}
