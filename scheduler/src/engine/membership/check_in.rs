//! Telling the cluster that this node lives.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::fence::fence;
use super::reconcile::Reconciler;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::running::runs::Runs;
use crate::error::{Error, Result};
use crate::model::{Node, QueueLane, RecordId};
use crate::rules::{check_in, membership};
use crate::store::{Lock, Presence, StoreError};

pub(crate) struct CheckIns {
    pub host: Arc<Host>,
    pub presence: Arc<dyn Presence>,
    pub runs: Arc<Runs>,
    pub reconciler: Arc<Reconciler>,
    /// A test kit's clock jumps on purpose.
    pub warns_of_jumps: bool,
}

/// Gives up on a call to the store that goes unanswered, and learns how slow the store is.
struct Deadline {
    each_call: Duration,
    slowest: Duration,
}

impl Deadline {
    /// A commit may take more round trips than the calls before it, which the store has answered.
    fn allow_for_commit(&mut self, interval: Duration) {
        self.each_call = self.each_call.max(check_in::patience(interval, 2 * self.slowest));
    }

    async fn call<T>(&mut self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let (began, answer) = (Instant::now(), timeout(self.each_call, call).await);
        self.slowest = self.slowest.max(began.elapsed());
        answer.unwrap_or_else(|_| Err(StoreError::Unavailable("no answer".into()).into()))
    }
}

impl CheckIns {
    /// Checks in until `over`, or until the store is gone for good. Unless told to share the caller's
    /// runtime, it does so on a thread of its own, which jobs that block the runtime cannot starve.
    pub async fn keep_alive(self, own_thread: bool, over: CancellationToken) {
        let work = {
            let over = over.clone();
            async move {
                tokio::select! {
                    biased;
                    () = over.cancelled() => {}
                    () = fence(&self.host.lease, &self.runs) => {}
                    why = self.repeat() => drop(self.host.vitals.failure.set(why)),
                }
            }
        };
        if !own_thread {
            return work.await;
        }
        let _ends_thread = over.drop_guard();
        let (done, ended) = tokio::sync::oneshot::channel::<()>();
        let dispatch = tracing::dispatcher::get_default(Clone::clone);
        let thread =
            std::thread::Builder::new().name("campanile-check-in".into()).spawn(move || {
                let (_done, _logs) = (done, tracing::dispatcher::set_default(&dispatch));
                match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                    Ok(runtime) => runtime.block_on(work),
                    Err(error) => tracing::error!(%error, "the check-in thread has no runtime"),
                }
            });
        match thread {
            Ok(_) => drop(ended.await),
            Err(error) => tracing::error!(%error, "the check-in thread did not start"),
        }
    }

    /// Returns only if there is no store to check in with any more, and says why.
    async fn repeat(&self) -> String {
        let (lease, interval) = (&self.host.lease, self.host.lease.interval());
        let (mut trouble, mut slowest) = (Trouble::default(), Duration::ZERO);
        // The first is made at once, so that none that matters has to open the connection.
        let mut rest = Duration::ZERO;
        loop {
            // In steps, because a timer stands still while the machine is suspended.
            while let Some(wait) = rest.checked_sub(lease.age()).filter(|wait| !wait.is_zero()) {
                sleep(wait.min(Duration::from_secs(1))).await;
                // Nothing fences a node on one host, so it must not wait for a check-in to find out.
                if lease.exact
                    && let Err(StoreError::Gone(why)) = self.presence.attends(self.host.id).await
                {
                    return why;
                }
            }
            let (began, each_call) = (Instant::now(), check_in::patience(interval, slowest));
            let mut deadline = Deadline { each_call, slowest: Duration::ZERO };
            let outcome = self.check_in(&mut deadline).await;
            slowest = deadline.slowest;
            match outcome {
                Err(Error::Store(StoreError::Gone(why))) => return why,
                Err(Error::Store(StoreError::Conflict)) => sleep(RETRY / 10).await,
                outcome => match trouble.note("checking in", outcome) {
                    Some(()) => rest = check_in::rest(interval, began.elapsed()),
                    None => {
                        lease.break_contact();
                        sleep(check_in::rest_after_failure(began.elapsed())).await;
                    }
                },
            }
        }
    }

    /// One transaction, which also reads all that an idle node needs to know unless the store is slow.
    async fn check_in(&self, deadline: &mut Deadline) -> Result<()> {
        let (host, id) = (&self.host, RecordId::node(self.host.id));
        let mut txn = host
            .repository
            .within(deadline.call(async { Ok(self.presence.begin().await?) }).await?);
        txn.checks_cluster = false;
        let reading = deadline.call(host.lock_own_record(&mut txn)).await?;
        let stored = txn.records.get::<Node>(&id).cloned();
        let alive = stored.as_ref().is_some_and(membership::is_member);
        let is_slow = check_in::is_slow(host.lease.interval(), deadline.slowest);
        let looks = alive && !is_slow;
        if looks {
            deadline.call(self.reconciler.look(&mut txn)).await?;
        }

        let executing = self.runs.all().into_iter().filter(|active| active.is_executing());
        let lanes: Vec<_> = executing.map(|active| active.batch.lane).collect();
        let backlog = lanes.iter().filter(|&&lane| lane == QueueLane::Backlog).count();
        let alerts = lanes.iter().filter(|&&lane| lane == QueueLane::Alerts).count();
        let (running, claims) = (lanes.len() - alerts, self.runs.snapshot().next_serial);
        let stamped =
            |node| Node { running, backlog, alerts, claims, ..host.stamped(node, reading.at) };
        match stored.clone().filter(|_| alive) {
            Some(node) => txn.records.put(&id, stamped(node)),
            None => {
                stored.iter().for_each(|stored| host.identity.note_mode(stored));
                let own = host.identity.get();
                // Peers' declarations have been in force meanwhile, so its own are stored afresh.
                let node = stamped(Node { declared_at: 0, ..own.node });
                deadline.call(txn.refresh_cluster()).await?;
                deadline.call(txn.load(membership::needs(&node), Lock::Wait)).await?;
                membership::join(&mut txn.records, &node, &own.manifest);
            }
        }
        host.lease.attempt(reading.at);
        deadline.allow_for_commit(host.lease.interval());
        let committed = deadline.call(txn.commit()).await?;

        match host.lease.renew(reading).filter(|_| self.warns_of_jumps) {
            Some(ms) if ms < 0 => tracing::warn!(
                seconds = -ms / 1000,
                "the store's clock was set back, and triggers wait for it to catch up; \
                 if it had been ahead, `campanile reanchor` brings them back"
            ),
            Some(ms) => tracing::warn!(seconds = ms / 1000, "the store's clock jumped ahead"),
            None => {}
        }
        match stored {
            _ if alive => {}
            Some(_) => tracing::warn!("this node had been declared dead, and has rejoined"),
            None => tracing::warn!("the store had no record of this node, which has rejoined"),
        }
        if !looks {
            self.reconciler.look_soon();
        }
        self.reconciler.wakeups().at(committed.changes.wake);
        Ok(())
    }
}
