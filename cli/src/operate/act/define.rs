//! Adding and changing triggers, jobs and limits.

use std::time::Duration;

use campanile::schedule::parse_duration;
use campanile::{JobDef, Limit, LimitScope, Misfire, Rate, Trigger};
use serde_json::json;

use super::doubts;
use crate::error::Result;
use crate::operate::input::{JobArgs, TimingArgs};
use crate::operate::session::Session;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile triggers add report-friday --job report --cron '0 17 * * FRI' --zone Europe/Rome\n  \
    campanile triggers add warm-cache --kind refresh --args '{\"region\":\"eu\"}' --every 10m")]
pub(crate) struct AddTrigger {
    /// Its key: name, or group/name
    key: String,

    /// Start this stored job
    #[arg(long, value_name = "KEY", required_unless_present = "kind")]
    #[arg(conflicts_with_all = ["kind", "overlap", "timeout", "retries", "no_rerun",
        "takeover_after", "max_slots", "requires_tag", "exclusive_key", "must_succeed_within", "on_failure",
        "on_recovery"])]
    job: Option<String>,

    /// Store a job for the handler of this kind, under the same key, and start that
    #[arg(long)]
    kind: Option<String>,

    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// What becomes of fires that are too late: fire-once, skip, fire-all, or one of Quartz's
    #[arg(long, value_name = "POLICY", default_value_t)]
    misfire: Misfire,

    /// How late a fire may be and still just run
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    misfire_threshold: Option<Duration>,

    /// How far back fire-all goes
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    horizon: Option<Duration>,

    /// Higher goes first among fires of one instant
    #[arg(long, value_name = "N", default_value_t, allow_negative_numbers = true)]
    priority: i16,

    /// Fire on every live node
    #[arg(long)]
    every_node: bool,

    /// Replace a trigger that has this key
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    options: JobArgs,
}

#[derive(clap::Args)]
#[command(after_help = "What is not given stays as it is. Example:\n  \
    campanile triggers reschedule report-friday --cron '30 16 * * FRI'")]
pub(crate) struct Reschedule {
    /// The trigger's key
    key: String,

    /// Keep nothing of the old schedule: no zone, start, end, jitter or calendar
    #[arg(long, requires = "schedule")]
    afresh: bool,

    #[command(flatten)]
    timing: TimingArgs,
}

impl AddTrigger {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let (key, timing) = (&self.key, self.timing.over(None, &cx.clock)?);
        let it = match &self.job {
            Some(job) => Trigger::for_job(key, job, timing).args(&self.options.args),
            None => {
                Trigger::with_job(self.options.stored(key, &self.kind.unwrap_or_default()), timing)
            }
        };
        let it = it.misfire(self.misfire).priority(self.priority);
        let it = self.description.into_iter().fold(it, Trigger::description);
        let it = self.misfire_threshold.into_iter().fold(it, Trigger::misfire_threshold);
        let it = self.horizon.into_iter().fold(it, Trigger::horizon);
        let it = if self.every_node { it.every_node() } else { it };
        cx.client.add(if self.replace { it.replace() } else { it }).await?;
        report_trigger(cx, "Stored", key).await
    }
}

impl Reschedule {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let old = cx.client.trigger(&self.key, 0).await?.trigger.timing;
        let timing = self.timing.over(old.filter(|_| !self.afresh), &cx.clock)?;
        cx.client.reschedule(&self.key, timing).await?;
        report_trigger(cx, "Rescheduled", &self.key).await
    }
}

async fn report_trigger(cx: &mut Session, done: &str, key: &str) -> Result {
    let trigger = cx.client.trigger(key, 0).await?.trigger;
    trigger.timing.iter().try_for_each(|it| doubts::numbered_weekdays(cx, &it.schedule))?;
    let next = match trigger.next_fire_at {
        Some(at) if at < cx.clock.now => format!("It has been due since {}", cx.clock.full(at)),
        Some(at) => format!("It fires next on {}", cx.clock.full(at)),
        None => format!("It is {}", trigger.state),
    };
    cx.report(&trigger, format!("{done} trigger {key:?}: {}. {next}.", trigger.schedule))
}

#[derive(clap::Args)]
pub(crate) struct AddJob {
    /// Its key: name, or group/name
    key: String,

    /// The kind of handler that runs it. Commands and requests are defined in a node's file
    #[arg(long)]
    kind: String,

    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// Replace a job that has this key
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    options: JobArgs,
}

impl AddJob {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let key = &self.key;
        let job = self.options.stored(key, &self.kind);
        let job = self.description.into_iter().fold(job, JobDef::description);
        cx.client.add_job(if self.replace { job.replace() } else { job }).await?;
        cx.report(json!({ "key": key }), format!("Stored job {key:?}."))
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("limit").required(true).multiple(true))]
pub(crate) struct SetLimit {
    /// A group's name, kind/NAME, or key/NAME for each value of that key
    scope: String,

    /// At most this many runs on each node
    #[arg(long, value_name = "N", group = "limit")]
    per_node: Option<u32>,

    /// At most this many runs on all nodes together
    #[arg(long, value_name = "N", group = "limit")]
    cluster: Option<u32>,

    /// At most this many starts on all nodes together, such as 50/s or 1000/15m
    #[arg(long, value_name = "RATE", group = "limit")]
    rate: Option<Rate>,

    /// Let the values of the key take turns at the free slots
    #[arg(long, group = "limit")]
    fair: bool,
}

impl SetLimit {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let limit = Limit::default().with_per_node(self.per_node).with_cluster(self.cluster);
        set_limit(cx, &self.scope, limit.with_rate(self.rate).with_fair(self.fair)).await
    }
}

pub(crate) async fn set_limit(cx: &mut Session, scope: &str, limit: Limit) -> Result {
    cx.client.set_limit(scope, limit).await?;
    let whose = match LimitScope::from(scope) {
        LimitScope::Kind(name) => format!("Kind {name:?}"),
        LimitScope::Key(name) => format!("Each value of key {name:?}"),
        _ => format!("Group {scope:?}"),
    };
    let sentence = match limit == Limit::default() {
        true => format!("{whose} has no limit."),
        false => format!("{whose} is limited to {limit}."),
    };
    let Limit { per_node, cluster, rate, fair, .. } = limit;
    cx.report(json!({ "group": scope, "per_node": per_node, "cluster": cluster, "rate": rate, "fair": fair }), sentence)
}
