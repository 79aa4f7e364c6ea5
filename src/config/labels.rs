//! The `labels` of a pair or an audit.

use std::collections::BTreeMap;

use super::file::{Key, Map};
use super::problem::Problem;
use super::text::{self, Reader};

pub(crate) type Labels = BTreeMap<String, String>;

/// Labels that alerts, `rowdrift_pair_info` or Prometheus itself already set.
const RESERVED_LABELS: [&str; 9] = [
    "alertname",
    "pair",
    "audit",
    "job",
    "instance",
    "source_connection",
    "source_table",
    "target_connection",
    "target_table",
];

pub(super) fn validate(labels: &Key<Map>, reader: &Reader) -> Result<Labels, Problem> {
    let name = |name: &str| match name {
        _ if RESERVED_LABELS.contains(&name) => Err(format!("the label `{name}` is reserved")),
        _ if text::is_identifier(name) && !name.starts_with("__") => Ok(name.to_owned()),
        _ => Err(format!(
            "`{name}` is not a valid label name; use letters, digits and `_`"
        )),
    };
    let mut valid = Labels::new();
    for (key, value) in labels.get().into_iter().flatten() {
        let name = reader.read(key, name)?;
        valid.insert(name, reader.read(value, text::non_empty)?);
    }
    Ok(valid)
}
