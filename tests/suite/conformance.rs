//! Every store passes the conformance suite.

use std::sync::Arc;

use campanile::store::JobStore;
use campanile_tests::Backend;

async fn two_stores(backend: Backend) -> (Arc<dyn JobStore>, Arc<dyn JobStore>) {
    let database = backend.database().await;
    (database.store().await, database.store().await)
}

mod memory {
    campanile::conformance_tests!({
        let store = campanile_store_ram::RamStore::new();
        (store.clone(), store)
    });
}

mod sqlite {
    campanile::conformance_tests!(super::two_stores(super::Backend::Sqlite).await);
}

mod postgres {
    campanile::conformance_tests!(super::two_stores(super::Backend::Postgres).await);
}

mod mysql {
    campanile::conformance_tests!(super::two_stores(super::Backend::Mysql).await);
}

/// All cases share one database here, each in its own namespaces.
mod pgbouncer {
    use campanile_tests::{Backend, Database, Server};
    use tokio::sync::OnceCell;

    static POOLED: OnceCell<(Server, Database)> = OnceCell::const_new();

    async fn pooled() -> (Server, Database) {
        let settings = ["default_pool_size = 200", "max_client_conn = 500"];
        Backend::Postgres.database().await.pooled(&settings).await
    }

    campanile::conformance_tests!({
        let (_, database) = POOLED.get_or_init(pooled).await;
        (database.store().await, database.store().await)
    });
}
