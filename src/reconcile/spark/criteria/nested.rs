//! Lists, structs and maps, in which the order of members and of entries does not count.

use arrow::datatypes::DataType;

use super::Operand;
use crate::connect::engines::spark::quote;
use crate::model::{Side, Sides};
use crate::reconcile::spark::types::{self, Digits};

/// Forms that are equal exactly if the values' JSON is; `None` if the two types differ in shape.
pub(super) fn forms(cells: &Sides<Operand<'_>>) -> Option<Sides<String>> {
    let values = Sides::from_fn(|side| cells[side].sql.clone());
    common(values, Sides::from_fn(|side| cells[side].stored), 0)
}

fn common(values: Sides<String>, stored: Sides<&DataType>, depth: usize) -> Option<Sides<String>> {
    let names = stored.map(types::name).both()?;
    // Spark compares no maps.
    if names.source == names.target && !types::holds_map(stored.source) {
        return Some(values);
    }
    let item = format!("item{depth}");
    let within = |sql: String, stored| common(Sides::new(sql.clone(), sql), stored, depth + 1);
    Some(match (stored.source, stored.target) {
        (DataType::List(a), DataType::List(b)) => {
            let items = within(item.clone(), Sides::new(a.data_type(), b.data_type()))?;
            Sides::from_fn(|side| format!("transform({}, {item} -> {})", values[side], items[side]))
        }
        (DataType::Struct(ours), DataType::Struct(theirs)) if ours.len() == theirs.len() => {
            let mut members = Sides::<Vec<String>>::default();
            for (at, a) in ours.iter().enumerate() {
                let (_, b) = theirs.find(a.name())?;
                let member = values
                    .clone()
                    .map(|value| format!("{value}.{}", quote(a.name())));
                let forms = common(member, Sides::new(a.data_type(), b.data_type()), depth + 1)?;
                for side in Side::BOTH {
                    members[side].push(format!("{} AS member{at}", forms[side]));
                }
            }
            Sides::from_fn(|side| {
                let (value, members) = (&values[side], members[side].join(", "));
                format!("IF({value} IS NULL, NULL, struct({members}))")
            })
        }
        (DataType::Map(..), DataType::Map(..)) => {
            let entries = stored.map(types::entry).both()?;
            let keys = entries.map(|(key, _)| key.data_type());
            let keys = within(format!("{item}.key"), keys)?;
            let held = entries.map(|(_, value)| value.data_type());
            let held = within(format!("{item}.value"), held)?;
            Sides::from_fn(|side| {
                let (map, key, value) = (&values[side], &keys[side], &held[side]);
                let entries = format!(
                    "transform(map_entries({map}), {item} -> struct({key} AS k, {value} AS v))"
                );
                // With a key that repeats it is a list of pairs, whose order counts.
                let is_object = format!("size(array_distinct(map_keys({map}))) = size({map})");
                format!("IF({is_object}, sort_array({entries}), {entries})")
            })
        }
        (a, b) if a.is_numeric() && b.is_numeric() => {
            let digits = Digits::of(a)?.with(Digits::of(b)?);
            let name = (digits.precision() <= Digits::MOST).then(|| digits.name())?;
            values.map(|value| format!("CAST({value} AS {name})"))
        }
        _ => return None,
    })
}
