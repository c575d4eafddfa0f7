//! What a due trigger does: which occurrence runs, and which are dropped.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::model::TriggerOptions;
use crate::schedule::{Cursor, Misfire, Schedule, ScheduleError, Stretch, Timetable, Timing};

pub(crate) const MISFIRE_THRESHOLD: Duration = Duration::from_secs(60);

/// A trigger's settings for being late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Policy {
    pub misfire: Misfire,
    /// Up to this late, a fire just runs.
    pub threshold: Duration,
    /// How far back `fire-all` reaches.
    pub horizon: Option<Duration>,
}

pub(crate) fn policy(options: &TriggerOptions) -> Policy {
    let threshold = options.misfire_threshold.unwrap_or(MISFIRE_THRESHOLD);
    Policy { misfire: options.misfire, threshold, horizon: options.horizon }
}

/// One decision about a due trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resolution {
    /// The occurrence to run now.
    pub run: Option<Timestamp>,
    /// Occurrences that will never run. They all come before `run`.
    pub dropped: Option<Stretch>,
    /// Whether the trigger was later than its threshold. If not, whatever was dropped was merely
    /// superseded by a later due fire.
    pub misfired: bool,
    /// The position after this decision. It may be due already.
    pub cursor: Cursor,
}

/// What a [`Misfire`] comes to for a given kind of schedule.
enum MisfireAction {
    RunOldest,
    RunLatest,
    RunNone,
    Restart { forfeit: bool },
}

/// Decides about a trigger whose next occurrence is due at `now`.
///
/// `excused` is the part of its lateness that was spent behind the job's own run.
pub(crate) fn decide(
    table: &Timetable<'_>,
    cursor: Cursor,
    policy: Policy,
    excused: Duration,
    now: Timestamp,
) -> Resolution {
    let through = table.due_through(now);
    let Some(oldest) = cursor.next().filter(|&oldest| oldest <= through) else {
        return Resolution { run: None, dropped: None, misfired: false, cursor };
    };
    let lateness = through.duration_since(oldest).unsigned_abs();
    let misfired = lateness.saturating_sub(excused) > policy.threshold;
    let due = Due { table, cursor, oldest, through, misfired };

    if !misfired {
        let each = policy.misfire == Misfire::FireAll || table.timing().schedule.repeat().is_some();
        return if each { due.run_oldest(None) } else { due.run_latest() };
    }
    match action(policy.misfire, table.timing()) {
        MisfireAction::RunOldest => due.run_oldest(policy.horizon),
        MisfireAction::RunNone => due.run_none(),
        // A catch-up fire happens now, so now must be a time at which the trigger may fire.
        MisfireAction::RunLatest if table.excludes(now) => due.run_none(),
        MisfireAction::RunLatest if due.is_past_end() && !table.timing().is_one_shot() => {
            due.run_none()
        }
        MisfireAction::RunLatest => due.run_latest(),
        MisfireAction::Restart { .. } if due.is_past_end() => due.run_none(),
        MisfireAction::Restart { forfeit } => due.restart(forfeit, table.excludes(now)),
    }
}

/// Settings that make no sense together.
pub(crate) fn problems(timing: &Timing, policy: Policy) -> Vec<ScheduleError> {
    let misfire = policy.misfire;
    let mut problems = Vec::new();
    if matches!(misfire, Misfire::RestartWithExistingCount | Misfire::RestartWithRemainingCount)
        && !matches!(timing.schedule, Schedule::Every { .. })
    {
        problems.push(format!(
            "misfire policy {misfire} is for fixed intervals; use fire-once, skip or fire-all"
        ));
    }
    match policy.horizon {
        Some(_) if misfire != Misfire::FireAll => {
            problems
                .push(format!("a misfire horizon limits fire-all, but the policy is {misfire}"));
        }
        Some(Duration::ZERO) => {
            problems.push("a misfire horizon of zero catches up on nothing; use skip".into());
        }
        _ => {}
    }
    problems.into_iter().map(ScheduleError::new).collect()
}

