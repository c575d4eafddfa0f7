//! Counting starts, so that no stretch of a rate's period holds more than it allows.
//!
//! Starts that come close together are noted as one group, under the instant of the last. That
//! keeps the log short at any rate, and errs only towards waiting.

use std::time::Duration;

use crate::model::{Gate, Moment, Rate};

/// A period is cut into this many slices, and the starts of one slice are one group.
const SLICES: u32 = 64;
/// A log that is further ahead of the clock than this shows that the clock has been set back.
const TOLERATED_LEAD: Duration = Duration::from_secs(1);

/// How many may start now, or when the next one may.
pub(super) fn room(gate: &Gate, rate: Rate, now: Moment) -> Result<usize, Moment> {
    // Older starts have been forgotten that would still count at this reading of the clock.
    if let Some(&(last, _)) = gate.starts.last().filter(|&&(last, _)| now < last) {
        return Err(last);
    }
    let mut left = rate.starts;
    for &(at, count) in gate.starts.iter().rev().take_while(|&&(at, _)| now < at + rate.period) {
        left = left.saturating_sub(count);
        if left == 0 {
            return Err(at + rate.period);
        }
    }
    Ok(left as usize)
}

pub(super) fn count(gate: &mut Gate, rate: Rate, now: Moment) {
    let slice = ((rate.period / SLICES).as_micros() as i64).max(1);
    let over = gate.starts.partition_point(|&(at, _)| at + rate.period <= now);
    gate.starts.drain(..over);
    match gate.starts.last_mut() {
        Some((at, count)) if now.micros() / slice <= at.micros() / slice => {
            (*at, *count) = (now.max(*at), count.saturating_add(1));
        }
        _ => gate.starts.push((now, 1)),
    }
}

/// How far the clock has been set back since the gate was last used, if it has.
pub(super) fn lead(gate: &Gate, now: Moment) -> Option<Duration> {
    let latest = gate.starts.last().map(|&(at, _)| at).max(gate.hold.map(|(since, _)| since))?;
    Some(latest.since(now)).filter(|&lead| lead > TOLERATED_LEAD)
}

/// Goes on as if no time had passed since the gate was last used.
pub(super) fn set_back(gate: &mut Gate, by: Duration) {
    gate.starts.iter_mut().for_each(|(at, _)| *at = *at - by);
    gate.hold = gate.hold.map(|(since, until)| (since - by, until - by));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::samples::second;

    #[test]
    fn no_period_holds_too_many_starts_and_a_backlog_loses_little() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (starts, millis) in [(1, 1000), (50, 1000), (10_000, 1000), (7, 90_000)] {
            let rate = Rate::new(starts, Duration::from_millis(millis));
            let (mut gate, mut now, mut all) = (Gate::default(), second(0), Vec::new());
            while now < second(0) + 20 * rate.period {
                match room(&gate, rate, now) {
                    Ok(_) => {
                        count(&mut gate, rate, now);
                        all.push(now);
                        now = now + (rate.period / starts).mul_f64(rng.f64());
                    }
                    Err(opens) => now = opens,
                }
                assert!(gate.starts.len() <= SLICES as usize + 2);
            }
            let mut one_too_many = all.windows(starts as usize + 1);
            assert!(one_too_many.all(|it| it[0] + rate.period <= it[starts as usize]), "{rate}");
            assert!(all.len() as u32 >= 19 * starts, "{rate}: {}", all.len());
        }
    }

    #[test]
    fn a_clock_that_is_set_back_costs_at_most_one_period() {
        let (mut gate, rate) = (Gate::default(), Rate::per_minute(1));
        count(&mut gate, rate, second(9000));
        let by = lead(&gate, second(100)).unwrap();
        set_back(&mut gate, by);
        assert_eq!(room(&gate, rate, second(100)), Err(second(160)));
    }
}
