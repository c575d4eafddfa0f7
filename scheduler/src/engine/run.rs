//! One run on this node, from its claim to its report.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::Instrument;
use uuid::Uuid;

use super::core::{Core, Host};
use super::handler::{Ending, Handler, JobError};
use crate::model::{
    Body, Cause, Content, Entry, Firing, Flags, HistoryRecord, JobSpec, Json, Outcome, Progress,
    QueueLane, Record, RecordId, Run, Stop, StoredJob, Takeover, Version,
};
use crate::rules::finish::{Extras, Report};
use crate::rules::retry::RunResult;
use crate::rules::takeover;

/// How long a cancelled run has to end by itself.
pub(super) const KILL_AFTER: Duration = Duration::from_secs(10);
/// The same at a shutdown's deadline, which must leave time to record it within 30 s.
pub(super) const KILL_AFTER_DEADLINE: Duration = Duration::from_secs(2);

/// A run that a claim has committed, with its job's record as that claim left it.
pub(super) struct Started {
    pub record: Record,
    /// Which of the job's runs it is.
    nth: usize,
}

impl Started {
    pub fn find(record: Record, number: i64, node: Uuid) -> Option<Self> {
        let mut runs = record.body.get::<Entry>()?.job.as_ref()?.state.running.iter();
        let nth = runs.rposition(|run| (run.number, run.node) == (number, node))?;
        Some(Self { record, nth })
    }

    pub fn job(&self) -> &StoredJob {
        let job = self.record.body.get::<Entry>().and_then(|entry| entry.job.as_ref());
        job.expect("a run is made from its job's record")
    }

    pub fn run(&self) -> &Run {
        &self.job().state.running[self.nth]
    }
}

/// The record that lists a claim's runs, and how many of them have yet to be recorded.
pub(super) struct Listing {
    host: Arc<Host>,
    pub record: Record,
    pub open: AtomicUsize,
}

impl Listing {
    pub fn new(host: Arc<Host>, record: Record, runs: usize) -> Self {
        Self { host, record, open: runs.into() }
    }
}

pub(super) struct Active {
    /// Where the node holds it.
    pub seat: usize,
    started: Started,
    pub listing: Arc<Listing>,
    pub state: Mutex<State>,
    changed: Notify,
}

impl std::ops::Deref for Active {
    type Target = Started;

    fn deref(&self) -> &Started {
        &self.started
    }
}

#[derive(Default)]
pub(super) struct State {
    pub stop: Option<Stop>,
    pub killed: bool,
    /// The handler has seen that it is to stop, so an `Ok` does not mean that its work is done.
    pub heeded: bool,
    /// Its success, as written in the handler's own transaction, which may yet roll back.
    pub enlisted: Option<Box<HistoryRecord>>,
    pub extras: Option<Box<Extras>>,
    pub progress: Option<Box<Progress>>,
    /// Whether its progress or output has changed since it was stored.
    pub unsaved: bool,
    /// The handler has returned, so what a copy of its context still reports is not stored.
    pub over: bool,
}

/// A run that has ended, on its way to the store.
pub(super) struct Completion {
    pub active: Arc<Active>,
    pub report: Report,
}

impl Active {
    pub fn new(started: Started, seat: usize, listing: Arc<Listing>) -> Self {
        let state = Mutex::new(State { stop: started.run().stop, ..State::default() });
        Self { seat, started, listing, state, changed: Notify::new() }
    }

    /// A run that the store knows nothing of, for calling a handler alone.
    pub fn unstored(host: Arc<Host>, spec: JobSpec) -> Self {
        let (now, id) = (host.repository.clock.now(), RecordId::job(spec.kind.clone()));
        let run = Run {
            number: now.micros(),
            node: host.id,
            fire: Firing {
                nonce: host.repository.rng().i64(..),
                ..Firing::new(Cause::Manual, now)
            },
            started: now,
            takeover: Takeover::ByAge,
            gates: Vec::new(),
            awaited: false,
            stop: None,
        };
        let mut job = StoredJob { spec: spec.into(), state: Default::default() };
        job.state.running.push(run);
        let body = Body(Arc::new(Content::Entry(Entry { job: Some(job), ..Entry::default() })));
        let record = Record { id, version: Version(0), place: None, flags: Flags::JOB, body };
        let listing = Arc::new(Listing::new(host, record.clone(), 1));
        Self::new(Started { record, nth: 0 }, 0, listing)
    }

    pub fn host(&self) -> &Host {
        &self.listing.host
    }

    pub fn is(&self, job: &RecordId, number: i64) -> bool {
        self.run().number == number && self.record.id == *job
    }

    pub fn args(&self) -> Option<Json> {
        Json::overlay(self.job().spec.args.as_ref(), self.run().fire.args.as_ref())
    }

