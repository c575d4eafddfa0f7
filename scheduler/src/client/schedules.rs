//! Adding, changing and deleting jobs, triggers and calendars at run time.

use std::sync::Arc;

use super::handle::{Client, lease};
use super::keys::lookup;
use super::operation::Operation;
use crate::define::{Checked, Declarations, JobDef, Plan, Trigger};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Declared, Entry, Flags, JobSpec, Key, Limit, LimitScope, RecordId, Retention, Scope, Space,
    TriggerSpec,
};
use crate::repository::define::trigger_needs;
use crate::repository::{Attempt, Txn};
use crate::rules::history::Why;
use crate::rules::{ClusterState, WorkingSet, alerts, edit, kinds, limits, pause, request};
use crate::schedule::{Calendar, Timing};
use crate::store::{Lock, Scan};

impl Client {
    /// Stores a trigger, with the job that it brings. An existing key is an error unless the
    /// trigger asks to [replace](Trigger::replace) it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let weekly = Trigger::cron("reports/weekly", "0 8 * * MON", Report { team: "sales".into() });
    /// client.add(weekly.zone("Europe/Rome")).await?;
    /// # Ok(()) });
    /// ```
    pub async fn add(&self, trigger: Trigger) -> Result<()> {
        self.add_all([trigger]).await
    }

    /// Stores triggers in one step: all of them, or none.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let report = |team: &str| Report { team: team.into() };
    /// let daily = |team| Trigger::cron(format!("daily/{team}"), "0 8 * * *", report(team));
    /// client.add_all(["ops", "sales"].map(daily)).await?;
    /// # Ok(()) });
    /// ```
    pub async fn add_all(&self, triggers: impl IntoIterator<Item = Trigger>) -> Result<()> {
        self.store(triggers.into_iter().collect()).await
    }

    /// Stores a job, which stays when it has no triggers.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.add_job(JobDef::new("reports/audit", Report { team: "legal".into() })).await?;
    /// client.run_now("reports/audit").await?;
    /// # Ok(()) });
    /// ```
    pub async fn add_job(&self, job: JobDef) -> Result<()> {
        let mut one = Declarations::new();
        one.job(job);
        self.store(one).await
    }

    /// Stores or changes a calendar. The triggers that follow it have moved when this returns.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.set_calendar("sundays", Calendar::weekly("SUN".parse()?)).await?;
    /// let daily = Trigger::cron("reports/daily", "0 8 * * *", Report { team: "sales".into() });
    /// client.add(daily.calendar("sundays")).await?;
    /// # Ok(()) });
    /// ```
    pub async fn set_calendar(&self, name: &str, calendar: Calendar) -> Result<()> {
        let mut one = Declarations::new();
        one.calendar(name, calendar);
        self.store(one).await
    }

    /// Limits a group, given its name, or any other [scope](LimitScope), in place of the limit that
    /// it has. That holds at once, also for jobs that wait. [`Limit::default`] lifts the limit.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.set_limit("reports", Limit::cluster(4).with_per_node(1)).await?;
    /// # Ok(()) });
    /// ```
    pub async fn set_limit(&self, scope: impl Into<LimitScope>, limit: Limit) -> Result<()> {
        let mut one = Declarations::new();
        one.limit(scope, limit);
        self.store(one).await
    }

    /// Sets how much history the namespace keeps, until another call or a node
    /// [states](crate::Builder::retention) otherwise. Nodes trim to it within five minutes.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let a_quarter = campanile::Retention::default().age(std::time::Duration::from_hours(90 * 24));
    /// client.set_retention(a_quarter).await?;
    /// assert_eq!(client.retention().await?, a_quarter);
    /// # Ok(()) });
    /// ```
    pub async fn set_retention(&self, retention: Retention) -> Result<()> {
        let mut one = Declarations::new();
        one.retention(retention);
        self.store(one).await
    }

    /// Stores jobs, triggers, calendars and limits in one step: all of them, or none.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let mut all = Declarations::new();
    /// all.job(JobDef::new("audit", Report { team: "legal".into() }));
    /// for (key, cron) in [("audit-early", "0 6 * * *"), ("audit-late", "0 22 * * *")] {
    ///     all.trigger(Trigger::for_job(key, "audit", Timing::new(Schedule::cron(cron)?)));
    /// }
    /// client.store(all).await?;
    /// # Ok(()) });
    /// ```
    pub async fn store(&self, all: Declarations) -> Result<()> {
        let cluster = match all.involves_calendars() {
            true => self.repository.refresh().await?,
            false => self.recent_cluster().await?,
        };
        let plan = &plan(all, &cluster)?;
        let chores = if self.operator.is_some() {
            self.apply(operation(plan), |txn, attempt| write(txn, plan, attempt)).await?
        } else {
            let attempt = |attempt| async move {
                let (txn, chores) = write(self.repository.write().await?, plan, attempt).await?;
                txn.commit().await.map(|_| chores)
            };
            self.repository.retry(attempt).await?
        };
        self.complete_chores(chores).await;
        Ok(())
    }

