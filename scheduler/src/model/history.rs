//! What is kept about runs and other things that have happened.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, Json, Key, Moment, RecordId, RunId, Unknown, extensible};
use crate::schedule::Stretch;

/// One record of history: a run that ended, or occurrences that did not run.
#[derive(Clone, Debug)]
pub(crate) struct HistoryRecord {
    pub job: RecordId,
    /// Its job's kind. Format 1 did not keep it.
    pub kind: Option<Arc<str>>,
    pub number: i64,
    /// Its position among its job's records, from 1.
    pub position: u64,
    /// How long after its job's last it came, which decides whom it shares a page with. Not stored.
    pub gap: Duration,
    pub cause: Cause,
    /// The trigger's key, unless it is the job's own.
    pub trigger: Option<Key>,
    pub scheduled: Moment,
    pub started: Option<Moment>,
    pub ended: Moment,
    pub node: Option<Arc<str>>,
    pub attempt: u32,
    pub outcome: Outcome,
    pub detail: Option<Box<Detail>>,
}

impl HistoryRecord {
    pub fn id(&self) -> RunId {
        RunId { job: self.job.key.clone(), number: self.number }
    }

    /// Whether no run of its fire had begun before.
    pub fn is_first_start(&self) -> bool {
        self.attempt == 1 && !self.detail.as_ref().is_some_and(|detail| detail.after_snooze)
    }

    /// The first and last instants that it was due at. They differ for a stretch that did not run.
    pub fn due(&self) -> (Moment, Moment) {
        let stretch = self.detail.as_ref().and_then(|detail| detail.stretch);
        (stretch.map_or(self.scheduled, |stretch| stretch.first.into()), self.scheduled)
    }

    /// The earliest instant that it covers.
    pub fn earliest(&self) -> Moment {
        self.due().0.min(self.started.unwrap_or(self.ended))
    }

    pub fn trigger_key(&self) -> Option<&Key> {
        self.cause.trigger(&self.job.key, self.trigger.as_ref())
    }
}

extensible! {
    #[derive(Clone, Debug, Default, PartialEq)]
    pub(crate) struct Detail {
        /// The error, or why it did not run.
        pub message: Option<String>,
        /// The occurrences that did not run.
        pub stretch: Option<Stretch>,
        /// What was laid over the job's arguments.
        pub args: Option<Json>,
        pub result: Option<Json>,
        pub exit: Option<Exit>,
        pub output: Option<Output>,
        /// When the next attempt is due.
        pub again: Option<Moment>,
        /// Whether it became a dead letter.
        pub dead: bool,
    }
    added {
        /// Whether an earlier run of the same fire was snoozed.
        pub after_snooze: bool,
        /// The instant that a calendar moved it from.
        pub nominal: Option<Moment>,
        /// Nobody saw the run end, so how long it took is not known.
        pub unwitnessed: bool,
    }
}

/// What became of a run or an occurrence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// It has not ended yet.
    Running,
    /// The handler returned `Ok`.
    Succeeded,
    /// The handler returned an error, or panicked.
    Failed,
    /// It took longer than the job's timeout.
    TimedOut,
    /// A crash, a shutdown or a lost lease cut it off.
    Interrupted,
    /// Someone cancelled it, or a later fire replaced it.
    Cancelled,
    /// The handler asked to be run again later.
    Snoozed,
    /// A listener refused it.
    Vetoed,
    /// It was later than the misfire threshold, and its policy dropped it.
    Missed,
    /// It was dropped for a pause, an overlap or a later fire.
    Skipped,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::TimedOut,
        Self::Interrupted,
        Self::Cancelled,
        Self::Snoozed,
        Self::Vetoed,
        Self::Missed,
        Self::Skipped,
    ];

    /// Whether it counts as a failure.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Interrupted)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Outcome {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// How a command or a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Exit {
    /// A process's exit status.
    Code(i32),
    /// The signal that ended a process.
    Signal(i32),
    /// The status of an HTTP response.
    Http(u16),
}

