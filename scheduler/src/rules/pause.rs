//! Pauses, of a trigger, a job, a group or everything.

use super::{ClusterState, Subject, WorkingSet};
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{Cause, Chore, Moment, RecordId, Scope, StoredPause, Via, Wait};

/// Every pause that covers a subject, ended or not, the narrowest first.
fn covering<'a>(subject: Subject<'a>, cluster: &'a ClusterState) -> Vec<(Scope, &'a StoredPause)> {
    let (mut pauses, job_key, settings) = (Vec::new(), &subject.job_id.key, &cluster.settings);
    if let Some((key, trigger)) = subject.trigger
        && let Some(pause) = trigger.state.pause.as_deref()
    {
        pauses.push((Scope::Trigger(key.clone()), pause));
    }
    if let Some(pause) = &subject.job.state.rare().pause {
        pauses.push((Scope::Job(job_key.clone()), pause));
    }
    if !settings.group_pauses.is_empty() {
        let keys = subject.trigger.map(|(key, _)| key).into_iter().chain([job_key]);
        let groups = keys.filter_map(|key| settings.group_pauses.get_key_value(group_of(key)));
        pauses.extend(groups.map(|(name, pause)| (Scope::Group(name.clone()), pause)));
    }
    if let Some(pause) = &settings.pause {
        pauses.push((Scope::All, pause));
    }
    pauses
}

/// The pause that holds a subject back. Whoever asks for a run during a pause means it, so a
/// manual start or a backfill obeys only pauses that came after it.
pub(crate) fn holding<'a>(
    subject: Subject<'a>,
    cluster: &'a ClusterState,
    now: Moment,
) -> Option<(Scope, &'a StoredPause)> {
    let asked = subject.request().filter(|request| {
        matches!(request.fire.cause, Cause::Manual | Cause::AtStart | Cause::Backfill)
            && request.fire.attempt == 1
    });
    covering(subject, cluster).into_iter().find(|(_, pause)| {
        pause.holds(now) && asked.is_none_or(|request| request.made < pause.since)
    })
}

/// When the last pause that covered a trigger ended.
pub(crate) fn resumed_at(subject: Subject, cluster: &ClusterState, now: Moment) -> Option<Moment> {
    let since = subject.trigger?.1.state.since;
    let ends = covering(subject, cluster).into_iter().filter_map(|(_, pause)| pause.until);
    ends.filter(|&until| since < until && until <= now).max()
}

/// The record that keeps a scope's pause.
pub(crate) fn keeper(scope: &Scope) -> RecordId {
    match scope {
        Scope::All | Scope::Group(_) => RecordId::settings(),
        Scope::Job(key) | Scope::Trigger(key) => RecordId::job(key.clone()),
    }
}

pub(crate) fn get(records: &WorkingSet, scope: &Scope) -> Result<Option<StoredPause>> {
    let (id, settings) = (keeper(scope), &records.cluster.settings);
    Ok(match scope {
        Scope::All => settings.pause.clone(),
        Scope::Group(name) => settings.group_pauses.get(name).cloned(),
        Scope::Job(key) => {
            let job = records.live_job(&id).ok_or_else(|| records.missing(Noun::Job, key, &id))?;
            job.state.rare().pause.clone()
        }
        Scope::Trigger(key) => {
            let found =
                records.trigger(&id).ok_or_else(|| records.missing(Noun::Trigger, key, &id))?;
            found.state.pause.as_deref().cloned()
        }
    })
}

/// Stores a pause, with the chore that lets its waiters go when it ends.
pub(crate) fn put(records: &mut WorkingSet, scope: &Scope, pause: StoredPause) -> Option<RecordId> {
    let (id, until) = (keeper(scope), pause.until);
    match scope {
        Scope::All => records.settings_mut().pause = Some(pause),
        Scope::Group(name) => _ = records.settings_mut().group_pauses.insert(name.clone(), pause),
        Scope::Job(_) => records.job_mut(&id)?.state.rare_mut().pause = Some(pause),
        Scope::Trigger(_) => records.trigger_mut(&id)?.state.pause = Some(Box::new(pause)),
    }
    until.map(|until| release(records, scope, until))
}

pub(crate) fn release(records: &mut WorkingSet, scope: &Scope, at: Moment) -> RecordId {
    records.add_chore(Chore::Release { queue: Wait::Pause(scope.clone()).queue().0 }, Via::Any, at)
}

/// Pausing what is paused gives it the new expiry, and the new reason if there is one.
pub(crate) fn begin(
    records: &mut WorkingSet,
    scope: &Scope,
    mut pause: StoredPause,
    invalid: impl Fn(String) -> Error,
) -> Result<()> {
    if !pause.holds(records.now) {
        return Err(invalid("the pause would end in the past".into()));
    }
    if let Some(current) = get(records, scope)?.filter(|current| current.holds(records.now)) {
        pause.reason = pause.reason.or(current.reason);
    }
    put(records, scope, pause);
    Ok(())
}

/// Returns the chore that lets the waiters go, or `None` if the scope had no pause of its own.
pub(crate) fn end(records: &mut WorkingSet, scope: &Scope) -> Result<Option<RecordId>> {
    let now = records.now;
    let pause = get(records, scope)?.filter(|pause| pause.holds(now));
    Ok(pause.and_then(|pause| {
        put(records, scope, StoredPause { until: Some(now), resumed: true, ..pause })
    }))
}