fn action(misfire: Misfire, timing: &Timing) -> MisfireAction {
    let interval = matches!(timing.schedule, Schedule::Every { .. });
    let repeats = interval && !timing.is_one_shot();
    match misfire {
        Misfire::FireAll => MisfireAction::RunOldest,
        Misfire::Skip => MisfireAction::RunNone,
        Misfire::RestartWithExistingCount if interval => MisfireAction::Restart { forfeit: false },
        Misfire::RestartWithRemainingCount if interval => MisfireAction::Restart { forfeit: true },
        Misfire::FireNow if repeats => MisfireAction::Restart { forfeit: true },
        Misfire::Smart if repeats => match timing.schedule.repeat() {
            Some(_) => MisfireAction::Restart { forfeit: false },
            None => MisfireAction::RunNone,
        },
        _ => MisfireAction::RunLatest,
    }
}

/// The occurrences from `oldest` to `through`, all of which are due.
struct Due<'a> {
    table: &'a Timetable<'a>,
    cursor: Cursor,
    oldest: Timestamp,
    through: Timestamp,
    misfired: bool,
}

impl Due<'_> {
    fn run_oldest(&self, horizon: Option<Duration>) -> Resolution {
        let too_old = horizon.and_then(|horizon| self.through.checked_sub(horizon).ok());
        let (cursor, dropped) = match too_old {
            Some(limit) => self.table.skip_through(self.cursor, just_before(limit)),
            None => (self.cursor, None),
        };
        let run = cursor.next().filter(|&next| next <= self.through);
        self.resolution(run, dropped, run.map_or(cursor, |run| self.table.fire(cursor, run)))
    }

    fn run_latest(&self) -> Resolution {
        let cursor = self.table.fire(self.cursor, self.oldest);
        let next = cursor.next();
        // On time, nothing else is due. A count that this fire uses up hides the later beats.
        if next.is_some_and(|next| next > self.through) || cursor.awaits_run() {
            return self.resolution(Some(self.oldest), None, cursor);
        }
        let (latest, dropped) = self.split_off_latest();
        self.resolution(Some(latest), dropped, self.table.fire(self.cursor, latest))
    }

    fn run_none(&self) -> Resolution {
        let (cursor, dropped) = self.table.skip_through(self.cursor, self.through);
        self.resolution(None, dropped, cursor)
    }

    /// The run stands for the first beat of the new series, but carries a missed instant.
    fn restart(&self, forfeit: bool, excluded: bool) -> Resolution {
        let restarted = self.table.restart(self.cursor, self.through, forfeit);
        if excluded {
            let (cursor, _) = self.table.skip_through(restarted, self.through);
            return Resolution { cursor, ..self.run_none() };
        }
        let loses_nothing = !forfeit && self.table.timing().schedule.repeat().is_some();
        let (run, dropped) =
            if loses_nothing { (self.oldest, None) } else { self.split_off_latest() };
        self.resolution(Some(run), dropped, self.table.fire(restarted, self.through))
    }

    /// The latest due occurrence, and those before it.
    fn split_off_latest(&self) -> (Timestamp, Option<Stretch>) {
        let (_, all) = self.table.skip_through(self.cursor, self.through);
        let latest = all.map_or(self.oldest, |all| all.last);
        (latest, self.table.skip_through(self.cursor, just_before(latest)).1)
    }

    fn is_past_end(&self) -> bool {
        self.table.timing().end.is_some_and(|end| self.through > end)
    }

    fn resolution(
        &self,
        run: Option<Timestamp>,
        dropped: Option<Stretch>,
        cursor: Cursor,
    ) -> Resolution {
        Resolution { run, dropped, misfired: self.misfired, cursor }
    }
}

fn just_before(instant: Timestamp) -> Timestamp {
    instant.checked_sub(SignedDuration::from_nanos(1)).unwrap_or(instant)
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod vectors;
