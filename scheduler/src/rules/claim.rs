//! What becomes of a due entry that a node has locked.

use std::time::Duration;

use uuid::Uuid;

use super::history::{self, Why};
use super::hold::{self, Hold};
use super::{Sheet, Subject, misfire, pause, request, route, takeover};
use crate::model::key::SEPARATOR;
use crate::model::{
    Cause, Chore, Declared, Entry, Fire, Gate, Holder, Lane, Moment, Node, Overlap, RecordId,
    Request, Run, Space, Stop, Trigger, Via, Wait,
};
use crate::schedule::{Misfire, Timetable};

/// How long an entry steps aside for a record that another transaction holds.
const WHILE_BUSY: Duration = Duration::from_millis(25);
/// How long it steps aside for a rerun or retry.
const WHILE_OWED: Duration = Duration::from_millis(250);
/// How often one that cannot be read is tried again, in case it has been mended.
pub(crate) const WHILE_BROKEN: Duration = Duration::from_secs(5);
/// Runs that follow one another this closely count as one busy stretch.
const BACK_TO_BACK: Duration = Duration::from_secs(5);
/// Passing over occurrences for longer than this, whatever the reason, ends a trigger's streak.
const LEAP: Duration = Duration::from_secs(60);

pub(crate) enum Step {
    /// A run of this job, with this number, has started on the node.
    Started(RecordId, i64),
    /// It has left the head of its queue without a run.
    Moved,
    /// It stays, for want of a slot.
    NoSlot,
    /// It stays, because its group is at its limit.
    Limited,
    /// It cannot be used, for this reason, and has been stepped around.
    Broken(String),
}

/// The other records that `step` reads. Some are known only once others have been read.
pub(crate) fn needs(sheet: &Sheet, id: &RecordId, needed: &mut Vec<RecordId>) {
    let Some(entry) = sheet.get::<Entry>(id) else { return };
    if !entry.starts_own_job(id) {
        let job_id = entry.job_id(id);
        needed.extend(entry.request.as_ref().and_then(|request| request.fire.trigger_id(&job_id)));
        needed.push(job_id);
    }
    let Some(subject) = sheet.subject(id) else { return };
    needed.extend(hold::gates(subject.job_id, subject.job, sheet));
    if is_every_node(subject) {
        needed.extend(recipients(subject, sheet).into_iter().map(|(_, request)| request));
    }
}

pub(crate) fn step(sheet: &mut Sheet, id: &RecordId, node: &Node, has_slot: bool) -> Step {
    let mut needed = Vec::new();
    needs(sheet, id, &mut needed);
    if needed.iter().any(|id| sheet.row(id).is_none_or(|row| row.busy)) {
        route::defer(sheet, id, WHILE_BUSY);
        return Step::Moved;
    }
    let fault = needed.iter().chain([id]).find_map(|id| sheet.fault(id)).map(String::from);
    match fault.map_or_else(|| decide(sheet, id, node, has_slot), Err) {
        Ok(step) => step,
        Err(why) => {
            route::defer(sheet, id, WHILE_BROKEN);
            Step::Broken(why)
        }
    }
}

