use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::job::{Job, JobDef};
use super::options::job_option_setters;
use crate::error::{Noun, Problem};
use crate::model::key::{name_fault, word_fault};
use crate::model::{IfWaiting, Inherits, JobOptions, Key, Predecessor, RecordId, Space, TieTerms};
use crate::schedule::IntoInstant;
use crate::trace;

/// A job to run once, with how and when. Any [`Job`] converts into one that is due now.
///
/// ```
/// # use std::time::Duration;
/// # use campanile::{Enqueue, Job};
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Receipt { order: u64 }
/// # impl Job for Receipt { const KIND: &str = "receipt"; }
/// let receipt = Enqueue::new(Receipt { order: 7 })
///     .delay(Duration::from_secs(30))
///     .unique_key("receipt-7");
/// ```
#[derive(Clone, Debug)]
pub struct Enqueue {
    /// Its key is the group, until it is stored.
    pub(crate) job: JobDef,
    pub(crate) at: Option<Timestamp>,
    pub(crate) delay: Duration,
    pub(crate) priority: i16,
    pub(crate) ties: TieTerms,
    pub(crate) former_kinds: &'static [&'static str],
}

impl<J: Job> From<J> for Enqueue {
    fn from(job: J) -> Self {
        Self::new(job)
    }
}

impl Enqueue {
    /// A job with typed arguments.
    pub fn new<J: Job>(job: J) -> Self {
        Self { former_kinds: J::FORMER_KINDS, ..Self::of(JobDef::new(J::KIND, job)) }
    }

    /// A job of a kind that this program may have no type for. Pass `()` for no arguments.
    /// Options that it is not given are those of [its kind](Job::options).
    pub fn of_kind(kind: &str, args: impl Serialize) -> Self {
        Self::of(JobDef::of_kind(kind, kind, args))
    }

    fn of(mut job: JobDef) -> Self {
        job.spec.durable = false;
        Self {
            job,
            at: None,
            delay: Duration::ZERO,
            priority: 0,
            ties: TieTerms::default(),
            former_kinds: &[],
        }
    }

    /// Runs it no sooner than this long from now, by the store's clock.
    #[must_use]
    pub fn delay(mut self, delay: Duration) -> Self {
        (self.at, self.delay) = (None, delay);
        self
    }

    /// Runs it no sooner than this instant.
    #[must_use]
    pub fn at(mut self, instant: impl IntoInstant) -> Self {
        self.at =
            instant.into_instant().map_err(|error| self.job.faults.push(error.to_string())).ok();
        self
    }

    /// Higher goes first. The default is 0.
    #[must_use]
    pub fn priority(mut self, priority: i16) -> Self {
        self.priority = priority;
        self
    }

    /// The group whose pauses and limits cover it. By default that is named like its kind.
    #[must_use]
    pub fn group(mut self, group: &str) -> Self {
        self.job.key = group.into();
        self
    }

    /// Stores nothing if a job of the same kind with this de-duplication key is waiting, running,
    /// or ended [not long](Self::unique_for) ago. The caller then gets that job. A job that is cancelled
    /// frees its key as soon as its run, if it has one, has ended.
    #[must_use]
    pub fn unique_key(mut self, key: &str) -> Self {
        self.options_mut().unique_key = Some(key.into());
        self
    }

    /// How long its [de-duplication key](Self::unique_key) holds after it has ended: 24 hours by default.
    #[must_use]
    pub fn unique_for(mut self, window: Duration) -> Self {
        self.options_mut().unique_for = Some(window);
        self
    }

    /// What to do if a job with its [de-duplication key](Self::unique_key) waits.
    ///
    /// With anything but [`IfWaiting::Keep`], the latest arguments always get a run. A call during a
    /// run leaves one successor, which starts after that run has ended. A job that has a
    /// successor is not tried again.
    #[must_use]
    pub fn if_waiting(mut self, rule: IfWaiting) -> Self {
        self.options_mut().if_waiting = rule;
        self
    }

    /// How long after the first call [rescheduling](IfWaiting::Reschedule) may put the start at most.
    #[must_use]
    pub fn longest_wait(mut self, wait: Duration) -> Self {
        self.options_mut().longest_wait = Some(wait);
        self
    }

    /// Runs it with the latest arguments once the calls with this key have been `quiet` for so
    /// long, or `longest_wait` after the first of them. See [`if_waiting`](Self::if_waiting).
    #[must_use]
    pub fn debounce(self, key: &str, quiet: Duration, longest_wait: Duration) -> Self {
        self.unique_key(key)
            .delay(quiet)
            .if_waiting(IfWaiting::Reschedule)
            .longest_wait(longest_wait)
    }

