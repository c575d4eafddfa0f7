use std::collections::BTreeMap;
use std::time::Duration;

use campanile::schedule::{Schedule, Timing};
use campanile::{Declarations, JobDef, JobOptions, Limit, Timestamp, Trigger, TriggerOptions};
use serde::{Deserialize, Serialize};

/// The one kind of job, whose arguments are a [`Work`].
pub const KIND: &str = "work";

/// Once this file is in the nodes' folder, all work ends at once.
pub const RELEASE: &str = "release";

/// All that one node is told.
#[derive(Debug, Serialize, Deserialize)]
pub struct Role {
    /// Its name, which no other start of a node has.
    pub name: String,
    /// Its store.
    pub url: String,
    /// By how many seconds faketime sets its wall clock ahead.
    pub skew: i64,
    /// Whether it starts on standby.
    pub standby: bool,
    /// What it declares.
    pub plan: Plan,
}

/// What every node of a cluster declares.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Plan {
    pub check_in: Duration,
    pub jobs: BTreeMap<String, JobPlan>,
    pub triggers: BTreeMap<String, TriggerPlan>,
    pub limits: BTreeMap<String, Limit>,
}

/// A declared job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct JobPlan {
    pub work: Work,
    pub options: JobOptions,
}

/// A declared trigger.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct TriggerPlan {
    pub job: String,
    pub timing: Timing,
    pub options: TriggerOptions,
}

/// What a run does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Work {
    /// It takes up to this many milliseconds, and does not notice a cancel.
    UpTo(u64),
    /// It goes on until [`RELEASE`] or a cancel.
    Held,
}

impl Plan {
    /// Nothing yet, on nodes that check in this often.
    pub fn new(check_in: Duration) -> Self {
        let (jobs, triggers, limits) = Default::default();
        Self { check_in, jobs, triggers, limits }
    }

    /// How long a node counts as alive after a check-in.
    pub fn lease(&self) -> Duration {
        2 * self.check_in
    }

    /// Adds a job.
    pub fn job(&mut self, key: &str, work: Work, options: JobOptions) -> &mut Self {
        self.jobs.insert(key.into(), JobPlan { work, options });
        self
    }

    /// Adds a trigger, which starts now.
    pub fn trigger(&mut self, key: &str, job: &str, schedule: Schedule) -> &mut TriggerPlan {
        let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).ok();
        let start = now.filter(|_| matches!(schedule, Schedule::Every { .. }));
        let timing = Timing::new(schedule).start(start);
        let trigger = TriggerPlan { job: job.into(), timing, options: TriggerOptions::default() };
        self.triggers.entry(key.into()).insert_entry(trigger).into_mut()
    }

    /// The same in the library's terms.
    pub fn declarations(&self) -> Declarations {
        let mut all = Declarations::new();
        for (key, JobPlan { work, options }) in &self.jobs {
            all.job(JobDef::of_kind(key, KIND, work).options(options.clone()));
        }
        for (key, TriggerPlan { job, timing, options }) in &self.triggers {
            all.trigger(Trigger::for_job(key, job, timing.clone()).options(options.clone()));
        }
        for (group, limit) in &self.limits {
            all.limit(group, *limit);
        }
        all
    }
}
