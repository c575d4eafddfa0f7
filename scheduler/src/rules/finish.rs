//! What follows from the end of a run.

use std::sync::Arc;

use uuid::Uuid;

use super::retry::{self, NextAttempt, RunResult};
use super::{
    ClusterState, WorkingSet, alerts, backfill, edit, gates, request, route, step_ends, triggers,
    turns, unique,
};
use crate::model::{
    Alert, AlertKind, Cause, Dead, Detail, Entry, Exit, FinalState, HistoryRecord, Json, Moment,
    Node, Outcome, Output, RecordId, Request, Run, RunProgress, Space, StepEnd, StepState,
    StoredJob,
};

/// How a run ended, as its node or a peer reports it.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    pub job: RecordId,
    pub number: i64,
    pub node: Uuid,
    pub node_name: Arc<str>,
    pub ended: Moment,
    pub end: RunResult,
    pub extras: Option<Box<Extras>>,
}

impl Report {
    /// The report on a run whose real end nobody can tell.
    pub fn unwitnessed(
        job: &RecordId,
        run: &Run,
        node_name: &Arc<str>,
        ended: Moment,
        end: RunResult,
    ) -> Self {
        let extras = Some(Box::new(Extras { reported: true, ..Extras::default() }));
        let (job, node_name) = (job.clone(), node_name.clone());
        Self { job, number: run.number, node: run.node, node_name, ended, end, extras }
    }
}

/// What a handler may leave behind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub result: Option<Json>,
    /// The job's new carried state.
    pub carry: Option<Option<Json>>,
    pub exit: Option<Exit>,
    pub output: Option<Output>,
    pub ends_trigger: bool,
    /// Whether a record of its progress may be stored.
    pub reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteOutcome {
    Recorded,
    /// The run no longer holds its job: it was taken over, or has been recorded before.
    Refused,
    /// Its job cannot be read, or another transaction holds what it needs, so it has to wait.
    Stalled,
}

fn run_of<'a>(records: &'a WorkingSet, report: &Report) -> Option<(usize, &'a Run)> {
    let mut runs = records.job(&report.job)?.state.running.iter().enumerate();
    runs.find(|(_, run)| run.number == report.number && run.node == report.node)
}

/// The records that `apply` reads. Some are known only once others have been read.
pub(crate) fn needs(records: &WorkingSet, report: &Report, needed: &mut Vec<RecordId>) {
    if report.extras.as_ref().is_some_and(|extras| extras.reported) {
        needed.push(RecordId::progress(&report.job.key, report.number));
    }
    let Some((job, (_, run))) = records.job(&report.job).zip(run_of(records, report)) else {
        return needed.push(report.job.clone());
    };
    needed.extend(run.gates.iter().map(gates::id));
    if job.spec.options.strict_order {
        needed.extend(gates::of_keys(&job.spec, &records.cluster));
    }
    // Edits lock a trigger before its job, so locking it here may deadlock.
    if run.awaited || report.extras.as_ref().is_some_and(|extras| extras.ends_trigger) {
        needed.extend(run.fire.trigger.clone().map(RecordId::job));
    }
    needed.extend(unique::id(&job.spec));
    needed.extend(alerts::retry_needs(&report.job, job, &run.fire));
    if report.end.outcome().is_failure() {
        alerts::needs(records, &report.job, needed);
    } else if report.end.outcome() == Outcome::Succeeded {
        alerts::recovery_needs(records, &report.job, job, needed);
    }
}

