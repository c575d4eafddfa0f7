use std::ops::{Index, IndexMut};

use campanile::store::{Record, RecordId};

/// Where a record lies for as long as it exists. Indexes hold these rather than ids.
pub(crate) type Slot = u32;

/// The records themselves.
#[derive(Default)]
pub(super) struct Slots {
    records: Vec<Option<Record>>,
    vacant: Vec<Slot>,
}

impl Slots {
    pub(super) fn insert(&mut self, record: Record) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.records.push(None);
            Slot::try_from(self.records.len() - 1).expect("fewer than four billion records")
        });
        self.records[slot as usize] = Some(record);
        slot
    }

    pub(super) fn holds(&self, slot: Slot, id: &RecordId) -> bool {
        matches!(self.records.get(slot as usize), Some(Some(record)) if record.id == *id)
    }

    pub(super) fn remove(&mut self, slot: Slot) -> Record {
        let record = self.records[slot as usize].take().expect(OCCUPIED);
        self.vacant.push(slot);
        record
    }
}

const OCCUPIED: &str = "indexes name only occupied slots";

impl Index<Slot> for Slots {
    type Output = Record;

    fn index(&self, slot: Slot) -> &Record {
        self.records[slot as usize].as_ref().expect(OCCUPIED)
    }
}

impl IndexMut<Slot> for Slots {
    fn index_mut(&mut self, slot: Slot) -> &mut Record {
        self.records[slot as usize].as_mut().expect(OCCUPIED)
    }
}
