//! Pausing, and looking after nodes and the store's clock.

use std::time::Duration;

use jiff::Timestamp;

use super::{Client, Deed, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::key::{clip, group_fault};
use crate::model::{self, Entry, Flags, Moment, Node, NodeMode, RecordId, Scope, Space};
use crate::repository::Txn;
use crate::rules::{edit, membership, pause, reanchor, route, triggers};
use crate::schedule::{IntoInstant, ScheduleError};
use crate::store::{Lock, Scan};

pub(crate) const LONGEST_REASON: usize = 1000;

/// The terms of a pause.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    reason: Option<String>,
    until: Option<Result<Timestamp, ScheduleError>>,
    lasting: Option<Duration>,
}

impl Pause {
    /// A pause that lasts until it is resumed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says why, for whoever finds it. At most 1,000 bytes.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Ends it at an instant.
    #[must_use]
    pub fn until(self, instant: impl IntoInstant) -> Self {
        Self { until: Some(instant.into_instant()), lasting: None, ..self }
    }

    /// Ends it after a while.
    #[must_use]
    pub fn lasting(self, duration: Duration) -> Self {
        Self { until: None, lasting: Some(duration), ..self }
    }
}

/// What [`Client::reanchor`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Reanchored {
    /// How many triggers and waiting starts it brought back.
    pub moved: u64,
}

impl Client {
    /// Stops a trigger, a job, a group or everything from starting. Runs in progress go on.
    pub async fn pause(&self, scope: Scope, terms: Pause) -> Result<()> {
        let (scope, terms) = (&checked(scope)?, &terms);
        let invalid = |message: String| match scope {
            Scope::All => Error::invalid(Noun::Namespace, self.namespace(), message),
            Scope::Group(name) => Error::invalid(Noun::Group, name, message),
            Scope::Job(key) => Error::invalid(Noun::Job, key, message),
            Scope::Trigger(key) => Error::invalid(Noun::Trigger, key, message),
        };
        if let Some(length) = terms.reason.as_ref().map(String::len).filter(|&n| n > LONGEST_REASON)
        {
            let message =
                format!("the reason is {length} bytes long, and the limit is {LONGEST_REASON}");
            return Err(invalid(message));
        }
        let date = terms.until.clone().transpose();
        let date = date.map_err(|why| invalid(format!("the end of the pause: {why}")))?;
        self.act(Deed::of("pause", scope).note(terms.reason.clone()), |mut txn, _| async move {
            load_keeper(&mut txn, scope).await?;
            let since = txn.records.now;
            let until = date.map(Moment::from).or(terms.lasting.map(|long| since + long));
            let (reason, by) = (terms.reason.clone(), self.operator.clone());
            let pause = model::StoredPause {
                since,
                until,
                dated: date.is_some(),
                reason,
                by,
                resumed: false,
            };
            pause::begin(&mut txn.records, scope, pause, invalid)?;
            Ok((txn, ()))
        })
        .await
    }

    /// Ends a pause, and says whether the scope had one of its own. Recurring triggers make up
    /// nothing; a one-shot that fell due does run. Pauses of other scopes stay.
    pub async fn resume(&self, scope: Scope) -> Result<bool> {
        let scope = &checked(scope)?;
        let resume = |mut txn, _| async move {
            load_keeper(&mut txn, scope).await?;
            let chore = pause::end(&mut txn.records, scope)?;
            if let Scope::Trigger(key) = scope {
                let id = RecordId::job(key.clone());
                if triggers::drop_what_is_not_owed(&mut txn.records, &id) == Ok(true) {
                    route::place(&mut txn.records, &id);
                }
            }
            Ok((txn, chore))
        };
        let chore = self.act(Deed::of("resume", scope), resume).await?;
        self.see_through(chore.clone()).await;
        Ok(chore.is_some())
    }

