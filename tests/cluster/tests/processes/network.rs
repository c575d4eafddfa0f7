//! Connections that fail, and a node that freezes with one open.

use campanile::Timestamp;
use campanile::store::{Access, JobStore, Lock, RecordId, Space};
use campanile_cluster_tests::{Plan, Work};
use campanile_simulation::history::Execution;
use campanile_tests::{Relay, eventually};
use tokio::time::sleep;

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Lost {
    Statement,
    Reply,
}

#[test]
fn a_connection_dropped_at_any_statement_of_a_claim_or_finish_loses_and_doubles_nothing() {
    let cases = SERVERS.into_iter().flat_map(|it| [(it, Lost::Statement), (it, Lost::Reply)]);
    each(cases, async |(backend, lost)| {
        let cluster = Cluster::new(backend.database().await, ticks(LONG, 1, every(150)));
        let [node] = cluster.start().await;
        let relay = node.relay();
        // From one start to the next lie all the statements of a finish and of a claim.
        let mut statements = u64::MAX;
        for _ in 0..8 {
            let before = relay.messages();
            node.fires().await;
            statements = statements.min(relay.messages() - before);
        }
        let springs = async |arm: &dyn Fn(&Relay)| {
            let due = node.fires().await.scheduled + millis(110);
            sleep(due.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
            arm(relay);
            eventually("the connection to be dropped", async || !relay.is_armed()).await;
        };
        for nth in 1..=statements + 2 {
            match lost {
                Lost::Statement => springs(&|relay| relay.drop_message(nth)).await,
                Lost::Reply => springs(&|relay| relay.drop_reply(nth)).await,
            }
        }
        eventually("the reply to a claim's commit to be lost", async || {
            springs(&Relay::drop_commit_reply).await;
            node.log().contains("a claim's commit went unanswered")
        })
        .await;
        assert_undisturbed(&cluster.verify().await);
    });
}

#[test]
fn a_node_whose_connections_go_silent_dials_again() {
    each(SERVERS, async |backend| {
        let cluster = Cluster::new(backend.database().await, ticks(SHORT, 5, every(200)));
        let [node] = cluster.start().await;
        node.fires().await;
        node.relay().swallow();
        cluster.verify().await;
    });
}

#[test]
fn round_trips_of_a_second_cost_no_lease_and_no_run_at_the_default_check_in() {
    each(SERVERS, async |backend| {
        let mut plan = Plan::new(campanile::DEFAULT_CHECK_IN);
        let lease = plan.lease();
        plan.job("long", Work::Held, exclusive().takeover_after(lease));
        plan.trigger("long", "long", at_once());
        plan.job("tick", Work::UpTo(0), overlapping()).trigger("tick", "tick", each_second());
        let cluster = Cluster::new(backend.database().await, plan);
        let [node] = cluster.start().await;
        cluster.running("long").await;
        node.fires().await;

        node.relay().delay(millis(500));
        let slowed = Timestamp::now();
        let outlasts = async || cluster.info(&node).await.checked_in_at > Some(slowed + lease);
        eventually("a check-in after a whole lease", outlasts).await;
        let fired = |run: &Execution| run.job == "tick" && run.scheduled > slowed;
        cluster.run("a fire on the slow store", fired).await;
        node.relay().heal();
        println!("{}", node.log());
        assert_undisturbed(&cluster.verify().await);
    });
}

async fn is_locked(store: &dyn JobStore, trigger: &str) -> bool {
    let mut probe = store.begin("default", Access::Write).await.unwrap();
    probe.get(&[RecordId::new(Space::JOB, trigger)], Lock::Skip).await.unwrap().items.is_empty()
}

#[test]
fn a_node_frozen_inside_a_claim_holds_up_only_its_own_triggers_and_not_for_long() {
    each(SERVERS, async |backend| {
        let (database, mut plan) = (backend.database().await, ticks(LONG, 1, each_second()));
        // With a record apart from its job's, only a claim locks the trigger.
        plan.job("job", Work::UpTo(0), overlapping()).trigger("held", "job", every(100));
        let cluster = Cluster::new(database.clone(), plan);
        let standby = Setup { standby: true, ..Setup::default() };
        let [a, b] = cluster.start_as([Setup::default(), standby]).await;
        let (store, client) = (database.store().await, cluster.client().await);
        a.relay().delay(millis(5));

        // The claim may happen to hold both triggers, or the machine be too slow to show it all.
        eventually("a peer to go on beside a frozen claim, and to warn of it", async || {
            a.freeze();
            sleep(millis(50)).await;
            if is_locked(&*store, "held").await {
                let (frozen, logged) = (Timestamp::now(), b.log().len());
                client.activate(&b.name).await.unwrap();
                let goes_on = |run: &Execution| run.job == "tick-0" && run.scheduled > frozen;
                let frees = |run: &Execution| run.job == "job" && run.during.start > frozen;
                let freed = cluster.run("the frozen node's trigger to be freed", frees).await;
                let first = b.runs().into_iter().find(goes_on);
                let warned = b.log()[logged..].contains("holds their lock");
                if warned && first.is_some_and(|run| run.during.start < freed.during.start) {
                    return true;
                }
                client.standby(&b.name).await.unwrap();
            }
            a.thaw();
            false
        })
        .await;
        a.thaw();
        cluster.verify().await;
    });
}
