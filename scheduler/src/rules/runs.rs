//! Noting that a run has started, or is to stop. What follows from its end is in `finish`.

use std::time::Duration;

use uuid::Uuid;

use super::{WorkingSet, gates, takeover, turns};
use crate::model::{Chore, Claim, Firing, Gate, Holder, Json, RecordId, Run, Stop, Via};

/// Runs that follow one another this closely count as one busy stretch.
const BACK_TO_BACK: Duration = Duration::from_secs(5);

/// Asks a run's node to end it. The run holds its job until it has.
pub(crate) fn stop(records: &mut WorkingSet, job_id: &RecordId, number: i64, why: Stop) -> bool {
    let runs = records.job_mut(job_id).map(|job| job.state.running.iter_mut());
    let Some(run) = runs.into_iter().flatten().find(|run| run.number == number) else {
        return false;
    };
    if run.stop.is_none() {
        run.stop = Some(why);
        let node = Via::Node(run.node);
        records.add_chore(Chore::NotifyNode { job: Some(job_id.clone()) }, node, records.now);
    }
    true
}

/// Notes a run in its job and its gates, and returns its number.
pub(super) fn start(
    records: &mut WorkingSet,
    id: &RecordId,
    job_id: &RecordId,
    fire: Firing,
    node: Uuid,
) -> Option<i64> {
    let now = records.now;
    let mut gates = gates::of(job_id, records.job(job_id)?, &records.cluster);
    if !gates.is_empty() {
        turns::give_up(records, id);
        gates.iter().for_each(|gate| gates::count_start(records, gate));
        // A rate is done with a run once that has started, so its end need not lock the gate.
        gates.retain(|gate| gates::limit(&records.cluster, gate).counts_runs());
    }
    let floor = gates.iter().filter_map(|id| Some(records.get::<Gate>(id)?.number)).max();
    let triggers = [id, job_id].into_iter().filter_map(|id| records.trigger(id));
    let next_fire = triggers.filter_map(|trigger| trigger.state.next()).min();

    let awaited = records.trigger(id).is_some_and(|trigger| trigger.state.cursor.awaits_run());
    let job = records.job_mut(job_id)?;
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
    enter(records, job_id, run);
    Some(number)
}

/// Lists a run in its job and its gates.
pub(super) fn enter(records: &mut WorkingSet, job_id: &RecordId, run: Run) {
    let Run { number, node, .. } = run;
    for key in &run.gates {
        gates::enter(records, &gates::id(key), Holder::new(job_id.key.clone(), number, node));
    }
    if let Some(job) = records.job_mut(job_id) {
        job.state.number = job.state.number.max(number);
        job.state.running.reserve_exact(1);
        job.state.running.push(run);
    }
}

/// Takes off a claim's list the jobs that have been read, and have no run left that `is_its_run`.
/// The claim goes with its last job.
pub(crate) fn strike_off(
    records: &mut WorkingSet,
    id: &RecordId,
    is_its_run: impl Fn(&RecordId, &Run) -> bool,
) {
    let Some(claim) = records.get::<Claim>(id) else { return };
    let mut kept = Vec::new();
    for job in &claim.jobs {
        let is_known =
            records.row(job).is_some_and(|row| !row.busy) && records.fault(job).is_none();
        // A job is listed once for each of its runs.
        let is_open = || {
            let runs = records.job(job).into_iter().flat_map(|it| &it.state.running);
            let open = runs.filter(|run| is_its_run(job, run)).count();
            open > 0 && kept.iter().filter(|&other| other == job).count() < open
        };
        if !is_known || is_open() {
            kept.push(job.clone());
        }
    }
    match kept.len() {
        0 => records.remove(id),
        fewer if fewer < claim.jobs.len() => {
            records.put(id, Claim { node: claim.node, jobs: kept })
        }
        _ => {}
    }
}

/// Stores what a run leaves for the job's next one. Returns false if it no longer holds its job.
pub(crate) fn checkpoint(
    records: &mut WorkingSet,
    job_id: &RecordId,
    run: &Run,
    state: Option<Json>,
) -> bool {
    let is_it = |other: &Run| (other.number, other.node) == (run.number, run.node);
    let holds = records.job(job_id).is_some_and(|job| job.state.running.iter().any(is_it));
    if holds && let Some(job) = records.job_mut(job_id) {
        job.state.rare_mut().carried = state;
    }
    holds
}
