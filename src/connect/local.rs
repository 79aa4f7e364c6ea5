//! Portable checksums worked out in this process, for engines that have no hash function.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hashbrown::HashMap;
use md5::Md5;
use sha2::{Digest, Sha256};

use super::checksum::{KNOWN_TEXT, LONGEST_SPELT_OUT};
use super::{
    Bucket, Connector, Context, Field, Form, Grouping, HashFunction, Hashing, KeyHashes, RowSink,
    Scan, Selection, Spelling,
};
use crate::model::{ColumnType, Key, Result, Row, Value};

/// What a server must answer for [`KNOWN_TEXT`].
pub(super) fn fingerprint(function: HashFunction) -> Option<String> {
    (function != HashFunction::Native).then(|| digest(function, KNOWN_TEXT).to_string())
}

fn digest(function: HashFunction, text: &str) -> u64 {
    let first_60_bits = |digest: &[u8]| {
        digest[..8]
            .iter()
            .fold(0, |bits, byte| bits << 8 | u64::from(*byte))
            >> 4
    };
    match function {
        HashFunction::Md5 => first_60_bits(&Md5::digest(text)),
        HashFunction::Sha256 | HashFunction::Native => first_60_bits(&Sha256::digest(text)),
    }
}

/// Leaves out the same parts as a server's does.
pub(super) fn key_hash(hashing: &Hashing, key: &[Field], row: &[Value]) -> u64 {
    let mut parts = key
        .iter()
        .zip(row)
        .filter(|(field, _)| field.has_one_spelling())
        .peekable();
    if parts.peek().is_none() {
        0
    } else {
        hash(hashing, parts)
    }
}

fn hash<'a>(hashing: &Hashing, cells: impl Iterator<Item = (&'a Field, &'a Value)>) -> u64 {
    let mut text = hashing.salt.to_string();
    for (field, value) in cells {
        let _ = match spell(value, &field.spelling) {
            _ if value.is_null() => write!(text, ","),
            // No server spells anything with a question mark in front.
            None => write!(text, ",?{}", Key(vec![value.clone()]).encode()),
            Some(spelt) if !field.spelling.framed => write!(text, ",{spelt}"),
            Some(spelt) => match spelt.chars().count() {
                length @ ..=LONGEST_SPELT_OUT => write!(text, ",{length}:{spelt}"),
                _ => write!(text, ",#{}", hex::encode(Sha256::digest(spelt))),
            },
        };
    }
    digest(hashing.function, &text)
}

/// `None` for a value that is not of the column's type.
fn spell(value: &Value, spelling: &Spelling) -> Option<String> {
    let digits = spelling.digits.unwrap_or(9).min(9);
    match (value, spelling.kind) {
        _ if let Form::Count(unit) = spelling.form => {
            let nanos = value.nanos()?;
            (spelling.digits.is_some() || nanos % unit.nanos() == 0)
                .then(|| unit.count(nanos).to_string())
        }
        (Value::Bytes(bytes), _) if spelling.form == Form::Base64 => Some(STANDARD.encode(bytes)),
        (Value::Float64(_), ColumnType::Decimal | ColumnType::Integer) => {
            Some(value.shortest_decimal()?.to_string())
        }
        (Value::Float32(number), ColumnType::Float64) => {
            Some(Value::float64(f64::from(*number)).to_string())
        }
        // A server would spell a 32-bit float alike, which a longer decimal need not equal.
        (Value::Decimal(_), ColumnType::Float32 | ColumnType::Float64) => None,
        (Value::Int(_) | Value::Decimal(_) | Value::Float32(_) | Value::Float64(_), kind)
            if kind.is_number() =>
        {
            Some(value.to_string())
        }
        (Value::Text(_), ColumnType::Text { .. } | ColumnType::Other)
        | (Value::Json(_), ColumnType::Json)
        | (Value::Uuid(_), ColumnType::Uuid)
        | (Value::Date(_), ColumnType::Date) => Some(value.to_string()),
        (Value::Bytes(bytes), ColumnType::Binary) => Some(hex::encode(bytes)),
        (Value::Time(nanos), ColumnType::Time { .. }) => {
            Some(Value::Time(nanos - nanos % 10_i64.pow(9 - u32::from(digits))).to_string())
        }
        (Value::Instant(instant), ColumnType::Timestamp { .. }) => {
            let civil = instant.cut(digits).shown_in(spelling.zone).civil()?;
            Some(civil.date_time())
        }
        _ => None,
    }
}

/// Whether the row's key falls into one of the buckets.
pub(super) fn is_among(hashes: &KeyHashes, key: &[Field], row: &[Value]) -> bool {
    hashes
        .buckets
        .binary_search(&(key_hash(&hashes.hashing, key, row) & hashes.mask))
        .is_ok()
}

/// [`Connector::checksums`] for a connector that can only send its rows.
pub(super) async fn checksums(
    connector: &dyn Connector,
    context: &Context,
    scan: &Scan,
    selection: &Selection<'_>,
    hashing: &Hashing,
    grouping: Grouping,
) -> Result<Vec<Bucket>> {
    let scan = &scan.unabridged();
    let mut checksums = Checksums::new(scan, hashing, grouping);
    let add = |row: Row| {
        checksums.add(&row);
        Ok(())
    };
    let send = |sink| connector.rows(context, scan, selection, sink);
    RowSink::receive(scan, send, add).await?;
    Ok(checksums.into_buckets())
}

/// Adds up rows as a grouped checksum query would.
pub(super) struct Checksums<'a> {
    scan: &'a Scan,
    hashing: &'a Hashing,
    grouping: Grouping,
    buckets: HashMap<i128, Bucket>,
}

impl<'a> Checksums<'a> {
    pub(super) fn new(scan: &'a Scan, hashing: &'a Hashing, grouping: Grouping) -> Self {
        Self {
            scan,
            hashing,
            grouping,
            buckets: HashMap::new(),
        }
    }

    pub(super) fn add(&mut self, row: &[Value]) {
        let id = match (self.grouping, &row[self.scan.pinned.len()]) {
            (Grouping::Quotient { most, .. }, _) if self.buckets.len() >= most => return,
            (Grouping::Quotient { width, .. }, Value::Int(key)) => i128::from(*key) / width,
            (Grouping::Quotient { .. } | Grouping::Concatenated { .. }, _) => 0,
            (Grouping::KeyHash { mask }, _) => {
                (key_hash(self.hashing, self.scan.key(), row) & mask).into()
            }
        };
        let bucket = self.buckets.entry(id).or_insert(Bucket {
            id,
            ..Bucket::default()
        });
        bucket.rows += 1;
        bucket.checksum += i128::from(hash(self.hashing, self.scan.compared().iter().zip(row)));
    }

    pub(super) fn into_buckets(self) -> Vec<Bucket> {
        self.buckets.into_values().collect()
    }
}
