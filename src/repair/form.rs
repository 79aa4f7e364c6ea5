//! How a value is written. Text can spell a UUID, a time or a boolean in many ways. The comparison takes them all, but
//! an application finds only its own.

use chrono_tz::Tz;

use super::target::Target;
use crate::compare::RowLayout;
use crate::connect::{Field, Scan, TableInfo};
use crate::diff::{Finding, Reader};
use crate::model::{
    Column, ColumnType, Conversion, Error, Family, Normalization, Result, Rule, Sides, Timestamp,
    Value,
};

const EXAMPLES: u64 = 20;
const TRUTHS: [[&str; 2]; 7] = [
    ["0", "1"],
    ["f", "t"],
    ["F", "T"],
    ["false", "true"],
    ["False", "True"],
    ["FALSE", "TRUE"],
    ["0.0", "1.0"],
];

/// Some stored values of a compared cell, if a step may write it and its type leaves the form open.
pub(super) async fn examples(
    target: &Target<'_>,
    findings: &[Finding],
    at: usize,
) -> Result<Vec<Value>> {
    use ColumnType as Type;
    let (layout, column) = (target.layout, target.column(at));
    let is_open = (column.kind.is_textual() || column.loose)
        && matches!(
            layout.rules[at].common,
            Type::Uuid | Type::Boolean | Type::Json | Type::Date | Type::Timestamp { .. }
        );
    let is_written = (findings.iter().flat_map(|it| &it.mismatches)).any(|it| {
        it.rows.source.is_some() && (it.rows.target.is_none() || it.columns.contains(&at))
    });
    // A warehouse bills each query.
    if !is_open || !is_written || target.reader.connector().is_warehouse() {
        return Ok(Vec::new());
    }
    let mut examples = some_values(target.reader, target.table.clone(), column.clone()).await?;
    for reference in &target.ties.outgoing {
        let mut pairs = reference.columns.iter().zip(&reference.parent_columns);
        let own = pairs.find(|(own, _)| own.eq_ignore_ascii_case(&column.name));
        if let Some((_, name)) = own.filter(|_| examples.is_empty()) {
            let column = Column {
                name: name.clone(),
                ..column.clone()
            };
            let parent = TableInfo {
                reference: target.edits.dotted(&reference.parent),
                columns: vec![column.clone()],
                stored_names: Vec::new(),
                ..target.table.clone()
            };
            // The account may not read the parent.
            examples = some_values(target.reader, parent, column)
                .await
                .unwrap_or_default();
        }
    }
    // One that is no value of the type shows no form.
    let conversion = layout.rules[at].conversions.target.as_ref();
    examples.retain(|it| {
        !matches!(
            Conversion::convert(conversion, it.clone()),
            Value::Text(_) | Value::Null
        )
    });
    // A document is written as JSON, so only an example in another form matters.
    if layout.rules[at].common == Type::Json {
        examples
            .retain(|it| as_text(it).is_some_and(|it| !matches!(Value::json(it), Value::Json(_))));
    }
    Ok(examples)
}

async fn some_values(reader: &Reader, table: TableInfo, column: Column) -> Result<Vec<Value>> {
    let scan = Scan::of(table, vec![Field::plain(column)]);
    let reader = Reader::unestimated(reader.database.clone(), scan, reader.context.clone());
    Ok(reader.first_rows(EXAMPLES, true).await?.concat())
}

/// A cell as it is compared, but without what a user's rule has taken from it.
pub(super) fn compared(layout: &RowLayout, row: &[Value], at: usize) -> Value {
    let columns = &layout.columns[at];
    match &row[at] {
        _ if is_edited(columns) => row[layout.stored[at]].clone(),
        // Text that is compared with a binary column goes by its UTF-8, which is not how every column stores it.
        Value::Bytes(bytes)
            if layout.rules[at].common == ColumnType::Binary && columns.target.kind.is_text() =>
        {
            Value::text(bytes)
        }
        cell => cell.clone(),
    }
}

