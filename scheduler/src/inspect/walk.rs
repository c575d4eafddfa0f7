//! Paging through records by key.
//!
//! A listing makes one or more *passes*: scans that flags and prefixes narrow in the store, and
//! that between them meet every record that can match. The rules then judge each record.

use super::{Listing, Paging};
use crate::client::{could_be_key, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::key::{DEFAULT_GROUP, SEPARATOR, group_of};
use crate::model::{Flags, Gate, Key, Record, RecordId, Space};
use crate::repository::Txn;
use crate::rules::{ClusterState, Subject, WorkingSet, claim, gates};
use crate::store::{Lock, Scan};

/// About the most records that one call reads.
const BUDGET: usize = 4000;
/// The most records of one sort that are read in order to count them.
pub(super) const MOST_JUDGED: usize = 1000;

#[derive(Clone)]
pub(super) struct Pass {
    pub scan: Scan,
    /// Whether only the first record is wanted.
    pub single: bool,
}

impl Pass {
    pub fn over(space: Space) -> Self {
        Self { scan: Scan::of(space), single: false }
    }

    pub fn with(&self, flags: Flags) -> Self {
        let mut pass = self.clone();
        pass.scan.with |= flags;
        pass
    }

    pub fn without(&self, flags: Flags) -> Self {
        let mut pass = self.clone();
        pass.scan.without |= flags;
        pass
    }

    /// `None` if no key can start with both prefixes.
    pub fn under(&self, prefix: &str) -> Option<Self> {
        let mut pass = self.clone();
        if prefix.starts_with(&pass.scan.prefix) {
            pass.scan.prefix = prefix.into();
        }
        pass.scan.prefix.starts_with(prefix).then_some(pass)
    }

    /// The default group's keys have no prefix in common.
    pub fn in_group(&self, group: &str) -> Option<Self> {
        if group == DEFAULT_GROUP { Some(self.clone()) } else { self.under(&format!("{group}/")) }
    }

    /// The passes that meet every record under a pause of a group, a kind or everything.
    pub fn widely_paused(&self, records: &WorkingSet) -> Vec<Self> {
        let ClusterState { settings, .. } = &*records.cluster;
        if settings
            .pause
            .iter()
            .chain(settings.kind_pauses.values())
            .any(|it| it.holds(records.now))
        {
            return vec![self.clone()];
        }
        let groups = settings.group_pauses.iter().filter(|(_, pause)| pause.holds(records.now));
        groups.filter_map(|(group, _)| self.in_group(group)).collect()
    }

    fn meets(&self, record: &Record) -> bool {
        let Scan { space, prefix, containing, with, without, .. } = &self.scan;
        record.id.space == *space
            && record.id.key.starts_with(prefix)
            && record.id.key.contains(containing)
            && record.flags.contains(*with)
            && !record.flags.intersects(*without)
    }
}

/// What a filter says about keys.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a> {
    pub group: Option<&'a str>,
    pub prefix: &'a str,
}

impl<'a> Keys<'a> {
    pub fn new(group: &'a Option<String>, prefix: &'a Option<String>) -> Self {
        Self { group: group.as_deref(), prefix: prefix.as_deref().unwrap_or_default() }
    }

    pub fn admit(self, key: &str) -> bool {
        key.starts_with(self.prefix) && self.group.is_none_or(|group| group_of(key) == group)
    }

    /// `None` if no key can match.
    pub fn pass(self, space: Space) -> Option<Pass> {
        let group = self.group.unwrap_or(DEFAULT_GROUP);
        [group, self.prefix].into_iter().all(could_be_key).then_some(())?;
        Pass::over(space).under(self.prefix)?.in_group(group)
    }
}

/// The passes for a search. The store finds a part of a key at once among any number, but only as
/// it is written. So the likely spellings go first, and then every record is read.
pub(super) fn searching(passes: Vec<Pass>, search: &Option<String>) -> Vec<Pass> {
    let typed =
        search.as_deref().and_then(|text| text.rsplit('…').next()).unwrap_or_default().trim();
    let mut spellings = vec![typed.to_owned(), typed.to_lowercase(), String::new()];
    spellings.retain(|spelling| could_be_key(spelling));
    spellings.dedup();
    let spelled = |containing: &String| {
        let mut passes = passes.clone();
        passes.iter_mut().for_each(|pass| pass.scan.containing.clone_from(containing));
        passes
    };
    spellings.iter().flat_map(spelled).collect()
}

/// Reads entries into the working set, with all that the rules need to judge them.
pub(super) async fn load(txn: &mut Txn<'_>, ids: &[RecordId]) -> Result<()> {
    txn.load(ids.to_vec(), Lock::None).await?;
    txn.gather(Lock::None, |records, needed| {
        ids.iter().for_each(|id| claim::needs(records, id, needed));
    })
    .await?;
    ids.iter().for_each(|id| forget_later_runs(&mut txn.records, id));
    Ok(())
}

