//! What a pause would cover.

use std::collections::BTreeSet;

use super::report::SHOWN;
use super::walk::{self, Keys, MOST_JUDGED, Pass};
use super::{Count, Coverage, PauseInfo, Sample, batches, jobs, queues, settings, triggers};
use crate::client::{Client, check_scope};
use crate::error::{Error, Noun, Result};
use crate::model::key::{DEFAULT_GROUP, SEPARATOR, group_of};
use crate::model::{Flags, Key, Moment, RecordId, Scope, Space};
use crate::repository::Txn;
use crate::rules::{Subject, WorkingSet, pause, ties};
use crate::schedule::nearest;
use crate::store::Scan;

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
        let members = Members::read(&mut txn, &scope).await?;
        let mut coverage = match &scope {
            Scope::Trigger(_) | Scope::Job(_) => of_key(&mut txn, &scope).await?,
            Scope::Group(name) => of_group(&mut txn, name).await?,
            Scope::Batch(name) => of_batch(&mut txn, name).await?,
            Scope::Kind(name) => of_kind(&txn.records, name, &members),
            Scope::All => {
                let count = count(&mut txn, triggers_under("")).await?;
                Coverage { triggers: Count { count, capped: false }, ..Coverage::default() }
            }
        };
        if matches!(scope, Scope::Group(_) | Scope::Kind(_) | Scope::All) {
            let holders =
                [scope.clone()].into_iter().chain((scope != Scope::All).then_some(Scope::All));
            coverage.pauses = settings::holding(&txn.records, holders);
            coverage.waiting = members.waiting();
        }
        coverage.partial_pauses = members.pauses(&txn.records, &scope, &coverage.pauses);
        Ok(coverage)
    }
}

/// Some of the stored records and waiting enqueued jobs that a scope covers.
#[derive(Default)]
struct Members {
    ids: BTreeSet<RecordId>,
    more_stored: bool,
    more_waiting: bool,
    /// Whether some of those that have pauses of their own may be missing.
    more_paused: bool,
}

impl Members {
    async fn read(txn: &mut Txn<'_>, scope: &Scope) -> Result<Self> {
        let (mut members, mut records) = (Self::default(), Vec::new());
        let group = if let Scope::Group(name) = scope { Some(name.to_string()) } else { None };
        let over = |space| Keys::new(&group, &None).pass(space);
        let passes: Vec<Pass> = match scope {
            Scope::Trigger(_) | Scope::Batch(_) => Vec::new(),
            Scope::Job(key) => triggers::passes_of_job(key),
            _ => {
                let stored = over(Space::JOB);
                let paused = stored.as_ref().map(|all| all.with(Flags::PAUSED));
                let links = over(Space::LINK).filter(|_| group.is_some());
                let waiting = over(Space::ENQUEUED)
                    .map(|all| all.with(Flags::PENDING).without(Flags::RUNNING));
                [stored, paused, links, waiting].into_iter().flatten().collect()
            }
        };
        for Pass { scan, single } in passes {
            let found = txn.scan(&scan, if single { 1 } else { MOST_JUDGED }).await?;
            *match scan.space {
                Space::ENQUEUED => &mut members.more_waiting,
                _ if scan.with.contains(Flags::PAUSED) => &mut members.more_paused,
                _ => &mut members.more_stored,
            } |= found.len() == MOST_JUDGED;
            records.extend(found);
        }
        // Queues are named for their kinds, so they lead to those that are rare.
        if let Scope::Kind(kind) = scope
            && (members.more_stored || members.more_waiting)
        {
            let mut heads = queues::heads(txn).await?;
            heads.retain(|head| head.route.kind == *kind);
            for head in &heads {
                let most = (MOST_JUDGED / heads.len()).max(1);
                records.extend(head.read(txn, Moment::MAX, most).await?);
            }
        }
        members.ids = walk::learn(txn, records).await?.into_iter().collect();
        members
            .ids
            .retain(|id| subject(&txn.records, id).is_some_and(|it| pause::covers(scope, it)));
        Ok(members)
    }

