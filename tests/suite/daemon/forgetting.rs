//! Daemons whose store loses what they have written.

use campanile::Client;
use campanile_tests::{Replicated, Replication, eventually};
use rustix::process::Signal;

use super::sandbox::{AWAIT_GO, Ended, Sandbox, is_alive};

fn ticking(job: &str) -> String {
    format!("jobs.{job} = {{ command = 'echo >>{job}', every = '100ms' }}\n")
}

#[tokio::test]
async fn a_node_whose_sqlite_file_is_taken_away_stops_with_the_reason() {
    let long = format!("jobs.long = {{ command = 'echo $$ >pid; {AWAIT_GO}', at_start = true }}\n");
    for (jobs, mishap, said) in [
        (ticking("tick"), "rm store/s.db", "the file s.db was deleted or moved"),
        (ticking("tick"), "cp store/s.db new; mv new store/s.db", "the file s.db was replaced"),
        (ticking("tick"), "rm store/s.db-wal", "the file s.db-wal was deleted"),
        (String::new(), "mv store elsewhere", "was deleted or moved"),
        (String::new(), "rm store/s.db-shm", "the file s.db-shm was deleted"),
        (String::new(), "rm store/s.db-node-*", "the file s.db-node-default-"),
    ] {
        let sandbox = Sandbox::with_jobs(&(jobs + &long));
        std::fs::create_dir(sandbox.path("store")).unwrap();
        let run = ["run", "jobs.toml", "--store=sqlite://store/s.db"];
        let mut node = sandbox.start(&mut sandbox.command(&run)).await;
        let command = sandbox.await_pid("pid").await;

        assert_eq!(Ended::of(sandbox.program("sh").args(["-ec", mishap])).status, Some(0));
        assert_eq!(node.exit_status().await, Some(1), "{mishap}");
        let log = node.log();
        assert!(log.lines().last().unwrap().contains(said), "{mishap}");
        eventually("its command to die", async || !is_alive(command)).await;
    }
}

#[tokio::test]
async fn a_node_that_stops_for_its_file_leaves_the_next_store_at_that_path_whole() {
    let sandbox = Sandbox::with_jobs(&ticking("old"));
    let mut old = sandbox.node().await;
    sandbox.await_lines("old", 1).await;
    old.signal(Signal::STOP);
    assert_eq!(Ended::of(sandbox.program("sh").args(["-ec", "rm campanile.db*"])).status, Some(0));
    let refused = sandbox.run(&["pause", "--all"]);
    assert!(refused.status != Some(0) && !sandbox.path("campanile.db").exists(), "{refused:?}");

    sandbox.write("jobs.toml", ticking("new"));
    let mut new = sandbox.node().await;
    old.signal(Signal::CONT);
    assert_eq!(old.exit_status().await, Some(1));
    sandbox.await_lines("new", sandbox.lines("new").len() + 3).await;
    new.stop().await;
}

#[tokio::test]
async fn a_reload_that_the_promoted_replica_missed_is_stored_again() {
    let pair = Replicated::new(Replication::Asynchronous).await;
    let (sandbox, url) = (Sandbox::with_jobs(&ticking("removed")), pair.database().url());
    let run = ["run", "jobs.toml", "--store", &url, "--check-in=1s"];
    let mut node = sandbox.start(&mut sandbox.command(&run)).await;
    sandbox.await_lines("removed", 1).await;

    pair.catch_up().await;
    pair.link().stall();
    sandbox.write("jobs.toml", ticking("added"));
    node.signal(Signal::HUP);
    sandbox.await_lines("added", 1).await;
    pair.lose_primary().await;
    let replica = Client::new(pair.database_on(pair.replica()).store().await);
    let missed = replica.trigger("added", 0).await;
    assert!(matches!(missed, Err(campanile::Error::NotFound { .. })), "{missed:?}");
    pair.promote().await;

    eventually("the added trigger to be stored", async || replica.trigger("added", 0).await).await;
    let removed = sandbox.lines("removed").len();
    sandbox.await_lines("added", sandbox.lines("added").len() + 10).await;
    assert_eq!(sandbox.lines("removed").len(), removed);
    assert_eq!(replica.trigger("removed", 0).await.unwrap().declared_by, [""; 0]);
    node.await_log("which are stored again").await;
    node.stop().await;
}
