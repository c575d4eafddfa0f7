use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

use super::job::{Job, JobDef};
use super::options::{description_fault, job_option_setters, too_long};
use crate::error::{Noun, Problem};
use crate::model::key::key_fault;
use crate::model::{Inherits, JobOptions, Json, Key, TriggerOptions, TriggerSpec};
use crate::rules::misfire;
use crate::schedule::{
    Calendars, IfExcluded, IntoCron, IntoInstant, IntoZone, Misfire, Schedule, ScheduleError,
    Timing,
};

/// A schedule for a job. Mistakes are kept until it is declared or added, and reported together.
///
/// ```
/// # use std::time::Duration;
/// # use campanile::{Job, Misfire, Trigger};
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Backup;
/// # impl Job for Backup { const KIND: &str = "backup"; }
/// let nightly = Trigger::cron("ops/backup", "0 30 2 * * ?", Backup)
///     .zone("Europe/Kyiv")
///     .misfire(Misfire::Skip)
///     .timeout(Duration::from_secs(3600));
/// ```
#[derive(Clone, Debug)]
pub struct Trigger {
    pub(crate) key: Key,
    pub(crate) spec: TriggerSpec,
    /// The job that comes with it.
    pub(crate) job: Option<JobDef>,
    pub(crate) replace: bool,
    /// Job options that were set although it brings no job.
    stray: Option<Box<JobOptions>>,
    faults: Vec<String>,
}

impl Trigger {
    /// Fires a job at the times of a cron expression, in UTC unless given a [zone](Self::zone).
    /// The job is stored under the same key.
    pub fn cron(key: impl AsRef<str>, expression: impl IntoCron, job: impl Job) -> Self {
        Self::parsed(key.as_ref(), expression.into_cron().map(Schedule::Cron), job)
    }

    /// Fires a job by a [recurrence rule](crate::schedule::Rrule), whose `DTSTART` is the
    /// trigger's [start](Self::start) unless the text has one.
    pub fn rrule(key: impl AsRef<str>, rule: impl AsRef<str>, job: impl Job) -> Self {
        Self::parsed(key.as_ref(), Schedule::rrule(rule), job)
    }

    /// Fires a job at a fixed interval that keeps its phase: first at its
    /// [start](Self::start), or one interval after it is first stored.
    pub fn every(key: impl AsRef<str>, interval: Duration, job: impl Job) -> Self {
        Self::new(key, Schedule::Every { interval, repeat: None }, job)
    }

    /// Fires a job once.
    pub fn at(key: impl AsRef<str>, instant: impl IntoInstant, job: impl Job) -> Self {
        Self::parsed(key.as_ref(), instant.into_instant().map(Schedule::At), job)
    }

    /// Fires a job on any schedule.
    pub fn new(key: impl AsRef<str>, schedule: Schedule, job: impl Job) -> Self {
        Self::with_job(JobDef::new(key, job), Timing::new(schedule))
    }

    /// A trigger that brings this job, and shares its key.
    pub fn with_job(mut job: JobDef, timing: Timing) -> Self {
        job.spec.durable = false;
        let spec =
            TriggerSpec { job: None, timing, options: TriggerOptions::shared(), declared: false };
        Self {
            key: job.key.clone(),
            spec,
            job: Some(job),
            replace: false,
            stray: None,
            faults: Vec::new(),
        }
    }

    /// A trigger for a job that is declared or stored on its own, and may have many.
    pub fn for_job(key: impl AsRef<str>, job: impl AsRef<str>, timing: Timing) -> Self {
        let (key, job) = (key.as_ref(), job.as_ref());
        let job = (job != key).then(|| job.into());
        let spec = TriggerSpec { job, timing, options: TriggerOptions::shared(), declared: false };
        Self { key: key.into(), spec, job: None, replace: false, stray: None, faults: Vec::new() }
    }

    fn parsed(key: &str, schedule: Result<Schedule, ScheduleError>, job: impl Job) -> Self {
        let stand_in = || Schedule::Every { interval: Duration::from_secs(1), repeat: None };
        let fault = schedule.as_ref().err().map(ToString::to_string);
        let mut trigger = Self::new(key, schedule.unwrap_or_else(|_| stand_in()), job);
        trigger.faults.extend(fault);
        trigger
    }

    fn accept<T>(&mut self, value: Result<T, ScheduleError>) -> Option<T> {
        value.map_err(|error| self.faults.push(error.to_string())).ok()
    }

    /// The zone whose wall clock the schedule follows.
    #[must_use]
    pub fn zone(mut self, zone: impl IntoZone) -> Self {
        self.spec.timing.zone = self.accept(zone.into_zone()).unwrap_or_default();
        self
    }

    /// The earliest instant at which it may fire. An interval takes its phase from it.
    #[must_use]
    pub fn start(mut self, instant: impl IntoInstant) -> Self {
        self.spec.timing.start = self.accept(instant.into_instant());
        self
    }

    /// The latest instant at which it may fire.
    #[must_use]
    pub fn end(mut self, instant: impl IntoInstant) -> Self {
        self.spec.timing.end = self.accept(instant.into_instant());
        self
    }

    /// Puts every fire off by a part of this window that depends only on the trigger's key. From
    /// then on, the nodes of an [every-node](Self::every_node) trigger start spread over one window.
    #[must_use]
    pub fn jitter(mut self, window: Duration) -> Self {
        self.spec.timing.jitter = window;
        self
    }

    /// Leaves out the times that a stored calendar excludes.
    #[must_use]
    pub fn calendar(mut self, name: &str) -> Self {
        self.spec.timing.calendar = Some(name.into());
        self
    }

