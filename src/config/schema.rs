//! The JSON Schema of the file.
//!
//! Keys and their descriptions come from the types in `file`. Those keep every scalar as text, so
//! each field names one of the shapes below, which says how its text is written.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{file, receiver};

/// A mapping whose keys the user chooses.
pub(super) type Map<T> = std::collections::BTreeMap<String, T>;

/// The schema as JSON text, in draft 7, which every editor reads.
pub(crate) fn json_schema() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(unwrap_lines));
    let schema = settings
        .into_generator()
        .into_root_schema_for::<file::File>();
    let text = serde_json::to_string_pretty(&schema).expect("a schema is JSON");
    text + "\n"
}

/// A doc comment's line breaks are no part of its text.
fn unwrap_lines(schema: &mut Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

macro_rules! shapes {
    ($($name:ident |$generator:pat_param| $schema:tt)*) => {$(
        pub(super) enum $name {}

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

shapes! {
    // What it stands for is known only when the file is read, so it fits any scalar.
    Variable |_| {"type": "string", "pattern": r"\$\{[A-Za-z_][A-Za-z0-9_]*(:-[^}]*)?\}"}
    // YAML calls `name: 2024` a number, but it is read as text.
    Scalar |_| {"type": ["string", "number", "boolean"]}
    List |generator| {"anyOf": [
        generator.subschema_for::<Scalar>(),
        generator.subschema_for::<Vec<Scalar>>(),
    ]}
    Count |generator| {"anyOf": [
        {"type": "integer", "minimum": 0},
        {"type": "string", "pattern": "^[0-9_]+$"},
        generator.subschema_for::<Variable>(),
    ]}
    Positive |generator| {"anyOf": [
        {"type": "integer", "minimum": 1},
        {"type": "string", "pattern": "^[0_]*[1-9][0-9_]*$"},
        generator.subschema_for::<Variable>(),
    ]}
    Boolean |generator| {"anyOf": [
        {"type": "boolean"},
        {"enum": ["true", "false"]},
        generator.subschema_for::<Variable>(),
    ]}
    Duration |generator| {"anyOf": [
        {"type": "string", "pattern": "^([0-9.]+ *[A-Za-zµ]+ *)+$", "examples": ["90s", "5m", "1d12h"]},
        generator.subschema_for::<Variable>(),
    ]}
    Percentage |generator| {"anyOf": [
        {"type": "string", "pattern": "^([0-9.]+ *%|[0.]+)$", "examples": ["0.01%"]},
        {"const": 0},
        generator.subschema_for::<Variable>(),
    ]}
    Schedule |_| {"type": "string", "examples": ["every 15m", "@hourly", "0 3 * * *"]}
    Algorithm |generator| {"anyOf": [
        {"enum": ["auto", "hashdiff", "stream", "joindiff"]},
        generator.subschema_for::<Variable>(),
    ]}
    ReceiverType |generator| {"anyOf": [
        {"enum": receiver::TYPES},
        generator.subschema_for::<Variable>(),
    ]}
}
