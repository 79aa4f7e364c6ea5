//! The columns whose type changed.

use arrow::datatypes::{DataType, Field};
use chrono_tz::Tz;

use super::plan::Plan;
use crate::arrow::column;
use crate::model::{ColumnType, RetypedColumn, Sides};

/// CSV and the names of folders declare no types, so they change none.
pub(super) fn columns(plan: &Plan) -> Vec<RetypedColumn> {
    let schemas = Sides::from_fn(|side| plan.readers[side].dataset.schema());
    let retyped = |at: usize| {
        let Sides { source, target } = Sides::from_fn(|side| {
            let is_typed = plan.layout.columns[at][side].kind != ColumnType::Untyped;
            is_typed.then(|| spell(schemas[side].field(plan.readers[side].codecs[at].index)))
        })
        .both()?;
        (source != target).then(|| RetypedColumn {
            name: plan.layout.name(at).to_owned(),
            source,
            target,
        })
    };
    (0..plan.layout.compared_width)
        .filter_map(retyped)
        .collect()
}

/// A type with all that decides which values it holds, and nothing of how a writer laid it out.
fn spell(field: &Field) -> String {
    use DataType as T;
    let described = column(field, Tz::UTC);
    let name = described.declaration().to_owned();
    match (field.data_type(), described.kind.second_digits()) {
        (_, Some(digits)) => format!("{name}({digits})"),
        (T::List(item) | T::LargeList(item) | T::FixedSizeList(item, _), _) => {
            format!("{name}<{}>", spell(item))
        }
        (T::Struct(members), _) => {
            let member = |member: &Field| format!("{}: {}", member.name(), spell(member));
            let members = Vec::from_iter(members.iter().map(|field| member(field)));
            format!("{name}<{}>", members.join(", "))
        }
        (T::Map(entries, _), _) if let T::Struct(parts) = entries.data_type() => {
            let parts = Vec::from_iter(parts.iter().map(|part| spell(part)));
            format!("{name}<{}>", parts.join(", "))
        }
        _ => name,
    }
}
