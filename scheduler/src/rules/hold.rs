//! What keeps a due fire from starting. Claims act on the answer, and `explain` reports it.

use std::time::Duration;

use uuid::Uuid;

use super::gates::Closed;
use super::reservations::Bid;
use super::{Subject, WorkingSet, alerts, gates, line, pause, reservations, route, turns};

use crate::model::{Declared, Firing, Key, Moment, Place, Run, Scope, StoredJob, StoredPause};

/// A rerun or retry that nobody has started for this long stops holding other fires back.
const PRECEDENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub(crate) enum Blocker {
    /// An enqueued job that must succeed first.
    After(Key),
    /// So many jobs and batches that must end first.
    Predecessors(u64),
    Paused(Scope, StoredPause),
    /// A run of the same job.
    Running(Run),
    /// A rerun or retry of the same job, which goes first.
    Owed,
    /// The limit of one of its keys, of its kind or of its group.
    Gate(Closed),
}

/// What a node must declare to claim this.
pub(crate) fn declarations<'a>(subject: Subject<'a>) -> impl Iterator<Item = (Declared, &'a str)> {
    let trigger = subject.entry.trigger.as_ref().filter(|trigger| trigger.spec.declared);
    let trigger = trigger.map(|_| (Declared::Trigger, &*subject.id.key));
    let job = subject.job.spec.options.local.then_some((Declared::Job, &*subject.job_id.key));
    trigger.into_iter().chain(job)
}

/// What holds a fire back however idle the cluster is.
pub(crate) fn by_order(subject: Subject, records: &WorkingSet) -> Option<Blocker> {
    if let Some(parent) = subject.request().and_then(|request| request.after.clone()) {
        return Some(Blocker::After(parent));
    } else if let unmet @ 1.. = subject.job.state.unmet() {
        return Some(Blocker::Predecessors(unmet));
    }
    let (scope, pause) = pause::holding(subject, &records.cluster, records.now)?;
    Some(Blocker::Paused(scope, pause.clone()))
}

/// What holds a fire back because of other runs: on `node` or, without one, on every node.
pub(crate) fn by_runs(
    subject: Subject,
    records: &WorkingSet,
    node: Option<Uuid>,
) -> Option<Blocker> {
    let job = subject.job;
    let fire = subject.request().map(|request| &request.fire);
    if let Some(run) = run_in_the_way(job, fire) {
        return Some(Blocker::Running(run.clone()));
    }
    if job.spec.options.overlap.is_exclusive() {
        let owed = &job.state.rare().owed;
        let presses = |due| due <= records.now && records.now < due + PRECEDENCE;
        if owed.iter().any(|owed| presses(owed.due))
            && !owed.iter().any(|owed| owed.request == subject.id.key)
            && fire.is_none_or(|fire| fire.is_first_start())
        {
            return Some(Blocker::Owed);
        }
    }
    by_gates(subject, records, node).map(Blocker::Gate)
}

/// A run of the job beside which this fire, or for `None` one of its triggers, must not start.
pub(crate) fn run_in_the_way<'a>(job: &'a StoredJob, fire: Option<&Firing>) -> Option<&'a Run> {
    let mut runs = job.state.running.iter();
    if job.spec.options.overlap.is_exclusive() {
        // Runs that are each tied to a node of their own do not exclude one another.
        let tied = fire.and_then(|fire| fire.node);
        return runs.find(|run| tied.is_none() || run.fire.node.is_none() || run.fire.node == tied);
    }
    let alert = fire.filter(|fire| alerts::folds(job, fire))?;
    runs.find(|run| run.fire.nonce == alert.nonce)
}

/// The first of its gates that keeps a fire from starting: on `node` or on every node.
pub(crate) fn by_gates(
    subject: Subject,
    records: &WorkingSet,
    node: Option<Uuid>,
) -> Option<Closed> {
    let (Subject { id, job_id, job, .. }, cluster) = (subject, &records.cluster);
    let (keys, shared) =
        (gates::of_keys(&job.spec, cluster), gates::shared_by(job_id, job, cluster));
    if keys.is_empty() && shared.is_empty() {
        return None;
    }
    let (route, due) = route::of(subject, cluster, records.now)?;
    let order = turns::order(subject, &route, due);
    let at_key = |gate| Some(Closed { why: line::closed(records, &gate, id, order)?, gate });
    keys.into_iter().find_map(at_key).or_else(|| {
        let place = records.place_of(id).filter(|place| place.queue.is_ready());
        let place: &Place = &place.cloned().unwrap_or_else(|| route.queue().at(due));
        reservations::room(records, &shared, Bid { route: &route, place, node }).err()
    })
}

/// How much of the time since `due` a fire has spent behind its job's own runs.
pub(crate) fn behind_own_runs(job: &StoredJob, due: Moment) -> Duration {
    if !job.spec.options.overlap.is_exclusive() {
        return Duration::ZERO;
    }
    job.state.last_ended.since(job.state.busy_since.max(due))
}
