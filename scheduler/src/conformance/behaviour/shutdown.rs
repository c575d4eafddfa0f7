use std::time::Duration;

use super::{Held, Quick, Rig, hour, hourly, linger};
use crate::Outcome::{Interrupted, Succeeded};
use crate::{Enqueue, JobEnd, Scheduler};

fn stop(node: Scheduler) -> tokio::task::JoinHandle<()> {
    tokio::spawn(async move { node.stop().await.unwrap() })
}

pub(crate) async fn a_stop_signals_claims_no_more_and_lets_runs_finish(rig: Rig) {
    let node = rig.start(rig.node().grace(None).declare(hourly("job", Held))).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    let stopped = stop(node);
    call.cx.stopping().await;
    linger().await;
    rig.client().enqueue(Quick).await.unwrap();
    linger().await;
    assert!(!call.cx.is_cancelled() && !stopped.is_finished());
    call.succeed();
    stopped.await.unwrap();
    assert_eq!(rig.outcomes("job").await, [Succeeded]);
    assert_eq!(rig.seen().len(), 1);
}

pub(crate) async fn at_the_deadline_a_run_is_handed_back_ahead_of_waiting_fires(rig: Rig) {
    let node = rig.node().grace(Duration::from_millis(20)).declare(hourly("job", Held));
    let node = rig.start(node).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    let (key, token) = (call.cx.idempotency_key(), call.cx.fencing_token());
    let _peer = rig.declare([hourly("job", Held)]).await;
    rig.reach(hour(2)).await;
    let stopped = stop(node);
    call.cx.cancelled().await;
    drop(call);
    stopped.await.unwrap();

    let rerun = rig.call().await;
    assert_eq!((rerun.cx.scheduled_at(), rerun.cx.attempt()), (hour(1), 2));
    assert_eq!(rerun.cx.idempotency_key(), key);
    assert!(rerun.cx.fencing_token() > token);
    rerun.succeed();
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(2));
    assert_eq!(rig.recorded("job", 3).await, [Interrupted, Succeeded, Succeeded]);
}

pub(crate) async fn a_run_that_is_not_to_be_rerun_is_recorded_as_interrupted(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("job", Held).rerun(false)]).await;
    let enqueued = client.enqueue(Enqueue::new(Held).rerun(false)).await.unwrap();
    let node = rig.start(rig.node().grace(Duration::ZERO)).await;
    rig.go_to(hour(1)).await;
    let calls = rig.calls(2).await;
    let stopped = stop(node);
    for call in calls {
        call.cx.cancelled().await;
    }
    stopped.await.unwrap();
    let _node = rig.worker().await;
    rig.settle().await;
    rig.assert_no_call();
    assert_eq!(rig.outcomes("job").await, [Interrupted]);
    assert_eq!(
        client.wait::<()>(enqueued).await.unwrap(),
        JobEnd::Dead("its node was stopped".into())
    );
}
