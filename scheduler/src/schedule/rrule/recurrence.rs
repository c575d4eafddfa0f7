//! The instants of a recurrence, once it has a start and a zone.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use foldhash::HashMap;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::pattern::Pattern;
use super::source::Rrule;
use super::stamp::Stamp;
use crate::schedule::units::{DAY, SECOND, Seconds, Wall, ceil};
use crate::schedule::{ScheduleError, Zone, clock_rule};

/// 1900-01-01. An earlier start would make the search for a first occurrence slow.
const EARLIEST_START: Wall = -25_567 * DAY;

#[derive(Clone)]
pub(in crate::schedule) struct Recurrence<'a> {
    rules: Vec<Placed<'a>>,
    /// Both are ascending.
    added: Vec<Seconds>,
    removed: Vec<RangeInclusive<Seconds>>,
}

/// One rule on the line of instants.
#[derive(Clone)]
struct Placed<'a> {
    pattern: Pattern<'a>,
    zone: Zone,
    start: Seconds,
    start_wall: Wall,
    last: Seconds,
}

impl Rrule {
    /// The instant and the wall-clock time that it counts from, given its timing's start.
    pub(super) fn start(&self, start: Option<Timestamp>, zone: &Zone) -> Option<(Seconds, Wall)> {
        let written = self.0.start.as_ref().map(|it| (it.instant(zone), it.wall(zone)));
        let second = start.map(|start| (ceil(start) + SECOND - 1).div_euclid(SECOND));
        written.or_else(|| second.map(|at| (at, zone.wall(at))))
    }

    /// Refuses a start that is missing where it matters, or too early.
    pub(in crate::schedule) fn check_start(
        &self,
        start: Option<Timestamp>,
        zone: &Zone,
    ) -> Result<(), ScheduleError> {
        let fault = match self.start(start, zone) {
            Some((_, wall)) => (wall < EARLIEST_START).then(|| "cannot start before 1900".into()),
            None => (self.0.rules.iter().find_map(|rule| rule.needs_start()))
                .map(|why| format!("needs a start or a DTSTART line: {why}")),
        };
        fault
            .map_or(Ok(()), |fault| Err(ScheduleError::new(format!("the recurrence rule {fault}"))))
    }
}

impl<'a> Recurrence<'a> {
    pub fn new(rrule: &'a Rrule, start: Option<Timestamp>, zone: &Zone) -> Self {
        let lines = &*rrule.0;
        // A rule that needs no start is the same from any midnight.
        let (start, start_wall) = rrule.start(start, zone).unwrap_or_else(|| (zone.resolve(0), 0));
        let rules = lines.rules.iter().enumerate().map(|(index, rule)| {
            let last = rule.until.as_ref().map_or(Seconds::MAX, |until| until.last_second(zone));
            let pattern = Pattern::new(rule, start_wall);
            let mut placed = Placed { pattern, zone: zone.clone(), start, start_wall, last };
            if let Some(count) = rule.count {
                let name = format!("{index} {zone} {rrule}");
                let key = xxh3_128_with_seed(name.as_bytes(), start as u64);
                placed.last = remembered(key, || placed.last_of(count));
            }
            placed
        });

        let instant = |stamp: &Stamp| match stamp {
            Stamp::Date(day) => zone.resolve(day * DAY + start_wall.rem_euclid(DAY)),
            _ => stamp.instant(zone),
        };
        let mut added: Vec<_> = lines.added.iter().map(instant).collect();
        if lines.rules.is_empty() && lines.start.is_some() {
            added.push(start);
        }
        added.sort_unstable();

        let stretch = |stamp: &Stamp| stamp.instant(zone)..=stamp.last_second(zone);
        let mut removed: Vec<_> = lines.removed.iter().map(stretch).collect();
        removed.retain(|it| !it.is_empty());
        removed.sort_unstable_by_key(|it| (*it.start(), -it.end()));
        // An instant within a date that is removed whole would spoil the order of the ends.
        removed.dedup_by(|later, earlier| later.end() <= earlier.end());
        Self { rules: rules.collect(), added, removed }
    }

