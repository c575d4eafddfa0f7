//! Bar charts and time axes. Every position is a percentage of the width or height.

use std::time::Duration;

use askama::Template;
use campanile::inspect::{Bucket, RunInfo, Seconds, TimeSeries, WallClock, rough_duration};
use jiff::Timestamp;

use super::clock::{OnPage, counted, number, span};
use super::tone::{Tone, Toned};

/// A stretch of time, laid from left to right.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) from: Timestamp,
    pub(super) until: Timestamp,
}

pub(super) struct Tick {
    pub(super) x: f64,
    pub(super) label: String,
}

impl Axis {
    pub(super) fn place(self, at: Timestamp) -> f64 {
        let since = |at: Timestamp| at.duration_since(self.from).as_secs_f64();
        (100.0 * since(at) / since(self.until)).clamp(0.0, 100.0)
    }

    /// About `most` marks or fewer, at round times of the viewer's clock.
    pub(super) fn ticks(self, clock: &WallClock, most: i64) -> Vec<Tick> {
        const MINUTES: [i64; 12] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
        let (from, until) = (self.from.as_second(), self.until.as_second());
        let step = MINUTES.into_iter().map(|m| m * 60).find(|step| (until - from) / step <= most);
        let step = step.unwrap_or_else(|| 86_400 * ((until - from) / 86_400 / most + 1));
        // Zones differ from UTC by whole quarters of an hour, and may change that on the way.
        let stride = if step < 900 { 60 } else { 900 };
        let candidates =
            (from.div_euclid(stride) + 1..=until.div_euclid(stride)).map(|n| n * stride);
        let tick = |second: i64| {
            let at = Timestamp::from_second(second).ok()?;
            let wall = second + i64::from(clock.zone.time_zone().to_offset(at).seconds());
            let pattern = if wall % 86_400 == 0 { "%-d %b" } else { "%R" };
            (wall % step == 0).then(|| Tick { x: self.place(at), label: clock.format(at, pattern) })
        };
        candidates.filter_map(tick).filter(|tick| (2.0..98.0).contains(&tick.x)).collect()
    }
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    title: &'static str,
    summary: String,
    /// The labels of the top, the middle and the foot.
    scale: [String; 3],
    columns: Vec<Column>,
    ticks: Vec<Tick>,
}

impl askama::filters::HtmlSafe for Chart {}

struct Column {
    x: f64,
    width: f64,
    label: String,
    /// Heights, each drawn from the foot and in front of the one before.
    bars: Vec<(f64, Tone)>,
}

/// What a column says, and its bars' values.
type Reading = (String, Vec<(f64, Tone)>);

#[derive(Clone, Copy)]
enum Unit {
    Count,
    Percent,
    Seconds,
}

impl Unit {
    /// A round top for the scale, whose half is round too.
    fn ceiling(self, value: f64) -> f64 {
        let unit = match self {
            Self::Count | Self::Percent => 1.0,
            Self::Seconds => [3600.0, 60.0].into_iter().find(|&u| value > u).unwrap_or(0.001),
        };
        let tops = (0..20).flat_map(|power| [2.0, 4.0, 6.0, 10.0].map(|n| n * 10f64.powi(power)));
        tops.map(|top| top * unit).find(|&top| top >= value).unwrap_or(value)
    }

    fn label(self, value: f64) -> String {
        match self {
            Self::Count => number(value),
            Self::Percent => format!("{value}%"),
            Self::Seconds => rough_duration(Duration::from_millis((value * 1e3).round() as u64)),
        }
    }
}

impl Chart {
    fn new(title: &'static str, summary: String, unit: Unit, readings: Vec<Reading>) -> Self {
        let values = readings.iter().flat_map(|(_, bars)| bars).map(|&(value, _)| value);
        let top = unit.ceiling(values.fold(0.0, f64::max));
        let width = 100.0 / readings.len() as f64;
        let column = |(index, (label, bars)): (usize, Reading)| {
            let bars = bars.into_iter().filter(|&(value, _)| value > 0.0);
            // One failure among thousands of runs must still show.
            let bars = bars.map(|(value, tone)| ((100.0 * value / top).max(2.0), tone)).collect();
            Column { x: index as f64 * width, width, label, bars }
        };
        let scale = [unit.label(top), unit.label(top / 2.0), "0".into()];
        let columns = readings.into_iter().enumerate().map(column).collect();
        Self { title, summary, scale, columns, ticks: Vec::new() }
    }

