//! Handlers that show a case what they are given, and end as it says.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::{Builder, Context, Ending, Job, JobError, JobResult};

/// A job that succeeds at once.
#[derive(Serialize, Deserialize)]
pub struct Quick;

impl Job for Quick {
    const KIND: &str = "quick";
}

/// A job that runs until the case ends its [`Call`].
#[derive(Serialize, Deserialize)]
pub struct Held;

impl Job for Held {
    const KIND: &str = "held";
}

/// One call of a handler.
#[derive(Clone, Debug)]
pub struct Seen {
    pub job: String,
    pub trigger: Option<String>,
    pub at: Timestamp,
    pub started: Timestamp,
    pub attempt: u32,
    pub node: String,
    pub args: Value,
}

#[derive(Default)]
pub(super) struct Probe {
    pub(super) seen: Mutex<Vec<Seen>>,
    /// Those that the case has yet to take.
    pub(super) calls: Mutex<VecDeque<Call>>,
    /// The job of each call that has not been ended.
    pub(super) held: Arc<Mutex<Vec<String>>>,
}

/// A [`Held`] run. Dropping it lets the run succeed.
pub struct Call {
    pub cx: Context,
    pub args: Value,
    reply: Option<oneshot::Sender<JobResult<Value>>>,
    held: Arc<Mutex<Vec<String>>>,
}

impl Call {
    pub fn end(mut self, result: JobResult<Value>) {
        self.reply.take().map(|reply| reply.send(result));
    }

    pub fn succeed(self) {}

    pub fn fail(self, message: &str) {
        self.end(Err(JobError::msg(message)));
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        let index = held.iter().position(|job| job == self.cx.job());
        index.map(|index| held.swap_remove(index));
    }
}

impl Probe {
    pub(super) fn attach(self: &Arc<Self>, node: Builder<()>) -> Builder<()> {
        let (quick, held) = (self.clone(), self.clone());
        node.handle_kind(Quick::KIND, Ending::Dropped, move |args, cx| {
            quick.note(args, &cx);
            async { Ok(()) }
        })
        .handle_kind(Held::KIND, Ending::Itself, move |args, cx| {
            let ended = held.hold(args, cx);
            async { ended.await.unwrap_or(Ok(Value::Null)) }
        })
    }

    fn note(&self, args: Value, cx: &Context) {
        self.seen.lock().push(Seen {
            job: cx.job().into(),
            trigger: cx.trigger().map(Into::into),
            at: cx.scheduled_at(),
            started: cx.started_at(),
            attempt: cx.attempt(),
            node: cx.node_name().into(),
            args,
        });
    }

    fn hold(&self, args: Value, cx: Context) -> oneshot::Receiver<JobResult<Value>> {
        let (reply, ended) = oneshot::channel();
        let mut calls = self.calls.lock();
        self.note(args.clone(), &cx);
        self.held.lock().push(cx.job().into());
        calls.push_back(Call { cx, args, reply: Some(reply), held: self.held.clone() });
        ended
    }
}
