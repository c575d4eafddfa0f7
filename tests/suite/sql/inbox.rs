//! Jobs that are enqueued with a plain INSERT.

use std::sync::Arc;
use std::time::Duration;

use campanile::inspect::{DeadLetter, FindingKind, Paging};
use campanile::{Builder, Client, Context, Ending, Scheduler, Timestamp};
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, Database, eventually, on_backends};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::connect;

/// The arguments, key and instant of each run.
type Seen = Arc<Mutex<Vec<(Value, String, Timestamp)>>>;

async fn node(database: &Database, seen: &Seen) -> Builder<Seen> {
    let note = async |args: Value, cx: Context<Seen>| {
        cx.state().lock().push((args, cx.job().into(), cx.scheduled_at()));
        Ok(())
    };
    let node = Scheduler::builder(connect(database).await, seen.clone());
    node.handle_kind("note", Ending::Dropped, note)
}

async fn await_runs(seen: &Seen, count: usize) -> Vec<(Value, String, Timestamp)> {
    eventually("the runs", async || Some(seen.lock().clone()).filter(|it| it.len() >= count)).await
}

async fn dead_letters(client: &Client) -> Vec<DeadLetter> {
    client.dead_letters(&Default::default(), &Paging::first(100)).await.unwrap().items
}

async fn is_empty(database: &Database) -> bool {
    database.rows("SELECT 1 FROM campanile_inbox WHERE namespace = 'default'").await.is_empty()
}

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn each_committed_row_becomes_one_job_among_several_nodes(backend: Backend) {
        let (database, seen) = (backend.database().await, Seen::default());
        let mut nodes = Vec::new();
        for _ in 0..3 {
            nodes.push(node(&database, &seen).await.poll_inbox(true).start().await.unwrap());
        }
        let insert = "INSERT INTO campanile_inbox (kind, args) VALUES";
        database.execute(&format!("BEGIN; {insert} ('note', '-1'); ROLLBACK")).await;
        for part in 0..6 {
            let rows = Vec::from_iter((0..100).map(|n| format!("('note', '{}')", 100 * part + n)));
            database.execute(&format!("{insert} {}", rows.join(", "))).await;
        }
        await_runs(&seen, 600).await;
        assert!(is_empty(&database).await);
        for node in nodes {
            node.stop().await.unwrap();
        }
        let mut numbers = Vec::from_iter(seen.lock().iter().map(|run| run.0.as_i64().unwrap()));
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..600));
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_node_that_does_not_poll_finds_rows_at_a_check_in_and_obeys_their_columns(backend: Backend) {
        let (database, seen) = (backend.database().await, Seen::default());
        let node = node(&database, &seen).await.check_in_interval(Duration::from_secs(1));
        let node = node.start().await.unwrap();
        let zone = if backend == Backend::Postgres { "+00" } else { "" };
        database.execute(&format!(
            r#"INSERT INTO campanile_inbox
            (namespace, kind, args, run_at, priority, retries, unique_key, exclusive_key, options) VALUES
            ('other', 'note', '0', NULL, NULL, NULL, NULL, NULL, NULL),
            ('default', 'note', '1', NULL, NULL, NULL, NULL, NULL, '{{"delay": "1h"}}'),
            ('default', 'note', '"é😀"', '2020-02-03 04:05:06.5{zone}', 3, 2, 'once', 'alone',
             '{{"group": "mail", "timeout": "5m", "rerun": null, "keys": {{"tenant": 7}}}}'),
            ('default', 'note', '3', NULL, NULL, NULL, 'once', NULL, NULL)"#
        )).await;
        let (args, key, at) = await_runs(&seen, 1).await.remove(0);
        assert_eq!((args, &*at.to_string()), (json!("é😀"), "2020-02-03T04:05:06.5Z"));
        assert!(key.starts_with("mail/"), "{key}");
        let job = json!(node.client().job(&key).await.unwrap()).to_string();
        let options = [r#""retries":2"#, r#""timeout":"5m""#, r#""exclusive_key":"alone""#];
        for option in options.into_iter().chain([r#""tenant":"7""#]) {
            assert!(job.contains(option), "{job}");
        }
        node.stop().await.unwrap();
        assert!(dead_letters(node.client()).await.is_empty());
        assert_eq!(seen.lock().len(), 1);
        assert_eq!(database.rows("SELECT args FROM campanile_inbox").await, [[Some("0".into())]]);
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_row_that_makes_no_sense_says_why_and_holds_up_nothing(backend: Backend) {
        let (database, seen) = (backend.database().await, Seen::default());
        let node = node(&database, &seen).await.poll_inbox(true).start().await.unwrap();
        let huge = format!("'note', '{}', NULL, NULL", "1".repeat(300_000));
        let bad = [
            ("'note', '{oops', NULL, NULL", "the column args"),
            (&huge, "longer than the limit"),
            ("'campanile.command', NULL, NULL, NULL", "reserved"),
            ("'', NULL, NULL, NULL", "must not be empty"),
            ("'note', NULL, 70000, NULL", "the column priority"),
            (r#"'note', NULL, NULL, '{"dealy": "1s"}'"#, "no such option"),
            (r#"'note', NULL, NULL, '{"after": "note/none"}'"#, "note/none"),
            (r#"'note', NULL, NULL, '{"on_failure": "nobody"}'"#, "nobody"),
        ];
        let rows = bad.map(|(row, _)| format!("({row}), ('note', NULL, NULL, NULL)")).join(", ");
        let insert = "INSERT INTO campanile_inbox (kind, args, priority, options) VALUES";
        database.execute(&format!("{insert} {rows}")).await;
        await_runs(&seen, bad.len()).await;

        let (client, letters) = (node.client(), dead_letters(node.client()).await);
        assert_eq!(letters.len(), bad.len());
        for (letter, (_, why)) in letters.iter().zip(bad) {
            assert!(letter.errors[0].contains(why), "{:?} lacks {why}", letter.errors);
        }
        assert!(letters[0].args.as_ref().unwrap().text().contains("{oops"));
        let refusal = client.retry_dead(&[letters[2].id.clone()]).await.unwrap_err();
        assert!(refusal.to_string().contains("mended row"), "{refusal}");
        assert_eq!(client.retry_dead_matching(&Default::default()).await.unwrap(), 0);
        assert_eq!(client.discard_dead_matching(&Default::default()).await.unwrap(), 8);
        node.stop().await.unwrap();
    }

    #[on(sqlite, postgres, mysql)]
    async fn rows_that_no_node_takes_fail_the_verdict(backend: Backend) {
        let (database, seen) = (backend.database().await, Seen::default());
        let client = Client::new(connect(&database).await);
        let concerns = async || {
            Vec::from_iter(client.status().await.unwrap().concerns.iter().map(|it| it.kind))
        };
        database.execute("INSERT INTO campanile_inbox (kind) VALUES ('note')").await;
        assert_eq!(concerns().await, [FindingKind::NoNodes]);
        database.execute("UPDATE campanile_inbox SET created_at = '2020-02-03 04:05:06'").await;
        assert_eq!(concerns().await, [FindingKind::NoNodes, FindingKind::OverdueInbox]);

        let node = node(&database, &seen).await.start().await.unwrap();
        await_runs(&seen, 1).await;
        assert_eq!(concerns().await, []);
        node.stop().await.unwrap();
    }

    #[on(postgres, mysql)]
    async fn an_open_transaction_holds_up_no_later_row(backend: Backend) {
        use sqlx::Connection;

        let (database, seen) = (backend.database().await, Seen::default());
        let node = node(&database, &seen).await.poll_inbox(true).start().await.unwrap();
        let (url, open) = (database.url(), "BEGIN; INSERT INTO campanile_inbox (kind, args) VALUES ('note', '1')");
        macro_rules! play {
            ($connection:ty) => {{
                let mut slow = <$connection>::connect(&url).await.unwrap();
                sqlx::raw_sql(open).execute(&mut slow).await.unwrap();
                database.execute("INSERT INTO campanile_inbox (kind, args) VALUES ('note', '2')").await;
                await_runs(&seen, 1).await;
                sqlx::raw_sql("COMMIT").execute(&mut slow).await.unwrap();
            }};
        }
        match backend {
            Backend::Postgres => play!(sqlx::PgConnection),
            _ => play!(sqlx::MySqlConnection),
        }
        assert_eq!(Vec::from_iter(await_runs(&seen, 2).await.into_iter().map(|run| run.0)), [2, 1]);
        node.stop().await.unwrap();
    }

    #[on(postgres)]
    async fn a_role_needs_no_right_but_insert(backend: Backend) {
        let (database, seen) = (backend.database().await, Seen::default());
        SqlStore::connect(database.url()).await.unwrap();
        let role = format!("caller_{}", fastrand::u32(..));
        database.execute(&format!(
            r#"CREATE ROLE {role}; GRANT INSERT ON campanile_inbox TO {role}; SET ROLE {role};
            INSERT INTO campanile_inbox (kind, args) VALUES ('note', jsonb_build_object('order', 7));
            INSERT INTO campanile_inbox (kind, run_at) VALUES ('note', 'infinity'); RESET ROLE"#
        )).await;
        let node = node(&database, &seen).await.start().await.unwrap();
        assert_eq!(await_runs(&seen, 1).await[0].0, json!({ "order": 7 }));
        assert!(dead_letters(node.client()).await[0].errors[0].contains("infinity"));
        node.stop().await.unwrap();
    }
}
