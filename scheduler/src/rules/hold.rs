//! What keeps a due fire from starting. Claims act on the answer, and `explain` reports it.

use std::time::Duration;

use uuid::Uuid;

use super::{Subject, WorkingSet, alerts, pause};

use crate::model::{
    Declared, Firing, Gate, Holder, Key, Limit, Moment, RecordId, Run, Scope, StoredJob,
    StoredPause,
};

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
    /// A run that holds the job's exclusive key.
    Key(RecordId, Holder),
    /// The limit of the job's group.
    Limit(Limit),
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
    let Subject { job, job_id, .. } = subject;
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
    by_gates(job_id, job, records, node)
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

/// The exclusive key or the limit that keeps a job from running: on `node` or on every node.
pub(crate) fn by_gates(
    job_id: &RecordId,
    job: &StoredJob,
    records: &WorkingSet,
    node: Option<Uuid>,
) -> Option<Blocker> {
    let holders =
        |id: &RecordId| records.get::<Gate>(id).into_iter().flat_map(|gate| &gate.holders);
    if let Some(key) = &job.spec.options.exclusive_key {
        let id = RecordId::exclusive_key(key);
        if let Some(holder) = holders(&id).next() {
            return Some(Blocker::Key(id.clone(), holder.clone()));
        }
    }
    let (group, limit) = records.cluster.limit_on(&job_id.key)?;
    let gate = RecordId::limit(group);
    let full = |node: Uuid| {
        let here = holders(&gate).filter(|holder| holder.node == node).count();
        limit.per_node.is_some_and(|most| here >= most as usize)
    };
    let mut workers = records.cluster.nodes.iter().filter(|node| node.takes_work()).peekable();
    let nodes_full = match node {
        Some(node) => full(node),
        None => workers.peek().is_some() && workers.all(|node| full(node.id)),
    };
    (nodes_full || limit.cluster.is_some_and(|most| holders(&gate).count() >= most as usize))
        .then_some(Blocker::Limit(limit))
}

/// The gates that a run of this job passes.
pub(crate) fn gates(job_id: &RecordId, job: &StoredJob, records: &WorkingSet) -> Vec<RecordId> {
    let mut gates = Vec::new();
    if let Some(key) = &job.spec.options.exclusive_key {
        gates.push(RecordId::exclusive_key(key));
    }
    if let Some((group, _)) = records.cluster.limit_on(&job_id.key) {
        gates.push(RecordId::limit(group));
    }
    gates
}

/// How much of the time since `due` a fire has spent behind its job's own runs.
pub(crate) fn behind_own_runs(job: &StoredJob, due: Moment) -> Duration {
    if !job.spec.options.overlap.is_exclusive() {
        return Duration::ZERO;
    }
    job.state.last_ended.since(job.state.busy_since.max(due))
}
