//! Joining the cluster, and keeping what this node declares in the store.
//!
//! The node's record and all that its declarations change are written in one commit. So a reload is
//! whole or nothing, and a store that has forgotten one shows that in the node's record.

use std::sync::Arc;

use tokio::sync::{Mutex, Notify, watch};
use tokio::time::sleep;

use crate::define::{Checked, Declarations, Plan};
use crate::engine::node::host::Host;
use crate::engine::node::identity::Declaration;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::publisher::Publisher;
use crate::error::{Error, Noun, Problem, Result};
use crate::model::{JobOptions, KindOptions, Node, RecordId, Review, Space, Via};
use crate::rules::{WorkingSet, kinds, membership};
use crate::schedule::Zone;
use crate::store::{Lock, Presence, StoreError};

pub(crate) struct Declarer {
    host: Arc<Host>,
    presence: Arc<dyn Presence>,
    publisher: Publisher,
    roster: watch::Sender<Vec<Node>>,
    handles_declared_kinds: bool,
    /// The epoch of declarations at which this node's were last held against the store. Whoever
    /// stores declarations holds its lock.
    checked_at: Mutex<Option<u64>>,
    /// A store that forgets a reload at once shows no change at all, so each reload is checked.
    declared: Notify,
}

/// Why a node stores its declarations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// It starts or reloads, which puts its declarations in force over those of all others.
    Declared,
    /// The store's record of it is out of date. It keeps its rank, so a later start still wins.
    Restored,
    /// Other nodes have come or gone, so more of its declarations may be in force.
    PeersChanged,
}

impl Declarer {
    pub fn new(
        host: Arc<Host>,
        presence: Arc<dyn Presence>,
        publisher: Publisher,
        roster: watch::Sender<Vec<Node>>,
        handles_declared_kinds: bool,
    ) -> Self {
        Self {
            host,
            presence,
            publisher,
            roster,
            handles_declared_kinds,
            checked_at: Mutex::default(),
            declared: Notify::new(),
        }
    }

    /// Makes these the node's declarations, and calls `switch` before anything is claimed under
    /// them. `problems` are reported together with theirs, and if there are any nothing is stored.
    pub async fn declare(
        &self,
        mut declarations: Declarations,
        mut problems: Vec<Problem>,
        switch: impl FnOnce(),
    ) -> Result<()> {
        let (host, mut checked_at) = (&self.host, self.checked_at.lock().await);
        let cluster = host.repository.refresh().await?;
        let own = self.with_kinds(&declarations, &mut problems);
        declarations.job_specs_mut().for_each(|spec| kinds::inherit(spec, Space::JOB, &own));
        problems.extend(declarations.check_declared(&cluster.calendars, host.lease.length));
        let plan = Arc::new(declarations.into_plan(true));
        problems.extend(unmet(host, &own.kinds, &plan).await?);
        Error::unless(problems)?;

        let manifest = Arc::new(plan.manifest());
        let node = Node {
            manifest: manifest.id(),
            limits: plan.limits.clone().into(),
            implied_zone: plan.implied_zone.as_ref().map(ToString::to_string),
            kinds: own.kinds,
            kind_options: own.kind_options,
            ..host.identity.get().node
        };
        let wanted = Declaration { node, manifest, plan };
        let (node, chores) = self.store_declared(&wanted).await?;
        switch();
        host.identity.set(Declaration { node, ..wanted.clone() });
        // A peer may have changed a record after it was found to be right, so they are read again.
        *checked_at = None;
        self.declared.notify_one();
        // If this fails, the next check-in reads it.
        let _ = host.repository.refresh().await;
        report_namesake(host);
        if !wanted.plan.kinds.is_empty() {
            host.inbox.rouse();
        }
        self.publisher.wakeups.look();
        for chore in &chores {
            // If this fails, it is left to any node.
            let _ = host.repository.complete(chore).await;
        }
        Ok(())
    }

    /// Stores the declarations of a start or a reload. Peers may already act on a reload whose
    /// commit went unanswered, so it can no longer be called off, and is tried until it is stored.
    async fn store_declared(&self, wanted: &Declaration) -> Result<(Node, Vec<RecordId>)> {
        let (host, is_reload) = (&self.host, wanted.node.rank > 0);
        let (mut trouble, mut in_doubt) = (Trouble::default(), false);
        loop {
            let outcome = host.repository.retry(|_| self.store(wanted, Occasion::Declared)).await;
            let goes_on = match outcome {
                Err(Error::Store(StoreError::InDoubt(_))) => is_reload,
                Err(Error::Store(StoreError::Unavailable(_) | StoreError::Conflict)) => in_doubt,
                _ => false,
            };
            if !goes_on || host.stopping.is_cancelled() {
                return outcome;
            }
            in_doubt = true;
            trouble.note("completing a reload that may have been stored", outcome);
            sleep(RETRY).await;
        }
    }

