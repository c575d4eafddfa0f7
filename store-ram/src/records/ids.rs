use std::hash::BuildHasher;

use campanile::store::RecordId;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::slots::{Slot, Slots};

/// Finds a record's slot by its id. It is never iterated, so its random seed decides nothing.
#[derive(Default)]
pub(super) struct Ids {
    table: HashTable<Hashed>,
    hasher: RandomState,
}

/// Keeps its hash, so that growing the table reads no keys.
struct Hashed {
    hash: u32,
    slot: Slot,
}

impl Ids {
    pub(super) fn find(&self, id: &RecordId, slots: &Slots) -> Option<Slot> {
        let hash = self.hash(id);
        let matches = |entry: &Hashed| entry.hash == hash && slots[entry.slot].id == *id;
        self.table.find(widen(hash), matches).map(|entry| entry.slot)
    }

    pub(super) fn insert(&mut self, id: &RecordId, slot: Slot) {
        let hash = self.hash(id);
        self.table.insert_unique(widen(hash), Hashed { hash, slot }, |entry| widen(entry.hash));
    }

    pub(super) fn remove(&mut self, id: &RecordId, slot: Slot) {
        if let Ok(entry) = self.table.find_entry(widen(self.hash(id)), |entry| entry.slot == slot) {
            entry.remove();
        }
    }

    fn hash(&self, id: &RecordId) -> u32 {
        self.hasher.hash_one(id) as u32
    }
}

/// The table reads both the lowest and the highest bits.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
