//! What holds for any text that the parsers of values are given.

use std::time::Duration;

use bigdecimal::BigDecimal;
use chrono::DateTime;
use chrono_tz::Tz;

use super::*;
use crate::properties::check_texts;

const NUMBERS: [&str; 8] = [
    "0",
    "-19.990",
    ".5",
    "9223372036854775807",
    "1.5e3",
    "100E-9223372036854775807",
    "100e9223372036854775807",
    "-Infinity",
];

#[test]
fn an_age_is_the_sum_of_its_parts() {
    let samples = ["90s", "1d12h", " 1.5 Hours ", "250ms", "1mon2w", "1.0y"];
    check_texts(&samples, |text| {
        let Ok(age) = parse_age(text) else { return };
        let (mut seconds, mut rest) = (0.0, text.trim());
        while let Some(unit_start) = rest.find(char::is_alphabetic) {
            let (number, tail) = rest.split_at(unit_start);
            let unit_end = tail.find(|c: char| !c.is_alphabetic());
            let (unit, tail) = tail.split_at(unit_end.unwrap_or(tail.len()));
            let unit = parse_age(&format!("1{unit}")).unwrap().as_secs_f64();
            seconds += number.trim().parse::<f64>().unwrap() * unit;
            rest = tail;
        }
        assert!((age.as_secs_f64() - seconds).abs() <= 1e-6 + seconds * 1e-12);

        let shown = parse_age(&format_age(age)).unwrap();
        assert!(shown <= age && age <= shown * 2 + Duration::from_millis(1));
    });
}

#[test]
fn a_tolerance_reads_back_from_how_it_is_shown() {
    let samples = ["0.01", "0.1 %", "1e-9", "2s", "1h30m", "300d1us"];
    check_texts(&samples, |text| {
        if let Ok(tolerance) = text.parse::<Tolerance>() {
            assert_eq!(tolerance.to_string().parse().ok(), Some(tolerance));
        }
    });
}

#[test]
fn a_number_keeps_its_value_and_has_one_spelling() {
    check_texts(&NUMBERS, |text| {
        for read in [Value::number, Value::spelt_number] {
            let exact = read(text).filter(|number| number.as_float().is_none());
            // Far longer ones take seconds to turn into binary.
            let Some(number) = exact.filter(|number| number.to_string().len() < 5_000) else {
                continue;
            };
            assert_eq!(number.to_big(), text.parse::<BigDecimal>().ok());
            let plain = number.to_big().unwrap().normalized().to_plain_string();
            assert_eq!(number.to_string(), plain);
        }
    });
}

#[test]
fn an_instant_reads_back_and_agrees_with_chrono() {
    let samples = [
        "2024-02-29T03:04:05.250Z",
        "2024-03-01T00:00:00-05:30",
        "2024-10-27 02:30",
        "0044-03-15 00:00:00+09 BC",
        "294276-12-31",
    ];
    check_texts(&samples, |text| {
        let Some(instant) = Timestamp::parse(text, Tz::Europe__Amsterdam) else {
            return;
        };
        // An offset can carry the last year of seven digits into an eighth.
        if (instant.civil()).is_none_or(|civil| civil.year.abs() < 10_000_000) {
            let read_back = Timestamp::parse(&instant.to_string(), Tz::Asia__Tokyo);
            assert_eq!(read_back, Some(instant));
        }
        if let Ok(theirs) = DateTime::parse_from_rfc3339(text) {
            assert_eq!(instant, theirs.to_utc().into());
        }
    });
}

#[test]
fn a_time_of_day_reads_back() {
    check_texts(&["06:30", "-838:59:59", "24:00:00.000000001"], |text| {
        if let Some(nanos) = parse_time(text) {
            assert_eq!(parse_time(&format_time(nanos)), Some(nanos));
        }
    });
}

#[test]
fn a_document_keeps_its_content_and_has_one_spelling() {
    let samples = [
        r#" {"bb":[1.0,1e2,-0,"\u00e9\n"],"c":null,"a":{"a":[[true]]}} "#,
        r#"["\ud83e\udd80", 9007199254740993, 100e9223372036854775807]"#,
        "100e9223372036854775807",
    ];
    check_texts(&samples, |text| {
        let Some(spelling) = json::canonical(text) else {
            return;
        };
        assert_eq!(json::canonical(&spelling).as_ref(), Some(&spelling));
        if let Ok(document) = serde_json::from_str(text) {
            let spelt = serde_json::from_str(&spelling).unwrap();
            assert!(is_alike(&document, &spelt), "{spelling}");
        }
    });
}

/// serde_json rounds numbers, and not always to the nearest double.
fn is_alike(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (a, b) {
        (Number(a), Number(b)) => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= a.abs() * 1e-14 + 1e-300
        }
        (Array(a), Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a, b)),
        (Object(a), Object(b)) => {
            let is_in_b = |(name, a)| b.get::<String>(name).is_some_and(|b| is_alike(a, b));
            a.len() == b.len() && a.iter().all(is_in_b)
        }
        _ => a == b,
    }
}
