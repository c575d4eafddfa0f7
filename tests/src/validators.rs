//! Other people's validators, which are written in Python.

use std::io::{Seek, Write};
use std::process::Command;

/// `./test` installs the packages of `.ci/validators.txt` for it.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/validators/bin/python");

/// Runs Python with the validators at hand, and returns what it printed. It must succeed.
#[track_caller]
pub fn python(arguments: &[&str], input: &str) -> String {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let ended = Command::new(PYTHON).args(arguments).env("PYTHONUTF8", "1").stdin(stdin).output();
    let ended = ended.expect("the validators are missing; ./test installs them");
    let [stdout, stderr] = [ended.stdout, ended.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(ended.status.success(), "{stdout:.4000}{stderr:.4000}");
    stdout
}
