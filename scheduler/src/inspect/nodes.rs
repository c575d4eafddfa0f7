//! Listing nodes.

use std::cmp::Reverse;

use uuid::Uuid;

use super::{NodeInfo, NodeState, Seconds, standing};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::model::key::clip;
use crate::model::{Moment, Node, Space};
use crate::repository::Txn;
use crate::rules::membership;
use crate::store::Scan;

impl Client {
    /// The live nodes, and then those that went within the last hour, each by name and newest
    /// first. Unreadable ones come last.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// for node in client.nodes().await? {
    ///     println!("{} is {}, with {} runs", node.name, node.state, node.running);
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>> {
        let mut txn = self.repository.read().await?;
        Ok(Roster::read(&mut txn).await?.infos(txn.records.now))
    }

    /// One node, by its id, the first eight or more characters of that, or its name. Of several
    /// with one name, it is the first that [`nodes`](Self::nodes) lists.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert!(client.node("web-1").await?.kinds.contains(&"report".into()));
    /// # Ok(()) });
    /// ```
    pub async fn node(&self, name: &str) -> Result<NodeInfo> {
        let found = self
            .nodes()
            .await?
            .into_iter()
            .find(|node| membership::answers_to(node.id, &node.name, name));
        found.ok_or_else(|| Error::not_found(Noun::Node, clip(name, 200)))
    }
}

/// The nodes as of their latest check-ins, which the cluster state does not follow.
#[derive(Default)]
pub(crate) struct Roster {
    pub nodes: Vec<(Node, NodeState)>,
    /// The others, each with what is wrong.
    pub unreadable: Vec<(Uuid, String)>,
}

impl Roster {
    pub async fn read(txn: &mut Txn<'_>) -> Result<Self> {
        let (mut all, mut unreadable, repository) =
            (Vec::new(), Vec::new(), txn.repository.clone());
        for record in txn.scan_all(Scan::of(Space::NODE)).await? {
            let Some(node) = record.body.get::<Node>().cloned() else {
                let why = record.body.fault().unwrap_or_default();
                unreadable.push((record.id.key.parse().unwrap_or_default(), why.into()));
                continue;
            };
            if membership::is_long_gone(&node, txn.records.now) {
                continue;
            }
            let attends = match node.gone {
                // Whoever may not look at the locks still has the leases to go by.
                None => {
                    repository.store.attends(&repository.namespace, node.id).await.unwrap_or(None)
                }
                Some(_) => None,
            };
            let state = standing::node(&node, attends, txn.records.now);
            all.push((node, state));
        }
        Ok(Self::sorted(all, unreadable))
    }

    fn sorted(mut nodes: Vec<(Node, NodeState)>, unreadable: Vec<(Uuid, String)>) -> Self {
        nodes.sort_by_key(|(node, state)| {
            (!state.is_alive(), node.name.clone(), Reverse(node.started))
        });
        Self { nodes, unreadable }
    }

    pub fn alive(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|(_, state)| state.is_alive()).map(|(node, _)| node)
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
            started_at: Some(node.started.into()),
            checked_in_at: Some(node.checked_in.into()),
            check_in_age: Some(Seconds(now.since(node.checked_in))),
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
            problem: None,
        };
        self.nodes.iter().map(info).chain(self.unreadable.iter().map(unreadable)).collect()
    }
}

fn unreadable((id, why): &(Uuid, String)) -> NodeInfo {
    NodeInfo {
        id: *id,
        name: id.to_string(),
        state: NodeState::Unreadable,
        started_at: None,
        checked_in_at: None,
        check_in_age: None,
        lease: Seconds::default(),
        gone_at: None,
        skew_ms: 0,
        running: 0,
        slots: 0,
        kinds: Vec::new(),
        tags: Vec::new(),
        release: String::new(),
        zone_data: String::new(),
        shares_name: false,
        problem: Some(why.clone()),
    }
}
