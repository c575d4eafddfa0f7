use campanile_tests::eventually;
use rustix::process::test_kill_process;

use super::sandbox::{AWAIT_GO, Sandbox, is_alive};

#[tokio::test]
async fn the_example_fires_visibly() {
    let sandbox = Sandbox::with_jobs(include_str!("../../../examples/jobs.toml"));
    let mut node = sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--node=n1"])).await;
    node.await_log("hello | hello from n1, scheduled for 2").await;
    node.stop().await;
}

#[tokio::test]
async fn a_command_learns_of_its_run_and_never_of_the_store_or_a_token() {
    let sandbox = Sandbox::with_jobs(
        r#"
        env = { SHARED = "file", OWN = "file" }
        [jobs.show]
        command = "env >../partial; mv ../partial ../env"
        dir = "sub"
        env = { OWN = "job", KEY = { file = "key" } }
        every = "10ms"
        repeat = 0
        "#,
    );
    sandbox.write("key", "from a file\n");
    std::fs::create_dir(sandbox.path("sub")).unwrap();
    let mut run = sandbox.command(&["run", "jobs.toml", "--node=n1"]);
    run.envs([("CAMPANILE_STORE", "sqlite://hidden.db"), ("DATABASE_URL", "sqlite://hidden.db")]);
    let node = sandbox.start(run.env("CAMPANILE_TOKEN", "hidden").env("KEPT", "yes")).await;

    let env = sandbox.await_lines("env", 1).await;
    assert!(!env.concat().contains("hidden"), "{env:?}");
    let value =
        |name: &str| env.iter().find_map(|line| line.strip_prefix(&format!("{name}="))).unwrap();
    let names =
        ["KEPT", "SHARED", "OWN", "KEY", "CAMPANILE_JOB", "CAMPANILE_NODE", "CAMPANILE_ATTEMPT"];
    assert_eq!(names.map(value), ["yes", "file", "job", "from a file", "show", "n1", "1"]);
    assert!(value("CAMPANILE_FENCING_TOKEN").parse::<u64>().is_ok());
    assert!(
        !value("CAMPANILE_RUN_ID").is_empty() && !value("CAMPANILE_IDEMPOTENCY_KEY").is_empty()
    );
    node.await_log(&format!("show: started scheduled_at={}", value("CAMPANILE_SCHEDULED_AT")))
        .await;
}

#[tokio::test]
async fn an_array_runs_without_a_shell_and_output_cannot_steer_the_terminal() {
    let sandbox = Sandbox::with_jobs(
        r#"jobs.say = { command = ["printf", "%s", "$HOME; \u001b[2J"], at_start = true }"#,
    );
    sandbox.node().await.await_log(r"say | $HOME; \u{1b}[2J").await;
}

