//! The handler of the daemon's jobs.

use std::sync::Arc;
use std::time::Instant;

use campanile::{Alert, Context, JobError, JobResult};
use parking_lot::RwLock;
use serde_json::{Value, json};

use super::command::Commands;
use super::descriptors::Descriptors;
use super::duty::{Duty, Task, Tasks};
use super::environment::Inheritance;
use super::http_client::HttpClient;

pub(crate) struct Runner {
    pub(crate) tasks: Arc<RwLock<Tasks>>,
    commands: Commands,
    http: HttpClient,
}

impl Runner {
    pub(crate) async fn start(
        tasks: Tasks,
        inheritance: Arc<Inheritance>,
        descriptors: Descriptors,
    ) -> std::io::Result<Self> {
        let commands = Commands::start(inheritance, descriptors).await?;
        Ok(Self { tasks: Arc::new(tasks.into()), commands, http: HttpClient::default() })
    }

    /// The handler of both kinds of job.
    pub(crate) async fn perform(self: Arc<Self>, arguments: Value, cx: Context) -> JobResult {
        let duty = self.tasks.read().get(cx.job()).cloned();
        let (task, alert) = match duty.as_deref() {
            Some(Duty::Job(task)) => (task, None),
            Some(Duty::Hook(task)) => (task, Some(describe_alert(arguments))),
            None => return Err(JobError::msg("this node's file does not hold the job")),
        };
        tracing::info!(scheduled_at = %cx.scheduled_at(), "started");
        let began = Instant::now();
        match task {
            Task::Command(command) => command.run(&self.commands, &cx, alert.as_deref()).await?,
            Task::Http(request) => request.run(&self.http, &cx, alert.as_deref()).await?,
        }
        // The engine logs every other outcome.
        tracing::info!(took = format!("{:.3}s", began.elapsed().as_secs_f64()), "succeeded");
        Ok(())
    }
}

/// The alert as JSON, with a `text` that chat webhooks show. A hook started by hand has none.
fn describe_alert(arguments: Value) -> String {
    let Ok(alert) = serde_json::from_value::<Alert>(arguments) else {
        return json!({ "event": "test", "text": "campanile: a test of on_failure" }).to_string();
    };
    let mut described = json!(alert);
    let Alert { job, event, message, count, .. } = alert;
    let folded = if count > 1 { format!(" (the latest of {count} alerts)") } else { String::new() };
    described["text"] = format!("campanile: {job}: {event}: {message}{folded}").into();
    described.to_string()
}
