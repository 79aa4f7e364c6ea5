//! Notices that the time of day has been set, or that the machine has slept.

use std::time::{Duration, Instant};

use crate::monitor::{Time, after, elapsed};

/// A smaller step is a correction that changes no judgement.
pub(super) const SMALLEST_JUMP: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Forward,
    Back,
}

/// The time of day at the last look, beside a clock that nobody can set.
pub(crate) struct ClockWatch(Time, Instant);

impl ClockWatch {
    pub fn new(now: Time) -> Self {
        Self(now, Instant::now())
    }

    /// What the clock has done since the last look.
    pub fn look(&mut self, now: Time) -> Option<Jump> {
        let Self(time, instant) = std::mem::replace(self, Self::new(now));
        let expected = after(time, instant.elapsed());
        if elapsed(expected, now) > SMALLEST_JUMP {
            Some(Jump::Forward)
        } else {
            (elapsed(now, expected) > SMALLEST_JUMP).then_some(Jump::Back)
        }
    }
}
