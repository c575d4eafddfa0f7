//! What the clones, transactions and nodes of one store have in common.

use std::sync::Arc;
use std::time::Duration;

use crate::bell::Bell;
use crate::dialect::Dialect;
use crate::driver::{Rows, Statement};
use crate::endpoint::Endpoint;
use crate::execute::fetch_alone;
use crate::fault::Outcome;
use crate::pool::{Pool, TRUSTED_FOR};

/// The most connections that a store opens, besides two for each node.
const CONNECTIONS: u32 = 10;

pub(crate) struct Shared {
    pub(crate) endpoint: Arc<dyn Endpoint>,
    pub(crate) dialect: &'static Dialect,
    pub(crate) location: String,
    pub(crate) bell: Bell,
    pub(crate) readers: Arc<Pool>,
    /// The same pool, unless the database takes one writer at a time.
    pub(crate) writers: Arc<Pool>,
}

impl Shared {
    pub(crate) fn new(endpoint: Arc<dyn Endpoint>) -> Arc<Self> {
        let (dialect, location) = (endpoint.dialect(), endpoint.location());
        let pool = |size| Pool::new(endpoint.clone(), size, TRUSTED_FOR);
        let readers = pool(CONNECTIONS);
        let writers = if dialect.has_one_writer { pool(1) } else { readers.clone() };
        let bell = Bell::new(dialect, readers.clone());
        Arc::new(Self { endpoint, dialect, location, bell, readers, writers })
    }

    /// One connection that nobody else uses. It is never pinged: a check-in finds out by itself
    /// that it is dead, and on a slow network has no round trip to spare.
    pub(crate) fn private_pool(&self) -> Arc<Pool> {
        Pool::new(self.endpoint.clone(), 1, Duration::MAX)
    }

    /// Runs a statement that may safely run twice.
    pub(crate) async fn fetch(&self, statement: Statement) -> Outcome<Rows> {
        fetch_alone(&self.readers, self.dialect, statement).await
    }
}
