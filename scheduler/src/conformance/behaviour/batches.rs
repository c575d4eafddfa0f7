//! Named sets of jobs.

use super::{Call, Held, Quick, Rig, hour, until};
use crate::inspect::{BatchInfo, BatchState, FindingKind, JobFilter, JobState, Paging};
use crate::store::{Flags, Space};
use crate::{Batch, Enqueue, Enqueued, Error, JobEnd, JobError, Pause, Scope};

/// The state, and how many members wait, run, have succeeded, are dead and were cancelled.
async fn progress(rig: &Rig, name: &str) -> (BatchState, [u64; 5]) {
    let BatchInfo { state, waiting, running, succeeded, dead, cancelled, .. } =
        rig.client().batch(name).await.unwrap();
    (state, [waiting, running, succeeded, dead, cancelled])
}

async fn state(rig: &Rig, job: &Enqueued) -> JobState {
    rig.client().job(&job.key).await.unwrap().job.state
}

fn give_up(call: Call) {
    call.end(Err(JobError::give_up("no")));
}

pub(crate) async fn one_job_follows_the_success_of_many_and_another_their_end(rig: Rig) {
    let client = rig.client();
    let _nodes = [rig.worker().await, rig.worker().await];
    let batch = Batch::new("b").jobs((0..700).map(|_| Quick)).jobs([Held, Held]);
    let batch = client.enqueue_batch(batch.on_success(Quick).on_end(Quick)).await.unwrap();
    let [on_success, on_end] = [&batch.followers[0], &batch.followers[1]];
    let mut calls = rig.calls(2).await;
    rig.settle().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Running, [0, 2, 700, 0, 0]));
    give_up(calls.remove(0));
    rig.settle().await;
    assert_eq!(state(&rig, on_end).await, JobState::Waiting);

    drop(calls);
    assert_eq!(client.wait_batch("b").await.unwrap().state, BatchState::Failed);
    rig.settle().await;
    assert_eq!([rig.ran(&on_success.key).len(), rig.ran(&on_end.key).len()], [0, 1]);

    assert_eq!(client.retry_batch("b").await.unwrap(), 1);
    let call = rig.call().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Running, [0, 1, 701, 0, 0]));
    call.succeed();
    rig.settle().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Succeeded, [0, 0, 702, 0, 0]));
    assert_eq!([rig.ran(&on_success.key).len(), rig.ran(&on_end.key).len()], [1, 1]);
}

pub(crate) async fn a_batch_is_stored_whole_or_not_at_all_and_an_empty_one_is_complete(rig: Rig) {
    let client = rig.client();
    let broken = Batch::new("b").job(Quick).job(Enqueue::new(Quick).after("held/none"));
    assert!(matches!(client.enqueue_batch(broken).await, Err(Error::NotFound { .. })));
    for space in [Space::BATCH, Space::ENQUEUED] {
        assert_eq!(rig.keys(space, Flags::empty()).await, [""; 0]);
    }

    let empty = client.enqueue_batch(Batch::new("b").on_success(Quick)).await.unwrap();
    assert_eq!(progress(&rig, "b").await, (BatchState::Succeeded, [0; 5]));
    assert!(matches!(client.enqueue_batch(Batch::new("b")).await, Err(Error::Exists { .. })));
    let late = client.enqueue(Enqueue::new(Quick).in_batch("b")).await.unwrap_err();
    assert_eq!(late.to_string(), r#"batch "b" takes no members: it has ended"#);
    let _node = rig.worker().await;
    assert_eq!(client.wait(&empty.followers[0]).await.unwrap(), JobEnd::Succeeded(()));
}

pub(crate) async fn a_batch_does_not_end_while_it_is_open_or_a_member_adds_to_it(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let batch =
        client.enqueue_batch(Batch::new("b").open().job(Quick).on_end(Quick)).await.unwrap();
    rig.settle().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Open, [0, 0, 1, 0, 0]));
    let once = || Enqueue::new(Held).unique_key("once").in_batch("b");
    client.enqueue_all([once(), once()]).await.unwrap();
    assert!(client.close_batch("b").await.unwrap() && !client.close_batch("b").await.unwrap());

    let call = rig.call().await;
    let added = Enqueue::new(Held).in_batch(call.cx.batch().unwrap());
    call.cx.client().enqueue(added).await.unwrap();
    call.succeed();
    let call = rig.call().await;
    rig.settle().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Running, [0, 1, 2, 0, 0]));
    assert_eq!(state(&rig, &batch.followers[0]).await, JobState::Waiting);
    let members = client.jobs(&JobFilter::default().batch("b"), &Paging::default()).await.unwrap();
    assert_eq!(members.items.len(), 3);
    call.succeed();
    assert_eq!(client.wait(&batch.followers[0]).await.unwrap(), JobEnd::Succeeded(()));
}

