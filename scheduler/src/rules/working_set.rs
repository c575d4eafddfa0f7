use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::Mutex;

use super::ClusterState;
use crate::error::{Error, Noun};
use crate::model::{
    Body, Chore, Content, Entry, Flags, HistoryRecord, KeptSpec, Key, Moment, Notice, Place, Queue,
    Record, RecordId, Request, Route, Scope, Settings, Space, Stored, StoredJob, StoredTrigger,
    Version, Via,
};

/// The records that one transaction has read, and what the rules have made of them.
///
/// A rule comes with a `needs` function, which names the records to load for it. If the rule reads
/// one that was not loaded, that is a bug and is [reported](Self::take_unloaded).
pub(crate) struct WorkingSet {
    pub now: Moment,
    pub cluster: Arc<ClusterState>,
    /// The version that every record written gets.
    pub stamp: Version,
    pub rng: fastrand::Rng,
    pub history: Vec<HistoryRecord>,
    /// Jobs that were let go, and whose waiters have yet to be woken.
    pub released: Vec<RecordId>,
    /// What the commit is to tell the records that wait for those which it changes.
    pub notices: Vec<Notice>,
    /// Gates at which something has changed, so that the next in line may be due for a call.
    pub stirred: Vec<RecordId>,
    /// Whether something was parked because of the cluster state, which must then not change meanwhile.
    pub locks_cluster: bool,
    /// The pauses for whose expiry this transaction has stored a chore.
    pub expiring: Vec<Scope>,
    rows: Vec<Row>,
    index: HashTable<usize>,
    hasher: RandomState,
    /// Whether any record is busy or unreadable. Nearly always none is.
    has_trouble: bool,
    /// The records that were asked for without having been looked for in the store, and where.
    unloaded: Mutex<Vec<(RecordId, &'static Location<'static>)>>,
    /// The row last looked up.
    finger: AtomicUsize,
    /// Neighbours nearly always share a route, and naming its queue is not free.
    last_route: Option<(Route, Queue)>,
}

/// One record, before and after.
pub(crate) struct Row {
    pub id: RecordId,
    pub before: Option<Before>,
    pub body: Option<Body>,
    pub place: Option<Place>,
    pub changed: bool,
    /// It exists, but another transaction holds it.
    pub busy: bool,
}

/// What a commit needs to know of a record as it was read. Its body is not kept, so that the
/// rules can change that in place.
pub(crate) struct Before {
    pub version: Version,
    pub place: Option<Place>,
    pub flags: Flags,
    pub spec: KeptSpec,
}

/// Something that can start a job, together with that job.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub id: &'a RecordId,
    pub entry: &'a Entry,
    pub job_id: &'a RecordId,
    pub job: &'a StoredJob,
    /// The entry's own trigger or, for a request, the one that it stems from.
    pub trigger: Option<(&'a Key, &'a StoredTrigger)>,
}

impl Subject<'_> {
    pub fn request(&self) -> Option<&Request> {
        self.entry.request.as_deref()
    }
}

impl WorkingSet {
    pub fn new(now: Moment, cluster: Arc<ClusterState>, mut rng: fastrand::Rng) -> Self {
        Self {
            now,
            cluster,
            stamp: Version(rng.i64(..)),
            rng,
            history: Vec::new(),
            released: Vec::new(),
            notices: Vec::new(),
            stirred: Vec::new(),
            locks_cluster: false,
            expiring: Vec::new(),
            rows: Vec::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
            has_trouble: false,
            unloaded: Mutex::default(),
            finger: AtomicUsize::new(0),
            last_route: None,
        }
    }

    pub fn reserve(&mut self, records: usize) {
        self.rows.reserve(records);
        self.index.reserve(records, |&at| self.hasher.hash_one(&self.rows[at].id));
    }

    /// Takes in a record that was read, unless it is here already.
    pub fn learn(&mut self, Record { id, version, place, flags, body }: Record) {
        self.has_trouble |= body.fault().is_some();
        let row = self.row_mut(&id);
        if row.before.is_none() && !row.changed {
            let spec = body.keep_spec();
            row.before = Some(Before { version, place: place.clone(), flags, spec });
            (row.body, row.place, row.busy) = (Some(body), place, false);
        }
    }

    /// Notes that a record was looked for and not found, or found to be held.
    pub fn learn_missing(&mut self, id: &RecordId, busy: bool) {
        self.row_mut(id).busy = busy;
        self.has_trouble |= busy;
    }

