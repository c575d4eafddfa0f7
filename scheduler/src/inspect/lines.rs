//! What waits in the lines of keys.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::model::{Chore, Entry, Flags, Moment, Queue, Record, RecordId, Route, Space};
use crate::repository::Txn;
use crate::rules::{gates, line};
use crate::store::Scan;

/// How many lines are looked into, and about how many jobs are read from them all.
const MOST_LINES: usize = 200;
const MOST_READ: usize = 2000;
/// How far into one line the verdict looks. Scheduled fires stand first.
const MOST_FIRES: usize = 10;

/// One job in a line.
pub(super) struct Waiter {
    pub gate: RecordId,
    /// Where it goes when it is called.
    pub route: Route,
    pub due: Moment,
    /// Whether more may wait that were not read.
    pub capped: bool,
}

/// Some of the gates at which jobs wait, also those that no node has heard of yet.
async fn gates(txn: &mut Txn<'_>, most: usize) -> Result<BTreeSet<RecordId>> {
    let known = txn.scan(&Scan { with: Flags::PARKED, ..Scan::of(Space::GATE) }, most).await?;
    let mut gates: BTreeSet<_> = known.into_iter().map(|gate| gate.id).collect();
    for chore in txn.tx.fronts(&[Route::lines().queue()], most).await? {
        if let Some(Chore::ServeLines { gates: named }) = chore.body.get() {
            gates.extend(named.iter().take(most).map(gates::id));
        }
    }
    Ok(gates)
}

pub(super) async fn waiters(txn: &mut Txn<'_>) -> Result<Vec<Waiter>> {
    let gates = gates(txn, MOST_LINES + 1).await?;
    let lines: Vec<_> = gates.iter().take(MOST_LINES).map(line::queue).collect();
    let Some(each) = MOST_READ.checked_div(lines.len()) else { return Ok(Vec::new()) };
    let found = txn.tx.fronts(&lines, each).await?;
    let mut waiters = Vec::new();
    for (gate, line) in gates.iter().zip(&lines) {
        let in_line =
            found.iter().filter(|it| it.place.as_ref().is_some_and(|it| it.queue == *line));
        let capped = gates.len() > MOST_LINES || in_line.clone().count() == each;
        waiters.extend(in_line.filter_map(|record| {
            let (queue, due) = *record.body.get::<Entry>()?.routing.parked_from.clone()?;
            Some(Waiter { gate: gate.clone(), route: Route::of(&Queue(queue))?, due, capped })
        }));
    }
    Ok(waiters)
}

/// The fires of stored jobs that stand at the fronts of lines.
pub(super) async fn fires(txn: &mut Txn<'_>) -> Result<Vec<Record>> {
    let lines: Vec<_> =
        gates(txn, MOST_LINES).await?.iter().take(MOST_LINES).map(line::queue).collect();
    let Some(each) = MOST_READ.checked_div(lines.len()) else { return Ok(Vec::new()) };
    let mut found = txn.tx.fronts(&lines, each.min(MOST_FIRES)).await?;
    found.retain(|record| record.id.space != Space::ENQUEUED);
    Ok(found)
}

/// Whether any job is known to stand in a line.
pub(super) async fn any(txn: &mut Txn<'_>) -> Result<bool> {
    let lines: Vec<_> =
        gates(txn, MOST_LINES).await?.iter().take(MOST_LINES).map(line::queue).collect();
    Ok(!lines.is_empty() && !txn.tx.fronts(&lines, 1).await?.is_empty())
}
