//! Where the bars of a timeline go.

use crate::dashboard::tone::Tone;

/// How many bars may lie above each other. More share the last level.
const LEVELS: usize = 8;
/// Pixels from one level to the next.
const PITCH: usize = 14;

/// A run or a coming fire. `from` and `to` are percentages of the width.
#[derive(Clone)]
pub(super) struct Bar {
    pub(super) from: f64,
    pub(super) to: f64,
    pub(super) tone: Tone,
    /// Not so for fires that did not run.
    pub(super) is_start: bool,
    pub(super) label: String,
    pub(super) link: String,
}

impl Bar {
    /// Wide enough to be seen, and for a coming fire to be seen hollow.
    pub(super) fn width(&self) -> f64 {
        (self.to - self.from).max(if self.tone == Tone::Coming { 0.7 } else { 0.2 })
    }
}

pub(super) struct Lane {
    pub(super) name: String,
    pub(super) link: String,
    /// Each with its distance from the top, in pixels.
    pub(super) bars: Vec<(Bar, usize)>,
    pub(super) height: usize,
}

impl Lane {
    /// Puts each bar on the first level that is free, so that only runs which overlap are stacked.
    pub(super) fn new(name: String, link: String, mut bars: Vec<Bar>) -> Self {
        bars.sort_by(|a, b| a.from.total_cmp(&b.from));
        let mut ends: Vec<f64> = Vec::new();
        let place = |bar: Bar| {
            let free = ends.iter().position(|&end| end <= bar.from);
            let level = free.unwrap_or(ends.len()).min(LEVELS - 1);
            ends.resize(ends.len().max(level + 1), 0.0);
            ends[level] = ends[level].max(bar.to);
            (bar, 6 + level * PITCH)
        };
        let mut bars: Vec<_> = bars.into_iter().map(place).collect();
        // Where bars crowd, failures are drawn on top.
        bars.sort_by_key(|(bar, _)| bar.tone == Tone::Bad);
        Self { name, link, bars, height: 8 + ends.len().max(1) * PITCH }
    }
}

/// How many runs start in each of so many equal parts of the width.
pub(super) fn starts<'a>(bars: impl Iterator<Item = &'a Bar>, parts: usize) -> Vec<usize> {
    let mut counts = vec![0; parts];
    for bar in bars.filter(|bar| bar.is_start && bar.from > 0.0) {
        // A fire on the minute belongs to the minute that it begins, whatever the rounding.
        counts[((bar.from * parts as f64 / 100.0 + 1e-6) as usize).min(parts - 1)] += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_runs_that_overlap_are_stacked() {
        let bar = |(from, to)| Bar {
            from,
            to,
            tone: Tone::Good,
            is_start: true,
            label: "".into(),
            link: "".into(),
        };
        let bars = [(0.0, 30.0), (10.0, 20.0), (20.0, 40.0), (30.0, 50.0)].map(bar);
        let lane = Lane::new("".into(), "".into(), bars.into());
        let levels: Vec<_> = lane.bars.iter().map(|(_, top)| top / PITCH).collect();
        assert_eq!(levels, [0, 1, 1, 0]);
    }
}