    /// Whether a cron expression [follows the wall clock](Timing#structfield.wall_clock) when the
    /// clocks change.
    #[must_use]
    pub fn wall_clock(mut self, follows: bool) -> Self {
        self.spec.timing.wall_clock = Some(follows);
        self
    }

    /// Moves what the calendar excludes to the previous or the next allowed day. By default it is
    /// dropped.
    #[must_use]
    pub fn if_excluded(mut self, choice: IfExcluded) -> Self {
        self.spec.timing.if_excluded = choice;
        self
    }

    /// What becomes of fires that are later than the threshold. By default one fire stands for all.
    #[must_use]
    pub fn misfire(self, misfire: Misfire) -> Self {
        self.set(|options| options.misfire = misfire)
    }

    /// How late a fire may be and still just run; 60 s by default.
    #[must_use]
    pub fn misfire_threshold(self, threshold: Duration) -> Self {
        self.set(|options| options.misfire_threshold = Some(threshold))
    }

    /// How far back [`Misfire::FireAll`] goes. Without one it drops nothing.
    #[must_use]
    pub fn horizon(self, horizon: Duration) -> Self {
        self.set(|options| options.horizon = Some(horizon))
    }

    /// Among fires of one instant, higher goes first. The default is 0.
    #[must_use]
    pub fn priority(self, priority: i16) -> Self {
        self.set(|options| options.priority = priority)
    }

    /// Gives each live node an occurrence of its own, which is never made up or taken over.
    #[must_use]
    pub fn every_node(self) -> Self {
        self.set(|options| options.every_node = true)
    }

    /// Says what the trigger is for.
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        self.set(|options| options.description = Some(text.into()))
    }

    /// Lays these arguments over the job's, field by field, for this trigger's runs.
    #[must_use]
    pub fn args(mut self, args: impl Serialize) -> Self {
        let args = Json::encode(&args).map_err(|f| self.faults.push(format!("the arguments {f}")));
        self.set(|options| options.args = args.ok().flatten())
    }

    /// Sets all of the trigger's own options at once.
    #[must_use]
    pub fn options(self, all: TriggerOptions) -> Self {
        self.set(|options| *options = all)
    }

    job_option_setters!();

    /// When added at run time, replaces a trigger and job with the same key instead of failing.
    #[must_use]
    pub fn replace(mut self) -> Self {
        self.replace = true;
        self
    }

    /// Its key.
    pub fn key(&self) -> &str {
        &self.key
    }

    fn set(mut self, change: impl FnOnce(&mut TriggerOptions)) -> Self {
        change(Arc::make_mut(&mut self.spec.options));
        self
    }

    fn inherits_mut(&mut self) -> Option<&mut Inherits> {
        self.job.as_mut()?.inherits_mut()
    }

    fn options_mut(&mut self) -> &mut JobOptions {
        match &mut self.job {
            Some(job) => job.options_mut(),
            None => self.stray.get_or_insert_default(),
        }
    }

    pub(crate) fn check(&self, calendars: &Calendars, problems: &mut Vec<Problem>) {
        let TriggerSpec { timing, options, job, .. } = &self.spec;
        let mut faults = self.faults.clone();
        if self.job.is_none() {
            faults.extend(key_fault(&self.key).map(|fault| format!("the key {fault}")));
        }
        faults.extend(job.as_deref().and_then(key_fault).map(|f| format!("the job's key {f}")));
        faults.extend(description_fault(options.description.as_deref()));
        faults.extend(too_long([options.misfire_threshold, options.horizon].into_iter().flatten()));
        if self.stray.is_some() {
            faults.push("it brings no job, so set the job's options on its JobDef".into());
        }
        if self.faults.is_empty() {
            faults.extend(timing_faults(&self.key, timing, options, calendars));
        }
        problems.extend(faults.into_iter().map(|f| Problem::new(Noun::Trigger, &self.key, f)));
    }
}

/// Logs what numbered weekdays mean here. A program may check one spelling a million times, and
/// hears of it once.
fn name_weekdays(key: &str, timing: &Timing) {
    static NAMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Schedule::Cron(cron) = &timing.schedule
        && let Some(note) = cron.weekday_note()
        && NAMED.lock().insert(note.clone())
    {
        tracing::warn!(trigger = key, "{note}");
    }
}

fn timing_faults(
    key: &str,
    timing: &Timing,
    options: &TriggerOptions,
    calendars: &Calendars,
) -> Vec<String> {
    name_weekdays(key, timing);
    let mut errors = timing.problems();
    if errors.is_empty() {
        errors.extend(timing.table(key, calendars).err());
    } else if let Some(name) = &timing.calendar {
        errors.extend(calendars.check_chain(name).err());
    }
    let never = errors.is_empty() && !timing.can_ever_fire(key, calendars);
    errors.extend(misfire::problems(timing, misfire::policy(options)));
    let mut faults: Vec<_> = errors.iter().map(ToString::to_string).collect();
    faults.extend(never.then(|| format!("its schedule, {}, can never fire", timing.describe(key))));
    if options.every_node && matches!(timing.schedule, Schedule::AfterRun(_)) {
        faults.push(
            "a fixed delay counts from the end of one run, so it cannot be for every node".into(),
        );
    }
    if options.every_node && !matches!(options.misfire, Misfire::FireOnce | Misfire::Skip) {
        faults.push(format!(
            "an every-node trigger is never made up, so misfire cannot be {}",
            options.misfire
        ));
    }
    faults
}
