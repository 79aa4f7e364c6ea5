//! A key as one cell. Two such cells are identical exactly when the keys are.

use arrow::array::{ArrayRef, BinaryViewBuilder};

use super::cells::{Cell, RawCells};
use super::codec::{Codec, Content, Encoded, Form};
use crate::model::{Error, Result, Row};

/// Follows a zero byte inside a part, where two zero bytes end the part. That keeps the order.
const ESCAPE: u8 = 0xff;

/// The key columns of one side. A key of one column is that column's cell.
pub(crate) struct KeyCodec<'a>(pub &'a [Codec]);

impl KeyCodec<'_> {
    pub(crate) fn is_varying(&self) -> bool {
        self.0.len() > 1 || self.0[0].is_varying()
    }

    pub(crate) fn encode(&self, arrays: &[ArrayRef]) -> Result<Encoded> {
        if let [only] = self.0 {
            return only.encode(&arrays[0]);
        }
        let parts = (self.0.iter().zip(arrays)).map(|(codec, array)| codec.encode(array));
        let parts: Vec<Encoded> = parts.collect::<Result<_>>()?;
        let rows = arrays[0].len();
        let (mut keys, mut key) = (BinaryViewBuilder::with_capacity(rows), Vec::new());
        for row in 0..rows {
            key.clear();
            for part in &parts {
                let present = part.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                key.push(u8::from(present));
                match &part.content {
                    _ if !present => {}
                    Content::Words(words) => key.extend(words[row].to_be_bytes()),
                    Content::Bytes(all) => write_bytes(all.value(row), &mut key),
                }
            }
            keys.try_append_value(&key)
                .map_err(|_| Error::invalid("a key is longer than 4 GB"))?;
        }
        Ok(Encoded {
            content: Content::Bytes(keys.finish()),
            nulls: None,
        })
    }

    /// The `most` lowest of these keys, in order, each with its place among them.
    pub(crate) fn lowest(&self, keys: &RawCells, most: usize) -> Result<Vec<(Row, usize)>> {
        let mut places = Vec::from_iter(0..keys.len());
        if places.len() > most && self.0.iter().all(|codec| codec.form != Form::Values) {
            if keys.varying || !keys.nulls.is_empty() {
                places.select_nth_unstable_by_key(most, |at| keys.get(*at));
            } else {
                places.select_nth_unstable_by_key(most, |at| keys.words[*at]);
            }
            places.truncate(most);
        }
        let rows = self.decode(keys.pick(places.iter().copied()))?;
        let mut lowest = Vec::from_iter(rows.into_iter().zip(places));
        if lowest.len() > most {
            lowest.select_nth_unstable(most);
            lowest.truncate(most);
        }
        lowest.sort_unstable();
        Ok(lowest)
    }

    pub(crate) fn decode(&self, keys: RawCells) -> Result<Vec<Row>> {
        let mut rows = Vec::from_iter((0..keys.len()).map(|_| Row::with_capacity(self.0.len())));
        let parts = match self.0 {
            [_] => vec![keys],
            _ => self.split(&keys),
        };
        for (codec, part) in self.0.iter().zip(&parts) {
            for (row, value) in rows.iter_mut().zip(codec.values(part)?) {
                row.push(value);
            }
        }
        Ok(rows)
    }

    fn split(&self, keys: &RawCells) -> Vec<RawCells> {
        let mut parts =
            Vec::from_iter(self.0.iter().map(|codec| RawCells::new(codec.is_varying())));
        let mut bytes = Vec::new();
        for at in 0..keys.len() {
            let mut key = keys.bytes(at).iter().copied();
            for part in &mut parts {
                let (present, mut word) = (key.next() == Some(1), 0);
                bytes.clear();
                if present && part.varying {
                    while let Some(byte) = key.next()
                        && (byte != 0 || key.next() == Some(ESCAPE))
                    {
                        bytes.push(byte);
                    }
                } else if present {
                    word = (key.by_ref().take(8)).fold(0, |word, byte| word << 8 | u64::from(byte));
                }
                part.push(Cell {
                    present,
                    word,
                    bytes: &bytes,
                });
            }
        }
        parts
    }
}

fn write_bytes(bytes: &[u8], key: &mut Vec<u8>) {
    if bytes.contains(&0) {
        for byte in bytes {
            key.push(*byte);
            key.extend((*byte == 0).then_some(ESCAPE));
        }
    } else {
        key.extend_from_slice(bytes);
    }
    key.extend([0, 0]);
}
