//! A namespace at a glance, and the verdict on it.

use super::report::SHOWN;
use super::verdict::{self, Depth, Facts, Verdict};
use super::walk::{self, MOST_JUDGED};
use super::{Count, Finding, PauseInfo, RunInfo, Sample, Seconds, Status, queues, runs, settings};
use crate::client::Client;
use crate::error::Result;
use crate::model::{Flags, Space};
use crate::store::Scan;

impl Client {
    /// The namespace at a glance, and whether all is well.
    ///
    /// It is not while any [finding](super::FindingKind) is graver than a note.
    /// [`Scheduler::health`](crate::Scheduler::health) gives the same verdict.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let status = client.status().await?;
    /// assert_eq!((status.ok, status.dead_letters), (false, 1));
    /// # Ok(()) });
    /// ```
    pub async fn status(&self) -> Result<Status> {
        // Each part has a transaction of its own, and none waits for another while it holds one.
        let (census, (facts, running, (backlog, backlog_age)), pauses) =
            futures_util::try_join!(self.census(), self.work(), self.all_pauses())?;
        let with = |flags| census.iter().filter(|it| it.0.contains(flags)).map(|it| it.1).sum();
        let verdict = verdict::judge(&facts);
        Ok(Status {
            namespace: self.namespace().into(),
            at: facts.now.into(),
            ok: verdict.is_ok(),
            concerns: verdict.concerns,
            notes: verdict.notes,
            nodes: facts.roster.infos(facts.now),
            triggers: with(Flags::TRIGGER),
            jobs: with(Flags::JOB),
            running,
            overdue_triggers: facts.overdue_triggers.shown(),
            overdue_jobs: facts.overdue_jobs.shown(),
            failing: facts.failing.shown(),
            pauses,
            orphans: with(Flags::TRIGGER | Flags::ORPHANED),
            dead_letters: facts.dead_letters,
            backlog,
            backlog_age,
        })
    }

    /// The concerns and then the notes of [`status`](Self::status), each with its remedy.
    ///
    /// It also reads every stored job and trigger, a batch at a time, and so finds a damaged
    /// record before that is due.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// for finding in client.findings().await? {
    ///     println!("{}: {} {}", finding.severity, finding.message, finding.remedy);
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let facts = verdict::gather(&mut self.repository.read().await?, Depth::Audit).await?;
        let Verdict { concerns, notes } = verdict::judge(&facts);
        Ok([concerns, notes].concat())
    }

    /// Whether the namespace has no node, job, trigger or dead letter on record. Any name is a
    /// namespace, so this is all that gives a mistyped one away.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert!(!client.is_empty().await?);
    /// assert!(Client::new(RamStore::new()).is_empty().await?);
    /// # Ok(()) });
    /// ```
    pub async fn is_empty(&self) -> Result<bool> {
        verdict::is_empty(&mut self.repository.read().await?).await
    }

    /// How many stored jobs and triggers have each combination of flags.
    async fn census(&self) -> Result<Vec<(Flags, u64)>> {
        Ok(self.repository.read().await?.tx.count(&Scan::of(Space::JOB)).await?)
    }

    /// The facts, the runs in progress, and the size and the age of the backlog.
    async fn work(&self) -> Result<(Facts, Sample<RunInfo>, (Count, Option<Seconds>))> {
        let mut txn = self.repository.read().await?;
        let facts = verdict::gather(&mut txn, Depth::Glance).await?;
        let backlog = queues::backlog(&mut txn, &facts.heads).await?;
        let claimed = runs::claimed(&mut txn).await?;
        let running = runs::in_progress(&mut txn, &claimed).await?;
        let mut running = Sample::of(running.into_iter().rev(), SHOWN);
        runs::add_progress(&mut txn, &mut running.first).await?;
        Ok((facts, running, backlog))
    }

    async fn all_pauses(&self) -> Result<Sample<PauseInfo>> {
        let mut txn = self.look().await?;
        let (ids, unread) = walk::flagged(&mut txn, Flags::PAUSED, MOST_JUDGED).await?;
        let own = ids.iter().flat_map(|id| settings::own_pauses(&txn.records, id));
        let all = settings::wide_pauses(&txn.records).into_iter().chain(own);
        Ok(Sample::of(all, SHOWN).capped(unread > 0))
    }
}