    /// Whether another transaction holds any of the records that a rule needs.
    pub fn any_busy(&self, needs: impl FnOnce(&mut Vec<RecordId>)) -> bool {
        self.first_trouble(needs, |row| row.busy.then_some(())).is_some()
    }

    /// Why one of the records that a rule needs cannot be read, if one cannot.
    pub fn any_fault(&self, needs: impl FnOnce(&mut Vec<RecordId>)) -> Option<&str> {
        self.first_trouble(needs, |row| row.body.as_ref()?.fault())
    }

    fn first_trouble<'a, T>(
        &'a self,
        needs: impl FnOnce(&mut Vec<RecordId>),
        trouble: impl Fn(&'a Row) -> Option<T>,
    ) -> Option<T> {
        if !self.has_trouble {
            return None;
        }
        self.needed_by(|_, needed| needs(needed)).iter().find_map(|id| trouble(self.row(id)?))
    }

    /// Calls a rule's `needs`, which alone may ask for what has not been loaded yet.
    pub fn needed_by(&self, needs: impl FnOnce(&Self, &mut Vec<RecordId>)) -> Vec<RecordId> {
        let (known, mut needed) = (self.unloaded.lock().len(), Vec::new());
        needs(self, &mut needed);
        self.unloaded.lock().truncate(known);
        needed
    }

    /// The records that a rule took to be absent, though they were never looked for or do exist.
    /// Any such record fails a debug build. A release logs it, and commits only if it is absent.
    pub fn take_unloaded(&mut self) -> BTreeSet<RecordId> {
        let mut unloaded = std::mem::take(self.unloaded.get_mut());
        // The commit checks that a record which it inserts is absent.
        unloaded.retain(|(id, _)| self.row(id).is_none_or(|row| row.before.is_some()));
        if !unloaded.is_empty() && !std::thread::panicking() {
            debug_assert!(false, "a rule read {unloaded:?}, which had not been loaded");
            tracing::error!(
                ?unloaded,
                "a rule read records that had not been loaded; please report this bug"
            );
        }
        BTreeSet::from_iter(unloaded.into_iter().map(|(id, _)| id))
    }

    /// Like `position`, for a rule that counts on the record having been looked for.
    #[inline]
    #[track_caller]
    fn loaded_at(&self, id: &RecordId) -> Option<usize> {
        let position = self.position(id);
        if position.is_none() {
            self.note_unloaded(id, Location::caller());
        }
        position
    }

    #[cold]
    #[inline(never)]
    fn note_unloaded(&self, id: &RecordId, at: &'static Location<'static>) {
        self.unloaded.lock().push((id.clone(), at));
    }

    #[inline]
    #[track_caller]
    fn loaded(&self, id: &RecordId) -> Option<&Row> {
        self.loaded_at(id).map(|index| &self.rows[index])
    }

    /// For a rule that uses a record only if it happens to be here.
    pub fn is_loaded(&self, id: &RecordId) -> bool {
        self.row(id).is_some()
    }

    /// `None` if it has not been looked for.
    pub fn row(&self, id: &RecordId) -> Option<&Row> {
        self.position(id).map(|index| &self.rows[index])
    }

    /// Rules go through a batch in order and look at each row many times, which needs no hashing.
    /// Without this, `bench/run burst` in memory is about a tenth slower.
    #[inline]
    fn position(&self, id: &RecordId) -> Option<usize> {
        let finger = self.finger.load(Relaxed);
        if self.stands_at(finger, id) { Some(finger) } else { self.move_finger(id) }
    }

    #[inline(never)]
    fn move_finger(&self, id: &RecordId) -> Option<usize> {
        let next = Some(self.finger.load(Relaxed) + 1).filter(|&next| self.stands_at(next, id));
        let hashed = || self.index.find(self.hasher.hash_one(id), |&at| self.rows[at].id == *id);
        next.or_else(|| hashed().copied()).inspect(|&at| self.finger.store(at, Relaxed))
    }

    #[inline]
    fn stands_at(&self, at: usize, id: &RecordId) -> bool {
        let row = self.rows.get(at);
        row.is_some_and(|row| Arc::ptr_eq(&row.id.key, &id.key) && row.id.space == id.space)
    }

