//! One run on this node, from its claim to its report.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use uuid::Uuid;

use crate::engine::node::host::Host;
use crate::engine::node::spool::Spool;
use crate::model::{
    Body, Cause, Content, Entry, Firing, Flags, HistoryRecord, JobSpec, Json, Progress, QueueLane,
    Record, RecordId, Run, Stop, StoredJob, Takeover, Version,
};
use crate::rules::finish::{Extras, Report};
use crate::rules::handover;
use crate::rules::retry::RunResult;

/// A run that a claim has committed, with its job's record as that claim left it.
pub(crate) struct Started {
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

/// The runs that one claim started.
pub(crate) struct Batch {
    host: Arc<Host>,
    /// The [term](crate::engine::node::lease::Lease::term) in which it was claimed.
    pub term: u64,
    /// Counts this node's claims.
    pub serial: u64,
    /// Whose slots its runs take.
    pub lane: QueueLane,
    /// Each run's job and number, also once it has ended.
    pub runs: Arc<[(RecordId, i64)]>,
    /// The claim's record as this node last wrote it.
    pub record: Mutex<Option<Record>>,
}

impl Batch {
    pub fn new(
        host: Arc<Host>,
        (term, serial): (u64, u64),
        lane: QueueLane,
        runs: Arc<[(RecordId, i64)]>,
        record: Option<Record>,
    ) -> Self {
        Self { host, term, serial, lane, runs, record: Mutex::new(record) }
    }

    /// Whether a run that a job lists is one of these.
    pub fn started(&self, job: &RecordId, run: &Run) -> bool {
        run.node == self.host.id
            && self.runs.iter().any(|(id, number)| *number == run.number && id == job)
    }

    /// Where the claim's record is stored.
    pub fn id(&self) -> RecordId {
        RecordId::claim(self.host.id, self.serial)
    }
}

/// A run that this node has claimed, and has yet to record.
pub(crate) struct Active {
    /// Its index among the node's runs.
    pub index: usize,
    started: Started,
    pub batch: Arc<Batch>,
    pub state: Mutex<RunState>,
    changed: Notify,
}

impl std::ops::Deref for Active {
    type Target = Started;

    fn deref(&self) -> &Started {
        &self.started
    }
}

#[derive(Default)]
pub(crate) struct RunState {
    pub stop: Option<Stop>,
    pub killed: bool,
    /// The handler has seen that it is to stop, so an `Ok` does not mean that its work is done.
    pub heeded: bool,
    /// Its success, as written in the handler's own transaction, which may yet roll back.
    pub enlisted: Option<Box<HistoryRecord>>,
    /// It has written a checkpoint, so its job is no longer as the claim left it.
    pub checkpointed: bool,
    /// Its last sign of life, if it has promised any.
    pub heartbeat: Option<Instant>,
    pub extras: Option<Box<Extras>>,
    pub progress: Option<Box<Progress>>,
    pub spool: Option<Arc<Spool>>,
    /// Whether its progress or output has changed since it was stored.
    pub unsaved: bool,
    /// The handler has returned, so what a copy of its context still reports is not stored.
    pub over: bool,
    /// The store does not list it, and is not going to, so its result will be refused.
    pub disowned: bool,
}

/// A run that has ended, on its way to the store.
pub(crate) struct Completion {
    pub active: Arc<Active>,
    pub report: Report,
    pub may_have_successor: bool,
}

impl Completion {
    pub fn new(active: Arc<Active>, report: Report) -> Self {
        let may_have_successor = handover::may_have_successor(active.job(), active.run());
        Self { active, report, may_have_successor }
    }
}

impl Active {
    pub fn new(started: Started, index: usize, batch: Arc<Batch>) -> Self {
        let state = Mutex::new(RunState { stop: started.run().stop, ..RunState::default() });
        Self { index, started, batch, state, changed: Notify::new() }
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
        let batch = Arc::new(Batch::new(host, (0, 0), QueueLane::Scheduled, Arc::default(), None));
        Self::new(Started { record, nth: 0 }, 0, batch)
    }

    pub fn host(&self) -> &Host {
        &self.batch.host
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

    /// Whether a claim started it, and not a test that calls its handler alone.
    pub fn is_stored(&self) -> bool {
        !self.batch.runs.is_empty()
    }

    pub fn beat(&self) {
        if self.job().spec.options.heartbeat_timeout.is_some() {
            self.state.lock().heartbeat = Some(Instant::now());
        }
    }

    /// Whether its handler has yet to return.
    pub fn is_executing(&self) -> bool {
        !self.state.lock().over
    }

    /// Whether its handler may have changed its job's record.
    pub fn has_written(&self) -> bool {
        let state = self.state.lock();
        state.checkpointed || state.enlisted.is_some()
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
    pub async fn until<T>(&self, look: impl Fn(&mut RunState) -> Option<T>) -> T {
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
