//! Listing and showing nodes.

use campanile::inspect::{NodeInfo, NodeState, WallClock};

use super::listing::Row;
use crate::error::Result;
use crate::operate::session::Session;
use crate::operate::view::{BAD, Cell, Column, GOOD, ODD, TimeColumns};
use crate::terminal::DIM;

impl Row for NodeInfo {
    const PLURAL: &str = "nodes";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [started, age] = clock.columns("STARTED");
        vec![
            Column::new("NODE"),
            Column::new("ID"),
            Column::new("STATE"),
            Column::new("SLOTS").right(),
            Column::new("SEEN"),
            started.spare(1),
            age.spare(1),
            Column::new("RELEASE").spare(3),
            Column::new("TAGS").prose().spare(2),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [started, age] = clock.cells(self.started_at);
        vec![
            Cell::new(&self.name),
            Cell::new(&self.id.to_string()[..8]),
            state(self.state),
            Cell::maybe(self.state.is_alive().then(|| format!("{}/{}", self.running, self.slots))),
            Cell::maybe(self.checked_in_at.map(|at| clock.relative(at))),
            started,
            age,
            Cell::new(&self.release),
            Cell::new(self.tags.join(",")),
        ]
    }
}

fn state(state: NodeState) -> Cell {
    Cell::new(state).styled(match state {
        NodeState::Live => GOOD,
        NodeState::Silent | NodeState::Dead | NodeState::Unreadable => BAD,
        NodeState::Stopped => DIM,
        _ => ODD,
    })
}

pub(crate) async fn show(cx: &mut Session, name: &str) -> Result {
    let node = cx.client.node(name).await?;
    cx.show(&node, |it, clock, fields| {
        fields.text("Node", &it.name).text("Id", it.id).cell("State", state(it.state));
        if let Some(problem) = &it.problem {
            fields.text("Problem", problem);
            return;
        }
        fields
            .maybe("Note", it.shares_name.then_some("another live node has the same name"))
            .maybe("Started", it.started_at.map(|at| clock.full(at)))
            .maybe("Checked in", it.checked_in_at.map(|at| clock.full(at)))
            .maybe("Gone", it.gone_at.map(|at| clock.full(at)))
            .text("Lease", it.lease)
            .text("Slots", format!("{} of {} taken at that check-in", it.running, it.slots))
            .text("Clock", format!("{:+} ms from the store's", it.skew_ms))
            .text("Kinds", it.kinds.join(", "))
            .text("Tags", it.tags.join(", "))
            .text("Release", &it.release)
            .text("Zone data", &it.zone_data);
    })
}
