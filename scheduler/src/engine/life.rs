//! A node's life: starting its loops, and stopping it in steps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::events::Event;
use super::listeners::Listening;
use super::run::{Completion, KILL_AFTER_DEADLINE};
use super::services::{self, Definition};
use super::{check_in, declare, dispatch, meters, record, recover, survey, tally, trim};
use crate::error::{Error, Result};
use crate::model::{Gone, NodeMode, RecordId, Space, Stop};
use crate::rules::membership;
use crate::store::{Lock, Scan};

/// How long, past the last moment for runs, the store is given to take their results.
const LAST_WORDS: Duration = Duration::from_secs(2);
/// How long it may stall during a stop that has the time to spare.
const STORE_PATIENCE: Duration = Duration::from_secs(10);
/// How long listeners are given to hear of the stop.
const LAST_EVENTS: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// How a node is told to stop, and tells that it has.
#[derive(Clone, Default)]
pub(super) struct Control {
    /// Starts the grace period.
    pub stop: CancellationToken,
    /// Ends it.
    pub abort: CancellationToken,
    pub outcome: watch::Sender<Option<Result<()>>>,
}

impl Control {
    pub fn conclude(&self, outcome: Result<()>) {
        self.outcome.send_if_modified(|known| known.is_none() && known.replace(outcome).is_none());
    }
}

pub(super) struct Life {
    core: Arc<Core>,
    control: Control,
    loops: JoinSet<()>,
    listening: JoinSet<()>,
    /// Ends the check-ins.
    over: CancellationToken,
}

impl Life {
    pub fn new(core: Arc<Core>, control: Control, listening: Vec<Listening>) -> Self {
        core.listeners.tell(Event::Started);
        let listening = listening.into_iter().collect();
        Self { core, control, loops: JoinSet::new(), listening, over: CancellationToken::new() }
    }

    pub async fn live(
        mut self,
        ended: mpsc::UnboundedReceiver<Completion>,
        services: Vec<Definition>,
        own_thread: bool,
    ) {
        let (core, quiet) = (self.core.clone(), CancellationToken::new());
        self.loops.spawn(check_in::keep_alive(core.clone(), own_thread, self.over.clone()));
        self.loops.spawn(record::record(core.clone(), ended));
        self.loops.spawn(dispatch::listen(core.clone()));
        self.loops.spawn(dispatch::dispatch(core.clone(), quiet.clone()));
        self.loops.spawn(recover::recover(core.clone()));
        self.loops.spawn(declare::follow(core.clone()));
        self.loops.spawn(survey::survey(core.clone()));
        self.loops.spawn(meters::measure(core.clone()));
        self.loops.spawn(tally::keep(core.clone()));
        self.loops.spawn(trim::trim(core.clone()));
        let runs_over = CancellationToken::new();
        let services =
            services::supervise(core.clone(), self.control.clone(), services, runs_over.clone());
        let services = tokio::spawn(services);
        let mut time_left =
            JoinSet::from_iter([time_left(core.config.grace, self.control.clone())]);

        let outcome = tokio::select! {
            biased;
            outcome = wind_down(&core, &self.control, &quiet) => outcome,
            died = self.loops.join_next() => {
                let why = died.and_then(Result::err).map_or("it ended".into(), |error| error.to_string());
                tracing::error!(why, "one of the scheduler's loops died, so the node stops");
                let failure = format!("one of the scheduler's loops died: {why}");
                let _ = core.host.vitals.failure.set(failure.clone());
                core.host.stopping.cancel();
                self.control.abort.cancel();
                halt_runs(&core, true);
                Err(Error::Stopped(failure))
            }
        };
        runs_over.cancel();
        let _ = services.await;
        let failure = core.host.vitals.failure.get().cloned();
        let outcome = failure.map_or(outcome, |failure| Err(Error::Stopped(failure)));
        self.over.cancel();
        self.loops.shutdown().await;
        let ended = core.runs.executing.load(Relaxed) == 0;
        let spare = async { _ = timeout(STORE_PATIENCE - LAST_WORDS, time_left.join_next()).await };
        let left = if ended { leave_within(&core, spare).await } else { Ok(()) };
        if left.is_ok() {
            let _ = timeout(LAST_WORDS / 4, tally::save(&core)).await;
        }
        core.listeners.tell(Event::Stopped);
        // The store's lock, which says that this node lives, goes with the last of these.
        drop((core, self.core));
        let _ = timeout(LAST_EVENTS, self.listening.join_all()).await;
        self.control.conclude(outcome.and(left));
    }
}