    /// This node's record, with the kinds of these declarations in place of those declared before.
    fn with_kinds(&self, declarations: &Declarations, problems: &mut Vec<Problem>) -> Node {
        let Declaration { mut node, plan: before, .. } = self.host.identity.get();
        for (name, _) in &before.kinds {
            node.kinds.retain(|kind| kind != name);
            node.kind_options.remove(name);
        }
        for (name, options) in &declarations.kinds {
            if !self.handles_declared_kinds {
                problems.push(Problem::new(Noun::Kind, name, "no handler takes declared kinds"));
            } else if node.kinds.contains(name) {
                problems.push(Problem::new(Noun::Kind, name, "it has two handlers"));
            }
            node.kinds.push(name.clone());
            if **options != JobOptions::default() {
                node.kind_options.insert(name.clone(), KindOptions::Known(options.clone()));
            }
        }
        node.kinds.sort_unstable();
        node
    }

    /// Stores what is in force of a declaration. Returns the node's record as it then is, and the
    /// chores that retire what it has taken out.
    async fn store(&self, own: &Declaration, occasion: Occasion) -> Result<(Node, Vec<RecordId>)> {
        let (host, id) = (&self.host, RecordId::node(self.host.id));
        let mut txn = host.repository.read().await?;
        let cluster = txn.refresh_cluster().await?;
        let mut node =
            Node { declared_at: cluster.next_epoch(txn.records.now), ..own.node.clone() };
        if occasion == Occasion::Declared {
            let roster = txn.nodes().await?;
            self.check_zone(&node, &roster, &txn.records).await?;
            self.roster.send_replace(roster);
            node.rank = node.declared_at;
            if own.node.rank == 0 {
                node.first_rank = node.rank;
            }
            if node.manifest != host.identity.get().node.manifest {
                node.manifest_since = txn.records.now;
            }
        } else if cluster.node(host.id).is_none() {
            // It has been declared dead, and comes here again once a check-in has brought it back.
            return Ok((own.node.clone(), Vec::new()));
        } else if occasion == Occasion::PeersChanged && membership::is_outdated(&cluster, &own.node)
        {
            // The store has forgotten more than this would write. The change just read brings the
            // node here again, to restore it all.
            return Ok((own.node.clone(), Vec::new()));
        }
        // Otherwise it has been stored once, and what somebody has stated since then holds.
        let states_retention = cluster.settings.retention.is_none()
            || cluster.nodes.iter().all(|stored| stored.rank < node.rank);
        let joined = Arc::new(cluster.with(&node, &own.manifest));
        let outdated =
            txn.outdated(&own.plan, |what, key| joined.is_in_force(host.id, what, key)).await?;
        drop(txn);
        if occasion == Occasion::PeersChanged && outdated.is_empty() {
            return Ok((own.node.clone(), Vec::new()));
        }

        let mut txn = host.repository.write().await?;
        txn.records.cluster = joined;
        txn.put_declared(&outdated).await?;
        txn.records.cluster = cluster;
        // Last, since check-ins have to wait for this lock.
        txn.load(vec![RecordId::manifest(node.manifest)], Lock::Wait).await?;
        let reading = host.lock_own_record(&mut txn).await?;
        match txn.records.get::<Node>(&id) {
            Some(stored) => {
                membership::take_later_mode(&mut node, stored);
                (node.started, node.running, node.backlog, node.alerts) =
                    (stored.started, stored.running, stored.backlog, stored.alerts);
            }
            None if own.node.rank == 0 => node.started = reading.at,
            None => {}
        }
        let node = host.stamped(node, reading.at);
        let mut chores = Vec::new();
        match occasion {
            Occasion::PeersChanged => membership::renew(&mut txn.records, &node),
            _ => chores = membership::join(&mut txn.records, &node, &own.manifest),
        }
        if states_retention && own.plan.retention.is_some() {
            txn.records.settings_mut().retention = own.plan.retention;
        }
        host.lease.attempt(reading.at);
        self.publisher.committed(&txn.commit().await?);
        host.lease.renew(reading);
        Ok((node, chores))
    }

    /// Nodes that read the same schedules in different zones would each think them due at another hour.
    async fn check_zone(&self, own: &Node, roster: &[Node], records: &WorkingSet) -> Result<()> {
        let Some(zone) = &own.implied_zone else { return Ok(()) };
        for peer in roster.iter().filter(|peer| peer.gone.is_none() && peer.id != own.id) {
            let Some(other) = peer.implied_zone.as_ref().filter(|&other| other != zone) else {
                continue;
            };
            let live = match self.host.lease.exact {
                true => self.presence.attends(peer.id).await?,
                false => records.now < peer.lease_ends(),
            };
            if live {
                let (zone, node, other) = (zone.clone(), peer.name.to_string(), other.clone());
                return Err(Error::ZonesDiffer { zone, node, other });
            }
        }
        Ok(())
    }

