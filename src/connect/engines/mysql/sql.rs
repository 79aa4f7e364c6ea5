//! MySQL's SQL: names, literals and filters.

use sha2::{Digest, Sha256};

use super::{MySql, catalog, charset, hash};
use crate::connect::sql::{
    Clauses, Dialect, Functions, KeyForm, Operand, Scripting, Stored, TextRow, unreadable,
};
use crate::connect::{Concatenation, Field, HashFunction, Hashing, Scan, Slice, TableInfo};
use crate::model::{Column, ColumnType, Result, Timestamp, Value, format_time};

pub(super) fn quote(identifier: &str) -> String {
    format!("`{}`", identifier.replace('`', "``"))
}

/// A string literal that means the same in every `sql_mode`.
pub(super) fn text(text: &str) -> String {
    if text.is_empty() || text.contains(|c: char| c == '\\' || c.is_control()) {
        format!("_utf8mb4 x'{}'", hex::encode(text))
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}

fn binary(bytes: &[u8]) -> String {
    format!("x'{}'", hex::encode(bytes))
}

/// Tests a long value, since a statement must fit in a packet. No index holds a value of this length.
fn by_digest(stored: &str, bytes: &[u8]) -> Option<String> {
    let digest = || hex::encode(Sha256::digest(bytes));
    (bytes.len() > 4096).then(|| format!("SHA2({stored}, 256) = '{}'", digest()))
}

/// A type that the server sends as bytes, such as a geometry.
pub(super) fn is_opaque(column: &Column) -> bool {
    column.kind == ColumnType::Other && !column.type_name.starts_with("inet")
}

pub(super) fn read(column: &Column) -> String {
    let name = column.sql(quote);
    match column.type_name.as_str() {
        "bit" if column.kind.is_text() => {
            format!("LPAD(BIN({name} + 0), {}, '0')", column.width.unwrap_or(64))
        }
        "bit" | "year" => format!("({name} + 0)"),
        // A FLOAT prints only six digits, and a DOUBLE(m,d) only d decimals.
        "float" | "double" => format!("({name} + 0e0)"),
        _ => charset::read(column, &name),
    }
}

fn is_compared_as_stored(field: &Field) -> bool {
    field.spelling.alike && !field.spelling.framed
}

fn is_case_blind(column: &Column) -> bool {
    column
        .collation
        .as_ref()
        .is_some_and(|collation| collation.ends_with("_ci"))
}

impl MySql {
    /// A literal that the column can be compared with. The server refuses to compare a column
    /// with characters that its character set lacks.
    fn comparable(&self, column: &Column, value: &Value) -> Option<String> {
        let literal = self.literal(column, value)?;
        let may_be_lacking = !literal.is_ascii() || literal.starts_with('_');
        Some(match charset::of(column).zip(column.collation.as_ref()) {
            Some((set, collation)) if set != "utf8mb4" && may_be_lacking => {
                format!("CONVERT({literal} USING {set}) COLLATE {collation}")
            }
            _ => literal,
        })
    }

    /// True for the rows after a bound, or up to and including it. The server makes no range of
    /// `(a, b) > (1, 2)`, so it is spelt out.
    fn beyond(
        &self,
        order: &[&Column],
        bound: &[Value],
        before: &str,
        last: &str,
    ) -> Option<String> {
        let name = quote(&order.first()?.name);
        let literal = self.comparable(order[0], bound.first()?)?;
        Some(match order.len() {
            1 => format!("{name} {last} {literal}"),
            _ => format!(
                "({name} {before} {literal} OR {name} = {literal} AND {})",
                self.beyond(&order[1..], &bound[1..], before, last)?
            ),
        })
    }
}

impl Dialect for MySql {
    fn quote(&self, identifier: &str) -> String {
        quote(identifier)
    }

    fn literal(&self, column: &Column, value: &Value) -> Option<String> {
        if let (Value::Text(zero_date), true) = (value, column.kind.is_point_in_time()) {
            return Some(text(zero_date));
        }
        if let Some(bytes) = charset::unconverted(column, value) {
            return Some(binary(bytes));
        }
        match Stored::new(column, value)? {
            Stored::Null => Some("NULL".to_owned()),
            Stored::Number(digits) => Some(digits),
            Stored::NotFinite(_) => None,
            Stored::Text(bits) if column.type_name == "bit" => {
                Some(u64::from_str_radix(&bits, 2).ok()?.to_string())
            }
            Stored::Text(hex) if is_opaque(column) => {
                Some(binary(&hex::decode(hex.strip_prefix("0x")?).ok()?))
            }
            Stored::Text(content) => Some(text(&content)),
            Stored::Bytes(bytes) => Some(binary(&bytes)),
            Stored::Date(civil) | Stored::Timestamp(civil) if !(0..=9999).contains(&civil.year) => {
                None
            }
            Stored::Date(civil) => Some(text(&civil.date())),
            Stored::Timestamp(civil) => Some(text(&civil.date_time())),
            Stored::Time(nanos) => Some(text(&format_time(nanos))),
        }
    }

    fn read(&self, column: &Column) -> String {
        read(column)
    }

    /// A server without the function gives NULL for it, and so sends the value.
    fn fetch_abridged(&self, column: &Column) -> Option<String> {
        let is_utf8 =
            charset::of(column).is_some_and(|it| matches!(it, "utf8" | "utf8mb3" | "utf8mb4"));
        let can_be_large =
            column.type_name.ends_with("blob") || column.type_name.ends_with("text") && is_utf8;
        let (value, mark, longest) = (read(column), Value::stand_in_mark(), Value::LONGEST_WHOLE);
        (can_be_large && column.expression.is_none()).then(|| {
            format!("COALESCE(IF(LENGTH({value}) > {longest}, CAST(CONCAT('{mark}', SHA2({value}, 256)) AS BINARY), NULL), {value})")
        })
    }

    fn updated_since(&self, column: &Column, cutoff: Timestamp) -> String {
        let (name, cutoff) = (column.sql(quote), Stored::cutoff(column, cutoff));
        format!("({name} >= TIMESTAMP '{cutoff}' OR {name} <=> NULL)")
    }

    fn hash(&self, fields: &[Field], hashing: &Hashing) -> Option<String> {
        hash::row(fields, hashing)
    }

    /// The server sorts the rows to concatenate them, and large values do not fit its sort buffer.
    fn concatenation(&self, scan: &Scan) -> Concatenation {
        let is_large = |Field { column, .. }: &Field| {
            matches!(column.kind, ColumnType::Json | ColumnType::Other)
                || column.type_name.ends_with("text")
                || column.type_name.ends_with("blob")
        };
        if scan.compared().iter().any(is_large) {
            Concatenation::Never
        } else {
            Concatenation::Truncating
        }
    }

    fn concatenated_hash(&self, fields: &[Field], key: &str, hashing: &Hashing) -> Option<String> {
        hash::concatenated(fields, key, hashing)
    }

    fn fingerprint_query(&self, function: HashFunction) -> Option<String> {
        hash::fingerprint_query(function)
    }

    fn quotient(&self, dividend: &str, divisor: i128) -> String {
        format!("{dividend} DIV {divisor}")
    }

    fn clauses(&self) -> Clauses {
        Clauses {
            group_by_first: |_| "GROUP BY 1 ORDER BY NULL".to_owned(),
            ..Clauses::USUAL
        }
    }

    fn functions(&self) -> Functions {
        Functions {
            plain_text: charset::unicode,
            joinable: |text| format!("UNHEX(SHA2({text}, 256))"),
            length: "CHAR_LENGTH",
            rtrim: |text, mark| format!("TRIM(TRAILING '{mark}' FROM {text})"),
            matches: |text, pattern| format!("{text} REGEXP '{pattern}'"),
            to_text: |integer| format!("CAST({integer} AS CHAR)"),
            base64: |bytes| Some(format!("REPLACE(TO_BASE64({bytes}), x'0a', '')")),
            micros: |column, value| {
                let start = "TIMESTAMP '1970-01-01 00:00:00'";
                Some(match column.kind {
                    ColumnType::Time { .. } => {
                        format!("TIMESTAMPDIFF(MICROSECOND, {start}, ADDTIME({start}, {value}))")
                    }
                    _ => format!("TIMESTAMPDIFF(MICROSECOND, {start}, {value})"),
                })
            },
            ..Functions::USUAL
        }
    }

    fn is_plain_integer(&self, column: &Column) -> bool {
        column.kind.is_number() && column.type_name.ends_with("int")
    }

    fn operand(&self, field: &Field, _table: &TableInfo) -> Option<Operand> {
        let (column, name) = (&field.column, field.column.sql(quote));
        match KeyForm::of(field) {
            KeyForm::Many => None,
            KeyForm::Single if is_opaque(column) => None,
            KeyForm::UuidText if !is_case_blind(column) => Some(Operand::computed(format!(
                "REPLACE(LOWER({name}), '-', '')"
            ))),
            KeyForm::Single if column.type_name == "bit" => {
                Some(Operand::computed(format!("({name} + 0)")))
            }
            KeyForm::Single | KeyForm::UuidText => Some(Operand::bare(name)),
        }
    }

    fn lookup_literals(
        &self,
        field: &Field,
        _operand: &Operand,
        value: &Value,
    ) -> Option<Vec<String>> {
        match (KeyForm::of(field), value) {
            _ if KeyForm::is_impossible_time(field, value) => None,
            _ if !charset::is_found_by_text(&field.column, value) => None,
            (KeyForm::UuidText, Value::Uuid(bytes)) => {
                Some(vec![text(&value.to_string()), text(&hex::encode(bytes))])
            }
            (KeyForm::UuidText, _) if !is_case_blind(&field.column) => None,
            _ => Some(Vec::from_iter(self.comparable(&field.column, value))),
        }
    }

    fn holds(&self, column: &Column, value: &Value) -> Option<String> {
        let (name, literal) = (column.sql(quote), self.comparable(column, value)?);
        Some(match (column.kind, value) {
            _ if column.type_name == "bit" => format!("({name} + 0) = {literal}"),
            // A statement that writes fails if it converts such bytes.
            _ if let Some(bytes) = charset::unconverted(column, value) => {
                let stored = hash::unpadded(column);
                format!("CAST({stored} AS BINARY) = {}", binary(bytes))
            }
            (ColumnType::Text { .. }, _) => {
                let stored = charset::bytes(column, &hash::unpadded(column));
                let content = value.to_string();
                by_digest(&stored, content.as_bytes())
                    .unwrap_or_else(|| format!("{stored} = {}", text(&content)))
            }
            (ColumnType::Binary, Value::Bytes(bytes))
                if let Some(test) = by_digest(&name, bytes) =>
            {
                test
            }
            // A VECTOR has no equality.
            (ColumnType::Other, _) if is_opaque(column) => format!("HEX({name}) = HEX({literal})"),
            (ColumnType::Json, _) if column.type_name == "json" => {
                format!("{name} = CAST({literal} AS JSON)")
            }
            // In a condition, MariaDB's function is true for NULL.
            (ColumnType::Json, _) => {
                format!("{name} IS NOT NULL AND JSON_EQUALS({name}, {literal})")
            }
            (_, Value::Float32(number)) => format!("{} = {:e}", read(column), f64::from(*number)),
            (_, Value::Float64(number)) => format!("{} = {number:e}", read(column)),
            _ => format!("{name} = {literal}"),
        })
    }

    fn narrows(&self, column: &Column, value: &Value) -> Option<String> {
        let is_text = column.kind.is_text() && column.type_name != "bit";
        let literal = self.comparable(column, value)?;
        (is_text && charset::is_found_by_text(column, value))
            .then(|| format!("{} = {literal}", column.sql(quote)))
    }

    fn identity(&self, field: &Field) -> Option<String> {
        // Without the cast, a number on one side would turn the other side's text into a number.
        if is_compared_as_stored(field) {
            Some(read(&field.column))
        } else {
            Some(format!("CAST({} AS BINARY)", hash::cell(field)?))
        }
    }

    /// A spelt cell is NULL only where it was too long to spell, which shows nothing.
    fn same(&self, field: &Field, a: &str, b: &str) -> String {
        match is_compared_as_stored(field) {
            true => format!("{a} <=> {b}"),
            false => format!("{a} = {b}"),
        }
    }

    fn slice_order<'a>(&self, table: &'a TableInfo) -> Vec<&'a Column> {
        // An ENUM sorts by position but compares as text, so a range of one is scattered over the index.
        let sorts_as_it_compares = |column: &&Column| {
            let types = [
                "char",
                "varchar",
                "binary",
                "varbinary",
                "decimal",
                "date",
                "datetime",
                "timestamp",
                "uuid",
            ];
            self.is_plain_integer(column) || types.contains(&column.type_name.as_str())
        };
        let primary = table.indexes.iter().filter(|index| index.primary);
        primary
            .flat_map(|index| &index.columns)
            .map_while(|name| table.column(name).filter(sorts_as_it_compares))
            .collect()
    }

    fn slice_conditions(&self, table: &TableInfo, slice: &Slice) -> Result<Vec<String>> {
        let order = self.slice_order(table);
        let after = (slice.after.iter()).map(|bound| self.beyond(&order, bound, ">", ">"));
        let up_to = (slice.up_to.iter()).map(|bound| self.beyond(&order, bound, "<", "<="));
        let conditions: Option<_> = after.chain(up_to).collect();
        conditions.ok_or_else(|| unreadable("a key"))
    }

    fn explain(&self, query: &str) -> String {
        format!("EXPLAIN FORMAT=TRADITIONAL {query}")
    }

    fn plan_line(&self, step: &TextRow) -> String {
        let cells = catalog::plan_columns(step)
            .enumerate()
            .filter_map(|(at, name)| {
                Some(format!(
                    "{name}={}",
                    step.get(at).filter(|cell| !cell.is_empty())?
                ))
            });
        cells.collect::<Vec<_>>().join(" ")
    }

    fn one_row_where(&self, _table: &TableInfo, condition: &str) -> Option<String> {
        Some(format!("{condition} LIMIT 1"))
    }

    fn scripting(&self) -> Option<Scripting> {
        Some(super::repair::SCRIPTING)
    }
}
