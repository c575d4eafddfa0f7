use super::{Held, MINUTE, Quick, Rig, hour, hourly, linger};
use crate::{Enqueue, Misfire, Trigger};

pub(crate) async fn a_node_runs_no_more_than_its_slots(rig: Rig) {
    rig.client().enqueue_all((0..5).map(|_| Held)).await.unwrap();
    let _node = rig.start(rig.node().slots(3)).await;
    let mut calls = rig.calls(3).await;
    linger().await;
    rig.assert_no_call();
    calls.pop();
    calls.push(rig.call().await);
    linger().await;
    rig.assert_no_call();
}

pub(crate) async fn scheduled_fires_go_by_instant_and_then_priority(rig: Rig) {
    let at = |key, minutes, priority| {
        Trigger::at(key, hour(1) + minutes * MINUTE, Quick).priority(priority)
    };
    rig.add([at("4", 2, 0), at("3", 2, 9), at("2", 1, -1), at("1", 1, 3), at("5", 3, 99)]).await;
    rig.go_to(hour(2)).await;
    let _node = rig.start(rig.node().slots(1)).await;
    let order: Vec<_> = rig.seen_at_least(5).await.into_iter().map(|seen| seen.job).collect();
    assert_eq!(order, ["1", "2", "3", "4", "5"]);
}

pub(crate) async fn the_backlog_goes_by_priority_and_then_instant(rig: Rig) {
    let job = |rank, n, priority| Enqueue::of_kind("quick", rank).at(hour(n)).priority(priority);
    let jobs = [job(4, -1, 0), job(3, -2, 0), job(5, -9, -1), job(2, -1, 7), job(1, -2, 7)];
    rig.client().enqueue_all(jobs).await.unwrap();
    let _node = rig.start(rig.node().slots(1)).await;
    let order: Vec<_> = rig.seen_at_least(5).await.into_iter().map(|seen| seen.args).collect();
    assert_eq!(order, [1, 2, 3, 4, 5]);
}

pub(crate) async fn a_backlog_leaves_a_quarter_of_the_slots_to_scheduled_fires(rig: Rig) {
    let _node = rig.start(rig.node().slots(8).declare(hourly("billing", Held))).await;
    rig.settle().await;
    rig.client().enqueue_all((0..20).map(|_| Held)).await.unwrap();
    let _emails = rig.calls(6).await;
    linger().await;
    rig.assert_no_call();
    rig.go_to(hour(1)).await;
    assert_eq!(rig.call().await.cx.job(), "billing");
}

pub(crate) async fn a_flood_of_fires_leaves_a_quarter_of_the_slots_to_the_backlog(rig: Rig) {
    rig.add((0..20).map(|n| hourly(&format!("fire-{n}"), Held))).await;
    rig.client().enqueue_all((0..5).map(|_| Held)).await.unwrap();
    rig.go_to(hour(1)).await;
    let _node = rig.start(rig.node().slots(8)).await;
    let calls = rig.calls(8).await;
    assert_eq!(calls.iter().filter(|call| call.cx.trigger().is_none()).count(), 2);
}

pub(crate) async fn catching_up_starves_no_other_trigger(rig: Rig) {
    rig.add([hourly("behind", Held).misfire(Misfire::FireAll)]).await;
    rig.go_to(hour(1000) + 30 * MINUTE).await;
    let _node = rig.start(rig.node().slots(1).declare(hourly("timely", Held))).await;
    let first = rig.call().await;
    assert_eq!(first.cx.scheduled_at(), hour(1));
    rig.go_to(hour(1001)).await;
    first.succeed();
    rig.call().await.succeed();
    rig.call().await.succeed();
    assert_eq!(rig.ran("timely"), [hour(1001)]);
}

pub(crate) async fn a_single_late_fire_does_not_wait_behind_a_backlog(rig: Rig) {
    let client = rig.client();
    let _node = rig.start(rig.node().name("n").slots(2).declare(hourly("job", Held))).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(2) + 30 * MINUTE).await;
    client.enqueue_all((0..5).map(|_| Enqueue::new(Held).priority(9))).await.unwrap();
    let _email = rig.call().await;

    // The slot is offered again only once the late fire is back in a queue.
    client.standby("n").await.unwrap();
    first.succeed();
    rig.recorded("job", 1).await;
    client.activate("n").await.unwrap();
    let next = rig.call().await;
    assert_eq!((next.cx.job(), next.cx.scheduled_at()), ("job", hour(2)));
}
