//! PostgreSQL's SQL: names, literals and filters.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use bigdecimal::num_bigint::BigUint;

use super::{Postgres, hash};
use crate::connect::sql::{Dialect, Functions, KeyForm, Operand, Scripting, Stored};
use crate::connect::{
    Concatenation, Field, HashFunction, Hashing, Scan, Slice, TableInfo, Written,
};
use crate::model::{Civil, Column, ColumnType, Result, Row, Timestamp, Value, format_time};

/// A member that is JSON's null, in the text of an array or composite, where each level may add quotes.
const JSON_NULL: &str = r#"[(,{](["\\]+\s*)?null(\s*["\\]+)?[,)}]"#;

pub(super) fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// A string literal that means the same whatever `standard_conforming_strings` is.
pub(super) fn text(text: &str) -> String {
    let quoted = text.replace('\'', "''");
    if text.contains(['\\', '\0']) {
        format!("E'{}'", quoted.replace('\\', "\\\\").replace('\0', "\\000"))
    } else {
        format!("'{quoted}'")
    }
}

/// True for the rows of one age. Their `xmin` has 32 bits and wraps around, so the newer ones need both of their ends.
pub(super) fn of_age(written: Written) -> String {
    let (Written::Before(horizon) | Written::Since(horizon)) = written;
    let first = format!("'{horizon}'::xid8");
    let end = "pg_snapshot_xmax(pg_current_snapshot())";
    // The first test is made once. It spares the others, or the whole scan, if no transaction has ended since.
    let is_newer = format!(
        "(SELECT {end} > {first}) AND age(xmin) <= (SELECT age({first}::xid)) AND age(xmin) > (SELECT age({end}::xid))"
    );
    match written {
        Written::Before(_) => format!("NOT ({is_newer})"),
        Written::Since(_) => is_newer,
    }
}

fn is_bits(column: &Column) -> bool {
    column.kind.is_number() && column.is_bit_string
}

/// The column as a value of one of the few types that are decoded and hashed.
pub(super) fn read(column: &Column) -> String {
    let name = column.sql(quote);
    match (column.kind, column.type_name.as_str()) {
        (ColumnType::Integer, _) if is_bits(column) => format!("{name}::int8"),
        (ColumnType::Integer, "oid") => format!("{name}::int8"),
        (ColumnType::Decimal, "money") => format!("{name}::numeric"),
        (ColumnType::Decimal, _) if is_bits(column) => format!(
            "CASE WHEN {name} IS NOT NULL THEN (SELECT coalesce(sum(2::numeric ^ (length({name}) - 1 - rowdrift_bit)), 0) \
             FROM generate_series(0, length({name}) - 1) AS rowdrift_bit WHERE get_bit({name}, rowdrift_bit) = 1) END"
        ),
        (ColumnType::Text { .. } | ColumnType::Other, _) | (ColumnType::Json, "json" | "jsonb") => {
            format!("{name}::text")
        }
        (ColumnType::Json, nested) if nested.ends_with("[]") || column.holds_json() => {
            // JSON can show neither a lower bound nor NULL beside JSON's null, so those values go as text.
            let bound = nested
                .ends_with("[]")
                .then(|| format!("strpos(replace(array_dims({name}), '[1:', ''), '[') > 0"));
            let null = column.holds_json().then(|| match nested {
                "json[]" | "jsonb[]" => format!("'null' = ANY ({name}::text[])"),
                _ => format!("{name}::text COLLATE \"C\" ~ {}", text(JSON_NULL)),
            });
            format!(
                "CASE WHEN {} THEN to_json({name}::text) ELSE to_json({name}) END::text",
                Vec::from_iter(bound.into_iter().chain(null)).join(" OR ")
            )
        }
        (ColumnType::Json, _) => format!("to_json({name})::text"),
        _ => name,
    }
}

fn moment(civil: &Civil, time: &str, last_year: i64) -> Option<String> {
    let (year, era) = if civil.year > 0 {
        (civil.year, "")
    } else {
        (1 - civil.year, " BC")
    };
    let date = civil.date();
    (-4712..=last_year)
        .contains(&civil.year)
        .then(|| format!("'{year:04}{}{time}{era}'", &date[date.len() - 6..]))
}

