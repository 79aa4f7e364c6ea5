//! Finding a table or column by the name that a user wrote.

use chrono_tz::{TZ_VARIANTS, Tz};

use super::{Error, Result};

/// The result of [`find_name`].
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Match {
    One(usize),
    Several(Vec<usize>),
    None,
}

/// An exact match wins; then one that ignores case; then one that also ignores underscores.
pub(crate) fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Match {
    let spellings: [fn(&str) -> String; 3] = [str::to_owned, str::to_lowercase, loosely];
    for spell in spellings {
        let wanted = spell(wanted);
        let matching = names
            .clone()
            .enumerate()
            .filter(|(_, name)| spell(name) == wanted);
        let found: Vec<usize> = matching.map(|(position, _)| position).collect();
        match found[..] {
            [] => {}
            [position] => return Match::One(position),
            _ => return Match::Several(found),
        }
    }
    Match::None
}

/// A name without its case and its underscores.
pub(crate) fn loosely(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = loosely(name);
    candidates
        .into_iter()
        .map(|candidate| (loosely(candidate), candidate))
        // A far longer name is not close, and measuring it would take long.
        .filter(|(loose, _)| name.len() <= 8 * loose.len())
        .map(|(loose, candidate)| {
            let similarity = strsim::normalized_damerau_levenshtein(&name, &loose);
            (similarity, candidate)
        })
        .filter(|(similarity, _)| *similarity >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The complaint about a parameter of `url`. It does not quote the name, which in a malformed URL
/// may be part of a secret.
pub(crate) fn unknown_parameter(url: &str, name: &str, known: &[&str]) -> Error {
    let hint = match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None => format!("the known ones are {}", known.join(", ")),
    };
    Error::invalid(format!("{url} has an unknown parameter; {hint}"))
}

/// The time zone of this name, in any case.
pub(crate) fn parse_zone(name: &str) -> Result<Tz> {
    let zone = TZ_VARIANTS
        .iter()
        .find(|zone| zone.name().eq_ignore_ascii_case(name));
    zone.copied().ok_or_else(|| {
        let hint = match nearest(name, TZ_VARIANTS.iter().map(|zone| zone.name())) {
            Some(near) => format!("did you mean {near}?"),
            None => "write a name such as UTC or Europe/Amsterdam".to_owned(),
        };
        Error::invalid(format!("{name:?} is not a time zone; {hint}"))
    })
}

/// Whether a name fits a pattern in which `%` stands for any text.
pub(crate) fn fits(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('%');
    let first = parts.next().unwrap_or_default();
    let last = parts.next_back().unwrap_or_default();
    let middle = name
        .strip_prefix(first)
        .and_then(|it| it.strip_suffix(last));
    middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_name_wins_and_a_loose_one_must_be_single() {
        let names = ["Id", "id", "unit_price"];
        assert_eq!(find_name("id", names.into_iter()), Match::One(1));
        assert_eq!(find_name("UnitPrice", names.into_iter()), Match::One(2));
        assert_eq!(
            find_name("ID", names.into_iter()),
            Match::Several(vec![0, 1])
        );
        assert_eq!(find_name("price", names.into_iter()), Match::None);
    }

    #[test]
    fn a_percent_sign_stands_for_any_text() {
        assert!(fits("%", "") && fits("%_at", "synced_at") && fits("a%b%c", "abxbc"));
        assert!(!fits("%_at", "format") && !fits("ab%bc", "abc") && !fits("a%x%c", "abc"));
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("amuont", ["id", "amount"]), Some("amount"));
        assert_eq!(nearest("zebra", ["id", "amount"]), None);
    }
}
