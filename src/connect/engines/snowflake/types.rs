//! Snowflake's types as the model's.

use arrow::datatypes::{DataType, Field};

use crate::connect::sql::TextRow;
use crate::model::{Column, ColumnType};

/// From a row of `DESCRIBE TABLE`: name, type, kind, whether it takes NULL, and more.
pub(super) fn of_table(row: &TextRow) -> Column {
    Column {
        nullable: row.text(3) != "N",
        generated: row.text(2) == "VIRTUAL",
        declared: Some(row.text(1).to_owned()),
        ..declared(row.text(0), row.text(1))
    }
}

/// A result tells neither a time's digits nor a text's collation.
pub(super) fn of_result(field: &Field) -> Column {
    let notes = field.metadata();
    let name = notes.get("SNOWFLAKE_TYPE").or(notes.get("logicalType"));
    let name = name.map_or("UNKNOWN".to_owned(), |name| name.to_uppercase());
    let declaration = match (name.as_str(), field.data_type()) {
        ("FIXED", DataType::Decimal128(digits, scale)) => format!("NUMBER({digits},{scale})"),
        ("REAL", _) => "FLOAT".to_owned(),
        ("TEXT", _) => "VARCHAR COLLATE unknown".to_owned(),
        _ => name,
    };
    declared(field.name(), &declaration)
}

/// A declaration is such as `NUMBER(38,0)` or `VARCHAR(20) COLLATE 'en-ci'`.
fn declared(name: &str, declaration: &str) -> Column {
    let family = declaration.split(['(', ' ']).next().unwrap_or_default();
    let last_argument = declaration.rsplit(['(', ',']).next();
    let digits = last_argument.and_then(|text| text.strip_suffix(')')?.trim().parse().ok());
    let timestamp = |zoned| ColumnType::Timestamp { digits, zoned };
    let (kind, type_name) = match family {
        "NUMBER" if digits.unwrap_or(0) == 0 => (ColumnType::Integer, declaration),
        "NUMBER" => (ColumnType::Decimal, declaration),
        "DECFLOAT" => (ColumnType::Decimal, family),
        "FLOAT" => (ColumnType::Float64, family),
        "BOOLEAN" => (ColumnType::Boolean, family),
        // `CHAR(n)` is `VARCHAR(n)`, and is not padded.
        "VARCHAR" => (ColumnType::TEXT, family),
        "BINARY" => (ColumnType::Binary, family),
        "UUID" => (ColumnType::Uuid, family),
        "DATE" => (ColumnType::Date, family),
        "TIME" => (ColumnType::Time { digits }, declaration),
        "TIMESTAMP_NTZ" => (timestamp(false), declaration),
        "TIMESTAMP_LTZ" | "TIMESTAMP_TZ" => (timestamp(true), declaration),
        "VARIANT" | "OBJECT" | "ARRAY" | "MAP" | "VECTOR" => (ColumnType::Json, family),
        _ => (ColumnType::Other, family),
    };
    let collation = declaration
        .split_once(" COLLATE ")
        .filter(|_| kind.is_text());
    Column {
        collation: collation.map(|(_, name)| name.trim_matches('\'').to_owned()),
        lossy: [" VARIANT)", " VARIANT,", "(VARIANT)"].iter().any(|it| declaration.contains(it)).then_some(
            "is a structured type with variants inside, where Snowflake prints NULL and JSON's null alike; \
             leave it out with --ignore, or select its members in an expression",
        ),
        ..Column::new(name, kind, type_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variant_inside_a_structured_type_is_refused() {
        let is_refused = |declaration| declared("c", declaration).lossy.is_some();
        assert!(
            [
                "ARRAY(VARIANT)",
                "OBJECT(a VARIANT, b DATE)",
                "MAP(VARCHAR(9), VARIANT)"
            ]
            .into_iter()
            .all(is_refused)
        );
        assert!(
            !["VARIANT", "ARRAY", "OBJECT(VARIANT DATE)"]
                .into_iter()
                .any(is_refused)
        );
    }

    /// An emulator cannot declare these.
    #[test]
    fn a_declaration_gives_its_digits_zone_and_collation() {
        let timestamp = |digits, zoned| ColumnType::Timestamp { digits, zoned };
        for (declaration, kind, collation) in [
            ("NUMBER(10,0)", ColumnType::Integer, None),
            ("NUMBER(38,37)", ColumnType::Decimal, None),
            ("TIME(0)", ColumnType::Time { digits: Some(0) }, None),
            ("TIMESTAMP_NTZ(3)", timestamp(Some(3), false), None),
            ("TIMESTAMP_LTZ(9)", timestamp(Some(9), true), None),
            ("TIMESTAMP_TZ", timestamp(None, true), None),
            (
                "VARCHAR(9) COLLATE 'en-ci'",
                ColumnType::TEXT,
                Some("en-ci"),
            ),
            (
                "OBJECT(a VARCHAR(9), b NUMBER(3,1))",
                ColumnType::Json,
                None,
            ),
            ("GEOGRAPHY", ColumnType::Other, None),
        ] {
            let column = declared("c", declaration);
            assert_eq!(
                (column.kind, column.collation.as_deref()),
                (kind, collation)
            );
        }
    }
}