    /// Gives a trigger another schedule, which counts from now. Its pause, and a fire that was
    /// already due, survive. A one-shot whose instant has passed runs at once. If it is later than
    /// its misfire threshold, it is refused to an [operator](Self::as_operator).
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.reschedule("reports/nightly", Timing::new(Schedule::cron("30 3 * * *")?)).await?;
    /// let next = client.trigger("reports/nightly", 1).await?.coming[0].at;
    /// assert_eq!(next.to_string(), "2027-03-04T03:30:00Z");
    /// # Ok(()) });
    /// ```
    pub async fn reschedule(&self, trigger: &str, timing: Timing) -> Result<()> {
        self.edit(Edit::Reschedule(lookup(Noun::Trigger, trigger)?, Box::new(timing))).await
    }

    /// Deletes a trigger, and its job if that came with it and has nothing else to do.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.delete_trigger("reports/nightly").await?;
    /// assert!(client.trigger("reports/nightly", 0).await.is_err());
    /// # Ok(()) });
    /// ```
    pub async fn delete_trigger(&self, key: &str) -> Result<()> {
        self.edit(Edit::DeleteTrigger(lookup(Noun::Trigger, key)?)).await
    }

    /// Deletes a job with its triggers and its waiting starts. A run in progress goes on to its
    /// end, and history stays.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.delete_job("reports/nightly").await?;
    /// assert!(client.job("reports/nightly").await.is_err());
    /// # Ok(()) });
    /// ```
    pub async fn delete_job(&self, key: &str) -> Result<()> {
        self.edit(Edit::DeleteJob(lookup(Noun::Job, key)?)).await
    }

    async fn edit(&self, edit: Edit) -> Result<()> {
        let edit = &edit;
        self.apply(edit.operation(), |mut txn, _| async move {
            if let (Edit::Reschedule(key, timing), Some(_)) = (edit, &self.operator) {
                check_proposal(&mut txn, &RecordId::job(key.clone()), timing).await?;
            }
            edit.make(&mut txn).await?;
            Ok((txn, ()))
        })
        .await
    }

    /// Deletes a calendar that no trigger and no other calendar uses.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.delete_calendar("weekends").await?;
    /// assert!(client.calendars().await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub async fn delete_calendar(&self, name: &str) -> Result<()> {
        let key = &lookup(Noun::Calendar, name)?;
        let in_use = |by: String| Error::Refused(format!("calendar {name:?} is in use by {by}"));
        self.apply(Operation::new("delete", Noun::Calendar, name), |mut txn, _| async move {
            let id = RecordId::new(Space::CALENDAR, key.clone());
            txn.load(vec![id.clone()], Lock::Wait).await?;
            // Whoever stores a trigger with a calendar takes this lock too.
            txn.get(&[RecordId::settings()], Lock::Wait).await?;
            if !txn.records.exists(&id) {
                return Err(Error::not_found(Noun::Calendar, name));
            }
            edit::check_undeclared(&txn.records, Declared::Calendar, name)?;
            let calendars = txn.records.cluster.calendars.clone();
            if let Some((other, _)) = calendars.iter().find(|(_, other)| other.base() == Some(name))
            {
                return Err(in_use(format!("calendar {other:?}")));
            }
            for record in txn.scan_all(Scan { with: Flags::CIVIL, ..Scan::of(Space::JOB) }).await? {
                let trigger = record.body.get::<Entry>().and_then(|entry| entry.trigger.as_ref());
                if trigger.is_some_and(|trigger| trigger.spec.timing.calendar.as_ref() == Some(key))
                {
                    return Err(in_use(format!("trigger {:?}", record.id.key)));
                }
            }
            txn.put_calendar(key, None).await?;
            Ok((txn, ()))
        })
        .await
    }
}

/// A change to one stored trigger or job, which is the same in a transaction of its own or a caller's.
pub(super) enum Edit {
    Reschedule(Key, Box<Timing>),
    DeleteTrigger(Key),
    DeleteJob(Key),
}