fn decide(sheet: &mut Sheet, id: &RecordId, node: &Node, has_slot: bool) -> Result<Step, String> {
    let Some(subject) = sheet.subject(id) else {
        if id.space != Space::REQUEST {
            return Err("its job does not exist".into());
        }
        sheet.remove(id);
        return Ok(Step::Moved);
    };
    let job_id = subject.job_id.clone();
    let route = route::of(subject, &sheet.view, sheet.now).filter(|&(_, due)| due <= sheet.now);
    let Some((route, _)) = route else { return Ok(moved(sheet, id)) };
    if let Via::Node(tied) = route.via
        && tied != node.id
    {
        if sheet.view.node(tied).is_none() {
            sheet.leans_on_view = true;
            request::withdraw(sheet, id, Why::NodeGone);
        }
        return Ok(moved(sheet, id));
    }
    if !node.can_run(&route.kind, route.tag.as_deref()) {
        return Ok(moved(sheet, id));
    }
    if !declares(sheet, node, subject) {
        pass_on(sheet, id);
        return Ok(Step::Moved);
    }
    if let Some(hold) = hold::by_order(subject, sheet) {
        return Ok(wait(sheet, id, &job_id, hold));
    }
    if subject.entry.trigger.is_some() && drop_what_is_not_owed(sheet, id)? {
        return Ok(moved(sheet, id));
    }

    let Some(subject) = sheet.subject(id) else { return Ok(Step::Moved) };
    if is_every_node(subject) {
        fan_out(sheet, id, &job_id)?;
        return Ok(moved(sheet, id));
    }
    let is_trigger = subject.entry.trigger.is_some();
    match hold::by_runs(subject, sheet, Some(node.id)) {
        // An entry queued before its group had a limit must not block the common queue.
        Some(Hold::Limit(_)) => {
            let queue = sheet.queue_of(route);
            let in_place = sheet.place_of(id).is_some_and(|place| place.queue == queue);
            return Ok(if in_place { Step::Limited } else { moved(sheet, id) });
        }
        Some(hold) => return Ok(wait(sheet, id, &job_id, hold)),
        None if has_slot => {}
        None if route.lane == Lane::Preempt => {
            sheet.edit_or_new::<Entry>(id).routing.preempted = true;
            return Ok(moved(sheet, id));
        }
        None => return Ok(Step::NoSlot),
    }

    let fire = if is_trigger { advance(sheet, id, &job_id)? } else { take_request(sheet, id)? };
    let Some(fire) = fire else { return Ok(moved(sheet, id)) };
    let number = start(sheet, id, &job_id, fire, node.id);
    Ok(number.map_or(Step::Moved, |number| Step::Started(job_id, number)))
}

fn moved(sheet: &mut Sheet, id: &RecordId) -> Step {
    route::place(sheet, id);
    Step::Moved
}

fn declares(sheet: &Sheet, node: &Node, subject: Subject) -> bool {
    hold::declarations(subject).all(|(what, key)| {
        sheet.view.manifests.get(&node.manifest).is_some_and(|own| own.declares(what, key))
    })
}

/// Whether a node could run this if it were due.
pub(crate) fn suits(sheet: &Sheet, node: &Node, subject: Subject) -> bool {
    let spec = &subject.job.spec;
    node.takes_work()
        && node.can_run(&spec.kind, spec.options.requires_tag.as_deref())
        && declares(sheet, node, subject)
}

/// Sends an entry that this node does not declare to nodes that do, or parks it until one comes.
fn pass_on(sheet: &mut Sheet, id: &RecordId) {
    let Some(subject) = sheet.subject(id) else { return };
    let tied = subject.entry.request.as_ref().is_some_and(|request| request.fire.node.is_some());
    let mut nodes = sheet.view.nodes.iter();
    let manifest = nodes.find(|node| suits(sheet, node, subject)).map(|node| node.manifest);
    sheet.leans_on_view = true;
    if tied {
        request::withdraw(sheet, id, Why::Orphaned);
    } else if !mark_if_orphaned(sheet, id) {
        sheet.edit_or_new::<Entry>(id).routing.manifest = manifest;
        match manifest {
            Some(_) => route::place(sheet, id),
            None => route::park(sheet, id, &Wait::Declarer),
        }
    }
}

pub(crate) fn is_orphan(sheet: &Sheet, key: &str, trigger: &Trigger) -> bool {
    trigger.spec.declared
        && !sheet.view.nodes.is_empty()
        && sheet.view.declarers(Declared::Trigger, key).next().is_none()
}

pub(crate) fn mark_if_orphaned(sheet: &mut Sheet, id: &RecordId) -> bool {
    let orphan = sheet.trigger(id).is_some_and(|trigger| is_orphan(sheet, &id.key, trigger));
    if orphan && let Some(entry) = sheet.edit::<Entry>(id) {
        entry.routing = Default::default();
        entry.trigger.iter_mut().for_each(|trigger| trigger.state.orphaned = true);
        sheet.set_place(id, None);
        sheet.leans_on_view = true;
    }
    orphan
}

