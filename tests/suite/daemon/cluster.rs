//! Several daemons on one store, with files that are alike and files that are not.

use rustix::process::Signal;
use serde_json::Value;

use super::sandbox::{Node, Sandbox};

async fn start(sandbox: &Sandbox, file: &str, options: &[&str]) -> Node {
    sandbox.start(sandbox.command(&["run", file]).args(options)).await
}

/// The subjects of the note of this kind, while all is well.
fn noted(sandbox: &Sandbox, kind: &str) -> Vec<String> {
    let status: Value = serde_json::from_str(&sandbox.run(&["status", "--json"]).stdout).unwrap();
    assert_eq!(status["ok"], true, "{status}");
    let note = status["notes"].as_array().unwrap().iter().find(|note| note["kind"] == kind);
    note.map_or(Vec::new(), |note| serde_json::from_value(note["subjects"].clone()).unwrap())
}

#[tokio::test]
async fn three_healthy_nodes_log_no_warning() {
    let sandbox = Sandbox::with_jobs("[jobs.tick]\ncommand = 'echo >> ticks'\nevery = '2s'");
    let mut nodes = Vec::new();
    for name in ["a", "b", "c"] {
        nodes.push(start(&sandbox, "jobs.toml", &["--node", name]).await);
    }
    sandbox.await_lines("ticks", sandbox.lines("ticks").len() + 4).await;
    for node in &mut nodes {
        node.stop().await;
        let log = node.log().to_lowercase();
        assert!(log.contains("info") && !log.contains("warn") && !log.contains("error"), "{log}");
    }
}

#[tokio::test]
async fn nodes_that_give_a_key_different_commands_or_requests_are_named_at_once() {
    let file = |password: &str, path: &str| {
        format!(
            "[jobs.backup]\ncommand = 'backup --password {password}'\n\
             [jobs.ping]\nhttp.url = 'http://127.0.0.1:1/{path}'\n\
             [jobs.same]\ncommand = 'true'\ndir = '.'\nenv.KEY = {{ file = 'key' }}"
        )
    };
    let sandbox = Sandbox::with_jobs(&file("hunter2", "up"));
    std::fs::create_dir(sandbox.path("elsewhere")).unwrap();
    sandbox.write("elsewhere/jobs.toml", file("hunter2", "up"));
    let a = start(&sandbox, "jobs.toml", &["--node", "a"]).await;
    let b = start(&sandbox, "elsewhere/jobs.toml", &["--node", "b"]).await;
    assert_eq!(noted(&sandbox, "differing-declarations"), [""; 0]);

    sandbox.write("elsewhere/jobs.toml", file("hunter3", "down"));
    b.signal(Signal::HUP);
    for node in [&a, &b] {
        node.await_log("live nodes declare this key differently").await;
        assert!(node.log().contains("backup") && !node.log().contains("hunter"));
    }
    assert_eq!(noted(&sandbox, "differing-declarations"), ["backup", "ping"]);
    for command in [&["doctor"][..], &["explain", "backup"]] {
        let said = Vec::from_iter(sandbox.run(command).stdout.split_whitespace()).join(" ");
        assert!(said.contains(r#"on "a", and another on "b""#), "{said}");
    }
}

#[tokio::test]
async fn a_job_of_another_file_is_unattended_until_its_service_starts_without_it() {
    let job = |key: &str| format!("[jobs.{key}]\ncommand = 'true'\nevery = '100d'\n");
    let sandbox = Sandbox::with_jobs(&(job("backup") + &job("dump")));
    sandbox.write("other.toml", job("report"));
    sandbox.write("renamed.toml", job("vacuum"));
    start(&sandbox, "jobs.toml", &["--service", "db"]).await.stop().await;
    let _other = start(&sandbox, "other.toml", &[]).await;
    assert_eq!(noted(&sandbox, "unattended"), ["backup", "dump"]);
    assert_eq!(sandbox.run(&["triggers", "prune", "--yes"]).stdout, "There are no orphans.\n");

    let ended = sandbox.run(&["triggers", "prune", "dump", "report", "--yes"]);
    assert_eq!((ended.status, &*ended.stdout), (Some(1), "Deleted 1 orphan.\n"));
    assert!(ended.stderr.contains(r#""report" was not deleted"#), "{}", ended.stderr);

    let _next = start(&sandbox, "renamed.toml", &["--service", "db"]).await;
    assert_eq!(noted(&sandbox, "unattended"), [""; 0]);
    assert_eq!(noted(&sandbox, "orphans"), ["backup"]);
}
