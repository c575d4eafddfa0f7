//! Watching the store's inbox. Those who insert into it send no notice, which would slow their commits.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::client::Intake;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::engine::publisher::Publisher;
use crate::error::{Error, Result};
use crate::store::{Lock, StoreError};

/// Leaves 50 ms of the promised 250 for taking the rows.
const POLL: Duration = Duration::from_millis(200);
/// Lets a steady stream of rows gather into batches.
const GATHER: Duration = Duration::from_millis(20);
/// How long a node goes on polling after it has found a row.
const EAGER_FOR: Duration = Duration::from_secs(60);

/// A node polls if it `is_asked` to, declares kinds, or has found rows lately.
pub(crate) async fn watch(host: Arc<Host>, publisher: Publisher, is_asked: bool) {
    let mut intake = Intake::new(host.client.clone(), host.id, host.name.clone());
    let (mut trouble, mut found_at) = (Trouble::default(), None::<Instant>);
    while !host.stopping.is_cancelled() {
        let is_eager = is_asked
            || host.identity.declares_kinds()
            || found_at.is_some_and(|at| at.elapsed() < EAGER_FOR);
        match trouble.note("reading the inbox", empty(&host, &publisher, &mut intake).await) {
            Some(true) => {
                found_at = Some(Instant::now());
                sleep(GATHER).await;
            }
            Some(false) if !is_eager => host.inbox.rest().await,
            Some(false) | None => sleep(POLL).await,
        }
    }
    std::future::pending().await
}

/// Says whether there were any rows.
async fn empty(host: &Host, publisher: &Publisher, intake: &mut Intake) -> Result<bool> {
    // On SQLite a locking read would keep the callers from writing.
    if host.repository.read().await?.tx.inbox(1, Lock::None).await?.is_empty() {
        return Ok(false);
    }
    while !host.stopping.is_cancelled() {
        let (committed, more) = match intake.take().await {
            Ok(Some(taken)) => taken,
            Ok(None) | Err(Error::Store(StoreError::Conflict)) => break,
            Err(error) => return Err(error),
        };
        publisher.committed(&committed);
        if !more {
            break;
        }
    }
    Ok(true)
}
