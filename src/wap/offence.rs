//! What a check found wrong, in a form that says whether a later failure is the same, less or more.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Of more parts, only the sum is kept. That recognizes the very same failure, and no smaller one.
const MOST_PARTS_STORED: usize = 1_000;
const MOST_PARTS_HELD: usize = 1_000_000;

/// Digests of the offending rows, keys or limits, each with a weight: its copies, or by how much it is missed.
/// It is stored, so its form must stay as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Offence {
    weight: u64,
    sum: u64,
    parts: BTreeMap<u64, u64>,
}

impl Offence {
    /// Returns whether one of `known` has as much of this part.
    pub fn add(&mut self, part: &str, weight: u64, known: &[Self]) -> bool {
        let digest = u64::from_be_bytes(Sha256::digest(part).as_chunks().0[0]);
        self.add_digest(digest, weight);
        let weight = self.parts.get(&digest).map_or(weight, |all| *all);
        known.iter().any(|known| known.covers(digest, weight))
    }

    fn add_digest(&mut self, digest: u64, weight: u64) {
        self.weight = self.weight.wrapping_add(weight);
        self.sum = self.sum.wrapping_add((digest | 1).wrapping_mul(weight));
        if self.parts.len() < MOST_PARTS_HELD {
            *self.parts.entry(digest).or_default() += weight;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.weight == 0
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }

    /// Whether only its sum is known.
    pub fn lacks_parts(&self) -> bool {
        self.parts
            .values()
            .fold(0_u64, |sum, it| sum.wrapping_add(*it))
            != self.weight
    }

    /// Adds a limit on a share that is missed. The same rows are a larger share of a smaller table.
    pub fn add_share(&mut self, limit: &str, rows: u64, total: u64) {
        self.add(limit, rows, &[]);
        self.add(
            &format!("{limit}, per million"),
            rows.saturating_mul(1_000_000) / total.max(1),
            &[],
        );
    }

    /// The same for equal offences.
    pub fn sum(&self) -> u64 {
        self.sum
    }

    /// What `other` does not cover.
    pub fn beyond(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        if (self.weight, self.sum) == (other.weight, other.sum) {
            return rest;
        }
        if self.lacks_parts() {
            return self.clone();
        }
        for (&digest, &weight) in &self.parts {
            if !other.covers(digest, weight) {
                rest.add_digest(digest, weight);
            }
        }
        rest
    }

    fn covers(&self, digest: u64, weight: u64) -> bool {
        self.parts.get(&digest) >= Some(&weight)
    }
}

impl From<Offence> for String {
    fn from(
        Offence {
            weight,
            sum,
            mut parts,
        }: Offence,
    ) -> Self {
        if parts.len() > MOST_PARTS_STORED {
            parts.clear();
        }
        let numbers = [(sum, weight)]
            .into_iter()
            .chain(parts)
            .flat_map(<[u64; 2]>::from);
        BASE64_STANDARD.encode(Vec::from_iter(numbers.flat_map(u64::to_be_bytes)))
    }
}

impl TryFrom<String> for Offence {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
        let numbers = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes));
        let mut pairs = numbers
            .as_chunks()
            .0
            .iter()
            .map(|&[digest, weight]| (digest, weight));
        let (sum, weight) = pairs.next().ok_or("an offence cannot be read")?;
        Ok(Self {
            weight,
            sum,
            parts: pairs.collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(parts: impl IntoIterator<Item = usize>) -> Offence {
        let mut offence = Offence::default();
        for part in parts {
            offence.add(&part.to_string(), 1, &[]);
        }
        offence
    }

    fn stored(offence: Offence) -> Offence {
        String::from(offence).try_into().unwrap()
    }

    #[test]
    fn the_stored_form_stays_as_it_is() {
        assert_eq!(
            String::from(of([7, 7])),
            "8gTTN8hZFR4AAAAAAAAAAnkCaZvkLIqOAAAAAAAAAAI="
        );
    }

    #[test]
    fn a_stored_offence_covers_itself_and_less_but_no_other_row_and_no_further_copy() {
        let seen = stored(of([1, 2, 2]));
        for (now, is_covered) in [
            (&[2, 1, 2][..], true),
            (&[2], true),
            (&[1, 1], false),
            (&[1, 2, 3], false),
        ] {
            assert_eq!(
                of(now.to_vec()).beyond(&seen).is_empty(),
                is_covered,
                "{now:?}"
            );
        }
        let many = stored(of(0..2_000));
        assert!(of((0..2_000).rev()).beyond(&many).is_empty());
        assert!(!of(1..2_001).beyond(&many).is_empty());
    }
}
