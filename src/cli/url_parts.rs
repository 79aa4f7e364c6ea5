//! The URL of a database that is given as a driver, a host, a user and so on.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The keys are data-diff's. Those beyond the usual ones become parameters.
pub(super) fn url(database: &BTreeMap<String, String>) -> anyhow::Result<String> {
    let driver = database.get("driver").context("driver is missing")?;
    ensure!(
        !driver.is_empty()
            && driver
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '+'),
        "driver must name an engine, such as postgresql, mysql or sqlite"
    );
    let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    if let Some(path) = database.get("filepath") {
        let mut url = format!("{driver}://{path}");
        let is_parameter =
            |key: &&String| driver == "file" && !["driver", "filepath"].contains(&key.as_str());
        for key in database.keys().filter(is_parameter) {
            url.push(if url.contains('?') { '&' } else { '?' });
            url += &format!("{key}={}", encode(&database[key]));
        }
        return Ok(url);
    }
    let in_path = |text: &str| encode(text).replace("%5F", "_");
    let (is_snowflake, is_trino) = (driver == "snowflake", driver == "trino");
    ensure!(
        !is_snowflake || database.contains_key("account"),
        "account is missing"
    );
    ensure!(
        driver != "bigquery" || database.contains_key("project"),
        "project is missing"
    );
    let [mut user, mut password, mut port, mut name, mut schema] = [const { String::new() }; 5];
    let mut host = "localhost".to_owned();
    let mut parameters = Vec::new();
    for (key, value) in database.clone() {
        match key.as_str() {
            "driver" => {}
            "user" => user = encode(&value),
            "password" => password = format!(":{}", encode(&value)),
            "account" if is_snowflake => host = value,
            "host" if is_snowflake => parameters.push(format!("host={}", encode(&value))),
            "host" if value.contains(':') && !value.starts_with('[') => host = format!("[{value}]"),
            "host" if !value.starts_with('/') => host = value,
            "project" if driver == "bigquery" => host = value,
            "dataset" if driver == "bigquery" => name = in_path(&value),
            "port" => port = format!(":{value}"),
            "database" | "dbname" => name = in_path(&value),
            "catalog" if is_trino => name = in_path(&value),
            "schema" if is_snowflake || is_trino => schema = format!("/{}", in_path(&value)),
            _ => parameters.push(format!("{key}={}", encode(&value))),
        }
    }
    ensure!(
        schema.is_empty() || !name.is_empty(),
        "schema needs its database or catalog"
    );
    let at = if user.len() + password.len() > 0 {
        "@"
    } else {
        ""
    };
    let mark = if parameters.is_empty() { "" } else { "?" };
    let parameters = parameters.join("&");
    Ok(format!(
        "{driver}://{user}{password}{at}{host}{port}/{name}{schema}{mark}{parameters}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warehouse_is_written_with_the_keys_of_data_diff() {
        for (keys, meant) in [
            (
                "driver='snowflake';account='org-a';user='me';database='DB';schema='RAW_1';role='R';key='k'",
                "snowflake://me@org-a/DB/RAW_1?key=k&role=R",
            ),
            (
                "driver='snowflake';host='proxy';account='a';port='8443';user='me';database='DB'",
                "snowflake://me@a:8443/DB?host=proxy",
            ),
            (
                "driver='trino';host='h';port='8080';user='me';catalog='hive';schema='raw'",
                "trino://me@h:8080/hive/raw",
            ),
            (
                "driver='clickhouse';host='h';user='me';password='p';database='raw'",
                "clickhouse://me:p@h/raw",
            ),
            (
                "driver='bigquery';project='my-shop';dataset='raw_1';keyfile='a/k.json'",
                "bigquery://my-shop/raw_1?keyfile=a%2Fk%2Ejson",
            ),
            ("driver='duckdb';filepath='a.duckdb'", "duckdb://a.duckdb"),
        ] {
            let database = toml::from_str(&keys.replace(';', "\n")).unwrap();
            assert_eq!(url(&database).unwrap(), meant);
        }
    }
}
