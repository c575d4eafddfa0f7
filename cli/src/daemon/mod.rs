//! `campanile run`: a node that runs the jobs of one file.

mod reload;
mod warnings;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use campanile::schedule::parse_duration;
use campanile::{Client, Ending, Scheduler};
use sd_notify::NotifyState;

use self::reload::Reloader;
use self::warnings::log_warnings;
use crate::error::{Error, Result};
use crate::plan::{FileArgs, When};
use crate::process::log::LogArgs;
use crate::process::signals::Signals;
use crate::process::systemd;
use crate::serve::ListenArgs;
use crate::store::StoreArgs;
use crate::task::{self, Descriptors, Duty, Inheritance, Runner, Task};

/// Commands do their work elsewhere, so more threads would only cost memory.
const THREADS: usize = 2;
/// How long a node that was told twice to stop still tries to record the runs it killed.
const LAST_RECORDS: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[command(
    after_help = "SIGHUP reloads the file. SIGTERM or Ctrl-C waits for running jobs and then \
    stops; a second one kills them."
)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    file: FileArgs,

    /// This node's name in listings and history [default: the host's name]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// The service that this node belongs to. Starting without a job retires it, if an earlier node
    /// of the same service was the last to have it [default: go by the file, name and keys]
    #[arg(long, value_name = "NAME")]
    service: Option<String>,

    /// How many jobs this node runs at once
    #[arg(long, value_name = "N", default_value = "100")]
    slots: NonZero<usize>,

    /// Lets this node run the jobs that require the tag; repeat it, or separate tags by commas
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,

    /// How long a stop waits before it cancels running jobs [default: until they end]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    grace: Option<Duration>,

    /// How long it goes on working after a signal to stop, while /readyz says that it is not ready
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    unready_for: Duration,

    /// Passes this variable of the daemon's to every command, even if it is a secret or the command
    /// is another user's; repeat it, or separate names by commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = variable_name)]
    pass_env: Vec<String>,

    /// Hears of rows in campanile_inbox within 250 ms, as a node whose file has kinds always does
    #[arg(long)]
    poll_inbox: bool,

    /// The address at which people open the dashboard, for the links in alerts
    #[arg(long, value_name = "URL", env = "CAMPANILE_DASHBOARD_URL", value_parser = task::parse_url)]
    dashboard_url: Option<reqwest::Url>,

    #[command(flatten)]
    listen: ListenArgs,

    #[command(flatten)]
    log: LogArgs,
}

impl RunArgs {
    pub(crate) fn execute(self, store: &StoreArgs) -> Result {
        let _log = self.log.install();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(THREADS)
            .enable_all()
            .build()?;
        let ended = runtime.block_on(self.serve(store));
        runtime.shutdown_background();
        ended
    }

    async fn serve(&self, store: &StoreArgs) -> Result {
        let Signals { mut stops, mut hangups } = Signals::listen()?;
        let door = self.listen.open().await?;
        let (scheduler, runner, mut reloader, at_start) = tokio::select! {
            started = self.start(store) => started?,
            _ = stops.next() => return Ok(()),
        };
        let serving = door.map(|door| tokio::spawn(door.serve_node(scheduler.clone())));
        systemd::notify(&[NotifyState::Ready]);
        tokio::spawn(systemd::keep_alive());

        let work = async {
            for job in at_start {
                if let Err(error) = scheduler.run_at_start(&job).await {
                    tracing::error!(job, %error, "cannot start");
                }
            }
            reloader.follow(&mut hangups, &scheduler).await
        };
        let signal = tokio::select! {
            signal = stops.next() => Some(signal),
            // An operator has drained it, or it has failed.
            () = scheduler.stopping() => None,
            never = work => never,
        };
        tracing::info!(signal, "stopping when running jobs have ended; a second signal kills them");
        systemd::notify(&[NotifyState::Stopping]);
        let second_signal = async {
            if signal.is_none() {
                stops.next().await;
            }
            stops.another().await
        };
        tokio::select! {
            stopped = scheduler.stop() => stopped?,
            signal = second_signal => {
                tracing::warn!(signal, "killing running jobs");
                scheduler.abort();
                let stopped = tokio::time::timeout(LAST_RECORDS, scheduler.stopped()).await;
                stopped.map_err(|_| Error::failed("stopped before the store had recorded it"))??;
            }
        }
        runner.finish().await;
        if let Some(serving) = serving {
            serving.await.map_err(Error::failed)?;
        }
        tracing::info!("stopped");
        Ok(())
    }

