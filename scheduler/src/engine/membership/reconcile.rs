//! Holding the store's list of this node's runs against the runs that the node has.
//!
//! They differ when a store has forgotten its last commits, as after a failover to an asynchronous
//! replica. Each check-in compares them in its own transaction, and only a difference costs another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::node::wakeups::Wakeups;
use crate::engine::publisher::Publisher;
use crate::engine::running::run::Active;
use crate::engine::running::runs::{Runs, Snapshot};
use crate::error::Result;
use crate::model::{Claim, Node, Place, Record, RecordId, Space, Stop};
use crate::repository::Txn;
use crate::rules::finish::{self, Report};
use crate::rules::retry::RunResult;
use crate::rules::{WorkingSet, reinstate, runs};
use crate::store::{Lock, Scan};

pub(crate) struct Reconciler {
    host: Arc<Host>,
    runs: Arc<Runs>,
    publisher: Publisher,
    /// Every node on record, as of the last look.
    roster: watch::Sender<Vec<Node>>,
    /// The heads of the ready queues, as of the last look.
    heads: watch::Sender<Vec<Place>>,
    todo: Mutex<Todo>,
    more_to_do: Notify,
}

#[derive(Default)]
struct Todo {
    look: bool,
    /// The claims that are not in the store as they should be.
    claims: BTreeSet<RecordId>,
    /// The term of the lease at the last look.
    term: u64,
}

impl Reconciler {
    pub fn new(
        host: Arc<Host>,
        runs: Arc<Runs>,
        publisher: Publisher,
        roster: watch::Sender<Vec<Node>>,
        heads: watch::Sender<Vec<Place>>,
    ) -> Self {
        Self {
            host,
            runs,
            publisher,
            roster,
            heads,
            todo: Mutex::default(),
            more_to_do: Notify::new(),
        }
    }

    pub fn wakeups(&self) -> &Wakeups {
        &self.publisher.wakeups
    }

    /// Reads the cluster state, the nodes, the queues and this node's claims, and passes them on.
    pub async fn look(&self, txn: &mut Txn<'_>) -> Result<()> {
        txn.refresh_cluster().await?;
        self.roster.send_replace(txn.nodes().await?);
        let heads = txn.heads().await?;
        self.heads.send_replace(heads.clone());
        self.wakeups().at(heads);
        if self.host.inbox.is_left_to_check_ins() {
            let rows = txn.tx.inbox(1, Lock::None).await;
            // A fault that lasts, such as a missing privilege, must not fail the next check-in too.
            if !rows.as_ref().is_ok_and(Vec::is_empty) {
                self.host.inbox.rouse();
            }
            rows?;
        }

        let (before, term) = (self.runs.snapshot(), self.host.lease.term());
        if before.next_serial > 0 {
            let prefix = RecordId::prefix_under(&self.host.id.to_string());
            let stored = txn.scan_all(Scan { prefix, ..Scan::of(Space::CLAIM) }).await?;
            let todo = &mut *self.todo.lock();
            let rejoined = std::mem::replace(&mut todo.term, term) != term;
            todo.claims.extend(self.differing(&before, &stored, rejoined));
            if !todo.claims.is_empty() {
                self.more_to_do.notify_one();
            }
        }
        Ok(())
    }

    /// Has the same done in a transaction of its own, for a check-in that has no time for it.
    pub fn look_soon(&self) {
        self.todo.lock().look = true;
        self.more_to_do.notify_one();
    }

    /// The claims whose records, read after the snapshot, cannot be explained by work under way.
    fn differing(&self, before: &Snapshot, stored: &[Record], rejoined: bool) -> Vec<RecordId> {
        let id_of = |serial| RecordId::claim(self.host.id, serial);
        let mut held = BTreeMap::<u64, (usize, bool)>::new();
        for active in &before.runs {
            let (count, must_be_listed) = held.entry(active.batch.serial).or_default();
            (*count, *must_be_listed) = (*count + 1, *must_be_listed || should_be_listed(active));
        }
        let mut held: BTreeMap<_, _> =
            held.into_iter().map(|(it, runs)| (id_of(it), runs)).collect();
        let under_way: Vec<_> = before.claiming.keys().copied().map(id_of).collect();
        let (first_unseen, mut differing) = (id_of(before.next_serial), Vec::new());
        for record in stored.iter().filter(|it| it.id < first_unseen && !under_way.contains(&it.id))
        {
            let listed = record.body.get::<Claim>().map_or(0, |claim| claim.jobs.len());
            let (count, _) = held.remove(&record.id).unwrap_or_default();
            if listed > count || rejoined {
                differing.push(record.id.clone());
            }
        }
        differing.extend(held.into_iter().filter_map(|(id, (_, missed))| missed.then_some(id)));
        differing
    }

    pub async fn run(self: Arc<Self>) {
        let mut trouble = Trouble::default();
        loop {
            self.more_to_do.notified().await;
            while trouble
                .note("comparing this node's runs with the store", self.work().await)
                .is_none()
            {
                sleep(RETRY).await;
            }
        }
    }

