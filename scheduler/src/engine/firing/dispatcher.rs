//! When to claim, from which queues, and how much: a state machine without I/O.
//!
//! It alone owns the agenda and the slots. [`DispatchEvent`]s go into [`Dispatcher::handle`], and
//! [`Dispatcher::poll`] gives the orders that follow, with the time until it should be asked again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::agenda::{QUEUES_PER_CLAIM, QueueAgenda, QueueHead, QueueOutcome};
use crate::engine::node::trouble::RETRY;
use crate::model::{Moment, Node, Place, Queue, QueueLane};
use crate::rules::dispatch::{self, Demand, Load};
use crate::rules::handover::{self, Handover, Rival};
use crate::rules::{ClusterState, gates, route};
use crate::store::Wake;

/// One claim can be in the store while the other is being decided.
const CLAIMS_AT_ONCE: usize = 2;
/// The longest sleep, after which a jump of the store's clock or a suspension is noticed.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What has happened. `None` stands for a call to the store that failed.
pub(crate) enum DispatchEvent {
    Woken(Wake),
    HeadsRead(Option<Vec<Place>>),
    /// A claim for this many slots of a lane is over.
    Claimed {
        lane: QueueLane,
        slots: usize,
        outcome: Option<ClaimOutcome>,
    },
    /// Results that were lent this many slots have started so many successors.
    HandedOver {
        slots: usize,
        started: usize,
    },
    ChoresDone(Option<ClaimOutcome>),
    /// A handler has returned, which frees its slot.
    RunEnded(QueueLane),
    /// The store has taken the results of runs, some of which may have been under a limit.
    Recorded {
        runs: usize,
        had_gates: bool,
    },
}

/// What a claim, or a batch of chores, came to.
#[derive(Default)]
pub(crate) struct ClaimOutcome {
    /// For each queue that it read: from which instant, and what it found.
    pub queues: Vec<(Queue, Moment, QueueOutcome)>,
    pub started: usize,
    /// How many records it moved without starting them.
    pub moved: usize,
}

/// What is to be done. Each but the warning is answered by an event.
pub(crate) enum Order {
    /// Read the heads of the ready queues, and the cluster state too if asked.
    ReadHeads {
        with_cluster: bool,
    },
    /// Read the heads of these queues only.
    ReadSomeHeads(Vec<Queue>),
    Claim(ClaimOrder),
    DoChores(QueueHead),
    WarnOfStall {
        kind: Arc<str>,
        due: Moment,
    },
}

pub(crate) struct ClaimOrder {
    pub lane: QueueLane,
    /// The slots that are set aside for it.
    pub slots: usize,
    /// How many records to lock.
    pub limit: usize,
    /// The due queues, the most urgent first.
    pub heads: Vec<QueueHead>,
    /// No other claim will read these queues meanwhile, so it need not lock what it reads.
    pub optimistic: bool,
}

/// How things stand outside the dispatcher.
#[derive(Clone, Copy)]
pub(crate) struct Situation<'a> {
    pub now: Instant,
    pub store_now: Moment,
    pub cluster: &'a ClusterState,
    /// This node, unless it must leave the store alone.
    pub me: Option<&'a Node>,
    /// Whether it may start runs, as well as do chores.
    pub open: bool,
    /// Whether a claim would be quicker without locks.
    pub optimistic: bool,
}

pub(crate) struct Dispatcher {
    agenda: QueueAgenda,
    /// Slots that runs hold, or that are set aside for a claim.
    load: Load,
    /// How many of those are only set aside.
    reserved: usize,
    /// Runs whose results the store has yet to take, counting those that claims may start.
    unrecorded: usize,
    /// How many claims are under way, beside that for alerts.
    claims: usize,
    /// Whether the claim under way takes no locks, so that a second would pick the same records.
    claims_optimistically: bool,
    claims_alerts: bool,
    hands_over: bool,
    does_chores: bool,
    /// What is out of date, and is read before the next claim.
    stale: Option<Stale>,
    reading: Option<Reading>,
    read_at: Instant,
    /// What a read has found is acted on before the next. A slow store's news may never let up.
    has_just_read: bool,
    /// Records that cannot start need no slots, so after meeting them a claim reaches further.
    reach: usize,
    last_lane: QueueLane,
    /// After a failure, when to turn to the store again.
    resting_until: Instant,
}

