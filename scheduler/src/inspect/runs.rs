//! Listing and showing runs: those in progress, and history.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::common::instant;
use super::history::{self, Reader, first_at, last_at};
use super::output::Transcript;
use super::walk::{self, bad_cursor};
use super::{Listing, Paging, RunDetail, RunFilter, RunInfo, RunOutput, Seconds, standing};
use crate::client::{Client, could_be_key};
use crate::error::{Error, Noun, Result};
use crate::model::{Cause, RunProgress, Space, binary};
use crate::model::{
    Claim, Detail, Entry, HistoryRecord, Json, Moment, Node, Outcome, RecordId, Run, RunId,
};
use crate::repository::{Txn, pages};
use crate::rules::{WorkingSet, tally};
use crate::store::{Lock, PageId, Scan};

/// Where a listing of runs goes on.
#[derive(serde::Serialize, serde::Deserialize)]
enum Bookmark {
    /// With the runs in progress that come after this one, if any.
    Running(Option<(i64, String)>),
    /// With this page, less so many of its newest records.
    History { at: Moment, serial: i64, skip: usize },
}

impl Bookmark {
    fn parse(cursor: &str) -> Option<Self> {
        binary::from_token(cursor)
    }

    fn history(page: PageId, skip: usize) -> Self {
        Self::History { at: page.at.into(), serial: page.serial, skip }
    }

    fn cursor(&self) -> Option<String> {
        Some(binary::to_token(self))
    }
}