    /// A record that has not been looked for is taken to be absent, which the commit checks.
    fn row_mut(&mut self, id: &RecordId) -> &mut Row {
        let finger = *self.finger.get_mut();
        let near = [finger, finger + 1].into_iter().find(|&at| self.stands_at(at, id));
        let at = near.unwrap_or_else(|| self.find_or_add(id));
        *self.finger.get_mut() = at;
        &mut self.rows[at]
    }

    fn find_or_add(&mut self, id: &RecordId) -> usize {
        let Self { rows, index, hasher, .. } = self;
        let (is_it, hash) = (|&at: &usize| rows[at].id == *id, |id| hasher.hash_one(id));
        let at =
            *index.entry(hash(id), is_it, |&at| hash(&rows[at].id)).or_insert(rows.len()).get();
        if at == rows.len() {
            let (id, before, body, place) = (id.clone(), None, None, None);
            rows.push(Row { id, before, body, place, changed: false, busy: false });
        }
        at
    }

    /// Whether a record has been looked for, and no other transaction was found to hold it.
    pub fn holds(&self, id: &RecordId) -> bool {
        self.row(id).is_some_and(|row| !row.busy)
    }

    pub fn changed(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.changed)
    }

    pub fn take_rows(&mut self) -> Vec<Row> {
        self.index.clear();
        std::mem::take(&mut self.rows)
    }

    #[track_caller]
    pub fn exists(&self, id: &RecordId) -> bool {
        self.loaded(id).is_some_and(|row| row.body.is_some())
    }

    /// Why a record cannot be read, if it cannot.
    #[track_caller]
    pub fn fault(&self, id: &RecordId) -> Option<&str> {
        self.loaded(id)?.body.as_ref()?.fault()
    }

    /// The error for something that is not in the record where it would be.
    #[track_caller]
    pub fn missing(&self, what: Noun, key: &str, id: &RecordId) -> Error {
        match self.fault(id) {
            Some(why) => Error::Unreadable { key: key.into(), why: why.into() },
            None => Error::not_found(what, key),
        }
    }

    #[track_caller]
    pub fn get<T: Stored>(&self, id: &RecordId) -> Option<&T> {
        self.loaded(id)?.body.as_ref()?.get()
    }

    #[track_caller]
    pub fn edit<T: Stored>(&mut self, id: &RecordId) -> Option<&mut T> {
        let index = self.loaded_at(id)?;
        let row = &mut self.rows[index];
        let body = row.body.as_mut().filter(|body| body.get::<T>().is_some())?;
        row.changed = true;
        T::within_mut(Arc::make_mut(&mut body.0))
    }

    /// Like `edit`, but starts afresh where there is nothing, or nothing readable.
    #[track_caller]
    pub fn edit_or_new<T: Stored + Default>(&mut self, id: &RecordId) -> &mut T {
        if self.get::<T>(id).is_none() {
            self.put(id, T::default());
        }
        self.edit(id).expect("it was just put there")
    }

    pub fn put(&mut self, id: &RecordId, value: impl Stored) {
        self.put_content(id, value.into_content());
    }

    pub fn put_content(&mut self, id: &RecordId, content: Content) {
        let row = self.row_mut(id);
        (row.body, row.changed) = (Some(Body(Arc::new(content))), true);
    }

    /// Has a record written as it is, if it exists, so that it gets a new version.
    pub fn touch(&mut self, id: &RecordId) {
        if let Some(at) = self.position(id) {
            self.rows[at].changed |= self.rows[at].body.is_some();
        }
    }

    pub fn remove(&mut self, id: &RecordId) {
        let row = self.row_mut(id);
        (row.body, row.place, row.changed) = (None, None, true);
    }

    #[track_caller]
    pub fn place_of(&self, id: &RecordId) -> Option<&Place> {
        self.loaded(id)?.place.as_ref()
    }

    pub fn set_place(&mut self, id: &RecordId, place: Option<Place>) {
        let row = self.row_mut(id);
        row.changed |= row.place != place;
        row.place = place;
    }

    pub fn queue_of(&mut self, route: Route) -> Queue {
        match &self.last_route {
            Some((last, queue)) if *last == route => queue.clone(),
            _ => self.last_route.insert((route.clone(), route.queue())).1.clone(),
        }
    }

    #[track_caller]
    pub fn job(&self, id: &RecordId) -> Option<&StoredJob> {
        self.get::<Entry>(id)?.job.as_ref()
    }

    #[track_caller]
    pub fn job_mut(&mut self, id: &RecordId) -> Option<&mut StoredJob> {
        self.edit::<Entry>(id)?.job.as_mut()
    }

    /// A job that has not been deleted.
    #[track_caller]
    pub fn live_job(&self, id: &RecordId) -> Option<&StoredJob> {
        self.job(id).filter(|job| !job.state.rare().deleted)
    }

    #[track_caller]
    pub fn trigger(&self, id: &RecordId) -> Option<&StoredTrigger> {
        self.get::<Entry>(id)?.trigger.as_ref()
    }

    #[track_caller]
    pub fn trigger_mut(&mut self, id: &RecordId) -> Option<&mut StoredTrigger> {
        self.edit::<Entry>(id)?.trigger.as_mut()
    }

    #[inline]
    #[track_caller]
    fn entry_at(&self, id: &RecordId) -> Option<(&RecordId, &Entry)> {
        let row = self.loaded(id)?;
        Some((&row.id, row.body.as_ref()?.get::<Entry>()?))
    }

    /// `None` if the entry or its job is missing or unreadable.
    #[track_caller]
    pub fn subject(&self, id: &RecordId) -> Option<Subject<'_>> {
        let mut subject = self.subject_without_origin(id)?;
        if let Some(origin) = subject.request().and_then(|it| it.fire.trigger_id(subject.job_id)) {
            let origin = self.entry_at(&origin);
            subject.trigger = origin.and_then(|(id, it)| Some((&id.key, it.trigger.as_ref()?)));
        }
        Some(subject)
    }

    /// For a rule that does not ask which trigger a request came from, so need not have loaded that.
    #[inline]
    #[track_caller]
    pub fn subject_without_origin(&self, id: &RecordId) -> Option<Subject<'_>> {
        let (id, entry) = self.entry_at(id)?;
        let (job_id, holder) =
            if entry.starts_own_job(id) { (id, entry) } else { self.entry_at(&entry.job_id(id))? };
        let trigger = entry.trigger.as_ref().filter(|_| entry.request.is_none());
        let trigger = trigger.map(|trigger| (&id.key, trigger));
        Some(Subject { id, entry, job_id, job: holder.job.as_ref()?, trigger })
    }

    /// Rewrites the settings, which makes every cached cluster state out of date.
    pub fn settings_mut(&mut self) -> &mut Settings {
        self.cluster.record.clone().into_iter().for_each(|record| self.learn(record));
        let epoch = self.cluster.next_epoch(self.now);
        let settings = self.edit_or_new::<Settings>(&RecordId::settings());
        settings.epoch = epoch.max(settings.epoch);
        settings
    }

    /// Stores a chore, for any node or for one.
    pub fn add_chore(&mut self, chore: Chore, via: Via, at: Moment) -> RecordId {
        self.add_chore_at(chore, Route::chores(via).queue().at(at))
    }

    pub fn add_chore_at(&mut self, chore: Chore, place: Place) -> RecordId {
        let id = RecordId::new(Space::CHORE, format!("{:016x}", self.rng.u64(..)));
        self.put(&id, chore);
        self.set_place(&id, Some(place));
        id
    }
}

impl Drop for WorkingSet {
    /// Reports are never committed, and must not rest on such a mistake either.
    fn drop(&mut self) {
        self.take_unloaded();
    }
}

impl Row {
    /// The record as it will be after the commit.
    pub fn record(&self, stamp: Version) -> Option<Record> {
        let version = self.before.as_ref().filter(|_| !self.changed).map_or(stamp, |it| it.version);
        let (id, place, flags) = (self.id.clone(), self.place.clone(), self.flags());
        Some(Record { id, version, place, flags, body: self.body.clone()? })
    }

    pub fn flags(&self) -> Flags {
        match self.body.as_ref().map(|body| &*body.0) {
            Some(Content::Entry(entry)) => entry.flags(self.id.space),
            Some(Content::StoredPipelineRun(run)) if run.stalled_at().next().is_some() => {
                Flags::FAILING
            }
            Some(Content::Gate(gate)) if gate.waiters.any => Flags::PARKED,
            Some(Content::Unreadable(_)) => {
                self.before.as_ref().map_or(Flags::empty(), |it| it.flags) | Flags::UNREADABLE
            }
            _ => Flags::empty(),
        }
    }
}
