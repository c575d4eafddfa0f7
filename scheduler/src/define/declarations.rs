use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet, HashSetExt};

use super::job::{JobDef, RESERVED_KINDS};
use super::limit;
use super::pipelines::Pipelines;
use super::trigger::Trigger;
use crate::error::{Noun, Problem};
use crate::model::key::{name_fault, word_fault};
use crate::model::{
    Declared, JobOptions, JobSpec, Key, Limit, LimitScope, Manifest, Retention, Role, TriggerSpec,
};
use crate::schedule::{Calendar, Calendars, Zone};

const LARGEST_CALENDAR: usize = 1 << 20;
/// The search for problems ends here, since explaining one costs far more than passing a check.
const MOST_PROBLEMS: usize = 100;

/// Jobs, triggers, calendars and limits that belong together: what a program or a file declares,
/// or what is [stored](crate::Client::store) in one step.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    jobs: Vec<JobDef>,
    triggers: Vec<Trigger>,
    pub(crate) kinds: Vec<(Key, Arc<JobOptions>)>,
    calendars: Vec<(Key, Calendar)>,
    limits: Vec<(LimitScope, Limit)>,
    retention: Option<Retention>,
    implied_zone: Option<Zone>,
}

/// Declarations in the form in which they are stored.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub jobs: Vec<Checked<JobSpec>>,
    pub triggers: Vec<Checked<TriggerSpec>>,
    pub kinds: Vec<(Key, Arc<JobOptions>)>,
    pub calendars: Vec<(Key, Calendar)>,
    pub limits: BTreeMap<LimitScope, Limit>,
    pub retention: Option<Retention>,
    pub implied_zone: Option<Zone>,
    /// Those of the jobs that have one, by key.
    pub digests: HashMap<Key, u64>,
}

#[derive(Debug)]
pub(crate) struct Checked<S> {
    pub key: Key,
    pub spec: Arc<S>,
    pub replace: bool,
}

impl Declarations {
    /// The most jobs and triggers that are declared or stored at once. A trigger that brings its
    /// job counts as one.
    pub const MOST: usize = 200_000;

    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job, which needs no trigger.
    pub fn job(&mut self, job: JobDef) -> &mut Self {
        self.jobs.push(job);
        self
    }

    /// Adds a trigger, and the job that it brings.
    pub fn trigger(&mut self, trigger: Trigger) -> &mut Self {
        self.triggers.push(trigger);
        self
    }

    /// Adds a kind whose work is defined outside the program, with the options that its jobs start
    /// with. The node that declares it runs them through
    /// [`handle_declared_kinds`](crate::Builder::handle_declared_kinds). A client cannot store one.
    pub fn kind(&mut self, name: &str, options: JobOptions) -> &mut Self {
        self.kinds.push((name.into(), options.into()));
        self
    }

    /// Adds a named calendar.
    pub fn calendar(&mut self, name: &str, calendar: Calendar) -> &mut Self {
        self.calendars.push((name.into(), calendar));
        self
    }

    /// Limits a group, given its name, or any other [scope](LimitScope).
    pub fn limit(&mut self, scope: impl Into<LimitScope>, limit: Limit) -> &mut Self {
        self.limits.push((scope.into(), limit));
        self
    }

    /// States how much history the namespace keeps. That is stored, and holds until another is.
    pub fn retention(&mut self, retention: Retention) -> &mut Self {
        self.retention = Some(retention.storable());
        self
    }

    /// Says that these schedules took this zone from the machine. A node then refuses them beside a
    /// live one whose machine gave another.
    pub fn implied_zone(&mut self, zone: Zone) -> &mut Self {
        self.implied_zone = Some(zone);
        self
    }

    /// Adds all that another holds.
    pub fn merge(&mut self, other: Self) -> &mut Self {
        self.jobs.extend(other.jobs);
        self.triggers.extend(other.triggers);
        self.kinds.extend(other.kinds);
        self.calendars.extend(other.calendars);
        self.limits.extend(other.limits);
        self.retention = other.retention.or(self.retention);
        self.implied_zone = other.implied_zone.or(self.implied_zone.take());
        self
    }

