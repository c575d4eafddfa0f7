//! What becomes of matching wall-clock times when the clocks change.

use super::Zone;
use super::units::{DAY, Seconds, Wall};

/// The first fire strictly after `after`. `next_wall` gives the first match at or after a time.
///
/// With `wall_clock`, it fires whenever the clock shows a match. Without, it fires once for each
/// matching time: in the first pass of a repeated hour, and at the first instant after a gap.
#[inline]
pub(super) fn next_fire(
    after: Seconds,
    zone: &Zone,
    wall_clock: bool,
    next_wall: impl Fn(Wall) -> Option<Wall>,
) -> Option<Seconds> {
    let mut from = after + 1;
    loop {
        let period = zone.period(from);
        let mut wall = from + period.offset;
        if !wall_clock {
            // Go on from where the old clock stopped: that takes in the times of a gap,
            // and leaves out the second pass of a repeated hour.
            let stopped = period.start + period.previous_offset;
            wall = if from == period.start { stopped } else { wall.max(stopped) };
        }
        let found = next_wall(wall).map(|wall| (wall - period.offset).max(period.start));
        from = match found {
            Some(found) if found < period.end => return Some(found),
            // Clocks about to go back may show a match again.
            _ if period.end - from <= 2 * DAY => period.end,
            found => period.end.max(found? - 2 * DAY),
        };
    }
}
