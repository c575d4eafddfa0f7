//! Jobs that wait for many others.

use serde_json::json;

use super::history::trim;
use super::{HOUR, Held, Quick, Rig, hour, until};
use crate::inspect::{Hold, JobState};
use crate::store::{Flags, Space};
use crate::{Enqueue, JobEnd, JobError, Retention};

pub(crate) async fn a_job_waits_for_all_that_it_follows_and_reads_their_results(rig: Rig) {
    let client = rig.client();
    let _nodes = [rig.worker().await, rig.worker().await];
    let early = client.enqueue(Held).await.unwrap();
    rig.call().await.end(Ok(json!("early")));
    client.wait::<String>(&early).await.unwrap();
    let [a, b] = [client.enqueue(Held).await.unwrap(), client.enqueue(Held).await.unwrap()];
    let mut calls = rig.calls(2).await;
    calls.sort_by_key(|call| call.cx.job() == &*a.key);
    let last = client.enqueue(Enqueue::new(Held).after(&a).after(&early).after(&b)).await.unwrap();

    calls.remove(0).end(Ok(json!("b")));
    rig.settle().await;
    rig.assert_no_call();
    let holds = client.explain(&last.key, None).await.unwrap().holds;
    assert!(matches!(&holds[..], [Hold::After { job, .. }] if **job == *a.key), "{holds:?}");

    calls.remove(0).end(Ok(json!("a")));
    let results = rig.call().await.cx.results::<String>().await.unwrap();
    let expected = [(&a, "a"), (&early, "early"), (&b, "b")];
    assert_eq!(results, expected.map(|(job, result)| (job.key.to_string(), result.to_string())));
}

pub(crate) async fn many_to_one_to_many_each_start_once_and_in_order_on_two_nodes(rig: Rig) {
    let client = rig.client();
    let first = client.enqueue_all((0..600).map(|_| Quick)).await.unwrap();
    let middle = client.enqueue(Enqueue::new(Quick).after_all(&first)).await.unwrap();
    let last = (0..1300).map(|_| Enqueue::new(Quick).after(&middle));
    client.enqueue_all(last).await.unwrap();
    assert_eq!(client.job(&middle.key).await.unwrap().job.waits_for, 600);

    let _nodes = [rig.worker().await, rig.worker().await];
    rig.seen_at_least(1901).await;
    rig.settle().await;
    let mut seen: Vec<_> = rig.seen().into_iter().map(|seen| seen.job).collect();
    assert_eq!(*seen[600], *middle.key);
    seen[..600].sort();
    assert!(seen.iter().zip(&first).all(|(ran, job)| **ran == *job.key));
    seen.sort();
    seen.dedup();
    assert_eq!((seen.len(), rig.seen().len()), (1901, 1901));
}

pub(crate) async fn a_follower_outwaits_a_dead_letter_and_is_cancelled_with_any_other(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let failing = client.enqueue(Held).await.unwrap();
    let later = client.enqueue(Enqueue::new(Quick).at(hour(5))).await.unwrap();
    let follower = Enqueue::new(Quick).after(&later).after(&failing).unique_key("once");
    let stored = client.enqueue(follower).await.unwrap();
    rig.call().await.end(Err(JobError::give_up("not yet")));
    rig.settle().await;
    assert_eq!(client.job(&stored.key).await.unwrap().job.state, JobState::Waiting);
    let holds = client.explain(&stored.key, None).await.unwrap().holds;
    assert!(matches!(holds[0], Hold::After { dead: true, .. }), "{holds:?}");

    client.cancel(&later).await.unwrap();
    assert!(matches!(client.wait::<()>(&stored).await.unwrap(), JobEnd::Cancelled(_)));
    let again = client.enqueue(Enqueue::new(Quick).unique_key("once")).await.unwrap();
    assert!(!again.duplicate);
}

pub(crate) async fn a_cancel_reaches_the_end_of_a_long_chain(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let first = client.enqueue(Enqueue::new(Quick).at(hour(5))).await.unwrap();
    let mut last = first.clone();
    for _ in 0..40 {
        last = client.enqueue(Enqueue::new(Quick).after(&last)).await.unwrap();
    }
    client.cancel(&first).await.unwrap();
    assert!(matches!(client.wait::<()>(&last).await.unwrap(), JobEnd::Cancelled(_)));
}

pub(crate) async fn a_result_outlasts_its_history_for_as_long_as_a_follower_needs_it(rig: Rig) {
    let client = rig.client();
    let first = client.enqueue(Held).await.unwrap();
    client.enqueue_all((0..300).map(|_| Enqueue::new(Quick).after(&first))).await.unwrap();
    client.enqueue(Enqueue::new(Held).after(&first).at(hour(20 * 24))).await.unwrap();
    let node = rig.worker().await;
    rig.call().await.end(Ok(json!(7)));
    rig.seen_at_least(301).await;
    node.stop().await.unwrap();

    rig.go_to(hour(9 * 24)).await;
    let left = async || rig.keys(Space::ENQUEUED, Flags::empty()).await.len();
    let a_week = Retention::default().age(7 * 24 * HOUR);
    trim(&rig, a_week, async || (left().await <= 2).then_some(())).await;
    let node = rig.worker().await;
    rig.go_to(hour(20 * 24)).await;
    let call = rig.call().await;
    assert_eq!(call.cx.results::<u32>().await.unwrap(), [(first.key.to_string(), 7)]);
    call.succeed();
    node.stop().await.unwrap();

    let _node = rig.worker().await;
    rig.go_to(hour(22 * 24)).await;
    until("the first job to go", async || (left().await == 1).then_some(())).await;
    assert_eq!(rig.keys(Space::TIES, Flags::empty()).await, [""; 0]);
}
