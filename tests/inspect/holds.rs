//! What `explain` says holds a fire back.

use campanile::inspect::*;
use campanile::{Enqueue, JobDef, Limit, Overlap, Trigger};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

/// Waits until one thing alone holds it back, and returns that with all that was said.
async fn held(client: &Client, key: &str) -> (Hold, String) {
    eventually("a hold", async || {
        let explanation = client.explain(key, None).await.unwrap();
        let [hold] = &explanation.holds[..] else { return None };
        Some((hold.clone(), explanation.sentences.join(" ")))
    })
    .await
}

async fn is_free(client: &Client, key: &str) -> bool {
    client.explain(key, None).await.unwrap().holds.is_empty()
}

on_backends! {
    async fn a_run_holds_its_job_its_exclusive_key_and_its_group(backend: Backend) {
        let store = backend.database().await.store().await;
        let every = |key| Trigger::every(key, HOUR, Work::Hang);
        let scheduler = node(&store, "n")
            .limit("g", Limit::cluster(1))
            .declare(every("g/holder").exclusive_key("disk").overlap(Overlap::Skip))
            .declare(every("keyed").exclusive_key("disk"))
            .declare(every("g/limited"))
            .declare(every("free"));
        let scheduler = scheduler.start().await.unwrap();
        let client = &Client::new(store);
        assert!(is_free(client, "g/holder").await);
        client.run_now("g/holder").await.unwrap();

        let (hold, said) = held(client, "g/holder").await;
        let Hold::Running { run: holder, node, .. } = hold else { panic!("{hold:?}") };
        assert_eq!(node, "n");
        assert!(said.contains("a fire that falls due meanwhile is skipped."), "{said}");
        let (hold, said) = held(client, "keyed").await;
        assert!(matches!(hold, Hold::ExclusiveKey { run, .. } if run == holder));
        assert!(said.contains(&format!("key \"disk\" is held by run {holder} on node \"n\".")));
        let (hold, said) = held(client, "g/limited").await;
        assert!(matches!(hold, Hold::Limit { limit, .. } if limit == Limit::cluster(1)));
        assert!(said.contains("Group \"g\" is at its limit: 1 in the cluster at once."), "{said}");
        assert!(is_free(client, "free").await);

        client.cancel_run(&holder).await.unwrap();
        for key in ["g/holder", "keyed", "g/limited"] {
            eventually("the hold ends", async || is_free(client, key).await).await;
        }
        scheduler.stop().await.unwrap();
    }
}

#[tokio::test]
async fn a_job_waits_for_a_slot_of_its_lane_or_for_the_one_that_it_follows() {
    let store: Arc<dyn JobStore> = Arc::new(RamStore::new());
    let scheduler = node(&store, "n").slots(2).check_in_interval(Duration::from_secs(1));
    let scheduler = scheduler.declare(Trigger::every("t", HOUR, Work::Hang)).start().await.unwrap();
    let client = scheduler.client();
    // A node that has dealt with a scheduled fire knows of the trigger, and keeps a slot for it.
    client.add(Trigger::at("once", Timestamp::now(), Work::Succeed)).await.unwrap();
    eventually("a fire", async || client.explain("once", None).await.unwrap().last_run).await;
    let first = client.enqueue(Enqueue::new(Work::Hang).priority(1)).await.unwrap();
    let second = client.enqueue(Work::Succeed).await.unwrap();
    let (hold, said) = held(client, &second.key).await;
    assert!(matches!(hold, Hold::NoSlot { nodes, .. } if nodes == ["n"]), "{said}");
    assert!(is_free(client, &first.key).await && is_free(client, "t").await);
    client.add(Trigger::every("other", HOUR, Work::Succeed)).await.unwrap();
    client.run_now("t").await.unwrap();
    assert!(matches!(held(client, "other").await.0, Hold::NoSlot { .. }));

    let follower = client.enqueue(Enqueue::new(Work::Succeed).after(&first)).await.unwrap();
    let holds = client.explain(&follower.key, None).await.unwrap().holds;
    assert!(matches!(&holds[0], Hold::After { job, .. } if **job == *first.key));
    scheduler.stop().await.unwrap();
}

#[tokio::test]
async fn a_retry_that_is_due_goes_before_its_jobs_fires() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store.clone());
    client.add_job(JobDef::new("job", Work::Fail).retries(1)).await.unwrap();
    client.run_now("job").await.unwrap();
    let scheduler = node(&store, "n").start().await.unwrap();
    let explain = async || client.explain("job", None).await.unwrap();
    eventually("it fails", async || explain().await.last_run.is_some()).await;
    assert!(is_free(&client, "job").await);
    scheduler.stop().await.unwrap();

    set_clock("2030-01-07T00:01:00Z");
    let Explanation { holds, sentences, .. } = explain().await;
    assert!(matches!(holds[..], [Hold::RetryFirst, Hold::NoNode]), "{holds:?}");
    assert!(sentences[1].starts_with("Attempt 2 has been due since"), "{sentences:?}");
}

#[tokio::test]
async fn a_declared_trigger_waits_for_a_node_that_declares_it() {
    let (store, _) = store_with_clock();
    let declarer = node(&store, "old").declare(Trigger::every("t", HOUR, Work::Succeed)).standby();
    let declarer = declarer.start().await.unwrap();
    let other = node(&store, "new").start().await.unwrap();
    assert!(matches!(held(other.client(), "t").await.0, Hold::NoDeclarer));
    declarer.stop().await.unwrap();
    assert!(matches!(held(other.client(), "t").await.0, Hold::Unattended { .. }));
    let successor = node(&store, "old").start().await.unwrap();
    assert!(matches!(held(other.client(), "t").await.0, Hold::Orphaned));
    successor.stop().await.unwrap();
    other.stop().await.unwrap();
}
