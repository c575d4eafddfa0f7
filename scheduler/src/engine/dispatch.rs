//! The loop that sleeps until something is due, and has it claimed.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::agenda::{Agenda, Found, Head};
use super::chores;
use super::claim::{self, Order};
use super::core::{Core, RETRY, Trouble};
use crate::error::Result;
use crate::model::{NodeMode, Queue, QueueLane};
use crate::rules::dispatch::{self, Demand};
use crate::rules::route;
use crate::store::Wake;

/// The most records that one claim locks.
const BATCH: usize = 1000;
/// One claim can be in the store while the other is being decided.
const CLAIMS_AT_ONCE: usize = 2;
const QUEUES_PER_CLAIM: usize = 16;
/// How stale a busy node lets its knowledge of the queues become.
const REREAD: Duration = Duration::from_millis(250);
/// The longest sleep, after which a jump of the store's clock or a suspension is noticed.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What a claim, or a batch of chores, reports back.
#[derive(Default)]
pub(super) struct Taken {
    pub found: Vec<(Queue, Found)>,
    /// How many records it moved without starting them.
    pub moved: usize,
}

struct Dispatcher {
    core: Arc<Core>,
    agenda: Agenda,
    read_at: Instant,
    claims: JoinSet<Result<Taken>>,
    chores: JoinSet<Result<Taken>>,
    /// Records that cannot start need no slots, so after meeting them a claim reaches further.
    reach: usize,
    last_lane: QueueLane,
    /// After a failure, when to turn to the store again.
    resting_until: Option<Instant>,
    trouble: Trouble,
}

/// Passes the store's signals on.
pub(super) async fn listen(core: Arc<Core>) {
    loop {
        match core.presence.woken().await {
            Wake::At(places) => core.hint(places),
            Wake::Look => core.look(),
        }
    }
}

/// Notifies `quiet` once the node is stopping and no claim is under way. Chores go on after that,
/// since a cancel reaches a run through them.
pub(super) async fn dispatch(core: Arc<Core>, quiet: tokio_util::sync::CancellationToken) {
    core.look();
    let mut dispatcher = Dispatcher {
        core: core.clone(),
        agenda: Agenda::default(),
        read_at: Instant::now(),
        claims: JoinSet::new(),
        chores: JoinSet::new(),
        reach: 0,
        last_lane: QueueLane::Backlog,
        resting_until: None,
        trouble: Trouble::default(),
    };
    loop {
        if core.host.stopping.is_cancelled() && dispatcher.claims.is_empty() {
            quiet.cancel();
        }
        if core.runs.load(core.config.slots).is_crowded() {
            core.runs.lull().await;
        }
        let wait = dispatcher.turn().await;
        let done = tokio::select! {
            biased;
            Some(done) = dispatcher.claims.join_next() => done,
            Some(done) = dispatcher.chores.join_next() => done,
            () = core.host.stopping.cancelled(), if !quiet.is_cancelled() && dispatcher.claims.is_empty() => continue,
            () = core.stir.notified() => continue,
            () = sleep(wait) => continue,
        };
        match done {
            Ok(taken) => dispatcher.absorb(taken),
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(_) => return,
        }
    }
}

