//! The rule that says whether all is well.

use std::collections::BTreeSet;
use std::time::Duration;

use super::facts::{Facts, ShortFeed};
use super::findings::{Findings, Verdict, listed};
use crate::inspect::{Count, FindingKind, JobInfo, NodeState, Seconds, Severity};
use crate::model::{Moment, MovedTriggers, Node};
use crate::rules::succession::ROLLOUT;
use crate::schedule::Zone;

const TOLERATED_SKEW: Duration = Duration::from_secs(2);
/// How long a node that died is named.
const DEATH_NAMED_FOR: Duration = Duration::from_secs(3600);

const CHECKS: &[fn(&Facts, &mut Findings)] = &[
    staffing,
    lost_nodes,
    late_work,
    failed_work,
    undeclared,
    differences,
    feeds,
    records,
    clocks,
    names,
    releases,
    zone_data,
    old_zone_data,
];

pub(crate) fn judge(facts: &Facts) -> Verdict {
    let mut found = Findings::default();
    CHECKS.iter().for_each(|check| check(facts, &mut found));
    found.into_verdict()
}

/// When the same facts would next be judged otherwise.
pub(super) fn changes_at(facts: &Facts) -> Moment {
    let deaths = facts.roster.nodes.iter().filter_map(|(node, _)| node.gone);
    let differences = facts.differences.iter().map(|difference| difference.since + ROLLOUT);
    let all = deaths.map(|gone| gone.at + DEATH_NAMED_FOR).chain(differences);
    all.filter(|&at| facts.now < at).min().unwrap_or(Moment::MAX)
}

/// Each kind, with its tag, that work needs and that no node runs.
fn unmet_needs(facts: &Facts) -> BTreeSet<(&str, Option<&str>)> {
    let needs = facts.heads.iter().map(|head| (&*head.route.kind, head.route.tag.as_deref()));
    needs.filter(|&(kind, tag)| !facts.roster.workers().any(|it| it.can_run(kind, tag))).collect()
}

fn staffing(facts: &Facts, found: &mut Findings) {
    let Facts { namespace, roster, .. } = facts;
    if facts.is_empty {
        let message = format!("Namespace {namespace:?} is empty: it has no node and no job.");
        found.add(FindingKind::EmptyNamespace, message, [namespace]);
    } else if facts.is_unstaffed {
        let message = match roster.alive().next() {
            None => "No node is live, so nothing runs.",
            Some(_) => "Every live node is on standby or draining, so nothing starts.",
        };
        found.add(FindingKind::NoNodes, message.into(), roster.alive().map(|node| &node.name));
    } else {
        for (kind, tag) in unmet_needs(facts) {
            let tag = tag.map(|tag| format!(" with the tag {tag:?}")).unwrap_or_default();
            let message = format!("No live node{tag} runs the kind {kind:?}, and work needs it.");
            found.add(FindingKind::NoHandler, message, [kind]);
        }
    }
}

/// Spot machines die daily, so a lost node is a concern only while no other can do its work.
fn lost_nodes(facts: &Facts, found: &mut Findings) {
    let unmet = unmet_needs(facts);
    let is_missed = |node: &Node| {
        facts.is_unstaffed
            || facts.awaited_nodes.contains(&node.id)
            || unmet.iter().any(|&(kind, tag)| node.can_run(kind, tag))
    };
    let is_recent = |node: &Node| node.gone.is_none_or(|it| facts.now < it.at + DEATH_NAMED_FOR);
    let silent = ["node has stopped checking in", "nodes have stopped checking in"];
    let dead = ["node died within the last hour", "nodes died within the last hour"];
    let sorts = [
        (NodeState::Silent, FindingKind::SilentNode, silent),
        (NodeState::Dead, FindingKind::DeadNode, dead),
    ];
    for (state, kind, words) in sorts {
        let lost = facts.roster.nodes.iter().filter(|(node, it)| *it == state && is_recent(node));
        let (missed, spare): (Vec<_>, Vec<_>) =
            lost.map(|(node, _)| node).partition(|node| is_missed(node));
        found.counted(kind, spare.len(), words, spare.iter().map(|node| &node.name));
        let words = words.map(|words| format!("{words}, leaving work that no live node can run"));
        let names = missed.iter().map(|node| &node.name);
        if let Some(finding) = found.counted(kind, missed.len(), [&words[0], &words[1]], names) {
            finding.severity = Severity::Error;
        }
    }
}