impl Client {
    /// A page of runs: those in progress, and then history, each newest first. A stretch of fires
    /// that did not run is one item. A run that ends between two pages may be on both.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let yesterday = client.now().await? - Duration::from_hours(24);
    /// let filter = RunFilter::default().job("reports/nightly").since(yesterday);
    /// assert_eq!(client.runs(&filter, &Paging::first(20)).await?.items.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn runs(&self, filter: &RunFilter, paging: &Paging) -> Result<Listing<RunInfo>> {
        let position = match &paging.cursor {
            Some(cursor) => Bookmark::parse(cursor).ok_or_else(bad_cursor)?,
            None => Bookmark::Running(None),
        };
        let (mut txn, size) = (self.look().await?, paging.size());
        let mut listing = Listing::new(Vec::new(), None);
        let job = job_of(&mut txn, filter).await?;
        let mut reader = reader(&mut txn, filter, job.as_deref(), size + 1).await?;
        let mut resume = None;
        match position {
            Bookmark::Running(after) => {
                listing.items = running(&mut txn, filter, job.as_deref(), after, size + 1).await?;
                if listing.items.len() > size {
                    listing.items.truncate(size);
                    let last = listing.items.last().map(|run| (run.id.number, run.job.clone()));
                    listing.next = Bookmark::Running(last).cursor();
                    return Ok(listing);
                }
            }
            Bookmark::History { at, serial, skip } => {
                reader.query.until = PageId { serial, ..first_at(at) };
                resume = Some((reader.query.until, skip));
            }
        }
        if filter.outcome != Some(Outcome::Running) {
            fill(&mut txn, reader, resume, filter, size, &mut listing).await?;
        }
        Ok(listing)
    }

    /// One run, in progress or from history, with its arguments, output and other attempts.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let filter = RunFilter::default().job("reports/nightly");
    /// let last = client.runs(&filter, &Paging::first(1)).await?.items.remove(0);
    /// assert_eq!(client.run(&last.id).await?.output, "sent to ops\n");
    /// # Ok(()) });
    /// ```
    pub async fn run(&self, id: &RunId) -> Result<RunDetail> {
        let mut txn = self.look().await?;
        let (job, run, detail) = find(&mut txn, id).await?;
        let stored = txn.records.job(&job).cloned();
        let mut live = stored.iter().flat_map(|job| &job.state.running);
        let live = live.find(|live| live.number == id.number);
        let spec = stored.as_ref().map(|job| &job.spec);

        let is_same = |other: &RunInfo| {
            (other.scheduled_at, other.cause, &other.trigger)
                == (run.scheduled_at, run.cause, &run.trigger)
        };
        let mut attempts = vec![run.clone()];
        let after_snooze = live.map_or(detail.after_snooze, |live| live.fire.snoozed);
        if run.attempt > 1 || after_snooze || run.retry_at.is_some() || run.dead_letter {
            let belongs = |recorded: &HistoryRecord| is_same(&past_info(recorded));
            let recorded =
                history::of_fire(&mut txn, id.job(), run.scheduled_at.into(), belongs).await?;
            attempts.extend(recorded.iter().map(past_info));
            attempts.extend(of_jobs(&mut txn, &[job]).await?.into_iter().filter(is_same));
            attempts.sort_by_key(|attempt| attempt.id.number);
            attempts.dedup_by_key(|attempt| attempt.id.number);
        }
        let output = detail.output.unwrap_or_default();
        Ok(RunDetail {
            kind: run.kind.clone(),
            args: Json::overlay(spec.and_then(|spec| spec.args.as_ref()), detail.args.as_ref()),
            result: detail.result,
            idempotency_key: live.map(|live| live.fire.idempotency_key(self.namespace(), id.job())),
            output: output.text_from(0),
            output_bytes: output.total(),
            attempts,
            run,
        })
    }

    /// The latest attempt at a [manual start](Self::run_now), or `None` while it waits. It is named
    /// by its job and the instant that it carries.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let asked = client.run_now("reports/nightly").await?;
    /// match client.requested_run(&asked.job, asked.scheduled_at).await? {
    ///     Some(run) => println!("{}: {}", run.id, run.outcome),
    ///     None => println!("it waits for its turn"),
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn requested_run(&self, job: &str, at: jiff::Timestamp) -> Result<Option<RunInfo>> {
        let mut txn = self.look().await?;
        let id = walk::load_job(&mut txn, Noun::Job, job).await?;
        let is_it = |run: &RunInfo| run.cause == Cause::Manual && run.scheduled_at == at;
        if let Some(live) = of_jobs(&mut txn, &[id]).await?.into_iter().find(is_it) {
            return Ok(Some(live));
        }
        let recorded = history::of_fire(&mut txn, job, at.into(), |it| is_it(&past_info(it)));
        Ok(recorded.await?.last().map(past_info))
    }

    /// What a run has written from byte `offset` on. To follow it, start at 0 and ask again with
    /// the offset that was returned, for as long as the outcome is `running` or there is `more`.
    /// A node stores output twice a second.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let filter = RunFilter::default().job("reports/nightly");
    /// let last = client.runs(&filter, &Paging::first(1)).await?.items.remove(0);
    /// let output = client.run_output(&last.id, 0).await?;
    /// assert_eq!(output.text, "sent to ops\n");
    /// assert_eq!(client.run_output(&last.id, output.offset).await?.text, "");
    /// # Ok(()) });
    /// ```
    pub async fn run_output(&self, id: &RunId, offset: u64) -> Result<RunOutput> {
        let mut txn = self.look().await?;
        let (_, RunInfo { outcome, progress, .. }, detail) = find(&mut txn, id).await?;
        let (run, kept) = ((id, outcome == Outcome::Running), detail.output.unwrap_or_default());
        let read = Transcript::read(&mut txn, run, &kept, offset).await?;
        Ok(RunOutput { text: read.text(), offset: read.offset, more: read.more, outcome, progress })
    }
}

/// A run, with its job's id and its details. The job is left in the working set.
async fn find(txn: &mut Txn<'_>, id: &RunId) -> Result<(RecordId, RunInfo, Detail)> {
    let job = walk::load_job(txn, Noun::Run, id.job()).await?;
    let live = of_jobs(txn, std::slice::from_ref(&job)).await?;
    if let Some(run) = live.into_iter().find(|run| run.id == *id) {
        let mut runs = txn.records.job(&job).into_iter().flat_map(|job| &job.state.running);
        let args = runs.find(|run| run.number == id.number).and_then(|run| run.fire.args.clone());
        let reported = txn.records.get::<RunProgress>(&RecordId::progress(id.job(), id.number));
        let output = reported.and_then(|reported| reported.output.clone());
        return Ok((job, run, Detail { args, output, ..Detail::default() }));
    }
    // A run's number is the instant of its start, unless the store's clock has been set back.
    let started = Moment::default() + std::time::Duration::from_micros(id.number.max(0) as u64);
    let mut earlier = Reader::newest(Some(id.job()), 8);
    earlier.query.until = last_at(started);
    for mut reader in [Reader::since(id.job(), started), earlier] {
        if let Some(recorded) = reader.find(txn, |recorded| recorded.number == id.number).await? {
            return Ok((
                job,
                past_info(&recorded),
                recorded.detail.map(|d| *d).unwrap_or_default(),
            ));
        }
    }
    Err(Error::not_found(Noun::Run, id))
}

