//! `explain`: asks the rules that a claim asks, and puts their answers into words.

mod occurrence;
mod predecessors;
mod words;

use jiff::Timestamp;

use super::history::Reader;
use super::nodes::Roster;
use super::verdict::differences;
use super::{Explanation, Fate, Hold, Paging, TriggerFilter, TriggerInfo};
use super::{batches, holds, jobs, pipelines, queues, runs, triggers, walk};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::model::{Declared, Flags, Moment, RecordId, Space};
use crate::repository::Txn;

impl Client {
    /// Explains a trigger, a job or a batch: when it fires next and why, what holds
    /// it back and, given an instant, what became of that occurrence. A whole second stands for
    /// any occurrence that is scheduled or due within it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let last_night = "2027-03-03T02:00:00Z".parse()?;
    /// let explanation = client.explain("reports/nightly", Some(last_night)).await?;
    /// println!("{}", explanation.sentences.join("\n"));
    /// assert_eq!(explanation.occurrence.map(|it| it.fate), Some(Fate::Ran));
    /// # Ok(()) });
    /// ```
    pub async fn explain(&self, key: &str, at: Option<Timestamp>) -> Result<Explanation> {
        let explanation = explain(&mut self.look().await?, key, at).await?;
        if let Some(explanation) = explanation {
            return Ok(explanation);
        }
        let nearest = self.nearest_key(Space::JOB, Flags::empty(), key).await?;
        Err(Error::NotFound { what: Noun::Trigger, key: key.into(), nearest })
    }
}

async fn explain(
    txn: &mut Txn<'_>,
    key: &str,
    at: Option<Timestamp>,
) -> Result<Option<Explanation>> {
    let id = walk::load_job(txn, Noun::Trigger, key).await?;
    let own = triggers::info(&txn.records, &id).filter(|_| id.space == Space::JOB);
    let job_id = own.as_ref().map_or(id.clone(), |trigger| RecordId::job(&*trigger.job));
    let job = jobs::info(&txn.records, &job_id);
    if own.is_none() && job.is_none() {
        return explain_batch(txn, &RecordId::batch(key)).await;
    }
    // A job's key stands for all of its triggers, and the one that fires next speaks for them.
    let mut all: Vec<TriggerInfo> = own.clone().into_iter().collect();
    if job_id == id && job.as_ref().is_some_and(|job| job.triggers as usize > all.len()) {
        let filter = TriggerFilter { job: Some(key.into()), ..TriggerFilter::default() };
        all = triggers::list(txn, &filter, &Paging::first(Paging::MOST)).await?.items;
        all.sort_by_key(|trigger| (trigger.next_fire_at.is_none(), trigger.next_fire_at));
    }
    let ids: Vec<_> = all.iter().map(|trigger| RecordId::job(&*trigger.key)).collect();
    walk::load(txn, &[&ids[..], std::slice::from_ref(&job_id)].concat()).await?;
    let trigger = own.or(all.first().cloned());
    let source = trigger.as_ref().map_or(id.clone(), |trigger| RecordId::job(&*trigger.key));

    let (roster, heads) = (Roster::read(txn).await?, queues::heads(txn).await?);
    let running = runs::of_jobs(txn, std::slice::from_ref(&job_id)).await?;
    let waiting = jobs::waiting(txn, &job_id).await?;
    let requests = jobs::requests(txn, &job_id).await?;
    let requests = walk::learn(txn, requests).await?;
    let mut last_run = None;
    if job.as_ref().is_some_and(|job| !job.recent.is_empty()) {
        let mut reader = Reader::newest(Some(&job_id.key), 1);
        last_run = reader.find(txn, |_| true).await?.as_ref().map(runs::past_info);
    }
    let mut occurrence = None;
    if let Some(at) = at {
        let question =
            occurrence::Question { job: &job_id, triggers: &ids, whole_job: job_id == id };
        occurrence = Some(question.answer(txn, at.into(), &running, &waiting).await?);
    }

    let mut awaited = predecessors::holds(txn, &job_id).await?;
    awaited.extend(pipelines::holds(txn, &job_id, at.map_or(Moment::MIN, Moment::from)).await?);
    if let Some(occurrence) = occurrence.as_mut().filter(|it| it.fate != Fate::Ran) {
        let second = occurrence.at.as_second();
        let is_for_it = |hold: &Hold| matches!(hold, Hold::AfterStep { scheduled_at, .. } if scheduled_at.as_second() == second);
        if awaited.iter().any(is_for_it) {
            occurrence.fate = Fate::AfterSteps;
        }
    }
    let batch = match job.as_ref().and_then(|job| job.batch.as_deref()) {
        Some(name) => batches::read(txn, &RecordId::batch(name)).await?,
        None => None,
    };

    let records = &txn.records;
    let problem = trigger.as_ref().and_then(|it| it.problem.clone());
    let problem = problem.or_else(|| job.as_ref()?.problem.clone());
    let calendar = trigger.as_ref().and_then(|it| it.timing.as_ref()?.calendar.clone());
    let declared = std::iter::once((Declared::Job, &job_id.key))
        .chain(ids.iter().map(|id| (Declared::Trigger, &id.key)))
        .chain(calendar.iter().map(|name| (Declared::Calendar, name)));
    let mut versions =
        declared.filter_map(|(what, key)| differences::sides(&records.cluster, &roster, what, key));
    let mut explanation = Explanation {
        key: key.into(),
        at: records.now.into(),
        sentences: Vec::new(),
        next: triggers::fires(records, &source, |fires| fires.next()),
        holds: match problem {
            Some(why) => vec![Hold::Unreadable { why }],
            None => holds::with_requests(records, &source, &requests, &roster, &heads),
        },
        versions: versions.next().unwrap_or_default(),
        trigger,
        job,
        batch,
        last_run,
        occurrence,
    };
    explanation.holds.retain(|hold| !matches!(hold, Hold::AfterOthers { .. }));
    explanation.holds.splice(..0, awaited);
    explanation.sentences = words::of(&explanation, &all, &running, &waiting);
    Ok(Some(explanation))
}

async fn explain_batch(txn: &mut Txn<'_>, id: &RecordId) -> Result<Option<Explanation>> {
    let Some(batch) = batches::read(txn, id).await? else { return Ok(None) };
    let mut holds = predecessors::holds(txn, id).await?;
    holds.extend(batch.pause.clone().map(|pause| Hold::Paused { pause }));
    holds.extend(batch.problem.clone().map(|why| Hold::Unreadable { why }));
    let mut explanation = Explanation {
        key: id.key.to_string(),
        at: txn.records.now.into(),
        sentences: Vec::new(),
        trigger: None,
        job: None,
        batch: Some(batch),
        next: None,
        holds,
        versions: Vec::new(),
        last_run: None,
        occurrence: None,
    };
    explanation.sentences = words::of(&explanation, &[], &[], &[]);
    Ok(Some(explanation))
}
