/// A kind of store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// The in-memory store.
    Memory,
    /// A SQLite file.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// MariaDB, or the server that `CAMPANILE_TEST_MYSQL` names.
    Mysql,
}

/// Turns each function into a module with one test per backend.
///
/// A list in front narrows the backends; without one, there are all four.
///
/// ```
/// campanile_tests::on_backends! {
///     async fn a_store_opens(backend: Backend) {
///         backend.database().await.store().await;
///     }
///
///     #[on(postgres, mysql)]
///     async fn a_server_restarts(backend: Backend) {
///         Server::private(backend).await.restart().await;
///     }
/// }
/// ```
#[macro_export]
macro_rules! on_backends {
    ($(
        $(#[doc = $doc:literal])*
        $(#[on($($on:ident),+)])?
        async fn $name:ident($backend:ident: $type:ty) $body:block
    )*) => {$(
        $(#[doc = $doc])*
        #[cfg(test)]
        async fn $name($backend: $type) $body

        #[cfg(test)]
        mod $name {
            $crate::on_backends!(@tests $name $($($on)+)?);
        }
    )*};
    (@tests $name:ident) => {
        $crate::on_backends!(@tests $name memory sqlite postgres mysql);
    };
    (@tests $name:ident $($on:ident)+) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $on() {
            super::$name($crate::on_backends!(@backend $on)).await;
        }
    )+};
    (@backend memory) => { $crate::Backend::Memory };
    (@backend sqlite) => { $crate::Backend::Sqlite };
    (@backend postgres) => { $crate::Backend::Postgres };
    (@backend mysql) => { $crate::Backend::Mysql };
}