/// The one job whose runs can match, if that is known.
async fn job_of(txn: &mut Txn<'_>, filter: &RunFilter) -> Result<Option<String>> {
    let trigger = filter.trigger.as_deref().filter(|key| could_be_key(key));
    let (None, Some(trigger)) = (&filter.job, trigger) else { return Ok(filter.job.clone()) };
    let id = RecordId::job(trigger);
    txn.load(vec![id.clone()], Lock::None).await?;
    Ok(txn.records.get::<Entry>(&id).map(|entry| entry.job_id(&id).key.to_string()))
}

async fn reader(
    txn: &mut Txn<'_>,
    filter: &RunFilter,
    job: Option<&str>,
    wanted: usize,
) -> Result<Reader> {
    let mut reader = Reader::newest(job, wanted);
    filter.narrow(&mut reader.query);
    if let Some(id) = job.filter(|job| could_be_key(job)).map(RecordId::job) {
        txn.load(vec![id.clone()], Lock::None).await?;
        reader.next_position = txn.records.job(&id).map(|job| job.state.recorded);
    }
    Ok(reader)
}

/// Fills a page up from history.
async fn fill(
    txn: &mut Txn<'_>,
    mut reader: Reader,
    resume: Option<(PageId, usize)>,
    filter: &RunFilter,
    size: usize,
    listing: &mut Listing<RunInfo>,
) -> Result<()> {
    let live: HashSet<_> = listing.items.iter().map(|run| run.id.clone()).collect();
    while reader.may_go_on() {
        for page in reader.next(txn).await? {
            let records = pages::unpack(&page).unwrap_or_else(|why| {
                let (count, at) = (page.runs, page.id.at);
                listing
                    .unreadable
                    .push(format!("{count} runs recorded at {at} cannot be read: {why}"));
                Vec::new()
            });
            let skip = resume.filter(|(id, _)| *id == page.id).map_or(0, |(_, skip)| skip);
            for (nth, recorded) in records.iter().rev().enumerate().skip(skip) {
                if !filter.admits(recorded) || live.contains(&recorded.id()) {
                    continue;
                } else if listing.items.len() == size {
                    listing.next = Bookmark::history(page.id, nth).cursor();
                    return Ok(());
                }
                listing.items.push(past_info(recorded));
            }
        }
    }
    if !reader.is_done() {
        listing.next = Bookmark::history(reader.query.until, 0).cursor();
    }
    Ok(())
}

/// The first `limit` runs in progress that match and come after one, newest first.
async fn running(
    txn: &mut Txn<'_>,
    filter: &RunFilter,
    job: Option<&str>,
    after: Option<(i64, String)>,
    limit: usize,
) -> Result<Vec<RunInfo>> {
    if filter.failed || filter.outcome.is_some_and(|outcome| outcome != Outcome::Running) {
        return Ok(Vec::new());
    }
    let ids = match job {
        Some(job) if !could_be_key(job) => Vec::new(),
        Some(job) => vec![RecordId::enqueued(job), RecordId::job(job)],
        None => claimed(txn).await?,
    };
    let mut runs = selected(txn, &ids, filter).await?;
    runs.retain(|run| {
        filter.until.is_none_or(|until| run.started_at <= Some(until))
            && after.as_ref().is_none_or(|(number, job)| (run.id.number, &run.job) < (*number, job))
    });
    runs.truncate(limit);
    add_progress(txn, &mut runs).await?;
    Ok(runs)
}

/// The jobs that may have a run in progress.
pub(super) async fn claimed(txn: &mut Txn<'_>) -> Result<Vec<RecordId>> {
    let claims = txn.scan_all(Scan::of(Space::CLAIM)).await?;
    let claims = claims.iter().filter_map(|record| record.body.get::<Claim>());
    let mut jobs: Vec<_> = claims.flat_map(|claim| &claim.jobs).cloned().collect();
    jobs.sort_unstable();
    jobs.dedup();
    Ok(jobs)
}

/// The runs in progress of some jobs, newest first, with their progress.
pub(super) async fn of_jobs(txn: &mut Txn<'_>, jobs: &[RecordId]) -> Result<Vec<RunInfo>> {
    let mut runs = in_progress(txn, jobs).await?;
    add_progress(txn, &mut runs).await?;
    Ok(runs)
}

