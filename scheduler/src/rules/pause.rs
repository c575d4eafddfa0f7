//! Pauses, of a trigger, a job, a batch, a group, a kind or everything.

use super::periods::Periods;
use super::{ClusterState, Subject, WorkingSet};
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{Cause, Chore, Entry, Key, Moment, RecordId, Scope, StoredPause, Via, Wait};

/// How many of a scope's ended pauses are kept for triggers that no node has looked at since.
const MOST_REMEMBERED: usize = 100;

/// Every pause that covers a subject, ended or not, the narrowest first.
pub(crate) fn covering<'a>(
    subject: Subject<'a>,
    cluster: &'a ClusterState,
) -> Vec<(Scope, &'a StoredPause)> {
    let (mut pauses, job_key, settings) = (Vec::new(), &subject.job_id.key, &cluster.settings);
    if let Some((key, trigger)) = subject.trigger
        && let Some(pause) = trigger.state.pause.as_deref()
    {
        pauses.push((Scope::Trigger(key.clone()), pause));
    }
    if let Some(pause) = &subject.job.state.rare().pause {
        pauses.push((Scope::Job(job_key.clone()), pause));
    }
    if !settings.batch_pauses.is_empty() {
        pauses.extend(of_batches(subject.job.state.batches(), cluster));
    }
    if !settings.group_pauses.is_empty() {
        let keys = subject.trigger.map(|(key, _)| key).into_iter().chain([job_key]);
        let groups = keys.filter_map(|key| settings.group_pauses.get_key_value(group_of(key)));
        pauses.extend(groups.map(|(name, pause)| (Scope::Group(name.clone()), pause)));
    }
    if let Some((kind, pause)) = settings.kind_pauses.get_key_value(&subject.job.spec.kind) {
        pauses.push((Scope::Kind(kind.clone()), pause));
    }
    if let Some(pause) = &settings.pause {
        pauses.push((Scope::All, pause));
    }
    pauses
}

/// Whether a pause of this scope would be among those that are [`covering`] a subject.
pub(crate) fn covers(scope: &Scope, subject: Subject) -> bool {
    let (trigger, job) = (subject.trigger.map(|(key, _)| key), &subject.job_id.key);
    match scope {
        Scope::Trigger(key) => trigger == Some(key),
        Scope::Job(key) => job == key,
        Scope::Batch(name) => subject.job.state.batches().contains(name),
        Scope::Group(name) => trigger.into_iter().chain([job]).any(|key| group_of(key) == &**name),
        Scope::Kind(name) => subject.job.spec.kind == *name,
        Scope::All => true,
    }
}

/// The pauses that these batches have, ended or not.
pub(crate) fn of_batches<'a>(
    names: impl IntoIterator<Item = &'a Key>,
    cluster: &'a ClusterState,
) -> impl Iterator<Item = (Scope, &'a StoredPause)> {
    let pause = |name: &Key| cluster.settings.batch_pauses.get(name);
    names.into_iter().filter_map(move |name| Some((Scope::Batch(name.clone()), pause(name)?)))
}

/// The pause that holds a subject back. Whoever asks for a run during a pause means it, so a
/// manual start or a backfill obeys only pauses that came after it, until it has begun.
pub(crate) fn holding<'a>(
    subject: Subject<'a>,
    cluster: &'a ClusterState,
    now: Moment,
) -> Option<(Scope, &'a StoredPause)> {
    let asked = subject.request().filter(|request| {
        matches!(request.fire.cause, Cause::Manual | Cause::AtStart | Cause::Backfill)
            && request.fire.is_first_start()
    });
    covering(subject, cluster).into_iter().find(|(_, pause)| {
        pause.holds(now)
            && asked.is_none_or(|request| request.made < pause.renewed.unwrap_or(pause.since))
    })
}

/// The narrowest pause, ended or not, within which all of a stretch of time lies.
pub(crate) fn throughout<'a>(
    subject: Subject<'a>,
    cluster: &'a ClusterState,
    first: Moment,
    last: Moment,
) -> Option<&'a StoredPause> {
    let mut pauses = covering(subject, cluster).into_iter().map(|(_, pause)| pause);
    pauses.find(|pause| pause.since < first && pause.until.is_none_or(|until| last <= until))
}

