//! The entries that a claim considers, and which of them it starts.

use std::sync::Arc;

use uuid::Uuid;

use super::agenda::{QueueHead, QueueOutcome};
use super::dispatcher::{ClaimOrder, ClaimOutcome};
use crate::error::Result;
use crate::model::{Flags, Moment, Node, QueueLane, Record, RecordId, Space};
use crate::repository::Txn;
use crate::rules::claim::{self, Step};
use crate::rules::handover::{self, Handover, Successors};
use crate::rules::reservations::Bid;
use crate::rules::{WorkingSet, dispatch, gates, line, reservations, share};
use crate::store::{Lock, QueueRange, Scan};

pub(super) struct Candidates {
    entries: Vec<Candidate>,
    /// What each queue of the order held.
    found: Vec<Option<QueueOutcome>>,
}

/// A locked entry, and the index of its queue in the order.
struct Candidate {
    id: RecordId,
    at: Moment,
    head: usize,
    /// Set if it stands in a key's line, and so can start only right behind another.
    follows: Option<Box<Follows>>,
}

struct Follows {
    gate: RecordId,
    leader: RecordId,
    /// How many of its line are before it.
    depth: usize,
}

/// What the rules have made of the candidates.
#[derive(Default)]
pub(super) struct Choice {
    pub outcome: ClaimOutcome,
    /// The job and number of each run that they have started.
    pub runs: Arc<[(RecordId, i64)]>,
    /// Whether jobs may have been called from a line and found no slot here, which peers must hear.
    pub calls_others: bool,
}

/// Locks the most urgent due entries.
pub(super) async fn lock_due(
    txn: &mut Txn<'_>,
    order: &ClaimOrder,
    node: Uuid,
) -> Result<Candidates> {
    let until = txn.records.now.into();
    let (mut candidates, mut found) = (Vec::<Candidate>::new(), vec![None; order.heads.len()]);
    let mut lowest = i16::MAX;
    for (index, head) in order.heads.iter().enumerate() {
        // A fire of higher priority may displace those locked so far; its equals only fill up.
        let outranks = order.lane == QueueLane::Scheduled && head.route.priority > lowest;
        let limit =
            if outranks { order.limit } else { order.limit.saturating_sub(candidates.len()) };
        let Some(from) = head.at.filter(|_| limit > 0) else { continue };
        // The gates come first, so that nodes which share a limit lock no jobs in vain.
        let shared = gates::of_route(&head.route, &txn.records.cluster);
        txn.load(shared.clone(), Lock::Skip).await?;
        if !shared.iter().all(|gate| txn.records.holds(gate)) {
            found[index] = Some(QueueOutcome::Nothing);
            continue;
        }
        // One more than can start shows whether the queue is held back.
        let limit = limit.min(room(&txn.records, head, node).saturating_add(1));
        let taken = txn
            .take(&QueueRange { queue: head.queue.clone(), from: from.into(), until, limit })
            .await?;
        found[index] = Some(match taken.last() {
            None => QueueOutcome::Nothing,
            Some(&(_, last)) if taken.len() == limit => QueueOutcome::More(last),
            Some(_) if taken[0].1 > from => QueueOutcome::AllBehind,
            Some(_) => QueueOutcome::All,
        });
        lowest = lowest.min(head.route.priority);
        candidates.extend(taken.into_iter().map(|(id, at)| Candidate {
            id,
            at,
            head: index,
            follows: None,
        }));
    }
    Ok(Candidates { entries: candidates, found })
}

/// The jobs that a transaction has itself made ready, and an order for the queues that they are in.
pub(super) fn handed_over(
    records: &WorkingSet,
    me: &Node,
    handover: Handover,
) -> (ClaimOrder, Candidates) {
    let (mut heads, mut entries) = (Vec::new(), Vec::new());
    for Successors { queue, route, mut jobs } in handover::successors(records, me, handover) {
        jobs.sort_by_key(|&(_, at)| at);
        let (head, first) = (heads.len(), jobs.first().map_or(records.now, |&(_, at)| at));
        entries.extend(jobs.into_iter().map(|(id, at)| Candidate { id, at, head, follows: None }));
        heads.push(QueueHead::new(queue, route, first));
    }
    let (slots, found) = (handover.slots, vec![None; heads.len()]);
    let order =
        ClaimOrder { lane: QueueLane::Backlog, slots, limit: slots, heads, optimistic: false };
    (order, Candidates { entries, found })
}

/// Reads what the rules need, and puts each candidate to them.
pub(super) async fn choose(
    txn: &mut Txn<'_>,
    order: &ClaimOrder,
    me: &Node,
    Candidates { mut entries, found }: Candidates,
) -> Result<Choice> {
    gather(txn, &entries).await?;
    let calls_others = add_followers(txn, order, me.id, &mut entries).await?;
    if calls_others || order.heads.len() > 1 {
        entries.sort_by_key(|Candidate { at, head, follows, .. }| {
            let depth = follows.as_ref().map_or(0, |it| it.depth);
            (dispatch::order(&order.heads[*head].route, *at), depth)
        });
    }
    let other_triggers = rivals(txn, &entries, me).await?;
    let (outcome, runs) = decide(&mut txn.records, order, me, &other_triggers, entries, found);
    if !txn.records.notices.is_empty() {
        txn.deliver_notices().await?;
    }
    Ok(Choice { outcome, runs, calls_others })
}

