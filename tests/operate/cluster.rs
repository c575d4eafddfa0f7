//! Commands beside a running node.

use campanile::inspect::JobState;
use campanile::{Ending, Enqueue, Job, JobEnd, JobError, JobOptions, JobResult, Scheduler};
use campanile_store_sql::SqlStore;
use campanile_tests::eventually;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::desk::Desk;
use crate::sandbox::{AWAIT_GO, Sandbox};

const JOBS: &str = r#"
[jobs.backup]
command = 'printf "dumping\n\033[2Jdisk full\n"; exit 3'
cron = "0 0 9 * * ?"

[jobs.report]
command = "echo sent"
cron = "0 0 18 ? * FRI"
"#;

#[tokio::test]
async fn a_failure_is_found_from_status_down_to_its_output() {
    let desk = Desk::new();
    let _node = desk.node(JOBS).await;
    desk.type_in("campanile status\ncampanile jobs run report --follow");
    desk.pass(1);
    desk.type_in("campanile jobs run backup --follow");
    desk.pass(5);
    desk.type_in(
        "campanile status
        campanile explain backup | sed 's/ after [0-9a-z]*//'
        campanile triggers list
        campanile runs show backup | grep -v '^Started\\|^Ended\\|^Took'
        campanile runs output report
        campanile triggers delete backup",
    );
    assert_snapshot!(desk.transcript());

    let runs = desk.list("runs list --failed");
    let [run] = &runs[..] else { panic!("{runs:?}") };
    assert_eq!([&run["job"], &run["node"], &run["outcome"]], ["backup", "alpha", "failed"]);
    assert_eq!(run["scheduled_at"], "2030-01-07T08:00:01Z");
}

#[tokio::test]
async fn output_is_followed_while_the_run_goes_on() {
    let desk = Desk::new();
    let _node = desk.node(&format!("jobs.slow.command = 'echo one; {AWAIT_GO}; echo two'")).await;
    desk.quietly("campanile jobs run slow");
    desk.await_count("runs list --outcome running", 1).await;
    // The run can end only once its first line has come through.
    let follow =
        "campanile runs output slow --follow | { read first; touch go; echo $first; cat; }";
    assert_eq!(desk.quietly(follow), "one\ntwo\n");
}

#[tokio::test]
async fn a_run_is_cancelled_by_its_id() {
    let desk = Desk::new();
    let _node = desk.node(&format!("jobs.slow.command = '{AWAIT_GO}'")).await;
    desk.quietly("campanile jobs run slow");
    desk.await_count("runs list --outcome running", 1).await;
    let id = desk.list("runs list")[0]["id"].clone();
    desk.quietly(&format!("campanile runs cancel {id}"));
    desk.await_count("runs list --outcome cancelled", 1).await;
}

#[tokio::test]
async fn a_node_goes_on_standby_comes_back_and_is_drained() {
    let desk = Desk::new();
    let mut node = desk.node(JOBS).await;
    for (verb, state) in [("standby", "standby"), ("activate", "live")] {
        desk.quietly(&format!("campanile nodes {verb} alpha"));
        let listed = &desk.list("nodes list")[0];
        assert_eq!([&listed["name"], &listed["state"]], ["alpha", state]);
    }
    desk.quietly("campanile nodes drain alpha");
    assert_eq!(node.exit_status().await, Some(0));
    assert_eq!(desk.list("nodes list")[0]["state"], "stopped");
}

