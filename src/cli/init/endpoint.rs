//! One of the two databases: how the file names it, and which of its tables are on offer.

use std::collections::HashSet;

use super::matching::Candidate;
use crate::cli::redact::hide_passwords;
use crate::connect::{Context, Database, TableName};
use crate::model::{Result, Side, is_secret_parameter};

/// How the names end of the parameters that a connection's `password` stands for.
const PASSWORDS: [&str; 3] = ["password", "secret_access_key", "account_key"];

pub(super) struct Endpoint {
    pub database: Database,
    pub has_password: bool,
    /// The URL's parameters that are secret, and that no password stands for.
    pub tokens: Vec<String>,
}

impl Endpoint {
    pub fn new(url: &str) -> Result<Self> {
        let url = anchored(url.trim());
        let database = Database::new(&url)?;
        let (place, query) = url.rsplit_once('?').unwrap_or((&url, ""));
        let (tokens, others): (Vec<_>, Vec<_>) = query.split('&').partition(|parameter| {
            let name = parameter.split('=').next().unwrap_or_default();
            is_secret_parameter(name) && !PASSWORDS.iter().any(|end| name.ends_with(end))
        });
        let rest = format!("{place}?{}", others.join("&"));
        let names = tokens.iter().filter_map(|token| token.split('=').next());
        // Before an `@`, what looks like a parameter is part of a password.
        let has_parameters = !query.contains('@');
        Ok(Self {
            has_password: database.redacted_url() != url
                && hide_passwords(&rest, [rest.clone()]) != rest,
            tokens: names
                .filter(|_| has_parameters)
                .map(str::to_owned)
                .collect(),
            database,
        })
    }

    /// The server and database, whichever account and options lead there.
    pub fn place(&self) -> String {
        let url = self.database.redacted_url();
        match url::Url::parse(url) {
            Ok(url) if !self.database.connector().is_local() => {
                let place = |name: &str| ["host", "port", "dbname", "socket"].contains(&name);
                let options = Vec::from_iter(url.query_pairs().filter(|(name, _)| place(name)));
                format!("{:?}", (url.host_str(), url.port(), url.path(), options))
            }
            _ => url.to_owned(),
        }
    }

    /// If the other side is in the same database, each has only its default schemas to itself.
    pub async fn tables(&self, side: Side, shared: bool) -> Result<Vec<Candidate>> {
        let connector = self.database.connector();
        let mut tables = connector.tables(&Context::new(side, None)).await?;
        if self.database.redacted_url().starts_with("sqlite:") {
            tables.retain(|table| !table.name.starts_with("sqlite_"));
        }
        let names: HashSet<String> = tables.iter().map(|table| table.name.clone()).collect();
        let schemas_are_foreign = shared || self.names_one_of_many_databases();
        let candidates = tables.into_iter().map(|table| Candidate {
            written: spell(&table, &names),
            is_foreign: schemas_are_foreign && table.schema.is_some(),
            table,
        });
        Ok(candidates.collect())
    }

    /// MySQL lists the server's other databases as schemas.
    fn names_one_of_many_databases(&self) -> bool {
        url::Url::parse(self.database.redacted_url())
            .is_ok_and(|url| matches!(url.scheme(), "mysql" | "mariadb") && url.path().len() > 1)
    }
}

/// A relative path in the file would start at the file's folder, which is not known here.
fn anchored(url: &str) -> String {
    let absolute = |path| std::path::absolute(path).ok()?.to_str().map(str::to_owned);
    match url.split_once("://") {
        Some((scheme @ ("sqlite" | "file"), path)) => {
            absolute(path).map_or_else(|| url.to_owned(), |path| format!("{scheme}://{path}"))
        }
        _ => url.to_owned(),
    }
}

/// The text that means this table and no other.
fn spell(table: &TableName, names: &HashSet<String>) -> String {
    let quote = |part: &str, may_split: bool| {
        if may_split || part.contains(['"', '`']) || part.trim() != part {
            format!("\"{}\"", part.replace('"', "\"\""))
        } else {
            part.to_owned()
        }
    };
    let name = &table.name;
    match &table.schema {
        Some(schema) => [schema, name]
            .map(|part| quote(part, part.contains('.')))
            .join("."),
        None => {
            let mut ends = name.match_indices('.').map(|(at, _)| &name[at + 1..]);
            quote(name, ends.any(|end| names.contains(end)))
        }
    }
}

#[cfg(all(test, feature = "lake"))]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_not_taken_for_a_password() {
        for (url, has_password, tokens) in [
            (
                "az://c/p?account_name=a&sas_token=x",
                false,
                &["sas_token"][..],
            ),
            (
                "s3://b?secret_access_key=x&session_token=y",
                true,
                &["session_token"],
            ),
            ("postgres://me:x@db/shop?sslmode=require", true, &[]),
            ("postgres://me@db/shop", false, &[]),
        ] {
            let endpoint = Endpoint::new(url).unwrap();
            assert_eq!(endpoint.has_password, has_password, "{url}");
            assert_eq!(endpoint.tokens, tokens, "{url}");
        }
    }
}