impl Dispatcher {
    /// Starts what is due, and returns how long there is nothing more to do.
    async fn turn(&mut self) -> Duration {
        if let Some(until) = self.resting_until.filter(|&until| Instant::now() < until) {
            return until - Instant::now();
        }
        let caught_up = self.catch_up().await;
        if caught_up.is_err() {
            self.absorb(caught_up.map(|()| Taken::default()));
            return RETRY;
        }
        let (core, cluster) = (self.core.clone(), self.core.repository().cluster());
        // A node that is missing from the cluster state has been declared dead, and rejoins at its check-in.
        let Some(me) =
            cluster.node(core.host.id).filter(|_| !core.host.lease.secure_for().is_zero())
        else {
            return RETRY;
        };
        if me.mode == NodeMode::Draining {
            core.host.stopping.cancel();
        }
        let (now, open) = (core.repository().clock.now(), core.is_open());
        let served = self.agenda.heads().filter(|head| {
            route::serves(me, &head.route, &cluster)
                && (open || head.route.lane == QueueLane::Chores)
        });
        let (mut due, mut wait, mut scheduled_ahead) = (Vec::new(), LONGEST_SLEEP, false);
        for head in served {
            scheduled_ahead |= head.lane() == QueueLane::Scheduled;
            match head.due_in(now) {
                Some(Duration::ZERO) => {
                    // Every claim steps over the rows of all others, and peers keep the store busy.
                    let mut peers = cluster.nodes.iter().filter(|node| node.id != me.id);
                    let shared = peers.any(|peer| route::serves(peer, &head.route, &cluster));
                    let mut head = head.clone();
                    head.deep &= !shared;
                    due.push(head);
                }
                later => wait = wait.min(later.unwrap_or(wait)),
            }
        }
        due.sort_by_key(|head| head.at.map(|at| dispatch::order(&head.route, at)));

        if let Some(head) = due.iter().find(|head| head.lane() == QueueLane::Chores)
            && self.chores.is_empty()
        {
            self.chores.spawn(chores::perform(core.clone(), head.clone()));
        }
        let wanted = self.claims.len() < CLAIMS_AT_ONCE
            && due.iter().any(|head| head.deep || self.claims.is_empty());
        core.runs.slots_wanted.store(wanted, SeqCst);
        while let Some(order) = self.order(&due, scheduled_ahead) {
            core.runs.take_slots(order.lane, order.slots);
            self.last_lane = order.lane;
            self.claims.spawn(claim::claim(core.clone(), order));
            if self.read_at.elapsed() > REREAD {
                core.look();
            }
        }
        wait
    }

    async fn catch_up(&mut self) -> Result<()> {
        let hints = std::mem::take(&mut *self.core.hints.lock());
        if hints.look {
            let mut txn = self.core.repository().read().await?;
            if hints.news {
                txn.refresh_cluster().await?;
            }
            self.agenda.replace(txn.heads().await?);
            self.read_at = Instant::now();
        } else {
            hints.places.into_iter().for_each(|place| self.agenda.note(place));
        }
        if hints.freed {
            self.agenda.retry_limited();
        }
        Ok(())
    }

    /// The next claim to make, if there is room for one.
    fn order(&self, due: &[Head], scheduled_ahead: bool) -> Option<Order> {
        let (core, slots, first) = (&self.core, self.core.config.slots, self.claims.is_empty());
        // Results that the store is slow to take must not pile up without end.
        if self.claims.len() >= CLAIMS_AT_ONCE || core.runs.len() >= slots + slots.max(2 * BATCH) {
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
        let share = dispatch::share(core.runs.load(slots), demand, self.last_lane);
        let (lane, room) = share.unwrap_or((QueueLane::Scheduled, 0));
        if !first && room < (slots / 4).clamp(1, BATCH / 2) {
            return None;
        }
        let wanted = |head: &&Head| {
            if room == 0 { head.route.lane == QueueLane::Preempt } else { head.lane() == lane }
        };
        let heads: Vec<_> =
            due.into_iter().filter(wanted).take(QUEUES_PER_CLAIM).cloned().collect();
        let slots = room.min(BATCH);
        (!heads.is_empty()).then(|| Order {
            lane,
            slots,
            limit: slots.max(self.reach).clamp(1, BATCH),
            heads,
        })
    }

    fn absorb(&mut self, taken: Result<Taken>) {
        let Some(taken) = self.trouble.note("claiming", taken) else {
            self.resting_until = Some(Instant::now() + RETRY);
            let mut hints = self.core.hints.lock();
            (hints.look, hints.news) = (true, true);
            return;
        };
        self.reach = taken.moved * 4;
        for (queue, found) in taken.found {
            self.core.hints.lock().look |= self.agenda.found(&queue, found);
        }
    }
}
