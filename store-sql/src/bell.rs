//! Telling nodes of a store's commits.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use campanile::store::{Place, StoreError, StoreResult, Wake, async_trait};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use uuid::Uuid;

use crate::dialect::Dialect;
use crate::driver::{Statement, Value, once};
use crate::execute::fetch_alone;
use crate::fault::{Outcome, within};
use crate::mailbox::{EAGER_FOR, Mailbox, merge};
use crate::notice::{Notice, Notifier};
use crate::pool::Pool;

/// How long a caller whose changes already stand is held up for the sake of other nodes.
const AFTER_COMMIT_DEADLINE: Duration = Duration::from_secs(2);
const NOTICES_PER_SWEEP: u32 = 500;

/// Spreads the news of one store's commits.
pub(crate) struct Bell {
    origin: u64,
    dialect: &'static Dialect,
    pool: Arc<Pool>,
    mailboxes: Mutex<Vec<Weak<Mailbox>>>,
    /// PostgreSQL flushes commits that notify one at a time. So only one at a time carries its
    /// notice, and those beside it share one afterwards.
    carrying: Semaphore,
    unsent: Mutex<HashMap<String, Wake>>,
    sending: tokio::sync::Mutex<()>,
    /// When each namespace was last sent [`Notice::Soon`].
    forewarned: Mutex<HashMap<String, Instant>>,
}

impl Bell {
    pub(crate) fn new(dialect: &'static Dialect, pool: Arc<Pool>) -> Self {
        Self {
            origin: Uuid::new_v4().as_u64_pair().1,
            dialect,
            pool,
            mailboxes: Mutex::default(),
            carrying: Semaphore::new(1),
            unsent: Mutex::default(),
            sending: tokio::sync::Mutex::default(),
            forewarned: Mutex::default(),
        }
    }

    pub(crate) fn subscribe(&self, namespace: &str) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox::new(namespace));
        let mut mailboxes = self.mailboxes.lock();
        mailboxes.retain(|mailbox| mailbox.strong_count() > 0);
        mailboxes.push(Arc::downgrade(&mailbox));
        mailbox
    }

    /// Call this before a commit, and [`News::publish`] after it.
    pub(crate) fn prepare<'a>(&'a self, namespace: &'a str, places: &[Place]) -> News<'a> {
        let wake = (!places.is_empty()).then(|| merge(None, Wake::At(places.to_vec())));
        let carried = wake.as_ref().filter(|_| self.dialect.notifies).and_then(|wake| {
            Some((self.carrying.try_acquire().ok()?, Notice::of(wake, self.origin).payload()))
        });
        News { bell: self, namespace, wake, carried }
    }

    /// Has nodes watch for the commit of an application's transaction, which will not notify.
    pub(crate) async fn forewarn(&self, namespace: &str) {
        self.each_mailbox(namespace, Mailbox::expect_soon);
        let is_due = self.dialect.notifies && {
            let mut forewarned = self.forewarned.lock();
            forewarned.retain(|_, at| at.elapsed() < EAGER_FOR / 2);
            !forewarned.contains_key(namespace)
                && forewarned.insert(namespace.into(), Instant::now()).is_none()
        };
        if is_due {
            self.try_to_send(namespace, Notice::Soon).await;
        }
    }

    async fn send_together(&self, namespace: &str, wake: Wake) {
        {
            let mut unsent = self.unsent.lock();
            let wake = merge(unsent.remove(namespace), wake);
            unsent.insert(namespace.into(), wake);
        }
        let _sending = self.sending.lock().await;
        let unsent = self.unsent.lock().remove(namespace);
        if let Some(wake) = unsent {
            self.try_to_send(namespace, Notice::of(&wake, self.origin)).await;
        }
    }

    /// The changes stand whether or not it arrives, and a check-in finds them at the latest.
    async fn try_to_send(&self, namespace: &str, notice: Notice) {
        if let Err(fault) = within(AFTER_COMMIT_DEADLINE, self.send(namespace, notice)).await {
            tracing::debug!(namespace, ?fault, "could not notify other nodes");
        }
    }

    /// A frozen node's session waits for ever to hand over a notice, and until it does the server
    /// can discard no later notification, not even an application's. Only notices can bring that
    /// about, so now and then whoever sends one looks for such sessions.
    async fn sometimes_end_stalled_listeners(&self) {
        let Some(sql) = self.dialect.end_stalled_listeners else { return };
        if fastrand::u32(..NOTICES_PER_SWEEP) == 0 {
            let sweep = fetch_alone(&self.pool, self.dialect, once(sql));
            if let Err(fault) = within(AFTER_COMMIT_DEADLINE, sweep).await {
                tracing::debug!(?fault, "could not look for stalled listeners");
            }
        }
    }

    fn each_mailbox(&self, namespace: &str, tell: impl Fn(&Mailbox)) {
        let mailboxes = self.mailboxes.lock();
        let mailboxes = mailboxes.iter().filter_map(Weak::upgrade);
        mailboxes
            .filter(|mailbox| mailbox.namespace == namespace)
            .for_each(|mailbox| tell(&mailbox));
    }
}

#[async_trait]
impl Notifier for Bell {
    fn origin(&self) -> u64 {
        self.origin
    }

    async fn send(&self, namespace: &str, notice: Notice) -> Outcome<()> {
        let values = [Notice::channel(namespace), notice.payload()].map(Value::Text).into();
        let notify = Statement { values, ..Statement::new("SELECT pg_notify(?, ?)") };
        fetch_alone(&self.pool, self.dialect, notify).await.map(drop)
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

    pub(crate) async fn publish(mut self, commit: &StoreResult<()>) {
        if matches!(commit, Err(StoreError::InDoubt(_))) {
            return;
        }
        let (Some(wake), Ok(())) = (self.wake.take(), commit) else { return };
        self.bell.each_mailbox(self.namespace, |mailbox| mailbox.deliver(wake.clone()));
        if self.bell.dialect.notifies && self.carried.is_none() {
            self.bell.send_together(self.namespace, wake).await;
        }
        drop(self.carried.take());
        self.bell.sometimes_end_stalled_listeners().await;
    }
}

impl Drop for News<'_> {
    /// A commit that was dropped or left in doubt may still land.
    fn drop(&mut self) {
        if self.wake.is_some() {
            self.bell.each_mailbox(self.namespace, Mailbox::expect_soon);
        }
    }
}
