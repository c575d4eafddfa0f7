//! What stands in line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::lines::Waiter;
use super::nodes::Roster;
use super::{Count, Lane, LimitWait, QueueInfo, Seconds, lines};
use crate::client::Client;
use crate::error::Result;
use crate::model::{self, GateName, LimitScope, Moment, Place, Queue, Record, RecordId, Route};
use crate::repository::Txn;
use crate::store::{Lock, QueueRange};

/// About the most rows that one call counts, and the most of any one queue.
const MOST_COUNTED: usize = 40_000;
const MOST_OF_ONE: usize = 10_000;
/// The most counts that one call asks the store for, each of which is a round trip.
const MOST_COUNTS: usize = 400;

impl Client {
    /// The work that stands in line, by kind, lane and tag. Counts stop at about 10,000, and
    /// sooner for jobs that wait for keys.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.enqueue_all((1..=3).map(|order| Receipt { order })).await?;
    /// let queues = client.queues().await?;
    /// assert!(queues.iter().any(|queue| queue.kind == "receipt" && queue.due.count == 3));
    /// # Ok(()) });
    /// ```
    pub async fn queues(&self) -> Result<Vec<QueueInfo>> {
        let mut txn = self.look().await?;
        let (roster, heads) = (Roster::read(&mut txn).await?, heads(&mut txn).await?);
        let (now, mut queues) = (txn.records.now, Queues::new());
        let mut counter = Counter::of(2 * heads.len());
        for head in &heads {
            let at = head.at();
            let queue = row(&mut queues, &head.route, at, now, &roster);
            counter.add(&mut txn, head, at..=now, &mut queue.due).await?;
            counter.add(&mut txn, head, now + Moment::TICK..=Moment::MAX, &mut queue.later).await?;
            if at <= now
                && let Some(closed) = txn.closed_to(&head.route, &head.place).await?
            {
                note_limit(queue, &closed.gate);
            }
        }
        for waiter in lines::waiters(&mut txn).await? {
            let queue = row(&mut queues, &waiter.route, waiter.due, now, &roster);
            queue.due.count += 1;
            queue.due.capped |= waiter.capped;
            note_limit(queue, &waiter.gate);
        }
        Ok(queues.into_values().collect())
    }
}

type Queues = BTreeMap<(Arc<str>, Lane, Option<Arc<str>>), QueueInfo>;

/// The row for a route, in which something is due `at`.
fn row<'a>(
    queues: &'a mut Queues,
    route: &Route,
    at: Moment,
    now: Moment,
    roster: &Roster,
) -> &'a mut QueueInfo {
    let Route { kind, tag, .. } = route;
    let queue =
        queues.entry((kind.clone(), lane(route), tag.clone())).or_insert_with(|| QueueInfo {
            kind: kind.to_string(),
            lane: lane(route),
            tag: tag.as_deref().map(String::from),
            due: Count::default(),
            later: Count::default(),
            first_due_at: at.into(),
            oldest_age: None,
            nodes: roster.workers().filter(|node| node.can_run(kind, tag.as_deref())).count(),
            waits_for: Vec::new(),
        });
    let first = at.min(queue.first_due_at.into());
    (queue.first_due_at, queue.oldest_age) =
        (first.into(), (first <= now).then(|| Seconds(now.since(first))));
    queue
}

fn note_limit(queue: &mut QueueInfo, gate: &RecordId) {
    let scope = GateName::of(gate).and_then(GateName::scope);
    let name = scope.map_or_else(|| "exclusive key".into(), |scope| scope.to_string());
    if !queue.waits_for.contains(&name) {
        queue.waits_for.push(name);
    }
}

/// How much of the backlog is due, in queues and in the lines of keys, and for how long at most.
pub(super) async fn backlog(txn: &mut Txn<'_>, heads: &[Head]) -> Result<(Count, Option<Seconds>)> {
    let (now, mut total) = (txn.records.now, Count::default());
    let due =
        Vec::from_iter(heads.iter().filter(|it| it.lane() == Lane::Backlog && it.at() <= now));
    let mut counter = Counter::of(due.len());
    for head in &due {
        counter.add(txn, head, head.at()..=now, &mut total).await?;
    }
    let mut waiters = lines::waiters(txn).await?;
    waiters.retain(|waiter| lane(&waiter.route) == Lane::Backlog);
    total.count += waiters.len() as u64;
    total.capped |= waiters.iter().any(|waiter| waiter.capped);
    let oldest = due.iter().map(|head| head.at()).chain(waiters.iter().map(|it| it.due)).min();
    Ok((total, oldest.map(|at| Seconds(now.since(at)))))
}

