use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::job::{Job, JobDef};
use super::options::job_option_setters;
use crate::error::{Noun, Problem};
use crate::model::key::{name_fault, word_fault};
use crate::model::{Inherits, JobOptions, Key};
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
    pub(crate) after: Option<Key>,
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
        Self { job, at: None, delay: Duration::ZERO, priority: 0, after: None, former_kinds: &[] }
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
    /// or ended less than 24 hours ago. The caller then gets that job. A job that is cancelled
    /// frees its key as soon as its run, if it has one, has ended.
    #[must_use]
    pub fn unique_key(mut self, key: &str) -> Self {
        self.options_mut().unique_key = Some(key.into());
        self
    }

    /// Starts it when the enqueued job with this key has succeeded. If that one is cancelled or
    /// its dead letter discarded, so is this.
    #[must_use]
    pub fn after(mut self, job: impl AsRef<str>) -> Self {
        self.after = Some(job.as_ref().into());
        self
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

    pub(crate) fn check(&self, lease: Duration, problems: &mut Vec<Problem>) {
        let JobDef { key: group, spec, .. } = &self.job;
        let named = (*group != spec.kind).then(|| word_fault(group)).flatten();
        let faults = [
            word_fault(&spec.kind).map(|fault| format!("the kind {fault}")),
            self.job.undeclared_fault(),
            named.map(|fault| format!("the group {fault}")),
            self.after.as_deref().and_then(name_fault).map(|f| format!("the key to follow {f}")),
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
