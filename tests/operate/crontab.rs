//! Pauses, while a crontab is edited.

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::Sandbox;

#[tokio::test]
async fn a_pause_stays_with_its_line_among_others_with_the_same_command() {
    let sandbox = Sandbox::new();
    let write = |schedules: &[&str]| {
        let lines = schedules.iter().map(|schedule| format!("# name: sync\n{schedule} true\n"));
        sandbox.write("crontab", lines.collect::<String>());
    };
    let triggers = || -> Vec<String> {
        let line = |it: &Value| {
            let pause = if it["pause"].is_null() { "" } else { " paused" };
            format!("{} {}{pause}", it["key"], it["timing"]["schedule"]["cron"]).replace('"', "")
        };
        sandbox.json(&["triggers", "list"]).iter().map(line).collect()
    };
    let run = ["run", "--crontab", "crontab"];

    write(&["0 2 1 1 *"]);
    let mut node = sandbox.start(&mut sandbox.command(&run)).await;
    assert_eq!(sandbox.run(&["triggers", "pause", "sync"]).status, Some(0));

    write(&["0 1 1 1 *", "0 2 1 1 *"]);
    node.signal(Signal::HUP);
    node.await_log("reloaded").await;
    assert_eq!(triggers(), ["sync 0 2 1 1 * paused", "sync.2 0 1 1 1 *"]);
    node.stop().await;

    write(&["0 9 1 6 *", "0 1 1 1 *", "30 4 1 1 *"]);
    let _node = sandbox.start(&mut sandbox.command(&run)).await;
    assert_eq!(triggers(), ["sync 30 4 1 1 * paused", "sync.2 0 1 1 1 *", "sync.3 0 9 1 6 *"]);
}