/// A read of the heads that is under way.
#[derive(Default)]
struct Reading {
    /// The queues that it covers, if not all.
    only: Option<Vec<Queue>>,
    /// The places heard of meanwhile, which it may miss.
    heard: BTreeMap<Queue, Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    /// The heads that claims have used up.
    SomeHeads,
    Heads,
    HeadsAndCluster,
}

impl Dispatcher {
    pub fn new(slots: usize, now: Instant) -> Self {
        Self {
            agenda: QueueAgenda::default(),
            load: Load::idle(slots),
            reserved: 0,
            unrecorded: 0,
            claims: 0,
            claims_optimistically: false,
            claims_alerts: false,
            hands_over: false,
            does_chores: false,
            stale: Some(Stale::Heads),
            reading: None,
            read_at: now,
            has_just_read: false,
            reach: 0,
            last_lane: QueueLane::Backlog,
            resting_until: now,
        }
    }

    pub fn handle(&mut self, event: DispatchEvent, now: Instant) {
        match event {
            DispatchEvent::Woken(Wake::Look) => self.mark(Stale::Heads),
            DispatchEvent::Woken(Wake::At(places)) => {
                places.into_iter().for_each(|it| self.note(it))
            }
            DispatchEvent::HeadsRead(heads) => {
                let Reading { only, heard } = self.reading.take().unwrap_or_default();
                let Some(heads) = heads else { return self.rest(now) };
                self.read_at = if only.is_none() { now } else { self.read_at };
                self.agenda.replace(heads, only);
                heard.into_iter().for_each(|(queue, at)| self.agenda.note(Place { queue, at }));
                self.has_just_read = true;
            }
            DispatchEvent::Claimed { lane, slots, outcome } => {
                self.settle(lane, slots, outcome.as_ref().map_or(0, |outcome| outcome.started));
                match lane {
                    QueueLane::Alerts => self.claims_alerts = false,
                    _ => (self.claims, self.claims_optimistically) = (self.claims - 1, false),
                }
                self.absorb(outcome, now);
            }
            DispatchEvent::HandedOver { slots, started } => {
                self.settle(QueueLane::Backlog, slots, started);
                self.hands_over = false;
            }
            DispatchEvent::ChoresDone(outcome) => {
                self.does_chores = false;
                self.absorb(outcome, now);
            }
            DispatchEvent::RunEnded(lane) => *self.load.taken(lane) -= 1,
            DispatchEvent::Recorded { runs, had_gates } => {
                self.unrecorded -= runs;
                if had_gates {
                    self.agenda.retry_limited();
                }
            }
        }
    }

    /// The orders that are due, and how long there will be no more unless something happens.
    pub fn poll(&mut self, situation: Situation) -> (Vec<Order>, Duration) {
        let now = situation.now;
        if now < self.resting_until {
            return (Vec::new(), self.resting_until - now);
        } else if self.reading.is_some() {
            return (Vec::new(), LONGEST_SLEEP);
        } else if !std::mem::take(&mut self.has_just_read)
            && let Some(stale) = self.stale.take()
        {
            let only = self.agenda.take_unknown().filter(|_| stale == Stale::SomeHeads);
            let all = Order::ReadHeads { with_cluster: stale == Stale::HeadsAndCluster };
            let order = only.clone().map_or(all, Order::ReadSomeHeads);
            self.reading = Some(Reading { only, ..Reading::default() });
            return (vec![order], LONGEST_SLEEP);
        }
        let Some(me) = situation.me else { return (Vec::new(), RETRY) };

        self.agenda.advance(situation.store_now);
        let stall = self.agenda.take_stall().map(|(kind, due)| Order::WarnOfStall { kind, due });
        let mut orders = Vec::from_iter(stall);
        let DueQueues { mut due, wait, scheduled_ahead } = self.due_queues(me, situation);
        // With peers on a queue, run one claim at a time: a second would mostly skip rows that they
        // have locked.
        due.iter_mut()
            .for_each(|head| head.deep = head.deep && !is_shared(head, me, situation.cluster));
        if let Some(head) = due.iter().find(|head| head.lane() == QueueLane::Chores)
            && !std::mem::replace(&mut self.does_chores, true)
        {
            orders.push(Order::DoChores(head.clone()));
        }
        while let Some(mut claim) =
            self.alert_claim(&due).or_else(|| self.next_claim(&due, scheduled_ahead))
        {
            self.reserve(claim.lane, claim.slots);
            if claim.lane == QueueLane::Alerts {
                self.claims_alerts = true;
            } else {
                claim.optimistic =
                    situation.optimistic && self.is_alone(&claim, me, situation.cluster);
                self.claims_optimistically = claim.optimistic;
                (self.claims, self.last_lane) = (self.claims + 1, claim.lane);
            }
            orders.push(Order::Claim(claim));
            if now - self.read_at > self.agenda.fresh_for() {
                self.mark(Stale::Heads);
            }
        }
        (orders, if self.stale.is_some() { Duration::ZERO } else { wait })
    }

