//! Batches and pipelines through the API.

use campanile::{Declarations, JobDef};
use campanile_tests::eventually;
use serde_json::json;

use crate::site::{Site, assert_has, encode};

#[tokio::test]
async fn a_batch_is_filled_paused_retried_and_followed() {
    let site = Site::start().await;
    let (http, path) = (&site.http, format!("/api/batches/{}", encode("a/b c")));
    let job = json!({"kind": "flaky", "args": "boom", "retries": 0});
    let new = json!({"name": "a/b c", "open": true, "on_success": job});
    let stored = http.send("POST /api/batches", &new).await.json(201);
    assert_has(&http.send("POST /api/batches", &new).await.problem(409), "already exists");
    http.send(&format!("POST {path}/pause"), json!({})).await.expect(204);
    let member = json!({"kind": "flaky", "args": "boom", "retries": 0, "batch": "a/b c"});
    let first = http.send("POST /api/enqueue", &member).await.json(201);
    let second = http.send("POST /api/enqueue", &member).await.json(201);
    let keys = [&first["key"], &second["key"]];
    let last = json!({"kind": "flaky", "args": "", "after": keys, "after_batch_end": "a/b c"});
    let last = http.send("POST /api/enqueue", last).await.json(201);
    let [follower, last] = [&stored["followers"][0], &last]
        .map(|job| format!("/api/jobs/{}", encode(job["key"].as_str().unwrap())));
    assert_eq!(http.json(&last).await["waits_for"], 3);
    assert_eq!(http.call(&format!("POST {path}/close")).await.json(200)["changed"], true);
    assert_eq!(http.json("/api/batches").await[0]["waiting"], 2);

    assert_eq!(http.call(&format!("POST {path}/resume")).await.json(200)["resumed"], true);
    eventually("the failure", async || http.json(&path).await["state"] == "failed").await;
    site.mend();
    assert_eq!(http.call(&format!("POST {path}/retry")).await.json(200)["count"], 2);
    for job in [follower, last] {
        eventually("a follower", async || http.json(&job).await["state"] == "succeeded").await;
    }
    assert_eq!(http.call(&format!("POST {path}/cancel")).await.json(200)["changed"], false);
    assert_has(&http.send("POST /api/enqueue", member).await.problem(409), "has ended");
    let wrong = json!({"kind": "flaky", "after": 7});
    assert_has(&http.send("POST /api/enqueue", wrong).await.problem(422), "array of strings");
}

#[tokio::test]
async fn a_failed_step_is_listed_and_run_again() {
    let (site, mut all) = (Site::start().await, Declarations::new());
    all.job(JobDef::of_kind("extract", "flaky", "boom"));
    all.job(JobDef::of_kind("load", "flaky", "boom").after("extract"));
    site.node.redeclare(all).await.unwrap();
    let (http, runs) = (&site.http, "/api/pipeline-runs?job=load");
    let at = http.call("POST /api/jobs/extract/run").await.json(202)["scheduled_at"].clone();
    eventually("the failure", async || http.json(runs).await[0]["stalled_at"][0] == "extract")
        .await;
    assert_eq!(http.json("/api/jobs/load").await["options"]["after"], json!(["extract"]));
    assert_has(&site.page("/do/cancel?job=extract").await, "skipped in 1 run of its pipeline");
    let enqueued = http.send("POST /api/enqueue", json!({"kind": "endless"})).await.json(201);
    let question = format!("/do/cancel?job={}", enqueued["key"].as_str().unwrap());
    assert!(!site.page(&question).await.contains("of its pipeline"));

    site.mend();
    let refusal = http.send("POST /api/jobs/load/run-again", json!({"at": at})).await.problem(409);
    assert_has(&refusal, "has not failed");
    http.send("POST /api/jobs/extract/run-again", json!({"at": at})).await.expect(202);
    eventually("the end", async || http.json(runs).await == json!([])).await;
    assert_eq!(http.json("/api/runs?job=load").await[0]["scheduled_at"], at);
}
