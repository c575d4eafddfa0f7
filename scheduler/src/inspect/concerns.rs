//! What makes a status not well, and the words for every kind of finding.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::nodes::Roster;
use super::queues::Head;
use super::{Count, Finding, FindingKind, NodeState, Severity, Status};
use crate::model::Flags;

/// How many of some things are named.
pub(super) const SHOWN: usize = 10;

/// How many records of the jobs' space have each combination of flags.
pub(super) struct Census(pub Vec<(Flags, u64)>);

impl Census {
    pub fn count(&self, with: Flags, without: Flags) -> u64 {
        let matching = self.0.iter().filter(|(it, _)| it.contains(with) && !it.intersects(without));
        matching.map(|(_, count)| count).sum()
    }

    pub fn with(&self, flags: Flags) -> u64 {
        self.count(flags, Flags::empty())
    }
}

impl FindingKind {
    fn severity(self) -> Severity {
        match self {
            Self::SharedName | Self::MixedReleases => Severity::Note,
            Self::EmptyNamespace
            | Self::SilentNode
            | Self::ClockSkew
            | Self::ZoneData
            | Self::Orphans
            | Self::DifferingDeclarations
            | Self::DeadLetters => Severity::Warning,
            Self::NoNodes
            | Self::ClockSetBack
            | Self::NoHandler
            | Self::Unreadable
            | Self::OverdueTriggers
            | Self::OverdueJobs
            | Self::Failing => Severity::Error,
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::EmptyNamespace => {
                "Check the namespace's name and the store's URL, or start a node."
            }
            Self::NoNodes => "Start a node, or activate one that is on standby.",
            Self::SilentNode => {
                "Check its process and its connection to the store. Live peers take its runs over \
                 by themselves."
            }
            Self::SharedName => {
                "Give each node a name of its own, so that history tells them apart."
            }
            Self::ClockSkew => {
                "Set the clocks of the node's machine and of the store's by NTP. Fires follow the \
                 store's clock."
            }
            Self::ClockSetBack => {
                "Once the store's clock is right, run `reanchor`; to run again what already ran \
                 in that future, ask it to repeat."
            }
            Self::ZoneData => {
                "Bring every node to the same release. Stored next fires follow the newer data \
                 once all have it."
            }
            Self::MixedReleases => "Finish the upgrade, so that all nodes run one release.",
            Self::Orphans => "Declare them again, or delete them with `prune`.",
            Self::DifferingDeclarations => {
                "Give all nodes the same declarations. Until then those of the node that started \
                 or reloaded last are in force."
            }
            Self::NoHandler => {
                "Start a node that has the handler and the tag, or delete the work that needs them."
            }
            Self::Unreadable => {
                "Use the release that wrote them, or delete them and then store them again or \
                 reload their nodes."
            }
            Self::OverdueTriggers => {
                "Ask `explain` about one of them: a node may be missing, or have no free slot."
            }
            Self::OverdueJobs => "Ask `explain` about one of them, and read its last runs.",
            Self::Failing => "Read the error of the last run. The next success clears this.",
            Self::DeadLetters => "Read their errors, and then retry or discard them.",
        }
    }
}

#[derive(Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(
        &mut self,
        kind: FindingKind,
        message: String,
        subjects: impl IntoIterator<Item = impl ToString>,
    ) {
        let subjects = subjects.into_iter().take(SHOWN).map(|it| it.to_string()).collect();
        let (severity, remedy) = (kind.severity(), kind.remedy().into());
        self.0.push(Finding { kind, severity, message, remedy, subjects });
    }

    /// Adds a finding about some things, if there are any. `words` follow one, and several.
    pub fn counted(
        &mut self,
        kind: FindingKind,
        count: Count,
        words: [&str; 2],
        subjects: impl IntoIterator<Item = impl ToString>,
    ) {
        if count.count > 0 {
            let several = count.count > 1 || count.capped;
            self.add(kind, format!("{count} {}.", words[usize::from(several)]), subjects);
        }
    }

    pub fn empty(&mut self, namespace: &str) {
        let message = format!("Namespace {namespace:?} is empty: it has no node and no job.");
        self.add(FindingKind::EmptyNamespace, message, [namespace]);
    }

    /// Whether there are nodes for the work that there is.
    pub fn staffing(&mut self, roster: &Roster, heads: &[Head], has_triggers: bool) {
        if roster.workers().next().is_some() {
            let needs = heads.iter().map(|head| (&head.route.kind, head.route.tag.as_deref()));
            let unmet =
                needs.filter(|(kind, tag)| !roster.workers().any(|it| it.can_run(kind, *tag)));
            for (kind, tag) in unmet.collect::<BTreeSet<_>>() {
                let tag = tag.map(|tag| format!(" with the tag {tag:?}")).unwrap_or_default();
                let message =
                    format!("No live node{tag} runs the kind {kind:?}, and work needs it.");
                self.add(FindingKind::NoHandler, message, [kind]);
            }
        } else if has_triggers || !heads.is_empty() {
            let message = match roster.alive().next() {
                None => "No node is live, so nothing runs.",
                Some(_) => "Every live node is on standby or draining, so nothing starts.",
            };
            self.add(FindingKind::NoNodes, message.into(), roster.alive().map(|node| &node.name));
        }
        let silent = roster.nodes.iter().filter(|(_, state)| *state == NodeState::Silent);
        let silent: Vec<_> = silent.map(|(node, _)| &node.name).collect();
        let words = ["node has stopped checking in", "nodes have stopped checking in"];
        self.counted(FindingKind::SilentNode, exactly(silent.len() as u64), words, silent);
    }

    /// Gravest first.
    pub fn sorted(mut self) -> Vec<Finding> {
        self.0.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
        self.0
    }
}

pub(super) fn exactly(count: u64) -> Count {
    Count { count, capped: false }
}

pub(super) const UNREADABLE: [&str; 2] = ["record cannot be read", "records cannot be read"];

pub(super) fn of(
    status: &Status,
    census: &Census,
    roster: &Roster,
    heads: &[Head],
    is_empty: bool,
) -> Vec<Finding> {
    let Status { overdue_triggers, overdue_jobs, failing, .. } = status;
    let (mut found, unnamed) = (Findings::default(), [""; 0]);
    let unfinished = census.count(Flags::TRIGGER, Flags::FINISHED | Flags::ORPHANED);
    if is_empty {
        found.empty(&status.namespace);
    }
    found.staffing(roster, heads, unfinished > 0);
    found.counted(
        FindingKind::OverdueTriggers,
        overdue_triggers.total,
        ["trigger is overdue", "triggers are overdue"],
        overdue_triggers.first.iter().map(|trigger| &trigger.key),
    );
    found.counted(
        FindingKind::OverdueJobs,
        overdue_jobs.total,
        ["job has gone too long without a success", "jobs have gone too long without a success"],
        overdue_jobs.first.iter().map(|job| &job.key),
    );
    found.counted(
        FindingKind::Failing,
        failing.total,
        ["job failed in its last run", "jobs failed in their last run"],
        failing.first.iter().map(|job| &job.key),
    );
    let words = ["dead letter waits", "dead letters wait"];
    found.counted(FindingKind::DeadLetters, exactly(status.dead_letters), words, unnamed);
    found.counted(
        FindingKind::Unreadable,
        exactly(census.with(Flags::UNREADABLE) + roster.unreadable.len() as u64),
        UNREADABLE,
        roster.unreadable.iter().map(|(id, _)| id),
    );
    found.sorted()
}
