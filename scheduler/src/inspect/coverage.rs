//! What a pause would cover.

use super::walk::{self, MOST_JUDGED};
use super::{Count, Coverage, PauseInfo, jobs, settings};
use crate::client::{Client, check_scope};
use crate::error::{Error, Noun, Result};
use crate::model::key::{DEFAULT_GROUP, SEPARATOR, group_of};
use crate::model::{Flags, RecordId, Scope, Space};
use crate::repository::Txn;
use crate::rules::{pause, ties};
use crate::schedule::nearest;
use crate::store::{Lock, Scan};

impl Client {
    /// What a pause of this scope covers, and which pauses hold it now. Ask before a pause, to catch
    /// a mistyped group, and after a resume, to learn whether another pause still holds.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.coverage(Scope::group("reports")).await?.triggers.count, 2);
    ///
    /// let mistyped = client.coverage(Scope::group("Reports")).await?;
    /// assert_eq!((mistyped.empty, mistyped.nearest.as_deref()), (true, Some("reports")));
    /// # Ok(()) });
    /// ```
    pub async fn coverage(&self, scope: Scope) -> Result<Coverage> {
        let (scope, mut txn) = (check_scope(scope)?, self.look().await?);
        let mut holders = vec![scope.clone()];
        let mut coverage = match &scope {
            Scope::Trigger(_) | Scope::Job(_) => return of_key(&mut txn, &scope).await,
            Scope::Group(name) => of_group(&mut txn, name).await?,
            Scope::Batch(name) => {
                let id = RecordId::batch(name.clone());
                txn.load(vec![id.clone()], Lock::None).await?;
                let tied = ties::of(&txn.records, &id);
                let tied = tied.ok_or_else(|| txn.records.missing(Noun::Batch, name, &id))?;
                holders.extend(tied.batches.iter().cloned().map(Scope::Batch));
                Coverage::default()
            }
            // No index has the kinds of triggers.
            Scope::Kind(_) => {
                Coverage { triggers: Count { count: 0, capped: true }, ..Coverage::default() }
            }
            Scope::All => {
                let count = count(&mut txn, triggers_under("")).await?;
                Coverage { triggers: Count { count, capped: false }, ..Coverage::default() }
            }
        };
        holders.extend((scope != Scope::All).then_some(Scope::All));
        coverage.pauses = settings::holding(&txn.records, holders);
        Ok(coverage)
    }
}

async fn of_key(txn: &mut Txn<'_>, scope: &Scope) -> Result<Coverage> {
    let id = pause::keeper(scope);
    walk::load(txn, std::slice::from_ref(&id)).await?;
    let records = &txn.records;
    // This fails, with the right noun, if there is no such trigger or job.
    pause::get(records, scope)?;
    let (subject, triggers) = match scope {
        Scope::Trigger(_) => (records.subject(&id), 1),
        _ => (jobs::subject(records, &id), jobs::info(records, &id).map_or(0, |it| it.triggers)),
    };
    let subject = subject.ok_or_else(|| Error::not_found(Noun::Job, &id.key))?;
    let mut pauses = pause::covering(subject, &records.cluster);
    pauses.retain(|(_, pause)| pause.holds(records.now));
    pauses.dedup_by(|a, b| a.0 == b.0);
    Ok(Coverage {
        triggers: Count::from(triggers as usize),
        pauses: pauses.into_iter().map(|(scope, pause)| PauseInfo::of(scope, pause)).collect(),
        ..Coverage::default()
    })
}

async fn of_group(txn: &mut Txn<'_>, name: &str) -> Result<Coverage> {
    let (prefix, is_default) = (format!("{name}/"), name == DEFAULT_GROUP);
    let mut own = count(txn, triggers_under(&prefix)).await?;
    if is_default {
        let grouped = count(txn, Scan { containing: "/".into(), ..triggers_under("") }).await?;
        own += count(txn, triggers_under("")).await?.saturating_sub(grouped);
    }
    let under = |space| Scan {
        prefix: if is_default { String::new() } else { prefix.clone() },
        ..Scan::of(space)
    };
    // A trigger of another group is covered too, if its job is in this one.
    let links = txn.scan(&under(Space::LINK), MOST_JUDGED).await?;
    let pairs = links.iter().filter_map(|link| link.id.key.split_once(SEPARATOR));
    let others = pairs.filter(|(job, trigger)| group_of(job) == name && group_of(trigger) != name);
    let triggers = Count { count: own + others.count() as u64, capped: links.len() == MOST_JUDGED };

    let mut empty = triggers.count == 0;
    for space in [Space::JOB, Space::ENQUEUED] {
        empty = empty && txn.scan(&under(space), 1).await?.is_empty();
    }
    let nearest = if empty { nearest_group(txn, name).await? } else { None };
    Ok(Coverage { triggers, empty, nearest, pauses: Vec::new() })
}

async fn nearest_group(txn: &mut Txn<'_>, typed: &str) -> Result<Option<String>> {
    let lower = typed.to_lowercase();
    let mut groups = Vec::new();
    for (prefix, most) in [(format!("{lower}/"), 1), (String::new(), MOST_JUDGED)] {
        let records = txn.scan(&Scan { prefix, ..Scan::of(Space::JOB) }, most).await?;
        groups.extend(records.iter().map(|record| group_of(&record.id.key).to_owned()));
    }
    groups.dedup();
    let but_for_case = groups.iter().find(|group| group.to_lowercase() == lower);
    Ok(but_for_case.or_else(|| nearest(typed, &groups)).cloned())
}

fn triggers_under(prefix: &str) -> Scan {
    Scan { prefix: prefix.into(), with: Flags::TRIGGER, ..Scan::of(Space::JOB) }
}

async fn count(txn: &mut Txn<'_>, scan: Scan) -> Result<u64> {
    Ok(txn.tx.count(&scan).await?.iter().map(|(_, count)| count).sum())
}
