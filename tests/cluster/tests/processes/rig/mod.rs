//! Clusters of node processes, and the checks that every test ends with.

mod cluster;
mod journal;
mod node;
mod verdict;

use std::thread;
use std::time::Duration;

use campanile::schedule::Schedule;
use campanile::{JobOptions, Overlap, Timestamp};
use campanile_cluster_tests::{Plan, Work};
use campanile_simulation::history::Execution;
use campanile_tests::Backend;

pub use cluster::Cluster;
pub use node::{Node, Setup};
pub use verdict::{assert_undisturbed, runs_of};

pub const SERVERS: [Backend; 2] = [Backend::Postgres, Backend::Mysql];
pub const DATABASES: [Backend; 3] = [Backend::Postgres, Backend::Mysql, Backend::Sqlite];

/// For tests in which leases run out. It leaves a late check-in half a second.
pub const SHORT: Duration = Duration::from_secs(1);
/// For tests in which none should.
pub const LONG: Duration = Duration::from_secs(30);

/// Runs a test for all of these cases at once, since it mostly waits. A thread is named for each.
pub fn each<C>(cases: impl IntoIterator<Item = C>, test: impl AsyncFn(C) + Sync)
where
    C: std::fmt::Debug + Send,
{
    thread::scope(|scope| {
        for case in cases {
            let (thread, test) = (thread::Builder::new().name(format!("{case:?}")), &test);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            thread.spawn_scoped(scope, move || runtime.unwrap().block_on(test(case))).unwrap();
        }
    });
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn every(count: u64) -> Schedule {
    Schedule::every(millis(count))
}

pub fn each_second() -> Schedule {
    Schedule::cron("* * * * * ?").unwrap()
}

pub fn at_once() -> Schedule {
    Schedule::at(Timestamp::from_second(Timestamp::now().as_second()).unwrap()).unwrap()
}

pub fn exclusive() -> JobOptions {
    JobOptions::default()
}

pub fn overlapping() -> JobOptions {
    JobOptions::default().overlap(Overlap::Allow)
}

/// This many exclusive jobs that take no time, `tick-0` and so on, each with a trigger of its own.
pub fn ticks(check_in: Duration, count: usize, schedule: Schedule) -> Plan {
    let mut plan = Plan::new(check_in);
    for key in (0..count).map(|number| format!("tick-{number}")) {
        plan.job(&key, Work::UpTo(0), exclusive()).trigger(&key, &key, schedule.clone());
    }
    plan
}

pub fn is_same(run: &Execution, other: &Execution) -> bool {
    (&run.job, run.token) == (&other.job, other.token)
}
