//! Inputs for the property tests of parsers. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` search further.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

/// Delimiters, numbers at the edge of a type, and characters that change length with their case.
const TROUBLE: &str = "0|9|00|-|+|.|,|;|:|/|\\|@|#|?|&|=|%|$|*|_|e|'|\"|`|{|}|[|]| |\t|\n|\r\n|\0|\
    ${|:-|://|%40|%00|%ff|1e400|255|65536|2147483648|4294967296|9223372036854775807|\
    18446744073709551616|00000000000000000000000000000000000|é|İ|ß|µ|٣|\u{a0}|\u{feff}|\u{202e}|🦀";

pub(crate) fn check<S: Strategy>(inputs: S, test: impl Fn(S::Value)) {
    let mut runner = TestRunner::new(contextualize_config(Config {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }));
    let outcome = runner.run(&inputs, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap();
}

/// The samples, with up to three parts replaced or repeated.
pub(crate) fn damaged(samples: &[impl AsRef<[u8]>]) -> impl Strategy<Value = Vec<u8>> {
    let samples = Vec::from_iter(samples.iter().map(|it| it.as_ref().to_vec()));
    let trouble = select(Vec::from_iter(TROUBLE.split('|').map(Vec::from)));
    let replacement = proptest::option::of(prop_oneof![trouble, vec(any::<u8>(), 0..5)]);
    let edit = (
        any::<Index>(),
        select(&[0, 1, 1, 2, 4, 16]),
        replacement,
        select(&[2, 3, 40, 200]),
    );
    (select(samples), vec(edit, 0..4)).prop_map(|(mut input, edits)| {
        for (start, length, replacement, times) in edits {
            let start = start.index(input.len() + 1);
            let part = start..input.len().min(start + length);
            let replacement = replacement.unwrap_or_else(|| input[part.clone()].repeat(times));
            input.splice(part, replacement);
        }
        input
    })
}

/// Checks [`damaged`] samples, without what is not UTF-8.
pub(crate) fn check_texts(samples: &[&str], test: impl Fn(&str)) {
    let as_text = |bytes: Vec<u8>| String::from_iter(bytes.utf8_chunks().map(|it| it.valid()));
    check(damaged(samples).prop_map(as_text), |text| test(&text));
}
