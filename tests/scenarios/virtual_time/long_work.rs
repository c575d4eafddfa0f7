//! Work that resumes, work that hangs, and a stop that waits for load balancers.

use campanile::conformance::behaviour::{Held, MINUTE, Quick};
use campanile::{Enqueue, Error, Event, Outcome, Service};
use parking_lot::Mutex;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_rerun_goes_on_from_the_checkpoint_of_a_killed_node_which_cannot_write_another() {
    let stage = Stage::new().await;
    let doomed = stage.plain_host().await;
    stage.client().enqueue(Held).await.unwrap();
    let first = stage.call().await;
    first.cx.checkpoint(&700).await.unwrap();
    first.cx.carry(&900).unwrap();
    let _peer = stage.plain_host().await;
    doomed.kill();
    sleep(MINUTE).await;

    let second = stage.call().await;
    assert_eq!(second.cx.carried::<u32>().unwrap(), Some(700));
    doomed.line.cut(false);
    assert!(matches!(first.cx.checkpoint(&800).await, Err(Error::Refused(_))));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_falls_silent_is_cancelled_recorded_and_retried() {
    let stage = Stage::new().await;
    let _host = stage.plain_host().await;
    let job = Enqueue::new(Held).heartbeat_timeout(10 * SECOND);
    let job = stage.client().enqueue(job).await.unwrap();
    let call = stage.call().await;
    for sign in 0..8 {
        sleep(9 * SECOND).await;
        assert!(!call.cx.is_cancelled());
        match sign % 4 {
            0 => call.cx.heartbeat(),
            1 => call.cx.progress(1, 2, ""),
            2 => call.cx.write_output(b"."),
            _ => call.cx.checkpoint(&sign).await.unwrap(),
        }
    }
    sleep(10 * SECOND + millis(10)).await;
    assert!(call.cx.is_cancelled());
    drop(call);
    assert_eq!(stage.call().await.cx.attempt(), 2);
    assert_eq!(stage.outcomes(&job.key).await, [Outcome::TimedOut]);
    assert!(stage.messages(&job.key).await[0].contains("no sign of life"));
}

#[tokio::test(start_paused = true)]
async fn a_service_that_hangs_is_dropped_reported_and_restarted() {
    for terms in [Service::every_node(), Service::singleton()] {
        let stage = Stage::new().await;
        let (starts, errors) = (Arc::new(AtomicU64::new(0)), Arc::new(Mutex::new(Vec::new())));
        let (counted, heard) = (starts.clone(), errors.clone());
        let host = stage.host(Duration::ZERO, |node| {
            let node = node.service("feed", terms.heartbeat_timeout(5 * SECOND), move |cx| {
                let beats = if counted.fetch_add(1, Relaxed) == 0 { 10 } else { u32::MAX };
                async move {
                    for _ in 0..beats {
                        sleep(4 * SECOND).await;
                        cx.heartbeat();
                    }
                    std::future::pending().await
                }
            });
            node.listen(move |event| {
                if let Event::ServiceFailed { error, .. } = event {
                    heard.lock().push(error);
                }
                async {}
            })
        });
        let _host = host.await;
        sleep(44 * SECOND).await;
        assert_eq!((starts.load(Relaxed), errors.lock().len()), (1, 0));
        sleep(5 * MINUTE).await;
        assert_eq!(starts.load(Relaxed), 2);
        assert_eq!(*errors.lock(), ["it gave no sign of life for 5s"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_works_on_while_it_is_unready_and_stops_afterwards_or_when_aborted() {
    for aborts in [false, true] {
        let stage = Stage::new().await;
        let host = stage.host(Duration::ZERO, |node| node.unready_for(20 * SECOND)).await;
        let began = Instant::now();
        assert!(tokio::time::timeout(SECOND, host.node.stop()).await.is_err());
        let health = host.node.health();
        assert_eq!((health.live, health.ready), (true, false));
        stage.client().enqueue(Quick).await.unwrap();
        stage.seen_at_least(1).await;
        if aborts {
            host.node.abort();
        }
        host.node.stopped().await.unwrap();
        assert_eq!(began.elapsed().as_secs(), if aborts { 1 } else { 20 });
    }
}
