//! A run's end claims the job that waited for it, and claims that take no locks.

use campanile::conformance::behaviour::{Held, Quick};
use campanile::store::{Flags, Space};
use campanile::{Enqueue, Outcome};

use super::*;

/// Enqueues jobs that run one after another, as a chain or in the line of a key.
async fn enqueue_in_a_row(stage: &Stage, job: Enqueue, count: usize, chained: bool) {
    let (client, mut last) = (stage.client(), None);
    for _ in 0..count {
        let job = match &last {
            _ if !chained => job.clone().exclusive_key("row"),
            Some(last) => job.clone().after(last),
            None => job.clone(),
        };
        last = Some(client.enqueue(job).await.unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn each_job_of_a_chain_or_a_key_costs_one_commit() {
    for (chained, optimistic) in [(true, true), (true, false), (false, true), (false, false)] {
        let stage = Stage::new().await;
        let job = Enqueue::of_kind("nap", 5);
        enqueue_in_a_row(&stage, job, 99, chained).await;
        let host = stage.plain_host().await;
        if optimistic {
            host.line.prefer_optimistic();
        }
        sleep(SECOND).await;
        assert_eq!(stage.keys(Space::ENQUEUED, Flags::FINISHED).await.len(), 99);
        assert!(host.line.commits() < 120, "{}", host.line.commits());
    }
}

#[tokio::test(start_paused = true)]
async fn a_successor_leaves_the_last_slot_to_a_job_that_was_due_before_it() {
    for chained in [true, false] {
        let stage = Stage::new().await;
        let _host = stage.host(Duration::ZERO, |node| node.slots(2)).await;
        let client = stage.client();
        client.enqueue(Held).await.unwrap();
        let _bystander = stage.call().await;
        enqueue_in_a_row(&stage, Enqueue::of_kind("held", "row"), 2, chained).await;
        let first = stage.call().await;
        client.enqueue(Enqueue::of_kind("held", "urgent").priority(1)).await.unwrap();
        sleep(SECOND).await;
        first.succeed();
        assert_eq!(stage.call().await.args, "urgent");
        assert_eq!(stage.call().await.args, "row");
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_arrives_after_its_node_gave_it_up_is_refused() {
    let stage = Stage::new().await;
    let host = stage.plain_host().await;
    host.line.prefer_optimistic();
    host.line.hold_up_claim(millis(100));
    let client = stage.client();
    // The node's second claim would itself be in the late one's way, if it came first.
    host.line.delay_reads(SECOND);
    let job = client.enqueue(Enqueue::new(Quick).rerun(false)).await.unwrap();
    sleep(4 * LEASE).await;
    assert_eq!(stage.seen().len(), 1);
    assert_eq!(stage.outcomes(&job.key).await, [Outcome::Succeeded]);
}
