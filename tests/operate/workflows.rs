//! Batches and pipelines, from the command line.

use campanile::{Context, Ending, JobError, Scheduler};
use campanile_store_sql::SqlStore;
use insta::assert_snapshot;

use crate::desk::Desk;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_batch_is_filled_watched_paused_and_cancelled() {
    let desk = Desk::new();
    desk.sandbox.write("tenants.jsonl", "1\n2\n3\n");
    desk.type_in(
        "campanile batches open march
         campanile batches open march
         campanile enqueue invoice --from tenants.jsonl --batch march 2>/dev/null | wc -l
         campanile enqueue invoice --batch april
         campanile batches open april --after-batch march
         campanile batches close march
         campanile batches pause march --reason 'wrong prices'
         campanile batches list
         campanile explain april
         campanile jobs list --batch march --state paused --json | grep -c '\"key\"'
         campanile batches cancel march
         campanile batches cancel march --yes
         campanile pauses list
         campanile batches wait april",
    );
    assert_snapshot!(desk.transcript());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_failed_in_a_batch_is_retried_and_its_follower_then_runs() {
    let desk = Desk::new();
    let url = format!("sqlite://{}", desk.sandbox.path("campanile.db").display());
    let once_more = async |(): (), cx: Context| match cx.attempt() == 1 && cx.batch().is_some() {
        true => Err(JobError::give_up("not yet")),
        false => Ok(()),
    };
    let node = Scheduler::builder(SqlStore::open(url).await.unwrap(), ());
    let node = node.handle_kind("invoice", Ending::Dropped, once_more).start().await.unwrap();
    let client = node.client();
    let member = campanile::Enqueue::of_kind("invoice", ());
    client.enqueue_batch(campanile::Batch::new("march").job(member)).await.unwrap();
    client.wait_batch("march").await.unwrap();

    let campanile = |line: &str| {
        let ended = desk.sandbox.command(&Vec::from_iter(line.split(' '))).output().unwrap();
        (ended.status.code(), String::from_utf8(ended.stdout).unwrap().trim().to_owned())
    };
    assert_eq!(campanile("batches wait march").0, Some(1));
    let [first, second] = [(); 2].map(|()| campanile("enqueue invoice").1);
    let last = format!("enqueue invoice --after {first} --after {second} --after-batch march");
    let last = campanile(&last).1;
    assert!(campanile(&format!("explain {last}")).1.contains("which has failed"));
    assert_eq!(campanile("batches retry march").1, r#"Retried 1 dead letter of batch "march"."#);
    assert_eq!(campanile("batches wait march").0, Some(0));
    assert_eq!(client.wait(last).await.unwrap(), campanile::JobEnd::Succeeded(()));
    node.stop().await.unwrap();
}

#[test]
fn a_batch_that_was_waited_for_is_not_said_to_end_in_the_future() {
    let desk = Desk::new();
    let campanile = |verb| desk.sandbox.command(&["batches", verb, "march"]).output().unwrap();
    assert!(campanile("open").status.success());
    let waited = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| campanile("wait"));
        std::thread::sleep(std::time::Duration::from_secs(2));
        assert!(campanile("close").status.success());
        String::from_utf8(waiting.join().unwrap().stdout).unwrap()
    });
    assert!(waited.contains("Ended") && !waited.contains("(in "), "{waited}");
}

const NIGHTLY: &str = r#"
[jobs.extract]
command = "true"
cron = "0 9 * * *"

[jobs.orders]
command = "test -e mended"
after = "extract"

[jobs.customers]
command = "true"
after = ["extract"]

[jobs.load]
command = 'echo "$CAMPANILE_SCHEDULED_AT" >>loaded'
after = ["orders", "customers"]
wait_for = "2d"

[jobs.tidy]
command = "true"
after = "load"
always = true
"#;

#[test]
fn check_draws_a_pipeline_and_points_at_its_mistakes() {
    let desk = Desk::bare();
    desk.sandbox.write("jobs.toml", NIGHTLY);
    desk.sandbox.write("unknown.toml", NIGHTLY.replace(r#"["extract"]"#, r#"["extrakt"]"#));
    desk.sandbox.write("circle.toml", NIGHTLY.replace(r#"["extract"]"#, r#"["tidy"]"#));
    desk.sandbox.write("roots.toml", NIGHTLY.replace(r#"after = ["extract"]"#, r#"every = "1h""#));
    desk.sandbox.write("scheduled.toml", NIGHTLY.replace("always = true", r#"every = "1h""#));
    desk.type_in(
        "campanile check jobs.toml
         campanile check unknown.toml
         campanile check circle.toml
         campanile check roots.toml
         campanile check scheduled.toml",
    );
    assert_snapshot!(desk.transcript());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stalled_pipeline_is_found_and_mended() {
    let desk = Desk::new();
    let mut node = desk.node(NIGHTLY).await;
    desk.quietly("campanile triggers backfill extract --from 2030-01-06T09:00:00Z --until 2030-01-06T09:00:00Z --yes");
    desk.await_count("runs list tidy --outcome succeeded", 1).await;
    desk.type_in(
        "campanile status | grep -i step
         campanile pipelines list
         campanile explain load
         campanile explain orders 2>&1 | grep 'again'
         campanile jobs run load --at 2030-01-06T09:00:00Z
         touch mended; campanile jobs run orders --follow 2>&1 | grep 'mend'
         campanile jobs run orders --at 2030-01-06T09:00:00Z --follow 2>/dev/null",
    );
    desk.await_count("pipelines list load", 0).await;
    assert_eq!(desk.sandbox.lines("loaded"), ["2030-01-06T09:00:00Z"]);
    desk.quietly("campanile status");
    node.stop().await;
    assert_snapshot!(desk.transcript());
}
