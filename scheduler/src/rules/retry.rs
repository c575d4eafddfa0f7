//! Whether and when a fire is tried again.

use std::time::Duration;

use crate::model::key::clip;
use crate::model::{Backoff, Cause, Firing, JobOptions, Outcome, Stop};

const ENQUEUED_RETRIES: u32 = 10;
/// A run under which this many nodes have died is taken to be what kills them.
const MOST_CRASHES: u32 = 5;
const ERRORS_KEPT: usize = 11;
pub(crate) const LONGEST_ERROR: usize = 2000;

/// How a run came to its end.
#[derive(Clone, Debug)]
pub(crate) enum RunResult {
    Succeeded,
    Failed(String),
    /// It failed in a way that another attempt cannot mend.
    GaveUp(String),
    Snoozed(Duration),
    Vetoed(String),
    Stopped(Stop),
    /// Its node died.
    Lost,
    /// The store forgot how it ended, and so has its node.
    Forgotten,
}

impl RunResult {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Succeeded => Outcome::Succeeded,
            Self::Failed(_) | Self::GaveUp(_) => Outcome::Failed,
            Self::Snoozed(_) => Outcome::Snoozed,
            Self::Vetoed(_) => Outcome::Vetoed,
            Self::Stopped(Stop::TimedOut | Stop::Silent) => Outcome::TimedOut,
            Self::Stopped(Stop::Cancelled | Stop::Replaced) => Outcome::Cancelled,
            Self::Stopped(Stop::Fenced | Stop::Shutdown | Stop::Displaced)
            | Self::Lost
            | Self::Forgotten => Outcome::Interrupted,
        }
    }

    pub fn message(&self) -> Option<String> {
        self.text().map(|text| clip(text, LONGEST_ERROR))
    }

    pub fn text(&self) -> Option<&str> {
        Some(match self {
            Self::Succeeded | Self::Snoozed(_) => return None,
            Self::Failed(message) | Self::GaveUp(message) | Self::Vetoed(message) => message,
            Self::Stopped(Stop::TimedOut) => "it took longer than its timeout",
            Self::Stopped(Stop::Silent) => "it gave no sign of life within its heartbeat_timeout",
            Self::Stopped(Stop::Cancelled) => "it was cancelled",
            Self::Stopped(Stop::Replaced) => "a later fire replaced it",
            Self::Stopped(Stop::Fenced) => "its node could not check in",
            Self::Stopped(Stop::Shutdown) => "its node was stopped",
            Self::Lost => "its node died",
            Self::Stopped(Stop::Displaced) => "another run was given its place",
            Self::Forgotten => "the store forgot how it ended",
        })
    }
}

pub(crate) enum NextAttempt {
    Done,
    /// This fire, after this long.
    Again(Firing, Duration),
    Dead(Firing),
}

/// `chance` is a random number from 0 to 1.
pub(crate) fn next(
    options: &JobOptions,
    fire: &Firing,
    end: &RunResult,
    chance: f64,
) -> NextAttempt {
    let outcome = end.outcome();
    if let RunResult::Snoozed(wait) = end {
        return NextAttempt::Again(Firing { snoozed: true, ..fire.clone() }, *wait);
    }
    if !outcome.is_failure() {
        return NextAttempt::Done;
    }
    let enqueued = fire.cause == Cause::Enqueued;
    let retries = options.retries.unwrap_or(if enqueued { ENQUEUED_RETRIES } else { 0 });
    let mut fire = fire.clone();
    fire.errors.extend(end.message());
    fire.errors.drain(..fire.errors.len().saturating_sub(ERRORS_KEPT));
    // A schedule brings the job round again, so its failures are kept only where retries were asked for.
    let give_up = |fire: Firing| {
        if enqueued || retries > 0 && fire.node.is_none() {
            NextAttempt::Dead(fire)
        } else {
            NextAttempt::Done
        }
    };
    let again =
        |fire: Firing, wait| NextAttempt::Again(Firing { attempt: fire.attempt + 1, ..fire }, wait);
    if outcome == Outcome::Interrupted {
        fire.crashes += u32::from(matches!(end, RunResult::Lost));
        return match (options.reruns() && fire.node.is_none(), fire.crashes < MOST_CRASHES) {
            (true, true) => again(fire, Duration::ZERO),
            (true, false) => NextAttempt::Dead(fire),
            (false, _) => give_up(fire),
        };
    }
    fire.failures += 1;
    if matches!(end, RunResult::GaveUp(_)) || fire.failures > retries {
        return give_up(fire);
    }
    let wait = backoff(options.backoff, fire.failures, chance);
    again(fire, wait)
}

pub(crate) fn backoff(backoff: Backoff, failures: u32, chance: f64) -> Duration {
    let full = backoff.first.saturating_mul(2u32.saturating_pow(failures - 1)).min(backoff.longest);
    full - (full / 4).mul_f64(chance)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Moment;

    /// The waits between the attempts at a fire that always ends in this way, and whether it dies.
    fn attempts(options: &JobOptions, cause: Cause, end: &RunResult) -> (Vec<u64>, bool) {
        let (mut fire, mut waits) = (Firing::new(cause, Moment::default()), Vec::new());
        loop {
            match next(options, &fire, end, 0.0) {
                NextAttempt::Again(again, wait) => (fire, _) = (again, waits.push(wait.as_secs())),
                last => return (waits, matches!(last, NextAttempt::Dead(_))),
            }
        }
    }

    #[test]
    fn an_enqueued_job_gets_ten_doubling_retries_and_a_scheduled_one_none() {
        let (options, failed) = (JobOptions::default(), RunResult::Failed("no".into()));
        let doubling = (0..10).map(|n| 10 << n).collect();
        assert_eq!(attempts(&options, Cause::Enqueued, &failed), (doubling, true));
        assert_eq!(attempts(&options, Cause::Schedule, &failed), (vec![], false));
    }

    #[test]
    fn a_run_that_keeps_killing_its_node_dies_and_one_that_opted_out_is_never_repeated() {
        let options = JobOptions::default();
        assert_eq!(attempts(&options, Cause::Schedule, &RunResult::Lost), (vec![0; 4], true));
        let once = JobOptions { rerun: Some(false), retries: Some(3), ..options };
        assert_eq!(attempts(&once, Cause::Schedule, &RunResult::Lost), (vec![], true));
    }

    #[test]
    fn backoff_stops_growing_and_jitter_takes_off_up_to_a_quarter() {
        assert_eq!(backoff(Backoff::default(), 1000, 0.0), Duration::from_secs(6 * 3600));
        assert_eq!(backoff(Backoff::default(), 1, 1.0), Duration::from_millis(7500));
    }
}
