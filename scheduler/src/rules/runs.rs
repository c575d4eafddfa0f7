//! Noting that a run has started, or is to stop. What follows from its end is in `finish`.

use std::time::Duration;

use uuid::Uuid;

use super::{WorkingSet, hold, takeover};
use crate::model::{Chore, Firing, Gate, Holder, RecordId, Run, Stop, Via};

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
    let gates = hold::gates(job_id, records.job(job_id)?, records);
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
    job.state.running.reserve_exact(1);
    job.state.running.push(run);
    for gate in &gates {
        let gate = records.edit_or_new::<Gate>(gate);
        gate.number = number;
        gate.holders.push(Holder::new(job_id.key.clone(), number, node));
    }
    Some(number)
}
