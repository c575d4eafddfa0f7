use super::{Held, Quick, Rig, hour, hourly};
use crate::inspect::{Hold, JobFilter, JobState, Paging};
use crate::{Enqueue, Limit, Pause, Scope, WaitingFilter};

pub(crate) async fn a_kinds_pause_covers_its_jobs_in_every_group(rig: Rig) {
    let (client, _node) = (rig.client(), rig.worker().await);
    rig.add([hourly("report", Quick)]).await;
    client.pause(Scope::kind("quick"), Pause::new()).await.unwrap();
    let jobs = ["a", "b"].map(|group| Enqueue::new(Quick).group(group));
    let jobs = client.enqueue_all(jobs).await.unwrap();
    client.enqueue(Enqueue::new(Held).group("a")).await.unwrap();
    rig.call().await.succeed();
    rig.reach(hour(1)).await;
    assert_eq!(rig.seen().len(), 1);

    let holds = client.explain(&jobs[0].key, None).await.unwrap().holds;
    assert!(
        matches!(&holds[..], [Hold::Paused { pause, .. }, ..] if pause.scope == Scope::kind("quick")),
        "{holds:?}"
    );
    let paused = JobFilter::default().state(JobState::Paused);
    assert_eq!(client.jobs(&paused, &Paging::default()).await.unwrap().items.len(), 3);

    assert!(client.resume(Scope::kind("quick")).await.unwrap());
    rig.reach(hour(2)).await;
    assert_eq!((rig.ran("report"), rig.seen().len()), (vec![hour(2)], 4));
}

pub(crate) async fn the_waiting_jobs_that_match_are_cancelled_or_given_another_priority(rig: Rig) {
    let client = rig.client();
    client.set_limit("key/tenant", Limit::cluster(1)).await.unwrap();
    let job = |tenant: &str, args: &str| Enqueue::of_kind("held", args).with_key("tenant", tenant);
    client
        .enqueue_all(["running", "usual", "usual", "urgent"].map(|it| job("acme", it)))
        .await
        .unwrap();
    client
        .enqueue_all((0..601).map(|n| job("spam", "spam").unique_key(&n.to_string())))
        .await
        .unwrap();
    let _node = rig.worker().await;
    let running = rig.calls(2).await;

    let preview =
        client.preview_waiting(&WaitingFilter::default().with_key("tenant=spam")).await.unwrap();
    assert_eq!((preview.count, preview.first.len()), (600, 100));
    rig.go_to(hour(1)).await;
    client.now().await.unwrap();
    client.enqueue(job("spam", "later")).await.unwrap();
    let mut steps = Vec::new();
    assert_eq!(client.cancel_waiting(&preview.filter, |done| steps.push(done)).await, Ok(600));
    assert_eq!((steps.len(), steps.last()), (2, Some(&600)));
    let urgent = WaitingFilter::default().kind("held").search("urgent");
    assert_eq!(client.prioritize_waiting(&urgent, 1, drop).await, Ok(1));

    assert!(running.iter().all(|call| !call.cx.is_cancelled()));
    drop(running);
    let mut next = Vec::from_iter(rig.calls(2).await.iter().map(|call| call.args.to_string()));
    next.sort();
    assert_eq!(next, [r#""later""#, r#""urgent""#]);
}
