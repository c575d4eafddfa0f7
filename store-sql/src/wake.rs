//! How a node comes to hear of commits.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use campanile::store::{Place, Queue, StoreError, StoreResult, Wake};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use crate::driver::{Statement, Value};
use crate::encoding;
use crate::fault::Outcome;
use crate::store::Shared;

/// How often a node looks when it may be missing commits.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// How often it looks, and for how long, when a commit is about to come unannounced.
const EAGER_POLL: Duration = Duration::from_millis(25);
pub(crate) const EAGER_FOR: Duration = Duration::from_secs(1);
/// More places than this are told as [`Wake::Look`].
const MOST_PLACES: usize = 256;
/// PostgreSQL's limit.
const NOTICE_BYTES: usize = 7999;

/// What one node has yet to hear.
pub struct Inbox {
    pub(crate) namespace: String,
    mail: Mutex<Mail>,
    changed: Notify,
}

struct Mail {
    unread: Option<Wake>,
    is_complete: bool,
    eager_until: Instant,
    looked: Instant,
}

impl Inbox {
    pub(crate) async fn next(&self) -> Wake {
        loop {
            let next_look = {
                let mut mail = self.mail.lock();
                let next_look = mail.next_look();
                if next_look.is_some_and(|at| at <= Instant::now()) {
                    (mail.unread, mail.looked) = (Some(Wake::Look), Instant::now());
                }
                if let Some(wake) = mail.unread.take() {
                    return wake;
                }
                next_look
            };
            match next_look {
                Some(at) => drop(tokio::time::timeout_at(at, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub(crate) fn deliver(&self, wake: Wake) {
        self.update(|mail| mail.unread = Some(merge(mail.unread.take(), wake)));
    }

    /// Says whether every commit will be delivered from now on. While not, the node polls.
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub(crate) fn set_complete(&self, is_complete: bool) {
        self.update(|mail| {
            if std::mem::replace(&mut mail.is_complete, is_complete) != is_complete {
                mail.unread = Some(Wake::Look);
            }
        });
    }

    pub(crate) fn expect_soon(&self) {
        self.update(|mail| mail.eager_until = Instant::now() + EAGER_FOR);
    }

    fn update(&self, change: impl FnOnce(&mut Mail)) {
        change(&mut self.mail.lock());
        self.changed.notify_one();
    }
}

impl Mail {
    fn next_look(&self) -> Option<Instant> {
        if self.looked < self.eager_until {
            return Some(self.looked + EAGER_POLL);
        }
        (!self.is_complete).then(|| self.looked + POLL)
    }
}

fn merge(earlier: Option<Wake>, later: Wake) -> Wake {
    match (earlier.unwrap_or(Wake::At(Vec::new())), later) {
        (Wake::At(mut places), Wake::At(more)) if places.len() + more.len() <= MOST_PLACES => {
            places.extend(more);
            Wake::At(places)
        }
        _ => Wake::Look,
    }
}

/// What one store tells the nodes of other processes, as the payload of a notification.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Notice {
    /// The store `from` put records at these queues and instants.
    At { from: u64, places: Vec<(Arc<str>, i64)> },
    /// Anything may have happened.
    Look,
    /// Applications' transactions that are open now, or within [`EAGER_FOR`], hold records.
    Soon,
    /// A listener is testing whether it hears.
    Probe(u64),
}

impl Notice {
    /// The channel of a namespace, whose own name may be too long for one.
    pub(crate) fn channel(namespace: &str) -> String {
        format!("campanile_{}", Uuid::new_v5(&Uuid::nil(), namespace.as_bytes()).simple())
    }

    fn of(wake: &Wake, from: u64) -> Self {
        let Wake::At(places) = wake else { return Self::Look };
        let places = places.iter().map(|place| (place.queue.0.clone(), place.at.as_microsecond()));
        Self::At { from, places: places.collect() }
    }

    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(crate) fn wake(places: Vec<(Arc<str>, i64)>) -> Wake {
        let place = |(queue, at)| Place { queue: Queue(queue), at: encoding::instant(at) };
        Wake::At(places.into_iter().map(place).collect())
    }

    fn payload(&self) -> String {
        let payload = serde_json::to_string(self).ok().filter(|json| json.len() <= NOTICE_BYTES);
        payload.unwrap_or_else(|| Self::Look.payload())
    }

    /// Sends it in a transaction of its own, which has nothing to flush to disk.
    pub(crate) async fn send(&self, store: &Shared, namespace: &str) -> Outcome<()> {
        let values = [Self::channel(namespace), self.payload()].map(Value::Text).into();
        store.fetch(Statement { values, ..Statement::new("SELECT pg_notify(?, ?)") }).await?;
        Ok(())
    }

    /// The changes stand whether or not it arrives, and a check-in finds them at the latest.
    async fn try_to_send(&self, store: &Shared, namespace: &str) {
        let sent = timeout(Duration::from_secs(2), self.send(store, namespace)).await;
        if !matches!(sent, Ok(Ok(()))) {
            tracing::debug!(namespace, ?sent, "could not notify other nodes");
        }
    }
}

/// Spreads the news of one store's commits.
pub(crate) struct Bell {
    /// Marks this store's notices, which its own nodes have heard already.
    pub(crate) origin: u64,
    notifies: bool,
    inboxes: Mutex<Vec<Weak<Inbox>>>,
    /// PostgreSQL flushes commits that notify one at a time. So only one at a time carries its
    /// notice, and those beside it share one afterwards.
    carrying: Semaphore,
    unsent: Mutex<HashMap<String, Wake>>,
    sending: tokio::sync::Mutex<()>,
    /// When each namespace was last sent [`Notice::Soon`].
    forewarned: Mutex<HashMap<String, Instant>>,
}

impl Bell {
    pub(crate) fn new(notifies: bool) -> Self {
        Self {
            origin: Uuid::new_v4().as_u64_pair().1,
            notifies,
            inboxes: Mutex::default(),
            carrying: Semaphore::new(1),
            unsent: Mutex::default(),
            sending: tokio::sync::Mutex::default(),
            forewarned: Mutex::default(),
        }
    }

    pub(crate) fn subscribe(&self, namespace: &str) -> Arc<Inbox> {
        let now = Instant::now();
        let mail = Mail { unread: None, is_complete: false, eager_until: now, looked: now };
        let (namespace, mail) = (namespace.into(), Mutex::new(mail));
        let inbox = Arc::new(Inbox { namespace, mail, changed: Notify::new() });
        let mut inboxes = self.inboxes.lock();
        inboxes.retain(|inbox| inbox.strong_count() > 0);
        inboxes.push(Arc::downgrade(&inbox));
        inbox
    }

    /// Call this before a commit, and [`News::publish`] after it.
    pub(crate) fn prepare<'a>(&'a self, namespace: &'a str, places: &[Place]) -> News<'a> {
        let wake = (!places.is_empty()).then(|| merge(None, Wake::At(places.to_vec())));
        let carried = wake.as_ref().filter(|_| self.notifies).and_then(|wake| {
            Some((self.carrying.try_acquire().ok()?, Notice::of(wake, self.origin).payload()))
        });
        News { bell: self, namespace, wake, carried }
    }

    /// Has nodes watch for the commit of an application's transaction, which will not notify.
    pub(crate) async fn forewarn(&self, store: &Shared, namespace: &str) {
        self.each_inbox(namespace, Inbox::expect_soon);
        let is_due = self.notifies && {
            let mut forewarned = self.forewarned.lock();
            forewarned.retain(|_, at| at.elapsed() < EAGER_FOR / 2);
            !forewarned.contains_key(namespace)
                && forewarned.insert(namespace.into(), Instant::now()).is_none()
        };
        if is_due {
            Notice::Soon.try_to_send(store, namespace).await;
        }
    }

    async fn send_together(&self, store: &Shared, namespace: &str, wake: Wake) {
        {
            let mut unsent = self.unsent.lock();
            let wake = merge(unsent.remove(namespace), wake);
            unsent.insert(namespace.into(), wake);
        }
        let _sending = self.sending.lock().await;
        let unsent = self.unsent.lock().remove(namespace);
        if let Some(wake) = unsent {
            Notice::of(&wake, self.origin).try_to_send(store, namespace).await;
        }
    }

    fn each_inbox(&self, namespace: &str, tell: impl Fn(&Inbox)) {
        let inboxes = self.inboxes.lock();
        let inboxes = inboxes.iter().filter_map(Weak::upgrade);
        inboxes.filter(|inbox| inbox.namespace == namespace).for_each(|inbox| tell(&inbox));
    }
}

/// The places of a commit that is under way.
pub(crate) struct News<'a> {
    bell: &'a Bell,
    namespace: &'a str,
    wake: Option<Wake>,
    carried: Option<(SemaphorePermit<'a>, String)>,
}

impl News<'_> {
    /// What the commit itself should notify.
    pub(crate) fn notice(&self) -> Option<&str> {
        self.carried.as_ref().map(|(_, notice)| notice.as_str())
    }

    pub(crate) async fn publish(mut self, store: &Shared, commit: &StoreResult<()>) {
        if matches!(commit, Err(StoreError::InDoubt(_))) {
            return;
        }
        let (Some(wake), Ok(())) = (self.wake.take(), commit) else { return };
        self.bell.each_inbox(self.namespace, |inbox| inbox.deliver(wake.clone()));
        if self.bell.notifies && self.carried.is_none() {
            self.bell.send_together(store, self.namespace, wake).await;
        }
    }
}

impl Drop for News<'_> {
    /// A commit that was dropped or left in doubt may still land.
    fn drop(&mut self) {
        if self.wake.is_some() {
            self.bell.each_inbox(self.namespace, Inbox::expect_soon);
        }
    }
}
