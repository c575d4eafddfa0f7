//! Moving a trigger on: which of its due occurrences runs, and which are dropped.

use std::time::Duration;

use super::history::{self, Why};
use super::misfire::{self, Resolution};
use super::periods::Periods;
use super::{Subject, WorkingSet, backfill, hold, pause};
use crate::model::{Cause, Firing, Moment, Overlap, RecordId, StoredTrigger};
use crate::schedule::{Cursor, Misfire, Stretch, Timetable};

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
            let (cursor, stretch) = table.skip_through(trigger.state.cursor(), last);
            let cursor = table.after_run(cursor, through.into());
            records
                .trigger_mut(id)
                .into_iter()
                .for_each(|trigger| trigger.state.cursor = cursor.convert());
            history::dropped(records, id, stretch, why);
        }
    })
}

/// Drops a trigger's next occurrences for as long as they fell in a pause, or during a run of a
/// job that skips overlaps. Returns whether there were any.
pub(crate) fn drop_what_is_not_owed(
    records: &mut WorkingSet,
    id: &RecordId,
) -> Result<bool, String> {
    let mut any = false;
    while let Some((through, why)) = records.subject(id).and_then(|subject| {
        let (key, trigger) = subject.trigger?;
        not_owed(subject, trigger.due(key)?, records)
    }) {
        skip_through(records, id, through, why)?;
        any = true;
    }
    Ok(any)
}

/// Where [`drop_what_is_not_owed`] would leave a trigger that stands at `cursor`.
pub(crate) fn first_owed(
    subject: Subject,
    table: &Timetable,
    mut cursor: Cursor,
    records: &WorkingSet,
) -> Cursor {
    while let Some((through, _)) =
        cursor.next().and_then(|next| not_owed(subject, table.due(next).into(), records))
    {
        cursor = table.skip_through(cursor, table.due_through(through.into())).0;
    }
    cursor
}

/// If the occurrence that is due at `due` is to be dropped: through when all are, and why.
pub(crate) fn not_owed(
    subject: Subject,
    due: Moment,
    records: &WorkingSet,
) -> Option<(Moment, Why)> {
    let (_, trigger) = subject.trigger?;
    let skips =
        subject.job.spec.options.overlap == Overlap::Skip && !trigger.spec.options.every_node;
    let overlapped = Some(backfill::undelayed_end(subject.job).min(records.now) - Moment::TICK)
        .filter(|&through| skips && due <= through);
    let paused = dropping_pauses(subject, due, records).end_around(due);
    paused.map(|end| (end, Why::Paused)).or(overlapped.map(|end| (end, Why::Overlapped)))
}

/// The pauses that drop a trigger's occurrences from `due` on. A one-shot is only put off.
pub(super) fn dropping_pauses(subject: Subject, due: Moment, records: &WorkingSet) -> Periods {
    match subject.trigger.is_some_and(|(_, trigger)| trigger.spec.timing.is_one_shot()) {
        true => Periods::default(),
        false => pause::periods(subject, &records.cluster, due, records.now),
    }
}

/// How much of the time since a fire fell due does not count as lateness: what it has spent
/// paused, or behind its job's own runs.
pub(crate) fn excused(subject: Subject, due: Moment, records: &WorkingSet) -> Duration {
    let paused = pause::periods(subject, &records.cluster, due, records.now);
    let (behind, ended) = (hold::behind_own_runs(subject.job, due), subject.job.state.last_ended);
    Periods::new(paused.iter().chain([(ended - behind, ended)])).length_after(due)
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
            (state.cursor, state.spent) =
                (table.skip_through(state.cursor(), last.into()).0.convert(), None);
            return None;
        }
        let due = trigger.due(&id.key)?;
        // A fire that a backfill has held up is judged as it would have been without that.
        let delay = backfill::delay(subject.job, due, now);
        let (now, excused) = (now - delay, excused(subject, due, records).saturating_sub(delay));
        let paused = dropping_pauses(subject, due, records);
        let mut policy = misfire::policy(options);
        if options.every_node {
            policy.misfire = Misfire::Skip;
        }
        // Occurrences that were handled before the clock was set back are not on offer.
        let spent = trigger.state.spent.as_deref().map(|&(first, _)| first - Moment::TICK);
        let horizon = spent.map_or(now, |before| before.clamp(due.min(now), now));
        let mut resolution =
            misfire::decide(table, trigger.state.cursor(), policy, excused, horizon.into());

        let dropped = match paused.is_empty() {
            true => Vec::from_iter(resolution.dropped.map(|stretch| (stretch, false))),
            false => {
                leave_out(&paused, table, trigger.state.cursor(), policy.misfire, &mut resolution)
            }
        };

        let state = &mut records.trigger_mut(id)?.state;
        // With no run, a fixed delay has no end to wait for.
        state.cursor = match resolution.run {
            Some(_) => resolution.cursor.convert(),
            None => table.after_run(resolution.cursor, now.into()).convert(),
        };
        if let Some(run) = resolution.run.map(Moment::from) {
            let passed_over = |last: Moment| {
                let next = table.next_after(trigger.state.cursor(), last.into());
                next.is_some_and(|next| Moment::from(next) < run)
            };
            let unbroken =
                state.streak.filter(|&(_, last)| run.since(last) <= LEAP || !passed_over(last));
            state.streak = Some((unbroken.map_or(run, |(first, _)| first), run));
        }
        let why = if resolution.misfired { Why::Misfired } else { Why::Superseded };
        for (stretch, paused) in dropped {
            history::dropped(records, id, Some(stretch), if paused { Why::Paused } else { why });
        }
        pause::forget_passed(records, id);
        resolution.run.map(|scheduled| Firing {
            trigger: (id != job_id).then(|| id.key.clone()),
            priority: options.priority,
            args: options.args.clone(),
            nominal: table.nominal(trigger.state.cursor(), scheduled).map(Moment::from),
            ..Firing::new(Cause::Schedule, scheduled.into())
        })
    })
}

/// The misfire rule knows nothing of pauses. If it chose an occurrence within one, this gives the
/// run to the latest that is owed. Returns what is dropped, with whether each stretch was paused.
fn leave_out(
    paused: &Periods,
    table: &Timetable,
    cursor: Cursor,
    misfire: Misfire,
    resolution: &mut Resolution,
) -> Vec<(Stretch, bool)> {
    let Some(last) = resolution.run.or(resolution.dropped.map(|stretch| stretch.last)) else {
        return Vec::new();
    };
    let all = paused.split(table, cursor, last);
    if resolution.run.is_some() && paused.end_around(table.due(last).into()).is_some() {
        let owed = all.iter().rfind(|(_, paused)| !paused).map(|(stretch, _)| stretch.last);
        // What `fire-all` passes over lies beyond its horizon.
        resolution.run = owed.filter(|_| misfire != Misfire::FireAll);
    }
    let Some(run) = resolution.run else { return all };
    let before = paused.split(table, cursor, (Moment::from(run) - Moment::TICK).into());
    before.into_iter().chain(all.into_iter().filter(|(stretch, _)| run < stretch.first)).collect()
}
