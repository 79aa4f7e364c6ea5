//! The names of the columns in which a key differs. Ten thousand keys of a wide table would not fit with a text for each.

use std::sync::{Arc, LazyLock, Mutex};

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::lock;

/// Every name that has differed in this process. They are few, and are never given up.
static NAMES: LazyLock<Mutex<IndexSet<&'static str>>> = LazyLock::new(Mutex::default);

/// It is stored as a list of names.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnNames(Arc<[Run]>);

/// The first and the last of some neighbours among [`NAMES`].
type Run = [u32; 2];

impl ColumnNames {
    pub(crate) fn names(&self) -> Vec<&'static str> {
        let (names, places) = (
            lock(&NAMES),
            self.0.iter().flat_map(|[first, last]| *first..=*last),
        );
        places.map(|at| names[at as usize]).collect()
    }

    pub(crate) fn weight(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

impl<T: AsRef<str>> FromIterator<T> for ColumnNames {
    fn from_iter<I: IntoIterator<Item = T>>(columns: I) -> Self {
        let (mut names, mut runs) = (lock(&NAMES), Vec::<Run>::new());
        for name in columns {
            let known = names.get_index_of(name.as_ref());
            let at = known.unwrap_or_else(|| names.insert_full(name.as_ref().to_owned().leak()).0)
                as u32;
            match runs.last_mut() {
                Some([_, last]) if *last + 1 == at => *last = at,
                _ => runs.push([at; 2]),
            }
        }
        Self(runs.into())
    }
}

impl Serialize for ColumnNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.names().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ColumnNames {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_stored_as_a_list_in_their_own_order() {
        for stored in [r#"["a","b","c","d"]"#, r#"["d","b","c","e","a"]"#, "[]"] {
            let names: ColumnNames = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&names).unwrap(), stored);
        }
    }
}
