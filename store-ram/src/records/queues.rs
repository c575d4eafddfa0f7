use std::collections::{BTreeMap, BTreeSet};

use campanile::store::{Place, Queue, QueueRange};
use jiff::Timestamp;

use super::slots::Slot;

/// The queues that are not empty.
#[derive(Default)]
pub(super) struct Queues(BTreeMap<Queue, Line>);

struct Line {
    /// The one copy of the name that the queue's records share.
    name: Queue,
    entries: BTreeSet<Queued>,
}

/// Packed into 12 bytes, as there is one for each queued record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct Queued {
    microsecond: i64,
    slot: Slot,
}

impl Queued {
    fn new(at: Timestamp, slot: Slot) -> Self {
        Self { microsecond: at.as_microsecond(), slot }
    }
}

impl Queues {
    /// Moves a record from its `place` to another.
    pub(super) fn relocate(&mut self, slot: Slot, place: &mut Option<Place>, to: Option<&Place>) {
        match (place.as_mut(), to) {
            (Some(place), Some(to)) if place.queue == to.queue => {
                if place.at != to.at {
                    let entries = self.entries(&place.queue);
                    entries.remove(&Queued::new(place.at, slot));
                    entries.insert(Queued::new(to.at, slot));
                    place.at = to.at;
                }
            }
            (from, to) => {
                if let Some(from) = from {
                    self.leave(slot, from);
                }
                *place = to.map(|to| self.join(slot, to));
            }
        }
    }

    fn join(&mut self, slot: Slot, place: &Place) -> Place {
        let line = match self.0.get_mut(&place.queue) {
            Some(line) => line,
            None => {
                let line = Line { name: place.queue.clone(), entries: BTreeSet::new() };
                self.0.entry(place.queue.clone()).or_insert(line)
            }
        };
        line.entries.insert(Queued::new(place.at, slot));
        Place { queue: line.name.clone(), at: place.at }
    }

    fn leave(&mut self, slot: Slot, place: &Place) {
        let entries = self.entries(&place.queue);
        entries.remove(&Queued::new(place.at, slot));
        if entries.is_empty() {
            self.0.remove(&place.queue);
        }
    }

    fn entries(&mut self, queue: &Queue) -> &mut BTreeSet<Queued> {
        &mut self.0.get_mut(queue).expect("a queue exists while a record stands in it").entries
    }

    pub(super) fn range(&self, range: &QueueRange) -> impl Iterator<Item = Slot> {
        let stretch = Queued::new(range.from, Slot::MIN)..=Queued::new(range.until, Slot::MAX);
        let line = self.0.get(&range.queue).filter(|_| !stretch.is_empty());
        let entries = line.map(|line| line.entries.range(stretch)).unwrap_or_default();
        entries.take(range.limit).map(|entry| entry.slot)
    }

    /// The first record of each ready queue.
    pub(super) fn heads(&self) -> impl Iterator<Item = Slot> {
        let first_ready = Queue(Queue::READY.to_string().into());
        let ready = self.0.range(first_ready..).take_while(|(queue, _)| queue.is_ready());
        ready.filter_map(|(_, line)| Some(line.entries.first()?.slot))
    }
}
