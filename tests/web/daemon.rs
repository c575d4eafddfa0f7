//! `campanile run --listen` and `campanile serve`.

use std::fs::File;
use std::process::Command;

use campanile_tests::eventually;
use rustix::process::Signal;
use serde_json::json;

use crate::sandbox::{AWAIT_GO, BINARY, Ended, Node, Sandbox};
use crate::site::{Http, READ_TOKEN, Reply, TOKEN, assert_has};

const RUN: [&str; 4] = ["run", "jobs.toml", "--listen", "127.0.0.1:0"];

fn with_tokens(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    let mut command = sandbox.command(arguments);
    command.env("CAMPANILE_TOKEN", TOKEN).env("CAMPANILE_READ_TOKEN", READ_TOKEN);
    command
}

async fn listening(log: impl Fn() -> String) -> Http {
    let url = async || Some(log().split_once("http://")?.1.split_once("/\n")?.0.to_owned());
    Http::to(format!("http://{}", eventually("an address", url).await))
}

pub async fn start(sandbox: &Sandbox, more: &[&str]) -> (Node, Http) {
    let node = sandbox.start(with_tokens(sandbox, &RUN).args(more)).await;
    let http = listening(|| node.log()).await;
    (node, http)
}

#[test]
fn listening_without_a_token_is_refused_before_anything_is_created() {
    let sandbox = Sandbox::with_jobs("");
    assert_has(&sandbox.run(&RUN).refusal(), "CAMPANILE_TOKEN");
    assert_has(
        &Ended::of(sandbox.command(&RUN).env("CAMPANILE_TOKEN", "")).refusal(),
        "CAMPANILE_TOKEN",
    );
    assert_has(&sandbox.run(&["serve", "--listen", "127.0.0.1:0"]).refusal(), "CAMPANILE_TOKEN");
    let same = Ended::of(with_tokens(&sandbox, &RUN).env("CAMPANILE_READ_TOKEN", TOKEN)).refusal();
    assert!(same.contains("CAMPANILE_READ_TOKEN") && !same.contains(TOKEN), "{same}");
    assert_has(&sandbox.run(&["run", "jobs.toml", "--listen", "8080"]).refusal(), "HOST:PORT");
    assert!(!sandbox.path("campanile.db").exists());
}

