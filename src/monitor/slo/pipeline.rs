//! At which hop of a pipeline rows first go wrong, as far as there is evidence.

use crate::config::{Pair, RunKind};
use crate::monitor::Time;
use crate::monitor::pair::state::PairState;
use crate::monitor::pair::status::{Health, Status};

/// What the hops before a breached one have to do with its breach.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Upstream {
    /// Each has been compared since the breach began, and is within its SLO.
    #[default]
    Clear,
    /// This one has no such result.
    Unknown(String),
    /// This one is the first that is breached too.
    Breached(String),
}

impl Upstream {
    /// For a pair that is breached.
    pub fn of<'a>(
        (pair, state): (&Pair, &PairState),
        earlier: impl IntoIterator<Item = &'a Status> + Clone,
        now: Time,
    ) -> Self {
        let window = state.figures.as_ref().and_then(|it| it.window.as_ref());
        let is_in_the_window = window.is_some_and(|scope| scope.different.rows.total() > 0);
        let oldest = pair.comparison.options.max_age.filter(|_| is_in_the_window);
        let is_cleared = |hop: &Status| {
            // A window says nothing of older rows.
            let run = match hop.pair.comparison.options.max_age {
                Some(max_age) if oldest.is_none_or(|oldest| oldest > max_age) => RunKind::Sweep,
                _ => RunKind::Scheduled,
            };
            let decided = hop.state.schedules.get(&run).and_then(|it| it.decided_from);
            hop.health(now) == Health::Ok && decided >= state.breached_since
        };
        let first = |wanted: &dyn Fn(&Status) -> bool| {
            let hop = earlier.clone().into_iter().find(|hop| wanted(hop));
            hop.map(|hop| hop.pair.name.clone())
        };
        let breached = first(&|hop| hop.state.breached_since.is_some()).map(Self::Breached);
        (breached.or_else(|| first(&|hop| !is_cleared(hop)).map(Self::Unknown))).unwrap_or_default()
    }

    /// The place of the first breached hop, and what is known of those before it.
    pub fn of_first_breach(hops: &[&Status], now: Time) -> Option<(usize, Self)> {
        let at = hops
            .iter()
            .position(|it| it.state.breached_since.is_some())?;
        let breached = (&*hops[at].pair, &*hops[at].state);
        Some((at, Self::of(breached, hops[..at].iter().copied(), now)))
    }
}
