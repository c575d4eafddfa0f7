use std::os::unix::net::UnixDatagram;

use campanile_tests::{PATIENCE, eventually};
use jiff::Timestamp;
use rustix::process::Signal;

use super::sandbox::{AWAIT_GO, Sandbox, is_alive};

fn long_job() -> String {
    format!("jobs.long = {{ command = 'echo $$ >pid; {AWAIT_GO}; echo >done', at_start = true }}\n")
}

#[tokio::test]
async fn a_stop_waits_for_running_commands() {
    let sandbox = Sandbox::with_jobs(&long_job());
    let mut node = sandbox.node().await;
    sandbox.await_pid("pid").await;
    node.signal(Signal::INT);
    node.await_log("stopping").await;
    sandbox.write("go", "");
    assert_eq!(node.exit_status().await, Some(0));
    assert!(sandbox.path("done").exists());
    sandbox.await_run("long", "succeeded").await;
}

#[tokio::test]
async fn a_request_to_stop_that_is_delivered_twice_kills_nothing() {
    let sandbox = Sandbox::with_jobs(&long_job());
    let mut node = sandbox.node().await;
    sandbox.await_pid("pid").await;
    // They wait while it is stopped, and arrive together. The kernel would merge two of one sort.
    for signal in [Signal::STOP, Signal::TERM, Signal::INT, Signal::CONT] {
        node.signal(signal);
    }
    node.await_log("stopping").await;
    sandbox.write("go", "");
    assert_eq!(node.exit_status().await, Some(0));
    assert!(sandbox.path("done").exists() && !node.log().contains("killing"));
}

#[tokio::test]
async fn a_second_signal_kills_them() {
    let sandbox = Sandbox::with_jobs(&long_job());
    let mut node = sandbox.node().await;
    let command = sandbox.await_pid("pid").await;
    node.signal(Signal::TERM);
    node.await_log("stopping").await;
    eventually("a signal that is no echo of the first", async || {
        node.signal(Signal::TERM);
        node.log().contains("killing running jobs")
    })
    .await;
    // Told twice, it does not wait for a slow store.
    let status = node.exit_status().await;
    assert!(status == Some(0) || status == Some(1) && node.log().contains("the store"));
    eventually("the command to die", async || !is_alive(command)).await;
    let _next = sandbox.node().await;
    sandbox.await_run("long", "interrupted").await;
}

#[tokio::test]
async fn a_stop_cancels_commands_after_the_grace_period() {
    let sandbox = Sandbox::with_jobs(&long_job());
    let mut node =
        sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--grace=100ms"])).await;
    let command = sandbox.await_pid("pid").await;
    node.stop().await;
    assert!(!is_alive(command) && !sandbox.path("done").exists());
}

#[tokio::test]
async fn reloads_miss_no_fire_double_none_and_disturb_no_run() {
    let ticks = |version: usize| {
        format!(
            "[jobs.tick]\ncommand = 'echo $CAMPANILE_SCHEDULED_AT v{version} >>ticks'\n\
             every = '100ms'\nmisfire = 'fire-all'\n"
        )
    };
    let sandbox = Sandbox::with_jobs(&(long_job() + &ticks(0)));
    let mut node = sandbox.node().await;
    sandbox.await_pid("pid").await;
    for version in 1..=5 {
        let added = format!("jobs.new{version} = {{ command = 'echo hi', every = '1s' }}\n");
        sandbox.write("jobs.toml", added + &ticks(version));
        node.signal(Signal::HUP);
        let suffix = format!("v{version}");
        eventually("the new command", async || sandbox.lines("ticks").concat().ends_with(&suffix))
            .await;
    }
    node.await_log("new5 | hi").await;
    sandbox.write("go", "");
    sandbox.await_run("long", "succeeded").await;
    node.stop().await;

    let instant = |line: &String| line.split(' ').next().unwrap().parse::<Timestamp>().unwrap();
    let fires: Vec<_> =
        sandbox.lines("ticks").iter().map(|line| instant(line).as_millisecond()).collect();
    assert!(fires.windows(2).all(|pair| pair[1] - pair[0] == 100), "{fires:?}");
}

#[tokio::test]
async fn a_broken_file_changes_nothing_and_says_why() {
    let sandbox = Sandbox::with_jobs("jobs.a = { command = 'echo old >>out', every = '50ms' }");
    let node = sandbox.node().await;
    sandbox.write("jobs.toml", "\njobs.a = { command = 'echo hunter2 >>out', evry = '50ms' }");
    node.signal(Signal::HUP);
    node.await_log("jobs.toml:2: unknown key `evry`; did you mean `every`?").await;
    let lines = sandbox.await_lines("out", sandbox.lines("out").len() + 3).await;
    assert!(lines.iter().all(|line| line == "old") && !node.log().contains("hunter2"));
}

#[tokio::test]
async fn systemd_hears_of_readiness_life_reloads_and_the_stop() {
    let sandbox =
        Sandbox::with_jobs("jobs.a = { command = 'echo [$NOTIFY_SOCKET] >out', at_start = true }");
    let socket = UnixDatagram::bind(sandbox.path("notify")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let hear = |word: &str| {
        let mut message = [0; 256];
        while socket.recv(&mut message).map(|_| !message.starts_with(word.as_bytes())).unwrap() {}
    };
    let mut run = sandbox.program("sh");
    run.args(["-c", "WATCHDOG_PID=$$ exec $0 run jobs.toml", super::sandbox::BINARY]);
    run.env("NOTIFY_SOCKET", sandbox.path("notify")).env("WATCHDOG_USEC", "900000");
    let node = sandbox.start(&mut run).await;

    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(hear);
    node.signal(Signal::HUP);
    ["RELOADING=1", "READY=1"].into_iter().for_each(hear);
    assert_eq!(sandbox.await_lines("out", 1).await, ["[]"]);
    node.signal(Signal::TERM);
    hear("STOPPING=1");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn systemd_is_heard_on_an_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    let (sandbox, name) = (Sandbox::with_jobs(""), format!("campanile-{}", uuid::Uuid::new_v4()));
    let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut run = sandbox.command(&["run", "jobs.toml"]);
    let _node = sandbox.start(run.env("NOTIFY_SOCKET", format!("@{name}"))).await;
    let mut message = [0; 256];
    let length = socket.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
}

#[tokio::test]
async fn a_drained_node_exits_after_its_commands_even_if_it_is_also_told_to_stop() {
    let sandbox = Sandbox::with_jobs(&long_job());
    let mut node = sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--node=n1"])).await;
    sandbox.await_pid("pid").await;
    assert_eq!(sandbox.run(&["nodes", "drain", "n1"]).status, Some(0));
    node.await_log("stopping").await;
    node.signal(Signal::TERM);
    sandbox.write("go", "");
    assert_eq!(node.exit_status().await, Some(0));
    assert!(sandbox.path("done").exists() && !node.log().contains("killing"));
}
