//! The keys in the messages of `pgoutput`, version 1.

use std::collections::HashMap;

use bytes::Buf;
use chrono_tz::Tz;

use crate::connect::sql::unreadable;
use crate::connect::{Field, Followed};
use crate::model::{Column, ColumnType, Result, Timestamp, Value, parse_time};

/// Reads the messages of one drain, in which a relation is described before its first row.
pub(super) struct Decoder<'a>(HashMap<u32, Vec<Listener<'a>>>);

/// A followed table that a relation's rows belong to.
struct Listener<'a> {
    id: u64,
    key: &'a [Field],
    /// Of the key's columns in the relation's rows.
    places: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
enum Cell<'a> {
    Null,
    /// A large value that an update has left as it was.
    Unchanged,
    Text(&'a [u8]),
}

impl<'a> Decoder<'a> {
    pub(super) fn new(
        tables: impl Iterator<Item = (u64, &'a [Field], impl Iterator<Item = u32>)>,
    ) -> Self {
        let mut listeners = HashMap::<_, Vec<Listener<'_>>>::new();
        for (id, key, relations) in tables {
            for relation in relations {
                let listeners = listeners.entry(relation).or_default();
                if listeners.last().is_none_or(|it| it.id != id) {
                    let places = vec![None; key.len()];
                    listeners.push(Listener { id, key, places });
                }
            }
        }
        Self(listeners)
    }

    /// Returns the number of a transaction that the message begins.
    pub(super) fn read(&mut self, message: &[u8], followed: &mut Followed) -> Result<Option<u32>> {
        let read = match message {
            [b'B', rest @ ..] => {
                (rest.get(16..)).and_then(|mut it| it.try_get_u32().ok().map(Some))
            }
            [b'R', rest @ ..] => self.relation(rest).map(|()| None),
            [b'T', rest @ ..] => self.truncate(rest, followed).map(|()| None),
            [kind @ (b'I' | b'U' | b'D'), rest @ ..] => {
                self.row(*kind, rest, followed).map(|()| None)
            }
            [b'C' | b'O' | b'Y', ..] => Some(None),
            _ => None,
        };
        read.ok_or_else(|| unreadable("a message of the log"))
    }

    fn relation(&mut self, mut rest: &[u8]) -> Option<()> {
        let Some(listeners) = self.0.get_mut(&rest.try_get_u32().ok()?) else {
            return Some(());
        };
        let (_schema, _table, _identity) =
            (name(&mut rest)?, name(&mut rest)?, rest.split_off_first()?);
        let mut columns = Vec::new();
        for _ in 0..rest.try_get_u16().ok()? {
            let _flags = rest.split_off_first()?;
            columns.push(name(&mut rest)?);
            let _type = rest.split_off(..8)?;
        }
        for Listener { key, places, .. } in listeners {
            let place = |it: &Field| {
                columns
                    .iter()
                    .position(|name| *name == it.column.name.as_bytes())
            };
            *places = key.iter().map(place).collect();
        }
        Some(())
    }

    fn truncate(&self, rest: &[u8], followed: &mut Followed) -> Option<()> {
        let relations = rest.get(5..)?.as_chunks().0.iter();
        for listener in relations
            .flat_map(|it| self.0.get(&u32::from_be_bytes(*it)))
            .flatten()
        {
            followed.get_mut(&listener.id)?.alter();
        }
        Some(())
    }

    /// An update has the old row too, if its identity has changed or is large.
    fn row(&self, kind: u8, mut rest: &[u8], followed: &mut Followed) -> Option<()> {
        let Some(listeners) = self.0.get(&rest.try_get_u32().ok()?) else {
            return Some(());
        };
        let first = cells(&mut rest)?;
        let second = if rest.is_empty() {
            None
        } else {
            Some(cells(&mut rest)?)
        };
        for Listener { id, key, places } in listeners {
            let changes = followed.get_mut(id)?;
            changes.added_rows += i64::from(kind == b'I') - i64::from(kind == b'D');
            for row in [&first].into_iter().chain(&second) {
                changes.add_stored(key, |part| {
                    let at = places[part]?;
                    match (row.get(at)?, first.get(at)?) {
                        (Cell::Null, _) => Some(Value::Null),
                        (Cell::Text(text), _) | (Cell::Unchanged, Cell::Text(text)) => {
                            value(&key[part].column, text)
                        }
                        (Cell::Unchanged, _) => None,
                    }
                });
            }
        }
        Some(())
    }
}

fn name<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let name = rest.split_off(..rest.iter().position(|byte| *byte == 0)?);
    rest.split_off_first().and(name)
}