/// How many of a queue the limits of its kind and group let start.
fn room(records: &WorkingSet, QueueHead { queue, route, at, .. }: &QueueHead, node: Uuid) -> usize {
    let (gates, place) =
        (gates::of_route(route, &records.cluster), &queue.clone().at(at.unwrap_or_default()));
    reservations::room(records, &gates, Bid { route, place, node: Some(node) }).unwrap_or(0)
}

async fn gather(txn: &mut Txn<'_>, candidates: &[Candidate]) -> Result<()> {
    txn.gather(Lock::Skip, |records, needed| {
        candidates.iter().for_each(|candidate| claim::needs(records, &candidate.id, needed));
    })
    .await
}

/// Adds those who stand right behind the candidates at keys with room for several, sharing the
/// slots among the keys. Says whether there are any such keys.
async fn add_followers(
    txn: &mut Txn<'_>,
    order: &ClaimOrder,
    node: Uuid,
    candidates: &mut Vec<Candidate>,
) -> Result<bool> {
    let with_room = |it: &Candidate| {
        Some((it.id.clone(), it.at, it.head, line::room_behind(&txn.records, &it.id)?))
    };
    let mut leaders: Vec<_> = candidates.iter().filter_map(with_room).collect();
    leaders.retain(|(_, _, head, _)| room(&txn.records, &order.heads[*head], node) > 0);
    if leaders.is_empty() {
        return Ok(false);
    }
    let length = |head: usize, at_key: usize| {
        let starts = order.slots.min(room(&txn.records, &order.heads[head], node));
        at_key.min(starts.saturating_sub(1).div_ceil(leaders.len()))
    };
    let wanted: Vec<_> = leaders
        .iter()
        .map(|(_, _, head, (gate, room))| (gate.clone(), length(*head, *room)))
        .collect();
    let (lines, first) = (txn.lock_followers(&wanted).await?, candidates.len());
    for ((mut leader, mut at, head, (gate, _)), line) in leaders.into_iter().zip(lines) {
        for (id, depth) in line.into_iter().zip(1..) {
            let Some(own) = line::follows_into(&txn.records, &gate, &id, &order.heads[head].queue)
            else {
                break;
            };
            at = at.max(own);
            let leader = std::mem::replace(&mut leader, id.clone());
            let follows = Some(Box::new(Follows { gate: gate.clone(), leader, depth }));
            candidates.push(Candidate { id, at, head, follows });
        }
    }
    gather(txn, &candidates[first..]).await.map(|()| true)
}

/// Some of the namespace's triggers, if a candidate's job may be about to crowd others out.
async fn rivals(txn: &mut Txn<'_>, candidates: &[Candidate], me: &Node) -> Result<Vec<Record>> {
    if !candidates.iter().any(|it| share::may_crowd(&txn.records, &it.id, me, candidates.len())) {
        return Ok(Vec::new());
    }
    let without = Flags::FINISHED | Flags::ORPHANED;
    txn.scan(&Scan { with: Flags::TRIGGER, without, ..Scan::of(Space::JOB) }, share::RIVALS_READ)
        .await
}

/// Puts each candidate to the rules, and returns the job and number of each run that they start.
fn decide(
    records: &mut WorkingSet,
    order: &ClaimOrder,
    me: &Node,
    rivals: &[Record],
    candidates: Vec<Candidate>,
    mut found: Vec<Option<QueueOutcome>>,
) -> (ClaimOutcome, Arc<[(RecordId, i64)]>) {
    let (mut runs, mut moved) = (Vec::with_capacity(candidates.len().min(order.slots)), 0);
    for Candidate { id, at, head, follows } in candidates {
        let has_slot = runs.len() < order.slots && me.takes_work();
        if let Some(Follows { gate, leader, .. }) = follows.as_deref() {
            let has_started = records.job(leader).is_some_and(|job| !job.state.running.is_empty());
            if !(has_slot
                && has_started
                && leader.space == Space::ENQUEUED
                && line::call_follower(records, gate, &id))
            {
                continue;
            }
        }
        match claim::step(records, &id, claim::Claimant { node: me, has_slot, rivals }) {
            Step::Started(job, number) => runs.push((job, number)),
            Step::Moved => moved += 1,
            Step::Broken(why) => {
                tracing::error!(
                    key = &*id.key,
                    why,
                    "a stored record cannot be used, and is stepped around"
                );
                moved += 1;
            }
            Step::Limited(opens) => found[head] = Some(QueueOutcome::Limited(opens)),
            Step::NoSlot => match found[head] {
                Some(QueueOutcome::More(first)) if first <= at => {}
                _ => found[head] = Some(QueueOutcome::More(at)),
            },
        }
    }
    let read = order.heads.iter().zip(found);
    let queues = read.filter_map(|(head, found)| Some((head.queue.clone(), head.at?, found?)));
    (ClaimOutcome { queues: queues.collect(), started: 0, moved }, runs.into())
}
