//! Notifications between processes.

use std::sync::Arc;

use campanile::store::{Place, Queue, Wake, async_trait};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::encoding;
use crate::fault::Outcome;

/// PostgreSQL's limit.
const NOTICE_BYTES: usize = 7999;

/// Sends the notices of one store.
#[async_trait]
pub trait Notifier: Sync {
    /// Marks this store's notices, which its own nodes have heard already.
    fn origin(&self) -> u64;

    /// Sends one in a transaction of its own, which has nothing to flush to disk.
    async fn send(&self, namespace: &str, notice: Notice) -> Outcome<()>;
}

/// What one store tells the nodes of other processes, as the payload of a notification.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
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

    pub(crate) fn of(wake: &Wake, from: u64) -> Self {
        let Wake::At(places) = wake else { return Self::Look };
        let places = places.iter().map(|place| (place.queue.0.clone(), place.at.as_microsecond()));
        Self::At { from, places: places.collect() }
    }

    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(crate) fn wake(places: Vec<(Arc<str>, i64)>) -> Wake {
        let place = |(queue, at)| Place { queue: Queue(queue), at: encoding::instant(at) };
        Wake::At(places.into_iter().map(place).collect())
    }

    pub(crate) fn payload(&self) -> String {
        let payload = serde_json::to_string(self).ok().filter(|json| json.len() <= NOTICE_BYTES);
        payload.unwrap_or_else(|| Self::Look.payload())
    }
}