pub(crate) fn apply(records: &mut WorkingSet, report: &Report) -> WriteOutcome {
    if records.any_busy(|needed| needs(records, report, needed)) {
        return WriteOutcome::Stalled;
    }
    let (job_id, none) = (&report.job, Extras::default());
    let extras = report.extras.as_deref().unwrap_or(&none);
    let mut output = extras.output.clone();
    if extras.reported {
        let id = RecordId::progress(&job_id.key, report.number);
        // What a dead node's run last showed is all that there is of its output.
        output = output.or_else(|| records.get::<RunProgress>(&id)?.output.clone());
        records.remove(&id);
    }
    let found = run_of(records, report).map(|(index, _)| index);
    let is_outdated = found.is_some()
        && !matches!(report.end, RunResult::Succeeded)
        && unique::has_successor(records, job_id);
    let (now, chance, cluster) = (records.now, records.rng.f64(), records.cluster.clone());
    let Some((index, job)) = found.and_then(|index| Some((index, records.job_mut(job_id)?))) else {
        return if records.fault(job_id).is_some() {
            WriteOutcome::Stalled
        } else {
            WriteOutcome::Refused
        };
    };
    let run = job.state.running.remove(index);
    if job.state.running.is_empty() {
        job.state.running = Vec::new();
    }
    // A run that someone wanted ended is not brought back by a retry or a rerun.
    let stopped =
        run.stop.filter(|_| !matches!(report.end, RunResult::Succeeded)).map(RunResult::Stopped);
    let end = stopped.as_ref().unwrap_or(&report.end);
    let (outcome, message, ended) = (end.outcome(), end.message(), report.ended.max(run.started));
    let next = match job.state.rare().deleted || is_outdated {
        true => NextAttempt::Done,
        false => retry::next(&job.spec.options, &run.fire, end, chance),
    };

    // An end that lies ahead, because the clock has been set back, would hold the next fire back.
    let over = ended.min(now);
    backfill::ended(job, &run, over);
    let gap = over.since(std::mem::replace(&mut job.state.last_ended, over));
    if outcome == Outcome::Succeeded {
        job.state.last_success = Some(over);
        note_success(job, &run, &cluster);
    }
    let handed_back = outcome == Outcome::Interrupted && matches!(next, NextAttempt::Again(..));
    if outcome.is_failure() && !handed_back {
        note_failure(job, &run);
    }
    if let Some(carry) = &extras.carry {
        job.state.rare_mut().carried = carry.clone();
    }
    let recovers = !job.state.failing && job.state.rare().alerts > 0;
    let detail = Detail {
        message: message.clone(),
        args: run.fire.args.clone(),
        nominal: run.fire.nominal,
        result: extras.result.clone(),
        exit: extras.exit,
        output,
        again: if let NextAttempt::Again(_, wait) = &next { Some(now + *wait) } else { None },
        dead: matches!(next, NextAttempt::Dead(_)),
        after_snooze: run.fire.snoozed,
        unwitnessed: matches!(report.end, RunResult::Lost | RunResult::Forgotten),
        ..Detail::default()
    };
    let record = HistoryRecord {
        job: job_id.clone(),
        kind: Some(job.spec.kind.clone()),
        number: run.number,
        position: job.state.count(outcome),
        gap,
        cause: run.fire.cause,
        trigger: run.fire.trigger.clone(),
        scheduled: run.fire.scheduled,
        started: Some(run.started),
        ended,
        node: Some(report.node_name.clone()),
        attempt: run.fire.attempt,
        outcome,
        detail: (detail != Detail::default()).then(|| Box::new(detail)),
    };

    if let Some(end) = step_end(&record, &next).filter(|_| job_id.space == Space::JOB) {
        step_ends::ended(records, job_id, &run.fire, end);
    }
    follow_up(records, &record, next, extras.result.clone(), message, recovers);
    records.history.push(record);
    tell_trigger(records, job_id, &run, over, extras.ends_trigger);
    let_go(records, job_id, &run);
    WriteOutcome::Recorded
}

/// What a pipeline is to be told of a run, unless another attempt follows.
fn step_end(record: &HistoryRecord, next: &NextAttempt) -> Option<StepEnd> {
    let (state, dead_letter) = match next {
        NextAttempt::Again(..) => return None,
        NextAttempt::Dead(_) => (StepState::Failed, Some(record.id().to_string().into())),
        NextAttempt::Done if record.outcome == Outcome::Succeeded => (StepState::Succeeded, None),
        NextAttempt::Done if record.outcome.is_failure() => (StepState::Failed, None),
        NextAttempt::Done => (StepState::Skipped, None),
    };
    Some(StepEnd { state, attempt: record.attempt, dead_letter })
}

fn note_failure(job: &mut StoredJob, run: &Run) {
    job.state.failing = true;
    let on_every_node = run.fire.cause == Cause::Schedule && run.fire.node.is_some();
    if on_every_node && !job.state.rare().failing_on.contains(&run.node) {
        job.state.rare_mut().failing_on.push(run.node);
    }
}

/// A success on one node says nothing of the others on which an every-node trigger fires.
fn note_success(job: &mut StoredJob, run: &Run, cluster: &ClusterState) {
    if !job.state.rare().failing_on.is_empty() {
        let fires_once = run.fire.cause == Cause::Schedule && run.fire.node.is_none();
        let still_fails = |&id: &Uuid| {
            !fires_once && id != run.node && cluster.node(id).is_some_and(Node::takes_work)
        };
        job.state.rare_mut().failing_on.retain(still_fails);
    }
    job.state.failing = !job.state.rare().failing_on.is_empty();
}

