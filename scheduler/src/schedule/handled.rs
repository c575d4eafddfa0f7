//! A set of handled nominal instants, in a fixed number of bytes.
//!
//! A day that moves is handled time by time, and several days may be under way at once. But an
//! occurrence never lands after one that has both a later day and a later time. So one *mark*
//! stands for its own time and the earlier ones, on its own day and the earlier ones.

use serde::{Deserialize, Serialize};

use super::units::{DAY, Micros, SECOND};

pub(super) const A_DAY: Micros = DAY * SECOND;
/// One calendar needs one mark. Each edit that leaves a day half handled needs another.
const MOST_MARKS: usize = 4;
const UNUSED: Micros = Micros::MIN;

/// All of these are wall-clock times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Handled {
    /// Everything before this has been handled.
    pub before: Micros,
    /// Their days rise and their times fall.
    marks: [Micros; MOST_MARKS],
}

impl Handled {
    pub const NOTHING: Self = Self { before: Micros::MIN, marks: [UNUSED; MOST_MARKS] };

    /// If a time has been handled: the one through which those that follow it have been too.
    pub fn through(self, wall: Micros) -> Option<Micros> {
        let marked = self.marks().filter(|&mark| stands_for(mark, wall));
        let ends = marked.map(|mark| on_day_of(wall, mark));
        ends.chain((wall < self.before).then(|| self.before - 1)).max()
    }

    /// The end of the part of a day that no mark divides, from a time in it.
    pub fn alike_through(self, wall: Micros) -> Micros {
        let edges = self.marks().chain([self.before.saturating_sub(1)]);
        let edges = edges.map(|edge| on_day_of(wall, edge)).filter(|&edge| edge >= wall);
        edges.min().unwrap_or(midnight(wall) + A_DAY - 1)
    }

    pub fn with_all_before(self, wall: Micros) -> Self {
        let before = self.before.max(wall);
        Self { before, ..self }.retain(|mark| mark >= before)
    }

    /// Adds a mark. To make room, two become one if that one `is_handled` too. Failing that, the
    /// oldest is forgotten: a second run has the same idempotency key, but a lost one goes unseen.
    pub fn with_mark(self, new: Micros, is_handled: impl Fn(Micros) -> bool) -> Self {
        if self.through(new).is_some() {
            return self;
        }
        let mut marks: Vec<_> = self.marks().filter(|&mark| !stands_for(new, mark)).collect();
        marks.insert(marks.partition_point(|&mark| mark < new), new);
        if marks.len() > MOST_MARKS {
            let joined = marks.windows(2).map(|pair| on_day_of(pair[1], pair[0]));
            let room = joined.enumerate().find(|&(_, joined)| is_handled(joined));
            if let Some((index, joined)) = room {
                marks[index + 1] = joined;
            }
            marks.remove(room.map_or(0, |(index, _)| index));
        }
        self.with_only(marks.into_iter())
    }

    pub fn retain(self, keep: impl Fn(Micros) -> bool) -> Self {
        self.with_only(self.marks().filter(|&mark| keep(mark)))
    }

    fn marks(self) -> impl Iterator<Item = Micros> {
        self.marks.into_iter().filter(|&mark| mark != UNUSED)
    }

    fn with_only(self, mut marks: impl Iterator<Item = Micros>) -> Self {
        Self { marks: [(); MOST_MARKS].map(|()| marks.next().unwrap_or(UNUSED)), ..self }
    }
}

fn stands_for(mark: Micros, wall: Micros) -> bool {
    wall <= mark && wall <= on_day_of(wall, mark)
}

pub(super) fn midnight(wall: Micros) -> Micros {
    wall - wall.rem_euclid(A_DAY)
}

/// The time of day of `time`, on the day of `day`.
pub(super) fn on_day_of(day: Micros, time: Micros) -> Micros {
    midnight(day) + time.rem_euclid(A_DAY)
}
