//! The shape of the YAML file. Scalars stay text here, since `${NAME}` may stand for any of them.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

/// A scalar and its place in the file.
pub(super) type Text = Spanned<String>;

/// A mapping whose keys the user chooses.
pub(super) type Map = IndexMap<Text, Text>;

/// An optional key. An explicit `null` differs from absence: it cancels an inherited value.
#[derive(Clone, Default)]
pub(super) enum Key<T> {
    #[default]
    Absent,
    Null,
    Set(T),
}

impl<T: Clone> Key<T> {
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
pub(super) struct List(pub Vec<Text>);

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub listen: Option<Text>,
    pub state: Option<Text>,
    pub retention: Option<Text>,
    pub api_token: Option<Text>,
    pub max_concurrent_runs: Option<Text>,
    pub max_concurrent_sweeps: Option<Text>,
    pub connections: Option<IndexMap<Text, Connection>>,
    pub defaults: Option<Settings>,
    pub pairs: Option<Vec<Pair>>,
    pub pipelines: Option<Vec<Pipeline>>,
    pub alerts: Option<Vec<Receiver>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Connection {
    pub url: Text,
    pub password: Option<Text>,
    pub password_file: Option<Text>,
    pub max_connections: Option<Text>,
    pub statement_timeout: Option<Text>,
    pub max_load: Option<Text>,
    pub max_replica_lag: Option<Text>,
    pub timezone: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Side {
    pub connection: Text,
    pub table: Option<Text>,
    pub query: Option<Text>,
    pub r#where: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Receiver {
    pub r#type: Text,
    pub name: Option<Text>,
    pub url: Option<Text>,
    pub urls: Option<List>,
    pub routing_key: Option<Text>,
    pub headers: Option<Map>,
    pub r#match: Option<IndexMap<Text, List>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Slo {
    pub max_difference: Key<Text>,
    pub max_hard_deletes: Key<Text>,
    pub min_different_rows: Key<Text>,
    pub min_rows: Key<Text>,
    pub r#for: Key<Text>,
    pub stale_after: Key<Text>,
    pub objective: Key<Text>,
    pub window: Key<Text>,
}

/// Declares the sections that take pair settings. `#[serde(flatten)]` would do it without a macro, but
/// loses both the places of values and the refusal of unknown keys.
macro_rules! sections {
    (settings $shared:tt $($name:ident $own:tt)*) => {
        $(sections!(@one $name $own $shared);)*
        sections!(@is_empty $shared);
    };
    (@is_empty { $($key:ident: $type:ty,)* }) => {
        impl Settings {
            pub fn is_empty(&self) -> bool {
                $(self.$key.get().is_none())&&*
            }
        }
    };
    (@one $name:ident { $($own:ident: $own_type:ty,)* } { $($key:ident: $type:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $name {
            $(pub $own: $own_type,)*
            $(#[serde(default)] pub $key: Key<$type>,)*
        }

        impl $name {
            /// This section's settings, with the gaps filled from `inherited`.
            pub fn over(&self, inherited: Option<&Settings>) -> Settings {
                let Some(inherited) = inherited else {
                    return Settings { $($key: self.$key.clone(),)* };
                };
                Settings { $($key: self.$key.inherit(&inherited.$key),)* }
            }
        }
    };
}

sections! {
    settings {
        key: List,
        columns: List,
        ignore: List,
        rename: Map,
        tolerance: Map,
        r#where: Text,
        update_column: Text,
        min_age: Text,
        max_age: Text,
        recheck: Text,
        algorithm: Text,
        bisection_factor: Text,
        bisection_threshold: Text,
        threads: Text,
        schedule: Text,
        key_sweep: Text,
        sweep: Text,
        timezone: Text,
        timeout: Text,
        sweep_timeout: Text,
        keep_values: Text,
        max_tracked_keys: Text,
        labels: Map,
        slo: Slo,
    }
    Settings {}
    Pair { name: Text, source: Side, target: Side, }
    Pipeline { name: Text, stages: Vec<Stage>, }
    Stage { name: Text, connection: Text, table: Option<Text>, query: Option<Text>, }
}

impl<T: Clone + Merge> Key<T> {
    fn inherit(&self, inherited: &Self) -> Self {
        match (self, inherited) {
            (Self::Set(own), Self::Set(inherited)) => Self::Set(own.merge(inherited)),
            _ => self.or(inherited),
        }
    }
}

/// How a value combines with an inherited one: mappings key by key, and anything else by replacing it.
pub(super) trait Merge: Clone {
    fn merge(&self, _inherited: &Self) -> Self {
        self.clone()
    }
}

impl Merge for Text {}

impl Merge for List {}

impl Merge for Map {
    fn merge(&self, inherited: &Self) -> Self {
        let kept = inherited
            .iter()
            .filter(|(key, _)| self.keys().all(|own| own.value != key.value));
        kept.chain(self)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

impl Merge for Slo {
    fn merge(&self, inherited: &Self) -> Self {
        Self {
            max_difference: self.max_difference.or(&inherited.max_difference),
            max_hard_deletes: self.max_hard_deletes.or(&inherited.max_hard_deletes),
            min_different_rows: self.min_different_rows.or(&inherited.min_different_rows),
            min_rows: self.min_rows.or(&inherited.min_rows),
            r#for: self.r#for.or(&inherited.r#for),
            stale_after: self.stale_after.or(&inherited.stale_after),
            objective: self.objective.or(&inherited.objective),
            window: self.window.or(&inherited.window),
        }
    }
}
