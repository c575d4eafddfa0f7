//! Keeping the verdict in a node's health up to date. What every check-in reads anyway says whether
//! it can have changed, so a node in an idle and healthy cluster seldom asks the store anything more.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::engine::node::vitals::{Overdue, Survey};
use crate::error::Result;
use crate::inspect::verdict::{self, Depth, Facts, Verdict};
use crate::model::{ManifestId, Moment, Node, Place, Version};
use crate::rules::ClusterState;

/// How old a survey may get when nothing suggests a change. Pruning, for one, leaves no sign.
const TRUSTED_FOR: Duration = Duration::from_secs(300);
/// How many times as long as a survey took the store is then left alone, and for how long at most.
const REST: (u32, Duration) = (50, Duration::from_secs(60));

/// What changes whenever nodes come or go, work is added, or runs start or end.
#[derive(PartialEq)]
struct Signs {
    cluster: Option<Version>,
    heads: Vec<Place>,
    /// Each node's claims and runs, whether it is silent, and whether its zone data is too old.
    nodes: Vec<(Uuid, u64, usize, bool, bool)>,
}

impl Signs {
    fn new(host: &Host, heads: &[Place], roster: &[Node]) -> Self {
        let now = host.repository.clock.now();
        let node = |node: &Node| {
            (
                node.id,
                node.claims,
                node.running,
                node.lease_ends() <= now,
                node.moved_triggers.is_some(),
            )
        };
        let (cluster, heads) = (host.repository.cluster().version(), heads.into());
        Self { cluster, heads, nodes: roster.iter().map(node).collect() }
    }
}

pub(crate) async fn survey(
    host: Arc<Host>,
    mut heads: watch::Receiver<Vec<Place>>,
    roster: watch::Receiver<Vec<Node>>,
) {
    let (mut trouble, mut last_signs) = (Trouble::default(), None);
    let (mut valid_until, mut differing) = (Moment::MIN, BTreeSet::new());
    let mut failing_since = None;
    loop {
        let cluster_change = host.repository.cluster_change();
        let signs = Some(Signs::new(&host, &heads.borrow_and_update(), &roster.borrow()));
        let has_changed = signs != last_signs;
        last_signs = signs;
        if has_changed || valid_until <= host.repository.clock.now() {
            let began = Instant::now();
            valid_until = Moment::MIN;
            if let Some(facts) = trouble.note("judging whether all is well", round(&host).await) {
                failing_since = None;
                log_new_differences(&facts, &mut differing);
                // After a change, a result may still be on its way to the store. And whatever
                // mends a concern must show soon.
                if !has_changed && host.vitals.survey.lock().verdict.is_ok() {
                    valid_until = facts.valid_until.min(facts.now + TRUSTED_FOR);
                }
                let rest = (began.elapsed() * REST.0).min(REST.1);
                let _ = timeout(rest, redeclared(&host, &facts.cluster)).await;
            } else if failing_since.get_or_insert(began).elapsed() >= host.lease.interval() {
                // Check-ins have a connection of their own, so the node may well be ready.
                let verdict = Verdict::unknown(&host.name);
                *host.vitals.survey.lock() = Survey { verdict, ..Survey::default() };
            }
        }
        tokio::select! {
            biased;
            checked_in = heads.changed() => if checked_in.is_err() { return },
            () = cluster_change => {}
        }
    }
}

/// Ends once the live nodes have other sets of declarations than they had, so that a difference
/// is logged at once.
async fn redeclared(host: &Host, before: &ClusterState) {
    let manifests = |cluster: &ClusterState| -> BTreeSet<ManifestId> {
        cluster.nodes.iter().map(|node| node.manifest).collect()
    };
    loop {
        let change = host.repository.cluster_change();
        if manifests(&host.repository.cluster()) != manifests(before) {
            return;
        }
        change.await;
    }
}

/// Gives the node's health the verdict of this moment, and returns what that went by.
pub(crate) async fn round(host: &Host) -> Result<Facts> {
    let facts = verdict::gather(&mut host.repository.read().await?, Depth::Glance).await?;
    let overdue =
        |key: &str, since: Option<Timestamp>| Some(Overdue { key: key.into(), since: since? });
    let (triggers, jobs) = (facts.overdue_triggers.first.iter(), facts.overdue_jobs.first.iter());
    *host.vitals.survey.lock() = Survey {
        verdict: verdict::judge(&facts),
        overdue_triggers: triggers.filter_map(|it| overdue(&it.key, it.next_fire_at)).collect(),
        overdue_jobs: jobs.filter_map(|it| overdue(&it.key, it.success_due_at)).collect(),
    };
    Ok(facts)
}

/// `known` has the keys that differed at the last survey.
fn log_new_differences(facts: &Facts, known: &mut BTreeSet<String>) {
    let mut new = facts.differences.iter().filter(|difference| !known.contains(&difference.key));
    if let Some(first) = new.next() {
        let (key, versions, more) = (&*first.key, &first.sides, new.count());
        tracing::warn!(key, ?versions, more, "live nodes declare this key differently");
    }
    *known = facts.differences.iter().map(|difference| difference.key.clone()).collect();
}