#[tokio::test]
async fn dead_letters_are_retried_and_discarded_in_bulk() {
    let desk = Desk::new();
    let url = format!("sqlite://{}", desk.sandbox.path("campanile.db").display());
    let fail = async |(): (), _| JobResult::<()>::Err(JobError::msg("no line"));
    let node = Scheduler::builder(SqlStore::open(&url).await.unwrap(), ());
    let node = node.handle_kind("send", Ending::Dropped, fail).start().await.unwrap();
    for group in ["mail", "mail", "mail", "sms", "sms"] {
        let job = node.client().enqueue(Enqueue::of_kind("send", ()).group(group).retries(0));
        node.client().wait::<()>(job.await.unwrap()).await.unwrap();
    }
    node.stop().await.unwrap();
    // The node had the real clock, and only what died before a command is settled by it.
    desk.pass(100 * 365 * 86_400);

    desk.type_in(
        "campanile dead discard --all 2>&1 | grep -v @
        campanile dead retry --group mail --yes
        campanile dead retry --group mail
        campanile dead discard --all --yes --json",
    );
    assert_snapshot!(desk.transcript());
    assert_eq!(desk.list("dead list").len(), 0);
    assert_eq!(desk.list("jobs list --group mail --state dead").len(), 0);
    assert_eq!(desk.list("jobs list --group sms --state cancelled").len(), 2);
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Payout(f64);

impl Job for Payout {
    const KIND: &str = "payout";

    fn options() -> JobOptions {
        JobOptions::default().retries(0).exclusive_key("bank")
    }
}

#[tokio::test]
async fn an_enqueued_job_has_its_kinds_options_keys_and_exact_arguments() {
    let desk = Desk::new();
    let enqueue = |rest: &str| desk.quietly(&format!("campanile enqueue {rest} --unique-key 7"));
    let later = "mail --at 2200-01-01T00:00:00Z";
    let cancelled = enqueue(later);
    desk.quietly(&format!("campanile jobs cancel {cancelled}"));
    assert_ne!(enqueue(later), cancelled);
    let key = enqueue("payout --at 2020-01-01T00:00:00Z --args 1.0715660391465826e-75");

    let url = format!("sqlite://{}", desk.sandbox.path("campanile.db").display());
    let decline = async |Payout(sum), _| JobResult::<()>::Err(JobError::msg(format!("{sum:e}")));
    let node = Scheduler::stateless(SqlStore::open(&url).await.unwrap());
    let node = node.handle(decline).start().await.unwrap();
    let job = async || node.client().job(key.trim()).await.unwrap().job;
    eventually("a dead letter", async || job().await.state == JobState::Dead).await;
    assert_eq!(job().await.options.exclusive_key.as_deref(), Some("bank"));
    let end = node.client().wait::<()>(key.trim()).await.unwrap();
    assert_eq!(end, JobEnd::Dead("1.0715660391465826e-75".into()));
    node.stop().await.unwrap();
}

#[tokio::test]
async fn doctor_finds_orphans_and_kinds_that_no_node_runs() {
    let desk = Desk::new();
    desk.node(JOBS).await.stop().await;
    let _node = desk.node(JOBS.split("[jobs.report]").next().unwrap()).await;
    desk.quietly("campanile triggers add stray --kind nobody-has --every 1h");
    desk.await_count("triggers list --state orphaned", 1).await;
    desk.type_in(
        "campanile doctor | grep -v '^Server\\|^Zone data'
        campanile triggers prune
        campanile triggers prune --yes
        campanile triggers delete stray
        campanile doctor | tail -n 1",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn reanchor_brings_back_what_was_stored_in_a_false_future() {
    let desk = Desk::new();
    desk.pass(365 * 86_400);
    desk.quietly("campanile triggers add hourly --kind tick --cron '0 * * * *'");
    desk.pass(-365 * 86_400);
    desk.quietly("campanile reanchor");
    assert_eq!(desk.list("triggers list")[0]["next_fire_at"], "2030-01-07T09:00:00Z");
}

#[tokio::test]
async fn history_keeps_the_head_and_tail_of_output_and_the_exit_status_or_signal() {
    let desk = Desk::new();
    let jobs = "jobs.flood.command = 'echo head; seq 100000; echo tail >&2; exit 3'
        jobs.crash.command = 'kill -USR1 $$'";
    let _node = desk.node(jobs).await;
    desk.quietly("campanile jobs run flood; campanile jobs run crash");
    desk.await_count("runs list --failed", 2).await;
    let show = |job: &str| -> Value {
        serde_json::from_str(&desk.quietly(&format!("campanile runs show {job} --json"))).unwrap()
    };
    let flood = show("flood");
    let output = flood["output"].as_str().unwrap();
    assert!(output.starts_with("head\n1\n") && output.ends_with("\n100000\ntail\n"), "{output}");
    assert!(!output.contains("\n50000\n"));
    assert_eq!(flood["output_bytes"], 588_905);
    assert_eq!(flood["exit"], json!({ "code": 3 }));
    assert_eq!(show("crash")["exit"], json!({ "signal": 10 }));
}

#[tokio::test]
async fn a_relative_instant_finds_the_fire_of_its_second() {
    let sandbox = Sandbox::with_jobs("jobs.tick = { command = 'true', cron = '* * * * * ?' }");
    let _node = sandbox.node().await;
    let said = sandbox.run(&["explain", "tick", "--at", "in 1h", "--json"]).stdout;
    assert_eq!(serde_json::from_str::<Value>(&said).unwrap()["occurrence"]["fate"], "coming");
}

#[tokio::test]
async fn a_declared_calendar_is_not_said_to_take_a_pause() {
    let sandbox = Sandbox::with_jobs("calendars.off.weekly = 'SUN'");
    let _node = sandbox.node().await;
    let said = sandbox.run(&["calendars", "delete", "off"]).stderr;
    assert!(said.ends_with(": change it there\n"), "{said}");
}

#[tokio::test]
async fn a_stretch_of_missed_fires_is_listed_with_its_count() {
    let desk = Desk::new();
    let jobs = "jobs.sync = { command = 'true', cron = '30 * * * *', misfire = 'skip' }";
    desk.node(jobs).await.stop().await;
    desk.pass(3 * 3600);
    let _node = desk.node(jobs).await;
    desk.await_count("runs list", 1).await;
    let table = desk.quietly("campanile runs list");
    assert!(table.contains("3 fires; later than the misfire threshold"), "{table}");
}

#[tokio::test]
async fn a_pause_outlasts_redeploys_with_the_same_and_another_expression() {
    let desk = Desk::new();
    let jobs = |hour| format!("jobs.backup = {{ command = 'true', cron = '0 {hour} * * *' }}");
    let mut node = desk.node(&jobs(9)).await;
    desk.quietly("campanile triggers pause backup --reason 'disk swap'");
    for hour in [9, 10] {
        node.stop().await;
        node = desk.node(&jobs(hour)).await;
        let trigger = &desk.list("triggers list")[0];
        assert_eq!(trigger["timing"]["schedule"]["cron"], format!("0 {hour} * * *"));
        assert_eq!([&trigger["state"], &trigger["pause"]["reason"]], ["paused", "disk swap"]);
    }
}

#[tokio::test]
async fn history_is_selected_and_kept_as_the_file_or_an_operator_says() {
    let desk = Desk::new();
    let jobs = "retention.age = '90d'\n[jobs.'ops/backup']\ncommand = 'true'\ncron = '0 2 * * *'";
    let mut node = desk.node(jobs).await;
    desk.quietly("campanile jobs run ops/backup");
    desk.await_count("runs list --kind campanile.command --group ops --outcome succeeded", 1).await;
    node.stop().await;
    assert_eq!(desk.list("runs list --covering-from '1h ago' --covering-until now").len(), 1);
    for other in ["--kind campanile.http", "--group default", "--covering-until '1h ago'"] {
        assert!(desk.list(&format!("runs list {other}")).is_empty(), "{other}");
    }
    for less in ["--age 30m", "--records 500", "--per-job 1 --age 1000d"] {
        let asked = desk.quietly(&format!("! campanile retention set {less} 2>&1"));
        assert!(asked.contains("Before: for 90d, up to 1000000 records"), "{asked}");
    }
    desk.quietly("campanile retention set --per-job 30");
    desk.quietly("! campanile retention set --yes");
    let kept = "for 90d, up to 500 records, and always each recurring job's last 30";
    let said = desk.quietly("campanile retention set --records 500 --output-total 2GiB --yes");
    assert_eq!(
        said,
        format!("History is kept {kept}. Output is kept up to 10MiB a run and 2GiB in all.\n")
    );
    assert!(desk.quietly("campanile actions list --json").contains(kept));
}
