//! Listing and showing triggers.

use super::common::{declared_by, instant, passes};
use super::queues::{self, Head};
use super::settings::pause_of;
use super::standing;
use super::walk::{self, Keys, Pass};
use super::{Listing, Paging, TriggerDetail, TriggerFilter, TriggerInfo, TriggerState};
use crate::client::{Client, could_be_key, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Declared, Entry, Flags, LimitScope, Moment, RecordId, Search, Space, TriggerOptions,
};
use crate::repository::Txn;
use crate::rules::{WorkingSet, edit};
use crate::schedule::{Fire, Timing};

impl Client {
    /// A page of triggers, by key. Under a filter by state or job, the pages may go through the
    /// keys more than once, but no trigger comes twice.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let active = TriggerFilter::default().group("reports").state(TriggerState::Active);
    /// assert_eq!(client.triggers(&active, &Paging::first(20)).await?.items[0].key, "reports/nightly");
    /// # Ok(()) });
    /// ```
    pub async fn triggers(
        &self,
        filter: &TriggerFilter,
        paging: &Paging,
    ) -> Result<Listing<TriggerInfo>> {
        list(&mut self.look().await?, filter, paging).await
    }

    /// One trigger, with its next `coming` fires (at most 1,000).
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let detail = client.trigger("reports/nightly", 7).await?;
    /// assert_eq!(detail.coming.len(), 7);
    /// assert_eq!(detail.coming[0].at.to_string(), "2027-03-04T02:00:00Z");
    /// # Ok(()) });
    /// ```
    pub async fn trigger(&self, key: &str, coming: usize) -> Result<TriggerDetail> {
        let id = RecordId::job(lookup(Noun::Trigger, key)?);
        let mut txn = self.look().await?;
        walk::load(&mut txn, std::slice::from_ref(&id)).await?;
        let records = &txn.records;
        Ok(TriggerDetail {
            trigger: info(records, &id).ok_or_else(|| Error::not_found(Noun::Trigger, key))?,
            coming: fires(records, &id, |fires| fires.take(coming.min(Paging::MOST)).collect()),
            declared_by: declared_by(&records.cluster, Declared::Trigger, key),
        })
    }

    /// The first `coming` fires (at most 1,000) that a trigger would have if it were given this
    /// timing now, whatever pauses it. The key may be that of a trigger yet to be added.
    ///
    /// It refuses the timings that [`reschedule`](Self::reschedule) refuses to an operator.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let later = Timing::new(Schedule::cron("30 3 * * *")?);
    /// let fires = client.preview_timing("reports/nightly", &later, 5).await?;
    /// assert_eq!(fires[0].at.to_string(), "2027-03-04T03:30:00Z");
    ///
    /// let long_ago = Timing::new(Schedule::at("2020-01-01T00:00:00Z")?);
    /// assert!(client.preview_timing("reports/nightly", &long_ago, 5).await.is_err());
    /// # Ok(()) });
    /// ```
    pub async fn preview_timing(
        &self,
        key: &str,
        timing: &Timing,
        coming: usize,
    ) -> Result<Vec<Fire>> {
        let invalid = |why: String| Error::invalid(Noun::Trigger, key, why);
        if let Some(problem) = timing.problems().pop() {
            return Err(invalid(problem.to_string()));
        }
        let id = RecordId::job(lookup(Noun::Trigger, key)?);
        let mut txn = self.look().await?;
        walk::load(&mut txn, std::slice::from_ref(&id)).await?;
        let (records, now) = (&txn.records, txn.records.now.into());
        let table = timing.table(key, &records.cluster.calendars);
        let table = table.map_err(|why| invalid(why.to_string()))?;
        let mut cursor = edit::proposed_cursor(records, &id, timing, &table)?;
        if !timing.is_one_shot() {
            // A fixed delay whose run goes on is shown as if that ended now.
            cursor = table.after_run(cursor, now);
            cursor = table.skip_through(cursor, table.due_through(now)).0;
        }
        Ok(table.preview_from(cursor).take(coming.min(Paging::MOST)).collect())
    }
}

