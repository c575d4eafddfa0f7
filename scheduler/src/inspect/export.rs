//! Writing the schedules out. [`Client::import`] reads them back.

use super::common::instant;
use super::walk::{self, Pass};
use super::{Export, ExportedJob, ExportedPause, ExportedTrigger, Paging, PauseInfo, settings};
use crate::client::{Client, SealedPosition};
use crate::error::Result;
use crate::model::{JobOptions, RecordId, Scope, Space, TriggerOptions};
use crate::rules::{WorkingSet, pause, triggers};

impl Client {
    /// The stored jobs and triggers, with their pauses, calendars and limits, for
    /// [`import`](Self::import). It reads a batch at a time, so stop the nodes first if no fire
    /// may run on both stores.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let export = client.export().await?;
    /// assert!(export.triggers.iter().any(|trigger| trigger.key == "reports/nightly"));
    /// # Ok(()) });
    /// ```
    pub async fn export(&self) -> Result<Export> {
        let txn = self.look().await?;
        let cluster = &txn.records.cluster;
        let mut export = Export {
            format: Export::FORMAT,
            exported_at: Some(txn.records.now.into()),
            calendars: cluster
                .calendars
                .iter()
                .map(|(name, it)| (name.to_string(), it.clone()))
                .collect(),
            limits: cluster
                .settings
                .limits
                .iter()
                .map(|(scope, it)| (scope.to_string(), it))
                .collect(),
            jobs: Vec::new(),
            triggers: Vec::new(),
            pauses: settings::wide_pauses(&txn.records).into_iter().map(exported).collect(),
            unreadable: Vec::new(),
        };
        drop(txn);
        // Like all that was enqueued, batches are no part of an export.
        export.pauses.retain(|pause| !matches!(pause.scope, Scope::Batch(_)));
        let (passes, mut paging) =
            ([Space::CALENDAR, Space::JOB].map(Pass::over), Paging::first(Paging::MOST));
        loop {
            let add = |records: &WorkingSet, id: &RecordId| {
                add(&mut export, records, id);
                None::<()>
            };
            paging.cursor = walk::walk(&mut self.look().await?, &passes, &paging, add).await?.next;
            if paging.cursor.is_none() {
                return Ok(export);
            }
        }
    }
}

fn add(export: &mut Export, records: &WorkingSet, id: &RecordId) {
    let key = || id.key.to_string();
    if let Some(job) = records.live_job(id) {
        export.jobs.push(ExportedJob {
            key: key(),
            kind: job.spec.kind.to_string(),
            args: job.spec.args.clone(),
            options: JobOptions::clone(&job.spec.options),
            inherits: job.spec.inherits,
            declared: job.spec.declared,
            retired: job.is_retired(),
            durable: job.spec.durable,
            carried: job.state.rare().carried.clone(),
            last_success_at: instant(job.state.last_success),
        });
    }
    let trigger = records.trigger(id).map(|_| trigger(records, id, &mut export.pauses));
    if records.fault(id).is_some() || matches!(trigger, Some(None)) {
        export.unreadable.push(key());
    } else if id.space == Space::JOB {
        export.triggers.extend(trigger.flatten());
        export.pauses.extend(settings::own_pauses(records, id).into_iter().map(exported));
    }
}

/// `None` if its job or its calendar cannot be read. If it still owes a fire from before a pause,
/// the time of that pause is added to `pauses`, so that it is not made up elsewhere.
fn trigger(
    records: &WorkingSet,
    id: &RecordId,
    pauses: &mut Vec<ExportedPause>,
) -> Option<ExportedTrigger> {
    let subject = records.subject(id)?;
    let (spec, state) = subject.trigger.map(|(_, trigger)| (&trigger.spec, &trigger.state))?;
    let table = spec.timing.table(&id.key, &records.cluster.calendars).ok()?;
    // What is going to be dropped here must not run there, and no run will end there.
    let cursor = match state.orphaned {
        true => table.skip_through(state.cursor(), records.now.into()).0,
        false => triggers::first_owed(subject, &table, state.cursor(), records),
    };
    let behind = cursor.next().map(|next| table.due(next).into());
    let paused = behind.map(|due| pause::periods(subject, &records.cluster, due, records.now));
    pauses.extend(paused.unwrap_or_default().iter().map(|(since, until)| ExportedPause {
        scope: Scope::Trigger(id.key.clone()),
        since: since.into(),
        until: Some(until.into()),
        reason: None,
        by: None,
    }));
    let cursor = table.after_run(cursor, records.now.into());
    let position =
        SealedPosition { cursor, since: state.since, streak: state.streak, ended: state.ended };
    Some(ExportedTrigger {
        key: id.key.to_string(),
        job: subject.job_id.key.to_string(),
        timing: spec.timing.clone(),
        options: TriggerOptions::clone(&spec.options),
        declared: spec.declared,
        retired: state.orphaned,
        position: Some(position.seal(&id.key, &spec.timing)),
    })
}

fn exported(PauseInfo { scope, since, until, reason, by }: PauseInfo) -> ExportedPause {
    ExportedPause { scope, since, until, reason, by }
}
