//! A node that may open only a few files.

use std::fs::File;

use super::sandbox::{BINARY, Node, Sandbox};

async fn node_under(ulimit: &str, sandbox: &Sandbox) -> Node {
    let line = format!("ulimit {ulimit}; exec $0 run jobs.toml --slots 500 --store memory:");
    sandbox.start(sandbox.program("sh").args(["-c", &line, BINARY])).await
}

/// Jobs that all fire at once, and only once.
fn burst(count: usize, command: &str) -> Sandbox {
    let job = |n| format!("jobs.j{n} = {{ command = '{command}', every = '10ms', repeat = 0 }}\n");
    Sandbox::with_jobs(&(0..count).map(job).collect::<String>())
}

#[tokio::test]
async fn more_runs_than_descriptors_wait_their_turn() {
    let sandbox = burst(200, "sleep 0.5; echo >>done");
    let node = node_under("-n 128", &sandbox).await;
    node.await_log("slots, not 500, as it may open only 128 files").await;
    sandbox.await_lines("done", 200).await;
    assert!(!node.log().contains("failed"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_daemon_raises_its_own_limit_and_not_its_commands() {
    let sandbox = burst(1, "ulimit -Sn >limit");
    let node = node_under("-Sn 100", &sandbox).await;
    assert_eq!(sandbox.await_lines("limit", 1).await, ["100"]);
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", node.pid().as_raw_nonzero()));
    let limits = limits.unwrap();
    let own = limits.split_once("Max open files").unwrap().1.split_whitespace().next().unwrap();
    assert!(own.parse::<u64>().unwrap() > 100, "{limits}");
}

#[tokio::test]
async fn processes_left_in_the_background_neither_stop_later_runs_nor_lose_their_pipe() {
    let sandbox = burst(80, "(flock -s lock true; echo late; echo >>survived) & echo >>done");
    let lock = File::create(sandbox.path("lock")).unwrap();
    lock.lock().unwrap();
    let node = node_under("-n 64", &sandbox).await;
    sandbox.await_lines("done", 80).await;
    node.await_log("no longer logged").await;
    lock.unlock().unwrap();
    sandbox.await_lines("survived", 80).await;
    node.await_log("| late").await;
    assert!(!node.log().contains("failed"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_run_that_finds_no_descriptor_is_put_off_and_does_not_fail() {
    use campanile_tests::eventually;
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let server = super::http::Echo::start().await;
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        command = {{ every = '100ms', command = 'echo >>out' }}
        secret = {{ every = '100ms', command = 'true', env.KEY.file = 'jobs.toml' }}
        request = {{ every = '100ms', http.url = '{}' }}",
        server.url
    ));
    let node = sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--store=memory:"])).await;
    let none = Rlimit { current: Some(3), ..getrlimit(Resource::Nofile) };
    let plenty = prlimit(Some(node.pid()), Resource::Nofile, none).unwrap();
    for job in ["command", "secret", "request"] {
        sandbox.await_run(job, "snoozed").await;
    }
    let (lines, requests) = (sandbox.lines("out").len(), server.requests().len());
    prlimit(Some(node.pid()), Resource::Nofile, plenty).unwrap();
    sandbox.await_lines("out", lines + 1).await;
    eventually("a request", async || server.requests().len() > requests).await;
    assert!(!node.log().contains("outcome=failed"));
}
