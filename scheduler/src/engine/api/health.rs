//! Liveness and readiness, from what a node already knows.

use std::time::Duration;

use serde::Serialize;

use super::scheduler::Scheduler;
use crate::engine::node::vitals::{Overdue, Survey};
use crate::inspect::Finding;
use crate::schedule::duration_text;

/// How a node is doing. Serve it as JSON, with a status that follows `live` or `ready`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// False once the node has failed or stopped, which only a restart mends. A store that is out
    /// of reach does not count.
    pub live: bool,
    /// Whether it has started, is in touch with the store, and has not begun to stop.
    pub ready: bool,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// How long ago it last checked in.
    #[serde(with = "duration_text")]
    pub check_in_age: Duration,
    /// How many runs it has in progress.
    pub running: usize,
    /// What needs attention in the namespace, as [`status`](crate::Client::status) lists it.
    pub concerns: Vec<Finding>,
    /// What is worth knowing about the namespace, and needs no attention yet.
    pub notes: Vec<Finding>,
    /// Up to 100 triggers of the namespace that have waited past their misfire thresholds.
    pub overdue_triggers: Vec<Overdue>,
    /// Up to 100 jobs of the namespace that have outlasted their `must_succeed_within`.
    pub overdue_jobs: Vec<Overdue>,
}

impl Health {
    /// Whether it is ready and the namespace has no concern: for a monitor that calls a person.
    /// Restarting the node, or taking its traffic away, would not help an overdue job.
    pub fn is_well(&self) -> bool {
        self.ready && self.concerns.is_empty()
    }
}

impl Scheduler {
    /// How this node is doing. It asks the store nothing: the findings follow its check-ins.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> campanile::Result<()> {
    /// # let store = campanile_store_ram::RamStore::new();
    /// let scheduler = campanile::Scheduler::builder(store, ()).start().await?;
    /// assert!(scheduler.health().ready);
    ///
    /// scheduler.stop().await?;
    /// assert_eq!(scheduler.health().reason.as_deref(), Some("it has stopped"));
    /// # Ok(())
    /// # }
    /// ```
    pub fn health(&self) -> Health {
        let host = &self.0.host;
        let (vitals, lease) = (&host.vitals, &host.lease);
        let stopped =
            self.0.declarer.strong_count() == 0 || self.0.control.outcome.borrow().is_some();
        let reason = if let Some(failure) = vitals.failure.get() {
            Some(failure.clone())
        } else if stopped {
            Some("it has stopped".into())
        } else if host.stopping.is_cancelled() || self.0.control.asked.is_cancelled() {
            Some("it is stopping".into())
        } else if lease.secure_for().is_zero() || lease.age() > lease.length {
            Some("it cannot check in with the store".into())
        } else {
            vitals.starting.lock().as_ref().map(|name| format!("{name:?} is starting"))
        };
        let Survey { verdict, overdue_triggers, overdue_jobs } = vitals.survey.lock().clone();
        Health {
            live: !stopped && vitals.failure.get().is_none(),
            ready: reason.is_none(),
            reason,
            check_in_age: Duration::from_millis(lease.age().as_millis() as u64),
            running: self.0.runs.upgrade().map_or(0, |runs| runs.len()),
            concerns: verdict.concerns,
            notes: verdict.notes,
            overdue_triggers,
            overdue_jobs,
        }
    }
}
