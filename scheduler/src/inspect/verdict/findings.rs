//! How grave each kind of finding is, what to do about it, and how findings add up to a verdict.

use std::cmp::Reverse;

use crate::inspect::report::SHOWN;
use crate::inspect::{Count, Finding, FindingKind, Severity};

/// How many subjects a message spells out.
const NAMED: usize = 3;

impl FindingKind {
    /// How grave it is, unless its check says otherwise.
    fn severity(self) -> Severity {
        match self {
            Self::SilentNode
            | Self::DeadNode
            | Self::SharedName
            | Self::ClockSkew
            | Self::ZoneData
            | Self::MixedReleases
            | Self::Orphans
            | Self::Unattended
            | Self::DifferingDeclarations => Severity::Note,
            Self::EmptyNamespace
            | Self::OpenBatches
            | Self::StalledPipelines
            | Self::DeadLetters
            | Self::OldZoneData
            | Self::CalendarRunsOut => Severity::Warning,
            Self::NoNodes
            | Self::ClockSetBack
            | Self::NoHandler
            | Self::Unreadable
            | Self::OverdueTriggers
            | Self::OverdueStarts
            | Self::OverdueInbox
            | Self::SlotsFull
            | Self::StuckRuns
            | Self::OverdueJobs
            | Self::NoVerdict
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
            Self::DeadNode => {
                "Read its log, and start a node in its place. Live peers take its runs over by \
                 themselves."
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
                "Give every node the same release and the same CAMPANILE_ZONE_DATA. Stored next \
                 fires follow the newer data once all have it."
            }
            Self::OldZoneData => {
                "Restart every node with CAMPANILE_ZONE_DATA set to a folder with that data, or \
                 upgrade to a release that has it."
            }
            Self::MixedReleases => "Finish the upgrade, so that all nodes run one release.",
            Self::Orphans => "Declare them again, or delete them with `prune`.",
            Self::Unattended => {
                "Start a node that declares them: their fires wait for it. If they were removed \
                 on purpose, name them to `prune`, as in `campanile triggers prune KEY`."
            }
            Self::DifferingDeclarations => {
                "Give all nodes the same declarations. Until then each runs its own command or \
                 request, on the schedule of the node that started or reloaded last."
            }
            Self::NoHandler => {
                "Start a node that has the handler and the tag, or delete the work that needs them."
            }
            Self::Unreadable => {
                "Use the release that wrote them, or delete them and then store them again or \
                 reload their nodes."
            }
            Self::OverdueTriggers | Self::OverdueStarts => {
                "Ask `explain` about one of them: a node may be missing, or have no free slot."
            }
            Self::OverdueInbox => {
                "Start a node, or read the nodes' logs: their role needs SELECT, UPDATE and DELETE \
                 on campanile_inbox. A large import may only need time."
            }
            Self::SlotsFull => {
                "Cancel the runs that hang and give their jobs a timeout, or add slots or nodes."
            }
            Self::StuckRuns => {
                "Restart the node. A run that does not heed its timeout holds its slot and its \
                 job until it ends."
            }
            Self::OverdueJobs => "Ask `explain` about one of them, and read its last runs.",
            Self::Failing => "Read the error of the last run. The next success clears this.",
            Self::StalledPipelines => {
                "List the pipelines' runs. Run the step again for each instant at which it failed, \
                 or cancel its job to skip what waits for it."
            }
            Self::OpenBatches => {
                "Whatever filled them may have died. Add what is missing and close them, or cancel \
                 them. Nothing that follows them starts until then."
            }
            Self::DeadLetters => "Read their errors, and then retry or discard them.",
            Self::CalendarRunsOut => {
                "Fetch a newer holiday file, and then set the calendar again or reload the nodes \
                 that declare it."
            }
            Self::NoVerdict => "Read the node's log, which has the store's error.",
        }
    }
}

/// What was found, each list with the gravest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    /// The warnings and errors.
    pub concerns: Vec<Finding>,
    pub notes: Vec<Finding>,
}

impl Verdict {
    /// That of a node which cannot read the facts.
    pub fn unknown(node: &str) -> Self {
        let mut found = Findings::default();
        let message = format!("Node {node:?} cannot read from the store whether all is well.");
        found.add(FindingKind::NoVerdict, message, [node]);
        found.into_verdict()
    }

    pub fn is_ok(&self) -> bool {
        self.concerns.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    /// Adds a finding, whose severity the caller may then change.
    pub fn add(
        &mut self,
        kind: FindingKind,
        message: String,
        subjects: impl IntoIterator<Item = impl ToString>,
    ) -> &mut Finding {
        let subjects = subjects.into_iter().take(SHOWN).map(|it| it.to_string()).collect();
        let (severity, remedy, index) = (kind.severity(), kind.remedy().into(), self.0.len());
        self.0.push(Finding { kind, severity, message, remedy, subjects });
        &mut self.0[index]
    }

    /// Adds a finding that counts some things and names the first, if there are any. `words`
    /// follow the count of one, and of several.
    pub fn counted(
        &mut self,
        kind: FindingKind,
        count: impl Into<Count>,
        words: [&str; 2],
        subjects: impl IntoIterator<Item = impl ToString>,
    ) -> Option<&mut Finding> {
        let count = Some(count.into()).filter(|it| it.count > 0)?;
        let subjects: Vec<_> = subjects.into_iter().take(SHOWN).map(|it| it.to_string()).collect();
        let words = words[usize::from(count.count > 1 || count.capped)];
        let message = match subjects.is_empty() {
            true => format!("{count} {words}."),
            false => format!("{count} {words}: {}.", listed(&subjects)),
        };
        Some(self.add(kind, message, subjects))
    }

    pub fn into_verdict(mut self) -> Verdict {
        self.0.sort_by_key(|finding| (Reverse(finding.severity), finding.kind));
        let (concerns, notes) = self.0.into_iter().partition(Finding::is_concern);
        Verdict { concerns, notes }
    }
}

/// The first few names, in quotes so that they cannot pass for our words.
pub(super) fn listed(names: &[String]) -> String {
    let first: Vec<_> = names.iter().take(NAMED).map(|name| format!("{name:?}")).collect();
    first.join(", ") + if names.len() > NAMED { " and more" } else { "" }
}