    /// A column for each bucket.
    fn over_time(
        series: &TimeSeries,
        clock: &WallClock,
        (title, summary, unit): (&'static str, String, Unit),
        read: &dyn Fn(&Bucket) -> Reading,
    ) -> Self {
        let buckets = &series.buckets;
        let ticks = || {
            let (first, last) = (buckets.first()?, buckets.last()?);
            let until = last.at.checked_add(series.step.0).ok()?;
            Some(Axis { from: first.at, until }.ticks(clock, 5))
        };
        let dated = |bucket| {
            let (label, bars) = read(bucket);
            (format!("{}: {label}", clock.format(bucket.at, "%a %-d %b %R")), bars)
        };
        let chart = Self::new(title, summary, unit, buckets.iter().map(dated).collect());
        Self { ticks: ticks().unwrap_or_default(), ..chart }
    }

    /// One job's failure rate and durations.
    pub(super) fn of_trend(series: &TimeSeries, clock: &WallClock) -> [Self; 2] {
        let total = |of: fn(&Bucket) -> u64| series.buckets.iter().map(of).sum::<u64>();
        let overall = failure_rate(total(|b| b.failures), total(|b| b.runs));
        let slowest = series.buckets.iter().filter_map(|bucket| bucket.mean_duration).max();
        let slowest = format!("the mean of each stretch, at most {}", span(&slowest));
        [
            Self::over_time(series, clock, ("Failure rate", overall, Unit::Percent), &|b| {
                let share = 100.0 * b.failures as f64 / b.runs.max(1) as f64;
                // A sliver tells a stretch in which all went well from one in which nothing ran.
                let ran = (f64::from(u8::from(b.runs > 0)) * f64::MIN_POSITIVE, Tone::Good);
                (failure_rate(b.failures, b.runs), vec![ran, (share, Tone::Bad)])
            }),
            Self::over_time(series, clock, ("Durations", slowest, Unit::Seconds), &|b| {
                (span(&b.mean_duration), vec![(seconds(b.mean_duration), Tone::Busy)])
            }),
        ]
    }

    /// Runs, failures and lateness.
    pub(super) fn of_series(series: &TimeSeries, clock: &WallClock) -> [Self; 3] {
        let buckets = &series.buckets;
        let chart = |title, summary, unit, read: &dyn Fn(&Bucket) -> Reading| {
            Self::over_time(series, clock, (title, summary, unit), read)
        };
        let total = |of: fn(&Bucket) -> u64| number(buckets.iter().map(of).sum::<u64>());
        let trouble = |failed, missed| format!("{failed} failed, {missed} missed");
        let worst = buckets.iter().filter_map(|bucket| bucket.max_lateness).max();
        [
            chart("Runs", format!("{} ended", total(|b| b.runs)), Unit::Count, &|b| {
                let bars = vec![(b.runs as f64, Tone::Good), (b.failures as f64, Tone::Bad)];
                (format!("{} ended, {} failed", number(b.runs), number(b.failures)), bars)
            }),
            chart(
                "Failures",
                trouble(total(|b| b.failures), total(|b| b.missed)),
                Unit::Count,
                &|b| {
                    let both = (b.failures + b.missed) as f64;
                    let bars = vec![(both, Tone::Warn), (b.failures as f64, Tone::Bad)];
                    (trouble(number(b.failures), number(b.missed)), bars)
                },
            ),
            chart(
                "Lateness",
                format!("worst {}, with the mean in blue", span(&worst)),
                Unit::Seconds,
                &|b| {
                    let (mean, worst) = (b.mean_lateness, b.max_lateness);
                    let bars = vec![(seconds(worst), Tone::Calm), (seconds(mean), Tone::Busy)];
                    (format!("mean {}, worst {}", span(&mean), span(&worst)), bars)
                },
            ),
        ]
    }

    /// How long each of these runs took, given latest first.
    pub(super) fn of_durations(runs: &[RunInfo], clock: &WallClock) -> Option<Self> {
        const FEWEST_COLUMNS: usize = 30;
        let ended = || runs.iter().rev().filter(|r| r.ended_at.is_some() && r.duration.is_some());
        let mut durations: Vec<_> = ended().map(|run| run.duration).collect();
        durations.sort_unstable();
        let (median, longest) = (durations.get(durations.len() / 2)?, durations.last()?);
        let summary = format!("median {}, longest {}", span(median), span(longest));
        let reading = |run: &RunInfo| {
            let (when, took) = (clock.text(&run.scheduled_at), span(&run.duration));
            let bar = (seconds(run.duration).max(f64::MIN_POSITIVE), run.outcome.tone());
            (format!("{when}: {} after {took}", run.outcome), vec![bar])
        };
        let mut readings = vec![Reading::default(); FEWEST_COLUMNS.saturating_sub(durations.len())];
        readings.extend(ended().map(reading));
        Some(Self::new("Durations", summary, Unit::Seconds, readings))
    }
}

/// `2 of 8 runs failed (25%)`. One failure among many is never rounded to none.
pub(super) fn failure_rate(failures: u64, runs: u64) -> String {
    match (100 * failures).checked_div(runs) {
        None => "no runs".into(),
        Some(0) if failures > 0 => {
            format!("{} of {} failed (under 1%)", number(failures), counted(runs, "run"))
        }
        Some(share) => {
            format!("{} of {} failed ({share}%)", number(failures), counted(runs, "run"))
        }
    }
}

fn seconds(long: Option<Seconds>) -> f64 {
    long.unwrap_or_default().0.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_fall_on_round_local_times_across_a_clock_change() {
        let [from, until] =
            ["2027-03-27T12:00:00Z", "2027-03-28T12:00:00Z"].map(|at| at.parse().unwrap());
        let clock = WallClock { now: until, zone: "Europe/Rome".parse().unwrap() };
        let ticks = Axis { from, until }.ticks(&clock, 5);
        let labels: Vec<_> = ticks.iter().map(|tick| &tick.label).collect();
        assert_eq!(labels, ["18:00", "28 Mar", "06:00", "12:00"]);
    }

    #[test]
    fn a_short_stretch_has_ticks_in_a_zone_that_is_off_by_three_quarters() {
        let [from, until] =
            ["2027-03-27T12:00:00Z", "2027-03-27T12:15:00Z"].map(|at| at.parse().unwrap());
        let clock = WallClock { now: until, zone: "Asia/Kathmandu".parse().unwrap() };
        let ticks = Axis { from, until }.ticks(&clock, 12);
        assert_eq!((ticks.len(), &*ticks[0].label), (7, "17:46"));
    }
}
