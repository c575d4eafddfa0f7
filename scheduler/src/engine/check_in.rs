//! Telling the cluster that this node lives, and ending its runs in time when it cannot.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::core::{Core, RETRY, Trouble};
use super::lease::CheckIn;
use crate::error::{Error, Result};
use crate::model::{Moment, Node, RecordId, Stop};
use crate::rules::{membership, takeover};
use crate::store::{Lock, StoreError};

/// Enough for a new connection to a busy server.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// Checks in until `over`. Unless told to share the caller's runtime, it does so on a thread of its
/// own, which jobs that block the runtime cannot starve.
pub(super) async fn keep_alive(core: Arc<Core>, own_thread: bool, over: CancellationToken) {
    let work = {
        let over = over.clone();
        async move {
            tokio::select! {
                biased;
                () = over.cancelled() => {}
                () = fence(&core) => {}
                () = check_ins(&core) => {}
            }
        }
    };
    if !own_thread {
        return work.await;
    }
    let _ends_thread = over.drop_guard();
    let (done, ended) = tokio::sync::oneshot::channel::<()>();
    let dispatch = tracing::dispatcher::get_default(Clone::clone);
    let thread = std::thread::Builder::new().name("campanile-check-in".into()).spawn(move || {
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

async fn check_ins(core: &Core) {
    let (lease, interval) = (&core.host.lease, core.config.check_in);
    let (mut trouble, mut patience) = (Trouble::default(), next_patience(interval, Duration::ZERO));
    // The connection is opened now, so that the first check-in does not have to wait for one.
    let _ =
        timeout(patience, async { core.presence.begin().await?.get(&[], Lock::None).await }).await;
    loop {
        // In steps, because a timer stands still while the machine is suspended.
        while let Some(wait) = interval.checked_sub(lease.age()).filter(|wait| !wait.is_zero()) {
            sleep(wait.min(Duration::from_secs(1))).await;
        }
        let began = Instant::now();
        let outcome = timeout(patience, check_in(core)).await;
        patience = next_patience(interval, began.elapsed());
        match outcome.unwrap_or_else(|_| Err(StoreError::Unavailable("no answer".into()).into())) {
            Err(Error::Store(StoreError::Conflict)) => sleep(RETRY / 10).await,
            outcome => {
                if trouble.note("checking in", outcome).is_none() {
                    lease.break_contact();
                    sleep(RETRY).await;
                }
            }
        }
    }
}

/// How long to wait for a check-in, given how long the last one took. A silent connection is given
/// up quickly. A store that is merely slow must get through at the first try, since each failure
/// puts off this node's verdicts on its peers.
fn next_patience(interval: Duration, took: Duration) -> Duration {
    (took * 3 / 2).clamp(interval / 4, 2 * interval).max(LEAST_PATIENCE)
}

/// One transaction, which also reads all that an idle node needs to know.
async fn check_in(core: &Core) -> Result<()> {
    let (host, id) = (&core.host, RecordId::node(core.host.id));
    let mut txn = host.repository.within(core.presence.begin().await?);
    txn.checks_cluster = false;
    let sent = host.lease.uptime();
    txn.load(vec![id.clone()], Lock::Wait).await?;
    let reading = CheckIn { sent, received: host.lease.uptime(), at: txn.records.now };
    txn.refresh_cluster().await?;
    let (roster, heads) = (txn.nodes().await?, txn.heads().await?);

    let stored =
        txn.records.get::<Node>(&id).filter(|node| !membership::is_stand_in(node)).cloned();
    let alive = stored.as_ref().is_some_and(|node| node.gone.is_none());
    let (own, manifest) = core.declaring.identity();
    let node = stamped(core, stored.unwrap_or(own), reading.at);
    if alive {
        txn.records.put(&id, node);
    } else {
        txn.load(membership::needs(&node), Lock::Wait).await?;
        membership::join(&mut txn.records, &node, &manifest);
    }
    host.lease.attempt(reading.at);
    let committed = txn.commit().await?;

    match host.lease.renew(reading).filter(|_| !core.config.stepped) {
        Some(ms) if ms < 0 => tracing::warn!(
            seconds = -ms / 1000,
            "the store's clock was set back, and triggers wait for it to catch up; \
             if it had been ahead, `campanile reanchor` brings them back"
        ),
        Some(ms) => tracing::warn!(seconds = ms / 1000, "the store's clock jumped ahead"),
        None => {}
    }
    if !alive {
        tracing::warn!("this node had been declared dead, and has rejoined");
    }
    core.roster.send_replace(roster);
    core.heads.send_replace(heads.clone());
    core.hint(heads.into_iter().chain(committed.changes.wake));
    Ok(())
}

/// A node's record as of a check-in at `now`.
pub(super) fn stamped(core: &Core, node: Node, now: Moment) -> Node {
    let skew_ms =
        (Timestamp::now().as_microsecond() - core.repository().clock.now().micros()) / 1000;
    let running = core.runs.executing.load(Relaxed);
    Node {
        gone: None,
        checked_in: now,
        misread: None,
        skew_ms,
        running,
        // Slots that a claim has only set aside do not count.
        backlog: core.runs.load(0).backlog.min(running),
        ..node
    }
}

/// Cancels, and then drops, each run that excludes others before peers may take it over.
async fn fence(core: &Core) {
    let lease = &core.host.lease;
    if lease.exact {
        return std::future::pending().await;
    }
    let (cancel, kill) =
        (takeover::cancel_margin(lease.length), takeover::kill_margin(lease.length));
    loop {
        let secure = lease.secure_for();
        if secure.is_zero() {
            for active in core.runs.all().iter().filter(|active| active.is_fenced()) {
                let left = lease.until_takeover(active.run()).unwrap_or(Duration::MAX);
                if left <= cancel {
                    active.stop(Stop::Fenced);
                }
                if left <= kill {
                    active.kill();
                }
            }
        }
        sleep(if secure.is_zero() { kill / 10 } else { secure.min(kill / 2) }).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_follows_a_slow_store_up_to_a_lease() {
        let after = |interval, took| {
            next_patience(Duration::from_millis(interval), Duration::from_millis(took)).as_millis()
        };
        assert_eq!([5, 3000, 60_000].map(|took| after(7500, took)), [1875, 4500, 15_000]);
        assert_eq!(after(100, 5), 1000);
    }
}
