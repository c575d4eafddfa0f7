//! Handing a run's slot to the job that waited for its end, in the commit that records that end.
//!
//! A chain of jobs, or the line of one key, then costs one commit for each job instead of two.

use super::{WorkingSet, gates, route};
use crate::model::{Moment, Node, Queue, QueueLane, RecordId, Route, Run, Space, StoredJob};

/// The slots that a batch of results may hand over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handover {
    pub slots: usize,
    /// Jobs of this priority are due already, so none below it may start first.
    pub least_priority: i16,
}

/// A queue that waits for this node's slots.
#[derive(Clone, Copy)]
pub(crate) struct Rival<'a> {
    pub route: &'a Route,
    /// Whether it holds more than the last claim could take.
    pub deep: bool,
}

/// Whether the end of this run is likely to let an enqueued job start.
pub(crate) fn may_have_successor(job: &StoredJob, run: &Run) -> bool {
    followers(job).next().is_some() || !run.gates.is_empty() && job.spec.options.has_keys()
}

/// The followers that the commit of a job's end tells by itself. A chore tells the others.
pub(crate) fn followers(job: &StoredJob) -> impl Iterator<Item = RecordId> {
    job.state.rare().ties.iter().flat_map(|ties| &ties.followers.last).map(|tie| tie.0.id())
}

/// What is granted to results that want so many slots. Successors never take the slots that due
/// jobs need, or one long chain could keep those waiting for good.
pub(crate) fn grant(wanted: usize, room: usize, rivals: &[Rival]) -> Option<Handover> {
    let slots = wanted.min(room);
    let leaves_enough = rivals.iter().all(|rival| !rival.deep && slots < room);
    let backlog = rivals.iter().filter(|rival| rival.route.lane == QueueLane::Backlog);
    let least_priority = backlog.map(|rival| rival.route.priority).max().unwrap_or(i16::MIN);
    (slots > 0 && leaves_enough).then_some(Handover { slots, least_priority })
}

/// The enqueued jobs that one transaction has made ready in one queue.
pub(crate) struct Successors {
    pub queue: Queue,
    pub route: Route,
    pub jobs: Vec<(RecordId, Moment)>,
}

/// The jobs that this transaction has made ready, and that `node` may start in it.
///
/// Those under the limit of a kind or a group are left to a claim, which serves all who wait for
/// that limit in order.
pub(crate) fn successors(records: &WorkingSet, node: &Node, handover: Handover) -> Vec<Successors> {
    let mut all = Vec::<Successors>::new();
    for row in records.changed().filter(|row| row.id.space == Space::ENQUEUED) {
        let Some(place) = row.place.as_ref().filter(|place| place.queue.is_ready()) else {
            continue;
        };
        let job = (row.id.clone(), Moment::from(place.at));
        if records.now < job.1 || row.before.as_ref().is_some_and(|it| it.place == row.place) {
            continue;
        }
        match all.iter_mut().rfind(|known| known.queue == place.queue) {
            Some(known) => known.jobs.push(job),
            None => all.extend(Route::of(&place.queue).map(|route| Successors {
                queue: place.queue.clone(),
                route,
                jobs: vec![job],
            })),
        }
    }
    all.retain(|Successors { route, .. }| {
        route.lane == QueueLane::Backlog
            && route.priority >= handover.least_priority
            && route::serves(node, route, &records.cluster)
            && gates::of_route(route, &records.cluster).is_empty()
    });
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Via;

    #[test]
    fn successors_get_no_slot_that_a_due_job_needs() {
        let route = &Route { lane: QueueLane::Backlog, priority: 3, ..Route::chores(Via::Any) };
        let (shallow, deep) = (Rival { route, deep: false }, Rival { route, deep: true });
        assert_eq!(grant(5, 2, &[]), Some(Handover { slots: 2, least_priority: i16::MIN }));
        assert_eq!(grant(1, 2, &[shallow]), Some(Handover { slots: 1, least_priority: 3 }));
        assert_eq!(grant(1, 1, &[shallow]), None);
        assert_eq!(grant(1, 100, &[deep]), None);
    }
}
