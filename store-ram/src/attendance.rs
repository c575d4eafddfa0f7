use std::sync::Arc;

use campanile::store::{Place, Wake};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

/// A node that falls further behind than this is told to look for itself.
const MOST_UNREAD_PLACES: usize = 1024;

/// The nodes that attend one namespace.
#[derive(Default)]
pub(crate) struct Attendance(Mutex<Vec<Arc<Inbox>>>);

pub(crate) struct Inbox {
    node: Uuid,
    unread: Mutex<Option<Wake>>,
    filled: Notify,
}

impl Attendance {
    pub(crate) fn enter(&self, node: Uuid) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox { node, unread: Mutex::new(None), filled: Notify::new() });
        self.0.lock().push(inbox.clone());
        inbox
    }

    pub(crate) fn leave(&self, own: &Arc<Inbox>) {
        self.0.lock().retain(|inbox| !Arc::ptr_eq(inbox, own));
    }

    pub(crate) fn includes(&self, node: Uuid) -> bool {
        self.0.lock().iter().any(|inbox| inbox.node == node)
    }

    pub(crate) fn announce(&self, places: &[Place]) {
        if places.is_empty() {
            return;
        }
        for inbox in &*self.0.lock() {
            match inbox.unread.lock().get_or_insert(Wake::At(Vec::new())) {
                Wake::At(unread) if unread.len() + places.len() <= MOST_UNREAD_PLACES => {
                    unread.extend_from_slice(places);
                }
                unread => *unread = Wake::Look,
            }
            inbox.filled.notify_one();
        }
    }
}

impl Inbox {
    pub(crate) async fn next(&self) -> Wake {
        loop {
            if let Some(wake) = self.unread.lock().take() {
                return wake;
            }
            self.filled.notified().await;
        }
    }
}
