//! The loop around the dispatcher: it brings the events, and carries out the orders.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::chores;
use super::claim::Claimer;
use super::dispatcher::{DispatchEvent, Dispatcher, Order, Situation};
use super::record::{self, Recorder, RecorderNews, Results};
use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::engine::node::wakeups::Wakeups;
use crate::engine::running::run::Completion;
use crate::error::{Error, Result};
use crate::model::{NodeMode, Place, Queue};
use crate::store::{Presence, Wake};

/// The longest that the loop waits for more runs to end before it acts on those that have.
const GATHER_FOR: Duration = Duration::from_millis(1);

/// The answer to an order, and why it failed if it did.
type Answer = (DispatchEvent, Option<Error>);

pub(crate) struct Dispatch {
    dispatcher: Dispatcher,
    claimer: Claimer,
    wakes: UnboundedReceiver<Wake>,
    completions: UnboundedReceiver<Completion>,
    /// Runs that have ended, and have yet to be passed to the recorder.
    ended: Vec<Completion>,
    /// Whether a run has ended since the last orders.
    has_freed: bool,
    /// Whether the recorder has results in hand. The next ones then wait here, so that slots are lent
    /// to them only when they are about to be written.
    is_recording: bool,
    orders: JoinSet<Answer>,
    trouble: Trouble,
}

/// Passes the store's signals on.
pub(crate) async fn listen(presence: Arc<dyn Presence>, wakeups: Wakeups) {
    loop {
        wakeups.send(presence.woken().await);
    }
}

impl Dispatch {
    pub fn new(
        claimer: Claimer,
        slots: usize,
        wakes: UnboundedReceiver<Wake>,
        completions: UnboundedReceiver<Completion>,
    ) -> Self {
        let dispatcher = Dispatcher::new(slots, Instant::now());
        let (ended, has_freed, is_recording, orders, trouble) = Default::default();
        Self {
            dispatcher,
            claimer,
            wakes,
            completions,
            ended,
            has_freed,
            is_recording,
            orders,
            trouble,
        }
    }

    /// Cancels `quiet` once the node is stopping and no claim is under way. Chores go on after
    /// that, since a cancel reaches a run through them.
    pub async fn run(mut self, quiet: CancellationToken) {
        let host = self.claimer.host.clone();
        let (to_record, batches) = mpsc::unbounded_channel();
        let (tell, mut news) = mpsc::unbounded_channel();
        let recorder = Recorder::new(self.claimer.clone(), tell);
        let mut recorder = JoinSet::from_iter([recorder.run(batches)]);
        loop {
            self.gather().await;
            while let Ok(news) = news.try_recv() {
                self.hear(news);
            }
            let wait = self.give_orders(&host, &to_record);
            let is_quiet = !self.dispatcher.is_claiming();
            tokio::select! {
                biased;
                () = host.stopping.cancelled(), if is_quiet && !quiet.is_cancelled() => quiet.cancel(),
                Some(answer) = self.orders.join_next() => self.answered(answer),
                Some(news) = news.recv() => self.hear(news),
                Some(wake) = self.wakes.recv() => self.handle(DispatchEvent::Woken(wake)),
                Some(completion) = self.completions.recv() => self.run_ended(completion, Instant::now()),
                Some(ended) = recorder.join_next() => return unless_panicked(ended).unwrap_or(()),
                () = sleep(wait), if !wait.is_zero() => {}
                () = async {}, if wait.is_zero() => {}
            }
        }
    }

    fn handle(&mut self, event: DispatchEvent) {
        self.dispatcher.handle(event, Instant::now());
    }

    fn hear(&mut self, news: RecorderNews) {
        match news {
            RecorderNews::Event(event) => self.handle(event),
            RecorderNews::Free => self.is_recording = false,
        }
    }

    fn answered(&mut self, answer: Result<Answer, JoinError>) {
        let Some((event, error)) = unless_panicked(answer) else { return };
        // Reading can work while claiming does not, so a read that works ends no trouble.
        if error.is_some() || !matches!(event, DispatchEvent::HeadsRead(_)) {
            self.trouble.note("claiming", error.map_or(Ok(()), Err));
        }
        self.handle(event);
    }

    fn run_ended(&mut self, completion: Completion, now: Instant) {
        self.dispatcher.handle(DispatchEvent::RunEnded(completion.active.batch.lane), now);
        self.ended.push(completion);
        self.has_freed = true;
    }