fn wait(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId, hold: Hold) -> Step {
    match hold {
        Hold::After(parent) => route::park(sheet, id, &Wait::Success(parent)),
        Hold::Paused(scope, pause) => {
            // The chore stored with the pause may have come and gone before this commits.
            if let Some(until) = pause.until.filter(|_| !sheet.expiring.contains(&scope)) {
                sheet.expiring.push(scope.clone());
                pause::release(sheet, &scope, until);
            }
            sheet.leans_on_view |= pause::keeper(&scope).space == Space::SETTINGS;
            request::yield_precedence(sheet, id, job_id);
            route::park(sheet, id, &Wait::Pause(scope));
        }
        Hold::Running(run) => meet_running(sheet, id, job_id, run.number),
        Hold::Owed => route::defer(sheet, id, WHILE_OWED),
        Hold::Key(gate, _) => {
            sheet.edit_or_new::<Gate>(&gate).waiters.any = true;
            route::park(sheet, id, &Wait::Turn(gate));
        }
        Hold::Limit(_) => return Step::Limited,
    }
    Step::Moved
}

/// The overlap rule, for a fire whose job is running.
fn meet_running(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId, number: i64) {
    let Some(subject) = sheet.subject(id) else { return };
    let request = subject.request();
    let tied = request.is_some_and(|request| request.fire.node.is_some());
    // Retries, backfills and alerts always wait their turn.
    let cause = request.map_or(Some(Cause::Schedule), |request| {
        (request.fire.attempt == 1 && request.series.is_none()).then_some(request.fire.cause)
    });
    match (subject.job.spec.options.overlap, cause) {
        (Overlap::Skip, Some(Cause::Schedule)) => {
            if !request::withdraw(sheet, id, Why::Overlapped) {
                let _ = skip_through(sheet, id, sheet.now, Why::Overlapped);
                route::place(sheet, id);
            }
            return;
        }
        (Overlap::Replace, Some(Cause::Schedule | Cause::Manual)) => {
            stop(sheet, job_id, number, Stop::Replaced);
        }
        _ => {}
    }
    if id != job_id
        && let Some(job) = sheet.job_mut(job_id)
    {
        job.state.waiters.any = true;
        job.state.waiters.mixed |= tied;
    }
    route::park(sheet, id, &Wait::Turn(job_id.clone()));
}

/// Asks a run's node to end it. The run holds its job until it has.
pub(crate) fn stop(sheet: &mut Sheet, job_id: &RecordId, number: i64, why: Stop) -> bool {
    let runs = sheet.job_mut(job_id).map(|job| job.state.running.iter_mut());
    let Some(run) = runs.into_iter().flatten().find(|run| run.number == number) else {
        return false;
    };
    if run.stop.is_none() {
        run.stop = Some(why);
        let node = Via::Node(run.node);
        sheet.add_chore(Chore::Heed { job: Some(job_id.clone()) }, node, sheet.now);
    }
    true
}

/// Calls `work` with a trigger's timetable, and with the sheet free to change.
pub(crate) fn with_table<T>(
    sheet: &mut Sheet,
    id: &RecordId,
    work: impl FnOnce(&mut Sheet, &Timetable, &Trigger) -> T,
) -> Result<T, String> {
    let trigger = sheet.trigger(id).ok_or("it has no trigger")?.clone();
    let view = sheet.view.clone();
    let table = trigger.spec.timing.table(&id.key, &view.calendars);
    Ok(work(sheet, &table.map_err(|error| error.to_string())?, &trigger))
}

/// Drops the occurrences of a trigger that are due by `through`, and records them.
pub(crate) fn skip_through(
    sheet: &mut Sheet,
    id: &RecordId,
    through: Moment,
    why: Why,
) -> Result<(), String> {
    with_table(sheet, id, |sheet, table, trigger| {
        let last = table.due_through(through.into());
        if trigger.state.next().is_some_and(|next| next <= last.into()) {
            let (cursor, stretch) = table.skip_through(trigger.state.cursor, last);
            let cursor = table.after_run(cursor, through.into());
            sheet.trigger_mut(id).into_iter().for_each(|trigger| trigger.state.cursor = cursor);
            history::dropped(sheet, id, stretch, why);
        }
    })
}

/// Drops the occurrences that fell in a pause, or during a run of a job that skips overlaps.
/// Returns whether there were any.
pub(crate) fn drop_what_is_not_owed(sheet: &mut Sheet, id: &RecordId) -> Result<bool, String> {
    let Some(subject) = sheet.subject(id) else { return Ok(false) };
    let stretches = not_owed(subject, sheet);
    for (through, why) in stretches {
        if let Some(through) = through {
            skip_through(sheet, id, through, why)?;
        }
    }
    Ok(stretches.iter().any(|(through, _)| through.is_some()))
}

