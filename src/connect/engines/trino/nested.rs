//! Arrays, maps and rows as JSON, spelt as PostgreSQL's `to_jsonb` spells the same values.
//!
//! Trino's own cast to JSON refuses many types. Texts are joined by `format`, which prints NULL
//! as JSON does, and unlike `concat` has no limit of a megabyte.

use chrono_tz::Tz;

use super::spell::{self, print};
use super::sql::text;
use super::types::{self, Nested};
use crate::model::{ColumnType, Value};

/// Trino limits how many elements an `ARRAY[...]` may have.
const MOST_ELEMENTS: usize = 100;

/// The JSON text of a value of any type, or NULL for NULL.
pub(super) fn document(value: &str, type_name: &str) -> String {
    match type_name {
        "json" => format!("json_format({value})"),
        _ => json(value, type_name),
    }
}

fn json(value: &str, type_name: &str) -> String {
    let written = match types::nested(type_name) {
        None => return scalar(value, type_name),
        // A lambda's parameter hides that of the one around it, which is no longer needed.
        Some(Nested::Array(element)) => enclosed(
            "[%s]",
            &format!("transform({value}, it -> {})", json("it", element)),
        ),
        // Sorted, since equal maps may be stored in any order.
        Some(Nested::Map(key, element)) => {
            let member = member(&name("it[1]", key), &json("it[2]", element));
            let members = format!("transform(map_entries({value}), it -> {member})");
            enclosed("{%s}", &format!("array_sort({members})"))
        }
        Some(Nested::Row(fields)) => row(value, &fields),
    };
    format!("IF({value} IS NOT NULL, {written})")
}

fn enclosed(brackets: &str, texts: &str) -> String {
    format!("format('{brackets}', array_join({texts}, ', ', 'null'))")
}

fn member(name: &str, value: &str) -> String {
    format!("format('%s: %s', {name}, {value})")
}

/// A map's key as a JSON string.
fn name(key: &str, type_name: &str) -> String {
    let json = json(key, type_name);
    match types::kind(type_name) {
        kind if kind.is_number() => string(&format!("trim({json}, '\"')")),
        ColumnType::Json => string(&json),
        _ => json,
    }
}

/// An object, or a list if the names would not tell the fields apart.
fn row(value: &str, fields: &[(Option<String>, &str)]) -> String {
    let cell = |at: usize| json(&format!("{value}[{}]", at + 1), fields[at].1);
    let named = fields.iter().enumerate();
    let mut names = Vec::from_iter(named.filter_map(|(at, it)| Some((it.0.as_deref()?, at))));
    names.sort_by_key(|(name, _)| (name.len(), *name));
    names.dedup_by_key(|(name, _)| *name);
    let (brackets, parts) = if names.len() == fields.len() {
        let quoted = |name: &str| text(&serde_json::Value::from(name).to_string());
        let members = (names.iter()).map(|(name, at)| member(&quoted(name), &cell(*at)));
        ("{%s}", Vec::from_iter(members))
    } else {
        ("[%s]", Vec::from_iter((0..fields.len()).map(cell)))
    };
    let array = |parts: &[String]| format!("ARRAY[{}]", parts.join(", "));
    let groups = Vec::from_iter(parts.chunks(MOST_ELEMENTS).map(array));
    enclosed(brackets, &groups.join(" || "))
}

fn string(text: &str) -> String {
    format!("json_format(CAST({text} AS JSON))")
}

/// JSON would replace the bytes that are not UTF-8, so such text is bare hexadecimal, which is no JSON.
fn any_text(text: &str) -> String {
    let bytes = format!("to_utf8({text})");
    format!(
        "IF(to_utf8(from_utf8({bytes})) <> {bytes}, format('0x%s', {}), {})",
        spell::hex(&bytes),
        string(text)
    )
}

fn scalar(value: &str, type_name: &str) -> String {
    let iso = |reading: &str| {
        format!(
            "replace({}, ' ', 'T')",
            spell::time(reading, type_name, None)
        )
    };
    match types::kind(type_name) {
        ColumnType::Boolean | ColumnType::Integer => print(value),
        ColumnType::Decimal => spell::decimal(value, type_name),
        kind @ (ColumnType::Float32 | ColumnType::Float64) => float(value, type_name, kind),
        ColumnType::Json => format!(
            "regexp_replace(json_format({value}), '^null$', '{}')",
            Value::INNER_JSON_NULL
        ),
        ColumnType::Text { padded: true } => any_text(&spell::unpadded(value)),
        ColumnType::Text { .. } => any_text(&print(value)),
        ColumnType::Binary => string(&format!("'\\x' || {}", spell::hex(value))),
        ColumnType::Time { .. } => string(&spell::time(value, type_name, None)),
        ColumnType::Timestamp { zoned: false, .. } => string(&iso(value)),
        ColumnType::Timestamp { zoned: true, .. } => {
            let reading = iso(&spell::clock(value, type_name, Tz::UTC));
            string(&format!("{reading} || '+00:00'"))
        }
        _ => string(&print(value)),
    }
}

/// In JSON a float is its shortest decimal, which Java before 19 does not always print.
fn float(value: &str, type_name: &str, kind: ColumnType) -> String {
    let candidates = format!(
        "transform(sequence(0, 16), rowdrift_digits -> format('%.' || {} || 'e', {value}))",
        print("rowdrift_digits")
    );
    format!(
        "CASE WHEN {value} = 0 OR {} THEN {} \
         WHEN is_finite({value}) THEN filter({candidates}, rowdrift_text -> CAST(rowdrift_text AS {type_name}) = {value})[1] \
         ELSE {} END",
        spell::is_plain_float(value, kind),
        spell::float(value, kind),
        string(&print(value))
    )
}