fn number(column: &Column, digits: &str) -> Option<String> {
    match column.kind {
        ColumnType::Boolean => matches!(digits, "0" | "1").then(|| (digits == "1").to_string()),
        _ if is_bits(column) => {
            let width = column.type_name.strip_prefix("bit(");
            let width = width.and_then(|rest| rest.trim_end_matches(')').parse().ok());
            let bits = digits.parse::<BigUint>().ok()?.to_str_radix(2);
            Some(format!("B'{bits:0>width$}'", width = width.unwrap_or(1)))
        }
        ColumnType::Integer => digits.parse::<i64>().ok().map(|number| number.to_string()),
        ColumnType::Decimal => Some(digits.to_owned()),
        _ => Some(format!("'{digits}'")),
    }
}

/// An array, composite or hstore from its JSON form.
fn from_json(column: &Column, json: &str) -> String {
    match column.type_name.as_str() {
        "json" | "jsonb" => text(json),
        hstore if hstore.ends_with("hstore") => {
            format!(
                "(SELECT coalesce({hstore}(array_agg(key), array_agg(value)), '') FROM json_each_text({}))",
                text(json)
            )
        }
        other => format!(
            "(SELECT v FROM json_to_record({}) AS r(v {other}))",
            text(&format!("{{\"v\": {json}}}"))
        ),
    }
}

impl Dialect for Postgres {
    fn quote(&self, identifier: &str) -> String {
        quote(identifier)
    }

    fn literal(&self, column: &Column, value: &Value) -> Option<String> {
        if let Value::Bytes(bytes) = value
            && column.any_bytes
            && column.kind.is_text()
        {
            let stored = format!(
                "convert_from(decode('{}', 'hex'), 'SQL_ASCII')",
                hex::encode(bytes)
            );
            return (!bytes.contains(&0)).then_some(stored);
        }
        match Stored::new(column, value)? {
            Stored::Null => Some("NULL".to_owned()),
            Stored::Number(digits) => number(column, &digits),
            Stored::NotFinite(_)
                if matches!(column.kind, ColumnType::Boolean | ColumnType::Integer)
                    || is_bits(column) =>
            {
                None
            }
            Stored::NotFinite(word) => Some(text(&word)),
            Stored::Text(content) if content.contains('\0') => None,
            Stored::Text(json) if column.kind == ColumnType::Json => Some(from_json(column, &json)),
            // Left untyped, it would be read as whichever type has the operator, such as `oid` for a `regtype`.
            Stored::Text(content) if column.kind == ColumnType::Other => {
                Some(format!("{}::{}", text(&content), column.type_name))
            }
            Stored::Text(content) => Some(text(&content)),
            Stored::Bytes(bytes) => Some(text(&format!("\\x{}", hex::encode(bytes)))),
            Stored::Date(civil) => moment(&civil, "", 5_874_897),
            Stored::Timestamp(civil) => {
                let offset = column.local_zone().map_or("+00", |_| "");
                moment(&civil, &format!(" {}{offset}", civil.time()), 294_276)
            }
            Stored::Time(nanos) => (0..=86_400_000_000_000)
                .contains(&nanos)
                .then(|| text(&format_time(nanos))),
        }
    }

    fn read(&self, column: &Column) -> String {
        read(column)
    }

    /// Binary cells do not say their type, and a column may have another for a while without the catalog showing it later.
    fn fetch(&self, Field { column, .. }: &Field) -> String {
        let value = read(column);
        match column.kind {
            ColumnType::Text { .. } | ColumnType::Json | ColumnType::Other if column.any_bytes => {
                hash::bytes(column, &value)
            }
            _ if value == column.sql(quote) => format!("{value}::{}", column.type_name),
            _ => value,
        }
    }

