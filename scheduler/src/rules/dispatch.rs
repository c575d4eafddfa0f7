//! How a node shares its slots between the two lanes, and which queue it turns to first.

use std::cmp::Reverse;

use crate::model::{Moment, QueueLane, Route};

/// How many alerts a node runs at once, beside its slots.
pub(crate) const ALERT_SLOTS: usize = 10;
/// The most records that one claim locks.
pub(crate) const LARGEST_CLAIM: usize = 1000;

/// A node's slots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub slots: usize,
    pub scheduled: usize,
    pub backlog: usize,
    pub alerts: usize,
}

impl Load {
    pub fn idle(slots: usize) -> Self {
        Self { slots, scheduled: 0, backlog: 0, alerts: 0 }
    }

    /// The count of the slots that a lane holds.
    pub fn taken(&mut self, lane: QueueLane) -> &mut usize {
        match lane {
            QueueLane::Alerts => &mut self.alerts,
            QueueLane::Backlog => &mut self.backlog,
            QueueLane::Chores | QueueLane::Preempt | QueueLane::Scheduled => &mut self.scheduled,
        }
    }

    pub fn total(self) -> usize {
        self.scheduled + self.backlog + self.alerts
    }

    pub fn alert_room(self) -> usize {
        ALERT_SLOTS.saturating_sub(self.alerts)
    }

    /// Whether claims wait for the store to take results, which must not pile up without end.
    pub fn must_await_results(self, unrecorded: usize) -> bool {
        unrecorded >= self.slots + self.slots.max(2 * LARGEST_CLAIM)
    }

    /// Whether so many free slots are worth a claim while another is under way.
    pub fn is_worth_a_second_claim(self, room: usize) -> bool {
        room >= (self.slots / 4).clamp(1, LARGEST_CLAIM / 2)
    }

    /// Whether one claim can fill all slots.
    pub fn fits_one_claim(self) -> bool {
        self.slots <= LARGEST_CLAIM
    }

    /// Whether most slots are taken.
    pub fn is_crowded(self) -> bool {
        2 * (self.scheduled + self.backlog) > self.slots
    }

    pub fn scheduled_room(self, backlog_due: bool) -> usize {
        self.room(self.scheduled, self.backlog, backlog_due)
    }

    pub fn backlog_room(self, scheduled_ahead: bool) -> usize {
        self.room(self.backlog, self.scheduled, scheduled_ahead)
    }

    fn room(self, own: usize, other: usize, other_wants: bool) -> usize {
        self.slots.saturating_sub(own + other.max(if other_wants { self.assured() } else { 0 }))
    }

    fn assured(self) -> usize {
        if self.slots == 1 { 0 } else { (self.slots / 4).max(1) }
    }
}

/// What there is to do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub scheduled_due: bool,
    /// Whether any scheduled fire is coming, for which slots are then held free.
    pub scheduled_ahead: bool,
    pub backlog_due: bool,
}

/// The lane to claim from next, and for how many slots. Each lane is assured a quarter of them.
pub(crate) fn share(load: Load, demand: Demand, last: QueueLane) -> Option<(QueueLane, usize)> {
    let assured = load.assured();
    let scheduled = load.scheduled_room(demand.backlog_due);
    let backlog = load.backlog_room(demand.scheduled_ahead);
    let scheduled =
        (demand.scheduled_due && scheduled > 0).then_some((QueueLane::Scheduled, scheduled));
    let backlog = (demand.backlog_due && backlog > 0).then_some((QueueLane::Backlog, backlog));
    match (scheduled, backlog) {
        (Some(_), Some((lane, room)))
            if last != QueueLane::Backlog && load.backlog < assured.max(1) =>
        {
            Some((lane, room.min(assured.max(1) - load.backlog)))
        }
        _ => scheduled.or(backlog),
    }
}

/// How many slots a claim gets, and how many records it locks. `reach` is how many the last claim
/// suggests, by the records that it had to move aside.
pub(crate) fn claim_size(room: usize, reach: usize) -> (usize, usize) {
    (room.min(LARGEST_CLAIM), room.max(reach).clamp(1, LARGEST_CLAIM))
}

/// Scheduled fires go by instant and then priority; the backlog and alerts the other way round.
pub(crate) fn order(route: &Route, at: Moment) -> (Reverse<i16>, Moment, Reverse<i16>) {
    let priority_first = matches!(route.lane, QueueLane::Backlog | QueueLane::Alerts);
    let first = if priority_first { route.priority } else { 0 };
    (Reverse(first), at, Reverse(route.priority))
}

/// Which due queues a claim may turn to while another is under way, given each one's lane and
/// whether it is deep, the most urgent first.
///
/// A shallow queue waits until no claim is under way. Nothing behind it in its lane may overtake
/// it meanwhile, and a backlog must not put off a scheduled fire's turn.
pub(crate) fn may_overlap(
    due: impl Iterator<Item = (QueueLane, bool)> + Clone,
) -> impl Iterator<Item = bool> {
    let mut scheduled_waits = false;
    let mut backlog_waits = due.clone().any(|queue| queue == (QueueLane::Scheduled, false));
    due.map(move |(lane, deep)| {
        let waits = match lane {
            QueueLane::Chores | QueueLane::Alerts => return false,
            QueueLane::Preempt | QueueLane::Scheduled => &mut scheduled_waits,
            QueueLane::Backlog => &mut backlog_waits,
        };
        *waits |= !deep;
        !*waits
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: Demand = Demand { scheduled_due: true, scheduled_ahead: true, backlog_due: true };

    fn load(scheduled: usize, backlog: usize) -> Load {
        Load { scheduled, backlog, ..Load::idle(100) }
    }

    #[test]
    fn a_backlog_leaves_a_quarter_free_for_coming_fires() {
        let demand = Demand { scheduled_due: false, ..BOTH };
        assert_eq!(share(load(0, 0), demand, QueueLane::Backlog), Some((QueueLane::Backlog, 75)));
        assert_eq!(share(load(0, 75), demand, QueueLane::Backlog), None);
        let nothing_coming = Demand { scheduled_ahead: false, ..demand };
        assert_eq!(
            share(load(0, 75), nothing_coming, QueueLane::Backlog),
            Some((QueueLane::Backlog, 25))
        );
    }

    #[test]
    fn a_flood_of_fires_leaves_the_backlog_its_quarter() {
        assert_eq!(share(load(90, 0), BOTH, QueueLane::Scheduled), Some((QueueLane::Backlog, 10)));
        assert_eq!(
            share(load(0, 25), BOTH, QueueLane::Scheduled),
            Some((QueueLane::Scheduled, 75))
        );
    }

    #[test]
    fn a_second_claim_overtakes_no_shallow_queue() {
        use QueueLane::{Backlog, Scheduled};
        let overlaps = |due: &[_]| Vec::from_iter(may_overlap(due.iter().copied()));
        for lane in [Scheduled, Backlog] {
            assert_eq!(
                overlaps(&[(lane, true), (lane, false), (lane, true)]),
                [true, false, false]
            );
        }
        assert_eq!(overlaps(&[(Backlog, true), (Scheduled, false)]), [false, false]);
        assert_eq!(overlaps(&[(Backlog, false), (Scheduled, true)]), [false, true]);
    }

    #[test]
    fn the_lanes_take_turns_at_a_single_slot() {
        let load = Load::idle(1);
        assert_eq!(share(load, BOTH, QueueLane::Scheduled), Some((QueueLane::Backlog, 1)));
        assert_eq!(share(load, BOTH, QueueLane::Backlog), Some((QueueLane::Scheduled, 1)));
    }
}
