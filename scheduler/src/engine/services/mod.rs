//! Supervised tasks that last as long as their node, and the work that it starts with.

mod context;
mod gate;
mod keeper;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub use context::ServiceContext;
pub(super) use supervisor::supervise;

use super::builder::Builder;
use super::handler::{JobFuture, JobResult};
use crate::error::{Noun, Problem};
use crate::model::Backoff;
use crate::model::key::name_fault;
use context::Term;

/// Where a service runs, and what follows when it fails. See [`Builder::service`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Service {
    singleton: bool,
    /// `None` if a failure stops the scheduler.
    restart: Option<Backoff>,
    holds_readiness: bool,
    /// It is start-up work, which is meant to end.
    once: bool,
}

impl Service {
    /// One on each node that has it. After a failure it starts again: in a second at first, and in
    /// up to a minute if it goes on failing.
    pub fn every_node() -> Self {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
        Self { singleton: false, restart: Some(backoff), holds_readiness: false, once: false }
    }

    /// One in the whole namespace, on any node that has it and is not on standby.
    ///
    /// It moves at once when it fails or its node stops, and within a lease when that node dies.
    /// A node that cannot check in cancels it and then drops it before a peer may start it, so
    /// the service's future should own all of its work and spawn none.
    pub fn singleton() -> Self {
        Self { singleton: true, ..Self::every_node() }
    }

    /// The wait before a restart, which doubles with each failure in a row up to `longest`.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { restart: Some(Backoff { first, longest }), ..self }
    }

    /// Has a failure stop the scheduler, whose [`stopped`](crate::Scheduler::stopped) returns it.
    pub fn fatal(self) -> Self {
        Self { restart: None, ..self }
    }

    /// Holds back later services, the node's jobs and its readiness until the service has called
    /// [`ServiceContext::ready`], or turns out to run on another node.
    pub fn holds_readiness(self) -> Self {
        Self { holds_readiness: true, ..self }
    }
}

pub(super) struct Definition {
    pub name: Arc<str>,
    terms: Service,
    call: Box<dyn Fn(Arc<Term>) -> BoxFuture<'static, JobResult> + Send + Sync>,
}

/// The first of these that the node's readiness waits for.
pub(super) fn awaited(services: &[Definition]) -> Option<Arc<str>> {
    let first = services.iter().find(|service| service.terms.holds_readiness);
    first.map(|service| service.name.clone())
}

impl<S: Send + Sync + 'static> Builder<S> {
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