    /// Stops a node from claiming until it is [activated](Self::activate). Its runs go on.
    ///
    /// A node is named by its id, the first eight or more characters of that, or a name that only
    /// one live node has.
    pub async fn standby(&self, node: &str) -> Result<()> {
        self.set_mode("standby", node, NodeMode::Standby).await
    }

    /// Brings a node back from standby.
    pub async fn activate(&self, node: &str) -> Result<()> {
        self.set_mode("activate", node, NodeMode::Active).await
    }

    /// Stops a node from claiming, and has it stop when its runs have ended, however long they take.
    pub async fn drain(&self, node: &str) -> Result<()> {
        self.set_mode("drain", node, NodeMode::Draining).await
    }

    async fn set_mode(&self, verb: &'static str, name: &str, mode: NodeMode) -> Result<()> {
        self.act(Deed::new(verb, Noun::Node, name), |mut txn, _| async move {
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

    /// Brings triggers back after the store's clock was far ahead and has been set right.
    ///
    /// The last unbroken series of instants that a trigger ran while it was ahead is left out when
    /// its time really comes, unless `repeat`. That matters for `fire-all`, which ran every one of
    /// them: without `repeat` such a trigger stays where it is. Delays and pauses that began while
    /// it was ahead count afresh. This works a batch at a time, and may be called again.
    pub async fn reanchor(&self, repeat: bool) -> Result<Reanchored> {
        self.act(Deed::of("reanchor", Scope::All), |mut txn, _| async move {
            let nodes = txn.nodes().await?;
            txn.load(nodes.iter().map(|node| RecordId::node(node.id)).collect(), Lock::Wait)
                .await?;

            reanchor::settings(&mut txn.records);
            nodes
                .iter()
                .for_each(|node| reanchor::node(&mut txn.records, &RecordId::node(node.id)));
            Ok((txn, ()))
        })
        .await?;
        let mut total = Reanchored::default();
        for (space, with) in [
            (Space::JOB, Flags::empty()),
            (Space::REQUEST, Flags::empty()),
            (Space::ENQUEUED, Flags::PENDING),
            (Space::CHORE, Flags::empty()),
        ] {
            let mut scan = Scan { with, ..Scan::of(space) };
            loop {
                let records = self.repository.read().await?.scan(&scan, 500).await?;
                let Some(last) = records.last() else { break };
                scan.after = Some(last.id.key.clone());
                let ids = &records.iter().map(|record| record.id.clone()).collect::<Vec<_>>();
                total.moved += self.repository.retry(|_| self.reanchor_batch(ids, repeat)).await?;
            }
        }
        Ok(total)
    }

    async fn reanchor_batch(&self, ids: &[RecordId], repeat: bool) -> Result<u64> {
        let mut txn = self.repository.write().await?;
        txn.gather(Lock::Wait, |records, needed| {
            needed.extend_from_slice(ids);
            needed.extend(ids.iter().filter_map(|id| Some(records.get::<Entry>(id)?.job_id(id))));
        })
        .await?;
        let moved =
            ids.iter().filter(|id| reanchor::reanchor(&mut txn.records, id, repeat)).count();
        txn.commit().await.map(|_| moved as u64)
    }
}

pub(crate) fn checked(scope: Scope) -> Result<Scope> {
    match &scope {
        Scope::All => {}
        Scope::Group(name) => {
            if let Some(fault) = group_fault(name) {
                return Err(Error::invalid(Noun::Group, name, format!("the name {fault}")));
            }
        }
        Scope::Job(key) => _ = lookup(Noun::Job, key)?,
        Scope::Trigger(key) => _ = lookup(Noun::Trigger, key)?,
    }
    Ok(scope)
}

async fn load_keeper(txn: &mut Txn<'_>, scope: &Scope) -> Result<()> {
    let id = pause::keeper(scope);
    match id.space {
        Space::SETTINGS => txn.refresh_cluster().await.map(drop),
        _ => txn.gather(Lock::Wait, |records, needed| edit::needs(records, &id, needed)).await,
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
