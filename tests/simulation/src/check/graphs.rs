//! In a graph of jobs and batches, nothing starts early or never, and batches count right.
//!
//! That nothing starts twice is checked for all jobs alike.

use campanile::{Outcome, Scope, Timestamp};

use super::{Case, Promise, Verdict};
use crate::graphs::{Graphs, Name, Standing, Stored};
use crate::history::{History, Operation};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let graphs = &case.history.graphs;
    for (name, stored) in &graphs.stored {
        if stored.counts.is_some() {
            counts_its_members(case, name, stored, verdict);
        }
    }
    for (name, asked) in &graphs.asked {
        let Some(stored) = graphs.stored.get(name).filter(|it| it.batch == asked.batch) else {
            verdict.broken(Promise::NothingLost, format!("{name} is not stored as {asked:?}"));
            continue;
        };
        if let Some(run) = case.job(name).executions.first() {
            for (other, any_end) in predecessors(graphs, name) {
                if !had_ended(case, other, *any_end, run.during.start) {
                    verdict.broken(Promise::NeverEarly, format!("{run} did not wait for {other}"));
                }
            }
        } else if stored.counts.is_none() && case.job(name).records.iter().all(|it| !it.claimed) {
            has_a_reason_not_to_run(case, name, stored, verdict);
        }
    }
}

/// It and the batches around it, from the inside out.
fn outwards<'a>(graphs: &'a Graphs, name: &'a Name) -> impl Iterator<Item = &'a Name> {
    std::iter::successors(Some(name), |&name| graphs.stored.get(name)?.batch.as_ref())
}

/// Whether the scope is a batch that the job is in, itself or within another.
pub(super) fn is_member(history: &History, job: &Name, scope: &Scope) -> bool {
    let Scope::Batch(batch) = scope else { return false };
    outwards(&history.graphs, job).any(|name| **name == **batch)
}

/// Its own, and those of the batches around it.
fn predecessors<'a>(graphs: &'a Graphs, name: &'a Name) -> impl Iterator<Item = &'a (Name, bool)> {
    outwards(graphs, name).filter_map(|name| graphs.asked.get(name)).flat_map(|it| &it.after)
}

fn members<'a>(graphs: &'a Graphs, batch: &'a str) -> impl Iterator<Item = (&'a Name, &'a Stored)> {
    graphs.stored.iter().filter(move |(_, it)| it.batch.as_deref() == Some(batch))
}

/// Whether it had succeeded by then or, with `any_end`, had ended once in any way.
fn had_ended(case: &Case, name: &Name, any_end: bool, by: Timestamp) -> bool {
    let graphs = &case.history.graphs;
    let Some(stored) = graphs.stored.get(name) else { return false };
    if !any_end && stored.standing != Standing::Succeeded {
        return false;
    } else if stored.counts.is_some() {
        let cancelled = stored.standing == Standing::Cancelled || was_cancelled(case, name);
        // What a dead letter adds when it is retried comes after the batch's first end.
        let retried = any_end && case.history.actions.iter().any(|it| is_retry(&it.operation));
        let is_late =
            |member: &Name| retried && graphs.calls.get(member).is_none_or(|call| by < call.start);
        return (cancelled || graphs.closed.get(name).is_none_or(|&closed| closed <= by))
            && members(graphs, name)
                .all(|(it, _)| is_late(it) || had_ended(case, it, any_end, by));
    }
    let job = case.job(name);
    let mut ends = job.records.iter().filter(|it| !it.again);
    let Some(end) = ends.find(|it| any_end || it.outcome == Outcome::Succeeded) else {
        return false;
    };
    job.executions.iter().filter(|run| run.token == end.number).all(|run| match end.outcome {
        Outcome::Succeeded | Outcome::Failed => run.during.end <= by,
        // Its handler may have gone on, on a node that was cut off.
        _ => true,
    })
}

fn is_retry(operation: &Operation) -> bool {
    *operation == Operation::Other("retry")
}

/// Whether someone may have cancelled it, or a batch around it, or something that those follow.
fn was_cancelled(case: &Case, name: &Name) -> bool {
    let graphs = &case.history.graphs;
    let by_hand = |name: &Name| {
        let mut actions = case.history.actions.iter();
        actions.any(|it| matches!(&it.operation, Operation::Cancel { job } if job == name))
    };
    // The ties of a batch whose storing went unanswered are not known.
    outwards(graphs, name).any(|it| by_hand(it) || !graphs.asked.contains_key(it))
        || predecessors(graphs, name).any(|(other, any_end)| {
            !any_end
                && graphs.stored.get(other).is_some_and(|it| it.standing == Standing::Cancelled)
        })
}

fn has_a_reason_not_to_run(case: &Case, name: &Name, stored: &Stored, verdict: &mut Verdict) {
    let graphs = &case.history.graphs;
    let standings = || {
        let standing = |name| graphs.stored.get(name).map(|it| it.standing);
        predecessors(graphs, name).filter_map(move |(it, any_end)| Some((standing(it)?, *any_end)))
    };
    let is_held = standings()
        .any(|it| matches!(it, (Standing::Unfinished, _) | (Standing::Dead, false)))
        || outwards(graphs, name).any(|it| !graphs.asked.contains_key(it));
    let is_doomed = standings().any(|it| it == (Standing::Cancelled, false));
    match stored.standing {
        Standing::Cancelled if was_cancelled(case, name) => {}
        Standing::Unfinished if is_held && !is_doomed => {}
        standing => {
            let message = format!("{name} never started, and is {standing:?} for no reason");
            verdict.broken(Promise::NothingLost, message);
        }
    }
}

fn counts_its_members(case: &Case, name: &Name, batch: &Stored, verdict: &mut Verdict) {
    let (graphs, mut counts) = (&case.history.graphs, [0; 4]);
    members(graphs, name).for_each(|(_, member)| counts[member.standing as usize] += 1);
    let [unfinished, _, dead, cancelled] = counts;
    let waits = || {
        let is_met = |(other, _): &(Name, bool)| {
            graphs.stored.get(other).is_some_and(|it| it.standing == Standing::Succeeded)
        };
        !predecessors(graphs, name).all(is_met)
            || outwards(graphs, name).any(|it| !graphs.asked.contains_key(it))
    };
    let fits = match batch.standing {
        Standing::Unfinished => unfinished > 0 || counts == [0; 4] && waits(),
        Standing::Succeeded => unfinished + dead + cancelled == 0,
        Standing::Dead => unfinished == 0 && dead > 0,
        Standing::Cancelled => {
            unfinished == 0 && (dead == 0 && cancelled > 0 || was_cancelled(case, name))
        }
    };
    if !fits || batch.counts != Some(counts) {
        let message = format!("batch {name} is {batch:?}, but its members count {counts:?}");
        verdict.broken(Promise::NothingLost, message);
    }
}
