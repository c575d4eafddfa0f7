//! The operator's commands on a large store, each from the program's start to its exit.

use serde_json::json;

use crate::rig::large::Large;
use crate::rig::{Bench, Outcome, millis};

#[derive(clap::Args)]
pub struct Case {
    #[command(flatten)]
    large: Large,
}

const COMMANDS: [&str; 20] = [
    "status",
    "doctor",
    "explain KEY",
    "explain KEY --at now",
    "agenda",
    "triggers list",
    "triggers list --group team-42",
    "triggers show KEY",
    "jobs list",
    "jobs show KEY",
    "runs list",
    "runs list --failed",
    "runs list --job KEY",
    "dead list",
    "nodes list",
    "calendars list",
    "limits list",
    "queues list",
    "pauses list",
    "actions list",
];

pub async fn run(bench: &Bench, Case { large }: Case) -> Outcome {
    let program = bench.program()?;
    let (place, node) = large.open(bench).await?;
    for command in COMMANDS {
        let line = command.replace("KEY", &large.some_key());
        let arguments: Vec<_> = line.split(' ').collect();
        let mut report = bench.report("console", json!({ "command": command, "size": large }));
        for _ in 0..bench.runs {
            report.add(&[("ms", millis(program.time(&place, &arguments).await?))]);
        }
        report.finish();
    }
    Ok(node.scheduler.stop().await?)
}
