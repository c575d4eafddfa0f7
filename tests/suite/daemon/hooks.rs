use super::http::Echo;
use super::sandbox::Sandbox;

#[tokio::test]
async fn a_failure_is_told_once_for_the_cluster_by_the_nearest_hook() {
    let server = Echo::start().await;
    let failing = "command = 'exit 7', every = '1s', repeat = 0";
    let sandbox = Sandbox::with_jobs(&format!(
        "on_failure.http.url = '{}/alert'
        [jobs]
        plain = {{ {failing} }}
        own = {{ {failing}, on_failure = 'cat >>told' }}
        quiet = {{ {failing}, on_failure = false }}",
        server.url
    ));
    let mut nodes = [sandbox.node().await, sandbox.node().await];
    sandbox.await_run("quiet", "failed").await;
    sandbox.await_run("on_failure", "succeeded").await;
    sandbox.await_run("own.on_failure", "succeeded").await;
    for node in &mut nodes {
        node.stop().await;
    }

    let (requests, told) = (server.requests(), sandbox.lines("told"));
    assert_eq!((requests.len(), told.len()), (1, 1));
    let (head, body) = requests[0].split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("POST /alert ") && head.contains("application/json"));
    for (alert, job) in [(body, "plain"), (&told[0], "own")] {
        assert_eq!(serde_json::from_str::<serde_json::Value>(alert).unwrap()["job"], job);
        assert!(alert.contains("exit status 7"), "{alert}");
    }
}

#[tokio::test]
async fn an_overdue_success_is_told() {
    let sandbox = Sandbox::with_jobs(
        r#"[jobs.backup]
        command = "true"
        at = 2100-01-01T00:00:00Z
        must_succeed_within = "1s"
        on_failure = 'echo "$CAMPANILE_ALERT" >>told'"#,
    );
    let _node = sandbox.node().await;
    let told = sandbox.await_lines("told", 1).await;
    assert!(told[0].contains("overdue") && told[0].contains("backup"), "{told:?}");
}

#[tokio::test]
async fn a_hook_can_be_tried_by_hand_but_takes_no_arguments() {
    let sandbox = Sandbox::with_jobs("on_failure = 'cat >>told'\njobs.a.command = 'true'");
    let _node = sandbox.node().await;
    let url = format!("sqlite://{}", sandbox.path("campanile.db").display());
    let client = campanile::Client::new(campanile_store_sql::SqlStore::open(&*url).await.unwrap());
    let refused = client.run_now_with("on_failure", serde_json::json!({ "job": "made up" })).await;
    assert!(matches!(refused, Err(campanile::Error::Invalid(_))));
    client.run_now("on_failure").await.unwrap();
    assert!(sandbox.await_lines("told", 1).await[0].contains(r#""event":"test""#));
}
