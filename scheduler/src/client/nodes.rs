//! Putting nodes on standby, and draining them.

use super::handle::Client;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::key::clip;
use crate::model::{Moment, Node, NodeMode, RecordId};
use crate::rules::membership;
use crate::store::Lock;

impl Client {
    /// Stops a node from claiming until it is [activated](Self::activate). Its runs go on.
    ///
    /// A node is named by its id, the first eight or more characters of that, or a name that only
    /// one live node has.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// client.standby("web-1").await?;
    /// assert_eq!(client.node("web-1").await?.state, NodeState::Standby);
    /// # Ok(()) });
    /// ```
    pub async fn standby(&self, node: &str) -> Result<()> {
        self.set_mode("standby", node, NodeMode::Standby).await
    }

    /// Brings a node back from standby.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// client.standby("web-1").await?;
    /// client.activate("web-1").await?;
    /// assert_eq!(client.node("web-1").await?.state, NodeState::Live);
    /// # Ok(()) });
    /// ```
    pub async fn activate(&self, node: &str) -> Result<()> {
        self.set_mode("activate", node, NodeMode::Active).await
    }

    /// Stops a node from claiming, and has it stop when its runs have ended, however long they take.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// client.drain("web-1").await?;
    /// assert_ne!(client.node("web-1").await?.state, NodeState::Live);
    /// # Ok(()) });
    /// ```
    pub async fn drain(&self, node: &str) -> Result<()> {
        self.set_mode("drain", node, NodeMode::Draining).await
    }

    async fn set_mode(&self, verb: &'static str, name: &str, mode: NodeMode) -> Result<()> {
        // The log of actions outlives a node's record, and with it the meaning of its id.
        let cluster = self.repository.refresh().await?;
        let meant = cluster.nodes.iter().find(|it| membership::answers_to(it.id, &it.name, name));
        let operation = Operation::new(verb, Noun::Node, meant.map_or(name, |node| &node.name));
        self.apply(operation, |mut txn, _| async move {
            let nodes = txn.nodes().await?;
            let id = find_node(&nodes, name, txn.records.now)?;
            txn.load(vec![RecordId::node(id)], Lock::Wait).await?;
            let node = txn.records.get::<Node>(&RecordId::node(id));
            if node.is_some_and(|node| node.mode == NodeMode::Draining && mode != node.mode) {
                return Err(Error::Refused(format!("node {name:?} is stopping")));
            }
            membership::set_mode(&mut txn.records, id, mode);
            Ok((txn, ()))
        })
        .await
    }
}

fn find_node(nodes: &[Node], name: &str, now: Moment) -> Result<uuid::Uuid> {
    let is_named = |node: &&Node| membership::answers_to(node.id, &node.name, name);
    let mut named: Vec<_> =
        nodes.iter().filter(|node| node.gone.is_none()).filter(is_named).collect();
    if named.iter().any(|node| now < node.lease_ends()) {
        named.retain(|node| now < node.lease_ends());
    }
    match named[..] {
        [] => Err(Error::not_found(Noun::Node, clip(name, 200))),
        [node] => Ok(node.id),
        _ => {
            let ids: Vec<_> = named.iter().map(|node| node.id.to_string()).collect();
            Err(Error::Refused(format!(
                "several nodes are called {name:?}: name one of {}",
                ids.join(", ")
            )))
        }
    }
}
