//! A page's length, and the cursor that says where the next one starts.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::web::problem::Problem;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Paged {
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

pub(super) fn limit(asked: Option<usize>) -> Result<usize, Problem> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        _ => Err(Problem::bad_request(format!(
            "limit must be from 1 to {MAX_LIMIT}"
        ))),
    }
}

/// A cursor holds the last item's place in the order, so items that come and go meanwhile shift nothing.
pub(in crate::web) fn cursor(place: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(place).expect("a place is times and text"))
}

pub(in crate::web) fn place<T: DeserializeOwned>(
    cursor: Option<&str>,
) -> Result<Option<T>, Problem> {
    let read = |cursor| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
    let invalid = || Problem::bad_request("the cursor is not one that this route gave");
    cursor
        .map(|cursor| read(cursor).ok_or_else(invalid))
        .transpose()
}

/// Keeps the first `limit` items. If there were more, returns the cursor of the next page.
pub(super) fn cut<T, P: Serialize>(
    items: &mut Vec<T>,
    limit: usize,
    place: impl Fn(&T) -> P,
) -> Option<String> {
    let next = (items.len() > limit).then(|| cursor(&place(&items[limit - 1])));
    items.truncate(limit);
    next
}
