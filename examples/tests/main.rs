//! Runs each example as a user would.

mod program;
mod shop;

use std::collections::BTreeMap;

use program::Program;
use tokio::process::Command;

#[tokio::test]
async fn hello_greets_until_it_is_stopped() {
    let mut hello = Program::start(&mut Command::new(env!("CARGO_BIN_EXE_hello")));
    // By the second greeting it listens for signals.
    hello.line_after("Hello, world! It is ").await;
    hello.line_after("Hello, world! It is ").await;
    hello.stop().await;
}

#[test]
fn the_crates_front_page_shows_hello() {
    let page = include_str!("../../scheduler/src/lib.rs").replace("//! ", "").replace("//!", "");
    let (_, program) = include_str!("../hello.rs").split_once("\n\n").unwrap();
    assert!(page.contains(program));
}

#[tokio::test]
async fn chronos_types_schedule_a_job() {
    let mut chime = Program::start(&mut Command::new(env!("CARGO_BIN_EXE_with-chrono")));
    assert!(chime.line_after("").await.ends_with(" +05:45"));
}

#[tokio::test]
async fn caches_never_expire_and_nodes_reload_apart() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_warm-cache"));
    let mut nodes = [(); 2].map(|()| Program::start(command.current_dir(&folder)));
    let mut delays = BTreeMap::<String, Vec<i64>>::new();
    // For longer than an entry lives.
    for _ in 0..7 {
        for node in &mut nodes {
            let line = node.line_after("reloaded for ").await;
            let (instant, delay) = line.trim_end_matches(" ms").split_once(" after ").unwrap();
            delays.entry(instant.into()).or_default().push(delay.parse().unwrap());
        }
    }
    let apart = |delays: &Vec<i64>| matches!(delays[..], [a, b] if a.abs_diff(b) > 200);
    assert!(delays.values().any(apart), "{delays:?}");
    for node in nodes {
        let rest = node.stop().await;
        assert!(rest.ends_with(" hits, 0 misses\n"), "{rest}");
    }
}

#[test]
fn the_engine_and_the_memory_store_pull_in_no_sqlx_axum_or_clap() {
    let tree = std::process::Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--edges=normal", "--prefix=none", "-pcampanile-store-ram"])
        .output()
        .unwrap();
    let (crates, errors) = (String::from_utf8(tree.stdout).unwrap(), tree.stderr);
    assert!(crates.contains("\ncampanile v"), "{}", String::from_utf8_lossy(&errors));
    let heavy = |line: &&str| ["sqlx", "axum", "clap"].iter().any(|name| line.starts_with(name));
    assert_eq!(crates.lines().find(heavy), None);
}
