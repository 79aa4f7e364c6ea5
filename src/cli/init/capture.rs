//! The settings for a target that a replication tool writes, from the marks that the tool leaves.

use super::marks::{State, TOOLS};
use super::yaml::list;
use crate::connect::TableInfo;
use crate::model::{Column, ColumnType};

#[derive(Default, PartialEq)]
pub(super) struct Capture {
    pub tools: Vec<&'static str>,
    /// The columns that the tools added.
    pub marks: Vec<String>,
    /// SQL conditions that all hold for a row which the source should still have.
    pub conditions: Vec<String>,
    pub latest_by: Vec<String>,
    /// What to know about `latest_by`, or about its absence.
    pub remark: Option<String>,
    /// The conditions alone leave one row for each key.
    is_never_log: bool,
}

impl Capture {
    /// `added` are the columns that the source lacks. Any other is data, whatever its name.
    pub fn recognize(target: &TableInfo, added: &[&Column]) -> Option<Self> {
        let find = |name: &str| added.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let mut capture = Self::default();
        for tool in &TOOLS {
            let is_own = |column: &&&Column| {
                let name = column.name.to_lowercase();
                tool.prefixes.iter().any(|prefix| name.starts_with(prefix))
            };
            let mut marks = Vec::from_iter(added.iter().filter(is_own));
            for (name, state) in tool.states {
                if let Some(column) = find(name)
                    && let Some(condition) = is_live(target, column, *state)
                {
                    marks.push(column);
                    capture.conditions.push(condition);
                    capture.is_never_log |= matches!(state, State::Active | State::ValidTo);
                }
            }
            if marks.is_empty() {
                continue;
            }
            let in_full = |order: &&[&str]| order.iter().map(|name| find(name)).collect();
            let order: Vec<_> = tool.orders.iter().find_map(in_full).unwrap_or_default();
            capture.is_never_log |= capture.tools.is_empty() && tool.orders.is_empty();
            if capture.latest_by.is_empty() {
                capture.latest_by = Vec::from_iter(order.iter().map(|it| it.name.clone()));
            }
            capture.tools.push(tool.name);
            marks.extend(order);
            capture.marks.extend(marks.iter().map(|it| it.name.clone()));
        }
        // A log's own serial number says in which order its rows arrived.
        let primary = target.indexes.iter().find(|index| index.primary);
        if let Some([name]) = primary.map(|index| &index.columns[..])
            && added
                .iter()
                .any(|it| it.name == *name && it.kind == ColumnType::Integer)
            && !capture.marks.contains(name)
            && !name.trim().is_empty()
        {
            capture.latest_by.push(name.clone());
            capture.marks.push(name.clone());
        }
        capture.marks.sort();
        capture.marks.dedup();
        (!capture.tools.is_empty()).then_some(capture)
    }

    /// Keeps `latest_by` only for what may be a change log, since elsewhere it would hide duplicates.
    /// The key is in the target's names.
    pub fn fit_to_key(&mut self, target: &TableInfo, key: Option<&[&String]>) {
        let order = std::mem::take(&mut self.latest_by);
        let in_key = |name| key.is_some_and(|key| key.contains(&name));
        let mut indexes = target.indexes.iter();
        let is_unique = indexes.any(|index| index.unique && index.columns.iter().all(in_key));
        if is_unique || self.is_never_log {
            return;
        }
        let advice = "If it keeps several rows for each row of the source,";
        self.remark = Some(if key.is_none() {
            format!("{advice} set `key` and `latest_by`.")
        } else if order.is_empty() {
            format!("{advice} set `latest_by` to the column that orders them.")
        } else if self.conditions.is_empty() {
            format!("{advice} add `latest_by: {}`.", list(&order))
        } else {
            self.latest_by = order;
            "If it should hold one row for each key, remove `latest_by`, so that duplicates count."
                .to_owned()
        });
    }
}

/// True unless the column marks its row as gone, which NULL never does. `None` for a type that cannot say.
fn is_live(table: &TableInfo, column: &Column, state: State) -> Option<String> {
    // A known mark's name needs no escapes, only the quotes that the engine put around the table's.
    let quote = if table.reference.starts_with('`') {
        '`'
    } else {
        '"'
    };
    let name = format!("{quote}{}{quote}", column.name);
    let kind = match column.kind {
        ColumnType::Untyped => ColumnType::TEXT,
        // SQLite keeps the word `true` in a column of any type.
        kind if column.loose && !kind.is_float() && !kind.is_point_in_time() => ColumnType::TEXT,
        kind => kind,
    };
    let (is_text, is_time) = (kind.is_text(), kind.is_point_in_time());
    let text = match &*column.type_name {
        "enum" => format!("lower(cast({name} AS char(8)))"),
        _ => format!("lower({name})"),
    };
    let test = match state {
        State::Deleted | State::DeletedAt if is_time => return Some(format!("{name} IS NULL")),
        State::Deleted if is_text => format!("{text} NOT IN ('true', 't', '1')"),
        State::DeletedAt if is_text => format!("{text} IN ('', '0')"),
        State::Deleted if kind == ColumnType::Boolean => format!("NOT {name}"),
        State::Deleted | State::DeletedAt if kind.is_number() => format!("{name} = 0"),
        State::Operation if is_text => format!("{text} NOT IN ('d', 'delete')"),
        State::Active if is_text => format!("{text} NOT IN ('false', 'f', '0')"),
        State::Active if kind == ColumnType::Boolean => name.clone(),
        State::Active if kind.is_number() => format!("{name} <> 0"),
        State::ValidTo if is_text || column.loose => format!("{name} >= '2200-01-01'"),
        State::ValidTo if is_time => format!("extract(year FROM {name}) >= 2200"),
        _ => return None,
    };
    Some(format!("{name} IS NULL OR {test}"))
}