    fn waiting(&self) -> Count {
        let count = self.ids.iter().filter(|id| id.space == Space::ENQUEUED).count() as u64;
        Count { count, capped: self.more_waiting }
    }

    /// The pauses that hold any of them, but for those that hold the whole scope.
    fn pauses(
        &self,
        records: &WorkingSet,
        scope: &Scope,
        whole: &[PauseInfo],
    ) -> Sample<PauseInfo> {
        let mut pauses = match scope {
            Scope::All => settings::wide_pauses(records),
            _ => Vec::new(),
        };
        for subject in self.ids.iter().filter_map(|id| subject(records, id)) {
            let covering = pause::covering(subject, &records.cluster).into_iter();
            let holding = covering.filter(|(_, pause)| pause.holds(records.now));
            pauses.extend(holding.map(|(scope, pause)| PauseInfo::of(scope, pause)));
        }
        let mut seen = BTreeSet::from_iter(whole.iter().map(|pause| pause.scope.to_string()));
        pauses.retain(|pause| seen.insert(pause.scope.to_string()));
        Sample::of(pauses, SHOWN).capped(self.more_paused)
    }
}

/// A record as a trigger or a request, or else as a job by itself.
fn subject<'a>(records: &'a WorkingSet, id: &'a RecordId) -> Option<Subject<'a>> {
    records.subject(id).or_else(|| jobs::subject(records, id))
}

fn of_kind(records: &WorkingSet, kind: &str, members: &Members) -> Coverage {
    let count = members.ids.iter().filter(|id| records.trigger(id).is_some()).count() as u64;
    let nodes = records.cluster.nodes.iter().chain(&records.cluster.departed);
    let kinds = Vec::from_iter(nodes.flat_map(|node| node.kinds.iter().map(|it| it.to_string())));
    let empty = members.ids.is_empty() && !kinds.iter().any(|known| known == kind);
    Coverage {
        triggers: Count { count, capped: members.more_stored },
        empty,
        nearest: likely(kind, &kinds).filter(|_| empty),
        ..Coverage::default()
    }
}

async fn of_batch(txn: &mut Txn<'_>, name: &Key) -> Result<Coverage> {
    let id = RecordId::batch(name.clone());
    let waiting = batches::read(txn, &id).await?.map_or(0, |batch| batch.waiting);
    let tied = ties::of(&txn.records, &id);
    let tied = tied.ok_or_else(|| txn.records.missing(Noun::Batch, name, &id))?;
    let batches = [name].into_iter().chain(&tied.batches).cloned().map(Scope::Batch);
    Ok(Coverage {
        waiting: Count { count: waiting, capped: false },
        pauses: settings::holding(&txn.records, batches.chain([Scope::All])),
        ..Coverage::default()
    })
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
    Ok(Coverage { triggers, empty, nearest, ..Coverage::default() })
}

async fn nearest_group(txn: &mut Txn<'_>, typed: &str) -> Result<Option<String>> {
    let lower = typed.to_lowercase();
    let mut groups = Vec::new();
    for (prefix, most) in [(format!("{lower}/"), 1), (String::new(), MOST_JUDGED)] {
        let records = txn.scan(&Scan { prefix, ..Scan::of(Space::JOB) }, most).await?;
        groups.extend(records.iter().map(|record| group_of(&record.id.key).to_owned()));
    }
    groups.dedup();
    Ok(likely(typed, &groups))
}

/// The name that was probably meant.
fn likely(typed: &str, names: &[String]) -> Option<String> {
    let but_for_case = names.iter().find(|name| name.to_lowercase() == typed.to_lowercase());
    but_for_case.or_else(|| nearest(typed, names)).cloned()
}

fn triggers_under(prefix: &str) -> Scan {
    Scan { prefix: prefix.into(), with: Flags::TRIGGER, ..Scan::of(Space::JOB) }
}

async fn count(txn: &mut Txn<'_>, scan: Scan) -> Result<u64> {
    Ok(txn.tx.count(&scan).await?.iter().map(|(_, count)| count).sum())
}
