//! Batches and followers inside the application's transactions.

use std::sync::Arc;

use campanile::inspect::BatchState;
use campanile::{Batch, Client, Context, Enqueue, Job, JobEnd, JobResult, Scheduler};
use campanile_store_sql::{InTransaction, SqlStore};
use campanile_tests::{Backend, PATIENCE};
use serde::{Deserialize, Serialize};
use tokio::sync::Barrier;
use tokio::time::timeout;

/// Adds so many parts to its batch, and returns that number, all in one transaction.
#[derive(Serialize, Deserialize)]
struct Part(u32);

impl Job for Part {
    const KIND: &str = "part";
}

#[derive(Serialize, Deserialize)]
struct Sum;

impl Job for Sum {
    const KIND: &str = "sum";
}

async fn sum<S>(_: Sum, cx: Context<S>) -> JobResult<u32> {
    Ok(cx.results::<u32>().await?.iter().map(|(_, result)| result).sum())
}

async fn end(client: &Client, job: impl AsRef<str>) -> JobEnd<u32> {
    timeout(PATIENCE, client.wait(job)).await.unwrap().unwrap()
}

macro_rules! batch_tests {
    ($module:ident, $backend:ident, $pool:ty $(, $with_row_locks:ident)?) => {
        mod $module {
            use super::*;

            /// Each part commits only when `together` of them have written their ends.
            async fn set_up(together: usize) -> (SqlStore, $pool, Scheduler) {
                let database = Backend::$backend.database().await;
                let store = SqlStore::connect(database.url()).await.unwrap();
                let pool = <$pool>::connect(&database.url()).await.unwrap();
                let state = (store.clone(), pool.clone(), Arc::new(Barrier::new(together)));
                let node = Scheduler::builder(store.clone(), state).handle(part).handle(sum);
                (store, pool, node.start().await.unwrap())
            }

            async fn part(Part(more): Part, cx: Context<(SqlStore, $pool, Arc<Barrier>)>) -> JobResult {
                let (store, pool, barrier) = cx.state();
                let mut tx = pool.begin().await?;
                if let Some(batch) = cx.batch().filter(|_| more > 0) {
                    let parts = (0..more).map(|_| Enqueue::new(Part(more - 1)).in_batch(batch));
                    store.enqueue_all_in(&mut tx, &cx.client(), parts).await?;
                }
                store.finish_in_with(&mut tx, &cx, &more).await?;
                barrier.wait().await;
                Ok(tx.commit().await?)
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn a_batch_and_what_its_members_add_commit_with_the_caller() {
                let (_, pool, node) = set_up(1).await;
                let client = node.client();
                for commits in [false, true] {
                    let mut tx = pool.begin().await.unwrap();
                    let batch = Batch::new("b").open().job(Part(3)).on_success(Sum);
                    let batch = client.within(&mut tx).enqueue_batch(batch).await.unwrap();
                    assert!(client.within(&mut tx).close_batch("b").await.unwrap());
                    if commits {
                        tx.commit().await.unwrap();
                        assert_eq!(end(client, &batch.followers[0]).await, JobEnd::Succeeded(0));
                        let done = client.batch("b").await.unwrap();
                        assert_eq!((done.state, done.succeeded), (BatchState::Succeeded, 16));
                    } else {
                        tx.rollback().await.unwrap();
                        assert!(client.batch("b").await.is_err());
                    }
                }
                node.stop().await.unwrap();
            }

            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                async fn $with_row_locks() {
                    let (store, pool, node) = set_up(3).await;
                    let client = node.client();
                    let mut tx = pool.begin().await.unwrap();
                    let batch = Batch::new("b").jobs([Part(0), Part(0), Part(0)]).on_end(Sum);
                    let batch = client.within(&mut tx).enqueue_batch(batch).await.unwrap();
                    let last = Enqueue::new(Sum).after_all(&batch.jobs);
                    let last = store.enqueue_in(&mut tx, client, last).await.unwrap();
                    tx.commit().await.unwrap();
                    for job in [&last, &batch.followers[0]] {
                        assert_eq!(end(client, job).await, JobEnd::Succeeded(0));
                        assert_eq!(client.job(&job.key).await.unwrap().job.recent.len(), 1);
                    }

                    // Nor does a node wait, to record a member, for a caller who holds the batch.
                    let held = Batch::new("held").open().job(Enqueue::new(Sum).group("later"));
                    let scope = || campanile::Scope::group("later");
                    client.pause(scope(), campanile::Pause::new()).await.unwrap();
                    let held = client.enqueue_batch(held).await.unwrap();
                    let mut tx = pool.begin().await.unwrap();
                    client.within(&mut tx).close_batch("held").await.unwrap();
                    client.resume(scope()).await.unwrap();
                    assert_eq!(end(client, &held.jobs[0]).await, JobEnd::Succeeded(0));
                    tx.commit().await.unwrap();
                    let ended = timeout(PATIENCE, client.wait_batch("held")).await.unwrap();
                    assert_eq!(ended.unwrap().state, BatchState::Succeeded);
                    node.stop().await.unwrap();
                }
            )?
        }
    };
}

batch_tests!(postgres, Postgres, sqlx::PgPool, jobs_that_end_together_do_not_queue_on_one_row);
batch_tests!(mysql, Mysql, sqlx::MySqlPool, jobs_that_end_together_do_not_queue_on_one_row);
batch_tests!(sqlite, Sqlite, sqlx::SqlitePool);