    /// `octet_length` reads only the header of a value that is stored out of line.
    fn fetch_abridged(&self, column: &Column) -> Option<String> {
        let (value, mark, longest) = (read(column), Value::stand_in_mark(), Value::LONGEST_WHOLE);
        let is_utf8 = !column.narrow_encoding && !column.any_bytes;
        let stand_in = |bytes: &str| format!("'{mark}' || encode(sha256({bytes}), 'hex')");
        let (value, stand_in) = match column.type_name.as_str() {
            _ if column.expression.is_some() || self.learned.lacks_sha256.load(Relaxed) => {
                return None;
            }
            "bytea" => (
                format!("{value}::bytea"),
                hash::bytes(column, &stand_in(&format!("{value}::bytea"))),
            ),
            "text" | "varchar"
                if is_utf8 && column.width.is_none_or(|it| it as usize > longest / 4) =>
            {
                (value.clone(), stand_in(&hash::bytes(column, &value)))
            }
            _ => return None,
        };
        Some(format!(
            "CASE WHEN octet_length({value}) > {longest} THEN {stand_in} ELSE {value} END"
        ))
    }

    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String {
        let kind = column.local_zone().map_or("timestamptz", |_| "timestamp");
        let (name, cutoff) = (column.sql(quote), Stored::cutoff(column, cutoff));
        format!("({name} >= {kind} '{cutoff}' OR {name} IS NULL)")
    }

    fn functions(&self) -> Functions {
        Functions {
            plain_text: |_, read| Some(format!("({read} COLLATE \"C\")")),
            matches: |text, pattern| format!("{text} ~ '{pattern}'"),
            base64: |bytes| Some(format!("replace(encode({bytes}, 'base64'), chr(10), '')")),
            micros: hash::micros,
            ..Functions::USUAL
        }
    }

    fn hash(&self, fields: &[Field], hashing: &Hashing) -> Option<String> {
        hash::row(fields, hashing)
    }

    /// Only where [`Dialect::sums_by_range`] serves. Grouping would sort the rows through files.
    fn concatenation(&self, scan: &Scan) -> Concatenation {
        let is_filtered = scan.own_filter.is_some() || scan.is_narrowed();
        match scan.table.storage {
            Some(storage) if !storage.partitioned && !is_filtered => Concatenation::Whole,
            _ => Concatenation::Never,
        }
    }

    fn concatenated_hash(&self, fields: &[Field], key: &str, hashing: &Hashing) -> Option<String> {
        hash::concatenated(fields, key, hashing)
    }

    fn fingerprint_query(&self, function: HashFunction) -> Option<String> {
        Some(hash::fingerprint_query(function))
    }

    /// One descent of the index for each bucket costs less than a hash table lookup for each row,
    /// unless each partition must be descended.
    fn sums_by_range(
        &self,
        table: &TableInfo,
        pins: &[String],
        key: &str,
        keys: RangeInclusive<i128>,
        width: i128,
        sums: &str,
    ) -> Option<String> {
        let (low, high) = keys.into_inner();
        let start = format!("rowdrift_bucket * {width}");
        let pins = String::from_iter(pins.iter().map(|pin| format!("{pin} AND ")));
        table.storage.filter(|storage| !storage.partitioned).map(|_| format!(
            "SELECT * FROM generate_series({}::int8, {}) AS rowdrift_bucket, \
             LATERAL (SELECT {sums} FROM {} WHERE {pins}{key} BETWEEN greatest({start}, {low}) AND least({start} + {}, {high}) \
             HAVING count(*) > 0) AS sums",
            low / width, high / width, table.reference, width - 1,
        ))
    }

    fn is_plain_integer(&self, column: &Column) -> bool {
        column.kind == ColumnType::Integer && column.type_name.starts_with("int")
    }

    fn operand(&self, field: &Field, table: &TableInfo) -> Option<Operand> {
        let column = &field.column;
        // Not every type has an equality, but one that is in a B-tree has.
        let mut indexes = table.indexes.iter();
        let has_equality = indexes.any(|index| index.columns.contains(&column.name));
        match KeyForm::of(field) {
            KeyForm::Many => None,
            KeyForm::UuidText => Some(Operand::computed(format!(
                "replace(lower({} COLLATE \"C\"), '-', '')",
                read(column)
            ))),
            // A literal that is no value of these types would be an error.
            KeyForm::Single
                if column.is_bit_string
                    || ["enum", "money", "oid"].contains(&column.type_name.as_str()) =>
            {
                Some(Operand::computed(read(column)))
            }
            KeyForm::Single if column.kind == ColumnType::Other && !has_equality => {
                Some(Operand::computed(read(column)))
            }
            KeyForm::Single => Some(Operand::bare(column.sql(quote))),
        }
    }