/// The times for which a trigger has been paused, up to `now`, as far as they reach past `from`.
pub(crate) fn periods(
    subject: Subject,
    cluster: &ClusterState,
    from: Moment,
    now: Moment,
) -> Periods {
    let Some((_, trigger)) = subject.trigger else { return Periods::default() };
    let all = covering(subject, cluster).into_iter().flat_map(|(_, pause)| {
        let end = pause.until.filter(|_| !pause.holds(now)).unwrap_or(now);
        pause.earlier.iter().copied().chain([(pause.since, end)])
    });
    // One that was resumed while the clock was ahead must not drop what comes until then.
    Periods::new(all.filter(|&(_, end)| trigger.state.since < end && (from..=now).contains(&end)))
}

/// Forgets the ended pauses that only this trigger could need, once it has moved past them.
pub(super) fn forget_passed(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    let Some(entry) = records.edit::<Entry>(id) else { return };
    let Some(trigger) = &mut entry.trigger else { return };
    let due = trigger.due(&id.key).unwrap_or(Moment::MAX);
    let is_passed = |pause: &StoredPause| {
        let mut ends = pause.earlier.iter().map(|&(_, end)| end).chain(pause.until);
        !pause.holds(now) && ends.all(|end| end < due)
    };
    trigger.state.pause.take_if(|pause| is_passed(pause));
    if let Some(job) = entry.job.as_mut().filter(|_| trigger.spec.job.is_none())
        && job.state.rare().links == 0
        && job.state.rare().pause.as_ref().is_some_and(is_passed)
    {
        job.state.rare_mut().pause = None;
    }
}

/// The record that keeps a scope's pause.
pub(crate) fn keeper(scope: &Scope) -> RecordId {
    match scope {
        Scope::All | Scope::Group(_) | Scope::Kind(_) | Scope::Batch(_) => RecordId::settings(),
        Scope::Job(key) | Scope::Trigger(key) => RecordId::job(key.clone()),
    }
}

