//! What the SQL stores must get right beyond the conformance suite.

mod connecting;
mod failover;
mod gone;
mod inbox;
mod listening;
mod network;
mod outbox;
mod pooler;
mod schema;
mod search_path;
mod servers;
mod tls;
mod urls;

use campanile::store::{
    Access, Body, Changes, Flags, JobStore, Lock, Place, Presence, Queue, QueueRange, Record,
    RecordId, Space, StoreError, StoreResult, Transaction, Version, Wake,
};
use campanile_store_sql::SqlStore;
use campanile_tests::{Database, PATIENCE};
use jiff::Timestamp;
use tokio::time::timeout;

const NAMESPACE: &str = "test";

async fn connect(database: &Database) -> SqlStore {
    SqlStore::connect(database.url()).await.expect("connect")
}

fn id(key: &str) -> RecordId {
    RecordId::new(Space::ENQUEUED, key)
}

fn place() -> Place {
    Place { queue: Queue("ready".into()), at: Timestamp::UNIX_EPOCH }
}

fn record(key: &str) -> Record {
    let body = Body::decode(Space::ENQUEUED, key.as_bytes(), b"");
    Record { id: id(key), version: Version(1), place: Some(place()), flags: Flags::PENDING, body }
}

fn inserting(keys: &[impl AsRef<str>]) -> Changes {
    let insert = keys.iter().map(|key| record(key.as_ref())).collect();
    Changes { insert, wake: vec![place()], ..Changes::default() }
}

fn due(limit: usize) -> QueueRange {
    QueueRange { queue: place().queue, from: place().at, until: place().at, limit }
}

async fn begin(store: &SqlStore) -> Box<dyn Transaction> {
    store.begin(NAMESPACE, Access::Write).await.expect("begin")
}

async fn insert(store: &SqlStore, key: &str) -> StoreResult<()> {
    begin(store).await.commit(&inserting(&[key])).await
}

async fn holds(store: &SqlStore, key: &str) -> StoreResult<bool> {
    Ok(!begin(store).await.get(&[id(key)], Lock::None).await?.items.is_empty())
}

/// A transaction that has locked a record.
async fn lock(store: &SqlStore, key: &str) -> StoreResult<Box<dyn Transaction>> {
    let mut transaction = begin(store).await;
    assert_eq!(transaction.get(&[id(key)], Lock::Wait).await?.items.len(), 1);
    Ok(transaction)
}

async fn attend(store: &SqlStore) -> Box<dyn Presence> {
    store.attend(NAMESPACE, uuid::Uuid::new_v4()).await.expect("attend")
}

/// Looks at the queues only when woken, as a node does, until one holds a record.
async fn hear_of_a_record(presence: &dyn Presence, store: &SqlStore) {
    let hearing = async {
        while presence.woken().await == Wake::Look {
            if !begin(store).await.heads().await.expect("read the heads").items.is_empty() {
                break;
            }
        }
    };
    timeout(PATIENCE, hearing).await.expect("the node should be woken");
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: StoreResult<T>) -> String {
    match result {
        Err(StoreError::Refused(message)) => message,
        other => panic!("expected a refusal, got {other:?}"),
    }
}
