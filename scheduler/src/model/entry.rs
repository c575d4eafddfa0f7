use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::job::StoredJobState;
use super::key::SEPARATOR;
use super::{
    Firing, Flags, Key, Moment, RecordId, Space, StoredJob, StoredTrigger, StoredTriggerState, Via,
    extensible,
};
use crate::schedule::{Calendar, Cursor, Timing};

/// What a claim works on: a job, something that starts a job, or both.
///
/// A job and its trigger of the same key share one record, as do an enqueued job and its request,
/// so the usual fire locks and rewrites a single row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    pub job: Option<StoredJob>,
    pub trigger: Option<StoredTrigger>,
    pub request: Option<Box<Request>>,
    pub routing: Routing,
}

/// What is stored of an entry in binary.
pub(super) type EntryState =
    (Option<StoredJobState>, Option<StoredTriggerState>, Option<Box<Request>>, Routing);

extensible! {
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Routing {
        /// Set once a node that does not declare it has passed it on.
        pub manifest: Option<super::ManifestId>,
        /// A fire that has replaced the running one, and now needs only a slot.
        pub preempted: bool,
        /// While it waits: the queue and instant to go back to.
        pub parked_from: Option<Box<(Arc<str>, Moment)>>,
    }
    added {
        /// The gates of the keys whose turn it has been given, in the order in which it passes them.
        pub turns: Vec<Key>,
    }
}

extensible! {
    /// One start that is owed: an enqueued job, a manual start, a retry or a rerun.
    #[derive(Clone, Debug)]
    pub(crate) struct Request {
        pub fire: Firing,
        pub due: Moment,
        pub made: Moment,
        /// Whether `due` was given as an instant, rather than counted from `made`.
        pub dated: bool,
        /// In a record of format 1, the enqueued job that must succeed first. Others have ties.
        pub after: Option<Key>,
        pub series: Option<Box<Occurrences>>,
    }
    added {
        /// The calendars of a backfill's series, as they were when it was asked for.
        pub calendars: Vec<(Key, Calendar)>,
    }
}

/// The occurrences that follow a request's own: a backfill, or what an edit left behind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Occurrences {
    #[serde(with = "as_json")]
    pub timing: Timing,
    pub cursor: Cursor,
    pub until: Moment,
}

/// A `Timing` leaves out its defaults, which only a self-describing format can do.
mod as_json {
    use serde::{Deserialize, Deserializer, Serializer, de, ser};

    use crate::schedule::Timing;

    pub fn serialize<S: Serializer>(timing: &Timing, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(timing).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Timing, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

impl Request {
    pub fn new(fire: Firing, due: Moment, made: Moment) -> Self {
        Self::of(fire, due, made, false, None, None)
    }
}

impl Entry {
    /// Where the job is that this entry's trigger or request starts.
    pub fn job_id(&self, id: &RecordId) -> RecordId {
        let linked = self.trigger.as_ref().and_then(|trigger| trigger.spec.job.clone());
        match (linked, id.key.split_once(SEPARATOR)) {
            (Some(key), _) => RecordId::job(key),
            (None, Some((key, _))) => RecordId::job(key),
            (None, None) => id.clone(),
        }
    }

    pub fn starts_own_job(&self, id: &RecordId) -> bool {
        id.space != Space::REQUEST && self.trigger.as_ref().is_none_or(|t| t.spec.job.is_none())
    }

    pub fn via(&self) -> Via {
        match (self.request.as_ref().and_then(|request| request.fire.node), self.routing.manifest) {
            (Some(node), _) => Via::Node(node),
            (None, Some(manifest)) => Via::Manifest(manifest),
            (None, None) => Via::Any,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.job.is_none() && self.trigger.is_none() && self.request.is_none()
    }

    pub fn flags(&self, space: Space) -> Flags {
        let mut flags = Flags::empty();
        let mut mark = |flag, set: bool| flags |= if set { flag } else { Flags::empty() };
        if let Some(job @ StoredJob { spec, state }) = &self.job {
            mark(Flags::ORPHANED, self.trigger.is_none() && job.is_retired());
            mark(Flags::JOB, !state.rare().deleted);
            mark(Flags::PENDING, space == Space::ENQUEUED && state.ended.is_none());
            mark(Flags::FINISHED, state.ended.is_some());
            mark(Flags::RUNNING, !state.running.is_empty());
            mark(Flags::PAUSED, state.rare().pause.is_some());
            mark(Flags::FAILING, state.failing);
            mark(Flags::DECLARED, spec.declared);
            mark(Flags::WATCHED, spec.options.must_succeed_within.is_some());
        }
        if let Some(StoredTrigger { spec, state }) = &self.trigger {
            mark(Flags::TRIGGER, true);
            mark(Flags::FINISHED, state.is_finished());
            mark(Flags::PAUSED, state.pause.is_some());
            mark(Flags::DECLARED, spec.declared);
            mark(Flags::ORPHANED, state.orphaned);
            mark(Flags::LINKED, spec.job.is_some());
            mark(
                Flags::CIVIL,
                spec.timing.calendar.is_some() || !spec.timing.effective_zone().is_utc(),
            );
        }
        mark(Flags::PARKED, self.routing.parked_from.is_some());
        flags
    }
}

/// The ids under which each sort of record is stored.
impl RecordId {
    pub(crate) fn job(key: impl Into<Key>) -> Self {
        Self::new(Space::JOB, key)
    }

    pub(crate) fn enqueued(key: impl Into<Key>) -> Self {
        Self::new(Space::ENQUEUED, key)
    }

    pub(crate) fn batch(name: impl Into<Key>) -> Self {
        Self::new(Space::BATCH, name)
    }

    /// What the keys of a job's requests and links start with.
    pub(crate) fn prefix_under(job: &str) -> String {
        format!("{job}{SEPARATOR}")
    }

    pub(crate) fn request(job: &str, name: impl std::fmt::Display) -> Self {
        Self::new(Space::REQUEST, format!("{job}{SEPARATOR}{name}"))
    }

    pub(crate) fn link(job: &str, trigger: &str) -> Self {
        Self::new(Space::LINK, format!("{job}{SEPARATOR}{trigger}"))
    }

    pub(crate) fn service(name: &str) -> Self {
        Self::new(Space::GATE, format!("service{SEPARATOR}{name}"))
    }

    pub(crate) fn node(node: Uuid) -> Self {
        Self::new(Space::NODE, node.to_string())
    }

    /// Those of one node sort by their serials.
    pub(crate) fn claim(node: Uuid, serial: u64) -> Self {
        Self::new(Space::CLAIM, format!("{node}{SEPARATOR}{serial:016x}"))
    }

    pub(crate) fn manifest(manifest: super::ManifestId) -> Self {
        Self::new(Space::MANIFEST, manifest.to_string())
    }

    pub(crate) fn progress(job: &str, number: i64) -> Self {
        Self::new(Space::PROGRESS, format!("{job}@{number}"))
    }

    pub(crate) fn settings() -> Self {
        Self::new(Space::SETTINGS, "settings")
    }
}
