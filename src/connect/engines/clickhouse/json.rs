//! Arrays, tuples and maps as JSON, spelt as PostgreSQL's `jsonb` spells the same values.
//!
//! `toJSONString` would follow the account's settings, print NaN as `null`, and drop a time's zone.

use super::hash::{float, print, trimmed};
use super::sql::text;
use super::types::{Type, element};
use crate::model::ColumnType;

/// A server's own limits on an expression come soon after.
const DEEPEST: usize = 16;

/// NULL only for NULL.
pub(super) fn document(value: &str, of: &Type<'_>) -> String {
    spell(value, of, 0)
}

fn spell(value: &str, of: &Type<'_>, depth: usize) -> String {
    let quoted = |spelt: String| format!("concat('\"', {spelt}, '\"')");
    match (of.kind(), of.name, &of.arguments[..]) {
        _ if depth > DEEPEST => format!("toJSONString({value})"),
        (_, "Nothing", _) => "'null'".to_owned(),
        (_, "Array", [item]) => list(value, &Type::parse(item), depth),
        (_, "Nested", _) => {
            let item = of.written.replacen("Nested", "Tuple", 1);
            list(value, &Type::parse(&item), depth)
        }
        (_, "Map", [key, item]) => map(value, &Type::parse(key), &Type::parse(item), depth),
        (_, "Tuple", [_, ..]) if of.nullable => {
            format!("if(isNull({value}), NULL, {})", tuple(value, of, depth))
        }
        (_, "Tuple", [_, ..]) => tuple(value, of, depth),
        (ColumnType::Json, ..) => format!("toJSONString({value})"),
        (ColumnType::Boolean | ColumnType::Integer | ColumnType::Decimal, ..) => {
            format!("toString({value})")
        }
        (ColumnType::Float32 | ColumnType::Float64, ..) => {
            let spelt = float(value);
            format!("if(isFinite({value}), {spelt}, {})", quoted(spelt.clone()))
        }
        (kind @ ColumnType::Timestamp { .. }, ..) => quoted(format!(
            "replaceOne({}, ' ', 'T'), '+00:00'",
            trimmed(print(value, kind), kind, None)
        )),
        (kind, ..) => format!("toJSONString({})", trimmed(print(value, kind), kind, None)),
    }
}

fn member(value: &str, of: &Type<'_>, depth: usize) -> String {
    format!("ifNull({}, 'null')", spell(value, of, depth + 1))
}

fn list(value: &str, item: &Type<'_>, depth: usize) -> String {
    let name = format!("rowdrift_item_{depth}");
    let item = member(&name, item, depth);
    format!("concat('[', arrayStringConcat(arrayMap({name} -> {item}, {value}), ', '), ']')")
}

fn tuple(value: &str, of: &Type<'_>, depth: usize) -> String {
    let mut members = Vec::from_iter((1..).zip(&of.arguments).map(|(place, written)| {
        let (name, written) = element(written);
        let part = format!("tupleElement({value}, {place})");
        (name, member(&part, &Type::parse(written), depth))
    }));
    members.sort_by_key(|(name, _)| name.clone().map(|name| (name.len(), name)));
    let is_object = members.iter().all(|(name, _)| name.is_some());
    let members = members.into_iter().map(|(name, spelt)| match name {
        Some(name) => {
            let label = format!("{}: ", serde_json::Value::from(name));
            format!("{}, {spelt}", text(&label))
        }
        None => spelt,
    });
    let members = Vec::from_iter(members).join(", ', ', ");
    match is_object {
        true => format!("concat('{{', {members}, '}}')"),
        false => format!("concat('[', {members}, ']')"),
    }
}

/// An object would keep only one value of a key that repeats, so such a map is a string.
fn map(value: &str, key: &Type<'_>, item: &Type<'_>, depth: usize) -> String {
    let (name, entry) = (
        format!("rowdrift_key_{depth}"),
        format!("rowdrift_item_{depth}"),
    );
    let keys = format!(
        "arrayMap({name} -> {}, mapKeys({value}))",
        print(&name, key.kind())
    );
    let members = format!(
        "arrayMap(({name}, {entry}) -> concat(toJSONString({name}), ': ', {}), {keys}, mapValues({value}))",
        member(&entry, item, depth)
    );
    let sorted =
        format!("arraySort(({entry}, {name}) -> (length({name}), {name}), {members}, {keys})");
    format!(
        "if(arrayUniq({keys}) = length({value}), concat('{{', arrayStringConcat({sorted}, ', '), '}}'), \
         toJSONString(toString({value})))"
    )
}
