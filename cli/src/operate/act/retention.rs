//! Showing and changing how much history is kept.

use std::time::Duration;

use campanile::Retention;
use campanile::schedule::parse_duration;
use clap::ArgGroup;

use crate::error::Result;
use crate::operate::confirm::Consent;
use crate::operate::session::Session;
use crate::size::{format_size, parse_size};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("changes").args(["age", "records", "per_job", "output_per_run", "output_total"]).required(true).multiple(true))]
#[command(after_help = "What is left out stays as it is. A node that states a retention of its \
    own stores that whenever it starts or reloads.")]
pub(crate) struct SetRetention {
    /// The age at which a record goes, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    age: Option<Duration>,

    /// The most records. Past that, the jobs with the most lose their oldest
    #[arg(long, value_name = "N")]
    records: Option<u64>,

    /// How many of each recurring job's records are always kept
    #[arg(long, value_name = "N")]
    per_job: Option<u64>,

    /// How much of one run's output is kept, such as 10MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    output_per_run: Option<u64>,

    /// How much room all output takes, compressed. Past that, the oldest goes
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    output_total: Option<u64>,

    #[command(flatten)]
    consent: Consent,
}

impl SetRetention {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let old = cx.client.retention().await?;
        let new = old
            .age(self.age.unwrap_or(old.age))
            .records(self.records.unwrap_or(old.records))
            .per_job(self.per_job.unwrap_or(old.per_job))
            .output_per_run(self.output_per_run.unwrap_or(old.output_per_run))
            .output_total(self.output_total.unwrap_or(old.output_total));
        if new.age < old.age
            || new.records < old.records
            || new.per_job < old.per_job
            || new.output_total < old.output_total
        {
            let change = "keep less history, and have nodes delete the rest for good.";
            let [old, new] = [old, new].map(|it| format!("{it}; output {}", output_limits(it)));
            self.consent.ask(change, [format!("Before: {old}"), format!("After: {new}")], 2)?;
        }
        cx.client.set_retention(new).await?;
        show(cx).await
    }
}

pub(crate) async fn show(cx: &mut Session) -> Result {
    let retention = cx.client.retention().await?;
    let output = output_limits(retention);
    cx.report(retention, format!("History is kept {retention}. Output is kept {output}."))
}

fn output_limits(retention: Retention) -> String {
    let [per_run, total] = [retention.output_per_run, retention.output_total].map(format_size);
    format!("up to {per_run} a run and {total} in all")
}
