//! Showing and changing how much history is kept.

use std::time::Duration;

use campanile::Retention;
use campanile::schedule::{format_duration, parse_duration};

use crate::error::Result;
use crate::operate::session::Session;

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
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
}

impl SetRetention {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let old = cx.client.retention().await?;
        let new = old
            .age(self.age.unwrap_or(old.age))
            .records(self.records.unwrap_or(old.records))
            .per_job(self.per_job.unwrap_or(old.per_job));
        cx.client.set_retention(new).await?;
        show(cx).await
    }
}

pub(crate) async fn show(cx: &mut Session) -> Result {
    let retention @ Retention { age, records, per_job, .. } = cx.client.retention().await?;
    let age = format_duration(age);
    let said = format!(
        "History is kept for {age}, up to {records} records, and always each recurring job's last \
         {per_job}."
    );
    cx.report(retention, said)
}
