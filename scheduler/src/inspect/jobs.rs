//! Listing and showing jobs, stored and enqueued.

use super::common::{declared_by, instant, passes};
use super::settings::pause_of;
use super::walk::{self, Keys, Pass};
use super::{JobDetail, JobFilter, JobInfo, JobOrigin, JobState, Listing, Paging, TriggerFilter};
use super::{WaitingStart, runs, standing, triggers};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::model::{Declared, Entry, Flags, JobOptions, Record, RecordId, Request, Search, Space};
use crate::repository::Txn;
use crate::rules::{Subject, WorkingSet, chores};
use crate::store::Scan;

/// The most triggers, and the most waiting starts, that are shown with a job.
const MOST_SHOWN: usize = 100;

impl Client {
    /// A page of jobs: the stored ones by key, and then the enqueued ones.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let dead = JobFilter::default().kind("charge").state(JobState::Dead);
    /// assert_eq!(client.jobs(&dead, &Paging::first(20)).await?.items.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn jobs(&self, filter: &JobFilter, paging: &Paging) -> Result<Listing<JobInfo>> {
        let mut txn = self.look().await?;
        let keys = Keys::new(&filter.group, &filter.prefix);
        let search = filter.search.as_deref().map(Search::new);
        let failing = if filter.failing { Flags::FAILING } else { Flags::empty() };
        let mut plan = Vec::new();
        for (origin, space) in
            [(JobOrigin::Stored, Space::JOB), (JobOrigin::Enqueued, Space::ENQUEUED)]
        {
            if let Some(all) =
                keys.pass(space).filter(|_| filter.origin.is_none_or(|o| o == origin))
            {
                plan.extend(narrow(&all.with(Flags::JOB | failing), filter.state, &txn.records));
            }
        }
        walk::walk(&mut txn, &walk::searching(plan, &filter.search), paging, |records, id| {
            keys.admit(&id.key).then(|| info(records, id))?.filter(|job| {
                let texts = [&job.kind, &job.options.description, &job.error].into_iter().flatten();
                let is_found = |search: &Search| {
                    search.finds(texts.chain([&job.key]))
                        || search.is(job.state)
                        || job.failing && search.is("failing")
                };
                passes(&filter.kind, job.kind.as_deref())
                    && passes(&filter.batch, job.batch.as_deref())
                    && search.as_ref().is_none_or(is_found)
                    && filter.state.is_none_or(|state| state == job.state)
            })
        })
        .await
    }

    /// One stored or enqueued job, with its triggers, its runs in progress and its waiting starts.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let detail = client.job("reports/nightly").await?;
    /// assert_eq!(detail.job.recent, [Outcome::Succeeded; 3]);
    /// # Ok(()) });
    /// ```
    pub async fn job(&self, key: &str) -> Result<JobDetail> {
        let mut txn = self.look().await?;
        let id = walk::load_job(&mut txn, Noun::Job, key).await?;
        let job = info(&txn.records, &id).ok_or_else(|| Error::not_found(Noun::Job, key))?;
        let rare = txn.records.job(&id).map(|job| job.state.rare().clone()).unwrap_or_default();
        let runs = runs::of_jobs(&mut txn, std::slice::from_ref(&id)).await?;
        let waiting = waiting(&mut txn, &id).await?;
        let mut schedules = Vec::new();
        if job.triggers > 0 {
            let filter = TriggerFilter { job: Some(key.into()), ..TriggerFilter::default() };
            schedules = triggers::list(&mut txn, &filter, &Paging::first(MOST_SHOWN)).await?.items;
        }
        let declared_by = declared_by(&txn.records.cluster, Declared::Job, key);
        let (result, carried) = (rare.result, rare.carried);
        Ok(JobDetail { job, schedules, runs, waiting, result, carried, declared_by })
    }
}

/// The first records of the requests for a job in the working set.
pub(super) async fn requests(txn: &mut Txn<'_>, id: &RecordId) -> Result<Vec<Record>> {
    if txn.records.job(id).is_none_or(|job| job.state.rare().requests == 0) {
        return Ok(Vec::new());
    }
    let scan = Scan { prefix: RecordId::prefix_under(&id.key), ..Scan::of(Space::REQUEST) };
    txn.scan(&scan, MOST_SHOWN).await
}

/// The starts that a job in the working set is owed, earliest first.
pub(super) async fn waiting(txn: &mut Txn<'_>, id: &RecordId) -> Result<Vec<WaitingStart>> {
    let stored = requests(txn, id).await?;
    let entries = stored.iter().filter_map(|record| record.body.get()).chain(txn.records.get(id));
    let start = |request: &Request| WaitingStart {
        cause: request.fire.cause,
        trigger: request.fire.trigger_id(id).map(|trigger| trigger.key.to_string()),
        scheduled_at: request.fire.scheduled.into(),
        due_at: request.due.into(),
        attempt: request.fire.attempt,
        until: request.series.as_ref().map(|series| series.until.into()),
    };
    let mut starts: Vec<_> =
        entries.filter_map(|entry: &Entry| entry.request.as_deref().map(start)).collect();
    starts.sort_by_key(|start| start.due_at);
    Ok(starts)
}

