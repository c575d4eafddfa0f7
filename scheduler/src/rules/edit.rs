//! Storing, changing and deleting jobs and triggers.

use std::sync::Arc;

use super::history::Why;
use super::{WorkingSet, misfire, pause, pipeline, request, route, triggers, turns};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Chore, Content, Declared, Entry, FormerGraph, JobSpec, Moment, Occurrences, RecordId, Request,
    Scope, StoredJob, StoredTrigger, StoredTriggerState, TriggerSpec, Via,
};
use crate::schedule::{Cursor, Timetable, Timing};

/// Refuses an operator's change to what a live node declares.
pub(crate) fn check_undeclared(records: &WorkingSet, what: Declared, key: &str) -> Result<()> {
    let mut declarers = records.cluster.declarers(what, key);
    let Some((node, _)) = declarers.next() else { return Ok(()) };
    let what = match what {
        Declared::Job => Noun::Job,
        Declared::Trigger => Noun::Trigger,
        Declared::Calendar => Noun::Calendar,
    };
    Err(Error::Declared { what, key: key.into(), node: node.name.to_string() })
}

/// The records that storing or deleting this trigger reads, beside its new job and link.
pub(crate) fn needs(records: &WorkingSet, id: &RecordId, needed: &mut Vec<RecordId>) {
    needed.push(id.clone());
    if let Some(job) = records.trigger(id).and_then(|trigger| trigger.spec.job.clone()) {
        needed.extend([RecordId::link(&job, &id.key), RecordId::job(job)]);
    }
}

/// Whether a job's triggers and requests must be put in other queues if it gets this spec.
pub(crate) fn reroutes(old: &JobSpec, new: &JobSpec) -> bool {
    let (a, b) = (&old.options, &new.options);
    (&old.kind, &a.requires_tag, a.overlap, a.local, &a.exclusive_key, &a.keys)
        != (&new.kind, &b.requires_tag, b.overlap, b.local, &b.exclusive_key, &b.keys)
}

/// Whether storing this job would change nothing.
pub(crate) fn has_job(records: &WorkingSet, id: &RecordId, spec: &Arc<JobSpec>) -> bool {
    records.live_job(id).is_some_and(|job| job.spec == *spec && !job.is_retired())
}

/// Whether storing this trigger would change nothing.
pub(crate) fn has_trigger(records: &WorkingSet, id: &RecordId, spec: &Arc<TriggerSpec>) -> bool {
    records.trigger(id).is_some_and(|old| !old.state.orphaned && old.spec == *spec)
}

/// Stores a job, keeping the state of one that is there.
pub(crate) fn put_job(records: &mut WorkingSet, id: &RecordId, spec: &Arc<JobSpec>) {
    let now = records.now;
    let old = records.live_job(id).map(|job| job.spec.clone());
    if has_job(records, id, spec) {
        return;
    }
    let entry = records.edit_or_new::<Entry>(id);
    let job = entry
        .job
        .get_or_insert_with(|| StoredJob { spec: spec.clone(), state: Default::default() });
    job.spec = spec.clone();
    if job.state.rare().deleted {
        job.state.rare_mut().deleted = false;
    }
    let returns = job.state.rare().retired;
    if returns {
        let rare = job.state.rare_mut();
        (rare.retired, rare.returned_at) = (false, Some(now));
    }
    let within = spec.options.must_succeed_within;
    if returns || old.as_ref().and_then(|old| old.options.must_succeed_within) != within {
        job.state.rare_mut().watched_since = within.map(|_| now);
        if within.is_some() {
            records.add_chore(Chore::Watch { job: id.key.clone(), since: now }, Via::Any, now);
        }
    }
    let graph = old.as_ref().and_then(|old| old.graph());
    if let Some(graph) = graph.filter(|&old| Some(old) != spec.graph()) {
        let former = FormerGraph { graph: graph.clone(), until: now };
        if let Some(job) = records.job_mut(id) {
            job.state.rare_mut().former_graph = spec.graph().is_none().then_some(former);
        }
        pipeline::order_reshaping(records, id);
    }
    if old.is_some_and(|old| reroutes(&old, spec)) {
        route::place(records, id);
    }
}

