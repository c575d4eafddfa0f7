//! Every store passes the conformance suite.

use std::sync::Arc;

use campanile::store::JobStore;
use campanile_tests::Backend;

async fn two_stores(backend: Backend) -> (Arc<dyn JobStore>, Arc<dyn JobStore>) {
    let database = backend.database().await;
    (database.store().await, database.store().await)
}

mod memory {
    campanile::conformance_tests!(super::two_stores(super::Backend::Memory).await);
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
