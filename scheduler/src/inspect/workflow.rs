//! The jobs and batches that are tied to one another, as a graph.

use std::collections::BTreeSet;

use super::{Workflow, WorkflowStep, batches, jobs, walk};
use crate::client::{Client, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::{List, RecordId, Space, StoredBatch, Tie};
use crate::repository::Txn;
use crate::rules::ties;
use crate::store::Lock;

const MOST_STEPS: usize = 60;
/// A larger batch is one step, which its counts describe.
const MOST_MEMBERS: u64 = 24;

impl Client {
    /// The pipeline around an enqueued job or a batch: what it follows, what follows it, the
    /// members of batches of up to 24, and so on outwards, for at most 60 steps.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let first = client.enqueue(Receipt { order: 7 }).await?;
    /// client.enqueue(Enqueue::new(Receipt { order: 8 }).after(&first)).await?;
    /// let steps = client.workflow(&first).await?.steps;
    /// assert_eq!(steps[1].after, [0]);
    /// # Ok(()) });
    /// ```
    pub async fn workflow(&self, key: impl AsRef<str>) -> Result<Workflow> {
        let (key, mut txn) = (lookup(Noun::Job, key.as_ref())?, self.look().await?);
        let either = [RecordId::batch(key.clone()), RecordId::enqueued(key.clone())];
        txn.load(either.to_vec(), Lock::None).await?;
        let first = either.into_iter().find(|id| txn.records.exists(id));
        let mut graph = Neighbourhood::default();
        graph.ids.push(first.ok_or_else(|| Error::not_found(Noun::Job, &key))?);
        let mut explored = 0;
        while explored < graph.ids.len() {
            graph.explore(&mut txn, explored).await?;
            explored += 1;
        }
        graph.report(&mut txn).await
    }
}

/// An edge leads from what comes first to what waits for it, by their places in `ids`.
#[derive(Default)]
struct Neighbourhood {
    ids: Vec<RecordId>,
    follows: BTreeSet<(usize, usize)>,
    members: BTreeSet<(usize, usize)>,
    truncated: bool,
}

impl Neighbourhood {
    fn place(&mut self, id: RecordId) -> Option<usize> {
        let known = self.ids.iter().position(|it| *it == id);
        if known.is_none() && self.ids.len() < MOST_STEPS {
            self.ids.push(id);
            return Some(self.ids.len() - 1);
        }
        self.truncated |= known.is_none();
        known
    }

    /// Adds the neighbours of a step that is in the working set, and loads them.
    async fn explore(&mut self, txn: &mut Txn<'_>, own: usize) -> Result<()> {
        let id = self.ids[own].clone();
        let found = ties::party(&txn.records, &id).zip(ties::of(&txn.records, &id).cloned());
        let Some((party, tied)) = found else { return Ok(()) };
        let is_small =
            txn.records.get::<StoredBatch>(&id).is_some_and(|it| it.total <= MOST_MEMBERS);
        let lists = [List::Predecessors, List::Followers].into_iter();
        for list in lists.chain(is_small.then_some(List::Members)) {
            let others = txn.tied((&party, &tied), list, MOST_STEPS).await?;
            txn.load(others.iter().map(|Tie(it, _)| it.id()).collect(), Lock::None).await?;
            for Tie(other, _) in others.iter().filter(|it| ties::is_stored(&txn.records, &it.0)) {
                let Some(other) = self.place(other.id()) else { break };
                match list {
                    List::Predecessors => self.follows.insert((other, own)),
                    List::Followers => self.follows.insert((own, other)),
                    List::Members => self.members.insert((other, own)),
                };
            }
        }
        if let Some(batch) = tied.batches.first().cloned().map(RecordId::batch) {
            txn.load(vec![batch.clone()], Lock::None).await?;
            let batch = txn.records.exists(&batch).then(|| self.place(batch)).flatten();
            self.members.extend(batch.map(|batch| (own, batch)));
        }
        Ok(())
    }

    async fn report(self, txn: &mut Txn<'_>) -> Result<Workflow> {
        let enqueued = self.ids.iter().filter(|id| id.space == Space::ENQUEUED);
        walk::load(txn, &Vec::from_iter(enqueued.cloned())).await?;
        let running = batches::running_members(txn).await?;
        let step = |(own, id): (usize, &RecordId)| {
            let is_batch = id.space == Space::BATCH;
            WorkflowStep {
                job: (!is_batch).then(|| jobs::info(&txn.records, id)).flatten(),
                batch: is_batch.then(|| batches::info(&txn.records, id, &running)).flatten(),
                after: self.follows.iter().filter(|it| it.1 == own).map(|it| it.0).collect(),
                part_of: self.members.iter().find(|it| it.0 == own).map(|it| it.1),
            }
        };
        let steps = self.ids.iter().enumerate().map(step).collect();
        Ok(Workflow { steps, truncated: self.truncated })
    }
}
