//! What handlers, middleware and services return.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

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
pub struct JobError(pub(crate) RunResult);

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

    /// Whether it is a [snooze](Self::snooze), and so no failure.
    pub fn is_snooze(&self) -> bool {
        matches!(self.0, RunResult::Snoozed(_))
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

/// Turns a panic into a failure.
pub(crate) async fn caught<T>(call: impl Future<Output = JobResult<T>>) -> JobResult<T> {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|panic| Err(panicked(&*panic)))
}

pub(crate) fn panicked(panic: &(dyn Any + Send)) -> JobError {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    JobError::msg(format_args!("panicked: {}", text.unwrap_or("with no message")))
}
