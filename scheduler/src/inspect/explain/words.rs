//! An explanation in sentences. Keys and reasons are quoted, so they cannot pass for our words.

use jiff::Timestamp;

use crate::inspect::{BatchInfo, BatchState};
use crate::inspect::{Explanation, Fate, Hold, JobInfo, JobOrigin, JobState, Occurrence, Reached};
use crate::inspect::{PauseInfo, RunInfo, Seconds, TriggerInfo, TriggerState, WaitingStart};
use crate::model::key::clip;
use crate::model::{Cause, LimitScope, Moment, Outcome, Overlap, Scope};
use crate::rules::misfire;
use crate::schedule::format_duration;

const MOST_NAMED: usize = 5;

pub(super) fn of(
    it: &Explanation,
    triggers: &[TriggerInfo],
    running: &[RunInfo],
    waiting: &[WaitingStart],
) -> Vec<String> {
    let mut words = Words { now: it.at, said: Vec::new() };
    match (&it.trigger, &it.job) {
        (Some(trigger), _) => words.trigger(it, trigger, triggers),
        (None, Some(job)) => words.job(job),
        (None, None) => {}
    }
    it.batch.iter().for_each(|batch| words.batch(batch, it.job.is_some()));
    let overlap = it.job.as_ref().map(|job| job.options.overlap).unwrap_or_default();
    let is_told = |run: &&RunInfo| {
        it.holds.iter().any(|h| matches!(h, Hold::Running { run: id, .. } if *id == run.id))
    };
    running
        .iter()
        .filter(|run| !is_told(run))
        .take(MOST_NAMED)
        .for_each(|run| words.run("A run", run));
    waiting.iter().take(MOST_NAMED).for_each(|start| words.waiting(start));
    it.holds.iter().for_each(|hold| words.hold(hold, overlap));
    if it.holds.is_empty() && (it.next.is_some() || !waiting.is_empty()) {
        words.say("Nothing holds it back.".into());
    }
    let quoted = |names: &Vec<String>| {
        let names = names.iter().take(MOST_NAMED).map(|name| format!("{name:?}"));
        names.collect::<Vec<_>>().join(", ")
    };
    if let Some(job) = it.job.as_ref().filter(|job| !job.failing_on.is_empty()) {
        words.say(format!("Its last run on {} failed.", quoted(&job.failing_on)));
    }
    if !it.versions.is_empty() {
        let sides: Vec<_> = it.versions.iter().take(MOST_NAMED).map(quoted).collect();
        let (key, sides) = (&it.key, sides.join(", and another on "));
        words.say(format!("Live nodes declare {key:?} differently: one version is on {sides}."));
    }
    match &it.last_run {
        Some(run) if run.started_at.is_some() => words.run("Its last run", run),
        Some(run) => words.run("Its last fire", run),
        None => {}
    }
    if let Some(due) = it.job.as_ref().and_then(|job| job.success_due_at) {
        let verb = if due <= it.at { "should have succeeded" } else { "must succeed" };
        words.say(format!("It {verb} by {}.", words.when(due)));
    }
    it.occurrence.iter().for_each(|occurrence| words.occurrence(occurrence));
    words.said
}

struct Words {
    now: Timestamp,
    said: Vec<String>,
}

/// An instant to the second.
fn stamp(at: Timestamp) -> String {
    format!("{at:.0}")
}

impl Words {
    fn say(&mut self, sentence: String) {
        self.said.push(sentence);
    }

    fn when(&self, at: Timestamp) -> String {
        let (now, moment) = (Moment::from(self.now), Moment::from(at));
        match now < moment {
            true => format!("{} (in {})", stamp(at), Seconds(moment.since(now))),
            false => format!("{} ({} ago)", stamp(at), Seconds(now.since(moment))),
        }
    }

