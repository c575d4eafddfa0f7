//! Calendars, limits, pauses, and the record of what operators did.

use std::collections::BTreeSet;

use super::walk::{self, Pass};
use super::{
    ActionInfo, CalendarInfo, LimitInfo, Listing, Paging, PauseInfo, declared_by, instant,
};
use crate::client::{Client, lookup};
use crate::error::{Error, Noun, Result};
use crate::ledger::Txn;
use crate::model::{Action, Declared, Flags, Gate, Pause, Record, RecordId, Scope, Space};
use crate::rules::{Sheet, Subject, View, pause};
use crate::schedule::Calendar;
use crate::store::{Lock, Scan};

impl Client {
    /// Every calendar, by name. [`TriggerFilter`](super::TriggerFilter) finds who follows one.
    pub async fn calendars(&self) -> Result<Vec<CalendarInfo>> {
        let mut txn = self.look().await?;
        let records = txn.scan_all(Scan::of(Space::CALENDAR)).await?;
        Ok(records.iter().map(|record| calendar_info(record, &txn.sheet.view)).collect())
    }

    /// One calendar.
    pub async fn calendar(&self, name: &str) -> Result<CalendarInfo> {
        let id = RecordId::new(Space::CALENDAR, lookup(Noun::Calendar, name)?);
        let mut txn = self.look().await?;
        let record = txn.get(&[id], Lock::None).await?.pop();
        let record = record.ok_or_else(|| Error::not_found(Noun::Calendar, name))?;
        Ok(calendar_info(&record, &txn.sheet.view))
    }

    /// The limits in force, by group.
    pub async fn limits(&self) -> Result<Vec<LimitInfo>> {
        let mut txn = self.look().await?;
        let view = txn.sheet.view.clone();
        let groups = limited_groups(&view);
        txn.load(groups.iter().map(|group| RecordId::limit(group)).collect(), Lock::None).await?;
        let info = |group: &str| {
            let gate = txn.sheet.get::<Gate>(&RecordId::limit(group));
            let declarer = view.nodes.iter().find(|node| node.limits.contains_key(group));
            Some(LimitInfo {
                group: group.into(),
                limit: view.limit(group)?,
                running: gate.map_or(0, |gate| gate.holders.len()),
                declared_by: declarer.map(|node| node.name.to_string()),
            })
        };
        Ok(groups.into_iter().filter_map(info).collect())
    }

    /// A page of the pauses that hold. The first page begins with those of everything and of
    /// groups, which do not count against its limit; nor does a job's beside its own trigger's.
    pub async fn pauses(&self, paging: &Paging) -> Result<Listing<PauseInfo>> {
        pauses(&mut self.look().await?, paging).await
    }

    /// A page of what operators and programs did, latest first.
    pub async fn actions(&self, paging: &Paging) -> Result<Listing<ActionInfo>> {
        let (mut txn, mut unreadable) = (self.ledger.read().await?, Vec::new());
        let listing = walk::walk(&mut txn, &[Pass::over(Space::ACTION)], paging, |sheet, id| {
            unreadable
                .extend(sheet.fault(id).map(|why| format!("an action cannot be read: {why}")));
            let Action { at, by, verb, subject, note } = sheet.get::<Action>(id)?.clone();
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
    let own = walk::walk(txn, &[pass], paging, |sheet, id| {
        Some(own_pauses(sheet, id)).filter(|pauses| !pauses.is_empty())
    })
    .await?;
    let wide = if paging.cursor.is_none() { wide_pauses(&txn.sheet) } else { Vec::new() };
    Ok(Listing::new(wide.into_iter().chain(own.items.into_iter().flatten()).collect(), own.next))
}

/// The pauses of everything and of groups that hold.
pub(super) fn wide_pauses(sheet: &Sheet) -> Vec<PauseInfo> {
    let groups = sheet.view.settings.group_pauses.keys().cloned().map(Scope::Group);
    holding(sheet, [Scope::All].into_iter().chain(groups))
}

/// The pauses that a record keeps, and that hold.
pub(super) fn own_pauses(sheet: &Sheet, id: &RecordId) -> Vec<PauseInfo> {
    holding(sheet, [Scope::Job(id.key.clone()), Scope::Trigger(id.key.clone())])
}

fn holding(sheet: &Sheet, scopes: impl IntoIterator<Item = Scope>) -> Vec<PauseInfo> {
    let info = |scope| {
        let pause = pause::get(sheet, &scope).ok()??;
        pause.holds(sheet.now).then(|| pause_info(scope, &pause))
    };
    scopes.into_iter().filter_map(info).collect()
}

pub(super) fn pause_of(subject: Subject, sheet: &Sheet) -> Option<PauseInfo> {
    pause::holding(subject, &sheet.view, sheet.now).map(|(scope, pause)| pause_info(scope, pause))
}

pub(super) fn pause_info(scope: Scope, pause: &Pause) -> PauseInfo {
    PauseInfo {
        scope,
        since: pause.since.into(),
        until: instant(pause.until),
        reason: pause.reason.clone(),
        by: pause.by.as_deref().map(String::from),
    }
}

pub(super) fn limited_groups(view: &View) -> BTreeSet<&str> {
    let declared = view.nodes.iter().flat_map(|node| node.limits.keys());
    declared.chain(view.settings.limits.keys()).map(|group| &**group).collect()
}

fn calendar_info(record: &Record, view: &View) -> CalendarInfo {
    let (name, calendar) = (&*record.id.key, record.body.get::<Calendar>());
    let broken_chain = || view.calendars.check_chain(name).err().map(|error| error.to_string());
    CalendarInfo {
        name: name.into(),
        summary: calendar.map(Calendar::describe).unwrap_or_default(),
        calendar: calendar.cloned(),
        declared_by: declared_by(view, Declared::Calendar, name),
        problem: record.body.fault().map(String::from).or_else(broken_chain),
    }
}
