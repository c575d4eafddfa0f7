//! Handing events to listeners, each through a bounded queue and on a task of its own.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::events::Event;
use crate::engine::running::result::panicked;

/// How many events may wait for one listener.
const BACKLOG: usize = 10_000;
/// How long a listener may take over one event, and a veto over one run.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// A listener's task, which has yet to be spawned.
pub(crate) type Listening = BoxFuture<'static, ()>;

#[derive(Default)]
pub(crate) struct Listeners(Vec<(mpsc::Sender<Event>, Arc<AtomicU64>)>);

impl Listeners {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A new queue, and the count of the events that it had no room for.
    pub fn open(&mut self, room: usize) -> (mpsc::Receiver<Event>, Arc<AtomicU64>) {
        let ((sender, receiver), lost) = (mpsc::channel(room), Arc::<AtomicU64>::default());
        self.0.push((sender, lost.clone()));
        (receiver, lost)
    }

    /// Opens a queue for a listener, and returns the task that serves it.
    pub fn add<F>(&mut self, mut listener: impl FnMut(Event) -> F + Send + 'static) -> Listening
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (mut events, lost) = self.open(BACKLOG);
        Box::pin(async move {
            while let Some(event) = events.recv().await {
                let lagged = Some(lost.swap(0, Relaxed)).filter(|&lost| lost > 0);
                let last = event == Event::Stopped;
                for event in lagged.map(Event::Lagged).into_iter().chain([event]) {
                    let call = AssertUnwindSafe(async { listener(event).await }).catch_unwind();
                    match timeout(PATIENCE, call).await {
                        Ok(Ok(())) => {}
                        Ok(Err(panic)) => tracing::error!("a listener {}", panicked(&*panic)),
                        Err(_) => tracing::warn!("a listener took too long, and was cut off"),
                    }
                }
                if last {
                    return;
                }
            }
        })
    }

    pub fn tell(&self, event: Event) {
        for (queue, lost) in &self.0 {
            match queue.try_reserve() {
                Ok(room) => room.send(event.clone()),
                Err(_) => _ = lost.fetch_add(1, Relaxed),
            }
        }
    }
}
