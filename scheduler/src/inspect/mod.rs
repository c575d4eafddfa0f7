//! Looking at a namespace: the reports that a [`Client`](crate::Client) gives, and the filters
//! that it takes.
//!
//! Every report is read without locks, needs no running node, and takes a bounded amount of work
//! unless it says otherwise. Its JSON is what the command line and the HTTP API print.
//!
//! ```
//! use campanile::Client;
//! use campanile::inspect::{Paging, TriggerFilter, TriggerState};
//!
//! async fn print_paused(client: &Client) -> campanile::Result<()> {
//!     let filter = TriggerFilter::default().state(TriggerState::Paused);
//!     let mut paging = Paging::default();
//!     loop {
//!         let page = client.triggers(&filter, &paging).await?;
//!         for trigger in page.items {
//!             println!("{}: {}", trigger.key, trigger.schedule);
//!         }
//!         let Some(next) = page.next else { return Ok(()) };
//!         paging.cursor = Some(next);
//!     }
//! }
//! ```

mod agenda;
mod batches;
mod common;
mod coverage;
mod dead;
mod explain;
mod export;
mod history;
mod holds;
mod jobs;
mod lines;
mod nodes;
mod output;
mod pipelines;
mod queues;
mod report;
mod run_filter;
mod runs;
#[cfg(feature = "openapi")]
mod schemas;
pub(crate) mod series;
mod settings;
mod standing;
mod status;
mod suggest;
mod triggers;
pub(crate) mod verdict;
mod walk;
mod wall_clock;
mod workflow;
pub(crate) mod zone_data;

pub use report::*;
pub use wall_clock::{WallClock, rough_duration};
