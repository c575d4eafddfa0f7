use std::sync::mpsc;

use campanile::{Context, Enqueue, JobDef, JobEnd, JobError, JobResult, Next, Outcome, Scheduler};
use campanile_store_ram::RamStore;
use parking_lot::Mutex;

use crate::support::*;

#[tokio::test]
async fn middleware_nests_in_order_and_keeps_the_result() {
    async fn around(name: &str, cx: Context<Log>, next: Next) -> JobResult {
        cx.state().add(format!("<{name}"));
        let result = next.run().await;
        cx.state().add(format!("{name}>"));
        result
    }
    let log = Log::default();
    let node = Scheduler::builder(RamStore::new(), log.clone())
        .wrap(|cx, next| around("outer", cx, next))
        .handle(|Work(number), cx| async move {
            cx.state().add("handler");
            Ok(number * 2)
        })
        .wrap(|cx, next| around("inner", cx, next));
    let node = node.start().await.unwrap();
    let job = node.client().enqueue(Work(21)).await.unwrap();
    assert_eq!(node.client().wait(job).await.unwrap(), JobEnd::Succeeded(42));
    assert_eq!(log.lines(), ["<outer", "<inner", "handler", "inner>", "outer>"]);
}

#[tokio::test]
async fn middleware_sees_a_panic_as_an_error_and_decides_the_outcome() {
    let kit = kit(|node| {
        node.handle(async |_: Work, _| -> JobResult { panic!("oops") })
            .wrap(async |_, next| next.run().await.map_err(JobError::give_up))
    })
    .await;
    kit.client().enqueue(Work(0)).await.unwrap();
    kit.run_until_idle().await;
    let run = &kit.runs()[0];
    assert_eq!((run.error.as_deref(), run.dead_letter), (Some("panicked: oops"), true));
}

#[tokio::test(start_paused = true)]
async fn only_a_veto_without_objection_lets_a_run_through() {
    let kit = kit(|node| {
        node.handle(succeed).veto(|cx| async move {
            match cx.job() {
                "refused" => Some("not today".into()),
                "panics" => panic!("oops"),
                "hangs" => std::future::pending().await,
                _ => None,
            }
        })
    })
    .await;
    for key in ["refused", "panics", "hangs", "allowed"] {
        kit.client().add_job(JobDef::new(key, Work(0))).await.unwrap();
        kit.client().run_now(key).await.unwrap();
        kit.run_until_idle().await;
    }
    let expected = [Outcome::Vetoed, Outcome::Failed, Outcome::Failed, Outcome::Succeeded];
    assert_eq!(outcomes(&kit), expected);
    assert_eq!(kit.runs()[0].error.as_deref(), Some("not today"));
}

#[tokio::test]
async fn a_blocking_handler_sees_its_timeout_and_may_panic() {
    let kit = kit(|node| {
        node.handle_blocking(|Work(number), cx| {
            assert_eq!(number, 0, "only zero");
            while !cx.is_cancelled() {
                std::thread::sleep(SECOND / 1000);
            }
            Ok(())
        })
    })
    .await;
    for job in [Enqueue::new(Work(0)).timeout(SECOND / 100), Work(1).into()] {
        kit.client().enqueue(job).await.unwrap();
        kit.run_until_idle().await;
    }
    assert_eq!(outcomes(&kit), [Outcome::TimedOut, Outcome::Failed]);
    assert!(kit.runs()[1].error.as_ref().unwrap().contains("only zero"));
}

#[tokio::test]
async fn a_blocking_handler_holds_its_job_when_middleware_gives_up_on_it() {
    let (log, (release, released)) = (Log::default(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let node = Scheduler::builder(RamStore::new(), log.clone())
        .handle_blocking(move |_: Work, _| Ok(released.lock().recv()?))
        .wrap(|cx, next| async move {
            let _ = tokio::time::timeout(SECOND / 100, next.run()).await;
            cx.state().add("gave up");
            Err(JobError::give_up("too slow"))
        });
    let node = node.start().await.unwrap();
    let job = node.client().enqueue(Work(0)).await.unwrap();
    log.shows("gave up").await;
    assert!(tokio::time::timeout(SECOND / 10, node.client().wait::<()>(&job)).await.is_err());
    release.send(()).unwrap();
    assert_eq!(node.client().wait::<()>(job).await.unwrap(), JobEnd::Dead("too slow".into()));
}
