//! Setting up a node. `start` makes one of what is gathered here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::scheduler::Scheduler;
use crate::define::{Declarations, Job, JobDef, Trigger};
use crate::engine::observing::listeners::{Listeners, Listening};
use crate::engine::running::context::Context;
use crate::engine::running::handler::{DECLARED_KINDS, Ending, Handler, Handlers};
use crate::engine::running::middleware::Middleware;
use crate::engine::running::result::JobFuture;
use crate::engine::services::service::Definition;
use crate::error::{Noun, Problem};
use crate::model::key::word_fault;
use crate::model::{JobOptions, KindOptions, Limit, LimitScope, Retention};
use crate::schedule::{Calendar, Zone};
use crate::store::JobStore;

/// Sets up a [`Scheduler`]. Mistakes are kept until [`start`](Self::start), and
/// reported together.
#[must_use = "nothing runs until `start` is awaited"]
pub struct Builder<S> {
    pub(crate) store: Arc<dyn JobStore>,
    pub(crate) state: Arc<S>,
    pub(crate) namespace: String,
    pub(crate) name: Option<String>,
    pub(crate) service_name: Option<Arc<str>>,
    pub(crate) source: Option<PathBuf>,
    pub(crate) tags: Vec<Arc<str>>,
    pub(crate) standby: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) config: Config,
    pub(crate) handlers: Handlers,
    pub(crate) kind_options: BTreeMap<Arc<str>, KindOptions>,
    pub(crate) middleware: Vec<Middleware>,
    pub(crate) listeners: Listeners,
    pub(crate) listening: Vec<Listening>,
    pub(crate) services: Vec<Definition>,
    pub(crate) declarations: Declarations,
    pub(crate) problems: Vec<Problem>,
}

pub(crate) struct Config {
    pub slots: usize,
    pub check_in: Duration,
    pub grace: Option<Duration>,
    pub unready_for: Duration,
    pub polls_inbox: bool,
    /// A test kit moves the clock, and says when to work.
    pub stepped: bool,
}

impl Scheduler {
    /// Begins to set up a node on a store. Every handler gets `state`.
    pub fn builder<S: Send + Sync + 'static>(store: impl JobStore, state: S) -> Builder<S> {
        Builder::new(Arc::new(store), state)
    }

    /// Begins to set up a node whose handlers need no state, and take a plain [`Context`].
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |_| {
    /// let scheduler = Scheduler::stateless(RamStore::new())
    ///     .handle(async |Double(number), _: Context| Ok(2 * number))
    ///     .start()
    ///     .await?;
    /// assert_eq!(scheduler.client().enqueue_and_wait(Double(21)).await?, JobEnd::Succeeded(42));
    /// # Ok(()) });
    /// ```
    pub fn stateless(store: impl JobStore) -> Builder<()> {
        Self::builder(store, ())
    }
}