    fn trigger(&mut self, it: &Explanation, trigger: &TriggerInfo, all: &[TriggerInfo]) {
        let TriggerInfo { key, job, schedule, state, .. } = trigger;
        if trigger.timing.is_none() {
            return;
        }
        let starts = if key == job { "fires".into() } else { format!("starts job {job:?}") };
        let everywhere = if trigger.options.every_node { ", on every node" } else { "" };
        self.say(format!("Trigger {key:?} {starts} {schedule}{everywhere}."));
        match it.next {
            Some(next) if next.due <= self.now => {
                self.say(format!("A fire has been due since {}.", self.when(next.due)));
                if trigger.overdue {
                    let policy = misfire::policy(&trigger.options);
                    let (threshold, misfire) = (format_duration(policy.threshold), policy.misfire);
                    self.say(format!(
                        "That is later than its misfire threshold of {threshold}, \
                         so its policy, {misfire}, decides what runs."
                    ));
                }
            }
            Some(next) => {
                let put_off = (next.due != next.at)
                    .then(|| format!(", for the occurrence of {}", stamp(next.at)));
                let (due, put_off) = (self.when(next.due), put_off.unwrap_or_default());
                let note = next.remark().map(|note| format!("; {note}")).unwrap_or_default();
                self.say(format!("It fires next at {due}{put_off}{note}."));
            }
            None => match state {
                TriggerState::Finished => {
                    self.say("It has finished, and will not fire again.".into())
                }
                TriggerState::Active | TriggerState::Running => {
                    self.say("It has no next fire while its run goes on.".into())
                }
                _ => {}
            },
        }
        for other in all.iter().filter(|other| other.key != *key).take(MOST_NAMED) {
            let TriggerInfo { key, schedule, state, next_fire_at, .. } = other;
            let next = next_fire_at
                .map_or(format!("it is {state}"), |at| format!("next at {}", self.when(at)));
            self.say(format!("Trigger {key:?} also starts the job, {schedule}; {next}."));
        }
    }

    fn job(&mut self, job: &JobInfo) {
        let (key, Some(kind)) = (&job.key, &job.kind) else { return };
        if !job.options.after.is_empty() {
            let after = job.options.after.iter().take(MOST_NAMED).map(|job| format!("{job:?}"));
            let more = if job.options.after.len() > MOST_NAMED { " and others" } else { "" };
            let how = if job.options.always { ", however those before it end" } else { "" };
            let after = after.collect::<Vec<_>>().join(", ");
            return self.say(format!("Job {key:?} is a step that runs after {after}{more}{how}."));
        }
        let how = match (job.origin, job.state) {
            (JobOrigin::Stored, _) => "has no trigger, and runs only when it is asked to",
            (_, JobState::Succeeded) => "was enqueued, and has succeeded",
            (_, JobState::Cancelled) => "was enqueued, and has been cancelled",
            (_, JobState::Dead) => "is a dead letter, and runs again only if it is retried",
            _ => "was enqueued, to run once",
        };
        self.say(format!("Job {key:?}, of kind {kind:?}, {how}."));
    }

    fn batch(&mut self, batch: &BatchInfo, of_job: bool) {
        let BatchInfo { name, total, waiting, running, succeeded, dead, cancelled, .. } = batch;
        let how = match batch.state {
            BatchState::Open => "is open, and cannot end until it is closed",
            BatchState::Waiting => "has not started",
            BatchState::Running => "is under way",
            BatchState::Cancelling => "is being cancelled",
            BatchState::Succeeded => "has succeeded",
            BatchState::Failed => "has failed, and goes on if its dead letters are retried",
            BatchState::Cancelled => "has ended as cancelled",
            BatchState::Unreadable => "cannot be read",
        };
        let which =
            if of_job { format!("Its batch, {name:?},") } else { format!("Batch {name:?}") };
        self.say(format!(
            "{which} {how}. Members: {total} in all, {waiting} waiting, {running} running, \
             {succeeded} succeeded, {dead} dead, {cancelled} cancelled."
        ));
    }

    fn waiting(&mut self, start: &WaitingStart) {
        let what = match (start.attempt, start.cause) {
            (1, Cause::Enqueued) => "It".into(),
            (1, Cause::Manual) => "A manual start".into(),
            (1, Cause::AtStart) => "The run at a node's start".into(),
            (1, Cause::Backfill) => "A backfill".into(),
            (1, Cause::Alert) => "An alert".into(),
            (1, Cause::Schedule) => format!("The fire of {}", stamp(start.scheduled_at)),
            (1, Cause::Step) => format!("The step for {}", stamp(start.scheduled_at)),
            (attempt, _) => format!("Attempt {attempt}"),
        };
        let verb = if start.due_at <= self.now { "has been due since" } else { "is due at" };
        self.say(format!("{what} {verb} {}.", self.when(start.due_at)));
    }