    /// Keeps the store up to date with this node's declarations and mode, as the cluster changes.
    pub async fn follow(self: Arc<Self>) {
        let mut trouble = Trouble::default();
        loop {
            let change = self.host.repository.cluster_change();
            let caught_up = trouble.note("storing declarations", self.catch_up().await);
            self.publisher.wakeups.reconsider();
            match caught_up {
                Some(()) => tokio::select! {
                    biased;
                    () = change => {}
                    () = self.declared.notified() => {}
                },
                None => sleep(RETRY).await,
            }
        }
    }

    async fn catch_up(&self) -> Result<()> {
        let host = &self.host;
        // Before waiting for a reload, after which the store may have forgotten it.
        host.repository.cluster().node(host.id).inspect(|stored| host.identity.note_mode(stored));
        let mut checked_at = self.checked_at.lock().await;
        let (own, mut cluster) = (host.identity.get(), host.repository.cluster());
        if membership::is_outdated(&cluster, &own.node) {
            // It may be only this node's copy that is.
            cluster = host.repository.refresh().await?;
        }
        let epoch = cluster.settings.declarations_epoch;
        let occasion = match membership::is_outdated(&cluster, &own.node) {
            true => Some(Occasion::Restored),
            false => (*checked_at != Some(epoch)).then_some(Occasion::PeersChanged),
        };
        if let Some(occasion) = occasion {
            let (node, _) = host.repository.retry(|_| self.store(&own, occasion)).await?;
            let has_written = node.declared_at != own.node.declared_at;
            host.identity.set(Declaration { node, ..own });
            *checked_at = Some(epoch);
            // A node that has rejoined has said so already.
            if occasion == Occasion::Restored
                && cluster.node(host.id).is_some_and(|it| it.declared_at > 0)
            {
                tracing::warn!(
                    "the store did not have this node's latest declarations or mode, which are stored again"
                );
            }
            if has_written || occasion == Occasion::Restored {
                host.repository.refresh().await?;
            }
        }
        self.follow_zone_data().await
    }

    /// Has next fires worked out again once every node has newer zone data than they follow.
    async fn follow_zone_data(&self) -> Result<()> {
        let (repository, zone_data) = (&self.host.repository, Zone::data_version());
        if !membership::zones_have_moved_on(&repository.cluster(), zone_data) {
            return Ok(());
        }
        let review = |_| async {
            let mut txn = repository.write().await?;
            if membership::zones_have_moved_on(&*txn.refresh_cluster().await?, zone_data) {
                txn.records.settings_mut().zone_data = zone_data.into();
                membership::review(&mut txn.records, Review::Zones, Via::Any);
            }
            txn.commit().await
        };
        self.publisher.committed(&repository.retry(review).await?);
        Ok(())
    }
}

/// The handlers and jobs that a plan counts on, and that are not there.
async fn unmet(host: &Host, kinds: &[Arc<str>], plan: &Plan) -> Result<Vec<Problem>> {
    let unhandled = plan.jobs.iter().filter(|job| !kinds.contains(&job.spec.kind));
    let unhandled = unhandled.map(|Checked { key, spec, .. }| {
        Problem::new(
            Noun::Job,
            key,
            format!("no handler is registered for its kind {:?}", spec.kind),
        )
    });
    let mut problems: Vec<_> = unhandled.collect();
    let own: foldhash::HashSet<_> = plan.jobs.iter().map(|job| &job.key).collect();
    let started = plan.triggers.iter().map(|Checked { key, spec, .. }| {
        (Noun::Trigger, key, "its job", spec.job.as_ref().unwrap_or(key))
    });
    let jobs = plan.jobs.iter().map(|job| (Noun::Job, &job.key, &job.spec.options));
    let kinds = plan.kinds.iter().map(|(name, options)| (Noun::Kind, name, options));
    let alerted = jobs.chain(kinds).flat_map(|(what, key, options)| {
        let hooks = [
            ("its on_failure job", &options.on_failure),
            ("its on_recovery job", &options.on_recovery),
        ];
        hooks.into_iter().filter_map(move |(role, hook)| Some((what, key, role, hook.as_ref()?)))
    });
    let foreign = started.chain(alerted).filter(|(.., job)| !own.contains(job));
    let foreign = foreign.filter(|(.., job)| crate::model::key::key_fault(job).is_none());
    let id = |job: &Arc<str>| RecordId::job(job.clone());
    let foreign: Vec<_> = foreign.collect();
    let mut txn = host.repository.read().await?;
    txn.load(foreign.iter().map(|(.., job)| id(job)).collect(), Lock::None).await?;
    for (what, key, role, job) in foreign {
        if txn.records.live_job(&id(job)).is_none() {
            let message = format!("{role} {job:?} is neither declared nor stored");
            problems.push(Problem::new(what, key, message));
        }
    }
    Ok(problems)
}

fn report_namesake(host: &Host) {
    let cluster = host.repository.cluster();
    let now = host.repository.clock.now();
    let namesake =
        |node: &Node| node.id != host.id && node.name == host.name && now < node.lease_ends();
    if cluster.nodes.iter().any(namesake) {
        tracing::info!(name = &*host.name, "another node on record has this name");
    }
}
