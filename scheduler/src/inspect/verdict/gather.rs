//! Reading the facts. Flags and the fronts of queues lead to the few records that matter, so the
//! cost does not follow the size of a backlog.

use std::collections::BTreeSet;
use std::time::Duration;

use super::facts::{Facts, LISTED};
use super::{audit, differences, feeds, judge, unattended};
use crate::define::inbox;
use crate::error::Result;
use crate::inspect::nodes::Roster;
use crate::inspect::queues::{self, Head};
use crate::inspect::walk::{self, MOST_JUDGED};
use crate::inspect::{Hold, Lane, Sample, holds, jobs, lines, runs, standing, triggers};
use crate::model::{
    Chore, Flags, Moment, Queue, Record, RecordId, Route, RunId, Space, StoredJob,
    StoredPipelineRun, Via, Wait,
};
use crate::repository::Txn;
use crate::rules::claim::WHILE_BROKEN;
use crate::store::{InboxRow, Lock, Scan};

/// How long after its timeout a run counts as stuck. A node drops or kills it well before.
const STUCK_AFTER: Duration = Duration::from_secs(60);
/// How long a row may wait in the inbox. A node takes it by its next check-in.
const TAKEN_WITHIN: Duration = Duration::from_secs(60);
/// How long an open batch may go without a new member.
const IDLE_AFTER: Duration = Duration::from_secs(86_400);
/// How many queues of the backlog are looked into, and how many records of each.
const BACKLOG_GLANCE: (usize, usize) = (16, 32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Damage to a record is found once that record is due.
    Glance,
    /// Every stored job and trigger is read as well.
    Audit,
}

pub(crate) async fn gather(txn: &mut Txn<'_>, depth: Depth) -> Result<Facts> {
    let cluster = txn.refresh_cluster().await?;
    let (roster, heads) = (Roster::read(txn).await?, queues::heads(txn).await?);
    let (now, namespace) = (txn.records.now, txn.repository.namespace.clone());
    let valid_until = Moment::MAX;
    let mut facts =
        Facts { now, namespace, cluster, roster, heads, valid_until, ..Facts::default() };

    let inserted = first_in_inbox(txn).await?;
    facts.is_empty = facts.roster.nodes.is_empty() && is_empty(txn).await?;
    if facts.roster.workers().next().is_none() {
        let without = Flags::FINISHED | Flags::ORPHANED;
        let unfinished = Scan { with: Flags::TRIGGER, without, ..Scan::of(Space::JOB) };
        facts.is_unstaffed = !facts.heads.is_empty()
            || inserted.is_some()
            || !txn.scan(&unfinished, 1).await?.is_empty()
            || lines::any(txn).await?;
    }
    if let Some(since) = inserted.as_ref().and_then(inbox::created_at).map(Moment::from) {
        match since + TAKEN_WITHIN {
            at if now < at => facts.expire_at(at),
            _ => facts.overdue_inbox = Some(now.since(since)),
        }
    }
    facts.differences = differences::find(txn, &facts.roster).await?;
    let dead = txn.tx.count(&Scan::of(Space::DEAD)).await?;
    facts.dead_letters = dead.iter().map(|(_, count)| count).sum();
    facts.unreadable = flagged_keys(txn, Flags::UNREADABLE).await?;
    facts.orphans = flagged_keys(txn, Flags::ORPHANED).await?;
    feeds::find(txn, &mut facts).await?;
    unattended::find(txn, &mut facts).await?;
    waiting_work(txn, &mut facts).await?;
    running_work(txn, &mut facts).await?;
    failing_jobs(txn, &mut facts).await?;
    overdue_jobs(txn, &mut facts).await?;
    idle_batches(txn, &mut facts).await?;
    failed_steps(txn, &mut facts).await?;
    if depth == Depth::Audit || audit::suspects_the_clock(txn, &facts).await? {
        audit::everything(txn, &mut facts).await?;
    }
    facts.expire_at(judge::changes_at(&facts));
    Ok(facts)
}

/// Whether the namespace has no node, job, trigger or dead letter on record, and no row in the inbox.
pub(crate) async fn is_empty(txn: &mut Txn<'_>) -> Result<bool> {
    for space in [Space::NODE, Space::JOB, Space::ENQUEUED, Space::DEAD] {
        if !txn.scan(&Scan::of(space), 1).await?.is_empty() {
            return Ok(false);
        }
    }
    Ok(first_in_inbox(txn).await?.is_none())
}

