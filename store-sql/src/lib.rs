//! PostgreSQL, MySQL, MariaDB and SQLite stores for campanile.
//!
//! ```no_run
//! # async fn example() -> campanile::store::StoreResult<()> {
//! use campanile_store_sql::SqlStore;
//!
//! let store = SqlStore::connect("postgres://app@localhost/app").await?;
//! # Ok(())
//! # }
//! ```
//!
//! The features `postgres`, `mysql` and `sqlite` are on by default. `tls` adds encrypted
//! connections through rustls; any TLS feature of sqlx does as well. A URL that names no TLS mode
//! verifies the server, unless that is on loopback or a socket.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(any(feature = "postgres", feature = "mysql", feature = "sqlite")),
    allow(dead_code, unused_imports, unused_macros)
)]

mod bell;
mod dialect;
mod driver;
mod encoding;
mod endpoint;
mod execute;
mod fault;
mod inbox;
mod mailbox;
#[cfg(feature = "mysql")]
mod mysql;
mod notice;
mod outbox;
mod parameters;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod presence;
mod schema;
mod select;
mod session;
mod shared;
mod source;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(any(feature = "mysql", feature = "sqlite"))]
mod stepwise;
mod store;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod tls;
mod transaction;
mod upgrade;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod url;

pub use outbox::{InTransaction, SqlConnection};
pub use source::Source;
pub use store::{Description, SqlStore};
