//! Nodes in this process, and the timing of a burst on them.

use std::sync::atomic::Ordering::Relaxed;

use campanile::{Builder, Client, Scheduler};

use super::jobs::{self, State};
use super::stores::Place;
use super::{Outcome, seconds_since, until};

pub struct Node {
    pub scheduler: Scheduler,
    pub seen: State,
}

impl Node {
    pub async fn start(
        place: &Place,
        set_up: impl FnOnce(Builder<State>) -> Builder<State>,
    ) -> Outcome<Self> {
        let seen = State::default();
        let builder = set_up(jobs::builder(place.connect().await?, seen.clone()));
        Ok(Self { scheduler: builder.start().await?, seen })
    }

    pub fn worked(&self) -> usize {
        self.seen.worked.load(Relaxed)
    }

    /// Runs whose results the store does not have yet, apart from one that hangs.
    fn unfinished(&self) -> usize {
        let hanging = usize::from(self.seen.first_hang.get().is_some());
        self.scheduler.health().running.saturating_sub(hanging)
    }
}

/// Nodes that are on standby except during a burst. Each has connections of its own.
pub struct Cluster {
    pub nodes: Vec<Node>,
}

impl Cluster {
    pub async fn start(place: &Place, count: usize, slots: usize) -> Outcome<Self> {
        let mut nodes = Vec::new();
        for n in 0..count {
            let name = format!("node-{n}");
            let grace = std::time::Duration::ZERO;
            let set_up =
                |node: Builder<State>| node.name(&name).slots(slots).grace(grace).standby();
            nodes.push(Node::start(place, set_up).await?);
        }
        Ok(Self { nodes })
    }

    pub fn client(&self) -> &Client {
        self.nodes[0].scheduler.client()
    }

    pub async fn activate(&self) -> Outcome {
        for Node { scheduler, .. } in &self.nodes {
            scheduler.client().activate(scheduler.name()).await?;
        }
        Ok(())
    }

    pub async fn standby(&self) -> Outcome {
        for Node { scheduler, .. } in &self.nodes {
            scheduler.client().standby(scheduler.name()).await?;
        }
        Ok(())
    }

    /// Lets the nodes make this many attempts at work that is due. Returns the attempts per second,
    /// from the first one's start until the store has the last one's result.
    pub async fn burst(&self, attempts: usize) -> Outcome<f64> {
        for node in &self.nodes {
            node.seen.worked.store(0, Relaxed);
            node.seen.first_work.lock().take();
        }
        self.activate().await?;
        let worked = || self.nodes.iter().map(Node::worked).sum::<usize>();
        until("every job to run", || worked() >= attempts).await?;
        until("the results", || self.nodes.iter().all(|node| node.unfinished() == 0)).await?;
        let first = self.nodes.iter().filter_map(|node| *node.seen.first_work.lock()).min();
        let seconds = seconds_since(first.ok_or("nothing ran")?);
        self.standby().await?;
        if worked() != attempts {
            return Err(format!("{} attempts were made, not {attempts}", worked()).into());
        }
        Ok(attempts as f64 / seconds)
    }

    pub async fn stop(self) -> Outcome {
        for node in self.nodes {
            node.scheduler.stop().await?;
        }
        Ok(())
    }
}
