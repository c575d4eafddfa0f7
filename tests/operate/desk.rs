//! An operator's shell, on a machine whose wall clock moves only when the test moves it.

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::process::Command;

use campanile_tests::Faketime;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::sandbox::{BINARY, Ended, Node, Sandbox};

pub struct Desk {
    pub sandbox: Sandbox,
    faketime: Faketime,
    now: Cell<Timestamp>,
    transcript: RefCell<String>,
}

impl Desk {
    /// With no store, on Monday 2030-01-07 at 08:00 UTC.
    pub fn bare() -> Self {
        let desk = Self {
            sandbox: Sandbox::new(),
            faketime: Faketime::start(),
            now: Cell::new("2030-01-07T08:00:00Z".parse().unwrap()),
            transcript: RefCell::default(),
        };
        std::os::unix::fs::symlink(BINARY, desk.sandbox.path("campanile")).unwrap();
        desk.pass(0);
        desk
    }

    /// With an empty store.
    pub fn new() -> Self {
        let desk = Self::bare();
        desk.quietly("campanile migrate");
        desk
    }

    /// Moves the clock on.
    pub fn pass(&self, seconds: i64) {
        self.now.set(self.now.get() + SignedDuration::from_secs(seconds));
        // Whole or not at all, because a node reads it all the time.
        self.sandbox.write("clock.new", self.now.get().as_second().to_string());
        std::fs::rename(self.sandbox.path("clock.new"), self.sandbox.path("clock")).unwrap();
    }

    fn shell(&self, line: &str) -> Command {
        let path =
            format!("{}:{}", self.sandbox.path("").display(), std::env::var("PATH").unwrap());
        let mut shell = self.sandbox.program("bash");
        shell.args(["-o", "pipefail", "-c", line]).env("PATH", path);
        self.faketime.preload(&mut shell).env("FAKETIME_FMT", "%s");
        shell.env("FAKETIME_TIMESTAMP_FILE", self.sandbox.path("clock"));
        shell.env("FAKETIME_NO_CACHE", "1");
        shell.env("CAMPANILE_OPERATOR", "operator");
        shell
    }

    /// Runs each line, and writes it and what came of it into the transcript.
    pub fn type_in(&self, lines: &str) {
        for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let Ended { status, stdout, stderr } = Ended::of(&mut self.shell(line));
            let mut transcript = self.transcript.borrow_mut();
            write!(transcript, "$ {line}\n{stdout}").unwrap();
            stderr.lines().for_each(|line| writeln!(transcript, "2> {line}").unwrap());
            if status != Some(0) {
                writeln!(transcript, "[exit {}]", status.unwrap()).unwrap();
            }
            transcript.push('\n');
        }
    }

    /// Runs a script that must succeed, and returns its output.
    #[track_caller]
    pub fn quietly(&self, script: &str) -> String {
        let ended = Ended::of(&mut self.shell(&format!("set -e\n{script}")));
        assert_eq!(ended.status, Some(0), "{ended:?}");
        ended.stdout
    }

    #[track_caller]
    pub fn list(&self, arguments: &str) -> Vec<Value> {
        serde_json::from_str(&self.quietly(&format!("campanile {arguments} --json"))).unwrap()
    }

    pub async fn await_count(&self, arguments: &str, count: usize) {
        campanile_tests::eventually(arguments, async || self.list(arguments).len() == count).await;
    }

    /// Starts a node called `alpha` on these jobs.
    pub async fn node(&self, jobs: &str) -> Node {
        self.sandbox.write("jobs.toml", jobs);
        self.sandbox.start(&mut self.shell("exec campanile run jobs.toml --node alpha")).await
    }

    /// All that was typed in since the last call, less the name of the folder.
    pub fn transcript(&self) -> String {
        let folder = self.sandbox.path("").display().to_string();
        self.transcript.take().replace(&folder, "FOLDER/")
    }
}