    /// Whether it keeps other runs from starting, and so must be over before a takeover.
    pub fn is_fenced(&self) -> bool {
        self.job().spec.options.overlap.is_exclusive() || !self.run().gates.is_empty()
    }

    pub fn stop(&self, why: Stop) {
        self.state.lock().stop.get_or_insert(why);
        self.changed.notify_waiters();
    }

    pub fn kill(&self) {
        self.state.lock().killed = true;
        self.changed.notify_waiters();
    }

    /// Waits until `look` finds something in its state.
    pub async fn until<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look(&mut self.state.lock()) {
                return found;
            }
            changed.await;
        }
    }

    pub fn report(&self, end: RunResult, extras: Option<Box<Extras>>) -> Report {
        let Host { id: node, name, repository, .. } = self.host();
        let (job, number) = (self.record.id.clone(), self.run().number);
        Report {
            job,
            number,
            node: *node,
            node_name: name.clone(),
            ended: repository.clock.now(),
            end,
            extras,
        }
    }
}

pub(super) async fn execute(core: &Core, lane: QueueLane, active: Arc<Active>) {
    let (job, run) = (&*active.record.id.key, active.run());
    let (attempt, traceparent) =
        (run.fire.attempt, active.job().spec.options.traceparent.as_deref());
    let span = tracing::info_span!("run", job, run = run.number, attempt, traceparent);
    #[cfg(feature = "opentelemetry")]
    crate::trace::adopt(&span, traceparent);
    let stop = active.state.lock().stop;
    let returned = match (stop, core.handlers.get(&active.job().spec.kind)) {
        (None, Some(handler)) => call(&active, handler).instrument(span.clone()).await,
        _ => None,
    };

    let (mut extras, stop, heeded) = {
        let state = &mut *active.state.lock();
        state.over = true;
        (state.extras.take(), state.stop, state.heeded)
    };
    let end = match (returned, stop) {
        (Some(Ok(result)), _) if !heeded => {
            result
                .into_iter()
                .for_each(|result| extras.get_or_insert_default().result = Some(result));
            RunResult::Succeeded
        }
        (Some(Err(JobError(end))), None) => end,
        (_, stop) => RunResult::Stopped(stop.unwrap_or(Stop::Shutdown)),
    };
    span.in_scope(|| match end.outcome() {
        Outcome::Succeeded => tracing::debug!("run succeeded"),
        outcome if outcome.is_failure() => {
            tracing::warn!(%outcome, error = end.message(), "run failed")
        }
        outcome => tracing::info!(%outcome, reason = end.message(), "run ended"),
    });

    let report = active.report(end, extras);
    let _ = core.ended.send(Completion { active, report });
    core.runs.executing.fetch_sub(1, Relaxed);
    core.runs.free_slots(lane, 1);
    if core.runs.slots_wanted.load(SeqCst) && core.runs.slots_wanted.swap(false, SeqCst) {
        core.stir.notify_one();
    }
}

/// Calls a handler and sees it to its end. `None` if it had to be dropped.
pub(super) async fn call(
    active: &Arc<Active>,
    handler: &Handler,
) -> Option<Result<Option<Json>, JobError>> {
    let began = active.job().spec.options.timeout.map(|limit| (tokio::time::Instant::now(), limit));
    let call = AssertUnwindSafe(async { (handler.call)(active.clone()).await });
    let mut call =
        pin!(call.catch_unwind().map(|ended| ended.unwrap_or_else(|panic| Err(panicked(&*panic)))));
    if let Poll::Ready(returned) =
        std::future::poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await
    {
        return Some(returned);
    }
    let timeout = began.map(|(began, limit)| limit.saturating_sub(began.elapsed()));
    // Boxed, so that the many runs that never wait do not carry its size.
    let enforce = Box::pin(enforce(active, timeout));
    tokio::select! {
        biased;
        () = enforce => {}
        returned = &mut call => return Some(returned),
    }
    match handler.ending {
        Ending::Dropped => None,
        Ending::Itself => Some(call.await),
    }
}

/// Cancels a run at its timeout, and returns when a cancelled one has had its time to end.
async fn enforce(active: &Active, timeout: Option<Duration>) {
    let why = tokio::select! {
        biased;
        why = active.until(|state| state.stop) => why,
        () = sleep(timeout.unwrap_or_default()), if timeout.is_some() => Stop::TimedOut,
    };
    active.stop(why);
    let patience = match why {
        Stop::Fenced => takeover::kill_margin(active.host().lease.length),
        Stop::Shutdown => KILL_AFTER_DEADLINE,
        Stop::Cancelled | Stop::Replaced | Stop::TimedOut => KILL_AFTER,
    };
    let _ = tokio::time::timeout(patience, active.until(|state| state.killed.then_some(()))).await;
    active.kill();
}

pub(super) fn panicked(panic: &(dyn Any + Send)) -> JobError {
    let text = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    JobError::msg(format_args!("panicked: {}", text.unwrap_or("with no message")))
}
