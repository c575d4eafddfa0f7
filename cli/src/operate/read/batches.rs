//! Listing and showing batches, and waiting for one.

use campanile::inspect::{BatchInfo, BatchState, WallClock};

use super::listing::Row;
use super::words;
use crate::error::{Error, Result};
use crate::operate::progress;
use crate::operate::session::Session;
use crate::operate::view::{BAD, BUSY, Cell, Column, Fields, GOOD, ODD, PLAIN};

impl Row for BatchInfo {
    const PLURAL: &str = "batches";

    fn columns(_: &WallClock) -> Vec<Column> {
        vec![
            Column::new("BATCH"),
            Column::new("STATE"),
            Column::new("WAITING").right(),
            Column::new("RUNNING").right().spare(1),
            Column::new("SUCCEEDED").right(),
            Column::new("DEAD").right(),
            Column::new("CANCELLED").right().spare(2),
        ]
    }

    fn cells(&self, _: &WallClock) -> Vec<Cell> {
        let counts = [self.waiting, self.running, self.succeeded, self.dead, self.cancelled];
        [Cell::new(&self.name), state(self)].into_iter().chain(counts.map(Cell::new)).collect()
    }
}

fn state(batch: &BatchInfo) -> Cell {
    if batch.pause.is_some() && !batch.state.has_ended() {
        return Cell::new(format!("{}, paused", batch.state)).styled(ODD);
    }
    Cell::new(batch.state).styled(match batch.state {
        BatchState::Open | BatchState::Waiting => PLAIN,
        BatchState::Succeeded => GOOD,
        BatchState::Running => BUSY,
        BatchState::Failed | BatchState::Unreadable => BAD,
        _ => ODD,
    })
}

pub(crate) async fn show(cx: &mut Session, name: &str) -> Result {
    let batch = cx.client.batch(name).await?;
    cx.show(&batch, describe)
}

pub(crate) async fn wait(cx: &mut Session, name: &str) -> Result {
    let spinner = progress::spinner("Waiting");
    let batch = cx.client.wait_batch(name).await?;
    drop(spinner);
    cx.clock.now = cx.client.now().await?;
    cx.show(&batch, describe)?;
    match batch.state {
        BatchState::Succeeded => Ok(()),
        state => Err(Error::failed(format!("batch {name:?} has ended as {state}"))),
    }
}

fn describe(it: &BatchInfo, clock: &WallClock, fields: &mut Fields) {
    fields
        .text("Batch", &it.name)
        .cell("State", state(it))
        .maybe("Problem", it.problem.as_ref())
        .maybe("Paused", it.pause.as_ref().map(|pause| words::pause(pause, clock)))
        .maybe("Part of", it.part_of.as_ref())
        .maybe("Stored", it.created_at.map(|at| clock.full(at)))
        .maybe("Ended", it.ended_at.map(|at| clock.full(at)))
        .text("Members", it.total)
        .text("Waiting", it.waiting)
        .text("Running", it.running)
        .text("Succeeded", it.succeeded)
        .text("Dead", it.dead)
        .text("Cancelled", it.cancelled);
}
