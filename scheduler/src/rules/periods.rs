//! Stretches of time, such as those for which a trigger was paused.

use std::time::Duration;

use jiff::Timestamp;

use crate::model::Moment;
use crate::schedule::{Cursor, Stretch, Timetable};

/// They are in order, and apart from each other. Each includes its end, and not its start: what
/// was due when a pause began is still owed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Periods(Vec<(Moment, Moment)>);

impl Periods {
    /// Joins those that overlap.
    pub fn new(all: impl IntoIterator<Item = (Moment, Moment)>) -> Self {
        let mut all: Vec<_> = all.into_iter().filter(|(start, end)| start < end).collect();
        all.sort_unstable();
        all.dedup_by(|next, last| {
            let joins = next.0 <= last.1;
            last.1 = if joins { last.1.max(next.1) } else { last.1 };
            joins
        });
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Moment, Moment)> {
        self.0.iter().copied()
    }

    /// The end of the period that an instant falls within.
    pub fn end_around(&self, at: Moment) -> Option<Moment> {
        self.iter().find(|&(start, end)| start < at && at <= end).map(|(_, end)| end)
    }

    /// How much of them lies after an instant.
    pub fn length_after(&self, at: Moment) -> Duration {
        self.iter().map(|(start, end)| end.since(start.max(at))).sum()
    }

    /// The occurrences from a cursor up to `last`, in stretches, each with whether it is due
    /// within these periods.
    pub fn split(
        &self,
        table: &Timetable,
        mut cursor: Cursor,
        last: Timestamp,
    ) -> Vec<(Stretch, bool)> {
        let edges = self.iter().flat_map(|(start, end)| [(start, false), (end, true)]);
        let edges = edges.map(|(edge, within)| (table.due_through(edge.into()).min(last), within));
        let stretch = |(through, within)| {
            let (moved, stretch) = table.skip_through(cursor, through);
            cursor = moved;
            Some((stretch?, within))
        };
        edges.chain([(last, false)]).filter_map(stretch).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_are_joined_and_include_only_their_ends() {
        let at = Moment::from_micros;
        let all = [(50, 60), (10, 30), (20, 25), (30, 40), (45, 45)];
        let periods = Periods::new(all.map(|(start, end)| (at(start), at(end))));
        assert_eq!(Vec::from_iter(periods.iter()), [(at(10), at(40)), (at(50), at(60))]);
        let ends = [10, 11, 40, 45].map(|instant| periods.end_around(at(instant)));
        assert_eq!(ends, [None, Some(at(40)), Some(at(40)), None]);
        assert_eq!(periods.length_after(at(35)), Duration::from_micros(15));
    }
}