/// Through when a trigger's occurrences are to be dropped, for each of the two reasons.
pub(crate) fn not_owed(subject: Subject, sheet: &Sheet) -> [(Option<Moment>, Why); 2] {
    let next = subject.trigger.and_then(|(key, trigger)| Some((trigger, trigger.due(key)?)));
    let Some((trigger, next)) = next else { return [(None, Why::Paused), (None, Why::Overlapped)] };
    let resumed = pause::resumed_at(subject, &sheet.view, sheet.now)
        .filter(|&resumed| next <= resumed && !trigger.spec.timing.is_one_shot());
    let job = subject.job;
    let skips = job.spec.options.overlap == Overlap::Skip && !trigger.spec.options.every_node;
    let overlapped = Some(job.state.last_ended.min(sheet.now) - Moment::TICK)
        .filter(|&through| skips && next <= through);
    [(resumed, Why::Paused), (overlapped, Why::Overlapped)]
}

/// How much of the time since a fire fell due does not count as lateness.
pub(crate) fn excused(subject: Subject, due: Moment, sheet: &Sheet) -> Duration {
    let paused = pause::resumed_at(subject, &sheet.view, sheet.now).map(|until| until.since(due));
    hold::behind_own_runs(subject.job, due).max(paused.unwrap_or_default())
}

/// Applies the misfire rule to a due trigger, moves it on, and returns the fire to run, if any.
pub(crate) fn advance(
    sheet: &mut Sheet,
    id: &RecordId,
    job_id: &RecordId,
) -> Result<Option<Fire>, String> {
    with_table(sheet, id, |sheet, table, trigger| {
        let (subject, now, options) = (sheet.subject(id)?, sheet.now, &trigger.spec.options);
        let next = trigger.state.next()?;
        if let Some(&(first, last)) = trigger.state.spent.as_deref()
            && first <= next
        {
            let state = &mut sheet.trigger_mut(id)?.state;
            (state.cursor, state.spent) = (table.skip_through(state.cursor, last.into()).0, None);
            return None;
        }
        let due = trigger.due(&id.key)?;
        let excused = excused(subject, due, sheet);
        let mut policy = hold::policy(options);
        if options.every_node {
            policy.misfire = Misfire::Skip;
        }
        // Occurrences that were handled before the clock was set back are not on offer.
        let spent = trigger.state.spent.as_deref().map(|&(first, _)| first - Moment::TICK);
        let horizon = spent.map_or(now, |before| before.clamp(due.min(now), now));
        let verdict = misfire::decide(table, trigger.state.cursor, policy, excused, horizon.into());

        let state = &mut sheet.trigger_mut(id)?.state;
        state.cursor = verdict.cursor;
        state.pause.take_if(|pause| !pause.holds(now));
        if let Some(run) = verdict.run.map(Moment::from) {
            let passed_over = |last: Moment| {
                let next = table.next_after(trigger.state.cursor, last.into());
                next.is_some_and(|next| Moment::from(next) < run)
            };
            let unbroken =
                state.streak.filter(|&(_, last)| run.since(last) <= LEAP || !passed_over(last));
            state.streak = Some((unbroken.map_or(run, |(first, _)| first), run));
        }
        let why = if verdict.misfired { Why::Misfired } else { Why::Superseded };
        history::dropped(sheet, id, verdict.dropped, why);
        verdict.run.map(|scheduled| Fire {
            trigger: (id != job_id).then(|| id.key.clone()),
            priority: options.priority,
            args: options.args.clone(),
            ..Fire::new(Cause::Schedule, scheduled.into())
        })
    })
}

