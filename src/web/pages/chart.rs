//! Charts, as SVG.
//!
//! Lines are drawn in a box that stretches, and labels are placed by percentages around it. So one drawing fits
//! any width, with text of the same size.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::TimeDelta;
use maud::{Markup, html};
use serde::Deserialize;

use crate::config::{Pair, RunKind};
use crate::monitor::{RunOutcome, TREND_LENGTH, Time, elapsed};
use crate::store::StoredRun;
use crate::text::{counted, percent};

/// Runs that fall into one interval are drawn as the worst of them, so that no spike is lost.
const INTERVALS: usize = 200;
/// A line is not drawn across a pause of more turns than this.
const TURNS_BRIDGED: u32 = 3;
const SHORTEST_SPAN: TimeDelta = TimeDelta::seconds(30);
const SCOPES: [(&str, &str); 2] = [("window", "Window"), ("full", "Whole table")];

/// The part of a run's record that is drawn. A run that failed has none of it.
#[derive(Deserialize)]
pub(super) struct Point {
    scope: Option<String>,
    difference_ratio: Option<f64>,
    #[serde(default)]
    breached: bool,
}

#[derive(Clone, Copy, Default)]
struct Interval {
    /// By [`SCOPES`].
    ratios: [Option<f64>; 2],
    failures: u64,
    was_breached: bool,
}

/// `runs` are newest first.
pub(super) fn history(runs: &[StoredRun<Point>], pair: &Pair, now: Time) -> Markup {
    let Some(oldest) = runs.last() else {
        return html! { p.empty { "No run in this range." } };
    };
    let start = oldest.finished.min(now - SHORTEST_SPAN);
    let span = elapsed(start, now);
    let intervals = intervals(runs, start, span);
    let threshold = pair.slo.max_difference.ratio();
    let highest = intervals
        .iter()
        .flat_map(|interval| interval.ratios)
        .flatten()
        .fold(threshold, f64::max);
    let (step, steps) = scale(highest);
    let y = |ratio: f64| 100.0 - 100.0 * ratio / (step * f64::from(steps));
    let moment = |share: f64| (start + span.mul_f64(share)).format(time_format(span));
    let has = |scope: usize| {
        intervals
            .iter()
            .any(|interval| interval.ratios[scope].is_some())
    };
    let bridged = |scope| longest_pause(pair, scope, now).div_duration_f64(span) * INTERVALS as f64;
    html! {
        div.chart {
            svg role="img" aria-label="The share of differing rows over time, against the SLO" {
                @for ratio in (0..=steps).map(|line| step * f64::from(line)) {
                    line.grid x2="100%" y1=(at(y(ratio))) y2=(at(y(ratio))) {}
                    text x="-8" y=(at(y(ratio))) dy="4" text-anchor="end" { (percent(ratio)) }
                }
                @for (share, anchor) in [(0.0, "start"), (0.5, "middle"), (1.0, "end")] {
                    text x=(at(share * 100.0)) y="100%" dy="24" text-anchor=(anchor) { (moment(share)) }
                }
                svg viewBox={ "0 0 " (INTERVALS) " 100" } preserveAspectRatio="none" {
                    @for (scope, (class, _)) in SCOPES.iter().enumerate().rev() {
                        @for results in lines(&intervals, scope, bridged(scope)) {
                            @let points: Vec<_> = results.iter().map(|&(x, ratio)| (x as f64 + 0.5, y(ratio))).collect();
                            path.area.(class) d={ (line(&points)) "V100H" (points[0].0) "Z" } {}
                            path.series.(class).lone[points.len() == 1] d=(line(&points)) {}
                        }
                    }
                    path.limit d={ "M0 " (format!("{:.2}", y(threshold))) "H" (INTERVALS) } {}
                    @for (x, interval) in intervals.iter().enumerate() {
                        @if interval.failures > 0 || interval.was_breached {
                            path.mark.failed[interval.failures > 0] d={ "M" (x) ".5 103.5h0" } {}
                        }
                        @if let Some(description) = describe(interval) {
                            rect.spot x=(x) width="1" height="106" {
                                title { (moment(x as f64 / INTERVALS as f64)) (description) }
                            }
                        }
                    }
                }
            }
        }
        ul.legend {
            @for (scope, (class, name)) in SCOPES.iter().enumerate() { @if has(scope) { li.(class) { (name) } } }
            li.limit { "SLO " (pair.slo.max_difference) }
            @if intervals.iter().any(|interval| interval.was_breached) { li.mark { "Breached" } }
            @if intervals.iter().any(|interval| interval.failures > 0) { li.mark.failed { "Failed run" } }
        }
    }
}

fn intervals(runs: &[StoredRun<Point>], start: Time, span: Duration) -> Vec<Interval> {
    let mut intervals = vec![Interval::default(); INTERVALS];
    for run in runs
        .iter()
        .filter(|run| run.outcome != RunOutcome::Cancelled.as_str())
    {
        let place = elapsed(start, run.finished).div_duration_f64(span) * INTERVALS as f64;
        let interval = &mut intervals[(place as usize).min(INTERVALS - 1)];
        let scope = usize::from(run.detail.scope.as_deref() != Some("window"));
        match run.detail.difference_ratio {
            Some(ratio) => {
                interval.ratios[scope] = Some(interval.ratios[scope].unwrap_or(0.0).max(ratio))
            }
            None => interval.failures += 1,
        }
        interval.was_breached |= run.detail.breached;
    }
    intervals
}