/// Stores a trigger, whose job must be there. The same schedule keeps its place; a changed one
/// counts from now, and keeps the pause and any fire that was already due.
pub(crate) fn put_trigger(
    records: &mut WorkingSet,
    id: &RecordId,
    spec: &Arc<TriggerSpec>,
) -> Result<()> {
    let (now, cluster) = (records.now, records.cluster.clone());
    let invalid = |why: String| Error::invalid(Noun::Trigger, &id.key, why);
    let table =
        spec.timing.table(&id.key, &cluster.calendars).map_err(|e| invalid(e.to_string()))?;
    let old = records.trigger(id).cloned();
    if has_trigger(records, id, spec) {
        return Ok(());
    } else if old.as_ref().is_some_and(|old| old.state.orphaned) {
        let _ = triggers::skip_through(records, id, now, Why::Orphaned);
    }
    records.locks_cluster |= spec.timing.calendar.is_some();
    let changed = |old: &TriggerSpec| old.timing != spec.timing || old.job != spec.job;
    let state = match &old {
        None => StoredTriggerState::new(table.begin(now.into()), now),
        Some(old) if changed(&old.spec) => restart(records, id, &spec.timing, &table, old),
        Some(old) => records.trigger(id).map_or(&old.state, |trigger| &trigger.state).clone(),
    };
    let fresh = old.as_ref().is_none_or(|old| changed(&old.spec));
    // An operator who edits a retired trigger does not bring it back: only a node does.
    let orphaned =
        state.orphaned && spec.declared && !cluster.is_declared(Declared::Trigger, &id.key);
    let old_job = old.map(|old| old.spec.job.clone());
    if old_job.as_ref() != Some(&spec.job) {
        old_job.flatten().inspect(|job| unlink(records, job, id));
        spec.job.iter().for_each(|job| link(records, job, id));
    }
    turns::give_up(records, id);
    let entry = records.edit_or_new::<Entry>(id);
    entry.routing = Default::default();
    entry.trigger =
        Some(StoredTrigger { spec: spec.clone(), state: StoredTriggerState { orphaned, ..state } });

    // A line left in a file must not fire each time it meets a new store.
    if fresh && spec.declared && spec.timing.is_one_shot() {
        let too_late = now - misfire::policy(&spec.options).threshold - Moment::TICK;
        triggers::skip_through(records, id, too_late, Why::Misfired).map_err(invalid)?;
    }
    route::place(records, id);
    Ok(())
}

/// Settles what the old schedule owes, and returns the state that the new one starts from.
fn restart(
    records: &mut WorkingSet,
    id: &RecordId,
    timing: &Timing,
    table: &Timetable,
    old: &StoredTrigger,
) -> StoredTriggerState {
    let now = records.now;
    let _ = keep_due_fires(records, id);
    let old = records.trigger(id).unwrap_or(old);
    let cursor = changed_cursor(timing, table, old, now).convert();
    StoredTriggerState { cursor, since: now, ended: false, ..old.state.clone() }
}

/// Where a trigger stands once its schedule has been changed.
fn changed_cursor(timing: &Timing, table: &Timetable, old: &StoredTrigger, now: Moment) -> Cursor {
    let StoredTrigger { spec, state } = old;
    let cursor = table.begin_in_place_of(&spec.timing, state.cursor(), now.into());
    let next = cursor.next().map(Moment::from);
    // No instant comes twice, even if the new schedule starts a little in the past.
    let through = match timing.is_one_shot() {
        true => state.last().filter(|&last| Some(last) == next),
        false => Some(state.last().map_or(now, |last| last.max(now))),
    };
    match through.filter(|&through| next.is_some_and(|next| next <= through)) {
        Some(through) => {
            table.after_run(table.skip_through(cursor, through.into()).0, through.into())
        }
        None => cursor,
    }
}

/// Where a trigger, stored or new, would stand if an operator gave it this timing now.
///
/// A one-shot that is late still runs, which a program that computes its instants relies on. From
/// an operator, an instant that is long past is a slip, so it is refused.
pub(crate) fn proposed_cursor(
    records: &WorkingSet,
    id: &RecordId,
    timing: &Timing,
    table: &Timetable,
) -> Result<Cursor> {
    let (now, old) = (records.now, records.trigger(id));
    let cursor = match old {
        Some(old) if old.spec.timing == *timing => return Ok(old.state.cursor()),
        Some(old) => changed_cursor(timing, table, old, now),
        None => table.begin(now.into()),
    };
    // The instant that it had already is no slip, and may be waiting for a pause to end.
    let is_new = old.is_none_or(|old| old.spec.timing.schedule != timing.schedule);
    let options = old.map(|old| old.spec.options.clone()).unwrap_or_default();
    let too_late = now - misfire::policy(&options).threshold;
    match cursor.next().filter(|_| is_new && timing.is_one_shot()) {
        Some(at) if Moment::from(table.due(at)) < too_late => {
            let why = format!("{at} has passed: choose a later instant, or run the job now");
            Err(Error::invalid(Noun::Trigger, &id.key, why))
        }
        _ => Ok(cursor),
    }
}

