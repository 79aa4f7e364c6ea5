//! Whether a column of text or bytes can say in which order a log's entries were written.

use regex::Regex;

use super::{Column, ColumnType, Error, Timestamp, Value};

const DIGITS: &str = "0|[1-9][0-9]*";
const UNIX_TIME: &str = "[0-9]{10}[.][0-9]+";
const ULID: &str = "[0-9A-Z]{26}";
const TIME: &str = "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?(Z| UTC|[+]00(:00)?)?)?";
const WIDEST: usize = 100;

impl Column {
    pub(crate) fn may_order_by_text(&self) -> bool {
        self.kind.is_textual() || self.kind == ColumnType::Json || self.loose
    }
}

/// What the values of a column that orders a log have in common.
#[derive(Clone, Default)]
pub(crate) struct LogOrder {
    /// The forms that every text has. `None` before the first.
    forms: Option<Vec<Regex>>,
    /// The least and the greatest length of its bytes. Only those of one length sort, since `9` comes after `10`.
    lengths: Option<(usize, usize)>,
    has_non_text: bool,
    has_non_number: bool,
    has_non_time: bool,
}

impl LogOrder {
    /// The forms of this text in which a whole column sorts as it is meant. A position such as `0/16B3748` has none,
    /// since it may have one width for long, and then another.
    fn forms_of(text: &str) -> Vec<Regex> {
        let mut forms = Vec::from([DIGITS, UNIX_TIME, ULID, TIME].map(String::from));
        let (width, name) = (
            text.len(),
            text.trim_end_matches(|c: char| c.is_ascii_digit()),
        );
        let is_name = name.starts_with(char::is_alphabetic)
            && name.len() < width
            && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if (1..=WIDEST).contains(&width) {
            let dash = if Value::uuid(text).is_some() { "-" } else { "" };
            forms.extend(["a-f", "A-F"].map(|letters| format!("[{dash}0-9{letters}]{{{width}}}")));
            let digits = width - name.len();
            forms.extend(is_name.then(|| format!("{}[0-9]{{{digits}}}", name.replace('.', "[.]"))));
        }
        let forms = forms
            .iter()
            .flat_map(|it| Regex::new(&format!("^({it})?$")));
        forms.filter(|form| form.is_match(text)).collect()
    }

    pub(crate) fn see(&mut self, column: &Column, value: &Value) {
        if let Value::Bytes(bytes) = value
            && let length @ 1.. = unpadded(bytes).len()
        {
            let (least, most) = self.lengths.unwrap_or((length, length));
            self.lengths = Some((least.min(length), most.max(length)));
        }
        let Value::Text(text) = value else {
            self.has_non_text |= !value.is_null();
            return;
        };
        // AWS DMS leaves it empty in the rows of a first load.
        if text.is_empty() {
            return;
        }
        let forms = self.forms.get_or_insert_with(|| Self::forms_of(text));
        forms.retain(|form| form.is_match(text));
        self.has_non_number = self.has_non_number || Value::number(text).is_none();
        self.has_non_time = self.has_non_time || Timestamp::parse(text, column.zone).is_none();
    }

    pub(crate) fn has_uneven_bytes(&self) -> bool {
        self.lengths.is_some_and(|(least, most)| least != most)
    }

    /// The patterns that every text so far matches. `None` if there was no text.
    pub(crate) fn forms(&self) -> Option<Vec<&str>> {
        let forms = self.forms.as_ref()?.iter().filter(|_| !self.has_non_text);
        Some(forms.map(Regex::as_str).collect())
    }

    /// What sorts as a value is meant, once all have been seen. In text, 9 comes before 10.
    #[cfg(feature = "lake")]
    pub(crate) fn rank(&self, column: &Column, value: &Value) -> super::Result<Value> {
        let rank = match value {
            Value::Text(text) if text.is_empty() => Some(Value::Null),
            Value::Bytes(_) if self.has_uneven_bytes() => None,
            Value::Text(_) if self.has_non_text => None,
            Value::Text(text) if !self.has_non_number => Value::number(text),
            Value::Text(text) if !self.has_non_time => {
                Timestamp::parse(text, column.zone).map(Value::Instant)
            }
            Value::Text(_) if self.forms.as_ref().is_some_and(Vec::is_empty) => None,
            _ => Some(value.clone()),
        };
        rank.ok_or_else(|| Self::refusal(column))
    }

    pub(crate) fn refusal(column: &Column) -> Error {
        Error::invalid(format!(
            "latest_by: column {:?} holds values that may not sort in the order in which they were written; \
             give it an expression that makes numbers or times of them",
            column.name
        ))
    }
}

/// Digits without the zeros with which a column of one length pads them.
fn unpadded(bytes: &[u8]) -> &[u8] {
    let (digits, rest) = bytes.split_at(bytes.iter().take_while(|it| it.is_ascii_digit()).count());
    if rest.iter().all(|it| *it == 0) {
        digits
    } else {
        bytes
    }
}
