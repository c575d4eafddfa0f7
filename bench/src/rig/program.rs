//! The program `campanile`, as a user starts it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::stores::Place;
use super::{Outcome, PATIENCE};

pub struct Program(PathBuf);

impl Program {
    pub fn at(path: PathBuf) -> Outcome<Self> {
        if !path.is_file() {
            return Err(
                format!("no {}: build campanile-cli, or give --program", path.display()).into()
            );
        }
        Ok(Self(path))
    }

    /// How long a command takes from its start to its exit.
    pub async fn time(&self, place: &Place, arguments: &[&str]) -> Outcome<Duration> {
        let began = Instant::now();
        let output = timeout(PATIENCE, self.command(place).args(arguments).output()).await??;
        // `status` answers, and exits with 1, when a job is failing.
        if !output.status.success() && output.stdout.is_empty() {
            let why = String::from_utf8_lossy(&output.stderr);
            return Err(format!("campanile {}: {why}", arguments.join(" ")).into());
        }
        Ok(began.elapsed())
    }

    pub fn run(&self, place: &Place, file: &Path, options: &[&str]) -> Outcome<Daemon> {
        let (mut command, token) = (self.command(place), Uuid::new_v4().to_string());
        command.arg("run").arg(file).args(options).args(["--log-format", "json"]);
        let mut child = command.env("CAMPANILE_TOKEN", &token).stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stderr.take().ok_or("no log")?).lines();
        let (sender, log) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                _ = sender.send(line);
            }
        });
        Ok(Daemon { pid: child.id().ok_or("the daemon has ended")?, token, child, log })
    }

    fn command(&self, place: &Place) -> Command {
        let mut command = Command::new(&self.0);
        command.env("CAMPANILE_STORE", place.url()).env_remove("CAMPANILE_NAMESPACE");
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

/// A `campanile run`, which is killed when this is dropped.
pub struct Daemon {
    pub pid: u32,
    token: String,
    child: Child,
    log: mpsc::UnboundedReceiver<String>,
}

impl Daemon {
    /// The next line of the log with this message.
    pub async fn logs(&mut self, message: &str) -> Outcome<Value> {
        let mut last = String::new();
        while let Some(line) = timeout(PATIENCE, self.log.recv()).await? {
            match serde_json::from_str::<Value>(&line) {
                Ok(entry) if entry["message"] == message => return Ok(entry),
                _ => last = line,
            }
        }
        Err(format!("the daemon ended before {message:?}: {last}").into())
    }

    /// A client of a daemon that was given `--listen`.
    pub async fn http(&mut self) -> Outcome<Http> {
        let url = self.logs("listening").await?["url"].as_str().ok_or("no URL")?.to_owned();
        #[expect(deprecated, reason = "reqwest needs a provider, though no TLS is spoken")]
        let _installed = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
        Ok(Http { client, url, token: self.token.clone() })
    }

    pub fn signal(&self, signal: Signal) -> Outcome {
        let pid = Pid::from_raw(self.pid.try_into()?).ok_or("the daemon has no id")?;
        Ok(kill_process(pid, signal)?)
    }

    pub async fn stop(mut self) -> Outcome {
        self.signal(Signal::TERM)?;
        timeout(PATIENCE, self.child.wait()).await??;
        Ok(())
    }
}

/// Each call returns the time until its answer's last byte.
pub struct Http {
    client: reqwest::Client,
    url: String,
    token: String,
}

impl Http {
    pub async fn get(&self, path: &str) -> Outcome<Duration> {
        self.time(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn post(&self, path: &str, json: impl ToString) -> Outcome<Duration> {
        let request = self.client.post(format!("{}{path}", self.url));
        self.time(request.header("content-type", "application/json").body(json.to_string())).await
    }

    async fn time(&self, request: reqwest::RequestBuilder) -> Outcome<Duration> {
        let began = Instant::now();
        request.bearer_auth(&self.token).send().await?.error_for_status()?.bytes().await?;
        Ok(began.elapsed())
    }
}
