//! The commits that a node has yet to hear of, and when it polls for them.

use std::time::Duration;

use campanile::store::Wake;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// How often a node looks when it may be missing commits.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// How often it looks, and for how long, when a commit is about to come unannounced.
const EAGER_POLL: Duration = Duration::from_millis(25);
pub(crate) const EAGER_FOR: Duration = Duration::from_secs(1);
/// More places than this are told as [`Wake::Look`].
const MOST_PLACES: usize = 256;

/// What one node has yet to hear.
pub struct Mailbox {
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

impl Mailbox {
    pub(crate) fn new(namespace: &str) -> Self {
        let now = Instant::now();
        let mail = Mail { unread: None, is_complete: false, eager_until: now, looked: now };
        Self { namespace: namespace.into(), mail: Mutex::new(mail), changed: Notify::new() }
    }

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

pub(crate) fn merge(earlier: Option<Wake>, later: Wake) -> Wake {
    match (earlier.unwrap_or(Wake::At(Vec::new())), later) {
        (Wake::At(mut places), Wake::At(more)) if places.len() + more.len() <= MOST_PLACES => {
            places.extend(more);
            Wake::At(places)
        }
        _ => Wake::Look,
    }
}