/// What is due and waits for a limit, the longest waiting first.
pub(super) async fn limit_waits(txn: &mut Txn<'_>) -> Result<Vec<(LimitScope, LimitWait)>> {
    let (mut heads, now) = (heads(txn).await?, txn.records.now);
    heads.retain(|head| head.at() <= now);
    let (mut found, mut counter) = (Vec::new(), Counter::of(heads.len()));
    for head in &heads {
        if let Some(closed) = txn.closed_to(&head.route, &head.place).await? {
            let mut jobs = Count::default();
            counter.add(txn, head, head.at()..=now, &mut jobs).await?;
            found.push((closed.gate, head.route.kind.clone(), jobs, head.at()));
        }
    }
    for Waiter { gate, route, due, capped } in lines::waiters(txn).await? {
        found.push((gate, route.kind, Count { count: 1, capped }, due));
    }
    let mut sums = BTreeMap::new();
    for (gate, kind, jobs, due) in found {
        let (sum, oldest) = sums.entry((gate, kind)).or_insert((Count::default(), due));
        *sum = Count { count: sum.count + jobs.count, capped: sum.capped || jobs.capped };
        *oldest = due.min(*oldest);
    }
    let wait = |((gate, kind), (jobs, oldest)): ((RecordId, Arc<str>), _)| {
        let name = GateName::of(&gate)?;
        let value = if let GateName::Key { value, .. } = name { Some(value.into()) } else { None };
        let oldest_age = Seconds(now.since(oldest));
        Some((name.scope()?, LimitWait { value, kind: kind.to_string(), jobs, oldest_age }))
    };
    let mut waits = Vec::from_iter(sums.into_iter().filter_map(wait));
    waits.sort_by_key(|(_, wait)| Reverse(wait.oldest_age));
    Ok(waits)
}

fn lane(route: &Route) -> Lane {
    if route.lane == model::QueueLane::Backlog { Lane::Backlog } else { Lane::Scheduled }
}

/// The front of a queue of work.
pub(crate) struct Head {
    place: Place,
    pub route: Route,
}

/// The heads of all queues but those of chores, earliest first.
pub(super) async fn heads(txn: &mut Txn<'_>) -> Result<Vec<Head>> {
    let head = |place: Place| Some(Head { route: Route::of(&place.queue)?, place });
    let mut heads: Vec<_> = txn.heads().await?.into_iter().filter_map(head).collect();
    heads.retain(|head| head.route.lane != model::QueueLane::Chores);
    heads.sort_by_key(Head::at);
    Ok(heads)
}

/// The first records of a queue, up to an instant.
pub(super) async fn front(
    txn: &mut Txn<'_>,
    queue: Queue,
    until: Moment,
    limit: usize,
) -> Result<Vec<Record>> {
    let range = QueueRange { queue, from: Moment::MIN.into(), until: until.into(), limit };
    Ok(txn.tx.queue(&range, Lock::None).await?.items)
}

impl Head {
    pub fn at(&self) -> Moment {
        self.place.at.into()
    }

    pub fn lane(&self) -> Lane {
        lane(&self.route)
    }

    pub async fn read(
        &self,
        txn: &mut Txn<'_>,
        until: Moment,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let Place { queue, at: from } = self.place.clone();
        let range = QueueRange { queue, from, until: until.into(), limit };
        Ok(txn.tx.queue(&range, Lock::None).await?.items)
    }
}

/// Shares out among the stretches of queues what one call may count.
struct Counter {
    most_of_one: usize,
    counts_left: usize,
}

impl Counter {
    fn of(stretches: usize) -> Self {
        let most_of_one = (MOST_COUNTED / stretches.max(1)).clamp(100, MOST_OF_ONE);
        Self { most_of_one, counts_left: MOST_COUNTS }
    }

    /// Adds a stretch of a queue to `total`. When it may ask no more, that is just the head.
    async fn add(
        &mut self,
        txn: &mut Txn<'_>,
        head: &Head,
        stretch: RangeInclusive<Moment>,
        total: &mut Count,
    ) -> Result<()> {
        if stretch.is_empty() {
            return Ok(());
        } else if self.counts_left == 0 {
            total.count += u64::from(stretch.contains(&head.at()));
            total.capped = true;
            return Ok(());
        }
        self.counts_left -= 1;
        let (most, (from, until)) = (self.most_of_one, stretch.into_inner());
        let (queue, from, until) = (head.place.queue.clone(), from.into(), until.into());
        let count = txn.tx.queue_len(&QueueRange { queue, from, until, limit: most + 1 }).await?;
        total.count += count.min(most as u64);
        total.capped |= count > most as u64;
        Ok(())
    }
}
