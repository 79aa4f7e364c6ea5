//! From the name that a user wrote to a table in the catalog.

use super::{Asker, Listed, SqlEngine};
use crate::model::{Error, ErrorKind, Match, Result, find_name, nearest};

/// Each dot makes a reading, with a copy of the name.
const MOST_DOTS: usize = 64;

/// One way to read a name: `a.b` is a table in schema `a`, or a table with a dot in its name.
#[derive(Debug, PartialEq)]
pub(super) struct Reading {
    pub schema: Option<String>,
    pub name: String,
}

fn unquote(part: &str) -> String {
    let inside = |quote: &str| {
        let inside = part.strip_prefix(quote)?.strip_suffix(quote)?;
        Some(inside.replace(&quote.repeat(2), quote))
    };
    inside("\"")
        .or_else(|| inside("`"))
        .unwrap_or_else(|| part.to_owned())
}

/// Where the dots outside quotes are.
fn dots(text: &str) -> impl Iterator<Item = usize> {
    // Inside one kind of quotes, the other kind is an ordinary character.
    let balanced = |part: &str| match part.chars().next() {
        Some(quote @ ('"' | '`')) => part.matches(quote).count() % 2 == 0,
        _ => ['"', '`']
            .iter()
            .all(|quote| part.matches(*quote).count() % 2 == 0),
    };
    text.match_indices('.')
        .map(|(at, _)| at)
        .take(MOST_DOTS)
        .filter(move |at| balanced(&text[..*at]))
}

/// The first part of a name that has at least three, and the rest.
pub(super) fn in_catalog(text: &str) -> Option<(String, &str)> {
    let mut dots = dots(text);
    let (first, _) = dots.next().zip(dots.next())?;
    Some((unquote(&text[..first]), &text[first + 1..]))
}

/// The likeliest reading first. There is always one.
pub(super) fn readings(text: &str) -> Vec<Reading> {
    let reading = |schema: Option<&str>, name| Reading {
        schema: schema.map(unquote),
        name: unquote(name),
    };
    let qualified = dots(text).map(|at| reading(Some(&text[..at]), &text[at + 1..]));
    qualified.chain([reading(None, text)]).collect()
}

pub(super) async fn resolve(
    engine: &dyn SqlEngine,
    asker: &Asker<'_>,
    text: &str,
    exactly: bool,
) -> Result<Listed> {
    let (mut catalog, mut rest) = (None, text);
    if let Some((first, others)) = in_catalog(text) {
        let mut catalogs = engine.catalogs(asker).await?;
        if let Match::One(at) = find_name(&first, catalogs.iter().map(String::as_str)) {
            (catalog, rest) = (Some(catalogs.swap_remove(at)), others);
        }
    }
    let list = async |named: Option<&[&str]>| {
        let mut tables = engine.tables(asker, catalog.as_deref(), named).await?;
        for table in tables.iter_mut().filter(|_| catalog.is_some()) {
            (table.catalog, table.visible) = (catalog.clone(), false);
        }
        Result::<_>::Ok(tables)
    };
    let readings = readings(rest);
    let names: Vec<&str> = readings
        .iter()
        .map(|reading| reading.name.as_str())
        .collect();
    let mut named = list(Some(&names)).await?;
    if let Some(at) = exact_match(&readings, &named) {
        return Ok(named.swap_remove(at));
    }
    let mut tables = list(None).await?;
    let found = match exactly {
        true => exact_match(&readings, &tables),
        false => loose_match(&readings, &tables)?,
    };
    if let Some(at) = found {
        return Ok(tables.swap_remove(at));
    }
    // A near name in the account's own schemas is likelier than the same name elsewhere.
    let near = [true, false].into_iter().find_map(|visible| {
        let mut tables = tables.iter().filter(move |table| table.visible == visible);
        let name = nearest(names[0], tables.clone().map(|table| table.name.as_str()))?;
        tables.find(|table| table.name == name)
    });
    let hint = near.map_or(String::new(), |it| format!("; did you mean {}?", label(it)));
    let database = &asker.pool.settings().label;
    let message = format!("table {text:?} does not exist in {database}{hint}");
    Err(Error::new(ErrorKind::NotFound, message))
}

