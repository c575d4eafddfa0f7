//! The options of a job.

use std::time::Duration;

use campanile::schedule::parse_duration;
use campanile::{Json, Overlap};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Job options")]
pub(crate) struct JobArgs {
    /// What its handler gets
    #[arg(long, value_name = "JSON", value_parser = json)]
    pub(crate) args: Option<Json>,

    /// What happens when it is due while it runs: wait, skip, replace or allow
    #[arg(long, value_name = "RULE")]
    pub(crate) overlap: Option<Overlap>,

    /// Cancel a run that takes longer
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) timeout: Option<Duration>,

    /// How often a failed run is tried again
    #[arg(long, value_name = "N")]
    pub(crate) retries: Option<u32>,

    /// Do not start a run again after a crash or a shutdown cut it off
    #[arg(long)]
    pub(crate) no_rerun: bool,

    /// How long after its node's last check-in a run is taken over
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) takeover_after: Option<Duration>,

    /// The most slots that its runs hold on one node
    #[arg(long, value_name = "N")]
    pub(crate) max_slots: Option<u32>,

    /// Run it only on nodes with this tag
    #[arg(long, value_name = "TAG")]
    pub(crate) requires_tag: Option<String>,

    /// Run it apart from every other job with this key
    #[arg(long, value_name = "KEY")]
    pub(crate) exclusive_key: Option<String>,

    /// Its value for a key, such as tenant=acme (may be repeated)
    #[arg(long = "with-key", value_name = "NAME=VALUE", value_parser = key_value)]
    pub(crate) keys: Vec<(String, String)>,

    /// While it waits to be tried again, hold back the enqueued jobs behind it at its keys
    #[arg(long)]
    pub(crate) strict_order: bool,

    /// Cancel a run that goes this long without a sign of life
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) heartbeat_timeout: Option<Duration>,

    /// Report it as overdue when it goes this long without a success
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(crate) must_succeed_within: Option<Duration>,

    /// The job to start when this one fails for good or is overdue
    #[arg(long, value_name = "JOB")]
    pub(crate) on_failure: Option<String>,

    /// The job to start at this one's first success after that
    #[arg(long, value_name = "JOB")]
    pub(crate) on_recovery: Option<String>,
}

/// Sets the options that were given on a builder. The builders share method names, not a trait.
macro_rules! with_job_options {
    ($builder:expr, $given:expr) => {{
        let (it, given) = ($builder, $given);
        let it = given.overlap.iter().fold(it, |it, &rule| it.overlap(rule));
        let it = given.timeout.iter().fold(it, |it, &limit| it.timeout(limit));
        let it = given.retries.iter().fold(it, |it, &count| it.retries(count));
        let it = given.takeover_after.iter().fold(it, |it, &wait| it.takeover_after(wait));
        let it = given.heartbeat_timeout.iter().fold(it, |it, &t| it.heartbeat_timeout(t));
        let it = given.max_slots.iter().fold(it, |it, &slots| it.max_slots(slots));
        let it = given.requires_tag.iter().fold(it, |it, tag| it.requires_tag(tag));
        let it = given.exclusive_key.iter().fold(it, |it, key| it.exclusive_key(key));
        let it = given.keys.iter().fold(it, |it, (name, value)| it.with_key(name, value));
        let it = if given.strict_order { it.strict_order(true) } else { it };
        let it = given.must_succeed_within.iter().fold(it, |it, &t| it.must_succeed_within(t));
        let it = given.on_failure.iter().fold(it, |it, job| it.on_failure(job));
        let it = given.on_recovery.iter().fold(it, |it, job| it.on_recovery(job));
        if given.no_rerun { it.rerun(false) } else { it }
    }};
}

impl JobArgs {
    pub(crate) fn stored(&self, key: &str, kind: &str) -> campanile::JobDef {
        with_job_options!(campanile::JobDef::of_kind(key, kind, &self.args), self)
    }

    pub(crate) fn enqueued(&self, kind: &str, args: Option<&Json>) -> campanile::Enqueue {
        with_job_options!(campanile::Enqueue::of_kind(kind, args), self)
    }
}

pub(crate) fn key_value(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it like tenant=acme")?;
    Ok((name.into(), value.into()))
}

pub(crate) fn json(text: &str) -> Result<Json, String> {
    serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))
}