pub(super) async fn list(
    txn: &mut Txn<'_>,
    filter: &TriggerFilter,
    paging: &Paging,
) -> Result<Listing<TriggerInfo>> {
    let keys = Keys::new(&filter.group, &filter.prefix);
    let search = filter.search.as_deref().map(Search::new);
    let mut queues_lag = false;
    if filter.state == Some(TriggerState::Overdue) {
        let earliest = queues::heads(txn).await?.first().map(Head::at);
        queues_lag = earliest.is_some_and(|at| at + standing::LEAST_OVERDUE <= txn.records.now);
    }
    let plan = match &filter.job {
        Some(job) => passes_of_job(job),
        None => keys
            .pass(Space::JOB)
            .map(|all| narrow(&all, filter, queues_lag, &txn.records))
            .map(|passes| walk::searching(passes, &filter.search))
            .unwrap_or_default(),
    };
    walk::walk(txn, &plan, paging, |records, id| {
        let trigger = keys.admit(&id.key).then(|| info(records, id))??;
        let follows = |name: &String| {
            let own = trigger.timing.as_ref().and_then(|timing| timing.calendar.as_ref());
            own.is_some_and(|own| records.cluster.calendars.depends_on(own, name))
        };
        let texts = [&trigger.key, &trigger.schedule].into_iter();
        let texts = texts.chain(&trigger.kind).chain(&trigger.options.description);
        let is_found = search.as_ref().is_none_or(|search| {
            search.finds(texts)
                || search.is(trigger.state)
                || trigger.failing && search.is("failing")
                || trigger.overdue && search.is(TriggerState::Overdue)
        });
        (is_found
            && passes(&filter.job, Some(&trigger.job))
            && filter.state.is_none_or(|state| {
                state == trigger.state || state == TriggerState::Overdue && trigger.overdue
            })
            && filter.calendar.as_ref().is_none_or(follows)
            && (trigger.failing || !filter.failing))
            .then_some(trigger)
    })
    .await
}

/// A job's own trigger, and those that are linked to it.
pub(super) fn passes_of_job(job: &str) -> Vec<Pass> {
    let own = Pass { single: true, ..Pass::over(Space::JOB).without(Flags::LINKED) }.under(job);
    let linked = Pass::over(Space::LINK).under(&RecordId::prefix_under(job));
    own.into_iter().chain(linked).filter(|_| could_be_key(job)).collect()
}

/// A job's flags are not on the record of a trigger with another key, so those are all read.
fn narrow(all: &Pass, filter: &TriggerFilter, queues_lag: bool, records: &WorkingSet) -> Vec<Pass> {
    let civil = if filter.calendar.is_some() { Flags::CIVIL } else { Flags::empty() };
    let all = all.with(Flags::TRIGGER | civil);
    let any = |flags: &[Flags]| flags.iter().map(|&flag| all.with(flag)).collect::<Vec<_>>();
    let unfinished = all.without(Flags::FINISHED | Flags::ORPHANED);
    match filter.state {
        _ if filter.failing => any(&[Flags::FAILING, Flags::LINKED]),
        None => vec![all],
        Some(TriggerState::Active) => vec![unfinished],
        Some(TriggerState::Overdue) if queues_lag => vec![all.with(Flags::PARKED), unfinished],
        Some(TriggerState::Overdue) => any(&[Flags::PARKED]),
        Some(TriggerState::Running) => any(&[Flags::RUNNING, Flags::LINKED]),
        Some(TriggerState::Blocked) => {
            let mut passes = any(&[Flags::PARKED, Flags::LINKED]);
            passes.extend(records.cluster.limits().keys().filter_map(|scope| match scope {
                LimitScope::Group(group) => all.in_group(group),
                LimitScope::Kind(_) => Some(unfinished.clone()),
                LimitScope::Key(_) => None,
            }));
            passes
        }
        Some(TriggerState::Paused) => {
            [any(&[Flags::PAUSED]), all.widely_paused(records), any(&[Flags::LINKED])].concat()
        }
        Some(TriggerState::Orphaned) => any(&[Flags::ORPHANED]),
        Some(TriggerState::Unattended) => vec![unfinished.with(Flags::DECLARED)],
        Some(TriggerState::Finished) => any(&[Flags::FINISHED]),
        Some(TriggerState::Unreadable) => any(&[Flags::UNREADABLE, Flags::empty()]),
    }
}

