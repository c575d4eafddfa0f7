//! Handlers, and what they return.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::context::Context;
use super::run::Active;
use crate::model::Json;
use crate::rules::retry::RunResult;

/// What a handler returns. A value other than `()` is stored as the run's result.
pub type JobResult<T = ()> = Result<T, JobError>;

/// The future of a handler, a middleware or a service. Any `async` block or function that gives a
/// [`JobResult`] is one; this exists for the sake of the compiler's messages.
#[diagnostic::on_unimplemented(
    message = "this must be an `async fn` that returns `JobResult`",
    label = "it returns `{Self}`",
    note = "a handler looks like `async fn send(job: Email, cx: Context<App>) -> JobResult {{ …; Ok(()) }}`, or like `|job: Email, cx| async move {{ …; Ok(()) }}`",
    note = "a handler that is not async goes to `handle_blocking`"
)]
pub trait JobFuture<T>: Future<Output = JobResult<T>> {}

#[diagnostic::do_not_recommend]
impl<T, F: Future<Output = JobResult<T>>> JobFuture<T> for F {}

/// Why a run did not succeed. `?` makes one of any error.
///
/// ```
/// # use std::time::Duration;
/// # use campanile::{JobError, JobResult};
/// fn judge(status: &str) -> JobResult {
///     match status.parse::<u16>()? {
///         200 => Ok(()),
///         404 => Err(JobError::give_up("the account is gone")),
///         429 => Err(JobError::snooze(Duration::from_hours(1))),
///         other => Err(JobError::msg(format!("the server said {other}"))),
///     }
/// }
/// assert_eq!(judge("404").unwrap_err().to_string(), "the account is gone");
/// ```
#[derive(Clone, Debug)]
pub struct JobError(pub(super) RunResult);

impl JobError {
    /// A failure, which is retried if the job has retries left.
    pub fn msg(message: impl fmt::Display) -> Self {
        Self(RunResult::Failed(message.to_string()))
    }

    /// A failure that no retry can mend.
    pub fn give_up(message: impl fmt::Display) -> Self {
        Self(RunResult::GaveUp(message.to_string()))
    }

    /// No failure: the same attempt is made again after this long.
    pub fn snooze(wait: Duration) -> Self {
        Self(RunResult::Snoozed(wait))
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for JobError {
    fn from(error: E) -> Self {
        let error: Box<dyn Error> = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
            let cause = cause.to_string();
            if !message.ends_with(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self(RunResult::Failed(message))
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            RunResult::Snoozed(wait) => {
                write!(f, "snoozed for {}", crate::schedule::format_duration(*wait))
            }
            end => f.write_str(&end.message().unwrap_or_default()),
        }
    }
}

/// How a handler ends when it is told to and does not return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// Its future is dropped, 10 s after a cancel.
    Dropped,
    /// It is never dropped, because that would not end its work: it watches
    /// [`Context::killed`] itself, and holds its job until it returns.
    Itself,
}

pub(super) type Handlers = foldhash::HashMap<Arc<str>, Handler>;
pub(super) type Call = BoxFuture<'static, JobResult<Option<Json>>>;

#[derive(Clone)]
pub(super) struct Handler {
    pub call: Arc<dyn Fn(Arc<Active>) -> Call + Send + Sync>,
    pub ending: Ending,
}

impl Handler {
    pub fn new<S, A, T, F>(
        state: Arc<S>,
        ending: Ending,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Send + Sync + 'static,
        A: DeserializeOwned,
        T: Serialize,
        F: Future<Output = JobResult<T>> + Send + 'static,
    {
        let call = move |active: Arc<Active>| -> Call {
            let args = Json::decode::<A>(active.args().as_ref());
            let run = args.map(|args| handler(args, Context::new(active, state.clone())));
            Box::pin(async move {
                let run = run.map_err(|why| {
                    JobError::give_up(format!("the arguments do not decode: {why}"))
                })?;
                let result = Json::encode(&run.await?);
                result.map_err(|fault| JobError::give_up(format!("the handler's results {fault}")))
            })
        };
        Self { call: Arc::new(call), ending }
    }
}