    async fn work(&self) -> Result<()> {
        let repository = &self.host.repository;
        if self.todo.lock().look {
            self.look(&mut repository.read().await?).await?;
            self.todo.lock().look = false;
        }
        let claims = self.todo.lock().claims.clone();
        for claim in claims {
            repository.retry(|_| self.mend(&claim)).await?;
            self.todo.lock().claims.remove(&claim);
        }
        Ok(())
    }

    /// Makes one claim's record, and the jobs in it, say what this node knows.
    async fn mend(&self, id: &RecordId) -> Result<()> {
        let (host, mut txn) = (&self.host, self.host.repository.write().await?);
        let stored = txn.get(std::slice::from_ref(id), Lock::None).await?.pop();
        let listed =
            stored.and_then(|it| Some(it.body.get::<Claim>()?.jobs.clone())).unwrap_or_default();
        let mut own = self.runs.all();
        own.retain(|active| active.batch.id() == *id);
        let jobs = listed.iter().chain(own.iter().map(|active| &active.record.id));
        txn.load(jobs.cloned().collect(), Lock::Wait).await?;
        // After the locks, so that any takeover of these runs shows here or in the term.
        if txn.refresh_cluster().await?.node(host.id).is_none() {
            return Ok(());
        }
        let (term, batch) = (host.lease.term(), own.first().map(|active| active.batch.clone()));
        let ended = self.unrecorded_ends(&txn.records, &listed);
        own.retain(|active| should_be_listed(active) && is_unlisted(&txn.records, active));
        txn.gather(Lock::Wait, |records, needed| {
            ended.iter().for_each(|report| finish::needs(records, report, needed));
            own.iter().for_each(|it| {
                reinstate::needs(records, &it.record.id, &it.job().spec, it.run(), needed)
            });
        })
        .await?;
        txn.load(vec![id.clone()], Lock::Wait).await?;

        ended.iter().for_each(|report| _ = finish::apply(&mut txn.records, report));
        runs::strike_off(&mut txn.records, id, |job, run| {
            batch.as_ref().is_some_and(|it| it.started(job, run))
        });
        let (reinstated, displaced): (Vec<_>, Vec<_>) = own.into_iter().partition(|active| {
            let (job, spec) = (&active.record.id, &active.job().spec);
            active.batch.term == term
                && reinstate::apply(&mut txn.records, id, job, spec, active.run())
        });
        self.publisher.committed(&txn.commit().await?);

        for Report { job, number, .. } in &ended {
            tracing::warn!(
                job = &*job.key,
                run = number,
                "the store had forgotten a run's end, which is recorded again"
            );
        }
        for active in reinstated {
            let (job, run) = (&*active.record.id.key, active.run().number);
            tracing::warn!(job, run, "the store had forgotten a run, which holds its job again");
        }
        displaced.iter().for_each(|active| disown(active, active.batch.term < term));
        Ok(())
    }

    /// The results of the runs that these locked jobs list for this node, and that it has let go of.
    fn unrecorded_ends(&self, records: &WorkingSet, jobs: &[RecordId]) -> Vec<Report> {
        let (host, now) = (&self.host, self.runs.snapshot());
        let held = now.runs.iter().map(|active| (&active.record.id, active.run().number));
        let claiming = now.claiming.values().flat_map(|runs| runs.iter()).map(|(job, n)| (job, *n));
        let known: BTreeSet<_> = held.chain(claiming).collect();
        let mut reports = Vec::new();
        for job in BTreeSet::from_iter(jobs) {
            let listed = records.job(job).into_iter().flat_map(|job| &job.state.running);
            for run in
                listed.filter(|run| run.node == host.id && !known.contains(&(job, run.number)))
            {
                let mut report =
                    Report::unwitnessed(job, run, &host.name, records.now, RunResult::Forgotten);
                self.runs.recall(&mut report);
                reports.push(report);
            }
        }
        reports
    }
}

/// Whether a run goes on, and nothing is known that would have taken it off its job.
fn should_be_listed(active: &Active) -> bool {
    let state = active.state.lock();
    !state.over && !state.disowned && state.enlisted.is_none()
}

fn is_unlisted(records: &WorkingSet, active: &Active) -> bool {
    let (id, own) = (&active.record.id, active.run());
    let mut listed = records.job(id).into_iter().flat_map(|job| &job.state.running);
    records.fault(id).is_none()
        && !listed.any(|run| (run.number, run.node) == (own.number, own.node))
}

/// Gives up on a run that has lost its job. One that excludes nobody may outlast its takeover.
fn disown(active: &Active, was_taken_over: bool) {
    active.state.lock().disowned = true;
    if !was_taken_over || active.is_fenced() {
        let (job, run) = (&*active.record.id.key, active.run().number);
        tracing::warn!(
            job,
            run,
            "a run is stopped, because the store has given its place to another"
        );
        active.stop(Stop::Displaced);
    }
}
