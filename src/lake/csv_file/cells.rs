//! What a field stands for. No type is guessed: a field is its text, or NULL.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::CsvSettings;

/// Reads fields, and remembers what in them could be meant otherwise.
pub(super) struct FieldReader<'a> {
    settings: &'a CsvSettings,
    has_bare_empty: bool,
    has_quoted_empty: bool,
    has_decimal_comma: bool,
    has_local_date: bool,
    null_word: Option<&'static str>,
}

impl<'a> FieldReader<'a> {
    pub(super) fn new(settings: &'a CsvSettings) -> Self {
        Self {
            settings,
            has_bare_empty: false,
            has_quoted_empty: false,
            has_decimal_comma: false,
            has_local_date: false,
            null_word: None,
        }
    }

    /// As in PostgreSQL, quotes make text of what would be NULL.
    #[inline]
    pub(super) fn read<'t>(&mut self, text: &'t str, is_quoted: bool) -> Option<Cow<'t, str>> {
        let settings = self.settings;
        if text.is_empty() {
            self.has_quoted_empty |= is_quoted;
            self.has_bare_empty |= !is_quoted;
            let by_default = !is_quoted && settings.null.as_ref().is_none_or(String::is_empty);
            return (!settings.empty_is_null.unwrap_or(by_default)).then_some(text.into());
        }
        match &settings.null {
            _ if is_quoted => {}
            Some(null) if null == text => return None,
            None if self.null_word.is_none() => {
                self.null_word = ["\\N", "NULL", "NA"].into_iter().find(|word| *word == text);
            }
            _ => {}
        }
        self.has_local_date = self.has_local_date || is_local_date(text);
        match settings.has_decimal_commas {
            Some(true) => return Some(with_decimal_point(text).map_or(text.into(), Cow::Owned)),
            None if !self.has_decimal_comma && !is_quoted && text.contains(',') => {
                self.has_decimal_comma = with_decimal_point(text).is_some();
            }
            _ => {}
        }
        Some(text.into())
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.has_quoted_empty && !self.has_bare_empty && self.settings.empty_is_null.is_none() {
            notes.push("\"\" is read as empty text; add ?empty=null if it means NULL".to_owned());
        }
        if let Some(word) = self.null_word {
            notes.push(format!(
                "{word} is read as text; add ?null={word} if it means NULL"
            ));
        }
        if self.has_decimal_comma {
            notes.push(
                "fields such as 1,5 are read as text; add ?decimal=comma if they are numbers"
                    .to_owned(),
            );
        }
        if self.has_local_date {
            notes.push(
                "fields such as 01/02/2024 are read as text, since only 2024-02-01 says which is the month"
                    .to_owned(),
            );
        }
        notes
    }
}

/// A day and a month in either order, and then a year.
#[inline]
fn is_local_date(text: &str) -> bool {
    let is_mark = |byte: &u8| b"/.-".contains(byte);
    let start = text.as_bytes();
    if !start.iter().skip(1).take(2).any(is_mark) {
        return false;
    }
    let date = start.split(|byte| *byte == b' ').next().unwrap_or(start);
    let mut parts = date.split(is_mark);
    let is_next = |digits: RangeInclusive<usize>| {
        let part = parts.next().unwrap_or_default();
        digits.contains(&part.len()) && part.iter().all(u8::is_ascii_digit)
    };
    [1..=2, 1..=2, 4..=4].into_iter().all(is_next) && parts.next().is_none()
}

/// `1234.5` for `1234,5` and `1.234,5`, and `1234` for `1.234`.
fn with_decimal_point(text: &str) -> Option<String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = match unsigned.split_once(',') {
        Some((whole, fraction)) => (whole, is_digits(fraction).then_some(fraction)?),
        // More points than one make an address or a version.
        None if unsigned.matches('.').count() == 1 => (unsigned, ""),
        None => return None,
    };
    let is_whole = match whole.split_once('.') {
        None => is_digits(whole),
        Some((first, others)) => {
            let is_group = |group: &str| group.len() == 3 && is_digits(group);
            is_digits(first)
                && first.len() <= 3
                && !first.starts_with('0')
                && others.split('.').all(is_group)
        }
    };
    let sign = &text[..text.len() - unsigned.len()];
    let point = if fraction.is_empty() { "" } else { "." };
    is_whole.then(|| format!("{sign}{}{point}{fraction}", whole.replace('.', "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_loses_its_decimal_comma() {
        for (text, number) in [("-1,50", "-1.50"), ("1.234,5", "1234.5"), ("1.234", "1234")] {
            assert_eq!(with_decimal_point(text).as_deref(), Some(number));
        }
        for text in [
            "1.5",
            "0.123",
            "1,2,3",
            "10.100.100.100",
            "a,1",
            "1,",
            "12.34,5",
        ] {
            assert_eq!(with_decimal_point(text), None, "{text}");
        }
    }
}
