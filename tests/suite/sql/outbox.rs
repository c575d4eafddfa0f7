//! Changes made inside an application's own transaction.

use std::time::Duration;

use campanile::{Client, Context, Enqueue, Job, JobEnd, JobResult, Scheduler};
use campanile_tests::Backend;
use sqlx::{AssertSqlSafe, Connection};

use super::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct Receipt(i64);

impl Job for Receipt {
    const KIND: &str = "receipt";
}

macro_rules! outbox_tests {
    ($module:ident, $backend:ident, $connection:ty) => {
        mod $module {
            use super::*;

            async fn set_up() -> (Database, SqlStore, $connection) {
                let database = Backend::$backend.database().await;
                let store = connect(&database).await;
                let connection = <$connection>::connect(&database.url()).await.unwrap();
                (database, store, connection)
            }

            #[tokio::test]
            async fn changes_stand_or_fall_with_the_transaction() {
                let (_, store, mut connection) = set_up().await;
                // Spawned, to show that the futures are `Send`.
                tokio::spawn(async move {
                    for commits in [false, true] {
                        let mut transaction = connection.begin().await.unwrap();
                        let mut within = store.within(&mut transaction, NAMESPACE).unwrap();
                        assert!(within.get(&[id("a")], Lock::Wait).await.unwrap().items.is_empty());
                        within.commit(&inserting(&["a"])).await.unwrap();
                        assert_eq!(holds(&store, "a").await, Ok(false));
                        match commits {
                            true => transaction.commit().await.unwrap(),
                            false => transaction.rollback().await.unwrap(),
                        }
                        assert_eq!(holds(&store, "a").await, Ok(commits));
                    }
                })
                .await
                .unwrap();
            }

            #[tokio::test]
            async fn a_conflict_undoes_only_its_own_changes() {
                let (_, store, mut connection) = set_up().await;
                insert(&store, "kept").await.unwrap();
                let mut transaction = connection.begin().await.unwrap();
                let clashing =
                    Changes { delete: vec![(id("kept"), Version(1))], ..inserting(&["a", "b"]) };
                for (changes, outcome) in [
                    (inserting(&["a"]), Ok(())),
                    (clashing, Err(StoreError::Conflict)),
                    (inserting(&["c"]), Ok(())),
                ] {
                    let within = store.within(&mut *transaction, NAMESPACE).unwrap();
                    assert_eq!(within.commit(&changes).await, outcome);
                }
                transaction.commit().await.unwrap();
                for (key, is_held) in [("a", true), ("b", false), ("c", true), ("kept", true)] {
                    assert_eq!(holds(&store, key).await, Ok(is_held), "{key}");
                }
            }

            #[tokio::test]
            async fn nodes_hear_of_a_late_commit_after_the_store_is_gone() {
                let (database, store, mut connection) = set_up().await;
                let node = connect(&database).await;
                let presence = attend(&node).await;
                tokio::time::sleep(Duration::from_secs(1)).await;

                let mut transaction = connection.begin().await.unwrap();
                let within = store.within(&mut transaction, NAMESPACE).unwrap();
                within.commit(&inserting(&["a"])).await.unwrap();
                store.close().await;
                let committing = async {
                    tokio::time::sleep(Duration::from_secs(3)).await;
                    transaction.commit().await.unwrap();
                };
                tokio::join!(committing, hear_of_a_record(&*presence, &node));
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn a_job_is_enqueued_and_finished_in_the_applications_transactions() {
                type App = (SqlStore, String);
                async fn send(Receipt(order): Receipt, cx: Context<App>) -> JobResult {
                    let (store, url) = cx.state();
                    let mut connection = <$connection>::connect(url).await?;
                    let mut transaction = connection.begin().await?;
                    let insert = AssertSqlSafe(format!("INSERT INTO receipts VALUES ({order})"));
                    sqlx::query(insert).execute(&mut *transaction).await?;
                    store.finish_in(&mut transaction, &cx).await?;
                    Ok(transaction.commit().await?)
                }

                let (database, store, mut connection) = set_up().await;
                database.execute("CREATE TABLE receipts (number BIGINT)").await;
                let node = Scheduler::builder(store.clone(), (store, database.url()));
                let node = node.handle(send).start().await.unwrap();

                let store = connect(&database).await;
                let client = Client::new(store.clone());
                let receipt = |n| Enqueue::new(Receipt(n)).unique_key(&format!("n{n}"));
                // Spawned, to show that the futures are `Send`.
                let shop = tokio::spawn(async move {
                    let mut transaction = connection.begin().await.unwrap();
                    store.enqueue_in(&mut transaction, &client, receipt(1)).await.unwrap();
                    transaction.rollback().await.unwrap();

                    let mut transaction = connection.begin().await.unwrap();
                    let job =
                        store.enqueue_in(&mut transaction, &client, receipt(2)).await.unwrap();
                    let again = store.enqueue_all_in(&mut transaction, &client, [receipt(2)]).await;
                    assert!(again.unwrap()[0].duplicate);
                    transaction.commit().await.unwrap();

                    assert_eq!(client.wait(job).await, Ok(JobEnd::Succeeded(())));
                    let receipts = sqlx::query_scalar::<_, i64>("SELECT number FROM receipts");
                    receipts.fetch_all(&mut connection).await.unwrap()
                });
                assert_eq!(timeout(PATIENCE, shop).await.unwrap().unwrap(), [2]);
                node.stop().await.unwrap();
            }

            #[tokio::test]
            async fn a_connection_outside_a_transaction_is_refused() {
                let (_, store, mut connection) = set_up().await;
                let refused = refusal(store.within(&mut connection, NAMESPACE).map(drop));
                assert!(refused.contains("not in a transaction"));
            }
        }
    };
}

outbox_tests!(postgres, Postgres, sqlx::PgConnection);
outbox_tests!(mysql, Mysql, sqlx::MySqlConnection);
outbox_tests!(sqlite, Sqlite, sqlx::SqliteConnection);
