//! What a node does when one of its jobs is claimed: run a command, or send a request.
//!
//! A task stays in the node's memory. The store knows only its job's key and kind, so nothing that
//! is written there can make a node run anything else.

mod children;
mod command;
mod environment;
mod http;
mod output;
mod setting;
mod user;
pub(crate) mod watchdog;

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::Arc;

use campanile::{JobDef, JobError, JobResult};
use parking_lot::RwLock;
use tokio::sync::OnceCell;

use self::children::Children;
pub(crate) use self::command::{CommandTask, DEFAULT_SHELL};
pub(crate) use self::environment::{Variable, Variables};
pub(crate) use self::http::{HttpTask, parse_url};
pub(crate) use self::setting::{Secret, Setting};
pub(crate) use self::user::User;
use self::watchdog::Watchdog;

const COMMAND_KIND: &str = "campanile.command";
const HTTP_KIND: &str = "campanile.http";
pub(crate) const KINDS: [&str; 2] = [COMMAND_KIND, HTTP_KIND];

pub(crate) type Context = campanile::Context<Runner>;

/// By job key.
pub(crate) type Tasks = HashMap<String, Arc<Duty>>;

pub(crate) enum Task {
    Command(CommandTask),
    Http(HttpTask),
}

pub(crate) enum Duty {
    /// Ignores its arguments.
    Job(Task),
    /// Is told of another job's failure, which its arguments describe.
    Hook(Task),
}

impl Task {
    /// The job that stands for this task in the store, with the defaults of its kind.
    pub(crate) fn job(&self, key: &str) -> JobDef {
        let kind = match self {
            Self::Command(_) => COMMAND_KIND,
            Self::Http(_) => HTTP_KIND,
        };
        JobDef::of_kind(key, kind, ()).rerun(false)
    }
}

/// The state that the daemon's handlers share.
pub(crate) struct Runner {
    pub(crate) tasks: Arc<RwLock<Tasks>>,
    withheld: Vec<OsString>,
    children: Children,
    watchdog: Arc<Watchdog>,
    http: OnceCell<reqwest::Client>,
}

impl Runner {
    pub(crate) async fn start(tasks: Tasks, store_url: &str) -> std::io::Result<Self> {
        let children = Children::adopt()?;
        Ok(Self {
            tasks: Arc::new(tasks.into()),
            withheld: environment::withheld(store_url),
            watchdog: Watchdog::start(&children).await?,
            children,
            http: OnceCell::new(),
        })
    }
}

/// The handler of both [`KINDS`].
pub(crate) async fn perform(arguments: serde_json::Value, cx: Context) -> JobResult {
    let runner = cx.state();
    let duty = runner.tasks.read().get(cx.job()).cloned();
    let (task, alert) = match duty.as_deref() {
        Some(Duty::Job(task)) => (task, None),
        Some(Duty::Hook(task)) => (task, Some(arguments.to_string())),
        None => return Err(JobError::msg("this node's file does not hold the job")),
    };
    match task {
        Task::Command(command) => command.run(runner, &cx, alert.as_deref()).await,
        Task::Http(request) => request.run(runner, &cx, alert.as_deref()).await,
    }
}
