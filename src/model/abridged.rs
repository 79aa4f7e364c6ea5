//! Stand-ins for large values. Two are the same only if their values are, so equal ones need never be fetched.

use std::borrow::Cow;
use std::sync::LazyLock;

use sha2::{Digest, Sha256};

use super::Value;

/// It is random, so that no table holds a value that starts with it.
static MARK: LazyLock<String> = LazyLock::new(|| format!("large {:032x} ", fastrand::u128(..)));

impl Value {
    /// Text or bytes of more than so many bytes have a stand-in.
    pub(crate) const LONGEST_WHOLE: usize = if cfg!(test) { 200 } else { 32 << 10 };

    /// A stand-in is this, and then the SHA-256 of the value's bytes in hexadecimal.
    pub(crate) fn stand_in_mark() -> &'static str {
        &MARK
    }

    fn content(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.content().starts_with(MARK.as_bytes())
    }

    /// The same for a large value and for its stand-in, in every process. `None` for any other value.
    pub(crate) fn large_digest(&self) -> Option<Cow<'_, str>> {
        let content = self.content();
        match content.strip_prefix(MARK.as_bytes()) {
            Some(digest) => Some(String::from_utf8_lossy(digest)),
            None if content.len() > Self::LONGEST_WHOLE => {
                Some(hex::encode(Sha256::digest(content)).into())
            }
            None => None,
        }
    }

    /// Its stand-in, if it is large.
    pub(crate) fn abridged(self) -> Self {
        match (self.large_digest().map(|it| format!("{}{it}", *MARK)), self) {
            (Some(stand_in), Self::Text(_)) => Self::Text(stand_in.into()),
            (Some(stand_in), _) => Self::Bytes(stand_in.into()),
            (None, value) => value,
        }
    }
}
