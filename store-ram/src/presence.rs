use std::sync::Arc;

use campanile::store::{Access, Presence, StoreResult, Transaction, Wake, async_trait};
use uuid::Uuid;

use crate::attendance::Inbox;
use crate::environment::Environment;
use crate::namespace::Namespace;
use crate::transaction::RamTransaction;

pub(crate) struct RamPresence {
    environment: Environment,
    namespace: Arc<Namespace>,
    inbox: Arc<Inbox>,
}

impl RamPresence {
    pub(crate) fn new(environment: Environment, namespace: Arc<Namespace>, node: Uuid) -> Self {
        let inbox = namespace.attendance.enter(node);
        Self { environment, namespace, inbox }
    }
}

#[async_trait]
impl Presence for RamPresence {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        // Writers take turns in order of arrival, so none can be starved.
        Ok(Box::new(RamTransaction::new(
            self.environment.clone(),
            self.namespace.clone(),
            Access::Write,
        )))
    }

    fn is_exact(&self) -> bool {
        true
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        Ok(self.namespace.attendance.includes(node))
    }

    async fn woken(&self) -> Wake {
        self.inbox.next().await
    }
}

impl Drop for RamPresence {
    fn drop(&mut self) {
        self.namespace.attendance.leave(&self.inbox);
    }
}
