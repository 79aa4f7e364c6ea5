//! dbt's `profiles.yml`: from a target to the URL of its database.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::project::{Project, read_yaml};
use super::template::render;
use crate::cli::url_parts;

/// Each is one of dbt's keys, with `>` and our name for it if that differs. Of two for one name, the later wins.
const ADAPTERS: [(&str, &str); 8] = [
    (
        "postgres",
        "host port user pass>password password dbname>database database sslmode sslcert sslkey sslrootcert connect_timeout role",
    ),
    ("duckdb", "path"),
    (
        "snowflake",
        "account host port user password database warehouse role token private_key_path>private_key_file private_key_passphrase",
    ),
    (
        "bigquery",
        "database>project project execution_project>billing_project location keyfile token>password impersonate_service_account maximum_bytes_billed",
    ),
    (
        "trino",
        "host port user password catalog>database database http_scheme cert jwt_token>token",
    ),
    ("clickhouse", "host port user password secure"),
    ("mysql", MYSQL),
    ("mariadb", MYSQL),
];
const MYSQL: &str = "server>host host port username>user user password schema>database";
/// Left out, these would let another account log in, or none.
const OTHER_LOGINS: [&str; 5] = [
    "private_key",
    "keyfile_json",
    "refresh_token",
    "client_certificate",
    "keytab",
];

pub(super) struct Profile {
    /// For errors.
    origin: String,
    settings: Value,
    vars: Value,
    /// The project's.
    folder: PathBuf,
}

impl Profile {
    pub fn read(project: &Project) -> anyhow::Result<Self> {
        let (path, vars) = (
            project.profiles_folder.join("profiles.yml"),
            project.used("vars"),
        );
        let named = [project.used("profile"), &project.settings["profile"]];
        let named = named
            .into_iter()
            .find(|it| !it.is_null())
            .unwrap_or(&Value::Null);
        let name = render(named, vars)?.context("dbt_project.yml names no profile")?;
        let profiles = read_yaml(&path)?;
        let settings = profiles.get(&name);
        let settings =
            settings.with_context(|| format!("{} has no profile {name}", path.display()))?;
        Ok(Self {
            origin: format!("{}: {name}", path.display()),
            settings: settings.clone(),
            vars: vars.clone(),
            folder: project.folder.clone(),
        })
    }

    pub fn default_target(&self) -> anyhow::Result<String> {
        let target = render(&self.settings["target"], &self.vars);
        let target = target.with_context(|| format!("{}.target", self.origin))?;
        Ok(target.unwrap_or("default".to_owned()))
    }

    pub fn production_target(&self) -> Option<String> {
        let outputs = &self.settings["outputs"];
        let mut usual = ["prod", "production"].into_iter();
        usual
            .find(|it| outputs.get(it).is_some())
            .map(str::to_owned)
    }

    /// The target's URL, for this database of its server if one is named.
    pub fn url(&self, target: &str, database: Option<&str>) -> anyhow::Result<String> {
        let output = self.settings["outputs"].get(target);
        let output = output.with_context(|| format!("{} has no target {target}", self.origin))?;
        url(output, database, &self.vars, &self.folder)
            .with_context(|| format!("{}.outputs.{target}", self.origin))
    }
}

fn url(
    output: &Value,
    database: Option<&str>,
    vars: &Value,
    folder: &Path,
) -> anyhow::Result<String> {
    const WAY_OUT: &str = "give the database with --url or --prod-url";
    let setting = |key: &str| render(&output[key], vars).with_context(|| key.to_owned());
    let driver = setting("type")?.context("type is missing")?;
    let Some((_, keys)) = ADAPTERS.iter().find(|(name, _)| *name == driver) else {
        bail!("rowdrift does not read the profiles of the adapter {driver}; {WAY_OUT}");
    };
    if let Some(key) = OTHER_LOGINS.iter().find(|key| !output[key].is_null()) {
        bail!("rowdrift cannot log in with {key}; {WAY_OUT}");
    }
    let mut parts = BTreeMap::from([("driver".to_owned(), driver.clone())]);
    for key in keys.split(' ') {
        let (theirs, ours) = key.split_once('>').unwrap_or((key, key));
        parts.extend(setting(theirs)?.map(|value| (ours.to_owned(), value)));
    }
    match (driver.as_str(), database) {
        ("bigquery", Some(project)) => {
            // The target's own project pays, wherever a model's table is.
            if let Some(own) = parts.insert("project".to_owned(), project.to_owned()) {
                parts.entry("billing_project".to_owned()).or_insert(own);
            }
        }
        ("duckdb", _) => {
            let file = duckdb_file(output, database, vars)?;
            // dbt takes it from the folder in which it ran.
            let [here, there] = [&file, &folder.join(&file)].map(|it| it.canonicalize().ok());
            let is_unclear = here.is_some() && there.is_some() && here != there;
            ensure!(
                !is_unclear,
                "both this folder and the project's have a {}; make the path absolute",
                file.display()
            );
            let file = here.unwrap_or(folder.join(file));
            parts.insert("filepath".to_owned(), file.display().to_string());
        }
        ("postgres" | "snowflake" | "trino", Some(name)) => {
            parts.insert("database".to_owned(), name.to_owned());
        }
        _ => {}
    }
    if driver == "postgres"
        && let Some(role) = parts.remove("role")
    {
        // dbt pastes it after SET ROLE.
        let exact = role.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let role = exact.map_or(role.to_lowercase(), str::to_owned);
        let escaped = role.replace('\\', "\\\\").replace(' ', "\\ ");
        parts.insert("options".to_owned(), format!("-c role={escaped}"));
    }
    url_parts::url(&parts)
}

