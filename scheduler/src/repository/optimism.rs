//! Whether transactions may do without locks.
//!
//! An optimistic transaction reads without locks, and its commit checks that nothing has changed.
//! That halves its round trips, but all its work is lost if another gets in its way. So after a
//! conflict, transactions take locks for a while, and for longer if conflicts keep coming.

use std::time::Duration;

use tokio::time::Instant;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// After this long without a conflict, the earlier ones no longer count.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Optimism {
    /// When the last pause ends, and how long it is.
    pause: Option<(Instant, Duration)>,
}

impl Optimism {
    pub fn holds(&self, now: Instant) -> bool {
        self.pause.is_none_or(|(end, _)| end <= now)
    }

    pub fn note_conflict(&mut self, now: Instant) {
        let recent = self.pause.filter(|&(end, _)| now < end + FORGIVEN_AFTER);
        let length = recent.map_or(SHORTEST_PAUSE, |(_, last)| LONGEST_PAUSE.min(2 * last));
        self.pause = Some((now + length, length));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conflicts_that_keep_coming_lengthen_the_pause_until_they_stop() {
        let (mut optimism, mut now) = (Optimism::default(), Instant::now());
        for pause in [1, 2, 4].map(|times| times * SHORTEST_PAUSE) {
            assert!(optimism.holds(now));
            optimism.note_conflict(now);
            assert!(!optimism.holds(now + pause - Duration::from_millis(1)));
            now += pause;
        }
        now += FORGIVEN_AFTER;
        optimism.note_conflict(now);
        assert!(optimism.holds(now + SHORTEST_PAUSE));
    }
}
