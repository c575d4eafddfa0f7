//! Joining the cluster, and keeping what this node declares in the store.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::sleep;

use super::check_in::stamped;
use super::core::{Core, RETRY, Trouble};
use super::lease::CheckIn;
use crate::define::{Checked, Declarations, Plan};
use crate::error::{Error, Noun, Problem, Result};
use crate::model::{Declared, JobSpec, Manifest, Node, RecordId, Review, TriggerSpec, Via};
use crate::repository::Txn;
use crate::repository::define::trigger_needs;
use crate::rules::{ClusterState, WorkingSet, edit, membership};
use crate::store::Lock;

const BATCH: usize = 500;

pub(super) struct Declaring {
    /// This node's record as it last joined, and its manifest.
    identity: Mutex<(Node, Arc<Manifest>)>,
    /// What it declares, and the epoch of declarations for which that has been stored.
    plan: tokio::sync::Mutex<(Arc<Plan>, Option<u64>)>,
}

impl Declaring {
    pub fn new(node: Node) -> Self {
        Self { identity: Mutex::new((node, Arc::default())), plan: Default::default() }
    }

    /// The first so many of the jobs that it declares.
    pub async fn jobs(&self, most: usize) -> Vec<RecordId> {
        let plan = self.plan.lock().await.0.clone();
        plan.jobs.iter().take(most).map(|job| RecordId::job(job.key.clone())).collect()
    }

    pub fn identity(&self) -> (Node, Arc<Manifest>) {
        self.identity.lock().clone()
    }
}

/// Makes these the node's declarations, in force over those of all other nodes. `problems` are
/// reported together with theirs, and if there are any nothing is stored.
pub(super) async fn declare(
    core: &Core,
    declarations: Declarations,
    mut problems: Vec<Problem>,
) -> Result<()> {
    let mut current = core.declaring.plan.lock().await;
    let cluster = core.repository().refresh().await?;
    problems.extend(declarations.check_declared(&cluster.calendars, core.host.lease.length));
    let plan = Arc::new(declarations.into_plan(true));
    problems.extend(unmet(core, &plan).await?);
    Error::unless(problems)?;

    let manifest = Arc::new(plan.manifest());
    core.repository().retry(|_| join(core, &plan, &manifest)).await?;
    *current = (plan.clone(), None);
    current.1 = Some(store(core, &plan).await?);
    report_differences(core, &plan, &manifest);
    core.look();
    Ok(())
}

/// The handlers and jobs that a plan counts on, and that are not there.
async fn unmet(core: &Core, plan: &Plan) -> Result<Vec<Problem>> {
    let unhandled = plan.jobs.iter().filter(|job| !core.handlers.contains_key(&job.spec.kind));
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
    let alerted = plan.jobs.iter().filter_map(|Checked { key, spec, .. }| {
        Some((Noun::Job, key, "its on_failure job", spec.options.on_failure.as_ref()?))
    });
    let foreign = started.chain(alerted).filter(|(.., job)| !own.contains(job));
    let foreign = foreign.filter(|(.., job)| crate::model::key::key_fault(job).is_none());
    let id = |job: &Arc<str>| RecordId::job(job.clone());
    let foreign: Vec<_> = foreign.collect();
    let mut txn = core.repository().read().await?;
    txn.load(foreign.iter().map(|(.., job)| id(job)).collect(), Lock::None).await?;
    for (what, key, role, job) in foreign {
        if txn.records.live_job(&id(job)).is_none() {
            let message = format!("{role} {job:?} is neither declared nor stored");
            problems.push(Problem::new(what, key, message));
        }
    }
    Ok(problems)
}

