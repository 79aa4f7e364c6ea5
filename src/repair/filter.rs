//! What the target's own filter means: which rows count as deleted, and which belong to someone else.

use std::sync::Arc;

use hashbrown::HashMap;

use super::target::Target;
use crate::connect::Terms;
use crate::diff::{Finding, Rereader};
use crate::model::{Column, ColumnType, Key, Kind, Result, Row, Timestamp, Value};

/// A column marks deleted rows if its name ends in one of these, but for an ending in [`WHEN`].
const DELETED: [&str; 5] = ["deleted", "removed", "discarded", "tombstone", "gone"];
/// It marks the other rows if its name is one of these.
const ALIVE: [&str; 6] = ["active", "isactive", "live", "islive", "alive", "isalive"];
const WHEN: [&str; 6] = ["at", "on", "ts", "time", "timestamp", "date"];
const KEYS_AT_ONCE: usize = 5_000;

/// Columns are positions in the table.
#[derive(Default)]
pub(super) struct Filter {
    pub markers: Vec<Marker>,
    /// Columns that are not compared, each with the SQL of the one value that the filter allows.
    pub pins: Vec<(usize, String)>,
    /// A column that is not compared, and that the filter reads in a way that is neither of those.
    pub unclear: Option<String>,
    pub columns: Vec<usize>,
    /// True for the rows that only a marker hides.
    pub deleted: String,
}

/// A column that says whether its row is deleted, and the SQL of its value either way.
pub(super) struct Marker {
    pub column: usize,
    pub alive: String,
    pub deleted: String,
}

impl Filter {
    pub async fn of(target: &Target<'_>) -> Self {
        let (mut filter, edits) = (Self::default(), target.edits);
        let parts = target
            .own_filter()
            .map(|sql| Terms::conjuncts(sql, edits.script.grammar, target.table));
        let (mut marks, mut others) = (Vec::new(), Vec::new());
        for part in parts.iter().flatten() {
            let columns =
                Vec::from_iter(part.columns().iter().filter_map(|it| target.position(it)));
            filter.columns.extend(&columns);
            if let [column] = columns[..]
                && let Some(marker) = Marker::of(target, column, &part.sql).await
            {
                filter.markers.push(marker);
                marks.push(edits.enclosed(&part.sql));
                continue;
            }
            others.push(edits.enclosed(&part.sql));
            for at in columns {
                let column = &target.table.columns[at];
                match part
                    .pinned_value(edits.script.grammar)
                    .filter(|_| Meaning::of(column).is_none())
                {
                    _ if target.compared(column).is_some() => {}
                    Some(sql) => filter.pins.push((at, sql.to_owned())),
                    None => filter.unclear = Some(column.name.clone()),
                }
            }
        }
        filter.columns.sort_unstable();
        filter.columns.dedup();
        others.push(edits.unless(&edits.all(&marks)));
        filter.deleted = edits.all(&others);
        filter
    }

    /// The rows that the target has marked as deleted under the keys that it is missing.
    pub async fn deleted_rows(
        &self,
        target: &Target<'_>,
        findings: &[Finding],
    ) -> Result<HashMap<Key, Vec<Row>>> {
        let is_missing = |it: &&Finding| it.kind() == Kind::Missing && !self.markers.is_empty();
        let mut keys = Vec::from_iter(findings.iter().filter(is_missing).map(Finding::key));
        keys.sort_unstable();
        let mut reader = target.reader.clone();
        Arc::make_mut(&mut reader.scan).own_filter = Some(self.deleted.clone());
        let mut rereader = Rereader::new(reader, keys.len() as u64, target.layout.unique.target);
        let mut found = HashMap::new();
        for keys in keys.chunks(KEYS_AT_ONCE) {
            found.extend(keys.iter().cloned().zip(rereader.rows_of(keys).await?));
        }
        Ok(found)
    }
}

impl Marker {
    /// The name suggests the values, and the database says whether the condition tells them apart.
    async fn of(target: &Target<'_>, at: usize, condition: &str) -> Option<Self> {
        let (column, edits) = (&target.table.columns[at], target.edits);
        let shows = |sql: &String| {
            let row = edits.row_like(target.table, &[(column, sql.clone())]);
            edits.exists(&row, &[edits.enclosed(condition)])
        };
        for [alive, deleted] in usual_values(target, column) {
            if let Ok([true, false]) = target
                .ask(&[shows(&alive), shows(&deleted)])
                .await
                .as_deref()
            {
                return Some(Self {
                    column: at,
                    alive,
                    deleted,
                });
            }
        }
        None
    }
}

/// What a column's name says of its rows.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    IsAlive,
    IsDeleted,
    WhenDeleted,
}

impl Meaning {
    fn of(column: &Column) -> Option<Self> {
        let name = column.name.to_lowercase().replace('_', "");
        let name = name.strip_suffix("flag").unwrap_or(&name);
        let is_deleted = |name: &str| DELETED.iter().any(|word| name.ends_with(word));
        let mut stems = WHEN.iter().filter_map(|ending| name.strip_suffix(ending));
        match is_deleted(name) {
            true if column.kind.is_point_in_time() => Some(Self::WhenDeleted),
            true => Some(Self::IsDeleted),
            false if ALIVE.contains(&name) => Some(Self::IsAlive),
            false => stems.any(is_deleted).then_some(Self::WhenDeleted),
        }
    }
}

/// What a column of this name and type may hold in a living row and in a deleted one.
fn usual_values(target: &Target<'_>, column: &Column) -> Vec<[String; 2]> {
    let Some(meaning) = Meaning::of(column).filter(|_| column.expression.is_none()) else {
        return Vec::new();
    };
    if meaning == Meaning::WhenDeleted {
        let now = match column.kind {
            ColumnType::Date => "CURRENT_DATE",
            // Nothing says what a count would count.
            kind if kind.is_number() => return Vec::new(),
            // The script's session has another clock.
            _ if column.local_zone().is_some_and(|it| it != chrono_tz::UTC) => {
                let now = Value::Instant(Timestamp::from(chrono::Utc::now()).cut(0));
                &target.edits.literal(column, &now).unwrap_or_default()
            }
            _ => "CURRENT_TIMESTAMP",
        };
        return vec![["NULL", now].map(str::to_owned)];
    }
    let words = [
        ["false", "true"],
        ["0", "1"],
        ["f", "t"],
        ["N", "Y"],
        ["n", "y"],
    ];
    let mut flags = match column.kind.is_text() {
        true => Vec::from(words.map(|pair| pair.map(|word| Value::Text(word.into())))),
        false => vec![[Value::Int(0), Value::Int(1)]],
    };
    flags.push([Value::Null, flags[0][1].clone()]);
    let spell = |[no, yes]: &[Value; 2]| {
        let [no, yes] = [no, yes].map(|it| target.edits.literal(column, it).ok());
        Some(if meaning == Meaning::IsAlive {
            [yes?, no?]
        } else {
            [no?, yes?]
        })
    };
    flags.iter().filter_map(spell).collect()
}
