use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::options::job_option_setters;
use crate::error::{Noun, Problem};
use crate::model::key::{key_fault, word_fault};
use crate::model::{Inherits, JobOptions, JobSpec, Json, Key};

/// Kinds that start with this are for [local](JobDef::local) jobs alone.
pub(crate) const RESERVED_KINDS: &str = "campanile.";

/// The arguments of one kind of job, which are stored as JSON.
///
/// ```
/// # use serde::{Deserialize, Serialize};
/// #[derive(Serialize, Deserialize)]
/// struct Report {
///     team: String,
/// }
///
/// impl campanile::Job for Report {
///     const KIND: &str = "report";
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    note = "a handler takes the job first and its context second, both by value: `async fn send(job: Email, cx: Context<App>) -> JobResult`",
    note = "to make a type a job, derive `Serialize` and `Deserialize`, and write `impl campanile::Job for Email {{ const KIND: &str = \"email\"; }}`"
)]
pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    /// The name that ties stored jobs to their handler. The type may be renamed or moved freely.
    /// Names that start with `campanile.` are reserved.
    const KIND: &'static str;

    /// Kinds that this one used to be stored as, which its handler takes too.
    const FORMER_KINDS: &'static [&'static str] = &[];

    /// The options that jobs of this kind start with, also those that come from the command line,
    /// the HTTP API or [`Enqueue::of_kind`](crate::Enqueue::of_kind).
    fn options() -> JobOptions {
        JobOptions::default()
    }
}

/// A job that says what its handler returns, so that the result can be awaited by the job's type.
///
/// ```
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Quote { cents: u64 }
/// # impl campanile::Job for Quote { const KIND: &str = "quote"; }
/// impl campanile::JobOutput for Quote {
///     type Output = u64;
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what its handler returns",
    note = "write `impl campanile::JobOutput for {Self} {{ type Output = …; }}`, or name the result's type in `Client::wait`"
)]
pub trait JobOutput: Job {
    /// What [`Client::wait_for`](crate::Client::wait_for) gives for a job that succeeded.
    type Output: Serialize + DeserializeOwned;
}

/// A job to store under a key, for triggers to start or to be run by hand.
#[derive(Clone, Debug)]
pub struct JobDef {
    pub(crate) key: Key,
    pub(crate) spec: JobSpec,
    pub(crate) replace: bool,
    pub(super) digest: Option<u64>,
    pub(super) faults: Vec<String>,
}

impl From<JobDef> for JobOptions {
    fn from(job: JobDef) -> Self {
        Arc::unwrap_or_clone(job.spec.options)
    }
}

impl JobDef {
    /// What the kinds of a daemon's own jobs start with. Only a node can declare a job of one.
    pub const RESERVED_KINDS: &str = RESERVED_KINDS;

    /// A job with typed arguments. Its key is `group/name`, or just `name`.
    pub fn new<J: Job>(key: impl AsRef<str>, job: J) -> Self {
        Self::of_kind(key, J::KIND, job).options(J::options())
    }

    /// A job of a kind that this program may have no type for. Pass `()` for no arguments.
    /// Options that it is not given are those of [its kind](Job::options).
    pub fn of_kind(key: impl AsRef<str>, kind: &str, args: impl Serialize) -> Self {
        let (args, faults) = match Json::encode(&args) {
            Ok(args) => (args, Vec::new()),
            Err(fault) => (None, vec![format!("the arguments {fault}")]),
        };
        let options = JobOptions::shared();
        let (kind, inherits) = (kind.into(), Some(Inherits::default()));
        let spec = JobSpec {
            kind,
            args,
            options,
            declared: false,
            durable: true,
            inherits,
            pipeline: None,
        };
        Self { key: key.as_ref().into(), spec, replace: false, digest: None, faults }
    }

    job_option_setters!();