async fn join(core: &Core, plan: &Plan, manifest: &Arc<Manifest>) -> Result<()> {
    let (lease, (own, _)) = (&core.host.lease, core.declaring.identity());
    let mut txn = core.repository().write().await?;
    let cluster = txn.refresh_cluster().await?;
    let roster = txn.nodes().await?;
    let own = Node { implied_zone: plan.implied_zone.as_ref().map(ToString::to_string), ..own };
    check_zone(core, &own, &roster, &txn.records).await?;
    let mut node = Node {
        manifest: manifest.id(),
        limits: plan.limits.clone(),
        rank: cluster.settings.epoch + 1,
        ..own
    };
    let sent = lease.uptime();
    txn.load(membership::needs(&node), Lock::Wait).await?;
    let reading = CheckIn { sent, received: lease.uptime(), at: txn.records.now };
    let stored = txn.records.get::<Node>(&RecordId::node(node.id));
    (node.mode, node.started) =
        stored.map_or((node.mode, reading.at), |stored| (stored.mode, stored.started));
    let node = stamped(core, node, reading.at);
    membership::join(&mut txn.records, &node, manifest);
    lease.attempt(reading.at);
    txn.commit().await?;
    lease.renew(reading);
    *core.declaring.identity.lock() = (node, manifest.clone());
    core.roster.send_replace(roster);
    Ok(())
}

/// Nodes that read one crontab in different zones would each think it due at another hour.
async fn check_zone(core: &Core, own: &Node, roster: &[Node], records: &WorkingSet) -> Result<()> {
    let Some(zone) = &own.implied_zone else { return Ok(()) };
    for peer in roster.iter().filter(|peer| peer.gone.is_none() && peer.id != own.id) {
        let Some(other) = peer.implied_zone.as_ref().filter(|&other| other != zone) else {
            continue;
        };
        let live = match core.host.lease.exact {
            true => core.presence.attends(peer.id).await?,
            false => records.now < peer.lease_ends(),
        };
        if live {
            return Err(Error::Refused(format!(
                "this machine's zone is {zone}, but node {:?} reads its crontab in {other}: \
                 name one zone with CRON_TZ at the top of the crontab",
                peer.name
            )));
        }
    }
    Ok(())
}

/// Whether the definition that this node has is the one in force.
fn in_force(core: &Core, cluster: &ClusterState, what: Declared, key: &str) -> bool {
    let mut declarers = cluster.declarers(what, key).peekable();
    let first = declarers.peek().map(|&(_, definition)| definition);
    declarers.any(|(node, definition)| node.id == core.host.id && Some(definition) == first)
}

/// Stores what is in force of a plan, a batch at a time. Returns the epoch that this was for.
async fn store(core: &Core, plan: &Plan) -> Result<u64> {
    let repository = core.repository();
    let epoch = repository.refresh().await?.settings.declarations_epoch;
    if !plan.calendars.is_empty() {
        let calendars = |_| async {
            let mut txn = repository.write().await?;
            for (name, calendar) in &plan.calendars {
                if in_force(core, &txn.records.cluster, Declared::Calendar, name) {
                    txn.put_calendar(name, Some(calendar)).await?;
                }
            }
            txn.commit().await
        };
        core.committed(&repository.retry(calendars).await?);
        repository.refresh().await?;
    }
    // A job and the trigger that shares its record go together, and other jobs before any trigger.
    let own_triggers: foldhash::HashSet<_> =
        plan.triggers.iter().filter(|t| t.spec.job.is_none()).map(|t| &t.key).collect();
    let by_key: foldhash::HashMap<_, _> = plan.jobs.iter().map(|job| (&job.key, job)).collect();
    let alone: Vec<_> = plan.jobs.iter().filter(|job| !own_triggers.contains(&job.key)).collect();
    for jobs in alone.chunks(BATCH) {
        repository.retry(|_| store_batch(core, jobs, &[])).await?;
    }
    let mut triggers: Vec<_> = plan.triggers.iter().collect();
    triggers.sort_by_key(|trigger| trigger.spec.job.is_some());
    for triggers in triggers.chunks(BATCH) {
        let own = triggers.iter().filter(|trigger| trigger.spec.job.is_none());
        let jobs: Vec<_> = own.filter_map(|trigger| by_key.get(&trigger.key).copied()).collect();
        repository.retry(|_| store_batch(core, &jobs, triggers)).await?;
    }
    Ok(epoch)
}

