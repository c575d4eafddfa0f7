//! One shell that lasts, into which a page is typed from top to bottom.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use campanile_tests::eventually;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::page::{Block, Page};
use crate::sandbox::{BINARY, Sandbox};

/// The shell ends at the first command that fails, and takes its background jobs with it. It also
/// ends when the test's process does, which closes its input.
const PROFILE: &str = r#"
    set -eo pipefail
    trap 'kill -9 0' EXIT
    PATH=$HOME/bin:$PATH
"#;

pub struct Terminal {
    shell: Child,
    pub sandbox: Sandbox,
}

impl Terminal {
    /// A shell in an empty home folder, with `campanile` on its `PATH`.
    pub async fn open() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("bin")).unwrap();
        symlink(BINARY, sandbox.path("bin/campanile")).unwrap();
        let shell = sandbox.program("bash").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let mut terminal = Self { shell, sandbox };
        terminal.run(PROFILE).await;
        terminal
    }

    /// Runs commands, all of which must succeed, and returns what they printed.
    pub async fn run(&mut self, commands: &str) -> String {
        self.sandbox.write("typed", commands);
        self.sandbox.write("done", "");
        let line = "source ~/typed </dev/null >~/printed 2>&1; echo >~/done\n";
        self.shell.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        let printed = || fs::read_to_string(self.sandbox.path("printed")).unwrap();
        eventually(commands, async || {
            let ended = self.shell.try_wait().unwrap();
            assert!(ended.is_none(), "one of these failed:\n{commands}\n{}", printed());
            !self.sandbox.lines("done").is_empty()
        })
        .await;
        printed()
    }

    /// Does what a reader does with each block: saves it if it names a `file=`, and runs it if it is
    /// `sh`. `localize` first puts this machine's addresses into it.
    ///
    /// A `text` block after an `sh` block shows what the last line of that prints. A reader is
    /// slower than a test, so that line is repeated until it does.
    pub async fn follow(&mut self, page: &Page, localize: impl Fn(&str) -> String) {
        let mut blocks = page.all_blocks().peekable();
        while let Some(block) = blocks.next() {
            let body = localize(block.body);
            if let Some(file) = block.attribute("file") {
                self.sandbox.write("saved", body);
                self.run(&format!("cp ~/saved {file}")).await;
            } else if block.language() == "sh" {
                let Some(shown) = blocks.next_if(|next| next.language() == "text") else {
                    self.run(&body).await;
                    continue;
                };
                let (before, last) = body.trim_end().rsplit_once('\n').unwrap_or(("", &body));
                self.run(before).await;
                self.repeat_until(last, &shown).await;
            }
        }
    }

    async fn repeat_until(&mut self, line: &str, shown: &Block<'_>) {
        let status = shown.attribute("status").unwrap_or("0");
        let expected = format!("{}exit status {status}", shown.body);
        let report = r"printf '\nexit status %s\n' $?";
        let script = format!("{{ {line}\n}} && {report} || {report}");
        eventually(&format!("`{line}` to print\n{expected}\n"), async || {
            let printed = self.run(&script).await;
            if shows(&printed, &expected) { Ok(()) } else { Err(printed) }
        })
        .await;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.shell), Signal::KILL);
        let _ = self.shell.wait();
    }
}

/// Whether the expected lines are among those printed, in their order. `…` stands for any text, and
/// the width of a gap does not count.
fn shows(printed: &str, expected: &str) -> bool {
    let squeeze = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let mut printed = printed.lines().map(squeeze);
    let mut expected = expected.lines().map(squeeze).filter(|line| !["", "…"].contains(&&**line));
    expected.all(|pattern| printed.any(|line| fits(&line, &pattern)))
}

fn fits(line: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('…') else { return line == pattern };
    let Some(rest) = line.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| fits(rest, pattern))
}

#[test]
fn only_what_is_left_out_may_differ() {
    let printed = "NAME   STATE\nalpha  dead\nbeta   live\n";
    assert!(shows(printed, "NAME STATE\n…\nb… live"));
    for wrong in ["alpha live", "beta …\nalpha …", "alpha", "… dea", "alpha …\nalpha …"] {
        assert!(!shows(printed, wrong), "{wrong}");
    }
}
