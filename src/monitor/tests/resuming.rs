//! A sweep that goes on from its leads ends with the ledger of one that was never cut short.

use super::*;

/// The keys below `seam` are met before a restart, and `fixed` of them are repaired during it.
fn resumed(cap: u32, seam: i64, fixed: impl Fn(i64) -> bool) -> (u64, u64) {
    let mut bench = Bench::new(&format!("max_tracked_keys: {cap}, sweep: '@daily'"));
    let before = bench.begin(Sweep, 0, (0..seam).map(changed));
    let stored = serde_json::to_string(&before.leads.to_store()).unwrap();

    let mut sightings = bench.restart(1).begin(Sweep, 1, []);
    let again = sightings.resume(serde_json::from_str(&stored).unwrap());
    bench.tables.extend(
        (0..900)
            .filter(|id| !fixed(*id))
            .map(|id| (id, changed(id))),
    );
    let again = again.iter().map(id_of).filter(|id| !fixed(*id));
    for seen in (seam..900)
        .map(changed)
        .chain(again.map(|id| changed(id).outside_window()))
    {
        sightings
            .add(seen.sighting(&bench.equality, at(1)).unwrap())
            .unwrap();
    }
    bench.end(sightings, 2).review(60).counts()
}

#[test]
fn every_key_before_the_seam_counts_whatever_the_cap() {
    for (cap, seam) in [(10_000, 500), (100, 110), (100, 500), (100, 900), (1, 900)] {
        assert_eq!(resumed(cap, seam, |_| false), (900, 0), "{cap}, {seam}");
    }
}

#[test]
fn what_was_repaired_meanwhile_does_not_count() {
    assert_eq!(resumed(10_000, 500, |id| id < 400), (500, 0));
    assert_eq!(resumed(100, 900, |_| true), (0, 0));
    let (estimate, _) = resumed(100, 900, |id| id % 2 == 0);
    assert!((250..650).contains(&estimate), "{estimate}");
}