    /// Lends slots to results that are about to be recorded, of which `wanted` may have successors.
    /// It is answered by [`DispatchEvent::HandedOver`].
    pub fn hand_over(&mut self, wanted: usize, situation: Situation) -> Option<Handover> {
        let may_claim = situation.open
            && situation.now >= self.resting_until
            && !self.load.must_await_results(self.unrecorded);
        let me = situation.me.filter(|_| wanted > 0 && may_claim && !self.hands_over)?;
        self.agenda.advance(situation.store_now);
        let DueQueues { due, scheduled_ahead, .. } = self.due_queues(me, situation);
        let rivals =
            due.iter().filter(|it| !matches!(it.lane(), QueueLane::Chores | QueueLane::Alerts));
        let rivals =
            Vec::from_iter(rivals.map(|head| Rival { route: &head.route, deep: head.deep }));
        let room = self.load.backlog_room(scheduled_ahead);
        let granted = handover::grant(wanted.min(dispatch::LARGEST_CLAIM), room, &rivals)?;
        self.reserve(QueueLane::Backlog, granted.slots);
        self.hands_over = true;
        Some(granted)
    }

    pub fn is_claiming(&self) -> bool {
        self.claims > 0 || self.claims_alerts || self.hands_over
    }

    /// Whether any handler has yet to return.
    pub fn has_runs(&self) -> bool {
        self.load.total() > self.reserved
    }

    pub fn is_crowded(&self) -> bool {
        self.load.is_crowded()
    }

    fn mark(&mut self, stale: Stale) {
        self.stale = self.stale.max(Some(stale));
    }

    fn note(&mut self, place: Place) {
        match &mut self.reading {
            _ if place.queue == Queue::news() => self.mark(Stale::HeadsAndCluster),
            Some(Reading { heard, .. }) => {
                let known = heard.entry(place.queue).or_insert(place.at);
                *known = place.at.min(*known);
            }
            None => self.agenda.note(place),
        }
    }

    fn rest(&mut self, now: Instant) {
        self.resting_until = now + RETRY;
        self.mark(Stale::HeadsAndCluster);
    }

    fn absorb(&mut self, outcome: Option<ClaimOutcome>, now: Instant) {
        let Some(ClaimOutcome { queues, moved, .. }) = outcome else { return self.rest(now) };
        self.reach = moved * 4;
        for (queue, from, found) in queues {
            if self.agenda.found(&queue, from, found, now) {
                self.mark(Stale::SomeHeads);
            }
        }
    }

    fn reserve(&mut self, lane: QueueLane, slots: usize) {
        *self.load.taken(lane) += slots;
        self.reserved += slots;
        self.unrecorded += slots;
    }

    /// Frees those of the reserved slots in which no run has started.
    fn settle(&mut self, lane: QueueLane, slots: usize, started: usize) {
        *self.load.taken(lane) -= slots - started;
        self.unrecorded -= slots - started;
        self.reserved -= slots;
    }

