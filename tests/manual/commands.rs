//! The manual's `campanile` commands, typed into a shell beside a small cluster.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::process::Command;

use campanile::{Context, Enqueue, JobError, JobResult, Scheduler};
use campanile_store_sql::SqlStore;
use campanile_tests::{PATIENCE, Port};
use serde_json::{Value, json};

use crate::page::{Page, root};
use crate::sandbox::{BINARY, Ended, Node, Sandbox};

/// The jobs that the manual speaks of.
const JOBS: &str = r#"
    jobs.backup = { command = "echo saved", cron = "0 2 * * *" }
    jobs."ops/backup" = { command = "echo saved", cron = "0 3 * * *" }
    jobs.nightly-report = { command = "echo sent", cron = "0 4 * * *" }
"#;

/// Stands in for the reader's machine.
const PROFILE: &str = r#"
    crontab() { echo '0 2 * * * echo saved'; }
    openssl() { echo 0123456789abcdef0123456789abcdef0123456789abcdef; }
    curl() { command curl --fail-with-body "$@"; }
"#;

/// Lines that build campanile or manage the reader's machine.
const NOT_TYPED: [&str; 3] = ["cargo ", "./test", "systemctl "];

/// A shell in a folder with an SQLite store, a node that runs [`JOBS`] and one that sends receipts.
struct Reader {
    /// What the reader has started last and not stopped.
    server: Option<Node>,
    _daemon: Node,
    service: Scheduler,
    sandbox: Sandbox,
    /// The variables and functions that the page has defined so far.
    profile: String,
    port: Port,
}

async fn receipt(args: Value, _: Context) -> JobResult {
    if args["order"] == 0 { Err(JobError::give_up("connection refused")) } else { Ok(()) }
}

impl Reader {
    async fn new() -> Self {
        let sandbox = Sandbox::with_jobs(JOBS);
        sandbox.write("orders.jsonl", "{\"order\": 8}\n{\"order\": 9}\n");
        symlink(BINARY, sandbox.path("campanile")).unwrap();
        let run = ["run", "jobs.toml", "--node", "alpha"];
        let _daemon = sandbox.start(&mut sandbox.command(&run)).await;

        let url = format!("sqlite://{}", sandbox.path("campanile.db").display());
        let service = Scheduler::builder(SqlStore::open(url).await.unwrap(), ());
        let service = service.handle_kind("receipt", campanile::Ending::Dropped, receipt);
        let service = service.start().await.unwrap();
        let client = service.client();
        client.run_now("backup").await.unwrap();
        let dead = client.enqueue(Enqueue::of_kind("receipt", json!({"order": 0}))).await.unwrap();
        tokio::time::timeout(PATIENCE, client.wait::<()>(dead)).await.unwrap().unwrap();
        sandbox.await_run("backup", "succeeded").await;
        let (profile, port) = (PROFILE.into(), Port::reserve());
        Self { server: None, _daemon, service, sandbox, profile, port }
    }

    /// The line without its comment, and with every address turned into one of this test's.
    fn localize(&self, line: &str) -> String {
        let address = format!("127.0.0.1:{}", self.port.number());
        let line = line.split(" # ").next().unwrap().replace("127.0.0.1:8080", &address);
        let localize = |word| match word {
            _ if !str::contains(word, "://") || word.contains(&address) => word,
            _ if word.starts_with("CAMPANILE_STORE=") => "CAMPANILE_STORE=sqlite://campanile.db",
            _ => "sqlite://other.db",
        };
        Vec::from_iter(line.split_whitespace().map(localize)).join(" ")
    }

    fn shell(&self, line: &str) -> Command {
        let script = format!("PATH=$PWD:$PATH\n{}\n{line}", self.profile);
        let mut shell = self.sandbox.program("bash");
        shell.args(["-o", "pipefail", "-c", &script]);
        shell
    }

    async fn type_in(&mut self, page: &Page, line: &str) {
        let line = self.localize(line);
        let words: Vec<_> = line.split(' ').collect();
        match words[..] {
            ["export", ..] | [_, "{", ..] => self.profile += &format!("{line}\n"),
            ["campanile", verb @ ("run" | "serve"), ..] => {
                self.stop_server().await;
                let sign = if verb == "run" { " ready " } else { " listening " };
                let mut server = self.sandbox.spawn(&mut self.shell(&format!("exec {line}")));
                server.await_start(&[sign]).await;
                self.server = Some(server);
            }
            _ => {
                let mut ended = Ended::of(&mut self.shell(&line));
                if ended.stderr.contains("with no terminal to ask on") {
                    ended = Ended::of(&mut self.shell(&format!("{line} --yes")));
                }
                // These exit with 1 when they report trouble, such as this cluster's dead letter.
                let reports = matches!(words[..], ["campanile", "status" | "doctor", ..]);
                let reported = reports && ended.status == Some(1) && !ended.stdout.is_empty();
                assert!(ended.status == Some(0) || reported, "{page}: {line}\n{ended:#?}");
            }
        }
    }

    async fn stop_server(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.stop().await;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_command_in_a_block_runs() {
    let mut typed = 0;
    for page in Page::all().into_iter().filter(|page| !page.is_walkthrough()) {
        let calls = |block: &&str| block.lines().any(|line| line.starts_with("campanile "));
        let lines = page.blocks("sh").filter(calls).flat_map(str::lines);
        let is_typed = |line: &&str| !NOT_TYPED.iter().any(|start| line.starts_with(start));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).filter(is_typed).collect();
        if !lines.is_empty() {
            let mut reader = Reader::new().await;
            for line in &lines {
                reader.type_in(&page, line).await;
            }
            reader.stop_server().await;
            reader.service.stop().await.unwrap();
        }
        typed += lines.len();
    }
    assert!(typed > 40, "only {typed} were found");
}

/// Those in sentences are seldom whole. Before `--help` the parser refuses what it does not know,
/// and asks for nothing that is missing.
#[test]
fn every_command_in_a_sentence_parses() {
    let mut mentions = BTreeSet::new();
    for page in Page::all() {
        let prose = page.prose();
        let spans = prose.split('`').skip(1).step_by(2);
        mentions.extend(spans.filter_map(|span| span.strip_prefix("campanile ")).map(String::from));
    }
    mentions.retain(|arguments| !arguments.starts_with("COMMAND"));
    assert!(!mentions.is_empty());
    let sandbox = Sandbox::new();
    for arguments in mentions {
        let own = arguments.split(['|', '>', '<']).next().unwrap().replace('\n', " ");
        let script = format!("\"$0\" {own} --help");
        let ended = Ended::of(sandbox.program("bash").args(["-c", &script, BINARY]));
        assert_eq!(ended.status, Some(0), "campanile {arguments}\n{}", ended.stderr);
    }
}

#[test]
fn on_a_mac_the_test_script_says_what_to_install() {
    let sandbox = Sandbox::new();
    let mut script = sandbox.program("bash");
    // Should it go on, it finds no program with which to install or build anything.
    let mac = r#"uname() { echo Darwin; }; dirname() { echo .; }; cat() { echo "$(</dev/stdin)"; }; PATH=; source "$0""#;
    let ended = Ended::of(script.args(["-c", mac]).arg(root().join("test")));
    assert_eq!(ended.status, Some(1), "{ended:#?}");
    assert!(ended.stderr.contains("install Docker"), "{ended:#?}");
}