#[tokio::test]
async fn on_a_terminal_a_token_is_made_and_shown_once() {
    let sandbox = Sandbox::with_jobs("");
    let line = format!("exec {BINARY} {} --node terminal", RUN.join(" "));
    let mut script = sandbox.program("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("NO_COLOR", "1");
    script
        .stdin(std::process::Stdio::piped())
        .stdout(File::create(sandbox.path("screen")).unwrap());
    let mut script = Killed(script.spawn().unwrap());
    let screen = || sandbox.lines("screen").join("\n").replace('\r', "") + "\n";
    let http = listening(screen).await;
    let token = screen().split_once("sign in with: ").unwrap().1[..32].to_owned();
    assert_eq!(screen().matches(&token).count(), 1);
    Reply::to(http.request("POST /api/nodes/terminal/drain").bearer_auth(token)).await.expect(204);
    assert!(eventually("the end", async || script.0.try_wait().unwrap()).await.success());
}

struct Killed(std::process::Child);

impl Drop for Killed {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test]
async fn readiness_ends_when_a_stop_begins_while_the_api_goes_on() {
    let sandbox = Sandbox::with_jobs(&format!("[jobs.slow]\ncommand = 'env > env; {AWAIT_GO}'"));
    let (mut node, http) = start(&sandbox, &["--base-path", "/cron/"]).await;
    assert!(http.url.ends_with("/cron"));
    http.call("GET /readyz").await.expect(200);
    http.call("POST /api/jobs/slow/run").await.expect(202);
    sandbox.await_lines("env", 1).await;

    node.signal(Signal::TERM);
    eventually("unreadiness", async || http.call("GET /readyz").await.status == 503).await;
    http.call("GET /healthz").await.expect(200);
    assert_eq!(http.json("/api/runs").await[0]["outcome"], "running");
    sandbox.write("go", "");
    assert_eq!(node.exit_status().await, Some(0));
    assert!(!(sandbox.lines("env").concat() + &node.log()).contains("a-token-that"));
}

#[tokio::test]
async fn no_route_runs_a_command_that_the_file_does_not_hold() {
    let sandbox = Sandbox::with_jobs("[jobs.held]\ncommand = 'true'");
    let (_node, http) = start(&sandbox, &[]).await;
    let kind = http.json("/api/jobs/held").await["kind"].take();
    let args = json!({"command": "touch foreign"});
    http.send("POST /api/jobs/held/run", json!({"args": args})).await.problem(422);
    let stored = |key| json!({"key": key, "kind": kind, "args": args, "replace": true});
    let once = json!({"kind": kind, "args": args, "group": "held"});
    for (route, body) in [("jobs", stored("held")), ("jobs", stored("new")), ("enqueue", once)] {
        http.send(&format!("POST /api/{route}"), body).await.problem(422);
    }
    assert_eq!(http.json("/api/jobs").await.as_array().unwrap().len(), 1);
    assert!(!sandbox.path("foreign").exists());
}

#[tokio::test]
async fn serve_runs_no_jobs_and_answers_as_the_command_line_does() {
    let sandbox = Sandbox::with_jobs("[jobs.yearly]\ncommand = 'true'\ncron = '@yearly'");
    let mut serve = with_tokens(&sandbox, &["serve", "--listen", "127.0.0.1:0"]);
    let absent = Ended::of(&mut serve);
    assert!(absent.status == Some(1) && absent.stderr.contains("campanile.db"), "{absent:?}");

    let mut serve = with_tokens(&sandbox, &["serve", "--listen", "127.0.0.1:0"]);
    sandbox.node().await.stop().await;
    assert_eq!(sandbox.run(&["triggers", "pause", "yearly"]).status, Some(0));
    let mut serve =
        Killed(serve.stderr(File::create(sandbox.path("log")).unwrap()).spawn().unwrap());
    let http = listening(|| sandbox.lines("log").join("\n") + "\n").await;
    eventually("readiness", async || http.call("GET /readyz").await.status == 200).await;
    assert_eq!(http.json("/api/triggers").await, json!(sandbox.json(&["triggers", "list"])));
    assert_eq!(http.json("/api/agenda").await, json!(sandbox.json(&["agenda"])));
    assert_eq!(http.json("/api/nodes").await.as_array().unwrap().len(), 1);
    let metrics = http.call("GET /metrics").await.text;
    assert_has(&metrics, "campanile_status_live_nodes{namespace=\"default\"} 0\n");
    check_with_promtool(&sandbox, &metrics);
    assert_has(&http.call("GET /actions").await.text, "yearly");

    rustix::process::kill_process(rustix::process::Pid::from_child(&serve.0), Signal::TERM)
        .unwrap();
    assert!(eventually("the end", async || serve.0.try_wait().unwrap()).await.success());
}

#[tokio::test]
async fn promtool_accepts_the_metrics() {
    let sandbox = Sandbox::with_jobs(
        "[jobs.good]\ncommand = 'true'\nevery = '1s'\nmust_succeed_within = '1h'\n\
         [jobs.'b\"ad']\ncommand = 'false'\nevery = '1s'",
    );
    let (_node, http) = start(&sandbox, &[]).await;
    let metrics = eventually("both outcomes", async || {
        let text = Reply::to(http.request("GET /metrics").bearer_auth(READ_TOKEN)).await.text;
        let wanted = ["\"failed\"}", "\"succeeded\"}", "campanile_lateness_seconds_bucket"];
        if wanted.iter().all(|part| text.contains(part)) { Ok(text) } else { Err(text) }
    })
    .await;
    check_with_promtool(&sandbox, &metrics);
}

#[tokio::test]
async fn an_openmetrics_parser_keeps_every_family_and_every_key_apart() {
    const READ: &str = "
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
families = list(parse(sys.stdin.read()))
keys = [it.labels['job_key'] for family in families for it in family.samples if 'job_key' in it.labels]
print(json.dumps([[family.name for family in families], sorted(set(keys))]))";
    let keys = [r#"a"b"#, r"a\", r#"a\"b"#, r"a\\b", r"a\b", r"a\n"];
    let jobs = keys.map(|key| format!("jobs.'{key}' = {{ command = 'true', cron = '@yearly' }}\n"));
    let sandbox = Sandbox::with_jobs(&jobs.concat());
    let (_node, http) = start(&sandbox, &[]).await;
    let mut families = eventually("a series for each key", async || {
        let text = http.call("GET /metrics").await.text;
        let read = campanile_tests::python(&["-c", READ], &text);
        let [families, found]: [Vec<String>; 2] = serde_json::from_str(&read).unwrap();
        // The gauges of the namespace come a moment after those of the jobs.
        let has_gauges = families.iter().filter(|name| name.contains("dead_letter")).count() == 2;
        if found == keys && has_gauges { Ok(families) } else { Err(text) }
    })
    .await;
    // A counter's family is its name without `_total`.
    families.sort();
    assert!(families.is_sorted_by(|a, b| a < b), "{families:?}");
}

fn check_with_promtool(sandbox: &Sandbox, metrics: &str) {
    sandbox.write("metrics", metrics);
    let mut promtool = sandbox.program("promtool");
    promtool.args(["check", "metrics"]).stdin(File::open(sandbox.path("metrics")).unwrap());
    let checked = Ended::of(&mut promtool);
    assert_eq!(checked.status, Some(0), "{checked:?}");
}
