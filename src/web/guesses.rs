//! Rations wrong guesses of the token, for each address.
//!
//! Once the ration is used up, nothing new from that address is checked, or the answer would still tell a right guess.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::problem::Problem;
use crate::model::lock;

const WRONG_GUESSES: usize = 10;
const PERIOD: Duration = Duration::from_secs(60);
/// Any more share one ration.
const MOST_ADDRESSES: usize = 1_000;

/// Its time and its hash.
type Guess = (Instant, u64);

#[derive(Default)]
pub(super) struct Guesses {
    /// A client that repeats one outdated token has made one guess, and locks nobody out.
    wrong: Mutex<HashMap<Option<IpAddr>, Vec<Guess>>>,
    hasher: RandomState,
}

/// How long the address must wait.
#[derive(Debug, PartialEq)]
pub(super) struct TooMany(Duration);

impl Guesses {
    pub fn check(
        &self,
        from: IpAddr,
        guess: &str,
        now: Instant,
        is_right: impl FnOnce() -> bool,
    ) -> Result<bool, TooMany> {
        let (mut all, guess) = (lock(&self.wrong), self.hasher.hash_one(guess));
        all.retain(|_, wrong| {
            wrong.retain(|(time, _)| now < *time + PERIOD);
            !wrong.is_empty()
        });
        let address = Some(network(from))
            .filter(|it| all.len() < MOST_ADDRESSES || all.contains_key(&Some(*it)));
        let wrong = all.entry(address).or_default();
        if wrong.len() >= WRONG_GUESSES {
            return Err(TooMany(wrong[0].0 + PERIOD - now));
        }
        let is_right = is_right();
        if !is_right && wrong.iter().all(|(_, earlier)| *earlier != guess) {
            wrong.push((now, guess));
            if wrong.len() == WRONG_GUESSES {
                tracing::warn!(address = %from, "too many wrong tokens; the address has to wait");
            }
        }
        Ok(is_right)
    }
}

/// One machine may have all of a /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl TooMany {
    fn seconds(&self) -> u64 {
        self.0.as_secs() + 1
    }

    pub fn message(&self) -> String {
        format!(
            "too many wrong tokens have come from this address; try again in {} seconds",
            self.seconds()
        )
    }

    pub fn answer(&self, body: impl IntoResponse) -> Response {
        (
            StatusCode::TOO_MANY_REQUESTS,
            [(header::RETRY_AFTER, self.seconds())],
            body,
        )
            .into_response()
    }
}

impl IntoResponse for TooMany {
    fn into_response(self) -> Response {
        self.answer(Problem::new(StatusCode::TOO_MANY_REQUESTS, self.message()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_different_wrong_guesses_close_a_network_for_a_minute() {
        let (guesses, start) = (Guesses::default(), Instant::now());
        let guess = |from: &str, guess: &str, second| {
            let now = start + Duration::from_secs(second);
            guesses.check(from.parse().unwrap(), guess, now, || guess == "right")
        };
        for _ in 0..50 {
            assert_eq!(guess("2001:db8::1", "outdated", 0), Ok(false));
        }
        assert_eq!(guess("2001:db8::1", "right", 0), Ok(true));
        for number in 1..10 {
            assert_eq!(
                guess(&format!("2001:db8::{number}"), &number.to_string(), number),
                Ok(false)
            );
        }
        assert_eq!(
            guess("2001:db8::1", "right", 20),
            Err(TooMany(Duration::from_secs(40)))
        );
        assert_eq!(guess("2001:db8:0:1::1", "right", 20), Ok(true));
        assert_eq!(guess("2001:db8::1", "right", 60), Ok(true));
    }
}
