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
use std::time::Instant;

use campanile::{Alert, JobDef, JobError, JobResult};
use parking_lot::RwLock;
use serde_json::{Value, json};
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
pub(crate) async fn perform(arguments: Value, cx: Context) -> JobResult {
    let runner = cx.state();
    let duty = runner.tasks.read().get(cx.job()).cloned();
    let (task, alert) = match duty.as_deref() {
        Some(Duty::Job(task)) => (task, None),
        Some(Duty::Hook(task)) => (task, Some(describe_alert(arguments))),
        None => return Err(JobError::msg("this node's file does not hold the job")),
    };
    tracing::info!(scheduled_at = %cx.scheduled_at(), "started");
    let began = Instant::now();
    match task {
        Task::Command(command) => command.run(runner, &cx, alert.as_deref()).await?,
        Task::Http(request) => request.run(runner, &cx, alert.as_deref()).await?,
    }
    // The engine logs every other outcome.
    tracing::info!(took = format!("{:.3}s", began.elapsed().as_secs_f64()), "succeeded");
    Ok(())
}

/// The alert as JSON, with a `text` that chat webhooks show. A hook started by hand has none.
fn describe_alert(arguments: Value) -> String {
    let Ok(alert) = serde_json::from_value::<Alert>(arguments) else {
        return json!({ "event": "test", "text": "campanile: a test of on_failure" }).to_string();
    };
    let mut described = json!(alert);
    let Alert { job, event, message, .. } = alert;
    described["text"] = format!("campanile: {job}: {event}: {message}").into();
    described.to_string()
}