    /// Takes in all that has happened, and says whether any run has ended.
    fn catch_up(&mut self) -> bool {
        while let Some(answer) = self.orders.try_join_next() {
            self.answered(answer);
        }
        let (now, before) = (Instant::now(), self.ended.len());
        while let Ok(wake) = self.wakes.try_recv() {
            self.dispatcher.handle(DispatchEvent::Woken(wake), now);
        }
        while let Ok(completion) = self.completions.try_recv() {
            self.run_ended(completion, now);
        }
        self.ended.len() > before
    }

    /// Yields while runs keep ending. Those that began together often end together, and are then
    /// recorded in one commit and replaced in one claim. A sleep would take a whole timer tick.
    /// Without this, `bench/run burst` at the default slots is about a twentieth slower.
    async fn gather(&mut self) {
        self.catch_up();
        if !self.has_freed && !self.dispatcher.is_crowded() {
            return;
        }
        let until = Instant::now() + GATHER_FOR;
        while self.dispatcher.has_runs() && Instant::now() < until {
            tokio::task::yield_now().await;
            if !self.catch_up() {
                break;
            }
        }
    }

    /// Starts what is due, and returns how long there is nothing more to do.
    fn give_orders(&mut self, host: &Arc<Host>, to_record: &UnboundedSender<Results>) -> Duration {
        let cluster = host.repository.cluster();
        if cluster.node(host.id).is_some_and(|me| me.mode == NodeMode::Draining) {
            host.stopping.cancel();
        }
        let situation = Situation {
            now: Instant::now(),
            store_now: host.repository.clock.now(),
            cluster: &cluster,
            me: host.as_claimant(&cluster),
            open: host.is_open(),
            optimistic: host.repository.is_optimistic(),
        };
        if !self.is_recording && !self.ended.is_empty() {
            let _ = to_record.send(self.next_results(situation));
        }
        self.has_freed = false;
        let (orders, wait) = self.dispatcher.poll(situation);
        orders.into_iter().for_each(|order| self.carry_out(order));
        wait
    }

    fn next_results(&mut self, situation: Situation) -> Results {
        self.is_recording = true;
        let batch = Vec::from_iter(self.ended.drain(..self.ended.len().min(record::BATCH)));
        let wanted = batch.iter().filter(|ended| ended.may_have_successor).count();
        Results { batch, handover: self.dispatcher.hand_over(wanted, situation) }
    }

    fn carry_out(&mut self, order: Order) {
        let claimer = self.claimer.clone();
        match order {
            Order::ReadHeads { with_cluster } => {
                self.orders.spawn(async move {
                    answer(read_heads(&claimer.host, with_cluster).await, DispatchEvent::HeadsRead)
                });
            }
            Order::ReadSomeHeads(queues) => {
                self.orders.spawn(async move {
                    answer(read_some_heads(&claimer.host, &queues).await, DispatchEvent::HeadsRead)
                });
            }
            Order::Claim(order) => {
                let (lane, slots, serial) = (order.lane, order.slots, claimer.runs.begin_claim());
                self.orders.spawn(async move {
                    let outcome = claimer.claim(&order, serial).await;
                    answer(outcome, |outcome| DispatchEvent::Claimed { lane, slots, outcome })
                });
            }
            Order::DoChores(head) => {
                self.orders.spawn(async move {
                    let Claimer { host, runs, publisher, .. } = &claimer;
                    answer(
                        chores::perform(host, runs, publisher, &head).await,
                        DispatchEvent::ChoresDone,
                    )
                });
            }
            Order::WarnOfStall { kind, due } => tracing::warn!(
                kind = &*kind,
                due = %due.timestamp(),
                "due fires are waiting, because a stalled node or client holds their lock"
            ),
        }
    }
}

async fn read_heads(host: &Host, with_cluster: bool) -> Result<Vec<Place>> {
    let mut txn = host.repository.read().await?;
    if with_cluster {
        txn.refresh_cluster().await?;
    }
    txn.heads().await
}

async fn read_some_heads(host: &Host, queues: &[Queue]) -> Result<Vec<Place>> {
    let fronts = host.repository.read().await?.tx.fronts(queues, 1).await?;
    Ok(fronts.into_iter().filter_map(|record| record.place).collect())
}

fn answer<T>(result: Result<T>, event: impl FnOnce(Option<T>) -> DispatchEvent) -> Answer {
    match result {
        Ok(value) => (event(Some(value)), None),
        Err(error) => (event(None), Some(error)),
    }
}

/// Passes a task's panic on. `None` if the task was dropped with its runtime.
fn unless_panicked<T>(joined: Result<T, JoinError>) -> Option<T> {
    joined.map_err(|error| error.try_into_panic().map(std::panic::resume_unwind)).ok()
}
