use campanile::conformance::behaviour::{Quick, Rig};
use campanile::schedule::{Schedule, Timing};
use campanile::store::{Access, Lock, RecordId, Space};
use campanile::{Enqueue, Error, JobDef, Misfire, Pause, Scope, Trigger};
use campanile_tests::{Backend, eventually, on_backends};
use futures_util::future::try_join_all;

use crate::meddler::Meddler;
use crate::{assert_no_attempt_ran_twice, millis, rig};

fn often() -> Timing {
    Timing::new(Schedule::every(millis(fastrand::u64(100..300))))
}

/// One of six triggers, which share two jobs.
fn shared(n: usize) -> Trigger {
    Trigger::for_job(format!("ops/{n}"), format!("ops/job-{}", n % 2), often()).replace()
}

async fn operate(rig: &Rig) {
    let client = rig.client();
    for _ in 0..20 {
        let n = fastrand::usize(..6);
        let key = &format!("ops/{n}");
        let scopes = [Scope::trigger(key), Scope::job("ops/job-0"), Scope::group("ops")];
        let done = match fastrand::usize(..6) {
            0 => client.reschedule(key, often()).await,
            1 => client.delete_trigger(key).await,
            2 => client.add_all([shared(n), shared(5 - n)]).await,
            scope => match client.pause(scopes[scope - 3].clone(), Pause::new()).await {
                Ok(()) => client.resume(scopes[scope - 3].clone()).await.map(drop),
                refused => refused,
            },
        };
        assert!(matches!(done, Ok(()) | Err(Error::NotFound { .. })), "{done:?}");
        tokio::time::sleep(millis(10)).await;
    }
}

#[tokio::test]
async fn an_enqueue_that_waits_for_a_lock_holds_up_no_other() {
    let rig = rig(Backend::Postgres).await;
    let client = rig.client();
    let first = client.enqueue(Quick).await.unwrap();
    let mut holder = rig.store().begin(client.namespace(), Access::Write).await.unwrap();
    holder.get(&[RecordId::new(Space::ENQUEUED, first.key.clone())], Lock::Wait).await.unwrap();

    let others = || try_join_all((0..10).map(|_| client.enqueue(Quick)));
    let mut blocked = std::pin::pin!(client.enqueue(Enqueue::new(Quick).after(&first)));
    tokio::select! {
        biased;
        stored = async { others().await.and(others().await) } => drop(stored.unwrap()),
        _ = &mut blocked => panic!("it did not wait for the lock"),
    }
    drop(holder);
    blocked.await.unwrap();
}

on_backends! {
    async fn random_delays_before_claims_double_and_lose_nothing(backend: Backend) {
        let rig = rig(backend).await;
        let mut nodes = Vec::new();
        for _ in 0..3 {
            let store = Meddler::new(rig.store()).delaying(millis(0), millis(100));
            nodes.push(rig.start(rig.node_on(store).slots(20)).await);
        }
        let ten_times =
            |n: u32| Trigger::new(n.to_string(), Schedule::repeating(millis(100), 9), Quick);
        rig.add((0..50).map(|n| ten_times(n).misfire(Misfire::FireAll))).await;
        rig.seen_at_least(500).await;
        rig.settle().await;
        assert_eq!(rig.seen().len(), 500);
        assert_no_attempt_ran_twice(&rig);
    }

    async fn operators_meet_no_deadlock_while_three_nodes_fire(backend: Backend) {
        let rig = rig(backend).await;
        for job in ["ops/job-0", "ops/job-1"] {
            rig.client().add_job(JobDef::new(job, Quick)).await.unwrap();
        }
        rig.add((0..6).map(shared)).await;
        let _nodes = [rig.worker().await, rig.worker().await, rig.worker().await];
        tokio::join!(operate(&rig), operate(&rig), operate(&rig));

        rig.add((0..6).map(shared)).await;
        let end = rig.now().await;
        for key in (0..6).map(|n| Some(format!("ops/{n}"))) {
            let fires = async || rig.seen().iter().any(|seen| seen.trigger == key && seen.at > end);
            eventually(&format!("{key:?} to fire again"), fires).await;
        }
        assert_no_attempt_ran_twice(&rig);
    }
}