async fn first_in_inbox(txn: &mut Txn<'_>) -> Result<Option<InboxRow>> {
    if !txn.repository.store.has_inbox() {
        return Ok(None);
    }
    Ok(txn.tx.inbox(1, Lock::None).await?.pop())
}

async fn flagged_keys(txn: &mut Txn<'_>, flags: Flags) -> Result<Sample<String>> {
    let (ids, unread) = walk::flagged(txn, flags, LISTED).await?;
    let mut keys = Sample::of(ids.iter().map(|id| id.key.to_string()), LISTED);
    keys.total.count += unread;
    Ok(keys)
}

/// The records at the fronts of the queues, and whether more scheduled fires may be due.
async fn fronts(txn: &mut Txn<'_>, facts: &Facts) -> Result<(Vec<Record>, bool)> {
    // What a node cannot use is put off again and again, so it is never due for long.
    let until = facts.now + WHILE_BROKEN;
    let near = |lane| facts.heads.iter().filter(move |it| it.lane() == lane && it.at() <= until);
    let mut records = queues::front(txn, Wait::Declarer.queue(), Moment::MAX, MOST_JUDGED).await?;
    let (mut room, mut capped) = (MOST_JUDGED, records.len() == MOST_JUDGED);
    for head in near(Lane::Scheduled) {
        let found = head.read(txn, until, room).await?;
        room -= found.len();
        if room == 0 {
            let last = found.last().and_then(|record| record.place.as_ref());
            capped |= last.is_some_and(|place| Moment::from(place.at) <= facts.now);
        }
        records.extend(found);
        if room == 0 {
            break;
        }
    }
    records.extend(lines::fires(txn).await?);
    records.extend(unreleased(txn, facts.now).await?);
    // Enqueued jobs may wait for any time, but a trigger that catches up stands among them.
    let (queues, each) = BACKLOG_GLANCE;
    for head in near(Lane::Backlog).take(queues) {
        records.extend(head.read(txn, until, each).await?);
    }
    Ok((records, capped))
}

/// The first of those whose pause has ended, and whom no node has sent back to their queues yet.
async fn unreleased(txn: &mut Txn<'_>, now: Moment) -> Result<Vec<Record>> {
    let (most_queues, each) = BACKLOG_GLANCE;
    let due = queues::front(txn, Route::chores(Via::Any).queue(), now, each).await?;
    let released = due.iter().filter_map(|record| match record.body.get::<Chore>()? {
        Chore::Release { queue } => Some(Queue(queue.clone())),
        _ => None,
    });
    let mut records = Vec::new();
    for queue in Vec::from_iter(released.take(most_queues)) {
        records.extend(queues::front(txn, queue, Moment::MAX, each).await?);
    }
    Ok(records)
}

async fn waiting_work(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let (found, capped) = fronts(txn, facts).await?;
    let ids: BTreeSet<_> = walk::learn(txn, found).await?.into_iter().collect();
    let (records, mut overdue) = (&txn.records, Vec::new());
    for id in &ids {
        unattended::note(records, id, facts);
        if audit::is_unusable(records, id) {
            let key = id.key.to_string();
            if !facts.unreadable.first.contains(&key) {
                facts.unreadable.total.count += 1;
                facts.unreadable.first.push(key);
            }
        } else if let Some(subject) = records.subject(id)
            && let Some(at) = standing::overdue_from(subject, records)
        {
            match at <= records.now {
                true => overdue.push((at, subject)),
                false => facts.expire_at(at),
            }
        }
    }
    // More of a queue falls due as time passes.
    let scheduled = facts.heads.iter().filter(|head| head.lane() == Lane::Scheduled);
    facts.expire_at(scheduled.map(Head::at).min().unwrap_or(Moment::MAX));

    overdue.sort_by_key(|&(at, _)| at);
    for &(_, subject) in overdue.iter().take(LISTED) {
        let hold = holds::by_nodes(subject, records, &facts.roster, &facts.heads);
        if let Some(Hold::NoSlot { nodes }) = hold {
            facts.full_nodes.extend(nodes);
        }
    }
    let (starts, fires): (Vec<_>, Vec<_>) =
        overdue.into_iter().map(|(_, subject)| subject).partition(|it| it.request().is_some());
    let mut fires: Vec<_> = fires.iter().filter_map(|it| triggers::info(records, it.id)).collect();
    fires.sort_by_key(|trigger| trigger.next_fire_at);
    facts.overdue_triggers = Sample::of(fires, LISTED).capped(capped);
    let jobs: BTreeSet<_> = starts.iter().map(|start| start.job_id.key.to_string()).collect();
    facts.overdue_starts = Sample::of(jobs, LISTED).capped(capped);
    Ok(())
}

