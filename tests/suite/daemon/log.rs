//! A log that nobody reads.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::sandbox::{BINARY, Ended, Node, Sandbox};

/// A node whose jobs have printed far more than its log can hold, and the log's pipe.
async fn flooded() -> (Sandbox, Node, File) {
    // More than a pipe holds follows the lines, so that a command ends only once they were read.
    let command = "seq 8000; head -c 200000 /dev/zero; echo >>done";
    let job = |n| format!("jobs.j{n} = {{ command = '{command}', at_start = true }}\n");
    let sandbox = Sandbox::with_jobs(&(0..4).map(job).collect::<String>());
    assert_eq!(Ended::of(sandbox.program("mkfifo").arg("log")).status, Some(0));
    let line = "exec $0 run jobs.toml --store memory: >log 2>&1";
    let node = sandbox.spawn(sandbox.program("sh").args(["-c", line, BINARY]));
    let log = File::open(sandbox.path("log")).unwrap();
    sandbox.await_lines("done", 4).await;
    (sandbox, node, log)
}

#[tokio::test]
async fn it_holds_up_neither_jobs_nor_a_stop() {
    let (_sandbox, mut node, _log) = flooded().await;
    node.stop().await;
}

#[tokio::test]
async fn it_says_that_lines_were_dropped_once_it_is_read_again() {
    let (_sandbox, _node, log) = flooded().await;
    let mut lines = BufReader::new(log).lines().map(Result::unwrap);
    let found = move || lines.any(|line| line.contains("lines were dropped lines="));
    let found = tokio::time::timeout(campanile_tests::PATIENCE, tokio::task::spawn_blocking(found));
    assert!(found.await.unwrap().unwrap());
}