pub(crate) async fn a_batch_follows_another_or_is_part_of_it(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    client.enqueue_batch(Batch::new("first").job(Held)).await.unwrap();
    let outer = Batch::new("outer").after_batch("first").jobs((0..300).map(|_| Quick)).open();
    let outer = client.enqueue_batch(outer.on_success(Quick)).await.unwrap();
    client.enqueue_batch(Batch::new("inner").part_of("outer").job(Held)).await.unwrap();
    client.enqueue_batch(Batch::new("empty").part_of("outer")).await.unwrap();
    client.close_batch("outer").await.unwrap();
    let first = rig.call().await;
    rig.settle().await;
    assert_eq!(rig.seen().len(), 1);
    assert_eq!(progress(&rig, "outer").await, (BatchState::Waiting, [302, 0, 0, 0, 0]));

    first.succeed();
    let inner = rig.call().await;
    rig.settle().await;
    assert_eq!(progress(&rig, "outer").await, (BatchState::Running, [0, 1, 301, 0, 0]));
    give_up(inner);
    rig.settle().await;
    assert_eq!(progress(&rig, "outer").await, (BatchState::Failed, [0, 0, 301, 1, 0]));

    assert_eq!(client.retry_batch("outer").await.unwrap(), 1);
    assert_eq!(client.batch("outer").await.unwrap().state, BatchState::Running);
    rig.call().await.succeed();
    assert_eq!(client.wait(&outer.followers[0]).await.unwrap(), JobEnd::Succeeded(()));
}

pub(crate) async fn cancelling_a_batch_ends_its_members_and_what_follows_its_success(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let later = (0..1100).map(|_| Enqueue::new(Quick).at(hour(5)));
    let batch = Batch::new("b").jobs(later).job(Held).open().on_success(Quick).on_end(Quick);
    let batch = client.enqueue_batch(batch).await.unwrap();
    let inner = Batch::new("inner").part_of("b").job(Enqueue::new(Quick).at(hour(5)));
    client.enqueue_batch(inner).await.unwrap();
    client.enqueue_batch(Batch::new("next").after_batch("b").job(Quick)).await.unwrap();
    let call = rig.call().await;

    assert!(client.cancel_batch("b").await.unwrap() && !client.cancel_batch("b").await.unwrap());
    call.cx.cancelled().await;
    rig.settle().await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Cancelling, [0, 1, 0, 0, 1101]));
    assert!(client.enqueue(Enqueue::new(Quick).in_batch("b")).await.is_err());
    call.succeed();
    assert_eq!(client.wait_batch("next").await.unwrap().state, BatchState::Cancelled);
    client.enqueue_batch(Batch::new("late").after_batch("b").job(Quick)).await.unwrap();
    rig.reach(hour(6)).await;
    assert_eq!(progress(&rig, "late").await, (BatchState::Cancelled, [0, 0, 0, 0, 1]));
    assert_eq!(state(&rig, &batch.followers[0]).await, JobState::Cancelled);
    assert_eq!(state(&rig, &batch.followers[1]).await, JobState::Succeeded);
    assert_eq!(rig.seen().len(), 2);
}

pub(crate) async fn a_batch_with_a_discarded_member_ends_as_cancelled(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    let batch = Batch::new("b").job(Held).job(Quick).on_success(Quick);
    let batch = client.enqueue_batch(batch).await.unwrap();
    let call = rig.call().await;
    let letter = call.cx.run_id();
    give_up(call);
    client.wait_batch("b").await.unwrap();
    client.discard_dead(&[letter]).await.unwrap();
    assert!(matches!(client.wait::<()>(&batch.followers[0]).await.unwrap(), JobEnd::Cancelled(_)));
    assert_eq!(progress(&rig, "b").await, (BatchState::Cancelled, [0, 0, 1, 0, 1]));
}

