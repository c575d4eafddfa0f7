//! Triggers of a jobs file that have no name.

use rustix::process::Signal;

use super::sandbox::Sandbox;

const NIGHTLY: &str = "cron = '0 2 1 1 *'";
const SELDOM: &str = "every = '100d'";
const IN_ROME: &str = "cron = '0 2 1 1 *', zone = 'Europe/Rome'";
const NAMED: &str = "name = 'named', every = '200d'";

fn file(triggers: &[&str]) -> String {
    format!("[jobs.sync]\ncommand = 'true'\ntriggers = [{{ {} }}]", triggers.join(" }, { "))
}

/// The key, schedule, next fire and pause of each trigger.
fn stored(sandbox: &Sandbox) -> Vec<[String; 4]> {
    let triggers = sandbox.json(&["triggers", "list"]);
    let fields = ["key", "schedule", "next_fire_at", "pause"];
    triggers.iter().map(|trigger| fields.map(|field| trigger[field].to_string())).collect()
}

#[tokio::test]
async fn they_keep_their_keys_pauses_and_positions_when_reordered() {
    let sandbox = Sandbox::with_jobs(&file(&[NIGHTLY, NAMED, SELDOM, IN_ROME]));
    let mut node = sandbox.node().await;
    assert_eq!(sandbox.run(&["triggers", "pause", "sync.4"]).status, Some(0));
    let before = stored(&sandbox);
    // These are the keys under which 0.1.0 stored the same file.
    let keys: Vec<_> = before.iter().map(|[key, ..]| key.trim_matches('"')).collect();
    assert_eq!(keys, ["sync", "sync.3", "sync.4", "sync.named"]);

    sandbox.write("jobs.toml", file(&[IN_ROME, SELDOM, NIGHTLY, NAMED]));
    node.signal(Signal::HUP);
    node.await_log("reloaded").await;
    assert_eq!(stored(&sandbox), before);

    node.stop().await;
    let own = format!("{}\n{SELDOM}", file(&[NAMED, IN_ROME, NIGHTLY]));
    sandbox.write("jobs.toml", own);
    let _node = sandbox.node().await;
    assert_eq!(stored(&sandbox), before);
}

#[tokio::test]
async fn an_edited_one_keeps_its_pause_beside_a_new_one_and_a_numeric_name_is_left_alone() {
    let sandbox = Sandbox::with_jobs(&file(&[NIGHTLY, SELDOM]));
    let node = sandbox.node().await;
    assert_eq!(sandbox.run(&["triggers", "pause", "sync"]).status, Some(0));
    let edited = ["every = '50d'", "cron = '30 4 1 1 *'", "name = '2', every = '300d'"];
    sandbox.write("jobs.toml", file(&edited));
    node.signal(Signal::HUP);
    node.await_log("reloaded").await;

    let after = stored(&sandbox);
    let expected =
        [("\"sync\"", "04:30", true), ("\"sync.2\"", "300", false), ("\"sync.3\"", "50", false)];
    assert_eq!(after.len(), expected.len());
    for ([key, schedule, _, pause], (wanted, words, paused)) in after.iter().zip(expected) {
        assert!(
            key == wanted && schedule.contains(words) && (pause != "null") == paused,
            "{after:?}"
        );
    }
}
