//! Passing on what a node has committed, to every part of it that acts on that.

use std::sync::Arc;

use crate::engine::node::wakeups::Wakeups;
use crate::engine::observing::observer::Observer;
use crate::engine::running::run::Started;
use crate::engine::upkeep::tally::Counted;
use crate::engine::upkeep::trim::Growth;
use crate::model::HistoryRecord;
use crate::repository::Committed;

#[derive(Clone)]
pub(crate) struct Publisher {
    pub observer: Arc<Observer>,
    pub wakeups: Wakeups,
    pub counted: Arc<Counted>,
    pub growth: Arc<Growth>,
}

impl Publisher {
    /// Acts on what one of this node's transactions wrote.
    pub fn committed(&self, committed: &Committed) {
        self.claimed(committed, &[]);
    }

    /// The same, for a transaction that started these runs.
    pub fn claimed(&self, committed: &Committed, runs: &[Started]) {
        self.observer.observe_commit(committed, runs);
        if !committed.places.is_empty() {
            self.wakeups.at(committed.places.iter().cloned());
        }
        self.recorded(&committed.history);
    }

    /// Counts new history, for the charts and towards the next trim.
    pub fn recorded(&self, history: &[HistoryRecord]) {
        self.counted.count(history);
        self.growth.add(history.len() as u64);
    }
}
