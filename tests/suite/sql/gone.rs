//! SQLite files that are deleted or replaced while they are open.

use std::fs;
use std::path::{Path, PathBuf};

use campanile_tests::Backend;
use sqlx::{Connection, SqliteConnection};

use super::*;

fn beside(database: &Database, suffix: &str) -> PathBuf {
    format!("{}{suffix}", database.path().display()).into()
}

#[track_caller]
fn why_gone<T: std::fmt::Debug>(result: StoreResult<T>) -> String {
    match result {
        Err(StoreError::Gone(why)) => why,
        other => panic!("expected the store to be gone, got {other:?}"),
    }
}

/// The copy is made by another process, as closing a file drops this one's locks on it.
fn replace(path: &Path) {
    let copy = path.with_file_name("copy");
    assert!(std::process::Command::new("cp").args([path, &copy]).status().unwrap().success());
    fs::rename(copy, path).unwrap();
}

#[tokio::test]
async fn nothing_is_read_or_committed_once_any_of_the_files_has_gone() {
    let delete: fn(&Path) = |path| fs::remove_file(path).unwrap();
    for suffix in ["", "-wal", "-shm"] {
        for (mishap, fate) in [(delete, "deleted or moved"), (replace, "replaced")] {
            let database = Backend::Sqlite.database().await;
            let store = connect(&database).await;
            insert(&store, "a").await.unwrap();
            let under_way = lock(&store, "a").await.unwrap();
            mishap(&beside(&database, suffix));

            let why = why_gone(under_way.commit(&inserting(&["b"])).await);
            assert!(why.ends_with(&format!("{suffix} was {fate} while it was in use")), "{why}");
            assert_eq!(why_gone(holds(&store, "a").await), why);
            assert_eq!(why_gone(insert(&store, "c").await), why);
        }
    }
}

#[tokio::test]
async fn a_file_that_is_put_back_lacks_what_was_refused_and_must_be_opened_again() {
    let database = Backend::Sqlite.database().await;
    let (store, away) = (connect(&database).await, beside(&database, ".away"));
    let mut application = SqliteConnection::connect(&database.url()).await.unwrap();
    let mut transaction = application.begin().await.unwrap();
    fs::rename(database.path(), &away).unwrap();
    why_gone(store.within(&mut transaction, NAMESPACE).unwrap().commit(&inserting(&["a"])).await);
    transaction.commit().await.unwrap();

    fs::rename(&away, database.path()).unwrap();
    why_gone(insert(&store, "a").await);
    assert_eq!(holds(&connect(&database).await, "a").await, Ok(false));
}

#[tokio::test]
async fn upkeep_by_another_connection_is_no_loss() {
    let database = Backend::Sqlite.database().await;
    let store = connect(&database).await;
    for upkeep in ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "ANALYZE"] {
        database.execute(upkeep).await;
        insert(&store, upkeep).await.unwrap();
    }
}
