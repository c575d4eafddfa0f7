//! Who goes next at the gates of kinds and groups.
//!
//! Their jobs wait in ready queues that hold nothing else, so a closed gate moves no record. Several
//! queues can share a gate, and a queue can need two. So that none starves, the one that has been
//! refused for longest reserves the last free place. A reservation binds only those that came
//! later, so the oldest can always go on.

use std::time::Duration;

use uuid::Uuid;

use super::gates::{self, Closed, Closure};
use super::{WorkingSet, turns};
use crate::model::{Gate, Moment, Place, QueueLane, RecordId, Reservation, Route};

/// Nodes ask again for a refused queue several times within this.
const LAPSES_AFTER: Duration = Duration::from_secs(2);

/// The head of a ready queue, as it asks to pass.
#[derive(Clone, Copy)]
pub(crate) struct Bid<'a> {
    pub route: &'a Route,
    pub place: &'a Place,
    pub node: Option<Uuid>,
}

impl Bid<'_> {
    fn order(self) -> Moment {
        turns::by_priority(self.route, self.place.at.into())
    }

    /// Lanes take turns at a node's slots, and so do not reserve against each other.
    fn shares_lane_with(self, other: &Reservation) -> bool {
        other.backlog == (self.route.lane == QueueLane::Backlog)
    }
}

/// How many of a queue may start now, or the gate that lets none.
pub(crate) fn room(records: &WorkingSet, gates: &[RecordId], bid: Bid) -> Result<usize, Closed> {
    let closed = |gate: &RecordId, why| Closed { gate: gate.clone(), why };
    let by_rate = |gate| Some(closed(gate, gates::room_for_starts(records, gate).err()?));
    if let Some(last) = gates.iter().filter_map(by_rate).max_by_key(|it| it.why.until()) {
        return Err(last);
    }
    gates.iter().try_fold(usize::MAX, |least, gate| {
        let room = gates::room(records, gate, bid.node).map_err(|why| closed(gate, why))?;
        match binding(records, gate, bid) {
            Some(&Reservation { until, .. }) if room == 1 => {
                Err(closed(gate, Closure::Reserved { until }))
            }
            reserved => Ok(least.min(room - usize::from(reserved.is_some()))),
        }
    })
}

fn binding<'a>(records: &'a WorkingSet, gate: &RecordId, bid: Bid) -> Option<&'a Reservation> {
    live(records, gate, bid).filter(|it| {
        it.queue != bid.place.queue.0
            && it.order < bid.order()
            && it.node.is_none_or(|node| bid.node == Some(node))
    })
}

fn live<'a>(records: &'a WorkingSet, gate: &RecordId, bid: Bid) -> Option<&'a Reservation> {
    let mut all = records.get::<Gate>(gate)?.reservations.iter();
    // One that lasts much longer than any can was made by a clock that has been set back.
    let lasts =
        |it: &Reservation| records.now < it.until && it.until < records.now + 2 * LAPSES_AFTER;
    all.find(|it| bid.shares_lane_with(it) && lasts(it))
}

/// Reserves what a refused queue could lose while it waits, and no more: a place that is kept stands idle.
pub(super) fn refused(records: &mut WorkingSet, gates: &[RecordId], bid: Bid, closed: &Closed) {
    let now = records.now;
    let reached = gates.iter().position(|gate| *gate == closed.gate);
    for (nth, gate) in gates.iter().enumerate() {
        let rate = gates::limit(&records.cluster, gate).rate;
        let (wanted, node) = match closed.why {
            Closure::Rate { until } | Closure::Held { until } => {
                (rate.is_some_and(|rate| until <= now + rate.period), None)
            }
            Closure::Runs { node } => (rate.is_some() || Some(nth) <= reached, node),
            Closure::Reserved { .. } | Closure::Behind(_) => (false, None),
        };
        let replaces = |old: &Reservation| match old.queue == bid.place.queue.0 {
            true => old.until < now + LAPSES_AFTER / 2,
            false => bid.order() < old.order,
        };
        if wanted && live(records, gate, bid).is_none_or(replaces) {
            let (queue, backlog) =
                (bid.place.queue.0.clone(), bid.route.lane == QueueLane::Backlog);
            let all = &mut records.edit_or_new::<Gate>(gate).reservations;
            all.retain(|old| !bid.shares_lane_with(old));
            all.push(Reservation {
                queue,
                backlog,
                order: bid.order(),
                node,
                until: now + LAPSES_AFTER,
            });
            records.stirred.push(gate.clone());
        }
    }
}

/// Gives up a queue's reservations, now that its head has started.
pub(super) fn passed(records: &mut WorkingSet, gates: &[RecordId], place: &Place) {
    let is_its = |it: &Reservation| it.queue == place.queue.0;
    for gate in gates {
        if records.get::<Gate>(gate).is_some_and(|gate| gate.reservations.iter().any(is_its)) {
            records.edit_or_new::<Gate>(gate).reservations.retain(|it| !is_its(it));
        }
    }
}