    /// Sets all options at once, in place of those of its kind. It keeps its place in a pipeline.
    #[must_use]
    pub fn options(mut self, mut options: JobOptions) -> Self {
        // Its place in a pipeline is not to be lost because of the order of two calls.
        let old = &self.spec.options;
        options.after.extend(old.after.iter().cloned());
        options.always |= old.always;
        options.wait_for = options.wait_for.or(old.wait_for);
        self.spec.inherits = None;
        if *self.spec.options != options {
            self.spec.options = Arc::new(options);
        }
        self
    }

    /// After [`options`](Self::options), takes those that are at their defaults from
    /// [its kind](Job::options) again.
    #[must_use]
    pub fn inherit_options(mut self) -> Self {
        self.spec.inherits.get_or_insert_default();
        self
    }

    /// Says what the job is for.
    #[must_use]
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.options_mut().description = Some(text.into());
        self
    }

    /// Makes the job a step of a pipeline, which runs when that job has succeeded, and for the same
    /// instant. Call it once for each job to follow, and [declare](crate::Builder::declare_all) them
    /// all on one node.
    ///
    /// ```
    /// # use campanile::{Declarations, JobDef, Trigger};
    /// # use campanile_doctest::Report;
    /// let report = |team: &str| Report { team: team.into() };
    /// let mut all = Declarations::new();
    /// all.trigger(Trigger::cron("sales", "0 2 * * *", report("sales")));
    /// all.job(JobDef::new("board", report("board")).after("sales"));
    /// assert!(all.problems().is_empty());
    /// ```
    #[must_use]
    pub fn after(mut self, job: impl AsRef<str>) -> Self {
        self.options_mut().after.push(job.as_ref().into());
        self
    }

    /// Runs the step however those before it ended, as a clean-up must.
    #[must_use]
    pub fn always(mut self, always: bool) -> Self {
        self.options_mut().always = always;
        self
    }

    /// How long the step waits for those before it, and then for its own start, before it is
    /// recorded as skipped. On a root it holds for the steps that do not say. The default is a week.
    #[must_use]
    pub fn wait_for(mut self, wait: Duration) -> Self {
        self.options_mut().wait_for = Some(wait);
        self
    }

    /// Runs the job only on nodes that declare it, for work that is defined outside the store.
    #[must_use]
    pub fn local(mut self) -> Self {
        self.options_mut().local = true;
        self
    }

    /// Gives a digest of work that is defined outside the store, such as a command. Nodes that
    /// declare the job with different digests are reported. Whoever reads the store can test guesses
    /// against it, so keep it short if the work holds a secret.
    #[must_use]
    pub fn digest(mut self, digest: u64) -> Self {
        self.digest = Some(digest);
        self
    }

    /// When added at run time, replaces a job with the same key instead of failing.
    #[must_use]
    pub fn replace(mut self) -> Self {
        self.replace = true;
        self
    }

    /// Its key.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn options_mut(&mut self) -> &mut JobOptions {
        Arc::make_mut(&mut self.spec.options)
    }

    pub(super) fn inherits_mut(&mut self) -> Option<&mut Inherits> {
        self.spec.inherits.as_mut()
    }

    /// Why only a node may define it. A pipeline is defined as a whole, and the work of a reserved
    /// kind outside the store.
    pub(super) fn undeclared_fault(&self) -> Option<String> {
        let JobSpec { kind, declared, options, .. } = &self.spec;
        if !declared && (!options.after.is_empty() || options.always || options.wait_for.is_some())
        {
            return Some(
                "after, always and wait_for are options of jobs that a node declares".into(),
            );
        }
        (kind.starts_with(RESERVED_KINDS) && !(*declared && options.local)).then(|| {
            format!(
                "the kind {kind:?} is reserved for jobs that a node declares and defines itself"
            )
        })
    }

    pub(crate) fn check(&self, lease: Duration, problems: &mut Vec<Problem>) {
        let key = key_fault(&self.key).map(|fault| format!("the key {fault}"));
        let kind = word_fault(&self.spec.kind).map(|fault| format!("the kind {fault}"));
        let faults = key.into_iter().chain(kind).chain(self.faults.iter().cloned());
        let faults = faults.chain(self.spec.options.faults(lease));
        problems.extend(faults.map(|fault| Problem::new(Noun::Job, &self.key, fault)));
    }
}
