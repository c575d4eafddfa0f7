//! A node's life: starting its loops, and stopping it in steps.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::membership::leave::{LAST_WORDS, announce_draining, leave_within};
use super::node::control::Control;
use super::node::host::Host;
use super::observing::events::Event;
use super::publisher::Publisher;
use super::running::call::KILL_AFTER_DEADLINE;
use super::running::runs::Runs;
use super::services::service::Definition;
use super::services::supervisor::supervise;
use super::upkeep::tally;
use crate::error::{Error, Result};
use crate::model::Stop;
use crate::store::Presence;

/// How long the store may stall during a stop that has the time to spare.
const STORE_PATIENCE: Duration = Duration::from_secs(10);
/// How long listeners are given to hear of the stop.
const LAST_EVENTS: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Life {
    pub host: Arc<Host>,
    /// On one host, this is the lock that says that the node lives.
    pub presence: Arc<dyn Presence>,
    pub runs: Arc<Runs>,
    pub publisher: Publisher,
    pub control: Control,
    pub grace: Option<Duration>,
    /// Cancelled once the node is stopping and no claim is under way.
    pub quiet: CancellationToken,
    /// Ends the check-ins.
    pub over: CancellationToken,
}

impl Life {
    pub async fn live(
        self,
        mut loops: JoinSet<()>,
        listeners: JoinSet<()>,
        services: Vec<Definition>,
    ) {
        let Self { host, runs, publisher, control, grace, .. } = &self;
        let runs_over = CancellationToken::new();
        let services = tokio::spawn(supervise(
            host.clone(),
            publisher.clone(),
            control.clone(),
            *grace,
            services,
            runs_over.clone(),
        ));
        let mut time_left = JoinSet::from_iter([time_left(*grace, control.clone())]);

        let outcome = tokio::select! {
            biased;
            outcome = self.wind_down() => outcome,
            ended = loops.join_next() => {
                // A loop that ends on purpose has left its reason.
                let why = ended.and_then(Result::err).map_or("it ended".into(), |error| error.to_string());
                let why = host.vitals.failure.get_or_init(|| format!("one of the scheduler's loops died: {why}"));
                tracing::error!(why, "the node cannot go on, and stops");
                host.stopping.cancel();
                control.abort.cancel();
                self.halt_runs(true);
                Err(Error::Stopped(why.clone()))
            }
        };
        runs_over.cancel();
        let _ = services.await;
        let failure = host.vitals.failure.get().cloned();
        let outcome = failure.map_or(outcome, |failure| Err(Error::Stopped(failure)));
        self.over.cancel();
        loops.shutdown().await;
        let spare = async { _ = timeout(STORE_PATIENCE - LAST_WORDS, time_left.join_next()).await };
        let left =
            if runs.executing() == 0 { leave_within(host, runs, spare).await } else { Ok(()) };
        if left.is_ok() {
            let _ =
                timeout(LAST_WORDS / 4, tally::save(&host.repository, &publisher.counted)).await;
        }
        publisher.observer.listeners.tell(Event::Stopped);
        drop(self.presence);
        let _ = timeout(LAST_EVENTS, listeners.join_all()).await;
        self.control.conclude(outcome.and(left));
    }

    fn halt_runs(&self, kill: bool) {
        for active in self.runs.all() {
            active.stop(Stop::Shutdown);
            if kill {
                active.kill();
            }
        }
    }

    /// Waits for a stop to begin, and then until every run has ended and been recorded.
    async fn wind_down(&self) -> Result<()> {
        self.host.stopping.cancelled().await;
        self.publisher.observer.listeners.tell(Event::Stopping);
        let announce = async {
            // Peers take on what is routed to this node only once they know.
            if self.runs.len() > 0 {
                let _ = announce_draining(&self.host).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = self.drain() => outcome,
            never = announce => never,
        }
    }

    async fn drain(&self) -> Result<()> {
        let Self { host, runs, control, quiet, .. } = self;
        let (mut deadline, mut idle_since) = (None::<Instant>, None::<Instant>);
        let patience = STORE_PATIENCE.max(2 * host.lease.length);
        while !quiet.is_cancelled() || runs.len() > 0 {
            let (now, aborted) = (Instant::now(), control.abort.is_cancelled());
            if let Some(grace) = self.grace.filter(|_| control.stop.is_cancelled()) {
                deadline.get_or_insert(now + grace);
            }
            if aborted {
                deadline = Some(deadline.map_or(now, |deadline| deadline.min(now)));
            }
            let past = |margin| deadline.is_some_and(|deadline| deadline + margin <= now);
            if past(Duration::ZERO) {
                self.halt_runs(aborted || past(KILL_AFTER_DEADLINE));
            }
            let overdue = past(if aborted { LAST_WORDS } else { KILL_AFTER_DEADLINE + LAST_WORDS });
            match runs.executing() {
                0 if overdue || idle_since.get_or_insert(now).elapsed() > patience => {
                    let count = runs.len();
                    return Err(Error::Stopped(format!(
                        "the store did not take the results of {count} runs in time"
                    )));
                }
                0 => {}
                // They still hold their jobs, so the node checks in for as long as the process lives.
                count if overdue => control
                    .conclude(Err(Error::Stopped(format!("{count} runs did not end in time")))),
                _ => idle_since = None,
            }
            tokio::select! {
                biased;
                () = quiet.cancelled(), if !quiet.is_cancelled() => {}
                () = control.abort.cancelled(), if !aborted => {}
                () = runs.recorded.notified() => {}
                () = sleep(LOOK_EVERY) => {}
            }
        }
        Ok(())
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
