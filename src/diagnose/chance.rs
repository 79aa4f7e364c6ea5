//! Whether a count is more than chance would give.

/// Chance passes this about once in 10,000 tries at most.
pub(super) const CERTAIN: f64 = 9.0;

/// How unlikely it is that `hits` of `tries` succeed if each has this `chance`, as the negative logarithm of
/// Chernoff's bound. It is 0 if they are no more than expected.
pub(super) fn surprise(hits: usize, tries: usize, chance: f64) -> f64 {
    let share = hits as f64 / tries.max(1) as f64;
    if share <= chance {
        return 0.0;
    }
    let misses = match tries - hits {
        0 => 0.0,
        misses => misses as f64 * ((1.0 - share) / (1.0 - chance)).ln(),
    };
    hits as f64 * (share / chance).ln() + misses
}

/// A chance that was measured as `hits` of `tries`, at the most that it may really be.
pub(super) fn at_most(hits: usize, tries: usize) -> f64 {
    let tries = tries.max(1) as f64;
    let share = hits as f64 / tries;
    share + 3.0 * (share * (1.0 - share) / tries).sqrt()
}