/// Turns the fires that are due under a trigger's present schedule into requests.
fn keep_due_fires(records: &mut WorkingSet, id: &RecordId) -> Result<(), String> {
    let now = records.now;
    let is_due = |records: &WorkingSet| {
        let route =
            records.subject(id).and_then(|subject| route::of(subject, &records.cluster, now));
        route.is_some_and(|(_, due)| due <= now)
    };
    let Some(subject) = records.subject(id).filter(|_| is_due(records)) else { return Ok(()) };
    let Some((_, StoredTrigger { spec, .. })) = subject.trigger else { return Ok(()) };
    let (job_id, spec) = (subject.job_id.clone(), spec.clone());
    triggers::drop_what_is_not_owed(records, id)?;
    if spec.options.every_node {
        return triggers::skip_through(records, id, now, Why::Superseded);
    }
    while is_due(records) {
        if let Some(fire) = triggers::advance(records, id, &job_id)? {
            let series = take_rest(records, id, fire.scheduled)?.map(Box::new);
            let request = Request::new(fire.clone(), fire.scheduled, now);
            request::add(records, &job_id, Request { series, ..request });
        }
        triggers::drop_what_is_not_owed(records, id)?;
    }
    Ok(())
}

/// Moves a trigger past the due occurrences that follow one, up to the next pause, and returns them.
fn take_rest(
    records: &mut WorkingSet,
    id: &RecordId,
    after: Moment,
) -> Result<Option<Occurrences>, String> {
    triggers::with_table(records, id, |records, table, StoredTrigger { spec, state }| {
        let due = table.due(after.into()).into();
        let paused = triggers::dropping_pauses(records.subject(id)?, due, records);
        let end = paused.iter().next().map_or(records.now, |(start, _)| start);
        let (cursor, rest) = table.skip_through(state.cursor(), table.due_through(end.into()));
        let until = rest?.last.into();
        records.trigger_mut(id)?.state.cursor = cursor.convert();
        Some(Occurrences { timing: spec.timing.clone(), cursor: state.cursor(), until })
    })
}

fn link(records: &mut WorkingSet, job: &str, trigger: &RecordId) {
    records.put_content(&RecordId::link(job, &trigger.key), Content::Link);
    if let Some(job) = records.job_mut(&RecordId::job(job)) {
        job.state.rare_mut().links += 1;
    }
}

fn unlink(records: &mut WorkingSet, job: &str, trigger: &RecordId) {
    records.remove(&RecordId::link(job, &trigger.key));
    if let Some(job) = records.job_mut(&RecordId::job(job)) {
        job.state.rare_mut().links = job.state.rare().links.saturating_sub(1);
    }
}

/// Removes a trigger, and returns the id of its job. Runs and retries that it began go on.
pub(crate) fn delete_trigger(records: &mut WorkingSet, id: &RecordId) -> Option<RecordId> {
    records.trigger(id)?;
    turns::give_up(records, id);
    let entry = records.edit::<Entry>(id)?;
    let (job_id, trigger) = (entry.job_id(id), entry.trigger.take()?);
    entry.routing = Default::default();
    if entry.is_empty() {
        records.remove(id)
    } else {
        records.set_place(id, None)
    }
    trigger.spec.job.iter().for_each(|job| unlink(records, job, id));
    if trigger.state.pause.is_some() {
        pause::release(records, &Scope::Trigger(id.key.clone()), records.now);
    }
    Some(job_id)
}

/// Whether a job has nothing left to do: it came with its triggers, and they are gone.
pub(crate) fn is_spent(records: &WorkingSet, id: &RecordId) -> bool {
    let own_trigger = records.trigger(id).is_some_and(|trigger| trigger.spec.job.is_none());
    records.job(id).is_some_and(|StoredJob { spec, state }| {
        let declared = spec.declared && records.cluster.is_declared(Declared::Job, &id.key);
        !(own_trigger || spec.durable || declared)
            && state.rare().links + state.rare().requests == 0
    })
}

/// Removes a job that has no triggers or requests: now, or when its last run ends.
pub(crate) fn bury_job(records: &mut WorkingSet, id: &RecordId) {
    if records.job(id).is_some_and(|job| job.spec.graph().is_some()) {
        pipeline::order_reshaping(records, id);
    }
    let Some(entry) = records.edit::<Entry>(id) else { return };
    if let Some(job) = entry.job.as_mut().filter(|job| !job.state.running.is_empty()) {
        let rare = job.state.rare_mut();
        (rare.deleted, rare.pause, rare.carried, rare.watched_since) = (true, None, None, None);
        return;
    }
    entry.job = None;
    if entry.is_empty() {
        records.remove(id);
    }
}

/// Works out a trigger's next fire again, after a change of its calendar or of zone data.
pub(crate) fn retime(records: &mut WorkingSet, id: &RecordId) {
    let _ = triggers::with_table(records, id, |records, table, StoredTrigger { state, .. }| {
        if state.cursor.awaits_run() {
            return;
        }
        let unhandled =
            state.next().map_or(records.now, |next| records.now.min(next - Moment::TICK));
        let handled = state.last().map_or(unhandled, |last| last.max(unhandled));
        let cursor = table.retime(state.cursor(), handled.into());
        if cursor != state.cursor() {
            records
                .trigger_mut(id)
                .into_iter()
                .for_each(|trigger| trigger.state.cursor = cursor.convert());
            route::place(records, id);
        }
    });
}