/// `None` if the record holds no trigger.
pub(super) fn info(records: &WorkingSet, id: &RecordId) -> Option<TriggerInfo> {
    let mut info = TriggerInfo {
        key: id.key.to_string(),
        job: id.key.to_string(),
        kind: None,
        state: TriggerState::Unreadable,
        overdue: false,
        schedule: String::new(),
        timing: None,
        options: TriggerOptions::default(),
        next_fire_at: None,
        last_fire_at: None,
        pause: None,
        declared: false,
        running: 0,
        failing: false,
        last_success_at: None,
        recent: Vec::new(),
        problem: records.fault(id).map(String::from),
    };
    if info.problem.is_some() {
        return Some(info);
    }
    let entry = records.get::<Entry>(id)?;
    let (trigger, job_id) = (entry.trigger.as_ref()?, entry.job_id(id));
    let timing = &trigger.spec.timing;
    info.job = job_id.key.to_string();
    info.schedule = timing.describe(&id.key);
    info.timing = Some(timing.clone());
    info.options = TriggerOptions::clone(&trigger.spec.options);
    info.last_fire_at = instant(trigger.state.last());
    info.declared = trigger.spec.declared;

    let Some(subject) = records.subject(id) else {
        info.problem = Some(match records.fault(&job_id) {
            Some(why) => format!("its job cannot be read: {why}"),
            None => "its job does not exist".into(),
        });
        return Some(info);
    };
    let job = &subject.job.state;
    info.kind = Some(subject.job.spec.kind.to_string());
    info.pause = pause_of(subject, records);
    info.running = job.running.len();
    info.failing = job.failing;
    info.last_success_at = instant(job.last_success);
    info.recent = job.recent().collect();
    match timing.table(&id.key, &records.cluster.calendars) {
        Ok(table) => {
            let outlook = standing::outlook(subject, &table, records);
            let due = outlook.and_then(|outlook| outlook.next_due(&table));
            info.next_fire_at = instant(due);
            info.overdue = standing::is_overdue(subject, due, records);
            info.state = standing::trigger(subject, trigger, due, records);
        }
        Err(error) => info.problem = Some(error.to_string()),
    }
    Some(info)
}

/// Calls `take` with a trigger's coming fires. Of those that are due, only the oldest is given.
pub(super) fn fires<T: Default>(
    records: &WorkingSet,
    id: &RecordId,
    take: impl FnOnce(&mut dyn Iterator<Item = Fire>) -> T,
) -> T {
    fires_from(records, id, records.now, take)
}

/// The same, less those that are due before an instant, if that is still to come.
pub(super) fn fires_from<T: Default>(
    records: &WorkingSet,
    id: &RecordId,
    from: Moment,
    take: impl FnOnce(&mut dyn Iterator<Item = Fire>) -> T,
) -> T {
    let taken = records.subject(id).and_then(|subject| {
        let timing = &subject.entry.trigger.as_ref()?.spec.timing;
        let table = timing.table(&id.key, &records.cluster.calendars).ok()?;
        let outlook = standing::outlook(subject, &table, records)?;
        let (rest, behind) =
            table.skip_through(outlook.cursor, table.due_through(records.now.into()));
        let paused = outlook.paused_until.filter(|_| behind.is_some()).unwrap_or(records.now);
        let passed = paused.max(from - Moment::TICK);
        let (rest, _) = table.skip_through(rest, table.due_through(passed.into()));
        let waiting = table.preview_from(outlook.cursor).take(behind.map_or(0, |_| 1));
        let fires = waiting.chain(table.preview_from(rest));
        let fires = fires.map(|fire| Fire { due: outlook.due(&table, fire.at).into(), ..fire });
        Some(take(&mut fires.filter(|fire| from <= records.now.max(fire.due.into()))))
    });
    taken.unwrap_or_default()
}
