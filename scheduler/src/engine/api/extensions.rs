//! What a builder takes beside handlers and declarations: middleware, listeners and services.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde::Serialize;

use super::builder::Builder;
use crate::define::Job;
use crate::engine::observing::events::Event;
use crate::engine::observing::listeners::PATIENCE;
use crate::engine::running::context::Context;
use crate::engine::running::handler::Ending;
use crate::engine::running::middleware::Next;
use crate::engine::running::result::{JobError, JobFuture, JobResult, panicked};
use crate::engine::services::context::ServiceContext;
use crate::engine::services::service::{Definition, Service};
use crate::error::{Noun, Problem};
use crate::model::key::name_fault;
use crate::rules::retry::RunResult;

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

    /// Tells a listener of this node's [events](Event), one at a time and in order.
    ///
    /// Nothing waits for a listener. One that panics, or takes over 10 s, goes on with the next
    /// event; one that is 10,000 events behind loses the newest, and gets [`Event::Lagged`]. For
    /// an alarm that must not be lost, use [`on_failure`](crate::JobOptions::on_failure).
    ///
    /// ```
    /// # use campanile::{Builder, Event};
    /// # fn example(builder: Builder<()>) -> Builder<()> {
    /// builder.listen(|event| async move {
    ///     if let Event::TriggerMisfired { trigger, missed, .. } = event {
    ///         eprintln!("{trigger} missed its fires from {} on", missed.first);
    ///     }
    /// })
    /// # }
    /// ```
    pub fn listen<F>(mut self, listener: impl FnMut(Event) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.listening.push(self.listeners.add(listener));
        self
    }

    /// Supervises a long-running task, such as a consumer or a relay. It takes no slot.
    ///
    /// Services start in the order given. They stop in reverse, after the node's runs, and each
    /// has 10 s of the [grace period](Self::grace) to return once it is
    /// [cancelled](ServiceContext::cancelled). An error, a panic or any earlier return is a failure.
    ///
    /// ```
    /// # use campanile::{Builder, JobResult, Service};
    /// # struct App;
    /// # impl App { async fn relay_a_batch(&self) -> JobResult { Ok(()) } }
    /// # fn example(builder: Builder<App>) -> Builder<App> {
    /// builder.service("relay", Service::singleton(), |cx| async move {
    ///     while !cx.is_cancelled() {
    ///         cx.state().relay_a_batch().await?;
    ///     }
    ///     Ok(())
    /// })
    /// # }
    /// ```
    pub fn service<F: JobFuture<()> + Send + 'static>(
        mut self,
        name: &str,
        terms: Service,
        task: impl Fn(ServiceContext<S>) -> F + Send + Sync + 'static,
    ) -> Self {
        let backoff = terms.restart.unwrap_or_default();
        let faults = [
            name_fault(name).map(|fault| format!("the name {fault}")),
            self.services.iter().any(|other| *other.name == *name).then(|| "it comes twice".into()),
            (backoff.first < Duration::from_millis(1) || backoff.longest < backoff.first).then(
                || "backoff must start at 1ms or more, and its longest wait be no shorter".into(),
            ),
        ];
        let faults = faults.into_iter().flatten();
        self.problems.extend(faults.map(|fault| Problem::new(Noun::Service, name, fault)));
        let state = self.state.clone();
        self.services.push(Definition {
            name: name.into(),
            terms,
            call: Box::new(move |term| Box::pin(task(ServiceContext::new(term, state.clone())))),
        });
        self
    }

    /// Work to do once, in its turn among the services, such as filling a cache. Until it is done
    /// the node is not [ready](crate::Health::ready) and runs no job. If it fails, the scheduler
    /// stops with its error.
    pub fn start_up<F: JobFuture<()> + Send + 'static>(
        self,
        name: &str,
        work: impl Fn(ServiceContext<S>) -> F + Send + Sync + 'static,
    ) -> Self {
        let terms = Service { once: true, ..Service::every_node().fatal().holds_readiness() };
        self.service(name, terms, work)
    }
}
