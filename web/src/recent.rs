//! An answer that many ask for at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

const FRESH_FOR: Duration = Duration::from_secs(1);

/// Keeps a value for a second, so that twenty askers cost the store what one does.
pub(crate) struct Recent<T> {
    kept: Mutex<Option<(Instant, T)>>,
    outdated: AtomicBool,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { kept: Mutex::new(None), outdated: AtomicBool::new(false) }
    }
}

impl<T: Clone> Recent<T> {
    pub(crate) async fn get(&self, fetch: impl Future<Output = T>) -> T {
        let mut kept = self.kept.lock().await;
        let outdated = self.outdated.swap(false, Ordering::Relaxed);
        kept.take_if(|(at, _)| outdated || at.elapsed() > FRESH_FOR);
        if let Some((_, value)) = &*kept {
            return value.clone();
        }
        let value = fetch.await;
        *kept = Some((Instant::now(), value.clone()));
        value
    }

    /// Makes the next asker fetch it again, and so see a change that was just made.
    pub(crate) fn forget(&self) {
        self.outdated.store(true, Ordering::Relaxed);
    }
}
