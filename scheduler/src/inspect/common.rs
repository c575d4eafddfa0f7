//! What several reports need.

use crate::client::Client;
use crate::error::Result;
use crate::model::{Declared, Moment};
use crate::repository::Txn;
use crate::rules::ClusterState;

impl Client {
    /// Opens a reading transaction, with the cluster state and the clock up to date.
    pub(super) async fn look(&self) -> Result<Txn<'static>> {
        let mut txn = self.repository.read().await?;
        txn.refresh_cluster().await?;
        Ok(txn)
    }
}

pub(super) fn declared_by(cluster: &ClusterState, what: Declared, key: &str) -> Vec<String> {
    cluster.declarers(what, key).map(|(node, _)| node.name.to_string()).collect()
}

/// Whether a value passes a filter's field.
pub(super) fn passes(wanted: &Option<String>, value: Option<&str>) -> bool {
    wanted.is_none() || wanted.as_deref() == value
}

pub(super) fn instant(moment: Option<Moment>) -> Option<jiff::Timestamp> {
    moment.map(Moment::timestamp)
}
