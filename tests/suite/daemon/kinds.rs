//! Kinds that a jobs file defines, and parameters of its jobs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::post;
use campanile::inspect::{Paging, RunFilter, RunInfo};
use campanile::{Client, Enqueue, JobEnd, Outcome};
use campanile_tests::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::http::Echo;
use super::sandbox::{AWAIT_GO, Sandbox};

async fn runs(client: &Client, job: &str) -> Vec<RunInfo> {
    client.runs(&RunFilter::default().job(job), &Paging::first(20)).await.unwrap().items
}

/// How a job ended, and the outcomes of its runs, earliest first.
async fn play(client: &Client, kind: &str, args: Value) -> (JobEnd<Value>, Vec<Outcome>) {
    let job = client.enqueue(Enqueue::of_kind(kind, args)).await.unwrap();
    let end = client.wait(&job).await.unwrap();
    (end, runs(client, &job.key).await.iter().rev().map(|run| run.outcome).collect())
}

#[track_caller]
fn assert_dead((end, outcomes): (JobEnd<Value>, Vec<Outcome>), why: &str, attempts: usize) {
    assert!(format!("{end:?}").contains(why), "{end:?}");
    assert_eq!(outcomes, vec![Outcome::Failed; attempts]);
}

#[tokio::test]
async fn a_command_gets_its_arguments_as_data_and_replies() {
    let sandbox = Sandbox::with_jobs(
        r#"[kinds.say]
        command = 'cat >"$CAMPANILE_REPLY"'
        retries = 1
        backoff.first = "10ms"
        [kinds.echo]
        command = "cat"
        limit = 1
        [kinds.nap]
        command = """[ -e napped ] || echo '{"snooze": "100ms"}' >"$CAMPANILE_REPLY"; touch napped"""
        [kinds.crash]
        command = """echo '{"result": 1}' >"$CAMPANILE_REPLY"; exit 3"""
        retries = 0"#,
    );
    let (_node, client) = (sandbox.node().await, sandbox.client().await);
    let result = json!({ "text": "$(touch owned)", "long": "x".repeat(200_000) });
    let (end, _) = play(&client, "say", json!({ "result": result })).await;
    assert_eq!((end, sandbox.path("owned").exists()), (JobEnd::Succeeded(result), false));
    assert_dead(play(&client, "say", json!({ "give_up": "no account" })).await, "no account", 1);
    assert_dead(play(&client, "say", json!({ "error": "try again" })).await, "try again", 2);
    assert_dead(play(&client, "say", json!({ "resutl": 1 })).await, "makes no sense", 1);
    assert_dead(play(&client, "crash", Value::Null).await, "exit status 3", 1);
    let (echoed, _) = play(&client, "echo", json!({ "give_up": "only output" })).await;
    assert_eq!(echoed, JobEnd::Succeeded(Value::Null));
    assert_eq!(play(&client, "nap", Value::Null).await.1, [Outcome::Snoozed, Outcome::Succeeded]);
}

#[tokio::test]
async fn a_run_shows_its_progress_and_is_rerun_under_its_key_after_a_crash() {
    let sandbox = Sandbox::with_jobs(&format!(
        r#"[kinds.slow]
        command = """echo $CAMPANILE_IDEMPOTENCY_KEY >>keys
        echo '{{"progress": {{"done": 1, "total": 3}}}}' >"$CAMPANILE_REPLY"; {AWAIT_GO}""""#
    ));
    let (node, client) = (sandbox.node().await, sandbox.client().await);
    let job = client.enqueue(Enqueue::of_kind("slow", ())).await.unwrap();
    let progress = async || runs(&client, &job.key).await.pop()?.progress;
    assert_eq!(eventually("progress", progress).await.total, 3);
    drop(node);
    let _node = sandbox.node().await;
    let keys = sandbox.await_lines("keys", 2).await;
    sandbox.write("go", "");
    assert_eq!((client.wait(&job).await.unwrap(), &keys[0]), (JobEnd::Succeeded(()), &keys[1]));
}