    /// Whether a claim has its records to itself: no peer reads its queues, no limit ties it to the
    /// results being recorded, and no second claim is needed to fill the slots.
    fn is_alone(&self, claim: &ClaimOrder, me: &Node, cluster: &ClusterState) -> bool {
        let is_alone_at = |head: &QueueHead| {
            (self.load.fits_one_claim() || !head.deep)
                && !is_shared(head, me, cluster)
                && gates::of_route(&head.route, cluster).is_empty()
        };
        self.claims == 0 && claim.heads.iter().all(is_alone_at)
    }

    fn due_queues(
        &self,
        me: &Node,
        Situation { now, store_now, cluster, open, .. }: Situation,
    ) -> DueQueues {
        let served = self.agenda.heads(store_now, now).filter(|head| {
            route::serves(me, &head.route, cluster)
                && (open || head.route.lane == QueueLane::Chores)
        });
        let (mut due, mut wait, mut scheduled_ahead) = (Vec::new(), LONGEST_SLEEP, false);
        for head in served {
            scheduled_ahead |= head.lane() == QueueLane::Scheduled;
            match head.due_in(store_now, now) {
                Some(Duration::ZERO) => due.push(head.clone()),
                later => wait = wait.min(later.unwrap_or(wait)),
            }
        }
        due.sort_by_key(|head| head.at.map(|at| dispatch::order(&head.route, at)));
        DueQueues { due, wait, scheduled_ahead }
    }

    /// Alerts have a room of their own, and wait for no other claim.
    fn alert_claim(&self, due: &[QueueHead]) -> Option<ClaimOrder> {
        let room = self.load.alert_room();
        let alerts = due.iter().filter(|head| head.lane() == QueueLane::Alerts);
        let may_claim = room > 0 && !self.claims_alerts;
        may_claim.then(|| self.claim_of(QueueLane::Alerts, room, alerts))?
    }

    fn next_claim(&self, due: &[QueueHead], scheduled_ahead: bool) -> Option<ClaimOrder> {
        let first = self.claims == 0;
        if self.claims >= CLAIMS_AT_ONCE
            || self.claims_optimistically
            || self.load.must_await_results(self.unrecorded)
        {
            return None;
        }
        let overlaps = dispatch::may_overlap(due.iter().map(|head| (head.lane(), head.deep)));
        let due = due.iter().zip(overlaps).filter(|(_, overlaps)| first || *overlaps);
        let due: Vec<_> = due.map(|(head, _)| head).collect();
        let any = |lane| due.iter().any(|head| head.lane() == lane);
        let demand = Demand {
            scheduled_due: any(QueueLane::Scheduled),
            scheduled_ahead,
            backlog_due: any(QueueLane::Backlog),
        };
        let share = dispatch::share(self.load, demand, self.last_lane);
        let (lane, room) = share.unwrap_or((QueueLane::Scheduled, 0));
        if !first && !self.load.is_worth_a_second_claim(room) {
            return None;
        }
        let wanted = |head: &&QueueHead| {
            if room == 0 { head.route.lane == QueueLane::Preempt } else { head.lane() == lane }
        };
        self.claim_of(lane, room, due.into_iter().filter(wanted))
    }

    fn claim_of<'a>(
        &self,
        lane: QueueLane,
        room: usize,
        heads: impl Iterator<Item = &'a QueueHead>,
    ) -> Option<ClaimOrder> {
        let heads: Vec<_> = heads.take(QUEUES_PER_CLAIM).cloned().collect();
        let (slots, limit) = dispatch::claim_size(room, self.reach);
        (!heads.is_empty()).then_some(ClaimOrder { lane, slots, limit, heads, optimistic: false })
    }
}

/// Whether other nodes serve a queue too.
fn is_shared(head: &QueueHead, me: &Node, cluster: &ClusterState) -> bool {
    cluster.nodes.iter().any(|peer| peer.id != me.id && route::serves(peer, &head.route, cluster))
}

/// The queues that this node serves, at one instant.
struct DueQueues {
    /// Those that are due, the most urgent first.
    due: Vec<QueueHead>,
    /// How long until the next of the others is.
    wait: Duration,
    scheduled_ahead: bool,
}

#[cfg(test)]
mod tests;
