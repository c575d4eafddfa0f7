use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use campanile::conformance::behaviour::{Held, Quick, hour, hourly, hours, on_the_hour};
use campanile::store::{Access, Flags, Space};
use campanile::{Context, Ending, Enqueue, JobDef, Misfire, Retention, Trigger};
use campanile_tests::{Backend, PATIENCE, eventually, on_backends};
use sqlx::{Connection, PgConnection};

use crate::{SECOND, rig, rig_on};

on_backends! {
    #[on(memory, postgres)]
    async fn two_weeks_of_catch_up_go_in_order_and_let_others_through(backend: Backend) {
        let rig = rig(backend).await;
        let (step, now) = (5 * SECOND, hour(14 * 24));
        let behind = Trigger::every("behind", step, Quick).start(hour(1));
        rig.add([
            behind.misfire(Misfire::FireAll),
            Trigger::at("timely", now + 600 * SECOND, Quick),
        ])
        .await;
        rig.go_to(now).await;
        let node = rig.start(rig.node().slots(2)).await;
        rig.seen_at_least(30).await;
        rig.go_to(now + 600 * SECOND).await;
        rig.recorded("timely", 1).await;
        node.stop().await.unwrap();

        let ran = rig.ran("behind");
        assert!(ran.iter().zip(0..).all(|(&at, n)| at == hour(1) + n * step));
        assert!(ran[ran.len() - 1] < hour(7 * 24), "the timely one should not have waited");
        assert_eq!(rig.keys(Space::REQUEST, Flags::empty()).await, [""; 0], "nothing piles up");
    }

    #[on(memory, postgres)]
    async fn five_thousand_triggers_on_one_second_all_get_one_of_ten_slots(backend: Backend) {
        let rig = rig(backend).await;
        rig.add((0..5000).map(|n| hourly(&n.to_string(), Quick))).await;
        let node = rig.start(rig.node().slots(10)).await;
        rig.go_to(hour(1)).await;
        rig.recorded("4999", 1).await;
        rig.settle().await;
        node.stop().await.unwrap();
        let seen = rig.seen();
        assert_eq!(
            (seen.len(), BTreeSet::from_iter(seen.iter().map(|seen| &seen.job)).len()),
            (5000, 5000)
        );
    }

    #[on(memory)]
    async fn handlers_that_hold_their_threads_keep_no_other_of_their_claim_waiting(backend: Backend) {
        // Up to one for each worker may simply block. More must tell the runtime that they do.
        for (workers, jobs, hand_over) in [(4, 4, false), (2, 40, true)] {
            let rig = rig(backend).await;
            let mut runtime = tokio::runtime::Builder::new_multi_thread();
            let runtime = runtime.worker_threads(workers).enable_all().build().unwrap();
            let (begun, patience) = (Arc::new(AtomicUsize::new(0)), Instant::now() + PATIENCE / 2);
            let met = Arc::new(AtomicUsize::new(0));
            let meeting = met.clone();
            let meet = move || {
                begun.fetch_add(1, SeqCst);
                while begun.load(SeqCst) < jobs && Instant::now() < patience {
                    std::thread::sleep(SECOND / 1000);
                }
                meeting.fetch_add((Instant::now() < patience).into(), SeqCst);
            };
            let hold = move |(): (), _: Context| {
                let meet = meet.clone();
                async move {
                    if hand_over { tokio::task::block_in_place(meet) } else { meet() }
                    Ok(())
                }
            };
            rig.client().enqueue_all((0..jobs).map(|_| Enqueue::of_kind("hold", ()))).await.unwrap();
            let node = runtime.spawn(rig.node().handle_kind("hold", Ending::Dropped, hold).start());
            let node = node.await.unwrap().unwrap();
            eventually("all to run at once", async || met.load(SeqCst) == jobs).await;
            node.abort();
            runtime.shutdown_background();
        }
    }

    #[on(memory)]
    async fn a_run_that_takes_long_or_is_of_another_kind_ends_its_task(backend: Backend) {
        let rig = rig(backend).await;
        let tasks = Arc::new(Mutex::new(Vec::new()));
        let (mut node, mut jobs) = (rig.node(), Vec::new());
        let brief = (0..10).map(|n| (format!("brief-{n}"), 1, Duration::ZERO));
        for (kind, count, length) in brief.chain([("long".into(), 10, SECOND / 1000)]) {
            let tasks = tasks.clone();
            node = node.handle_kind(&kind, Ending::Dropped, move |(): (), _: Context| {
                std::thread::sleep(length);
                tasks.lock().unwrap().push(tokio::task::id());
                async { Ok(()) }
            });
            jobs.extend((0..count).map(|_| Enqueue::of_kind(&kind, ())));
        }
        rig.client().enqueue_all(jobs).await.unwrap();
        let _node = rig.start(node).await;
        eventually("all to run", async || tasks.lock().unwrap().len() == 20).await;
        assert_eq!(BTreeSet::from_iter(tasks.lock().unwrap().clone()).len(), 20);
    }

    #[on(memory, postgres)]
    async fn two_hundred_fires_behind_one_run_delay_no_other_job_and_all_run(backend: Backend) {
        let rig = rig(backend).await;
        rig.client().add_job(JobDef::new("busy", Held)).await.unwrap();
        let once = |n: u32| Trigger::for_job(n.to_string(), "busy", on_the_hour()).end(hour(1));
        rig.add((0..200).map(|n| once(n).priority(1)).chain([hourly("other", Quick)])).await;
        let _node = rig.start(rig.node().slots(4)).await;
        for n in 1..=3 {
            rig.reach(hour(n)).await;
        }
        assert_eq!((rig.ran("busy").len(), rig.ran("other")), (1, hours(1..=3)));
        let mut triggers = BTreeSet::new();
        while triggers.len() < 200 {
            let call = rig.call().await;
            rig.assert_no_call();
            assert!(triggers.insert(call.cx.trigger().unwrap().to_string()));
        }
    }

    #[on(postgres)]
    async fn history_obeys_its_cap_while_an_old_snapshot_is_open(backend: Backend) {
        let database = backend.database().await;
        let rig = rig_on(&database).await;
        let mut snapshot = PgConnection::connect(&database.url()).await.unwrap();
        let hold = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT txid_current()";
        sqlx::raw_sql(hold).execute(&mut snapshot).await.unwrap();

        let retention = Retention::default().records(1000);
        let node = rig.node().slots(1000).check_in_interval(SECOND).retention(retention);
        let _node = rig.start(node.declare(hourly("job", Quick))).await;
        for _ in 0..10 {
            rig.client().enqueue_all((0..1000).map(|_| Enqueue::new(Quick))).await.unwrap();
        }
        rig.settle().await;
        assert!(rig.seen().len() >= 10_000);
        // A node trims again once it has written a twentieth of the cap.
        eventually("history, and the jobs that go with it, to be trimmed", async || {
            let mut txn = rig.store().begin(rig.client().namespace(), Access::Read).await.unwrap();
            txn.history_len(hour(1)).await.unwrap() <= 1050
                && rig.keys(Space::ENQUEUED, Flags::empty()).await.len() <= 1050
        })
        .await;
        snapshot.close().await.unwrap();
        rig.reach(hour(1)).await;
        assert_eq!(rig.ran("job")[0], hour(1));
    }
}

/// On one thread, where nothing else runs unless the trim lets it.
#[tokio::test]
async fn a_long_trim_in_memory_lets_other_tasks_run_between_its_batches() {
    let rig = rig(Backend::Memory).await;
    let node = rig.start(rig.node().slots(1000)).await;
    for _ in 0..20 {
        rig.client().enqueue_all((0..1000).map(|_| Enqueue::new(Quick))).await.unwrap();
    }
    rig.settle().await;
    node.stop().await.unwrap();

    let node = rig.node().check_in_interval(SECOND / 2);
    let _node = node.retention(Retention::default().records(1000)).start().await.unwrap();
    let (mut sizes, patience) = (BTreeSet::new(), Instant::now() + PATIENCE);
    while sizes.first().is_none_or(|&least| least > 1000) {
        assert!(Instant::now() < patience, "history was not trimmed: {sizes:?}");
        let mut txn = rig.store().begin(rig.client().namespace(), Access::Read).await.unwrap();
        sizes.insert(txn.history_len(hour(1)).await.unwrap());
        tokio::task::yield_now().await;
    }
    assert!(sizes.len() >= 4, "{sizes:?}");
}