#[tokio::test]
async fn a_service_replies_by_its_status_or_in_lines() {
    let calls = Arc::new(AtomicUsize::new(0));
    let serve = async move |headers: HeaderMap, body: String| {
        assert_eq!(headers["content-type"], "application/json");
        let lines = [("content-type", "application/x-ndjson")];
        let progress = "{\"progress\": {\"done\": 1, \"total\": 2}}\n";
        match body.trim_matches('"') {
            "busy" if calls.fetch_add(1, Ordering::Relaxed) == 0 => {
                (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
            }
            "down" => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            "invalid" => StatusCode::UNPROCESSABLE_ENTITY.into_response(),
            "lines" => (lines, format!("{progress}{{\"result\": 5}}")).into_response(),
            "cut off" => (lines, progress).into_response(),
            _ => ([("content-type", "application/json; charset=utf-8")], body).into_response(),
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sandbox = Sandbox::with_jobs(&format!(
        "kinds.call = {{ http.url = 'http://{}', retries = 1, backoff.first = '10ms' }}",
        listener.local_addr().unwrap()
    ));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", post(serve))).into_future());
    let (_node, client) = (sandbox.node().await, sandbox.client().await);

    assert_eq!(play(&client, "call", json!([1])).await.0, JobEnd::Succeeded(json!([1])));
    assert_eq!(play(&client, "call", json!("lines")).await.0, JobEnd::Succeeded(json!(5)));
    assert_eq!(
        play(&client, "call", json!("busy")).await.1,
        [Outcome::Snoozed, Outcome::Succeeded]
    );
    assert_dead(play(&client, "call", json!("down")).await, "HTTP 503", 2);
    assert_dead(play(&client, "call", json!("invalid")).await, "HTTP 422", 1);
    assert_dead(play(&client, "call", json!("cut off")).await, "before it gave a result", 2);
}

#[tokio::test]
async fn a_reload_changes_the_kinds_and_a_trigger_can_name_one() {
    let sandbox = Sandbox::with_jobs("kinds.old.command = 'true'");
    let node = sandbox.node().await;
    sandbox.write("jobs.toml", "kinds.new.command = 'cat >>got'");
    node.signal(Signal::HUP);
    node.await_log("reloaded").await;
    let nodes = json!(sandbox.json(&["nodes", "list"])).to_string();
    assert!(nodes.contains("\"new\"") && !nodes.contains("\"old\""), "{nodes}");
    let added =
        sandbox.run(&["triggers", "add", "tick", "--kind", "new", "--args", "7", "--every", "1s"]);
    assert_eq!(added.status, Some(0), "{}", added.stderr);
    assert_eq!(sandbox.await_lines("got", 1).await[0], "7");
}

#[test]
fn a_kind_is_checked_with_its_file() {
    for (text, why) in [
        ("kinds.'campanile.command'.command = 'true'", "reserved"),
        ("kinds.'a/b'.command = 'true'", "must not hold a `/`"),
        ("kinds.a = { command = 'cat', stdin = 'x' }", "arguments go there"),
        ("kinds.a.http = { url = 'http://localhost', body = 'x' }", "arguments go there"),
        ("kinds.a.http = { url = 'http://localhost', signing_secret = 'x' }", "whsec_"),
        ("kinds.a = { command = 'true', cron = '@daily' }", "unknown key `cron`"),
        ("jobs.a = { command = 'true', params.'a=b' = '' }", "parameter's name"),
    ] {
        let refusal = Sandbox::with_jobs(text).run(&["check", "jobs.toml"]).refusal();
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[tokio::test]
async fn a_job_takes_values_only_for_the_parameters_that_it_declares() {
    let server = Echo::start().await;
    let sandbox = Sandbox::with_jobs(&format!(
        r#"[jobs]
        report.command = 'echo "$CAMPANILE_PARAM_DATE $CAMPANILE_PARAM_ROWS"'
        report.params = {{ date = "today", rows = 10 }}
        call = {{ http.url = "{}", params.date = "today" }}
        plain.command = "true""#,
        server.url
    ));
    let _node = sandbox.node().await;
    let run = |words: &[&str]| sandbox.run(&[&["jobs", "run"], words].concat());
    assert_eq!(run(&["report", "--follow"]).stdout, "today 10\n");
    assert_eq!(run(&["report", "--follow", "--param", "date=$(id)=;"]).stdout, "$(id)=; 10\n");
    for (job, why) in [("report", "only: date, rows"), ("plain", "arguments cannot change it")] {
        let refusal = run(&[job, "--param", "PATH=/tmp"]).refusal();
        assert!(refusal.contains(why), "{refusal}");
    }
    run(&["call", "--param", "date=2026-12-01"]);
    assert!(server.first_request().await.ends_with(r#"{"date":"2026-12-01"}"#));
}
