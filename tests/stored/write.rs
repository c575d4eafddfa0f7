//! Fills a store of each dialect as this release does, and dumps it with the database's own tool.

use std::fs;
use std::process::Command;
use std::time::Duration;

use campanile::conformance::behaviour::{HOUR, Rig};
use campanile::inspect::{Paging, RunFilter};
use campanile::{Client, Enqueue, JobDef, Misfire, Outcome, Overlap, Pause, Scope, Trigger};
use campanile_tests::{Backend, Database, eventually};

use crate::contents::{self, HALTED, Journal, at, hourly, task, trigger};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "it writes into the repository, for a release"]
async fn write_the_dumps_of_this_release() {
    let folder = crate::dumps().join(env!("CARGO_PKG_VERSION"));
    for backend in [Backend::Sqlite, Backend::Postgres, Backend::Mysql] {
        let (database, journal) = (backend.database().await, Journal::default());
        let store = database.store().await;
        let rig = Rig::new([store.clone(), store]);
        rig.step_to(at("00:50")).await;
        // Whoever takes its run over must first wait out a lease of this length.
        let node = journal.node(&rig, "writer").check_in_interval(Duration::from_secs(1));
        let node = rig.start(node).await;
        let client = node.client().as_operator("operator");
        add_schedules(&client).await;
        enqueue(&client).await;
        let halted = Client::in_namespace(rig.store(), HALTED).unwrap();
        halted.add(trigger("halted", hourly())).await.unwrap();
        halted.pause(Scope::All, Pause::new()).await.unwrap();

        rig.go_to(at("01:10")).await;
        journal.await_all(&RUN_BEFORE).await;
        let behind = Enqueue::new(task("behind")).exclusive_key("ledger");
        client.enqueue(behind).await.unwrap();
        eventually("all but the stuck run to end", async || {
            let runs = client.runs(&RunFilter::default(), &Paging::default()).await.unwrap().items;
            let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
            let queues = client.queues().await.unwrap();
            // One job waits for the stuck run's key.
            let is_idle = queues.iter().map(|queue| queue.due.count).sum::<u64>() == 1;
            is_idle && (count(Outcome::Running), count(Outcome::Missed)) == (1, 1)
        })
        .await;
        crate::format2::write(&rig, &database).await;
        // The node is still at work, so in the copy it has died under its run.
        let dump = dump(&database);
        node.abort();
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(crate::file_name(backend)), dump).unwrap();
    }
}

#[rustfmt::skip]
const RUN_BEFORE: [&str; 13] = [
    "cron 01:00", "declared 01:00", "delay 01:00", "every 01:00", "excluded 01:00",
    "override 01:00", "repeating 01:00", "spent 01:00", "window 01:00",
    "done", "doomed", "flaky", "stuck",
];

async fn add_schedules(client: &Client) {
    for (name, calendar) in contents::calendars() {
        client.set_calendar(name, calendar).await.unwrap();
    }
    for (group, limit) in contents::limits() {
        client.set_limit(group, limit).await.unwrap();
    }
    let shared = JobDef::new("mail/shared", task("shared")).description("Has every option");
    let shared = shared.overlap(Overlap::Skip).timeout(HOUR).retries(3).backoff(HOUR, 2 * HOUR);
    let shared = shared.takeover_after(HOUR).requires_tag("gpu").exclusive_key("mailer");
    client.add_job(JobDef::new("alarm", task("alarm"))).await.unwrap();
    client.add_job(shared.must_succeed_within(24 * HOUR).on_failure("alarm")).await.unwrap();
    let others = [
        Trigger::for_job("override", "mail/shared", hourly()).args(task("override")).priority(5),
        Trigger::cron("everywhere", "0 4 * * *", task("everywhere")).every_node(),
        trigger("skipping", hourly()).misfire(Misfire::Skip),
    ];
    let triggers = contents::timings().into_iter().map(|(key, timing)| trigger(key, timing));
    client.add_all(triggers.chain(others)).await.unwrap();
    for scope in contents::pauses() {
        client.pause(scope, Pause::new().reason("audit").until(at("23:00"))).await.unwrap();
    }
}

async fn enqueue(client: &Client) {
    let job = |name| Enqueue::new(task(name)).at(at("01:00"));
    let later = job("later").at(at("02:00")).group("mail").priority(3).unique_key("order-7");
    let later = client.enqueue(later).await.unwrap();
    let rest = [
        Enqueue::new(task("follower")).after(&later),
        job("done"),
        job("doomed"),
        job("flaky").backoff(HOUR, HOUR),
        job("stuck").group("billing").exclusive_key("ledger"),
    ];
    client.enqueue_all(rest).await.unwrap();
}

fn dump(database: &Database) -> String {
    let url = database.url();
    match database.backend() {
        Backend::Sqlite => statements(Command::new("sqlite3").arg(database.path()).arg(".dump")),
        Backend::Postgres => {
            statements(Command::new("pg_dump").args(["--column-inserts", "--no-owner", &url]))
        }
        _ => dump_for_mysql_and_mariadb(&url),
    }
}

/// MariaDB's own dump of a view names the database, and MySQL refuses the values that it gives to a
/// generated column. So the views come from their migration, and that column is left to the server.
/// MySQL also wants parentheses around a default that is computed.
fn dump_for_mysql_and_mariadb(url: &str) -> String {
    let (port, name) = url.rsplit(':').next().unwrap().split_once('/').unwrap();
    let tables = statements(
        Command::new("mariadb-dump")
            .args(["--no-defaults", "--host=127.0.0.1", "--user=root", "--port", port])
            .args(["--single-transaction", "--hex-blob", "--compact", "--complete-insert"])
            .args(["--skip-extended-insert", name])
            .args(
                ["history", "inbox", "migrations", "records"].map(|it| format!("campanile_{it}")),
            ),
    );
    let portable = |line: &str| match line.starts_with("INSERT INTO `campanile_history`") {
        true => format!("{},DEFAULT);\n", line.rsplit_once(',').unwrap().0),
        false => line.replace("DEFAULT utc_timestamp(6)", "DEFAULT (utc_timestamp(6))") + "\n",
    };
    let views = include_str!("../../migrations/mysql/0003_views.sql");
    let (views, _) = views.split_once("INSERT INTO campanile_migrations").unwrap();
    String::from_iter(tables.lines().map(portable)) + views
}

/// What a tool prints, without the comments and the commands that only its own client knows.
fn statements(tool: &mut Command) -> String {
    let output = tool.output().unwrap_or_else(|error| panic!("{tool:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let is_sql = |line: &&str| !["\n", "--", "\\", "/*M!"].iter().any(|it| line.starts_with(it));
    String::from_utf8(output.stdout).unwrap().split_inclusive('\n').filter(is_sql).collect()
}
