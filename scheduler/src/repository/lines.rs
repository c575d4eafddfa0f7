//! Reading the lines of keys for the rules. However many keys a transaction has touched, that takes
//! the same few calls to the store.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Txn;
use crate::error::Result;
use crate::model::{
    Chore, Entry, Flags, Gate, Key, Moment, Place, Queue, RecordId, Route, Scope, Space, Wait,
};
use crate::rules::chores::BATCH;
use crate::rules::gates::Closed;
use crate::rules::line::{self, Served};
use crate::rules::reservations::Bid;
use crate::rules::{WorkingSet, gates, paused, reservations};
use crate::store::{Lock, Scan};

/// How long a key waits for a record that another transaction holds.
const WHILE_BUSY: Duration = Duration::from_millis(10);
/// How often one transaction goes over its keys, before it leaves the rest to a chore.
const ROUNDS: usize = 4;

/// The first of a line, each with its order.
type Front = Vec<(Moment, RecordId)>;

impl Txn<'_> {
    /// Calls the next in line at each gate that this transaction has stirred. Those that it has not
    /// locked are left to a chore, so that whoever enqueues a job never waits for its key.
    pub(super) async fn serve_lines(&mut self) -> Result<()> {
        self.recheck_gates().await?;
        let (mut later, mut busy, mut depth) = (Vec::new(), Vec::new(), 1);
        for _ in 0..ROUNDS {
            let mut open = Vec::new();
            for gate in sorted(std::mem::take(&mut self.records.stirred)) {
                match self.records.row(&gate).map(|row| row.busy) {
                    None => later.push(gate),
                    Some(true) => busy.push(gate),
                    _ if !line::wants_next(&mut self.records, &gate) => {
                        gates::tidy(&mut self.records, &gate)
                    }
                    // The caller's snapshot may lack some who stand in the line.
                    _ if self.enlisted => later.push(gate),
                    _ => open.push(gate),
                }
            }
            if open.is_empty() {
                break;
            }
            let open = self.without_absentees(open).await?;
            let fronts = self.fronts(&open, depth + 1).await?;
            let next = open.iter().zip(&fronts).flat_map(|(gate, front)| {
                front
                    .iter()
                    .take(depth)
                    .filter(|(order, _)| line::is_next(&self.records, gate, *order))
            });
            self.load_subjects(next.map(|(_, id)| id.clone()).collect(), Lock::Skip).await?;
            let mut further = 0;
            for (gate, front) in open.into_iter().zip(fronts) {
                match line::serve(&mut self.records, &gate, &front, depth) {
                    Served::Done => gates::tidy(&mut self.records, &gate),
                    Served::Busy => busy.push(gate),
                    Served::Further => {
                        further += 1;
                        self.records.stirred.push(gate);
                    }
                }
            }
            depth = BATCH.checked_div(further).map_or(1, |each| each.clamp(1, 16 * depth));
        }
        later.append(&mut self.records.stirred);
        for (gates, wait) in [(later, Duration::ZERO), (busy, WHILE_BUSY)] {
            for gates in sorted(gates).chunks(BATCH) {
                let gates = gates.iter().map(|gate| gate.key.clone()).collect();
                let at = self.records.now + wait;
                self.records
                    .add_chore_at(Chore::ServeLines { gates }, Route::lines().queue().at(at));
            }
        }
        Ok(())
    }

    /// Locks the gates that chores have named. Others have changed their lines or turns without them.
    async fn recheck_gates(&mut self) -> Result<()> {
        let named = sorted(std::mem::take(&mut self.rechecks));
        self.load(named.clone(), Lock::Skip).await?;
        let held: Vec<_> = named.iter().filter(|gate| self.records.holds(gate)).collect();
        let turns =
            held.iter().filter_map(|gate| self.records.get::<Gate>(gate)).flat_map(|it| &it.turns);
        self.load_subjects(turns.map(|turn| turn.entry.clone()).collect(), Lock::None).await?;
        for gate in held {
            line::drop_stale_turns(&mut self.records, gate);
            if gates::has_line(gate) && self.records.fault(gate).is_none() {
                self.records.edit_or_new::<Gate>(gate).waiters.any = true;
            }
        }
        self.records.stirred.extend(named);
        Ok(())
    }

    /// Has a batch of the keys served at which any wait or have a turn, and returns where to go on.
    pub(super) async fn review_lines(&mut self, after: Option<Key>) -> Result<Option<Key>> {
        self.refresh_cluster().await?;
        let gates = self.scan(&Scan { after, ..Scan::of(Space::GATE) }, BATCH).await?;
        let in_use = gates.iter().filter(|gate| {
            gate.flags.contains(Flags::PARKED)
                || gate.body.get::<Gate>().is_some_and(|gate| !gate.turns.is_empty())
        });
        self.rechecks.extend(in_use.map(|gate| gate.id.clone()));
        Ok(gates.get(BATCH - 1).map(|last| last.id.key.clone()))
    }

    /// Reads entries with `lock`, and their jobs and triggers without.
    async fn load_subjects(&mut self, ids: Vec<RecordId>, lock: Lock) -> Result<()> {
        self.load(ids.clone(), lock).await?;
        self.gather(Lock::None, |records, needed| {
            for id in &ids {
                let Some(entry) = records.get::<Entry>(id) else { continue };
                let job = entry.job_id(id);
                needed.extend(entry.request.as_ref().and_then(|it| it.fire.trigger_id(&job)));
                needed.push(job);
            }
        })
        .await
    }

    /// Leaves out the keys whose jobs are still on their way back from a pause.
    async fn without_absentees(&mut self, mut open: Vec<RecordId>) -> Result<Vec<RecordId>> {
        let mut ended = Vec::<Scope>::new();
        for scope in open.iter().flat_map(|gate| paused::ended(&self.records, gate)) {
            if !ended.contains(&scope) {
                ended.push(scope);
            }
        }
        if !ended.is_empty() {
            let queue = |scope: &Scope| Wait::Pause(scope.clone()).queue();
            let left = self.tx.fronts(&Vec::from_iter(ended.iter().map(queue)), 1).await?;
            let left: Vec<_> = left.into_iter().filter_map(|it| Some(it.place?.queue)).collect();
            ended.retain(|scope| !left.contains(&queue(scope)));
            open.retain(|gate| line::has_all_back(&mut self.records, gate, &ended));
        }
        Ok(open)
    }

    /// The first `length` of each gate's line, as it will be after this transaction. Takes no lock.
    async fn fronts(&mut self, gates: &[RecordId], length: usize) -> Result<Vec<Front>> {
        let mut lines: BTreeMap<_, _> =
            gates.iter().map(|it| (line::queue(it), Moves::default())).collect();
        note_moves(&self.records, &mut lines);
        // Those who have left a line still stand at its front in the store.
        let mut by_limit = BTreeMap::<usize, Vec<Queue>>::new();
        for (queue, moves) in &lines {
            let limit = length + moves.left.next_multiple_of(4);
            by_limit.entry(limit).or_default().push(queue.clone());
        }
        for (limit, queues) in by_limit {
            for record in self.tx.fronts(&queues, limit).await? {
                if !self.records.row(&record.id).is_some_and(|row| row.changed)
                    && let Some(place) = &record.place
                    && let Some(line) = lines.get_mut(&place.queue)
                {
                    line.front.push((place.at.into(), record.id.clone()));
                    // It need not be read again, since no lock is to be taken.
                    if self.is_optimistic() {
                        self.records.learn(record);
                    }
                }
            }
        }
        let front = |gate| {
            let mut front = sorted(lines.remove(&line::queue(gate)).unwrap_or_default().front);
            front.truncate(length);
            front
        };
        Ok(gates.iter().map(front).collect())
    }

    /// The gate of a kind or a group that holds a ready queue back on every node. Takes no lock.
    pub async fn closed_to(&mut self, route: &Route, place: &Place) -> Result<Option<Closed>> {
        let shared = gates::of_route(route, &self.records.cluster);
        self.load(shared.clone(), Lock::None).await?;
        Ok(reservations::room(&self.records, &shared, Bid { route, place, node: None }).err())
    }

    /// Locks up to so many from the front of each gate's line, and returns them in order.
    pub async fn lock_followers(
        &mut self,
        wanted: &[(RecordId, usize)],
    ) -> Result<Vec<Vec<RecordId>>> {
        let mut followers = vec![Vec::new(); wanted.len()];
        for length in sorted(wanted.iter().map(|it| it.1).filter(|&it| it > 0).collect()) {
            let these = wanted.iter().enumerate().filter(|(_, it)| it.1 == length);
            let (positions, gates): (Vec<_>, Vec<_>) =
                these.map(|(at, it)| (at, it.0.clone())).unzip();
            for (at, front) in positions.into_iter().zip(self.fronts(&gates, length).await?) {
                let ids = front.into_iter().map(|(_, id)| id);
                followers[at] = ids.take_while(|id| id.space == Space::ENQUEUED).collect();
            }
        }
        self.load(followers.concat(), Lock::Skip).await?;
        Ok(followers)
    }
}

/// What a transaction has done to one line.
#[derive(Default)]
struct Moves {
    /// How many it has changed that stood there.
    left: usize,
    front: Front,
}

fn note_moves(records: &WorkingSet, lines: &mut BTreeMap<Queue, Moves>) {
    for row in records.changed() {
        let old = row.before.as_ref().and_then(|before| before.place.as_ref());
        if let Some(line) = old.and_then(|place| lines.get_mut(&place.queue)) {
            line.left += 1;
        }
        if let Some(place) = &row.place
            && let Some(line) = lines.get_mut(&place.queue)
        {
            line.front.push((place.at.into(), row.id.clone()));
        }
    }
}

fn sorted<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort_unstable();
    all.dedup();
    all
}
