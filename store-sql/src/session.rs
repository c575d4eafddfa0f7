//! When a transaction on the store's own connections begins and commits.

use std::sync::Arc;

use campanile::store::{Changes, StoreResult, async_trait};

use crate::driver::{Rows, Statement, Write};
use crate::execute::{Open, fetch_alone, write_alone};
use crate::fault::{Fault, Outcome};
use crate::pool::Pool;
use crate::shared::Shared;
use crate::transaction::Line;

/// Holds no connection until it locks: each read before that is a transaction of its own.
pub(crate) struct Session {
    store: Arc<Shared>,
    readers: Arc<Pool>,
    writers: Arc<Pool>,
    state: State,
}

enum State {
    Unlocked,
    Open(Open),
    /// A call failed or was dropped, and the locks went with its connection.
    Abandoned,
}

impl Session {
    pub(crate) fn new(store: &Arc<Shared>) -> Self {
        let (readers, writers) = (store.readers.clone(), store.writers.clone());
        Self { store: store.clone(), readers, writers, state: State::Unlocked }
    }

    /// One that uses only `pool`.
    pub(crate) fn on(store: &Arc<Shared>, pool: &Arc<Pool>) -> Self {
        let (readers, writers) = (pool.clone(), pool.clone());
        Self { store: store.clone(), readers, writers, state: State::Unlocked }
    }

    fn take_open(&mut self) -> Outcome<Option<Open>> {
        match std::mem::replace(&mut self.state, State::Abandoned) {
            State::Unlocked => Ok(None),
            State::Open(open) => Ok(Some(open)),
            State::Abandoned => Err(Fault::Declined("the transaction was abandoned".into())),
        }
    }

    async fn send(&mut self, write: Write<'_>) -> StoreResult<()> {
        let open = self.take_open();
        let (dialect, location) = (self.store.dialect, self.store.location.as_str());
        let unsent = |fault: Fault| fault.at(location);
        let mut open = match open.map_err(unsent)? {
            Some(open) => open,
            None => {
                let lease = self.writers.lease().await.map_err(unsent)?;
                if dialect.writes_at_once && lease.connection.is_direct() {
                    return write_alone(lease, write).await.map_err(|f| f.at_commit(location));
                }
                Open::begin_on(lease, &self.writers, dialect).await.map_err(unsent)?
            }
        };
        open.write(write).await.map_err(unsent)?;
        open.commit().await.map_err(|fault| fault.at_commit(location))
    }
}

#[async_trait]
impl Line for Session {
    async fn read(&mut self, mut statement: Statement, locks: bool) -> Outcome<Rows> {
        let mut open = match self.take_open()? {
            Some(open) => open,
            None if locks => Open::begin(&self.writers, self.store.dialect).await?,
            None => {
                self.state = State::Unlocked;
                return fetch_alone(&self.readers, self.store.dialect, statement).await;
            }
        };
        let rows = open.fetch(&mut statement).await?;
        self.state = State::Open(open);
        Ok(rows)
    }

    async fn commit(&mut self, namespace: &str, changes: &Changes) -> StoreResult<()> {
        let store = self.store.clone();
        let news = store.bell.prepare(namespace, &changes.wake);
        let notice = news.notice();
        let sent = self.send(Write { namespace, changes, notice, reusable: true, as_guest: false });
        let sent = sent.await;
        news.publish(&sent).await;
        sent
    }
}
