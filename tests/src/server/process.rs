use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::folder::Folder;
use super::recipe::{Invocation, Recipe};
use crate::PATIENCE;

/// Runs a server and sends it the signals named on standard input. When the input ends, as it does
/// if the test process dies, it sends `$1`.
const GUARD: &str = r#"
    last_resort=$1; shift
    exec 3<&0
    "$@" >&2 3<&- & server=$!
    {
        while read -r signal; do kill -s "$signal" "$server"; done
        kill -s "$last_resort" "$server"
    } <&3 &
    wait "$server"
    kill $!
"#;

/// The user and group `nobody`, who runs the servers that refuse root.
const NOBODY: u32 = 65534;

/// A server's folder, and its process while it runs. Every call blocks.
pub(super) struct Process {
    recipe: Recipe,
    guard: Mutex<Option<Child>>,
    folder: Folder,
}

impl Process {
    pub(super) fn set_up(folder: Folder, recipe: Recipe) -> Self {
        let process = Self { recipe, guard: Mutex::new(None), folder };
        if process.runs_as_nobody() {
            let folder = process.folder.path();
            let files = fs::read_dir(folder).expect("list a folder").flatten();
            for path in files.map(|file| file.path()).chain([folder.into()]) {
                chown(path, Some(NOBODY), Some(NOBODY)).expect("give a file to nobody");
            }
        }
        if let Some(setup) = &process.recipe.setup {
            process.run(setup);
        }
        process
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a program to its end, in the server's folder and as its user.
    pub(super) fn run(&self, Invocation { program, arguments }: &Invocation) {
        let status = self.shell(r#""$@" >&2"#).arg(program).args(arguments).status();
        let succeeded = status.expect("start sh").success();
        assert!(succeeded, "{} failed:\n{}", program.display(), self.log());
    }

    pub(super) fn start(&self) {
        let Recipe { serve, ready, crash_signal, .. } = &self.recipe;
        let mut guard = self.guard.lock();
        assert!(guard.is_none(), "the server is already running");
        let mut shell = self.shell(GUARD);
        shell.arg(crash_signal).arg(&serve.program).args(&serve.arguments).stdin(Stdio::piped());
        let guard = guard.insert(shell.spawn().expect("start sh"));

        let deadline = Instant::now() + PATIENCE;
        while !self.log().contains(ready) {
            let starting = matches!(guard.try_wait(), Ok(None)) && Instant::now() < deadline;
            assert!(starting, "{} did not start:\n{}", serve.program.display(), self.log());
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub(super) fn stop(&self) {
        self.end(self.recipe.stop_signal);
    }

    pub(super) fn crash(&self) {
        self.end(self.recipe.crash_signal);
    }

    pub(super) fn log(&self) -> String {
        let log = fs::read(self.folder.path().join("log")).expect("read the server's log");
        String::from_utf8_lossy(&log).into_owned()
    }

    fn end(&self, signal: &str) {
        let Some(mut guard) = self.guard.lock().take() else { return };
        // Taken, as waiting would close it.
        let mut input = guard.stdin.take().expect("the guard's input is a pipe");
        // Fails only if the server has already ended.
        let _ = writeln!(input, "{signal}");
        let _ = guard.wait();
    }

    /// A shell in the server's folder, which writes its errors to a new log.
    fn shell(&self, script: &str) -> Command {
        let log = File::create(self.folder.path().join("log")).expect("create the server's log");
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "guard"]).current_dir(self.folder.path()).process_group(0);
        shell.stdin(Stdio::null()).stdout(self.folder.hold()).stderr(log);
        if self.runs_as_nobody() {
            shell.uid(NOBODY).gid(NOBODY);
        }
        shell
    }

    fn runs_as_nobody(&self) -> bool {
        self.recipe.refuses_root && rustix::process::geteuid().is_root()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.crash();
    }
}
