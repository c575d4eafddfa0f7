//! Services, health and listeners on real databases. Their rules are tested on the memory store.

mod batches;
mod business_days;
mod enlisted;
mod kit;
mod outbox;

use std::sync::Arc;
use std::time::Duration;

use campanile::{
    Client, Context, Enqueue, Event, Job, JobDef, JobEnd, JobResult, Outcome, Scheduler, Service,
};
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, Database, PATIENCE, eventually, on_backends};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

const CHECK_IN: Duration = Duration::from_secs(1);

#[derive(serde::Serialize, serde::Deserialize)]
struct Work;

impl Job for Work {
    const KIND: &str = "work";
}

/// What every start of one singleton shares.
struct Stage {
    seat: Semaphore,
    /// The node and the fencing token of each start, and whether it was alone.
    starts: Mutex<Vec<(String, i64, bool)>>,
}

impl Stage {
    fn new() -> Arc<Self> {
        Arc::new(Self { seat: Semaphore::new(1), starts: Mutex::default() })
    }

    async fn contender(self: &Arc<Self>, database: &Database, name: &str) -> Scheduler {
        let node = Scheduler::builder(database.store().await, self.clone());
        let node = node.service("relay", Service::singleton(), |cx| async move {
            let (seat, token) = (cx.state().seat.try_acquire(), cx.fencing_token().unwrap());
            cx.state().starts.lock().push((cx.node_name().into(), token, seat.is_ok()));
            cx.cancelled().await;
            Ok(())
        });
        node.name(name).check_in_interval(CHECK_IN).start().await.unwrap()
    }

    /// Waits until the latest start is on a node that passes, and returns its name.
    async fn holder(&self, passes: impl Fn(&str) -> bool) -> String {
        let latest = || self.starts.lock().last().map(|(node, ..)| node.clone());
        let holder = eventually("a holder", async || latest().filter(|node| passes(node))).await;
        let starts = self.starts.lock();
        assert!(starts.iter().all(|&(.., alone)| alone), "{starts:?}");
        assert!(starts.is_sorted_by(|a, b| a.1 < b.1), "{starts:?}");
        holder
    }
}

on_backends! {
    async fn a_singleton_moves_from_node_to_node_as_they_stop(backend: Backend) {
        let (database, stage) = (backend.database().await, Stage::new());
        let start = |name| stage.contender(&database, name);
        let mut nodes = Vec::from(<[_; 3]>::from(tokio::join!(start("a"), start("b"), start("c"))));
        while !nodes.is_empty() {
            let holder = stage.holder(|name| nodes.iter().any(|node| node.name() == name)).await;
            let at = nodes.iter().position(|node| node.name() == holder).unwrap();
            nodes.remove(at).stop().await.unwrap();
        }
    }

    #[on(postgres, mysql)]
    async fn a_singleton_leaves_a_node_whose_line_goes_silent(backend: Backend) {
        let (database, stage) = (backend.database().await, Stage::new());
        let (relay, relayed) = database.relayed();
        let a = stage.contender(&relayed, "a").await;
        stage.holder(|name| name == "a").await;
        let _b = stage.contender(&database, "b").await;
        relay.stall();
        stage.holder(|name| name == "b").await;
        eventually("it to be unready", async || !a.health().ready).await;
        assert!(a.health().live);
    }

    async fn health_reports_a_job_until_it_succeeds(backend: Backend) {
        let database = backend.database().await;
        let job = JobDef::new("backup", Work).must_succeed_within(3 * CHECK_IN);
        let node = Scheduler::builder(database.store().await, ()).check_in_interval(CHECK_IN);
        let node = node.handle(async |_: Work, _| Ok(())).declare_job(job).start().await.unwrap();
        eventually("the report", async || !node.health().overdue_jobs.is_empty()).await;
        eventually("its end", async || {
            node.client().run_now("backup").await.unwrap();
            node.health().overdue_jobs.is_empty()
        })
        .await;
    }

    #[on(postgres)]
    async fn a_client_of_the_memory_store_joins_no_transaction(backend: Backend) {
        let database = backend.database().await;
        let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
        let (store, client) = (SqlStore::connect(&pool).await.unwrap(), Client::new(RamStore::new()));
        let mut transaction = pool.begin().await.unwrap();
        let refusal = store.enqueue_in(&mut transaction, &client, Work).await.unwrap_err();
        assert!(refusal.to_string().contains("a store in memory"), "{refusal}");
    }

    #[on(postgres)]
    async fn a_job_that_an_application_holds_keeps_no_other_result_waiting(backend: Backend) {
        let database = backend.database().await;
        let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
        let (store, go) = (SqlStore::connect(&pool).await.unwrap(), Arc::new(Semaphore::new(0)));
        let node = Scheduler::builder(store.clone(), go.clone()).handle(async |_: Work, cx| {
            cx.state().acquire().await.map(drop)?;
            Ok(())
        });
        let node = node.start().await.unwrap();
        let client = node.client();
        let jobs = client.enqueue_all([Work, Work]).await.unwrap();
        eventually("both runs", async || node.health().running == 2).await;

        let mut transaction = pool.begin().await.unwrap();
        let follower = Enqueue::new(Work).after(&jobs[0]);
        let follower = store.enqueue_in(&mut transaction, client, follower).await.unwrap();
        go.add_permits(1);
        let end = async |job| timeout(PATIENCE, client.wait::<()>(job)).await.unwrap().unwrap();
        assert_eq!(end(&jobs[1]).await, JobEnd::Succeeded(()));
        transaction.commit().await.unwrap();
        assert_eq!(end(&follower).await, JobEnd::Succeeded(()));
        node.stop().await.unwrap();
    }

    #[on(postgres)]
    async fn listeners_hear_of_a_run_that_ended_in_its_own_transaction(backend: Backend) {
        async fn work(_: Work, cx: Context<(sqlx::PgPool, SqlStore)>) -> JobResult {
            let (pool, store) = cx.state();
            let mut transaction = pool.begin().await?;
            store.finish_in(&mut transaction, &cx).await?;
            Ok(transaction.commit().await?)
        }
        let database = backend.database().await;
        let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
        let store = SqlStore::connect(&pool).await.unwrap();
        let outcomes = Arc::new(Mutex::new(Vec::new()));
        let heard = outcomes.clone();
        let node = Scheduler::builder(store.clone(), (pool, store)).handle(work).listen(move |event| {
            if let Event::RunEnded(run) = event {
                heard.lock().push(run.outcome);
            }
            async {}
        });
        let node = node.start().await.unwrap();
        node.client().enqueue(Work).await.unwrap();
        eventually("the event", async || !outcomes.lock().is_empty()).await;
        node.stop().await.unwrap();
        assert_eq!(*outcomes.lock(), [Outcome::Succeeded]);
    }
}
