//! Age windows. Age belongs to the key, and is told by the source's clock.

use std::time::{Duration, Instant};

use crate::model::{self, Timestamp};

/// The cut-offs of one run.
#[derive(Clone)]
pub(crate) struct AgeWindow {
    min_age: Option<Duration>,
    max_age: Option<Duration>,
    /// The source's clock at `taken`.
    clock: Timestamp,
    taken: Instant,
}

impl AgeWindow {
    pub(crate) fn new(
        clock: Timestamp,
        min_age: Option<Duration>,
        max_age: Option<Duration>,
    ) -> Self {
        Self {
            min_age,
            max_age,
            clock: clock.cut(6),
            taken: Instant::now(),
        }
    }

    /// Rows updated before this are not scanned.
    pub(crate) fn oldest(&self) -> Option<Timestamp> {
        self.max_age.map(|age| self.clock.minus(age))
    }

    /// Whether a row with this update time may still be on its way. One dated far ahead is not:
    /// it would stay young, and hide, for ever.
    pub(crate) fn is_young(&self, updated: Timestamp) -> bool {
        let now = self.clock.plus(self.taken.elapsed());
        self.min_age.is_some_and(|age| {
            !age.is_zero() && updated > self.clock.minus(age) && updated <= now.plus(age)
        })
    }

    pub(crate) fn cutoffs(&self) -> model::Window {
        let cutoff = |age: Option<Duration>| age.map(|age| self.clock.minus(age).to_string());
        model::Window {
            min_age_cutoff: cutoff(self.min_age),
            max_age_cutoff: cutoff(self.max_age),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_young_only_within_min_age_of_the_clock() {
        let (clock, hour) = (Timestamp::new(1_700_000_000, 0), Duration::from_secs(3600));
        let window = AgeWindow::new(clock, Some(hour), None);
        assert!(window.is_young(clock.minus(hour / 2)) && window.is_young(clock.plus(hour)));
        assert!(!window.is_young(clock.minus(hour)) && !window.is_young(clock.plus(hour * 2)));
        assert!(!window.is_young(Timestamp::INFINITY));
    }
}
