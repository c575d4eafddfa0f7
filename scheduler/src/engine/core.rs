//! What a node's loops share.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::declare::Declaring;
use super::handler::Handlers;
use super::health::Vitals;
use super::lease::Lease;
use super::listeners::Listeners;
use super::meters::Meters;
use super::run::{Completion, Started};
use super::runs::Runs;
use crate::model::{HistoryRecord, Node, Place, Queue, Route};
use crate::repository::{Committed, Repository};
use crate::rules::trim::Retention;
use crate::rules::{ClusterState, route};
use crate::store::Presence;

/// How soon a call to a store that has failed is made again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

pub(super) struct Config {
    pub slots: usize,
    pub check_in: Duration,
    pub grace: Option<Duration>,
    pub retention: Retention,
    /// A test kit moves the clock, and says when to work.
    pub stepped: bool,
}

pub(super) struct Core {
    pub host: Arc<Host>,
    pub config: Config,
    pub presence: Box<dyn Presence>,
    pub handlers: Handlers,
    pub listeners: Listeners,
    /// Set once the program is found to have a recorder.
    pub meters: OnceLock<Meters>,
    /// A test kit keeps it from claiming.
    pub held: AtomicBool,
    pub declaring: Declaring,
    pub runs: Runs,
    pub ended: mpsc::UnboundedSender<Completion>,
    pub hints: Mutex<Hints>,
    /// Wakes the dispatcher.
    pub stir: Notify,
    /// Every node on record, as of the last check-in.
    pub roster: watch::Sender<Vec<Node>>,
    /// The heads of the ready queues, as of the last check-in.
    pub heads: watch::Sender<Vec<Place>>,
    /// History records written since the last trim.
    pub untrimmed: AtomicU64,
    pub trim_soon: Notify,
    pub counted: super::tally::Counted,
}

/// The part of a node that its runs can see.
pub(super) struct Host {
    pub id: Uuid,
    pub name: Arc<str>,
    pub repository: Repository,
    pub lease: Lease,
    /// The node claims no more.
    pub stopping: CancellationToken,
    /// A run has progress or output to store.
    pub reported: Notify,
    pub vitals: Vitals,
}

/// What the dispatcher has yet to hear of.
#[derive(Default)]
pub(super) struct Hints {
    pub places: Vec<Place>,
    /// The queues must be read afresh.
    pub look: bool,
    /// So must the cluster state.
    pub news: bool,
    /// A run that passed a gate has been recorded.
    pub freed: bool,
}

impl Core {
    pub fn repository(&self) -> &Repository {
        &self.host.repository
    }

    pub fn hint(&self, places: impl IntoIterator<Item = Place>) {
        let mut hints = self.hints.lock();
        for place in places {
            if place.queue == Queue::news() {
                (hints.news, hints.look) = (true, true);
            } else if let Some(known) =
                hints.places.iter_mut().find(|known| known.queue == place.queue)
            {
                known.at = known.at.min(place.at);
            } else {
                hints.places.push(place);
            }
        }
        drop(hints);
        self.stir.notify_one();
    }

    pub fn look(&self) {
        self.hints.lock().look = true;
        self.stir.notify_one();
    }

    /// Whether this node will itself look at a queue, so that no other need be woken for it.
    pub fn serves(&self, queue: &Queue, cluster: &ClusterState) -> bool {
        let route = Route::of(queue).zip(cluster.node(self.host.id));
        self.is_open() && route.is_some_and(|(route, me)| route::serves(me, &route, cluster))
    }

    /// Whether it may claim runs: not before its start-up work is done, nor once it is stopping.
    pub fn is_open(&self) -> bool {
        !self.host.stopping.is_cancelled()
            && !self.held.load(Relaxed)
            && self.host.vitals.starting.lock().is_none()
    }

    /// Acts on what one of this node's transactions wrote.
    pub fn committed(&self, committed: &Committed) {
        self.claimed(committed, &[]);
    }

    /// The same, for a transaction that started these runs.
    pub fn claimed(&self, committed: &Committed, runs: &[Started]) {
        self.observe_commit(committed, runs);
        self.hint(committed.places.iter().cloned());
        self.recorded(&committed.history);
    }

    /// Counts new history, for the charts and towards the next trim.
    pub fn recorded(&self, history: &[HistoryRecord]) {
        self.counted.count(history);
        let written = history.len() as u64;
        if self.untrimmed.fetch_add(written, Relaxed) + written > self.config.retention.records / 20
        {
            self.trim_soon.notify_one();
        }
    }
}

/// Logs a failure when it begins, when its cause changes and when it ends, not at every try.
#[derive(Default)]
pub(super) struct Trouble(Vec<String>);

impl Trouble {
    /// Some causes read differently each time.
    const MOST_CAUSES: usize = 8;

    pub fn note<T>(&mut self, doing: &str, result: crate::Result<T>) -> Option<T> {
        match &result {
            Err(error) => {
                let cause = error.to_string();
                if self.0.len() < Self::MOST_CAUSES && !self.0.contains(&cause) {
                    tracing::warn!(%error, "{doing} failed, and will be tried again");
                    self.0.push(cause);
                }
            }
            Ok(_) if self.0.is_empty() => {}
            Ok(_) => {
                tracing::info!("{doing} works again");
                self.0.clear();
            }
        }
        result.ok()
    }
}
