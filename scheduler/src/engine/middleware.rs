//! What stands around handlers: middleware, vetoes, and a thread for blocking ones.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use tokio::sync::Mutex;

use super::builder::Builder;
use super::context::Context;
use super::handler::{Call, Ending, Handler, JobError, JobFuture, JobResult};
use super::listeners::PATIENCE;
use super::run::{Active, panicked};
use crate::define::Job;
use crate::model::Json;
use crate::rules::retry::RunResult;

pub(super) type Middleware =
    Arc<dyn Fn(Arc<Active>, Next) -> BoxFuture<'static, JobResult> + Send + Sync>;

/// The rest of a run: any further middleware, and then the handler.
pub struct Next {
    handler: Handler,
    active: Arc<Active>,
    inner: Arc<Mutex<Inner>>,
}

/// Kept outside the middleware's future, which may be dropped while the handler must go on.
#[derive(Default)]
struct Inner {
    call: Option<Call>,
    result: Option<Json>,
}

impl std::fmt::Debug for Next {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}

impl Next {
    /// Runs it. A panic comes back as an error. If this future is dropped, a blocking handler
    /// still holds its job until it returns.
    pub async fn run(self) -> JobResult {
        let Self { handler, active, inner } = self;
        let mut inner = inner.lock().await;
        let call = caught(async move { (handler.call)(active).await });
        let returned = inner.call.insert(Box::pin(call)).await;
        inner.call = None;
        returned.map(|result| inner.result = result)
    }
}

pub(super) async fn caught<T>(call: impl Future<Output = JobResult<T>>) -> JobResult<T> {
    AssertUnwindSafe(call).catch_unwind().await.unwrap_or_else(|panic| Err(panicked(&*panic)))
}

impl Handler {
    pub fn within(self, middleware: &Middleware) -> Self {
        let (ending, middleware) = (self.ending, middleware.clone());
        let call = move |active: Arc<Active>| -> Call {
            let (middleware, inner) = (middleware.clone(), Arc::<Mutex<Inner>>::default());
            let next = Next { handler: self.clone(), active: active.clone(), inner: inner.clone() };
            Box::pin(async move {
                let returned = tokio::select! {
                    biased;
                    returned = caught(async { middleware(active.clone(), next).await }) => {
                        Some(returned)
                    }
                    // Nothing else would drop a middleware that hangs around such a handler.
                    () = active.until(|state| state.killed.then_some(())),
                        if ending == Ending::Itself => None,
                };
                let mut inner = inner.lock().await;
                let unfinished = inner.call.take().filter(|_| ending == Ending::Itself);
                let rest = match unfinished {
                    Some(call) => call.await,
                    None => Err(JobError::msg("it was cut off")),
                };
                returned.map_or(rest, |returned| returned.map(|()| inner.result.take()))
            })
        };
        Self { call: Arc::new(call), ending }
    }
}

impl<S: Send + Sync + 'static> Builder<S> {
    /// Puts middleware around every handler, the first given outermost. What it returns is the
    /// run's outcome. It is part of the run: the job's timeout covers it, and a panic fails that run.
    ///
    /// ```
    /// # use campanile::Builder;
    /// # fn example(builder: Builder<()>) -> Builder<()> {
    /// builder.wrap(|cx, next| async move {
    ///     let result = next.run().await;
    ///     println!("{}: {result:?}", cx.job());
    ///     result
    /// })
    /// # }
    /// ```
    pub fn wrap<F: JobFuture<()> + Send + 'static>(
        mut self,
        middleware: impl Fn(Context<S>, Next) -> F + Send + Sync + 'static,
    ) -> Self {
        let state = self.state.clone();
        self.middleware.push(Arc::new(move |active, next| {
            Box::pin(middleware(Context::new(active, state.clone()), next))
        }));
        self
    }

    /// Asks before every run whether there is a reason not to make it. With one, the run is
    /// recorded as [vetoed](crate::Outcome::Vetoed) and is not retried. If the veto panics or
    /// takes over 10 s, the handler is not called and the run fails.
    ///
    /// ```
    /// # use std::sync::atomic::{AtomicBool, Ordering};
    /// # struct App { frozen: AtomicBool }
    /// # fn example(builder: campanile::Builder<App>) -> campanile::Builder<App> {
    /// builder.veto(|cx| async move {
    ///     cx.state().frozen.load(Ordering::Relaxed).then(|| "the books are frozen".into())
    /// })
    /// # }
    /// ```
    pub fn veto<F>(self, veto: impl Fn(Context<S>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.wrap(move |cx, next| {
            let verdict = tokio::time::timeout(PATIENCE, veto(cx));
            async move {
                match verdict.await {
                    Ok(None) => next.run().await,
                    Ok(Some(reason)) => Err(JobError(RunResult::Vetoed(reason))),
                    Err(_) => Err(JobError::msg("a veto gave no answer within 10s")),
                }
            }
        })
    }

    /// Runs the jobs of one kind on tokio's threads for blocking work: a plain
    /// `fn(job: J, cx: Context<S>) -> JobResult`.
    ///
    /// A thread cannot be stopped from outside, so the run holds its job and its slot until the
    /// function returns. A long one should look at [`Context::is_cancelled`] as it goes.
    pub fn handle_blocking<J, T>(
        self,
        handler: impl Fn(J, Context<S>) -> JobResult<T> + Send + Sync + 'static,
    ) -> Self
    where
        J: Job,
        T: Serialize + Send + 'static,
    {
        let handler = Arc::new(handler);
        self.handle_job(Ending::Itself, move |job: J, cx| {
            let (handler, span) = (handler.clone(), tracing::Span::current());
            let thread = tokio::task::spawn_blocking(move || span.in_scope(|| handler(job, cx)));
            thread.map(|ended| match ended.map_err(tokio::task::JoinError::try_into_panic) {
                Ok(returned) => returned,
                Err(Ok(panic)) => Err(panicked(&*panic)),
                Err(Err(error)) => Err(error.into()),
            })
        })
    }
}
