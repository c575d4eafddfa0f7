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
