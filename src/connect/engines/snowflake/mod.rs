//! Snowflake, through its ADBC driver.
#![cfg(feature = "warehouses")]

mod account;
mod hash;
mod json;
mod sql;
mod types;

use std::sync::Arc;

use async_trait::async_trait;

use self::account::Account;
use crate::connect::adbc::{AdbcSession, DriverDatabase, Tally};
use crate::connect::sql::{Asker, Idling, Listed, Session, SqlEngine};
use crate::connect::warehouse::Syntax;
use crate::connect::{ConnectionSettings, Connector, Engine, TableInfo, UrlForm, warehouse};
use crate::model::{ErrorKind, Result};
use crate::secret::Secret;

struct Snowflake {
    account: Account,
    source: DriverDatabase,
}

inventory::submit!(Engine {
    names_a_schema: |address| address.path_depth() >= 2,
    ..Engine::new("Snowflake", &["snowflake"], UrlForm::Server, open)
});

fn open(settings: &ConnectionSettings) -> Result<Arc<dyn Connector>> {
    let account = Account::new(settings)?;
    let source = DriverDatabase::new(account.driver.clone(), classify);
    Ok(warehouse::open(Snowflake { account, source }, settings))
}

/// By Snowflake's own codes: a refused login has the SQL state of a broken connection.
fn classify(message: &str) -> Option<ErrorKind> {
    let code = message.trim_start_matches("[Snowflake] ").get(..6)?;
    match code.parse().ok()? {
        630 => Some(ErrorKind::Timeout),
        260_000..=260_002 => Some(ErrorKind::Invalid),
        // A part of a result could not be downloaded.
        262_000 => Some(ErrorKind::Connection),
        // The session has expired, and a new one will do.
        390_104 | 390_111 | 390_112 | 390_114 => Some(ErrorKind::Connection),
        390_000..395_000 => Some(ErrorKind::Denied),
        _ => None,
    }
}

impl Snowflake {
    fn tables_view(&self, database: Option<&str>) -> String {
        let database = database.map_or(String::new(), |name| self.quote(name) + ".");
        format!("{database}INFORMATION_SCHEMA.TABLES")
    }
}

#[async_trait]
impl SqlEngine for Snowflake {
    async fn connect(&self, password: Option<&Secret>) -> Result<Box<dyn Session>> {
        let login = self.account.login(password).await?;
        let mut connection = self.source.connect(login).await?;
        connection.tally = Tally::SecondQuery;
        let mut session = AdbcSession {
            column: types::of_result,
            mend: Some(json::mended),
            ..connection.into()
        };
        // The driver cancels only through the statement, which is locked while it runs.
        let id = match session.texts("SELECT CURRENT_SESSION()").await {
            Ok(rows) => rows.first().and_then(|row| row.parse::<u128>(0).ok()),
            // Emulators lack the function, and keep no results.
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        if id.is_some() {
            session.connection.tally = Tally::KeptResult;
        }
        session.cancel_statement = id.map(|id| format!("SELECT SYSTEM$CANCEL_ALL_QUERIES({id})"));
        Ok(Box::new(session))
    }

    async fn catalogs(&self, asker: &Asker<'_>) -> Result<Vec<String>> {
        let databases = asker.ask("SHOW TERSE DATABASES").await?;
        Ok(databases.iter().map(|row| row.text(1).to_owned()).collect())
    }

    fn sample_types(&self) -> &'static str {
        "BOOLEAN; BIGINT; NUMBER(38,9); FLOAT; VARCHAR; BINARY; VARIANT; DATE; TIME; TIMESTAMP_NTZ; TIMESTAMP_TZ; TIMESTAMP_LTZ"
    }

    fn idling(&self) -> Option<Idling> {
        Some(Idling {
            query: "SELECT SYSTEM$WAIT(10) AS {}",
            running: "SELECT query_text FROM TABLE(information_schema.query_history_by_user()) WHERE execution_status = 'RUNNING'",
        })
    }

    async fn tables(
        &self,
        asker: &Asker<'_>,
        catalog: Option<&str>,
        named: Option<&[&str]>,
    ) -> Result<Vec<Listed>> {
        let among = named.map_or(String::new(), |names| {
            let names = Vec::from_iter(names.iter().map(|name| self.text(name)));
            format!(" AND table_name IN ({})", names.join(", "))
        });
        let query = format!(
            "SELECT table_schema, table_name, table_schema = CURRENT_SCHEMA(), table_type LIKE '%VIEW' \
             FROM {} WHERE table_schema <> 'INFORMATION_SCHEMA'{among}",
            self.tables_view(catalog)
        );
        Ok(asker.ask(&query).await?.iter().map(Listed::from).collect())
    }

    async fn describe(&self, asker: &Asker<'_>, table: &Listed) -> Result<TableInfo> {
        let reference = table.reference(|part| self.quote(part));
        let described = asker.ask(&format!("DESCRIBE TABLE {reference}")).await?;
        let count = format!(
            "SELECT row_count FROM {} WHERE table_schema = {} AND table_name = {}",
            self.tables_view(table.catalog.as_deref()),
            self.text(&table.schema),
            self.text(&table.name)
        );
        let rows = match table.is_view {
            true => None,
            false => (asker.ask(&count).await?.first()).and_then(|row| row.parse(0).ok()),
        };
        let key = described.iter().filter(|row| row.text(5) == "Y");
        Ok(TableInfo {
            columns: described.iter().map(types::of_table).collect(),
            declared_key: key.map(|row| row.text(0).to_owned()).collect(),
            rows,
            ..TableInfo::default()
        })
    }

    fn row_policy_signs(&self) -> Option<(&'static str, &'static [&'static str])> {
        Some(("EXPLAIN", &["(+ RowAccessPolicy)"]))
    }

    fn clock_query(&self) -> Option<&'static str> {
        Some("SELECT TO_VARCHAR(SYSDATE(), 'YYYY-MM-DD HH24:MI:SS.FF9')")
    }
}
