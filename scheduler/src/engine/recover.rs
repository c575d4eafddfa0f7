//! Finding silent peers, and taking their runs over.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::core::{Core, RETRY, Trouble};
use crate::error::Result;
use crate::model::{Claim, Gone, Moment, Node, Record, RecordId, Run, RunProgress, Space};
use crate::repository::Txn;
use crate::rules::finish::{self, Extras, Report};
use crate::rules::membership;
use crate::rules::retry::RunResult;
use crate::rules::takeover::{self, Steady};
use crate::store::{Lock, Scan};

/// How often peers on the same host are looked for.
const EXACT_POLL: Duration = Duration::from_secs(1);
/// How long a dead daemon's watchdog is given to end its commands.
const WATCHDOG_TIME: Duration = Duration::from_millis(200);
/// No transaction that a node had open when it was declared dead lasts longer than this.
const LAST_COMMIT: Duration = Duration::from_secs(20);
const CLAIMS_AT_ONCE: usize = 8;

pub(super) async fn recover(core: Arc<Core>) {
    let (mut roster, mut trouble) = (core.roster.subscribe(), Trouble::default());
    loop {
        let cluster_change = core.repository().cluster_change();
        let mut peers = roster.borrow_and_update().clone();
        // A peer may have come, and gone again, between two check-ins.
        let seen = core.repository().cluster().nodes.clone();
        peers.extend(
            seen.into_iter().filter(|node| !roster.borrow().iter().any(|peer| peer.id == node.id)),
        );
        peers.retain(|peer| peer.id != core.host.id && !peer.gone.is_some_and(|gone| gone.settled));
        let mut wait = core.config.check_in;
        for peer in &peers {
            let next = trouble.note("recovering a node's runs", look_after(&core, peer).await);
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
async fn look_after(core: &Core, peer: &Node) -> Result<Duration> {
    let (repository, lease) = (core.repository(), &core.host.lease);
    if peer.gone.is_none() && lease.exact {
        if core.presence.attends(peer.id).await? {
            return Ok(EXACT_POLL);
        }
        sleep(WATCHDOG_TIME).await;
    } else if !lease.exact && !peer.gone.is_some_and(|gone| gone.cleanly) {
        let trusted_in = lease.until_trusted(lease.length.max(peer.lease)).unwrap_or(RETRY);
        let wait = peer.lease_ends().since(repository.clock.now()).max(trusted_in);
        if !wait.is_zero() {
            return Ok(wait);
        }
    }
    let mut after = None;
    let mut wait = Duration::MAX;
    loop {
        let (next, last) = repository.retry(|_| take_over(core, peer.id, after.clone())).await?;
        wait = wait.min(next);
        match last {
            Some(last) => after = Some(last),
            None => return Ok(wait.max(Duration::from_millis(1))),
        }
    }
}

/// Handles a batch of a node's claims. Returns how long until more of them can be, and the key of
/// the last one if others follow.
async fn take_over(
    core: &Core,
    peer: uuid::Uuid,
    after: Option<Arc<str>>,
) -> Result<(Duration, Option<Arc<str>>)> {
    let (lease, id) = (&core.host.lease, RecordId::node(peer));
    let mut txn = core.repository().write().await?;
    let sent = lease.uptime();
    // Holding this keeps the node from checking in until the verdict stands.
    txn.load(vec![id.clone()], Lock::Wait).await?;
    let now = txn.records.now;
    let Some(node) = txn.records.get::<Node>(&id).cloned() else {
        return Ok((Duration::MAX, None));
    };
    let certain = lease.exact || node.gone.is_some_and(|gone| gone.cleanly);
    if !certain && now < node.lease_ends() {
        return Ok((node.lease_ends().since(now), None));
    } else if !certain && !lease.trusts(now, sent, lease.length.max(node.lease)) {
        return Ok((RETRY, None));
    }
    let gone = node.gone.unwrap_or(Gone { at: now, cleanly: false, settled: false });
    if node.gone.is_none() {
        membership::leave(&mut txn.records, peer, gone);
    }

    let prefix = RecordId::prefix_under(&peer.to_string());
    let whole = after.is_none();
    let claims =
        txn.scan(&Scan { prefix, after, ..Scan::of(Space::CLAIM) }, CLAIMS_AT_ONCE).await?;
    let last = claims.get(CLAIMS_AT_ONCE - 1).map(|record| record.id.key.clone());
    let clock = lease.steady().unwrap_or(Steady::SinceStart(now));
    let takeover_at = |run: &_| match certain {
        true => Moment::MIN,
        false => takeover::due(run, &node, clock),
    };
    let (lost, mut next) = end_runs(&mut txn, &node, claims, takeover_at, now).await?;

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
    core.committed(&committed);
    core.hint(committed.changes.wake);
    if node.gone.is_none() || lost > 0 {
        tracing::warn!(node = &*node.name, id = %peer, runs_taken_over = lost, "a node is dead");
    }
    Ok((next.since(now), last))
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
            reports.push(Report {
                job: job.clone(),
                number: run.number,
                node: node.id,
                node_name: node.name.clone(),
                ended: node.checked_in,
                end: RunResult::Lost,
                extras: Some(Box::new(Extras { reported: true, ..Extras::default() })),
            });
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
        let open = |job: &RecordId| {
            let mut runs = txn.records.job(job).into_iter().flat_map(|job| &job.state.running);
            txn.records.fault(job).is_some() || runs.any(|run| run.node == node.id)
        };
        if listed(&claim).is_some_and(|jobs| !jobs.iter().any(open)) {
            let id = claim.id.clone();
            txn.records.learn(claim);
            txn.records.remove(&id);
        }
    }
    Ok((reports.len(), next))
}