/// Ends at a stop's last moment for runs, if it has one.
async fn time_left(grace: Option<Duration>, control: Control) {
    let used_up = async {
        let Some(grace) = grace else { return std::future::pending().await };
        control.stop.cancelled().await;
        sleep(grace.saturating_add(KILL_AFTER_DEADLINE)).await;
    };
    control.abort.run_until_cancelled(used_up).await;
}

fn halt_runs(core: &Core, kill: bool) {
    for active in core.runs.all() {
        active.stop(Stop::Shutdown);
        if kill {
            active.kill();
        }
    }
}

/// Waits for a stop to begin, and then until every run has ended and been recorded.
async fn wind_down(core: &Core, control: &Control, quiet: &CancellationToken) -> Result<()> {
    core.host.stopping.cancelled().await;
    core.listeners.tell(Event::Stopping);
    let announce = async {
        // Peers take on what is routed to this node only once they know.
        if core.runs.len() > 0 {
            let _ = change_own(core, |records| {
                membership::set_mode(records, core.host.id, NodeMode::Draining)
            })
            .await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        outcome = drain(core, control, quiet) => outcome,
        () = announce => unreachable!("it never ends"),
    }
}

async fn drain(core: &Core, control: &Control, quiet: &CancellationToken) -> Result<()> {
    let (mut deadline, mut idle_since) = (None::<Instant>, None::<Instant>);
    let patience = STORE_PATIENCE.max(2 * core.host.lease.length);
    while !quiet.is_cancelled() || core.runs.len() > 0 {
        let (now, aborted) = (Instant::now(), control.abort.is_cancelled());
        if let Some(grace) = core.config.grace.filter(|_| control.stop.is_cancelled()) {
            deadline.get_or_insert(now + grace);
        }
        if aborted {
            deadline = Some(deadline.map_or(now, |deadline| deadline.min(now)));
        }
        let past = |margin| deadline.is_some_and(|deadline| deadline + margin <= now);
        if past(Duration::ZERO) {
            halt_runs(core, aborted || past(KILL_AFTER_DEADLINE));
        }
        let overdue = past(if aborted { LAST_WORDS } else { KILL_AFTER_DEADLINE + LAST_WORDS });
        match core.runs.executing.load(Relaxed) {
            0 if overdue || idle_since.get_or_insert(now).elapsed() > patience => {
                let count = core.runs.len();
                return Err(Error::Stopped(format!(
                    "the store did not take the results of {count} runs in time"
                )));
            }
            0 => {}
            // They still hold their jobs, so the node checks in for as long as the process lives.
            count if overdue => {
                control.conclude(Err(Error::Stopped(format!("{count} runs did not end in time"))))
            }
            _ => idle_since = None,
        }
        tokio::select! {
            biased;
            () = quiet.cancelled(), if !quiet.is_cancelled() => {}
            () = control.abort.cancelled(), if !aborted => {}
            () = core.runs.recorded.notified() => {}
            () = sleep(LOOK_EVERY) => {}
        }
    }
    Ok(())
}

/// Hands over to the peers at once, instead of after a lease.
pub(super) async fn leave(core: &Core) -> Result<()> {
    leave_within(core, async {}).await
}

/// The same, giving the store until a moment after `spare` has ended.
async fn leave_within(core: &Core, spare: impl Future<Output = ()>) -> Result<()> {
    let prefix = RecordId::prefix_under(&core.host.id.to_string());
    let leave = async {
        let claims = core
            .repository()
            .read()
            .await?
            .scan(&Scan { prefix, ..Scan::of(Space::CLAIM) }, 1)
            .await?;
        let settled =
            claims.is_empty() && core.runs.load(0).scheduled + core.runs.load(0).backlog == 0;
        change_own(core, |records| {
            membership::leave(
                records,
                core.host.id,
                Gone { at: records.now, cleanly: true, settled },
            );
        })
        .await
    };
    let too_late = async {
        spare.await;
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        left = leave => left,
        () = too_late => Err(Error::Stopped("the store did not answer the node's goodbye".into())),
    }
}

async fn change_own(core: &Core, change: impl Fn(&mut crate::rules::WorkingSet)) -> Result<()> {
    let attempt = |_| async {
        let mut txn = core.repository().write().await?;
        txn.refresh_cluster().await?;
        txn.load(vec![RecordId::node(core.host.id)], Lock::Wait).await?;
        change(&mut txn.records);
        txn.commit().await.map(drop)
    };
    core.repository().retry(attempt).await
}
