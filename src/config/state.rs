//! The `state` key.

use std::path::{Path, PathBuf};

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use url::Url;

use crate::connect::driver_url;
use crate::secret::Secret;

/// Where the daemon keeps its memory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StateLocation {
    Sqlite(PathBuf),
    /// A URL that the driver reads as it was meant.
    Postgres(Secret),
}

const TLS_FILES: [&str; 7] = [
    "sslrootcert",
    "sslcert",
    "sslkey",
    "ssl-root-cert",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
];

impl StateLocation {
    pub(super) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        match text.split_once("://") {
            Some(("sqlite", "" | ":memory:")) => {
                Err("the state needs a file, as in sqlite://rowdrift.db".into())
            }
            Some(("sqlite", path)) if path.contains('?') => {
                Err("a SQLite state takes no options after `?`".into())
            }
            Some(("sqlite", path)) => Ok(Self::Sqlite(folder.join(path))),
            Some(("postgres" | "postgresql", _)) => {
                let mut url = driver_url(text).map_err(|error| error.to_string())?;
                refuse_misspelt_tls(&url)?;
                anchor_tls_files(&mut url, folder);
                match PgConnectOptions::from_url(&url) {
                    Ok(_) => Ok(Self::Postgres(url.as_str().into())),
                    Err(_) => Err("this is not a valid PostgreSQL URL".into()),
                }
            }
            _ => Err("the state is kept in sqlite://PATH or postgres://...".into()),
        }
    }
}

/// The driver skips a parameter that it does not know, and would then trust any certificate.
fn refuse_misspelt_tls(url: &Url) -> Result<(), String> {
    let is_misspelt = |name: &str| {
        !matches!(name, "sslmode" | "ssl-mode")
            && strsim::damerau_levenshtein(&name.to_lowercase(), "sslmode") <= 2
    };
    let demands_tls = |mode: &str| mode.starts_with("verify") || mode.starts_with("require");
    match (url.query_pairs())
        .any(|(name, mode)| is_misspelt(&name) && demands_tls(&mode.to_lowercase()))
    {
        true => Err("the URL has an unknown parameter; did you mean sslmode?".into()),
        false => Ok(()),
    }
}

/// A file that is not in `folder` is left for the driver to find in the working directory.
fn anchor_tls_files(url: &mut Url, folder: &Path) {
    let anchored = |(name, value): (String, String)| match folder.join(&value) {
        path if TLS_FILES.contains(&name.as_str()) && path.is_file() => {
            (name, path.to_string_lossy().into_owned())
        }
        _ => (name, value),
    };
    let parameters = Vec::from_iter(url.query_pairs().into_owned().map(anchored));
    url.query_pairs_mut().clear().extend_pairs(parameters);
}
