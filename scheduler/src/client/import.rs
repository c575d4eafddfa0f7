//! Storing what another store exported.

use std::sync::Arc;

use foldhash::HashMap;

use super::handle::{Client, lease};
use super::operation::Operation;
use super::pauses::{LONGEST_REASON, check_scope};
use super::transfer::{Export, ExportedJob, ExportedTrigger, ImportOptions, Imported};
use crate::define::{Declarations, JobDef, Trigger};
use crate::error::{Error, Noun, Result};
use crate::model::key::clip;
use crate::model::{
    Declared, JobSpec, Key, LimitScope, Moment, RecordId, Role, StoredPause, TriggerSpec,
};
use crate::repository::Txn;
use crate::repository::define::trigger_needs;
use crate::rules::{WorkingSet, edit, limits, pause, retirement, route};
use crate::store::Lock;

impl Client {
    /// Stores what was [exported](Self::export): all of it, or nothing. Nothing is deleted, and
    /// importing the same again changes nothing.
    ///
    /// A new trigger goes on from where it was, in the same phase; the fires since then are left
    /// to its misfire policy. What was declared stays so: it runs only on nodes that declare it
    /// too. What a live node here declares is left as it is, but gets its pause. Anything else
    /// that is stored differently refuses the import, unless it may be replaced.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let export = client.export().await?;
    /// let elsewhere = Client::new(RamStore::new());
    /// elsewhere.import(&export, &ImportOptions::default()).await?;
    /// assert!(elsewhere.trigger("reports/nightly", 0).await.is_ok());
    /// # Ok(()) });
    /// ```
    pub async fn import(&self, export: &Export, options: &ImportOptions) -> Result<Imported> {
        if export.format != Export::FORMAT {
            let (found, known) = (export.format, Export::FORMAT);
            let message = format!("the export has format {found}, and this release reads {known}");
            return Err(Error::Refused(message));
        }
        let cluster = self.repository.refresh().await?;
        Error::unless(declarations(export).check(&cluster.calendars, lease(&cluster)))?;
        export.pauses.iter().try_for_each(|pause| check_scope(pause.scope.clone()).map(drop))?;
        let import = |mut txn, _| async move {
            let mut import = Import { replace: options.replace, ..Import::default() };
            import.run(&mut txn, export).await?;
            Ok((txn, (import.done, import.chores)))
        };
        if options.preview {
            let dry_run =
                |attempt| async move { import(self.repository.write().await?, attempt).await };
            let (_, (done, _)) = self.repository.retry(dry_run).await?;
            return Ok(done);
        }
        let (jobs, triggers) = (export.jobs.len(), export.triggers.len());
        let operation =
            Operation::of("import", format_args!("{jobs} jobs and {triggers} triggers"));
        let (done, chores) = self.apply(operation, import).await?;
        self.complete_chores(chores).await;
        Ok(done)
    }
}

/// The export in the form in which definitions are checked.
fn declarations(export: &Export) -> Declarations {
    let mut all = Declarations::new();
    export.calendars.iter().for_each(|(name, it)| _ = all.calendar(name, it.clone()));
    export.limits.iter().for_each(|(group, it)| _ = all.limit(group, *it));
    let mut jobs = HashMap::default();
    for job in &export.jobs {
        let mut def = JobDef::of_kind(&job.key, &job.kind, &job.args).options(job.options.clone());
        def.spec.declared = job.declared;
        if job.declared && job.retired {
            // The pipeline that it was in may have changed since.
            let options = Arc::make_mut(&mut def.spec.options);
            (options.after, options.always, options.wait_for) = Default::default();
        }
        jobs.insert(&job.key, def).into_iter().for_each(|twice| _ = all.job(twice));
    }
    for ExportedTrigger { key, job, timing, options, .. } in &export.triggers {
        let trigger = Trigger::for_job(key, job, timing.clone()).options(options.clone());
        let mut trigger = trigger.args(&options.args);
        trigger.job = (key == job).then(|| jobs.remove(job)).flatten();
        all.trigger(trigger);
    }
    jobs.into_values().for_each(|job| _ = all.job(job));
    all
}

fn job_spec(job: &ExportedJob, pipeline: Option<Role>) -> JobSpec {
    let (kind, args, options) =
        (job.kind.as_str().into(), job.args.clone(), job.options.clone().into());
    JobSpec {
        kind,
        args,
        options,
        declared: job.declared,
        durable: job.durable,
        inherits: job.inherits,
        pipeline,
    }
}

fn trigger_spec(trigger: &ExportedTrigger) -> TriggerSpec {
    TriggerSpec {
        job: (trigger.job != trigger.key).then(|| trigger.job.as_str().into()),
        timing: trigger.timing.clone(),
        options: trigger.options.clone().into(),
        declared: trigger.declared,
    }
}

#[derive(Default)]
struct Import {
    replace: bool,
    done: Imported,
    /// What is stored differently, and may not be replaced.
    clashes: Vec<String>,
    chores: Vec<RecordId>,
}

