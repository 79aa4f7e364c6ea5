//! When a pair runs: a task for each of its schedules, and the time of day that they wait for.

pub(super) mod clock;
pub(super) mod lane;
pub(super) mod state;
pub(super) mod timer;
pub(super) mod unfinished;
pub(super) mod verified;
