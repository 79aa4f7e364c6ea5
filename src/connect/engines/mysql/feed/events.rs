//! What each event of a binlog means for the followed tables. One that is not understood puts them all in doubt.

use std::collections::HashMap;

use mysql_common::binlog::EventStreamReader;
use mysql_common::binlog::consts::BinlogVersion;
use mysql_common::binlog::events::{Event, EventData, RowsEventData};

use super::logged::{Parent, Table};
use super::rows::{Image, Shape};
use super::statement::Statement;
use crate::connect::sql::unreadable;
use crate::connect::{Changes, Followed};
use crate::model::{Result, Value};

const FORMAT_DESCRIPTION: u8 = 15;
const HEARTBEATS: [u8; 2] = [27, 41];
/// The bookkeeping of MySQL, and from 160 on of MariaDB.
const HARMLESS: [u8; 20] = [
    3, 5, 13, 14, 15, 16, 19, 28, 29, 33, 34, 35, 36, 37, 42, 160, 161, 162, 163, 164,
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Position {
    file: u64,
    pub offset: u64,
}

impl Position {
    pub(super) fn new(file: &str, offset: u64) -> Result<Self> {
        let number = file.rsplit('.').next().and_then(|it| it.parse().ok());
        let file = number.ok_or_else(|| unreadable("the name of a binlog"))?;
        Ok(Self { file, offset })
    }
}

/// Who cares about each table: those that are it, and those that it is a parent of. Case may be ignored in a name.
type Listeners<'a> = HashMap<[String; 2], Vec<(u64, &'a Table, Option<&'a Parent>)>>;

pub(super) fn listeners(tables: &HashMap<u64, Table>) -> Listeners<'_> {
    let mut listeners = Listeners::new();
    for (id, table) in tables {
        for parent in table.parents.iter().map(Some).chain([None]) {
            let place = parent.map_or(&table.place, |it| &it.place);
            let place = place.each_ref().map(|it| it.to_lowercase());
            listeners
                .entry(place)
                .or_default()
                .push((*id, table, parent));
        }
    }
    listeners
}

pub(super) struct Decoder {
    reader: EventStreamReader,
    knows_format: bool,
    pub position: Position,
}

impl Decoder {
    pub(super) fn new(position: Position) -> Self {
        Self {
            reader: EventStreamReader::new(BinlogVersion::Version4),
            knows_format: false,
            position,
        }
    }

    pub(super) fn read(
        &mut self,
        bytes: &[u8],
        listeners: &Listeners<'_>,
        followed: &mut Followed,
    ) -> Result<()> {
        let malformed = || unreadable("an event of the binlog");
        let length = bytes.get(9..).and_then(|it| it.first_chunk());
        if length.is_none_or(|it| u32::from_le_bytes(*it) as usize != bytes.len()) {
            return Err(malformed());
        }
        self.knows_format |= bytes[4] == FORMAT_DESCRIPTION;
        if !self.knows_format || HEARTBEATS.contains(&bytes[4]) {
            return Ok(());
        }
        let event = self
            .reader
            .read(bytes)
            .ok()
            .flatten()
            .ok_or_else(malformed)?;
        self.position.offset = (self.position.offset).max(event.header().log_pos().into());
        self.take(&event, listeners, followed).ok_or_else(malformed)
    }

    fn take(
        &mut self,
        event: &Event,
        listeners: &Listeners<'_>,
        followed: &mut Followed,
    ) -> Option<()> {
        if HARMLESS.contains(&event.header().event_type_raw()) {
            return Some(());
        }
        match event.read_data().ok()? {
            Some(EventData::RotateEvent(next)) => {
                self.position = Position::new(&next.name(), next.position()).ok()?;
            }
            Some(EventData::TransactionPayloadEvent(payload)) => {
                let mut inner = payload.decompressed().ok()?;
                while let Some(event) = self.reader.read_decompressed(&mut inner).ok()? {
                    self.take(&event, listeners, followed)?;
                }
            }
            Some(EventData::RowsEvent(rows)) => {
                let map = self.reader.get_tme(rows.table_id())?;
                let place = [map.database_name(), map.table_name()].map(|it| it.to_lowercase());
                for (id, table, parent) in listeners.get(&place).into_iter().flatten() {
                    let changes = followed.get_mut(id)?;
                    let is_whole = !matches!(rows, RowsEventData::PartialUpdateRowsEvent(_));
                    let shape = Shape::of(map).filter(|_| is_whole && changes.doubt.is_none());
                    let read = shape.and_then(|shape| {
                        shape.each_row(&rows, |before, after| match parent {
                            Some(parent) => note_cascade(parent, before, after, changes),
                            None => note_row(table, &shape, before, after, changes),
                        })
                    });
                    if read.is_none() {
                        changes.doubt("the binlog has rows that cannot be read");
                    }
                }
            }
            Some(EventData::QueryEvent(query)) => {
                match Statement::new(&query.schema(), &query.query()) {
                    Statement::Bookkeeping => {}
                    Statement::Definition(definition) => {
                        let named = listeners
                            .iter()
                            .filter(|(place, _)| definition.may_alter(place));
                        for (id, ..) in named.flat_map(|(_, listeners)| listeners) {
                            followed.get_mut(id)?.alter();
                        }
                    }
                    Statement::Other => {
                        doubt_all(followed, "the binlog has a statement in place of its rows")
                    }
                }
            }
            _ => doubt_all(followed, "the binlog has an event that is not understood"),
        }
        Some(())
    }
}

fn doubt_all(followed: &mut Followed, why: &str) {
    followed.values_mut().for_each(|it| it.doubt(why));
}

/// The image after an update may leave out the columns that kept their value.
fn note_row(
    table: &Table,
    shape: &Shape<'_>,
    before: Option<&Image<'_>>,
    after: Option<&Image<'_>>,
    changes: &mut Changes,
) {
    changes.added_rows += i64::from(before.is_none()) - i64::from(after.is_none());
    for image in before.into_iter().chain(after) {
        changes.add_stored(&table.key, |part| {
            let place = &table.key_places[part];
            match image.get(place.at)?.or_else(|| *before?.get(place.at)?)? {
                Some(cell) => shape.value(&table.key[part].column, place, cell),
                None => Some(Value::Null),
            }
        });
    }
}

fn note_cascade(
    parent: &Parent,
    before: Option<&Image<'_>>,
    after: Option<&Image<'_>>,
    changes: &mut Changes,
) {
    let cascades = match (before, after) {
        (None, _) => false,
        (Some(_), None) => parent.cascades_deletes,
        (Some(before), Some(after)) => parent.cascading.iter().any(|at| {
            at.is_none_or(|at| after.get(at) != Some(&None) && after.get(at) != before.get(at))
        }),
    };
    if cascades {
        let name = &parent.place[1];
        changes.doubt(format!(
            "a change of {name} may have cascaded, which no binlog shows"
        ));
    }
}