    /// The first occurrence strictly after an instant.
    pub fn next_after(&self, mut after: Seconds) -> Option<Seconds> {
        loop {
            let added = self.added.get(self.added.partition_point(|&at| at <= after));
            let by_rules = self.rules.iter().filter_map(|rule| rule.next_after(after));
            let next = by_rules.chain(added.copied()).min()?;
            match self.removed.get(self.removed.partition_point(|it| *it.end() < next)) {
                Some(removed) if removed.contains(&next) => after = *removed.end(),
                _ => return Some(next),
            }
        }
    }

    /// The first time from `from` of the rules that fire once for each wall-clock time.
    pub fn pinned_from(&self, from: Wall) -> Option<Wall> {
        let pinned = self.rules.iter().filter(|rule| !rule.pattern.covers_all_hours());
        pinned.filter_map(|rule| rule.pattern.next_wall(from)).min()
    }

    /// Whether a rule fires whenever the clock shows a match.
    pub fn follows_wall_clock(&self) -> bool {
        self.rules.iter().any(|rule| rule.pattern.covers_all_hours())
    }

    /// Whether the first occurrence of a day decides which others that day has.
    pub fn days_are_alike(&self) -> bool {
        matches!(&self.rules[..], [only] if only.pattern.days_are_alike())
            && (self.added.is_empty() && self.removed.is_empty())
    }
}

impl Placed<'_> {
    fn next_after(&self, after: Seconds) -> Option<Seconds> {
        let next_wall = |wall| self.pattern.next_wall(wall);
        let next = if after >= self.last {
            None
        } else if after < self.start && next_wall(self.start_wall)? == self.start_wall {
            // A start that fits the rule fires, even in the second pass of a repeated hour.
            Some(self.start)
        } else {
            let (after, wall_clock) = (after.max(self.start - 1), self.pattern.covers_all_hours());
            clock_rule::next_fire(after, &self.zone, wall_clock, next_wall)
        };
        next.filter(|&next| next <= self.last)
    }

    /// The instant of its occurrence number `count`, or the end of time if it has fewer.
    ///
    /// It goes by the stretches in which date and offset stay the same, and counts through each
    /// look of such a stretch once, so that a count of a billion seconds is quick too.
    fn last_of(&self, count: u32) -> Seconds {
        let mut counted = HashMap::default();
        let (mut left, mut next) = (count, self.next_after(self.start - 1));
        while let Some(first) = next {
            // A fire at the end of a gap, or at the start, says nothing about the rest of its day.
            let regular = first != self.zone.period(first).start && first != self.start;
            let end = if regular { self.zone.spell_end(first) } else { first + 1 };
            let look = (self.zone.wall(first).rem_euclid(DAY), end - first);
            let look = Some(look).filter(|_| regular && self.pattern.days_are_alike());
            if let Some(&fires) = look.and_then(|look| counted.get(&look))
                && fires < left
            {
                (left, next) = (left - fires, self.next_after(end - 1));
                continue;
            }
            let before = left;
            while let Some(at) = next.filter(|&at| at < end) {
                if left == 1 {
                    return at;
                }
                (left, next) = (left - 1, self.next_after(at));
            }
            counted.extend(look.map(|look| (look, before - left)));
        }
        Seconds::MAX
    }
}

/// A trigger's timetable is made anew at each fire, and must not count from the start each time.
fn remembered(key: u128, work_out: impl FnOnce() -> Seconds) -> Seconds {
    const MOST: usize = 4096;
    thread_local! {
        static LAST_INSTANTS: RefCell<HashMap<u128, Seconds>> = RefCell::default();
    }
    LAST_INSTANTS.with_borrow_mut(|known| {
        if known.len() > MOST {
            known.clear();
        }
        *known.entry(key).or_insert_with(work_out)
    })
}