pub(super) async fn in_progress(txn: &mut Txn<'_>, jobs: &[RecordId]) -> Result<Vec<RunInfo>> {
    selected(txn, jobs, &RunFilter::default()).await
}

async fn selected(
    txn: &mut Txn<'_>,
    jobs: &[RecordId],
    filter: &RunFilter,
) -> Result<Vec<RunInfo>> {
    txn.load(jobs.to_vec(), Lock::None).await?;
    let stored = |records: &'_ WorkingSet| -> Vec<(RecordId, Run)> {
        let jobs = jobs.iter().filter_map(|id| Some((id, records.job(id)?)));
        jobs.flat_map(|(id, job)| job.state.running.iter().map(|run| (id.clone(), run.clone())))
            .collect()
    };
    let stored = stored(&txn.records);
    txn.load(stored.iter().map(|(_, run)| RecordId::node(run.node)).collect(), Lock::None).await?;
    let mut runs: Vec<_> =
        stored.iter().filter_map(|(job, run)| live_info(&txn.records, job, run, filter)).collect();
    runs.sort_by_key(|run| Reverse((run.id.number, run.id.job.clone())));
    Ok(runs)
}

pub(super) async fn add_progress(txn: &mut Txn<'_>, runs: &mut [RunInfo]) -> Result<()> {
    let id = |run: &RunInfo| RecordId::progress(&run.job, run.id.number);
    txn.load(runs.iter().map(id).collect(), Lock::None).await?;
    for run in runs {
        run.progress =
            txn.records.get::<RunProgress>(&id(run)).and_then(|found| found.progress.clone());
    }
    Ok(())
}

fn live_info(
    records: &WorkingSet,
    job: &RecordId,
    run: &Run,
    filter: &RunFilter,
) -> Option<RunInfo> {
    let node = records.get::<Node>(&RecordId::node(run.node));
    let recorded = HistoryRecord {
        job: job.clone(),
        kind: records.job(job).map(|job| job.spec.kind.clone()),
        number: run.number,
        position: 0,
        gap: std::time::Duration::ZERO,
        cause: run.fire.cause,
        trigger: run.fire.trigger.clone(),
        scheduled: run.fire.scheduled,
        started: Some(run.started),
        ended: records.now,
        node: node.map(|node| node.name.clone()),
        attempt: run.fire.attempt,
        outcome: Outcome::Running,
        detail: None,
    };
    let (nominal_at, stopping) = (instant(run.fire.nominal), run.stop.is_some());
    let is_alive = node.is_some_and(|node| standing::node(node, None, records.now).is_alive());
    let last_seen = node.map_or(run.started, |node| node.checked_in.max(run.started));
    let last_seen_at = (!is_alive).then(|| last_seen.into());
    let info = filter.admits(&recorded).then(|| past_info(&recorded))?;
    let duration = info.duration.filter(|_| is_alive);
    Some(RunInfo { nominal_at, ended_at: None, duration, stopping, last_seen_at, ..info })
}

pub(super) fn past_info(recorded: &HistoryRecord) -> RunInfo {
    let detail = recorded.detail.as_deref();
    let error = detail.and_then(|detail| detail.message.clone());
    let unwitnessed = detail.is_some_and(|detail| detail.unwitnessed);
    RunInfo {
        id: recorded.id(),
        job: recorded.job.key.to_string(),
        kind: recorded.kind.as_deref().map(String::from),
        trigger: recorded.trigger_key().map(|key| key.to_string()),
        cause: recorded.cause,
        outcome: recorded.outcome,
        attempt: recorded.attempt,
        node: recorded.node.as_deref().map(String::from),
        scheduled_at: recorded.scheduled.into(),
        nominal_at: instant(detail.and_then(|detail| detail.nominal)),
        started_at: instant(recorded.started),
        ended_at: Some(recorded.ended.into()),
        lateness: tally::lateness(recorded).map(Seconds),
        duration: recorded
            .started
            .filter(|_| !unwitnessed)
            .map(|started| Seconds(recorded.ended.since(started))),
        error,
        exit: detail.and_then(|detail| detail.exit),
        stretch: detail.and_then(|detail| detail.stretch),
        retry_at: instant(detail.and_then(|detail| detail.again)),
        dead_letter: detail.is_some_and(|detail| detail.dead),
        progress: None,
        stopping: false,
        last_seen_at: None,
    }
}
