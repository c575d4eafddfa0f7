//! The records of one namespace, indexed by id, by key order and by place.

mod ids;
mod listing;
mod queues;
mod slots;

use std::collections::BTreeMap;

use campanile::store::{
    Changes, Flags, Place, QueueRange, Record, RecordId, Scan, Space, StoreError, StoreResult,
    Version,
};

use ids::Ids;
use listing::{Census, Listing, selects};
use queues::Queues;
use slots::{Slot, Slots};

#[derive(Default)]
pub(crate) struct Records {
    slots: Slots,
    ids: Ids,
    listings: BTreeMap<Space, Listing>,
    queues: Queues,
}

/// Changes that were found to apply, with the slots that they name.
pub(crate) struct Checked<'a> {
    changes: &'a Changes,
    updated: Vec<Slot>,
    deleted: Vec<Slot>,
    /// How many more records will be pending.
    pub(crate) pending_growth: isize,
}

impl Records {
    pub(crate) fn get(&self, ids: &[RecordId]) -> Vec<Record> {
        self.copy(ids.iter().filter_map(|id| self.find(id)))
    }

    pub(crate) fn scan(&self, scan: &Scan, limit: usize) -> Vec<Record> {
        self.copy(self.matching(scan).take(limit))
    }

    pub(crate) fn count(&self, scan: &Scan) -> Vec<(Flags, u64)> {
        let Some(listing) = self.listings.get(&scan.space) else { return Vec::new() };
        if scan.prefix.is_empty() && scan.after.is_none() && scan.containing.is_empty() {
            return listing.census.matching(scan).collect();
        }
        let mut census = Census::default();
        self.matching(scan).for_each(|slot| census.add(self.slots[slot].flags));
        census.matching(scan).collect()
    }

    pub(crate) fn queue(&self, range: &QueueRange) -> Vec<Record> {
        self.copy(self.queues.range(range))
    }

    pub(crate) fn queue_len(&self, range: &QueueRange) -> u64 {
        self.queues.range(range).count() as u64
    }

    pub(crate) fn heads(&self) -> Vec<Place> {
        self.queues.heads().filter_map(|slot| self.slots[slot].place.clone()).collect()
    }

    pub(crate) fn check<'a>(&self, changes: &'a Changes) -> StoreResult<Checked<'a>> {
        let version = |id| self.find(id).map(|slot| self.slots[slot].version);
        if changes.expect.iter().any(|(id, expected)| version(id) != *expected)
            || changes.insert.iter().any(|record| version(&record.id).is_some())
        {
            return Err(StoreError::Conflict);
        }
        let updated = self.locate(changes.update.iter().map(|it| (&it.record.id, it.from)))?;
        let deleted = self.locate(changes.delete.iter().map(|(id, version)| (id, *version)))?;

        let come = changes.insert.iter().chain(changes.update.iter().map(|it| &it.record));
        let go = updated.iter().chain(&deleted).map(|slot| &self.slots[*slot]);
        Ok(Checked { pending_growth: pending(come) - pending(go), changes, updated, deleted })
    }

    /// Nothing may have been written since the check.
    pub(crate) fn apply(&mut self, checked: Checked) {
        for (slot, update) in checked.updated.into_iter().zip(&checked.changes.update) {
            self.replace(slot, &update.record);
        }
        for slot in checked.deleted {
            self.remove(slot);
        }
        for record in &checked.changes.insert {
            self.insert(record);
        }
    }

    fn find(&self, id: &RecordId) -> Option<Slot> {
        self.ids.find(id, &self.slots)
    }

    fn locate<'a>(
        &self,
        records: impl ExactSizeIterator<Item = (&'a RecordId, Version)>,
    ) -> StoreResult<Vec<Slot>> {
        let mut slots = Vec::<Slot>::with_capacity(records.len());
        for (id, version) in records {
            // Records that were stored together lie together, and are mostly changed together.
            let next = slots.last().map(|last| last + 1).filter(|&next| self.slots.holds(next, id));
            let slot = next.or_else(|| self.find(id));
            let slot = slot.filter(|slot| self.slots[*slot].version == version);
            slots.push(slot.ok_or(StoreError::Conflict)?);
        }
        Ok(slots)
    }

    fn matching(&self, scan: &Scan) -> impl Iterator<Item = Slot> {
        // The census tells when the last match has been seen, which spares the rest of the walk.
        self.listings.get(&scan.space).into_iter().flat_map(|listing| {
            let at_most: u64 = listing.census.matching(scan).map(|(_, count)| count).sum();
            let matches =
                listing.by_key(scan).filter(|slot| selects(scan, self.slots[*slot].flags));
            matches.take(at_most as usize)
        })
    }

    /// Gathers the slots first, so that the copies are allocated once.
    fn copy(&self, slots: impl Iterator<Item = Slot>) -> Vec<Record> {
        let slots: Vec<Slot> = slots.collect();
        slots.into_iter().map(|slot| self.slots[slot].clone()).collect()
    }

    fn insert(&mut self, record: &Record) {
        let Record { id, version, place, flags, body } = record;
        let unqueued = Record {
            id: id.clone(),
            version: *version,
            place: None,
            flags: *flags,
            body: body.clone(),
        };
        let slot = self.slots.insert(unqueued);
        self.queues.relocate(slot, &mut self.slots[slot].place, place.as_ref());
        self.ids.insert(id, slot);
        let listing = self.listings.entry(id.space).or_default();
        listing.keys.insert(id.key.clone(), slot);
        listing.census.add(*flags);
    }

    fn replace(&mut self, slot: Slot, record: &Record) {
        let Record { id, version, place, flags, body } = record;
        let stored = &mut self.slots[slot];
        self.queues.relocate(slot, &mut stored.place, place.as_ref());
        if stored.flags != *flags {
            let census = &mut self.listings.entry(id.space).or_default().census;
            census.remove(stored.flags);
            census.add(*flags);
        }
        (stored.version, stored.flags, stored.body) = (*version, *flags, body.clone());
    }

    fn remove(&mut self, slot: Slot) {
        let mut record = self.slots.remove(slot);
        self.queues.relocate(slot, &mut record.place, None);
        self.ids.remove(&record.id, slot);
        let listing = self.listings.entry(record.id.space).or_default();
        listing.keys.remove(&record.id.key);
        listing.census.remove(record.flags);
    }
}

fn pending<'a>(records: impl Iterator<Item = &'a Record>) -> isize {
    records.map(|record| isize::from(record.flags.contains(Flags::PENDING))).sum()
}