/// The target's own file, or the one that it attaches under this name.
fn duckdb_file(output: &Value, database: Option<&str>, vars: &Value) -> anyhow::Result<PathBuf> {
    let attached = output["attach"].as_array().into_iter().flatten();
    for (file, alias) in attached
        .map(|it| (it, "alias"))
        .chain([(output, "database")])
    {
        let path = PathBuf::from(
            render(&file["path"], vars)
                .context("path")?
                .context("path is missing")?,
        );
        let stem = path.file_stem().map(|it| it.display().to_string());
        let name = render(&file[alias], vars).context(alias)?.or(stem);
        if database.map_or(alias == "database", |it| name.as_deref() == Some(it)) {
            return Ok(path);
        }
    }
    bail!(
        "it has no file for the database {}",
        database.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::foreign_yaml;
    use crate::connect::Database;

    fn url_of(output: &str, database: Option<&str>) -> Result<String, String> {
        let output = foreign_yaml(&format!("{{{output}}}")).unwrap();
        url(&output, database, &json!({"port": 5}), Path::new("/shop"))
            .map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn a_target_becomes_a_url_that_its_engine_takes() {
        for (output, database, meant) in [
            (
                r#"type: postgres, host: h, port: "{{ var('port') | as_number }}", user: me, pass: "a@${b}", dbname: dev, threads: 4, role: Reader"#,
                Some("prod"),
                "postgres://me:a%40%24%7Bb%7D@h:5/prod?options=%2Dc%20role%3Dreader",
            ),
            (
                r#"type: mysql, server: "{{ env_var('NO_SUCH_VARIABLE', 'h') }}", username: me, schema: s"#,
                None,
                "mysql://me@h/s",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: duckdb, path: dev.db, attach: [{path: /m.db, alias: mart}]",
                Some("mart"),
                "duckdb:///m.db",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: duckdb, path: dev.db, attach: [{path: /m.db}]",
                Some("dev"),
                "duckdb:///shop/dev.db",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: snowflake, account: a, user: me, private_key_path: k, database: D, schema: S, role: R",
                None,
                "snowflake://me@a/D?private_key_file=k&role=R",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: bigquery, method: oauth, project: dev, dataset: d",
                Some("prod"),
                "bigquery://prod/?billing_project=dev",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: trino, host: h, port: 8080, user: me, catalog: hive, schema: s",
                None,
                "trino://me@h:8080/hive",
            ),
            #[cfg(feature = "warehouses")]
            (
                "type: clickhouse, host: h, secure: True, schema: s",
                None,
                "clickhouse://h/?secure=true",
            ),
        ] {
            assert_eq!(url_of(output, database).as_deref(), Ok(meant));
            Database::new(meant).unwrap();
        }
    }

    #[test]
    fn a_target_that_cannot_be_used_names_its_key_and_quotes_no_value() {
        for (output, said) in [
            (
                r#"type: postgres, password: "{{ env_var('NO_SUCH_VARIABLE') }}""#,
                "password: NO_SUCH_VARIABLE is not set",
            ),
            (
                r#"type: postgres, password: "{{ hunter2 }}""#,
                "password: its Jinja cannot be evaluated",
            ),
            (
                r#"type: postgres, password: "{{ 1 | hunter2 }}""#,
                "password: its Jinja cannot be evaluated",
            ),
            (
                "type: snowflake, private_key: hunter2",
                "cannot log in with private_key",
            ),
            ("type: oracle, password: hunter2", "the adapter oracle"),
        ] {
            let error = url_of(output, None).unwrap_err();
            assert!(
                error.contains(said) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
