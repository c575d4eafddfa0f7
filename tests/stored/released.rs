//! Upgrading from the real program of release 0.1.0, which `.ci/build-released` builds.

use std::path::Path;
use std::process::Command;

use campanile::Client;
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, Database, Port, eventually, on_backends};
use serde_json::Value;

use crate::sandbox::{BINARY, Ended, Sandbox};
use crate::views;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/released/campanile");
const TOKEN: &str = "a-token-that-is-long-enough-for-anybody";

const JOBS: &str = r#"
[jobs.tick]
command = "echo tick"
every = "1s"

[jobs.broken]
command = "echo broken; exit 3"
cron = "0 0 1 1 *"
retries = 1
backoff = { first = "1s" }
"#;

struct Site {
    sandbox: Sandbox,
    database: Database,
}

impl Site {
    fn command(&self, program: &str, line: &str) -> Command {
        let mut command = self.sandbox.program(program);
        command.args(line.split(' ')).env("CAMPANILE_STORE", self.database.url());
        command.env("CAMPANILE_TOKEN", TOKEN);
        command
    }

    fn run(&self, program: &str, line: &str) -> Ended {
        Ended::of(&mut self.command(program, line))
    }

    #[track_caller]
    fn output(&self, program: &str, line: &str) -> String {
        let ended = self.run(program, line);
        assert_eq!(ended.status, Some(0), "{line}: {ended:?}");
        ended.stdout
    }

    #[track_caller]
    fn list(&self, program: &str, noun: &str) -> Vec<Value> {
        let line = format!("{noun} list --limit 1000 --json");
        serde_json::from_str(&self.output(program, &line)).unwrap()
    }

    /// The HTTP status of a request to a server of the API.
    fn request(&self, port: &Port, method: &str, path: &str, body: &str) -> u16 {
        let mut curl = self.sandbox.program("curl");
        curl.args(["-s", "-o", "reply", "-w", "%{http_code}", "-X", method, "--json", body]);
        curl.args(["-H", &format!("Authorization: Bearer {TOKEN}")]);
        curl.arg(format!("http://127.0.0.1:{}/api/{path}", port.number()));
        Ended::of(&mut curl).stdout.parse().unwrap()
    }

    async fn rows(&self) -> [Vec<Vec<Option<String>>>; 2] {
        let records = "SELECT id, revision FROM campanile_records ORDER BY id";
        let history = "SELECT at, serial FROM campanile_history ORDER BY at, serial";
        [self.database.rows(records).await, self.database.rows(history).await]
    }
}

/// Whether every field of the released program's listing is in ours, with the same value.
fn is_within(old: &Value, new: &Value) -> bool {
    match old {
        Value::Object(fields) => fields.iter().all(|(name, old)| is_within(old, &new[name])),
        _ => old == new,
    }
}

