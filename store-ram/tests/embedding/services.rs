use std::sync::atomic::Ordering::SeqCst;

use campanile::store::JobStore;
use campanile::{JobError, JobResult, Scheduler, Service, ServiceContext};
use tokio::time::{Instant, sleep};

use crate::support::*;

/// Writes `+name` now, and `-name` when it is dropped.
struct Presence(Log, String);

impl Presence {
    fn new(cx: &ServiceContext<Log>, name: &str) -> Self {
        cx.state().add(format!("+{name}"));
        Self(cx.state().clone(), name.into())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.add(format!("-{}", self.1));
    }
}

async fn polite(name: &str, cx: ServiceContext<Log>) -> JobResult {
    let _here = Presence::new(&cx, name);
    cx.cancelled().await;
    sleep(SECOND / 10).await;
    Ok(())
}

/// Ends only by being dropped.
async fn stubborn(cx: ServiceContext<Log>) -> JobResult {
    let _here = Presence::new(&cx, cx.node_name());
    std::future::pending().await
}

async fn contender(store: impl JobStore, log: &Log, name: &str) -> Scheduler {
    let node = Scheduler::builder(store, log.clone()).name(name).seeded(name.as_bytes()[0].into());
    node.service("relay", Service::singleton(), stubborn).start().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn services_start_in_order_before_jobs_and_stop_in_reverse_after_them() {
    let log = Log::default();
    let node = Scheduler::builder(store(), log.clone())
        .service("a", Service::every_node(), |cx| polite("a", cx))
        .start_up("warm", |cx| async move {
            let _here = Presence::new(&cx, "warm");
            sleep(MINUTE).await;
            Ok(())
        })
        .service("b", Service::singleton().holds_readiness(), |cx| async move {
            sleep(SECOND).await;
            cx.ready();
            polite("b", cx).await
        })
        .handle(|_: Work, cx| async move {
            cx.state().add("+job");
            cx.stopping().await;
            sleep(SECOND).await;
            cx.state().add("-job");
            Ok(())
        });
    let node = node.start().await.unwrap();
    assert_eq!(node.health().reason.unwrap(), r#""warm" is starting"#);
    node.client().enqueue(Work(0)).await.unwrap();
    log.shows("-warm").await;
    assert!(!node.health().ready);
    log.shows("+job").await;
    assert!(node.health().ready);
    node.stop().await.unwrap();
    assert_eq!(log.lines().join(" "), "+a +warm -warm +b +job -job -b -a");
}

#[tokio::test(start_paused = true)]
async fn a_service_that_fails_panics_or_returns_restarts_ever_later() {
    let (log, began) = (Log::default(), Instant::now());
    let terms = Service::every_node().backoff(4 * SECOND, MINUTE);
    let node =
        Scheduler::builder(store(), log.clone()).service("flaky", terms, move |cx| async move {
            cx.state().add(began.elapsed().as_secs());
            match cx.state().lines().len() {
                1 => Err(JobError::msg("no")),
                2 => panic!("oops"),
                _ => Ok(()),
            }
        });
    let node = node.start().await.unwrap();
    sleep(30 * SECOND).await;
    let starts: Vec<u64> = log.lines().iter().map(|line| line.parse().unwrap()).collect();
    assert!(matches!(starts[..], [0, 3..=4, 9..=12, 21..=28]), "{starts:?}");
    assert!(node.health().is_well());
    node.stop().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_fatal_failure_stops_the_scheduler_with_its_error() {
    let log = Log::default();
    let node = Scheduler::builder(store(), log.clone())
        .service("a", Service::every_node(), |cx| polite("a", cx))
        .start_up("migrate", async |_| Err(JobError::msg("no such table")))
        .service("b", Service::every_node(), |cx| polite("b", cx));
    let node = node.start().await.unwrap();
    let error = node.stopped().await.unwrap_err().to_string();
    assert_eq!(error, r#"service "migrate" failed: no such table"#);
    assert_eq!(log.lines(), ["+a", "-a"]);
    assert!(!node.health().live);
}

#[tokio::test(start_paused = true)]
async fn services_that_ignore_a_stop_are_dropped_within_the_grace_period() {
    let (log, mut node) = (Log::default(), Scheduler::builder(store(), Log::default()));
    for name in ["a", "b", "c", "d"] {
        let log = log.clone();
        node = node.service(name, Service::every_node(), move |_| {
            log.add(name);
            std::future::pending()
        });
    }
    let node = node.start().await.unwrap();
    log.shows("d").await;
    let began = Instant::now();
    node.stop().await.unwrap();
    assert_eq!(began.elapsed().as_secs(), 25);
}

#[tokio::test]
async fn bad_services_are_reported_together() {
    let node = Scheduler::builder(store(), Log::default())
        .service("a", Service::every_node().backoff(MINUTE, SECOND), stubborn)
        .service("a", Service::singleton(), stubborn);
    let expected = "service \"a\": backoff must start at 1ms or more, and its longest wait be no \
        shorter\nservice \"a\": it comes twice";
    assert_eq!(node.start().await.unwrap_err().to_string(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_singleton_is_handed_over_at_once_at_a_stop_or_a_standby() {
    let (store, log) = (store(), Log::default());
    let a = contender(Line::to(&store), &log, "a").await;
    log.shows("+a").await;
    let b = contender(Line::to(&store), &log, "b").await;
    sleep(MINUTE).await;
    a.stop().await.unwrap();
    sleep(SECOND / 10).await;
    assert_eq!(log.lines().join(" "), "+a -a +b");

    let _c = contender(Line::to(&store), &log, "c").await;
    b.client().standby("b").await.unwrap();
    log.shows("+c").await;
    assert_eq!(log.lines().join(" "), "+a -a +b -b +c");
}

#[tokio::test(start_paused = true)]
async fn a_singleton_is_dropped_before_a_peer_takes_it_over() {
    let (store, log) = (store(), Log::default());
    let (line_a, line_b) = (Line::to(&store), Line::to(&store));
    let a = contender(line_a.clone(), &log, "a").await;
    log.shows("+a").await;
    let _b = contender(line_b.clone(), &log, "b").await;
    sleep(MINUTE).await;

    line_a.cut.store(true, SeqCst);
    sleep(16 * SECOND).await;
    assert_eq!(log.lines().join(" "), "+a -a +b");
    line_a.cut.store(false, SeqCst);
    sleep(MINUTE).await;
    assert!(a.health().ready);
    assert_eq!(log.lines().join(" "), "+a -a +b");

    line_b.cut.store(true, SeqCst);
    sleep(16 * SECOND).await;
    assert_eq!(log.lines().join(" "), "+a -a +b -b +a");
}

#[tokio::test(start_paused = true)]
async fn a_singleton_returns_with_a_higher_token_after_an_outage() {
    let (line, log) = (Line::to(&store()), Log::default());
    let node = Scheduler::builder(line.clone(), log.clone()).seeded(1);
    let node = node.service("relay", Service::singleton(), |cx| async move {
        cx.state().add(cx.fencing_token().unwrap());
        cx.cancelled().await;
        Ok(())
    });
    let _node = node.start().await.unwrap();
    for (outage, starts) in [(SECOND, 1), (MINUTE, 2)] {
        sleep(MINUTE).await;
        line.cut.store(true, SeqCst);
        sleep(outage).await;
        line.cut.store(false, SeqCst);
        sleep(SECOND).await;
        assert_eq!(log.lines().len(), starts);
    }
    assert!(log.lines()[0] < log.lines()[1]);
}