async fn running_work(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let ids = runs::claimed(txn).await?;
    txn.load(ids.clone(), Lock::None).await?;
    let mut stuck = Vec::new();
    for (id, job) in ids.iter().filter_map(|id| Some((id, txn.records.job(id)?))) {
        for run in &job.state.running {
            if !facts.roster.alive().any(|node| node.id == run.node) {
                // It waits to be taken over, which any live node can do.
                facts.is_unstaffed |= facts.roster.alive().next().is_none();
            } else if let Some(timeout) = job.spec.options.timeout {
                match run.started + timeout + STUCK_AFTER {
                    at if facts.now < at => facts.expire_at(at),
                    _ => stuck.push(RunId { job: id.key.clone(), number: run.number }),
                }
            }
        }
    }
    facts.stuck_runs = Sample::of(stuck, LISTED);
    Ok(())
}

async fn failing_jobs(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let (ids, unread) = walk::flagged(txn, Flags::JOB | Flags::FAILING, MOST_JUDGED).await?;
    let records = &txn.records;
    let counts = |id: &&RecordId| !records.job(id).is_some_and(StoredJob::is_retired);
    let failing = ids.iter().filter(counts).filter_map(|id| jobs::info(records, id));
    facts.failing = Sample::of(failing, LISTED);
    facts.failing.total.count += unread;
    Ok(())
}

/// A watched job has a chore that is due no later than its success. Once a node has found the job
/// overdue, that chore stands in a queue of its own.
async fn overdue_jobs(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let found = queues::front(txn, Route::overdue().queue(), Moment::MAX, MOST_JUDGED).await?;
    let due = queues::front(txn, Route::chores(Via::Any).queue(), facts.now, MOST_JUDGED).await?;
    let watched = |record: &Record| match record.body.get::<Chore>()? {
        Chore::Watch { job, .. } => Some(RecordId::job(job.clone())),
        _ => None,
    };
    let mut ids: BTreeSet<_> = found.iter().chain(&due).filter_map(watched).collect();
    let capped = found.len().max(due.len()) == MOST_JUDGED;
    if capped {
        ids.extend(walk::flagged(txn, Flags::JOB | Flags::WATCHED, MOST_JUDGED).await?.0);
    }
    let ids = Vec::from_iter(ids);
    walk::load(txn, &ids).await?;
    let records = &txn.records;
    let mut jobs: Vec<_> = ids.iter().filter_map(|id| jobs::info(records, id)).collect();
    jobs.retain(|job| job.success_due_at.is_some_and(|due| due <= facts.now.into()));
    jobs.sort_by_key(|job| job.success_due_at);
    facts.overdue_jobs = Sample::of(jobs, LISTED).capped(capped);
    Ok(())
}

/// Open batches stand in a queue, by when they were last added to.
async fn idle_batches(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let mut idle = Vec::new();
    for batch in queues::front(txn, Wait::Closing.queue(), Moment::MAX, LISTED).await? {
        match batch.place.map_or(Moment::MAX, |place| Moment::from(place.at) + IDLE_AFTER) {
            at if facts.now < at => facts.expire_at(at),
            _ => idle.push(batch.id.key.to_string()),
        }
    }
    let capped = idle.len() == LISTED;
    facts.idle_batches = Sample::of(idle, LISTED).capped(capped);
    Ok(())
}

async fn failed_steps(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let stalled =
        txn.scan(&Scan { with: Flags::FAILING, ..Scan::of(Space::PIPELINE) }, LISTED).await?;
    let runs = stalled.iter().filter_map(|run| run.body.get::<StoredPipelineRun>());
    let steps: BTreeSet<_> =
        runs.flat_map(|run| run.stalled_at()).map(|job| job.to_string()).collect();
    facts.failed_steps = Sample::of(steps, LISTED).capped(stalled.len() == LISTED);
    Ok(())
}