/// Nothing is locked, so a gate may hold a run that began after its job was read. The job would
/// then seem to be held back by that run of its own.
fn forget_later_runs(records: &mut WorkingSet, id: &RecordId) {
    let Some(Subject { job_id, job, .. }) = records.subject(id) else { return };
    let (gates, key) = (gates::of(job_id, job, &records.cluster), job_id.key.clone());
    let known: Vec<_> = job.state.running.iter().map(|run| run.number).collect();
    for gate in gates {
        if let Some(gate) = records.edit::<Gate>(&gate) {
            gate.holders.retain(|holder| holder.job != key || known.contains(&holder.number));
        }
    }
}

/// Reads the enqueued job with this key or, if there is none, the stored record.
pub(super) async fn load_job(txn: &mut Txn<'_>, what: Noun, key: &str) -> Result<RecordId> {
    let key = lookup(what, key)?;
    let ids = [RecordId::enqueued(key.clone()), RecordId::job(key)];
    load(txn, &ids).await?;
    let [enqueued, stored] = ids;
    Ok(if txn.records.exists(&enqueued) { enqueued } else { stored })
}

/// Takes records into the working set like [`load`]. A link stands for its trigger.
pub(super) async fn learn(txn: &mut Txn<'_>, records: Vec<Record>) -> Result<Vec<RecordId>> {
    let learn = |record: Record| {
        let id = match record.id.key.split_once(SEPARATOR) {
            Some((_, trigger)) if record.id.space == Space::LINK => RecordId::job(trigger),
            _ => record.id.clone(),
        };
        txn.records.learn(record);
        id
    };
    let ids: Vec<_> = records.into_iter().map(learn).collect();
    load(txn, &ids).await?;
    Ok(ids)
}

/// One page of what `pick` makes of the records that the passes meet. It empties the working set.
pub(super) async fn walk<T>(
    txn: &mut Txn<'_>,
    passes: &[Pass],
    paging: &Paging,
    mut pick: impl FnMut(&WorkingSet, &RecordId) -> Option<T>,
) -> Result<Listing<T>> {
    let (mut at, mut after) = match &paging.cursor {
        Some(cursor) => parse_cursor(cursor).ok_or_else(bad_cursor)?,
        None => (0, None),
    };
    let (size, mut items, mut read) = (paging.size(), Vec::new(), 0);
    let stop = |items, at, after: Option<Key>| {
        Ok(Listing::new(
            items,
            Some(format!("{at}.{}", hex::encode(after.unwrap_or_default().as_bytes()))),
        ))
    };
    while let Some(pass) = passes.get(at) {
        if read >= BUDGET {
            return stop(items, at, after);
        }
        let limit = if pass.single { 1 } else { (size + 1).max((4 * read).min(Paging::MOST)) };
        let mut records =
            txn.scan(&Scan { after: after.clone(), ..pass.scan.clone() }, limit).await?;
        let last = records.get(limit - 1).filter(|_| !pass.single).map(|last| last.id.key.clone());
        read += records.len();
        records.retain(|record| !passes[..at].iter().any(|earlier| earlier.meets(record)));
        let keys: Vec<_> = records.iter().map(|record| record.id.key.clone()).collect();
        txn.records.take_rows();
        for (id, key) in learn(txn, records).await?.iter().zip(keys) {
            if let Some(item) = pick(&txn.records, id) {
                if items.len() == size {
                    return stop(items, at, after);
                }
                items.push(item);
            }
            after = Some(key);
        }
        at += usize::from(last.is_none());
        after = last;
    }
    Ok(Listing::new(items, None))
}

fn parse_cursor(cursor: &str) -> Option<(usize, Option<Key>)> {
    let (pass, key) = cursor.split_once('.')?;
    let key = String::from_utf8(hex::decode(key).ok()?).ok()?;
    let sound = key.len() <= 512 && !key.contains('\0');
    sound.then_some((pass.parse().ok()?, (!key.is_empty()).then(|| key.into())))
}

pub(super) fn bad_cursor() -> Error {
    Error::invalid(Noun::Listing, "cursor", "it is not one that this listing gave")
}

/// Reads the first stored jobs and triggers that have some flags, and says how many more have them.
pub(super) async fn flagged(
    txn: &mut Txn<'_>,
    with: Flags,
    most: usize,
) -> Result<(Vec<RecordId>, u64)> {
    let scan = Scan { with, ..Scan::of(Space::JOB) };
    let (found, mut unread) = (txn.scan(&scan, most).await?, 0);
    if found.len() == most {
        let all: u64 = txn.tx.count(&scan).await?.iter().map(|(_, count)| count).sum();
        unread = all.saturating_sub(most as u64);
    }
    Ok((learn(txn, found).await?, unread))
}
