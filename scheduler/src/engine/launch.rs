//! Giving the runs of a claim to the runtime.
//!
//! A task costs as much as the rest of a brief run. So a task whose run ends at once takes the
//! next one, if that is of the same kind and so likely to be as brief. Whatever a run wakes may have
//! to wait for its task, so a run that waits or takes long is its task's last.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::core::Core;
use super::run::{self, Active, Listing, Started};
use crate::model::{QueueLane, Record, Stop};
use crate::rules::takeover;

/// How long a task goes on taking runs.
const TURN: Duration = Duration::from_micros(200);

pub(super) fn launch(core: &Arc<Core>, lane: QueueLane, record: Record, runs: Vec<Started>) {
    let listing = Arc::new(Listing::new(core.host.clone(), record, runs.len()));
    let actives = core.runs.hold(runs, |started, seat| Active::new(started, seat, listing.clone()));
    // The claim may have taken so long that peers are about to take these over.
    let lease = &core.host.lease;
    if lease.secure_for().is_zero() {
        let margin = takeover::cancel_margin(lease.length);
        let is_late = |active: &&Arc<Active>| {
            lease.until_takeover(active.run()).is_some_and(|left| left <= margin)
        };
        actives.iter().filter(is_late).for_each(|active| active.stop(Stop::Fenced));
    }
    // Each worker keeps one task from the others, even while a handler blocks it. With one more
    // than that in reserve, a free worker always finds a task for the next run.
    let reserve = Handle::current().metrics().num_workers() + 1;
    let line = Mutex::new(Line { runs: actives.into_iter(), unstarted_tasks: 0 });
    let batch = Arc::new(Batch { core: core.clone(), lane, reserve, line });
    batch.replenish(&mut batch.line.lock());
}

struct Batch {
    core: Arc<Core>,
    lane: QueueLane,
    reserve: usize,
    line: Mutex<Line>,
}

struct Line {
    runs: std::vec::IntoIter<Arc<Active>>,
    unstarted_tasks: usize,
}

impl Batch {
    fn replenish(self: &Arc<Self>, line: &mut Line) {
        while line.unstarted_tasks < self.reserve.min(line.runs.len()) {
            line.unstarted_tasks += 1;
            tokio::spawn(self.clone().work());
        }
    }

    /// The first run of a task that has just started.
    fn first(self: &Arc<Self>) -> Option<Arc<Active>> {
        let line = &mut *self.line.lock();
        line.unstarted_tasks -= 1;
        line.runs.next().inspect(|_| self.replenish(line))
    }

    fn next_of(&self, kind: &str) -> Option<Arc<Active>> {
        let runs = &mut self.line.lock().runs;
        (*runs.as_slice().first()?.job().spec.kind == *kind).then(|| runs.next())?
    }

    async fn work(self: Arc<Self>) {
        let Some(mut active) = self.first() else { return };
        let (kind, began) = (active.job().spec.kind.clone(), Instant::now());
        loop {
            let mut run = pin!(run::execute(&self.core, self.lane, active));
            if std::future::poll_fn(|cx| Poll::Ready(run.as_mut().poll(cx))).await.is_pending() {
                return run.await;
            }
            match (began.elapsed() < TURN).then(|| self.next_of(&kind)).flatten() {
                Some(next) => active = next,
                None => return,
            }
        }
    }
}