#[tokio::test]
async fn a_program_is_found_on_the_jobs_own_path_and_needs_no_first_line() {
    let sandbox = Sandbox::with_jobs(
        "env.PATH = 'none:closed:bin'
        jobs.marked = { command = ['marked', 'one'], at_start = true }
        jobs.bare = { command = ['bare', 'two'], at_start = true }",
    );
    // Another process writes them: a file that this one held open could not be run.
    let write = "mkdir bin closed; echo 'echo ran $1' | tee bin/bare >closed/bare
        printf '#!/bin/sh\necho ran $1' >bin/marked; chmod +x bin/*";
    assert!(sandbox.program("sh").args(["-c", write]).status().unwrap().success());
    let node = sandbox.node().await;
    node.await_log("marked | ran one").await;
    node.await_log("bare | ran two").await;
}

#[tokio::test]
async fn a_command_dies_of_a_closed_pipe_though_the_daemon_ignores_that() {
    let sandbox = Sandbox::with_jobs("jobs.pipe = { command = 'kill -PIPE $$', at_start = true }");
    let _node = sandbox.node().await;
    assert!(sandbox.await_run("pipe", "failed").await.contains("SIGPIPE"));
}

#[tokio::test]
async fn the_log_says_how_a_command_failed() {
    let sandbox = Sandbox::with_jobs(
        "[jobs]
        status = { command = 'exit 3', at_start = true }
        signal = { command = 'kill -USR1 $$', at_start = true }
        missing = { command = ['./nothing'], at_start = true }
        write = { command = 'echo \\#!/nothing >script && chmod +x script', at_start = true }
        interpreter = { command = ['./script'], after = ['write'] }",
    );
    let _node = sandbox.node().await;
    for (job, why) in [
        ("status", "exit status 3"),
        ("signal", "SIGUSR1"),
        ("missing", "cannot start `./nothing`"),
        ("missing", "the program does not exist"),
        ("interpreter", "the interpreter that it names is missing"),
    ] {
        let run = sandbox.await_run(job, "failed").await;
        assert!(run.contains(why), "{run}");
    }
}

#[tokio::test]
async fn a_run_ends_with_its_shell_and_what_it_left_behind_goes_on_and_is_reaped() {
    let sandbox = Sandbox::with_jobs(&format!(
        "jobs.a = {{ command = '({AWAIT_GO}; echo still here) & echo $! >pid', at_start = true }}"
    ));
    let node = sandbox.node().await;
    let background = sandbox.await_pid("pid").await;
    sandbox.await_run("a", "succeeded").await;
    assert!(is_alive(background));
    sandbox.write("go", "");
    node.await_log("a | still here").await;
    eventually("no zombie", async || test_kill_process(background).is_err()).await;
}

#[tokio::test]
async fn a_timed_out_run_lasts_until_its_whole_group_is_dead() {
    let sandbox = Sandbox::with_jobs(&format!(
        r#"[jobs.a]
        command = "trap '' TERM; ({AWAIT_GO}) & echo $! >pid; trap 'echo >termed; exit' TERM; wait"
        timeout = "5s"
        at_start = true"#
    ));
    let _node = sandbox.node().await;
    let stubborn = sandbox.await_pid("pid").await;
    sandbox.await_lines("termed", 1).await;
    sandbox.await_run("a", "timed-out").await;
    assert!(!is_alive(stubborn));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_flood_of_output_costs_no_memory() {
    let sandbox = Sandbox::with_jobs(
        "jobs.a = { command = 'yes | head -c 110000000; head -c 110000000 /dev/zero', at_start = true }",
    );
    let node = sandbox.node().await;
    sandbox.await_run("a", "succeeded").await;
    node.await_log("output too fast to log").await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid().as_raw_nonzero()));
    let status = status.unwrap();
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    assert!(peak.parse::<u64>().unwrap() < 100_000, "{peak} kB");
}

#[tokio::test]
async fn the_json_log_is_one_object_to_a_line() {
    let sandbox =
        Sandbox::with_jobs(r#"jobs.a = { command = "echo '\"hi\"' >&2", at_start = true }"#);
    let mut node =
        sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--log-format=json"])).await;
    node.await_log("output").await;
    node.stop().await;
    let lines: Vec<serde_json::Value> =
        node.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let output = lines.iter().find(|line| line["source"] == "output").unwrap();
    assert_eq!([&output["job"], &output["message"]], ["a", "\"hi\""]);
}

#[tokio::test]
async fn a_node_runs_only_the_jobs_of_its_own_file_and_tags() {
    let job = |key: &str, more: &str| {
        format!(
            "jobs.{key} = {{ command = 'echo $CAMPANILE_NODE >>{key}', every = '50ms'{more} }}\n"
        )
    };
    let tagged = job("tagged", ", requires_tag = 'gpu'");
    let sandbox = Sandbox::with_jobs(&(job("own", "") + &tagged));
    sandbox.write("other.toml", tagged);
    let _one = sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--node=one"])).await;
    let mut two = sandbox.command(&["run", "other.toml", "--node=two", "--tag=gpu"]);
    let _two = sandbox.start(&mut two).await;
    assert!(sandbox.await_lines("tagged", 10).await.iter().all(|node| node == "two"));
    assert!(sandbox.await_lines("own", 10).await.iter().all(|node| node == "one"));
}

#[tokio::test]
async fn a_moved_command_learns_its_nominal_instant() {
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap();
    let nominal = now + std::time::Duration::from_hours(24);
    let sandbox = Sandbox::with_jobs(&format!(
        r#"
        calendars.closed.holiday = [{}]
        [jobs.show]
        command = "echo $CAMPANILE_SCHEDULED_AT $CAMPANILE_NOMINAL_AT >instants"
        at = {nominal}
        calendar = "closed"
        if_excluded = "previous"
        misfire_threshold = "1h"
        "#,
        nominal.strftime("%F")
    ));
    let _node = sandbox.node().await;
    assert_eq!(sandbox.await_lines("instants", 1).await, [format!("{now} {nominal}")]);
}
