//! Listing nodes.

use std::cmp::Reverse;

use super::{NodeInfo, NodeState, Seconds};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::ledger::Txn;
use crate::model::key::clip;
use crate::model::{Moment, Node};
use crate::rules::standing;

impl Client {
    /// Every node on record: the living first, and then by name and newest first.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        let mut txn = self.ledger.read().await?;
        Ok(Roster::read(&mut txn).await?.infos(txn.sheet.now))
    }

    /// One node, by its id, the first eight or more characters of that, or its name. Of several
    /// with one name, it is the first that [`nodes`](Self::nodes) lists.
    pub async fn node(&self, name: &str) -> Result<NodeInfo> {
        let found = self.nodes().await?.into_iter().find(|node| {
            node.name == name || name.len() >= 8 && node.id.to_string().starts_with(name)
        });
        found.ok_or_else(|| Error::not_found(Noun::Node, clip(name, 200)))
    }
}

/// The nodes as of their latest check-ins, which the view does not follow.
pub(super) struct Roster(pub Vec<(Node, NodeState)>);

impl Roster {
    pub async fn read(txn: &mut Txn<'_>) -> Result<Self> {
        let (mut all, ledger) = (Vec::new(), txn.ledger.clone());
        for node in txn.nodes().await? {
            let attends = match node.gone {
                // Whoever may not look at the locks still has the leases to go by.
                None => ledger.store.attends(&ledger.namespace, node.id).await.unwrap_or(None),
                Some(_) => None,
            };
            let state = standing::node(&node, attends, txn.sheet.now);
            all.push((node, state));
        }
        all.sort_by_key(|(node, state)| {
            (!state.is_alive(), node.name.clone(), Reverse(node.started))
        });
        Ok(Self(all))
    }

    pub fn alive(&self) -> impl Iterator<Item = &Node> + Clone {
        self.0.iter().filter(|(_, state)| state.is_alive()).map(|(node, _)| node)
    }

    /// Those that take work.
    pub fn workers(&self) -> impl Iterator<Item = &Node> {
        self.alive().filter(|node| node.takes_work())
    }

    pub fn infos(&self, now: Moment) -> Vec<NodeInfo> {
        let words = |words: &[std::sync::Arc<str>]| words.iter().map(|w| w.to_string()).collect();
        let info = |&(ref node, state): &(Node, NodeState)| NodeInfo {
            id: node.id,
            name: node.name.to_string(),
            state,
            started_at: node.started.into(),
            checked_in_at: node.checked_in.into(),
            check_in_age: Seconds(now.since(node.checked_in)),
            lease: Seconds(node.lease),
            gone_at: node.gone.map(|gone| gone.at.into()),
            skew_ms: node.skew_ms,
            running: node.running,
            slots: node.slots,
            kinds: words(&node.kinds),
            tags: words(&node.tags),
            release: node.release.clone(),
            zone_data: node.zone_data.clone(),
            shares_name: state.is_alive()
                && self.alive().any(|peer| peer.name == node.name && peer.id != node.id),
        };
        self.0.iter().map(info).collect()
    }
}
