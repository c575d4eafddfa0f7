use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Announcement, Key, Moment, Notice, Party, RecordId};

/// Housekeeping that is stored with the change that calls for it, so that a crash cannot lose it.
/// The commit that does one also removes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Chore {
    /// Sends everything in a wait queue back to work.
    Release { queue: Key },
    /// Tells the jobs of format 1 that follow an enqueued job how it ended.
    Follow { job: Key, succeeded: bool },
    /// Delivers notices that the commit which caused them could not.
    Deliver { notices: Vec<Notice> },
    /// Tells the followers or members that these pages list.
    Announce { from: Party, what: Announcement, pages: Range<u32> },
    /// Gives the unfinished runs of a pipeline, from a key on, the graph that its root has now.
    Reshape { root: Key, after: Option<Key> },
    /// Wakes more of those who wait for a job, should the last one woken not have taken it.
    #[serde(alias = "mind")]
    WakeWaiters { holder: RecordId, count: usize },
    /// Calls the next in line at these gates, whose lines or turns were changed without them.
    ServeLines { gates: Vec<Key> },
    /// Does that at every gate with a line, from a key on, after a change of limits or nodes.
    ReviewLines { after: Option<Key> },
    /// Raises an alert if the job has gone too long without a success.
    Watch { job: Key, since: Moment },
    /// Asks one node to look at a job's runs or, with no job, at its own mode.
    #[serde(alias = "heed")]
    NotifyNode { job: Option<RecordId> },
    /// Goes over the triggers, from a key on.
    Review { what: Review, after: Option<Key> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Review {
    /// Release 0.1.0 retired whatever no live node declared. That is no evidence, so nothing is done.
    Orphans,
    /// The triggers and jobs to retire, by the sorted hashes of their names in a manifest.
    Retired(Vec<u64>),
    /// The next fires of triggers that follow this calendar.
    Calendar(Key),
    /// The next fires of triggers in zones.
    Zones,
}
