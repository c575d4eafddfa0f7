//! What a file says, whichever kind of file it is.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;
use std::path::Path;
use std::time::Duration;

use campanile::schedule::{Calendar, Calendars, Timing};
use campanile::{Client, Declarations, JobDef, Noun, Trigger};

use super::numbering::{Numbering, Unkeyed};
use super::source::{Gravity, Remark, Source, Span};
use crate::error::Error;
use crate::task::{Digester, Duty, Secret, Task, Tasks, kind_key};

/// All that a file says. Only `declarations` ever reaches the store.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) declarations: Declarations,
    pub(crate) tasks: Tasks,
    /// In the file's order.
    pub(crate) entries: Vec<Entry>,
    pub(crate) calendars: Calendars,
    pub(crate) warnings: Vec<Remark>,
    pub(super) errors: Vec<Remark>,
    /// Errors too, but they leave no gap in the declarations, which can so be checked as well.
    pub(super) unknown_names: Vec<Remark>,
    /// Where each thing was declared, to point at what the engine objects to.
    pub(super) places: Vec<(Noun, String, Span)>,
    /// Where each step has its `after`.
    pub(super) afters: HashMap<String, Span>,
    pub(super) secrets: Vec<(Secret, Span)>,
    pub(super) digester: Digester,
    pub(super) triggers: usize,
    /// Whether the key of any trigger depends on what is stored.
    pub(super) is_numbered: bool,
}

/// One way in which a job starts.
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) job: String,
    pub(crate) when: When,
    pub(crate) place: Span,
}

pub(crate) enum When {
    Scheduled(Timing),
    /// A crontab line whose schedule names a day that does not exist.
    SwitchedOff,
    /// Once on each node, as it starts.
    AtStart,
    OnDemand,
    /// As a step of a pipeline, after these jobs or, if `always`, after their ends.
    After {
        jobs: Vec<String>,
        always: bool,
    },
    /// It is a kind, and not a job.
    Enqueued,
}

/// Why a file was not taken.
pub(crate) enum Refusal {
    Unreadable(String),
    Mistakes(Source, Vec<Remark>),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unreadable(why) => Self::Invalid(why),
            Refusal::Mistakes(source, errors) => Self::Drawn(source.draw(&errors, Gravity::Error)),
        }
    }
}

impl Plan {
    /// What the store knows of the file's unnamed triggers. Unless that is nothing, the file must
    /// be read again over it.
    pub(crate) async fn numbering(&self, client: &Client) -> campanile::Result<Numbering> {
        if self.is_numbered { Numbering::read(client).await } else { Ok(Numbering::default()) }
    }

    /// The daemon's variables from which the file takes secrets.
    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().filter_map(|(secret, _)| match secret {
            Secret::Env(name) => Some(name.as_str()),
            Secret::File(_) => None,
        })
    }

    /// The key of each of a job's triggers.
    pub(super) fn trigger_keys(
        &mut self,
        job: &str,
        triggers: &[Unkeyed],
        numbering: &Numbering,
    ) -> Vec<String> {
        self.is_numbered = true;
        numbering.keys(job, triggers)
    }

    /// `folder` is where the job's relative paths count from.
    pub(super) fn add_job(
        &mut self,
        key: &str,
        place: Span,
        job: JobDef,
        duty: Duty,
        folder: &Path,
    ) {
        let job = job.digest(self.digester.digest(duty.task(), folder).into());
        if self.tasks.insert(key.to_owned(), duty.into()).is_some() {
            self.errors.push(Remark::new(place, format!("the key `{key}` is used twice")));
            return;
        }
        self.locate(Noun::Job, key, place);
        self.declarations.job(job.local());
    }

    /// The kind's jobs start with the options of `like`.
    pub(super) fn add_kind(&mut self, name: &str, place: Span, like: JobDef, task: Task) {
        self.tasks.insert(kind_key(name), Duty::Kind(task).into());
        self.locate(Noun::Kind, name, place.clone());
        self.list((name, name), place, When::Enqueued);
        self.declarations.kind(name, like.into());
    }

    /// `options` sets whatever the trigger has beside its timing.
    pub(super) fn add_trigger(
        &mut self,
        (key, job): (&str, &str),
        place: Span,
        timing: Timing,
        options: impl FnOnce(Trigger) -> Trigger,
    ) {
        self.declarations.trigger(options(Trigger::for_job(key, job, timing.clone())));
        self.triggers += 1;
        self.locate(Noun::Trigger, key, place.clone());
        self.list((key, job), place, When::Scheduled(timing));
    }

    pub(super) fn add_calendar(&mut self, name: &str, place: Span, calendar: Calendar) {
        self.calendars.insert(name.into(), calendar.clone());
        self.locate(Noun::Calendar, name, place);
        self.declarations.calendar(name, calendar);
    }

    pub(super) fn locate(&mut self, what: Noun, key: &str, place: Span) {
        self.places.push((what, key.to_owned(), place));
    }

    pub(super) fn list(&mut self, (key, job): (&str, &str), place: Span, when: When) {
        self.entries.push(Entry { key: key.to_owned(), job: job.to_owned(), when, place });
    }

    /// Only warns, as files are often checked where their secrets are not.
    pub(super) fn try_secrets(&mut self) {
        let mut tried = HashSet::new();
        for (secret, place) in self.secrets.iter().filter(|(secret, _)| tried.insert(secret)) {
            if let Err(why) = secret.read() {
                let help = "until that changes, the runs that need it will fail";
                self.warnings.push(Remark::new(place.clone(), why).help(help));
            }
        }
    }

    /// Adds the engine's objections to the reader's own.
    pub(super) fn checked(
        mut self,
        source: Source,
        check_in: Duration,
    ) -> Result<(Self, Source), Refusal> {
        // After a mistake the declarations have gaps, which would only be reported again.
        if self.errors.is_empty() {
            let problems = self.declarations.problems_for(check_in);
            let places: HashMap<_, _> = (self.places.iter().filter(|_| !problems.is_empty()))
                .map(|(what, key, place)| ((discriminant(what), &**key), place))
                .collect();
            // A problem does not repeat all of a key that is too long.
            let longest = self.places.iter().max_by_key(|it| it.1.len()).map(|it| &it.2);
            for problem in problems {
                let place = places.get(&(discriminant(&problem.what), &*problem.key)).copied();
                let after = self
                    .afters
                    .get(&*problem.key)
                    .filter(|_| problem.message.starts_with("after: "));
                let place = after.or(place).or(longest).cloned().unwrap_or_default();
                self.errors.push(Remark::new(place, problem));
            }
        }
        self.errors.append(&mut self.unknown_names);
        if self.entries.is_empty() {
            self.warnings.push(Remark::new(0..0, "the file has no jobs"));
        }
        for remarks in [&mut self.errors, &mut self.warnings] {
            remarks.sort_by_key(|remark| remark.span.start);
            remarks.dedup();
        }
        if self.errors.is_empty() {
            Ok((self, source))
        } else {
            Err(Refusal::Mistakes(source, self.errors))
        }
    }
}
