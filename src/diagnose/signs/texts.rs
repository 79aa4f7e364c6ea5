//! The signs of two texts, or of two strings of bytes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use encoding_rs::WINDOWS_1252;

use super::Sign;
use super::numbers::Number;
use crate::model::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::diagnose) enum Encoding {
    /// The target shows the source's UTF-8 as Latin-1, or the other way round.
    Latin1 {
        is_target: bool,
    },
    /// Characters became `?` or U+FFFD.
    Replaced,
    Base64,
    /// A decimal's digits as bytes, in Base64.
    Base64Decimal,
    Hexadecimal,
}

/// A class of characters that pipelines lose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::diagnose) enum Removed {
    Nuls,
    Backslashes,
    Quotes,
    FourByte,
    NonAscii,
    Controls,
}

impl Removed {
    const ALL: [Self; 6] = [
        Self::Nuls,
        Self::Backslashes,
        Self::Quotes,
        Self::FourByte,
        Self::NonAscii,
        Self::Controls,
    ];

    fn holds(self, c: char) -> bool {
        match self {
            Self::Nuls => c == '\0',
            Self::Backslashes => c == '\\',
            Self::Quotes => matches!(c, '"' | '\''),
            Self::FourByte => c.len_utf8() == 4,
            Self::NonAscii => !c.is_ascii(),
            Self::Controls => c.is_control(),
        }
    }
}

pub(super) fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Text(text) | Value::Json(text) => Some(text.as_bytes()),
        Value::Bytes(bytes) => Some(bytes),
        Value::Uuid(bytes) => Some(bytes),
        _ => None,
    }
}

pub(super) fn signs(source: &Value, target: &Value, signs: &mut Vec<Sign>) {
    if is_padded(source, target) || is_padded(target, source) {
        signs.push(Sign::LeadingZeros);
    }
    let Some(b) = bytes(target) else { return };
    let Some(a) = bytes(source) else {
        let is_decimal = Number::of(source).is_some_and(|it| unscaled(target) == Some(it.digits));
        return signs.extend(is_decimal.then_some(Sign::Encoded(Encoding::Base64Decimal)));
    };
    signs.extend(encoding(a, b).map(Sign::Encoded));
    match (str::from_utf8(a), str::from_utf8(b)) {
        (Ok(a), Ok(b)) if !matches!(source, Value::Bytes(_)) => {
            edited(a, b, signs);
            truncated(a, b, signs);
        }
        _ => signs.extend((!b.is_empty() && a.starts_with(b)).then_some(Sign::CutToBytes(b.len()))),
    }
}

/// Whether the first is the other's digits behind zeros, as a postcode is before a spreadsheet has had it.
fn is_padded(padded: &Value, other: &Value) -> bool {
    matches!(padded, Value::Text(text) if text.starts_with('0')
        && text.bytes().all(|it| it.is_ascii_digit())
        && text.trim_start_matches('0') == other.to_string().trim_start_matches('0'))
}

fn edited(a: &str, b: &str, signs: &mut Vec<Sign>) {
    let keeps = |text, is_lost: fn(char) -> bool| str::chars(text).filter(move |c| !is_lost(*c));
    if keeps(a, char::is_whitespace).eq(keeps(b, char::is_whitespace)) {
        signs.push(Sign::Whitespace {
            is_at_ends: a.trim() == b.trim(),
        });
    }
    let folded = |text| {
        str::chars(text)
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
    };
    signs.extend(folded(a).eq(folded(b)).then_some(Sign::Case));
    // Escaping adds backslashes and quotes as readily as it drops them.
    for class in Removed::ALL {
        let without = |text| str::chars(text).filter(move |c| !class.holds(*c));
        let may_remain = matches!(class, Removed::Backslashes | Removed::Quotes);
        if without(a).eq(without(b))
            && !b.is_empty()
            && (may_remain || !b.contains(|c| class.holds(c)))
        {
            signs.push(Sign::Removed(class));
        }
    }
    for class in [Removed::Nuls, Removed::FourByte] {
        let is_cut = a
            .strip_prefix(b)
            .is_some_and(|rest| rest.starts_with(|c| class.holds(c)));
        signs.extend((is_cut && !b.contains(|c| class.holds(c))).then_some(Sign::CutAt(class)));
    }
}

fn truncated(a: &str, b: &str, signs: &mut Vec<Sign>) {
    let b = b.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let Some(rest) = a.strip_prefix(b).filter(|_| !b.is_empty()) else {
        return;
    };
    // The column may have dropped the spaces at its end, and the part of a character.
    let (mut characters, mut bytes) = (b.chars().count(), b.len());
    for c in rest.chars().take(3) {
        signs.push(Sign::CutToCharacters(characters));
        signs.extend((bytes..bytes + c.len_utf8()).map(Sign::CutToBytes));
        (characters, bytes) = (characters + 1, bytes + 1);
        if c != ' ' {
            break;
        }
    }
}

fn encoding(a: &[u8], b: &[u8]) -> Option<Encoding> {
    let digits = b
        .strip_prefix(b"\\x")
        .or(b.strip_prefix(b"0x"))
        .unwrap_or(b);
    if b.len() == a.len().div_ceil(3) * 4 && BASE64_STANDARD.decode(b).is_ok_and(|it| it == a) {
        Some(Encoding::Base64)
    } else if digits.len() == 2 * a.len() && hex::decode(digits).is_ok_and(|it| it == a) {
        Some(Encoding::Hexadecimal)
    } else if a.is_ascii() {
        None
    } else if is_read_as_latin1(a, b) || is_read_as_latin1(b, a) {
        Some(Encoding::Latin1 {
            is_target: b.len() > a.len(),
        })
    } else {
        is_replaced(str::from_utf8(a).ok()?, str::from_utf8(b).ok()?).then_some(Encoding::Replaced)
    }
}

/// MySQL's Latin-1 is Windows-1252, and PostgreSQL's is not.
fn is_read_as_latin1(bytes: &[u8], read: &[u8]) -> bool {
    read.len() > bytes.len()
        && (WINDOWS_1252.decode_without_bom_handling(bytes).0.as_bytes() == read
            || encoding_rs::mem::decode_latin1(bytes).as_bytes() == read)
}

/// Whether only characters beyond ASCII have gone, each for one mark or for one mark per byte.
fn is_replaced(a: &str, b: &str) -> bool {
    let is_mark = |c| c == Some('?') || c == Some(char::REPLACEMENT_CHARACTER);
    [|_| 1, char::len_utf16, char::len_utf8]
        .into_iter()
        .any(|marks: fn(char) -> usize| {
            let mut rest = b.chars().peekable();
            let mut is_found = |c: char| {
                rest.next_if_eq(&c).is_some()
                    || !c.is_ascii() && (0..marks(c)).all(|_| is_mark(rest.next()))
            };
            a.chars().all(&mut is_found) && rest.next().is_none()
        })
}

/// The digits of a decimal as Kafka Connect sends it: big-endian bytes, alone or beside a scale.
fn unscaled(value: &Value) -> Option<i128> {
    let text = str::from_utf8(bytes(value)?).ok()?;
    let bytes = match text.starts_with('{') {
        true => BASE64_STANDARD
            .decode(serde_json::from_str::<serde_json::Value>(text).ok()?["value"].as_str()?),
        false => BASE64_STANDARD.decode(text),
    };
    let bytes = bytes.ok().filter(|it| it.len() <= 16)?;
    let sign = i128::from(*bytes.first()? as i8 >> 7);
    let digits = (bytes.iter()).fold(sign, |number, byte| number << 8 | i128::from(*byte));
    Some(Number::new(digits, 0).digits)
}