    fn hold(&mut self, hold: &Hold, overlap: Overlap) {
        let sentence = match hold {
            Hold::Paused { pause } => self.pause(pause),
            Hold::Running { run, node, node_alive: false, since } => {
                let since = self.when(*since);
                format!(
                    "Run {run} started on node {node:?} at {since}, and that node is dead; it \
                     holds the job until a live node takes it over."
                )
            }
            Hold::Running { run, node, since, .. } => {
                let then = match overlap {
                    Overlap::Skip => "meanwhile is skipped",
                    Overlap::Replace => "cancels it, and starts when it has ended",
                    _ => "waits for its end",
                };
                let since = self.when(*since);
                format!(
                    "Run {run} has been going on node {node:?} since {since}; a fire that falls \
                     due {then}."
                )
            }
            Hold::RetryFirst => "A rerun or retry of the job goes before its other fires.".into(),
            Hold::ExclusiveKey { key, run, node } => {
                format!("Its exclusive key {key:?} is held by run {run} on node {node:?}.")
            }
            Hold::Limit { scope, value, limit, reached, until, .. } => {
                let (name, value) = (scope.name(), value.as_deref().unwrap_or_default());
                let whose = match scope {
                    LimitScope::Group(_) => format!("Group {name:?}"),
                    LimitScope::Kind(_) => format!("Kind {name:?}"),
                    LimitScope::Key(_) => format!("The value {value:?} of key {name:?}"),
                };
                let until = until.map(|at| format!(" until {}", self.when(at))).unwrap_or_default();
                match (reached, limit.rate) {
                    (Reached::Held, _) => format!("{whose} is held by a handler{until}."),
                    (Reached::Rate, Some(rate)) => {
                        format!("{whose} has used up its rate of {rate}{until}.")
                    }
                    _ => format!("{whose} is at its limit: {limit}."),
                }
            }
            Hold::InLine { key, value, behind } => {
                let line = match key {
                    Some(key) => format!("the value {value:?} of key {key:?}"),
                    None => format!("its exclusive key {value:?}"),
                };
                let behind = behind.as_ref().map(|job| format!(", where {job:?} goes first"));
                format!("It stands in line for {line}{}.", behind.unwrap_or_default())
            }
            Hold::After { job, dead: false } => format!("It waits for job {job:?} to succeed."),
            Hold::After { job, dead: true } => {
                format!("It waits for job {job:?}, which is a dead letter: retry or discard that.")
            }
            Hold::AfterBatch { batch, failed: true, .. } => format!(
                "It waits for batch {batch:?}, which has failed: retry or cancel that batch."
            ),
            Hold::AfterBatch { batch, any_end, .. } => {
                let what = if *any_end { "end" } else { "succeed" };
                format!("It waits for batch {batch:?} to {what}.")
            }
            Hold::AfterOthers { count: 1 } => "It waits for 1 further job or batch.".into(),
            Hold::AfterOthers { count } => format!("It waits for {count} further jobs or batches."),
            Hold::BatchWaits { batch } => {
                format!("It waits for batch {batch:?} to start, which follows something else.")
            }
            Hold::AfterStep { job, scheduled_at, failed: false, .. } => {
                format!("For {}, it waits for {job:?} to end.", stamp(*scheduled_at))
            }
            Hold::AfterStep { job, scheduled_at, skipped_after, .. } => {
                let by = skipped_after
                    .map(|at| format!(" Otherwise it is skipped at {}.", self.when(at)));
                format!(
                    "For {}, it waits for {job:?}, which has failed: run that again for that instant.{}",
                    stamp(*scheduled_at),
                    by.unwrap_or_default()
                )
            }
            Hold::FailedStep { scheduled_at, awaited, .. } => {
                let and = match awaited {
                    true => "the steps after it wait until it is",
                    false => "it has not been",
                };
                format!(
                    "For {}, it has failed, and {and} run again for that instant.",
                    stamp(*scheduled_at)
                )
            }
            Hold::Calendar { calendar, excluded } => format!(
                "Calendar {calendar:?} excludes {}, when it would otherwise fire.",
                stamp(*excluded)
            ),
            Hold::Orphaned => {
                "It is retired: it was declared, and has been taken out. If it is declared again, \
                 it makes up nothing."
                    .into()
            }
            Hold::Unattended { last_node } => {
                let last = last_node.as_ref().map(|name| format!(" The last was {name:?}."));
                format!(
                    "It is unattended: no live node declares it.{} Its fires wait for such a node, \
                     and then follow their misfire policy. If it was removed on purpose, prune it \
                     by its key.",
                    last.unwrap_or_default()
                )
            }
            Hold::NoNode => "No live node takes work, so nothing starts.".into(),
            Hold::NoHandler { kind } => {
                format!("No live node has a handler for its kind, {kind:?}.")
            }
            Hold::NoTag { tag } => {
                format!("It requires the tag {tag:?}, which no live node with its handler has.")
            }
            Hold::NoDeclarer => {
                "It runs only on nodes that declare it, and none of those can take it now.".into()
            }
            Hold::MaxSlots { nodes } => format!(
                "Its job's own runs hold as many slots as one job may on {}. That is half of \
                 them, unless the job sets max_slots.",
                nodes.join(", ")
            ),
            Hold::NoSlot { nodes } => format!(
                "No node that can run it had a slot free for it at its last check-in: {}.",
                nodes.join(", ")
            ),
            Hold::Unreadable { why } => {
                format!("It cannot be used, and has been left as it is: {why}.")
            }
        };
        self.say(sentence);
    }

