//! Enqueueing and finishing inside the application's transactions.

use std::sync::Arc;
use std::time::Duration;

use campanile::inspect::SeriesFilter;
use campanile::store::{Access, Flags, JobStore, Scan, Space};
use campanile::{
    Client, Context, Enqueue, Event, Job, JobEnd, JobError, JobResult, Outcome, Scheduler,
};
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, eventually};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
enum Book {
    Commit,
    RollBackOnce,
    FailAfterCommit,
}

impl Job for Book {
    const KIND: &str = "book";
}

/// The attempt that succeeded, or why none did.
async fn end(client: &Client, job: impl AsRef<str>) -> JobEnd<u32> {
    timeout(Duration::from_secs(60), client.wait(job)).await.unwrap().unwrap()
}

macro_rules! outbox_tests {
    ($module:ident, $backend:ident, $pool:ty) => {
        mod $module {
            use super::*;

            async fn book(book: Book, cx: Context<(SqlStore, $pool)>) -> JobResult {
                let (store, pool) = cx.state();
                let mut tx = pool.begin().await?;
                store.finish_in_with(&mut tx, &cx, &cx.attempt()).await?;
                if matches!(book, Book::RollBackOnce) && cx.attempt() == 1 {
                    tx.rollback().await?;
                    return Err(JobError::msg("rolled back"));
                }
                tx.commit().await?;
                match book {
                    Book::FailAfterCommit => Err(JobError::msg("too late")),
                    _ => Ok(()),
                }
            }

            async fn set_up() -> (SqlStore, $pool, Client) {
                let database = Backend::$backend.database().await;
                let store = SqlStore::connect(database.url()).await.unwrap();
                let pool = <$pool>::connect(&database.url()).await.unwrap();
                (store.clone(), pool, Client::new(store))
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn a_run_that_finishes_itself_keeps_its_result_and_is_heard_and_counted() {
                let (store, pool, client) = set_up().await;
                let outcomes = Arc::new(Mutex::new(Vec::new()));
                let heard = outcomes.clone();
                let node = Scheduler::builder(store.clone(), (store, pool)).listen(move |event| {
                    if let Event::RunEnded(run) = event {
                        heard.lock().push(run.outcome.to_string());
                    }
                    async {}
                });
                let node = node.handle(book).start().await.unwrap();
                let soon = Duration::from_millis(10);
                for (job, attempt) in
                    [(Book::Commit, 1), (Book::RollBackOnce, 2), (Book::FailAfterCommit, 1)]
                {
                    let job = client.enqueue(Enqueue::new(job).backoff(soon, soon)).await.unwrap();
                    assert_eq!(end(&client, job).await, JobEnd::Succeeded(attempt));
                }
                eventually("the events", async || outcomes.lock().len() == 4).await;
                let failed = |it: &&String| **it == Outcome::Failed.to_string();
                assert_eq!(outcomes.lock().iter().filter(failed).count(), 1);
                eventually("the totals", async || {
                    let all = client.series(&SeriesFilter::default()).await.unwrap().buckets;
                    all.iter().fold((0, 0), |sum, it| (sum.0 + it.runs, sum.1 + it.failures))
                        == (4, 1)
                })
                .await;
                node.stop().await.unwrap();
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn a_chain_of_jobs_is_enqueued_in_one_transaction() {
                let (store, pool, client) = set_up().await;
                let node = Scheduler::builder(store.clone(), (store.clone(), pool.clone()));
                let node = node.handle(book).start().await.unwrap();
                let job = || Enqueue::new(Book::Commit);
                for commits in [false, true] {
                    let mut tx = pool.begin().await.unwrap();
                    let lost = store.enqueue_in(&mut tx, &client, job().after("book/none")).await;
                    assert!(matches!(lost, Err(campanile::Error::NotFound { .. })));
                    let first = job().unique_key("first");
                    let first = store.enqueue_in(&mut tx, &client, first).await.unwrap();
                    assert!(!first.duplicate);
                    let rest = [job().after(&first), job().delay(Duration::MAX)];
                    let rest = store.enqueue_all_in(&mut tx, &client, rest).await.unwrap();
                    if commits {
                        tx.commit().await.unwrap();
                        assert_eq!(end(&client, &rest[0]).await, JobEnd::Succeeded(1));
                        assert_eq!(client.cancel(&rest[1]).await, Ok(1));
                    } else {
                        tx.rollback().await.unwrap();
                        assert!(client.wait::<u32>(&rest[0]).await.is_err());
                    }
                }
                node.stop().await.unwrap();
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn of_two_open_transactions_with_one_unique_key_one_stores_a_job() {
                let (store, pool, client) = set_up().await;
                for commits in [false, true] {
                    let job = || Enqueue::new(Book::Commit).unique_key(&commits.to_string());
                    let mut one = pool.begin().await.unwrap();
                    let first = store.enqueue_in(&mut one, &client, job()).await.unwrap();
                    let second = async {
                        let mut two = pool.begin().await.unwrap();
                        let second = store.enqueue_in(&mut two, &client, job()).await.unwrap();
                        two.commit().await.map(|()| second).unwrap()
                    };
                    let ending = async {
                        sleep(Duration::from_millis(300)).await;
                        if commits { one.commit().await } else { one.rollback().await }.unwrap();
                    };
                    let (second, ()) = tokio::join!(second, ending);
                    assert_eq!((second.duplicate, second.key == first.key), (commits, commits));
                }
            }
        }
    };
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn finishing_in_an_old_snapshot_strands_none_of_those_that_wait() {
    let database = Backend::Mysql.database().await;
    let store = SqlStore::connect(database.url()).await.unwrap();
    let pool = sqlx::MySqlPool::connect(&database.url()).await.unwrap();
    let (begun, go) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let state = (store.clone(), pool, begun.clone(), go.clone());
    let node = Scheduler::builder(store.clone(), state).handle(async |_: Book, cx| {
        let (store, pool, begun, go) = cx.state();
        let mut tx = pool.begin().await?;
        sqlx::query("SELECT * FROM campanile_migrations").fetch_all(&mut *tx).await?;
        begun.add_permits(1);
        go.acquire().await.map(drop)?;
        store.finish_in_with(&mut tx, &cx, &0).await?;
        Ok(tx.commit().await?)
    });
    let node = node.start().await.unwrap();
    let (client, soon) = (node.client(), Duration::from_millis(10));
    let job = || Enqueue::new(Book::Commit).exclusive_key("ledger").backoff(soon, soon);
    client.enqueue(job()).await.unwrap();
    begun.acquire().await.map(drop).unwrap();

    let waiting = client.enqueue_all([job(), job()]).await.unwrap();
    eventually("both to be parked", async || {
        let parked = Scan { with: Flags::PARKED, ..Scan::of(Space::ENQUEUED) };
        let mut reading = store.begin(client.namespace(), Access::Read).await.unwrap();
        reading.scan(&parked, 9).await.unwrap().items.len() == 2
    })
    .await;
    go.add_permits(1);
    for job in waiting {
        assert_eq!(end(client, job).await, JobEnd::Succeeded(0));
    }
    node.stop().await.unwrap();
}

outbox_tests!(postgres, Postgres, sqlx::PgPool);
outbox_tests!(mysql, Mysql, sqlx::MySqlPool);
outbox_tests!(sqlite, Sqlite, sqlx::SqlitePool);
