//! Finding silent peers, and taking their runs over.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::publisher::Publisher;
use crate::error::Result;
use crate::model::{Claim, Gone, Moment, Node, Record, RecordId, Run, RunProgress, Space};
use crate::repository::Txn;
use crate::rules::finish::{self, Report};
use crate::rules::membership::{self, Evidence, Liveness};
use crate::rules::retry::RunResult;
use crate::rules::{runs, takeover};
use crate::store::{Lock, Presence, Scan};

/// How often peers on the same host are looked for.
const EXACT_POLL: Duration = Duration::from_secs(1);
/// How long a dead daemon's watchdog is given to end its commands.
const WATCHDOG_TIME: Duration = Duration::from_millis(200);
/// No transaction that a node had open when it was declared dead lasts longer than this.
const LAST_COMMIT: Duration = Duration::from_secs(20);
const CLAIMS_AT_ONCE: usize = 8;

pub(crate) struct Recovery {
    pub host: Arc<Host>,
    pub presence: Arc<dyn Presence>,
    pub publisher: Publisher,
}

impl Recovery {
    /// `roster` has every node on record, as of the last check-in.
    pub async fn run(self, mut roster: watch::Receiver<Vec<Node>>) {
        let (host, mut trouble) = (&self.host, Trouble::default());
        loop {
            let cluster_change = host.repository.cluster_change();
            let mut peers = roster.borrow_and_update().clone();
            // A peer may have come, and gone again, between two check-ins.
            let seen = host.repository.cluster().nodes.clone();
            peers.extend(
                seen.into_iter()
                    .filter(|node| !roster.borrow().iter().any(|peer| peer.id == node.id)),
            );
            peers.retain(|peer| peer.id != host.id && !peer.gone.is_some_and(|gone| gone.settled));
            let mut wait = host.lease.interval();
            for peer in &peers {
                let next = trouble.note("recovering a node's runs", self.look_after(peer).await);
                wait = wait.min(next.unwrap_or(RETRY));
            }
            let changed = async {
                tokio::select! {
                    biased;
                    _ = roster.changed() => {}
                    () = cluster_change => {}
                }
            };
            let _ = timeout(wait, changed).await;
        }
    }

    /// Does what is due about one peer, and returns how long nothing more can be.
    async fn look_after(&self, peer: &Node) -> Result<Duration> {
        let (repository, lease) = (&self.host.repository, &self.host.lease);
        if peer.gone.is_none() && lease.exact {
            if self.presence.attends(peer.id).await? {
                return Ok(EXACT_POLL);
            }
            sleep(WATCHDOG_TIME).await;
        }
        let trusted_in = lease.until_trusted(lease.length.max(peer.lease)).unwrap_or(RETRY);
        if let Liveness::UndecidedFor(wait) = self.judge(peer, repository.clock.now(), trusted_in) {
            return Ok(wait);
        }
        let mut after = None;
        let mut wait = Duration::MAX;
        loop {
            let (next, last) = repository.retry(|_| self.take_over(peer.id, after.clone())).await?;
            wait = wait.min(next);
            match last {
                Some(last) => after = Some(last),
                None => return Ok(wait.max(Duration::from_millis(1))),
            }
        }
    }

    /// Where liveness is exact, only peers that have let go of their lock are judged.
    fn judge(&self, peer: &Node, now: Moment, trusted_in: Duration) -> Liveness {
        let exact = self.host.lease.exact;
        membership::judge(
            peer,
            if exact { Evidence::LockReleased } else { Evidence::Clock { now, trusted_in } },
        )
    }