    fn pause(&self, PauseInfo { scope, since, until, reason, by }: &PauseInfo) -> String {
        let what = match scope {
            Scope::All => "Everything".into(),
            Scope::Group(name) => format!("Its group, {name:?},"),
            Scope::Batch(name) => format!("Batch {name:?}"),
            Scope::Kind(name) => format!("Its kind, {name:?},"),
            Scope::Job(_) => "Its job".into(),
            Scope::Trigger(_) => "It".into(),
        };
        let by = by.as_ref().map(|name| format!(" by {name:?}")).unwrap_or_default();
        let until = until.map_or("it is resumed".into(), |at| self.when(at));
        let reason = reason.as_ref().map(|reason| format!(": {reason:?}")).unwrap_or_default();
        format!("{what} was paused{by} at {}, until {until}{reason}.", self.when(*since))
    }

    fn run(&mut self, subject: &str, run: &RunInfo) {
        let node = run.node.as_ref().map(|name| format!(" on node {name:?}")).unwrap_or_default();
        let why = run.error.as_deref().map(|error| clip(error, 300));
        let Some(started) = run.started_at else {
            let among = run.stretch.filter(|it| it.first != it.last).map(|it| {
                let count = it.count.map_or("many".into(), |count| count.to_string());
                format!(", as one of {count} from {} to {}", stamp(it.first), stamp(it.last))
            });
            let (among, why) = (among.unwrap_or_default(), why.unwrap_or_default());
            return self.say(format!("{subject} was {}{among}: {why}.", run.outcome));
        };
        let ended = match (run.outcome, run.duration) {
            (Outcome::Running, None) => "waits to be taken over, as that node is gone".into(),
            (outcome, None) => format!("was {outcome}"),
            (Outcome::Running, Some(took)) => format!("has been running for {took}"),
            (Outcome::Succeeded | Outcome::Failed, Some(took)) => {
                format!("{} after {took}", run.outcome)
            }
            (Outcome::TimedOut, Some(took)) => format!("timed out after {took}"),
            (outcome, Some(took)) => format!("was {outcome} after {took}"),
        };
        let (started, why) =
            (self.when(started), why.map(|why| format!(": {why:?}")).unwrap_or_default());
        self.say(format!("{subject} started{node} at {started} and {ended}{why}."));
    }

    fn occurrence(&mut self, it: &Occurrence) {
        let at = stamp(it.at);
        if let Some(nominal) = it.nominal {
            self.say(format!("Its calendar moves the fire of {} to {at}.", stamp(nominal)));
        }
        for run in it.runs.iter().take(4 * MOST_NAMED) {
            let subject = match (run.attempt, run.cause) {
                (1, Cause::Backfill) => format!("A backfill of {at}"),
                (1, _) => format!("The fire of {at}"),
                (attempt, _) => format!("Attempt {attempt} at the fire of {at}"),
            };
            self.run(&subject, run);
        }
        let sentence = match it.fate {
            Fate::Ran => return,
            Fate::Dropped if !it.runs.is_empty() => return,
            Fate::Dropped => {
                let why = it.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                format!("The fire of {at} does not run, and is not made up{why}.")
            }
            Fate::Waiting => format!("The fire of {at} is due, and no node has taken it yet."),
            Fate::AfterSteps => format!("The step for {at} waits for those before it."),
            Fate::Coming => format!("The fire of {at} is still to come."),
            Fate::Excluded => {
                format!("Calendar {:?} excludes {at}.", it.calendar.as_deref().unwrap_or_default())
            }
            Fate::Moved => match it.calendar.as_ref().zip(it.moved_to) {
                Some((calendar, to)) => {
                    format!(
                        "Calendar {calendar:?} excludes {at}, so that fire moves to {}.",
                        stamp(to)
                    )
                }
                None => format!(
                    "The fire of {at} was dealt with on another day, before its calendar was \
                     edited, and does not come again."
                ),
            },
            Fate::BeforeSchedule => format!(
                "It did not have its present schedule at {at}, and history has no such fire."
            ),
            Fate::NoRecord => {
                format!("The fire of {at} was dealt with, but history no longer holds it.")
            }
            Fate::NotScheduled => {
                let near = [("before", it.previous), ("after", it.following)].into_iter();
                let near = near
                    .filter_map(|(side, at)| Some(format!("; the one {side} is {}", stamp(at?))));
                format!("No fire is scheduled for {at}{}.", near.collect::<String>())
            }
        };
        self.say(sentence);
    }
}