/// The start and the end of what a run wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Output {
    /// How many bytes are kept of the start, and as many of the end.
    pub const KEPT: usize = 4096;

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let (start, rest) = bytes.split_at(bytes.len().min(Self::KEPT - self.head.len()));
        self.head.extend(start);
        self.tail.extend(&rest[rest.len().saturating_sub(Self::KEPT)..]);
        self.tail.drain(..self.tail.len().saturating_sub(Self::KEPT));
    }

    /// How many bytes were written in all.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn head(&self) -> &[u8] {
        &self.head
    }

    /// What is kept of the end, and its offset.
    pub(crate) fn tail(&self) -> (u64, &[u8]) {
        (self.total.saturating_sub(self.tail.len() as u64), &self.tail)
    }

    /// The line that stands for output which was not kept.
    pub(crate) fn gap(bytes: u64) -> String {
        format!("\n[… {bytes} bytes left out …]\n")
    }

    /// What is kept from byte `offset` on, as text, with a line that stands for any gap.
    pub fn text_from(&self, offset: u64) -> String {
        let skip = |bytes: &[u8], start: u64| {
            let skipped = offset.saturating_sub(start).min(bytes.len() as u64);
            bytes[skipped as usize..].to_vec()
        };
        let tail_start = self.total.saturating_sub(self.tail.len() as u64);
        let mut bytes = skip(&self.head, 0);
        match tail_start.saturating_sub(offset.max(self.head.len() as u64)) {
            0 => {}
            gap => bytes.extend(Self::gap(gap).bytes()),
        }
        bytes.extend(skip(&self.tail, tail_start));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// How far a run says it has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Progress {
    /// Steps done.
    pub done: u64,
    /// Steps in all.
    pub total: u64,
    /// What it is doing.
    pub message: String,
}

/// What a run has reported before its end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunProgress {
    pub progress: Option<Progress>,
    pub output: Option<Output>,
}

/// Something that an operator or a program did. It also proves that a commit went through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Action {
    pub at: Moment,
    pub by: Option<Arc<str>>,
    pub verb: String,
    pub subject: String,
    pub note: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The arguments of a job that is started by another's
/// [`on_failure`](crate::JobOptions::on_failure) or [`on_recovery`](crate::JobOptions::on_recovery).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// What happened.
    pub event: AlertKind,
    /// The key of the job it happened to.
    pub job: String,
    /// The run that failed, or recovered.
    pub run: Option<RunId>,
    /// When it happened.
    pub at: Timestamp,
    /// The error, or how long a success is overdue.
    pub message: String,
    /// How many alerts it stands for: more than one if they were
    /// [folded](crate::JobOptions::fold_alerts), and the other fields are then the latest's. For a
    /// recovery, it is how many there have been since the success before.
    #[serde(default = "one")]
    pub count: u64,
    /// The last 2,000 bytes of what the run wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Alert {
    pub(crate) fn new(event: AlertKind, job: &str, at: Moment, message: String) -> Self {
        Self { event, job: job.into(), run: None, at: at.into(), message, count: 1, output: None }
    }

    pub(crate) fn of_run(
        event: AlertKind,
        run: &HistoryRecord,
        at: Moment,
        message: String,
    ) -> Self {
        let output = run.detail.as_ref().and_then(|detail| detail.output.as_ref());
        let output = output.map(|output| output.text_from(output.total.saturating_sub(2000)));
        Self { run: Some(run.id()), output, ..Self::new(event, &run.job.key, at, message) }
    }
}

fn one() -> u64 {
    1
}

/// Why an [`Alert`] was raised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AlertKind {
    /// A run failed, and will not be tried again.
    Failure,
    /// A run became a dead letter.
    DeadLetter,
    /// The job has gone too long without a success.
    Overdue,
    /// The job has succeeded, for the first time since an alert.
    Recovery,
}

impl fmt::Display for AlertKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl RunProgress {
    pub fn of(progress: Option<Progress>, output: Option<Output>) -> Self {
        Self { progress, output }
    }
}
