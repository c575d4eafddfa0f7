//! Situations in which schedulers are known to fail their users, played through the library.

mod clocks;
mod contention;
mod deploys;
mod faults;
mod load;
mod meddler;
mod virtual_time;

use std::time::Duration;

use campanile::conformance::behaviour::Rig;
use campanile::inspect::{Finding, FindingKind};
use campanile_tests::{Backend, Database, eventually};

const SECOND: Duration = Duration::from_secs(1);

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

async fn rig(backend: Backend) -> Rig {
    rig_on(&backend.database().await).await
}

async fn rig_on(database: &Database) -> Rig {
    Rig::new([database.store().await, database.store().await])
}

async fn finding(rig: &Rig, kind: FindingKind) -> Finding {
    eventually(&format!("a finding of {kind}"), async || {
        rig.client().findings().await.unwrap().into_iter().find(|finding| finding.kind == kind)
    })
    .await
}

#[track_caller]
fn assert_no_attempt_ran_twice(rig: &Rig) {
    let mut distinct = std::collections::BTreeSet::new();
    for seen in rig.seen() {
        assert!(distinct.insert((seen.trigger.clone(), seen.at, seen.attempt)), "twice: {seen:?}");
    }
}