/// A cell of the source as the target is to store it.
pub(super) fn written(target: &Target, source: &[Value], at: usize) -> Result<Value> {
    let (layout, column, examples) = (target.layout, target.column(at), &target.examples[at]);
    let (value, original) = (compared(layout, source, at), &source[layout.stored[at]]);
    let unknown = || {
        Error::invalid(format!(
            "the form in which the target stores {} is not known",
            column.name
        ))
    };
    if !is_writable(layout, at) {
        return Err(unknown());
    }
    let rule = &layout.rules[at];
    let means_it =
        |it: &Value| Conversion::convert(rule.conversions.target.as_ref(), it.clone()) == value;
    let is_alike = layout.same_engine && layout.columns[at].source.type_name == column.type_name;
    let is_usual = || {
        let own = shape(original);
        examples.is_empty() || examples.iter().any(|it| shape(it) == own)
    };
    let texts = Vec::from_iter(examples.iter().filter_map(as_text));
    let spelt = match (&value, original) {
        _ if column.style.is_set || column.style.unit.is_some() => None,
        (Value::Json(_), _) if !texts.is_empty() => return Err(unknown()),
        // The order of its members and the digits of its numbers stay.
        (Value::Json(_), Value::Text(text))
            if (column.is_document() || column.kind.is_textual()) && Value::json(text) == value =>
        {
            return Ok(original.clone());
        }
        // So do the zeros after the point, which a column without a scale keeps.
        (Value::Int(_) | Value::Decimal(_), Value::Text(digits))
            if is_alike && column.keeps_any_scale() =>
        {
            return Ok(Value::Decimal(digits.clone()));
        }
        _ if is_alike && column.loose && is_usual() && means_it(original) => Some(original.clone()),
        (Value::Uuid(bytes), _) if matches!(examples[..], [Value::Bytes(_), ..]) => {
            Some(Value::Bytes(bytes.to_vec()))
        }
        (Value::Uuid(_), _) if column.kind.is_textual() || column.loose => Some(Value::Text(
            uuid_like(&texts, column, value.to_string()).into(),
        )),
        _ if texts.is_empty() => None,
        (Value::Int(truth @ (0 | 1)), _) => {
            let words = TRUTHS
                .iter()
                .find(|it| it.contains(&texts[0]))
                .ok_or_else(unknown)?;
            Some(Value::Text(words[usize::from(*truth == 1)].into()))
        }
        (Value::Instant(time) | Value::Date(time), _) if time.is_finite() => Some(Value::Text(
            time_like(&texts, column, *time).ok_or_else(unknown)?.into(),
        )),
        _ => None,
    };
    Ok(spelt.filter(means_it).unwrap_or(value))
}

fn as_text(value: &Value) -> Option<&str> {
    match value {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

/// What two values have in common if they are written in one way.
fn shape(value: &Value) -> String {
    let shown = format!("{value:?}").replace('+', "-");
    shown.replace(|it: char| it.is_ascii_digit(), "9")
}

fn uuid_like(examples: &[&str], column: &Column, mut uuid: String) -> String {
    let most =
        |test: fn(&str) -> bool| examples.iter().filter(|it| test(it)).count() * 2 > examples.len();
    if most(|it| !it.contains('-')) || column.declaration().contains("(32)") {
        uuid.retain(|it| it != '-');
    }
    match most(|it| it.contains(char::is_uppercase)) {
        true => uuid.to_uppercase(),
        false => uuid,
    }
}

/// `None` unless the examples start with the year.
fn time_like(examples: &[&str], column: &Column, time: Timestamp) -> Option<String> {
    const DATE: usize = "2024-01-02".len();
    const SECONDS: usize = "2024-01-02 03:04:05".len();
    let example = examples.first().filter(|it| it.get(4..5) == Some("-"))?;
    let Some(separator) = example.get(DATE..=DATE) else {
        return Some(column.clock_reading(time).date_text());
    };
    let fraction = |example: &str| {
        let rest = example.get(SECONDS..).unwrap_or_default();
        rest.len()
            - rest
                .trim_start_matches(|it: char| it == '.' || it.is_ascii_digit())
                .len()
    };
    let (reading, zone) = match example
        .get(SECONDS + fraction(example)..)
        .unwrap_or_default()
    {
        "" => (column.clock_reading(time), ""),
        offset if offset.contains(|it| ('1'..='9').contains(&it)) => (time, "+00:00"),
        utc => (time, utc),
    };
    let mut text = reading.civil()?.date_time().replace(' ', separator);
    // Python leaves out a fraction of zero, and writes any other in full.
    let widths = examples.iter().map(|it| fraction(it));
    let width = widths.filter(|it| *it > 0 || text.len() == SECONDS).min();
    for at in text.len()..SECONDS + width.unwrap_or(0) {
        text.push(if at == SECONDS { '.' } else { '0' });
    }
    Some(text + zone)
}

/// Whether a user's rule has taken something from the values as they are compared.
fn is_edited(columns: &Sides<Column>) -> bool {
    let normalize = columns.target.style.normalize;
    let has_set = columns.iter().any(|column| column.style.is_set);
    (normalize.edits_text() || normalize.unordered && !has_set)
        && columns
            .iter()
            .all(|it| it.kind.is_textual() || it.kind == ColumnType::Json)
}

/// False where the target stores a value in a form that only the pipeline knows how to write.
fn is_writable(layout: &RowLayout, at: usize) -> bool {
    let (columns, rule) = (&layout.columns[at], &layout.rules[at]);
    let target = &columns.target;
    let is_member_converted = |(members, _): &(&Sides<Column>, &Rule)| {
        let member = &members.target;
        member.style.unit.is_some()
            || member.kind.is_point_in_time()
                && member.local_zone().is_some_and(|zone| zone != Tz::UTC)
    };
    let is_shape = matches!(target.family(), Some(Family::Geometry { .. }));
    !(target.kind.is_textual() && target.style.normalize.holds == Some(Normalization::Base64)
        || rule.common == ColumnType::Binary && target.style.has_literals
        || is_shape && rule.conversions.target.is_some()
        || is_edited(columns)
            && (columns.source.style.has_literals || columns.iter().any(|it| it.style.is_set))
        || rule.of_members().iter().any(is_member_converted))
}
