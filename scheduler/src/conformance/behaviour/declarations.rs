use std::time::Duration;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour, until};
use crate::Outcome::Succeeded;
use crate::inspect::TriggerState;
use crate::store::{Flags, Space};
use crate::{Client, Declarations, Error, JobDef, Misfire, Pause, Scope, Trigger};

pub(crate) async fn declaring_again_keeps_the_phase_and_the_missed_fire(rig: Rig) {
    let trigger = || [Trigger::every("job", HOUR, Quick)];
    let stored = rig.now().await;
    let node = rig.declare(trigger()).await;
    let first = rig.next_fire("job").await.unwrap();
    assert!(stored + HOUR <= first && first <= rig.now().await + HOUR);
    node.stop().await.unwrap();

    rig.go_to(first - 20 * MINUTE).await;
    rig.declare(trigger()).await.stop().await.unwrap();
    assert_eq!(rig.next_fire("job").await, Some(first));

    rig.go_to(first + 20 * MINUTE).await;
    let _node = rig.declare(trigger()).await;
    rig.settle().await;
    assert_eq!(rig.ran("job"), [first]);
    assert_eq!(rig.next_fire("job").await, Some(first + HOUR));
}

pub(crate) async fn a_finished_trigger_stays_finished_when_declared_again(rig: Rig) {
    let triggers = || [Trigger::at("once", hour(1), Quick), hourly("ends", Quick).end(hour(1))];
    let node = rig.declare(triggers()).await;
    rig.reach(hour(1)).await;
    node.stop().await.unwrap();
    let _node = rig.declare(triggers()).await;
    rig.reach(hour(2)).await;
    for key in ["once", "ends"] {
        assert_eq!(rig.outcomes(key).await, [Succeeded]);
        assert_eq!(rig.trigger(key).await.state, TriggerState::Finished);
    }
}

pub(crate) async fn a_removed_line_fires_only_on_old_nodes_and_is_then_orphaned(rig: Rig) {
    let node = |name| rig.node().service_name("shop").name(name);
    let old = rig.start(node("old").declare(hourly("job", Quick))).await;
    let _new = rig.start(node("new")).await;
    for n in 1..=3 {
        rig.reach(hour(n)).await;
    }
    assert_eq!(rig.client().orphans().await.unwrap(), [""; 0]);
    old.stop().await.unwrap();
    rig.reach(hour(4)).await;
    assert_eq!(rig.ran("job"), hours(1..=3));
    assert!(rig.seen().iter().all(|seen| seen.node == "old"));
    let is_retired = async || rig.trigger("job").await.state == TriggerState::Orphaned;
    until("the trigger to be retired", async || is_retired().await.then_some(())).await;

    rig.reach(hour(6) + 30 * MINUTE).await;
    let _back = rig.declare([hourly("job", Quick)]).await;
    rig.settle().await;
    rig.reach(hour(7)).await;
    assert_eq!(rig.ran("job"), hours([1, 2, 3, 7]), "it should make up nothing");
}

pub(crate) async fn a_trigger_whose_node_is_down_waits_for_it(rig: Rig) {
    let declarer = || rig.node().name("a").declare(hourly("job", Quick).misfire(Misfire::FireAll));
    let first = rig.start(declarer()).await;
    let _other = rig.start(rig.node().name("b").declare(hourly("other", Quick))).await;
    first.stop().await.unwrap();
    rig.reach(hour(2)).await;
    assert_eq!(rig.trigger("job").await.state, TriggerState::Unattended);
    assert_eq!(rig.client().prune().await.unwrap(), [""; 0]);

    let _back = rig.start(declarer()).await;
    rig.recorded("job", 2).await;
    assert_eq!(rig.ran("job"), hours([1, 2]));
}

