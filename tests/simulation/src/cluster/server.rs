//! A database server: the in-memory store, with the row locks and sessions of a SQL one.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use campanile::DEFAULT_NAMESPACE;
use campanile::store::{
    Access, Changes, JobStore, Lock, Place, RecordId, Space, StoreError, StoreResult, Transaction,
};
use campanile_store_ram::RamStore;
use futures_util::FutureExt;

use super::process::Millis;

/// How long a silent client keeps its locks.
const IDLE_LIMIT: Millis = 5000;

pub(super) type SessionId = u64;

pub(super) struct Server {
    pub store: RamStore,
    /// As on SQLite: one writer at a time, which keeps its lock for as long as it lives.
    one_host: bool,
    sessions: BTreeMap<SessionId, Session>,
    /// How many times a session has begun to wait for a row.
    waits: u64,
}

#[derive(Default)]
struct Session {
    locks: Vec<RecordId>,
    /// The row that it waits for, and its place among those who do.
    awaits: Option<(RecordId, u64)>,
    expires: Millis,
    landing: Option<Landing>,
}

/// A commit that has been sent, and takes effect later.
pub(super) struct Landing {
    pub at: Millis,
    pub changes: Changes,
    pub verdict: Arc<OnceLock<StoreResult<()>>>,
}

/// The in-memory store never has to wait, since the locks are here.
pub(super) fn at_once<T>(call: impl Future<Output = T>) -> T {
    tokio::task::coop::unconstrained(call).now_or_never().expect("nothing to wait for")
}

/// In the order in which they are locked.
pub(super) fn written(changes: &Changes) -> impl Iterator<Item = &RecordId> {
    let updated = changes.update.iter().map(|update| &update.record.id);
    let deleted = changes.delete.iter().map(|(id, _)| id);
    let inserted = changes.insert.iter().map(|record| &record.id);
    let mut all: Vec<_> = updated.chain(deleted).chain(inserted).collect();
    all.sort_unstable();
    all.into_iter()
}

impl Server {
    pub fn new(store: RamStore, one_host: bool) -> Self {
        Self { store, one_host, sessions: BTreeMap::new(), waits: 0 }
    }

    pub fn reader(&self) -> Box<dyn Transaction> {
        at_once(self.store.begin(DEFAULT_NAMESPACE, Access::Read)).expect("it is always up")
    }

    /// Lands the commits and ends the sessions that are due, and returns what was written.
    pub fn catch_up(&mut self, now: Millis) -> Vec<Changes> {
        let mut landed = Vec::new();
        let due = |session: &Session| session.landing.as_ref().map_or(session.expires, |l| l.at);
        while let Some((&id, _)) =
            self.sessions.iter().filter(|(_, s)| due(s) <= now).min_by_key(|(_, s)| due(s))
        {
            if let Some(landing) = self.sessions.remove(&id).and_then(|session| session.landing) {
                let verdict = match written(&landing.changes).any(|row| self.is_held(id, row)) {
                    true => Err(StoreError::Conflict),
                    false => self.apply(&landing.changes),
                };
                landed.extend(verdict.is_ok().then_some(landing.changes));
                let _ = landing.verdict.set(verdict);
            }
        }
        landed
    }

    /// Takes a session whose call has been answered out of the queue for a row.
    pub fn stop_waiting(&mut self, id: SessionId) {
        self.sessions.entry(id).and_modify(|session| session.awaits = None);
    }

    /// Notes that a session is in use. Returns whether it exists.
    pub fn touch(&mut self, id: SessionId, now: Millis) -> bool {
        let expires = self.expiry(now);
        self.sessions.get_mut(&id).map(|session| session.expires = expires).is_some()
    }

    fn expiry(&self, now: Millis) -> Millis {
        if self.one_host { Millis::MAX } else { now + IDLE_LIMIT }
    }

    /// Opens a session if need be, unless it has to wait for the only writer.
    pub fn open(&mut self, id: SessionId, now: Millis) -> bool {
        let free = !self.one_host || self.sessions.keys().all(|&other| other == id);
        let expires = self.expiry(now);
        if free {
            self.sessions.entry(id).or_default().expires = expires;
        }
        free
    }

    fn is_held(&self, by_other_than: SessionId, row: &RecordId) -> bool {
        let mut others = self.sessions.iter().filter(|&(&id, _)| id != by_other_than);
        others.any(|(_, session)| session.locks.contains(row))
    }

    /// Locks a row for an open session, unless another holds it or has waited for it longer.
    pub fn lock(&mut self, id: SessionId, row: &RecordId) -> bool {
        let waiters = self.sessions.iter().filter_map(|(&id, session)| {
            session.awaits.as_ref().filter(|it| it.0 == *row).map(|it| (it.1, id))
        });
        let is_its = self.sessions.get(&id).is_some_and(|session| session.locks.contains(row));
        let free =
            is_its || !self.is_held(id, row) && waiters.min().is_none_or(|(_, first)| first == id);
        if let Some(session) = self.sessions.get_mut(&id).filter(|_| free) {
            session.locks.push(row.clone());
        }
        free
    }

    /// Like `lock`, but a session that is refused gets the row before those who ask later.
    pub fn lock_or_queue(&mut self, id: SessionId, row: &RecordId) -> bool {
        let locked = self.lock(id, row);
        if let Some(session) = self.sessions.get_mut(&id).filter(|_| !locked)
            && session.awaits.as_ref().is_none_or(|it| it.0 != *row)
        {
            self.waits += 1;
            session.awaits = Some((row.clone(), self.waits));
        }
        locked
    }

    /// Whether the records that a commit expects are as it expects.
    pub fn meets(&self, changes: &Changes) -> bool {
        changes.expect.iter().all(|(id, version)| {
            let found = at_once(self.reader().get(std::slice::from_ref(id), Lock::None));
            found.is_ok_and(|found| found.items.first().map(|record| record.version) == *version)
        })
    }

    pub fn apply(&self, changes: &Changes) -> StoreResult<()> {
        at_once(async {
            self.store.begin(DEFAULT_NAMESPACE, Access::Write).await?.commit(changes).await
        })
    }

    /// A commit that arrives after its session has been ended comes to nothing.
    pub fn land(&mut self, id: SessionId, landing: Landing) {
        let session = self
            .sessions
            .entry(id)
            .or_insert(Session { expires: Millis::MAX, ..Session::default() });
        session.landing = Some(landing).filter(|landing| landing.at < session.expires);
    }

    pub fn close(&mut self, id: SessionId, at: Millis) {
        if let Some(session) = self.sessions.get_mut(&id) {
            session.expires = session.expires.min(at);
        }
    }

    /// Whether a commit that is late may yet land.
    pub fn awaits_commits(&self, now: Millis) -> bool {
        self.sessions.values().filter_map(|session| session.landing.as_ref()).any(|l| now < l.at)
    }

    pub fn restart(&mut self) {
        self.sessions.clear();
    }

    /// The records that list runs in progress.
    pub fn claims(&self) -> Vec<RecordId> {
        let claims = at_once(self.reader().scan(&campanile::store::Scan::of(Space::CLAIM), 1000));
        claims.into_iter().flat_map(|found| found.items).map(|record| record.id).collect()
    }
}

/// What a node has yet to hear of.
#[derive(Default)]
pub(super) struct Mailbox {
    pub places: Vec<Place>,
    /// Some were lost, which the node finds out at this time.
    pub look_at: Option<Millis>,
    pub filled: Arc<tokio::sync::Notify>,
}