fn narrow(all: &Pass, state: Option<JobState>, records: &WorkingSet) -> Vec<Pass> {
    let waiting = all.with(Flags::PENDING).without(Flags::RUNNING);
    match (state, all.scan.space == Space::ENQUEUED) {
        (None, _) => vec![all.clone()],
        (Some(JobState::Running), _) => vec![all.with(Flags::RUNNING)],
        (Some(JobState::Unreadable), _) => vec![all.with(Flags::UNREADABLE), all.clone()],
        (Some(JobState::Idle), false) => vec![all.without(Flags::RUNNING)],
        (Some(JobState::Unattended), false) => vec![all.with(Flags::DECLARED)],
        (Some(JobState::Orphaned), false) => {
            vec![all.with(Flags::ORPHANED), all.with(Flags::DECLARED)]
        }
        (Some(JobState::Paused), false) => {
            [vec![all.with(Flags::PAUSED)], all.widely_paused(records)].concat()
        }
        (Some(JobState::Paused), true) if records.cluster.settings.batch_pauses.is_empty() => {
            waiting.widely_paused(records)
        }
        (Some(JobState::Paused), true) => vec![waiting],
        (Some(JobState::Waiting), true) => vec![waiting],
        (Some(JobState::Retrying), true) => vec![waiting.with(Flags::FAILING), waiting],
        (Some(JobState::Succeeded), true) => {
            vec![all.with(Flags::FINISHED).without(Flags::FAILING)]
        }
        (Some(JobState::Cancelled), true) => vec![all.with(Flags::FINISHED)],
        (Some(JobState::Dead), true) => vec![all.with(Flags::FINISHED | Flags::FAILING)],
        _ => Vec::new(),
    }
}

/// A job by itself, apart from any trigger that shares its record.
pub(super) fn subject<'a>(records: &'a WorkingSet, id: &'a RecordId) -> Option<Subject<'a>> {
    Some(Subject {
        id,
        entry: records.get(id)?,
        job_id: id,
        job: records.live_job(id)?,
        trigger: None,
    })
}

/// `None` if the record holds no job.
pub(super) fn info(records: &WorkingSet, id: &RecordId) -> Option<JobInfo> {
    let enqueued = id.space == Space::ENQUEUED;
    let unreadable = JobInfo {
        key: id.key.to_string(),
        origin: if enqueued { JobOrigin::Enqueued } else { JobOrigin::Stored },
        kind: None,
        state: JobState::Unreadable,
        args: None,
        options: JobOptions::default(),
        declared: false,
        triggers: 0,
        batch: None,
        waits_for: 0,
        running: 0,
        lost: 0,
        due_at: None,
        attempt: None,
        pause: None,
        failing: false,
        failing_on: Vec::new(),
        last_ended_at: None,
        last_success_at: None,
        success_due_at: None,
        recent: Vec::new(),
        error: None,
        problem: records.fault(id).map(String::from),
    };
    if unreadable.problem.is_some() {
        return Some(unreadable);
    }
    let subject = subject(records, id)?;
    let (spec, state, request) = (&subject.job.spec, &subject.job.state, subject.request());
    let own = subject.entry.trigger.as_ref().is_some_and(|trigger| trigger.spec.job.is_none());
    let running = state.running.first().filter(|_| enqueued);
    let fire = request.map(|request| &request.fire).or(running.map(|run| &run.fire));
    let failing_on = state.rare().failing_on.iter().filter_map(|&id| records.cluster.node(id));
    Some(JobInfo {
        kind: Some(spec.kind.to_string()),
        state: standing::job(subject, records),
        args: spec.args.clone(),
        options: JobOptions::clone(&spec.options),
        declared: spec.declared,
        triggers: state.rare().links + u32::from(own),
        batch: state.batches().first().map(|name| name.to_string()),
        waits_for: request.map_or(0, |it| state.unmet() + u64::from(it.after.is_some())),
        running: state.running.len(),
        lost: state.running.iter().filter(|run| records.cluster.node(run.node).is_none()).count(),
        due_at: request.map(|request| request.due.into()),
        attempt: fire.map(|fire| fire.attempt),
        pause: pause_of(subject, records).filter(|_| state.ended.is_none()),
        failing: state.failing,
        failing_on: failing_on.map(|node| node.name.to_string()).collect(),
        last_ended_at: instant(Some(state.last_ended).filter(|ended| ended.micros() != 0)),
        last_success_at: instant(state.last_success),
        success_due_at: instant(chores::success_due(subject.job)),
        recent: state.recent().collect(),
        error: fire.map_or(state.rare().error.as_ref(), |fire| fire.errors.last()).cloned(),
        ..unreadable
    })
}
