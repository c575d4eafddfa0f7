//! Pacing check-ins, so that neither a silent connection nor a slow store costs a node its lease.

use std::time::Duration;

/// Enough for a new connection to a busy server.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
const RETRY_EVERY: Duration = Duration::from_millis(250);

/// How long to wait for each call of a check-in, given the slowest call of the last one. At first
/// that is as long as still leaves time to try a new connection before runs are fenced.
pub(crate) fn patience(interval: Duration, slowest: Duration) -> Duration {
    (slowest * 3 / 2).clamp(interval * 9 / 20, 2 * interval).max(LEAST_PATIENCE)
}

/// Whether a call took so long that a check-in should do nothing but renew the lease.
pub(crate) fn is_slow(interval: Duration, call: Duration) -> bool {
    call > (interval / 20).max(Duration::from_millis(100))
}

/// How old the lease may grow before the next check-in begins. After a slow one the next begins
/// early, so that it ends about when a quick one would.
pub(crate) fn rest(interval: Duration, took: Duration) -> Duration {
    if is_slow(interval, took) { interval - took.min(interval / 2) } else { interval }
}

/// How long to wait before a failed check-in is tried again. One that has waited for an answer goes
/// on at once, since a slow store needs all the time that is left.
pub(crate) fn rest_after_failure(took: Duration) -> Duration {
    RETRY_EVERY.saturating_sub(took)
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Duration = crate::DEFAULT_CHECK_IN;

    #[test]
    fn patience_follows_a_slow_store_up_to_a_lease() {
        let after = |interval, took| patience(interval, Duration::from_millis(took)).as_millis();
        assert_eq!([5, 3000, 60_000].map(|took| after(USUAL, took)), [3375, 4500, 15_000]);
        assert_eq!(after(Duration::from_millis(100), 5), 1000);
    }

    #[test]
    fn a_check_in_that_timed_out_leaves_time_for_two_round_trips_of_a_second() {
        let waited = patience(USUAL, Duration::ZERO);
        let renewed_after = waited + rest_after_failure(waited) + Duration::from_secs(2);
        assert!(renewed_after < USUAL - crate::rules::takeover::cancel_margin(2 * USUAL));
    }

    #[test]
    fn only_a_slow_check_in_brings_the_next_forward() {
        let after = |took| rest(USUAL, Duration::from_millis(took)).as_millis();
        assert_eq!([5, 2000, 6000].map(after), [7500, 5500, 3750]);
    }
}