on_backends! {
    /// These two clients go on after an error.
    #[on(sqlite, postgres)]
    async fn the_sql_for_an_empty_database_leaves_a_released_store_alone(backend: Backend) {
        let site = Site { sandbox: Sandbox::new(), database: backend.database().await };
        site.output(RELEASED, "migrate");
        site.output(RELEASED, "enqueue receipt");
        site.sandbox.write("schema.sql", site.output(BINARY, "migrate --sql"));
        let apply = |database: &Database| {
            let (client, target) = match backend {
                Backend::Sqlite => ("sqlite3", database.path().display().to_string()),
                _ => ("psql", database.url()),
            };
            let mut shell = site.sandbox.program("sh");
            Ended::of(shell.args(["-c", r#""$0" "$1" < schema.sql"#, client, &target])).stderr
        };
        assert!(apply(&site.database).contains("already exists"));
        assert_eq!(site.list(RELEASED, "jobs").len(), 1);

        let empty = backend.database().await;
        assert_eq!(apply(&empty), "");
        SqlStore::open(empty.url()).await.unwrap();
    }

    #[on(sqlite, postgres, mysql)]
    async fn the_released_program_is_waited_for_and_then_shut_out(backend: Backend) {
        assert!(Path::new(RELEASED).exists(), "{RELEASED} is missing; ./test builds it");
        let site = Site { sandbox: Sandbox::with_jobs(JOBS), database: backend.database().await };
        let mut run = site.command(RELEASED, "run jobs.toml --node old-one --check-in 2s");
        let mut old = site.sandbox.start(&mut run).await;
        site.output(RELEASED, "jobs run broken");
        site.output(RELEASED, "enqueue receipt --delay 9h --unique-key order-7");
        eventually("a dead letter", async || !site.list(RELEASED, "dead").is_empty()).await;
        let port = Port::reserve();
        let serve = format!("serve --listen 127.0.0.1:{}", port.number());
        let _client = site.sandbox.spawn(&mut site.command(RELEASED, &serve));
        let enqueue = || site.request(&port, "POST", "enqueue", r#"{"kind": "receipt"}"#);
        eventually("the released client to write", async || (200..300).contains(&enqueue())).await;

        for line in ["migrate", "run jobs.toml"] {
            let refused = site.run(BINARY, line);
            assert_ne!(refused.status, Some(0));
            assert!(refused.stderr.contains(r#"is live: "old-one" in namespace default"#), "{refused:?}");
        }
        site.output(RELEASED, "triggers pause tick --reason upgrade");
        old.stop().await;

        let nouns = ["runs", "dead", "jobs", "pauses"];
        let listed = nouns.map(|noun| site.list(RELEASED, noun));
        let migrated = site.run(BINARY, "migrate");
        assert_eq!(migrated.status, Some(0), "{migrated:?}");
        assert!(migrated.stderr.contains("Namespace default: converted "), "{migrated:?}");
        for (noun, old) in nouns.iter().zip(listed) {
            let new = site.list(BINARY, noun);
            assert!(!old.is_empty() && old.len() == new.len(), "{noun}: {old:#?} {new:#?}");
            for old in &old {
                assert!(new.iter().any(|new| is_within(old, new)), "{noun}: {old:#} {new:#?}");
            }
        }
        assert!(site.output(BINARY, "runs output broken").contains("broken"));
        let client = Client::new(site.database.store().await);
        views::assert_work_agrees(&site.database, &client).await;
        views::assert_triggers_agree(&site.database, &client).await;

        let before = site.rows().await;
        assert!(enqueue() >= 500);
        for (method, path) in [("POST", "triggers/tick/resume"), ("POST", "jobs/tick/run"), ("DELETE", "jobs/tick")] {
            assert!(site.request(&port, method, path, "{}") >= 500, "{path}");
        }
        for line in ["run jobs.toml", "enqueue receipt", "migrate"] {
            let refused = site.run(RELEASED, line);
            assert!(refused.status != Some(0) && refused.stderr.contains("upgrade campanile"), "{refused:?}");
        }
        assert_eq!(site.rows().await, before);

        let mut new = site.sandbox.start(&mut site.command(BINARY, "run jobs.toml")).await;
        site.output(BINARY, "triggers resume tick");
        new.await_log(" tick: succeeded ").await;
        new.stop().await;
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_released_node_that_was_killed_holds_nothing_up(backend: Backend) {
        assert!(Path::new(RELEASED).exists(), "{RELEASED} is missing; ./test builds it");
        let site = Site { sandbox: Sandbox::with_jobs(JOBS), database: backend.database().await };
        drop(site.sandbox.start(&mut site.command(RELEASED, "run jobs.toml --check-in 2s")).await);
        // Its last check-in may still be on its way.
        eventually("the migration", async || site.run(BINARY, "migrate").status == Some(0)).await;
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_node_stops_when_the_schema_becomes_too_new_for_it(backend: Backend) {
        // The second also has a change that the node's statements trip over.
        for change in ["", "ALTER TABLE campanile_records RENAME COLUMN revision TO later"] {
            let site = Site { sandbox: Sandbox::with_jobs(JOBS), database: backend.database().await };
            let mut run = site.command(BINARY, "run jobs.toml --check-in 1s");
            let mut node = site.sandbox.start(&mut run).await;
            let migration = format!("INSERT INTO campanile_migrations VALUES (900, 900); {change}");
            site.database.execute(&migration).await;
            assert_ne!(node.exit_status().await, Some(0));
            assert!(node.log().contains("the schema is at version 900, which is newer"));
        }
    }
}
