//! The examples in Python and Node, beside a real node.

use campanile::inspect::{Paging, RunFilter};
use campanile::{Client, JobEnd, Outcome};
use campanile_tests::{Backend, eventually};
use serde_json::{Value, json};

use super::sandbox::{Ended, Sandbox};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

/// How the jobs ended, in the order in which they were enqueued. There must be just so many.
async fn ends(client: &Client, count: usize) -> Vec<JobEnd<Value>> {
    let mut runs = eventually("the runs", async || {
        let runs = client.runs(&RunFilter::default(), &Paging::first(20)).await.unwrap().items;
        let ended = runs.iter().filter(|run| run.outcome != Outcome::Running).count();
        (ended >= count).then_some(runs)
    })
    .await;
    assert_eq!(runs.len(), count);
    runs.sort_by(|a, b| a.id.job().cmp(b.id.job()));
    let mut ends = Vec::new();
    for run in runs {
        ends.push(client.wait(run.id.job()).await.unwrap());
    }
    ends
}

#[tokio::test]
async fn python_enqueues_in_its_transaction_and_handles_jobs_as_a_command() {
    let (sandbox, script) = (Sandbox::new(), format!("{EXAMPLES}/python/order.py"));
    let file = format!("{EXAMPLES}/python/jobs.toml");
    let _node = sandbox.start(&mut sandbox.command(&["run", &file])).await;
    let order =
        |number| Ended::of(sandbox.program("python3").args([&script, "campanile.db", number]));
    assert_eq!(["7", "7", "0"].map(|number| order(number).status), [Some(0), Some(1), Some(0)]);
    let ends = ends(&sandbox.client().await, 2).await;
    assert_eq!(ends[0], JobEnd::Succeeded(json!({ "sent": 7 })));
    assert!(format!("{:?}", ends[1]).contains("there is no order 0"), "{ends:?}");
}

#[tokio::test]
async fn node_enqueues_in_its_transaction_and_verifies_the_requests_that_it_handles() {
    let (sandbox, database) = (Sandbox::new(), Backend::Postgres.database().await);
    let (client, url) = (Client::new(database.store().await), database.url());
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let mut server = sandbox.program("node");
    server.arg(format!("{EXAMPLES}/node/server.js")).env("PORT", "0");
    let mut server = sandbox.spawn(server.env("DATABASE_URL", &url).env("SIGNING_SECRET", secret));
    server.await_start(&["listening on "]).await;
    let log = server.log();
    let address = log.split("listening on ").nth(1).unwrap().trim();

    let file = std::fs::read_to_string(format!("{EXAMPLES}/node/jobs.toml")).unwrap();
    let forged = "[kinds.forged]\nretries = 0\nhttp.url = 'http://127.0.0.1:3000/jobs/thumbnail'
        http.signing_secret = 'whsec_AAAA9r8GKYqrTwjUPD8ILPZIo2LaLaSw'";
    sandbox.write("jobs.toml", (file + forged).replace("127.0.0.1:3000", address));
    let mut node = sandbox.command(&["run", "jobs.toml", "--store", &url]);
    let _node = sandbox.start(node.env("SIGNING_SECRET", secret)).await;

    let add = |name| {
        let curl = ["-s", "-o/dev/null", "-w%{http_code}", "-XPOST"];
        Ended::of(sandbox.program("curl").args(curl).arg(format!("{address}/photos/{name}"))).stdout
    };
    assert_eq!(["cat.jpg", "cat.jpg", "cat.txt"].map(add), ["201", "409", "201"]);
    database.execute("INSERT INTO campanile_inbox (kind, args) VALUES ('forged', '{}')").await;
    let ends = ends(&client, 3).await;
    assert!(format!("{:?}", ends[0]).contains("HTTP 401"), "{ends:?}");
    assert_eq!(ends[1], JobEnd::Succeeded(json!({ "thumbnail": "small-cat.jpg" })));
    assert!(format!("{:?}", ends[2]).contains("HTTP 422"), "{ends:?}");
}