fn exact_match(readings: &[Reading], tables: &[Listed]) -> Option<usize> {
    readings.iter().find_map(|Reading { schema, name }| {
        tables.iter().position(|table| {
            table.name == *name
                && schema
                    .as_ref()
                    .map_or(table.visible, |it| *it == table.schema)
        })
    })
}

fn loose_match(readings: &[Reading], tables: &[Listed]) -> Result<Option<usize>> {
    let mut schemas: Vec<&str> = tables.iter().map(|table| table.schema.as_str()).collect();
    schemas.sort_unstable();
    schemas.dedup();
    for reading in readings {
        let schema = match &reading.schema {
            Some(written) => match find_name(written, schemas.iter().copied()) {
                Match::One(at) => Some(schemas[at]),
                _ => continue,
            },
            None => None,
        };
        let in_schema =
            |at: &usize| schema.map_or(tables[*at].visible, |schema| tables[*at].schema == schema);
        let candidates: Vec<usize> = (0..tables.len()).filter(in_schema).collect();
        let names = candidates.iter().map(|at| tables[*at].name.as_str());
        match find_name(&reading.name, names) {
            Match::One(at) => return Ok(Some(candidates[at])),
            Match::Several(all) => {
                let names = Vec::from_iter(all.iter().map(|at| label(&tables[candidates[*at]])));
                return Err(Error::invalid(format!(
                    "table {:?} could mean {}; write it exactly",
                    reading.name,
                    names.join(" or ")
                )));
            }
            Match::None => {}
        }
    }
    Ok(None)
}

/// The shortest name that means this table.
pub(super) fn label(table: &Listed) -> String {
    if table.visible {
        table.name.clone()
    } else {
        Vec::from_iter(table.parts()).join(".")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_inside_quotes_does_not_split() {
        let reading = &readings(r#""a.b"."c""d""#)[0];
        assert_eq!(
            (reading.schema.as_deref(), reading.name.as_str()),
            (Some("a.b"), "c\"d")
        );
    }

    #[test]
    fn only_a_name_of_three_parts_starts_with_a_catalog() {
        assert_eq!(in_catalog(r#""a.b".c.d"#), Some(("a.b".into(), "c.d")));
        assert_eq!(in_catalog(r#"a."c.d""#), None);
    }

    #[test]
    fn a_dotted_name_may_also_be_one_table() {
        assert_eq!(
            readings("a.b")[1],
            Reading {
                schema: None,
                name: "a.b".into()
            }
        );
    }

    #[test]
    fn any_name_can_be_written_in_quotes_and_no_reading_invents_text() {
        crate::properties::check_texts(
            &["Sales-EU.Order", r#""a.b"."c""d""#, "`a``b`.c"],
            |text| {
                let letters = |text: &str| text.replace(['"', '`', '.'], "");
                for Reading { schema, name } in readings(text) {
                    assert_eq!(
                        letters(&(schema.unwrap_or_default() + &name)),
                        letters(text)
                    );
                }
                let (schema, name) =
                    text.split_at(text.floor_char_boundary(text.len().min(40) / 2));
                for mark in ["\"", "`"] {
                    let quoted =
                        |part: &str| format!("{mark}{}{mark}", part.replace(mark, &mark.repeat(2)));
                    let alone = &readings(&quoted(text))[0];
                    assert_eq!((alone.schema.as_deref(), &*alone.name), (None, text));
                    let both = &readings(&format!("{}.{}", quoted(schema), quoted(name)))[0];
                    assert_eq!((both.schema.as_deref(), &*both.name), (Some(schema), name));
                }
            },
        );
    }
}