/// Takes a request's fire, and leaves the next of its series in its place.
fn take_request(sheet: &mut Sheet, id: &RecordId) -> Result<Option<Fire>, String> {
    let Some(subject) = sheet.subject(id) else { return Ok(None) };
    let mut following = None;
    if let Some(Request { fire, series: Some(series), .. }) = subject.request() {
        let key = fire.trigger.as_ref().unwrap_or(&subject.job_id.key);
        let table = series.timing.table(key, &sheet.view.calendars);
        let next =
            table.map_err(|e| e.to_string())?.next_after(series.cursor, fire.scheduled.into());
        following = next.map(Moment::from).filter(|&next| next <= series.until);
    }
    let Some(next) = following else {
        return Ok(request::take(sheet, id).map(|request| request.fire));
    };
    Ok(sheet.edit_or_new::<Entry>(id).request.as_mut().map(|request| {
        let fire = request.fire.clone();
        (request.fire.scheduled, request.due) = (next, next);
        fire
    }))
}

/// Notes a run in its job and its gates, and returns its number.
fn start(
    sheet: &mut Sheet,
    id: &RecordId,
    job_id: &RecordId,
    fire: Fire,
    node: Uuid,
) -> Option<i64> {
    let now = sheet.now;
    let gates = hold::gates(job_id, sheet.job(job_id)?, sheet);
    let floor = gates.iter().filter_map(|id| Some(sheet.get::<Gate>(id)?.number)).max();
    let triggers = [id, job_id].into_iter().filter_map(|id| sheet.trigger(id));
    let next_fire = triggers.filter_map(|trigger| trigger.state.next()).min();

    let awaited = sheet.trigger(id).is_some_and(|trigger| trigger.state.cursor.awaits_run());
    let job = sheet.job_mut(job_id)?;
    job.state.number = job.state.number.max(floor.unwrap_or(0));
    let number = job.state.next_number(now);
    let run = Run {
        number,
        node,
        fire,
        started: now,
        takeover: takeover::terms(&job.spec.options, next_fire),
        gates: gates.iter().map(|gate| gate.key.clone()).collect(),
        awaited,
        stop: None,
    };
    if job.state.running.is_empty() && now.since(job.state.last_ended) > BACK_TO_BACK {
        job.state.busy_since = now;
    }
    job.state.running.reserve_exact(1);
    job.state.running.push(run);
    let waits = job.spec.options.overlap == Overlap::Wait;
    for gate in &gates {
        let gate = sheet.edit_or_new::<Gate>(gate);
        gate.number = number;
        gate.holders.push(Holder { job: job_id.key.clone(), number, node });
    }

    if let Some(entry) = sheet.edit::<Entry>(id) {
        entry.routing.preempted = false;
    }
    route::place(sheet, id);
    // Spares the next claim from finding that a fire which is already due has to wait.
    if waits && sheet.place_of(id).is_some_and(|place| Moment::from(place.at) <= now) {
        meet_running(sheet, id, job_id, number);
    }
    Some(number)
}

pub(crate) fn is_every_node(subject: Subject) -> bool {
    subject.entry.trigger.as_ref().is_some_and(|trigger| trigger.spec.options.every_node)
}

/// The nodes that get an occurrence of an every-node trigger, each with the id of its request.
fn recipients(subject: Subject, sheet: &Sheet) -> Vec<(Uuid, RecordId)> {
    let nodes = sheet.view.nodes.iter().filter(|node| suits(sheet, node, subject));
    let name = |node: &Node| format!("{}{SEPARATOR}{}", node.id, subject.id.key);
    nodes.map(|node| (node.id, RecordId::request(&subject.job_id.key, name(node)))).collect()
}

fn fan_out(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId) -> Result<(), String> {
    let recipients = sheet.subject(id).map(|subject| recipients(subject, sheet));
    if let Some(fire) = advance(sheet, id, job_id)? {
        let recipients = recipients.unwrap_or_default();
        // The nodes take turns over the jitter window, which ends before the next occurrence.
        let window = sheet.trigger(id).map_or(Duration::ZERO, |trigger| {
            let gap = trigger.state.next().map_or(Duration::MAX, |next| next.since(fire.scheduled));
            trigger.spec.timing.jitter.min(gap)
        });
        let step = window / recipients.len().max(1) as u32;
        for ((node, request_id), turn) in recipients.into_iter().zip(0..) {
            request::withdraw(sheet, &request_id, Why::Superseded);
            let own = Fire { node: Some(node), ..fire.clone() };
            let request = Request::new(own, sheet.now + step * turn, sheet.now);
            request::put(sheet, &request_id, job_id, request);
        }
    }
    Ok(())
}