    /// What is wrong with them, on nodes with the default lease. The search ends at a hundred
    /// problems.
    ///
    /// No store is read, so a calendar that they name and do not declare is taken to be stored.
    /// Declaring or storing them checks that it is.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems_for(crate::DEFAULT_CHECK_IN)
    }

    /// The same, for nodes that check in at this interval.
    pub fn problems_for(&self, check_in: Duration) -> Vec<Problem> {
        let bases = self.calendars.iter().filter_map(|(_, calendar)| calendar.base());
        let named = self.triggers.iter().filter_map(|it| it.spec.timing.calendar.as_deref());
        let stored = bases.chain(named).map(|name| (name, Calendar::holiday([]))).collect();
        let mut problems = self.check_declared(&stored, check_in.saturating_mul(2));
        let jobs: HashSet<_> = self.all_jobs().map(|job| &job.key).collect();
        for trigger in &self.triggers {
            let job = trigger.spec.job.as_ref().unwrap_or(&trigger.key);
            if !jobs.contains(job) && problems.len() < MOST_PROBLEMS {
                let message = format!("its job {job:?} is not declared");
                problems.push(Problem::new(Noun::Trigger, &trigger.key, message));
            }
        }
        problems
    }

    pub(crate) fn pipelines(&self) -> Pipelines {
        Pipelines::among(self.all_jobs().map(|job| (&job.key, &*job.spec.options)))
    }

    pub(crate) fn all_jobs(&self) -> impl Iterator<Item = &JobDef> + Clone {
        self.jobs.iter().chain(self.triggers.iter().filter_map(|trigger| trigger.job.as_ref()))
    }

    pub(crate) fn job_specs_mut(&mut self) -> impl Iterator<Item = &mut JobSpec> {
        let brought = self.triggers.iter_mut().filter_map(|trigger| trigger.job.as_mut());
        self.jobs.iter_mut().chain(brought).map(|job| &mut job.spec)
    }

    /// Whether checking them takes more of the cluster state than it has when cached.
    pub(crate) fn involves_calendars(&self) -> bool {
        !self.calendars.is_empty() || self.triggers.iter().any(|t| t.spec.timing.calendar.is_some())
    }

    /// What is wrong with storing them at run time, beside the calendars that are stored already.
    pub(crate) fn check(&self, stored: &Calendars, lease: Duration) -> Vec<Problem> {
        let reserved =
            |job: &JobDef| Some(Problem::new(Noun::Job, &job.key, job.undeclared_fault()?));
        let mut problems = self.check_declared(stored, lease);
        problems.extend(self.all_jobs().filter_map(reserved));
        let kinds = self.kinds.iter().map(|(name, _)| name);
        problems.extend(kinds.map(|it| Problem::new(Noun::Kind, it, "only a node can declare it")));
        problems.truncate(MOST_PROBLEMS);
        problems
    }

    /// What is wrong with declaring them.
    pub(crate) fn check_declared(&self, stored: &Calendars, lease: Duration) -> Vec<Problem> {
        let (count, most) = (self.jobs.len() + self.triggers.len(), Self::MOST);
        if count > most {
            let message = format!("{count} jobs and triggers at once, and the limit is {most}");
            return vec![Problem::new(Noun::Trigger, "*", message)];
        }
        let mut problems = Vec::new();
        let merged =
            (!self.calendars.is_empty()).then(|| self.check_calendars(stored, &mut problems));
        let calendars = merged.as_ref().unwrap_or(stored);
        let mut keys = HashSet::with_capacity(count);
        for job in self.all_jobs() {
            match keys.insert(&job.key) {
                true => job.check(lease, &mut problems),
                false => problems.push(Problem::new(Noun::Job, &job.key, "it is defined twice")),
            }
        }
        keys.clear();
        for (name, options) in &self.kinds {
            let reserved = name.starts_with(RESERVED_KINDS);
            let faults = [
                word_fault(name).map(|fault| format!("the name {fault}")),
                reserved.then(|| format!("names that start with {RESERVED_KINDS:?} are reserved")),
                (!keys.insert(name)).then(|| "it is defined twice".into()),
            ];
            let faults = faults.into_iter().flatten().chain(options.faults(lease));
            problems.extend(faults.map(|fault| Problem::new(Noun::Kind, name, fault)));
        }
        keys.clear();
        for trigger in &self.triggers {
            if problems.len() >= MOST_PROBLEMS {
                break;
            } else if keys.insert(&trigger.key) {
                trigger.check(calendars, &mut problems);
            } else if trigger.job.is_none() {
                problems.push(Problem::new(Noun::Trigger, &trigger.key, "it is defined twice"));
            }
        }
        if problems.is_empty() {
            self.check_pipelines(&mut problems);
        }
        self.limits.iter().for_each(|(scope, it)| limit::check(scope, *it, &mut problems));
        problems.truncate(MOST_PROBLEMS);
        problems
    }

    fn check_pipelines(&self, problems: &mut Vec<Problem>) {
        let Pipelines { roles, problems: found } = self.pipelines();
        problems.extend(found);
        for trigger in self.triggers.iter().filter(|_| !roles.is_empty()) {
            let job = trigger.spec.job.as_ref().unwrap_or(&trigger.key);
            if let Some(Role::StepOf(root)) = roles.get(job) {
                let why = format!("its job is a step, and only the root, {root:?}, has a schedule");
                problems.push(Problem::new(Noun::Trigger, &trigger.key, why));
            }
        }
    }

    /// Returns the stored calendars with these among them.
    fn check_calendars(&self, stored: &Calendars, problems: &mut Vec<Problem>) -> Calendars {
        let (mut calendars, mut names) = (stored.clone(), HashSet::default());
        for (name, calendar) in &self.calendars {
            calendars.insert(name.clone(), calendar.clone());
        }
        for (name, calendar) in &self.calendars {
            if problems.len() >= MOST_PROBLEMS {
                return calendars;
            }
            let errors = calendar.problems().into_iter().chain(calendars.check_chain(name).err());
            let size = serde_json::to_vec(calendar).map_or(0, |json| json.len());
            let faults = [
                name_fault(name).map(|fault| format!("the name {fault}")),
                (!names.insert(name)).then(|| "it is defined twice".into()),
                (size > LARGEST_CALENDAR)
                    .then(|| format!("it takes {size} bytes, and the limit is {LARGEST_CALENDAR}")),
            ];
            let faults = faults.into_iter().flatten().chain(errors.map(|error| error.to_string()));
            problems.extend(faults.map(|fault| Problem::new(Noun::Calendar, name, fault)));
        }
        // A new base also lengthens the chains of the stored calendars that lead to it.
        if problems.is_empty() {
            for (name, _) in stored.iter().filter(|(name, _)| stored.check_chain(name).is_ok()) {
                if let Err(error) = calendars.check_chain(name) {
                    problems.push(Problem::new(Noun::Calendar, name, error.to_string()));
                }
            }
        }
        calendars
    }

    pub(crate) fn into_plan(self, declared: bool) -> Plan {
        let digests = self.all_jobs().filter_map(|job| Some((job.key.clone(), job.digest?)));
        let digests = digests.collect();
        let mut roles = self.pipelines().roles;
        let (mut last_job, mut last_trigger) = (None::<Arc<JobSpec>>, None);
        let mut job = |job: JobDef, replace: bool| {
            let mut spec = JobSpec { declared, pipeline: roles.remove(&job.key), ..job.spec };
            if let Some(last) = last_job.as_ref().filter(|last| last.kind == spec.kind) {
                spec.kind = last.kind.clone();
            }
            Checked {
                key: job.key,
                spec: shared(&mut last_job, spec),
                replace: replace || job.replace,
            }
        };
        let mut jobs = Vec::with_capacity(self.jobs.len() + self.triggers.len());
        jobs.extend(self.jobs.into_iter().map(|def| job(def, false)));
        let triggers = self.triggers.into_iter().map(|trigger| {
            jobs.extend(trigger.job.map(|def| job(def, trigger.replace)));
            let spec = shared(&mut last_trigger, TriggerSpec { declared, ..trigger.spec });
            Checked { key: trigger.key, spec, replace: trigger.replace }
        });
        let triggers = triggers.collect();
        Plan {
            jobs,
            triggers,
            kinds: self.kinds,
            calendars: self.calendars,
            limits: self.limits.into_iter().collect(),
            retention: self.retention,
            implied_zone: self.implied_zone,
            digests,
        }
    }
}

/// What is defined together is mostly alike, and then shares one spec with its neighbour.
pub(crate) fn shared<S: PartialEq>(last: &mut Option<Arc<S>>, spec: S) -> Arc<S> {
    let same = last.take().filter(|last| **last == spec);
    last.insert(same.unwrap_or_else(|| spec.into())).clone()
}

impl FromIterator<Trigger> for Declarations {
    fn from_iter<I: IntoIterator<Item = Trigger>>(triggers: I) -> Self {
        Self { triggers: triggers.into_iter().collect(), ..Self::default() }
    }
}

impl Plan {
    pub fn manifest(&self) -> Manifest {
        let jobs = self.jobs.iter().map(|Checked { key, spec, .. }| {
            Manifest::line(Declared::Job, key, &(spec, self.digests.get(key)))
        });
        let triggers =
            self.triggers.iter().map(|t| Manifest::line(Declared::Trigger, &t.key, &t.spec));
        let calendars =
            self.calendars.iter().map(|(name, c)| Manifest::line(Declared::Calendar, name, c));
        Manifest::new(jobs.chain(triggers).chain(calendars).collect())
    }
}
