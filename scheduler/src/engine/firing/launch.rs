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
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::engine::node::host::Host;
use crate::engine::running::call::execute;
use crate::engine::running::handler::Handlers;
use crate::engine::running::run::{Active, Completion};
use crate::model::Stop;
use crate::rules::takeover;
use crate::store::Presence;

/// How long a task goes on taking runs.
const TURN: Duration = Duration::from_micros(200);

pub(crate) struct Launcher {
    pub handlers: Arc<Handlers>,
    pub ended: UnboundedSender<Completion>,
    /// On one host, the node counts as alive for as long as a handler keeps this.
    pub _presence: Arc<dyn Presence>,
}

impl Launcher {
    pub fn launch(self: &Arc<Self>, host: &Host, actives: Vec<Arc<Active>>) {
        // The claim may have taken so long that peers are about to take these over.
        let lease = &host.lease;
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
        let unstarted = Mutex::new(Unstarted { runs: actives.into_iter(), tasks: 0 });
        let crew = Arc::new(Crew { launcher: self.clone(), reserve, unstarted });
        crew.replenish(&mut crew.unstarted.lock());
    }
}

/// The runs of one claim, and the tasks that take them.
struct Crew {
    launcher: Arc<Launcher>,
    reserve: usize,
    unstarted: Mutex<Unstarted>,
}

struct Unstarted {
    runs: std::vec::IntoIter<Arc<Active>>,
    tasks: usize,
}

impl Crew {
    fn replenish(self: &Arc<Self>, unstarted: &mut Unstarted) {
        while unstarted.tasks < self.reserve.min(unstarted.runs.len()) {
            unstarted.tasks += 1;
            tokio::spawn(self.clone().work());
        }
    }

    /// The first run of a task that has just started.
    fn first(self: &Arc<Self>) -> Option<Arc<Active>> {
        let unstarted = &mut *self.unstarted.lock();
        unstarted.tasks -= 1;
        unstarted.runs.next().inspect(|_| self.replenish(unstarted))
    }

    fn next_of(&self, kind: &str) -> Option<Arc<Active>> {
        let runs = &mut self.unstarted.lock().runs;
        (*runs.as_slice().first()?.job().spec.kind == *kind).then(|| runs.next())?
    }

    async fn work(self: Arc<Self>) {
        let Some(mut active) = self.first() else { return };
        let (kind, began) = (active.job().spec.kind.clone(), Instant::now());
        let Launcher { handlers, ended, .. } = &*self.launcher;
        loop {
            let mut run = pin!(async { _ = ended.send(execute(handlers, active).await) });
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