fn longest_pause(pair: &Pair, scope: usize, now: Time) -> Duration {
    let measures_it = |kind: RunKind| pair.is_windowed(kind) == (scope == 0);
    let schedules = pair
        .schedules
        .iter()
        .filter(|(kind, _)| measures_it(**kind));
    let period = schedules.map(|(_, schedule)| schedule.period(now)).min();
    period.unwrap_or_default().saturating_mul(TURNS_BRIDGED)
}

/// A scope's results, cut wherever nothing was measured for longer than `bridged` intervals.
fn lines(intervals: &[Interval], scope: usize, bridged: f64) -> Vec<Vec<(usize, f64)>> {
    let results = intervals
        .iter()
        .enumerate()
        .filter_map(|(x, interval)| Some((x, interval.ratios[scope]?)));
    let results: Vec<_> = results.collect();
    let lines = results.chunk_by(|before, after| (after.0 - before.0) as f64 <= bridged + 1.0);
    lines.map(<[_]>::to_vec).collect()
}

fn describe(interval: &Interval) -> Option<String> {
    let ratios = SCOPES.iter().zip(interval.ratios);
    let mut text: String = ratios
        .filter_map(|((_, name), ratio)| Some(format!("\n{name}: {}", percent(ratio?))))
        .collect();
    if interval.failures > 0 {
        text += &format!("\n{} failed", counted(interval.failures, "run", "runs"));
    }
    (!text.is_empty()).then_some(text)
}

/// A round step, and how many of them reach `highest`.
fn scale(highest: f64) -> (f64, u32) {
    let highest = if highest > 0.0 { highest } else { 0.01 };
    let magnitude = 10_f64.powf((highest / 4.0).log10().floor());
    let steps = [1.0, 2.0, 2.5, 5.0].map(|factor| factor * magnitude);
    let step = steps
        .into_iter()
        .find(|step| step * 4.0 >= highest)
        .unwrap_or(10.0 * magnitude);
    (step, (highest / step - 1e-9).ceil() as u32)
}

fn time_format(span: Duration) -> &'static str {
    match span.as_secs() {
        ..1_800 => "%T",
        1_800..72_000 => "%R",
        _ => "%b %-d %R",
    }
}

fn at(percentage: f64) -> String {
    format!("{percentage:.2}%")
}

/// The closing `h0` makes a lone point show as a dot.
fn line(points: &[(f64, f64)]) -> String {
    let points: Vec<String> = points.iter().map(|(x, y)| format!("{x} {y:.1}")).collect();
    format!("M{}h0", points.join("L"))
}

/// A bar for each of the last runs, against the threshold.
pub(super) fn sparkline(trend: &VecDeque<Option<f32>>, threshold: f64) -> Markup {
    const HEIGHT: f32 = 24.0;
    let threshold = threshold as f32;
    let top = trend
        .iter()
        .flatten()
        .fold(threshold * 1.25, |top, &ratio| top.max(ratio));
    let height = |ratio: f32| 2.0 + (HEIGHT - 2.0) * ratio / top.max(f32::MIN_POSITIVE);
    let [mut within, mut over, mut failed] = [const { String::new() }; 3];
    for (place, ratio) in (0..TREND_LENGTH).rev().zip(trend.iter().rev()) {
        let (bars, height) = match *ratio {
            Some(ratio) if ratio > threshold => (&mut over, height(ratio)),
            Some(ratio) => (&mut within, height(ratio)),
            None => (&mut failed, HEIGHT / 3.0),
        };
        *bars += &format!("M{} {HEIGHT}v-{height:.0}", place * 5 + 2);
    }
    html! {
        svg.spark viewBox={ "0 0 " (TREND_LENGTH * 5) " " (HEIGHT) } role="img" aria-label="The last runs" {
            @for (class, bars) in [("within", within), ("over", over), ("failed", failed)] {
                @if !bars.is_empty() { path.(class) d=(bars) {} }
            }
            @if threshold > 0.0 && !trend.is_empty() {
                path.limit d={ "M0 " (format!("{:.1}", HEIGHT - height(threshold))) "H" (TREND_LENGTH * 5) } {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_reaches_the_highest_value() {
        for (highest, top) in [
            (0.0, "1%"),
            (1.0, "100%"),
            (0.37, "40%"),
            (0.001, "0.1%"),
            (1.1e-7, "0.000015%"),
        ] {
            let (step, steps) = scale(highest);
            assert_eq!(percent(step * f64::from(steps)), top);
        }
    }

    #[test]
    fn a_spike_outlives_the_runs_around_it_and_a_pause_breaks_the_line() {
        let run = |(second, ratio)| {
            let time = Time::UNIX_EPOCH + TimeDelta::seconds(second);
            StoredRun {
                run: "scheduled".into(),
                started: time,
                finished: time,
                outcome: "ok".into(),
                detail: Point {
                    scope: Some("full".into()),
                    difference_ratio: ratio,
                    breached: false,
                },
            }
        };
        let runs = [
            (0, Some(0.0)),
            (1, Some(0.5)),
            (2, Some(0.0)),
            (15, Some(0.0)),
            (505, None),
            (1_005, Some(0.1)),
        ];
        let intervals = intervals(&runs.map(run), Time::UNIX_EPOCH, Duration::from_secs(2_000));
        assert_eq!(
            lines(&intervals, 1, 3.0),
            [vec![(0, 0.5), (1, 0.0)], vec![(100, 0.1)]]
        );
        assert_eq!(intervals[50].failures, 1);
    }
}
