//! Moving a trigger on: which of its due occurrences runs, and which are dropped.

use std::time::Duration;

use super::history::{self, Why};
use super::{Subject, WorkingSet, hold, misfire, pause};
use crate::model::{Cause, Firing, Moment, Overlap, RecordId, StoredTrigger};
use crate::schedule::{Misfire, Timetable};

/// Passing over occurrences for longer than this, whatever the reason, ends a trigger's streak.
const LEAP: Duration = Duration::from_secs(60);

/// Calls `work` with a trigger's timetable, and with the working set free to change.
pub(crate) fn with_table<T>(
    records: &mut WorkingSet,
    id: &RecordId,
    work: impl FnOnce(&mut WorkingSet, &Timetable, &StoredTrigger) -> T,
) -> Result<T, String> {
    let trigger = records.trigger(id).ok_or("it has no trigger")?.clone();
    let cluster = records.cluster.clone();
    let table = trigger.spec.timing.table(&id.key, &cluster.calendars);
    Ok(work(records, &table.map_err(|error| error.to_string())?, &trigger))
}

/// Drops the occurrences of a trigger that are due by `through`, and records them.
pub(crate) fn skip_through(
    records: &mut WorkingSet,
    id: &RecordId,
    through: Moment,
    why: Why,
) -> Result<(), String> {
    with_table(records, id, |records, table, trigger| {
        let last = table.due_through(through.into());
        if trigger.state.next().is_some_and(|next| next <= last.into()) {
            let (cursor, stretch) = table.skip_through(trigger.state.cursor, last);
            let cursor = table.after_run(cursor, through.into());
            records.trigger_mut(id).into_iter().for_each(|trigger| trigger.state.cursor = cursor);
            history::dropped(records, id, stretch, why);
        }
    })
}

/// Drops the occurrences that fell in a pause, or during a run of a job that skips overlaps.
/// Returns whether there were any.
pub(crate) fn drop_what_is_not_owed(
    records: &mut WorkingSet,
    id: &RecordId,
) -> Result<bool, String> {
    let Some(subject) = records.subject(id) else { return Ok(false) };
    let stretches = not_owed(subject, records);
    for (through, why) in stretches {
        if let Some(through) = through {
            skip_through(records, id, through, why)?;
        }
    }
    Ok(stretches.iter().any(|(through, _)| through.is_some()))
}

/// Through when a trigger's occurrences are to be dropped, for each of the two reasons.
pub(crate) fn not_owed(subject: Subject, records: &WorkingSet) -> [(Option<Moment>, Why); 2] {
    let next = subject.trigger.and_then(|(key, trigger)| Some((trigger, trigger.due(key)?)));
    let Some((trigger, next)) = next else { return [(None, Why::Paused), (None, Why::Overlapped)] };
    let resumed = pause::resumed_at(subject, &records.cluster, records.now)
        .filter(|&resumed| next <= resumed && !trigger.spec.timing.is_one_shot());
    let job = subject.job;
    let skips = job.spec.options.overlap == Overlap::Skip && !trigger.spec.options.every_node;
    let overlapped = Some(job.state.last_ended.min(records.now) - Moment::TICK)
        .filter(|&through| skips && next <= through);
    [(resumed, Why::Paused), (overlapped, Why::Overlapped)]
}

/// How much of the time since a fire fell due does not count as lateness.
pub(crate) fn excused(subject: Subject, due: Moment, records: &WorkingSet) -> Duration {
    let paused =
        pause::resumed_at(subject, &records.cluster, records.now).map(|until| until.since(due));
    hold::behind_own_runs(subject.job, due).max(paused.unwrap_or_default())
}

/// Applies the misfire rule to a due trigger, moves it on, and returns the fire to run, if any.
pub(crate) fn advance(
    records: &mut WorkingSet,
    id: &RecordId,
    job_id: &RecordId,
) -> Result<Option<Firing>, String> {
    with_table(records, id, |records, table, trigger| {
        let (subject, now, options) = (records.subject(id)?, records.now, &trigger.spec.options);
        let next = trigger.state.next()?;
        if let Some(&(first, last)) = trigger.state.spent.as_deref()
            && first <= next
        {
            let state = &mut records.trigger_mut(id)?.state;
            (state.cursor, state.spent) = (table.skip_through(state.cursor, last.into()).0, None);
            return None;
        }
        let due = trigger.due(&id.key)?;
        let excused = excused(subject, due, records);
        let mut policy = hold::policy(options);
        if options.every_node {
            policy.misfire = Misfire::Skip;
        }
        // Occurrences that were handled before the clock was set back are not on offer.
        let spent = trigger.state.spent.as_deref().map(|&(first, _)| first - Moment::TICK);
        let horizon = spent.map_or(now, |before| before.clamp(due.min(now), now));
        let resolution =
            misfire::decide(table, trigger.state.cursor, policy, excused, horizon.into());

        let state = &mut records.trigger_mut(id)?.state;
        state.cursor = resolution.cursor;
        state.pause.take_if(|pause| !pause.holds(now));
        if let Some(run) = resolution.run.map(Moment::from) {
            let passed_over = |last: Moment| {
                let next = table.next_after(trigger.state.cursor, last.into());
                next.is_some_and(|next| Moment::from(next) < run)
            };
            let unbroken =
                state.streak.filter(|&(_, last)| run.since(last) <= LEAP || !passed_over(last));
            state.streak = Some((unbroken.map_or(run, |(first, _)| first), run));
        }
        let why = if resolution.misfired { Why::Misfired } else { Why::Superseded };
        history::dropped(records, id, resolution.dropped, why);
        resolution.run.map(|scheduled| Firing {
            trigger: (id != job_id).then(|| id.key.clone()),
            priority: options.priority,
            args: options.args.clone(),
            ..Firing::new(Cause::Schedule, scheduled.into())
        })
    })
}
