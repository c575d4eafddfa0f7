//! Looking at a namespace: the reports that a [`Client`] gives, and the filters that it takes.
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
mod concerns;
mod dead;
mod explain;
mod export;
mod findings;
mod history;
mod jobs;
mod nodes;
mod queues;
mod report;
mod runs;
#[cfg(feature = "openapi")]
mod schemas;
mod series;
mod settings;
mod standing;
mod status;
mod suggest;
mod triggers;
mod walk;
mod wall_clock;

pub use report::*;
pub use wall_clock::{WallClock, rough_duration};

use crate::client::Client;
use crate::error::Result;
use crate::model::{Declared, Moment};
use crate::repository::Txn;
use crate::rules::ClusterState;

impl Client {
    /// Opens a reading transaction, with the cluster state and the clock up to date.
    async fn look(&self) -> Result<Txn<'static>> {
        let mut txn = self.repository.read().await?;
        txn.refresh_cluster().await?;
        Ok(txn)
    }
}

fn declared_by(cluster: &ClusterState, what: Declared, key: &str) -> Vec<String> {
    cluster.declarers(what, key).map(|(node, _)| node.name.to_string()).collect()
}

/// Whether a value passes a filter's field.
fn passes(wanted: &Option<String>, value: Option<&str>) -> bool {
    wanted.is_none() || wanted.as_deref() == value
}

fn instant(moment: Option<Moment>) -> Option<jiff::Timestamp> {
    moment.map(Moment::timestamp)
}
