//! Choosing how to search.

use std::time::Duration;

use super::bisect::can_join_rows;
use super::join;
use super::plan::Plan;
use crate::connect::{Grouping, HashFunction, Hashing, Selection, restarting};
use crate::model::{Algorithm, Result, Sides};

/// So few rows are fetched in less time than it takes to find a better way.
const FEW_ROWS: u64 = 20_000;
/// Above this share of differing rows, most buckets are dirty and checksums save nothing.
pub(super) const DENSE_RATE: f64 = 0.003;
/// Below this, a round trip is too short to distort a trial.
const NEARBY: Duration = Duration::from_millis(3);

/// A way to search.
#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Stream,
    Checksums(Hashing),
    Join,
}

/// The method to start with, and a note if it is not the one that was asked for.
pub(super) async fn choose(plan: &Plan) -> Result<(Method, Option<String>)> {
    let asked = if plan.settings.materialize.is_some() {
        Algorithm::Joindiff
    } else {
        plan.settings.algorithm
    };
    Ok(match asked {
        Algorithm::Stream => (Method::Stream, None),
        Algorithm::Auto => (cheapest(plan).await?, None),
        Algorithm::Hashdiff => match shared_hash(plan).await? {
            Some((hashing, _)) => (Method::Checksums(hashing), None),
            None => (
                Method::Stream,
                Some(
                    "the two sides cannot checksum these columns alike, so every row was fetched"
                        .to_owned(),
                ),
            ),
        },
        Algorithm::Joindiff => match join::obstacle(plan).await? {
            None => (Method::Join, None),
            Some(obstacle) => (
                cheapest(plan).await?,
                Some(format!("the tables were not joined, because {obstacle}")),
            ),
        },
    })
}

async fn cheapest(plan: &Plan) -> Result<Method> {
    let readers = &plan.searchers;
    let rows = plan.expected(|estimate| estimate.matching);
    let can_span = readers
        .iter()
        .all(|reader| reader.connector().can_span(&reader.scan));
    // A view or query may be costly to run, and streaming runs it once.
    let reads_in_pieces = can_span
        || readers
            .iter()
            .all(|reader| reader.connector().can_cut(&reader.scan));
    // Without an index, the number of rows that pass a filter is a weak guess.
    let is_small = plan
        .expected(|estimate| estimate.examined)
        .is_some_and(|rows| rows <= FEW_ROWS);
    if is_small
        || !reads_in_pieces
        || readers.iter().all(|reader| reader.connector().is_local())
        || plan
            .settings
            .expected_rate
            .is_some_and(|rate| rate > DENSE_RATE)
    {
        return Ok(Method::Stream);
    }
    let Some((hashing, round_trip)) = shared_hash(plan).await? else {
        return Ok(Method::Stream);
    };
    if hashing.function == HashFunction::Native {
        return Ok(Method::Checksums(hashing));
    }
    // A digest costs a server more than sending the row does, so it pays only on a slow link.
    let sample = (rows.unwrap_or(0) / 200).clamp(5_000, 25_000);
    let mut took = [Duration::ZERO; 2];
    for (method, took) in [Method::Stream, Method::Checksums(hashing)]
        .into_iter()
        .zip(&mut took)
    {
        let overhead = if round_trip < NEARBY {
            Duration::ZERO
        } else {
            trial(plan, method, 1).await?
        };
        *took = trial(plan, method, sample).await?.saturating_sub(overhead);
    }
    // The trial takes a digest of each row, and one for each bucket is cheaper. Without spans,
    // fetching the dirty buckets hashes every key once more.
    let passes = match can_span {
        true if can_join_rows(plan, readers) => 0.75,
        true => 1.1,
        false => 1.8,
    };
    tracing::info!(rows = sample, stream = ?took[0], checksums = ?took[1], "timed both ways");
    Ok(if took[1].mul_f64(passes) < took[0] {
        Method::Checksums(hashing)
    } else {
        Method::Stream
    })
}

/// How long the slower side takes over this many rows.
async fn trial(plan: &Plan, method: Method, rows: u64) -> Result<Duration> {
    let selection = Selection {
        limit: Some(rows),
        ..Selection::default()
    };
    let took = Sides::try_join(async |side| {
        let reader = plan.searchers[side].part();
        match method {
            Method::Checksums(hashing) => drop(
                reader
                    .checksums(&selection, &hashing, Grouping::KeyHash { mask: 0 })
                    .await?,
            ),
            _ => restarting(|| reader.each_row(&selection, |_| Ok(()))).await?,
        }
        Result::<_>::Ok(reader.context.usage().slowest)
    })
    .await?;
    Ok(took.source.max(took.target))
}

/// The cheapest function for which both servers give the same known answer, and how long the
/// slower one took to give it.
async fn shared_hash(plan: &Plan) -> Result<Option<(Hashing, Duration)>> {
    let readers = Sides::from_fn(|side| plan.searchers[side].part());
    for function in HashFunction::CHEAPEST_FIRST {
        if readers
            .iter()
            .all(|reader| reader.connector().can_hash(&reader.scan, function))
            && let Some(answers) = Sides::try_join(|side| readers[side].fingerprint(function))
                .await?
                .both()
            && answers.source == answers.target
        {
            let round_trip = readers
                .iter()
                .map(|reader| reader.context.usage().slowest)
                .max()
                .unwrap_or_default();
            return Ok(Some((
                Hashing {
                    function,
                    salt: fastrand::i64(1 << 32..1 << 40),
                },
                round_trip,
            )));
        }
    }
    Ok(None)
}