fn late_work(facts: &Facts, found: &mut Findings) {
    let Facts { overdue_triggers, overdue_starts, full_nodes, stuck_runs, .. } = facts;
    found.counted(
        FindingKind::OverdueTriggers,
        overdue_triggers.total,
        ["trigger is overdue", "triggers are overdue"],
        overdue_triggers.first.iter().map(|trigger| &trigger.key),
    );
    found.counted(
        FindingKind::OverdueStarts,
        overdue_starts.total,
        ["job has a start that is overdue", "jobs have starts that are overdue"],
        &overdue_starts.first,
    );
    if let Some(waited) = facts.overdue_inbox {
        let message = format!("A row has waited in the inbox for {}.", Seconds(waited));
        found.add(FindingKind::OverdueInbox, message, [""; 0]);
    }
    found.counted(
        FindingKind::SlotsFull,
        full_nodes.len(),
        ["node has no free slot while fires wait", "nodes have no free slot while fires wait"],
        full_nodes,
    );
    found.counted(
        FindingKind::StuckRuns,
        stuck_runs.total,
        ["run is far past its timeout", "runs are far past their timeouts"],
        &stuck_runs.first,
    );
}

fn failed_work(facts: &Facts, found: &mut Findings) {
    let Facts { overdue_jobs, failing, .. } = facts;
    let key = |job: &JobInfo| job.key.clone();
    found.counted(
        FindingKind::OverdueJobs,
        overdue_jobs.total,
        ["job has gone too long without a success", "jobs have gone too long without a success"],
        overdue_jobs.first.iter().map(key),
    );
    let finding = found.counted(
        FindingKind::Failing,
        failing.total,
        ["job failed in its last run", "jobs failed in their last run"],
        failing.first.iter().map(key),
    );
    let on_some_nodes = failing.first.iter().find(|job| !job.failing_on.is_empty());
    if let Some((finding, job)) = finding.zip(on_some_nodes) {
        finding.message += &format!(" {:?} failed on {}.", job.key, listed(&job.failing_on));
    }
    found.counted(
        FindingKind::StalledPipelines,
        facts.failed_steps.total,
        ["failed step holds its pipeline up", "failed steps hold their pipelines up"],
        &facts.failed_steps.first,
    );
    found.counted(
        FindingKind::OpenBatches,
        facts.idle_batches.total,
        [
            "batch is open, and has had no new member for a day",
            "batches are open, and have had no new member for a day",
        ],
        &facts.idle_batches.first,
    );
    let words = ["dead letter waits", "dead letters wait"];
    found.counted(FindingKind::DeadLetters, facts.dead_letters as usize, words, [""; 0]);
}

fn undeclared(facts: &Facts, found: &mut Findings) {
    let Facts { orphans, unattended, overdue_triggers, overdue_starts, .. } = facts;
    let words = ["trigger or job has been retired", "triggers or jobs have been retired"];
    found.counted(FindingKind::Orphans, orphans.total, words, &orphans.first);

    let count = Count { count: unattended.len() as u64, capped: facts.more_unattended };
    let words = [
        "trigger or job is unattended, as no live node declares it",
        "triggers or jobs are unattended, as no live node declares them",
    ];
    let mut overdue = overdue_triggers.first.iter().map(|it| &it.key).chain(&overdue_starts.first);
    if let Some(finding) = found.counted(FindingKind::Unattended, count, words, unattended)
        && overdue.any(|key| unattended.contains(key))
    {
        finding.severity = Severity::Error;
    }
}

fn differences(facts: &Facts, found: &mut Findings) {
    let differences = &facts.differences;
    let Some(oldest) = differences.iter().min_by_key(|difference| difference.since) else { return };
    let words = [
        "key is declared differently by live nodes",
        "keys are declared differently by live nodes",
    ];
    let keys = differences.iter().map(|difference| &difference.key);
    if let Some(finding) =
        found.counted(FindingKind::DifferingDeclarations, differences.len(), words, keys)
    {
        let sides: Vec<_> = oldest.sides.iter().take(3).map(|names| listed(names)).collect();
        let (key, sides) = (&oldest.key, sides.join(", and another on "));
        finding.message += &format!(" There is one version of {key:?} on {sides}.");
        if oldest.since + ROLLOUT <= facts.now {
            finding.severity = Severity::Error;
        }
    }
}

