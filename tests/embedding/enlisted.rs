//! Changing schedules, and writing checkpoints, inside the application's transactions.

use std::time::Duration;

use campanile::conformance::behaviour::Quick;
use campanile::inspect::TriggerState;
use campanile::schedule::{Calendar, Schedule, Timing};
use campanile::{
    Client, Context, Ending, Enqueue, Error, JobEnd, JobError, Pause, Scheduler, Scope, Trigger,
};
use campanile_store_sql::{InTransaction, SqlStore};
use campanile_tests::{Backend, eventually};

fn yearly(key: &str) -> Trigger {
    Trigger::cron(key, "0 0 1 1 *", Quick)
}

macro_rules! enlisted_tests {
    ($module:ident, $backend:ident, $pool:ty) => {
        mod $module {
            use super::*;

            async fn set_up() -> (SqlStore, $pool) {
                let url = Backend::$backend.database().await.url();
                (SqlStore::connect(&url).await.unwrap(), <$pool>::connect(&url).await.unwrap())
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn every_change_of_a_schedule_stands_or_falls_with_the_transaction() {
                let (store, pool) = set_up().await;
                let node = Scheduler::builder(store, ()).handle(async |Quick, _| Ok(()));
                let node = node.start().await.unwrap();
                let client = node.client();
                let keys = ["replaced", "moved", "paused", "resumed", "deleted", "acme/a"];
                client.add_all(keys.map(yearly)).await.unwrap();
                client.set_calendar("none", Calendar::monthly([13])).await.unwrap();
                client.pause(Scope::trigger("resumed"), Pause::new()).await.unwrap();
                let far = || Timing::new(Schedule::cron("0 0 0 1 1 ? 2199").unwrap());
                for commits in [false, true] {
                    let mut tx = pool.begin().await.unwrap();
                    let mut jobs = client.within(&mut tx);
                    assert!(matches!(jobs.add(yearly("moved")).await, Err(Error::Exists { .. })));
                    jobs.add(yearly("added").calendar("none")).await.unwrap();
                    let replacement = Trigger::every("replaced", Duration::from_millis(50), Quick);
                    jobs.add(replacement.replace()).await.unwrap();
                    jobs.reschedule("moved", far()).await.unwrap();
                    jobs.pause(Scope::trigger("paused"), Pause::new()).await.unwrap();
                    jobs.pause(Scope::group("acme"), Pause::new()).await.unwrap();
                    assert!(jobs.resume(Scope::trigger("resumed")).await.unwrap());
                    jobs.delete_trigger("deleted").await.unwrap();
                    let job = jobs.enqueue(Quick).await.unwrap();
                    drop(jobs);
                    if commits { tx.commit().await } else { tx.rollback().await }.unwrap();

                    let find = async |key| client.trigger(key, 0).await.ok().map(|it| it.trigger);
                    let is_paused =
                        async |key| find(key).await.unwrap().state == TriggerState::Paused;
                    let next = find("moved").await.unwrap().next_fire_at.unwrap().to_string();
                    let changed = [
                        find("added").await.is_some(),
                        next.starts_with("219"),
                        is_paused("paused").await,
                        is_paused("acme/a").await,
                        !is_paused("resumed").await,
                        find("deleted").await.is_none(),
                        client.job(&job.key).await.is_ok(),
                    ];
                    assert_eq!(changed, [commits; 7]);
                }
                let has_run = async || !client.job("replaced").await.unwrap().job.recent.is_empty();
                eventually("the replacement to fire", has_run).await;
                node.stop().await.unwrap();
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn a_checkpoint_stands_or_falls_with_the_handlers_transaction() {
                let (store, pool) = set_up().await;
                let import = async |(): (), cx: Context<(SqlStore, $pool)>| {
                    let (store, pool) = cx.state();
                    if cx.attempt() > 1 {
                        return cx.carried::<u32>();
                    }
                    for row in [1, 2] {
                        let mut tx = pool.begin().await?;
                        store.checkpoint_in(&mut tx, &cx, &row).await?;
                        if row == 1 { tx.commit().await } else { tx.rollback().await }?;
                    }
                    Err(JobError::msg("the second row failed"))
                };
                let node = Scheduler::builder(store.clone(), (store, pool));
                let node =
                    node.handle_kind("import", Ending::Dropped, import).start().await.unwrap();
                let soon = Duration::from_millis(10);
                let job = node.client().enqueue(Enqueue::of_kind("import", ()).backoff(soon, soon));
                assert_eq!(node.client().wait(job.await.unwrap()).await, Ok(JobEnd::Succeeded(1)));
                node.stop().await.unwrap();
            }
        }
    };
}

enlisted_tests!(postgres, Postgres, sqlx::PgPool);
enlisted_tests!(mysql, Mysql, sqlx::MySqlPool);
enlisted_tests!(sqlite, Sqlite, sqlx::SqlitePool);

#[tokio::test]
async fn a_tenant_and_its_schedule_commit_together() -> Result<(), Box<dyn std::error::Error>> {
    let url = Backend::Sqlite.database().await.url();
    let client = Client::new(SqlStore::connect(&url).await?);
    let (pool, digest) = (sqlx::SqlitePool::connect(&url).await?, Quick);
    sqlx::query("CREATE TABLE tenants (name TEXT)").execute(&pool).await?;

    let mut tx = pool.begin().await?;
    sqlx::query("INSERT INTO tenants (name) VALUES ('acme')").execute(&mut *tx).await?;
    client.within(&mut tx).add(Trigger::cron("acme/digest", "0 8 * * *", digest)).await?;
    tx.commit().await?;

    client.trigger("acme/digest", 0).await?;
    let (elsewhere, mut tx) =
        (Client::new(campanile_store_ram::RamStore::new()), pool.begin().await?);
    let refused = elsewhere.within(&mut tx).enqueue(Quick).await;
    assert!(matches!(refused, Err(Error::Refused(_))), "{refused:?}");
    Ok(())
}
