//! A monitor that asks whether all is well. It reads the store in no time, past every fault.

use campanile::inspect::{FindingKind, Paging, RunFilter};
use campanile::store::{Access, JobStore, Presence, StoreResult, Transaction, async_trait};
use campanile::{Client, Outcome};
use campanile_store_ram::RamStore;
use uuid::Uuid;

use super::Sabotage;
use super::process::{Millis, instant};
use super::server::at_once;
use super::world::World;
use crate::history::Reading;

/// How often it asks.
pub(super) const EVERY: Millis = 2700;
/// By how many microseconds a sabotage shows it the wrong time.
const WRONG_BY: i64 = 40_000_000;

/// The store without its own knowledge of who lives, since nodes attend it through their links.
struct Records(RamStore);

#[async_trait]
impl JobStore for Records {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        self.0.begin(namespace, access).await
    }

    async fn attend(&self, _: &str, _: Uuid) -> StoreResult<Box<dyn Presence>> {
        unreachable!("the monitor is no node")
    }
}

pub(super) fn read(world: &mut World, now: Millis) {
    let error = match world.sabotage {
        Some(Sabotage::ShowAnEarlierTime) => -WRONG_BY,
        Some(Sabotage::ShowALaterTime) => WRONG_BY,
        _ => 0,
    };
    world.ahead += error;
    world.advance(now);
    let client = Client::new(Records(world.server.store.clone())).seeded(0);
    let status = at_once(client.status()).expect("the store is up");
    let (running, all) =
        (RunFilter::default().outcome(Outcome::Running), Paging::first(Paging::MOST));
    let running = at_once(client.runs(&running, &all)).expect("the store is up").items;
    world.ahead -= error;
    world.advance(now);

    let said: Vec<_> = status.concerns.iter().map(|it| (it.kind, &it.subjects)).collect();
    world.trace(now, None, format_args!("VERDICT {said:?}"));
    // The wall clock differs from one play to the next.
    let mut findings = [status.concerns, status.notes].concat();
    findings.retain(|finding| finding.kind != FindingKind::ClockSkew);
    let running = running.into_iter().map(|run| run.job).collect();
    world.history.readings.push(Reading { at: instant(now), ok: status.ok, findings, running });
}
