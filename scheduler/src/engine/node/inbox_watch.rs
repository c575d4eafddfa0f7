use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;

/// Whose turn it is to look into the inbox: the check-ins', or that of the loop that empties it.
#[derive(Default)]
pub(crate) struct InboxWatch {
    is_left_to_check_ins: AtomicBool,
    alarm: Notify,
}

impl InboxWatch {
    /// Leaves the looking to the check-ins, until the loop is [roused](Self::rouse).
    pub async fn rest(&self) {
        self.is_left_to_check_ins.store(true, Relaxed);
        self.alarm.notified().await;
        self.is_left_to_check_ins.store(false, Relaxed);
    }

    pub fn is_left_to_check_ins(&self) -> bool {
        self.is_left_to_check_ins.load(Relaxed)
    }

    pub fn rouse(&self) {
        self.alarm.notify_one();
    }
}
