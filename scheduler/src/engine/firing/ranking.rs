//! The order among ready queues that differ only in priority. There can be tens of thousands, of
//! which a node must look at the first few only.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Moment, Queue, Route};
use crate::rules::dispatch;

type Urgency = (Reverse<i16>, Moment, Reverse<i16>);

#[derive(Default)]
pub(super) struct Ranking {
    /// By their route at priority 0.
    families: BTreeMap<Route, Family>,
    /// The store's clock when it was last [advanced](Self::advance).
    now: Moment,
}

#[derive(Default)]
pub(super) struct Family {
    due: BTreeSet<(Urgency, Queue)>,
    later: BTreeSet<(Moment, Urgency, Queue)>,
}

impl Ranking {
    pub fn insert(&mut self, queue: &Queue, route: &Route, at: Moment) {
        let family = self.families.entry(family_of(route)).or_default();
        match at <= self.now {
            true => family.due.insert((dispatch::order(route, at), queue.clone())),
            false => family.later.insert((at, dispatch::order(route, at), queue.clone())),
        };
    }

    pub fn remove(&mut self, queue: &Queue, route: &Route, at: Moment) {
        let (name, urgency) = (family_of(route), dispatch::order(route, at));
        let Some(family) = self.families.get_mut(&name) else { return };
        family.due.remove(&(urgency, queue.clone()));
        family.later.remove(&(at, urgency, queue.clone()));
        if family.due.is_empty() && family.later.is_empty() {
            self.families.remove(&name);
        }
    }

    pub fn advance(&mut self, now: Moment) {
        self.now = now;
        for Family { due, later } in self.families.values_mut() {
            while later.first().is_some_and(|&(at, ..)| at <= now) {
                due.extend(later.pop_first().map(|(_, urgency, queue)| (urgency, queue)));
            }
        }
    }

    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.families.values()
    }
}

impl Family {
    /// Those that have fallen due, the most urgent first.
    pub fn due(&self) -> impl Iterator<Item = &Queue> {
        self.due.iter().map(|(_, queue)| queue)
    }

    /// The first of the rest to fall due.
    pub fn next(&self) -> Option<&Queue> {
        self.later.first().map(|(.., queue)| queue)
    }
}

fn family_of(route: &Route) -> Route {
    Route { priority: 0, ..route.clone() }
}
