//! Findings that a user has declared intended.

use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::{Flaw, FlawKind};
use crate::model::fits;

/// Written as `TABLE:KIND`.
#[derive(Clone, Debug)]
pub(crate) struct Waiver {
    table: String,
    kind: FlawKind,
}

impl Waiver {
    pub fn covers(&self, table: &str, flaw: &Flaw) -> bool {
        let is_named = self.table == table || self.table.contains('%') && fits(&self.table, table);
        is_named && self.kind == flaw.kind
    }
}

impl FromStr for Waiver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (table, kind) = text
            .rsplit_once(':')
            .ok_or("write a table and a kind, such as orders:foreign_key")?;
        let kind: Result<_, serde::de::value::Error> =
            FlawKind::deserialize(kind.into_deserializer());
        Ok(Self {
            table: table.trim().to_owned(),
            kind: kind.map_err(|error| error.to_string().replace("variant", "kind"))?,
        })
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.table, self.kind)
    }
}

impl fmt::Display for FlawKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}
