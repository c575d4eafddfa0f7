//! `campanile enqueue`: jobs that run once.

use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::time::Duration;

use campanile::schedule::parse_duration;
use campanile::{Enqueue, Enqueued, IfWaiting, JobEnd, Json};
use serde::Serialize;

use super::doubts;
use crate::error::{Error, Result};
use crate::operate::input::{self, AfterArgs, JobArgs, When};
use crate::operate::progress;
use crate::operate::session::Session;
use crate::operate::view::Cell;

const LARGEST_FILE_MIB: u64 = 64;
/// They are one transaction, and each takes far more memory than its line.
const MOST_JOBS: usize = 200_000;

const ONE_A_LINE: &str = "put each job's arguments on a line of their own, as `jq -c '.[]'` does";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile enqueue receipt --args '{\"order\":7}' --unique-key receipt-7\n  \
    campanile enqueue receipt --from orders.jsonl --delay 10m")]
pub(crate) struct EnqueueArgs {
    /// The kind of handler that runs it
    kind: String,

    /// Enqueue one job for each line of JSON arguments in this file (- for standard input)
    #[arg(long, value_name = "FILE", conflicts_with_all = ["args", "unique_key", "wait"])]
    from: Option<PathBuf>,

    /// Run it no sooner than this instant
    #[arg(long, value_name = "INSTANT")]
    at: Option<When>,

    /// Run it no sooner than this long from now
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, conflicts_with = "at")]
    delay: Option<Duration>,

    #[command(flatten)]
    after: AfterArgs,

    /// Add it to this batch, which must not have ended
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,

    /// Higher goes first
    #[arg(long, value_name = "N", default_value_t, allow_negative_numbers = true)]
    priority: i16,

    /// The group whose pauses and limits cover it [default: its kind]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Store nothing if a job of this kind and de-duplication key waits, runs or ended within a day
    #[arg(long, value_name = "KEY")]
    unique_key: Option<String>,

    /// How long the de-duplication key holds after the job has ended [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "unique_key")]
    unique_for: Option<Duration>,

    /// If a job with that key waits: keep it, replace its arguments, or reschedule it as well
    #[arg(long, value_name = "keep|replace|reschedule", requires = "unique_key")]
    if_waiting: Option<IfWaiting>,

    /// How long after the first call rescheduling may put the start at most
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "if_waiting")]
    longest_wait: Option<Duration>,

    /// Wait until it has ended, print its result, and fail if it did not succeed
    #[arg(long)]
    wait: bool,

    #[command(flatten)]
    options: JobArgs,
}

impl EnqueueArgs {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let at = When::maybe(self.at, &cx.clock)?;
        let job = |args: &Option<Json>| {
            let it = self.options.enqueued(&self.kind, args.as_ref()).priority(self.priority);
            let it = at.into_iter().fold(it, Enqueue::at);
            let it = self.delay.into_iter().fold(it, Enqueue::delay);
            let it = self.batch.iter().fold(self.after.hold_job(it), Enqueue::in_batch);
            let it = self.group.as_deref().into_iter().fold(it, Enqueue::group);
            let it = self.unique_for.into_iter().fold(it, Enqueue::unique_for);
            let it = self.if_waiting.into_iter().fold(it, Enqueue::if_waiting);
            let it = self.longest_wait.into_iter().fold(it, Enqueue::longest_wait);
            self.unique_key.as_deref().into_iter().fold(it, Enqueue::unique_key)
        };
        let Some(file) = &self.from else {
            let enqueued = cx.client.enqueue(job(&self.options.args)).await?;
            if enqueued.duplicate && self.if_waiting.is_some_and(|it| it != IfWaiting::Keep) {
                cx.hint("The job that waits with this de-duplication key has been changed.")?;
            } else if enqueued.duplicate {
                cx.hint(
                    "Nothing was stored: an earlier job of this kind has this de-duplication key.",
                )?;
            }
            doubts::unknown_kind(cx, &self.kind).await?;
            return match self.wait {
                true => wait(cx, &enqueued).await,
                false => cx.report(&enqueued, &enqueued.key),
            };
        };
        let arguments = read_arguments(file)?;
        let spinner = progress::spinner("Enqueueing");
        let all = cx.client.enqueue_all(arguments.iter().map(job)).await?;
        drop(spinner);
        doubts::unknown_kind(cx, &self.kind).await?;
        match cx.json {
            true => cx.write_json(all),
            false => all.iter().try_for_each(|enqueued| cx.say(Cell::new(&enqueued.key))),
        }
    }
}

fn read_arguments(file: &Path) -> Result<Vec<Option<Json>>> {
    let unreadable = |why| input::unreadable(file, why);
    let mut all = Vec::new();
    for (line, number) in input::open(file, LARGEST_FILE_MIB).map_err(unreadable)?.lines().zip(1..)
    {
        let at_line =
            |fault| Error::invalid(format!("line {number} of {}: {fault}", input::name(file)));
        let line = line.map_err(unreadable)?;
        if line.trim().is_empty() {
            continue;
        } else if all.len() == MOST_JOBS {
            return Err(at_line(format!("the limit is {MOST_JOBS} jobs at once")));
        }
        let opens_array = all.is_empty() && line.trim_start().starts_with('[');
        let advised = |fault| if opens_array { format!("{fault}; {ONE_A_LINE}") } else { fault };
        all.push(Some(input::json(&line).map_err(advised).map_err(at_line)?));
    }
    if matches!(&all[..], [Some(only)] if only.text().starts_with('[')) {
        let name = input::name(file);
        return Err(Error::invalid(format!(
            "{name} is one JSON array, which would make one job; {ONE_A_LINE}, or give a single \
             job's arguments with --args"
        )));
    }
    Ok(all)
}

#[derive(Serialize)]
struct Succeeded<'a> {
    key: &'a str,
    result: &'a Option<Json>,
}

async fn wait(cx: &mut Session, Enqueued { key, .. }: &Enqueued) -> Result {
    cx.hint(format!("Enqueued {key}. It goes on if you stop waiting."))?;
    let spinner = progress::spinner("Waiting");
    let end = cx.client.wait::<Option<Json>>(key).await?;
    drop(spinner);
    match end {
        JobEnd::Succeeded(result) => {
            let text = result.as_ref().map_or("null", Json::text);
            cx.report(Succeeded { key, result: &result }, text)
        }
        JobEnd::Dead(error) => Err(Error::failed(format!("{key} is a dead letter: {error}"))),
        JobEnd::Cancelled(why) => Err(Error::failed(format!("{key} was cancelled: {why}"))),
        end => Err(Error::failed(format!("{key} did not succeed: {end:?}"))),
    }
}
