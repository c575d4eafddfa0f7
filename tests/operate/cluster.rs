//! Commands beside a running node.

use insta::assert_snapshot;

use crate::desk::Desk;
use crate::sandbox::AWAIT_GO;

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
    let mut node = desk.node(JOBS).await;
    // The daemon has this kind, but runs only what its own file holds.
    let enqueue = "campanile enqueue campanile.command --retries 0 --from -";
    desk.quietly(&format!("seq 3 | {enqueue} --group mail; seq 2 | {enqueue} --group sms"));
    desk.pass(600);
    desk.await_count("dead list", 5).await;
    node.stop().await;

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