impl<S: Send + Sync + 'static> Builder<S> {
    fn new(store: Arc<dyn JobStore>, state: S) -> Self {
        Self {
            store,
            state: Arc::new(state),
            namespace: crate::DEFAULT_NAMESPACE.into(),
            name: None,
            service_name: None,
            source: std::env::current_exe().ok(),
            tags: Vec::new(),
            standby: false,
            seed: None,
            config: Config {
                slots: 100,
                check_in: crate::DEFAULT_CHECK_IN,
                grace: Some(Duration::from_secs(25)),
                unready_for: Duration::ZERO,
                polls_inbox: false,
                stepped: false,
            },
            handlers: Handlers::default(),
            kind_options: BTreeMap::new(),
            middleware: Vec::new(),
            listeners: Listeners::default(),
            listening: Vec::new(),
            services: Vec::new(),
            declarations: Declarations::new(),
            problems: Vec::new(),
        }
    }

    /// Runs the jobs of one kind: an `async fn(job: J, cx: Context<S>) -> JobResult`, or a closure.
    ///
    /// ```
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// async fn send(email: Email, cx: Context<App>) -> JobResult {
    ///     println!("attempt {} at writing to {}", cx.attempt(), email.to);
    ///     Ok(())
    /// }
    /// # fn example(builder: Builder<App>) -> Builder<App> {
    /// builder.handle(send)
    /// # }
    /// ```
    ///
    /// # If it does not compile
    ///
    /// It must be async; any other goes to [`handle_blocking`](Self::handle_blocking).
    ///
    /// ```compile_fail,E0277
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// fn send(email: Email, cx: Context<App>) -> JobResult { Ok(()) }
    /// # fn example(builder: Builder<App>) -> Builder<App> { builder.handle(send) }
    /// ```
    ///
    /// It must return a [`JobResult`](crate::JobResult), into which `?` turns any error.
    ///
    /// ```compile_fail,E0277
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// async fn send(email: Email, cx: Context<App>) -> std::io::Result<()> { Ok(()) }
    /// # fn example(builder: Builder<App>) -> Builder<App> { builder.handle(send) }
    /// ```
    ///
    /// It must take the job and then the context, even if it needs only one of them.
    ///
    /// ```compile_fail,E0593
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// async fn send(email: Email) -> JobResult { Ok(()) }
    /// # fn example(builder: Builder<App>) -> Builder<App> { builder.handle(send) }
    /// ```
    ///
    /// The job's type must implement [`Job`].
    ///
    /// ```compile_fail,E0277
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// async fn send(address: String, cx: Context<App>) -> JobResult { Ok(()) }
    /// # fn example(builder: Builder<App>) -> Builder<App> { builder.handle(send) }
    /// ```
    ///
    /// The context must name the type of the state that the builder was given, here `App`.
    ///
    /// ```compile_fail,E0631
    /// # use campanile::{Builder, Context, Job, JobResult};
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Email { to: String }
    /// # impl Job for Email { const KIND: &str = "email"; }
    /// # struct App;
    /// async fn send(email: Email, cx: Context) -> JobResult { Ok(()) }
    /// # fn example(builder: Builder<App>) -> Builder<App> { builder.handle(send) }
    /// ```
    pub fn handle<J: Job, T: Serialize, F: JobFuture<T> + Send + 'static>(
        self,
        handler: impl Fn(J, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self {
        self.handle_job(Ending::Dropped, handler)
    }

    pub(crate) fn handle_job<J: Job, T: Serialize, F: JobFuture<T> + Send + 'static>(
        mut self,
        ending: Ending,
        handler: impl Fn(J, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler = Handler::new(self.state.clone(), ending, handler);
        let options = Some(J::options()).filter(|options| *options != JobOptions::default());
        let options = options.map(|options| KindOptions::Known(options.into()));
        for &kind in [J::KIND].iter().chain(J::FORMER_KINDS) {
            self.register(kind, handler.clone());
            self.kind_options.extend(options.clone().map(|options| (kind.into(), options)));
        }
        self
    }

    /// Runs the jobs of a kind that is only known at run time, or that must end in its own way.
    pub fn handle_kind<A, T, F>(
        mut self,
        kind: &str,
        ending: Ending,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize,
        F: JobFuture<T> + Send + 'static,
    {
        self.register(kind, Handler::new(self.state.clone(), ending, handler));
        self
    }

    /// Runs the jobs of every kind that the node [declares](Declarations::kind), which a
    /// [reload](Scheduler::redeclare) can change. [`Context::kind`] tells them apart.
    pub fn handle_declared_kinds<A, T, F>(
        mut self,
        ending: Ending,
        handler: impl Fn(A, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        T: Serialize,
        F: JobFuture<T> + Send + 'static,
    {
        let handler = Handler::new(self.state.clone(), ending, handler);
        self.handlers.insert(DECLARED_KINDS.into(), handler);
        self
    }

    pub(crate) fn register(&mut self, kind: &str, handler: Handler) {
        let twice =
            self.handlers.insert(kind.into(), handler).map(|_| "it has two handlers".into());
        let faults = word_fault(kind).into_iter().chain(twice);
        self.problems.extend(faults.map(|fault| Problem::new(Noun::Kind, kind, fault)));
    }

    /// Declares a trigger, with the job that it brings. Declaring it again at the next start
    /// changes nothing, and it fires only on nodes that declare it.
    pub fn declare(mut self, trigger: Trigger) -> Self {
        self.declarations.trigger(trigger);
        self
    }

    /// Declares a job that has several triggers, or none.
    pub fn declare_job(mut self, job: JobDef) -> Self {
        self.declarations.job(job);
        self
    }

    /// Declares a calendar that triggers can name.
    pub fn declare_calendar(mut self, name: &str, calendar: Calendar) -> Self {
        self.declarations.calendar(name, calendar);
        self
    }

    /// Declares the limit of a group, given its name, or of any other [scope](LimitScope).
    pub fn limit(mut self, scope: impl Into<LimitScope>, limit: Limit) -> Self {
        self.declarations.limit(scope, limit);
        self
    }

    /// Declares many things at once.
    pub fn declare_all(mut self, declarations: Declarations) -> Self {
        self.declarations.merge(declarations);
        self
    }

    /// The namespace to work in, instead of `default`. Services that share a store take one each.
    pub fn namespace(mut self, name: &str) -> Self {
        self.namespace = name.into();
        self
    }

    /// The node's name, for people. It is the host's by default, and need not be unique.
    pub fn name(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The service that the node belongs to. When a node starts without a trigger that an earlier
    /// node of its service was the last to declare, that trigger is retired. Nodes that name no
    /// service are matched by their [source](Self::source), name and keys.
    pub fn service_name(mut self, name: &str) -> Self {
        self.service_name = Some(name.into());
        self
    }

    /// The file that the node's declarations come from, if not the running program.
    pub fn source(mut self, path: impl Into<PathBuf>) -> Self {
        self.source = Some(path.into());
        self
    }

    /// Tags that jobs may require of a node.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.tags.extend(tags.into_iter().map(|tag| tag.as_ref().into()));
        self
    }

    /// How many jobs the node runs at once; 100 by default.
    pub fn slots(mut self, slots: usize) -> Self {
        self.config.slots = slots;
        self
    }

    /// How often the node checks in: from 100 ms to 30 s, and 7.5 s by default. Its lease is twice that.
    pub fn check_in_interval(mut self, interval: Duration) -> Self {
        self.config.check_in = interval;
        self
    }

    /// How long a [stop](crate::Scheduler::stop) lets runs go on before it cancels them: 25 s by
    /// default, or as long as they take for `None`.
    pub fn grace(mut self, grace: impl Into<Option<Duration>>) -> Self {
        self.config.grace = grace.into().filter(|grace| grace.as_secs() < u64::from(u32::MAX));
        self
    }

    /// How long the node goes on working after it is asked to [stop](crate::Scheduler::stop), while its
    /// [health](crate::Scheduler::health) says that it is not ready, so that load balancers let go
    /// first. The grace period follows. By default there is no such time.
    pub fn unready_for(mut self, wait: Duration) -> Self {
        self.config.unready_for = wait;
        self
    }

    /// How much history the namespace keeps. It is stored when the node starts, and holds until
    /// another is stated. A node that states none changes nothing.
    pub fn retention(mut self, retention: Retention) -> Self {
        self.declarations.retention(retention);
        self
    }

    /// Has the node hear within 250 ms of jobs that other programs insert into a SQL store's
    /// `campanile_inbox`. Otherwise it looks at each check-in, and polls for a minute after it has
    /// found one.
    pub fn poll_inbox(mut self, poll: bool) -> Self {
        self.config.polls_inbox = poll;
        self
    }

    /// Starts on standby: the node claims nothing until it is
    /// [activated](crate::Client::activate).
    pub fn standby(mut self) -> Self {
        self.standby = true;
        self
    }

    /// Says that schedules took this zone from the machine. The node then refuses to start beside
    /// a live one whose machine gave another.
    pub fn implied_zone(mut self, zone: Zone) -> Self {
        self.declarations.implied_zone(zone);
        self
    }

    /// Draws every random choice from a seed and starts no thread, so that a simulation can be replayed.
    #[doc(hidden)]
    pub fn seeded(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }
}