/// Stores the next attempt or the dead letter, ends an enqueued job, and raises any alert.
fn follow_up(
    records: &mut WorkingSet,
    record: &HistoryRecord,
    next: NextAttempt,
    result: Option<Json>,
    error: Option<String>,
    recovers: bool,
) {
    let (job_id, now) = (&record.job, records.now);
    let (ended, event) = match next {
        NextAttempt::Again(fire, wait) => {
            alerts::add_or_fold(records, job_id, Request::new(fire, now + wait, now));
            keep_place(records, job_id);
            return;
        }
        NextAttempt::Dead(fire) => {
            let Some(job) = records.job(job_id) else { return };
            let (spec, batches) = (job.spec.clone(), job.state.batches().to_vec());
            let id = RecordId::new(Space::DEAD, record.id().to_string());
            let output = record.detail.as_ref().and_then(|detail| detail.output.as_ref());
            // PostgreSQL's JSON, through which views read the letter, cannot hold NUL.
            let output = output.map(|it| it.text_from(0).replace('\0', "")).unwrap_or_default();
            records
                .put(&id, Dead { batches, output, ..Dead::new(job_id.clone(), spec, fire, now) });
            (FinalState::Dead, Some(AlertKind::DeadLetter))
        }
        NextAttempt::Done if record.outcome == Outcome::Succeeded => (FinalState::Succeeded, None),
        NextAttempt::Done => {
            (FinalState::Cancelled, record.outcome.is_failure().then_some(AlertKind::Failure))
        }
    };
    // An alert that fails raises no other, or two jobs could alert each other for ever.
    if let Some(event) = event.filter(|_| record.cause != Cause::Alert) {
        let alert = Alert::of_run(event, record, now, error.clone().unwrap_or_default());
        alerts::raise(records, job_id, &alert);
    } else if ended == FinalState::Succeeded && recovers {
        alerts::recover(records, record);
    }
    if job_id.space == Space::ENQUEUED {
        request::conclude(records, job_id, ended, result, error);
    }
}

/// Gives the next attempt at a job in strict order the turn at its keys, for as long as it waits.
fn keep_place(records: &mut WorkingSet, id: &RecordId) {
    let subject = (id.space == Space::ENQUEUED).then(|| records.subject(id)).flatten();
    let strict = subject.filter(|&subject| turns::keeps_place(subject));
    let Some(keys) = strict.map(|subject| gates::of_keys(&subject.job.spec, &records.cluster))
    else {
        return;
    };
    if keys.iter().all(|key| records.fault(key).is_none()) {
        turns::set(records, id, &keys, Moment::MIN);
        route::place(records, id);
    }
}

/// Arms a fixed delay, or ends the trigger if the handler asked for that.
fn tell_trigger(records: &mut WorkingSet, job_id: &RecordId, run: &Run, ended: Moment, ends: bool) {
    // `needs` leaves the trigger out unless the run was awaited, or ends it.
    let Some(id) = run.fire.trigger_id(job_id).filter(|id| records.is_loaded(id)) else { return };
    let awaits = records.trigger(&id).is_some_and(|trigger| trigger.state.cursor.awaits_run());
    if ends || awaits && run.fire.cause == Cause::Schedule {
        let _ = triggers::with_table(records, &id, |records, table, _| {
            if let Some(trigger) = records.trigger_mut(&id) {
                trigger.state.cursor =
                    table.after_run(trigger.state.cursor(), ended.into()).convert();
                trigger.state.ended |= ends;
            }
        });
        route::place(records, &id);
    }
}

fn let_go(records: &mut WorkingSet, job_id: &RecordId, run: &Run) {
    for key in &run.gates {
        gates::leave(records, &gates::id(key), &job_id.key, run.number);
    }
    let Some(entry) = records.get::<Entry>(job_id) else { return };
    let Some(job) = &entry.job else { return };
    let (waited_for, deleted) = (job.state.waiters.any, job.state.rare().deleted);
    if entry.routing.parked_from.is_some() && records.place_of(job_id).is_none() {
        route::place(records, job_id);
    }
    if deleted {
        edit::bury_job(records, job_id);
    } else if waited_for {
        records.released.push(job_id.clone());
    }
}
