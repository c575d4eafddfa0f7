//! Nodes that are killed, and code that panics.

use std::collections::BTreeSet;

use campanile::conformance::behaviour::{Held, MINUTE, Quick};
use campanile::store::Space;
use campanile::{Enqueue, JobResult, Outcome, Pause, Scope};

use super::*;
use crate::assert_no_attempt_ran_twice;

#[tokio::test(start_paused = true)]
async fn an_exclusive_run_lasts_twenty_leases_and_moves_a_lease_after_its_node_dies() {
    let stage = Stage::new().await;
    stage.add([secondly("job", Held).takeover_after(LEASE)]).await;
    let holder = stage.plain_host().await;
    let run = stage.call().await;
    let _peers = (stage.plain_host().await, stage.plain_host().await);
    sleep(20 * LEASE).await;
    stage.assert_no_call();
    assert!(!run.cx.is_cancelled());

    holder.kill();
    let (key, killed) = (run.cx.idempotency_key(), stage.now().await);
    drop(run);
    let next = stage.call().await;
    assert_eq!((next.cx.idempotency_key(), next.cx.attempt()), (key, 2));
    let allowed = stage.checked_in(&holder).await + LEASE..=killed + LEASE + CHECK_IN;
    assert!(allowed.contains(&next.cx.started_at()), "{} for {allowed:?}", next.cx.started_at());
}

