use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

const VARIABLES: [&str; 2] = ["LD_PRELOAD", "FAKETIME_SHARED"];

/// A waiting `faketime`, whose library and shared memory other processes use.
///
/// Run under that program, a process would not be the test's child. With the library alone, each
/// one that is killed would leave its own shared memory behind.
#[derive(Debug)]
pub struct Faketime {
    process: Child,
    values: Vec<String>,
}

impl Faketime {
    /// Starts one, which ends when it is dropped or when this process ends.
    pub fn start() -> Self {
        // It refuses to start if an earlier process with its id left shared memory behind.
        (0..20).find_map(|_| Self::try_start()).expect("faketime did not start")
    }

    fn try_start() -> Option<Self> {
        let script = format!("printenv {}; read end; true", VARIABLES.join(" "));
        let mut command = Command::new("faketime");
        command.args(["-m", "-f", "+0", "sh", "-c", &script]).process_group(0);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut it = Self { process: process.expect("this test needs faketime"), values: vec![] };
        let lines = BufReader::new(it.process.stdout.take()?).lines().map_while(Result::ok);
        it.values.extend(lines.take(VARIABLES.len()));
        (it.values.len() == VARIABLES.len()).then_some(it)
    }

    /// Lets `FAKETIME` or `FAKETIME_TIMESTAMP_FILE` set the command's wall clock, and no other.
    pub fn preload<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(VARIABLES.iter().zip(&self.values)).env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    }
}

impl Drop for Faketime {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}
