//! Times of day, as every combination of some hours, minutes and seconds.

pub(super) const ALL_HOURS: u64 = (1 << 24) - 1;

/// In each set, bit `n` stands for the value `n`.
#[derive(Clone, Copy)]
pub(super) struct Times {
    pub hours: u64,
    pub minutes: u64,
    pub seconds: u64,
}

impl Times {
    pub fn count(self) -> i64 {
        size(self.hours) * size(self.minutes) * size(self.seconds)
    }

    /// How many lie before a second of the day.
    pub fn count_before(self, time: i64) -> i64 {
        let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
        let below = |set: u64, value: i64| size(set & ((1 << value) - 1));
        let has = |set: u64, value: i64| (set >> value & 1) as i64;
        let in_hour = below(self.minutes, minute) * size(self.seconds)
            + has(self.minutes, minute) * below(self.seconds, second);
        below(self.hours, hour) * size(self.minutes) * size(self.seconds)
            + has(self.hours, hour) * in_hour
    }

    /// The second of the day at an index below the count.
    pub fn at(self, index: i64) -> i64 {
        let (minutes, seconds) = (size(self.minutes), size(self.seconds));
        nth_bit(self.hours, index / seconds / minutes) * 3600
            + nth_bit(self.minutes, index / seconds % minutes) * 60
            + nth_bit(self.seconds, index % seconds)
    }

    /// The first at or after a second of the day.
    pub fn first_from(self, time: i64) -> Option<i64> {
        let index = self.count_before(time);
        (index < self.count()).then(|| self.at(index))
    }
}

pub(super) fn size(set: u64) -> i64 {
    set.count_ones().into()
}

/// The position of a set bit, where the lowest has index 0.
pub(super) fn nth_bit(set: u64, index: i64) -> i64 {
    if index < set.trailing_ones().into() {
        return index;
    }
    (0..index).fold(set, |rest, _| rest & (rest - 1)).trailing_zeros().into()
}
