//! Noticing that the machine has newer zone data than the node, and that it would move fires.
//!
//! What is found goes into the node's record at its next check-in, where the verdict reads it.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::error::{Error, Result};
use crate::inspect::zone_data::moved_triggers;
use crate::model::MovedTriggers;
use crate::schedule::NewerZoneData;

/// Triggers come and go, so they are read again after this many times as long as that took.
const REST: u32 = 200;
const SHORTEST_REST: Duration = Duration::from_secs(60);

/// Asks the store nothing unless the machine's data is newer, and sets some clock differently.
pub(crate) async fn watch(host: Arc<Host>) {
    let (mut trouble, mut compared, mut again) = (Trouble::default(), None, Instant::now());
    loop {
        let (newer, began) = (NewerZoneData::on_this_host(), Instant::now());
        if newer != compared || again <= began {
            let found = match &newer {
                Some(newer) => compare(&host, newer.clone()).await,
                None => Ok(None),
            };
            if let Some(found) = trouble.note("comparing the machine's zone data", found) {
                report(&host, found);
            }
            (compared, again) = (newer, began + (began.elapsed() * REST).max(SHORTEST_REST));
        }
        sleep(host.lease.interval()).await;
    }
}

async fn compare(host: &Host, newer: NewerZoneData) -> Result<Option<MovedTriggers>> {
    let (version, folder) = (newer.version.clone(), newer.folder.display().to_string());
    let now = host.repository.clock.now().into();
    let shifts = spawn_blocking(move || newer.shifts(now)).await;
    let shifts = shifts.unwrap_or_else(|error| Err(error.to_string())).map_err(Error::Refused)?;
    if shifts.is_empty() {
        return Ok(None);
    }
    let (count, first) = moved_triggers(&host.repository, &shifts).await?;
    Ok((count > 0).then_some(MovedTriggers { version, folder, count, first }))
}

fn report(host: &Host, found: Option<MovedTriggers>) {
    let before = std::mem::replace(&mut *host.vitals.moved_triggers.lock(), found.clone());
    if let Some(MovedTriggers { version, folder, count, .. }) = found.filter(|_| before.is_none()) {
        tracing::warn!(
            version,
            folder,
            triggers = count,
            "this machine has newer zone data, which would move fires; to take it, restart every \
             node with CAMPANILE_ZONE_DATA set to that folder"
        );
    }
}
