//! One node's line to the store.

use std::sync::Arc;

use campanile::store::{Presence, StoreResult, Transaction, Wake, async_trait};
use tokio::task::JoinHandle;
use uuid::Uuid;

use crate::endpoint::Attendance;
use crate::mailbox::Mailbox;
use crate::pool::Pool;
use crate::session::Session;
use crate::shared::Shared;
use crate::transaction::{SqlTransaction, check_namespace};

pub(crate) struct SqlPresence {
    store: Arc<Shared>,
    /// Dialled on first use, so that it belongs to the runtime that checks in.
    own: Option<Arc<Pool>>,
    attendance: Option<Arc<dyn Attendance>>,
    mailbox: Arc<Mailbox>,
    watcher: JoinHandle<()>,
}

impl SqlPresence {
    pub(crate) async fn new(store: Arc<Shared>, namespace: &str, node: Uuid) -> StoreResult<Self> {
        check_namespace(namespace)?;
        let attendance = store.endpoint.attend(namespace, node).await;
        let attendance = attendance.map_err(|fault| fault.at(&store.location))?;
        let mailbox = store.bell.subscribe(namespace);
        let watcher = tokio::spawn({
            let (store, mailbox) = (store.clone(), mailbox.clone());
            async move { store.endpoint.watch(&store.bell, &mailbox).await }
        });
        // With one writer, a fair turn at its connection beats competing for the file's lock.
        let own = (!store.dialect.has_one_writer).then(|| store.private_pool());
        Ok(Self { store, own, attendance, mailbox, watcher })
    }
}

#[async_trait]
impl Presence for SqlPresence {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        let session = match &self.own {
            Some(own) => Session::on(&self.store, own),
            None => Session::new(&self.store),
        };
        SqlTransaction::over(session, &self.store, &self.mailbox.namespace)
    }

    fn is_exact(&self) -> bool {
        self.attendance.is_some()
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        let Some(attendance) = &self.attendance else { return Ok(true) };
        let attends = self.store.endpoint.check().and_then(|()| attendance.attends(node));
        attends.map_err(|fault| fault.at(&self.store.location))
    }

    async fn woken(&self) -> Wake {
        self.mailbox.next().await
    }
}

impl Drop for SqlPresence {
    fn drop(&mut self) {
        self.watcher.abort();
    }
}
