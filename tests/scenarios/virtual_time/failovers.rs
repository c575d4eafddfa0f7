//! A store that forgets its last commits at an awkward moment.

use campanile::conformance::behaviour::{Held, MINUTE, Quick, hourly};
use campanile::inspect::FindingKind;
use campanile::store::{Access, Changes, Record, Scan, Space};
use campanile::{Declarations, Enqueue, Outcome};

use super::*;

impl Stage {
    /// Every record, as a replica has them that hears of nothing more.
    async fn replica(&self) -> Vec<Record> {
        let (store, mut all) = (self.store(), Vec::new());
        let mut txn = store.begin(self.client().namespace(), Access::Read).await.unwrap();
        for space in ('a'..='z').filter_map(Space::from_letter) {
            all.extend(txn.scan(&Scan::of(space), 1000).await.unwrap().items);
        }
        all
    }

    /// Puts those records in the place of all that the store has. History stays.
    async fn fail_over(&self, replica: Vec<Record>) {
        let delete = self.replica().await.into_iter().map(|it| (it.id, it.version)).collect();
        for changes in [
            Changes { delete, ..Changes::default() },
            Changes { insert: replica, ..Changes::default() },
        ] {
            let txn = self.store().begin(self.client().namespace(), Access::Write).await.unwrap();
            txn.commit(&changes).await.unwrap();
        }
    }
}

/// A stage whose first node has just checked in, so that it finds nothing out for a while.
async fn staged(declared: Declarations) -> (Stage, Host) {
    let stage = Stage::new().await;
    let host = stage.host(Duration::ZERO, |node| node.declare_all(declared)).await;
    sleep(SECOND).await;
    (stage, host)
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_end_is_forgotten_while_its_node_says_goodbye_is_taken_over() {
    let (stage, host) = staged([hourly("job", Held)].into_iter().collect()).await;
    stage.client().run_now("job").await.unwrap();
    let call = stage.call().await;
    let replica = stage.replica().await;
    call.succeed();
    stage.recorded("job", 1).await;

    host.line.cut_after_commit();
    let failover = async {
        sleep(SECOND).await;
        stage.fail_over(replica).await;
        host.line.cut(false);
    };
    tokio::join!(host.node.stop(), failover).0.unwrap();
    let _next = stage.host(Duration::ZERO, |node| node.declare(hourly("job", Held))).await;
    assert_eq!(stage.call().await.cx.attempt(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_timed_out_and_then_loses_its_place_is_dropped_at_once() {
    let stage = Stage::new().await;
    let alive = Arc::new(());
    let watched = Arc::downgrade(&alive);
    let hang = move |(): (), _: Context| {
        let alive = watched.upgrade();
        async move {
            sleep(MINUTE).await;
            drop(alive);
            Ok(())
        }
    };
    let _host =
        stage.host(Duration::ZERO, |it| it.handle_kind("hang", Ending::Dropped, hang)).await;
    sleep(SECOND).await;
    let (client, replica) = (stage.client(), stage.replica().await);
    let first = Enqueue::of_kind("hang", ()).timeout(5 * SECOND);
    client.enqueue(first.exclusive_key("key")).await.unwrap();
    sleep(SECOND).await;
    stage.fail_over(replica).await;
    client.enqueue(Enqueue::new(Held).exclusive_key("key")).await.unwrap();
    let _second = stage.call().await;
    assert_eq!(Arc::strong_count(&alive), 2);
    sleep(CHECK_IN).await;
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[tokio::test(start_paused = true)]
async fn a_follower_is_not_put_back_while_the_store_has_it_waiting() {
    let (stage, _host) = staged(Declarations::new()).await;
    let client = stage.client();
    let first = client.enqueue(Enqueue::new(Held).delay(SECOND)).await.unwrap();
    client.enqueue(Enqueue::new(Held).after(first)).await.unwrap();
    let replica = stage.replica().await;
    stage.call().await.succeed();
    let follower = stage.call().await;
    stage.fail_over(replica).await;
    let again = stage.call().await;
    sleep(LEASE).await;
    assert!(follower.cx.is_cancelled());

    let job = follower.cx.job().to_owned();
    drop((follower, again));
    stage.call().await.succeed();
    assert_eq!(stage.recorded(&job, 1).await, [Outcome::Succeeded]);
}

#[tokio::test(start_paused = true)]
async fn a_step_that_is_put_back_does_not_start_again() {
    let mut pipeline = Declarations::from_iter([hourly("root", Quick)]);
    pipeline.job(JobDef::new("step", Held).after("root").exclusive_key("key"));
    let (stage, host) = staged(pipeline).await;
    let client = stage.client();
    client.enqueue(Enqueue::new(Held).exclusive_key("key")).await.unwrap();
    let in_the_way = stage.call().await;
    client.run_now("root").await.unwrap();
    stage.recorded("root", 1).await;
    client.standby(host.node.name()).await.unwrap();
    in_the_way.succeed();
    sleep(SECOND).await;

    let replica = stage.replica().await;
    client.activate(host.node.name()).await.unwrap();
    let step = stage.call().await;
    // So that the node has put the run back before it claims anything.
    client.standby(host.node.name()).await.unwrap();
    sleep(SECOND).await;
    stage.fail_over(replica).await;
    sleep(LEASE).await;
    client.activate(host.node.name()).await.unwrap();
    step.succeed();
    sleep(LEASE).await;
    stage.assert_no_call();
    assert_eq!(stage.outcomes("step").await, [Outcome::Succeeded]);
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_is_forgotten_at_once_is_stored_again_in_full() {
    let every = |seconds: u32| [napping("job", Schedule::every(seconds * SECOND), 0)];
    let (stage, host) = staged(every(1000).into_iter().collect()).await;
    let _peer = stage
        .host(Duration::ZERO, |node| node.declare_all(every(1000).into_iter().collect()))
        .await;
    sleep(SECOND).await;
    let replica = stage.replica().await;
    host.node.redeclare(every(2000).into_iter().collect()).await.unwrap();
    stage.fail_over(replica).await;
    sleep(LEASE).await;
    let findings = stage.client().findings().await.unwrap();
    assert!(findings.iter().any(|it| it.kind == FindingKind::DifferingDeclarations));
}