impl Edit {
    pub(super) fn operation(&self) -> Operation {
        match self {
            Self::Reschedule(key, timing) => {
                Operation::new("reschedule", Noun::Trigger, key).note(Some(timing.describe(key)))
            }
            Self::DeleteTrigger(key) => Operation::new("delete", Noun::Trigger, key),
            Self::DeleteJob(key) => Operation::new("delete", Noun::Job, key),
        }
    }

    pub(super) async fn make(&self, txn: &mut Txn<'_>) -> Result<()> {
        match self {
            Self::Reschedule(key, timing) => reschedule(txn, key, timing).await,
            Self::DeleteTrigger(key) => delete_trigger(txn, key).await,
            Self::DeleteJob(key) => delete_undeclared_job(txn, key).await,
        }
    }
}

/// Refuses what only an operator may not do. The edit itself finds every other fault.
async fn check_proposal(txn: &mut Txn<'_>, id: &RecordId, timing: &Timing) -> Result<()> {
    txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
    let records = &txn.records;
    match timing.table(&id.key, &records.cluster.calendars) {
        Ok(table) if records.trigger(id).is_some() => {
            edit::proposed_cursor(records, id, timing, &table).map(drop)
        }
        _ => Ok(()),
    }
}

async fn reschedule(txn: &mut Txn<'_>, trigger: &str, timing: &Timing) -> Result<()> {
    let id = &RecordId::job(trigger);
    txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
    let records = &mut txn.records;
    let old = &records.trigger(id).ok_or_else(|| records.missing(Noun::Trigger, trigger, id))?.spec;
    edit::check_undeclared(records, Declared::Trigger, trigger)?;
    let mut new = Trigger::for_job(trigger, trigger, timing.clone());
    new.spec = TriggerSpec { timing: timing.clone(), ..TriggerSpec::clone(old) };
    let mut problems = Vec::new();
    new.check(&records.cluster.calendars, &mut problems);
    Error::unless(problems)?;
    edit::put_trigger(records, id, &Arc::new(new.spec))?;
    Ok(())
}

async fn delete_trigger(txn: &mut Txn<'_>, key: &str) -> Result<()> {
    let id = &RecordId::job(key);
    txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
    let records = &mut txn.records;
    // Nodes leave an unreadable record alone even if they declare it, so it may go.
    if records.fault(id).is_some() {
        records.remove(id);
        return Ok(());
    }
    edit::check_undeclared(records, Declared::Trigger, key)?;
    if !remove_with_job(records, id) {
        return Err(Error::not_found(Noun::Trigger, key));
    }
    Ok(())
}

async fn delete_undeclared_job(txn: &mut Txn<'_>, key: &str) -> Result<()> {
    let id = &RecordId::job(key);
    txn.load(vec![id.clone()], Lock::Wait).await?;
    if txn.records.fault(id).is_some() {
        txn.records.remove(id);
        return Ok(());
    }
    edit::check_undeclared(&txn.records, Declared::Job, key)?;
    if txn.records.live_job(id).is_some() {
        delete_job(txn, id).await?;
    } else {
        return Err(Error::not_found(Noun::Job, key));
    }
    Ok(())
}

/// Gives what is to be stored the options of its kinds, and checks it.
pub(super) fn plan(mut all: Declarations, cluster: &ClusterState) -> Result<Plan> {
    all.job_specs_mut().for_each(|spec| kinds::inherit_from_cluster(spec, Space::JOB, cluster));
    Error::unless(all.check(&cluster.calendars, lease(cluster)))?;
    Ok(all.into_plan(false))
}

pub(super) fn operation(plan: &Plan) -> Operation {
    let (jobs, triggers) = (plan.jobs.len(), plan.triggers.len());
    match (&plan.triggers[..], &plan.jobs[..], &plan.calendars[..], plan.limits.iter().next()) {
        ([one], _, [], None) => Operation::new("store", Noun::Trigger, &one.key),
        ([], [one], [], None) => Operation::new("store", Noun::Job, &one.key),
        ([], [], [(name, _)], None) => Operation::new("store", Noun::Calendar, name),
        ([], [], [], Some((scope, limit))) => {
            Operation::new("limit", scope.noun(), scope.name()).note(Some(limit.to_string()))
        }
        ([], [], [], None) if plan.retention.is_some() => {
            Operation::of("set", "the retention").note(plan.retention.map(|it| it.to_string()))
        }
        _ => Operation::of("store", format_args!("{jobs} jobs and {triggers} triggers")),
    }
}

