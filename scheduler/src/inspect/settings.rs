//! Calendars, limits, pauses, and the record of what operators did.

use super::common::declared_by;
use super::report::SHOWN;
use super::walk::{self, Pass};
use super::{
    ActionInfo, CalendarInfo, LimitInfo, Listing, Paging, PauseInfo, Sample, queues, runs,
};
use crate::client::{Client, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{
    Action, Declared, Flags, LimitScope, Record, RecordId, Retention, Scope, Space,
};
use crate::repository::Txn;
use crate::rules::{ClusterState, Subject, WorkingSet, pause};
use crate::schedule::Calendar;
use crate::store::{Lock, Scan};

impl Client {
    /// How much history the namespace keeps.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.retention().await?.records, 1_000_000);
    /// # Ok(()) });
    /// ```
    pub async fn retention(&self) -> Result<Retention> {
        Ok(self.repository.refresh().await?.settings.retention())
    }

    /// Every calendar, by name. [`TriggerFilter`](super::TriggerFilter) finds who follows one.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let names: Vec<_> = client.calendars().await?.into_iter().map(|it| it.name).collect();
    /// assert_eq!(names, ["weekends"]);
    /// # Ok(()) });
    /// ```
    pub async fn calendars(&self) -> Result<Vec<CalendarInfo>> {
        let mut txn = self.look().await?;
        let records = txn.scan_all(Scan::of(Space::CALENDAR)).await?;
        Ok(records.iter().map(|record| calendar_info(record, &txn.records.cluster)).collect())
    }

    /// One calendar.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// println!("it excludes {}", client.calendar("weekends").await?.summary);
    /// # Ok(()) });
    /// ```
    pub async fn calendar(&self, name: &str) -> Result<CalendarInfo> {
        let id = RecordId::new(Space::CALENDAR, lookup(Noun::Calendar, name)?);
        let mut txn = self.look().await?;
        let record = txn.get(&[id], Lock::None).await?.pop();
        let record = record.ok_or_else(|| Error::not_found(Noun::Calendar, name))?;
        Ok(calendar_info(&record, &txn.records.cluster))
    }

    /// The limits in force: those of groups, of kinds and of keys, each with what waits for it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.set_limit("reports", Limit::cluster(4)).await?;
    /// assert_eq!(client.limits().await?[0].limit.cluster, Some(4));
    /// # Ok(()) });
    /// ```
    pub async fn limits(&self) -> Result<Vec<LimitInfo>> {
        let mut txn = self.look().await?;
        let cluster = txn.records.cluster.clone();
        let limits = cluster.limits();
        if limits.is_empty() {
            return Ok(Vec::new());
        }
        let (running, waits) =
            (runs::claimed(&mut txn).await?, queues::limit_waits(&mut txn).await?);
        txn.load(running.clone(), Lock::None).await?;
        let info = |(scope, limit): (LimitScope, _)| {
            let jobs = running.iter().filter_map(|id| Some((id, txn.records.job(id)?)));
            let covered = jobs.filter(|(id, job)| match &scope {
                LimitScope::Group(name) => group_of(&id.key) == &**name,
                LimitScope::Kind(name) => job.spec.kind == *name,
                LimitScope::Key(name) => job.spec.options.keys.contains_key(name),
            });
            let waiting = waits.iter().filter(|(own, _)| *own == scope).map(|(_, it)| it.clone());
            LimitInfo {
                waiting: Sample::of(waiting, SHOWN),
                group: scope.to_string(),
                limit,
                running: covered.map(|(_, job)| job.state.running.len()).sum(),
                declared_by: cluster.limit_declarer(&scope).map(|node| node.name.to_string()),
            }
        };
        Ok(limits.into_iter().map(info).collect())
    }

    /// A page of the pauses that hold. The first page begins with those of everything and of
    /// groups, which do not count against its limit; nor does a job's beside its own trigger's.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.pause(Scope::group("reports"), Pause::new()).await?;
    /// assert_eq!(client.pauses(&Paging::default()).await?.items[0].scope, Scope::group("reports"));
    /// # Ok(()) });
    /// ```
    pub async fn pauses(&self, paging: &Paging) -> Result<Listing<PauseInfo>> {
        pauses(&mut self.look().await?, paging).await
    }

    /// A page of what operators and programs did, latest first.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.run_now("reports/nightly").await?;
    /// assert_eq!(client.actions(&Paging::first(1)).await?.items[0].verb, "run");
    /// # Ok(()) });
    /// ```
    pub async fn actions(&self, paging: &Paging) -> Result<Listing<ActionInfo>> {
        let (mut txn, mut unreadable) = (self.repository.read().await?, Vec::new());
        let listing = walk::walk(&mut txn, &[Pass::over(Space::ACTION)], paging, |records, id| {
            unreadable
                .extend(records.fault(id).map(|why| format!("an action cannot be read: {why}")));
            let Action { at, by, verb, subject, note, .. } = records.get::<Action>(id)?.clone();
            Some(ActionInfo {
                at: at.into(),
                by: by.as_deref().map(String::from),
                verb,
                subject,
                note,
            })
        })
        .await?;
        Ok(Listing { unreadable, ..listing })
    }
}

pub(super) async fn pauses(txn: &mut Txn<'_>, paging: &Paging) -> Result<Listing<PauseInfo>> {
    let pass = Pass::over(Space::JOB).with(Flags::PAUSED);
    let own = walk::walk(txn, &[pass], paging, |records, id| {
        Some(own_pauses(records, id)).filter(|pauses| !pauses.is_empty())
    })
    .await?;
    let wide = if paging.cursor.is_none() { wide_pauses(&txn.records) } else { Vec::new() };
    Ok(Listing::new(wide.into_iter().chain(own.items.into_iter().flatten()).collect(), own.next))
}

/// The pauses of everything, of kinds and of groups that hold.
pub(super) fn wide_pauses(records: &WorkingSet) -> Vec<PauseInfo> {
    let groups = records.cluster.settings.group_pauses.keys().cloned().map(Scope::Group);
    let batches = records.cluster.settings.batch_pauses.keys().cloned().map(Scope::Batch);
    let kinds = records.cluster.settings.kind_pauses.keys().cloned().map(Scope::Kind);
    holding(records, [Scope::All].into_iter().chain(groups).chain(kinds).chain(batches))
}

/// The pauses that a record keeps, and that hold.
pub(super) fn own_pauses(records: &WorkingSet, id: &RecordId) -> Vec<PauseInfo> {
    holding(records, [Scope::Job(id.key.clone()), Scope::Trigger(id.key.clone())])
}

pub(super) fn holding(
    records: &WorkingSet,
    scopes: impl IntoIterator<Item = Scope>,
) -> Vec<PauseInfo> {
    let info = |scope| {
        let pause = pause::get(records, &scope).ok()??;
        pause.holds(records.now).then(|| PauseInfo::of(scope, &pause))
    };
    scopes.into_iter().filter_map(info).collect()
}

pub(super) fn pause_of(subject: Subject, records: &WorkingSet) -> Option<PauseInfo> {
    pause::holding(subject, &records.cluster, records.now)
        .map(|(scope, pause)| PauseInfo::of(scope, pause))
}

fn calendar_info(record: &Record, cluster: &ClusterState) -> CalendarInfo {
    let (name, calendar) = (&*record.id.key, record.body.get::<Calendar>());
    let broken_chain = || cluster.calendars.check_chain(name).err().map(|error| error.to_string());
    CalendarInfo {
        name: name.into(),
        summary: calendar.map(Calendar::describe).unwrap_or_default(),
        calendar: calendar.cloned(),
        declared_by: declared_by(cluster, Declared::Calendar, name),
        problem: record.body.fault().map(String::from).or_else(broken_chain),
    }
}
