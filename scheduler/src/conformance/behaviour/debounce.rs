use super::{HOUR, MINUTE, Rig, hour};
use crate::{Enqueue, Error, IfWaiting, JobEnd};

fn edit(version: u32) -> Enqueue {
    Enqueue::of_kind("held", version).debounce("doc-7", HOUR, 3 * HOUR)
}

pub(crate) async fn the_latest_arguments_win_and_the_start_moves_up_to_the_longest_wait(rig: Rig) {
    let (client, _node) = (rig.client(), rig.worker().await);
    let first = client.enqueue(edit(0)).await.unwrap();
    for version in 1..=4 {
        rig.reach(hour(0) + version * 40 * MINUTE).await;
        rig.assert_no_call();
        client.now().await.unwrap();
        let again = client.enqueue(edit(version)).await.unwrap();
        assert_eq!((&again.key, again.duplicate), (&first.key, true));
    }
    rig.go_to(hour(3) + 5 * MINUTE).await;
    assert_eq!(rig.call().await.args, 4);
    rig.settle().await;
    assert!(!client.enqueue(edit(5)).await.unwrap().duplicate);
}

pub(crate) async fn replacing_a_waiting_job_can_keep_its_start(rig: Rig) {
    let (client, _node) = (rig.client(), rig.worker().await);
    let job = |n| {
        Enqueue::of_kind("held", n).unique_key("doc-7").at(hour(n)).if_waiting(IfWaiting::Replace)
    };
    client.enqueue_all([job(1), job(5)]).await.unwrap();
    client.enqueue(job(9)).await.unwrap();
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    assert_eq!((call.cx.scheduled_at(), &call.args), (hour(1), &9.into()));

    let keyless = client.enqueue(Enqueue::of_kind("held", 0).if_waiting(IfWaiting::Replace)).await;
    assert!(matches!(keyless, Err(Error::Invalid(_))), "{keyless:?}");
}

pub(crate) async fn calls_during_a_run_leave_one_successor_and_no_stale_retry(rig: Rig) {
    let (client, _nodes) = (rig.client(), (rig.worker().await, rig.worker().await));
    let job = |n: u32| {
        let job = Enqueue::of_kind("held", n).unique_key("doc-7").if_waiting(IfWaiting::Replace);
        job.backoff(HOUR, HOUR)
    };
    let first = client.enqueue(job(0)).await.unwrap();
    let running = rig.call().await;
    let (a, b, c) =
        tokio::join!(client.enqueue(job(1)), client.enqueue(job(2)), client.enqueue(job(3)));
    let second = client.enqueue(job(4)).await.unwrap();
    assert!([a, b, c].into_iter().all(|job| job.unwrap().key == second.key));
    rig.settle().await;
    rig.assert_no_call();

    running.fail("with a successor");
    let running = rig.call().await;
    assert_eq!(running.args, 4);
    running.fail("without one");
    rig.recorded(&second.key, 1).await;
    client.enqueue(job(5)).await.unwrap();
    assert_eq!(rig.call().await.args, 5);
    rig.reach(hour(9)).await;
    rig.assert_no_call();
    for outdated in [first, second] {
        assert!(matches!(client.wait::<()>(outdated).await, Ok(JobEnd::Cancelled(_))));
    }
}

pub(crate) async fn a_unique_key_holds_for_the_window_that_was_chosen(rig: Rig) {
    let (client, _node) = (rig.client(), rig.worker().await);
    let is_duplicate = async |key, window| {
        let job = Enqueue::of_kind("quick", ()).unique_key(key).unique_for(window);
        let job = client.enqueue(job).await.unwrap();
        client.wait::<()>(&job).await.unwrap();
        job.duplicate
    };
    for again in [false, true] {
        assert!(!is_duplicate("none", Default::default()).await);
        assert_eq!(is_duplicate("hour", HOUR).await, again);
        assert_eq!(is_duplicate("week", 168 * HOUR).await, again);
    }
    rig.go_to(hour(100)).await;
    assert!(!is_duplicate("hour", HOUR).await);
    assert!(is_duplicate("week", HOUR).await);
}