    fn lookup_literals(
        &self,
        field: &Field,
        operand: &Operand,
        value: &Value,
    ) -> Option<Vec<String>> {
        let literal = match KeyForm::of(field) {
            _ if KeyForm::is_impossible_time(field, value) => return None,
            KeyForm::UuidText => {
                let digits = value.to_string().to_ascii_lowercase().replace('-', "");
                self.literal(&field.column, &Value::Text(digits.into()))
            }
            _ if is_bits(&field.column) => {
                matches!(value, Value::Int(_) | Value::Decimal(_)).then(|| value.to_string())
            }
            _ if field.column.kind == ColumnType::Other && !operand.indexable => {
                Some(text(&value.to_string()))
            }
            _ => self.literal(&field.column, value),
        };
        let is_refused = field.column.narrow_encoding
            && literal.as_ref().is_some_and(|literal| !literal.is_ascii());
        (!is_refused).then(|| Vec::from_iter(literal))
    }

    fn holds(&self, column: &Column, value: &Value) -> Option<String> {
        let (name, read) = (column.sql(quote), read(column));
        Some(match column.kind {
            // The type `json` takes this escape, and fails when it is compared.
            ColumnType::Json if value.to_string().contains("\\u0000") => return None,
            ColumnType::Json => format!("{read}::jsonb = {}", text(&value.to_string())),
            ColumnType::Other => format!("{read} = {}", text(&value.to_string())),
            ColumnType::Text { .. } => {
                format!("{read} COLLATE \"C\" = {}", self.literal(column, value)?)
            }
            ColumnType::Integer | ColumnType::Decimal if read != name => {
                format!("{read} = {value}")
            }
            _ => format!("{name} = {}", self.literal(column, value)?),
        })
    }

    fn narrows(&self, column: &Column, value: &Value) -> Option<String> {
        let literal = self
            .literal(column, value)
            .filter(|_| column.kind.is_text())?;
        Some(format!("{} = {literal}", column.sql(quote)))
    }

    fn operand_of(&self, column: &Column, sql: &str) -> String {
        match column.type_name.as_str() {
            "money" => format!("({sql})::money"),
            _ => sql.to_owned(),
        }
    }

    fn identity(&self, field: &Field) -> Option<String> {
        let is_text = matches!(
            field.column.kind,
            ColumnType::Text { .. } | ColumnType::Json | ColumnType::Other
        );
        if field.spelling.alike && !is_text {
            return Some(read(&field.column));
        }
        Some(format!("({}) COLLATE \"C\"", hash::spell(field)?))
    }

    fn joins_by_hash(&self) -> bool {
        true
    }

    fn same(&self, _field: &Field, a: &str, b: &str) -> String {
        format!("{a} IS NOT DISTINCT FROM {b}")
    }

    fn slice_conditions(&self, _table: &TableInfo, slice: &Slice) -> Result<Vec<String>> {
        let page_after = |bound: &Option<Row>| Some(format!("'({},0)'", Slice::page(bound)? + 1));
        let after = page_after(&slice.after).map(|start| format!("ctid >= {start}"));
        let up_to = page_after(&slice.up_to).map(|end| format!("ctid < {end}"));
        let age = slice.written.map(of_age);
        Ok([after, up_to, age].into_iter().flatten().collect())
    }

    fn one_row_where(&self, table: &TableInfo, condition: &str) -> Option<String> {
        let any = format!(
            "SELECT tableoid, ctid FROM {} WHERE {condition} LIMIT 1",
            table.reference
        );
        (!table.is_derived).then(|| format!("{condition} AND (tableoid, ctid) = ({any})"))
    }

    fn scripting(&self) -> Option<Scripting> {
        Some(super::repair::SCRIPTING)
    }
}