    /// Handles a batch of a node's claims. Returns how long until more of them can be, and the key of
    /// the last one if others follow.
    async fn take_over(
        &self,
        peer: uuid::Uuid,
        after: Option<Arc<str>>,
    ) -> Result<(Duration, Option<Arc<str>>)> {
        let (host, lease, id) = (&self.host, &self.host.lease, RecordId::node(peer));
        let mut txn = host.repository.write().await?;
        let sent = lease.uptime();
        // Holding this keeps the node from checking in until the verdict stands.
        txn.load(vec![id.clone()], Lock::Wait).await?;
        let now = txn.records.now;
        let Some(node) = txn.records.get::<Node>(&id).cloned() else {
            return Ok((Duration::MAX, None));
        };
        let trusted = lease.trusts(now, sent, lease.length.max(node.lease));
        let certain = match self.judge(&node, now, if trusted { Duration::ZERO } else { RETRY }) {
            Liveness::UndecidedFor(wait) => return Ok((wait, None)),
            liveness => liveness == Liveness::Stopped,
        };
        let gone = node.gone.unwrap_or(Gone::new(now, false));
        if node.gone.is_none() {
            membership::leave(&mut txn.records, peer, gone);
        }

        let prefix = RecordId::prefix_under(&peer.to_string());
        let whole = after.is_none();
        let claims =
            txn.scan(&Scan { prefix, after, ..Scan::of(Space::CLAIM) }, CLAIMS_AT_ONCE).await?;
        let last = claims.get(CLAIMS_AT_ONCE - 1).map(|record| record.id.key.clone());
        let silence = takeover::silence(&node, lease.steady_since().unwrap_or(now), now);
        let takeover_at = |run: &_| match certain {
            true => Moment::MIN,
            false => now + takeover::time_left(run, &node, silence.length),
        };
        let (lost, mut next) = end_runs(&mut txn, &node, claims, takeover_at, now).await?;

        if next < Moment::MAX
            && let Some(node) = txn.records.edit::<Node>(&id)
        {
            node.gone = Some(Gone { silence: Some(silence), ..gone });
        }

        let quiet_from = if certain { now } else { gone.at + LAST_COMMIT };
        if whole && last.is_none() && next == Moment::MAX {
            if now < quiet_from {
                next = quiet_from;
            } else if !gone.settled
                && let Some(node) = txn.records.edit::<Node>(&id)
            {
                node.gone = Some(Gone { settled: true, ..gone });
            }
        }
        let committed = txn.commit().await?;
        self.publisher.committed(&committed);
        self.publisher.wakeups.at(committed.changes.wake);
        if node.gone.is_none() {
            self.publisher.counted.recount_after(&node);
        }
        if node.gone.is_none() || lost > 0 {
            tracing::warn!(node = &*node.name, id = %peer, runs_taken_over = lost, "a node is dead");
        }
        Ok((next.since(now), last))
    }
}

/// Ends the runs whose time is up. Returns how many, and when the next one's will be.
async fn end_runs(
    txn: &mut Txn<'_>,
    node: &Node,
    claims: Vec<Record>,
    takeover_at: impl Fn(&Run) -> Moment,
    now: Moment,
) -> Result<(usize, Moment)> {
    let listed = |record: &Record| record.body.get::<Claim>().map(|claim| claim.jobs.clone());
    let mut jobs: Vec<_> = claims.iter().filter_map(listed).flatten().collect();
    jobs.sort_unstable();
    jobs.dedup();
    txn.load(jobs.clone(), Lock::Wait).await?;

    let (mut reports, mut next) = (Vec::new(), Moment::MAX);
    for job in &jobs {
        if txn.records.fault(job).is_some() {
            next = next.min(now + crate::rules::claim::WHILE_BROKEN);
        }
        let runs = txn.records.job(job).into_iter().flat_map(|job| &job.state.running);
        for run in runs.filter(|run| run.node == node.id) {
            if now < takeover_at(run) {
                next = next.min(takeover_at(run));
                continue;
            }
            reports.push(Report::unwitnessed(
                job,
                run,
                &node.name,
                node.checked_in,
                RunResult::Lost,
            ));
        }
    }
    txn.gather(Lock::Wait, |records, needed| {
        reports.iter().for_each(|report| finish::needs(records, report, needed))
    })
    .await?;
    for report in &mut reports {
        let reported =
            txn.records.get::<RunProgress>(&RecordId::progress(&report.job.key, report.number));
        report.extras.get_or_insert_default().output =
            reported.and_then(|reported| reported.output.clone());
        finish::apply(&mut txn.records, report);
    }

    for claim in claims {
        let id = claim.id.clone();
        txn.records.learn(claim);
        runs::strike_off(&mut txn.records, &id, |_, run| run.node == node.id);
    }
    Ok((reports.len(), next))
}