    /// A run that would find no descriptor is better left unclaimed, where a peer can take it.
    fn affordable_slots(&self, descriptors: &Descriptors) -> usize {
        let (asked, Descriptors { runs, limit, .. }) = (self.slots.get(), *descriptors);
        if asked > runs {
            tracing::warn!(
                "this node has {runs} slots, not {asked}, as it may open only {limit} files; \
                 raise `ulimit -n`, or LimitNOFILE under systemd"
            );
        }
        asked.min(runs)
    }

    /// Also returns the jobs to run at the start. A signal cuts this short, so it must start none.
    async fn start(
        &self,
        store: &StoreArgs,
    ) -> Result<(Scheduler, Arc<Runner>, Reloader, Vec<String>)> {
        let descriptors = Descriptors::raise();
        // The file comes first, so that nothing is created for one that is refused.
        let loaded = self.file.load()?;
        let created = store.create().await?;
        let client = Client::in_namespace(created.clone(), &store.namespace)?;
        let numbering = loaded.0.numbering(&client).await?;
        let (plan, source) =
            if numbering.is_empty() { loaded } else { self.file.load_over(&numbering)? };
        log_warnings(&plan, source);
        let jobs = plan.tasks.len();
        let replies = |duty: &Arc<Duty>| matches!(**duty, Duty::Kind(Task::Command(_)));
        let has_replies = plan.tasks.values().any(replies);
        let descriptors = if has_replies { descriptors.with_replies() } else { descriptors };
        let inheritance = Arc::new(Inheritance::new(&store.url, &self.pass_env));
        inheritance.withhold(plan.secret_variables());
        let runner =
            Runner::start(plan.tasks, inheritance.clone(), descriptors, self.dashboard_url.clone())
                .await;
        let runner = runner.map_err(|error| {
            Error::failed(format!("cannot start the watchdog process: {error}"))
        })?;
        let runner = Arc::new(runner);
        let reloader = Reloader::new(self.file.clone(), runner.tasks.clone(), inheritance);

        let mut builder = Scheduler::builder(created, ())
            .namespace(&store.namespace)
            .source(std::path::absolute(self.file.path())?)
            .slots(self.affordable_slots(&descriptors))
            .tags(&self.tags)
            .check_in_interval(self.file.check_in)
            .grace(self.grace)
            .unready_for(self.unready_for)
            .poll_inbox(self.poll_inbox)
            .declare_all(plan.declarations);
        if let Some(name) = &self.node {
            builder = builder.name(name);
        }
        if let Some(name) = &self.service {
            builder = builder.service_name(name);
        }
        for kind in task::KINDS {
            let runner = runner.clone();
            let perform = move |arguments, cx| runner.clone().perform(arguments, cx);
            builder = builder.handle_kind(kind, Ending::Itself, perform);
        }
        let of_kinds = runner.clone();
        let handle = move |arguments, cx| of_kinds.clone().handle(arguments, cx);
        let scheduler = builder.handle_declared_kinds(Ending::Itself, handle).start().await?;

        tracing::info!(file = %self.file.path().display(), jobs, "ready");
        let at_start = plan.entries.into_iter().filter(|entry| matches!(entry.when, When::AtStart));
        Ok((scheduler, runner, reloader, at_start.map(|entry| entry.job).collect()))
    }
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    match text.is_empty() || text.contains('=') {
        true => Err("give only the variable's name; its value comes from the daemon's environment"),
        false => Ok(text.into()),
    }
}