fn cells<'a>(rest: &mut &'a [u8]) -> Option<Vec<Cell<'a>>> {
    let _old_or_new = rest.split_off_first()?;
    let count = rest.try_get_u16().ok()?;
    let cell = |_| match rest.split_off_first()? {
        b'n' => Some(Cell::Null),
        b'u' => Some(Cell::Unchanged),
        b't' => {
            let length = rest.try_get_u32().ok()? as usize;
            rest.split_off(..length).map(Cell::Text)
        }
        _ => None,
    };
    (0..count).map(cell).collect()
}

/// Whether [`value`] gives what a query would.
pub(super) fn is_readable(column: &Column) -> bool {
    !matches!(
        column.kind,
        ColumnType::Json | ColumnType::Other | ColumnType::Untyped
    ) && !column.is_bit_string
        && column.type_name != "money"
}

fn value(column: &Column, bytes: &[u8]) -> Option<Value> {
    let text = || str::from_utf8(bytes).ok();
    Some(match column.kind {
        ColumnType::Boolean => Value::Int((bytes == b"t").into()),
        ColumnType::Integer | ColumnType::Decimal => Value::number(text()?)?,
        ColumnType::Float32 => Value::float32(text()?.parse().ok()?),
        ColumnType::Float64 => Value::float64(text()?.parse().ok()?),
        ColumnType::Text { padded: true } => Value::Text(text()?.trim_end_matches(' ').into()),
        ColumnType::Text { padded: false } => Value::text(bytes),
        ColumnType::Binary => Value::Bytes(hex::decode(bytes.strip_prefix(b"\\x")?).ok()?),
        ColumnType::Uuid => Value::uuid(text()?)?,
        ColumnType::Date => Value::Date(Timestamp::parse(text()?, Tz::UTC)?),
        ColumnType::Timestamp { .. } => Value::local_time(
            Timestamp::parse(text()?, Tz::UTC)?,
            column.local_zone().unwrap_or(Tz::UTC),
        ),
        ColumnType::Time { .. } => Value::Time(parse_time(text()?)?),
        ColumnType::Json | ColumnType::Other | ColumnType::Untyped => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connect::Changes;
    use crate::model::Key;
    use crate::properties::{check, damaged};

    const RELATION: &[u8] = b"R\0\0\0\x07public\0t\0d\0\x02\0v\0\0\0\0\x19\xff\xff\xff\xff\x01id\0\0\0\0\x19\xff\xff\xff\xff";
    const NEW_KEY: &[u8] = b"U\0\0\0\x07K\0\x02nt\0\0\0\x01aN\0\x02ut\0\0\0\x01b";
    const LARGE_KEY: &[u8] = b"U\0\0\0\x07K\0\x02nt\0\0\0\x01cN\0\x02nu";

    fn read(messages: &[&[u8]]) -> Result<Changes> {
        let key = [Field::plain(Column::new("id", ColumnType::TEXT, "text"))];
        let mut decoder = Decoder::new([(0, &key[..], [7].into_iter())].into_iter());
        let mut followed = Followed::from([(0, Changes::up_to(9))]);
        for message in messages {
            decoder.read(message, &mut followed)?;
        }
        Ok(followed.remove(&0).unwrap())
    }

    #[test]
    fn an_update_gives_its_old_and_its_new_key_or_a_doubt() {
        let mut keys = Vec::from_iter(read(&[RELATION, NEW_KEY, LARGE_KEY]).unwrap().keys.take());
        keys.sort();
        assert_eq!(
            keys,
            ["a", "b", "c"].map(|it| Key(vec![Value::Text(it.into())]))
        );
        assert!(
            read(&[RELATION, b"U\0\0\0\x07N\0\x02nu"])
                .unwrap()
                .doubt
                .is_some()
        );
        assert!(read(&[NEW_KEY]).unwrap().doubt.is_some());
    }

    #[test]
    fn a_damaged_change_of_the_table_is_never_passed_over() {
        check(damaged(&[NEW_KEY.to_vec()]), |message| {
            if let Ok(changes) = read(&[RELATION, &message])
                && message.starts_with(&NEW_KEY[..5])
            {
                assert!(changes.doubt.is_some() || !changes.keys.is_empty());
            }
        });
    }
}