async fn store_batch(
    core: &Core,
    jobs: &[&Checked<JobSpec>],
    triggers: &[&Checked<TriggerSpec>],
) -> Result<()> {
    let mut txn = core.repository().write().await?;
    txn.gather(Lock::Wait, |records, needed| {
        needed.extend(jobs.iter().map(|job| RecordId::job(job.key.clone())));
        triggers
            .iter()
            .for_each(|trigger| trigger_needs(records, &trigger.key, &trigger.spec, needed));
    })
    .await?;
    let cluster = txn.refresh_cluster().await?;
    for Checked { key, spec, .. } in jobs {
        let id = RecordId::job(key.clone());
        if in_force(core, &cluster, Declared::Job, key) && is_readable(&txn, &id) {
            txn.put_job(&id, spec).await?;
        }
    }
    for Checked { key, spec, .. } in triggers {
        let (id, job) =
            (RecordId::job(key.clone()), RecordId::job(spec.job.as_ref().unwrap_or(key).clone()));
        if in_force(core, &cluster, Declared::Trigger, key)
            && is_readable(&txn, &id)
            && txn.records.live_job(&job).is_some()
            && let Err(error) = edit::put_trigger(&mut txn.records, &id, spec)
        {
            tracing::error!(%error, "a declared trigger could not be stored");
        }
    }
    core.committed(&txn.commit().await?);
    Ok(())
}

/// What a later release wrote, or what is damaged, is kept: it may hold a pause or a running job.
fn is_readable(txn: &Txn<'_>, id: &RecordId) -> bool {
    let fault = txn.records.fault(id);
    fault
        .inspect(|why| {
            tracing::error!(
                key = &*id.key,
                why,
                "a stored record cannot be read, and is left as it is"
            )
        })
        .is_none()
}

fn report_differences(core: &Core, plan: &Plan, manifest: &Manifest) {
    let cluster = core.repository().cluster();
    let jobs = plan.jobs.iter().map(|job| (Declared::Job, &job.key));
    let mut differing = jobs
        .chain(plan.triggers.iter().map(|t| (Declared::Trigger, &t.key)))
        .filter_map(|(what, key)| {
            let own = manifest.definition(what, key);
            cluster
                .declarers(what, key)
                .find(|&(_, other)| Some(other) != own)
                .map(|(node, _)| (key, node))
        });
    if let Some((key, node)) = differing.next() {
        let (key, node, more) = (&**key, &*node.name, differing.count());
        tracing::warn!(
            key,
            node,
            more,
            "another node declares this differently; the one that started last is in force"
        );
    }
    let now = core.repository().clock.now();
    let namesake = |node: &Node| {
        node.id != core.host.id && node.name == core.host.name && now < node.lease_ends()
    };
    if cluster.nodes.iter().any(namesake) {
        tracing::info!(name = &*core.host.name, "another node on record has this name");
    }
}

/// Stores this node's declarations again whenever others may have been in force.
pub(super) async fn follow(core: Arc<Core>) {
    let mut trouble = Trouble::default();
    loop {
        let (change, cluster) = (core.repository().cluster_change(), core.repository().cluster());
        match trouble.note("storing declarations", catch_up(&core, &cluster).await) {
            Some(()) => change.await,
            None => sleep(RETRY).await,
        }
        core.stir.notify_one();
    }
}

async fn catch_up(core: &Core, cluster: &ClusterState) -> Result<()> {
    let mut current = core.declaring.plan.lock().await;
    if current.1.is_none_or(|stored| stored < cluster.settings.declarations_epoch) {
        current.1 = Some(store(core, &current.0).await?);
    }
    let zone_data = crate::schedule::Zone::data_version();
    if membership::zones_have_moved_on(cluster, zone_data) {
        let review = |_| async {
            let mut txn = core.repository().write().await?;
            if membership::zones_have_moved_on(&*txn.refresh_cluster().await?, zone_data) {
                txn.records.settings_mut().zone_data = zone_data.into();
                membership::review(&mut txn.records, Review::Zones, Via::Any);
            }
            txn.commit().await
        };
        core.committed(&core.repository().retry(review).await?);
    }
    Ok(())
}