fn feeds(facts: &Facts, found: &mut Findings) {
    for ShortFeed { name, last } in &facts.short_feeds {
        let message = format!(
            "Calendar {name:?} is in use, and its feed has no date after {last}. Later holidays \
             count as working days."
        );
        found.add(FindingKind::CalendarRunsOut, message, [name]);
    }
}

fn records(facts: &Facts, found: &mut Findings) {
    let Facts { unreadable, roster, .. } = facts;
    let mut total = unreadable.total;
    total.count += roster.unreadable.len() as u64;
    let nodes = roster.unreadable.iter().map(|(id, _)| id.to_string());
    found.counted(
        FindingKind::Unreadable,
        total,
        ["record cannot be read", "records cannot be read"],
        unreadable.first.iter().cloned().chain(nodes),
    );
}

fn clocks(facts: &Facts, found: &mut Findings) {
    found.counted(
        FindingKind::ClockSetBack,
        facts.ahead.total,
        [
            "trigger or start waits in a future from which the store's clock was set back",
            "triggers or starts wait in a future from which the store's clock was set back",
        ],
        &facts.ahead.first,
    );
    for node in facts.roster.alive() {
        let skew = Duration::from_millis(node.skew_ms.unsigned_abs());
        if skew > TOLERATED_SKEW {
            let (name, way) = (&node.name, if node.skew_ms > 0 { "ahead of" } else { "behind" });
            let message =
                format!("The clock of node {name:?} is {} {way} the store's.", Seconds(skew));
            found.add(FindingKind::ClockSkew, message, [name]);
        }
    }
}

fn names(facts: &Facts, found: &mut Findings) {
    let mut seen = BTreeSet::new();
    let shared = facts.roster.alive().map(|node| &node.name).filter(|&name| !seen.insert(name));
    for name in shared.collect::<BTreeSet<_>>() {
        let message = format!("Several live nodes are called {name:?}.");
        found.add(FindingKind::SharedName, message, [name]);
    }
}

fn releases(facts: &Facts, found: &mut Findings) {
    let releases: BTreeSet<_> = facts.roster.alive().map(|node| &*node.release).collect();
    if releases.len() > 1 {
        let releases = Vec::from_iter(releases).join(", ");
        let message = format!("Live nodes run different releases: {releases}.");
        found.add(FindingKind::MixedReleases, message, facts.roster.alive().map(|it| &it.name));
    }
}

fn zone_data(facts: &Facts, found: &mut Findings) {
    let known = facts.roster.alive().map(|node| &*node.zone_data);
    let known = known.chain([&*facts.cluster.settings.zone_data, Zone::data_version()]);
    let newest = known.max().unwrap_or_default();
    let behind: Vec<_> = facts.roster.alive().filter(|node| node.zone_data != newest).collect();
    if let Some(oldest) = behind.iter().map(|node| &node.zone_data).min() {
        let message =
            format!("Some live nodes have zone data as old as {oldest}, and there is {newest}.");
        found.add(FindingKind::ZoneData, message, behind.iter().map(|node| &node.name));
    }
}

fn old_zone_data(facts: &Facts, found: &mut Findings) {
    let reports = facts.roster.alive().filter_map(|it| Some((it, it.moved_triggers.as_ref()?)));
    let Some((node, moved)) = reports.max_by_key(|(_, moved)| &moved.version) else { return };
    let MovedTriggers { version, folder, count, first } = moved;
    let words = ["trigger", "triggers"]
        .map(|noun| format!("{noun} would fire at other times by zone data {version}"));
    let kind = FindingKind::OldZoneData;
    if let Some(finding) = found.counted(kind, *count, [&words[0], &words[1]], first) {
        let Node { name, zone_data, .. } = node;
        finding.message +=
            &format!(" Node {name:?} uses {zone_data}, and has the newer data in {folder:?}.");
    }
}
