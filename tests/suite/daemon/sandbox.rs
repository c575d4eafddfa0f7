//! A folder in which to run the binary.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use campanile_tests::eventually;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_campanile-twin");

/// Shell that waits until the test writes the file `go`, or its folder is removed.
pub const AWAIT_GO: &str = "while [ ! -e go ] && [ -d $PWD ]; do sleep 0.05; done";

pub struct Sandbox {
    folder: TempDir,
    nodes: AtomicUsize,
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), nodes: 0.into() }
    }

    /// With this text in `jobs.toml`.
    pub fn with_jobs(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("jobs.toml", text);
        sandbox
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// The file's complete lines: none if it does not exist yet.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let text = String::from_utf8(fs::read(self.path(name)).unwrap_or_default()).unwrap();
        text.split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
            .map(Into::into)
            .collect()
    }

    /// Waits for the file to have at least `count` lines.
    pub async fn await_lines(&self, name: &str, count: usize) -> Vec<String> {
        let enough = async || Some(self.lines(name)).filter(|lines| lines.len() >= count);
        eventually(&format!("{count} lines in {name}"), enough).await
    }

    /// Waits for a command to write a process id into the file.
    pub async fn await_pid(&self, name: &str) -> Pid {
        Pid::from_raw(self.await_lines(name, 1).await[0].parse().unwrap()).unwrap()
    }

    /// A program that starts here, and sees nothing of the test's environment but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).env("TZ", "UTC");
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ended {
        Ended::of(&mut self.command(arguments))
    }

    /// Runs a command with `--json`, which must succeed.
    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        let ended = Ended::of(self.command(arguments).arg("--json"));
        assert_eq!(ended.status, Some(0), "{}", ended.stderr);
        serde_json::from_str(&ended.stdout).unwrap()
    }

    /// Waits for a node to log that a run of the job ended in this way, and returns that line.
    pub async fn await_run(&self, job: &str, outcome: &str) -> String {
        let (job, success) = (format!(" {job}: "), format!(" {job}: {outcome} "));
        let other = format!("outcome={outcome}");
        let tells =
            |line: &String| line.contains(&success) || line.contains(&job) && line.contains(&other);
        eventually(&format!("{other} for{job}"), async || {
            let nodes = 0..self.nodes.load(Ordering::Relaxed);
            nodes.flat_map(|node| self.lines(&format!("node-{node}.log"))).find(tells)
        })
        .await
    }

    /// A client of the default store, which a node has created.
    pub async fn client(&self) -> campanile::Client {
        let url = format!("sqlite://{}", self.path("campanile.db").display());
        campanile::Client::new(campanile_store_sql::SqlStore::open(url).await.unwrap())
    }

    /// Starts a node on `jobs.toml` and the default store, and waits until it is ready.
    pub async fn node(&self) -> Node {
        self.start(&mut self.command(&["run", "jobs.toml"])).await
    }

    /// Starts a node, and waits until it is ready.
    pub async fn start(&self, command: &mut Command) -> Node {
        let mut node = self.spawn(command);
        node.await_start(&[" ready file=", r#""ready""#]).await;
        node
    }

    /// Starts a daemon, and waits for nothing.
    pub fn spawn(&self, command: &mut Command) -> Node {
        let log = self.path(&format!("node-{}.log", self.nodes.fetch_add(1, Ordering::Relaxed)));
        Node { process: command.stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// What it said when it refused its input.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!((self.status, &*self.stdout), (Some(2), ""), "{}", self.stderr);
        self.stderr
    }
}

/// A daemon, which is killed when this is dropped.
pub struct Node {
    process: Child,
    log: std::path::PathBuf,
}

impl Node {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    /// Waits for one of these texts in its log, and fails at once if it exits.
    pub async fn await_start(&mut self, signs: &[&str]) {
        eventually("the node to be ready", async || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the node has exited");
            signs.iter().any(|sign| self.log().contains(sign))
        })
        .await;
    }

    pub async fn await_log(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), async || self.log().contains(text)).await;
    }

    pub async fn exit_status(&mut self) -> Option<i32> {
        eventually("the node to exit", async || self.process.try_wait().unwrap()).await.code()
    }

    /// Stops it gracefully.
    pub async fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_status().await, Some(0));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}:\n{:.20000}", self.log.display(), self.log());
        }
    }
}

/// Whether the process runs. A zombie, which waits for an init that may be slow, does not.
pub fn is_alive(pid: Pid) -> bool {
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
    test_kill_process(pid).is_ok() && !stat.is_ok_and(|stat| stat.contains(") Z "))
}
