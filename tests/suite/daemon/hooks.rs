use std::os::unix::fs::PermissionsExt;

use campanile_tests::eventually;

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

/// The jobs file of the manual's that has this text.
fn recipe(with: &str) -> &'static str {
    let blocks = include_str!("../../../docs/alerts.md").split("```toml\n").skip(1);
    blocks.filter_map(|block| block.split("\n```").next()).find(|it| it.contains(with)).unwrap()
}

const FLAKY: &str = "\n[jobs.backup]\ncommand = 'echo \"<!channel> & co\"; test -e mended'";

#[tokio::test]
async fn the_recipe_for_slack_tells_of_a_failure_and_of_the_recovery() {
    let (server, sandbox) =
        (Echo::start().await, Sandbox::with_jobs(&[recipe("SLACK"), FLAKY].concat()));
    let mut node =
        sandbox.command(&["run", "jobs.toml", "--dashboard-url", "https://ops.example/cron/"]);
    let _node = sandbox.start(node.env("SLACK_WEBHOOK", &server.url)).await;
    let text = async |nth: usize| {
        let request = eventually("an alert", async || server.requests().get(nth).cloned()).await;
        let body = request.split_once("\r\n\r\n").unwrap().1;
        serde_json::from_str::<serde_json::Value>(body).unwrap()["text"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    sandbox.run(&["jobs", "run", "backup", "--follow"]);
    let failure = text(0).await;
    assert!(
        failure.contains("exit status 1 https://ops.example/cron/run?id=backup%40"),
        "{failure}"
    );
    assert!(failure.ends_with("```&lt;!channel&gt; &amp; co\n```"), "{failure}");
    sandbox.run(&["jobs", "run", "backup", "--follow"]);
    sandbox.write("mended", "");
    sandbox.run(&["jobs", "run", "backup", "--follow"]);
    assert!(text(1).await.contains("recovery: it has succeeded again (after 2 alerts)"));
}

#[tokio::test]
async fn the_recipe_for_mail_tells_of_each_failure() {
    let sandbox = Sandbox::with_jobs(&[recipe("mail -s"), FLAKY].concat());
    sandbox.write("mail", "#!/bin/sh\n{ echo \"$*\"; cat; echo END; } >>sent");
    std::fs::set_permissions(sandbox.path("mail"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", sandbox.path("").display(), std::env::var("PATH").unwrap());
    let _node = sandbox.start(sandbox.command(&["run", "jobs.toml"]).env("PATH", path)).await;
    for count in 1..=2 {
        sandbox.run(&["jobs", "run", "backup"]);
        let mails = || sandbox.lines("sent").iter().filter(|line| *line == "END").count();
        eventually("a mail", async || mails() == count).await;
    }
    let head = [
        "-s backup: failure ops@example.com",
        "campanile: backup: failure: exit status 1",
        "",
        "<!channel> & co",
    ];
    assert_eq!(sandbox.lines("sent")[..4], head);
}

#[tokio::test]
async fn a_switch_is_pinged_at_each_start_and_end_and_cannot_fail_a_job() {
    let server = Echo::start().await;
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        backup = {{ command = 'test -e mended', ping = '{0}/check' }}
        unheard = {{ command = 'true', ping = '{0}/404/secret' }}",
        server.url
    ));
    let node = sandbox.node().await;
    for count in [2, 4] {
        sandbox.run(&["jobs", "run", "backup"]);
        eventually("its pings", async || server.requests().len() == count).await;
        sandbox.write("mended", "");
    }
    let requests = server.requests();
    let targets =
        requests.iter().map(|it| it.split(' ').nth(1).unwrap().split_once("?rid=").unwrap());
    let (paths, ids): (Vec<_>, Vec<_>) = targets.unzip();
    assert_eq!(paths, ["/check/start", "/check/fail", "/check/start", "/check"]);
    assert!(ids[0] == ids[1] && ids[1] != ids[2] && requests[1].ends_with("exit status 1"));

    assert_eq!(sandbox.run(&["jobs", "run", "unheard", "--follow"]).status, Some(0));
    node.await_log("a ping failed").await;
    assert!(!node.log().contains("secret"));
}
