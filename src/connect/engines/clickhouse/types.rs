//! ClickHouse's names of types, such as `Array(Nullable(DateTime64(3, 'UTC')))`.

use crate::model::{Column, ColumnType};

/// A type without the wrappers that do not change its values.
pub(super) struct Type<'a> {
    /// With its arguments.
    pub written: &'a str,
    pub name: &'a str,
    pub arguments: Vec<&'a str>,
    pub nullable: bool,
}

impl<'a> Type<'a> {
    pub(super) fn parse(mut written: &'a str) -> Self {
        let mut nullable = false;
        loop {
            let call = written.strip_suffix(')').and_then(|it| it.split_once('('));
            let (name, arguments) =
                call.map_or((written, Vec::new()), |(it, rest)| (it, split(rest)));
            nullable |= matches!(name, "Nullable" | "Variant" | "Dynamic");
            match (name, arguments.last()) {
                ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", Some(inner)) => {
                    written = inner;
                }
                _ => {
                    return Self {
                        written,
                        name,
                        arguments,
                        nullable,
                    };
                }
            }
        }
    }

    pub(super) fn kind(&self) -> ColumnType {
        let digits = self.arguments.first().and_then(|it| it.parse().ok());
        let digits = digits.or(Some(0));
        match self.name {
            "Bool" => ColumnType::Boolean,
            "Int8" | "Int16" | "Int32" | "Int64" | "UInt8" | "UInt16" | "UInt32" | "UInt64" => {
                ColumnType::Integer
            }
            // No key range is taken of these.
            "Int128" | "Int256" | "UInt128" | "UInt256" | "Decimal" => ColumnType::Decimal,
            "BFloat16" | "Float32" => ColumnType::Float32,
            "Float64" => ColumnType::Float64,
            "String" | "FixedString" | "Enum8" | "Enum16" | "IPv4" | "IPv6" | "Nothing" => {
                ColumnType::TEXT
            }
            "UUID" => ColumnType::Uuid,
            "Date" | "Date32" => ColumnType::Date,
            // A column's zone only says how to print it.
            "DateTime" | "DateTime64" => ColumnType::Timestamp {
                digits,
                zoned: true,
            },
            "Time" | "Time64" => ColumnType::Time { digits },
            "Array" | "Nested" | "Map" | "Tuple" | "JSON" | "Object" | "Variant" | "Dynamic" => {
                ColumnType::Json
            }
            _ => ColumnType::Other,
        }
    }

    fn inner_times(&self) -> Vec<ColumnType> {
        if !["Array", "Nested", "Map", "Tuple"].contains(&self.name) {
            return Vec::new();
        }
        let mut members = Vec::from_iter(self.arguments.iter().map(|it| element(it)));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        let members = members.into_iter().map(|(_, written)| Type::parse(written));
        Vec::from_iter(members.flat_map(|member| match member.kind() {
            kind if kind.second_digits().is_some() => vec![kind],
            _ => member.inner_times(),
        }))
    }
}

pub(super) fn column(name: &str, written: &str) -> Column {
    let parsed = Type::parse(written);
    Column {
        nullable: parsed.nullable,
        inner_times: parsed.inner_times(),
        ..Column::new(name, parsed.kind(), written)
    }
}

/// The characters outside all quotes and brackets, with their places.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    text.char_indices().filter(move |&(_, letter)| {
        match (quote, letter) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(mark), _) => quote = quote.filter(|_| mark != letter),
            (None, '\'' | '`' | '"') => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, _) => return depth == 0,
        }
        false
    })
}

/// The items of a list.
pub(super) fn split(list: &str) -> Vec<&str> {
    let commas = outermost(list).filter(|(_, letter)| *letter == ',');
    let (mut items, mut start) = (Vec::new(), 0);
    for end in commas.map(|(at, _)| at).chain([list.len()]) {
        items.extend(Some(list[start..end].trim()).filter(|item| !item.is_empty()));
        start = end + 1;
    }
    items
}

/// The name, if it has one, and the type of a tuple's element.
pub(super) fn element(written: &str) -> (Option<String>, &str) {
    match outermost(written).find(|(_, letter)| *letter == ' ') {
        Some((at, _)) => (Some(unquote(&written[..at])), written[at..].trim()),
        None => (None, written),
    }
}

pub(super) fn unquote(name: &str) -> String {
    let Some(inside) = name.strip_prefix('`').and_then(|it| it.strip_suffix('`')) else {
        return name.to_owned();
    };
    let mut letters = inside.chars();
    let unescaped = std::iter::from_fn(|| match letters.next()? {
        '\\' => letters.next().map(|escaped| match escaped {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            '0' => '\0',
            other => other,
        }),
        letter => Some(letter),
    });
    unescaped.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_brackets_inside_quotes_belong_to_a_name() {
        let tuple =
            Type::parse("Nullable(Tuple(\n  `a \\`,(` Enum8('),\\'' = 1),\n  Map(String, Int8)))");
        assert!(tuple.nullable);
        assert_eq!(
            Vec::from_iter(tuple.arguments.into_iter().map(element)),
            [
                (Some("a `,(".to_owned()), "Enum8('),\\'' = 1)"),
                (None, "Map(String, Int8)")
            ]
        );
    }

    #[test]
    fn no_name_of_a_type_makes_the_parser_panic() {
        let seeds = ["Map(LowCardinality(String), Tuple(`é b` Nullable(DateTime64(3, 'UTC'))))"];
        crate::properties::check_texts(&seeds, |text| {
            super::super::json::document("c", &Type::parse(text));
        });
    }
}
