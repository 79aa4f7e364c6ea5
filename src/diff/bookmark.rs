//! How far a run has come, so that another can go on from there.

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::model::{Key, RowCounts};

/// It is stored as JSON: a field may be added, but not renamed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    /// The key's columns, each with its type on either side.
    key: Vec<[String; 3]>,
    /// The end of the last chunk that was compared, as `Chunk::end` gives it.
    up_to: String,
    /// What those keys came to.
    pub(super) rows: RowCounts,
}

impl Bookmark {
    pub(super) fn new(plan: &Plan, up_to: &Key, rows: RowCounts) -> Self {
        Self {
            key: typed_key(plan),
            up_to: up_to.encode(),
            rows,
        }
    }

    /// `None` if the tables have another key now.
    pub(super) fn place_in(&self, plan: &Plan) -> Option<Key> {
        let place = Key::decode(&self.up_to).ok()?;
        (self.key == typed_key(plan)).then_some(place)
    }
}

fn typed_key(plan: &Plan) -> Vec<[String; 3]> {
    let key = plan.layout.columns[..plan.layout.key_width].iter();
    let typed = key.map(|it| [&it.source.name, &it.source.type_name, &it.target.type_name]);
    typed.map(|names| names.map(String::clone)).collect()
}
