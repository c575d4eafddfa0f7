//! Starting and cancelling runs by hand.

use std::collections::BTreeMap;

use campanile::inspect::{Paging, PipelineRun, RunFilter, RunInfo};
use campanile::{Cause, Json, Requested, RunId};
use serde_json::json;

use crate::error::{Error, Result};
use crate::operate::input::When;
use crate::operate::read::{output, runs};
use crate::operate::session::Session;
use crate::operate::view::{count, quoted};
use crate::operate::{input, progress};

#[derive(clap::Args)]
pub(crate) struct RunNow {
    /// A job's key, or a trigger's for its job with the trigger's arguments
    key: String,

    /// Lay these arguments over the stored ones
    #[arg(long, value_name = "JSON", value_parser = input::json)]
    args: Option<Json>,

    /// Run a step of a pipeline again for this instant, at which it failed
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true, conflicts_with = "args")]
    at: Option<When>,

    /// A value for a parameter that the job declares in its file; repeat it for several
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    #[arg(conflicts_with_all = ["args", "at"])]
    params: Vec<(String, String)>,

    /// Print its output until it ends, and fail if it did not succeed
    #[arg(long, short, alias = "wait")]
    follow: bool,
}

impl RunNow {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let is_again = self.at.is_some();
        let (requested, earlier) = match When::maybe(self.at, &cx.clock)? {
            Some(at) => {
                let last = runs::first(cx, &RunFilter::default().job(&*self.key), |_| true).await?;
                (cx.client.run_again(&self.key, at).await?, last.map(|run| run.id.number()))
            }
            None if self.params.is_empty() => {
                (cx.client.run_now_with(&self.key, &self.args).await?, None)
            }
            None => {
                (cx.client.run_now_with(&self.key, BTreeMap::from_iter(self.params)).await?, None)
            }
        };
        let (job, pasted) = (&requested.job, quoted(&requested.job));
        if !is_again && let Some(run) = held_up_by(cx, job).await {
            let at = format!("{:.0}", run.scheduled_at);
            cx.suggest(format!(
                "This does not mend its failure for {at}, which other steps wait for. That takes: \
                 campanile jobs run {pasted} --at {at}"
            ))?;
        }
        if self.follow {
            cx.hint(format!("Asked for a run of {job:?}. It goes on if you stop watching."))?;
            let id = started(cx, &requested, earlier).await?;
            return output::follow(cx, &id).await;
        }
        cx.report(&requested, format!("Asked for a run of {job:?}."))?;
        if cx.json {
            Ok(())
        } else {
            cx.suggest(format!("Watch it with: campanile runs list {pasted}"))
        }
    }
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

/// An unfinished run of a pipeline that waits for this job to be run again. It only serves a hint,
/// so any error counts as none.
async fn held_up_by(cx: &Session, job: &str) -> Option<PipelineRun> {
    let runs = cx.client.pipeline_runs(Some(job), &Paging::default()).await.ok()?;
    runs.items.into_iter().find(|run| run.stalled_at.iter().any(|it| it == job))
}

/// `earlier` is the number of the job's last run, if it is run again for an instant.
async fn started(cx: &Session, requested: &Requested, earlier: Option<i64>) -> Result<RunId> {
    let _spinner = progress::spinner("Waiting for it to start (`campanile explain` says why)");
    let at = requested.scheduled_at;
    let filter = RunFilter::default().job(&*requested.job).since(at);
    let is_it = |run: &RunInfo| {
        let is_new = |last| last < run.id.number();
        run.scheduled_at == at && earlier.map_or(run.cause == Cause::Manual, is_new)
    };
    loop {
        if let Some(run) = runs::first(cx, &filter, is_it).await? {
            return Ok(run.id);
        }
        tokio::time::sleep(output::POLL).await;
    }
}

pub(crate) async fn cancel_run(cx: &mut Session, name: &str) -> Result {
    // Which of a job's runs is the latest can change under someone's hands, so it must be named.
    let id: RunId = name.parse().map_err(|fault| {
        let instead = format!("campanile jobs cancel {}", quoted(name));
        Error::invalid(format!("{fault}; for all runs of a job: {instead}"))
    })?;
    cx.client.cancel_run(&id).await?;
    cx.report(json!({ "cancelled": id }), format!("Told run {id} to end."))
}

pub(super) fn cancelling(what: String, key: &str) -> String {
    format!("Cancelling {what} of {key:?}. Any that is running goes on until it has ended.")
}

pub(crate) async fn cancel_job(cx: &mut Session, key: &str) -> Result {
    let cancelled = cx.client.cancel(key).await?;
    let sentence = match cancelled {
        0 => format!("Nothing changed: job {key:?} has no run and no waiting start."),
        _ => cancelling(count(cancelled, "start"), key),
    };
    cx.report(json!({ "job": key, "cancelled": cancelled }), sentence)
}
