//! A setting that must never be printed.

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

/// Text that has no `Display` and whose `Debug` hides it.
#[derive(Clone, Debug)]
pub(crate) struct Secret(SecretString);

impl Secret {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// Compares digests, so that the time taken says nothing about the secret.
    pub fn matches(&self, guess: &str) -> bool {
        Sha256::digest(self.expose()) == Sha256::digest(guess)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.matches(other.expose())
    }
}
