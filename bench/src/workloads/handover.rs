//! A node stops with no grace period. Both times count from the call that stops it: until its peer
//! reruns the job that it was running, and until the peer fires the trigger that both declare.

use std::time::Duration;

use campanile::{Builder, Timestamp, Trigger};

use crate::rig::jobs::{Hang, State, Tick};
use crate::rig::nodes::Node;
use crate::rig::{Bench, Outcome, SECOND, until};

const INTERVAL: Duration = Duration::from_millis(100);

pub async fn run(bench: &Bench) -> Outcome {
    let mut report = bench.report("handover", ());
    let set_up = |node: Builder<State>| {
        node.grace(Duration::ZERO).declare(Trigger::every("tick", INTERVAL, Tick))
    };
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let leaver = Node::start(&place, set_up).await?;
        leaver.scheduler.client().enqueue(Hang).await?;
        until("the job to start", || leaver.seen.first_hang.get().is_some()).await?;
        let peer = Node::start(&place, set_up).await?;
        tokio::time::sleep(SECOND).await;

        let stopped = Timestamp::now();
        leaver.scheduler.stop().await?;
        let times = || [peer.seen.first_hang.get().copied(), peer.seen.first_tick_after(stopped)];
        until("the peer to go on", || times().iter().all(Option::is_some)).await?;
        let [rerun, fire] =
            times().map(|at| at.map_or(f64::NAN, |at| at.duration_since(stopped).as_secs_f64()));
        report.add(&[("rerun_after_ms", rerun * 1000.0), ("fire_after_ms", fire * 1000.0)]);
        peer.scheduler.stop().await?;
    }
    report.finish();
    Ok(())
}
