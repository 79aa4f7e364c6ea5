//! Passwords that are kept in files.

use std::path::Path;

use secrecy::SecretString;

use crate::model::{Error, ErrorKind, Result};

/// The file's text, without the line break that editors put at its end.
pub(crate) async fn read_password(path: &Path) -> Result<SecretString> {
    match tokio::fs::read_to_string(path).await {
        Ok(text) => Ok(text.trim_end_matches(['\r', '\n']).into()),
        Err(error) => Err(Error::new(
            ErrorKind::Io,
            format!("cannot read the password file {}: {error}", path.display()),
        )),
    }
}
