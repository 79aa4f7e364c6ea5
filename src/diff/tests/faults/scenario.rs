//! What a seed chooses: the servers, the tables, the options, and on each side a fault and its moment.

use std::time::Duration;

use fastrand::Rng;

use super::fault::{Fault, Phase};
use super::server::Kind;
use super::site::KEYS;
use crate::connect::Table;
use crate::diff::Diff;
use crate::model::Algorithm;

#[derive(Debug)]
pub struct Scenario {
    /// The source's and the target's.
    pub blows: [Blow; 2],
    pub key: &'static str,
    algorithm: Algorithm,
    /// A filter makes the run look up the keys that it found on one side only.
    filters: bool,
    rechecks: bool,
}

/// A fault, with where and when it strikes.
#[derive(Clone, Copy, Debug)]
pub struct Blow {
    pub server: Kind,
    pub fault: Fault,
    pub phase: Phase,
    /// So many requests of the phase pass first, and so many bytes of the next one's answer.
    pub skipped: usize,
    pub bytes: usize,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        // The two lengths share no factor, so successive seeds go through every fault at every phase.
        let first = Blow::new(
            Fault::ALL[seed as usize % Fault::ALL.len()],
            Phase::ALL[seed as usize % Phase::ALL.len()],
            random,
        );
        let passing = Vec::from_iter(Fault::ALL.into_iter().filter(|fault| fault.passes()));
        let second = loop {
            let fault = passing[random.usize(..passing.len())];
            let second = Blow::new(fault, random.choice(Phase::ALL).unwrap(), random);
            if first.goes_with(&second) && second.goes_with(&first) {
                break second;
            }
        };
        let mut blows = [first, second];
        random.shuffle(&mut blows);
        // Only the target lacks rows, so only there are keys looked up.
        blows.sort_by_key(|blow| blow.phase == Phase::Lookup);
        let aims_at = |phase| blows.iter().any(|blow| blow.phase == phase);
        let (lookup, recheck) = (aims_at(Phase::Lookup), aims_at(Phase::Recheck));
        Self {
            blows,
            // Without an index, many keys are found by a scan instead.
            key: KEYS[random.usize(..if recheck { 1 } else { 3 - usize::from(lookup) })],
            algorithm: if aims_at(Phase::Checksums) || random.bool() {
                Algorithm::Hashdiff
            } else {
                Algorithm::Stream
            },
            filters: lookup || !recheck && random.bool(),
            rechecks: recheck || !lookup && random.bool(),
        }
    }

    pub fn diff(&self, source: Table, target: Table) -> Diff {
        Diff::new(source, target)
            .key(["id"])
            .algorithm(self.algorithm)
            .filter(if self.filters { "v >= 0" } else { "" })
            .recheck(Duration::from_millis(self.rechecks.into()))
    }
}

impl Blow {
    fn new(fault: Fault, phase: Phase, random: &mut Rng) -> Self {
        let phase = if fault.can_strike_at(phase) {
            phase
        } else {
            Phase::Fetch
        };
        let (requests, bytes) = match phase {
            Phase::Connect => (3, 40),
            Phase::Catalog | Phase::Checksums => (6, 250),
            Phase::Fetch => (4, 400),
            Phase::Lookup | Phase::Recheck => (1, 120),
            Phase::Anywhere => (40, 30),
        };
        let conflicts = fault == Fault::RecoveryConflict;
        let holds_request = !conflicts && random.usize(..4) == 0;
        Self {
            server: if conflicts {
                Kind::Standby
            } else {
                [Kind::Postgres, Kind::Standby, Kind::MariaDb][random.usize(..3)]
            },
            fault,
            phase,
            skipped: random.usize(..requests),
            bytes: if holds_request {
                0
            } else {
                random.usize(1..=bytes)
            },
        }
    }

    fn goes_with(&self, other: &Self) -> bool {
        // The proxy cannot tell these two apart.
        let is_ambiguous = (self.phase, other.phase) == (Phase::Lookup, Phase::Recheck);
        // A standby that does not know a query may be one of several, so this is left to the statement timeout.
        let takes_minutes = (self.fault, other.fault) == (Fault::Hang, Fault::Restart)
            && [self.server, other.server] == [Kind::Standby; 2];
        !is_ambiguous && !takes_minutes
    }
}