pub(crate) async fn a_pause_holds_the_members_of_a_batch_and_of_those_within_it(rig: Rig) {
    let client = rig.client();
    client.enqueue_batch(Batch::new("b").job(Quick).open()).await.unwrap();
    client.pause(Scope::batch("b"), Pause::new()).await.unwrap();
    client.enqueue_batch(Batch::new("inner").part_of("b").job(Quick)).await.unwrap();
    client.close_batch("b").await.unwrap();
    let other = client.enqueue(Quick).await.unwrap();
    let _node = rig.worker().await;
    client.wait::<()>(other).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.seen().len(), 1);
    assert!(client.batch("inner").await.unwrap().pause.is_some());
    assert!(client.pause(Scope::batch("none"), Pause::new()).await.is_err());

    assert!(client.resume(Scope::batch("b")).await.unwrap());
    assert_eq!(client.wait_batch("b").await.unwrap().state, BatchState::Succeeded);

    client.enqueue_batch(Batch::new("c").job(Enqueue::new(Quick).at(hour(5)))).await.unwrap();
    client.pause(Scope::batch("c"), Pause::new()).await.unwrap();
    client.cancel_batch("c").await.unwrap();
    client.wait_batch("c").await.unwrap();
    rig.reach(hour(8 * 24)).await;
    assert!(client.pauses(&Paging::default()).await.unwrap().items.is_empty());
}

pub(crate) async fn a_member_that_would_wait_for_its_own_batch_is_refused(rig: Rig) {
    let client = rig.client();
    let batch = client.enqueue_batch(Batch::new("b").open().on_end(Quick)).await.unwrap();
    client.enqueue_batch(Batch::new("inner").open().part_of("b")).await.unwrap();
    let next = Batch::new("next").after(&batch.followers[0]).job(Quick);
    let next = client.enqueue_batch(next).await.unwrap();
    let member = || Enqueue::new(Quick).in_batch("inner");
    let circles =
        [member().after_batch("b"), member().after_batch("next"), member().after(&next.jobs[0])];
    for job in circles {
        let refused = client.enqueue(job).await.unwrap_err().to_string();
        assert!(refused.contains("cannot wait for its own batch"), "{refused}");
    }
    let part = Batch::new("part").part_of("b").after(&batch.followers[0]);
    assert!(matches!(client.enqueue_batch(part).await, Err(Error::Invalid(_))));
    let own = Batch::new("own").job(Enqueue::new(Quick).after_batch_end("own"));
    assert!(matches!(client.enqueue_batch(own).await, Err(Error::Invalid(_))));

    let (outsider, fellow) = (client.enqueue(Quick).await, client.enqueue(member()).await);
    client.enqueue(member().after(outsider.unwrap()).after(fellow.unwrap())).await.unwrap();
}

pub(crate) async fn a_batch_that_was_left_open_fails_the_verdict_after_a_day(rig: Rig) {
    let client = rig.client();
    let is_named = async || {
        let concerns = client.status().await.unwrap().concerns;
        concerns.iter().any(|it| it.kind == FindingKind::OpenBatches && it.subjects == ["b"])
    };
    client.enqueue_batch(Batch::new("b").open()).await.unwrap();
    rig.go_to(hour(20)).await;
    client.enqueue(Enqueue::new(Quick).in_batch("b")).await.unwrap();
    rig.go_to(hour(40)).await;
    assert!(!is_named().await);
    rig.go_to(hour(45)).await;
    assert!(is_named().await);
    client.close_batch("b").await.unwrap();
    assert!(!is_named().await);
}

pub(crate) async fn a_batch_goes_after_a_week_and_its_successor_hears_nothing_meant_for_it(
    rig: Rig,
) {
    let client = rig.client();
    let _node = rig.worker().await;
    let slow = client.enqueue(Enqueue::new(Quick).at(hour(10 * 24))).await.unwrap();
    let first = Batch::new("b").after(&slow).jobs((0..600).map(|_| Quick));
    client.enqueue_batch(first).await.unwrap();
    client.cancel_batch("b").await.unwrap();
    client.wait_batch("b").await.unwrap();
    rig.reach(hour(8 * 24)).await;
    until("the batch to go", async || client.batch("b").await.err()).await;
    assert_eq!(rig.keys(Space::TIES, Flags::empty()).await, [""; 0]);

    let slower = client.enqueue(Enqueue::new(Quick).at(hour(11 * 24))).await.unwrap();
    client.enqueue_batch(Batch::new("b").after(&slower).job(Quick)).await.unwrap();
    rig.reach(hour(10 * 24)).await;
    assert_eq!(progress(&rig, "b").await, (BatchState::Waiting, [1, 0, 0, 0, 0]));
}