pub(crate) fn get(records: &WorkingSet, scope: &Scope) -> Result<Option<StoredPause>> {
    let (id, settings) = (keeper(scope), &records.cluster.settings);
    Ok(match scope {
        Scope::All => settings.pause.clone(),
        Scope::Kind(name) => settings.kind_pauses.get(name).cloned(),
        Scope::Group(name) => settings.group_pauses.get(name).cloned(),
        Scope::Batch(name) => settings.batch_pauses.get(name).cloned(),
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
fn put(records: &mut WorkingSet, scope: &Scope, pause: StoredPause) -> Option<RecordId> {
    let (id, until) = (keeper(scope), pause.until);
    match scope {
        Scope::All => records.settings_mut().pause = Some(pause),
        Scope::Kind(name) => _ = records.settings_mut().kind_pauses.insert(name.clone(), pause),
        Scope::Group(name) => _ = records.settings_mut().group_pauses.insert(name.clone(), pause),
        Scope::Batch(name) => {
            // A batch has no occurrences to drop, so its pause is not needed once it has ended.
            let now = records.now;
            let pauses = &mut records.settings_mut().batch_pauses;
            pauses.insert(name.clone(), pause);
            pauses.retain(|_, pause| pause.holds(now));
        }
        Scope::Job(_) => records.job_mut(&id)?.state.rare_mut().pause = Some(pause),
        Scope::Trigger(_) => records.trigger_mut(&id)?.state.pause = Some(Box::new(pause)),
    }
    until.map(|until| release(records, scope, until))
}

pub(crate) fn release(records: &mut WorkingSet, scope: &Scope, at: Moment) -> RecordId {
    records.add_chore(Chore::Release { queue: Wait::Pause(scope.clone()).queue().0 }, Via::Any, at)
}

/// What asking for a pause did to the one that its scope had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PauseChange {
    /// The scope had none.
    Began,
    /// It had one that ends no sooner, which stays as it is.
    Kept,
    /// It had one that ended sooner. That keeps its reason, and has the new end.
    Extended,
    /// It had one, and replacing was asked for.
    Replaced,
}

/// The error for terms that a pause cannot have.
pub(crate) fn invalid(namespace: &str, scope: &Scope, message: String) -> Error {
    match scope {
        Scope::All => Error::invalid(Noun::Namespace, namespace, message),
        Scope::Kind(name) => Error::invalid(Noun::Kind, name, message),
        Scope::Group(name) => Error::invalid(Noun::Group, name, message),
        Scope::Batch(name) => Error::invalid(Noun::Batch, name, message),
        Scope::Job(key) => Error::invalid(Noun::Job, key, message),
        Scope::Trigger(key) => Error::invalid(Noun::Trigger, key, message),
    }
}

/// Pauses a scope, and returns the pause that then holds. Whoever made an earlier one counts on
/// it, so that is never shortened, and keeps its reason, unless it is to be replaced.
pub(crate) fn begin(
    records: &mut WorkingSet,
    namespace: &str,
    scope: &Scope,
    new: StoredPause,
    replace: bool,
) -> Result<(StoredPause, PauseChange)> {
    let now = records.now;
    if !new.holds(now) {
        return Err(invalid(namespace, scope, "the pause would end in the past".into()));
    }
    let end = |pause: &StoredPause| pause.until.unwrap_or(Moment::MAX);
    let (pause, change) = match get(records, scope)? {
        None => (new, PauseChange::Began),
        Some(old) if !old.holds(now) => (after(&old, new, now), PauseChange::Began),
        Some(old) if replace => {
            let reason = new.reason.clone().or(old.reason.clone());
            (StoredPause { reason, ..after(&old, new, now) }, PauseChange::Replaced)
        }
        Some(old) if end(&new) <= end(&old) => {
            (StoredPause { renewed: Some(now), ..old }, PauseChange::Kept)
        }
        Some(old) => {
            let (until, dated, reason) = (new.until, new.dated, old.reason.or(new.reason));
            (StoredPause { until, dated, reason, renewed: Some(now), ..old }, PauseChange::Extended)
        }
    };
    put(records, scope, pause.clone());
    Ok((pause, change))
}

/// `new`, remembering the times for which `old` and those before it held.
fn after(old: &StoredPause, mut new: StoredPause, now: Moment) -> StoredPause {
    new.earlier.clone_from(&old.earlier);
    remember(&mut new, (old.since, old.until.map_or(now, |until| until.min(now))));
    new
}

fn remember(pause: &mut StoredPause, period: (Moment, Moment)) {
    let earlier = &mut pause.earlier;
    earlier.insert(earlier.partition_point(|known| *known < period), period);
    earlier.drain(..earlier.len().saturating_sub(MOST_REMEMBERED));
}

/// Stores a pause from an export, and says whether that changed anything. It yields to one that
/// holds here. One that has ended is stored too, so that nothing is made up for its time.
pub(crate) fn restore(records: &mut WorkingSet, scope: &Scope, new: StoredPause) -> Result<bool> {
    let now = records.now;
    let pause = match (get(records, scope)?, new.until.filter(|_| !new.holds(now))) {
        (None, _) => new,
        (Some(old), None) if old.holds(now) => return Ok(false),
        (Some(old), None) => after(&old, new, now),
        (Some(mut old), Some(end)) => {
            let period = (new.since, end);
            if (old.since, old.until) == (new.since, new.until) || old.earlier.contains(&period) {
                return Ok(false);
            }
            remember(&mut old, period);
            old
        }
    };
    put(records, scope, pause);
    Ok(true)
}

/// Returns the chore that lets the waiters go, or `None` if the scope had no pause of its own.
pub(crate) fn end(records: &mut WorkingSet, scope: &Scope) -> Result<Option<RecordId>> {
    let now = records.now;
    let pause = get(records, scope)?.filter(|pause| pause.holds(now));
    Ok(pause.and_then(|pause| {
        put(records, scope, StoredPause { until: Some(now), resumed: true, ..pause })
    }))
}
