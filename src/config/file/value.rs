//! What a key may hold, and how that combines with an inherited value.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// A scalar and its place in the file.
pub(in crate::config) type Text = Spanned<String>;

/// A mapping whose keys the user chooses.
pub(in crate::config) type Map = IndexMap<Text, Text>;

pub(in crate::config) type Lists = IndexMap<Text, List>;

/// An optional key. An explicit `null` differs from absence: it cancels an inherited value.
#[derive(Clone, Default)]
pub(in crate::config) enum Key<T> {
    #[default]
    Absent,
    Null,
    Set(T),
}

impl<T: Clone> Key<T> {
    pub fn of(value: &Option<T>) -> Self {
        value.clone().map_or(Self::Absent, Self::Set)
    }

    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Set(value) => Some(value),
            Self::Absent | Self::Null => None,
        }
    }

    pub fn or(&self, inherited: &Self) -> Self {
        match self {
            Self::Absent => inherited.clone(),
            Self::Null | Self::Set(_) => self.clone(),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Key<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Null, Self::Set))
    }
}

/// A list, for which a single value may stand.
#[derive(Clone)]
pub(in crate::config) struct List(pub Vec<Text>);

impl<'de> Deserialize<'de> for List {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned {
            value,
            referenced,
            defined,
        } = Spanned::deserialize(deserializer)?;
        Ok(Self(match value {
            OneOrMany::One(text) => vec![Spanned::new(text, referenced, defined)],
            OneOrMany::Many(texts) => texts,
        }))
    }
}

enum OneOrMany {
    One(String),
    Many(Vec<Text>),
}

impl<'de> Deserialize<'de> for OneOrMany {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = OneOrMany;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a name or a list of names")
            }

            fn visit_str<E>(self, text: &str) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(text.to_owned()))
            }

            fn visit_u64<E>(self, number: u64) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(number.to_string()))
            }

            fn visit_bool<E>(self, truth: bool) -> Result<OneOrMany, E> {
                Ok(OneOrMany::One(truth.to_string()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<OneOrMany, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl<T: Clone + Merge> Key<T> {
    pub fn inherit(&self, inherited: &Self) -> Self {
        match (self, inherited) {
            (Self::Set(own), Self::Set(inherited)) => Self::Set(own.merge(inherited)),
            _ => self.or(inherited),
        }
    }
}

/// How a value combines with an inherited one: mappings key by key, and anything else by replacing it.
pub(in crate::config) trait Merge: Clone {
    fn merge(&self, _inherited: &Self) -> Self {
        self.clone()
    }
}

impl Merge for Text {}

impl Merge for List {}

impl<T: Clone> Merge for IndexMap<Text, T> {
    fn merge(&self, inherited: &Self) -> Self {
        let kept = inherited
            .iter()
            .filter(|(key, _)| self.keys().all(|own| own.value != key.value));
        kept.chain(self)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}
