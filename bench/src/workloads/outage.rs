//! How long after a database's return a node fires again. Every outage has a throwaway server of
//! its own, and those of one run happen side by side.

use std::time::Duration;

use campanile::{Timestamp, Trigger};
use futures_util::future::try_join_all;
use serde::Serialize;
use serde_json::json;
use tokio::time::sleep;

use crate::rig::jobs::Tick;
use crate::rig::nodes::Node;
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome, SECOND, until};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Case {
    /// How long the outages last; the lease is 15
    #[arg(long, value_delimiter = ',', default_value = "3,20")]
    seconds: Vec<u64>,

    #[arg(long, value_delimiter = ',', default_value = "crash,stall,silence")]
    faults: Vec<Fault>,
}

#[derive(clap::ValueEnum, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fault {
    /// The server dies, and has returned when it accepts connections
    Crash,
    /// The network holds all traffic back, then delivers it
    Stall,
    /// The same, but the connections made until then stay silent for good
    Silence,
}

pub async fn run(bench: &Bench, Case { seconds, faults }: Case) -> Outcome {
    let outages: Vec<_> = faults
        .iter()
        .flat_map(|&fault| seconds.iter().map(move |&length| (fault, length)))
        .collect();
    let report = |(fault, length): &(Fault, u64)| {
        bench.report("outage", json!({ "fault": fault, "seconds": length }))
    };
    let mut reports: Vec<_> = outages.iter().map(report).collect();
    for _ in 0..bench.runs {
        let waits =
            try_join_all(outages.iter().map(|&(fault, length)| survive(bench, fault, length)));
        for (report, wait) in reports.iter_mut().zip(waits.await?) {
            report.add(&[("resumed_after_ms", wait * 1000.0)]);
        }
    }
    reports.into_iter().for_each(|report| report.finish());
    Ok(())
}

async fn survive(bench: &Bench, fault: Fault, seconds: u64) -> Outcome<f64> {
    let server = bench.stores.start_server().await?;
    let (relay, place) = Place::Served(server.database().await.url().parse()?).relayed()?;
    let node =
        Node::start(&place, |node| node.declare(Trigger::every("tick", INTERVAL, Tick))).await?;
    sleep(2 * SECOND).await;

    match fault {
        Fault::Crash => server.crash().await,
        Fault::Stall | Fault::Silence => relay.stall(),
    }
    sleep(Duration::from_secs(seconds)).await;
    match fault {
        Fault::Crash => server.start().await,
        Fault::Stall => {}
        Fault::Silence => relay.swallow(),
    }
    let returned = Timestamp::now();
    relay.heal();

    until("firing to resume", || node.seen.first_tick_after(returned).is_some()).await?;
    let resumed = node.seen.first_tick_after(returned).ok_or("no fire")?;
    node.scheduler.abort();
    Ok(resumed.duration_since(returned).as_secs_f64())
}