/// To the new node, a day's silence looks just like a clock that has jumped by a day.
#[tokio::test(start_paused = true)]
async fn a_new_node_waits_out_a_takeover_by_its_own_clock_however_long_that_is() {
    for wait in [2 * MINUTE, 60 * MINUTE] {
        let stage = Stage::new().await;
        stage.client().enqueue(Enqueue::new(Held).takeover_after(wait)).await.unwrap();
        let holder = stage.plain_host().await;
        let run = stage.call().await;
        holder.kill();
        drop(run);
        sleep(24 * 60 * MINUTE).await;

        let (_peer, started) = (stage.plain_host().await, stage.now().await);
        sleep(wait).await;
        let again = stage.call().await.cx.started_at();
        assert!((started + wait..started + wait + SECOND).contains(&again), "{again}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_moves_even_if_the_record_of_its_dead_node_cannot_be_read() {
    let stage = Stage::new().await;
    stage.client().enqueue(Held).await.unwrap();
    let holder = stage.plain_host().await;
    let run = stage.call().await;
    holder.kill();
    drop(run);
    stage.tamper(Space::NODE, &holder.node.id().to_string(), "{", "damaged").await;
    let _peer = stage.plain_host().await;
    sleep(MINUTE).await;
    stage.assert_no_call();
    sleep(15 * MINUTE).await;
    assert_eq!(stage.call().await.cx.attempt(), 2);
}

#[tokio::test(start_paused = true)]
async fn twenty_kills_of_the_busiest_node_just_before_an_instant_lose_no_occurrence() {
    let stage = Stage::new().await;
    stage.add((0..10).map(|n| secondly(n, Quick))).await;
    let host = || stage.host(millis(20), |node| node.slots(4));
    let mut hosts = [host().await, host().await, host().await];
    for kill in 1..=20 {
        stage.sleep_until(start() + 3 * kill * SECOND - millis(100)).await;
        let seen = stage.seen();
        let runs = |host: &&mut Host| seen.iter().filter(|it| it.node == host.node.name()).count();
        let busiest = hosts.iter_mut().max_by_key(runs).unwrap();
        busiest.kill();
        *busiest = host().await;
    }
    sleep(MINUTE).await;
    for n in 0..10 {
        stage.assert_recorded(&n.to_string(), seconds(start(), 90)).await;
    }
    assert_no_attempt_ran_twice(&stage);
}

#[tokio::test(start_paused = true)]
async fn after_two_hundred_kills_triggers_advance_and_an_overdue_one_is_reported() {
    let (stage, mut chance) = (Stage::new().await, fastrand::Rng::with_seed(1));
    let keys = ["0", "1", "2", "3", "4"];
    stage.add(keys.map(|key| napping(key, Schedule::every(SECOND), 300))).await;
    let stranded = Timing::new(Schedule::every(SECOND));
    let stranded = Trigger::with_job(JobDef::of_kind("stranded", "unknown", ()), stranded);
    stage.add([stranded, secondly("paused", Quick)]).await;
    stage.client().pause(Scope::trigger("paused"), Pause::new()).await.unwrap();

    let host = || stage.host(millis(20), |node| node.check_in_interval(SECOND / 2));
    let mut hosts = [host().await, host().await, host().await];
    stage.sleep_until(start()).await;
    for _ in 0..200 {
        sleep(millis(chance.u64(..1000))).await;
        let victim = &mut hosts[chance.usize(..3)];
        victim.kill();
        *victim = host().await;
    }
    let calm = stage.now().await;
    sleep(10 * SECOND).await;

    let mut outcomes = BTreeSet::new();
    for key in keys {
        stage.assert_recorded(key, seconds(start(), 200).take_while(|&at| at <= calm)).await;
        let history = stage.history(key).await;
        let last = history.last().unwrap();
        assert!(last.outcome == Outcome::Succeeded && last.scheduled_at > calm, "{last:?}");
        outcomes.extend(history.iter().map(|run| run.outcome.to_string()));
    }
    assert!(outcomes.contains("interrupted"), "no kill met a run");
    assert_eq!(stage.ran("paused"), []);
    let overdue = stage.client().status().await.unwrap().overdue_triggers.first;
    assert_eq!(Vec::from_iter(overdue.iter().map(|it| &*it.key)), ["stranded"]);
    for host in &hosts {
        let overdue = host.node.health().overdue_triggers;
        assert_eq!(Vec::from_iter(overdue.iter().map(|it| &*it.key)), ["stranded"]);
    }
}

#[tokio::test(start_paused = true)]
async fn broken_listeners_and_a_panicking_job_lose_no_result_and_no_later_fire() {
    /// Unlike `panic!`, this prints nothing.
    fn bug() -> ! {
        std::panic::resume_unwind(Box::new("a bug"))
    }
    let stage = Stage::new().await;
    let panics = JobDef::of_kind("panics", "panics", ());
    let panics = Trigger::with_job(panics, Timing::new(Schedule::every(SECOND))).start(start());
    stage.add([panics, secondly("sound", Quick)]).await;
    let host = stage.host(Duration::ZERO, |node| {
        let node = node.listen(|_| async { bug() }).listen(|_| std::future::pending());
        node.handle_kind("panics", Ending::Dropped, async |(): (), _: Context| -> JobResult {
            bug()
        })
    });
    let _host = host.await;
    stage.sleep_until(start() + millis(4500)).await;
    assert_eq!(stage.outcomes("panics").await, [Outcome::Failed; 5]);
    assert_eq!(stage.outcomes("sound").await, [Outcome::Succeeded; 5]);
    stage.assert_on_time("sound", start(), 5);
}

#[tokio::test(start_paused = true)]
async fn the_charts_count_once_what_a_node_finished_just_before_it_died() {
    let stage = Stage::new().await;
    let doomed = stage.plain_host().await;
    let enqueue = async |count| {
        stage.client().enqueue_all((0..count).map(|_| Enqueue::new(Quick))).await.unwrap();
    };
    enqueue(15).await;
    sleep(10 * SECOND).await;
    enqueue(20).await;
    sleep(SECOND).await;
    doomed.kill();
    let _peer = stage.plain_host().await;
    enqueue(5).await;
    sleep(3 * MINUTE).await;
    let series = stage.client().series(&Default::default()).await.unwrap();
    assert_eq!(series.buckets.iter().map(|bucket| bucket.runs).sum::<u64>(), 40);
}
