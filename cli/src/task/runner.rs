//! The handler of the daemon's jobs.

use std::sync::Arc;
use std::time::Instant;

use campanile::{Context, JobError, Json};
use parking_lot::RwLock;
use reqwest::Url;

use super::alert;
use super::command::Commands;
use super::descriptors::Descriptors;
use super::duty::{Duty, Task, Tasks, kind_key};
use super::environment::Inheritance;
use super::http_client::HttpClient;
use super::input::{self, Input};
use super::ping::Pings;
use super::reply::Ended;

pub(crate) struct Runner {
    pub(crate) tasks: Arc<RwLock<Tasks>>,
    commands: Commands,
    http: HttpClient,
    http_for_kinds: HttpClient,
    pings: Pings,
    /// Where the links in alerts lead.
    dashboard: Option<Url>,
}

impl Runner {
    pub(crate) async fn start(
        tasks: Tasks,
        inheritance: Arc<Inheritance>,
        descriptors: Descriptors,
        dashboard: Option<Url>,
    ) -> std::io::Result<Self> {
        let commands = Commands::start(inheritance, descriptors).await?;
        let (http, http_for_kinds) = (HttpClient::default(), HttpClient::reusing_connections());
        Ok(Self {
            tasks: Arc::new(tasks.into()),
            commands,
            http,
            http_for_kinds,
            pings: Pings::default(),
            dashboard,
        })
    }

    /// Gives the pings of the last runs a moment to get through.
    pub(crate) async fn finish(&self) {
        self.pings.finish().await;
    }

    /// The handler of the file's jobs and hooks.
    pub(crate) async fn perform(self: Arc<Self>, arguments: Option<Json>, cx: Context) -> Ended {
        let duty = self.tasks.read().get(cx.job()).cloned();
        let arguments = arguments.as_ref().map_or("null", Json::text);
        let (values, alert);
        let (task, input, ping) = match duty.as_deref() {
            Some(Duty::Job(task, declared, ping)) => {
                values = input::values(declared, arguments);
                (task, Input::Parameters(&values), ping.as_ref())
            }
            Some(Duty::Hook(task)) => {
                alert = alert::describe(arguments, self.dashboard.as_ref());
                (task, Input::Alert(&alert), None)
            }
            _ => return Err(JobError::msg("this node's file does not hold the job")),
        };
        tracing::info!(scheduled_at = %cx.scheduled_at(), "started");
        let began = Instant::now();
        let run = self.run(task, &self.http, &cx, input);
        match ping {
            Some(url) => self.pings.around(url, &cx, run).await?,
            None => run.await?,
        };
        // The engine logs every other outcome.
        tracing::info!(took = format!("{:.3}s", began.elapsed().as_secs_f64()), "succeeded");
        Ok(None)
    }

    /// The handler of the file's kinds. There may be thousands a second, so only failures are logged.
    pub(crate) async fn handle(self: Arc<Self>, arguments: Option<Json>, cx: Context) -> Ended {
        let duty = self.tasks.read().get(&kind_key(cx.kind())).cloned();
        let Some(Duty::Kind(task)) = duty.as_deref() else {
            return Err(JobError::msg("this node's file does not hold the kind"));
        };
        let input = Input::Arguments(arguments.as_ref().map_or("null", Json::text));
        self.run(task, &self.http_for_kinds, &cx, input).await
    }

    async fn run(&self, task: &Task, http: &HttpClient, cx: &Context, input: Input<'_>) -> Ended {
        match task {
            Task::Command(command) => command.run(&self.commands, cx, input).await,
            Task::Http(request) => request.run(http, cx, input).await,
        }
    }
}
