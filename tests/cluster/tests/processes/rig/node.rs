use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use campanile::Timestamp;
use campanile_cluster_tests::{Plan, Role};
use campanile_simulation::history::{Execution, Fault, FaultKind};
use campanile_tests::{Backend, Database, Faketime, Relay, eventually};
use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Pid, Signal, kill_process};

use super::journal::Journal;

/// How a node differs from its peers.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    /// By how many seconds its wall clock is ahead.
    pub skew: i64,
    pub standby: bool,
}

/// A node's process, behind a relay of its own if the database has a server.
pub struct Node {
    pub name: String,
    relay: Option<Relay>,
    process: Mutex<Child>,
    journal: Mutex<Journal>,
    log: PathBuf,
    /// A freeze that goes on lasts for ever.
    freezes: Mutex<Vec<std::ops::Range<Timestamp>>>,
    _faketime: Option<Faketime>,
}

impl Node {
    pub(super) fn spawn(
        name: String,
        Setup { skew, standby }: Setup,
        plan: &Plan,
        database: &Database,
        folder: &Path,
    ) -> Self {
        let (relay, relayed) =
            (database.backend() != Backend::Sqlite).then(|| database.relayed()).unzip();
        let url = relayed.as_ref().unwrap_or(database).url();
        let role = Role { name: name.clone(), url, skew, standby, plan: plan.clone() };
        let [journal, log] = ["journal", "log"].map(|kind| folder.join(format!("{name}.{kind}")));
        let mut command = Command::new(env!("CARGO_BIN_EXE_campanile-test-node"));
        command.arg(serde_json::to_string(&role).unwrap()).current_dir(folder);
        command.stdout(File::create(&journal).unwrap()).stderr(File::create(&log).unwrap());
        // Should the test die, the pipe ends the node, and its orphaned group is hung up if frozen.
        command.stdin(Stdio::piped()).process_group(0);
        let faketime = (skew != 0).then(Faketime::start);
        if let Some(faketime) = &faketime {
            faketime.preload(&mut command).env("FAKETIME", format!("{skew:+}"));
        }
        let journal = Journal::new(&name, File::open(journal).unwrap()).into();
        let process = command.spawn().expect("start a node").into();
        Self { name, relay, process, journal, log, freezes: Mutex::default(), _faketime: faketime }
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().expect("SQLite has no network")
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        let mut journal = self.journal.lock();
        journal.catch_up();
        journal
    }

    pub fn is_ready(&self) -> bool {
        self.journal().ready
    }

    pub async fn ready(&self) {
        eventually(&format!("{} to start", self.name), async || {
            assert_eq!(self.exit(), None, "{} has exited", self.name);
            self.is_ready()
        })
        .await;
    }

    pub fn runs(&self) -> Vec<Execution> {
        self.journal().runs.clone()
    }

    /// Waits until it starts a run that is scheduled later than now.
    pub async fn fires(&self) -> Execution {
        let now = Timestamp::now();
        let fresh = async || self.journal().runs.iter().find(|run| run.scheduled > now).cloned();
        eventually(&format!("{} to fire", self.name), fresh).await
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    /// How it ended, if it has.
    pub fn exit(&self) -> Option<ExitStatus> {
        let status = self.process.lock().try_wait().unwrap();
        status.inspect(|_| self.journal().close(Timestamp::now()))
    }

    pub async fn exited(&self) -> ExitStatus {
        eventually(&format!("{} to exit", self.name), async || self.exit()).await
    }

    fn signal(&self, signal: Signal) {
        // Until it has been waited for, its id is nobody else's.
        if self.exit().is_none() {
            kill_process(Pid::from_child(&self.process.lock()), signal).unwrap();
        }
    }

    /// SIGTERM.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// kill -9.
    pub fn kill(&self) {
        let died = Timestamp::now();
        self.signal(Signal::KILL);
        self.process.lock().wait().unwrap();
        self.journal().close(died);
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.freezes.lock().push(Timestamp::now()..Timestamp::MAX);
        self.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
        self.freezes.lock().last_mut().expect("a freeze").end = Timestamp::now();
    }

    /// The stretches in which it could not act, be that the test's doing or the machine's.
    pub(super) fn freezes(&self) -> Vec<Fault> {
        let mut all = [self.freezes.lock().clone(), self.journal().stalls.clone()].concat();
        all.iter_mut().for_each(|during| during.end = during.end.min(Timestamp::now()));
        let node = Some(self.name.clone());
        let fault = |during| Fault { kind: FaultKind::Freeze, node: node.clone(), during };
        all.into_iter().map(fault).collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let process = self.process.get_mut();
        let _ = process.kill();
        let _ = process.wait();
    }
}
