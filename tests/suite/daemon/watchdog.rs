use campanile_tests::{Backend, eventually};
use rustix::process::{Pid, Signal, kill_process};

use super::sandbox::{AWAIT_GO, Sandbox, is_alive};

#[tokio::test]
async fn a_killed_daemons_commands_die_with_their_groups_and_finished_ones_are_left_alone() {
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        running = {{ command = '({AWAIT_GO}) & echo $! >doomed; wait', at_start = true }}
        finished = {{ command = '({AWAIT_GO}; echo >survived) &', at_start = true }}"
    ));
    let node = sandbox.node().await;
    let doomed = sandbox.await_pid("doomed").await;
    sandbox.await_run("finished", "succeeded").await;
    node.signal(Signal::KILL);
    eventually("the command to die", async || !is_alive(doomed)).await;
    sandbox.write("go", "");
    sandbox.await_lines("survived", 1).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_frozen_daemons_command_is_dead_before_a_peer_takes_it_over() {
    let database = Backend::Postgres.database().await;
    let sandbox = Sandbox::with_jobs(&format!(
        r#"[jobs.a]
        command = """
            test -e pid || exec flock lock sh -c 'echo $$ >pid; {AWAIT_GO}'
            flock -n lock echo dead >seen || echo alive >seen"""
        every = "10ms"
        repeat = 0
        rerun = true
        takeover_after = "6s""#
    ));
    let run = ["run", "jobs.toml", "--check-in=3s", "--store", &database.url()];
    let frozen = sandbox.start(&mut sandbox.command(&run)).await;
    sandbox.await_pid("pid").await;
    let _peer = sandbox.start(&mut sandbox.command(&run)).await;
    frozen.signal(Signal::STOP);
    assert_eq!(sandbox.await_lines("seen", 1).await, ["dead"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_watchdog_that_dies_is_replaced() {
    let sandbox = Sandbox::with_jobs(&format!(
        "jobs.a = {{ command = 'test -e armed || exit 0; echo $$ >pid; {AWAIT_GO}', every = '50ms' }}"
    ));
    let node = sandbox.node().await;
    let first = eventually("a watchdog", async || watchdog_of(&node)).await;
    kill_process(first, Signal::KILL).unwrap();
    eventually("another watchdog", async || watchdog_of(&node).is_some_and(|it| it != first)).await;

    sandbox.write("armed", "");
    let command = sandbox.await_pid("pid").await;
    node.signal(Signal::KILL);
    eventually("the command to die", async || !is_alive(command)).await;
}

#[cfg(target_os = "linux")]
fn watchdog_of(node: &super::sandbox::Node) -> Option<Pid> {
    let is_watchdog = |pid: &i32| {
        let read =
            |file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("cmdline") == "campanile\0watchdog\0"
            && read("status").contains(&format!("PPid:\t{}\n", node.pid().as_raw_nonzero()))
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.find(is_watchdog).and_then(Pid::from_raw)
}
