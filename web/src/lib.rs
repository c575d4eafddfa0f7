//! The HTTP API and dashboard of campanile, as an axum router that can be mounted under any path.
//!
//! ```
//! use campanile_web::{Authorization, Tokens, Web};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (store, token) = (campanile_store_ram::RamStore::new(), "a-long-random-text");
//! let scheduler = campanile::Scheduler::builder(store, ()).start().await?;
//! let web = Web::for_node(&scheduler, Authorization::tokens(Tokens::new(token)?));
//! let app: axum::Router = axum::Router::new().nest_service("/cron", web.router());
//! # Ok(scheduler.stop().await?) }
//! ```
//!
//! Everything here calls [`Client`](campanile::Client), as the command line does, and decides nothing itself.

mod address;
mod api;
mod app;
mod auth;
mod dashboard;
mod guard;
mod limits;
mod probes;
mod problem;
mod recent;
mod router;
mod server;

use crate::app::App;
pub use crate::app::Web;
pub use crate::auth::{Authorization, BadToken, Operator, Tokens};
pub use crate::server::serve;