impl Import {
    async fn run(&mut self, txn: &mut Txn<'_>, export: &Export) -> Result<()> {
        let cluster = txn.records.cluster.clone();
        for (name, new) in &export.calendars {
            let declared = cluster.is_declared(Declared::Calendar, name);
            if self.admits(Noun::Calendar, name, cluster.calendars.get(name), new, declared) {
                self.chores.extend(txn.put_calendar(&name.as_str().into(), Some(new)).await?);
            }
        }
        for (scope, new) in &export.limits {
            let scope = &LimitScope::from(scope);
            let (old, declared) = (cluster.limit(scope), cluster.limit_declarer(scope).is_some());
            if self.admits(scope.noun(), scope.name(), old.as_ref(), new, declared) {
                limits::set(&mut txn.records, scope, *new);
            }
        }
        let specs = export.triggers.iter().map(|it| (Key::from(&*it.key), trigger_spec(it)));
        let specs: Vec<_> = specs.collect();
        txn.gather(Lock::Wait, |records, needed| {
            needed.extend(export.jobs.iter().map(|job| RecordId::job(&*job.key)));
            specs.iter().for_each(|(key, spec)| trigger_needs(records, key, spec, needed));
            let keepers = export.pauses.iter().map(|it| pause::keeper(&it.scope));
            needed.extend(keepers.filter(|id| *id != RecordId::settings()));
        })
        .await?;
        let mut roles = declarations(export).pipelines().roles;
        for job in &export.jobs {
            self.job(txn, job, roles.remove(&*job.key)).await?;
        }
        for (trigger, (_, spec)) in export.triggers.iter().zip(specs) {
            self.trigger(&mut txn.records, trigger, spec)?;
        }
        if !self.clashes.is_empty() {
            let (count, first) = (self.clashes.len(), &self.clashes[..self.clashes.len().min(10)]);
            let first = first.join(", ");
            let message = format!(
                "{count} stored differently here, and replacing was not asked for: {first}"
            );
            return Err(Error::Refused(message));
        }
        self.done.left_to_nodes.sort();
        self.done.left_to_nodes.dedup();
        self.pauses(&mut txn.records, export)
    }

    /// Counts a definition, and says whether it is to be stored.
    fn admits<T: PartialEq>(
        &mut self,
        what: Noun,
        key: &str,
        old: Option<&T>,
        new: &T,
        declared: bool,
    ) -> bool {
        match old {
            Some(old) if old == new => self.done.unchanged += 1,
            _ if declared => self.done.left_to_nodes.push(key.into()),
            Some(_) if !self.replace => self.clashes.push(format!("{what} {key:?}")),
            _ => {
                *(if old.is_some() { &mut self.done.replaced } else { &mut self.done.added }) += 1;
                return true;
            }
        }
        false
    }

    async fn job(
        &mut self,
        txn: &mut Txn<'_>,
        job: &ExportedJob,
        role: Option<Role>,
    ) -> Result<()> {
        let (id, new) = (RecordId::job(&*job.key), job_spec(job, role));
        if txn.records.fault(&id).is_some() {
            return Err(txn.records.missing(Noun::Job, &job.key, &id));
        }
        let old = txn.records.live_job(&id).map(|old| old.spec.clone());
        let declared = txn.records.cluster.is_declared(Declared::Job, &job.key);
        if self.admits(Noun::Job, &job.key, old.as_deref(), &new, declared) {
            txn.put_job(&id, &Arc::new(new)).await?;
            if job.declared && job.retired {
                retirement::retire_job(&mut txn.records, &id);
            }
            if let Some(stored) = txn.records.job_mut(&id).filter(|_| old.is_none()) {
                stored.state.last_success = job.last_success_at.map(Moment::from);
                if job.carried.is_some() {
                    stored.state.rare_mut().carried = job.carried.clone();
                }
            }
        }
        Ok(())
    }

    fn trigger(
        &mut self,
        records: &mut WorkingSet,
        trigger: &ExportedTrigger,
        new: TriggerSpec,
    ) -> Result<()> {
        let (key, id, job) =
            (&trigger.key, RecordId::job(&*trigger.key), RecordId::job(&*trigger.job));
        let old = records.trigger(&id).map(|old| old.spec.clone());
        let declared = records.cluster.is_declared(Declared::Trigger, key);
        if !self.admits(Noun::Trigger, key, old.as_deref(), &new, declared) {
            return Ok(());
        } else if records.fault(&id).is_some() {
            return Err(records.missing(Noun::Trigger, key, &id));
        } else if records.live_job(&job).is_none() {
            return Err(records.missing(Noun::Job, &job.key, &job));
        }
        if let Some(state) = trigger.state().filter(|_| old.is_none()) {
            // Stored as declared, a one-shot of the past would be recorded as missed.
            let added = TriggerSpec { declared: false, ..new.clone() };
            edit::put_trigger(records, &id, &Arc::new(added))?;
            if let Some(stored) = records.trigger_mut(&id) {
                (stored.spec, stored.state) = (Arc::new(new), state);
            }
            route::place(records, &id);
        } else {
            edit::put_trigger(records, &id, &Arc::new(new))?;
        }
        if trigger.declared && trigger.retired {
            retirement::retire_trigger(records, &id);
        }
        Ok(())
    }

    fn pauses(&mut self, records: &mut WorkingSet, export: &Export) -> Result<()> {
        for exported in &export.pauses {
            let new = StoredPause {
                until: exported.until.map(Moment::from),
                reason: exported.reason.as_deref().map(|reason| clip(reason, LONGEST_REASON)),
                by: exported.by.as_deref().map(|name| clip(name, 200).into()),
                dated: exported.until.is_some(),
                ..StoredPause::new(records.now.min(exported.since.into()))
            };
            self.done.pauses += u64::from(pause::restore(records, &exported.scope, new)?);
        }
        Ok(())
    }
}