pub(crate) async fn prune_deletes_orphans_and_nothing_else(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("added", Quick)]).await;
    let linked = Trigger::for_job("linked", "shared", on_the_hour());
    let old = rig.node().declare(hourly("gone", Quick)).declare(hourly("kept", Quick));
    let old = old.declare_job(JobDef::new("shared", Quick)).declare(linked);
    rig.start(old).await.stop().await.unwrap();
    assert_eq!(client.prune().await.unwrap(), [""; 0], "with no node there are no orphans");

    let _node = rig.declare([hourly("kept", Quick)]).await;
    assert_eq!(client.orphans().await.unwrap(), ["gone", "linked", "shared"]);
    assert_eq!(client.prune().await.unwrap(), ["gone", "linked", "shared"]);
    assert_eq!(rig.keys(Space::JOB, Flags::empty()).await, ["added", "kept"]);
    assert_eq!(rig.keys(Space::LINK, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn of_differing_declarations_the_latest_is_in_force_while_its_node_lives(
    rig: Rig,
) {
    let daily = |at: u8| [Trigger::cron("job", format!("0 {at} * * *"), Quick)];
    let fires_at = async |n| {
        until(&format!("the next fire to be at hour {n}"), async || {
            (rig.next_fire("job").await == Some(hour(n))).then_some(())
        })
        .await
    };
    let (first, second) = (rig.declare(daily(5)).await, rig.declare(daily(6)).await);
    assert_eq!(rig.next_fire("job").await, Some(hour(6)));
    let third = rig.declare(daily(7)).await;
    assert_eq!(rig.next_fire("job").await, Some(hour(7)));
    third.stop().await.unwrap();
    fires_at(6).await;

    first.redeclare(daily(8).into_iter().collect()).await.unwrap();
    fires_at(8).await;
    rig.reach(hour(8)).await;
    assert_eq!(rig.ran("job"), hours([8]));
    first.stop().await.unwrap();
    fires_at(30).await;
    drop(second);
}

pub(crate) async fn a_reload_adds_and_orphans_without_disturbing_a_run(rig: Rig) {
    let node = rig.declare([hourly("running", Held), hourly("dropped", Quick)]).await;
    rig.reach(hour(1)).await;
    let call = rig.call().await;
    let refused = node.redeclare([Trigger::cron("new", "soon", Quick)].into_iter().collect()).await;
    assert!(matches!(refused, Err(Error::Invalid(_))), "{refused:?}");
    assert_eq!(rig.client().orphans().await.unwrap(), [""; 0]);

    let next = [hourly("running", Held), hourly("new", Quick)];
    node.redeclare(next.into_iter().collect()).await.unwrap();
    rig.reach(hour(2)).await;
    assert!(!call.cx.is_cancelled());
    assert_eq!((rig.ran("dropped"), rig.ran("new")), (hours([1]), hours([2])));
}

pub(crate) async fn an_operator_cannot_change_what_a_live_node_declares(rig: Rig) {
    let client = rig.client();
    let node = rig.start(rig.node().name("web-1").declare(hourly("job", Quick))).await;
    for refused in [
        client.reschedule("job", on_the_hour()).await,
        client.add(hourly("job", Quick).replace()).await,
        client.delete_trigger("job").await,
        client.delete_job("job").await,
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains("\"web-1\"") && message.contains("pause"), "{message}");
    }
    client.pause(Scope::trigger("job"), Pause::new()).await.unwrap();
    client.run_now("job").await.unwrap();
    rig.seen_at_least(1).await;
    node.stop().await.unwrap();
    client.delete_trigger("job").await.unwrap();
    assert_eq!(rig.keys(Space::JOB, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn all_mistakes_are_reported_together_and_nothing_is_stored(rig: Rig) {
    let triggers = [
        hourly("fine", Quick),
        Trigger::cron("expression", "0 61 * * * ?", Quick),
        hourly("zone", Quick).zone("Europe/Kiew"),
        hourly("bounds", Quick).start(hour(2)).end(hour(1)),
        Trigger::every("interval", Duration::ZERO, Quick),
        hourly("calendar", Quick).calendar("holidays"),
        Trigger::cron("never", "0 0 30 2 *", Quick),
        hourly("takeover", Quick).takeover_after(Duration::from_secs(1)),
    ];
    let at_fault = |result: Result<(), Error>| {
        let Err(Error::Invalid(problems)) = result else { panic!("{result:?}") };
        let mut keys: Vec<_> = problems.into_iter().map(|problem| problem.key).collect();
        keys.sort();
        keys.join(" ")
    };
    let added = at_fault(rig.client().add_all(triggers.clone()).await);
    assert_eq!(added, "bounds calendar expression interval never takeover zone");

    let node = rig.node().name("node").slots(0).declare_all(triggers.into_iter().collect());
    let node = node
        .declare_job(JobDef::of_kind("handler", "unknown", ()))
        .declare(hourly("alert", Quick).on_failure("misspelt"))
        .declare(Trigger::for_job("job", "missing", on_the_hour()));
    assert_eq!(
        at_fault(node.start().await.map(drop)),
        "alert bounds calendar expression handler interval job never node takeover zone"
    );
    for space in [Space::JOB, Space::NODE] {
        assert_eq!(rig.keys(space, Flags::empty()).await, [""; 0]);
    }
}

pub(crate) async fn namespaces_share_no_keys_pauses_or_nodes(rig: Rig) {
    let other = format!("{}-2", rig.client().namespace());
    let (own, peer) = (hourly("job", Quick), hourly("job", Quick).start(hour(2)));
    let _own = rig.start(rig.node().name("own").declare(own)).await;
    let _peer = rig.start(rig.node().name("peer").namespace(&other).declare(peer)).await;
    rig.reach(hour(1)).await;
    rig.client().pause(Scope::All, Pause::new()).await.unwrap();
    rig.reach(hour(2)).await;
    let seen = rig.seen_at_least(2).await;
    let seen: Vec<_> = seen.iter().map(|seen| (&*seen.node, seen.at)).collect();
    assert_eq!(seen, [("own", hour(1)), ("peer", hour(2))]);
    let standby = Client::in_namespace(rig.store(), &other).unwrap().standby("own").await;
    assert!(matches!(standby, Err(Error::NotFound { .. })), "{standby:?}");
}

pub(crate) async fn nodes_whose_machines_imply_different_zones_do_not_mix(rig: Rig) {
    let node = |zone: &str| rig.node().implied_zone(zone.parse().unwrap());
    let first = rig.start(node("Europe/Rome")).await;
    let refused = node("Asia/Tokyo").start().await.unwrap_err().to_string();
    assert!(refused.contains("in Europe/Rome"), "{refused}");
    first.stop().await.unwrap();
    rig.start(node("Asia/Tokyo")).await.stop().await.unwrap();
}

pub(crate) async fn a_reload_into_another_zone_is_refused_only_while_a_peer_differs(rig: Rig) {
    let in_rome = || rig.node().implied_zone("Europe/Rome".parse().unwrap());
    let mut in_tokyo = Declarations::new();
    in_tokyo.implied_zone("Asia/Tokyo".parse().unwrap()).trigger(hourly("new", Quick));
    let (peer, node) = (rig.start(in_rome()).await, rig.start(in_rome()).await);
    let refused = node.redeclare(in_tokyo.clone()).await.unwrap_err().to_string();
    assert!(refused.contains("in Europe/Rome"), "{refused}");
    assert_eq!(rig.keys(Space::JOB, Flags::empty()).await, [""; 0]);

    peer.stop().await.unwrap();
    node.redeclare(in_tokyo).await.unwrap();
    let refused = in_rome().start().await.unwrap_err().to_string();
    assert!(refused.contains("in Asia/Tokyo"), "{refused}");
}