pub(super) async fn write<'a>(
    mut txn: Txn<'a>,
    plan: &Plan,
    attempt: Attempt,
) -> Result<(Txn<'a>, Vec<RecordId>)> {
    let mut chores = Vec::new();
    for (name, calendar) in &plan.calendars {
        edit::check_undeclared(&txn.records, Declared::Calendar, name)?;
        chores.extend(txn.put_calendar(name, Some(calendar)).await?);
    }
    for (scope, &limit) in &plan.limits {
        if let Some(node) = txn.records.cluster.limit_declarer(scope) {
            let (key, node) = (scope.name().into(), node.name.to_string());
            return Err(Error::Declared { what: scope.noun(), key, node });
        }
        limits::set(&mut txn.records, scope, limit);
    }
    if plan.retention.is_some() {
        txn.records.settings_mut().retention = plan.retention;
    }

    // New keys are the usual case, and need no read: the commit fails if one is taken.
    let all_new = attempt.first
        && plan.jobs.len() == plan.triggers.len()
        && plan.jobs.iter().zip(&plan.triggers).all(|(job, trigger)| {
            job.key == trigger.key && trigger.spec.job.is_none() && !job.replace
        });
    if all_new {
        txn.records.reserve(plan.jobs.len());
        // With their rows laid out in order, the rules find each without hashing.
        for job in &plan.jobs {
            txn.records.learn_missing(&RecordId::job(job.key.clone()), false);
        }
    } else {
        txn.gather(Lock::Wait, |records, needed| {
            needed.extend(plan.jobs.iter().map(|job| RecordId::job(job.key.clone())));
            plan.triggers.iter().for_each(|t| trigger_needs(records, &t.key, &t.spec, needed));
        })
        .await?;
        for trigger in &plan.triggers {
            let old = txn.records.trigger(&RecordId::job(trigger.key.clone())).map(|old| &old.spec);
            may_store(&txn.records, Declared::Trigger, trigger, old, attempt)?;
        }
    }
    for job in &plan.jobs {
        let id = RecordId::job(job.key.clone());
        let old = txn.records.live_job(&id).map(|old| old.spec.clone());
        may_store(&txn.records, Declared::Job, job, old.as_ref(), attempt)?;
        let spec = match old.is_some_and(|old| old.durable) {
            true => &Arc::new(JobSpec { durable: true, ..JobSpec::clone(&job.spec) }),
            false => &job.spec,
        };
        txn.put_job(&id, spec).await?;
    }
    for Checked { key, spec, .. } in &plan.triggers {
        let job = RecordId::job(spec.job.as_ref().unwrap_or(key).clone());
        if txn.records.live_job(&job).is_none() {
            return Err(txn.records.missing(Noun::Job, &job.key, &job));
        }
        edit::put_trigger(&mut txn.records, &RecordId::job(key.clone()), spec)?;
    }
    let hooks = plan.jobs.iter().flat_map(|job| alerts::hooks(&job.spec));
    txn.check_alerted(hooks.collect()).await?;
    Ok((txn, chores))
}

fn may_store<S: PartialEq>(
    records: &WorkingSet,
    what: Declared,
    new: &Checked<S>,
    old: Option<&Arc<S>>,
    attempt: Attempt,
) -> Result<()> {
    let (id, noun) = (
        RecordId::job(new.key.clone()),
        if what == Declared::Job { Noun::Job } else { Noun::Trigger },
    );
    if records.fault(&id).is_some() {
        return Err(records.missing(noun, &new.key, &id));
    }
    let Some(old) = old else { return Ok(()) };
    edit::check_undeclared(records, what, &new.key)?;
    // After a lost reply, finding the very same thing means that it was stored.
    match new.replace || attempt.in_doubt && *old == new.spec {
        true => Ok(()),
        false => Err(Error::Exists { what: noun, key: new.key.to_string() }),
    }
}

fn remove_with_job(records: &mut WorkingSet, id: &RecordId) -> bool {
    let Some(job) = edit::delete_trigger(records, id) else { return false };
    if edit::is_spent(records, &job) {
        edit::bury_job(records, &job);
    }
    true
}

pub(super) async fn delete_job(txn: &mut Txn<'_>, id: &RecordId) -> Result<()> {
    let mut sources = txn.load_sources(id).await?;
    let records = &mut txn.records;
    sources.extend(records.trigger(id).filter(|own| own.spec.job.is_none()).map(|_| id.clone()));
    for source in &sources {
        if records.trigger(source).is_some() {
            edit::check_undeclared(records, Declared::Trigger, &source.key)?;
            edit::delete_trigger(records, source);
        } else {
            request::withdraw(records, source, Why::Deleted);
        }
    }
    if records.job(id).is_some_and(|job| job.state.rare().pause.is_some()) {
        pause::release(records, &Scope::Job(id.key.clone()), records.now);
    }
    edit::bury_job(records, id);
    Ok(())
}
