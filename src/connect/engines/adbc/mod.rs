//! `adbc://`: any driver. Its dialect is not known, so its rows are fetched and it is sent little SQL.
#![cfg(feature = "warehouses")]

mod catalog;
mod session;
mod url_form;

use std::sync::Arc;
use std::time::Duration;

use adbc_core::Optionable;
use adbc_core::options::OptionConnection;
use async_trait::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use self::session::GenericSession;
use crate::connect::adbc::{Driver, DriverDatabase, Login};
use crate::connect::sql::{Asker, Listed, Session, SqlEngine, Stored};
use crate::connect::warehouse::{self, Digests, Syntax, standard_literal};
use crate::connect::{ConnectionSettings, Connector, Engine, TableInfo, UrlForm};
use crate::model::{Column, ColumnType, Error, Result};
use crate::secret::Secret;

/// The parameters that are not handed to the driver.
const OURS: [&str; 3] = ["driver", "entrypoint", "quote"];

struct Generic {
    source: DriverDatabase,
    options: Vec<(String, Secret)>,
    /// What opens and closes a name.
    quotes: [&'static str; 2],
    timeout: Duration,
}

const URL_FORM: UrlForm = UrlForm::Own {
    read: url_form::read,
    signs: ['?', '&'],
};

inventory::submit!(Engine {
    // The options are all that names a database.
    identity: str::to_owned,
    ..Engine::new("ADBC", &["adbc"], URL_FORM, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let address = &settings.address;
    let parameter = |name| address.parameter(name).map(Secret::expose);
    let (name, choice) = (address.place().trim_end_matches('/'), parameter("driver"));
    if name.is_empty() && choice.is_none() {
        return Err(Error::invalid(
            "an adbc:// URL needs a driver, as in adbc://flightsql?uri=grpc://host or adbc://?driver=PATH",
        ));
    }
    let driver = Driver::named(name)
        .chosen(choice.or(Some(name)), &settings.base_dir)
        .entered_by(parameter("entrypoint"));
    let names = [name, choice.unwrap_or_default()].concat();
    let with_backticks = ["bigquery", "databricks", "mysql", "spark"];
    let usual = match with_backticks.iter().any(|it| names.contains(it)) {
        true => "backtick",
        false => "double",
    };
    let quotes = match parameter("quote").unwrap_or(usual) {
        "double" | "\"" => ["\"", "\""],
        "backtick" | "`" => ["`", "`"],
        "bracket" | "[" => ["[", "]"],
        _ => return Err(Error::invalid("quote must be double, backtick or bracket")),
    };
    let options = address.parameters.iter();
    let options = options.filter(|(name, _)| !OURS.contains(&name.as_str()));
    let generic = Generic {
        source: DriverDatabase::new(driver, |_| None),
        options: options.cloned().collect(),
        quotes,
        timeout: settings.statement_timeout,
    };
    Ok(warehouse::open(generic, settings))
}

impl Generic {
    /// The password goes beside the user's name: into `uri` if that has one, or else into an option.
    fn login(&self, password: Option<&Secret>) -> Login {
        let mut login = Login {
            options: self.options.clone(),
            ..Login::default()
        };
        let Some(password) = password.map(Secret::expose) else {
            return login;
        };
        for (_, uri) in login.options.iter_mut().filter(|(name, _)| name == "uri") {
            let encoded = utf8_percent_encode(password, NON_ALPHANUMERIC).to_string();
            if let Ok(mut url) = Url::parse(uri.expose())
                && !url.username().is_empty()
                && url.set_password(Some(&encoded)).is_ok()
            {
                *uri = url.as_str().into();
                return login;
            }
        }
        login.option("password", password)
    }
}

impl Syntax for Generic {
    fn quote(&self, identifier: &str) -> String {
        let [open, close] = self.quotes;
        let escaped = identifier.replace(close, &close.repeat(2));
        format!("{open}{escaped}{close}")
    }

    fn has_catalogs(&self) -> bool {
        true
    }

    fn text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// Engines differ in how they escape text, and in what a driver's type stands for.
    fn looks_up(&self, column: &Column) -> bool {
        column.kind == ColumnType::Integer
    }

    fn literal(&self, column: &Column, value: &Stored) -> Option<String> {
        let standard = standard_literal(self, column, value)?;
        // PostgreSQL would ignore the offset otherwise. Dialects with backticks lack these words, and heed it.
        let needs_words = column.local_zone().is_none() && self.quotes[0] != "`";
        Some(match needs_words {
            true => standard.replacen("TIMESTAMP", "TIMESTAMP WITH TIME ZONE", 1),
            false => standard,
        })
    }

    fn digests(&self) -> Option<&dyn Digests> {
        None
    }
}

#[async_trait]
impl SqlEngine for Generic {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let mut connection = self.source.connect(self.login(password)).await?;
        // Few drivers have this option, and without it we still send nothing but queries.
        let _ = connection
            .call(|connection| connection.set_option(OptionConnection::ReadOnly, "true".into()))
            .await;
        let session = GenericSession::new(connection, self.timeout).await;
        Ok(Box::new(session))
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        catalog::catalogs(asker).await
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        catalog::tables(asker, catalog, named).await
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        let reference = table.reference(|part| self.quote(part));
        Ok(TableInfo {
            columns: asker.columns_of(&reference).await?,
            declared_key: catalog::primary_key(asker, table).await?,
            ..TableInfo::default()
        })
    }
}