    /// Starts it when the enqueued job with this key has succeeded. Call it once for each job to
    /// wait for; the handler can read their [results](crate::Context::results). It waits on while
    /// one of them is a dead letter, and is cancelled if one is cancelled or discarded.
    #[must_use]
    pub fn after(self, job: impl AsRef<str>) -> Self {
        self.follow(RecordId::enqueued(job.as_ref()), false)
    }

    /// Starts it when all of these enqueued jobs have succeeded, like [`after`](Self::after).
    #[must_use]
    pub fn after_all(self, jobs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        jobs.into_iter().fold(self, Self::after)
    }

    /// Starts it when this [`Batch`](crate::Batch) has succeeded. It waits on while the batch has
    /// dead letters, and is cancelled if the batch ends as cancelled.
    #[must_use]
    pub fn after_batch(self, batch: impl AsRef<str>) -> Self {
        self.follow(RecordId::batch(batch.as_ref()), false)
    }

    /// Starts it when this [`Batch`](crate::Batch) has ended, however it went.
    #[must_use]
    pub fn after_batch_end(self, batch: impl AsRef<str>) -> Self {
        self.follow(RecordId::batch(batch.as_ref()), true)
    }

    fn follow(mut self, id: RecordId, any_end: bool) -> Self {
        self.ties.predecessors.push(Predecessor { id, any_end });
        self
    }

    /// Adds it to a stored [`Batch`](crate::Batch) that has not ended. One that is open cannot end,
    /// and nor can one whose running member makes this call.
    #[must_use]
    pub fn in_batch(self, batch: impl AsRef<str>) -> Self {
        self.join(batch.as_ref().into())
    }

    pub(super) fn join(mut self, batch: Key) -> Self {
        self.ties.batch = Some(batch);
        self
    }

    pub(super) fn ties_fault(ties: &TieTerms) -> Option<String> {
        ties.ids().find_map(|id| {
            let what = if id.space == Space::BATCH { "batch's name" } else { "key to follow" };
            name_fault(&id.key).map(|fault| format!("the {what} {fault}"))
        })
    }

    /// Carries a trace to the job's runs, from a W3C `traceparent` header. One that is malformed is
    /// ignored, as that standard asks. With the `opentelemetry` feature the default is the span that
    /// enqueues the job.
    #[must_use]
    pub fn traceparent(mut self, traceparent: &str) -> Self {
        self.options_mut().traceparent = trace::parse(traceparent).map(trace::format);
        self
    }

    #[cfg(feature = "opentelemetry")]
    pub(crate) fn in_current_trace(mut jobs: Vec<Self>) -> Vec<Self> {
        if let Some(current) = trace::current() {
            for job in &mut jobs {
                job.options_mut().traceparent.get_or_insert_with(|| current.clone());
            }
        }
        jobs
    }

    job_option_setters!();

    pub(crate) fn options_mut(&mut self) -> &mut JobOptions {
        self.job.options_mut()
    }

    fn inherits_mut(&mut self) -> Option<&mut Inherits> {
        self.job.inherits_mut()
    }

    /// Whether storing it is quick and waits for no lock, so that it holds up no other call.
    #[doc(hidden)]
    pub fn can_share_commit(&self) -> bool {
        let spec = &self.job.spec;
        let is_small = spec.args.as_ref().is_none_or(|args| args.text().len() <= 16 << 10);
        is_small && self.ties.is_empty() && spec.options.unique_key.is_none()
    }

    pub(crate) fn check(&self, lease: Duration, problems: &mut Vec<Problem>) {
        let JobDef { key: group, spec, .. } = &self.job;
        let named = (*group != spec.kind).then(|| word_fault(group)).flatten();
        let faults = [
            word_fault(&spec.kind).map(|fault| format!("the kind {fault}")),
            self.job.undeclared_fault(),
            named.map(|fault| format!("the group {fault}")),
            Self::ties_fault(&self.ties),
            spec.options
                .must_succeed_within
                .map(|_| "must_succeed_within is for stored jobs".into()),
            spec.options.local.then(|| "an enqueued job cannot be local".into()),
        ];
        let faults = faults.into_iter().flatten().chain(self.job.faults.iter().cloned());
        let faults = faults.chain(spec.options.faults(lease));
        problems.extend(faults.map(|fault| Problem::new(Noun::Job, &spec.kind, fault)));
    }
}
