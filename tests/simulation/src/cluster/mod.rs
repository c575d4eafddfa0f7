//! A cluster of real nodes on a simulated database, in virtual time.
//!
//! A seed gives a `workload` and a `script`. The `director` plays the script on a `process` for
//! each `node` and one for the `operator`; each reaches the `server` through a `link`. A `monitor`
//! notes the verdict meanwhile.

mod director;
mod graphs;
mod hangs;
mod inbox;
mod link;
mod monitor;
mod node;
mod operator;
mod options;
mod pipeline;
mod process;
mod script;
mod server;
mod theme;
mod workload;
mod world;

use std::sync::Arc;

use campanile::Client;
use parking_lot::Mutex;

pub use self::options::{Options, Sabotage};
use crate::graphs::read_stored;
use crate::history::{History, Record};
use crate::{Promise, Violation, check, read_records};

/// What came of a seed.
#[derive(Clone, Debug, PartialEq)]
pub struct Played {
    /// What happened.
    pub history: History,
    /// The promises that were broken.
    pub violations: Vec<Violation>,
    /// How many calls the store was sent.
    pub calls: u64,
    /// The workload, and then each fault, action, commit and run in order, if that was asked for.
    pub trace: Vec<String>,
}

/// Plays a seed. The same seed gives the same result, for as long as the code is the same.
pub fn simulate(seed: u64, options: Options) -> Played {
    let mut rng = fastrand::Rng::with_seed(seed);
    let workload = Arc::new(workload::Workload::new(&mut rng, options.sabotage));
    let script = script::write(&mut rng, &workload);
    let world = Arc::new(Mutex::new(world::World::new(rng, &workload, options)));
    director::Director::new(world.clone(), workload.clone(), script).play();

    let world = &mut *world.lock();
    let mut history = std::mem::take(&mut world.history);
    history.executions.sort_by_key(|run| (run.during.start, run.token));
    let client = Client::new(world.server.store.clone()).seeded(seed);
    history.records = server::at_once(read_records(&client)).expect("the store is up");
    history.graphs.stored = server::at_once(read_stored(&client)).expect("the store is up");

    let mishap = |message| Violation { promise: Promise::NeverStuck, message };
    let mut violations: Vec<_> = world.mishaps.drain(..).map(mishap).collect();
    if violations.is_empty() {
        violations = check(&history, &world.forgotten);
    }
    let mut trace = Vec::new();
    if let Some(mut lines) = world.trace.take() {
        lines.sort_by_key(|&(at, _)| at);
        // A runtime drops its tasks in an order that depends on the other runtimes of the process.
        let is_cut_off = |(_, line): &(_, String)| line.ends_with(" interrupted");
        lines.chunk_by_mut(|a, b| is_cut_off(a) && is_cut_off(b)).for_each(<[_]>::sort);
        trace.push(format!("{workload:?}"));
        trace.extend(lines.into_iter().map(|(_, line)| line));
        trace.extend(history.records.iter().map(|record @ Record { handled, ended, .. }| {
            format!("RECORD {record} from {handled} to {ended:?}")
        }));
    }
    Played { history, violations, calls: world.calls, trace }
}
