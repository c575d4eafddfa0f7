//! Rates and keys through the API.

use campanile_tests::eventually;
use serde_json::json;

use crate::site::{Site, assert_has, encode};

#[tokio::test]
async fn a_rate_for_each_tenant_holds_a_job_back_until_it_is_lifted() {
    let site = Site::start().await;
    let http = &site.http;
    site.mend();
    assert_has(
        &http.send("PUT /api/kinds/flaky/limit", json!({"rate": "5"})).await.problem(422),
        "50/s",
    );
    http.send("PUT /api/keys/tenant/limit", json!({"rate": "1/h"})).await.expect(204);
    assert_eq!(http.json("/api/limits").await[0]["group"], "key/tenant");

    let job = json!({"kind": "flaky", "args": "", "keys": {"tenant": "acme"}});
    let jobs = http.send("POST /api/enqueue/batch", json!({"jobs": [job, job]})).await.json(200);
    let [first, second] =
        [0, 1].map(|n| format!("/api/jobs/{}", encode(jobs[n]["key"].as_str().unwrap())));
    eventually("the first", async || http.json(&first).await["state"] == "succeeded").await;
    assert_eq!(http.json(&second).await["state"], "waiting");
    let queues = http.json("/api/queues").await;
    assert!(queues.as_array().unwrap().iter().any(|it| it["waits_for"] == json!(["key/tenant"])));

    http.call("DELETE /api/keys/tenant/limit").await.expect(204);
    eventually("the second", async || http.json(&second).await["state"] == "succeeded").await;
}

#[tokio::test]
async fn waiting_jobs_are_debounced_paused_by_kind_and_changed_in_bulk() {
    let site = Site::start().await;
    let http = &site.http;
    http.send("POST /api/kinds/flaky/pause", json!({})).await.expect(204);
    for (args, status) in [("old", 201), ("new", 200)] {
        let job =
            json!({"kind": "flaky", "args": args, "unique_key": "a", "if_waiting": "replace"});
        http.send("POST /api/enqueue", job).await.json(status);
    }
    let preview = http.json("/api/waiting?kind=flaky&search=new").await;
    assert_eq!(preview["count"], 1);
    let misspelt = json!({"matching": {"knid": "flaky"}});
    assert_has(&http.send("POST /api/waiting/cancel", misspelt).await.problem(422), "knid");
    let higher = json!({"matching": preview["filter"], "priority": 1});
    assert_eq!(http.send("POST /api/waiting/prioritize", higher).await.json(200)["count"], 1);
    let these = json!({"matching": preview["filter"]});
    assert_eq!(http.send("POST /api/waiting/cancel", these).await.json(200)["count"], 1);
    assert_eq!(http.call("POST /api/kinds/flaky/resume").await.json(200)["resumed"], true);
}
