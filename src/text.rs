//! Users' text and numbers, made fit to show.

use std::borrow::Cow;

use indicatif::HumanCount;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Characters that move a terminal's cursor, or reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    escaped: impl Fn(char) -> String,
) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            safe.push_str(&escaped(c));
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// Text on one line, with control characters written as `\n` or `\u{1b}`.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe, |c| c.escape_default().collect())
}

/// As [`line`], but line breaks and tabs stay.
pub(crate) fn lines(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_unsafe(c) && !matches!(c, '\n' | '\t');
    escape(text, needs_escape, |c| c.escape_default().collect())
}

/// The same JSON, with the control characters that the format lets through escaped too.
pub(crate) fn json(document: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_unsafe(c) && c != '\n';
    escape(document, needs_escape, |c| {
        format!("\\u{:04x}", u32::from(c))
    })
}

/// A cell for people to read: quoted where it would be invisible, or mistaken for NULL.
pub(crate) fn cell(value: Option<&str>) -> String {
    match value {
        None => "NULL".to_owned(),
        Some(text) if text.is_empty() || text == "NULL" || text.trim() != text => {
            format!("\"{}\"", line(text))
        }
        Some(text) => line(text).into_owned(),
    }
}

/// Puts an apostrophe before text that a spreadsheet would run, or a reader would take for NULL.
/// Text that starts with an apostrophe gets one too, so that dropping the first restores any value.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_negative_number = text.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f64>().is_ok()
    });
    let is_formula = text.trim_start().starts_with(FORMULA_STARTS) && !is_negative_number;
    if is_formula || text == "NULL" || text.starts_with(|c: char| c == '\'' || c.is_control()) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// A name as one segment of a URL's path.
pub(crate) fn segment(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Text as one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    if text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Drops the start that two long values share, so that cutting them at `width` keeps what differs.
pub(crate) fn skip_common_start(source: &mut String, target: &mut String, width: usize) {
    /// How much is shown ahead of the place where they part.
    const LEAD: usize = 12;
    let pairs = source.chars().zip(target.chars());
    let common = pairs.take_while(|(a, b)| a == b).count();
    if source.len().max(target.len()) > width && common > LEAD {
        let skipped: usize = source.chars().take(common - LEAD).map(char::len_utf8).sum();
        source.replace_range(..skipped, "…");
        target.replace_range(..skipped, "…");
    }
}

/// Cuts text to at most `limit` bytes, which is within a limit in characters however those are counted.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!(
        "{}…",
        &text[..text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()))]
    )
}

/// `1,234,567`.
pub(crate) fn thousands(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 row`, `1,200 rows`.
pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    let noun = if count == 1 { one } else { many };
    format!("{} {noun}", HumanCount(count))
}

/// `a, b and 7 more`.
pub(crate) fn some_of(names: &[&str], most: usize) -> String {
    match names.len().saturating_sub(most) {
        0 | 1 => names.join(", "),
        more => format!(
            "{} and {} more",
            names[..most].join(", "),
            thousands(more as u64)
        ),
    }
}

/// A share as a percentage with three significant digits, so that some never reads as none, nor most as all.
pub(crate) fn percent(share: f64) -> String {
    let percent = share * 100.0;
    let margin = percent.min(100.0 - percent);
    let decimals = if margin > 0.0 {
        (2.0 - margin.log10().floor()).max(1.0) as usize
    } else {
        1
    };
    let digits = format!("{percent:.decimals$}");
    format!("{}%", digits.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_is_never_rounded_to_none_or_all() {
        for (share, shown) in [
            (0.0, "0%"),
            (1.0, "100%"),
            (0.5, "50%"),
            (0.0001, "0.01%"),
            (0.000_101, "0.0101%"),
            (1.0 / 3.0, "33.3%"),
            (0.001998, "0.2%"),
            (2e-9, "0.0000002%"),
            (0.999_999, "99.9999%"),
        ] {
            assert_eq!(percent(share), shown);
        }
    }

    #[test]
    fn formulas_are_disarmed_and_numbers_are_not() {
        for text in [
            "=1+1", "+1", "-1+1", "-inf", "@A1", " =A1", "\tx", "'", "NULL",
        ] {
            assert_eq!(inert(text), format!("'{text}"));
        }
        for text in ["-5", "-0.25", "-1e-7", "a=b", ""] {
            assert_eq!(inert(text), text);
        }
    }

    #[test]
    fn cells_that_look_alike_are_told_apart() {
        let shown = [None, Some("NULL"), Some(""), Some("a "), Some("a\n")].map(cell);
        assert_eq!(shown, ["NULL", "\"NULL\"", "\"\"", "\"a \"", "\"a\\n\""]);
    }

    #[test]
    fn a_path_stays_one_word_in_a_shell() {
        assert_eq!(shell_word("/etc/rowdrift.yaml"), "/etc/rowdrift.yaml");
        assert_eq!(shell_word("/it's $(here)"), r"'/it'\''s $(here)'");
    }
}
